"""Means and covariances of expressions under a model, by simulation, with their standard errors."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from hsym.numeric.grids import Array
from hsym.numeric.simulation import BLOCKS

_SIGMAS = 6.0
_BIAS = 0.01
"""Of a simulated mean, as a share of the standard deviation."""


class Simulated(NamedTuple):
    value: Array
    doubt: Array
    """A margin that the error should never exceed; infinite where a few draws carry the whole mean."""


def mean_of(sample: Array) -> Simulated:
    """Replications run along the first axis, in the blocks that `simulate` makes."""
    with np.errstate(all="ignore"):
        blocks = sample.reshape(BLOCKS, -1, *sample.shape[1:]).mean(axis=1)
        mean, spread = blocks.mean(axis=0), sample.std(axis=0)
        doubt = _SIGMAS * blocks.std(axis=0, ddof=1) / np.sqrt(BLOCKS) + _BIAS * spread + 1e-6 * np.abs(mean)
        is_noise = spread <= 1e-5 * np.maximum(np.abs(mean).max(), 0.1)
        doubt += np.where(is_noise, spread, 3 * _unseen(sample))
        return Simulated(mean, np.where(np.isfinite(doubt), doubt, np.inf))


def covariance_of(first: Array, second: Array) -> Simulated:
    return mean_of((first - first.mean(axis=0)) * (second - second.mean(axis=0)))


def _unseen(sample: Array) -> Array:
    """The share of the mean from values too rare to be drawn, if P(|X| > x) falls as x^-a. Hill's a is taken low."""
    count = max(16, len(sample) // 128)
    top = np.partition(np.abs(sample - np.median(sample[:256], axis=0)), -count, axis=0)[-count:]
    index = 0.8 / np.log(top[1:] / top[0]).mean(axis=0)
    largest = np.maximum(top[0] * count ** (1 / index), top.max(axis=0))
    return np.where(index > 1, largest / len(sample) / (1 - 1 / index), np.inf)
