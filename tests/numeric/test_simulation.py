import math

import numpy as np
import pytest
import sympy as sp

from hsym.errors import Unable
from hsym.language.reader import parse, read_expression
from hsym.model.values import Values
from hsym.numeric.evaluate import evaluate, vectorised
from hsym.numeric.points import sample_points
from hsym.numeric.simulation import one_draw, simulate
from tests.support import EXAMPLE_NAMES, example

CHAIN = "latent u[1] ~ Normal(mean=1, sd=1); latent u[t] ~ Normal(mean=u[t-1]/2, sd=1) for t in 2..4"
MEANS = [
    ("latent u ~ Gamma(shape=1/5, rate=2)", "log(u)", -5.289039896592188 - math.log(2)),
    ("latent u ~ Normal(mean=10^4, sd=1/100)", "(u - 10^4)^2", 1e-4),
    ("latent u ~ Cauchy(location=0, scale=1)", "if(u > 1, 1, 0)", 1 / 4),
    ("latent u ~ Laplace(location=1, scale=2)", "abs(u - 1)", 2),
    ("latent u ~ Normal(mean=0, sd=1) on (0, oo)", "u", math.sqrt(2 / math.pi)),
    ("latent u ~ density(if(u < 1, 1/4, 3/4)) on (0, 2)", "u", 5 / 4),
    ("latent u ~ Gamma(shape=3, rate=1/100); observed y ~ Poisson(mean=u)", "(y - u)^2", 300),
    ("latent u ~ Beta(a=2, b=3); observed y ~ Binomial(n=10, p=u)", "y^2", 22),
    ("latent u ~ Exponential(rate=1); observed y ~ Uniform(low=0, high=u)", "y", 1 / 2),
    ("observed y ~ Exponential(rate=1) censored above 1 with event d", "y + d", 2 * (1 - 1 / math.e)),
    (CHAIN, "u[4]^2", 1 / 64 + 1 + 1 / 4 + 1 / 16 + 1 / 64),
    ("latent (a, b, c) ~ Dirichlet(a=[1/2, 2, 3])", "a*b", 1 / (5.5 * 6.5)),
    ("latent (a, b) ~ MultivariateNormal(mean=[5, 0], covariance=[[1, 0.9], [0.9, 1]])", "(a - 5)*b", 0.9),
    ("latent (a, b) ~ kernel(1) on a^2 + b^2 < 1", "a^2", 1 / 4),
    ("observed (a, b, c) ~ Multinomial(n=6, p=[1/6, 1/3, 1/2])", "a*c", 30 / 12),
]


@pytest.mark.parametrize(("text", "statistic", "expected"), MEANS)
def test_means(text, statistic, expected):
    model = parse(text)
    sample = vectorised(read_expression(statistic, model), (), simulate(model, Values(), 4096))()
    assert abs(sample.mean() - expected) < 4 * sample.std() / 64


def test_strata_leave_almost_no_error_in_one_variable():
    draws = simulate(parse("latent u ~ Gamma(shape=3, rate=1)"), Values(), 2**17).columns["u"].values
    assert (draws.mean(), draws.var()) == pytest.approx((3, 3), rel=4e-3)


def test_mass_that_the_grid_misses_is_noticed():
    far_apart = parse("latent u ~ density((exp(-u^2/2) + exp(-(u - 1000)^2/2))/sqrt(8*pi)) on (-oo, oo)")
    with pytest.raises(Unable):
        simulate(far_apart, Values(), 16)


@pytest.mark.parametrize("name", EXAMPLE_NAMES)
def test_a_draw_from_each_example_has_positive_density(name):
    model = example(name)
    draw = one_draw(model, next(sample_points(model, Values())))
    for law in model.laws:
        assert np.isfinite(evaluate(law.log_density, draw, loops=law.loops)).all()


def test_unbalanced_groups_get_their_own_sizes():
    model = parse(
        "parameter a; known x[i,j]; observed y[i,j] ~ Poisson(mean=exp(a*x[i,j])) for i in 1..q, j in 1..m[i]"
    )
    draw = one_draw(model, next(sample_points(model, Values({"q": sp.Integer(9)}))))
    sizes = draw.columns["m"].values
    assert len(set(sizes)) > 1
    assert len(draw.columns["y"].values) == len(draw.columns["x"].values) == sizes.sum()
