import numpy as np
import pytest
from pytest import approx
from scipy import stats

from hsym.report.views import predict
from hsym.theory.predictive.curves import against_size, coverage_curves, density_curves
from tests.theory.predictive.answers import bundled


def test_formulas_are_worded_for_readers():
    shown = " ".join(repr(bundled("exponential_future")).split())
    assert "beta prime, with a = 1, b = n." in shown
    assert "As the sample grows it tends to [0, ybar*log(10)]." in shown
    assert "future value: n*ybar + u." in shown


def test_densities_are_drawn_once_for_each_law():
    curves = density_curves(bundled("exponential_future"))
    x, y = curves["profile", "pivotal"]
    assert len(curves) == 3
    assert y == approx(stats.lomax(5, scale=10).pdf(x), abs=2e-4)


def test_coverage_against_the_sample_size():
    """The plug-in interval ends at ȳ log 10, and nȳ/λ is gamma."""
    n = np.array([2, 5, 20])
    sweep = against_size(bundled("exponential_future"), [("plug-in",)], n.tolist())
    assert sweep.levels["plug-in",] == approx(1 - (1 + np.log(10) / n) ** -n, abs=1e-4)
    assert sweep.guarantees["plug-in",] == approx(stats.gamma(n).sf(n), abs=1e-4)


@pytest.mark.slow
def test_coverage_against_the_parameter():
    answer = bundled("poisson_future", "conditional", interval="equal-tailed")
    sweep, total = coverage_curves(answer), np.arange(200)
    low, high = (stats.nbinom(total + 1, 5 / 6).ppf(p) for p in (0.05, 0.95))
    theta = np.array(sweep.points)[:, None]
    covers = stats.poisson.cdf(high, theta) - stats.poisson.cdf(low - 1, theta)
    assert sweep.levels["conditional",] == approx((stats.poisson.pmf(total, 5 * theta) * covers).sum(axis=1), abs=1e-4)
    assert [len(figure.panels) for figure in predict.figures(answer)] == [1, 2]
