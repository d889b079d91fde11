"""One element of one unobservable, followed along each of its scales while all else is held still."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import sympy as sp

from hsym.model.model import Law, Scale, indices_of, name_of
from hsym.model.values import Values
from hsym.numeric.evaluate import evaluate, vectorised
from hsym.numeric.grids import Array, Grid
from hsym.symbolic.derivatives import derivative
from hsym.symbolic.sums import substitute

_NODES = 801


class Trace(NamedTuple):
    """A log density, up to a constant, at ascending points of one scale."""

    label: sp.Expr
    name: sp.Expr
    x: Array
    height: Array


@dataclass(frozen=True)
class Section:
    law: Law
    point: Values

    def first(self, expr: sp.Expr) -> sp.Expr:
        """With each loop of the law at its start."""
        for loop in reversed(self.law.loops):
            expr = substitute(expr, {loop.symbol: loop.low})
        return expr

    @property
    def element(self) -> sp.Expr:
        return self.first(self.law.variable)

    def function(self, expr: sp.Expr) -> Callable[[Array], Array]:
        """An expression as a function of the element alone, also where that stands inside a sum."""
        element = self.element
        if not indices_of(element):
            plain = vectorised(expr, [element], self.point)
            return lambda u: np.broadcast_to(plain(u), np.shape(u))
        column, function = self.point.columns[name_of(element)], vectorised(expr, [element.base], self.point)
        position = column.position(*(round(evaluate(index, self.point)) for index in indices_of(element)))

        def along(u: Array) -> Array:
            elements = np.tile(column.values.astype(float), (*np.shape(u), 1))
            elements[..., position] = u
            return np.broadcast_to(function(elements), np.shape(u))

        return along

    def traces(self, log_density: sp.Expr, scales: Sequence[Scale]) -> list[Trace]:
        """On the declared scale and then on the others, at points that crowd where the mass is."""
        function = self.function(log_density)
        low, high = (np.array(evaluate(self.first(end), self.point)) for end in self.law.bounds[0])
        u = Grid.covering(function, low, high, _NODES).points
        height = function(u)
        traces = [Trace(self.element, self.element, u, height)]
        for scale in (scale.at(indices_of(self.element)) for scale in scales):
            x, slope = (self.function(g)(u) for g in (scale.forward[0], derivative(scale.forward[0], self.element)))
            label = sp.Eq(scale.new[0], scale.forward[0], evaluate=False)
            traces.append(Trace(label, scale.new[0], x, height - np.log(np.abs(slope))))
        return list(map(_ascending, traces))


def _ascending(trace: Trace) -> Trace:
    usable = np.isfinite(trace.x) & (trace.height < np.inf)
    x, places = np.unique(trace.x[usable], return_index=True)
    return trace._replace(x=x, height=trace.height[usable][places])
