"""A search for a higher maximum of a criterion, which shares nothing with the maximiser of `fit`.

Each parameter is moved along a ladder, geometric for a bounded one and in standard errors for the others, while the
rest take a Newton step. Every peak of such a profile is then climbed in all parameters.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from hsym.numeric import differences
from hsym.numeric.grids import Array, Bijector

_LOG_OFFSETS = np.array([1.2, 2.4, 3.6, 5, 6.5, 8, 10, 13, 17])
_INWARD_OFFSETS = np.arange(5, 32, 1.2)
_WIDTH_OFFSETS = np.array([2.5, 5, 10, 30, 100])
_FRACTIONS = np.array([0, 2, 1, 0.4, 0.1, 0.01])
_MAX_CANDIDATES = 4
_MAX_ITERATIONS = 12


class Rivals(NamedTuple):
    points: Array
    is_maximum: Array
    """False where the criterion was still rising, as it does on the way to a singularity."""
    evaluation_count: int


def find_rivals(
    criterion: differences.Function,
    estimate: Array,
    widths: Array,
    bijector: Bijector,
    hints: Array,
    inward: Array,
    budget: float,
) -> Rivals:
    """Return the other peaks, within about `budget` evaluations.

    `hints` are values to try for an unbounded parameter. `inward` is the direction away from the bound for a parameter
    that is at one, and 0 for the others.
    """
    evaluation_count = 0

    def evaluate(s: Array) -> Array:
        nonlocal evaluation_count
        evaluation_count += s[..., 0].size
        return np.nan_to_num(criterion(bijector.to_range(s)[0]), nan=-np.inf, posinf=-np.inf, neginf=-np.inf)

    centre, axes = bijector.to_line(estimate), np.eye(len(estimate), dtype=bool)
    widths = np.where(bijector.is_bounded, np.minimum(widths / np.exp(bijector.to_range(centre)[1]), 1), widths)
    ladders = []
    for k, origin in enumerate(centre):
        offsets = _LOG_OFFSETS if bijector.is_bounded[k] else widths[k] * _WIDTH_OFFSETS
        offsets = inward[k] * _INWARD_OFFSETS if inward[k] else np.r_[-offsets, offsets]
        offsets = offsets[:: 1 if budget > 20 * len(centre) else 2]
        others = [] if bijector.is_bounded[k] else [-origin, *hints]
        ladders.append(np.unique([origin, *(origin + offsets), *others]))
    held = np.repeat(axes, list(map(len, ladders)), axis=0)
    points = np.where(held, np.concatenate(ladders)[:, None], centre)
    values = evaluate(points)
    is_usable = np.isfinite(values)
    for _ in range(int(min(2, budget // (len(points) * (2 * len(centre) + 6)))) if len(centre) > 1 else 0):
        own = points[is_usable]
        ahead, behind = evaluate(own + (np.stack([axes, -1.0 * axes]) * widths / 10)[:, :, None]).swapaxes(1, 2)
        curvature = np.abs(ahead + behind - 2 * values[is_usable, None]) + 1e-9
        moves = np.where(held[is_usable], 0, (ahead - behind) / 2 / curvature * widths / 10)
        points[is_usable], values[is_usable] = _search_line(evaluate, own, moves, bijector)
    peaks = np.concatenate([_mark_peaks(values[held[:, k]]) for k in range(len(centre))])
    (candidates,) = np.nonzero(peaks & ~((points == centre) & held).any(axis=1))
    candidates = candidates[np.argsort(-values[candidates])][:_MAX_CANDIDATES]
    points, values, gains = points[candidates], values[candidates], np.full(len(candidates), np.inf)
    for _ in range(_MAX_ITERATIONS):
        is_active = (gains > 1e-3) & (np.abs(points - centre) > widths / 2).any(axis=1)
        if not is_active.any() or evaluation_count > 2 * budget:
            break
        points[is_active], climbed = _take_newton_step(evaluate, points[is_active], widths / 20, bijector)
        gains[is_active], values[is_active] = climbed - values[is_active], climbed
    return Rivals(bijector.to_range(points)[0], gains <= 1e-3, evaluation_count)


def _mark_peaks(values: Array) -> Array:
    """Mark the rungs above both neighbours, and those where a rise levels off. A steady rise to an end has none."""
    rises = np.nan_to_num(np.diff(values), posinf=np.inf, neginf=-np.inf)
    before, after = np.r_[0, rises], np.r_[rises, 0]
    is_inner = np.r_[False, np.isfinite(values[:-2]) & np.isfinite(values[2:]), False]
    return is_inner & (((before > 1e-2) & (after < 1e-2)) | ((after < -1e-2) & (before > -1e-2)))


def _take_newton_step(
    evaluate: differences.Function, points: Array, steps: Array, bijector: Bijector
) -> tuple[Array, Array]:
    derivatives = differences.derivatives(evaluate, points, steps + 0 * points)
    gradient, hessian = (np.nan_to_num(each, posinf=0, neginf=0) for each in derivatives)
    curvatures, axes = np.linalg.eigh(-hessian * np.outer(steps, steps))
    along = ((gradient * steps)[:, None] @ axes)[:, 0] / np.maximum(np.abs(curvatures), 1e-9)
    return _search_line(evaluate, points, (axes @ along[..., None])[..., 0] * steps, bijector)


def _search_line(
    evaluate: differences.Function, points: Array, moves: Array, bijector: Bijector
) -> tuple[Array, Array]:
    moves = np.nan_to_num(moves, posinf=0, neginf=0)
    trials = points + _FRACTIONS[:, None, None] * np.where(bijector.is_bounded, np.clip(moves, -1, 1), moves)
    values = evaluate(trials)
    return trials[values.argmax(axis=0), np.arange(len(points))], values.max(axis=0)
