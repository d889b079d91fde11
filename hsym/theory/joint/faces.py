"""The mean of a derivative of a joint density, as integrals over the faces of its region (the divergence theorem).

In a chart t of the region, with density p, the integral of the derivative of G·f in v_i is the sum over the faces
t_j = const of the flux p·G·∂t_j/∂v_i. Where E|∂ log(distance to a face)/∂v|^k is finite, cutting the density off near
that face shows that the flux of every order up to k is zero, corners included.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.errors import Unable
from hsym.model.model import Bounds, Law
from hsym.symbolic.algebra import factor, is_zero, shortest
from hsym.symbolic.asymptotics import limit
from hsym.symbolic.charts import Chart, integral_over
from hsym.symbolic.conditions import tidy
from hsym.symbolic.decoupling import exponential, in_chart
from hsym.symbolic.quantifiers import Given, Ranges, almost_everywhere, pinned, within
from hsym.symbolic.signs import implies, sign
from hsym.theory.joint.moments import moments_of
from hsym.theory.joint.network import Network

_MOST_BRANCHES = 200
_SWITCHES = (sp.Abs, sp.Piecewise, sp.Max, sp.Min, sp.sign, sp.tan)
_SINGULAR = (sp.log, sp.besseli, sp.besselk, sp.gamma, sp.loggamma)


@dataclass(frozen=True)
class Flux:
    """What leaves through the two faces of one coordinate, as a function of the other coordinates."""

    density: sp.Expr
    ranges: Ranges


@dataclass(frozen=True)
class Balance:
    """Where the means of one order are all zero, and where one is shown not to be."""

    zero: Boolean = sp.false
    nonzero: Boolean = sp.false


class Faces:
    def __init__(self, network: Network, law: Law) -> None:
        self.moments, self.network, self.law = moments_of(network), network, law
        self.given = self.network.around(law)

    @cached_property
    def chart(self) -> Chart:
        for chart in self.network.charts(self.law):
            return chart
        raise Unable("the region is not one cell with flat or elliptic sides")

    @cached_property
    def speeds(self) -> dict[tuple[sp.Expr, sp.Expr], sp.Expr]:
        """The derivative of each chart coordinate in each stated coordinate, written in the variables."""
        return {
            (t, x): factor(self.network.slope(value, x))
            for t, value in self.chart.coordinates.items()
            for x in self.law.variables
        }

    def require_smooth(self) -> None:
        """The divergence theorem sees only the faces, so there must be no kink, zero or pole inside."""
        variables, inside = self.law.variables, within(self.chart.ranges, self.given)
        forward = (self.network.on_scale(x)[1] for x in variables)
        for part in sp.Tuple(self.network.log_density(self.law), *forward).atoms(sp.Function, sp.Pow, sp.Max, sp.Min):
            is_singular = not (part.exp.is_Integer and part.exp > 0) if part.is_Pow else isinstance(part, _SINGULAR)
            argument = part.base if part.is_Pow else part.args[-1]
            if (isinstance(part, _SWITCHES) and part.has(*variables)) or (
                is_singular
                and argument.has(*variables)
                and not sign(factor(argument.xreplace(self.chart.values)), inside)
            ):
                raise Unable("the joint density may have a kink, a zero or a pole inside its region")

    def vanish_when(self, order: int) -> Boolean:
        """A condition under which no face carries any flux."""
        ranges = dict(self.chart.ranges)
        rates = (
            speed / _distance(t, ranges[t]).xreplace(self.chart.coordinates)
            for (t, _), speed in self.speeds.items()
            if speed != 0
        )
        in_variables = dict.fromkeys(map(factor, rates))
        return sp.And(*(self.moments.over(self.law, rate, sp.Integer(order)) for rate in in_variables))

    def balance(self, order: int, where: Boolean) -> Balance:
        """Inside `where`, the means of all the derivatives of one order, mixed ones included."""
        if self.network.has_joint_scale(self.law) and not self._is_straight():
            raise Unable("a joint scale may turn a corner of the region into a face")
        zero, nonzero = [], []
        for branch in self.branches(where):
            found = self._balance_in(order, branch)
            # What one direction leaves may be so small that all directions can be settled there.
            rest = tidy(branch & ~found.zero & ~found.nonzero, self.given)
            more = self.balance(order, rest) if len(pinned(rest)) > len(pinned(branch)) else Balance()
            zero.append(branch & (found.zero | more.zero))
            nonzero.append(branch & (found.nonzero | more.nonzero))
        return Balance(sp.Or(*zero), sp.Or(*nonzero))

    def branches(self, condition: Boolean) -> list[Boolean]:
        tidied = (tidy(branch, self.given) for branch in sp.Or.make_args(sp.to_dnf(condition)))
        return [branch for branch in tidied if branch is not sp.false]

    def _is_straight(self) -> bool:
        """Whether the stated coordinates are linear in the variables, or each is a function of one of the chart's."""
        variables = self.law.variables
        rates = sp.Tuple(*(self.network.slope(y, x) for x in variables for y in variables))
        return not rates.has(*variables) or sum(speed != 0 for speed in self.speeds.values()) == len(variables)

    def _balance_in(self, order: int, branch: Boolean) -> Balance:
        found = Balance(zero=sp.true)
        for directions in combinations_with_replacement(self.law.variables, order):
            given = (*self.given, branch, ~found.nonzero)
            one = Balance()
            with suppress(Unable):
                cases = [
                    (when, _total(fluxes, (*given, when), when & branch))
                    for when, fluxes in self.fluxes(directions, branch)
                ]
                one = Balance(
                    *(sp.Or(*(when & getattr(each, side) for when, each in cases)) for side in ("zero", "nonzero"))
                )
            found = Balance(found.zero & one.zero, tidy(found.nonzero | one.nonzero, (*self.given, branch)))
            if found.nonzero is sp.true:
                break
        return found

    def fluxes(self, directions: tuple[sp.Expr, ...], branch: Boolean) -> list[tuple[Boolean, list[Flux]]]:
        """In each case, the fluxes whose integrals add up to the mean of this derivative of the kernel."""
        point = pinned(branch)
        log_f, ratio = self.network.log_density(self.law), sp.S.One
        for x in directions[1:]:
            ratio = self.network.slope(ratio, x) + ratio * self.network.slope(log_f, x)
        if is_zero(
            (self.network.slope(ratio, directions[0]) + ratio * self.network.slope(log_f, directions[0])).xreplace(
                point
            )
        ):
            return [(sp.true, [])]
        carried = factor(ratio.xreplace(self.chart.values)) * exponential(
            in_chart(self.law.log_density, self.chart, self.given)
        )
        cases: list[tuple[Boolean, list[Flux]]] = [(sp.true, [])]
        for t, bounds in self.chart.ranges:
            others = [each for each in self.chart.ranges if each[0] != t]
            outflow = (carried * factor(self.speeds[t, directions[0]].xreplace(self.chart.values))).xreplace(point)
            cases = [
                (when & further, [*fluxes, Flux(net, others)])
                for when, fluxes in cases
                for further, net in _net(outflow, t, bounds, others, (*self.given, branch, when))
            ]
            if len(cases) > _MOST_BRANCHES:
                raise Unable("the faces fall into too many cases")
        return [(when, [flux for flux in fluxes if flux.density != 0]) for when, fluxes in cases]


def _distance(t: sp.Expr, bounds: Bounds) -> sp.Expr:
    """Like the distance to a finite end, and like |t| towards an infinite one."""
    sides = [gap for gap in (t - bounds.low, bounds.high - t) if not gap.has(sp.oo, -sp.oo)]
    return sp.Mul(*sides) if sides else sp.S.One


def _net(
    outflow: sp.Expr, t: sp.Expr, bounds: Bounds, others: Ranges, given: Given
) -> Iterator[tuple[Boolean, sp.Expr]]:
    inside = within(others, given)
    for low_when, below in limit(outflow, t, bounds.low, 1, inside):
        for high_when, above in limit(outflow, t, bounds.high, -1, inside):
            when = almost_everywhere(low_when & high_when, others, given)
            if tidy(when, given) is not sp.false:
                yield when, (above - below).xreplace(pinned(when))


def _total(fluxes: list[Flux], given: Given, branch: Boolean) -> Balance:
    """Whether the fluxes add up to zero: by their signs, by symmetry, or by their integrals."""
    fluxes = [Flux(flux.density.xreplace(pinned(branch)), flux.ranges) for flux in fluxes]
    fluxes = [flux for flux in fluxes if not _cancels_itself(flux)]
    if not fluxes:
        return Balance(zero=sp.true)
    if any(flux.density.has(sp.nan, sp.zoo, sp.oo, -sp.oo) for flux in fluxes):
        return Balance()
    if _share_a_sign(fluxes, given):
        return Balance(nonzero=sp.true)
    coordinates = {t for flux in fluxes for t, _ in flux.ranges}
    symbols = sp.Tuple(*(flux.density for flux in fluxes)).free_symbols - coordinates
    for symbol in sorted(symbols, key=str):
        if sign(symbol, given) is None and all(_share_a_sign(fluxes, (*given, side * symbol > 0)) for side in (1, -1)):
            at_zero = _total(fluxes, (*given, sp.Eq(symbol, 0)), sp.Eq(symbol, 0))
            return Balance(sp.Eq(symbol, 0) & at_zero.zero, sp.Ne(symbol, 0) | at_zero.nonzero)
    total = integral_of(fluxes, given)
    if total.has(sp.Integral):
        return Balance(nonzero=sp.true) if not symbols and _is_clearly_nonzero(total) else Balance()
    return Balance(zero=sp.true) if is_zero(total) else Balance(sp.Eq(total, 0), sp.Ne(total, 0))


def _share_a_sign(fluxes: list[Flux], given: Given) -> bool:
    """Each keeps to one side of zero. As it is analytic and not zero, its integral is not zero either."""
    return any(
        all(implies(within(flux.ranges, given), sp.Gt(side * flux.density, 0, evaluate=False)) for flux in fluxes)
        for side in (1, -1)
    )


def _cancels_itself(flux: Flux) -> bool:
    symmetric = (t for t, bounds in flux.ranges if bounds.low == -bounds.high)
    return is_zero(flux.density) or any(is_zero(flux.density + flux.density.xreplace({t: -t})) for t in symmetric)


def integral_of(fluxes: list[Flux], given: Given) -> sp.Expr:
    terms = []
    for flux in fluxes:
        endless = [term for term in sp.Add.make_args(flux.density) if term.has(sp.oo, -sp.oo)]
        for term in endless:
            way = sign(term.xreplace({sp.oo: sp.S.One, -sp.oo: -sp.S.One}), within(flux.ranges, given))
            terms.append(way * sp.oo if way else sp.nan)
        terms += [] if endless else [integral_over(shortest(flux.density), flux.ranges, given)]
    return sp.Add(*terms)


def _is_clearly_nonzero(total: sp.Expr) -> bool:
    from hsym.numeric.evaluate import evaluate

    parts = evaluate(list(sp.Add.make_args(total)))
    return bool(abs(sum(parts)) > 1e-4 * max(map(abs, parts)) + 1e-9)
