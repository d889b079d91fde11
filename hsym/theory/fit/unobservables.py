"""The unobservables at a mode, on the declared and the stated scales, with their prediction errors.

The variance of v̂ - v is 1/D + T V T', where T is the mode's slope in the parameters and V their covariance. For the
MHLE that is the corner of the inverse of the observed h-information. The delta method carries it to other scales.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import sympy as sp

from hsym.model.model import Loop, indices_of, name_of
from hsym.model.values import Values
from hsym.numeric.sparse import Floats
from hsym.symbolic.blocks import Axis
from hsym.symbolic.sums import depends_on
from hsym.theory.fit.laplace import information
from hsym.theory.fit.modes import Mode
from hsym.theory.fit.rows import Rows, columns
from hsym.theory.fit.surface import Surface


def predictions(surface: Surface, mode: Mode) -> dict[str, Any]:
    v = np.where(mode.edge == 0, mode.v, np.where(mode.edge < 0, mode.chart.low, mode.chart.high))
    return _by_name(surface, [(axis, rows.value(mode.theta, v)) for axis, rows in _names(surface)])


def prediction_errors(surface: Surface, mode: Mode, covariance: Floats) -> dict[str, Any]:
    """NaN for a count, and in a group whose mode is at an end or a corner, or is not unique."""
    pattern, theta, v = surface.pattern, mode.theta, mode.v
    factor = information(surface, mode)
    tangents = np.array([factor.solve(row) for row in surface.cross(theta, v)]).reshape(len(theta), len(v))
    is_corner = surface.has_kinks & ~(abs(mode.score * factor.solve(mode.score)) < 1e-8)
    irregular = np.isin(pattern.groups, pattern.groups[mode.irregular | is_corner]) | surface.is_count
    errors = []
    for axis, rows in _names(surface):
        slopes = dict(zip(rows.slots, rows.at([(slot,) for slot in rows.slots], theta, v), strict=True))
        moves = np.reshape(rows.at([(x,) for x in surface.parameters], theta, v), (len(theta), rows.count))
        moves = moves + sum(slopes[slot] * tangents[:, at] for slot, at in rows.slots.items())
        variance = (moves * (covariance @ moves)).sum(axis=0)
        for (a, first), (b, second) in product(rows.slots.items(), repeat=2):
            entries = np.where(irregular[first], np.nan, factor.inverse[pattern.place(first, second)])
            variance += slopes[a] * slopes[b] * entries
        errors.append((axis, np.sqrt(variance)))
    return _by_name(surface, errors)


def first_indices(surface: Surface) -> dict[str, tuple[int, ...]]:
    first: dict[str, tuple[int, ...]] = {}
    for (symbol, loops), _ in _names(surface):
        indices = columns(indices_of(symbol), surface.values, loops)
        first.setdefault(
            name_of(symbol), tuple(int(index.min(initial=np.inf)) if index.size else 1 for index in indices)
        )
    return first


def _names(surface: Surface) -> Iterator[tuple[Axis, Rows]]:
    h = surface.h
    declared = h.declared[len(h.parameters) :]
    for axis in dict.fromkeys((*declared, *h.unobservables)):
        yield axis, surface.rows(h.in_coordinates(axis.symbol), axis.loops)
    for symbol, value in h.model.determined:
        for _, loops in [axis for axis in declared if depends_on(value, axis.symbol)][:1]:
            yield Axis(symbol, loops), surface.rows(h.in_coordinates(value), loops)


def _by_name(surface: Surface, found: list[tuple[Axis, Floats]]) -> dict[str, Any]:
    named: dict[str, Any] = {}
    for (symbol, loops), numbers in found:
        value = _nested(numbers.tolist(), loops, surface.values)
        if isinstance(symbol, sp.Indexed) and not loops:  # Elements that each have a statement of their own.
            value = [*named.get(name_of(symbol), []), value]
        named[name_of(symbol)] = value
    return named


def _nested(flat: list[Any], loops: tuple[Loop, ...], values: Values) -> Any:
    for depth in range(len(loops) - 1, 0, -1):
        (sizes,) = columns([loops[depth].size], values, loops[:depth])
        ends = np.cumsum(sizes).astype(int)
        flat = [flat[start:end] for start, end in zip([0, *ends], ends, strict=False)]
    return flat if loops else flat[0]
