"""Simpler values with the same sign: exp(a) − exp(b) has the sign of a − b, and log(x) that of x − 1."""

from __future__ import annotations

from hsym.symbolic.terms.functions import PRIMITIVES, exp, log
from hsym.symbolic.terms.polynomials import (
    Constant,
    Poly,
    atoms_of,
    content,
    from_terms,
    is_linear,
    is_plainly_positive,
    over,
    positive_part,
    symbols_of,
)
from hsym.symbolic.terms.reading import NEGATIVE, POSITIVE, ZERO


def mirrored(signs: int) -> int:
    """The signs of the negative."""
    return signs & ZERO | (signs & NEGATIVE) << 2 | (signs & POSITIVE) >> 2


def oriented(signs: int, orientation: int) -> int:
    return signs if orientation > 0 else mirrored(signs)


def normal_form(value: Constant) -> tuple[Constant, int]:
    """A form shared by plainly positive multiples of the value and of its negative, and which of these it is."""
    if isinstance(value, Poly) and (len(value.terms) == 1 or not is_linear(value)):
        value = positive_part(value)[2]
    if not isinstance(value, Poly):
        return value, 1
    first = value.terms[min(monomial for monomial in value.terms if monomial)]
    return over(value, first), 1 if first > 0 else -1


def same_sign(value: Poly) -> Constant:
    return _without_logs(_without_increasing_function(_without_exponentials(value)))


def _sides(value: Poly) -> tuple[Constant, Constant]:
    gains, losses = ({m: abs(c) for m, c in value.terms.items() if c * side > 0} for side in (1, -1))
    return from_terms(gains), from_terms(losses)


def _without_exponentials(value: Poly) -> Constant:
    powers = [(atom, exponent) for monomial in value.terms for atom, exponent in monomial if atom.symbols]
    if len(value.terms) == 2 and any(a.function == "exp" or e.denominator > 1 for a, e in powers):
        gains, losses = _sides(value)
        if is_plainly_positive(gains) and is_plainly_positive(losses):
            return log(gains) - log(losses)
    return value


def _without_increasing_function(value: Constant) -> Constant:
    """For f(a) − f(b) and f(a) − f(0)."""
    if not isinstance(value, Poly) or any(len(m) > 1 or m[0][1] != 1 for m in value.terms if m):
        return value
    first, *others = atoms_of(value)
    primitive, slope = PRIMITIVES.get(first.function), value.terms[((first, 1),)]
    if primitive and primitive.inverse:
        rest = first.to() - over(value, slope)
        if rest == primitive.centre:
            return first.arguments[0] * slope
        if others and others[0].function == first.function and rest == others[0].to():
            return (first.arguments[0] - others[0].arguments[0]) * slope
    return value


def _without_logs(value: Constant) -> Constant:
    if not isinstance(value, Poly):
        return value
    varying = {m: c for m, c in value.terms.items() if symbols_of(from_terms({m: 1}))}
    if not varying or any(len(m) > 1 or m[0][1] != 1 or m[0][0].function != "log" for m in varying):
        return value
    unit = content(varying.values())
    gains, losses = _sides(value)
    return exp(over(gains, unit)) - exp(over(losses, unit))
