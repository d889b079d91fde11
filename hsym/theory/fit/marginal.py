"""The marginal log-likelihood, to within `TOLERANCE` or not at all.

It is Laplace's formula where h is quadratic in v, or else a closed form, or else a quadrature whose rule is refined
until two in a row agree. The rules of `quadrature` need a single mode; those of `covering` and `kinks` do not.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from itertools import pairwise

import numpy as np

from hsym.errors import Unable
from hsym.numeric.sparse import Floats
from hsym.theory.fit import laplace
from hsym.theory.fit.closed_form import ClosedForm, find_closed_form
from hsym.theory.fit.covering import build_covering_rules
from hsym.theory.fit.elimination import ForestGrid, TreeGrid
from hsym.theory.fit.kinks import build_piecewise_rules
from hsym.theory.fit.modes import Climber, Mode
from hsym.theory.fit.quadrature import Quadrature, build_chain_rules, build_tree_rules
from hsym.theory.fit.search import Peak, Search, restart
from hsym.theory.fit.surface import Surface

TOLERANCE = 1e-6
"""The most by which the last two rules may differ, for a hundred groups or fewer. The better rule is the one used."""
_AIM = 1e-8
_FEWEST_RULES, _MAX_FIRST_LEVEL = 3, 8
_MOST_NESTED = 3
"""Beyond so many nested sums, the recursions along a chain are the cheaper way."""


class Marginal:
    def __init__(self, surface: Surface) -> None:
        self.surface = surface
        self.is_laplace = surface.is_gaussian
        self.climber = Climber(surface, as_density=True)

    @cached_property
    def _formula(self) -> ClosedForm | None:
        return find_closed_form(self.surface, _AIM * self._tolerance_factor)

    def value(self, theta: Floats) -> float:
        if self.is_laplace:
            return laplace.first_order(self.surface, self._mode(theta))[0]
        if self._formula:
            return self._formula.evaluate(theta)[0]
        mode = self._mode(theta)
        return self._accurate(mode).value(mode)

    def maximise(self, start: Floats | None, run: Callable[[Search, Floats | None], Peak]) -> Peak:
        """The rule is chosen where the search starts, and chosen again where it ends."""
        if self._formula:
            peak = run(Search(self.surface, self._formula.evaluate_lower_bound), start)
            if self._formula.is_accurate(peak.theta):
                return peak
            return run(Search(self.surface, self._formula.evaluate), restart(peak))
        mode = self.climber(
            self.surface.space.place(np.zeros(len(self.surface.parameters)) if start is None else start)[0]
        )
        quadrature = self._select_first_rule(mode)
        used = []
        while True:
            peak = run(Search.at_modes(self.climber, quadrature), start)
            used.append(quadrature)
            # A rule that is too coarse can be the cause of a failure, so it is checked after one too.
            mode = self._mode(peak.theta) if peak.found else self.climber(peak.theta)
            if mode is None:
                return peak
            needed = self._accurate(mode)
            if needed is quadrature or self._is_within_tolerance(quadrature.value(mode), needed.value(mode)):
                return peak
            if not peak.found and needed.node_count <= quadrature.node_count:
                return peak
            if used.count(needed) > 1:
                raise _infeasible("the maximum moves with each change of the rule")
            quadrature, start = needed, restart(peak) if peak.found else start

    def _mode(self, theta: Floats) -> Mode:
        if mode := self.climber(theta):
            return mode
        raise Unable("the joint density has no maximum in the unobservables at these parameter values")

    @cached_property
    def _unimodal_rules(self) -> list[Quadrature]:
        grid = self.climber.plan.grid
        if isinstance(grid, ForestGrid) and self.surface.pattern.tree[1].max() >= _MOST_NESTED:
            return list(build_chain_rules(grid))
        return list(build_tree_rules(TreeGrid(self.surface)))

    @cached_property
    def _general_rules(self) -> list[Quadrature]:
        build_rules = build_piecewise_rules if self.surface.has_kinks else build_covering_rules
        return list(build_rules(self.climber.plan.grid))

    def _list_rules(self, mode: Mode | None) -> list[list[Quadrature]]:
        """Return the sequences of ever finer rules that apply at `mode`, the cheapest first."""
        surface, plan = self.surface, self.climber.plan
        is_smooth = not surface.has_kinks and not surface.is_count.any()
        is_small_tree = plan.is_linked and not isinstance(plan.grid, ForestGrid)
        if self.climber.is_unimodal or (is_smooth and is_small_tree and (not mode or len(mode.peaks.locations) == 1)):
            sequences = [self._unimodal_rules, self._general_rules]
        else:
            sequences = [self._general_rules]
        if sequences := [rules for rules in sequences if len(rules) >= _FEWEST_RULES or any(r.is_exact for r in rules)]:
            return sequences
        raise _infeasible("too many unobservables depend on one another")

    @property
    def _tolerance_factor(self) -> float:
        return max(1, self.surface.group_count / 100)

    def _is_within_tolerance(self, first: float, second: float) -> bool:
        return abs(first - second) / self._tolerance_factor < _AIM + 1e-14 * abs(second)

    def _select_rule(self, mode: Mode) -> tuple[Quadrature, float]:
        """Return the first rule that agrees with the one before it, or else the best last one; and their difference."""
        results = []
        for rules in self._list_rules(mode):
            if rules[0].is_exact:
                return rules[0], 0.0
            for (_, coarse), (quadrature, fine) in pairwise((rule, rule.value(mode)) for rule in rules):
                difference = np.fmin(abs(fine - coarse) / self._tolerance_factor, np.inf)
                if self._is_within_tolerance(coarse, fine):
                    return quadrature, 0.0
            results.append((quadrature, float(difference)))
        return min(results, key=lambda result: result[1])

    def _select_first_rule(self, mode: Mode | None) -> Quadrature:
        """Return the rule for a search that starts at `mode`. A poor start is no reason to pay for the finest."""
        rules = self._list_rules(mode)[0][:_MAX_FIRST_LEVEL]
        if mode is not None and len(rules) > 1:
            for (_, coarse), (quadrature, fine) in pairwise((rule, rule.value(mode)) for rule in rules):
                if self._is_within_tolerance(coarse, fine):
                    return quadrature
        return rules[-1]

    def _accurate(self, mode: Mode) -> Quadrature:
        quadrature, difference = self._select_rule(mode)
        if not difference < TOLERANCE:
            raise _infeasible(f"the two finest affordable rules still differ by {difference:.0e}")
        return quadrature


def _infeasible(cause: str) -> Unable:
    return Unable(
        f"the integral over the unobservables cannot be taken accurately, as {cause}; try laplace or laplace2"
    )
