"""The limits of the unknowns, as numbers: declared bounds, and supports that the data and the parameters move."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import sympy as sp

from hsym.errors import Unable
from hsym.model.model import Loop, references
from hsym.numeric.optimise.chart import Chart
from hsym.numeric.sparse import Floats, Integers
from hsym.symbolic.derivatives import derivative
from hsym.symbolic.solving import roots
from hsym.symbolic.sums import depends_on, substitute
from hsym.theory.coordinates import Constraint
from hsym.theory.fit.rows import Layout, Rows

_NOTHING = np.zeros(0)


class Wall(NamedTuple):
    """An unknown stays above `level` where `side` is positive, and below it where that is negative."""

    unknown: sp.Expr
    level: sp.Expr
    side: sp.Expr
    loops: tuple[Loop, ...]


def as_wall(constraint: Constraint, unobservables: Sequence[sp.Expr], parameters: Sequence[sp.Expr]) -> Wall | None:
    """The constraint as a limit on its one unobservable, or else on its last parameter, if it can be solved for it."""
    condition = constraint.condition
    if not isinstance(condition, sp.Lt | sp.Le | sp.Gt | sp.Ge) or condition.has(sp.Sum):
        return None
    margin = condition.gts - condition.lts
    inner = [x for x in references(margin) if depends_on(x, *unobservables)]
    if len(inner) > 1:
        return None
    unknown = (inner or [x for x in parameters if margin.has(x)])[-1]
    slope = derivative(margin, unknown)
    if not slope.has(unknown):
        return Wall(unknown, -margin.xreplace({unknown: 0}) / slope, slope, constraint.loops)
    try:
        found = roots(margin, unknown)
    except Unable:
        return None
    if len(found) != 1 or found[0].condition is not sp.true:
        return None
    return Wall(unknown, found[0].value, substitute(slope, {unknown: found[0].value}), constraint.loops)


class Limits:
    """The walls around the unknowns of a layout."""

    def __init__(self, walls: Sequence[Wall], layout: Layout, parameters: Sequence[sp.Symbol]) -> None:
        self._size, self._count = layout.size, len(parameters)
        self._walls: list[tuple[Integers, Rows, Rows]] = []
        for unknown, level, side, loops in walls:
            if depends_on(unknown, *layout.symbols):
                rows = (Rows(part, loops, layout, parameters) for part in (level, side))
                self._walls.append((layout.positions(unknown, loops), next(rows), next(rows)))
        self.move = any(rows.expr.has(*parameters) for _, *pair in self._walls for rows in pair)
        self._chart: Chart | None = None

    def chart(self, theta: Floats) -> Chart:
        if self._chart is None or self.move:
            low, high = np.full(self._size, -np.inf), np.full(self._size, np.inf)
            for positions, level, side in self._walls:
                levels, sides = level.value(theta, _NOTHING), side.value(theta, _NOTHING)
                np.fmax.at(low, positions[sides > 0], levels[sides > 0])
                np.fmin.at(high, positions[sides < 0], levels[sides < 0])
            self._chart = Chart(low, high)
        return self._chart

    def gradient(self, theta: Floats, chart: Chart, on_low: Floats, on_high: Floats) -> Floats:
        """The gradient in the parameters of a weighted sum of the limits."""
        gradient = np.zeros(self._count)
        for ends, weights in ((chart.low, on_low.copy()), (chart.high, on_high.copy())) if self.move else ():
            for positions, level, _ in self._walls:
                binding = np.flatnonzero(level.value(theta, _NOTHING) == ends[positions])
                held, first = np.unique(positions[binding], return_index=True)
                slopes = level.at([(x,) for x in level.parameters], theta, _NOTHING)
                gradient += [slope[binding[first]] @ weights[held] for slope in slopes]
                weights[held] = 0
        return gradient


class Space:
    """Free coordinates for the parameters. Each one's limits may move with those before it."""

    def __init__(self, walls: Sequence[Wall], layout: Layout) -> None:
        alone = (Layout([axis], layout.values) for axis in layout.axes)
        self._limits = [Limits(walls, each, layout.symbols[:k]) for k, each in enumerate(alone)]
        self.is_coupled = any(limits.move for limits in self._limits)

    def place(self, w: Floats) -> tuple[Floats, Floats]:
        """The parameters, NaN where there is no room for one, and their Jacobian."""
        theta, jacobian = np.zeros(len(w)), np.zeros((len(w), len(w)))
        for k, limits in enumerate(self._limits):
            chart, own = limits.chart(theta[:k]), w[k : k + 1]
            if not chart.sides[0]:
                theta[k], jacobian[k, k] = w[k], 1.0
                continue
            theta[k] = chart.value(own)[0] if chart.low[0] < chart.high[0] else np.nan
            jacobian[k] = limits.gradient(theta[:k], chart, *chart.follows(own)) @ jacobian[:k]
            jacobian[k, k] = chart.slope(own)[0]
        return theta, jacobian

    def chart(self, theta: Floats) -> Chart:
        charts = [limits.chart(theta[:k]) for k, limits in enumerate(self._limits)]
        return Chart(np.array([chart.low[0] for chart in charts]), np.array([chart.high[0] for chart in charts]))
