"""The density and its scores at one end, on the stated scale.

All is expanded in the variable that the user wrote. For v = g(u), the density is f/|g′| and d/dv is (1/g′)·d/du,
so the inverse of g is never needed. Only log f is expanded; the scores come from differentiating its series.
"""

from __future__ import annotations

from copy import copy
from math import inf
from typing import NamedTuple

from hsym.errors import Unable
from hsym.symbolic.reasoning.branching import Branch
from hsym.symbolic.reasoning.logic import ALWAYS, Condition, all_of
from hsym.symbolic.series.expansion import Expansion, Vanishes
from hsym.symbolic.series.integrability import Weight
from hsym.symbolic.series.terms import Series
from hsym.symbolic.terms.factoring import in_lowest_terms
from hsym.symbolic.terms.functions import exp
from hsym.symbolic.terms.polynomials import Constant
from hsym.theory.bartlett.bell import Term, bell_polynomial, bell_terms
from hsym.theory.bartlett.density import Subject


class Share(NamedTuple):
    """What one end gives to the identity of one order."""

    integrable: Condition
    culprit: Term | None = None
    """The first term that may fail to be integrable."""
    boundary: Constant | None = None
    """±f⁽ᵏ⁻¹⁾ of the kernel, where the terms are integrable; None if f itself tends to 0."""


class Local:
    def __init__(self, subject: Subject, at: Expansion) -> None:
        self.at, self._proper = at, subject.normalised
        slope = at.derivative(at.series(subject.scale))
        self.orientation = at.sign(slope)
        """1 where v grows towards the end."""
        if not self.orientation:
            raise Unable("the scale is constant")
        self._step = at.power(slope, -1)
        try:
            self._log_weight = subject.kernel.series(at) + at.log_jacobian
            self._derivatives = [at.trim(self._log_weight - at.log(slope))]
        except Vanishes:
            self._derivatives = []

    @property
    def is_zero(self) -> bool:
        """Whether the density is zero all the way to the end."""
        return not self._derivatives

    def under(self, branch: Branch) -> Local:
        narrower = copy(self)
        narrower.at, narrower._derivatives = self.at.under(branch), list(self._derivatives)
        return narrower

    def flatten(self) -> None:
        """Take note that the density is constant."""
        self._derivatives[1:] = [Series({})]

    def log_derivative(self, order: int) -> Series:
        """log f, S, S′, … for the orders 0, 1, 2, …"""
        while len(self._derivatives) <= order:
            self._derivatives.append(self.at.trim(self.at.derivative(self._derivatives[-1]) * self._step))
        return self._derivatives[order]

    def share(self, order: int) -> Share:
        if self.is_zero:
            return Share(ALWAYS)
        at = self.at
        level = at.limit(self.log_derivative(0))
        if isinstance(level, float) and level != -inf:
            return Share([], bell_terms(1)[0])  # Without a finite limit, f has unbounded variation.
        integrable, culprit = self._integrable(order)
        # If f tends to 0 and f⁽ʲ⁾ does not, then f is like tʲ, and the (j + 1)-th power of S is not integrable.
        if isinstance(level, float):
            return Share(integrable, culprit)
        if not any(all(at.branch.test(*literal) for literal in clause.items()) for clause in integrable):
            return Share([], culprit)
        scores = [in_lowest_terms(at.finite_limit(self.log_derivative(j))) for j in range(1, order)]
        return Share(ALWAYS, None, exp(level) * bell_polynomial(scores) * self.orientation)

    def _integrable(self, order: int) -> tuple[Condition, Term | None]:
        weight, conditions, culprit = Weight(self.at, self._log_weight), list[Condition](), None
        for term in bell_terms(order) if self._proper or order > 1 else (*bell_terms(0), *bell_terms(1)):
            condition = weight.integrates([(self.log_derivative(j), power) for j, power in term])
            if condition != ALWAYS and condition not in conditions:
                conditions.append(condition)
                culprit = term if culprit is None else culprit
            if not condition:
                break
        return all_of(conditions, self.at.branch.facts), culprit
