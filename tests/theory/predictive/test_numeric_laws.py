"""Laws whose parameters are removed numerically, against SciPy, and their independence of units and origins."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from scipy import optimize, special, stats

import hsym
from hsym.theory.results import Status
from tests.theory.predictive.answers import figures, sample_of

Y = np.array([1.2, 3.4, 2.2, 5.1, 0.7])
NEGATIVE_BINOMIAL = sample_of("parameter m > 0, k > 0", "NegativeBinomial(mean=m, size=k)")
TREND = """parameter a, b; known x[i], x0
    observed y[i] ~ Poisson(mean=exp(a + b*x[i])) for i in 1..n
    latent z ~ Poisson(mean=exp(a + b*x0))"""


def predict_one(model, method, y, **options):
    return hsym.predict(model, method, data={"y": y}, **{"interval": "equal-tailed", **options}).methods[method]


@pytest.mark.parametrize(("unit", "origin"), [(1e-8, 0), (1e8, 0), (1, 1e6)])
def test_normal_guarantee_is_independent_of_units(unit, origin):
    """P(C(Y) >= 0.9) for the t interval, by quadrature over the sample mean."""
    half_width = stats.t(4).ppf(0.95) * np.sqrt(6 / 5)
    nodes, weights = special.roots_hermitenorm(40)
    needed = np.sqrt(stats.ncx2(1, nodes**2 / 5).ppf(0.9))
    expected = weights @ stats.chi2(4).sf(4 * (needed / half_width) ** 2) / weights.sum()
    method = predict_one(sample_of("parameter mu, s > 0", "Normal(mean=mu, sd=s)"), "pivotal", Y * unit + origin)
    assert figures(method) == approx((0.9, expected), abs=1e-4)


@pytest.mark.parametrize("origin", [2015, pytest.param(10**6, marks=pytest.mark.slow)])
def test_poisson_trend_is_independent_of_the_covariate_origin(origin):
    """Given the total, the counts are multinomial, so the profile needs a search over the slope alone."""
    y, x, z = np.array([1, 3, 2, 7, 9, 14]), np.arange(7), np.arange(120)

    def compute_profile(counts):
        slope = optimize.brentq(lambda b: special.softmax(b * x) @ x - counts @ x / counts.sum(), -9, 9)
        return stats.poisson.logpmf(counts, counts.sum() * special.softmax(slope * x)).sum()

    cumulative = special.softmax([compute_profile(np.append(y, count)) for count in z]).cumsum()
    answer = hsym.predict(
        TREND,
        ["plug-in", "profile"],
        data={"y": y, "x": origin + x[:6]},
        at=f"x0={origin + 6}",
        interval="equal-tailed",
    )
    assert answer.methods["profile"].interval == tuple(np.searchsorted(cumulative, [0.05, 0.95]))
    assert answer.methods["plug-in"].interval == (16, 31)
    assert not answer.undecided


def test_negative_binomial_plug_in_uses_the_maximum():
    y = np.array([2, 13, 0, 3, 22, 4])

    def get_law(log_size):
        return stats.nbinom(np.exp(log_size), 1 / (1 + y.mean() / np.exp(log_size)))

    best = optimize.minimize_scalar(lambda w: -get_law(w).logpmf(y).sum(), (-1, 1)).x
    method = predict_one(NEGATIVE_BINOMIAL, "plug-in", y)
    assert (method.status, method.interval) == (Status.NO_CLOSED_FORM, get_law(best).interval(0.9))


def test_underdispersed_counts_give_the_poisson_limit_and_no_h_distribution():
    y = [4, 5, 5, 6, 4, 5]
    answer = hsym.predict(NEGATIVE_BINOMIAL, ["plug-in", "h"], data={"y": y}, interval="equal-tailed")
    assert answer.methods["plug-in"].interval == stats.poisson(np.mean(y)).interval(0.9)
    assert answer.methods["h"].status is Status.NOT_APPLICABLE


def test_zero_inflated_law_keeps_both_modes():
    law = "density(if({0} == 0, w, 0) + (1 - w)*exp({0}*log(m) - m - loggamma({0} + 1))) on 0..oo"
    model = f"""parameter w in (0, 1), m > 0
        observed y[i] ~ {law.format("y[i]")} for i in 1..n
        latent z ~ {law.format("z")}"""
    method = predict_one(model, "plug-in", [0, 0, 200, 210, 0, 190, 200, 0])
    assert method.interval == (0, stats.poisson(200).ppf(0.9))


def test_periodic_location_is_estimated():
    y = np.array([0.3, -0.2, 0.5])
    model = sample_of("parameter mu", "VonMises(mean=mu, concentration=2)")
    expected = stats.vonmises(2, np.angle(np.exp(1j * y).sum())).interval(0.9)
    assert predict_one(model, "plug-in", y, interval="highest-density").interval == approx(expected, abs=1e-5)


def test_profile_switches_between_competing_maxima():
    y = np.array([-4, -3.7, 4, 4.1, 12])
    angles = np.pi * ((np.arange(3000) + 0.5) / 3000 - 0.5)
    z, location = 5 * np.tan(angles), np.linspace(-6, 13, 1901)
    profile = (stats.cauchy.pdf(y[:, None] - location).prod(axis=0) * stats.cauchy.pdf(z[:, None] - location)).max(1)
    masses = profile / np.cos(angles) ** 2
    expected = np.interp([0.05, 0.95], (masses.cumsum() - masses / 2) / masses.sum(), z)
    method = predict_one(sample_of("parameter a", "Cauchy(location=a, scale=1)"), "profile", y)
    assert method.interval == approx(expected, abs=5e-3)


def test_equally_high_maxima_leave_the_plug_in_undecided():
    method = predict_one(sample_of("parameter a", "Cauchy(location=a, scale=1)"), "plug-in", [-4, 4])
    assert (method.status, method.region) == (Status.UNDECIDED, None)


@pytest.mark.parametrize("unit", [1e-8, 1e8])
def test_gamma_plug_in_is_independent_of_units(unit):
    shape, _, scale = stats.gamma.fit(Y, floc=0)
    method = predict_one(sample_of("parameter a > 0, b > 0", "Gamma(shape=a, rate=b)"), "plug-in", Y * unit)
    assert np.array(method.interval) / unit == approx(stats.gamma(shape, scale=scale).interval(0.9), rel=1e-5)


def test_verify_checks_every_number_of_a_numeric_law():
    model = sample_of("parameter a > 0, b > 0", "Gamma(shape=a, rate=b)")
    answer = hsym.predict(model, "profile", data={"y": Y}, interval="equal-tailed")
    assert [check.agrees for check in hsym.verify(answer)] == [True] * 4
    method = answer.methods["profile"]
    wrong = replace(method, region=method.region._replace(intervals=((method.interval[0], 0.9 * method.interval[1]),)))
    checks = hsym.verify(replace(answer, methods={"profile": wrong}))
    failed = [str(check.claim) for check in checks if check.agrees is False]
    assert failed == ["The region of profile has its nominal level", "C(y) of profile"]
