"""The numeric maximiser for a function that has limits on its arguments and no gradient of its own."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hsym.numeric.optimise.ascent import Summit
from hsym.numeric.optimise.chart import Chart
from hsym.numeric.optimise.gradients import DifferencedObjective
from hsym.numeric.optimise.maximizer import MaximizerPlan, find_maxima
from hsym.numeric.sparse import Flags, Floats


@dataclass(frozen=True)
class OptimizeResult:
    found: bool
    """Whether `point` is a maximum, perhaps at a limit. Otherwise it is where the search stopped."""
    point: Floats
    value: float
    covariance: Floats
    on_boundary: Flags
    other_maxima: tuple[OptimizeResult, ...] = ()


@np.errstate(all="ignore")
def maximize_function(
    function: Callable[[Floats], float], low: Floats, high: Floats, starts: Sequence[Floats], max_evaluations: int = 300
) -> OptimizeResult:
    """Return the highest maximum of a log-likelihood `function` between `low` and `high`, by finite differences.

    A local search sets out from each of `starts`, and `max_evaluations` of the gradient go to scans for other maxima.
    Raises Unable if `function` is not finite at any start.
    """
    chart = Chart(np.asarray(low, dtype=float), np.asarray(high, dtype=float))
    objective = DifferencedObjective(lambda at: function(chart.value(at)), chart.sides > 0)
    free_starts = [np.nan_to_num(chart.coordinate(np.asarray(x, dtype=float)), posinf=12, neginf=-12) for x in starts]
    objective(free_starts[0])
    units = np.where(chart.sides > 0, 1.0, 10 * objective.scales)
    plan = MaximizerPlan(chart.sides, units, free_starts, max_evaluations=max_evaluations, has_corners=True)

    def convert_summit(summit: Summit) -> OptimizeResult:
        is_pinned = summit.is_maximum & (summit.heading != 0)
        point = np.where(is_pinned, np.where(summit.heading < 0, chart.low, chart.high), chart.value(summit.at))
        directions = chart.slope(summit.at)[:, None] * summit.directions
        return OptimizeResult(summit.is_maximum, point, summit.value, directions @ directions.T, is_pinned)

    outcome = find_maxima(objective, plan)
    return replace(convert_summit(outcome.best), other_maxima=tuple(map(convert_summit, outcome.other_maxima)))
