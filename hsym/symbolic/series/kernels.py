"""A log density taken apart, so that its constant part, which changes no verdict, need not be expanded."""

from __future__ import annotations

from dataclasses import dataclass

import sympy as sp

from hsym.symbolic.series.expansion import Expansion
from hsym.symbolic.series.stretches import Stretch
from hsym.symbolic.series.terms import Series
from hsym.symbolic.signs import signs_of
from hsym.symbolic.terms.polynomials import Constant, over
from hsym.symbolic.terms.reading import POSITIVE, Dependence

_FEWEST_COMPONENTS, _FEWEST_SHAPES = 4, 3
"""A mixture with fewer components, and fewer symbols that shape them, has few enough cases to be expanded whole."""


@dataclass(frozen=True)
class LogKernel:
    """The sum of the terms and of the logarithms of the factors."""

    terms: tuple[sp.Expr, ...]
    factors: tuple[sp.Expr, ...]

    @staticmethod
    def of(log_density: sp.Expr) -> LogKernel:
        summands = sp.Add.make_args(log_density)
        factors = (f for term in summands if isinstance(term, sp.log) for f in sp.Mul.make_args(term.args[0]))
        return LogKernel(tuple(term for term in summands if not isinstance(term, sp.log)), tuple(factors))

    def part(self, depends: Dependence, varying: bool = True) -> LogKernel:
        terms, factors = (tuple(e for e in row if depends[e] == varying) for row in (self.terms, self.factors))
        return LogKernel(terms, factors)

    @property
    def density(self) -> sp.Expr:
        return sp.Mul(*map(sp.exp, self.terms), *self.factors)

    def require_smooth(self, stretch: Stretch) -> None:
        for term in self.terms:
            stretch.require_smooth(term)
        for factor in self.factors:
            stretch.require_no_zeros(factor, ())

    def series(self, at: Expansion) -> Series:
        logs = (at.log_abs(factor, with_zeros=True) for factor in self.factors)
        return at.trim(sum([*logs, *map(at.series, self.terms)], Series({})))

    def slope(self, stretch: Stretch) -> Constant:
        ratios = (over(stretch.slope(factor), stretch.read(factor)) for factor in self.factors)
        return sum(map(stretch.slope, self.terms)) + sum(ratios)

    def components(self, stretch: Stretch) -> list[LogKernel]:
        """Kernels whose positive multiples add up to this one, if it is a large mixture."""
        for mixture in self.factors:
            terms = sp.Add.make_args(mixture)
            varying = (f for term in terms for f in sp.Mul.make_args(term) if stretch.depends[f])
            shapes = sp.Tuple(*varying).free_symbols - stretch.depends.variable.free_symbols if mixture.is_Add else ()
            is_large = len(terms) >= _FEWEST_COMPONENTS or len(shapes) >= _FEWEST_SHAPES
            if is_large and all(signs_of(term, stretch.facts) == POSITIVE for term in terms):
                others = [factor for factor in self.factors if factor is not mixture]
                return [LogKernel(self.terms, (*others, *sp.Mul.make_args(t))).part(stretch.depends) for t in terms]
        return []
