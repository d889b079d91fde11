"""Whether a product is integrable at an end, by Bertrand's test on its logarithm.

A positive h is integrable at infinity exactly when log h + log x + log log x + … tends to −∞, where the list goes
one level deeper than h does. A periodic coefficient that is not zero throughout changes nothing.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from itertools import product

from hsym.symbolic.reasoning.logic import ALWAYS, Condition, all_of, has_sign
from hsym.symbolic.series.comparing import Comparing, phases_in
from hsym.symbolic.series.terms import Series, deepest, depth_of, level, logarithm
from hsym.symbolic.terms.polynomials import Monomial, Rational, raised, times
from hsym.symbolic.terms.reading import ANY_SIGN, NEGATIVE, POSITIVE, ZERO


class Weight:
    """A positive function of x, given by its logarithm, against which products of series are integrated."""

    def __init__(self, at: Comparing, log_weight: Series) -> None:
        self.at = at
        terms = {monomial: c for monomial, c in log_weight.terms.items() if at.growth(monomial) & POSITIVE}
        self._unbounded = Series(terms, tuple(error for error in log_weight.errors if at.growth(error) & POSITIVE))
        self._sure: dict[Monomial, bool] = {}
        self._exact: dict[Monomial, Condition] = {}

    def integrates(self, factors: Sequence[tuple[Series, Rational]]) -> Condition:
        """Where the product of these positive powers is integrable. Bounds are tried first, as they split no case."""
        bounds = [[raised(m, power) for m in self.at.largest(series.monomials)] for series, power in factors]
        if all(self._surely_integrates(reduce(times, choice, ())) for choice in product(*bounds)):
            return ALWAYS
        size: Monomial = ()
        for series, power in factors:
            if (lead := self.at.lead(series)) is None:
                return ALWAYS
            size = times(size, raised(lead.monomial, power))
        if size not in self._exact:
            self._exact[size] = self._tends_to_minus_infinity(self._bertrand(size))
        return self._exact[size]

    def _bertrand(self, size: Monomial) -> Series:
        series = self._unbounded + Series(logarithm(size))
        depth = max(map(deepest, series.monomials), default=1)
        return series + Series({level(n): 1 for n in range(1, depth + 2)})

    def _surely_integrates(self, size: Monomial) -> bool:
        if size not in self._sure:
            series, signs = self._bertrand(size), self.at.branch.facts.signs
            terms = [(m, signs(c)) for m, c in series.terms.items()] + [(error, ANY_SIGN) for error in series.errors]
            self._sure[size] = self.at.dominant_signs(terms) == NEGATIVE
        return self._sure[size]

    def _tends_to_minus_infinity(self, series: Series) -> Condition:
        if series.errors or not all(depth_of(m) and not phases_in(c) for m, c in series.terms.items()):
            return ALWAYS if self.at.sign(series) < 0 else []
        facts, condition = self.at.branch.facts, Condition()
        for _, coefficient in sorted(series.terms.items(), reverse=True):
            tied = all_of([has_sign(coefficient, ZERO, facts), condition], facts) if condition else []
            condition = has_sign(coefficient, NEGATIVE, facts) + tied
        return condition
