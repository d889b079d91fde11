"""Zeros of functions on an interval, from changes of sign on a grid that thickens towards both ends."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import pairwise
from operator import itemgetter

from flint import arb, ctx

from hsym.errors import Unable
from hsym.numeric.ends import FULL_PRECISION, Stretch

_NEAR = (0.0, 0.37, 0.71, 1.1, 1.6, 2.3, 3.4, 5.1, 9.0, 30.0)
_COARSE = (*(-s for s in reversed(_NEAR[1:])), *_NEAR)
_FINE = (-60.0, -30.0, -20.0, *(k / 8 + 0.013 for k in range(-112, 113)), 20.0, 30.0, 60.0)
_FEW = 4
WithSlope = Callable[[arb], tuple[arb, arb]]
"""A function's value and derivative."""


def _probes(low: arb, high: arb, places: Sequence[float]) -> list[arb]:
    return sorted(stretch.point(s)[0].mid() for stretch in Stretch.between([low, high]) for s in places)


def zeros(functions: Callable[[arb], Sequence[arb]], low: arb, high: arb) -> list[arb]:
    """Where any of the functions changes sign, in order. A function that keeps on changing is left out."""
    points = _probes(low, high, _COARSE)
    if not functions(points[0]):
        return []
    found: list[arb] = []
    for k, row in enumerate(zip(*map(functions, points), strict=True)):
        if len(brackets := _brackets(points, row)) <= _FEW:
            found += [crossing(_component(functions, k), a, b) for a, b in brackets]
    return distinct(found)


def all_zeros(function: WithSlope, low: arb, high: arb) -> list[arb]:
    """A closer search, which also finds zeros that only touch. Raises Unable if there are many."""
    with ctx.workprec(256):
        points = _probes(low, high, _FINE)
        values, slopes = zip(*map(function, points), strict=True)
        turns = sorted(_brackets(points, slopes), key=lambda pair: abs(pair[1] - pair[0]) / (abs(pair[0]) + 1e-3))
        extremes = [crossing(_component(function, 1), a, b) for a, b in turns[: 2 * _FEW]]
        touching = [x for x in extremes if abs(function(x)[0]) < 1e-60]
        known = sorted([*zip(points, values, strict=True), *((x, function(x)[0]) for x in extremes)], key=itemgetter(0))
        brackets = _brackets(*zip(*known, strict=True))
    if len(brackets) > 4 * _FEW or (touching and len(turns) > 2 * _FEW):
        raise Unable("there are too many break points for the numeric check")
    crossings = [(a, b) for a, b in brackets if not any(a < x < b for x in touching)]
    return touching + [crossing(_component(function, 0), a, b) for a, b in crossings]


def _component(functions: Callable[[arb], Sequence[arb]], k: int) -> Callable[[arb], arb]:
    return lambda x: functions(x)[k]


def _brackets(points: Sequence[arb], values: Sequence[arb]) -> list[tuple[arb, arb]]:
    signed = [(x, y > 0) for x, y in zip(points, values, strict=True) if y > 0 or y < 0]
    return [(a, b) for (a, before), (b, after) in pairwise(signed) if before != after]


def distinct(points: Sequence[arb]) -> list[arb]:
    ordered = sorted(points)
    return [*ordered[:1], *(b for a, b in pairwise(ordered) if b - a > abs(b) * 1e-25)]


def crossing(function: Callable[[arb], arb], a: arb, b: arb) -> arb:
    """The point in (a, b) where the sign changes, to full precision: secant steps, kept inside the bracket."""
    with ctx.workprec(FULL_PRECISION):
        if a < 0 < b and function(arb(0)).contains(0):
            return arb(0)
        (x0, y0), (x1, y1) = (a, function(a)), (b, function(b))
        rises = y1 > 0
        for count in range(200):
            x = (x1 - y1 * (x1 - x0) / (y1 - y0)).mid()
            x = x if a < x < b and (count % 8 < 7 or abs(x - x1) < abs(x) * 1e-9) else ((a + b) / 2).mid()
            (x0, y0), (x1, y1) = (x1, y1), (x, function(x))
            if not (y1 > 0 or y1 < 0) or abs(x1 - x0) < abs(x1) * arb(2) ** (8 - FULL_PRECISION):
                break
            a, b = (a, x) if (y1 > 0) == rises else (x, b)
        return x1
