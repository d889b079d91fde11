"""Reference values of a Case, each with an estimate of its error: derivatives, likelihoods, modes and maxima."""

from functools import cached_property
from itertools import product

import numpy as np

from tests.generated.families import LOG_SQRT_2PI, TRIAL_COUNT
from tests.generated.numerics import Estimate, build_sinh_grid, differentiate_function, maximize_objective


class Reference:
    """`theta` holds the parameters at which pointwise quantities are compared."""

    def __init__(self, case):
        self.case, self.layer = case, case.layer
        self.theta = case.to_parameters(case.point)
        self.parameters = {name: value.item() for name, value in self.theta.items()}
        self.latent_count = self.layer.design.shape[1]
        spec = case.spec
        self.is_linear_gaussian = self.layer.is_gaussian and spec.family == "normal" and spec.restriction == "none"

    def create_generator(self, stream):
        """Return a random generator that does not depend on the order in which checks run."""
        return np.random.default_rng([self.case.spec.seed, stream])

    def to_stated_latents(self, standardised):
        effects = np.atleast_2d(standardised)[:, :, None] * self.case.effect_unit
        return self.layer.transform.to_stated(effects, self.theta)[:, :, 0]

    def compute_latent_steps(self, latents):
        return self.layer.transform.derivative(latents[None, :, None], self.theta).ravel() * self.case.effect_unit

    @cached_property
    def stated_parameters(self):
        """The parameters on their stated scales, and for each a step that changes h by about one."""
        case, values, steps = self.case, [], []
        for name, value in self.parameters.items():
            step = {"effect": case.units[name], "probability": 0.25, "correlation": 0.5}.get(case.kinds[name], value)
            if name == "b1":
                step = case.effect_unit / (np.abs(case.regressor).max() or 1)
            if name == "d" and case.spec.dispersion == "log scale":
                value, step = np.log(value), 1
            values.append(value)
            steps.append(step)
        return np.array(values), np.array(steps)

    def to_declared_parameters(self, stated):
        theta = {name: column[:, None, None] for name, column in zip(self.case.kinds, stated.T, strict=True)}
        if self.case.spec.dispersion == "log scale":
            theta["d"] = np.exp(theta["d"])
        return theta

    def differentiate_h(self, latents):
        """Return the steps, and Estimates of the score and Hessian of h in units of those steps."""
        center, steps = self.stated_parameters
        count = len(center)
        if not self.layer.is_discrete:
            center, steps = np.r_[center, latents], np.r_[steps, self.compute_latent_steps(latents)]

        def evaluate_offsets(offsets):
            points = center + offsets * steps
            moved = latents if self.layer.is_discrete else points[:, count:]
            return self.case.compute_h(self.to_declared_parameters(points[:, :count]), moved)

        return steps, *differentiate_function(evaluate_offsets, len(center))

    def compute_information(self):
        """Return an Estimate of the variance of the score, in units of the steps, for a case with no unobservables."""
        case, (center, steps) = self.case, self.stated_parameters
        offsets = 1e-4 * np.concatenate([np.zeros((1, len(center))), np.eye(len(center)), -np.eye(len(center))])
        results = []
        for node_count, factor in ((1500, 1.0), (2200, 1.3)):
            y, log_weights = build_response_grid(case, node_count, factor)
            theta = self.to_declared_parameters(center + factor * offsets * steps)
            arguments = case.compute_arguments(theta, 0, case.regressor[:, None], case.dispersion_factor[:, None])
            log_density = case.family.log_density(y, *arguments)
            forward, backward = np.split(log_density[1:], 2)
            mass = np.nan_to_num(np.exp(log_density[0] + log_weights))
            score = np.where(mass > 0, (forward - backward) / (2e-4 * factor), 0)
            results.append(np.einsum("ark,brk,rk->ab", score, score, mass))
        return Estimate(results[1], np.abs(results[1] - results[0]) + 100 * np.abs(mass.sum(axis=1) - 1).max())

    def evaluate_loglik(self, points, node_count, extent_factor=1.0):
        """Return the marginal log likelihood at rows of standardised coordinates, by one quadrature rule."""
        case, theta = self.case, self.case.to_parameters(points)
        if not self.is_linear_gaussian:
            return self.layer.integrate_effects(
                theta, lambda effects: case.compute_row_densities(theta, effects), node_count, extent_factor
            )
        mean, deviation = case.compute_arguments(theta, 0, case.regressor[:, None], case.dispersion_factor[:, None])
        covariance = self.layer.design @ self.layer.compute_covariance(theta) @ self.layer.design.T
        covariance = covariance + deviation**2 * np.eye(case.row_count)
        eigenvalues, eigenvectors = np.linalg.eigh(np.where(np.isfinite(covariance), covariance, 0))
        rotated = (eigenvectors * (case.y[:, None] - mean)).sum(axis=1)
        loglik = -(rotated**2 / eigenvalues / 2 + np.log(eigenvalues) / 2 + LOG_SQRT_2PI).sum(axis=1)
        return np.where(eigenvalues[:, 0] > 1e-9 * eigenvalues[:, -1], loglik, np.nan)

    def refine_loglik(self, point):
        """Return an Estimate of the log likelihood at `point`, and the node count that reached it.

        The two rules differ in spacing and extent. The second is taken at a perturbed point, to expose rounding error.
        """
        for multiple in (2, 4, 12):
            node_count = multiple * self.layer.search_node_count
            first = self.evaluate_loglik(point, node_count, 1.2)[0]
            second = self.evaluate_loglik(point + 1e-12, node_count * 4 // 3 + 1, 1.6)[0]
            if abs(first - second) < 1e-8:
                break
        return Estimate(second, abs(first - second)), node_count

    def estimate_loglik(self, point):
        """Return an Estimate of the log likelihood, or of its limit where a coordinate of `point` is out of bounds."""
        bounds = self.case.bounds
        if (np.abs(point) <= bounds).all():
            return self.refine_loglik(point)[0]
        is_outside = np.abs(point) > bounds
        outer, inner = (
            self.refine_loglik(np.where(is_outside, np.sign(point) * (bounds - margin), point))[0] for margin in (0, 1)
        )
        return Estimate(outer.value, outer.error + abs(outer.value - inner.value))

    def search_loglik(self, starts):
        node_count = self.layer.search_node_count
        return maximize_objective(lambda points, _: self.evaluate_loglik(points, node_count), starts, self.case.bounds)

    @cached_property
    def maxima(self):
        """The SearchResult of the log likelihood, from the best of many random points and from some others."""
        is_costly = self.case.spec.layer in ("nested", "chain") and not self.is_linear_gaussian
        candidate_count, start_count = (40, 2) if is_costly else (200, 3 if self.layer.search_node_count else 8)
        candidates = self.create_generator(1).normal(size=(candidate_count, len(self.case.kinds))) * 1.5
        order = np.argsort(-self.evaluate_loglik(candidates, self.layer.search_node_count))
        return self.search_loglik(np.concatenate([candidates[order[:start_count]], candidates[: start_count - 1]]))

    def differentiate_loglik(self, point):
        """Return Estimates of the gradient and Hessian of the log likelihood in standardised coordinates."""
        loglik, node_count = self.refine_loglik(point)
        gradient, hessian = differentiate_function(
            lambda offsets: self.evaluate_loglik(point + offsets, node_count, 1.2), len(point), step=0.02
        )
        return gradient, Estimate(hessian.value, hessian.error + 100 * loglik.error + 1e-9)

    def estimate_standard_errors(self, point):
        """Return an Estimate of the declared parameters' standard errors, by the delta method at a maximum."""
        hessian = self.differentiate_loglik(point)[1]
        if not np.isfinite(hessian.value).all() or (smallest := np.linalg.eigvalsh(-hessian.value)[0]) <= 0:
            return Estimate(np.ones(len(point)), np.inf)
        forward, backward = (self.case.to_parameters(point + step * np.eye(len(point))) for step in (1e-4, -1e-4))
        jacobian = np.array([(forward[name] - backward[name]).ravel() / 2e-4 for name in forward])
        errors = np.sqrt(np.diag(jacobian @ np.linalg.inv(-hessian.value) @ jacobian.T))
        return Estimate(errors, errors * np.linalg.norm(hessian.error) / smallest)

    @cached_property
    def mode(self):
        """The highest mode of h that was found, on the stated scale, and whether the search converged there."""
        if self.layer.is_discrete:
            labels = np.array(list(product((0.0, 1.0), repeat=self.latent_count)))
            return labels[np.nanargmax(self.case.compute_h(self.theta, labels))], True

        def evaluate_points(points, _=None):
            return self.case.compute_h(self.theta, self.to_stated_latents(points))

        starts = self.create_generator(2).normal(size=(5, self.latent_count)) * np.array([0, 1, 1, 3, 3])[:, None]
        grid = np.linspace(-15, 15, 301)
        for index in range(self.latent_count):
            line = np.tile(starts[1], (len(grid), 1))
            line[:, index] = grid
            starts[1, index] = grid[np.argmax(np.nan_to_num(evaluate_points(line), nan=-np.inf))]
        result = maximize_objective(evaluate_points, starts, 60.0)
        best = result.values.argmax()
        is_interior = np.abs(result.points[best]).max() < 30
        return self.to_stated_latents(result.points[best])[0], result.converged[best] and is_interior

    def estimate_adjusted_profile(self, mode):
        steps = self.compute_latent_steps(mode)
        gradient, hessian = differentiate_function(
            lambda offsets: self.case.compute_h(self.theta, mode + offsets * steps), len(mode)
        )
        if not np.isfinite(hessian.value).all() or (eigenvalues := np.linalg.eigvalsh(-hessian.value))[0] <= 0:
            return Estimate(np.nan, np.inf)
        adjustment = (LOG_SQRT_2PI - np.log(eigenvalues) / 2 + np.log(steps)).sum()
        error = (np.linalg.norm(hessian.error) + np.linalg.norm(gradient.value)) / eigenvalues[0]
        return Estimate(self.case.compute_h(self.theta, mode)[0] + adjustment, error)


def build_response_grid(case, node_count, extent_factor):
    """Return nodes and log weights that cover the support of the response."""
    support, spec = case.family.support, case.spec
    if case.family.is_discrete:
        size = {"binary": 2, "trials": TRIAL_COUNT + 1}.get(support, node_count)
        return np.arange(size, dtype=float), np.zeros(size)
    nodes, log_weights = build_sinh_grid(node_count, {"real": 1e8, "unit": 27}.get(support, 200) * extent_factor)
    if support == "real":
        return spec.y_shift + spec.y_unit * nodes, log_weights + np.log(spec.y_unit)
    if support == "unit":
        return 1 / (1 + np.exp(-nodes)), log_weights - np.logaddexp(0, nodes) - np.logaddexp(0, -nodes)
    return spec.y_unit * np.exp(nodes), log_weights + nodes + np.log(spec.y_unit)
