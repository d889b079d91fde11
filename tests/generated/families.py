"""Response families and links, each as model text and as a NumPy log density written from its definition."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

TRIAL_COUNT = 6
LOG_SQRT_2PI = np.log(2 * np.pi) / 2


@dataclass(frozen=True)
class Link:
    """`inverse` maps the predictor to the family's argument, which for a probability is (log p, log(1 - p))."""

    template: str
    inverse: Callable


LINKS = {
    "identity": Link("{}", lambda eta: eta),
    "log": Link("exp({})", np.exp),
    "softplus": Link("softplus({})", lambda eta: np.logaddexp(0, eta)),
    "logit": Link("expit({})", lambda eta: (special.log_expit(eta), special.log_expit(-eta))),
    "probit": Link("Phi({})", lambda eta: (special.log_ndtr(eta), special.log_ndtr(-eta))),
    "cloglog": Link("1 - exp(-exp({}))", lambda eta: (np.log(-np.expm1(-np.exp(eta))), -np.exp(eta))),
    "direct": Link("{}", lambda mean: mean),
    "direct probability": Link("{}", lambda p: (np.log(p), np.log1p(-p))),
}
LINKS_BY_DOMAIN = {
    "real": ("identity",),
    "positive": ("log", "log", "log", "log", "softplus"),
    "probability": ("logit", "logit", "probit", "cloglog"),
}


@dataclass(frozen=True)
class Family:
    """The functions take the linked argument `m` and the dispersion `d`. `log_survival` is log P(Y > y)."""

    template: str
    domain: str
    support: str
    log_density: Callable
    sample: Callable
    log_survival: Callable | None = None
    dispersion_has_units: bool = False
    is_smooth: bool = True

    @property
    def has_dispersion(self):
        return "{d}" in self.template

    @property
    def is_discrete(self):
        return self.support in ("count", "binary", "trials")


def build_location_family(template, log_density, sample, log_survival=None, is_smooth=True):
    """Return the location-scale family of the standard law that the functions describe."""
    return Family(
        template,
        "real",
        "real",
        lambda y, m, d: log_density((y - m) / d) - np.log(d),
        lambda rng, m, d: m + d * sample(rng, m.shape),
        log_survival and (lambda y, m, d: log_survival((y - m) / d)),
        dispersion_has_units=True,
        is_smooth=is_smooth,
    )


def compute_log_normal(z):
    return -z * z / 2 - LOG_SQRT_2PI


def compute_log_logistic(z):
    return -np.abs(z) - 2 * np.log1p(np.exp(-np.abs(z)))


def compute_log_student(z):
    """Return the log density of Student's t with 4 degrees of freedom."""
    return np.log(3 / 8) - 2.5 * np.log1p(z * z / 4)


def compute_log_binomial(y, trial_count, log_probabilities):
    log_p, log_q = log_probabilities
    failures = trial_count - y
    coefficient = np.log(special.comb(trial_count, y))
    return coefficient + np.where(y > 0, y * log_p, 0) + np.where(failures > 0, failures * log_q, 0)


def compute_log_negative_binomial(y, m, d):
    coefficient = special.gammaln(y + d) - special.gammaln(d) - special.gammaln(y + 1)
    return coefficient - d * np.log1p(m / d) + special.xlogy(y, m / (m + d))


def compute_log_beta(y, m, d):
    a, b = np.exp(m[0]) * d, np.exp(m[1]) * d
    return (a - 1) * np.log(y) + (b - 1) * np.log1p(-y) - special.betaln(a, b)


FAMILIES = {
    "normal": build_location_family(
        "Normal(mean={m}, sd={d})",
        compute_log_normal,
        lambda rng, n: rng.normal(size=n),
        lambda z: special.log_ndtr(-z),
    ),
    "logistic": build_location_family(
        "Logistic(location={m}, scale={d})",
        compute_log_logistic,
        lambda rng, n: rng.logistic(size=n),
        lambda z: special.log_expit(-z),
    ),
    "gumbel": build_location_family(
        "Gumbel(location={m}, scale={d})",
        lambda z: -z - np.exp(-z),
        lambda rng, n: rng.gumbel(size=n),
        lambda z: np.where(z > 40, -z, np.log(-np.expm1(-np.exp(-np.minimum(z, 40))))),
    ),
    "student": build_location_family(
        "StudentT(df=4, location={m}, scale={d})", compute_log_student, lambda rng, n: rng.standard_t(4, size=n)
    ),
    "cauchy": build_location_family(
        "Cauchy(location={m}, scale={d})",
        lambda z: -np.log(np.pi) - np.log1p(z * z),
        lambda rng, n: rng.standard_t(2, size=n),
        lambda z: np.log(np.arctan2(1, z) / np.pi),
    ),
    "laplace": build_location_family(
        "Laplace(location={m}, scale={d})",
        lambda z: -np.abs(z) - np.log(2),
        lambda rng, n: rng.laplace(size=n),
        is_smooth=False,
    ),
    "exponential": Family(
        "Exponential(mean={m})",
        "positive",
        "positive",
        lambda y, m, d: -np.log(m) - y / m,
        lambda rng, m, d: rng.exponential(m),
        lambda y, m, d: -y / m,
    ),
    "gamma": Family(
        "Gamma(shape={d}, mean={m})",
        "positive",
        "positive",
        lambda y, m, d: d * np.log(d * y / m) - d * y / m - np.log(y) - special.gammaln(d),
        lambda rng, m, d: rng.gamma(d, m / d),
        lambda y, m, d: np.log(np.where((tail := special.gammaincc(d, d * y / m)) > 1e-300, tail, np.nan)),
    ),
    "weibull": Family(
        "Weibull(shape={d}, scale={m})",
        "positive",
        "positive",
        lambda y, m, d: np.log(d / y) + d * np.log(y / m) - (y / m) ** d,
        lambda rng, m, d: m * rng.weibull(d, size=m.shape),
        lambda y, m, d: -((y / m) ** d),
    ),
    "lognormal": Family(
        "LogNormal(meanlog=log({m}), sdlog={d})",
        "positive",
        "positive",
        lambda y, m, d: compute_log_normal(np.log(y / m) / d) - np.log(d * y),
        lambda rng, m, d: rng.lognormal(np.log(m), d / 2),
        lambda y, m, d: special.log_ndtr(-np.log(y / m) / d),
    ),
    "rayleigh": Family(
        "Rayleigh(scale={m})",
        "positive",
        "positive",
        lambda y, m, d: np.log(y) - 2 * np.log(m) - (y / m) ** 2 / 2,
        lambda rng, m, d: rng.rayleigh(m),
        lambda y, m, d: -((y / m) ** 2) / 2,
    ),
    "inverse gaussian": Family(
        "InverseGaussian(mean={m}, shape={d})",
        "positive",
        "positive",
        lambda y, m, d: np.log(d) / 2 - 1.5 * np.log(y) - LOG_SQRT_2PI - d * (y / m - 1) ** 2 / (2 * y),
        lambda rng, m, d: rng.wald(m, d),
        dispersion_has_units=True,
    ),
    "typed kernel": Family(
        "kernel({y}*exp(-{y}/({m}))) on (0, oo)",
        "positive",
        "positive",
        lambda y, m, d: np.log(y) - 2 * np.log(m) - y / m,
        lambda rng, m, d: rng.gamma(2, m),
    ),
    "beta": Family(
        "Beta(a=({m})*{d}, b=(1 - ({m}))*{d})",
        "probability",
        "unit",
        compute_log_beta,
        lambda rng, m, d: np.clip(rng.beta(np.exp(m[0]) * 4 + 0.1, np.exp(m[1]) * 4 + 0.1), 0.01, 0.99),
    ),
    "poisson": Family(
        "Poisson(mean={m})",
        "positive",
        "count",
        lambda y, m, d: special.xlogy(y, m) - m - special.gammaln(y + 1),
        lambda rng, m, d: rng.poisson(m),
        lambda y, m, d: np.log(special.gammainc(y + 1, m)),
    ),
    "negative binomial": Family(
        "NegativeBinomial(mean={m}, size={d})",
        "positive",
        "count",
        compute_log_negative_binomial,
        lambda rng, m, d: rng.negative_binomial(d, d / (d + m)),
    ),
    "bernoulli": Family(
        "Bernoulli(p={m})",
        "probability",
        "binary",
        lambda y, m, d: compute_log_binomial(y, 1, m),
        lambda rng, m, d: rng.binomial(1, np.exp(m[0])),
    ),
    "binomial": Family(
        f"Binomial(n={TRIAL_COUNT}, p={{m}})",
        "probability",
        "trials",
        lambda y, m, d: compute_log_binomial(y, TRIAL_COUNT, m),
        lambda rng, m, d: rng.binomial(TRIAL_COUNT, np.exp(m[0])),
    ),
}
