"""The highest maximum of h over the unobservables, for given parameters.

Where h is shown to be concave, Newton's method from the previous mode finds the only one. Otherwise `multistart` looks
for the others, from starts that do not depend on earlier calls.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hsym.numeric.optimise.chart import Chart
from hsym.numeric.sparse import Factor, Flags, Floats
from hsym.theory.fit.concavity import is_concave_in_unobservables
from hsym.theory.fit.multistart import ModeSearch, SearchPlan
from hsym.theory.fit.newton import Objective
from hsym.theory.fit.scans import Peaks
from hsym.theory.fit.surface import Surface


@dataclass(frozen=True)
class Mode:
    theta: Floats
    w: Floats
    """v in the free coordinates of `chart`."""
    chart: Chart
    value: float
    score: Floats
    """In v."""
    factor: Factor
    """Of the information in w."""
    edge: Floats
    """-1 or 1 for an element whose supremum is at its lower or upper end, and otherwise 0."""
    search: ModeSearch
    """The search that found this mode, with the other points that it reached."""

    @property
    def v(self) -> Floats:
        return self.chart.value(self.w)

    @cached_property
    def peaks(self) -> Peaks:
        return self.search.collect_peaks()

    @property
    def irregular(self) -> Flags:
        return (self.edge != 0) | ~self.factor.definite


class Climber:
    """Finds the highest mode.

    With `as_density` it maximises the density of the free coordinates, whose mode is never at an end.
    """

    def __init__(
        self, surface: Surface, as_density: bool = False, start: Floats | None = None, held: Floats | None = None
    ) -> None:
        self.surface, self.as_density = surface, as_density
        self.held = held
        """Values at which the counts stay."""
        self.plan = SearchPlan(surface)
        self.is_unimodal = not surface.layout.size or (
            not surface.has_kinks and (surface.is_gaussian or is_concave_in_unobservables(surface))
        )
        """Whether Newton's method alone finds the highest mode."""
        self._start = start
        self._best = -np.inf

    @property
    def evaluation_cost(self) -> int:
        """The approximate cost of one call, in Newton steps."""
        if self.is_unimodal:
            return 4 if self.surface.layout.size else 1
        return 100 if self.plan.is_linked else 25

    def remember(self, mode: Mode, merit: float) -> None:
        """Start later calls from `mode`, if that cannot change their result and `merit` is near the best so far."""
        if self.is_unimodal and merit > self._best - 1:
            self._start, self._best = np.where(mode.edge == 0, mode.w, 0.0), max(merit, self._best)

    def __call__(self, theta: Floats) -> Mode | None:
        """Return None where h has no maximum, or no value."""
        surface, constant = self.surface, self.surface.constant(theta)
        limits, counts = surface.limits.chart(theta), surface.is_count
        if not (limits.low <= limits.high).all() or np.isnan(constant):
            return None
        start = np.zeros(len(counts)) if self._start is None else self._start
        is_held = counts & (self.held is not None)
        if counts.any():
            whole = np.clip(np.round(start), np.ceil(limits.low), np.floor(limits.high))
            start = np.where(counts, whole if self.held is None else self.held, start)
        objective = Objective(surface, theta, _get_free_chart(limits, counts), self.as_density, limits)
        search = ModeSearch(self.plan, objective, start, is_held)
        search.try_start(start, np.ones(surface.group_count, dtype=bool))
        if self.is_unimodal:
            if search.has_failed and start.any():
                search.try_start(np.zeros(len(start)), np.isneginf(search.log_densities))
            if not surface.is_gaussian:
                search.repair()
        elif not is_held.all():
            search.explore()
        if search.has_failed or not (best := search.get_best()).converged.all():
            return None
        value = float(best.log_densities.sum()) + constant
        return Mode(theta, best.w, objective.chart, value, best.score, best.factor, best.edge, search)


def _get_free_chart(limits: Chart, counts: Flags) -> Chart:
    """Return the chart in which a count is its own coordinate."""
    if not counts.any():
        return limits
    return Chart(np.where(counts, -np.inf, limits.low), np.where(counts, np.inf, limits.high))


def best_counts(surface: Surface, theta: Floats, v: Floats) -> Floats:
    """Return `v` with the counts of the highest mode at `theta`, or unchanged if there is no mode."""
    mode = Climber(surface)(theta)
    return v if mode is None else np.where(surface.is_count, mode.v, v)
