import math

import numpy as np
import pytest
import sympy as sp
from scipy import special

from hsym.errors import Unable
from hsym.language.expressions import FUNCTIONS
from hsym.language.reader import read_expression as read
from hsym.model.model import Loop
from hsym.model.values import Column, Values
from hsym.numeric.evaluate import evaluate, unfixed, vectorised

X = sp.Symbol("x", real=True)
i, j, q = sp.symbols("i j q", integer=True)
y, m, mean = sp.IndexedBase("y"), sp.IndexedBase("m", integer=True), sp.IndexedBase("mean")
GROUP_MEANS = [(mean[i], sp.Sum(y[i, j], (j, 1, m[i])) / m[i])]
WITHIN = sp.Sum((y[i, j] - mean[i]) ** 2, (j, 1, m[i]), (i, 1, q))


def at(**scalars):
    return Values({name: sp.Rational(value) for name, value in scalars.items()})


def table(groups):
    sizes = np.array([len(group) for group in groups])
    columns = {"m": Column(sizes), "y": Column(np.concatenate(groups), (np.r_[0, sizes.cumsum()],))}
    return Values({"q": sp.Integer(len(groups))}, columns)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_function_of_the_language_agrees_with_sympy(name):
    function, counts = FUNCTIONS[name]
    expr = function(*[sp.Integer(2), X][-counts[0] :])
    point = sp.Rational(13, 10) if name == "acosh" else sp.Rational(3, 10)
    for each in (expr, sp.log(3 * expr**2)):
        expected = float(each.subs(X, point).evalf(20))
        assert evaluate(each, at(x=point)) == pytest.approx(expected, rel=1e-13)
        assert vectorised(each, [X])([float(point)] * 2) == pytest.approx([expected] * 2, rel=1e-12)


@pytest.mark.parametrize(
    ("text", "x", "expected"),
    [
        ("x*log(x)", 0, 0),
        ("3*log(x)", 0, -math.inf),
        ("log(x^399*exp(-x)/gamma(400))", 1000, 399 * math.log(1000) - 1000 - math.lgamma(400)),
        ("log(exp(-x^2) + 2*exp(-x^2 - 1))", 100, -1e4 + math.log(1 + 2 / math.e)),
        ("log(1 - expit(x))", 100, -100),
        ("log(Phi(x))", -100, special.log_ndtr(-100)),
        ("log((x - 5)^2)", 3, math.log(4)),
        ("log(-exp(x)*x)", 1, math.nan),
        ("if(x > 0, sqrt(x), 7)", -1, 7),
        ("loggamma(x + 1) - loggamma(x)", 10**6, math.log(10**6)),
        ("sum(x for k in 1..10^9)", 2, 2e9),
        ("x > 1 and not x == 3", 2, True),
    ],
)
def test_edges(text, x, expected):
    expr = read(text)
    assert evaluate(expr, at(x=x)) == pytest.approx(expected, rel=1e-13, nan_ok=True)
    assert vectorised(expr, [X])(x).item() == pytest.approx(expected, rel=1e-9, nan_ok=True)


def test_cancellation_costs_no_digits():
    assert evaluate(read("x^2*(log(1 + 1/x) - 1/x)"), at(x=10**30)) == pytest.approx(-0.5, rel=1e-14)


@pytest.mark.parametrize("count", [3, 2000])
def test_unbalanced_groups_with_a_definition(count):
    generator = np.random.default_rng(0)
    groups = [generator.normal(size=generator.integers(1, 6)) for _ in range(count)]
    values = table(groups)
    assert evaluate(WITHIN, values, GROUP_MEANS) == pytest.approx(sum(len(g) * g.var() for g in groups))
    assert evaluate(mean[i], values, GROUP_MEANS, [Loop(i, sp.S.One, q)]) == pytest.approx([g.mean() for g in groups])
    flat = values.columns["y"].values
    twice = vectorised(WITHIN, [y], values, GROUP_MEANS)(np.stack([flat, 2 * flat]))
    assert twice[1] == pytest.approx(4 * twice[0])


@pytest.mark.parametrize("count", [3, 500])
def test_an_integral_for_each_group(count):
    groups = [np.array([k % 7, 400.0]) for k in range(count)]
    u = sp.IndexedBase("u", positive=True)
    one = sp.Integral(sp.exp(sp.Sum(y[i, j] * sp.log(u[i]) - u[i], (j, 1, m[i]))), (u[i], 0, sp.oo))
    expected = sum(math.lgamma(g.sum() + 1) - (g.sum() + 1) * math.log(2) for g in groups)
    assert evaluate(sp.Sum(sp.log(one), (i, 1, q)), table(groups)) == pytest.approx(expected, rel=1e-10)


def test_free_names():
    assert unfixed(WITHIN * X, Values(), GROUP_MEANS) == {"x", "y", "m", "q"}
    assert unfixed(mean[i], table([np.ones(2)]), GROUP_MEANS) == {"i"}
    with pytest.raises(Unable, match="x has no value"):
        evaluate(sp.Matrix([[X]]))
