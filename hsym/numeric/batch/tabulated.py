"""Continuous laws known by a log kernel: mass, distribution function, quantiles and means.

The support is laid out on the whole line x, the peak is found, and x = peak + width sinh(s) makes even a heavy tail
short. The density of s is then interpolated on panels, so the kernel is not needed again.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from hsym.errors import Unable
from hsym.numeric.batch.lines import Line, tail_mass
from hsym.numeric.batch.panels import Panels, series_at
from hsym.numeric.batch.peaks import close_in, find_peaks
from hsym.numeric.batch.roots import Array, RowFunction, find_roots

_HALF_EDGES = np.array([0.8, 1.6, 2.6, 4.0, 7.0, 14.0, 30.0])
_EDGES = np.concatenate([-_HALF_EDGES[::-1], [0], _HALF_EDGES])
_MOST_LOG, _GONE, _TOO_ROUGH, _DELICATE_REACH = 600, -30, 1e-5, 1e4
_FAR = np.geomspace(1e-9, 4e-3, 5)
_PROBES = np.concatenate([_FAR, np.arange(1, 16) / 16, 1 - _FAR[::-1]])


class Tabulated:
    """One law to a row. `hints` are points near its mass, and `breaks` are where it may have a kink.

    A delicate kernel comes from a numeric search or quadrature, and is not asked for values very far out.
    """

    @np.errstate(all="ignore")
    def __init__(
        self,
        log_kernel: RowFunction,
        line: Line,
        hints: Array,
        breaks: Array | None = None,
        tolerance: float = 1e-10,
        is_delicate: bool = False,
    ) -> None:
        self.line, self.size, self.rows = line, line.size, np.arange(line.size)
        column = self.rows[:, None]

        def on_line(rows: Array, x: Array) -> Array:
            return log_kernel(rows, line.point(rows, x)) + line.log_slope(rows, x)

        places, first, last = line.inside(hints), line.first, line.last
        if is_delicate:
            spread = np.ptp(places, axis=1)
            far = _DELICATE_REACH * np.where(spread > 0, spread, 1) if line.is_plain else 2 * np.log(_DELICATE_REACH)
            first, last = np.maximum(first, places.min(axis=1) - far), np.minimum(last, places.max(axis=1) + far)
        self.centre, top, self.width = find_peaks(on_line, first, last, places)
        level = np.where(np.isfinite(top), top, 0)

        def density(rows: Array, s: Array) -> Array:
            logs = on_line(rows, self._x(rows, s)) - level[rows]
            if (np.isnan(logs).any(axis=1) & (np.nan_to_num(logs, nan=-np.inf).max(axis=1) > -12)).any():
                raise Unable("the density could not be computed everywhere")
            values = np.exp(np.minimum(np.nan_to_num(logs, nan=-np.inf), _MOST_LOG)) * np.cosh(s) * self.width[rows]
            return np.where(self.proper[rows], values, 1.0)

        reach = np.clip(self._s(column, np.stack([first, last], axis=1)), _EDGES[0], _EDGES[-1])
        ends = self._x(column, reach)
        step = (self.centre[:, None] - ends) / 20
        probes = (ends[:, :, None] + step[:, :, None] * np.arange(3)).reshape(self.size, 6)
        far_logs = (on_line(column, probes) - level[:, None]).reshape(self.size, 2, 3)
        tails = np.where(is_delicate & (far_logs[..., 0] < _GONE), 0, tail_mass(far_logs, abs(step)))
        rounding = 1e-15 * (abs(level) + abs(self.centre) / self.width)
        is_sharp, is_finite = rounding < _TOO_ROUGH, np.isfinite(tails).all(axis=1)
        self.proper = np.isfinite(top) & is_sharp & is_finite
        tails = np.where(self.proper[:, None], tails, 0)

        edges = np.broadcast_to(_EDGES, (self.size, len(_EDGES)))
        if breaks is not None:
            edges = np.hstack([edges, np.nan_to_num(self._s(column, line.place(column, breaks)))])
        edges = np.sort(np.clip(edges, reach[:, :1], reach[:, 1:]), axis=1)
        self.panels = Panels(density, edges, np.maximum(tolerance, rounding))
        self.mass = self.panels.total + tails.sum(axis=1)
        self._lower_tail = tails[:, 0] / self.mass
        self.diverges = np.isfinite(top) & is_sharp & ~is_finite
        """Whether a tail falls too slowly for a finite mass, as far as it was followed."""
        self.log_mass = np.where(self.diverges, np.inf, top + np.log(np.where(is_sharp, self.mass, self.width)))

    def require_proper(self, name: str) -> Tabulated:
        """Return this law. Raises Unable if some row could not be normalised; `name` says of what it is the law."""
        if not self.proper.all():
            raise Unable(f"the quadrature over {name} did not converge")
        return self

    def _x(self, rows: Array, s: Array) -> Array:
        return self.centre[rows] + self.width[rows] * np.sinh(s)

    def _s(self, rows: Array, x: Array) -> Array:
        return np.arcsinh((x - self.centre[rows]) / self.width[rows])

    def point(self, rows: Array, s: Array) -> Array:
        return self.line.point(rows, self._x(rows, s))

    def stretch(self, rows: Array, s: Array) -> Array:
        """What divides the panels' values to give the density of z."""
        slope = np.exp(self.line.log_slope(rows, self._x(rows, s)))
        return slope * np.cosh(s) * self.width[rows] * self.mass[rows]

    @cached_property
    def _before(self) -> Array:
        """The probability below each panel."""
        row = self.panels.row
        shares = np.maximum(self.panels.integrals, 0) / self.mass[row]
        running = np.concatenate([[0], np.cumsum(shares)[:-1]])
        return running - running[np.searchsorted(row, row)] + self._lower_tail[row]

    def below(self, panel: Array, s: Array) -> Array:
        within = series_at(self.panels.primitive[panel], self.panels.local(panel, s))
        return self._before[panel] + within / self.mass[self.panels.row[panel]]

    def _locate(self, rows: Array, z: Array) -> tuple[Array, Array]:
        s = self._s(rows, self.line.place(rows, z))
        return self.panels.find(self.panels.low, rows, s), s

    @np.errstate(all="ignore")
    def cdf(self, rows: Array, z: Array) -> Array:
        panel, s = self._locate(rows, z)
        return np.where(np.isinf(s), s > 0, np.clip(self.below(panel, s), 0, 1))

    def between(self, rows: Array, low: Array, high: Array) -> Array:
        return np.maximum(self.cdf(rows, high) - self.cdf(rows, low), 0)

    @np.errstate(all="ignore")
    def density(self, rows: Array, z: Array) -> Array:
        panel, s = self._locate(rows, z)
        value = series_at(self.panels.series[panel], self.panels.local(panel, s)) / self.stretch(rows, s)
        return np.where(np.isfinite(s), np.maximum(value, 0), 0)

    @np.errstate(all="ignore")
    def quantile(self, rows: Array, p: Array) -> Array:
        panel = self.panels.find(self._before, rows, p)
        s = find_roots(lambda s: self.below(panel, s) - p, self.panels.low[panel], self.panels.high[panel])
        return self.point(rows, s)

    def mean(self, function: RowFunction, tolerance: float, up_to: float = 1.0) -> Array:
        """The integral of a function of size about 1 against the law, as far as the quantile `up_to`."""

        def integrand(rows: Array, t: Array) -> Array:
            # This substitution is flat at both ends, where a function of the quantile is seldom smooth.
            p = np.clip(up_to * t**3 * (10 - 15 * t + 6 * t**2), tolerance / 10, 1 - tolerance / 10)
            return function(rows, self.quantile(rows, p)) * up_to * 30 * (t * (1 - t)) ** 2

        return Panels(integrand, np.tile([0, 0.25, 0.5, 0.75, 1], (self.size, 1)), tolerance, floor=1).total

    @np.errstate(all="ignore")
    def chance(self, margin: RowFunction) -> Array:
        """The probability that a function with a single hump is positive."""
        column = self.rows[:, None]
        z = self.quantile(column, _PROBES + np.zeros((self.size, 1)))
        margins = np.array(margin(column, z))
        (low,) = np.nonzero((margins <= 0).all(axis=1))
        three = low[:, None], margins[low, 1:-1].argmax(axis=1)[:, None] + np.arange(3)
        hump = close_in(margin, low, z[three], margins[three], np.ptp(z[three], axis=1), 1e-7)
        z[low, three[1][:, 1]], margins[low, three[1][:, 1]] = hump.place, hump.height
        holds = margins > 0
        row, left = np.nonzero(holds[:, 1:] != holds[:, :-1])
        if not len(row):
            return holds[:, -1].astype(float)
        crossings = find_roots(lambda x: margin(row, x), z[row, left], z[row, left + 1], 1e-8)
        signed = np.where(holds[row, left], 1, -1) * self.cdf(row, crossings)
        return np.clip(holds[:, -1] + np.bincount(row, signed, self.size), 0, 1)
