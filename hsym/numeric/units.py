"""A model at given sizes, written out: one law for each unit, and a plain symbol for each unobservable."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import sympy as sp

from hsym.errors import Unable
from hsym.model.functions import MaxOver, MinOver
from hsym.model.model import Bounds, Censoring, Law, Loop, Model, indices_of, name_of
from hsym.model.values import Values
from hsym.numeric.evaluate import evaluate

MOST_UNITS = 600
_COMBINED = {sp.Sum: sp.Add, MaxOver: sp.Max, MinOver: sp.Min}
Indices = dict[sp.Expr, sp.Expr]


class Units:
    def __init__(self, model: Model, laws: Sequence[Law], point: Values, most: int = MOST_UNITS) -> None:
        """Each loop is cut after `most` values."""
        self.model, self.point = model, point
        units = []
        for law in laws:
            for at in self._runs(law.loops, most, {}):
                units.append((law, at))
                if len(units) >= MOST_UNITS:
                    raise Unable("there are too many units for the numeric check to write out")
        latent = [self._numbered(x, at) for law, at in units if law.role == "latent" for x in law.variables]
        self.symbols = {x: sp.Symbol(f"{x} ", real=True) for x in sorted(latent, key=self._place)}
        """For each element such as u[2], in the order of a Hessian's rows. No user's name ends in a space."""
        self.laws = [self._law(law, at) for law, at in units]

    def on_scale(self, x: sp.Expr) -> sp.Expr:
        """An element or a parameter on its stated scale."""
        scale = self.model.scale_of(x)
        return self.written(scale.forward[scale.old.index(x)] if scale else x, {})

    def written(self, expr: sp.Basic, at: Indices) -> sp.Basic:
        if isinstance(expr, sp.Symbol | sp.Indexed):
            element = self._numbered(expr, at)
            return self.symbols.get(element, element)
        if type(expr) in _COMBINED and not expr.has(sp.oo, -sp.oo):
            runs = self._runs([Loop(*limit) for limit in reversed(expr.limits)], 10 * MOST_UNITS, at)
            return _COMBINED[type(expr)](*(self.written(expr.function, each) for each in runs))
        arguments = tuple(self.written(argument, at) for argument in expr.args)
        if arguments == expr.args:
            return expr
        return (
            expr.func(*arguments, evaluate=False) if isinstance(expr, sp.Function | sp.Rel) else expr.func(*arguments)
        )

    def _place(self, x: sp.Expr) -> tuple:
        laws = self.model.laws_of(x)
        coordinate = list(map(name_of, laws[0].variables)).index(name_of(x))
        return min(law.place.start if law.place else 0 for law in laws), coordinate, tuple(map(int, indices_of(x)))

    def _whole(self, expr: sp.Expr, at: Indices) -> int:
        expr = expr.xreplace(at)
        return int(expr) if expr.is_Integer else round(evaluate(expr, self.point))

    def _numbered(self, x: sp.Expr, at: Indices) -> sp.Expr:
        return x.base[tuple(self._whole(index, at) for index in x.indices)] if x.is_Indexed else at.get(x, x)

    def _runs(self, loops: Sequence[Loop], most: int, at: Indices) -> Iterator[Indices]:
        if not loops:
            yield at
            return
        low, high = (self._whole(end, at) for end in loops[0][1:])
        for k in range(low, min(high + 1, low + most)):
            yield from self._runs(loops[1:], most, at | {loops[0].symbol: sp.Integer(k)})

    def _law(self, law: Law, at: Indices) -> Law:
        cut = law.censoring
        return replace(
            law,
            variables=tuple(self.written(x, at) for x in law.variables),
            log_density=self.written(law.log_density, at),
            bounds=tuple(Bounds(*(self.written(end, at) for end in bounds)) for bounds in law.bounds),
            region=self.written(law.region, at),
            requires=tuple(self.written(need, at) for need in law.requires),
            censoring=cut and Censoring(self.written(cut.limit, at), self.written(cut.event, at)),
            loops=(),
        )
