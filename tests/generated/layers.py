"""Layers of unobservables: their model text, their log density, and their integral by dense grids or recursion.

A layer works in the additive effects w that it contributes to the linear predictor. `theta` maps each parameter to an
array of shape (batch, 1, 1), `w` has shape (batch, size, 1), and `conditional(effects)` returns the log density of
each row with shape (batch, rows, nodes).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from tests.generated.families import compute_log_logistic, compute_log_normal, compute_log_student
from tests.generated.numerics import build_sinh_grid, sum_exponentials


class EffectDistribution(NamedTuple):
    """`log_density(w, s)` is that of w, which is log(u) where the effect is multiplicative."""

    template: str
    log_density: Callable
    extent: float
    is_multiplicative: bool = False
    has_shape: bool = False


def compute_log_gamma_effect(w, s):
    return s * np.log(s) - s - special.gammaln(s) + s * (w - np.expm1(w))


EFFECT_DISTRIBUTIONS = {
    "normal": EffectDistribution("Normal(mean={m}, sd={s})", lambda w, s: compute_log_normal(w / s) - np.log(s), 14),
    "logistic": EffectDistribution(
        "Logistic(location={m}, scale={s})", lambda w, s: compute_log_logistic(w / s) - np.log(s), 60
    ),
    "student": EffectDistribution(
        "StudentT(df=4, location={m}, scale={s})", lambda w, s: compute_log_student(w / s) - np.log(s), 1000
    ),
    "lognormal": EffectDistribution(
        "LogNormal(meanlog=0, sdlog={s})", lambda w, s: compute_log_normal(w / s) - np.log(s), 14, True
    ),
    "gamma": EffectDistribution("Gamma(shape={s}, rate={s})", compute_log_gamma_effect, 60, True, True),
    "inverse gamma": EffectDistribution(
        "InverseGamma(shape={s}, scale={s})", lambda w, s: compute_log_gamma_effect(-w, s), 60, True, True
    ),
}


class Transform(NamedTuple):
    """The stated variable v as a function of w, its inverse, and |dv/dw| as a function of v."""

    statement: str
    to_stated: Callable
    to_effect: Callable
    derivative: Callable


def build_power_transform(statement, power):
    """Return the Transform v = u^power of a multiplicative effect u = exp(w)."""
    return Transform(
        statement, lambda w, _: np.exp(power * w), lambda v, _: np.log(v) / power, lambda v, _: abs(power) * v
    )


IDENTITY = Transform("", lambda w, _: w, lambda v, _: v, lambda v, _: np.ones_like(v))
STANDARDISED = Transform("", lambda w, t: w / t["s"], lambda v, t: v * t["s"], lambda v, t: np.ones_like(v) / t["s"])
TRANSFORMS = {
    "none": IDENTITY,
    "centred": IDENTITY._replace(to_stated=lambda w, t: w + t["b0"], to_effect=lambda v, t: v - t["b0"]),
    "standardised": STANDARDISED,
    "divided": STANDARDISED._replace(statement="scale v[i] = u[i]/s"),
    "sinh": Transform(
        "scale v[i] = sinh(u[i])", lambda w, _: np.sinh(w), lambda v, _: np.arcsinh(v), lambda v, _: np.hypot(1, v)
    ),
    "log": IDENTITY._replace(statement="scale v[i] = log(u[i])"),
    "declared": build_power_transform("", 1),
    "sqrt": build_power_transform("scale v[i] = sqrt(u[i])", 0.5),
    "reciprocal": build_power_transform("scale v[i] = 1/u[i]", -1),
}


class Layer:
    """No unobservables. `design` maps w to the rows, and `parameters` maps each name to its kind."""

    is_discrete = False
    is_gaussian = False
    transform = IDENTITY
    term = factor = ""
    search_node_count = 0

    def __init__(self, spec):
        self.spec = spec
        self.sizes = {"n": spec.group_count}
        self.indices = {"i": np.arange(spec.group_count) + 1}
        self.loops = "for i in 1..n"
        self.parameters, self.statements, self.latent_sizes = {}, [], {}
        self.design = np.zeros((spec.group_count, 0))

    def compute_log_prior(self, theta, w):
        return 0

    def compute_effects(self, theta, w):
        return self.design @ w

    def sample_effects(self, rng):
        return rng.normal(size=self.design.shape[1]) * 0.9

    def integrate_effects(self, theta, conditional, node_count, extent_factor):
        return conditional(0).sum(axis=(1, 2))


class EffectLayer(Layer):
    """One independent effect for each group."""

    search_node_count = 81

    def __init__(self, spec):
        super().__init__(spec)
        self.distribution = EFFECT_DISTRIBUTIONS[spec.effect]
        self.transform = TRANSFORMS[spec.transform]
        self.is_gaussian = spec.effect == "normal" and not spec.is_quadratic
        counts = np.full(spec.group_count, spec.group_size)
        if spec.is_ragged:
            counts[0], counts[-1] = 1, spec.group_size + 1
        groups = np.repeat(np.arange(spec.group_count), counts)
        self.group_starts = np.cumsum(counts) - counts
        self.design = np.eye(spec.group_count)[groups]
        if spec.group_size > 1:
            self.indices = {"i": groups + 1, "j": np.arange(len(groups)) - self.group_starts[groups] + 1}
            self.sizes["m"] = counts.tolist() if spec.is_ragged else spec.group_size
            self.loops += ", j in 1..m[i]" if spec.is_ragged else ", j in 1..m"
        self.parameters = {"s": "shape" if self.distribution.has_shape else "effect scale"}
        is_standardised = spec.transform == "standardised"
        law = self.distribution.template.format(
            m="b0" if spec.transform == "centred" else 0, s=1 if is_standardised else "s"
        )
        self.statements = [f"latent u[i] ~ {law} for i in 1..n", self.transform.statement]
        self.latent_sizes = {"v" if self.transform.statement else "u": spec.group_count}
        if self.distribution.is_multiplicative:
            self.factor = "u[i]*"
        elif spec.is_quadratic:
            self.term = "(u[i] + 1/4)^2"
        else:
            self.term = "s*u[i]" if is_standardised else "u[i]"

    def compute_term(self, w):
        """Return the predictor's term. A quadratic one gives h two modes of unequal height in each group."""
        return (w + 0.25) ** 2 if self.spec.is_quadratic else w

    def compute_effects(self, theta, w):
        return self.design @ self.compute_term(w)

    def compute_log_prior(self, theta, w):
        return self.distribution.log_density(w, theta["s"]).sum(axis=(1, 2))

    def compute_covariance(self, theta):
        return theta["s"] ** 2 * np.eye(self.spec.group_count)

    def integrate_effects(self, theta, conditional, node_count, extent_factor):
        s = theta["s"]
        width = s**-0.5 if self.distribution.has_shape else s
        nodes, log_weights = build_sinh_grid(node_count, self.distribution.extent * extent_factor)
        w = width * nodes
        groups = np.add.reduceat(conditional(self.compute_term(w)), self.group_starts, axis=1)
        return sum_exponentials(groups + self.distribution.log_density(w, s) + log_weights + np.log(width)).sum(axis=1)


class NestedLayer(Layer):
    """Normal effects of groups and of the two subgroups in each, with two rows in a subgroup."""

    is_gaussian = True
    term = "u[i] + w[i, j]"
    search_node_count = 21

    def __init__(self, spec):
        super().__init__(spec)
        count = spec.group_count
        i, j, k = np.indices((count, 2, 2)).reshape(3, -1)
        self.indices, self.sizes = {"i": i + 1, "j": j + 1, "k": k + 1}, {"n": count, "m": 2, "l": 2}
        self.loops = "for i in 1..n, j in 1..m, k in 1..l"
        self.design = np.hstack([np.eye(count)[i], np.eye(2 * count)[2 * i + j]])
        self.parameters = {"s": "effect scale", "s2": "effect scale"}
        self.statements = [
            "latent u[i] ~ Normal(mean=0, sd=s) for i in 1..n",
            "latent w[i, j] ~ Normal(mean=0, sd=s2) for i in 1..n, j in 1..m",
        ]
        self.latent_sizes = {"u": count, "w": 2 * count}

    def compute_deviations(self, theta):
        return np.where(np.arange(self.design.shape[1])[:, None] < self.spec.group_count, theta["s"], theta["s2"])

    def compute_log_prior(self, theta, w):
        deviations = self.compute_deviations(theta)
        return (compute_log_normal(w / deviations) - np.log(deviations)).sum(axis=(1, 2))

    def compute_covariance(self, theta):
        return self.compute_deviations(theta) ** 2 * np.eye(self.design.shape[1])

    def integrate_effects(self, theta, conditional, node_count, extent_factor):
        nodes, log_weights = build_sinh_grid(node_count, 7 * extent_factor)
        log_weights = log_weights + compute_log_normal(nodes)
        rows = conditional(theta["s"] * np.repeat(nodes, node_count) + theta["s2"] * np.tile(nodes, node_count))
        subgroups = rows.reshape(len(rows), -1, 2, 2, node_count, node_count).sum(axis=3)
        return sum_exponentials(sum_exponentials(subgroups + log_weights).sum(axis=2) + log_weights).sum(axis=1)


class ChainLayer(Layer):
    """A normal autoregression of order one that starts at N(0, s^2), or a random walk."""

    is_gaussian = True
    term = "u[i]"
    search_node_count = 45

    def __init__(self, spec):
        super().__init__(spec)
        self.design = np.eye(spec.group_count)
        self.parameters = {"s": "effect scale"}
        if spec.effect == "autoregression":
            self.parameters["r"] = "correlation"
        mean = "r*u[i-1]" if "r" in self.parameters else "u[i-1]"
        self.statements = [
            "latent u[1] ~ Normal(mean=0, sd=s)",
            f"latent u[i] ~ Normal(mean={mean}, sd=s) for i in 2..n",
        ]
        self.latent_sizes = {"u": spec.group_count}

    def compute_log_prior(self, theta, w):
        previous = np.concatenate([np.zeros_like(w[:, :1]), w[:, :-1]], axis=1)
        innovations = (w - theta.get("r", 1) * previous) / theta["s"]
        return (compute_log_normal(innovations) - np.log(theta["s"])).sum(axis=(1, 2))

    def compute_covariance(self, theta):
        lags = np.subtract.outer(self.indices["i"], self.indices["i"])
        factor = theta["s"] * np.where(lags >= 0, theta.get("r", 1.0) ** np.abs(lags), 0)
        return factor @ factor.swapaxes(1, 2)

    def integrate_effects(self, theta, conditional, node_count, extent_factor):
        nodes, log_weights = build_sinh_grid(node_count, 12 * extent_factor, core_width=4)
        transition = np.exp(compute_log_normal(nodes - theta.get("r", 1) * nodes[:, None]) + log_weights)
        return run_forward_recursion(
            compute_log_normal(nodes) + log_weights, transition, conditional(theta["s"] * nodes)
        )


class LabelLayer(Layer):
    """Binary labels that shift the predictor by `delta`: independent, or a Markov chain that repeats with chance p."""

    is_discrete = True
    term = "delta*z[i]"

    def __init__(self, spec):
        super().__init__(spec)
        self.design = np.eye(spec.group_count)
        self.parameters = {"delta": "effect", "p": "probability"}
        self.statements = ["latent z[i] ~ Bernoulli(p=p) for i in 1..n"]
        if spec.effect == "markov":
            self.statements = [
                "latent z[1] ~ Bernoulli(p=1/2)",
                "latent z[i] ~ Bernoulli(p=if(z[i-1] == 1, p, 1 - p)) for i in 2..n",
            ]
        if spec.effect == "mixture with if":
            self.term = "if(z[i] == 1, delta, 0)"
        self.latent_sizes = {"z": spec.group_count}

    def compute_log_prior(self, theta, w):
        if self.spec.effect == "markov":
            return np.log(np.where(w[:, 1:] == w[:, :-1], theta["p"], 1 - theta["p"])).sum(axis=(1, 2)) - np.log(2)
        return np.log(np.where(w == 1, theta["p"], 1 - theta["p"])).sum(axis=(1, 2))

    def compute_effects(self, theta, w):
        return theta["delta"] * w

    def sample_effects(self, rng):
        return 3.0 * rng.permutation(np.arange(self.spec.group_count) % 2) - 1

    def integrate_effects(self, theta, conditional, node_count, extent_factor):
        rows, p = conditional(theta["delta"] * np.arange(2)), theta["p"]
        if self.spec.effect == "markov":
            return run_forward_recursion(np.log([0.5, 0.5]), np.where(np.eye(2), p, 1 - p), rows)
        return sum_exponentials(rows + np.log(np.where(np.arange(2), p, 1 - p))).sum(axis=1)


def run_forward_recursion(log_initial, transition, rows):
    """Return the log likelihood of a chain with `transition[..., source, target]` and log emissions `rows`."""
    total, log_state = 0, log_initial
    for index in range(rows.shape[1]):
        log_state = log_state + rows[:, index]
        increment = sum_exponentials(log_state)
        total = total + increment
        log_state = np.log(np.nan_to_num(np.exp(log_state - increment[:, None]))[:, None] @ transition)[:, 0]
    return total


LAYERS = {
    "none": Layer,
    "future": Layer,
    "effect": EffectLayer,
    "nested": NestedLayer,
    "chain": ChainLayer,
    "labels": LabelLayer,
}
