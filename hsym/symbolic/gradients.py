"""Gradients and Hessians in families of coordinates, with no Kronecker deltas.

Each occurrence of an element such as u[t - 1] is differentiated where it stands, and summed over the loops that
do not move it. The occurrences are then shifted to one typical element, and their ranges are cut where one of
them begins or ends: that gives a chain its first, interior and last elements.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cmp_to_key
from itertools import pairwise, product

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.errors import Unable
from hsym.language.printer import to_text
from hsym.model.model import Loop, indices_of, name_of
from hsym.symbolic.blocks import Axis, Blocks, Entry, renamed_loops
from hsym.symbolic.derivatives import derivative, partials
from hsym.symbolic.sums import depends_on, fresh_index, substitute, total


def gradient(expr: sp.Expr, axes: Sequence[Axis]) -> Blocks:
    return Blocks(tuple(axes), _merged(entry for axis in axes for entry in _slopes(expr, axis)), is_vector=True)


def hessian(expr: sp.Expr, axes: Sequence[Axis]) -> Blocks:
    cells: dict[tuple[int, int], list[Entry]] = defaultdict(list)
    for c, column_axis in enumerate(axes):
        for column, _, slope, outside in _slopes(expr, column_axis):
            for r, row_axis in enumerate(axes[: c + 1]):
                for row, inside, value in _occurrences(slope, row_axis, outside):
                    entry = Entry(row, column, value, (*outside, *inside))
                    if r < c or _is_upper(entry):
                        cells[r, c].append(_typical(entry, row_axis, column_axis))
    return Blocks(tuple(axes), tuple(entry for cell in sorted(cells) for entry in _merged(cells[cell])))


def least_sizes(blocks: Blocks) -> Boolean:
    """What the sizes must be for the ranges to have been cut rightly, as n >= 2 for a chain."""
    sizes = {loop.size for entry in blocks.entries for loop in entry.loops}
    return sp.And(*(moving >= -constant for constant, moving in (size.as_coeff_Add() for size in sizes)))


def compare(first: sp.Expr, second: sp.Expr) -> int:
    """The order of two ends of ranges, once the sizes are large."""
    constant, moving = (first - second).as_coeff_Add()
    signs = {sp.sign(term.as_coeff_Mul()[0]) for term in sp.Add.make_args(moving or constant)}
    if len(signs) > 1:
        raise Unable(f"it is not known whether {to_text(first)} or {to_text(second)} is the larger")
    return int(signs.pop())


def _slopes(expr: sp.Expr, axis: Axis) -> list[Entry]:
    found = (Entry(element, None, value, loops) for element, loops, value in _occurrences(expr, axis, ()))
    return _added(_typical(entry, axis, axis) for entry in found)


def _occurrences(expr: sp.Expr, axis: Axis, outside: tuple[Loop, ...]) -> Iterable[tuple[sp.Expr, tuple, sp.Expr]]:
    return partials(expr, axis.symbol, outside) if axis.loops else [(axis.symbol, (), derivative(expr, axis.symbol))]


def _is_upper(entry: Entry) -> bool:
    pairs = zip(indices_of(entry.row), indices_of(entry.column), strict=True)
    return not entry.is_mirrored or next(compare(a, b) for a, b in pairs if a != b) < 0


def _typical(entry: Entry, row_axis: Axis, column_axis: Axis) -> Entry:
    """The entry in the axes' own indices, summed over the loops that move neither its row nor its column."""
    row, column, value, loops = entry
    by_symbol = {loop.symbol: loop for loop in loops}
    shifts: dict[sp.Expr, sp.Expr] = {}
    kept: list[Loop] = []
    for element, axis in [(row, row_axis), (column, column_axis)][: 1 + (column is not None)]:
        for index, typical in zip(indices_of(element), indices_of(axis.symbol), strict=True):
            for symbol in sorted(index.free_symbols & by_symbol.keys() - shifts.keys(), key=str):
                if depends_on(offset := index - symbol, *by_symbol):
                    raise Unable(f"{to_text(element)} has an index that is not a loop index plus a constant")
                if not typical.is_Symbol or any(typical == loop.symbol for loop in kept):
                    typical = fresh_index(symbol, value, *(sp.Tuple(*loop) for loop in kept))
                shifts[symbol] = typical - offset
                ends = (substitute(end, shifts) + offset for end in by_symbol[symbol][1:])
                kept.append(Loop(typical, *ends))
    dropped = [loop for loop in loops if loop.symbol not in shifts]
    if any(depends_on(sp.Tuple(*by_symbol[symbol][1:]), *(loop.symbol for loop in dropped)) for symbol in shifts):
        raise Unable(f"{to_text(row)} is shared by groups of different sizes")
    column = None if column is None else substitute(column, shifts)
    return Entry(substitute(row, shifts), column, substitute(total(value, dropped), shifts), tuple(kept))


def _added(entries: Iterable[Entry]) -> list[Entry]:
    values = defaultdict(list)
    for row, column, value, loops in entries:
        values[row, column, loops].append(value)
    summed = (Entry(row, column, sp.Add(*terms), loops) for (row, column, loops), terms in values.items())
    return [entry for entry in summed if entry.value != 0]


def _merged(entries: Iterable[Entry]) -> tuple[Entry, ...]:
    """Entries that no longer meet, where the ends of their ranges can be put in order."""
    listed = _added(entries)
    shapes: dict[tuple, list[Entry]] = defaultdict(list)
    for entry in listed:
        entry = next((wide for other in listed if (wide := _as_part_of(entry, other))), entry)
        shapes[entry.row, entry.column].append(entry)
    merged = []
    for pieces in shapes.values():
        try:
            merged += list(_cut(pieces))
        except Unable:
            merged += pieces
    return tuple(_without_single_loops(entry) for entry in merged if entry.value != 0)


def _as_part_of(entry: Entry, other: Entry) -> Entry | None:
    """An entry at u[1] as one at u[t] for t in 1..1, if another entry is at u[t]."""
    own = {loop.symbol: loop for loop in entry.loops}
    if len(own) >= len(other.loops) or name_of(entry.row) != name_of(other.row):
        return None
    mine, theirs = (sp.Tuple(*(x for x in (e.row, e.column) if x is not None)) for e in (entry, other))
    pairs = (pair for a, b in zip(theirs, mine, strict=True) for pair in zip(*map(indices_of, (a, b)), strict=False))
    at = {index: value for index, value in reversed(list(pairs)) if index.is_Symbol and index not in own}
    if substitute(theirs, at) != mine or any(depends_on(value, *own) for value in at.values()):
        return None
    loops = (own.get(index) or Loop(index, at[index], at[index]) for index, _, _ in other.loops)
    return Entry(other.row, other.column, entry.value, tuple(loops))


def _cut(pieces: list[Entry]) -> Iterator[Entry]:
    segments = []
    for loops in zip(*(piece.loops for piece in pieces), strict=True):
        ends = dict.fromkeys(end for loop in loops for end in (loop.low, loop.high + 1))
        ordered = sorted(ends, key=cmp_to_key(compare))
        segments.append([Loop(loops[0].symbol, low, after - 1) for low, after in pairwise(ordered)])
    for box in product(*segments):
        values = (piece.value for piece in pieces if all(map(_covers, piece.loops, box)))
        yield pieces[0]._replace(value=sp.Add(*values), loops=box)


def _covers(outer: Loop, inner: Loop) -> bool:
    return compare(outer.low, inner.low) <= 0 <= compare(outer.high, inner.high)


def _without_single_loops(entry: Entry) -> Entry:
    at = {loop.symbol: loop.low for loop in entry.loops if loop.size == 1}
    loops = renamed_loops([loop for loop in entry.loops if loop.symbol not in at], at)
    column = None if entry.column is None else substitute(entry.column, at)
    return Entry(substitute(entry.row, at), column, substitute(entry.value, at), loops)
