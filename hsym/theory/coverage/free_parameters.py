"""Parameters that have no closed form, maximised or integrated out for many data sets and future values at once.

Smooth objectives are continued from the estimate for the data at hand. A row that fails where it has mass goes to the
general maximiser, and makes the result undecided if that fails too. One parameter with kinks is bracketed instead.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import sympy as sp

from hsym.errors import Unable
from hsym.numeric.batch.boxes import log_integral
from hsym.numeric.batch.continuation import RowMaxima, Start, continue_maxima, map_to_lines, maximize_row
from hsym.numeric.batch.lines import Line
from hsym.numeric.batch.peaks import find_middle_of_top
from hsym.numeric.batch.roots import Array
from hsym.theory.predictive.elimination import has_kink_in
from hsym.theory.predictive.laws import Predictor

if TYPE_CHECKING:
    from hsym.theory.coverage.samples import Samples

KERNEL_TOLERANCE = 1e-6
_MAX_BATCH_SIZE, _MAX_GENERAL_SEARCHES, _NEGLIGIBLE_DROP = 4000, 6, 14.0


@dataclass(eq=False)
class FreeParameters:
    samples: Samples
    predictor: Predictor
    search_count: int = 0
    """How many rows have gone to the general maximiser."""

    @cached_property
    def names(self) -> list[sp.Symbol]:
        return [x for x, _ in self.predictor.free]

    @cached_property
    def has_kinks(self) -> bool:
        objective = self.predictor.log if self.predictor.objective is None else self.predictor.objective
        return has_kink_in(objective, *self.names)

    @cached_property
    def _estimate_start(self) -> Start:
        return self.samples.get_estimate().get_start(self.names, self.samples.setting.values)

    def _get_lines(self, cases: Samples) -> list[Line]:
        return [cases.line(bounds) for _, bounds in self.predictor.free]

    def _continue(self, cases: Samples, hints: Array, start: Start, floor: Array | float) -> RowMaxima:
        """Return each case's maximum. Raises Unable if a case whose objective exceeds `floor` does not converge."""
        lines = self._get_lines(cases)
        objective = map_to_lines(cases.function(self.predictor.objective, *self.names), lines)
        if self.has_kinks:
            places = lines[0].inside(np.hstack([hints, np.full((cases.size, 1), start.points[0, 0])]))
            x, value = find_middle_of_top(objective, lines[0], places)
            maxima = RowMaxima(x[:, None], value, np.ones((cases.size, 1, 1)), np.isfinite(x + value), x != x)
        else:
            maxima = continue_maxima(objective, lines, start, hints)
        for row in np.flatnonzero(~maxima.is_converged & (maxima.value > floor)).tolist():
            if self.search_count < _MAX_GENERAL_SEARCHES:
                self.search_count += 1
                maximize_row(objective, lines, maxima, row, start)
            if not maxima.is_converged[row]:
                z = self.samples.setting.problem.z
                at = f" at {z.name} = {cases.inputs[z][row]:.6g}" if z in cases.inputs else ""
                which = "" if self.samples.size == 1 else " for a simulated data set"
                raise Unable(f"the search over {', '.join(x.name for x in self.names)} did not converge{at}{which}")
        return maxima

    @np.errstate(all="ignore")
    def maximize_data_objective(self) -> dict[sp.Symbol, Array]:
        """Return each data set's maximiser of an objective that is free of the future value."""
        estimate = self.samples.get_estimate()
        if estimate.failure and not self.has_kinks:
            raise Unable(estimate.failure)
        maxima = self._continue(self.samples, self.samples.hints, self._estimate_start, -np.inf)
        return dict(zip(self.names, maxima.get_points(self._get_lines(self.samples)), strict=True))

    def _pair(self, rows: Array, points: Array) -> tuple[Samples, Array]:
        """Return the data sets `rows` with the future values `points`, and the hints for their parameters."""
        cases = self.samples.take(rows).extended({self.samples.setting.problem.z: points})
        return cases, np.column_stack([cases.hints, points])

    @cached_property
    def _start(self) -> Start:
        """With any higher maximum that the general maximiser finds at the extreme likely values of the future."""
        start = self._estimate_start
        if self.samples.size > 1 or len(self.names) == 1:
            return start
        cases, hints = self._pair(np.zeros(2, int), self.samples.future_hints[0, [0, -1]])
        lines, maxima = self._get_lines(cases), self._continue(cases, hints, start, np.inf)
        objective = map_to_lines(cases.function(self.predictor.objective, *self.names), lines)
        before = maxima.value.copy()
        for row in range(2):
            maximize_row(objective, lines, maxima, row, start)
        higher = np.column_stack(maxima.get_points(lines))[maxima.is_converged & (maxima.value > before + 1e-5)]
        return start._replace(points=np.vstack([start.points, higher]))

    @cached_property
    def _floor(self) -> Array:
        """For each data set, the objective below which a future value has no mass."""
        likely = self.samples.future_hints[:, self.samples.future_hints.shape[1] // 2]
        pair = self._pair(np.arange(self.samples.size), likely)
        return self._continue(*pair, self._start, np.inf).value - _NEGLIGIBLE_DROP

    @np.errstate(all="ignore")
    def is_interior(self, rows: Array, points: Array) -> Array:
        """Return whether the joint maximum is interior, for each data set and future value."""
        rows, points = np.broadcast_arrays(rows, points)
        pair = self._pair(rows.ravel(), points.ravel())
        return self._continue(*pair, self._start, -np.inf).is_interior.reshape(rows.shape)

    @np.errstate(all="ignore")
    def compute_log_kernel(self, rows: Array, points: Array) -> Array:
        """Return the log kernel at the future values `points`. It is NaN only where a search failed far out."""
        rows, points = np.broadcast_arrays(rows, points)
        # A search for the peak of a law of counts asks for the same count many times.
        pairs, inverse = np.unique(rows.ravel() + 1j * points.ravel(), return_inverse=True)
        batches = np.array_split(pairs, -(-len(pairs) // _MAX_BATCH_SIZE))
        logs = np.concatenate([self._compute_batch(batch.real.astype(int), batch.imag) for batch in batches])
        return logs[inverse].reshape(rows.shape)

    def _compute_batch(self, rows: Array, points: Array) -> Array:
        cases, hints = self._pair(rows, points)
        lines, log = self._get_lines(cases), cases.function(self.predictor.log, *self.names)
        if self.predictor.objective is None:
            breaks = hints if self.has_kinks or self.samples.size == 1 else points[:, None]
            return log_integral(log, lines, self._estimate_start, hints, breaks, KERNEL_TOLERANCE / 10)
        maxima = self._continue(cases, hints, self._start, self._floor[rows])
        logs = log(np.arange(cases.size), *maxima.get_points(lines))
        if self.predictor.log != self.predictor.objective and not self.has_kinks:
            # A determinant that has lost its digits to cancellation changes with a negligible step.
            nudged = maxima._replace(x=maxima.x + 1e-7 * maxima.frame.sum(axis=2))
            logs = np.where(abs(log(np.arange(cases.size), *nudged.get_points(lines)) - logs) > 1e-3, np.nan, logs)
        # Far out the curvature underflows to 0, where the profile that it multiplies is long gone.
        return np.where(logs == np.inf, np.nan, logs)
