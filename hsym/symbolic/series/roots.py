"""Finds a zero of a function inside an interval, or shows that there is none. Otherwise it is unable."""

from __future__ import annotations

from collections.abc import Iterator
from math import ceil, floor, inf
from typing import TYPE_CHECKING, Any, NamedTuple

from hsym.errors import Unable
from hsym.language.printer import to_text
from hsym.symbolic.reasoning.equivalents import same_sign
from hsym.symbolic.reasoning.intervals import Interval
from hsym.symbolic.terms.factoring import Factors, coefficients, factorise, real_roots, univariate
from hsym.symbolic.terms.functions import PI, PRIMITIVES, apply, derivative, substitute
from hsym.symbolic.terms.polynomials import HALF, Atom, Constant, Poly, Rational, atoms_of, over, power, symbols_of
from hsym.symbolic.terms.reading import NEGATIVE, POSITIVE, ZERO
from hsym.symbolic.terms.writing import to_sympy

if TYPE_CHECKING:
    from hsym.symbolic.series.stretches import Stretch

_MOST_DERIVATIVES, _MOST_TURNS = 3, 24


class Unlisted(NamedTuple):
    """There are zeros that have no closed form or no end. All are of this order."""

    order: int


def zeros_in(stretch: Stretch, value: Constant, depth: int = 0) -> Iterator[Constant]:
    """In no order, the zeros of a function that is smooth on the stretch, and perhaps a few other points."""
    for factor, _ in factors_with_zeros(stretch, value):
        for zero in zeros_of_factor(stretch, factor, depth):
            if isinstance(zero, Unlisted):
                raise _not_found(factor)
            yield zero


def factors_with_zeros(stretch: Stretch, value: Constant) -> Factors:
    factors = ((factor, n) for factor, n in factorise(value)[1] if n > 0 and stretch.symbol in symbols_of(factor))
    return [(factor, n) for factor, n in factors if stretch.facts.signs(factor) & ZERO]


def _not_found(value: Constant) -> Unable:
    return Unable(f"the zeros of {to_text(to_sympy(value))} could not be listed")


def zeros_of_factor(stretch: Stretch, factor: Poly, depth: int = 0) -> Iterator[Constant | Unlisted]:
    atoms = [atom for atom in atoms_of(factor) if stretch.symbol in atom.symbols]
    parts = coefficients(factor, atoms[0])
    invertible = len(atoms) == 1 and (atoms[0] == stretch.symbol or _can_invert(atoms[0]))
    if invertible and (levels := _levels(stretch, parts)) is not None:
        for level in levels:
            for zero in _crossings(stretch, atoms[0], level, depth):
                if isinstance(zero, Unlisted) and max(parts) != 1:
                    raise _not_found(factor)
                yield zero
    elif depth >= _MOST_DERIVATIVES:
        raise _not_found(factor)
    elif (simpler := same_sign(factor)) != factor or (simpler := _rationalised(factor, atoms)) != factor:
        yield from zeros_in(stretch, simpler, depth + 1)
    else:
        yield from _by_monotone_parts(stretch, factor, depth)


def _rationalised(factor: Poly, atoms: list[Atom]) -> Constant:
    """a + b·√r times its conjugate, where there is such a root."""
    for atom in (atom for atom in atoms if atom.function == "base"):
        parts = coefficients(factor, atom)
        if parts.keys() == {0, HALF}:
            return parts[0] * parts[0] - parts[HALF] * parts[HALF] * atom.arguments[0] or factor
    return factor


def _can_invert(atom: Atom) -> bool:
    return atom.function in ("base", "sin", "cos") or PRIMITIVES[atom.function].inverse is not None


def _levels(stretch: Stretch, parts: dict[Rational, Constant]) -> list[Constant] | None:
    """The real solutions y of Σ parts[n]·yⁿ = 0, where it is linear or quadratic in one power of y."""
    branch, degree = stretch.branch, max(parts)
    if len(parts) > 3 or not parts.keys() <= {0, degree * HALF, degree}:
        return None
    if branch.test(parts[degree], ZERO):
        lower = {n: part for n, part in parts.items() if n != degree}
        return _levels(stretch, lower) if lower.keys() - {0} else []
    constant = over(parts.get(0, 0), parts[degree])
    if degree * HALF not in parts:
        return _roots(stretch, -constant, degree)
    centre = over(parts[degree * HALF], parts[degree] * -2)
    return [
        y
        for gap in _roots(stretch, centre * centre - constant, 2)
        for y in _roots(stretch, centre + gap, degree * HALF)
    ]


def _roots(stretch: Stretch, value: Constant, degree: Rational) -> list[Constant]:
    """The real y with y^degree = value."""
    if degree == 1:
        return [value]
    if degree % 2 != 1 and stretch.branch.test(value, NEGATIVE):
        return []
    sign = stretch.branch.sign(value)
    root = power(value * sign, over(1, degree)) * sign  # type: ignore[arg-type]
    return [root, -root] if degree % 2 == 0 and sign else [root]


def _crossings(stretch: Stretch, atom: Atom, level: Constant, depth: int) -> Iterator[Constant | Unlisted]:
    """Where the atom takes this value."""
    if atom == stretch.symbol:
        yield from [level] * stretch.contains(level)
    elif stretch.facts.signs(atom.to() - level) & ZERO:
        (inner,) = atom.arguments
        if (arguments := _preimages(stretch, atom, level)) is not None:
            yield from (zero for argument in arguments for zero in zeros_in(stretch, inner - argument, depth))
        elif stretch.is_unbounded(inner):
            yield from zeros_in(stretch, derivative(inner, stretch.symbol), depth)
            yield Unlisted(2 if stretch.branch.test(1 - level * level, ZERO) else 1)
        else:
            raise _not_found(atom.to() - level)


def _preimages(stretch: Stretch, atom: Atom, level: Constant) -> list[Constant] | None:
    """The arguments at which the function takes this value, or None if they may be too many."""
    primitive, test = PRIMITIVES[atom.function], stretch.branch.test
    if primitive.inverse:
        ends: Any = primitive.range
        inside = all(
            isinstance(e, float) or test((level - e) * side, POSITIVE) for e, side in zip(ends, (1, -1), strict=True)
        )
        return [primitive.inverse(level)] if inside else []
    if atom.function == "base":
        return [level]
    if test(1 - level * level, NEGATIVE):
        return []
    span = stretch.facts.interval(over(atom.arguments[0], 2 * PI))
    if span.low == -inf or span.high == inf or span.high - span.low > _MOST_TURNS:
        return None
    angle, shift = apply("asin", level), PI * HALF * (atom.function == "cos")
    turns = range(floor(span.low) - 1, ceil(span.high) + 1)
    return list(dict.fromkeys(first - shift + PI * (2 * turn) for turn in turns for first in (angle, PI - angle)))


def _by_monotone_parts(stretch: Stretch, value: Poly, depth: int) -> Iterator[Constant | Unlisted]:
    """Between two zeros of its derivative a function has at most one zero, and its signs at the ends tell."""
    if polynomial := univariate(value):
        roots = [Interval.around(root) for root in real_roots(polynomial[1])]
        if polynomial[0] == stretch.symbol and any(all(map(stretch.surely_contains, r[:2])) for r in roots):
            yield Unlisted(1)
            return
    try:
        turn = next(zeros_in(stretch, derivative(value, stretch.symbol), depth + 1), None)
    except Unable:
        raise _not_found(value) from None

    def at(point: Constant) -> Constant:
        return substitute(value, {stretch.symbol: point})

    if turn is not None:
        yield from [turn] * stretch.branch.test(at(turn), ZERO)
        for part in stretch.cut(turn):
            yield from _by_monotone_parts(part, value, depth)
    elif len(set(stretch.signs_at_ends(value))) > 1:
        guesses = filter(stretch.surely_contains, (0, 1, -1, stretch.middle))
        yield next((guess for guess in guesses if stretch.facts.signs(at(guess)) == ZERO), Unlisted(1))
