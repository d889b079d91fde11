"""Which terms are the largest, in one case. Methods say whether they may split it."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from fractions import Fraction
from math import inf, nan
from typing import NamedTuple

from hsym.errors import Unable
from hsym.symbolic.reasoning.branching import Branch
from hsym.symbolic.reasoning.ladder import signs_of_sum
from hsym.symbolic.series.terms import Series, logarithm, ratio
from hsym.symbolic.terms.functions import PI, derivative, substitute
from hsym.symbolic.terms.polynomials import Atom, Constant, Monomial, Poly, Terms, symbols_of
from hsym.symbolic.terms.reading import NEGATIVE, POSITIVE, ZERO

_ANGLES = (0, PI * Fraction(1, 2), PI, PI * Fraction(-1, 2), PI * Fraction(1, 6), 1, Fraction(17, 7), -5)


class Imprecise(Exception):
    """The answer lies in the remainder, so more terms are needed."""


class Lead(NamedTuple):
    monomial: Monomial
    coefficient: Constant
    rest: Series
    """The smaller terms."""


class Parts(NamedTuple):
    large: Terms
    constant: Constant
    small: Series


def phases_in(value: Constant) -> list[Atom]:
    return sorted(symbol for symbol in symbols_of(value) if symbol.running) if isinstance(value, Poly) else []


class Comparing:
    def __init__(self, branch: Branch) -> None:
        self.branch = branch

    def growth(self, monomial: Monomial) -> int:
        """The signs that its logarithm may have in the end: NEGATIVE if it tends to 0. It never splits."""
        signs_of = self.branch.facts.signs
        if monomial and monomial[-1][0].depth is None:
            return self.dominant_signs([(g.logarithm, signs_of(exponent)) for g, exponent in monomial])
        found = 0
        for _, exponent in monomial:
            signs = signs_of(exponent)
            if not signs & ZERO:
                return found | signs
            found |= signs & ~ZERO
        return found | ZERO

    def dominant_signs(self, terms: list[tuple[Monomial, int]]) -> int:
        """The signs that a sum may have in the end, from those of its coefficients. It never splits."""
        sure = [monomial for monomial, signs in terms if not signs & ZERO]
        return signs_of_sum(
            signs for m, signs in terms if not any(s is not m and self.growth(ratio(m, s)) == NEGATIVE for s in sure)
        )

    def is_within(self, monomial: Monomial, bound: Monomial) -> bool:
        return not self.growth(ratio(monomial, bound)) & POSITIVE

    def largest(self, monomials: Iterable[Monomial]) -> tuple[Monomial, ...]:
        """Those that no other is known to bound."""
        kept: list[Monomial] = []
        for monomial in monomials:
            if not any(self.is_within(monomial, other) for other in kept):
                kept = [other for other in kept if not self.is_within(other, monomial)] + [monomial]
        return tuple(kept)

    def trim(self, series: Series) -> Series:
        """Without the terms that the remainder is known to swallow."""
        if not series.errors:
            return series
        errors = self.largest(series.errors)
        return Series({m: c for m, c in series.terms.items() if not any(self.is_within(m, e) for e in errors)}, errors)

    def compare(self, monomial: Monomial) -> int:
        """-1 if it tends to 0, 1 if to infinity, and 0 if it is 1. This and the methods below may split."""
        known = {NEGATIVE: -1, ZERO: 0, POSITIVE: 1}.get(self.growth(monomial))
        return self.sign(Series(logarithm(monomial))) if known is None else known

    def sign(self, series: Series) -> int:
        lead = self.lead(series)
        return self.branch.sign(lead.coefficient) if lead else 0

    def lead(self, series: Series) -> Lead | None:
        """None for a series that is exactly zero."""
        terms = {m: c for m, c in series.terms.items() if self.branch.facts.reduce(c)}
        while terms:
            best, *rivals = self.largest(terms)
            for rival in rivals:
                best = rival if self.compare(ratio(rival, best)) > 0 else best
            if any(self.compare(ratio(error, best)) >= 0 for error in series.errors):
                raise Imprecise
            coefficient = sum(terms.pop(m) for m in list(terms) if m is best or self.compare(ratio(m, best)) == 0)
            if not self.is_zero(coefficient):
                return Lead(best, coefficient, Series(terms, series.errors))
        if series.errors:
            raise Imprecise
        return None

    def is_zero(self, coefficient: Constant) -> bool:
        """For every value of its phases."""
        signs = self.branch.facts.signs
        if not signs(coefficient) & ZERO or not phases_in(coefficient):
            return self.branch.test(coefficient, ZERO)
        samples = self._samples(coefficient)
        if any(not signs(sample) & ZERO for sample in samples) or not all(self.branch.test(s, ZERO) for s in samples):
            return False
        return self.branch.test(coefficient, ZERO)

    def _samples(self, coefficient: Constant) -> list[Constant]:
        phases = list(enumerate(phases_in(coefficient), 1))
        samples = []
        for angle in _ANGLES:
            with suppress(Unable):  # A pole says nothing.
                samples.append(substitute(coefficient, {phase: angle * n for n, phase in phases}))
        return samples

    def parts(self, series: Series) -> Parts:
        if any(self.compare(error) >= 0 for error in series.errors):
            raise Imprecise
        groups: dict[int, Terms] = {-1: {}, 0: {}, 1: {}}
        for monomial, coefficient in series.terms.items():
            groups[self.compare(monomial)][monomial] = coefficient
        return Parts(groups[1], sum(groups[0].values()), Series(groups[-1], series.errors))

    def approach(self, series: Series) -> tuple[Constant | float, Series]:
        """±inf; or nan for an unbounded swing; or the part that does not shrink, and the part that does."""
        unbounded = Series({m: c for m, c in series.terms.items() if self.growth(m) & POSITIVE})
        lead = self.lead(unbounded)
        if lead is None or self.compare(lead.monomial) <= 0:
            _, constant, small = self.parts(series)
            return constant, small
        if any(self.compare(ratio(error, lead.monomial)) >= 0 for error in series.errors):
            raise Imprecise
        if phases_in(lead.coefficient):
            seen = set(map(self.branch.facts.signs, self._samples(lead.coefficient)))
            if {NEGATIVE, POSITIVE} <= seen:
                return nan, series
        return inf * self.branch.sign(lead.coefficient), series

    def limit(self, series: Series) -> Constant | float:
        """nan where there is none."""
        value = self.approach(series)[0]
        if isinstance(value, Poly) and (phases := phases_in(value)):
            if all(self.is_zero(derivative(value, phase)) for phase in phases):
                return self._samples(value)[0]
            return nan
        return value

    def finite_limit(self, series: Series) -> Constant:
        value = self.limit(series)
        if isinstance(value, float):
            raise Unable("a quantity has no finite limit")
        return value
