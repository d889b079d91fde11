"""Random expressions: whatever is claimed of a sign, a condition or a limit must agree with plain evaluation."""

import random

import mpmath
import pytest
import sympy as sp

from hsym.errors import Unable
from hsym.model.functions import Phi, spell_out
from hsym.symbolic.asymptotics import leading_term
from hsym.symbolic.conditions import tidy
from hsym.symbolic.signs import sign

a, t = sp.symbols("a t", positive=True)
b, p = sp.symbols("b p", real=True)
GIVEN = (p > 0, p < 1, b > -2, b < a)
NUMBERS = [sp.Rational(n, d) for n, d in [(1, 1), (2, 1), (3, 1), (1, 2), (-1, 1), (-2, 1), (3, 2)]]
FUNCTIONS = [
    sp.exp,
    sp.atan,
    sp.tanh,
    sp.Abs,
    sp.erfc,
    sp.asinh,
    sp.cos,
    sp.sin,
    lambda z: z**2,
    lambda z: 1 / z,
    lambda z: sp.log(sp.Abs(z)),
    lambda z: sp.sqrt(sp.Abs(z)),
    lambda z: sp.Abs(z) ** a,
    lambda z: sp.Max(z, 1),
]


def expression(rng, leaves, depth):
    if depth == 0:
        return rng.choice(leaves if rng.random() < 0.7 else NUMBERS)
    first, second = expression(rng, leaves, depth - 1), expression(rng, leaves, rng.randrange(depth))
    found = rng.choice([first + second, first - second, first * second, None, None])
    return rng.choice(FUNCTIONS)(first or leaves[0]) if found is None else found


def points(rng, count):
    while count:
        point = {a: rng.randint(1, 16), b: rng.randint(-7, 12), p: rng.randint(1, 3)}
        if point[b] < point[a]:
            count -= 1
            yield {symbol: sp.Rational(quarters, 4) for symbol, quarters in point.items()}


def check_sign(seed):
    rng = random.Random(seed)
    expr = expression(rng, [a, b, p], 3)
    if (claimed := sign(expr, GIVEN)) is not None:
        for value in (expr.xreplace(point).evalf(30, maxn=300) for point in points(rng, 8)):
            if value.is_Number and value.is_finite:
                assert sp.sign(value) == claimed or (abs(value) < 1e-100 and value._prec < 5), expr
    return claimed is not None


def check_condition(seed):
    rng = random.Random(seed)
    sides = [a, b, p, a * p, a + b, a - p, b**2, a / p, sp.Abs(b), a * b, sp.sqrt(a), *NUMBERS]

    def condition(depth):
        if depth == 0:
            return sp.Rel(*rng.sample(sides, 2), rng.choice(["<", "<=", ">", ">=", "==", "!="]))
        return rng.choice([sp.And, sp.Or])(condition(depth - 1), condition(rng.randrange(depth)))

    original = condition(2)
    tidied = tidy(original, GIVEN)
    assert all(original.xreplace(point) == tidied.xreplace(point) for point in points(rng, 25)), (original, tidied)
    return tidied != original


def check_leading_term(seed):
    rng = random.Random(seed)
    expr, point = expression(rng, [t, t, 1 / t], 3), {a: sp.Rational(rng.randint(1, 6), 2)}
    try:
        (lead,) = (value for condition, value in leading_term(expr, t, sp.S.Zero) if condition.xreplace(point))
    except Unable:
        return False
    # Towers overflow, and waves and logarithms settle too slowly to be seen at one point.
    towers = any(inner.has(sp.exp, sp.erfc, sp.tanh) for part in expr.atoms(sp.Function) for inner in part.args)
    if lead != 0 and not towers and not lead.has(sp.sin, sp.cos, sp.log):
        with mpmath.workdps(500):
            functions = (sp.lambdify(t, spell_out(e.xreplace(point), (Phi,)), "mpmath") for e in (expr, lead))
            found, claimed = (function(mpmath.mpf(10) ** -40) for function in functions)
            assert abs(found / claimed - 1) < 0.05, (expr, lead)
        return True
    return False


@pytest.mark.parametrize("check", [check_sign, check_condition, check_leading_term])
@pytest.mark.parametrize(
    "seeds", [range(40), pytest.param(range(40, 400), marks=pytest.mark.slow)], ids=["few", "many"]
)
def test_claims_agree_with_evaluation(check, seeds):
    """Each check returns whether there was a claim to test, so that answering "cannot tell" throughout fails."""
    assert sum(map(check, seeds)) >= len(seeds) / 4
