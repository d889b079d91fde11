"""Which elements of an indexed name a model uses, once its sizes have values."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import NDArray

from hsym.model.model import Law, Loop, Model, name_of
from hsym.model.values import Column, Values
from hsym.numeric.evaluate import vectorised


def index_rows(indices: Sequence[sp.Expr], loops: Sequence[Loop], values: Values) -> NDArray[Any]:
    """One row for each index, and one column for each value of the loops."""
    if not indices:
        return np.zeros((0, 1), dtype=int)
    return np.array(vectorised(list(indices), (), values, loops=loops)()).reshape(len(indices), -1).astype(int)


def blank_column(model: Model, name: str, values: Values) -> Column:
    """NaN for every element of a name. Raises Unable while a size that it needs has no value."""
    uses = {use for law in model.laws for part in _parts(law) for use in _uses(part, name, law.loops)}
    uses |= {
        use
        for scale in model.scales
        for law in model.laws_of(scale.old[0])
        for x in law.variables[:1]
        for use in _uses(sp.Tuple(*scale.at(getattr(x, "indices", ())).forward), name, law.loops)
    }
    if not uses:
        return Column(np.full(1, np.nan))
    rows = np.concatenate([index_rows(indices, loops, values) for indices, loops in uses], axis=1)
    first = rows.min(axis=1) if rows.size else np.ones(len(rows), dtype=int)
    position, count, starts = np.zeros(rows.shape[1], dtype=int), 1, []
    for offsets in rows - first[:, None]:
        sizes = np.zeros(count, dtype=int)
        np.maximum.at(sizes, position, offsets + 1)
        starts.append(np.r_[0, sizes.cumsum()])
        position, count = starts[-1][position] + offsets, sizes.sum()
    return Column(np.full(count, np.nan), tuple(starts[1:]), tuple(first.tolist()))


def _parts(law: Law) -> list[sp.Basic]:
    ends = [end for pair in (*law.bounds, *(loop[1:] for loop in law.loops)) for end in pair]
    censoring = [law.censoring.limit, law.censoring.event] if law.censoring else []
    return [*law.variables, law.log_density, law.region, *ends, *censoring]


def _uses(expr: sp.Basic, name: str, loops: tuple[Loop, ...]) -> Iterator[tuple[tuple, tuple[Loop, ...]]]:
    if isinstance(expr, sp.Indexed) and name_of(expr) == name:
        # m[i] in `for j in 1..m[i]` must not wait for the loop that it bounds.
        needed = [k for k, loop in enumerate(loops) if expr.has(loop.symbol)]
        yield tuple(expr.indices), loops[: max(needed, default=-1) + 1]
    if not isinstance(expr, sp.Integral):
        loops += tuple(Loop(*limit) for limit in reversed(getattr(expr, "limits", ())))
    for argument in expr.args:
        yield from _uses(argument, name, loops)
