"""Models that are not bundled, against predictive laws from the textbooks (Aitchison and Dunsmore, 1975)."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import hsym
from hsym.theory.results import Status
from tests.theory.predictive.answers import density, figures, sample_of

Y = np.array([1.2, 2.5, 0.8, 1.9, 3.6, 1.1])
TAILS = np.array([0.05, 0.95])


def pivotal(model, **data):
    method = hsym.predict(model, "pivotal", data={"y": Y, **data}, interval="equal-tailed").methods["pivotal"]
    assert figures(method)[0] == 0.9
    return method.interval


@pytest.mark.slow
@pytest.mark.parametrize(
    ("parameters", "law", "ends"),
    [
        ("s > 0", "Weibull(shape=3/2, scale=s)", (np.mean(Y**1.5) * stats.f(2, 12).ppf(TAILS)) ** (2 / 3)),
        ("s > 0", "HalfNormal(scale=s)", np.sqrt(np.mean(Y**2) * stats.f(1, 6).ppf(TAILS))),
        ("s > 0", "InverseGamma(shape=3, scale=s)", stats.f(36, 6).ppf(TAILS) / np.mean(1 / Y)),
        ("s > 0", "Laplace(location=0, scale=s)", np.array([-1, 1]) * Y.mean() * stats.f(2, 12).ppf(0.9)),
        (
            "m, v > 0",
            "LogNormal(meanlog=m, variancelog=v)",
            np.exp(stats.t(5, np.log(Y).mean(), np.log(Y).std(ddof=1) * np.sqrt(7 / 6)).ppf(TAILS)),
        ),
    ],
)
def test_pivotal_intervals(parameters, law, ends):
    assert pivotal(sample_of(f"parameter {parameters}", law)) == approx(ends)


@pytest.mark.slow
def test_regression():
    model = """parameter a, b, s > 0; known x[i]
        observed y[i] ~ Normal(mean=a + b*x[i], sd=s) for i in 1..n
        latent z ~ Normal(mean=a + 7*b, sd=s)"""
    x = np.arange(1.0, 7)
    line = np.polyfit(x, Y, 1)
    variance = np.sum((Y - np.polyval(line, x)) ** 2) / 4 * (1 + 1 / 6 + (7 - x.mean()) ** 2 / (6 * x.var()))
    assert pivotal(model, x=x) == approx(stats.t(4, np.polyval(line, 7), np.sqrt(variance)).ppf(TAILS))


@pytest.mark.parametrize(
    ("law", "name", "expected"),
    [
        ("Binomial(n=10, p=p)", "posterior", stats.betabinom(10, 16, 36)),
        ("Binomial(n=10, p=p)", "conditional", stats.betabinom(10, 16, 36)),
        ("Geometric(p=p)", "posterior", stats.betanbinom(1, 6, 11, loc=1)),
    ],
)
def test_counts(law, name, expected):
    answer = hsym.predict(sample_of("parameter p in (0, 1)", law), name, data={"y": [1, 4, 2, 7, 1]})
    assert density(answer, name, range(1, 9)) == approx(expected.pmf(range(1, 9)))


def test_an_estimate_on_its_bound_predicts_one_value():
    answer = hsym.predict(
        sample_of("parameter p in (0, 1)", "Bernoulli(p=p)"), "plug-in", data={"y": [1] * 5}, truth="p=0.6"
    )
    assert answer.methods["plug-in"].interval == (1, 1)
    assert figures(answer.methods["plug-in"])[0] == approx(1 - 0.6**5 * 0.4 - 0.4**5 * 0.6)


@pytest.mark.slow
def test_a_density_with_a_pole_is_assessed():
    """A log-Student density is unbounded at 0, so its densest region may be in two pieces."""
    model = sample_of("parameter m, v > 0", "LogNormal(meanlog=m, variancelog=v)")
    answer = hsym.predict(model, ["h", "pivotal"], data={"y": Y})
    assert not answer.undecided
    law = stats.t(5, np.log(Y).mean(), np.log(Y).std(ddof=1) * np.sqrt(7 / 6))
    (_, first), (second, third) = answer.methods["pivotal"].region.intervals
    ends = np.array([first, second, third])
    assert law.cdf(np.log(ends)) @ [1, -1, 1] == approx(0.9)
    assert law.pdf(np.log(ends)) / ends == approx(law.pdf(np.log(third)) / third, rel=1e-4)


def test_too_few_observations_give_an_improper_law():
    answer = hsym.predict(hsym.example("normal_future"), "conditional", data={"y": [1, 2, 4]})
    assert answer.methods["conditional"].status is Status.DOES_NOT_EXIST


def test_random_effects_are_no_future_value():
    answer = hsym.predict(hsym.example("pumps"))
    assert {method.status for method in answer.methods.values()} == {Status.NOT_APPLICABLE}
