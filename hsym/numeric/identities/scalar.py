"""One unobservable.

The support is cut at its break points. Towards each end of each piece, Taylor arithmetic on balls gives the derivatives
of log f on the stated scale, at distances down to 10^-222. The fitted decay of each term tells whether it is
integrable; if all are, the mean of their sum is the change in the previous derivative of f, added over the pieces.
"""

from __future__ import annotations

import math
from functools import cached_property

import sympy as sp
from flint import arb, arb_series, ctx

from hsym.errors import Unable
from hsym.model.model import Bounds
from hsym.model.values import Values
from hsym.numeric import roots
from hsym.numeric.arithmetic.context import series_length
from hsym.numeric.arithmetic.jets import JETS, value_of
from hsym.numeric.ends import FULL_PRECISION, REACH, Decay, Stretch
from hsym.numeric.evaluate import compile_program, precise
from hsym.numeric.identities.terms import Decision, all_of, terms_of
from hsym.numeric.program import Program
from hsym.numeric.switches import is_kinked, singularities

_FIRST_REACH = 96.0
_SHORTER_REACHES = (24.0, 6.0, 3.0)
_DRIFT = 1e-3
_ZERO = arb(0)


class Scalar:
    def __init__(self, log_density: sp.Expr, u: sp.Expr, bounds: Bounds, scale: sp.Expr) -> None:
        self.log_density, self.u, self.bounds, self.scale = log_density, u, bounds, scale

    @cached_property
    def watched(self) -> list[sp.Expr]:
        """The expressions whose zeros are break points. Smooth ones come first, as their zeros are found exactly."""
        slope = self.scale.diff(self.u).replace(sp.DiracDelta, lambda *_: sp.S.Zero)
        # SymPy leaves the derivative of sign(x) unevaluated unless it knows that x is real.
        slope = slope.xreplace({part: 0 for part in slope.atoms(sp.Derivative) if isinstance(part.expr, sp.sign)})
        found = singularities(sp.Tuple(self.log_density, sp.log(slope, evaluate=False), self.scale), self.u)
        return sorted(found, key=lambda each: is_kinked(each, self.u))

    def decide(self, order: int, point: Values) -> list[Decision]:
        with ctx.workprec(FULL_PRECISION):
            low, high = (end.mid() for end in precise(list(self.bounds), (), point)())
        cuts: list[arb] = []
        for x in (x for each in self.watched for x in roots.all_zeros(self._with_slope(each, point), low, high)):
            if all(abs(x - cut) > abs(cut) * 1e-25 + 1e-40 for cut in cuts):
                cuts.append(x)
        stretches = Stretch.between([low, *sorted(cuts), high])
        if is_kinked(self.log_density, self.u):
            density = precise(sp.exp(self.log_density), [self.u], point)
            stretches = [each for each in stretches if not density(each.point(0.3)[0]).is_zero()]
        program = compile_program([self.log_density, self.scale], [self.u], JETS, point)
        for reach in (_FIRST_REACH, REACH):
            with series_length(order + 2):
                decisions = _decisions(
                    [_End.within(reach, program, s, side, order) for s in stretches for side in (-1, 1)]
                )
            if None not in decisions:
                break
        return decisions

    def _with_slope(self, expr: sp.Expr, point: Values) -> roots.WithSlope:
        program = compile_program([expr], [self.u], JETS, point)

        def both(x: arb) -> tuple[arb, arb]:
            (jet,) = program(arb_series([x, 1], prec=2))
            return value_of(jet), jet[1] if isinstance(jet, arb_series) else _ZERO

        return both


def _decisions(ends: list[_End]) -> list[Decision]:
    so_far, decisions = all_of(end.is_integrable(()) for end in ends), []
    for order in range(1, ends[0].order + 1):
        if so_far is not False:
            integrable = all_of(end.is_integrable(term) for term in terms_of((0,) * order) for end in ends)
            so_far = all_of([so_far, integrable and _cancel([end.flux(order) for end in ends])])
        decisions.append(so_far)
    return decisions


def _is_settled(value: arb, coarse: arb, negligible: arb, decay: arb, power: float) -> bool:
    """Whether a derivative is known well, or its doubt does not matter.

    Far out in a light tail, no precision is enough. There the mass, whose log is `decay`, may bury this power of the
    largest possible value; or the ball may close in on zero as precision grows, which a fast oscillation's does not.
    """
    if not value.is_finite():
        return False
    if value.rel_accuracy_bits() > 100 or abs(value) < negligible:
        return True
    is_buried = decay + power * abs(value).upper().log() < -1e6
    return decay < -1e6 and (is_buried or (value.contains(0) and value.rad() < coarse.rad() * 1e-30))


def _cancel(fluxes: list[tuple[arb, arb]]) -> Decision:
    """Whether limits, each with its error, add up to nothing."""
    with ctx.workprec(256):
        total, error = (sum(column, _ZERO) for column in zip(*fluxes, strict=True))
        size = sum((abs(value) for value, _ in fluxes), _ZERO)
        if abs(total) > 4 * error + size * 1e-60:
            return False
        return True if error <= size * 1e-9 else None


class _End:
    """Log f and its derivatives at the points of a fit, towards one end of a piece."""

    def __init__(self, reach: float, program: Program, stretch: Stretch, side: int, order: int) -> None:
        self.reach, self.program, self.stretch, self.side, self.order = reach, program, stretch, side, order
        self.samples = {s: self._sample(s) for s in Decay.points(reach)}
        # The log of the mass may be huge, and cancel against that of the scale's slope.
        self.precision = 256 + 2 * int(min(float((1 + abs(self.samples[reach][0])).log()), FULL_PRECISION))

    @staticmethod
    def within(reach: float, program: Program, stretch: Stretch, side: int, order: int) -> _End:
        """A tower of exponentials is out of range even for balls, but it shows its trend close by."""
        for shorter in (reach, *_SHORTER_REACHES):
            try:
                return _End(shorter, program, stretch, side, order)
            except ArithmeticError:
                continue
        raise Unable("the density or the scale could not be evaluated near an end")

    def _sample(self, s: float) -> tuple[arb, arb, list[arb]]:
        """The log of the mass per unit of s, ds/dv, and the derivatives of log f on the scale v."""
        negligible, coarse = arb(-s * (self.order + 3)).exp(), [_ZERO] * self.order
        for factor in (1, 4):
            with ctx.workprec(64 * factor * (3 + math.ceil(s * (self.order + 2) / 44))):
                x, width = self.stretch.point(self.side * s)
                try:
                    log_f, slope, derivatives = self._jets(x)
                except (ValueError, ZeroDivisionError, AttributeError):
                    continue
                height = log_f + width.log()
                logs_are_sharp = all(
                    each.is_finite() and each.rel_one_accuracy_bits() > 100
                    for each in (height, log_f - abs(slope).log())
                )
                if logs_are_sharp and all(
                    _is_settled(d, before, negligible, height / s, self.order / k / s)
                    for k, (d, before) in enumerate(zip(derivatives, coarse, strict=True), 1)
                ):
                    return height, 1 / (slope * width), [_ZERO if d.contains(0) else d for d in derivatives]
                coarse = derivatives
        raise ArithmeticError

    def _jets(self, x: arb) -> tuple[arb, arb, list[arb]]:
        t = arb_series([x, 1], prec=self.order + 2)
        log_f, scale = self.program(t)
        slope = scale.derivative()
        current, derivatives = log_f - (slope if slope[0] > 0 else -slope).log(), []
        for _ in range(self.order):
            current = current.derivative() / slope
            derivatives.append(current[0])
        return value_of(log_f), slope[0], derivatives

    def _trend(self, sizes: dict[float, arb], threshold: float) -> int | None:
        """A size that is lost in rounding at the last point has vanished."""
        if sizes[self.reach].is_zero():
            return -1
        with ctx.workprec(self.precision):
            decay = Decay.fitted(lambda s: self.samples[s][0] + abs(sizes[s]).log(), self.reach)
        # An iterated logarithm shows as a power that drifts, and then it is the drift that decides near the threshold.
        drifts = decay.fits and not decay.rate and decay.power_doubt > _DRIFT
        if drifts and abs(decay.coefficients[1] - threshold) < 16 * decay.power_doubt:
            return None
        return decay.trend(threshold)

    def _products(self, term: tuple[tuple[int, ...], ...]) -> dict[float, arb]:
        with ctx.workprec(self.precision):
            return {
                s: math.prod((d[len(axes) - 1] for axes in term), start=arb(1)) for s, (*_, d) in self.samples.items()
            }

    def is_integrable(self, term: tuple[tuple[int, ...], ...]) -> Decision:
        trend = self._trend(self._products(term), -1)
        return None if trend is None else trend < 0

    def flux(self, order: int) -> tuple[arb, arb]:
        """The limit of the previous derivative of f, signed as the end counts in an integral over v, and its error."""
        products = [(count, self._products(term)) for term, count in terms_of((0,) * (order - 1)).items()]
        with ctx.workprec(self.precision):
            sums = {s: sum((count * each[s] for count, each in products), _ZERO) for s in self.samples}
            sizes = {s: _ZERO if sums[s].contains(0) else sums[s] * self.samples[s][1] for s in sums}
            if self._trend(sizes, 0) == -1:
                return _ZERO, _ZERO
            first, *_, last = (self.side * self.samples[s][0].exp() * sizes[s] for s in sizes)
            return last.mid(), abs(last - first).mid()
