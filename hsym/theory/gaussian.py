"""When h is quadratic in the unobservables: Laplace's formula is exact, and the gap is log det(D / 2 pi) / 2."""

from __future__ import annotations

import sympy as sp

from hsym.errors import Unable
from hsym.model.model import Bounds
from hsym.symbolic.abbreviations import Abbreviations
from hsym.symbolic.algebra import shortest
from hsym.symbolic.blocks import Blocks
from hsym.symbolic.conditions import tidy
from hsym.symbolic.gradients import gradient, hessian
from hsym.symbolic.peaks import has_kink
from hsym.symbolic.sums import depends_on, fresh_index, substitute, total
from hsym.symbolic.tridiagonal import Tridiagonal, along
from hsym.theory.hlikelihood import HLikelihood
from hsym.theory.results import Definition, Estimator, Result


def precision(h: HLikelihood) -> Blocks | None:
    """D, the negated Hessian in the unobservables, if it is constant and they range over the whole line."""
    symbols = [x for x, _ in h.unobservables]
    limits = sp.Tuple(*(each.condition for each in h.constraints))
    if h.counts or any(h.bounds[x] != Bounds() for x in symbols):
        return None
    if depends_on(limits, *symbols) or has_kink(h.value, *symbols):
        return None
    matrix = hessian(-h.value, h.unobservables).map(shortest)
    return None if any(depends_on(entry.value, *symbols) for entry in matrix.entries) else matrix


class Chain:
    """A Gaussian chain, solved through its tridiagonal precision."""

    def __init__(self, h: HLikelihood, matrix: Blocks | None) -> None:
        if matrix is None or len(matrix.axes) != 1:
            raise Unable("the unobservables are not one Gaussian chain")
        names = Abbreviations(h.model.symbols)
        self.h, self.axis, self.core = h, matrix.axes[0], Tridiagonal(matrix.entries, matrix.axes[0], names)
        self.condition = tidy(self.core.condition, h.given)
        self.where = tuple(Definition(*pair) for pair in names.definitions)

    def gap(self) -> Result:
        value = (sp.log(self.core.determinant) - self.core.loop.size * sp.log(2 * sp.pi)) / 2
        return Result(value, condition=self.condition, where=self.where)

    def mode(self) -> Estimator:
        """The inverse of D, applied to the slope of h at 0."""
        x, loop = self.axis.symbol, self.core.loop
        slopes = gradient(self.h.value, [self.axis]).map(lambda value: substitute(value, {x: sp.S.Zero}))
        slope = along([(entry.row, entry) for entry in slopes.entries], self.axis)
        k = fresh_index(loop.symbol, slope)
        mode = total(self.core.inverse(loop.symbol, k) * substitute(slope, {loop.symbol: k}), [loop._replace(symbol=k)])
        declared = {old: substitute(value, {x: mode}) for old, value in self.h.inverse.items() if depends_on(value, x)}
        return Estimator({x: mode, **declared}, condition=self.condition, where=self.where, maximum="global")
