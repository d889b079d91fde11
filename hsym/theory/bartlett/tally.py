"""Order by order, the sum of the boundary terms over all the ends."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple, TypeAlias

import sympy as sp

from hsym.errors import Unable
from hsym.symbolic.reasoning.branching import explore
from hsym.symbolic.reasoning.facts import Facts
from hsym.symbolic.reasoning.logic import Condition, all_of, hull
from hsym.symbolic.series.expansion import End
from hsym.symbolic.series.kernels import LogKernel
from hsym.symbolic.series.stretches import Stretch
from hsym.symbolic.terms.writing import to_sympy
from hsym.theory.bartlett.bell import Term
from hsym.theory.bartlett.density import Density, Subject
from hsym.theory.bartlett.watches import LOOSE, Total, Totals, Watch, watch

Site: TypeAlias = End | sp.Expr
"""An end, or a factor that stands for all of its zeros."""


class Remark(NamedTuple):
    """What stood out at one site."""

    site: Site
    culprit: Term | None
    totals: Totals


class Tally:
    """All the ends, in each arrangement of the break points."""

    def __init__(self, density: Density, facts: Facts) -> None:
        self.facts, self.remarks, subject = facts, list[Remark](), Subject.of(density)
        self._arrangements: list[tuple[Totals, list[tuple[Site, Watch]]]] = []
        for outcome in explore(partial(subject.stretches, density.bounds), facts):
            if isinstance(outcome.result, Unable):
                self._arrangements.append(({Total(obstacle=str(outcome.result)): [outcome.clause]}, []))
            else:
                watches = [pair for stretch in outcome.result for pair in _watches(subject, stretch, outcome.facts)]
                self._arrangements.append(({Total(): [outcome.clause]}, watches))

    @property
    def is_smooth(self) -> bool:
        return all(len(watches) == 2 for _, watches in self._arrangements)

    def advance(self, order: int, wanted: Condition) -> list[tuple[Total, Condition]]:
        """Where no total is listed, some term of this order or a lower one is not integrable."""
        found, self.remarks, alive = list[tuple[Total, Condition]](), [], []
        for arrangement in self._arrangements:
            totals, watches = arrangement
            for site, each in watches:
                if totals:
                    shares = each.advance(order, wanted)
                    self.remarks.append(Remark(site, each.culprit, shares))
                    totals = self._added(totals, shares)
            found += totals.items()
            alive += [arrangement] * bool(totals)
        self._arrangements = alive
        return found

    def _added(self, totals: Totals, shares: Totals) -> Totals:
        sums: Totals = {}
        for total, where in totals.items():
            for share, also_where in shares.items():
                if total.is_loose and share.is_loose:
                    # One clause that covers all the pairs of components, which are too many to list.
                    both = all_of([hull(where), hull(also_where)], self.facts)
                    sums.setdefault(Total(vanishing=False, obstacle=LOOSE), []).extend(both)
                elif both := all_of([where, also_where], self.facts):
                    sums.setdefault(total + share, []).extend(both)
        return sums


def _watches(subject: Subject, stretch: Stretch, facts: Facts) -> Iterator[tuple[Site, Watch]]:
    for end in stretch.ends:
        yield end, watch(subject, stretch, end, facts)
    # A power of the distance stands in for the density next to each zero that cannot be listed.
    for factor, order in stretch.unlisted.items():
        variable = subject.depends.variable
        power = LogKernel((to_sympy(order) * sp.log(variable, evaluate=False),), ())
        for side in (-1, 1):
            yield to_sympy(factor), Watch(Subject(power, subject.depends, variable, True), stretch, End(0, side), facts)
