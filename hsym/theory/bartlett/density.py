"""The question: a density, its support and the scale on which it is judged."""

from __future__ import annotations

from dataclasses import dataclass

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.model.model import Bounds
from hsym.symbolic.reasoning.branching import Branch
from hsym.symbolic.series.kernels import LogKernel
from hsym.symbolic.series.stretches import Stretch
from hsym.symbolic.terms.factoring import factorise
from hsym.symbolic.terms.functions import derivative
from hsym.symbolic.terms.reading import Dependence


@dataclass(frozen=True)
class Density:
    """Every other symbol is a parameter, a parent too."""

    log_density: sp.Expr
    """Of the variable itself, without the scale's Jacobian."""
    variable: sp.Expr
    bounds: Bounds
    scale: sp.Expr | None = None
    """The new coordinate as a one-to-one function of the variable."""
    given: tuple[Boolean, ...] = ()
    normalised: bool = True


@dataclass(frozen=True)
class Subject:
    """A density, prepared for expansion. The kernel leaves out the factor that is free of the variable."""

    kernel: LogKernel
    depends: Dependence
    scale: sp.Expr
    normalised: bool

    @staticmethod
    def of(density: Density) -> Subject:
        depends, scale = Dependence(density.variable), density.variable if density.scale is None else density.scale
        return Subject(LogKernel.of(density.log_density).part(depends), depends, scale, density.normalised)

    def stretches(self, bounds: Bounds, branch: Branch) -> list[Stretch]:
        """From left to right, the parts of the support on which the density and the scale are smooth."""
        return [piece for piece, _ in Stretch.over(branch, self.depends, bounds).pieces(self._require_smooth)]

    def _require_smooth(self, stretch: Stretch) -> None:
        self.kernel.require_smooth(stretch)
        if self.scale != self.depends.variable:
            stretch.sign(stretch.slope(self.scale))

    def is_flat(self, stretch: Stretch, branch: Branch) -> bool:
        """Whether the density is constant on the stated scale, which no number of terms of a series can show."""

        def has_no_score(piece: Stretch) -> bool:
            slope = piece.slope(self.scale)
            return not factorise(self.kernel.slope(piece) * slope - derivative(slope, piece.symbol))[0]

        return all(flat for _, flat in Stretch(branch, self.depends, stretch.low, stretch.high).pieces(has_no_score))
