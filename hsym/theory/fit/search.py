"""One criterion maximised over the parameters: the plan for the numeric maximiser, and its result in parameters."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import sympy as sp

from hsym.numeric.optimise.ascent import Manner, Outcome, Summit
from hsym.numeric.optimise.curvature import Point
from hsym.numeric.optimise.maximizer import MaximizerPlan, find_maxima
from hsym.numeric.sparse import Floats
from hsym.theory.fit.concavity import is_jointly_concave
from hsym.theory.fit.laplace import Criterion, first_order
from hsym.theory.fit.modes import Climber
from hsym.theory.fit.starts import StartGenerator
from hsym.theory.fit.surface import Surface

_WORK_BUDGET = 6e6
"""Rows that may be evaluated in seeking other maxima, where each pass over the rows also costs `_OVERHEAD_ROWS`."""
_OVERHEAD_ROWS = 2500
_EXPENSIVE = 1e5
_MANY_ROWS = 20_000
"""Beyond it, the scans of a pilot are not repeated."""
_MIXTURE_START_COUNT = 4
_MIN_EVALUATIONS = {False: 24, True: 200}
"""The least budget: with scans only, and with further starts."""


@dataclass(frozen=True)
class Peak:
    """Where a search ended, which is an estimate only if the summit's outcome is a maximum."""

    summit: Summit
    theta: Floats
    covariance: Floats
    ends: Floats
    """The limit that each parameter with a heading is at, or is making for."""
    counts: Floats | None = None
    """Where the counts were held."""
    tied_points: tuple[Floats, ...] = ()
    """Parameter vectors of equal value, on a flat ridge or at the ends of a flat top."""
    other_maxima: tuple[Peak, ...] = ()
    spike: Peak | None = None
    """Where the criterion was higher than here, and rose steadily as a parameter approached its limit."""

    @property
    def found(self) -> bool:
        return self.summit.is_maximum

    @property
    def estimates(self) -> Floats:
        """`theta`, with the limit of each parameter that is pinned and NaN for each that has no effect."""
        return np.where(self.summit.idle, np.nan, np.where(self.summit.heading != 0, self.ends, self.theta))


class Search:
    """Called with the parameters' free coordinates, it gives the criterion and its gradient in them."""

    def __init__(
        self,
        surface: Surface,
        criterion: Callable[[Floats], tuple[float, Floats] | None],
        pass_count: int = 1,
        node_count: int = 0,
    ) -> None:
        """One call of `criterion` makes `pass_count` passes over the rows, and one with `node_count` nodes in each."""
        self.surface, self.criterion, self.has_corners = surface, criterion, surface.has_corners
        self._row_count = sum(term.count for term in surface.terms)
        self._cost = pass_count * (_OVERHEAD_ROWS + self._row_count) + node_count * self._row_count / 2

    @staticmethod
    def at_modes(climber: Climber, criterion: Criterion) -> Search:
        def of_parameters(theta: Floats) -> tuple[float, Floats] | None:
            if mode := climber(theta):
                found = criterion(climber.surface, mode)
                climber.remember(mode, found[0])
                return found
            return None

        pass_count = climber.evaluation_cost if climber.surface.layout.size else 1
        search = Search(climber.surface, of_parameters, pass_count, getattr(criterion, "node_count", 0))
        if criterion is first_order:
            # It needs an interior mode, so limits of the unobservables that move give it no corner.
            search.has_corners = search.surface.space.is_coupled or bool(search.surface.kinks(in_parameters=True))
        return search

    def __call__(self, w: Floats) -> Point:
        theta, jacobian = self.surface.space.place(w)
        # A parameter that floats cannot tell from its limit would make a steady rise look like a plateau.
        is_resolved = (jacobian.diagonal() > self._resolution * np.spacing(abs(theta))) | (jacobian.diagonal() == 1)
        if (
            np.isfinite(theta).all()
            and is_resolved.all()
            and (found := self.criterion(theta))
            and np.isfinite(found[0] + found[1].sum())
        ):
            return Point(w, found[0], found[1] @ jacobian)
        return Point(w, -np.inf, np.full(len(w), np.nan))

    @cached_property
    def _resolution(self) -> Floats:
        """The least distance of each parameter from its limit, in spacings of floats.

        The determinants of a joint law lose their digits long before a correlation rounds to 1.
        """
        latent = self.surface.h.model.latent
        joint = sp.Tuple(*(law.log_density for law in latent if len(law.variables) > 1))
        return np.array([1e7 if joint.has(x) else 8.0 for x in self.surface.parameters])

    @cached_property
    def start_generator(self) -> StartGenerator:
        return StartGenerator(self.surface)

    def find_local_maximum(self, starts: Sequence[Floats], manner: Manner = Manner.BOLD) -> Peak:
        """Return the highest end of the local searches from `starts`, which are in free coordinates."""
        return self._run(replace(self._plan_search(starts, manner), is_multistart=False, max_evaluations=0))

    def find_highest_maximum(
        self,
        starts: Sequence[Floats] = (),
        manner: Manner = Manner.BOLD,
        has_pilot: bool = False,
        compute_exact_value: Callable[[Floats], float] | None = None,
    ) -> Peak:
        """Return the highest maximum that is reached from `starts` and from the data, with the others beside it.

        `has_pilot` says that `starts` are the maxima of a close approximation, which has had the further starts.
        `compute_exact_value` takes the parameters, and confirms rival maxima of a criterion that is approximate.
        """
        surface, plan = self.surface, self._plan_search(starts, manner)
        if compute_exact_value:
            plan = replace(plan, compute_exact_value=lambda at: compute_exact_value(surface.space.place(at)[0]))
        is_scanned_by_pilot = has_pilot and self._row_count > _MANY_ROWS and not surface.is_count.any()
        if is_scanned_by_pilot or (surface.is_gaussian and is_jointly_concave(surface)):
            return self._run(replace(plan, is_multistart=False, scans_profiles=False))
        grids = {} if has_pilot else self.start_generator.build_grids()
        is_multistart = not has_pilot and (bool(grids) or self._needs_multistart(plan))
        least = _MIN_EVALUATIONS[is_multistart] * min(1, _EXPENSIVE / self._cost)
        budget = int(max(_WORK_BUDGET / self._cost, least, _MIN_EVALUATIONS[False]))
        # A mixture has several maxima at any sample size.
        min_start_count = _MIXTURE_START_COUNT if surface.is_count.any() else 0
        plan = replace(plan, is_multistart=is_multistart, min_start_count=min_start_count, max_evaluations=budget)
        peak = self._run(replace(plan, grids=grids))
        return peak if peak.found else self._search_log_amplitudes(peak, plan) or peak

    def _needs_multistart(self, plan: MaximizerPlan) -> bool:
        """Return whether the scans along the dispersions are not enough to find the other maxima."""
        surface, is_location = self.surface, (plan.sides == 0) | self.start_generator.is_linear
        # In a small sample, two dispersions can each explain the data alone.
        if self._cost < _EXPENSIVE and (not surface.layout.size or (~is_location).sum() > 1):
            return True
        # Where h is concave in the locations, their profile is unique.
        locations = [x for x, chosen in zip(surface.parameters, is_location, strict=True) if chosen]
        return not is_jointly_concave(surface, locations)

    def _search_log_amplitudes(self, failure: Peak, plan: MaximizerPlan) -> Peak | None:
        """Return a maximum above `failure` that is found with each amplitude on the log scale, if there is one.

        An amplitude is a real parameter that multiplies an exponential. It may be 1e-100, as in a*exp(b*year).
        """
        products = {part for term in self.surface.laws for part in term.expr.atoms(sp.Mul) if part.has(sp.exp, sp.Pow)}
        is_amplitude = np.array([any(x in part.args for part in products) for x in self.surface.parameters], dtype=bool)
        signs = np.sign(failure.summit.at) * (is_amplitude & (plan.sides == 0))
        if failure.summit.outcome is Outcome.FLAT or not signs.any():
            return None

        def evaluate(at: Floats) -> Point:
            point = self(np.where(signs, signs * np.exp(at), at))
            return Point(at, point.value, point.gradient * np.where(signs, point.at, 1))

        start = np.where(signs, np.log(abs(failure.summit.at)), failure.summit.at)
        sides, units = np.where(signs, 1, plan.sides), np.where(signs, 1.0, plan.units)
        summit = find_maxima(evaluate, MaximizerPlan(sides, units, [start], max_evaluations=0)).best
        if not summit.is_maximum or (summit.heading * signs).any() or summit.value < failure.summit.value:
            return None
        at = np.where(signs, signs * np.exp(summit.at), summit.at)
        directions = np.where(signs, at, 1)[:, None] * summit.directions
        return self._convert_summit(replace(summit, at=at, directions=directions))

    def _plan_search(self, starts: Sequence[Floats], manner: Manner) -> MaximizerPlan:
        generator, space = self.start_generator, self.surface.space
        sides = space.chart(space.place(np.zeros(len(generator.units)))[0]).sides
        units = np.where(sides > 0, 1.0, generator.units)
        plan = MaximizerPlan(sides, units, starts, generator.draw_starts, manner=manner)
        return replace(plan, has_corners=True, stepwise=self._find_stepwise()) if self.has_corners else plan

    def _find_stepwise(self) -> list[int]:
        """Return the indices of the parameters that occur only in conditions, as a change point does."""
        surface = self.surface
        if surface.limits.move or surface.space.is_coupled:
            return []
        return [k for k, x in enumerate(surface.parameters) if all(term.partial((x,)) == 0 for term in surface.terms)]

    def _run(self, plan: MaximizerPlan) -> Peak:
        outcome = find_maxima(self, plan)
        return replace(
            self._convert_summit(outcome.best),
            other_maxima=tuple(map(self._convert_summit, outcome.other_maxima)),
            spike=self._convert_summit(outcome.spike) if outcome.spike else None,
        )

    def _convert_summit(self, summit: Summit) -> Peak:
        space = self.surface.space
        theta, jacobian = space.place(summit.at)
        chart, directions = space.chart(theta), jacobian @ summit.directions
        ends = np.where(summit.heading < 0, chart.low, chart.high)
        tied_points = tuple(space.place(point)[0] for point in summit.tied_points)
        if summit.outcome is Outcome.FLAT and np.allclose(tied_points[0], tied_points[1], rtol=1e-12, atol=0):
            summit, tied_points = replace(summit, outcome=Outcome.STALLED, heading=0 * summit.heading), ()
        return Peak(summit, theta, directions @ directions.T, ends, tied_points=tied_points)


def restart(peak: Peak) -> Floats:
    """A start for a related search: the same point, drawn back from any boundary."""
    return peak.summit.at - 12 * peak.summit.heading


def list_restarts(peak: Peak) -> list[Floats]:
    """Return a start for a related search at each maximum that `peak` knows, the highest first."""
    return [restart(each) for each in (peak, *peak.other_maxima) if each.found]
