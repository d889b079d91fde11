"""The parameters and the unobservables of a model at given sizes as one vector z, and expressions as functions of it.

An expression is evaluated for all values of its loops at once, so the cost of compiling it does not grow with the data.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from hsym.model.model import Loop, Model, indices_of, name_of
from hsym.model.values import Column, Values
from hsym.numeric.elements import blank_column, index_rows
from hsym.numeric.evaluate import vectorised
from hsym.numeric.grids import Array

Loops = tuple[Loop, ...]


class RowBlock(NamedTuple):
    """Expressions that have one row for each value of the loops."""

    exprs: Sequence[sp.Basic]
    loops: Loops = ()


class _Variable(NamedTuple):
    symbol: sp.Expr
    span: slice
    """Its elements in z."""
    column: Column
    """The index in z of each element, or -1 for one that no law defines."""
    indices: Array
    """The subscripts of its elements, one row for each index."""


class CoordinateLayout:
    """The parameters come first, and then the unobservables in the order of declaration and of their indices."""

    def __init__(self, model: Model, values: Values) -> None:
        self.model, self.values = model, values
        self.variables: dict[str, _Variable] = {}
        self.size = 0
        for x in model.parameters:
            self._add_variable(x, Column(np.zeros(1)), np.zeros((0, 1), dtype=int))
        for law in sorted(model.latent, key=lambda law: law.place.start if law.place else 0):
            for x in law.variables:
                if name_of(x) not in self.variables:
                    column = blank_column(model, name_of(x), values) if indices_of(x) else Column(np.zeros(1))
                    self._add_variable(x, column, self._list_subscripts(x))

    def _list_subscripts(self, x: sp.Expr) -> Array:
        parts = [
            index_rows(indices_of(variable), law.loops, self.values)
            for law in self.model.laws_of(x)
            for variable in law.variables
            if name_of(variable) == name_of(x)
        ]
        subscripts = np.concatenate(parts, axis=1)
        return subscripts[:, np.lexsort(subscripts[::-1])] if len(subscripts) else subscripts

    def _add_variable(self, x: sp.Expr, blank: Column, indices: Array) -> None:
        span = slice(self.size, self.size + indices.shape[1])
        lookup = np.full(len(blank.values), -1)
        lookup[blank.position(*indices) if len(indices) else slice(None)] = np.arange(span.start, span.stop)
        self.variables[name_of(x)] = _Variable(x, span, replace(blank, values=lookup), indices)
        self.size = span.stop

    @cached_property
    def elements(self) -> list[sp.Expr]:
        return [
            x.base[tuple(subscripts)] if subscripts else x
            for x, _, _, indices in self.variables.values()
            for subscripts in indices.T.tolist()
        ]

    def read_point(self, values: Values) -> Array:
        """Return z for each replication in `values`, with NaN for the names that have no value."""
        shape = np.broadcast_shapes(*(column.values.shape[:-1] for column in values.columns.values()))
        z = np.full((*shape, self.size), np.nan)
        for name, (_, span, _, indices) in self.variables.items():
            if name in values.columns:
                column = values.columns[name]
                z[..., span] = column.values[..., column.position(*indices)] if len(indices) else column.values
            elif name in values.scalars:
                z[..., span] = float(values.scalars[name])
        return z

    def find_indices(self, x: sp.Expr, loops: Loops) -> Array:
        """Return the index in z of the reference `x` for each value of `loops`."""
        column = self.variables[name_of(x)].column
        if indices_of(x):
            return column.at(*index_rows(indices_of(x), loops, self.values))
        return np.full(self.count_rows(loops), column.values[0])

    def count_rows(self, loops: Loops) -> int:
        return index_rows([loop.symbol for loop in loops], loops, self.values).shape[1]

    def find_dependencies(self, blocks: Sequence[RowBlock]) -> tuple[Array, Array, int]:
        """Return each pair of a row and an unobservable that the row depends on, as two arrays, and the row count."""
        rows, indices, row_count = [np.zeros(0, dtype=int)], [np.zeros(0, dtype=int)], 0
        for exprs, loops in blocks:
            count = self.count_rows(loops)
            for x, inner in set(self._find_references(sp.Tuple(*exprs), ())):
                referenced = self.find_indices(x, loops + inner)
                own = self._find_outer_rows(loops, inner) if inner else np.arange(count)
                rows.append(row_count + own[referenced >= 0])
                indices.append(referenced[referenced >= 0])
            row_count += count
        return np.concatenate(rows), np.concatenate(indices), row_count

    def _find_outer_rows(self, loops: Loops, inner: Loops) -> Array:
        if not loops:
            return np.zeros(self.count_rows(inner), dtype=int)
        symbols = [loop.symbol for loop in loops]
        outer, nested = (index_rows(symbols, each, self.values) for each in (loops, loops + inner))
        return np.unique(np.concatenate([outer, nested], axis=1), axis=1, return_inverse=True)[1][outer.shape[1] :]

    def _find_references(self, expr: sp.Basic, inner: Loops) -> Iterator[tuple[sp.Expr, Loops]]:
        if isinstance(expr, sp.Symbol | sp.Indexed):
            if name_of(expr) in self.variables and expr not in self.model.parameters:
                yield expr, inner if indices_of(expr) else ()
            return
        if not isinstance(expr, sp.Integral) and not sp.Tuple(*getattr(expr, "limits", ())).has(sp.oo, -sp.oo):
            inner += tuple(Loop(*limit) for limit in reversed(getattr(expr, "limits", ())))
        for argument in expr.args:
            yield from self._find_references(argument, inner)

    def compile_rows(self, blocks: Sequence[RowBlock], values: Values) -> Callable[[Array], Array]:
        """Return a function of z whose axes are the expression, the leading axes of z, and the rows of all blocks."""
        arguments = [x.base if indices_of(x) else x for x, *_ in self.variables.values()]
        functions = [vectorised(list(exprs), arguments, values, loops=loops) for exprs, loops in blocks]
        stops = np.cumsum([self.count_rows(loops) for _, loops in blocks])

        def evaluate_rows(z: Array) -> Array:
            inputs = [_read_variable(variable, z) for variable in self.variables.values()]
            results = np.empty((len(blocks[0].exprs), *z.shape[:-1], stops[-1]))
            for function, block, start, stop in zip(functions, blocks, [0, *stops], stops, strict=False):
                for result, rows in zip(results, function(*inputs), strict=True):
                    result[..., start:stop] = rows if block.loops else rows[..., None]
            return results

        return evaluate_rows


def _read_variable(variable: _Variable, z: Array) -> Any:
    if not len(variable.indices):
        return z[..., variable.span.start]
    lookup = variable.column.values
    is_complete = len(lookup) == variable.indices.shape[1]
    numbers = z[..., variable.span] if is_complete else np.where(lookup >= 0, z[..., lookup], np.nan)
    return replace(variable.column, values=numbers)
