"""Newton's method for a local maximum of h in the continuous unobservables, with the counts held.

It runs on all independent groups at once, in the free coordinates of a chart. Each group has its own step length,
and converges or fails by itself.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hsym.numeric.optimise.chart import Chart
from hsym.numeric.sparse import Factor, Flags, Floats
from hsym.theory.fit.surface import Expansion, Surface

MAX_BOUNDED_COORDINATE = 200.0
"""The largest |w| of an element that has a limit."""
_MAX_ITERATIONS, _MAX_QUADRATIC_ITERATIONS = 100, 8
_SLOW_DECREMENT = 50.0
"""Above it, steps double while convergence is linear, as it is on the steep side of an exponential."""
_EXACT, _LAST_STEP, _TRUSTED = 1e-21, 1e-11, 1e-6
"""Thresholds for the squared Newton decrement."""
_MAX_STEP = 4.0
_DRIFT_STEP = 0.1
_MAX_BACKTRACKS = 30
_NEAR_CORNER = 1e-2


class Ascent(NamedTuple):
    w: Floats
    log_densities: Floats
    """For each group, at its last iterate; -inf where h has no finite value."""
    converged: Flags
    score: Floats
    """In v."""
    diagonal: Floats
    """Of the information in w."""
    factor: Factor
    edge: Floats
    """-1 or 1 for an element whose supremum is at its lower or upper end, and otherwise 0."""


@dataclass(frozen=True)
class Objective:
    """h at `theta` in the coordinates w of `chart`. With `as_density` it includes their log-Jacobian."""

    surface: Surface
    theta: Floats
    chart: Chart
    as_density: bool
    limits: Chart
    """Those of `chart`, and those of the counts too."""

    def expand(self, w: Floats) -> tuple[Expansion, Floats]:
        """Return the expansion in w, and the score in v."""
        chart, pattern = self.chart, self.surface.pattern
        log_densities, score, information = expansion = self.surface.expand(self.theta, chart.value(w))
        if not chart.sides.any():
            return expansion, score
        slope, (first, second) = chart.slope(w), chart.bend(w)
        information *= slope[pattern.rows] * slope[pattern.columns]
        information[: len(w)] -= score * slope * first + self.as_density * second
        if self.as_density:
            log_densities += np.bincount(pattern.groups, np.log(slope), len(log_densities))
        return Expansion(log_densities, score * slope + self.as_density * first, information), score

    def ascend(self, w: Floats, active: Flags | None = None, known: tuple[Floats, Floats] | None = None) -> Ascent:
        """Run Newton's method from `w` in the `active` groups, by default all. The others count as not converged.

        So does a group that comes within the radii `known[1]` of the point `known[0]`, where it stops.
        """
        pattern, groups, count = self.surface.pattern, self.surface.pattern.groups, self.surface.group_count
        is_bounded = self.chart.sides > 0
        current, score = self.expand(w)
        failed = np.zeros(count, dtype=bool) if active is None else ~active
        done, previous = failed.copy(), np.full(count, np.inf)
        multipliers, is_quadratic = np.ones(count), self.surface.is_gaussian
        iteration_limit = _MAX_QUADRATIC_ITERATIONS if is_quadratic else _MAX_ITERATIONS
        for iteration in range(iteration_limit + 1):
            failed |= self._remove_nonfinite(current)
            failed[groups[is_bounded & (abs(w) > MAX_BOUNDED_COORDINATE)]] = True
            if known is not None:
                failed |= np.bincount(groups, ~(abs(w - known[0]) < known[1]), count) == 0
            factor = Factor(pattern, current.information)
            step = factor.solve(current.score)
            decrement = np.bincount(groups, step * current.score, count)
            rounding = 1e-14 * abs(current.heights)
            done |= (decrement < _EXACT) | ((decrement < _TRUSTED + rounding) & (decrement > 0.9 * previous))
            failed |= ~done & ((iteration == iteration_limit) | ~np.isfinite(decrement))
            done |= failed
            if done.all():
                break
            is_slow = (decrement > _SLOW_DECREMENT) & (abs(decrement / previous * np.exp(multipliers) - 1) < 0.3)
            multipliers = np.where(is_slow, 2 * multipliers, 1.0)
            step *= multipliers[groups]
            lengths = np.where(done, 0.0, self._get_first_lengths(step, w, is_bounded | ~factor.definite))
            step = np.where(done[groups], 0.0, step)
            floor = current.heights - (_TRUSTED + rounding) * (decrement < _TRUSTED + rounding)
            for backtrack in range(_MAX_BACKTRACKS + 1):
                trial = w + lengths[groups] * step
                expansion, score = self.expand(trial)
                worse = ~(expansion.heights >= floor) & ~done
                if not worse.any():
                    break
                # Next to a corner only ever shorter steps raise h. The scans of `modes` locate the corner itself.
                done |= worse & self.surface.has_kinks & (lengths * decrement < _NEAR_CORNER)
                is_exhausted = is_quadratic or backtrack == _MAX_BACKTRACKS - 1
                failed |= worse & ~done & (is_exhausted | (lengths * decrement < rounding))
                done |= failed
                lengths = np.where(done & worse, 0.0, np.where(worse, lengths / 4, lengths))
            done |= decrement < _LAST_STEP
            # A step that is promised a gain and makes none has been lost in rounding, or is at a corner.
            is_stalled = ~done & (decrement > _TRUSTED + rounding) & (expansion.heights == current.heights)
            done |= is_stalled
            failed |= is_stalled & (not self.surface.has_kinks)
            w, current, previous = trial, expansion, decrement
        is_drifting = abs(step) > _DRIFT_STEP * np.where(is_bounded, 1, 1 + abs(w) / 100)
        edge = np.sign(step) * (is_drifting & (factor.pivots < _TRUSTED) & (step * current.score > _EXACT))
        log_densities = np.where(np.isfinite(current.heights), current.heights, -np.inf)
        return Ascent(w, log_densities, ~failed, score, current.information[: len(w)], factor, edge)

    def _remove_nonfinite(self, expansion: Expansion) -> Flags:
        """Return the groups with a non-finite entry, after setting their score to 0 and their information to I."""
        pattern, invalid = self.surface.pattern, ~np.isfinite(expansion.heights)
        if not np.isfinite(sum(part.sum() for part in expansion)):
            invalid[pattern.groups[~np.isfinite(expansion.score)]] = True
            invalid[pattern.groups[pattern.rows[~np.isfinite(expansion.information)]]] = True
            expansion.score[invalid[pattern.groups]] = 0
            entries = invalid[pattern.groups[pattern.rows]]
            expansion.information[entries] = (pattern.rows == pattern.columns)[entries]
        return invalid

    def _get_first_lengths(self, step: Floats, w: Floats, is_restricted: Flags) -> Floats:
        """Return 1 for each group, or less where `step` is long for a restricted element."""
        excess, groups = np.ones(self.surface.group_count), self.surface.pattern.groups
        np.maximum.at(excess, groups[is_restricted], (abs(step) / (_MAX_STEP + abs(w)))[is_restricted])
        return 1 / excess
