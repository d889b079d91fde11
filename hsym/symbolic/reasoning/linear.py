"""The range of a sum under linear constraints, by Fourier–Motzkin elimination with each monomial as a variable."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from fractions import Fraction
from itertools import islice
from math import inf
from typing import Any

from hsym.symbolic.reasoning.intervals import Interval
from hsym.symbolic.terms.polynomials import Monomial, Poly, Terms, add_terms
from hsym.symbolic.terms.reading import NEGATIVE, POSITIVE, ZERO

Row = tuple[Terms, bool]
"""A sum that is not negative, and whether it may be zero."""
_GOAL: Monomial = (("goal", 1),)
_MOST_ROWS = 300


def linear_range(goal: Poly, relations: Mapping[Poly, int], bounds: Callable[[Monomial], Interval]) -> Interval:
    variables = dict.fromkeys(monomial for monomial in goal.terms if monomial)
    waiting, rows = dict(relations), _rows(add_terms(goal.terms, {_GOAL: -1}), ZERO)
    while linked := [relation for relation in waiting if not variables.keys().isdisjoint(relation.terms)]:
        for relation in linked:
            variables |= dict.fromkeys(monomial for monomial in relation.terms if monomial)
            rows += _rows(relation.terms, waiting.pop(relation))
    if len(waiting) == len(relations):
        return Interval()
    for variable in variables:
        low, high, has_low, has_high = bounds(variable)
        rows += [({variable: 1, (): -low}, has_low)] if low > -inf else []
        rows += [({variable: -1, (): high}, has_high)] if high < inf else []
    while variables:
        variable = min(variables, key=lambda each: sum(each in terms for terms, _ in rows))
        del variables[variable]
        rows = list(islice(_eliminated(rows, variable), _MOST_ROWS))
    found = Interval()
    for terms, weak in rows:
        if slope := terms.get(_GOAL):
            side = POSITIVE if slope > 0 else NEGATIVE
            found = found.meet(Interval.beside(Fraction(-terms.get((), 0), slope), side | ZERO * weak))
    return found


def _rows(terms: Terms, signs: int) -> list[Row]:
    sides = [side for side, opposite in ((1, NEGATIVE), (-1, POSITIVE)) if not signs & opposite]
    return [(_scaled(terms, side), bool(signs & ZERO)) for side in sides]


def _scaled(terms: Terms, factor: Any) -> Terms:
    return terms if factor == 1 else {monomial: coefficient * factor for monomial, coefficient in terms.items()}


def _eliminated(rows: list[Row], variable: Monomial) -> Iterator[Row]:
    below = [row for row in rows if row[0].get(variable, 0) > 0]
    above = [row for row in rows if row[0].get(variable, 0) < 0]
    joined = (
        (add_terms(_scaled(lower, -upper[variable]), _scaled(upper, lower[variable])), weak and also_weak)
        for lower, weak in below
        for upper, also_weak in above
    )
    yield from (row for row in rows if variable not in row[0])
    yield from (row for row in joined if row[0].keys() - {()})
