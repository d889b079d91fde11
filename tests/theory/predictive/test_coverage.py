"""Levels and guarantees against simulations written here with SciPy.

Where an interval moves with the data, hsym's interval for one data set is carried to each simulated one.
"""

import numpy as np
import pytest
from pytest import approx
from scipy import special, stats

import hsym
from tests.theory.predictive.answers import EXAMPLE_2, bundled, figures, sample_of, widths

DRAWS = 100_000


def draws(law, n, count=DRAWS):
    return law.rvs((count, n), random_state=np.random.default_rng(1990))


def assert_agrees(method, covers):
    assert method.coverage.level.how != "simulation"
    for claimed, sample in zip(figures(method), (covers, covers > 0.9 - 1e-9), strict=True):
        assert claimed == approx(sample.mean(), abs=4 * sample.std() / np.sqrt(len(sample)) + 1e-4)


def mean(y):
    return y.mean(axis=-1)


def root_mean_square(y):
    return np.sqrt(mean(y**2))


def greatest(y):
    return y.max(axis=-1)


def assert_all_agree(answer, law, spread, centre=lambda y: 0, transform=lambda y: y):
    """`law` is that of the transformed observations."""
    data = transform(next(iter(answer.values.columns.values())).values)
    y = draws(law, len(data))
    assessed = [method for method in answer.distinct.values() if method.coverage.level.how != "simulation"]
    assert assessed
    for method in assessed:
        standard = (transform(np.array(method.interval)) - centre(data)) / spread(data)
        low, high = (centre(y) + end * spread(y) for end in standard)
        assert_agrees(method, law.cdf(high) - law.cdf(low))


@pytest.mark.parametrize(
    ("name", "law", "spread"),
    [
        ("exponential_future", stats.expon(scale=7), mean),
        ("gamma_future", stats.gamma(3, scale=0.2), mean),
        ("uniform_pair_future", stats.uniform(0, 3), greatest),
        pytest.param("uniform_future", stats.uniform(0, 3), greatest, marks=pytest.mark.slow),
        pytest.param("rayleigh_future", stats.rayleigh(scale=4), root_mean_square, marks=pytest.mark.slow),
    ],
)
def test_scale_families(name, law, spread):
    assert_all_agree(bundled(name), law, spread)


@pytest.mark.slow
def test_pareto():
    answer = bundled("pareto_future", "plug-in", "profile", "h", "conditional", "posterior", "pivotal")
    assert_all_agree(answer, stats.expon(scale=0.3), mean, transform=np.log)


@pytest.mark.slow
def test_normal():
    assert_all_agree(bundled("normal_future"), stats.norm(-3, 2), lambda y: y.std(axis=-1), mean)


@pytest.mark.slow
def test_normal_of_known_variance():
    assert_all_agree(bundled("normal_known_variance_future"), stats.norm(1, 0.8), lambda y: 1, mean)


@pytest.mark.slow
def test_uniform_with_both_ends_unknown():
    answer = hsym.predict(
        sample_of("parameter a, b > a", "Uniform(low=a, high=b)"), data={"y": [1.2, 2.5, 0.8, 3.6, 2]}
    )
    assert_all_agree(answer, stats.uniform(2, 5), lambda y: np.ptp(y, axis=-1), greatest)


def test_logistic():
    law = stats.logistic(5, np.sqrt(3) / np.pi)
    y = draws(law, 1)[:, 0]
    for method in bundled("logistic_future", "pivotal", "profile", "modified").methods.values():
        assert_agrees(method, law.cdf(y + method.interval[1]) - law.cdf(y + method.interval[0]))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["pivotal", "conditional", "profile"])
def test_uniform_location(name):
    law = stats.uniform(2.5, 1)
    x = draws(law, 2)
    a = np.ptp(x, axis=1)
    width = 0.9 * (1 - a / 2) if name == "profile" else widths(name, a)
    assert_agrees(bundled(*EXAMPLE_2).methods[name], law.cdf(mean(x) + width) - law.cdf(mean(x) - width))


def likeliest(masses):
    """For each row, the fewest counts that hold 0.9. In a tie the smaller comes first."""
    masses = masses / masses.sum(axis=1, keepdims=True)
    order = np.argsort(-masses.round(12), axis=1, kind="stable")
    falling, chosen = np.take_along_axis(masses, order, 1), np.zeros(masses.shape, bool)
    np.put_along_axis(chosen, order, falling.cumsum(axis=1) - falling < 0.9 - 1e-10, 1)
    return chosen


@pytest.mark.parametrize("theta", [0.3, 3])
def test_poisson(theta):
    """At the smaller mean a fifth of the samples are all zeros, whose plug-in law is a point mass and h has none."""
    total, z = np.arange(60)[:, None], np.arange(50)
    profile = np.exp(special.xlogy(total + z, (total + z) / 6) - total - z - special.gammaln(z + 1))
    laws = {
        "plug-in": stats.poisson.pmf(z, total / 5),
        "profile": profile,
        "h": profile * np.sqrt(total + z),
        "conditional": stats.nbinom.pmf(z, total + 1, 5 / 6),
    }
    answer = bundled("poisson_future", *laws, truth=f"theta={theta}")
    totals = draws(stats.poisson(theta), 5).sum(axis=1)
    for name, masses in laws.items():
        has_law = (totals > 0) | (name != "h")
        assert_agrees(answer.methods[name], has_law * (likeliest(masses) @ stats.poisson.pmf(z, theta))[totals])


@pytest.mark.slow
def test_inverse_gaussian():
    law, z = stats.invgauss(1.5 / 8, scale=8), np.geomspace(1e-2, 1e7, 6000)
    means = mean(draws(law, 5, 4000))[:, None]
    # The profile in log z: the joint estimate is the mean of all six values.
    logs = -np.log(z) / 2 - 4 / z + 4 * 36 / (5 * means + z)
    running = np.exp(logs - logs.max(axis=1, keepdims=True)).cumsum(axis=1)
    low, high = (z[(running < p * running[:, -1:]).sum(axis=1)] for p in (0.05, 0.95))
    answer = bundled("inverse_gaussian_future", "profile", truth="mu=1.5", interval="equal-tailed")
    assert_agrees(answer.methods["profile"], law.cdf(high) - law.cdf(low))


def test_a_stated_guarantee_gives_the_tolerance_limit():
    """P(c ȳ/λ ≥ log 10) = 0.95, where nȳ/λ is gamma of shape n = 5, and ȳ = 2."""
    region, coverage = bundled("exponential_future", "pivotal", guarantee=0.95).methods["pivotal"].guaranteed
    assert region.intervals[0] == approx((0, 10 * np.log(10) / stats.gamma(5).ppf(0.05)), rel=1e-4)
    assert coverage.guarantee.value == approx(0.95, abs=1e-5)


def test_coverage_given_the_data():
    method = bundled("exponential_future", "pivotal", truth="lambda=3").methods["pivotal"]
    assert method.covers == approx(1 - np.exp(-10 * (10**0.2 - 1) / 3))
