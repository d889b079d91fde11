import numpy as np
import pytest
import sympy as sp

from hsym.language.reader import parse
from hsym.model.values import Values
from hsym.report.figures.shapes import Shapes
from tests.support import example


def points(panel, curve=0):
    return np.array(panel.curves[curve].x), np.array(panel.curves[curve].y)


def test_the_density_on_each_scale_is_normalised_and_reaches_a_finite_end():
    model = parse("latent u ~ kernel(exp(-2*u)) on (0, oo); scale v = -log(u)")
    (figure,) = Shapes(model, Values()).densities()
    (u, on_u), (v, on_v) = map(points, figure.panels)
    assert u[0] < 1e-6 and on_u == pytest.approx(2 * np.exp(-2 * u), abs=2e-3)
    assert on_v == pytest.approx(2 * np.exp(-v - 2 * np.exp(-v)), abs=2e-3)


def test_the_quadratic_has_the_mode_and_curvature_of_h():
    (figure,) = Shapes(example("exponential_future"), Values({"lambda": sp.Integer(3)})).quadratics()
    on_u, on_v = figure.panels
    (v, h), (x, quadratic) = points(on_v), points(on_v, 1)
    assert len(on_u.curves) == 1
    assert h == pytest.approx(v - np.log(3) + 1 - np.exp(v) / 3, abs=0.02)
    assert quadratic == pytest.approx(-((x - np.log(3)) ** 2) / 2, abs=0.08)


def test_no_quadratic_is_drawn_at_a_kink_or_where_a_support_moves():
    (kinked,) = Shapes(parse("latent u ~ Laplace(location=0.3, scale=1)"), Values()).quadratics()
    moving = parse("latent u ~ Gamma(shape=3, rate=1); observed y ~ Uniform(low=0, high=u)")
    assert len(kinked.panels[0].curves) == 1 and Shapes(moving, Values()).quadratics() == []


def test_an_unbounded_h_is_drawn_where_the_mass_is():
    (figure,) = Shapes(parse("latent u ~ Gamma(shape=1/2, rate=1)"), Values()).quadratics()
    u, h = points(figure.panels[0])
    assert u[-1] > 2 and np.ptp(h + np.log(u) / 2 + u) < 0.02
