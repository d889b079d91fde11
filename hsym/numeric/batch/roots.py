"""Bracketed roots by Chandrupatla's (1997) blend of bisection and inverse quadratic interpolation."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
RowFunction = Callable[[Array, Array], Array]

_MOST_STEPS = 100


@np.errstate(all="ignore")
def find_roots(function: Callable[[Array], Array], low: Array, high: Array, tolerance: float = 1e-13) -> Array:
    """A change of sign in each bracket, to a share of its width. Without one, the end that is nearer to zero."""
    a, b = (np.array(end, dtype=float) for end in np.broadcast_arrays(low, high))
    at_a, at_b = function(a), function(b)
    slack = tolerance * abs(b - a) + 4e-16 * np.maximum(abs(a), abs(b))
    active = np.sign(at_a) * np.sign(at_b) < 0
    share = np.full(a.shape, 0.5)
    for _ in range(_MOST_STEPS):
        if not active.any():
            break
        x = np.where(active, a + share * (b - a), a)
        at_x = np.where(active, function(x), at_a)
        crossed = np.sign(at_x) * np.sign(at_a) < 0
        c, at_c = np.where(crossed, b, a), np.where(crossed, at_b, at_a)
        b, at_b = np.where(crossed, a, b), np.where(crossed, at_a, at_b)
        a, at_a = x, at_x
        least = slack / abs(b - a)
        active &= (least < 0.5) & (at_a != 0)
        place, rise = (a - b) / (c - b), (at_a - at_b) / (at_c - at_b)
        quadratic = at_a / (at_b - at_a) * at_c / (at_b - at_c)
        quadratic += (c - a) / (b - a) * at_a / (at_c - at_a) * at_b / (at_c - at_b)
        is_safe = (rise**2 < place) & ((1 - rise) ** 2 < 1 - place)
        share = np.clip(np.where(is_safe, quadratic, 0.5), least, 1 - least)
    return np.where(abs(at_a) <= abs(at_b), a, b)
