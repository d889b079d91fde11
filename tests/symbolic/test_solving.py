import pytest
import sympy as sp

from hsym.errors import Unable
from hsym.language.reader import parse, read_expression
from hsym.model.model import Bounds
from hsym.model.values import Values
from hsym.numeric.evaluate import evaluate
from hsym.symbolic.algebra import is_zero
from hsym.symbolic.inverses import invert
from hsym.symbolic.solving import roots

MODEL = parse("parameter a > 0, m; latent u ~ Gamma(shape=a, rate=exp(m))")
U = MODEL.symbols["u"]


def found(text, **at):
    values = Values({name: sp.Rational(str(value)) for name, value in at.items()})
    every = roots(read_expression(text, MODEL), U, Bounds(sp.S.Zero, sp.oo), MODEL.domain)
    return sorted(evaluate(root.value, values) for root in every if evaluate(root.condition, values))


@pytest.mark.parametrize(
    ("text", "at", "expected"),
    [
        ("u*exp(-u) - a", {"a": 0.1}, [0.111833, 3.577152]),
        ("u*exp(-u) - a", {"a": 0.4}, []),
        ("u - m*sqrt(u) - 1", {"m": 1}, [2.618034]),
        ("(a - 1)/u - 1", {"a": 3}, [2]),
        ("(a - 1)/u - 1", {"a": 0.5}, []),
        ("u^2 - 3*u + a", {"a": 2}, [1, 2]),
        ("u^2 - 3*u + a", {"a": 3}, []),
        ("m*u^2 + u - 2", {"m": 0}, [2]),
        ("u + log(u) - m", {"m": 1}, [1]),
        ("a/u - u^a", {"a": 2}, [2 ** (1 / 3)]),
        ("sqrt(1 + u^2) - 2*u", {}, [3**-0.5]),
        ("(u - 1)^2", {}, []),
    ],
)
def test_every_sign_change_and_no_other(text, at, expected):
    assert found(text, **at) == pytest.approx(expected, abs=1e-6)


def test_no_method_is_not_no_root():
    with pytest.raises(Unable):
        found("u^5 - u - a")


@pytest.mark.parametrize(
    ("law", "scale", "inverse", "low", "high"),
    [
        ("Beta(a=2, b=2)", "log(1 - u)", "1 - exp(v)", "-oo", "0"),
        ("Beta(a=2, b=2)", "log(u/(1 - u))", "expit(v)", "-oo", "oo"),
        ("Exponential(rate=1)", "1/sqrt(u)", "1/v^2", "0", "oo"),
        ("Exponential(rate=1)", "u + log(u)", "lambertw(exp(v))", "-oo", "oo"),
        ("Pareto(shape=1, minimum=1)", "log(log(u))", "exp(exp(v))", "-oo", "oo"),
    ],
)
def test_a_scale_is_inverted(law, scale, inverse, low, high):
    model = parse(f"latent u ~ {law}; scale v = {scale}")
    (old,), (bounds,) = invert(model.scales[0], model.laws[0].bounds)
    assert is_zero(old - read_expression(inverse, model))
    assert tuple(bounds) == (read_expression(low), read_expression(high))
