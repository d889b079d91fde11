"""(18)–(21) of Leonard, Tsui and Hsu (1990)."""

import json

import numpy as np
import pytest
import sympy as sp
from pytest import approx
from scipy import stats

import hsym
from hsym.numeric.evaluate import vectorised
from hsym.theory.results import Status

SHARES = np.array([0.01, 0.1, 0.5, 0.9, 0.99])
VECTOR = "latent (a, b, c) ~ MultivariateNormal(mean=[1, 2, -1], covariance=[[2, 1, 0], [1, 3, 1], [0, 1, 1]])"
GAMMAS = "latent a ~ Gamma(shape=4, rate=1); latent b ~ Gamma(shape=6, rate=1); scale v = log(a); scale w = log(b)"


def ratios(answer, law):
    t = law.ppf(SHARES)
    return answer.curve.pdf(t) / law.pdf(t)


def test_exact_for_a_normal_vector_and_a_linear_function():
    covariance, slopes = sp.Matrix([[2, 1, 0], [1, 3, 1], [0, 1, 1]]), sp.Matrix([1, -2, 3])
    law = stats.norm(1 - 4 - 3 + 5, float(slopes.dot(covariance * slopes)) ** 0.5)
    answer = hsym.approximate(VECTOR, "a - 2*b + 3*c + 5")
    assert answer.curvature == covariance.inv()
    assert list(answer.centre) == [1, 2, -1]
    assert vectorised(answer.density, [answer.function.symbol])(law.ppf(SHARES)) == approx(law.pdf(law.ppf(SHARES)))
    assert ratios(answer, law) == approx(1, abs=1e-6)
    assert answer.region.intervals[0] == approx(law.interval(0.9), abs=1e-6)


def test_exact_in_symbols():
    answer = hsym.approximate(
        "known m, s > 0; latent a ~ Normal(mean=m, sd=s); latent b ~ Normal(mean=a, sd=1)", "a + b"
    )
    m, s, t = answer.model.symbols["m"], answer.model.symbols["s"], answer.function.symbol
    variance = 4 * s**2 + 1
    assert sp.simplify(answer.density * sp.sqrt(2 * sp.pi * variance) / sp.exp(-((t - 2 * m) ** 2) / variance / 2)) == 1
    assert answer.missing == ("m", "s")


def test_the_numeric_factor_gives_a_noncentral_chi_square():
    """The vector is normal, so the only error is in the normal-theory factor."""
    answer = hsym.approximate("latent a ~ Normal(mean=3, sd=1); latent b ~ Normal(mean=1, sd=1)", "a^2 + b^2")
    assert ratios(answer, stats.ncx2(2, 10)) == approx(1, abs=1e-3)


@pytest.mark.slow
def test_indexed_unknowns_are_written_out():
    answer = hsym.approximate("latent a[i] ~ Normal(mean=2, sd=1) for i in 1..q", "sum(a[i]^2 for i in 1..q)", at="q=3")
    assert ratios(answer, stats.ncx2(3, 12)) == approx(1, abs=0.01)


def test_a_sum_of_gammas_is_close_but_not_exact():
    answer = hsym.approximate(GAMMAS, "a + b")
    errors = abs(ratios(answer, stats.gamma(10)) - 1)
    assert 0.01 < errors.max() < 0.04
    assert answer.curve.cdf(stats.gamma(10).ppf(SHARES)) == approx(SHARES, abs=0.006)


@pytest.mark.slow
def test_that_error_is_the_formulas_own():
    """(18) by hand. At u_t the shares of t are 0.4 and 0.6, R is their diagonal, and f is a convolution."""
    t = np.array([5.0, 10, 18])[:, None]
    rates, shapes = t * [0.4, 0.6], np.array([4, 6])
    score = shapes - rates
    laws = [stats.lognorm(rates[:, k, None] ** -0.5, scale=(rates * np.exp(score / rates))[:, k, None]) for k in (0, 1)]
    first = t * np.linspace(0, 1, 2001)
    factor = (laws[0].pdf(first) * laws[1].pdf(t - first)).mean(axis=1) * t[:, 0]
    kernel = factor * np.exp((shapes * np.log(rates) - rates - np.log(rates) / 2 + score**2 / rates / 2).sum(axis=1))
    found = hsym.approximate(GAMMAS, "a + b").curve.pdf(t[:, 0])
    assert found / found[1] == approx(kernel / kernel[1], rel=1e-3)


@pytest.mark.slow
def test_the_next_normal_value_has_students_law():
    y = np.array([4.1, 5.3, 3.8, 6, 5.1, 4.6])
    answer = hsym.approximate(hsym.example("normal_future"), "u", scale="w = log(sigma2)", data={"y": y})
    assert ratios(answer, stats.t(5, y.mean(), y.std(ddof=1) * np.sqrt(7 / 6))) == approx(1, abs=1e-5)
    assert json.loads(json.dumps(answer.to_dict()))["condition"] == "n > 1"


@pytest.mark.parametrize(
    ("model", "function", "status"),
    [
        ("latent a ~ Normal(mean=0, sd=1); latent b ~ Normal(mean=0, sd=1)", "a^2 + b^2", Status.UNDECIDED),
        ("latent a ~ Laplace(location=0, scale=1)", "a", Status.NOT_APPLICABLE),
        ("latent a ~ Poisson(mean=3)", "a", Status.NOT_APPLICABLE),
    ],
)
def test_where_there_is_no_expansion_it_says_why(model, function, status):
    answer = hsym.approximate(model, function)
    assert (answer.status, answer.curve) == (status, None)
    assert str(answer.reason).split()[-1] in repr(answer)


@pytest.mark.parametrize("function", ["a + d", "3", "a > 0", "a +"])
def test_a_bad_function_is_refused(function):
    with pytest.raises(hsym.InputError):
        hsym.approximate(VECTOR, function)
