"""One number at a time, as FLINT's balls: any precision, no overflow, and a radius that shows cancellation."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import sympy as sp
from flint import acb, arb, ctx, fmpq

from hsym.errors import Unable
from hsym.model.values import Column
from hsym.numeric import adaptive, roots
from hsym.numeric.arithmetic import Arithmetic

_NAN, _ZERO, _ONE, _MINUS_INFINITY = arb.nan(), arb(0), arb(1), arb.neg_inf()
_FAR_TAIL = 100
_MOST_TERMS = 200_000
_LOOSEST_INTEGRAL = 1e-5
_AS_IN_FLINT = "exp expm1 sin cos tan cot sinh cosh tanh coth asin acos atan asinh acosh atanh erf erfinv erfcinv"
_RELATIONS = {"StrictLessThan": "lt", "LessThan": "le", "StrictGreaterThan": "gt", "GreaterThan": "ge"}


def number(value: Any) -> arb:
    if isinstance(value, sp.Rational):
        return arb(value.p) if value.q == 1 else arb(fmpq(value.p, value.q))
    return value if isinstance(value, arb) else arb(float(value))


def _sign(x: arb) -> float:
    """A ball that holds 0 counts as 0, so that 1/3 + 2/3 == 1."""
    return 1 if x > 0 else -1 if x < 0 else 0 if x.is_finite() else math.nan


def _compare(relation: Callable[[float, float], bool], a: arb, b: arb) -> bool:
    if not (a.is_finite() and b.is_finite()):
        return relation(float(a), float(b))
    if float(a) == float(b):
        # An estimate that is a datum may arrive as a float, and must still tie with that datum.
        a, b = (_read_decimal(float(x)) if x == float(x) else x for x in (a, b))
    return relation(_sign(a - b), 0)


def _read_decimal(value: float) -> arb:
    """Return the shortest decimal that rounds to `value`. That is what the data said, so 0.1 ties with 1/10."""
    return arb(value) if value.is_integer() or not math.isfinite(value) else arb(repr(value))


def _log(x: arb) -> arb:
    return _MINUS_INFINITY if x.is_zero() else x.log()


def _times_log(weight: arb, log: arb) -> arb:
    if log.is_finite():
        return weight * log
    return _ZERO if weight.is_zero() else arb(float(weight) * float(log))


def _power(base: arb, exponent: arb) -> arb:
    return base * base if exponent == 2 else base**exponent


def _softplus(x: arb) -> arb:
    return x + (-x).exp().log1p() if x > 0 else x.exp().log1p()


def _log_erfc(x: arb) -> arb:
    """FLINT's own erfc gives only a bound far out."""
    return x.erfc().log() if not x > _FAR_TAIL else ((x * x).hypgeom_u(0.5, 0.5) / arb.pi().sqrt()).log() - x * x


def _log_normal_cdf(x: arb) -> arb:
    return _log_erfc(-x / arb(2).sqrt()) - arb.const_log2()


def _probit(p: arb) -> arb:
    return arb(2).sqrt() * ((2 - 2 * p).erfcinv() if p > 0.5 else -(2 * p).erfcinv())


def _binomial(n: arb, k: arb) -> arb:
    return (n + 1).gamma() * (k + 1).rgamma() * (n - k + 1).rgamma()


def _polygamma(order: arb, x: arb) -> arb:
    return x.digamma() if order.is_zero() else acb(x).polygamma(order).real


def _largest(*exponents: arb) -> arb:
    return max((exponent.mid() for exponent in exponents if exponent.is_finite()), default=_ZERO)


def _element(column: Column, *indices: arb) -> arb:
    whole = [round(float(index)) for index in indices]
    try:
        position = column.position(*whole)
        return _read_decimal(float(column.values[position])) if position >= 0 else _NAN
    except IndexError:
        return _NAN


def _terms(body: Callable[..., list[arb]], low: arb, high: arb, *captured: Any) -> list[arb]:
    if not float(high - low) < _MOST_TERMS:
        raise Unable("a range is too long to go through")
    return [body(arb(k), *captured)[0] for k in range(round(float(low)), round(float(high)) + 1)]


def _joined(body: Callable[..., list[arb]], captured: tuple[Any, ...], x: arb) -> arb:
    mantissa, exponent, *_ = body(x, *captured)
    return mantissa * exponent.exp()


def _series(body: Callable[..., list[arb]], low: arb, high: arb, *captured: Any) -> arb:
    return adaptive.series(partial(_joined, body, captured), low, high).within(_LOOSEST_INTEGRAL)


def _repeated(body: Callable[..., list[arb]], low: arb, high: arb, *captured: Any) -> arb:
    return (high - low + 1) * body(low, *captured)[0] if float(high) >= float(low) else _ZERO


def _reduction(combine: Callable[[arb, arb], arb], empty: arb) -> Callable[..., arb]:
    return lambda *arguments: reduce(combine, _terms(*arguments) or [empty])


def _integral(body: Callable[..., list[arb]], low: arb, high: arb, *captured: Any) -> tuple[arb, arb]:
    if low > high:
        return -_integral(body, high, low, *captured)[0], _ZERO
    cuts = roots.zeros(lambda x: body(x, *captured)[2:], low, high)
    return adaptive.integrate(partial(_joined, body, captured), [low, *cuts, high]).within(_LOOSEST_INTEGRAL), _ZERO


def _handed_over(function: Callable[..., Any], *arguments: Any) -> arb:
    import numpy as np

    with np.errstate(all="ignore"):
        return arb(float(function(*(a if isinstance(a, Column) else np.array([float(a)]) for a in arguments))[0]))


FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(arb, name) for name in _AS_IN_FLINT.split()},
    **{name: partial(_compare, getattr(operator, short)) for name, short in _RELATIONS.items()},
    "Equality": partial(_compare, operator.eq),
    "Unequality": partial(_compare, operator.ne),
    "And": operator.and_,
    "Or": operator.or_,
    "Not": operator.not_,
    "Xor": operator.xor,
    "ITE": lambda condition, a, b: a if condition else b,
    "ComplexInfinity": lambda: _NAN,
    "ImaginaryUnit": lambda: _NAN,
    "BooleanTrue": lambda: True,
    "BooleanFalse": lambda: False,
    "if": lambda condition, a, b: a if condition else b,
    "number": number,
    "log of number": lambda value: number(value).log(),
    "Pi": arb.pi,
    "Exp1": arb.const_e,
    "EulerGamma": arb.const_euler,
    "Add": operator.add,
    "Mul": operator.mul,
    "Pow": _power,
    "Abs": abs,
    "sign": lambda x: arb(_sign(x)),
    "Heaviside": lambda x, middle: middle if _sign(x) == 0 else arb((_sign(x) + 1) / 2),
    "KroneckerDelta": lambda a, b: arb(int(_sign(a - b) == 0)),
    "Max": lambda a, b: a if a > b else b if b > a else a.max(b),
    "Min": lambda a, b: a if a < b else b if b < a else a.min(b),
    "floor": arb.floor,
    "ceiling": arb.ceil,
    "log": _log,
    "log1p": lambda x: _MINUS_INFINITY if x == -1 else x.log1p(),
    "log exp": lambda x: x,
    "times log": _times_log,
    "largest": _largest,
    "rescaled sum": lambda top, *t: sum((m * (e - top).exp() for m, e in zip(t[::2], t[1::2], strict=True)), _ZERO),
    "erfc": lambda x: _log_erfc(x).exp(),
    "log erfc": _log_erfc,
    "Phi": lambda x: _log_normal_cdf(x).exp(),
    "log Phi": _log_normal_cdf,
    "probit": _probit,
    "expit": lambda x: (-_softplus(-x)).exp(),
    "log expit": lambda x: -_softplus(-x),
    "logit": lambda p: _log(p) - _log(1 - p),
    "softplus": _softplus,
    "gamma": arb.gamma,
    "loggamma": arb.lgamma,
    "factorial": lambda n: (n + 1).gamma(),
    "polygamma": _polygamma,
    "zeta": lambda s, a=_ONE: s.zeta(a),
    "beta": lambda a, b: a.gamma() * b.gamma() * (a + b).rgamma(),
    "binomial": _binomial,
    "lowergamma": lambda s, x: x.gamma_lower(s),
    "uppergamma": lambda s, x: x.gamma_upper(s),
    "besseli": lambda order, x: x.bessel_i(order),
    "besselk": lambda order, x: x.bessel_k(order),
    "LambertW": lambda x, branch=_ZERO: x.lambertw(round(float(branch))),
    "element": _element,
    "part": lambda position, pair: pair[position],
    "Sum": _reduction(operator.add, _ZERO),
    "series": _series,
    "series of integrals": _series,
    "repeated": _repeated,
    "Product": _reduction(operator.mul, _ONE),
    "MaxOver": _reduction(arb.max, _MINUS_INFINITY),
    "MinOver": _reduction(arb.min, arb.pos_inf()),
    "Integral": _integral,
    "kinked integral": _integral,
    "handed over": _handed_over,
}
BALLS = Arithmetic(FUNCTIONS, lambda: ctx.prec)
