"""Every family under every keyword, against SciPy."""

import math

import pytest
import sympy as sp
from scipy import stats

from hsym.language.reader import parse
from hsym.model.families import FAMILIES

LAWS = [
    ("Normal(mean=1, variance=4)", stats.norm(1, 2), 0.3),
    ("Normal(mean=1, sd=4)", stats.norm(1, 4), 0.3),
    ("Normal(mean=1, precision=4)", stats.norm(1, 0.5), 0.3),
    ("LogNormal(meanlog=1, variancelog=4)", stats.lognorm(2, scale=math.e), 0.3),
    ("LogNormal(meanlog=1, sdlog=4)", stats.lognorm(4, scale=math.e), 0.3),
    ("Exponential(rate=4)", stats.expon(scale=0.25), 0.3),
    ("Exponential(mean=4)", stats.expon(scale=4), 0.3),
    ("Gamma(shape=2.5, rate=4)", stats.gamma(2.5, scale=0.25), 0.3),
    ("Gamma(shape=2.5, scale=4)", stats.gamma(2.5, scale=4), 0.3),
    ("Gamma(shape=2.5, mean=4)", stats.gamma(2.5, scale=1.6), 0.3),
    ("Gamma(shape=50000, rate=1)", stats.gamma(50000), 50100),
    ("InverseGamma(2.5, 4)", stats.invgamma(2.5, scale=4), 0.3),
    ("Beta(2.5, 4)", stats.beta(2.5, 4), 0.3),
    ("Uniform(-1, 3)", stats.uniform(-1, 4), 0.3),
    ("Weibull(2.5, 4)", stats.weibull_min(2.5, scale=4), 0.3),
    ("Rayleigh(4)", stats.rayleigh(scale=4), 0.3),
    ("Pareto(2.5, 4)", stats.pareto(2.5, scale=4), 5.5),
    ("InverseGaussian(2, 4)", stats.invgauss(0.5, scale=4), 0.3),
    ("StudentT(2.5, 1, 4)", stats.t(2.5, 1, 4), 0.3),
    ("Cauchy(1, 4)", stats.cauchy(1, 4), 0.3),
    ("Logistic(1, 4)", stats.logistic(1, 4), 0.3),
    ("Laplace(1, 4)", stats.laplace(1, 4), 0.3),
    ("Gumbel(1, 4)", stats.gumbel_r(1, 4), 0.3),
    ("HalfNormal(4)", stats.halfnorm(scale=4), 0.3),
    ("HalfCauchy(4)", stats.halfcauchy(scale=4), 0.3),
    ("ChiSquared(5)", stats.chi2(5), 0.3),
    ("VonMises(1, 4)", stats.vonmises_line(4, 1), 0.3),
    ("Poisson(2.5)", stats.poisson(2.5), 3),
    ("Bernoulli(0.3)", stats.bernoulli(0.3), 0),
    ("Binomial(7, 0.3)", stats.binom(7, 0.3), 3),
    ("NegativeBinomial(mean=6, size=2)", stats.nbinom(2, 0.25), 3),
    ("Geometric(0.3)", stats.geom(0.3), 3),
    ("MultivariateNormal([1, 2], [[2, 1], [1, 3]])", stats.multivariate_normal([1, 2], [[2, 1], [1, 3]]), (0.3, 0.5)),
    ("Dirichlet([2, 3.5, 4])", stats.dirichlet([2, 3.5, 4]), (0.25, 0.25, 0.5)),
    ("Multinomial(6, [0.2, 0.3, 0.5])", stats.multinomial(6, [0.2, 0.3, 0.5]), (1, 2, 3)),
]


@pytest.mark.parametrize(("family", "oracle", "point"), LAWS, ids=[law[0] for law in LAWS])
def test_log_density_and_support(family, oracle, point):
    coordinates = point if isinstance(point, tuple) else (point,)
    (law,) = parse(f"latent ({', '.join('xyz'[: len(coordinates)])}) ~ {family}").laws
    ours = law.log_density.subs(dict(zip(law.variables, map(sp.Rational, coordinates), strict=False)))
    assert float(ours) == pytest.approx(oracle.logpmf(point) if law.discrete else oracle.logpdf(point))
    if len(coordinates) == 1 and "VonMises" not in family:
        assert tuple(map(float, law.bounds[0])) == oracle.support()


def test_no_family_is_left_out():
    assert {family.partition("(")[0] for family, _, _ in LAWS} == set(FAMILIES)
