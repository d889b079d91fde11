"""The catalogue of families: keywords, support and log-density. No moment and no verdict is stored."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import sympy as sp
from sympy import Abs, besseli, binomial, cos, exp, log, oo, pi
from sympy.polys.matrices import DomainMatrix

from hsym.model.functions import loggamma, softplus
from hsym.model.model import Bounds

_MAX_DIRECT_DIMENSION = 3
"""Up to this size a determinant keeps the entries as they were written."""

REAL, POSITIVE, UNIT, COUNT = Bounds(), Bounds(sp.S.Zero, oo), Bounds(sp.S.Zero, sp.S.One), Bounds(sp.S.Zero, oo)


@dataclass(frozen=True, eq=False)
class Slot:
    """One argument of a family."""

    keyword: str
    bounds: Bounds = REAL
    alternatives: Mapping[str, Callable[..., sp.Expr]] = field(default_factory=dict)
    """Other keywords, each with the way to this one from its value and the earlier slots."""
    whole: bool = False
    rank: int = 0
    """1 for a list and 2 for a matrix."""

    @property
    def keywords(self) -> tuple[str, ...]:
        return (self.keyword, *self.alternatives)


@dataclass(frozen=True)
class Family:
    """The functions take the slots' values in order; `log_density` takes the variable first."""

    name: str
    slots: tuple[Slot, ...]
    support: Bounds | Callable[..., Bounds]
    log_density: Callable[..., sp.Expr]
    discrete: bool = False
    requires: Callable[..., list[Any]] = lambda *values: []
    total: Callable[..., sp.Expr] | None = None
    """What the coordinates of a vector law add up to."""

    @property
    def is_vector(self) -> bool:
        return any(slot.rank for slot in self.slots)

    def bounds(self, *values: Any) -> Bounds:
        return self.support if isinstance(self.support, Bounds) else self.support(*values)

    def __str__(self) -> str:
        return f"{self.name}({', '.join('|'.join(slot.keywords) for slot in self.slots)})"


def _positive(keyword: str, **alternatives: Callable[..., sp.Expr]) -> Slot:
    return Slot(keyword, POSITIVE, alternatives)


def _normal(x: sp.Expr, mean: sp.Expr, variance: sp.Expr) -> sp.Expr:
    return -log(2 * pi * variance) / 2 - (x - mean) ** 2 / variance / 2


def _gamma(x: sp.Expr, shape: sp.Expr, rate: sp.Expr) -> sp.Expr:
    return shape * log(rate) - loggamma(shape) + (shape - 1) * log(x) - rate * x


def _dirichlet(xs: list[sp.Expr], shapes: list[sp.Expr]) -> sp.Expr:
    return loggamma(sum(shapes)) + sum((a - 1) * log(x) - loggamma(a) for x, a in zip(xs, shapes, strict=True))


def _student(z: sp.Expr, df: sp.Expr) -> sp.Expr:
    return loggamma((df + 1) / 2) - loggamma(df / 2) - log(pi * df) / 2 - (df + 1) / 2 * log(1 + z**2 / df)


def _negative_binomial(x: sp.Expr, mean: sp.Expr, size: sp.Expr) -> sp.Expr:
    ways = loggamma(x + size) - loggamma(size) - loggamma(x + 1)
    return ways + size * log(size) + x * log(mean) - (x + size) * log(mean + size)


def _multinomial(xs: list[sp.Expr], n: sp.Expr, ps: list[sp.Expr]) -> sp.Expr:
    return loggamma(n + 1) + sum(x * log(p) - loggamma(x + 1) for x, p in zip(xs, ps, strict=True))


def _convert_to_polynomials(matrix: sp.Matrix) -> DomainMatrix:
    """Return `matrix` over a ring of polynomials in its subexpressions, which avoids expression swell."""
    ring, entries = sp.sring(list(matrix), field=True)
    return DomainMatrix.from_list_flat(entries, matrix.shape, ring.to_domain())


def _compute_determinant(matrix: sp.Matrix) -> sp.Expr:
    if matrix.rows <= _MAX_DIRECT_DIMENSION:
        return sp.factor_terms(matrix.det().expand())
    polynomials = _convert_to_polynomials(matrix)
    return sp.factor_terms((-1) ** matrix.rows * polynomials.domain.to_sympy(polynomials.charpoly()[-1]))


def _compute_adjugate(matrix: sp.Matrix) -> sp.Matrix:
    if matrix.rows <= _MAX_DIRECT_DIMENSION:
        return matrix.adjugate()
    polynomials = _convert_to_polynomials(matrix)
    # By the Cayley-Hamilton theorem, with Horner's rule.
    identity = DomainMatrix.eye(matrix.rows, polynomials.domain).to_dense()
    adjugate = identity
    for coefficient in polynomials.charpoly()[1:-1]:
        adjugate = polynomials * adjugate + identity * coefficient
    return (-1) ** (matrix.rows + 1) * adjugate.to_Matrix()


def _multivariate_normal(xs: list[sp.Expr], mean: list[sp.Expr], covariance: list[list[sp.Expr]]) -> sp.Expr:
    matrix, deviation = sp.Matrix(covariance), sp.Matrix(xs) - sp.Matrix(mean)
    determinant = _compute_determinant(matrix)
    form = (deviation.T * _compute_adjugate(matrix) * deviation)[0]
    return -len(xs) * log(2 * pi) / 2 - log(determinant) / 2 - form / determinant / 2


def _is_covariance(_mean: list[sp.Expr], covariance: list[list[sp.Expr]]) -> list[Any]:
    matrix = sp.Matrix(covariance)
    symmetric = [sp.Eq(entry, 0) for entry in (matrix - matrix.T).expand()]
    return symmetric + [_compute_determinant(matrix[:k, :k]) > 0 for k in range(1, matrix.rows + 1)]


def _location_scale(name: str, standard: Callable[[sp.Expr], sp.Expr]) -> Family:
    slots = (Slot("location"), _positive("scale"))
    return Family(name, slots, REAL, lambda x, location, scale: standard((x - location) / scale) - log(scale))


_VARIANCE = _positive("variance", sd=lambda sd, _: sd**2, precision=lambda precision, _: 1 / precision)
_RATE = _positive("rate", scale=lambda scale, _: 1 / scale, mean=lambda mean, shape: shape / mean)
_SHAPE, _SCALE, _MEAN = _positive("shape"), _positive("scale"), _positive("mean")
_TRIALS, _PROBABILITY = Slot("n", COUNT, whole=True), Slot("p", UNIT)

_CATALOGUE = (
    Family("Normal", (Slot("mean"), _VARIANCE), REAL, _normal),
    Family(
        "LogNormal",
        (Slot("meanlog"), _positive("variancelog", sdlog=lambda sd, _: sd**2)),
        POSITIVE,
        lambda x, mean, variance: _normal(log(x), mean, variance) - log(x),
    ),
    Family("Exponential", (_positive("rate", mean=lambda mean: 1 / mean),), POSITIVE, lambda x, r: log(r) - r * x),
    Family("Gamma", (_SHAPE, _RATE), POSITIVE, _gamma),
    Family(
        "InverseGamma", (_SHAPE, _SCALE), POSITIVE, lambda x, a, b: a * log(b) - loggamma(a) - (a + 1) * log(x) - b / x
    ),
    Family("Beta", (_positive("a"), _positive("b")), UNIT, lambda x, a, b: _dirichlet([x, 1 - x], [a, b])),
    Family(
        "Uniform",
        (Slot("low"), Slot("high")),
        Bounds,
        lambda x, low, high: -log(high - low),
        requires=lambda low, high: [high - low > 0],
    ),
    Family(
        "Weibull", (_SHAPE, _SCALE), POSITIVE, lambda x, k, s: log(k) - k * log(s) + (k - 1) * log(x) - (x / s) ** k
    ),
    Family("Rayleigh", (_SCALE,), POSITIVE, lambda x, s: log(x) - 2 * log(s) - x**2 / s**2 / 2),
    Family(
        "Pareto",
        (_SHAPE, _positive("minimum")),
        lambda a, minimum: Bounds(minimum, oo),
        lambda x, a, minimum: log(a) + a * log(minimum) - (a + 1) * log(x),
    ),
    Family(
        "InverseGaussian",
        (_MEAN, _SHAPE),
        POSITIVE,
        lambda x, mean, k: log(k / (2 * pi)) / 2 - 3 * log(x) / 2 - (x - mean) ** 2 * k / (2 * mean**2 * x),
    ),
    Family(
        "StudentT",
        (_positive("df"), Slot("location"), _SCALE),
        REAL,
        lambda x, df, location, scale: _student((x - location) / scale, df) - log(scale),
    ),
    _location_scale("Cauchy", lambda z: -log(pi) - log(1 + z**2)),
    _location_scale("Logistic", lambda z: z - 2 * softplus(z)),
    _location_scale("Laplace", lambda z: -log(2) - Abs(z)),
    _location_scale("Gumbel", lambda z: -z - exp(-z)),
    Family("HalfNormal", (_SCALE,), POSITIVE, lambda x, s: log(2) + _normal(x, sp.S.Zero, s**2)),
    Family("HalfCauchy", (_SCALE,), POSITIVE, lambda x, s: log(2) - log(pi) - log(s) - log(1 + x**2 / s**2)),
    Family("ChiSquared", (_positive("df"),), POSITIVE, lambda x, df: _gamma(x, df / 2, sp.S.Half)),
    Family(
        "VonMises",
        (Slot("mean"), _positive("concentration")),
        Bounds(-pi, pi),
        lambda x, mean, k: k * cos(x - mean) - log(2 * pi) - log(besseli(0, k)),
    ),
    Family("Poisson", (_MEAN,), COUNT, lambda x, mean: x * log(mean) - mean - loggamma(x + 1), discrete=True),
    Family("Bernoulli", (_PROBABILITY,), UNIT, lambda x, p: x * log(p) + (1 - x) * log(1 - p), discrete=True),
    Family(
        "Binomial",
        (_TRIALS, _PROBABILITY),
        lambda n, p: Bounds(sp.S.Zero, n),
        lambda x, n, p: log(binomial(n, x)) + x * log(p) + (n - x) * log(1 - p),
        discrete=True,
    ),
    Family("NegativeBinomial", (_MEAN, _positive("size")), COUNT, _negative_binomial, discrete=True),
    Family(
        "Geometric", (_PROBABILITY,), Bounds(sp.S.One, oo), lambda x, p: log(p) + (x - 1) * log(1 - p), discrete=True
    ),
    Family(
        "MultivariateNormal",
        (Slot("mean", rank=1), Slot("covariance", rank=2)),
        REAL,
        _multivariate_normal,
        requires=_is_covariance,
    ),
    Family("Dirichlet", (Slot("a", POSITIVE, rank=1),), UNIT, _dirichlet, total=lambda a: sp.S.One),
    Family(
        "Multinomial",
        (_TRIALS, Slot("p", UNIT, rank=1)),
        lambda n, p: Bounds(sp.S.Zero, n),
        _multinomial,
        discrete=True,
        requires=lambda n, ps: [sp.Eq(sp.cancel(sum(ps) - 1), 0)],
        total=lambda n, p: n,
    ),
)
FAMILIES: Mapping[str, Family] = {family.name: family for family in _CATALOGUE}
