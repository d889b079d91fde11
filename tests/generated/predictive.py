"""Reference predictive laws of a future value: plug-in, profile and flat-prior posterior, normalised by quadrature."""

from itertools import pairwise, product

import numpy as np

from tests.generated.numerics import Estimate, build_sinh_grid, maximize_objective, sum_exponentials
from tests.generated.reference import build_response_grid


class PredictiveReference:
    """`is_reliable` is false where the likelihood of the data has no strict interior maximum to start from."""

    def __init__(self, reference, method):
        self.reference, self.case, self.method = reference, reference.case, method
        best = reference.maxima.values.argmax()
        self.estimate = reference.maxima.points[best]
        hessian = reference.differentiate_loglik(self.estimate)[1].value
        is_strict = np.isfinite(hessian).all() and np.linalg.eigvalsh(-hessian)[0] > 1e-3
        # With counts the supremum at an end of the parameter's range is finite, and the search approaches it.
        self.is_reliable = reference.maxima.converged[best] and (is_strict or self.case.family.is_discrete)
        transformed = np.log(self.case.y) if self.case.family.support == "positive" else self.case.y
        unit = self.case.spec.y_unit if self.case.family.support == "real" else 1.0
        self.center, self.width = np.median(transformed), transformed.std() if np.ptp(transformed) else unit

    def compute_future_density(self, theta, z):
        arguments = self.case.compute_arguments(theta, 0, self.case.known_values.get("x0", 0), 1)
        return self.case.family.log_density(z, *arguments)

    def compute_log_kernel(self, z, resolution=1.0):
        """Return the log of the unnormalised predictive density at `z`, with NaN where its search failed."""
        case = self.case
        if self.method == "plug-in":
            return self.compute_future_density(case.to_parameters(self.estimate), z).ravel()
        if self.method == "posterior":
            return self.integrate_parameters(z, resolution)

        def evaluate_joint(points, indices):
            future = self.compute_future_density(case.to_parameters(points), z[indices, None, None])
            return self.reference.evaluate_loglik(points, 0) + future.ravel()

        result = maximize_objective(evaluate_joint, np.tile(self.estimate, (len(z), 1)), 10 * case.bounds, 80)
        return np.where(result.converged, result.values, np.nan)

    def integrate_parameters(self, z, resolution):
        """Integrate on a product grid. The grid of each location is as wide as the dispersion at that node."""
        case, kinds = self.case, list(self.case.kinds.values())
        node_count = int({1: 600, 2: 70, 3: 24}[len(kinds)] * resolution)
        nodes, log_weights = build_sinh_grid(node_count, {1: 30, 2: 14, 3: 8}[len(kinds)] * resolution, 0.5)
        indices = np.array(list(product(range(node_count), repeat=len(kinds))))
        points, log_weights = self.estimate + nodes[indices], log_weights[indices].sum(axis=1)
        if "d" in case.kinds:
            width = np.exp(points[:, -1:] / (2 if case.spec.dispersion == "variance" else 1)) / 2
            points[:, :-1] = self.estimate[:-1] + nodes[indices[:, :-1]] * width
            log_weights += (len(kinds) - 1) * np.log(width[:, 0])
        theta = case.to_parameters(points)
        for name, kind in case.kinds.items():
            value = theta[name].ravel()
            if kind == "probability":
                log_weights += np.log(value * (1 - value))
            elif kind == "mean" or (kind == "dispersion" and case.spec.dispersion != "log scale"):
                log_weights += np.log(value)
        log_posterior = self.reference.evaluate_loglik(points, 0) + log_weights
        return sum_exponentials(log_posterior[:, None] + self.compute_future_density(theta, z)[:, 0], axis=0)

    def build_grid(self, breakpoints, resolution):
        """Return nodes and log weights, by Gauss-Legendre panels in asinh of the (log) response between breakpoints."""
        if self.case.family.is_discrete:
            return build_response_grid(self.case, int((60 + 8 * self.case.y.max()) * resolution), 1)
        is_positive = self.case.family.support == "positive"
        limit = np.arcsinh((25 if is_positive else 300 * self.width) * resolution**2 / self.width)
        cuts = np.arcsinh(((np.log(breakpoints) if is_positive else breakpoints) - self.center) / self.width)
        edges = np.unique(np.clip([*np.linspace(-limit, limit, 9), *cuts], -limit, limit))
        abscissas, weights = np.polynomial.legendre.leggauss(int(10 * resolution))
        t = np.concatenate([(low + high + (high - low) * abscissas) / 2 for low, high in pairwise(edges)])
        log_weights = np.log(np.outer(np.diff(edges) / 2, weights).ravel() * self.width * np.cosh(t))
        nodes = self.center + self.width * np.sinh(t)
        return (np.exp(nodes), log_weights + nodes) if is_positive else (nodes, log_weights)

    def compute_masses(self, breakpoints, resolution):
        """Return the nodes, their probabilities, the log of the total mass, and a bound on the mass at failed nodes."""
        z, log_weights = self.build_grid(breakpoints, resolution)
        log_masses = self.compute_log_kernel(z, resolution) + log_weights
        log_total, failed = sum_exponentials(log_masses), np.isnan(log_masses)
        if failed.all():
            return z, log_masses, np.nan, np.inf
        masses = np.exp(log_masses - log_total)
        missing_mass = np.interp(np.flatnonzero(failed), np.flatnonzero(~failed), masses[~failed]).sum()
        return z, np.nan_to_num(masses), log_total, missing_mass

    def estimate_probabilities(self, intervals):
        """Return an Estimate of the probability of each closed interval."""
        results, missing_mass = [], 0
        for resolution in (1.0, 1.4):
            z, masses, _, missing_mass = self.compute_masses(
                np.maximum(np.ravel(intervals), self.lower_end), resolution
            )
            results.append(np.array([masses[(z >= low) & (z <= high)].sum() for low, high in intervals]))
        return Estimate(results[1], np.abs(results[1] - results[0]) + missing_mass)

    @property
    def lower_end(self):
        return -np.inf if self.case.family.support == "real" else 0.0
