"""Truncated Taylor series of balls, which carry a function's derivatives along with its value."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import sympy as sp
from flint import arb, arb_series

from hsym.errors import Unable
from hsym.language.expressions import FUNCTIONS as LANGUAGE
from hsym.numeric.arithmetic import Arithmetic
from hsym.numeric.arithmetic.balls import BALLS
from hsym.numeric.evaluate import precise

_ON_BALLS = BALLS.functions
_FLAT = "StrictLessThan LessThan StrictGreaterThan GreaterThan Equality Unequality sign floor ceiling largest"


def value_of(x: Any) -> arb:
    return x[0] if isinstance(x, arb_series) else x


def _is_jet(x: Any) -> bool:
    return isinstance(x, arb_series)


def _flat(name: str, *arguments: Any) -> Any:
    return _ON_BALLS[name](*map(value_of, arguments))


def _where_needed(name: str, rule: Callable[..., Any], *arguments: Any) -> Any:
    if not any(map(_is_jet, arguments)):
        return _ON_BALLS[name](*arguments)
    try:
        return rule(*arguments)
    except (ValueError, ZeroDivisionError):
        return arb.nan()


@cache
def _derivatives(function: Any, count: int, position: int, order: int) -> Callable[..., list[arb]]:
    arguments = sp.symbols(f"x:{count}", cls=sp.Dummy, real=True)
    found = [function(*arguments)]
    while len(found) < order:
        found.append(found[-1].diff(arguments[position]))
    return precise(found, arguments)


def _composed(function: Any, *arguments: Any) -> arb_series:
    positions = [k for k, argument in enumerate(arguments) if _is_jet(argument)]
    if len(positions) > 1:
        raise Unable(f"there is no numeric rule for the derivatives of {function.__name__}")
    x = arguments[positions[0]]
    derivatives = _derivatives(function, len(arguments), positions[0], x.prec)(*map(value_of, arguments))
    step, total = arb_series([0, *x.coeffs()[1:]], prec=x.prec), arb_series([0], prec=x.prec)
    for k in reversed(range(x.prec)):
        total = total * step + derivatives[k] / math.factorial(k)
    return total


def _power(base: Any, exponent: Any) -> Any:
    if not _is_jet(exponent) and exponent.is_integer() and abs(exponent) < 64:
        whole = round(float(exponent))
        product = math.prod([base] * abs(whole))
        return product if whole >= 0 else 1 / product
    return (exponent * base.log()).exp()


def _softplus(x: arb_series) -> arb_series:
    return x + _softplus(-x) if x[0] > 0 else _with_value((1 + x.exp()).log(), _ON_BALLS["softplus"](x[0]))


def _tanh(x: arb_series) -> arb_series:
    """Its derivatives keep their accuracy far out, where 1 − tanh² is lost in rounding."""
    if x[0] < 0:
        return -_tanh(-x)
    small = (-2 * x).exp()
    return _with_value(-2 * small / (1 + small), x[0].tanh())


def _with_value(x: arb_series, value: arb) -> arb_series:
    return arb_series([value, *x.coeffs()[1:]], prec=x.prec)


def _times_log(weight: Any, log: Any) -> Any:
    return weight * log


_RULES: dict[str, Callable[..., Any]] = {
    **{f.__name__: partial(_composed, f) for f, _ in LANGUAGE.values() if f.__name__ in _ON_BALLS},
    **{name: getattr(arb_series, name) for name in ("exp", "log", "sin", "cos")},
    **{name: partial(_flat, name) for name in _FLAT.split()},
    "cot": partial(_composed, sp.cot),
    "Pow": _power,
    "expm1": lambda x: _with_value(x.exp(), x[0].expm1()),
    "Abs": lambda x: x if x[0] > 0 else -x,
    "Max": lambda a, b: a if value_of(a) > value_of(b) else b,
    "Min": lambda a, b: a if value_of(a) < value_of(b) else b,
    "times log": _times_log,
    "softplus": _softplus,
    "tanh": _tanh,
    "log expit": lambda x: -_softplus(-x),
    "log Phi": lambda x: _RULES["Phi"](x).log(),
    "log erfc": lambda x: _RULES["erfc"](x).log(),
}
_SHARED = {name: function for name, function in _ON_BALLS.items() if "integral" not in name.lower()}
JETS = Arithmetic(
    _SHARED | {name: partial(_where_needed, name, rule) for name, rule in _RULES.items()},
    BALLS.precision,
    unsupported=dict.fromkeys(_ON_BALLS.keys() - _SHARED.keys(), "an integral has no Taylor series arithmetic"),
)
