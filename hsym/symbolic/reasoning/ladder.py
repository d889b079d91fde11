"""The rungs of the sign ladder that look at a value's shape. Each gives a set that holds its true signs."""

from __future__ import annotations

from collections.abc import Iterable
from math import inf
from typing import TYPE_CHECKING

from hsym.errors import Unable
from hsym.symbolic.reasoning.equivalents import mirrored
from hsym.symbolic.reasoning.intervals import Interval, ball
from hsym.symbolic.terms.factoring import coefficients, real_roots, to_fmpq, univariate
from hsym.symbolic.terms.functions import PI, PRIMITIVES, apply, derivative, substitute
from hsym.symbolic.terms.polynomials import HALF, Atom, Constant, Poly, Rational, atoms_of, power, symbols_of
from hsym.symbolic.terms.reading import ANY_SIGN, NEGATIVE, POSITIVE, ZERO

if TYPE_CHECKING:
    from hsym.symbolic.reasoning.facts import Facts

_STRICT = NEGATIVE | POSITIVE
_MOST_SYMBOLS, _MOST_TERMS, _MOST_BOXES = 3, 12, 40
_SHARES = (0.22, 0.81, 0.55, 0.06, 0.93, 0.41, 0.68)


def signs_of_sum(parts: Iterable[int]) -> int:
    found, all_zero = 0, ZERO
    for signs in parts:
        found, all_zero = found | signs & _STRICT, all_zero & signs
    return ANY_SIGN if found == _STRICT else found | all_zero


def signs_of_product(signs: int, factors: Iterable[tuple[int, Rational]]) -> int:
    """Where the product is real and finite."""
    for own, exponent in factors:
        own &= ANY_SIGN if exponent > 0 else _STRICT
        if own & NEGATIVE and exponent % 2 != 1:
            own = own & ~NEGATIVE | POSITIVE * (exponent % 2 == 0)
        signs = (signs if own & POSITIVE else 0) | (mirrored(signs) if own & NEGATIVE else 0) | own & ZERO
    return signs or ANY_SIGN


def signs_of_terms(value: Poly) -> int:
    """From positive atoms and even powers alone."""
    return signs_of_sum(
        signs_of_product(POSITIVE if c > 0 else NEGATIVE, [(ANY_SIGN, e) for atom, e in m if not atom.positive])
        for m, c in value.terms.items()
    )


def signs_of_call(facts: Facts, atom: Atom) -> int:
    """What a function's arguments say of its sign, beyond their intervals."""
    *orders, z = atom.arguments

    def positive(*values: Constant) -> bool:
        return all(facts.signs(value) == POSITIVE for value in values)

    match atom.function:
        case "log":
            return facts.signs(z - 1)
        case "gamma" if positive(z):
            return POSITIVE
        case "polygamma" if orders[0] and positive(z):
            return POSITIVE if atom.positive else NEGATIVE
        case "besseli" if positive(z, orders[0] + 1):
            return POSITIVE
        case "lambertw":
            return NEGATIVE if orders[0] else facts.signs(z)
        case "sin" | "cos" if any(symbol.running for symbol in atom.symbols):
            return ANY_SIGN
        case "sin" if positive(z, PI - z):
            return POSITIVE
        case "cos" if positive(PI * HALF + z, PI * HALF - z):
            return POSITIVE
    return ANY_SIGN


def takes_both_signs(facts: Facts, value: Poly) -> bool:
    """Seen at a few points, in which case no rung can help. Points need not meet relations, so those rule this out."""
    symbols, seen = sorted(symbols_of(value)), 0
    if any(signs != _STRICT and not symbols_of(form).isdisjoint(symbols) for form, signs in facts.relations.items()):
        return False
    for turn in range(len(_SHARES)):
        shares = (_SHARES[(turn + turn // 2 * n + n) % len(_SHARES)] for n in range(len(symbols)))
        number = ball(value, {s: facts.interval_of(s).sample(share) for s, share in zip(symbols, shares, strict=True)})
        seen |= POSITIVE * (number > 0) | NEGATIVE * (number < 0)
        if seen == _STRICT:
            return True
    return False


def _by_roots(facts: Facts, value: Poly) -> int:
    """A polynomial in one atom keeps its sign where it has no root."""
    if not (found := univariate(value)):
        return ANY_SIGN
    span = facts.interval_of(found[0])
    if span.is_empty or not all(span.meet(Interval.around(root)).is_empty for root in real_roots(found[1])):
        return ANY_SIGN
    return POSITIVE if found[1](to_fmpq(span.inner_point)) > 0 else NEGATIVE


def _by_degree(facts: Facts, value: Poly) -> int:
    """A quadratic without real roots keeps its sign, and a linear function lies between its end values."""
    found = ANY_SIGN
    for atom in atoms_of(value) if len(value.terms) <= _MOST_TERMS else ():
        parts = coefficients(value, atom)
        constant, slope, curvature = (parts.get(degree, 0) for degree in range(3))
        if not parts.keys() <= {0, 1, 2} or not slope:
            continue
        if curvature and facts.signs(curvature) in (NEGATIVE, POSITIVE):
            discriminant = facts.signs(slope * slope - curvature * constant * 4)
            found &= ANY_SIGN if discriminant & POSITIVE else facts.signs(curvature) | discriminant & ZERO
        elif not curvature and (span := facts.interval_of(atom)).low > -inf and span.high < inf:
            ends = [facts.signs(constant + slope * end) for end in span[:2]]
            held = [signs for signs, has in zip(ends, span[2:], strict=True) if has]
            found &= signs_of_sum(ends) | ZERO * any(signs & ZERO for signs in held)
    return found


def _by_pythagoras(facts: Facts, value: Poly) -> int:
    """sin² + cos² = 1, so that the two are never zero together."""
    for atom in (atom for atom in atoms_of(value) if atom.function in ("sin", "cos")):
        partner, parts = apply("sin" if atom.function == "cos" else "cos", *atom.arguments), coefficients(value, atom)
        if value == atom.to():
            return _STRICT if facts.signs(partner) == ZERO else ANY_SIGN
        if atom.function == "cos" and any(n >= 2 for n in parts):
            square = 1 - partner * partner
            return facts.signs(sum(c * power(square, n // 2) * power(atom.to(), n % 2) for n, c in parts.items()))
    return ANY_SIGN


def _by_slope(facts: Facts, value: Poly) -> int:
    """A monotone function lies on one side of its value at an end of a symbol's range."""
    symbols, found = sorted(symbols_of(value)), ANY_SIGN
    if len(symbols) > _MOST_SYMBOLS or len(value.terms) > _MOST_TERMS or all(a in symbols for a in atoms_of(value)):
        return found
    for symbol in symbols:
        span = facts.interval_of(symbol)
        box = facts.within(symbol, span)
        if facts.relations and takes_both_signs(box, value):
            continue
        for end, held, inwards in ((span.low, span.has_low, 1), (span.high, span.has_high, -1)):
            if abs(end) < inf and _is_smooth(box, value, symbol):
                try:
                    start = box.signs(substitute(value, {symbol: end}))
                    change = box.signs(derivative(value, symbol) * inwards) if start != ANY_SIGN else ANY_SIGN
                except Unable:
                    continue
                found &= signs_of_sum([start, change | ZERO * held])
    return found


def _is_smooth(facts: Facts, value: Constant, symbol: Atom) -> bool:
    """Whether no part that holds the symbol can meet a pole or a branch point."""
    for atom in (atom for atom in atoms_of(value) if symbol in atom.symbols):
        z, domain = (atom.arguments[-1], PRIMITIVES[atom.function].domain) if atom.arguments else (0, (-inf, inf))
        margins = [(z - int(end)) * side for end, side in zip(domain, (1, -1), strict=True) if abs(end) < inf]
        if any(e < 0 or e.denominator > 1 for e in coefficients(value, atom)) and facts.signs(atom.to()) & ZERO:
            return False
        if any(facts.signs(m) != POSITIVE for m in margins) or not _is_smooth(facts, z, symbol):
            return False
    return True


def _by_bisection(facts: Facts, value: Poly) -> int:
    """Intervals again, on smaller and smaller parts of the range of a lone symbol."""
    symbol, *others = symbols_of(value)
    if others or facts.is_nested or facts.interval(value).signs != ANY_SIGN:
        return ANY_SIGN
    boxes, found = [facts.interval_of(symbol)], 0
    if facts.relations and takes_both_signs(facts.within(symbol, boxes[0]), value):
        return ANY_SIGN  # The boxes know nothing of the relations.
    for count, box in enumerate(boxes):
        signs = facts.within(symbol, box, shallow=True).interval(value).signs
        if signs in (NEGATIVE, POSITIVE):
            found |= signs
        else:
            middle = box.inner_point
            boxes += [box._replace(high=middle, has_high=True), box._replace(low=middle, has_low=True)]
        if found == _STRICT or count > _MOST_BOXES:
            return ANY_SIGN
    return found


RUNGS = (_by_roots, _by_degree, _by_pythagoras, _by_slope, _by_bisection)
