"""Derivatives by central differences, and Newton's ascent on them, for many points at once.

A function takes points with their coordinates on the last axis. Steps follow its own curvature, so no unit of
measurement matters. Derivatives on another scale come from the chain rule, with that scale differenced on the same
points: no scale is ever inverted.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hsym.numeric.grids import Array

Function = Callable[[Array], Array]
BEND = 2e-4
"""The second difference that a step aims at."""
_ROUNDING = 4e-15


class Derivatives(NamedTuple):
    gradient: Array
    hessian: Array


def steps_for(f: Function, z: Array, room: Array, target: float = BEND) -> Array:
    """`room` is the distance from each coordinate to the nearest known edge. On an edge, f must go on beyond it."""
    centre, axes = f(z), np.eye(z.shape[-1]).reshape(-1, *[1] * (z.ndim - 1), z.shape[-1])

    def measure_curvature(steps: Array) -> Array:
        sides = f(z + np.concatenate([axes, -axes]) * steps)
        curvature = np.moveaxis(np.abs(sides[: len(axes)] + sides[len(axes) :] - 2 * centre), 0, -1)
        return np.where(np.isfinite(centre)[..., None], curvature, target)

    return adapt_steps(measure_curvature, z, room, target)


def adapt_steps(measure_curvature: Function, z: Array, room: Array, target: float) -> Array:
    """Return steps whose second differences, which `measure_curvature` gives, are of the order of `target`."""
    longest = 0.01 * np.where(room > 0, room, np.inf)
    steps = np.minimum(longest, 0.01 * np.maximum(np.abs(z), 1))
    curvature = measure_curvature(steps)
    is_short = (curvature < target / 100) & (steps < longest / 10)
    initial = steps
    for _ in range(14):
        is_long = ~(curvature < 4 * target)
        grows = is_short & (curvature < target / 100) & (steps < longest)
        if not (is_long | grows).any():
            break
        factor = np.sqrt(target / np.where(np.isfinite(curvature), curvature + 1e-300, 1))
        steps = np.where(is_long | grows, np.minimum(steps * np.clip(factor, 1e-6, 100), longest), steps)
        curvature = measure_curvature(steps)
    if not is_short.any():
        return steps
    # A longer step is kept only where it has found the curvature at z, and not a distant feature of a linear function.
    return np.where(is_short & ~(np.abs(4 * measure_curvature(steps / 2) / curvature - 1) < 0.05), initial, steps)


def derivatives(f: Function, z: Array, steps: Array, scale: Function | None = None) -> Derivatives:
    """In v = scale(z), to second order in the steps. The values of f may have leading axes of their own."""
    d = z.shape[-1]
    rows, columns = np.triu_indices(d, 1)
    moves = np.concatenate([np.eye(d), np.eye(d)[rows] + np.eye(d)[columns]])
    offsets = np.concatenate([moves, -moves, np.zeros((1, d))])
    points = z[..., None, :] + offsets * steps[..., None, :]
    heights = np.moveaxis(f(np.moveaxis(points, -2, 0)), -z.ndim, -1)
    slopes = (heights[..., :d] - heights[..., len(moves) : len(moves) + d]) / 2
    if scale is None:
        inverse = np.eye(d) / steps[..., None]
    else:
        v = np.moveaxis(scale(np.moveaxis(points, -2, 0)), 0, -1)
        jacobian = (v[..., :d] - v[..., len(moves) : len(moves) + d]) / 2
        is_regular = np.abs(np.linalg.slogdet(np.nan_to_num(jacobian))[1])[..., None, None] < np.inf
        inverse = np.where(is_regular, np.linalg.inv(np.where(is_regular, jacobian, np.eye(d))), np.nan)
    gradient = (slopes[..., None, :] @ inverse)[..., 0, :]
    if scale is not None:
        heights = heights - (gradient[..., None, :] @ (v - v[..., -1:]))[..., 0, :]
    bends = heights[..., : len(moves)] + heights[..., len(moves) : -1] - 2 * heights[..., -1:]
    hessian = np.zeros((*bends.shape[:-1], d, d))
    hessian[..., range(d), range(d)] = bends[..., :d]
    mixed = (bends[..., d:] - bends[..., rows] - bends[..., columns]) / 2
    hessian[..., rows, columns] = hessian[..., columns, rows] = mixed
    # Where f is straight, rounding over a tiny step would pass for a large curvature.
    hessian[np.abs(hessian) < _ROUNDING * (1 + np.abs(np.nan_to_num(heights[..., -1:, None], neginf=0)))] = 0
    return Derivatives(gradient, inverse.swapaxes(-1, -2) @ hessian @ inverse)


def gradient(f: Function, z: Array, steps: Array, scale: Function) -> Array:
    """At one point, for a function that is dear."""
    moves = np.diag(steps) / 10
    return np.linalg.solve(scale(z + moves) - scale(z - moves), f(z + moves) - f(z - moves))


def extrapolated(f: Function, z: Array, steps: Array, scale: Function | None = None) -> Derivatives:
    """To fourth order, by Richardson's rule. NaN where the two step sizes disagree, as next to a kink."""
    return extrapolate(derivatives(f, z, steps, scale), derivatives(f, z, steps / 2, scale))


def extrapolate(with_steps: Derivatives, with_half_steps: Derivatives) -> Derivatives:
    results = []
    for long, short in zip(with_steps, with_half_steps, strict=True):
        is_steady = np.abs(long - short) <= 1e-2 * np.abs(np.nan_to_num(short)).max(initial=0) + 1e-3
        results.append(np.where(is_steady, (4 * short - long) / 3, np.nan))
    return Derivatives(*results)


def ascended(f: Function, z: Array, room: Function, tolerance: float = 1e-7) -> Array:
    """A stationary local maximum from each start, or NaN. The tolerance is in standard errors."""
    fractions = (0.5 ** np.arange(0, 24, 2)).reshape(-1, *[1] * z.ndim)
    for _ in range(40):
        steps = steps_for(f, z, room(z)) / 20
        gradient, hessian = (np.nan_to_num(each) for each in derivatives(f, z, steps))
        bends, axes = np.linalg.eigh(np.nan_to_num(-hessian * steps[..., None] * steps[..., None, :]).clip(-1e99, 1e99))
        pulls = ((gradient * steps)[..., None, :] @ axes)[..., 0, :]
        move = (axes @ (pulls / np.maximum(np.abs(bends), 1e-12))[..., None])[..., 0] * steps
        is_done = (bends > 1e-12).all(axis=-1) & ((move * gradient).sum(axis=-1) < tolerance)
        if is_done.all():
            break
        best = np.nan_to_num(f(z + fractions * move), nan=-np.inf).argmax(axis=0)
        z = z + fractions.ravel()[best][..., None] * move
    return np.where(is_done[..., None], z + move, np.nan)
