"""Boundary values and defects that other software gets wrong. Each is worked out by hand from the density."""

import pytest
import sympy as sp

from hsym.language.reader import parse, read_expression
from hsym.symbolic.asymptotics import limit
from hsym.theory.bartlett import defect, edges
from hsym.theory.joint.provisos import proper_network

TWO_RATES = "parameter a > 0, b > 0; latent u ~ density((a*exp(-a*u) + b*exp(-b*u))/2) on (0, oo)"
CAUCHY = "parameter m; latent u ~ density(1/(pi*(1+(u-m)^2))) on (-oo, oo)"
EXPONENTIAL = "parameter r > 0; latent u ~ density(r*exp(-r*u)) on (0, oo)"
DECREASING = "latent u ~ density(3*sqrt(1-u)/2) on (0, 1); scale v = log(1-u)"
LOGIT = "parameter a > 0, b > 0; latent u ~ kernel(u^(a-1)*(1-u)^(b-1)) on (0, 1); scale v = log(u/(1-u))"


def density_of(model):
    return proper_network(model).density(model.latent[0])


def values_of(cases):
    return {sp.expand(value) for _, value in cases}


@pytest.mark.parametrize(
    ("text", "point", "expected"),
    [
        (TWO_RATES, "0", ["(a + b)/2", "-(a^2 + b^2)/2"]),
        (TWO_RATES, "oo", ["0", "0"]),
        ("latent u ~ density(1/(2*sqrt(u))) on (0, 1)", "0", ["oo", "-oo"]),
        ("latent u ~ density(1/(2*sqrt(u))) on (0, 1)", "1", ["1/2", "-1/4"]),
        (CAUCHY, "-oo", ["0", "0"]),
        (CAUCHY, "oo", ["0", "0"]),
        ("parameter a > 0; latent u ~ kernel(u^(a-1/2)*sqrt(1-u)) on (0, 1)", "1", ["0", "-oo"]),
        ("latent u ~ kernel(u^(1/10^8 - 1)) on (0, 1)", "0", ["oo"]),
        (EXPONENTIAL, "0", ["r", "-r^2"]),
        (f"{EXPONENTIAL}; scale v = log(u)", "0", ["0", "0"]),
        # v has the density (3/2)·exp(3v/2), and u = 0 is its upper end.
        (DECREASING, "0", ["3/2", "9/4"]),
        (DECREASING, "1", ["0", "0"]),
        (LOGIT, "0", ["0", "0"]),
        (LOGIT, "1", ["0", "0"]),
    ],
)
def test_limits_of_the_density_and_its_slope(text, point, expected):
    model = parse(text)
    (edge,) = (each for each in edges(density_of(model), len(expected)) if each.point == read_expression(point, model))
    assert list(map(values_of, edge.limits)) == [{sp.expand(read_expression(each, model))} for each in expected]


@pytest.mark.parametrize(
    ("text", "order", "expected"),
    [
        (TWO_RATES, 1, "-(a + b)/2"),
        (CAUCHY, 1, "0"),
        (CAUCHY, 2, "0"),
        (EXPONENTIAL, 1, "-r"),
        (f"{EXPONENTIAL}; scale v = log(u)", 1, "0"),
        (f"{EXPONENTIAL}; scale v = log(u)", 2, "0"),
        (DECREASING, 1, "3/2"),
    ],
)
def test_defects(text, order, expected):
    model = parse(text)
    assert values_of(defect(density_of(model), order)) == {sp.expand(read_expression(expected, model))}


@pytest.mark.parametrize(("a", "b"), [(1, 2), (3, 2), (2, 2)])
def test_the_slower_rate_rules_the_tail(a, b):
    model = parse(TWO_RATES)
    (law,), point = model.latent, dict(zip(model.parameters, map(sp.Integer, (a, b)), strict=True))
    cases = limit(law.log_density.diff(law.variable), law.variable, sp.oo, given=model.domain)
    assert [value.xreplace(point) for when, value in cases if when.xreplace(point)] == [-min(a, b)]
