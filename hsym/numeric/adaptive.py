"""Integrals and series of a function of balls, with an honest error.

Each piece between break points is stretched over the line, and again by s = sinh(t), where the trapezoidal rule
converges double-exponentially (Takahasi and Mori, 1974). The first nodes also survey the whole piece in logarithms, so
a far or narrow peak shows as a local maximum however small its sampled value is. If there is one, or the rule does not
settle, Gauss-Legendre panels graded towards each peak are halved instead. An end that still holds mass at the last node
is continued by its fitted decay, which also detects divergence. All tests of size are relative.
"""

from __future__ import annotations

import heapq
import math
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import count, pairwise
from typing import NamedTuple

from flint import arb, ctx

from hsym.errors import Unable
from hsym.numeric.ends import REACH, Decay, Stretch, log_of_size, resolved

Function = Callable[[arb], arb]
_STEP = 0.5
_SURVEYED = 8
_LAST_NODE = 400
_MOST_PANELS = 300
_MOST_TERMS = 4096
_GOLDEN = (math.sqrt(5) - 1) / 2
_ZERO = arb(0)


class Estimate(NamedTuple):
    value: arb
    """Infinite where the integral diverges, and NaN where it diverges both ways."""
    error: arb = _ZERO
    size: arb = _ZERO
    """The integral of the absolute value."""

    def within(self, tolerance: float) -> arb:
        if self.value.is_finite() and not self.error <= self.size * tolerance:
            raise Unable("a numerical integral did not settle")
        return self.value.mid()


def _total(parts: Sequence[Estimate]) -> Estimate:
    return Estimate(*(sum(column, _ZERO) for column in zip(*parts, strict=True)))


def integrate(f: Function, points: Sequence[arb], tolerance: float = 1e-10) -> Estimate:
    """From the first point to the last; f is smooth between neighbours, or else the work is slower."""
    with ctx.workprec(64):
        return _total([_Piece(f, stretch, tolerance).integral() for stretch in Stretch.between(points)])


class _Piece:
    def __init__(self, f: Function, stretch: Stretch, tolerance: float) -> None:
        self.f, self.stretch, self.tolerance = f, stretch, tolerance
        self.bits, self.peak = 20 - round(math.log2(tolerance) * 2 / 3), _ZERO
        self.tails: dict[int, tuple[Decay, arb]] = {}

    def stretched(self, s: float) -> arb:
        x, slope = self.stretch.point(s)
        return self.f(x) * slope

    def at(self, t: float) -> arb:
        s = math.sinh(t)
        if abs(s) > REACH:
            decay, sign = self.tails[1 if t > 0 else -1]
            return sign * decay.log_size(abs(s)).exp() * math.cosh(t)
        value = resolved(lambda: self.stretched(s), self.bits, self.peak * self.tolerance * 1e-6)
        if not value.is_finite():
            raise Unable("an integrand has no real value at some point of its range")
        value = (_ZERO if value.contains(0) else value.mid()) * math.cosh(t)
        self.peak = self.peak.max(abs(value)).mid()
        return value

    def matters(self, value: arb) -> bool:
        return bool(abs(value) > self.peak * self.tolerance * 1e-3)

    def integral(self) -> Estimate:
        nodes = {k * _STEP: self.at(k * _STEP) for k in sorted(range(-_SURVEYED, _SURVEYED + 1), key=abs)}
        infinite = [value for side in (-1, 1) if (value := self._follow(side, nodes)) is not None]
        if infinite:
            return Estimate(sum(infinite, _ZERO))
        ts = sorted(nodes)
        sizes = [abs(nodes[t]).mid() for t in ts]
        peaks = [ts[k] for k in range(1, len(ts) - 1) if sizes[k - 1] < sizes[k] >= sizes[k + 1]]
        heavy = [t for t in ts if self.matters(nodes[t])] or ts
        low, high = max(heavy[0] - _STEP, ts[0]), min(heavy[-1] + _STEP, ts[-1])
        is_plain = all(abs(nodes[t]) >= self.peak * 1e-3 for t in peaks)
        estimate = self._trapezoid([nodes[t] for t in ts if low <= t <= high], low) if is_plain else None
        return estimate or self._panels(ts, peaks)

    def _follow(self, side: int, nodes: dict[float, arb]) -> arb | None:
        """Adds nodes towards an end until they are negligible. Returns the infinity if it diverges there."""
        for k in range(_SURVEYED + 1, _LAST_NODE):
            t, last, before = (side * (k - back) * _STEP for back in range(3))
            if not self.matters(nodes[last]) and not abs(nodes[last]) > abs(nodes[before]):
                return None
            if abs(math.sinh(t)) > REACH and side not in self.tails:
                decay = Decay.fitted(lambda s: log_of_size(partial(self.stretched, side * s)), REACH)
                signs = {resolved(partial(self.stretched, side * REACH * (1 - j / 37)), 4) > 0 for j in range(12)}
                trend, sign = decay.trend(-1), arb(1 if True in signs else -1)
                if trend is None or (trend < 0 and not decay.fits):
                    raise Unable("an integrand neither settles nor grows at an end of its range")
                if trend >= 0:
                    return arb.nan() if len(signs) > 1 else arb(float(sign) * math.inf)
                self.tails[side] = decay, sign
            nodes[t] = self.at(t)
        raise Unable("an integral converges too slowly")

    def _trapezoid(self, values: list[arb], low: float) -> Estimate | None:
        step, gaps = _STEP, len(values) - 1
        total, size = sum(values, _ZERO) * step, sum(map(abs, values), _ZERO) * step
        for _ in range(4):
            fresh = [self.at(low + (k + 0.5) * step) for k in range(gaps)]
            step, gaps, earlier = step / 2, 2 * gaps, total
            total, size = total / 2 + sum(fresh, _ZERO) * step, size / 2 + sum(map(abs, fresh), _ZERO) * step
            # Each halving about doubles the correct digits; a smaller gain is counted on.
            if abs(total - earlier) <= size * self.tolerance**0.75:
                return Estimate(total, size * self.tolerance, size)
        return None

    def _panels(self, ts: list[float], peaks: list[float]) -> Estimate:
        summits = [self._summit(t - _STEP, t + _STEP) for t in peaks]
        edges = set(ts)
        for summit in (t for t in summits if self.matters(self.at(t) * 1e6)):
            top = abs(self.at(summit))
            for side in (-1, 1):
                for distance in (_STEP / 3**k for k in range(1, 30)):
                    edges.add(summit + side * distance)
                    if abs(self.at(summit + side * distance)) > top / 3:
                        break
        order = count()
        heap = [(-(part := self._panel(a, b)).error, next(order), a, b, part) for a, b in pairwise(sorted(edges))]
        heapq.heapify(heap)
        total = _total([entry[-1] for entry in heap])
        error = total.error
        while error > total.size * self.tolerance and len(heap) < len(edges) + _MOST_PANELS:
            _, _, a, b, worst = heapq.heappop(heap)
            error -= worst.error
            for left, right in pairwise((a, (a + b) / 2, b)):
                part = self._panel(left, right)
                error += part.error
                heapq.heappush(heap, (-part.error, next(order), left, right, part))
        return _total([entry[-1] for entry in heap])

    def _summit(self, a: float, b: float) -> float:
        inner, outer = b - _GOLDEN * (b - a), a + _GOLDEN * (b - a)
        left, right = abs(self.at(inner)), abs(self.at(outer))
        for k in range(70):
            if k > 6 and left < right * 1.001 and right < left * 1.001:
                break
            if left > right:
                b, outer, right = outer, inner, left
                left = abs(self.at(inner := b - _GOLDEN * (b - a)))
            else:
                a, inner, left = inner, outer, right
                right = abs(self.at(outer := a + _GOLDEN * (b - a)))
        return inner

    def _panel(self, a: float, b: float) -> Estimate:
        middle, half = (a + b) / 2, (b - a) / 2
        rough, fine = ([self.at(middle + half * x) * (half * w) for x, w in _legendre(n)] for n in (5, 8))
        value = sum(fine, _ZERO)
        return Estimate(value, abs(value - sum(rough, _ZERO)).mid(), sum(map(abs, fine), _ZERO))


@cache
def _legendre(n: int) -> list[tuple[float, float]]:
    return [(float(x), float(w)) for x, w in (arb.legendre_p_root(n, k, weight=True) for k in range(n))]


def series(term: Function, low: arb, high: arb, tolerance: float = 1e-12) -> Estimate:
    """A sum with an infinite end: term by term while the terms matter, and a long tail as an integral."""
    if not low.is_finite():
        if high.is_finite():
            return series(lambda k: term(-k), -high, arb.pos_inf(), tolerance)
        return _total([series(term, _ZERO, high, tolerance), series(term, low, arb(-1), tolerance)])
    total, size, last = _ZERO, _ZERO, _ZERO
    for k in range(_MOST_TERMS):
        value = term(low + k)
        if not value.is_finite():
            raise Unable("a term of a series has no real value")
        total, size = total + value, size + abs(value)
        if k % 16 == 15 and abs(value) <= abs(last) and abs(value) * k <= size * tolerance:
            far = [abs(term(low + k * 2**doublings)) for doublings in range(12)]
            if not any(later > earlier for earlier, later in pairwise(far)):
                return Estimate(total, size * tolerance, size)
        last = value
    return _total([Estimate(total, _ZERO, size), integrate(term, [low + _MOST_TERMS - 0.5, high])])
