"""Batched central differences with an error estimate, and a batched multi-start Newton search."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

STEP_FRACTIONS = np.array([3, 1, 0.4, 0.1, 0.02, 1e-3])


class Estimate(NamedTuple):
    """A reference value and an estimate of its absolute error."""

    value: np.ndarray | float
    error: np.ndarray | float


class SearchResult(NamedTuple):
    """One row for each start. `converged` holds at a maximum and on a plateau, and not on an unbounded path."""

    points: np.ndarray
    values: np.ndarray
    converged: np.ndarray


def build_stencil(dimension):
    """Return the offsets 0, ±e[i] and ±(e[i] + e[j]), as rows."""
    axes = np.eye(dimension)
    offsets = np.array([*axes, *(axes[i] + axes[j] for i, j in combinations(range(dimension), 2))])
    return np.concatenate([np.zeros((1, dimension)), offsets, -offsets])


def compute_differences(values, dimension, step):
    """Return the gradients and Hessians from `values`, whose last axis follows `build_stencil(dimension) * step`."""
    forward, backward = np.split(values[..., 1:] - values[..., :1], 2, axis=-1)
    second = (forward + backward) / step**2
    hessian = second[..., :dimension, None] * np.eye(dimension)
    for index, (i, j) in enumerate(combinations(range(dimension), 2), dimension):
        hessian[..., i, j] = hessian[..., j, i] = (second[..., index] - second[..., i] - second[..., j]) / 2
    return (forward - backward)[..., :dimension] / (2 * step), hessian


def differentiate_function(function, dimension, step=0.01):
    """Return Estimates of the gradient and Hessian at 0, by Richardson extrapolation from three step sizes."""
    stencil = build_stencil(dimension)
    levels = [compute_differences(function(stencil * size), dimension, size) for size in (step, step / 2, step / 4)]
    estimates = []
    for coarse, medium, fine in zip(*levels, strict=True):
        first, second = (4 * medium - coarse) / 3, (4 * fine - medium) / 3
        estimates.append(Estimate(second, np.abs(second - first)))
    return estimates


def maximize_objective(objective, starts, bounds, iteration_limit=40, step=1e-4):
    """Run a damped Newton search from each row of `starts`, within ±`bounds`.

    `objective(points, start_indices)` takes one row of `points` for each entry of `start_indices`.
    """
    points = np.clip(np.array(starts, dtype=float), -bounds, bounds)
    start_count, dimension = points.shape

    def evaluate_batch(batch, indices):
        result = objective(batch.reshape(-1, dimension), np.repeat(indices, batch.shape[1]))
        return np.where(np.isfinite(result), result, -np.inf).reshape(batch.shape[:2])

    values = evaluate_batch(points[:, None], np.arange(start_count))[:, 0]
    converged = np.zeros(start_count, dtype=bool)
    active = np.flatnonzero(np.isfinite(values))
    stencil = build_stencil(dimension) * step
    for _ in range(iteration_limit):
        if not active.size:
            break
        gradient, hessian = compute_differences(evaluate_batch(points[active, None] + stencil, active), dimension, step)
        is_finite = np.isfinite(hessian).all(axis=(1, 2))
        gradient[~is_finite], hessian[~is_finite] = 0, 0
        eigenvalues, eigenvectors = np.linalg.eigh(-hessian)
        rotated = np.einsum("sij,si->sj", eigenvectors, gradient)
        components = rotated / np.maximum(np.abs(eigenvalues), 1e-6)
        converged[active] = is_finite & ((rotated * components).sum(axis=1) < 1e-5) & (eigenvalues[:, 0] > -1e-3)
        direction = np.einsum("sij,sj->si", eigenvectors, np.clip(components, -2, 2))
        trials = np.clip(points[active, None] + STEP_FRACTIONS[:, None] * direction[:, None], -bounds, bounds)
        trial_values = evaluate_batch(trials, active)
        gain = trial_values.max(axis=1) - values[active]
        improved = gain > 0
        points[active[improved]] = trials[improved, trial_values.argmax(axis=1)[improved]]
        values[active[improved]] = trial_values.max(axis=1)[improved]
        active = active[gain > 1e-10]
    return SearchResult(points, values, converged)


def sum_exponentials(log_values, axis=-1):
    """Return log(sum(exp(log_values))) over `axis`. NaN, which overflow gives in a far tail, counts as zero mass."""
    log_values = np.where(np.isnan(log_values), -np.inf, log_values)
    peak = np.maximum(log_values.max(axis=axis, keepdims=True), -1e300)
    return np.log(np.exp(log_values - peak).sum(axis=axis)) + peak.squeeze(axis)


def build_sinh_grid(node_count, extent, core_width=2.0):
    """Return nodes and log weights of the trapezoidal rule in asinh(x / core_width), for x in ±`extent`."""
    limit = np.arcsinh(extent / core_width)
    abscissas = np.linspace(-1, 1, node_count) * limit
    return core_width * np.sinh(abscissas), np.log(core_width * np.cosh(abscissas) * 2 * limit / (node_count - 1))
