"""Piecewise Chebyshev interpolation, with panels split until their last coefficients are negligible.

The nodes reach the ends of a panel, so a kink or a jump cannot hide beside one (Trefethen, "Approximation Theory and
Approximation Practice", chapters 3 and 19).
"""

from __future__ import annotations

from functools import cached_property

import numpy as np
from numpy.polynomial import chebyshev

from hsym.errors import Unable
from hsym.numeric.batch.roots import Array, RowFunction

_ORDER = 16
# Just inside, so that a jump at a known edge is seen from its own side.
_NODES = chebyshev.chebpts2(_ORDER + 1) * (1 - 1e-11)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_NODES, _ORDER)).T
_TO_PRIMITIVE = chebyshev.chebint(_TO_SERIES, lbnd=-1, axis=1)
_WEIGHTS = _TO_PRIMITIVE.sum(axis=1)
_PARTS = np.linspace(0, 1, 4)
_MOST_ROUNDS, _MOST_PANELS_TO_A_ROW = 30, 1500


def series_at(coefficients: Array, t: Array) -> Array:
    angles = np.arccos(np.clip(t, -1, 1))[..., None] * np.arange(coefficients.shape[-1])
    return (coefficients * np.cos(angles)).sum(axis=-1)


class Panels:
    """A function on the stretch between each row's first and last edge. Panels are in order of row, then of place.

    The error allowed to a panel is `tolerance` times its row's integral, or times `floor` if that is more.
    """

    def __init__(self, function: RowFunction, edges: Array, tolerance: float | Array, floor: float = 0.0) -> None:
        self.size = len(edges)
        row, column = np.nonzero(edges[:, 1:] > edges[:, :-1])
        low, high = edges[row, column], edges[row, column + 1]
        kept: list[tuple[Array, ...]] = []
        settled = np.zeros(self.size)
        for _ in range(_MOST_ROUNDS):
            values = function(row[:, None], _nodes(low, high))
            integrals = abs(values) @ _WEIGHTS * (high - low) / 2
            allowed = tolerance * np.maximum(settled + np.bincount(row, integrals, self.size), floor)
            rough = abs(values @ _TO_SERIES[:, -3:]).max(axis=1) * (high - low) > allowed[row]
            kept.append((row[~rough], low[~rough], high[~rough], values[~rough]))
            settled += np.bincount(row[~rough], integrals[~rough], self.size)
            if not rough.any() or np.bincount(row[rough]).max() > _MOST_PANELS_TO_A_ROW:
                break
            cuts = low[rough, None] * (1 - _PARTS) + high[rough, None] * _PARTS
            row, low, high = np.repeat(row[rough], len(_PARTS) - 1), cuts[:, :-1].ravel(), cuts[:, 1:].ravel()
        if rough.any():
            raise Unable("the quadrature did not converge")
        columns = [np.concatenate(parts) for parts in zip(*kept, strict=True)]
        order = np.lexsort((columns[1], columns[0]))
        self.row, self.low, self.high, self.values = (column[order] for column in columns)
        self.integrals = self.values @ _WEIGHTS * (self.high - self.low) / 2
        self.total = np.bincount(self.row, self.integrals, self.size)

    @cached_property
    def nodes(self) -> Array:
        return _nodes(self.low, self.high)

    @cached_property
    def series(self) -> Array:
        return self.values @ _TO_SERIES

    @cached_property
    def primitive(self) -> Array:
        """The series of the integral from each panel's lower end."""
        return self.values @ _TO_PRIMITIVE * ((self.high - self.low) / 2)[:, None]

    def find(self, starts: Array, rows: Array, targets: Array) -> Array:
        """The last panel of each row that starts at or below the target, by some measure that rises along a row."""
        # Complex numbers sort by their real part first.
        found = np.searchsorted(self.row + 1j * starts, rows + 1j * np.nan_to_num(targets), side="right") - 1
        return np.minimum(np.maximum(found, np.searchsorted(self.row, rows)), len(self.row) - 1)

    def local(self, panel: Array, s: Array) -> Array:
        return 2 * (s - self.low[panel]) / (self.high[panel] - self.low[panel]) - 1


def _nodes(low: Array, high: Array) -> Array:
    return ((high + low) / 2)[:, None] + ((high - low) / 2)[:, None] * _NODES
