"""Expressions bound to the data: one row for each value of their loops, as functions of two flat vectors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import sympy as sp

from hsym.errors import InputError, Unable
from hsym.language.printer import to_text
from hsym.model.model import Loop, indices_of, name_of
from hsym.model.values import Values
from hsym.numeric.evaluate import vectorised
from hsym.numeric.sparse import Floats, Integers
from hsym.numeric.stable import bracket, guard_zero_products, stabilised
from hsym.symbolic.blocks import Axis
from hsym.symbolic.derivatives import derivative
from hsym.symbolic.sums import depends_on, substitute

Key = tuple[sp.Symbol, ...]
"""A derivative, named by the symbols that it is taken in."""

_MAX_UNROLLED_TERMS = 60


def columns(exprs: Sequence[sp.Basic], values: Values, loops: Sequence[Loop]) -> list[Floats]:
    """Expressions in the data, with one number for each value of the loops."""
    return [np.atleast_1d(column) for column in vectorised(list(exprs), (), values, loops=loops)()]


class _IndexTable:
    """The offset of each index tuple in a lexicographically ordered, possibly ragged, list of them.

    Level by level, a prefix is identified by its rank, and its children are consecutive integers.
    """

    def __init__(self, indices: Integers) -> None:
        self.size = indices.shape[1]
        self._levels: list[tuple[Integers, Integers]] = []
        is_new_parent = np.arange(self.size) == 0
        for index in indices:
            is_new = is_new_parent | (np.diff(index, prepend=0) != 0)
            ranks = np.cumsum(is_new) - 1
            self._levels.append((index[is_new_parent], np.append(ranks[is_new_parent], is_new.sum())))
            is_new_parent = is_new

    def find_offsets(self, indices: Integers) -> Integers:
        """Return the offset of each column of `indices`, or -1 where the table lacks it."""
        offsets, is_present = np.zeros(indices.shape[1], dtype=np.int64), np.full(indices.shape[1], True)
        for index, (lowest, starts) in zip(indices, self._levels, strict=True):
            child = starts[offsets] + index - lowest[offsets]
            is_present &= (child >= starts[offsets]) & (child < starts[offsets + 1])
            offsets = np.where(is_present, child, 0)
        return np.where(is_present, offsets, -1)


class Layout:
    """Where each element of some unknowns stands in one vector: name by name, in index order."""

    def __init__(self, axes: Sequence[Axis], values: Values) -> None:
        self.axes, self.values = tuple(axes), values
        self.symbols = [axis.symbol for axis in axes]
        self._indices = [_IndexTable(self._evaluate_indices(*axis)) for axis in axes]
        ends = np.cumsum([0, *(table.size for table in self._indices)])
        self.spans = [slice(*pair) for pair in pairwise(ends)]
        self.size = int(ends[-1])

    def _evaluate_indices(self, element: sp.Expr, loops: Sequence[Loop]) -> Integers:
        """Return one row for each index of `element`, and one column for each value of `loops`."""
        return np.array(columns([sp.S.Zero, *indices_of(element)], self.values, loops), dtype=np.int64)[1:]

    def positions(self, element: sp.Expr, loops: Sequence[Loop]) -> Integers:
        indices = self._evaluate_indices(element, loops)
        positions = np.full(indices.shape[1], -1)
        for symbol, table, span in zip(self.symbols, self._indices, self.spans, strict=True):
            if name_of(symbol) == name_of(element) and table.size:
                offsets = table.find_offsets(indices)
                positions = np.where(offsets >= 0, span.start + offsets, positions)
        if (positions < 0).any():
            raise InputError(f"with these sizes {to_text(element)} refers to an element that has no law")
        return positions


class Rows:
    """The vector `v` holds the unknowns of a layout, perhaps behind further axes, and `theta` the parameters."""

    def __init__(self, expr: sp.Basic, loops: Sequence[Loop], layout: Layout, parameters: Sequence[sp.Symbol]) -> None:
        self.parameters = tuple(parameters)
        self._layout, self._loops = layout, loops
        self._names: dict[sp.Basic, sp.Symbol] = {}
        self._elements: list[sp.Basic] = []
        self.expr = self._bind(stabilised(expr), (*layout.symbols, *parameters))
        self.slots = {self._names[element]: layout.positions(element, loops) for element in self._elements}
        """The symbols that stand for unknowns of the layout, and each row's position there."""
        data = [part for part in self._names if part not in self._elements]
        zeros, *self._data = columns([sp.S.Zero, *data], layout.values, loops)
        self.count = len(zeros)
        self._arguments = [*self.parameters, *self.slots, *(self._names[part] for part in data)]
        counts = [x for x in layout.symbols if x.is_integer]
        self._vanishing = {self._names[x] for x in self._elements if depends_on(x, *counts)}
        """The symbols with no derivative that may be 0: counts, and data that hold a 0."""
        self._vanishing |= {self._names[x] for x, column in zip(data, self._data, strict=True) if not column.all()}
        self._infinite = [self._names[x] for x, column in zip(data, self._data, strict=True) if np.isinf(column).any()]
        self._constants = self._vanishing | {self._names[part] for part in data}
        self._programs: dict[tuple[sp.Expr, ...], Callable[..., list[Floats]]] = {}
        self._partials: dict[Key, sp.Expr] = {(): self.expr}

    def _bind(self, expr: sp.Basic, moving: tuple[sp.Expr, ...]) -> sp.Basic:
        """Put a symbol for each unknown's element, and for each part that the data fix, to be worked out once."""
        is_element = isinstance(expr, sp.Symbol | sp.Indexed) and depends_on(expr, *self._layout.symbols)
        if is_element or (isinstance(expr, sp.Expr) and not expr.is_number and not depends_on(expr, *moving)):
            if expr not in self._names:
                self._names[expr] = sp.Symbol(f"#{len(self._names)}", real=True)
                self._elements += [expr] * is_element
            return self._names[expr]
        if isinstance(expr, sp.Sum) and not expr.limits[-1].has(sp.oo):
            return self._bind(self._written_out(expr), moving)
        if isinstance(expr, sp.Sum | sp.Integral):
            moving = (*moving, *expr.variables)
        parts = [self._bind(part, moving) for part in expr.args]
        if isinstance(expr, sp.Piecewise):
            return sp.Piecewise(*parts, evaluate=False)
        bound = expr.func(*parts) if parts else expr
        is_predictor = bound.is_Add and len(bound.args) > 2 and not bound.has(sp.Function, sp.Pow)
        return bracket(bound) if is_predictor else bound

    def _written_out(self, total: sp.Sum) -> sp.Expr:
        *inner, (index, *ends) = total.limits
        low, high = columns(ends, self._layout.values, self._loops)
        if (high.max() - low.min()) >= _MAX_UNROLLED_TERMS:
            raise Unable(f"a law holds a sum of more than {_MAX_UNROLLED_TERMS} terms that move with the unknowns")
        body = sp.Sum(total.function, *inner) if inner else total.function
        terms = {k: substitute(body, {index: sp.Integer(k)}) for k in range(int(low.min()), int(high.max()) + 1)}
        for k in (k for k in terms if k < low.max() or k > high.min()):
            terms[k] = sp.Piecewise((terms[k], (ends[0] <= k) & (k <= ends[1])), (0, True))
        return sp.Add(*terms.values())

    def _is_weight(self, factor: sp.Expr) -> bool:
        symbols = factor.free_symbols
        return symbols <= self._constants and not symbols.isdisjoint(self._vanishing)

    def partial(self, key: Key) -> sp.Expr:
        if key not in self._partials:
            self._partials[key] = derivative(self.partial(key[:-1]), key[-1])
        return self._partials[key]

    def at(self, keys: Sequence[Key], theta: Floats, v: Floats) -> list[Floats]:
        return self.evaluated(tuple(map(self.partial, keys)), theta, v)

    def evaluated(self, exprs: tuple[sp.Expr, ...], theta: Floats, v: Floats) -> list[Floats]:
        """Expressions in the symbols of `expr`."""
        if exprs not in self._programs:
            self._programs[exprs] = vectorised(
                [guard_zero_products(expr, self._is_weight, self._infinite) for expr in exprs], self._arguments
            )
        results = self._programs[exprs](*theta, *(v[..., positions] for positions in self.slots.values()), *self._data)
        shape = (*v.shape[:-1], self.count)
        return [result if result.shape == shape else np.broadcast_to(result, shape) for result in results]

    def value(self, theta: Floats, v: Floats) -> Floats:
        return self.at([()], theta, v)[0]

    def slopes(self, weights: dict[Key, Any], symbols: Sequence[sp.Symbol], theta: Floats, v: Floats) -> list[Any]:
        """For each symbol and row, the derivative of a weighted sum of derivatives."""
        keys = [(*key, x) for key in weights for x in symbols if self.partial((*key, x)) is not sp.S.Zero]
        found: dict[sp.Symbol, Any] = dict.fromkeys(symbols, 0.0)
        for key, column in zip(keys, self.at(keys, theta, v), strict=True):
            found[key[-1]] = found[key[-1]] + weights[key[:-1]] * column
        return list(found.values())

    def gradient(self, weights: dict[Key, Any], theta: Floats, v: Floats) -> Floats:
        """The sums of those slopes in the parameters."""
        return np.array([np.sum(slope) for slope in self.slopes(weights, self.parameters, theta, v)])
