"""The determinant and inverse of a chain's precision matrix, at a symbolic length.

The matrix is tridiagonal and constant but for its two corners. Its leading minors P and trailing minors Q then obey a
linear recurrence with constant coefficients, and the inverse is a product of them (Usmani 1994, Linear Algebra and
its Applications 212, 413–414).
"""

from __future__ import annotations

from collections.abc import Iterable

import sympy as sp

from hsym.errors import Unable
from hsym.model.model import indices_of
from hsym.symbolic.abbreviations import Abbreviations
from hsym.symbolic.algebra import factor, is_zero, shortest
from hsym.symbolic.blocks import Axis, Entry
from hsym.symbolic.sums import depends_on, substitute


class Tridiagonal:
    def __init__(self, entries: Iterable[Entry], axis: Axis, names: Abbreviations) -> None:
        if len(axis.loops) != 1:
            raise Unable("the chain has more than one index")
        t, low, high = self.loop = axis.loops[0]
        first, inner, last, beside = _bands(list(entries), axis)
        discriminant = factor(inner**2 - 4 * beside**2)
        self.condition = sp.And(discriminant > 0, self.loop.size >= 2)
        self._beside = beside
        inner_name = names.name_if_long("c", inner)
        r = names.name("r1", (inner_name + sp.sqrt(inner_name**2 - 4 * beside**2)) / 2)
        s = names.name("r2", inner_name - r)

        def minors(name: str, corner: sp.Expr) -> sp.IndexedBase:
            return names.name(name, ((corner - s) * r**t - (corner - r) * s**t) / (r - s), [t]).base

        self._leading = minors("P", first)
        self._trailing = self._leading if is_zero(first - last) else minors("Q", last)
        order = high - low
        self.determinant = names.name("Delta", last * self._leading[order] - beside**2 * self._leading[order - 1])

    def inverse(self, row: sp.Expr, column: sp.Expr) -> sp.Expr:
        before, after = sp.Min(row, column) - self.loop.low, self.loop.high - sp.Max(row, column)
        return (-self._beside) ** abs(row - column) * self._leading[before] * self._trailing[after] / self.determinant


def _bands(entries: list[Entry], axis: Axis) -> tuple[sp.Expr, ...]:
    """The first, interior and last diagonal entries, and the entry beside the diagonal."""
    ((_, low, high),) = axis.loops
    bands = dict.fromkeys([(0, low, low), (0, low + 1, high - 1), (0, high, high), (1, low, high - 1)], sp.S.Zero)
    for entry in entries:
        (row,), (column,) = indices_of(entry.row), indices_of(entry.column)
        place = (column - row, *_span(row, entry))
        if place not in bands or depends_on(entry.value, *(loop.symbol for loop in entry.loops)):
            raise Unable("the chain's precision matrix is not tridiagonal with constant bands")
        bands[place] += entry.value
    return tuple(map(shortest, bands.values()))


def _span(index: sp.Expr, entry: Entry) -> tuple[sp.Expr, sp.Expr]:
    low, high = (substitute(index, {loop.symbol: loop[end] for loop in entry.loops}) for end in (1, 2))
    return low, high


def along(pieces: Iterable[tuple[sp.Expr, Entry]], axis: Axis) -> sp.Expr:
    """One formula in the axis' index, from the values at its first, interior and last elements."""
    ((t, low, high),) = axis.loops
    starts, stops, values = [low, low + 1, high], [low, high - 1, high], [sp.S.Zero] * 3
    for element, entry in pieces:
        (index,) = indices_of(element)
        start, stop = _span(index, entry)
        if start not in starts or stop not in stops or (entry.loops and index != t):
            raise Unable("the chain has more than its two ends apart")
        for place in range(starts.index(start), stops.index(stop) + 1):
            values[place] += entry.value
    first, inner, last = values
    ends = [(substitute(value, {t: at}), at) for value, at in ((first, low), (last, high))]
    apart = [(value, sp.Eq(t, at)) for value, at in ends if not is_zero(value - substitute(inner, {t: at}))]
    return sp.Piecewise(*apart, (shortest(inner), True))
