import math

import pytest
import sympy as sp

from hsym.language.reader import read_expression
from hsym.numeric.evaluate import evaluate, vectorised
from hsym.numeric.quadrature import integral

BETA_201_301 = math.exp(math.lgamma(201) + math.lgamma(301) - math.lgamma(502))
CONVERGENT = [
    ("(exp(-w^2/2) + exp(-(w - 1000)^2/2))/sqrt(8*pi)", "-oo, oo", 1),
    ("(exp(-w^2/2) + exp(-(w - 50)^2/2))/sqrt(8*pi)", "-oo, oo", 1),
    ("(exp(-w^2/2) + exp(-w^2/2 + 1000*w - 500000))/sqrt(8*pi)", "-oo, oo", 1),
    ("exp(-10^12*(w - 3)^2)", "0, oo", math.sqrt(math.pi) / 1e6),
    ("w^200*(1 - w)^300", "0, 1", BETA_201_301),
    ("w^(-9/10)*exp(-w)", "0, oo", math.gamma(0.1)),
    ("w^(-99/100)*exp(-w)", "0, oo", math.gamma(0.01)),
    ("(1 - w)^(-99/100)", "0, 1", 100),
    ("w^(1/10^8 - 1)", "0, 1", 1e8),
    ("log(w)*w^(1/10^8 - 1)", "0, 1", -1e16),
    ("w^(-11/10)", "1, oo", 10),
    ("1/(w*(1 - log(w))^2)", "0, 1", 1),
    ("exp(-w - exp(-w))", "-oo, oo", 1),
    ("exp(2*w - exp(w))", "-oo, oo", 1),
    ("w*exp(-w - exp(-w))", "-oo, oo", 0.5772156649015329),
    ("exp(-abs(w - 1))/2", "-oo, oo", 1),
    ("abs(w - 1/3)^(-1/2)", "0, 1", 2 * (math.sqrt(1 / 3) + math.sqrt(2 / 3))),
    ("if(w < 1, 1/4, 3/4)", "0, 2", 1),
    ("sqrt(1 - w)*log(1 - w)", "0, 1", -4 / 9),
    ("w^399*exp(-w)/gamma(400)", "0, oo", 1),
    ("(1 + cos(w))/(2*pi)", "-pi, pi", 1),
]
DIVERGENT = [
    ("1/w", "0, 1", math.inf),
    ("-1/w", "1, oo", -math.inf),
    ("1/(w*(1 - log(w)))", "0, 1", math.inf),
    ("w^(1/3)*(1 - w)^(-4/3)", "0, 1", math.inf),
    ("1/(w - 1/2)^2", "0, 1", math.inf),
    ("w^3*3*w^2/(1 + w^3)^2", "0, oo", math.inf),
    ("exp(w)", "0, oo", math.inf),
    ("w/(pi*(1 + w^2))", "-oo, oo", math.nan),
    ("exp(-w^2/2)/w", "-oo, oo", math.nan),
]


def read(integrand, ends):
    return read_expression(f"integral({integrand} for w in ({ends}))")


@pytest.mark.parametrize(("integrand", "ends", "expected"), CONVERGENT + DIVERGENT)
def test_hard_integrals(integrand, ends, expected):
    whole = read(integrand, ends)
    ((w, *bounds),) = whole.limits
    assert float(integral(whole.function, w, bounds)) == pytest.approx(expected, rel=1e-7, abs=0, nan_ok=True)
    assert evaluate(whole) == pytest.approx(expected, rel=1e-7, abs=0, nan_ok=True)


@pytest.mark.parametrize(("integrand", "ends", "expected"), CONVERGENT[3:] + DIVERGENT)
def test_the_fast_rule_is_right_or_gives_nan(integrand, ends, expected):
    found = float(vectorised(read(integrand, ends), ())())
    assert math.isnan(found) or found == pytest.approx(expected, rel=1e-4, abs=0)


@pytest.mark.parametrize(
    ("term", "first", "expected"),
    [
        ("exp(k*log(500) - 500 - loggamma(k + 1))", 0, 1),
        ("exp(k*log(10^5) - 10^5 - loggamma(k + 1))", 0, 1),
        ("2^k", 0, math.inf),
        ("1/k", 1, math.inf),
        ("1/k^2", 1, math.pi**2 / 6),
    ],
)
def test_series(term, first, expected):
    whole = read_expression(f"sum({term} for k in 1..2)")
    found = integral(whole.function, whole.limits[0][0], (sp.Integer(first), sp.oo), discrete=True)
    assert float(found) == pytest.approx(expected, rel=1e-8)
