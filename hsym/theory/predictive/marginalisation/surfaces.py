"""The normal-theory factor of (18) for a curved g: an integral over the surface g(w) = t.

The surface is met along lines parallel to each axis in turn. Axis k takes the share (∂g/∂w_k)²/|∇g|² of each point,
so a line that grazes the surface adds nothing, where one family of lines alone would have a pole.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

import numpy as np

from hsym.numeric.batch.roots import Array, find_roots

_ALONG = np.sinh(np.linspace(-1, 1, 48) * 5.5) / np.sinh(5.5)
_REACH, _SPREAD = 7.0, 0.8


@cache
def _lines(dimension: int) -> tuple[Array, Array]:
    """Where the lines cross the plane of the other axes, and their weights. The first half is a rule by itself."""
    if dimension == 0:
        return np.zeros((2, 0)), np.ones(2)
    from scipy.stats.qmc import Sobol

    power = 8 if dimension == 1 else 10
    p = Sobol(dimension, scramble=dimension > 1, seed=0).random_base2(power)
    p = p + 2.0 ** -(power + 1) if dimension == 1 else p
    return _SPREAD * np.log(p / (1 - p)), np.prod(_SPREAD / (p * (1 - p)), axis=1)


@np.errstate(all="ignore")
def surface_integral(excess: Callable[[Array], Array], slopes: Callable[[Array], Array], tilt: Array) -> Array:
    """∫ δ(excess(w)) exp(tilt'w − |w|²/2) dw, by the whole rule and by half of it. Points are in the last axis."""
    size = len(tilt)
    crossings, weights = _lines(size - 1)
    shares = np.zeros(len(weights))
    for k in range(size):
        along = _ALONG * (_REACH + 2 * abs(tilt[k]))
        starts, direction = np.insert(crossings, k, 0, axis=1), np.eye(size)[k]
        heights = excess(starts[:, None] + along[:, None] * direction)
        line, left = np.nonzero(np.sign(heights[:, 1:]) * np.sign(heights[:, :-1]) < 0)

        def on_line(s: Array, start: Array = starts[line], direction: Array = direction) -> Array:
            return excess(start + s[:, None] * direction)

        w = starts[line] + find_roots(on_line, along[left], along[left + 1], 1e-9)[:, None] * direction
        normal = slopes(w)
        parts = np.exp(w @ tilt - (w**2).sum(axis=1) / 2) * abs(normal[:, k]) / (normal**2).sum(axis=1)
        shares += np.bincount(line, np.nan_to_num(parts), len(weights))
    shares *= weights
    return np.array([shares.mean(), shares[: len(shares) // 2].mean()])
