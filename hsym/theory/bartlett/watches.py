"""One end, followed from order to order through all the cases."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import sympy as sp

from hsym.errors import Unable
from hsym.symbolic.reasoning.branching import Branch, Clause, TooManyCases, explore
from hsym.symbolic.reasoning.facts import Facts
from hsym.symbolic.reasoning.logic import ALWAYS, Condition, all_of, assuming, simplified
from hsym.symbolic.series.expansion import End, Expansion, with_enough_terms
from hsym.symbolic.series.stretches import Stretch
from hsym.symbolic.terms.polynomials import Atom, Constant, symbols_of
from hsym.theory.bartlett.bell import Term
from hsym.theory.bartlett.density import Subject
from hsym.theory.bartlett.local import Local, Share

LOOSE = "components of a mixture stay positive at an end"


class Total(NamedTuple):
    """The sum of the boundary terms, where all terms are integrable."""

    value: Constant = 0
    vanishing: bool = True
    """Whether f tends to 0 at every end."""
    obstacle: str = ""
    """Why the value, or the integrability, is not known."""

    @property
    def is_loose(self) -> bool:
        """Whether it holds the limit of a large mixture, which is known only to be positive."""
        return self.obstacle == LOOSE or any(symbol.running for symbol in symbols_of(self.value))

    def __add__(self, other: Total) -> Total:  # type: ignore[override]
        obstacle = self.obstacle or other.obstacle
        return Total(0 if obstacle else self.value + other.value, self.vanishing and other.vanishing, obstacle)


Totals = dict[Total, Condition]
_MOST_EXPANDED, _MOST_WAYS = 3, 2
"""The components of a small mixture, and the ways in which it can have a positive limit."""


class _Case(NamedTuple):
    clause: Clause
    facts: Facts
    local: Local | None = None
    share: Share = Share(ALWAYS)
    obstacle: str = ""

    @property
    def total(self) -> Total:
        return Total(self.share.boundary or 0, self.share.boundary is None, self.obstacle)


class Watch:
    """A case is dropped once a term is not integrable in it."""

    def __init__(self, subject: Subject, stretch: Stretch, end: End, facts: Facts) -> None:
        self.subject, self.stretch, self.end, self.facts = subject, stretch, end, facts
        self.cases = [_Case({}, facts)]
        self.culprit: Term | None = None

    def advance(self, order: int, wanted: Condition) -> Totals:
        """Cases outside `wanted` may be left out."""
        earlier = [case for case in self.cases if case.share.boundary is None or _meets(case.facts, wanted)]
        cases = [refined for case in earlier for refined in self._refined(case, order)]
        self.culprit = next((case.share.culprit for case in cases if case.share.culprit is not None), None)
        self.cases = [case for case in cases if case.share.integrable]
        totals: Totals = {}
        for case in self.cases:
            totals.setdefault(case.total, []).extend(all_of([[case.clause], case.share.integrable], self.facts))
        return totals

    def _refined(self, case: _Case, order: int) -> Iterator[_Case]:
        def examine(branch: Branch) -> tuple[Local, Share]:
            def attempt(precision: int) -> tuple[Local, Share]:
                if case.local and case.local.at.precision == precision:
                    local = case.local.under(branch)
                else:
                    local = Local(self.subject, Expansion(branch, self.subject.depends, self.end, precision))
                if precision > order + 1 and not local.is_zero and self.subject.is_flat(self.stretch, branch):
                    local.flatten()
                return local, local.share(order)

            return with_enough_terms(attempt, case.local.at.precision if case.local else 1)

        try:
            outcomes = [] if case.obstacle else explore(examine, case.facts, case.clause)
        except TooManyCases as unable:
            outcomes, case = [], _Case(case.clause, case.facts, obstacle=str(unable))
        if case.obstacle:
            yield case
        for outcome in outcomes:
            if isinstance(outcome.result, Unable):
                yield _Case(outcome.clause, outcome.facts, obstacle=str(outcome.result))
            else:
                yield _Case(outcome.clause, outcome.facts, *outcome.result)


def _meets(facts: Facts, condition: Condition) -> bool:
    return any(assuming(facts, clause) for clause in condition)


class MixtureWatch(Watch):
    """An end of a sum of many positive components, whose order of size would take too many cases to tell.

    By Jensen's inequality the mixture passes an end that each component passes by vanishing. If one component fails
    and none has a positive limit, then the largest fails too, and the mixture is like it. Where some have positive
    limits, a small mixture is expanded whole. In a large one they add up to a positive limit, and the higher orders are
    left undecided.
    """

    def __init__(self, subject: Subject, stretch: Stretch, end: End, facts: Facts, parts: list[Watch]) -> None:
        super().__init__(subject, stretch, end, facts)
        self._parts, self._positive = parts, Condition()

    def advance(self, order: int, wanted: Condition) -> Totals:
        shares = [part.advance(order, wanted) for part in self._parts]
        if not shares or (order == 1 and self._is_better_whole()):
            self._parts = []
            return super().advance(order, wanted)
        self.culprit = next((part.culprit for part in self._parts if part.culprit is not None), None)
        totals = {Total(): all_of((share.get(Total(), []) for share in shares), self.facts)}
        for total, where in (item for share in shares for item in share.items() if item[0].obstacle):
            totals.setdefault(total, []).extend(where)
        if order == 1:
            self._find_positive(shares)
        if len(self._parts) <= _MOST_EXPANDED and len(self._positive) <= _MOST_WAYS:
            culprit = self.culprit
            for total, where in super().advance(order, wanted).items():
                totals[total] = totals.get(total, []) + where
            self.culprit = self.culprit if culprit is None else culprit
        elif order > 1:
            totals[Total(obstacle=LOOSE)] = self._positive
        elif self._positive:
            limit = Atom.symbol(f"limit at {self.end}", sp.Dummy("f"), positive=True, running=True).to()
            upwards = next(case.local.orientation for part in self._parts for case in part.cases if case.local)
            totals[Total(limit * upwards, vanishing=False)] = self._positive
        return totals

    def _find_positive(self, shares: list[Totals]) -> None:
        """Where the mixture has a positive limit. Only there may it have to be expanded whole."""
        bounded = all_of((simplified(sum(share.values(), Condition()), self.facts) for share in shares), self.facts)
        limits = (where for share in shares for total, where in share.items() if not total.vanishing)
        self._positive = all_of([bounded, sum(limits, Condition())], self.facts)
        self.cases = [_Case(clause, facts) for clause in self._positive if (facts := assuming(self.facts, clause))]

    def _is_better_whole(self) -> bool:
        locals_ = [case.local for part in self._parts for case in part.cases if case.local]
        if any(local.at.phases for local in locals_) or len({local.orientation for local in locals_}) > 1:
            return True
        cases = [case for part in self._parts for case in part.cases]
        return all(not case.clause for case in cases) and any(case.share.boundary is not None for case in cases)


def watch(subject: Subject, stretch: Stretch, end: End, facts: Facts) -> Watch:
    parts = [Watch(replace(subject, kernel=part), stretch, end, facts) for part in subject.kernel.components(stretch)]
    return MixtureWatch(subject, stretch, end, facts, parts) if parts else Watch(subject, stretch, end, facts)
