"""Vectors and symmetric matrices whose sizes are symbolic, held as families of entries."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import sympy as sp

from hsym.model.model import Loop, indices_of, name_of
from hsym.symbolic.sums import fresh_index, substitute


class Axis(NamedTuple):
    """One coordinate, such as theta, or a family of them, such as v[i] with its loop."""

    symbol: sp.Expr
    loops: tuple[Loop, ...] = ()


class Entry(NamedTuple):
    """The value at one row and column, for each value of the loops. A vector's entries have no column."""

    row: sp.Expr
    column: sp.Expr | None
    value: sp.Expr
    loops: tuple[Loop, ...] = ()

    @property
    def is_mirrored(self) -> bool:
        """Whether it also stands for its mirror image. (v[i], v[i]) and (v[i], v[k]) are their own."""
        if self.column is None or name_of(self.row) != name_of(self.column):
            return self.column is not None
        running = {loop.symbol for loop in self.loops}
        pairs = zip(indices_of(self.row), indices_of(self.column), strict=True)
        return not all(a == b or {a, b} <= running for a, b in pairs)


@dataclass(frozen=True)
class Blocks:
    """Entries that meet add up, zeros are left out, and of two mirror images only one is listed."""

    axes: tuple[Axis, ...]
    entries: tuple[Entry, ...]
    is_vector: bool = False

    @property
    def is_finite(self) -> bool:
        return not any(axis.loops for axis in self.axes)

    def map(self, function: Callable[[sp.Expr], sp.Expr]) -> Blocks:
        entries = (entry._replace(value=function(entry.value)) for entry in self.entries)
        return Blocks(self.axes, tuple(entry for entry in entries if entry.value != 0), self.is_vector)

    def restricted(self, axes: Sequence[Axis]) -> Blocks:
        """The part whose rows and columns are all on these axes."""
        names = {name_of(axis.symbol) for axis in axes}
        kept = (e for e in self.entries if {name_of(x) for x in (e.row, e.column) if x is not None} <= names)
        return Blocks(tuple(axes), tuple(kept), self.is_vector)

    def both_halves(self) -> Iterator[Entry]:
        for entry in self.entries:
            yield entry
            if entry.is_mirrored:
                yield entry._replace(row=entry.column, column=entry.row)

    @property
    def typical_columns(self) -> tuple[Axis, ...]:
        """The axes under other indices, so that a typical column can differ from a typical row."""
        used = [sp.Tuple(x.symbol, *(end for loop in x.loops for end in loop)) for x in self.axes]
        used += [entry.value for entry in self.entries]
        renaming: dict[sp.Expr, sp.Expr] = {}
        for index in dict.fromkeys(loop.symbol for axis in self.axes for loop in axis.loops):
            renaming[index] = fresh_index(index, *used, *renaming.values())
        return tuple(Axis(substitute(x, renaming), renamed_loops(loops, renaming)) for x, loops in self.axes)

    def typical(self) -> sp.ImmutableMatrix:
        """One row and one column for each axis. With no loops, that is the whole matrix."""
        columns: Sequence[Axis | None] = [None] if self.is_vector else self.typical_columns
        cells = [[sp.S.Zero for _ in columns] for _ in self.axes]
        place = cache(lambda x: 0 if x is None else self.axes.index(axis_of(x, self.axes)))
        for entry in self.both_halves():
            r, c = place(entry.row), place(entry.column)
            cells[r][c] += _at(entry, self.axes[r], columns[c])
        return sp.ImmutableMatrix(cells)

    def numbers(self, evaluate: Callable[[list[sp.Expr], tuple[Loop, ...]], list[list[float]]]) -> list[Any]:
        """Every entry as a float. `evaluate` gives, for each of some expressions, its values over some loops."""

        def elements(x: sp.Expr, loops: tuple[Loop, ...]) -> list[tuple]:
            return [(name_of(x), *at) for at in zip(*evaluate([sp.S.Zero, *indices_of(x)], loops), strict=True)]

        place = {element: k for k, element in enumerate(e for axis in self.axes for e in elements(*axis))}
        cells = [[0.0] * (1 if self.is_vector else len(place)) for _ in place]
        for entry in self.entries:
            (values,) = evaluate([entry.value], entry.loops)
            rows = [place[element] for element in elements(entry.row, entry.loops)]
            columns = [0] * len(rows) if self.is_vector else [place[e] for e in elements(entry.column, entry.loops)]
            mirrored = entry.is_mirrored
            for r, c, value in zip(rows, columns, values, strict=True):
                cells[r][c] += value
                if mirrored:
                    cells[c][r] += value
        return [row[0] for row in cells] if self.is_vector else cells


def renamed_loops(loops: Sequence[Loop], renaming: dict[sp.Expr, sp.Expr]) -> tuple[Loop, ...]:
    return tuple(Loop(*(substitute(part, renaming) for part in loop)) for loop in loops)


def axis_of(element: sp.Expr, axes: Sequence[Axis]) -> Axis:
    return next(
        axis for axis in axes if axis.symbol == element or (axis.loops and name_of(axis.symbol) == name_of(element))
    )


def _at(entry: Entry, row: Axis, column: Axis | None) -> sp.Expr:
    """An entry's share of the cell at a typical row and column."""
    if not (row.loops or (column and column.loops)):
        return entry.value
    sides = [(entry.row, row)] + ([(entry.column, column)] if column else [])
    pairs = [pair for x, axis in sides for pair in zip(indices_of(x), indices_of(axis.symbol), strict=True)]
    running = {loop.symbol for loop in entry.loops}
    renaming = {own: typical for own, typical in reversed(pairs) if own in running}
    conditions = [sp.Eq(typical, substitute(own, renaming)) for own, typical in pairs]
    whole = {loop.symbol: loop for _, axis in sides for loop in axis.loops}
    for index, low, high in renamed_loops(entry.loops, renaming):
        if index in whole:
            conditions += [index >= low] * (low != whole[index].low) + [index <= high] * (high != whole[index].high)
    return sp.Piecewise((substitute(entry.value, renaming), sp.And(*conditions)), (0, True))
