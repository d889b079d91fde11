"""When E|g|^p is finite, for a function g of several of a model's variables.

Enough: write the deepest variable in a noise that is independent of its parents, bound g by products, ask the
one-variable engine about the noise's part, and go on with the parents' part. A law with no such noise, such as
Poisson's, gives its conditional moments instead. Along a chain this is an induction.

Needed: by Fubini's theorem, the integral along each noise is finite for almost all values of the others.

The two agree whenever g is a finite sum of products of functions of single noises, with no cancellation between them.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import islice

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.errors import Unable
from hsym.language.printer import to_text
from hsym.model.model import Bounds, Law, name_of
from hsym.symbolic.algebra import factor
from hsym.symbolic.asymptotics import integrable
from hsym.symbolic.conditions import bearing_on, tidy
from hsym.symbolic.decoupling import Decoupled, Noise, decouple, exponential
from hsym.symbolic.envelopes import Envelope, Product
from hsym.symbolic.quantifiers import Given, Ranges, almost_everywhere, within
from hsym.theory.joint.conditional import is_bounded, mean_given_parents, moment_bound
from hsym.theory.joint.network import COUNT, Network

_ANY_RATE, _ELEMENT = sp.Dummy("c", real=True), sp.Dummy("x")
_ARBITRARY = [(_ANY_RATE, Bounds()), (COUNT, Bounds(sp.S.Zero, sp.oo))]
_LONGEST_INDUCTION, _MOST_LAYERS = 6, 12


class Moments:
    def __init__(self, network: Network) -> None:
        self.network = network
        self._decoupled: dict[Law, Decoupled | None] = {}
        self._known: dict[tuple[sp.Expr, sp.Rational], Boolean] = {}
        self._integrable: dict[tuple[sp.Expr, sp.Rational, Noise, Given], Boolean] = {}
        self._induction: list[tuple[str, sp.Expr, sp.Rational]] = []

    def decoupled(self, law: Law) -> Decoupled | None:
        """The best of the ways to write a continuous law in noises."""
        if law not in self._decoupled:
            self._decoupled[law] = (
                None if law.discrete or self.network.random(sp.Tuple(*sp.flatten(law.bounds))) else self._decouple(law)
            )
        return self._decoupled[law]

    def _decouple(self, law: Law) -> Decoupled | None:
        outer, found = self.network.ranges(self.network.parents(law)), []
        for chart in self.network.charts(law):
            found.append(decouple(law.log_density, chart, outer, self.network.given))
            if found[-1].coupling == 0 or len(law.variables) == 1:
                return found[-1]
        return found[0] if found else None

    def enough(self, expr: sp.Expr, power: sp.Rational) -> Boolean:
        """A condition under which E|expr|^power is finite. Raises Unable if none is found."""
        variables = self.network.random(expr)
        if not variables:
            return sp.true
        if (expr, power) in self._known:
            return self._known[expr, power]
        last = variables[-1]
        if not self.network.is_in_chain(last):
            found = sp.And(*(self.over(law, expr, power) for law in self.network.laws_at(last)))
        elif len(variables) == 1:
            found = self._by_induction(expr, power, last)
        else:
            products = self._products(expr, self.network.ranges([last]), self.network.ranges(variables[:-1]))
            found = sp.And(*(each.absent | self._of_product(each, power) for each in products))
        if not self._induction:
            self._known[expr, power] = found = almost_everywhere(found, _ARBITRARY, self.network.given)
        return found

    def _of_product(self, product: Product, power: sp.Rational) -> Boolean:
        """By |ab| <= a² + b², where the order of the two along a chain is not known."""
        parts = [part for part in product[:2] if part != 1]
        return sp.And(*(self.enough(part ** len(parts), power) for part in parts))

    def _by_induction(self, expr: sp.Expr, power: sp.Rational, x: sp.Expr) -> Boolean:
        """A moment that was asked of a later element may be taken as finite for an earlier one."""
        if self._induction:
            growths = [part for part in expr.atoms(sp.exp) if not (part.exp / x).has(x)]
            expr = expr.xreplace(dict.fromkeys(growths, sp.exp(_ANY_RATE * x)))
        claim = (name_of(x), expr.xreplace({x: _ELEMENT}), power)
        if claim in self._induction:
            return sp.true
        if len(self._induction) > _LONGEST_INDUCTION:
            raise Unable(f"the moments that {to_text(x)} needs grow along its chain")
        self._induction.append(claim)
        try:
            return sp.And(*(self.over(law, expr, power) for law in self.network.laws_at(x)))
        finally:
            self._induction.pop()

    def over(self, law: Law, expr: sp.Expr, power: sp.Rational) -> Boolean:
        """The same, beginning with the variables of this law."""
        noisy, parents = self.decoupled(law), self.network.parents(law)
        if noisy and not noisy.coupling.has(*parents):
            try:
                weighted = self._in_noises(expr, noisy) * exponential(noisy.coupling, 1 / power)
                return self._over_noises(weighted, power, noisy.noises)
            except Unable:
                if not parents:
                    raise
        return self._by_moments(law, expr, power)

    def _in_noises(self, expr: sp.Expr, noisy: Decoupled) -> sp.Expr:
        moved = expr.xreplace(noisy.values)
        return sp.Add(*map(factor, sp.Add.make_args(moved))) if len(noisy.noises) > 1 else moved

    def _over_noises(self, expr: sp.Expr, power: sp.Rational, noises: tuple[Noise, ...]) -> Boolean:
        if not noises:
            return self.enough(expr, power)
        first, rest = noises[0], noises[1:]
        outer = [*self.network.ranges(self.network.random(expr)), *((each.symbol, each.bounds) for each in rest)]
        if not expr.has(*(x for x, _ in outer)):
            return self._along(expr, power, first, self.network.given) & self._over_noises(sp.S.One, power, rest)
        conditions = []
        for inner, others, absent in self._products(expr, [(first.symbol, first.bounds)], outer):
            finite = self._along(inner, power, first, self.network.given)
            conditions.append(
                absent | (finite if finite is sp.false else finite & self._over_noises(others, power, rest))
            )
        return sp.And(*conditions)

    def _along(self, expr: sp.Expr, power: sp.Rational, noise: Noise, given: Given) -> Boolean:
        # Other layers' noises and parameters only scale the integrand, and without them the question recurs.
        moving = (part for part in sp.Mul.make_args(expr) if part.has(noise.symbol) or not _is_nonzero(part))
        expr = sp.Mul(*moving)
        question = (expr, power, noise, bearing_on(sp.Tuple(expr, noise.log_kernel, *noise.bounds), given))
        if question not in self._integrable:
            self._integrable[question] = integrable(
                expr, noise.symbol, noise.bounds, question[-1], power, noise.log_kernel
            )
        return self._integrable[question]

    def _products(self, expr: sp.Expr, inner: Ranges, outer: Ranges) -> list[Product]:
        ranges = [*outer, *inner]
        inside, outside = (tuple(x for x, _ in each) for each in (inner, outer))
        return Envelope(inside, outside, ranges, within(ranges, self.network.given)).of(expr)

    def _by_moments(self, law: Law, expr: sp.Expr, power: sp.Rational) -> Boolean:
        """Term by term, which keeps small counts small, and then as a whole, which keeps a score centred."""
        others = [x for x in self.network.random(expr) if x not in law.variables]
        found: list[Boolean] = []
        with suppress(Unable):
            products = self._products(
                expr, list(zip(law.variables, law.bounds, strict=True)), self.network.ranges(others)
            )
            found.append(sp.And(*(each.absent | self._after(law, each.inner, each.outer, power) for each in products)))
        if not found:
            return self._after(law, expr, sp.S.One, power)
        if tidy(found[0], self.network.given) is not sp.true:
            with suppress(Unable):
                found.append(self._after(law, expr, sp.S.One, power))
        return sp.Or(*found)

    def _after(self, law: Law, inner: sp.Expr, outer: sp.Expr, power: sp.Rational) -> Boolean:
        """For the product of a function of the parents and one of the law's variables."""
        if not inner.has(*law.variables):
            return self.enough(inner * outer, power)
        if (
            is_bounded(self.network, law)
            and set(self.network.random(inner)) <= set(law.variables)
            and inner.is_polynomial(*law.variables)
        ):
            with suppress(Unable):
                if self.enough(outer, power) is sp.true:
                    return sp.true
        bound, degree, condition = moment_bound(self.network, law, inner, power)
        if (finite := self.network.almost_surely(condition)) is sp.false:
            return finite
        # Whole powers only, since a root would need the zeros of what is under it.
        degree, bound = degree * power.q, bound**power.q
        return finite & self.enough(outer ** (power * degree) * bound, sp.Rational(1, degree))

    def needed(self, law: Law, expr: sp.Expr, power: sp.Rational) -> Boolean:
        """A condition without which E|expr|^power is infinite, for a function of a law's variables and parents."""
        if law.log_density.has(COUNT):
            return sp.true
        conditions = [self._slices(law, expr, power, ())]
        noisy = self.decoupled(law)
        if power >= 2 and self.network.parents(law) and (not noisy or noisy.coupling != 0):
            conditions += [self._needed_of_mean(law, expr**k, power / k) for k in dict.fromkeys((sp.Integer(2), power))]
        return sp.And(*conditions)

    def _needed_of_parents(self, expr: sp.Expr, power: sp.Rational, passed: tuple[Decoupled, ...]) -> Boolean:
        variables = self.network.random(sp.Tuple(expr, *(each.coupling for each in passed)))
        if not variables:
            return self._integrable_slices(expr, power, passed)
        if len(passed) > _MOST_LAYERS or sum(map(self.network.is_in_chain, variables)) > 1:
            return sp.true
        # A chain is followed back one step, and then to its start.
        laws = self.network.laws_at(variables[-1])
        first_only = self.network.is_in_chain(variables[-1]) and len(passed) > 1
        conditions = []
        for law in islice(laws, 1 if first_only else None):
            conditions.append(self._slices(law, expr, power, passed))
            # Slices miss an exponential of a product of noises, which a conditional mean shows.
            if (
                not passed
                and expr.has(sp.exp)
                and self.network.parents(law)
                and not self.network.is_in_chain(variables[-1])
            ):
                conditions.append(self._needed_of_mean(law, expr, power))
        return sp.And(*conditions)

    def _needed_of_mean(self, law: Law, expr: sp.Expr, power: sp.Rational) -> Boolean:
        """By Jensen's inequality, for a power of at least 1."""
        try:
            mean, finite = mean_given_parents(self.network, law, expr)
            if finite is sp.false:
                return finite
            return self._needed_of_parents(mean, power, ()) | ~self.network.almost_surely(finite)
        except Unable:
            return sp.true

    def _slices(self, law: Law, expr: sp.Expr, power: sp.Rational, passed: tuple[Decoupled, ...]) -> Boolean:
        noisy = self.decoupled(law)
        if not noisy or law.log_density.has(COUNT):
            return sp.true
        if noisy.coupling.has(*self.network.parents(law)):
            if not law.normalised or len(law.variables) > 1:
                return sp.true
            noisy = replace(noisy, coupling=law.log_density.xreplace(noisy.values) - noisy.noises[0].log_kernel)
        passed = tuple(replace(each, coupling=each.coupling.xreplace(noisy.values)) for each in passed)
        return self._needed_of_parents(self._in_noises(expr, noisy), power, (*passed, noisy))

    def _integrable_slices(self, expr: sp.Expr, power: sp.Rational, passed: tuple[Decoupled, ...]) -> Boolean:
        noises = [noise for each in passed for noise in each.noises]
        coupling, conditions = sp.Add(*(each.coupling for each in passed)), []
        parts = sp.Mul.make_args(sp.factor_terms(expr) if len(passed) > 2 else expr)
        for noise in noises:
            others = [(each.symbol, each.bounds) for each in noises if each is not noise]
            tied = replace(noise, log_kernel=noise.log_kernel + coupling.as_independent(noise.symbol, as_Add=True)[1])
            with suppress(Unable):
                kept = sp.Mul(*(p for p in parts if p.has(noise.symbol) or not _is_seldom_zero(p, others)))
                finite = self._along(kept, power, tied, within(others, self.network.given))
                conditions.append(almost_everywhere(finite, others, self.network.given))
        return sp.And(*conditions)


def _is_nonzero(part: sp.Expr) -> bool:
    return bool(part.is_positive or part.is_negative)


def _is_seldom_zero(part: sp.Expr, ranges: Ranges) -> bool:
    """Whether it is a sum of monomials in these variables that no value of the parameters makes zero throughout."""
    variables = [x for x, _ in ranges]
    terms = [term.as_independent(*variables, as_Add=False) for term in sp.Add.make_args(part)]
    powers = (each.as_base_exp() for _, monomial in terms if monomial != 1 for each in sp.Mul.make_args(monomial))
    are_distinct = len({monomial for _, monomial in terms}) == len(terms)
    are_monomials = all(base in variables and exponent.is_Rational for base, exponent in powers)
    return are_distinct and are_monomials and any(coefficient.is_Rational and coefficient for coefficient, _ in terms)


@lru_cache(maxsize=2)
def moments_of(network: Network) -> Moments:
    """So that the laws of one model share what is known of their ancestors."""
    return Moments(network)
