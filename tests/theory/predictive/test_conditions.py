"""Data at the ends of their range, and the conditions under which a law exists."""

import numpy as np
import pytest
from pytest import approx
from scipy import special, stats

import hsym
from hsym.theory.predictive.methods import METHODS
from hsym.theory.results import Status
from tests.theory.predictive.answers import sample_of
from tests.theory.predictive.test_coverage import likeliest

BINOMIAL = "parameter p in (0, 1); known m, k; observed y ~ Binomial(n=m, p=p); latent z ~ Binomial(n=k, p=p)"


@pytest.mark.parametrize(
    ("parameter", "law", "count"),
    [
        ("p in (0, 1)", "Bernoulli(p=p)", 1),
        ("p in (0, 1)", "Bernoulli(p=p)", 0),
        ("p in (0, 1)", "Binomial(n=2, p=p)", 2),
        ("p in (0, 1)", "Geometric(p=p)", 1),
        ("m > 0", "Poisson(mean=m)", 0),
    ],
)
def test_extreme_counts_keep_the_likeliest_count_and_have_no_h_distribution(parameter, law, count):
    """The profile is 1 at that count, and below 1/(8e) beside it."""
    answer = hsym.predict(sample_of(f"parameter {parameter}", law), ["profile", "h"], data={"y": [count] * 8})
    assert answer.methods["profile"].interval == (count, count)
    assert answer.methods["h"].status is Status.NOT_APPLICABLE


def test_binomial_profile_level_includes_both_ends():
    y, z = np.arange(11)[:, None], np.arange(6)
    masses = stats.binom.pmf(z, 5, (y + z) / 15) * stats.binom.pmf(y, 10, (y + z) / 15)
    expected = stats.binom.pmf(y[:, 0], 10, 0.9) @ likeliest(masses) @ stats.binom.pmf(z, 5, 0.9)
    answer = hsym.predict(BINOMIAL, ["profile", "h"], at="y=9, m=10, k=5", truth="p=0.9")
    assert answer.methods["profile"].coverage.level.value == approx(expected, abs=1e-5)
    assert answer.methods["h"].coverage.undefined == approx(0.9**10 + 0.1**10)


def test_h_needs_the_mean_inside_its_declared_range():
    model = sample_of("parameter a > 0", "Normal(mean=a, sd=1)")
    assert hsym.predict(model, "h", data={"y": [0.3, -0.1]}).methods["h"].status is Status.NOT_APPLICABLE
    interval = hsym.predict(model, "h", data={"y": [20, 22]}).methods["h"].interval
    assert interval == approx(stats.norm(21, 1.5**0.5).interval(0.9))


def test_propriety_is_stated_with_its_condition():
    """Flat on 1/p, the posterior is p^(y - 2) (1 - p)^(m - y)."""
    answer = hsym.predict(BINOMIAL)
    condition = next(t for t in answer.trials if t.scale == (1 / answer.model.symbols["p"],)).posterior_proper_when
    y, m = (answer.model.symbols[name] for name in "ym")
    assert [bool(condition.subs({y: count, m: 5})) for count in range(4)] == [False, False, True, True]
    assert "proper when" in repr(answer)
    method = hsym.predict(BINOMIAL, "posterior", scale="w = 1/p", at="y=1, m=5, k=3").methods["posterior"]
    assert method.status is Status.DOES_NOT_EXIST


def test_impossible_data_are_refused():
    with pytest.raises(hsym.InputError, match="impossible"):
        hsym.predict(sample_of("parameter t", "Uniform(low=t - 1/2, high=t + 1/2)"), data={"y": [0, 3]})


@pytest.mark.parametrize("y", [[2.0], [2.0, 2.0]])
def test_normal_data_without_spread_give_no_interval(y):
    answer = hsym.predict(sample_of("parameter mu, s > 0", "Normal(mean=mu, sd=s)"), data={"y": y})
    assert [method.region for method in answer.methods.values()] == [None] * len(METHODS)


def test_exception_in_one_method_is_an_internal_error(monkeypatch):
    monkeypatch.setitem(METHODS, "h", lambda _: 1 / 0)
    monkeypatch.delenv("PYTEST_CURRENT_TEST")
    answer = hsym.predict(hsym.example("exponential_future"), ["h", "profile"])
    assert [method.status for method in answer.methods.values()] == [Status.INTERNAL_ERROR, Status.PROVED]
    assert answer.has_internal_error and not answer.undecided


@pytest.mark.parametrize("distance", [6, 40])
def test_approximation_covers_a_separate_mode(distance):
    """With one unknown, and t = u, the approximation is the density itself."""
    model = f"latent a ~ kernel(exp(-a^2/2) + exp(-(a - {distance})^2/2)/2) on (-oo, oo)"
    t = np.array([0, distance / 2, distance + 1])
    expected = (2 * special.ndtr(t) + special.ndtr(t - distance)) / 3
    assert hsym.approximate(model, "a").curve.cdf(t) == approx(expected, abs=1e-3)


def test_approximation_is_undecided_if_a_mode_lies_off_its_ridge():
    model = "latent a ~ kernel(exp(-a^2/2) + exp(-(a - 30)^2/2)/2) on (-oo, oo); latent b ~ Normal(mean=-a, sd=1)"
    answer = hsym.approximate(model, "a + b + b^3/10^6")
    assert (answer.status, answer.region) == (Status.UNDECIDED, None)
    assert "separate mode" in str(answer.reason)


def test_approximation_substitutes_the_size_that_counts_the_unknowns():
    model = "parameter mu; observed y ~ Normal(mean=mu, sd=1); latent z[j] ~ Normal(mean=mu, sd=1) for j in 1..m"
    answer = hsym.approximate(model, "sum(z[j] for j in 1..m)/m", at="m=3")
    t, y = answer.function.symbol, answer.model.symbols["y"]
    assert float(answer.density.subs({t: 1, y: 0})) == approx(stats.norm(0, (4 / 3) ** 0.5).pdf(1))
