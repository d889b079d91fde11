"""The ends of an interval, brought into view.

An interval is stretched over the whole line, so that s = -oo and s = oo are its ends and the distance to a finite end
is about exp(-|s|). There a power of the distance is exp(-rate*|s|), and a power of its logarithm is |s|^power. Fitting
those two at distances such as 10^-100 tells a convergent integral from a divergent one.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from flint import arb, arb_mat, ctx

FULL_PRECISION = 1280
"""Ends and break points are held to this many bits."""
REACH = 512.0
"""The largest |s| at which a point can be told from such an end."""
_PLAIN_RISE = 12.0
_PRECISIONS = (64, 192, 640, FULL_PRECISION, 3 * FULL_PRECISION)


@dataclass(frozen=True)
class Stretch:
    """An interval with at least one finite end."""

    low: arb
    high: arb

    @staticmethod
    def between(points: Sequence[arb]) -> list[Stretch]:
        if len(points) == 2 and not points[0].is_finite() and not points[1].is_finite():
            points = [points[0], arb(0), points[1]]
        return [Stretch(a, b) for a, b in pairwise(points)]

    def point(self, s: float) -> tuple[arb, arb]:
        """x and dx/ds."""
        if not self.high.is_finite():
            distance = arb(s).exp()
            return self.low + distance, distance
        if not self.low.is_finite():
            distance = arb(-s).exp()
            return self.high - distance, distance
        odds = arb(-abs(s)).exp()
        distance = (self.high - self.low) * odds / (1 + odds)
        return self.low + distance if s < 0 else self.high - distance, distance / (1 + odds)


def resolved(compute: Callable[[], arb], bits: int = 40, floor: arb | None = None) -> arb:
    """The value at the first precision that gives so many good bits, or that shows it to be below `floor`."""
    for precision in _PRECISIONS:
        if precision == ctx.prec:  # the usual case, in which switching would take a good part of the time
            value = compute()
        else:
            with ctx.workprec(precision):
                value = compute()
        if value.is_finite() and (value.rel_accuracy_bits() >= bits or (floor is not None and abs(value) < floor)):
            break
    return value


def log_of_size(compute: Callable[[], arb]) -> arb:
    value = resolved(compute, 90)
    with ctx.workprec(128):
        return abs(value).log()


def _basis(s: float) -> list[arb]:
    return [-arb(s), arb(s).log(), arb(1), 1 / arb(s), 1 / arb(s) ** 2]


@dataclass(frozen=True)
class Decay:
    """log|g(s)| = -rate*s + power*log(s) + a + b/s + c/s^2 for large s, with the doubt in rate and power."""

    coefficients: tuple[float, ...]
    rate_doubt: float
    power_doubt: float
    rise: float
    """From the first point to the last. It still tells where the form does not fit, as for exp(exp(s))."""

    @staticmethod
    def points(reach: float) -> list[float]:
        return [reach * share for share in (0.375, 0.4375, 0.5625, 0.6875, 0.875, 1.0)]

    @staticmethod
    def fitted(log_size: Callable[[float], arb], reach: float) -> Decay:
        """Two fits on overlapping points up to `reach`; their difference is the doubt. NaN if a value is missing."""
        points = Decay.points(reach)
        sizes = [log_size(s).mid() for s in points]
        with ctx.workprec(128):
            rows = list(map(_basis, points))
            near, far = (
                arb_mat(rows[k : k + 5]).solve(arb_mat(5, 1, sizes[k : k + 5]), nonstop=True).entries() for k in (0, 1)
            )
            rate_doubt, power_doubt = (8 * abs(float(far[k] - near[k])) for k in (0, 1))
            return Decay(tuple(map(float, far)), rate_doubt + 1e-11, power_doubt + 1e-6, float(sizes[-1] - sizes[0]))

    @property
    def fits(self) -> bool:
        return self.rate_doubt < 1e-4 and self.power_doubt < 0.02

    @property
    def rate(self) -> float:
        return self.coefficients[0] if abs(self.coefficients[0]) > self.rate_doubt else 0.0

    def trend(self, threshold: float) -> int | None:
        """-1 if g is at last smaller than s^threshold, 1 if larger, 0 if of that order; None if it cannot be told."""
        if not self.fits:
            return int(math.copysign(1, self.rise)) if abs(self.rise) > _PLAIN_RISE else None
        gap = -self.rate or self.coefficients[1] - threshold
        return int(math.copysign(1, gap)) if self.rate or abs(gap) > self.power_doubt else 0

    def log_size(self, s: float) -> arb:
        return sum((c * term for c, term in zip((self.rate, *self.coefficients[1:]), _basis(s), strict=True)), arb(0))
