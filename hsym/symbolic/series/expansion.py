"""An expression as a series at one end, to a number of terms that grows until the question is settled."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from copy import copy
from fractions import Fraction
from itertools import count, islice
from math import factorial, inf, isnan
from typing import Any, NamedTuple, TypeVar

import sympy as sp

from hsym.errors import Unable
from hsym.symbolic.reasoning.branching import Branch
from hsym.symbolic.series import special
from hsym.symbolic.series.comparing import Comparing, Imprecise, Lead, phases_in
from hsym.symbolic.series.terms import Series, depth_of, exponential, level, logarithm, rate, ratio, slope
from hsym.symbolic.terms import functions
from hsym.symbolic.terms.factoring import in_lowest_terms
from hsym.symbolic.terms.polynomials import (
    HALF,
    Atom,
    Constant,
    Monomial,
    Poly,
    content,
    over,
    raised,
    symbols_of,
    terms_of,
    times,
)
from hsym.symbolic.terms.reading import NEGATIVE, POSITIVE, ZERO, Dependence, Reader

T = TypeVar("T")
_MORE_TERMS = (0, 1, 2, 4, 7, 11)
_LARGEST_MULTIPLIED_POWER = 4
_ARGUMENT = Atom.symbol("argument", running=True)


class End(NamedTuple):
    point: Constant | float
    """A float only for ±inf."""
    side: int
    """1 if it is approached from above, as −inf is, and -1 if from below."""


class Vanishes(Unable):
    """The logarithm of a function that is zero all the way to the end."""


def with_enough_terms(compute: Callable[[int], T], first: int = 1) -> T:
    for extra in _MORE_TERMS:
        try:
            return compute(first + extra)
        except Imprecise:
            continue
    raise Unable("the terms of an expansion keep cancelling")


class Expansion(Comparing, Reader):
    """Reading gives a constant for a part without the variable, and a series otherwise."""

    def __init__(self, branch: Branch, depends: Dependence, end: End, precision: int) -> None:
        self.branch, self.depends, self.precision = branch, depends, precision
        self.phases: dict[Atom, tuple[Monomial, Constant]] = {}
        point, side = end
        if isinstance(point, float):
            position, self.log_jacobian = Series({level(0): -side}), Series({})
        else:
            position, self.log_jacobian = Series({raised(level(0), -1): side}) + point, Series({level(1): -2})
        self.position, self.known = position, {depends.variable: position}

    def under(self, branch: Branch) -> Expansion:
        """A copy for a narrower case, in which every series so far still holds."""
        narrower = copy(self)
        narrower.branch, narrower.known, narrower.phases = branch, dict(self.known), dict(self.phases)
        return narrower

    def series(self, expr: sp.Expr) -> Series:
        return Series.of(self.read(expr))

    def evaluate(self, expr: sp.Basic) -> Any:
        if not self.depends[expr]:
            return self.branch.read(expr)
        if isinstance(expr, sp.log):
            return self.log_abs(expr.args[0])
        if expr.is_Mul:
            return self.product(map(self.read, expr.args))
        return self.trim(Series.of(super().evaluate(expr)))

    def log_abs(self, expr: sp.Expr, with_zeros: bool = False) -> Series:
        """Products and powers are taken apart first, so that no exponential is formed only to be undone.

        `with_zeros` admits a periodic factor that has zeros, for a caller who deals with them separately.
        """
        if expr.is_Mul:
            return self.trim(sum((self.log_abs(factor, with_zeros) for factor in expr.args), Series({})))
        if expr.is_Pow:
            return self.trim(self.log_abs(expr.base, with_zeros) * self.read(expr.exp))
        if isinstance(expr, sp.exp):
            return self.series(expr.args[0])
        if isinstance(expr, sp.Abs | sp.Piecewise | sp.Max | sp.Min):
            return self.log_abs(expr.args[0] if isinstance(expr, sp.Abs) else self.chosen(expr), with_zeros)
        if isinstance(expr, sp.gamma) and self.depends[expr]:
            return self.apply("loggamma", self.read(expr.args[0]))
        series = self.series(expr)
        if with_zeros and self.phases and not series.errors and len(series.terms) == 1:
            ((monomial, wave),) = series.terms.items()
            if phases_in(wave) and self.branch.facts.signs(wave) & ZERO and not self.is_zero(wave):
                return Series(logarithm(monomial)) + Atom.call("log", wave).to()
        return self.log(series)

    def test(self, value: Any, signs: int) -> bool:
        if not isinstance(value, Series):
            return self.branch.test(value, signs)
        return bool((NEGATIVE, ZERO, POSITIVE)[self.sign(value) + 1] & signs)

    def product(self, factors: Iterable[Series | Constant]) -> Series:
        first, *others = map(Series.of, factors)
        for other in others:
            first = self.trim(first * other)
        return first

    def compose(self, coefficients: Iterable[Constant], small: Series, extra: int = 0) -> Series:
        """A power series, convergent or asymptotic, at a series that tends to 0. It is exact if it ends."""
        length = self.precision + extra
        chosen = list(islice(coefficients, length + 1)) if small.monomials else [next(iter(coefficients))]
        errors = tuple(raised(m, length) for m in self.largest(small.monomials)) if len(chosen) > length else ()
        remainder, term = Series({}, errors), Series.of(1)
        total = remainder + chosen[0]
        for coefficient in chosen[1:length]:
            term = self.trim(term * small + remainder)
            total += term * coefficient
        return self.trim(total)

    def _relative(self, lead: Lead) -> Series:
        """The rest over the leading term, whose coefficient must keep away from zero."""
        if not self.branch.test(lead.coefficient, NEGATIVE | POSITIVE):
            raise Unable("a leading coefficient is zero")
        if not lead.rest.monomials:
            return lead.rest
        return lead.rest * Series({raised(lead.monomial, -1): in_lowest_terms(lead.coefficient, -1)})

    def log(self, series: Series) -> Series:
        """Of the absolute value."""
        if (lead := self.lead(series)) is None:
            raise Vanishes("the logarithm of zero is needed")
        main = Series(logarithm(lead.monomial)) + self.branch.log(lead.coefficient * self.branch.sign(lead.coefficient))
        coefficients = (over((-1) ** (n + 1), n) if n else 0 for n in count())
        return main + self.compose(coefficients, self._relative(lead), extra=not main.terms)

    def exp(self, series: Series) -> Series:
        try:
            large, constant, small = self.parts(series)
        except Imprecise:
            lead = self.lead(series)
            if not lead or depth_of(lead.monomial) or phases_in(lead.coefficient) or self.approach(series)[0] != -inf:
                raise
            return Series({}, (exponential({lead.monomial: lead.coefficient * HALF}),))
        if any(map(phases_in, large.values())):
            raise Unable("an exponent swings without bound")
        factor = Series({exponential(large): functions.exp(constant)})
        return factor * self.compose((over(1, factorial(n)) for n in count()), small)

    def power(self, base: Any, exponent: Any) -> Series:
        base = Series.of(base)
        if isinstance(exponent, Series):
            return self.exp(self.trim(self.log(base) * exponent))
        exponent = self.branch.facts.reduce(exponent)
        if isinstance(exponent, int) and 0 <= exponent <= _LARGEST_MULTIPLIED_POWER:
            return self.product([base] * exponent or [1])
        if (lead := self.lead(base)) is None:
            if self.branch.test(exponent, POSITIVE):
                return Series({})
            raise Unable("there is a division by zero")
        relative = self._relative(lead)
        if (isinstance(exponent, Poly) or exponent.denominator > 1) and self.branch.sign(lead.coefficient) < 0:
            raise Unable("a power has no real value")
        raise_to = in_lowest_terms if exponent == -1 else self.branch.power
        factor = Series({raised(lead.monomial, exponent): raise_to(lead.coefficient, exponent)})
        return factor * self.compose(_binomials(exponent), relative)

    def apply(self, name: str, *arguments: Any) -> Series:
        *orders, z = *arguments[:-1], self.trim(Series.of(arguments[-1]))
        if any(isinstance(order, Series) for order in orders):
            raise Unable(f"the order of {name} varies")
        if name in ("exp", "log"):
            return self.exp(z) if name == "exp" else self.log(z)
        if name in ("sin", "cos"):
            large, constant, small = self.parts(z)
            return self.taylor(name, [], sum(self._phase(*term) for term in large.items()) + constant, small)
        point, small = self.approach(z)
        if isinstance(point, float) and isnan(point):
            raise Unable(f"the argument of {name} swings without bound")
        singular = special.RULES[name](self, *orders, z, point) if small.monomials else None
        return self.trim(singular) if singular else self.taylor(name, orders, point, small)

    def taylor(self, name: str, orders: list[Constant], point: Any, small: Series) -> Series:
        value = functions.apply(name, *orders, point)

        def coefficients() -> Iterator[Constant]:
            yield value
            function = functions.apply(name, *orders, _ARGUMENT.to())
            for n in range(1, self.precision + (value == 0)):
                function = over(functions.derivative(function, _ARGUMENT), n)
                yield functions.substitute(function, {_ARGUMENT: point})
            yield 1

        return self.compose(coefficients(), small, extra=value == 0)

    def _phase(self, monomial: Monomial, coefficient: Constant) -> Constant:
        """A large term of an angle, as a multiple of a symbol that takes every value."""
        if phases_in(coefficient):
            raise Unable("a phase swings without bound")
        if self.is_zero(coefficient):
            return 0
        for phase, (other, unit) in self.phases.items():
            if self.compare(ratio(monomial, other)) == 0:
                multiple = over(coefficient, unit)
                if not isinstance(multiple, Poly):
                    return phase.to() * multiple
                if symbols_of(multiple):
                    raise Unable("two frequencies may or may not be commensurable")
        phase, multiple = (
            Atom.symbol(f"phase {len(self.phases)}", running=True),
            content(terms_of(coefficient).values()),
        )
        phase.expr, self.phases[phase] = sp.Dummy("phase", real=True), (monomial, over(coefficient, multiple))
        return phase.to() * multiple

    def derivative(self, series: Series) -> Series:
        """In x. A remainder may be differentiated since it is monotone in the end, or periodic in known phases."""
        speeds = {phase: Series(slope(monomial)) * unit for phase, (monomial, unit) in self.phases.items()}
        total = Series({})
        for monomial, coefficient in series.terms.items():
            total += Series(slope(monomial)) * coefficient
            for phase in phases_in(coefficient) if speeds else ():
                total += speeds[phase] * Series({monomial: 1}) * functions.derivative(coefficient, phase)
        swings = [monomial for speed in speeds.values() for monomial in speed.terms]
        errors = [
            times(error, factor)
            for error in series.errors
            for factor in [m for generator, _ in error or level(0) for m in rate(generator)] + swings
        ]
        return self.trim(Series(total.terms, tuple(errors)))


def _binomials(exponent: Constant) -> Iterator[Constant]:
    coefficient: Constant = 1
    for n in count(1):
        yield coefficient
        if not (coefficient := coefficient * (exponent - n + 1) * Fraction(1, n)):
            return


def at_end(branch: Branch, depends: Dependence, end: End, ask: Callable[[Expansion], T]) -> T:
    return with_enough_terms(lambda precision: ask(Expansion(branch, depends, end, precision)))


def limit_at(branch: Branch, depends: Dependence, expr: sp.Expr, end: End) -> Constant | float:
    value = at_end(branch, depends, end, lambda at: at.limit(at.series(expr)))
    return value if isinstance(value, float) else branch.facts.reduce(value)
