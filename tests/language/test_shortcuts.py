"""The shortcuts must give the very expression that SymPy builds."""

import random

import sympy as sp

from hsym.language.shortcuts import exponential, power, product

u, a = sp.symbols("u a", positive=True)
x, n = sp.Symbol("x", real=True), sp.Symbol("n", integer=True)
LEAVES = [u, u, a, x, n, 1 - u, a - 1, sp.gamma(a), sp.pi, sp.E, *map(sp.Rational, (0, 1, -1, 2, 3, "1/2", "-3/2"))]


def built_both_ways(generator, depth):
    if not depth:
        return generator.choice(LEAVES)
    parts = [built_both_ways(generator, generator.randrange(depth)) for _ in range(generator.randint(2, 4))]
    first, second = parts[:2]
    kind = generator.choice(["product", "product", "power", "power", "exp", "sum", "log"])
    if kind in ("sum", "log"):
        return first + second if kind == "sum" else sp.log(u + first**2 + 2)
    found, expected = {
        "product": lambda: (product(parts), sp.Mul(*parts)),
        "power": lambda: (power(first, second), first**second),
        "exp": lambda: (exponential(first), sp.exp(first)),
    }[kind]()
    assert found == expected
    assert found.args == expected.args
    is_wild = expected.is_number and not (expected.is_real and abs(complex(expected)) < 50)
    return u if is_wild or expected.has(sp.zoo, sp.nan, sp.I) else expected


def test_shortcuts_agree_with_sympy():
    for seed in range(400):
        assert isinstance(built_both_ways(random.Random(seed), 3), sp.Expr)
