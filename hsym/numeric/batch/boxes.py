"""Integrals over a few coordinates, each in an interval of its own.

One coordinate is integrated adaptively, so it may have kinks. Several must be smooth: they get the trapezoidal rule on
a sinh grid about the mode, which is refined in the rows where it differs from the rule of twice the spacing.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product

import numpy as np

from hsym.errors import Unable
from hsym.numeric.batch.continuation import BoxFunction, RowMaxima, Start, continue_maxima, map_to_lines
from hsym.numeric.batch.lines import Line
from hsym.numeric.batch.roots import Array
from hsym.numeric.batch.tabulated import Tabulated

_GRIDS = {2: ((41, 4.5), (71, 6.0), (161, 7.5)), 3: ((25, 4.5), (49, 5.5))}
"""By dimension: the number of points on each axis, and their reach."""
_HALVED_GRID_ERROR, _RIM_SHARE, _HOPELESS_RIM_SHARE, _MAX_GRID_CELLS = 0.02, 1e-4, 1e-2, 2_000_000


@np.errstate(all="ignore")
def log_integral(
    function: BoxFunction, lines: Sequence[Line], start: Start, hints: Array, breaks: Array, tolerance: float
) -> Array:
    """Return the log of the integral of exp(function), or NaN in a row where the rule did not converge.

    `breaks` are where a single coordinate may have a kink or another peak.
    """
    if len(lines) == 1:

        def integrand(rows: Array, x: Array) -> Array:
            values = function(rows, x)
            return np.where(values == np.inf, np.nan, values)

        estimates = np.broadcast_to(start.points[:, 0], (len(hints), len(start.points)))
        table = Tabulated(integrand, lines[0], np.hstack([hints, estimates]), breaks, tolerance)
        return np.where(np.isfinite(table.log_mass) | (table.log_mass < 0), table.log_mass, np.nan)
    if len(lines) not in _GRIDS:
        raise Unable(f"an integral over {len(lines)} parameters has no closed form, and is too large for quadrature")
    on_lines = map_to_lines(function, lines, with_jacobian=True)
    modes = continue_maxima(on_lines, lines, start, hints)
    log_masses, pending = np.full(len(modes.x), np.nan), np.flatnonzero(modes.is_interior)
    for size, reach in _GRIDS[len(lines)]:
        if len(pending):
            parts = np.array_split(pending, min(-(-len(pending) * size ** len(lines) // _MAX_GRID_CELLS), len(pending)))
            results = np.hstack([_integrate_on_grid(on_lines, modes, rows, size, reach) for rows in parts])
            log_mass, error, rim_share = results
            is_accurate = (rim_share < _RIM_SHARE) & (error < _HALVED_GRID_ERROR)
            log_masses[pending] = np.where(is_accurate, log_mass, np.nan)
            pending = pending[~is_accurate & (rim_share < _HOPELESS_RIM_SHARE)]
    return log_masses


def _integrate_on_grid(function: BoxFunction, modes: RowMaxima, rows: Array, size: int, reach: float) -> Array:
    """Return the log integral, its relative difference from the halved rule, and the share of the grid's rim."""
    dimension, frame = modes.x.shape[1], modes.frame[rows]
    indices = np.array(list(product(range(size), repeat=dimension)))
    s = reach * (2 * indices / (size - 1) - 1)
    x = modes.x[rows, None] + np.sinh(s) @ frame.mT
    logs = function(rows[:, None], *np.moveaxis(x, -1, 0)) + np.log(np.cosh(s)).sum(axis=1)
    top = np.nan_to_num(logs, nan=-np.inf).max(axis=1)
    weights = np.nan_to_num(np.exp(logs - top[:, None]))
    mass = weights.sum(axis=1)
    halved = weights[:, (indices % 2 == 0).all(axis=1)].sum(axis=1) * 2**dimension
    rim = weights[:, (indices % (size - 1) == 0).any(axis=1)].sum(axis=1)
    log_cell = np.linalg.slogdet(frame)[1] + dimension * np.log(2 * reach / (size - 1))
    return np.stack([top + np.log(mass) + log_cell, abs(halved / mass - 1), rim / mass])
