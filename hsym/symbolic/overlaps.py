"""Families of matrix entries that overlap, such as [u[i], u[i]] and [u[i], u[k]], rewritten as disjoint ones."""

from __future__ import annotations

from collections.abc import Iterator

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.model.model import indices_of, name_of
from hsym.symbolic.blocks import Blocks, Entry, renamed_loops
from hsym.symbolic.sums import depends_on, substitute


def separate_overlaps(matrix: Blocks) -> Iterator[tuple[Entry, tuple[Boolean, ...]]]:
    """Yield each entry with the whole value of its cells, and the conditions that exclude its special cases' cells."""
    entries: list[Entry] = []
    for entry in matrix.entries:
        twins = (k for k, other in enumerate(entries) if _specialise(entry, other) == {})
        if (position := next(twins, None)) is None:
            entries.append(entry)
        else:
            entries[position] = entry._replace(value=entries[position].value + entry.value)
    for entry in entries:
        shares = (substitute(other.value, at) for other in entries if (at := _specialise(other, entry)))
        # A column index that is only renamed, and not tied to an index of the row, excludes nothing.
        special_cases = [
            frozenset(pair for pair in at.items() if pair[1] in indices_of(entry.row))
            for other in entries
            if (at := _specialise(entry, other))
        ]
        excluded = [case for case in special_cases if not any(other < case for other in special_cases)]
        conditions = tuple(sp.Or(*(sp.Ne(*pair, evaluate=False) for pair in sp.ordered(case))) for case in excluded)
        yield entry._replace(value=sp.Add(entry.value, *shares)), conditions


def _specialise(general: Entry, special: Entry) -> dict[sp.Expr, sp.Expr] | None:
    """Return the values of the column indices of `general` at which it is `special`, or None if there are none."""
    if general.column is None or general.row != special.row or name_of(general.column) != name_of(special.column):
        return None
    free = {loop.symbol for loop in general.loops if not depends_on(general.row, loop.symbol)}
    pairs = zip(indices_of(general.column), indices_of(special.column), strict=True)
    at = {index: value for index, value in pairs if index != value}
    if not at.keys() <= free or set(renamed_loops(general.loops, at)) != set(special.loops):
        return None
    return at
