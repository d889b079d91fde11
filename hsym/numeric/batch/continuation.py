"""The maximum of each row's function, continued from a maximum that is known for a neighbouring problem.

Each row takes Newton steps on central differences, in a frame that its own curvature standardises, so neither units
nor origins matter. A bounded coordinate whose gains die away is pinned at its boundary. Each axis is then scanned for
a competing peak. Every row reports whether it converged; `maximize_row` gives a row to the general maximiser.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from itertools import combinations, count, product
from typing import NamedTuple

import numpy as np

from hsym.errors import Unable
from hsym.numeric.batch.lines import Line
from hsym.numeric.batch.roots import Array
from hsym.numeric.optimise.functions import maximize_function

BoxFunction = Callable[..., Array]
"""Of the rows, and then of each coordinate."""

_DIFFERENCE, _MAX_ITERATIONS, _MAX_EVALUATIONS = 2e-3, 80, 5000
_STEP_LENGTHS = np.array([0, 0.003, 0.05, 0.3, 1, 3, 20])
_MAX_BOUNDED_SPREAD, _MAX_BOUNDED_STEP = 20.0, 2.0
_CONVERGED_DECREMENT, _DRIFT_DECREMENT, _NOISE_DECREMENT = 1e-9, 1e-4, 1e-6
_SCAN_OFFSETS = np.array([-27, -9, -4, -1.5, 0, 1.5, 4, 9, 27])
_RIVAL_COUNT, _RIVAL_DROP, _SIGNIFICANT_GAIN = 2, 8.0, 1e-7
_LOWEST = -1e300


class Start(NamedTuple):
    """Where a continuation sets out, in the declared coordinates."""

    points: Array
    """One point to a row. The first is the estimate, and any others are further maxima."""
    directions: Array
    """A square root of the estimate's covariance. It is NaN where that is not known."""


class RowMaxima(NamedTuple):
    """For each row, in the coordinates of the lines."""

    x: Array
    value: Array
    frame: Array
    """Its columns are steps of one standard deviation along the principal axes."""
    is_converged: Array
    is_interior: Array
    """Whether the maximum is a stationary point with curvature in every direction."""

    def get_points(self, lines: Sequence[Line]) -> list[Array]:
        """Return each declared coordinate, with NaN in the rows that did not converge."""
        rows = np.arange(len(self.x))
        return [np.where(self.is_converged, line.point(rows, self.x[:, k]), np.nan) for k, line in enumerate(lines)]

    def replace_rows(self, rows: Array, others: RowMaxima, chosen: Array) -> None:
        for own, other in zip(self, others, strict=True):
            own[rows[chosen]] = other[chosen]


def map_to_lines(function: BoxFunction, lines: Sequence[Line], with_jacobian: bool = False) -> BoxFunction:
    """Return `function` of the lines' coordinates. A value of +inf comes from underflow far out, and becomes NaN."""

    def on_lines(rows: Array, *xs: Array) -> Array:
        pairs = list(zip(lines, xs, strict=True))
        value = function(rows, *(line.point(rows, x) for line, x in pairs))
        value = np.where(value == np.inf, np.nan, value)
        return value + sum(line.log_slope(rows, x) for line, x in pairs) if with_jacobian else value

    return on_lines


@np.errstate(all="ignore")
def continue_maxima(function: BoxFunction, lines: Sequence[Line], start: Start, hints: Array) -> RowMaxima:
    """Return the highest maximum of `function`, which takes the lines' coordinates. `hints` are values of the data."""
    rows, newton = np.arange(lines[0].size), _Newton(function, lines)
    first, *others = (_place_point(lines, point) for point in start.points)
    slopes = np.exp(np.stack([line.log_slope(rows, first[:, k]) for k, line in enumerate(lines)], axis=1))
    frame = start.directions / slopes[:, :, None]
    is_known = np.isfinite(frame).all(axis=(1, 2)) & (abs(frame).sum(axis=2) > 0).all(axis=1)
    frame = np.where(is_known[:, None, None], frame, newton.guess_frame(first))
    best = newton.run(rows, newton.leave_plateaus(first, hints), frame.copy())

    def try_starts(chosen: Array, x: Array) -> None:
        rival = newton.run(chosen, x, frame[chosen])
        margin = np.where(best.is_converged[chosen] | ~rival.is_converged, _SIGNIFICANT_GAIN, -_NOISE_DECREMENT)
        best.replace_rows(chosen, rival, rival.value > best.value[chosen] + margin + 1e-13 * abs(rival.value))

    for other in others:
        try_starts(rows, other)
    for chosen, x in newton.find_rival_starts(best, hints):
        try_starts(chosen, x)
    return best


@np.errstate(all="ignore")
def maximize_row(function: BoxFunction, lines: Sequence[Line], maxima: RowMaxima, row: int, start: Start) -> None:
    """Search one row with the general maximiser, and store its result in `maxima` if that is the better one."""
    rows, evaluation_counter = np.array([row]), count()

    def evaluate_point(point: Array) -> float:
        if next(evaluation_counter) > _MAX_EVALUATIONS:
            raise Unable(f"the search did not converge in {_MAX_EVALUATIONS} evaluations")
        value = function(rows, *(line.place(rows, point[k : k + 1]) for k, line in enumerate(lines)))[0]
        return np.nan_to_num(value, nan=-np.inf, neginf=-np.inf)

    low, high = (np.array([getattr(line, end)[row] for line in lines]) for end in ("low", "high"))
    reached = np.concatenate([line.point(rows, maxima.x[rows, k]) for k, line in enumerate(lines)])
    if not (starts := [point for point in (reached, *start.points) if np.isfinite(evaluate_point(point))]):
        return
    try:
        result = maximize_function(evaluate_point, low, high, starts, 60)
    except Unable:
        return
    if result.value < maxima.value[row] + (1e-5 if maxima.is_converged[row] else -1e-5):
        return
    # A maximum on a boundary has no coordinates on the lines, so the continuation finishes from just inside.
    x = _place_point(lines, result.point)[rows]
    newton = _Newton(function, lines)
    polished = newton.run(rows, x, newton.guess_frame(x))
    polished.is_converged[:] &= result.found & (polished.value > result.value - 1e-5)
    maxima.replace_rows(rows, polished, np.array([True]))


@np.errstate(all="ignore")
def climb_rows(function: BoxFunction, lines: Sequence[Line], x: Array, frame: Array) -> RowMaxima:
    """Return the local maximum that each row reaches from `x`, with first steps in the units of `frame`."""
    return _Newton(function, lines).run(np.arange(len(x)), x.copy(), frame.copy())


def _place_point(lines: Sequence[Line], point: Array) -> Array:
    """Return the coordinates of `point` for every row. A value at or beyond an end is moved inside."""
    places = [line.place(np.arange(line.size), np.full(line.size, point[k])) for k, line in enumerate(lines)]
    return np.nan_to_num(np.stack(places, axis=1), posinf=8, neginf=-8)


@cache
def _build_stencil(dimension: int) -> tuple[Array, Array]:
    """Return the points of the central differences, and the matrix that fits a gradient and a Hessian to them."""
    axes, signs = np.eye(dimension), (-1, 1)
    corners = [p * a + q * b for a, b in combinations(axes, 2) for p, q in product(signs, signs)]
    stencil = np.vstack([np.zeros(dimension), axes, -axes, *corners])
    squares = (stencil[:, :, None] * stencil[:, None, :]).reshape(len(stencil), -1) / 2
    return stencil * _DIFFERENCE, np.linalg.pinv(np.hstack([stencil, squares])).T


class _Newton:
    def __init__(self, function: BoxFunction, lines: Sequence[Line]) -> None:
        self.function, self.lines, self.dimension = function, lines, len(lines)
        self.is_bounded = np.array([not line.is_plain for line in lines])
        self.axes = np.eye(self.dimension)

    def evaluate(self, rows: Array, points: Array) -> Array:
        """Return the values at `points`, whose axes are the row, the point and the coordinate."""
        values = self.function(rows[:, None], *np.moveaxis(points, -1, 0))
        return np.nan_to_num(np.broadcast_to(values, points.shape[:2]), nan=_LOWEST, neginf=_LOWEST)

    def guess_frame(self, x: Array) -> Array:
        """Return a frame for `x` where no curvature is known. The iteration corrects it by orders of magnitude."""
        return np.where(self.is_bounded, 0.5, np.where(x != 0, 1e-3 * abs(x), 1e-3))[:, None, :] * self.axes

    def leave_plateaus(self, x: Array, hints: Array) -> Array:
        """Return `x`, drawn back from any boundary at which the function is level, or moved to where it is finite."""
        rows, offsets = np.arange(len(x)), np.array([0.0, -2, 2])
        for k in np.flatnonzero(self.is_bounded).tolist():
            values = self.evaluate(rows, x[:, None] + offsets[:, None] * self.axes[k])
            is_level = (abs(values[:, 1:] - values[:, :1]).min(axis=1) < 1e-2) & (abs(x[:, k]) > 4)
            if len(level := np.flatnonzero(is_level & (values[:, 0] > _LOWEST))):
                distances = np.arange(0, 80, 2) * -np.sign(x[level, k])[:, None]
                values = self.evaluate(level, x[level, None] + distances[:, :, None] * self.axes[k])
                # Rounding is at its worst far out, so the plateau's height is taken as the median of the first few.
                has_changed = abs(values - np.median(values[:, :3], axis=1)[:, None]) > 0.05
                has_changed &= np.roll(has_changed, -1, axis=1) & np.roll(has_changed, -2, axis=1)
                x[level, k] += distances[np.arange(len(level)), has_changed.argmax(axis=1)]
        for k, line in enumerate(self.lines):
            if len(lost := np.flatnonzero(self.evaluate(rows, x[:, None])[:, 0] <= _LOWEST)):
                places = line.inside(hints)[lost]
                values = self.evaluate(lost, np.where(self.axes[k] > 0, places[:, :, None], x[lost, None]))
                best = places[np.arange(len(lost)), values.argmax(axis=1)]
                x[lost, k] = np.where(values.max(axis=1) > _LOWEST, best, x[lost, k])
        return x

    def run(self, rows: Array, x: Array, frame: Array) -> RowMaxima:
        size, d = x.shape
        stencil, fit = _build_stencil(d)
        result = RowMaxima(x, np.full(size, _LOWEST), frame, np.zeros(size, bool), np.zeros(size, bool))
        is_pinned, penalty, flat_count = np.zeros((size, d), bool), np.zeros((size, d, d)), np.zeros(size, int)
        active = np.arange(size)
        for _ in range(_MAX_ITERATIONS):
            around = self.evaluate(rows[active], x[active, None] + stencil @ frame[active].mT)
            result.value[active] = value = around[:, 0]
            terms = np.clip(around - around[:, :1], -1e6, 1e6) @ fit
            rounding = 1e-15 * abs(value)
            curvatures, axes = np.linalg.eigh(penalty[active] - terms[:, d:].reshape(-1, d, d) / _DIFFERENCE**2)
            is_settled = ((curvatures > 0.1) & (curvatures < 10)).all(axis=1)
            scales = 1 / np.sqrt(np.clip(abs(curvatures), 1e-3, 1e8))
            spreads = abs(frame[active] @ axes)[:, self.is_bounded].max(axis=1, initial=0)
            is_capped = scales * spreads > _MAX_BOUNDED_SPREAD
            scales = np.where(is_capped, _MAX_BOUNDED_SPREAD / spreads, scales)
            rescale = axes * scales[:, None, :]
            frame[active], penalty[active] = frame[active] @ rescale, rescale.mT @ penalty[active] @ rescale
            gradient = (terms[:, None, :d] / _DIFFERENCE @ rescale)[:, 0]
            newton = gradient / np.where(is_capped, np.clip(abs(curvatures) * scales**2, 1e-9, 1), 1)
            decrement, step = (gradient * newton).sum(axis=1), (frame[active] @ newton[:, :, None])[:, :, 0]
            travel = np.where(self.is_bounded, abs(step), 0)
            step /= np.maximum(travel.max(axis=1) / _MAX_BOUNDED_STEP, 1)[:, None]

            is_smooth = (around > _LOWEST).all(axis=1)
            is_regular = is_smooth & (np.where(is_capped, curvatures > 0, abs(curvatures - 5.05) < 4.95)).all(axis=1)
            is_drifting = is_smooth & (decrement < _DRIFT_DECREMENT) & (travel.max(axis=1) > 0.4)
            is_near = is_regular & ~is_drifting & (decrement < _CONVERGED_DECREMENT + 100 * rounding)
            trials = self.evaluate(rows[active], x[active, None] + _STEP_LENGTHS[:, None] * step[:, None])
            # A long step would leap over a maximum onto the plateau of a bounded coordinate.
            longest = np.where(decrement > 1, 3, 1) * _MAX_BOUNDED_STEP
            trials[np.outer(np.minimum(travel.max(axis=1), _MAX_BOUNDED_STEP), _STEP_LENGTHS) > longest[:, None]] = (
                _LOWEST
            )
            length, gain = _STEP_LENGTHS[trials.argmax(axis=1)], trials.max(axis=1) - value
            is_near |= is_regular & ~is_drifting & (decrement < _NOISE_DECREMENT) & (length < 0.3)
            x[active] += step * np.where(is_near, 1, np.where(is_drifting, 0, length))[:, None]
            result.value[active] = np.where(is_near | is_drifting, value, trials.max(axis=1))
            if len(drifting := active[is_drifting]):
                index = travel[is_drifting].argmax(axis=1)
                side = np.sign(step[is_drifting][np.arange(len(index)), index])
                self._pin(rows[drifting], result, penalty, drifting, index, side)
                is_pinned[drifting, index] = True

            # A supremum at infinity of an unbounded coordinate shows as steps that promise and gain nothing.
            is_flat = is_smooth & (gain < 1e-10 + 10 * rounding) & (decrement < _NOISE_DECREMENT)
            flat_count[active] = np.where(is_flat, flat_count[active] + 1, 0)
            is_done = is_near | (flat_count[active] > 8)
            result.is_converged[active] = is_done
            has_curvature = is_settled | (is_capped.any(axis=1) & (travel.max(axis=1) < 1e-2))
            result.is_interior[active] = is_near & has_curvature & ~is_pinned[active].any(axis=1)
            active = active[~is_done & (value > _LOWEST) & np.isfinite(frame[active]).all(axis=(1, 2))]
            if not len(active):
                break
        return result

    def _pin(self, rows: Array, result: RowMaxima, penalty: Array, chosen: Array, index: Array, side: Array) -> None:
        """Move coordinate `index` towards its boundary while the gains shrink, and remove it from the frame."""
        direction = side[:, None] * self.axes[index]
        gains = np.diff(self.evaluate(rows, result.x[chosen, None] + np.arange(16)[:, None] * direction[:, None]))
        goes_on = (gains > 1e-9) & (gains < 0.9 * np.pad(gains, ((0, 0), (1, 0)), constant_values=np.inf)[:, :-1])
        result.x[chosen] += np.cumprod(goes_on, axis=1).sum(axis=1)[:, None] * direction
        normal = result.frame[chosen, index]
        normal /= np.linalg.norm(normal, axis=1, keepdims=True)
        outer = normal[:, :, None] * normal[:, None, :]
        projection = self.axes - outer
        result.frame[chosen] = result.frame[chosen] @ projection
        result.frame[chosen, index] = 0
        penalty[chosen] = projection @ penalty[chosen] @ projection + outer

    def find_rival_starts(self, best: RowMaxima, hints: Array) -> list[tuple[Array, Array]]:
        """Return rows and points at which a scan along an axis through their maximum shows another peak."""
        rows, starts, peak_values = np.arange(len(best.x)), [], []
        for k, line in enumerate(self.lines):
            here, spread = best.x[:, k : k + 1], np.linalg.norm(best.frame[:, k], axis=1)[:, None]
            offsets = spread * _SCAN_OFFSETS
            if self.is_bounded[k]:  # Farther out on a plateau, rounding would pass for a peak.
                inward = -np.sign(here) * np.linspace(0, 16, len(_SCAN_OFFSETS))
                offsets = np.where(spread > 0, np.minimum(spread, 0.15) * _SCAN_OFFSETS, inward)
            fixed = np.tile([-3.0, -1, 1, 3] if line.has_low and line.has_high else [], (len(rows), 1))
            places = np.sort(np.hstack([here + offsets, line.inside(hints), fixed]), axis=1)
            points = np.where(self.axes[k] > 0, places[:, :, None], best.x[:, None])
            values = self.evaluate(rows, points)
            padded = np.pad(values, ((0, 0), (1, 1)), constant_values=_LOWEST)
            # A peak must stand clear of the lowest point between it and the known maximum.
            valley_above = np.minimum.accumulate(np.where(places > here, values, np.inf), axis=1)
            valley_below = np.minimum.accumulate(np.where(places < here, values, np.inf)[:, ::-1], axis=1)[:, ::-1]
            is_separate = values > np.minimum(valley_above, valley_below) + 1e-3
            is_higher = values > best.value[:, None] + 1e-4
            is_peak = (values > padded[:, :-2]) & (values >= padded[:, 2:]) & (is_separate | is_higher)
            starts.append(points)
            peak_values.append(np.where(is_peak & (values > best.value[:, None] - _RIVAL_DROP), values, _LOWEST))
        points, values = np.hstack(starts), np.hstack(peak_values)
        ranked = np.argsort(-values, axis=1)[:, : _RIVAL_COUNT + 1].T
        chosen_rows = [np.flatnonzero(values[rows, index] > _LOWEST) for index in ranked]
        pairs = zip(chosen_rows, ranked, strict=True)
        return [(chosen, points[chosen, index[chosen]]) for chosen, index in pairs if len(chosen)]
