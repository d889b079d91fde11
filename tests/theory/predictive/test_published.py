"""The figures of Bjørnstad's (1990) rejoinder, to more digits than he printed, from the text of each model."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import hsym
from hsym.numeric.batch.regions import Regions
from hsym.theory.predictive.curves import against_range
from hsym.theory.predictive.prediction import reopened
from tests.theory.predictive.answers import EXAMPLE_2, bundled, density, figures, half_width, widths

LAST_DIGIT = 6e-5


@pytest.mark.parametrize(
    ("name", "width", "guarantee"),
    [("pivotal", 2.3108, 0.7553), ("profile", 2.0448, 0.6188), ("modified", 2.4562, 0.8083)],
)
def test_example_1(name, width, guarantee):
    method = bundled("logistic_future", "pivotal", "profile", "modified").methods[name]
    assert (half_width(method), figures(method)[1]) == approx((width, guarantee), abs=LAST_DIGIT)


def test_example_1_with_a_stated_guarantee():
    region, coverage = bundled("logistic_future", "pivotal", guarantee=0.9).methods["pivotal"].guaranteed
    assert region.intervals[0] == approx((-2.8366, 2.8366), abs=LAST_DIGIT)
    assert coverage.guarantee.value == approx(0.9, abs=1e-5)
    assert coverage.level.value == approx(0.951, abs=5e-4)


def test_example_2():
    pivotal, conditional, profile = bundled(*EXAMPLE_2).methods.values()
    assert figures(pivotal) == approx((0.9, 0.5434), abs=LAST_DIGIT)
    assert figures(conditional)[1] == approx(0.812, abs=5e-4)
    assert figures(profile) == approx((0.9884, 1), abs=LAST_DIGIT)
    assert half_width(conditional) == approx(0.48333, abs=6e-6)
    assert conditional.coverage.partial_level == approx(0.9599, abs=LAST_DIGIT)
    assert profile.interval == approx((0.034, 1.006))


def test_example_2_conditional_guarantee_in_full():
    """0.81184. Below A = 0.00056 the interval is shorter than 0.9; to count that stretch in would give 0.8119."""
    a = (np.arange(10**6) + 0.5) / 10**6
    width = widths("conditional", a)
    expected = np.mean(2 * (1 - a) * np.minimum(2 * (width - 0.4) / (1 - a), 1) * (width >= 0.45))
    assert figures(bundled(*EXAMPLE_2).methods["conditional"])[1] == approx(expected, abs=2e-5)


@pytest.fixture(scope="module")
def work():
    answer = bundled(*EXAMPLE_2)
    return reopened(answer, answer.values, answer.truth)


@pytest.mark.parametrize("name", ["pivotal", "conditional"])
def test_example_2_half_widths(work, name):
    a = np.array([0.05, 0.3, 0.6, 0.89, 0.92, 0.96, 0.99])
    laws = work.numbers.assessor.with_range(0.06 + a).law(work.law(name).law.predictor)
    regions = work.numbers.rule()(laws)
    assert (regions.high - regions.low)[:, 0] / 2 == approx(widths(name, a), abs=1e-6)


def test_example_2_misprinted_interval_covers_too_little(work):
    def printed(law):
        # The profile law is uniform from the greater value less 1 to the lesser plus 1.
        middle, a = (law.line.low + law.line.high) / 2, 2 - (law.line.high - law.line.low)
        width = np.where(a < 0.9, 1 - a - np.sqrt(abs(1 - a) / 10), 0.45)
        return Regions((middle - width)[:, None], (middle + width)[:, None], np.full(law.size, True))

    coverage = work.numbers.assessor.assess(work.law("profile").law.predictor, printed)
    assert coverage.level.value == approx(0.676, abs=5e-4)


@pytest.mark.parametrize("name", ["pivotal", "conditional"])
def test_figure_1(name):
    """Given A, the mean less θ is uniform within (1 - A)/2, and C reaches 0.9 while it is within width - 0.4."""
    a = np.array([0.02, 0.2, 0.5, 0.7, 0.85, 0.97])
    sweep = against_range(bundled(*EXAMPLE_2), [(name,)], a)
    assert sweep.guarantees[name,] == approx(np.minimum((widths(name, a) - 0.4) / ((1 - a) / 2), 1), abs=1e-4)


@pytest.mark.parametrize(("name", "end", "guarantee"), [("profile", 1.8257, 0.7570), ("conditional", 5, 0.9676)])
def test_example_4(name, end, guarantee):
    method = bundled("uniform_pair_future", "profile", "conditional").methods[name]
    assert (*method.interval, figures(method)[1]) == approx((0, end, guarantee), abs=LAST_DIGIT)


NORMAL = [  # the method, the scale of the variance, n less the degrees of freedom, and the levels at n = 5 and 10
    ("plug-in", "", None, (0.7496, 0.8290)),
    ("profile", "", 0, (0.8542, 0.8804)),
    ("pivotal", "", 1, (0.9, 0.9)),
    ("h", "w = log(sqrt(sigma2))", 1, (0.9, 0.9)),
    ("invariant", "", 2, (0.9469, 0.9200)),
    ("modified", "", 2, (0.9469, 0.9200)),
    ("h", "w = sqrt(sigma2)", 2, (0.9469, 0.9200)),
    ("conditional", "", 3, (0.9855, 0.9398)),
    ("h", "", 3, (0.9855, 0.9398)),
]


@pytest.mark.parametrize(("name", "scale", "lost", "levels"), NORMAL)
def test_normal_sample(name, scale, lost, levels):
    y = np.array([4.1, 5.3, 3.8, 6, 5.1, 4.6, 2.9, 4.4, 5.8, 5])
    for n, level in zip((5, 10), levels, strict=True):
        answer = hsym.predict(hsym.example("normal_future"), name, data={"y": y[:n]}, scale=scale)
        mean, sd = y[:n].mean(), y[:n].std()
        law = stats.norm(mean, sd) if lost is None else stats.t(n - lost, mean, sd * np.sqrt((n + 1) / (n - lost)))
        assert figures(answer.methods[name])[0] == approx(level, abs=LAST_DIGIT)
        assert answer.methods[name].interval == approx(law.interval(0.9))
        assert density(answer, name, [3, 5, 9]) == approx(law.pdf([3, 5, 9]))


@pytest.mark.parametrize(
    ("name", "scale", "chance"),
    [
        ("plug-in", "", 0.0608),
        ("profile", "", 0.0711),
        ("h", "", 0.0648),
        ("h", "w = log(theta)", 0.0778),
        ("conditional", "", 0.0649),
    ],
)
def test_next_poisson_count_is_zero(name, scale, chance):
    answer = hsym.predict(hsym.example("poisson_future"), name, data={"y": [3, 2, 5, 0, 4]}, scale=scale)
    masses = density(answer, name, range(40))
    assert masses[0] / masses.sum() == approx(chance, abs=LAST_DIGIT)
