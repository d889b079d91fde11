"""The primitive functions on light constants, with derivatives and substitution.

Every other function of the language is defined by these, in `reading`.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from math import factorial, floor, inf
from typing import Any

import sympy as sp
from flint import acb, arb

from hsym.errors import Unable
from hsym.model import functions as links
from hsym.symbolic.terms.polynomials import (
    HALF,
    Atom,
    Constant,
    Poly,
    from_terms,
    is_plainly_positive,
    lone_atom,
    over,
    positive_part,
    power,
    prime_factors,
    product,
    terms_of,
    times,
)

PI, EULER = Atom.call("pi", positive=True).to(), Atom.call("euler_gamma", positive=True).to()
ROOT_TWO, ROOT_TWO_PI = power(2, HALF), power(2 * PI, HALF)
_LARGEST_SHIFT = 20
_PI_MONOMIAL = next(iter(PI.terms))


def exp(value: Constant) -> Constant:
    factors = []
    for monomial, coefficient in terms_of(value).items():
        atom = monomial[0][0] if len(monomial) == 1 and monomial[0][1] == 1 else None
        if atom and atom.function in ("log", "loggamma"):
            factors.append(power(atom.arguments[0] if atom.function == "log" else gamma(*atom.arguments), coefficient))
        else:
            factors.append(Atom.call("exp", from_terms({monomial: 1}), positive=True).to(coefficient))
    return product(factors)


def log(value: Constant) -> Constant:
    """Of a positive value."""
    if not isinstance(value, Poly):
        if value <= 0:
            raise Unable("a logarithm has no real value")
        return sum(Atom.call("log", prime, positive=True).to() * n for prime, n in prime_factors(value))
    number, monomial, rest = positive_part(value)
    if number == 1 and not monomial:
        return Atom.call("log", value).to()
    return log(number) + log(rest) + sum(_log_of_atom(atom) * exponent for atom, exponent in monomial)


def _log_of_atom(atom: Atom) -> Constant:
    if atom.function == "exp":
        return atom.arguments[0]
    if atom.function == "base":
        return log(atom.arguments[0])
    if atom.function == "gamma":
        return Atom.call("loggamma", *atom.arguments).to()
    return Atom.call("log", atom.to()).to()


def gamma(value: Constant) -> Constant:
    """Whole steps are taken out while the argument stays positive, so that Γ(k + 1) and kΓ(k) agree."""
    if not isinstance(value, Poly) and -_LARGEST_SHIFT <= value <= _LARGEST_SHIFT:
        if value <= 0:
            return over(gamma(value + 1), value)
        if value in (1, HALF):
            return 1 if value == 1 else power(PI, HALF)
    if 0 < terms_of(value).get((), 0) <= _LARGEST_SHIFT and is_plainly_positive(value - 1):
        return (value - 1) * gamma(value - 1)
    return Atom.call("gamma", value, positive=is_plainly_positive(value)).to()


def _loggamma(value: Constant) -> Constant:
    return log(gamma(value)) if is_plainly_positive(value) else Atom.call("loggamma", value).to()


def _polygamma(order: Any, value: Constant) -> Constant:
    if 0 < terms_of(value).get((), 0) <= _LARGEST_SHIFT and is_plainly_positive(value - 1):
        return _polygamma(order, value - 1) + power(value - 1, -order - 1) * ((-1) ** order * factorial(order))
    if value == 1 and order < 2:
        return over(PI * PI, 6) if order else -EULER
    return Atom.call("polygamma", order, value, positive=order % 2 == 1).to()


def _looks_negative(value: Constant) -> bool:
    """True for exactly one of a value and its negative."""
    terms = terms_of(value)
    return bool(terms) and terms[max(terms)] < 0


def _wave(value: Constant, quarter_turns: int) -> Constant:
    """sin(value + quarter_turns·π/2), with the multiple of π in its argument brought into [0, π/2)."""
    turns = terms_of(value).get(_PI_MONOMIAL, 0)
    rest = value - PI * turns
    if _looks_negative(rest):
        return -_wave(-value, -quarter_turns)
    quarters, part = divmod(2 * turns + quarter_turns, 1)
    exact: dict[int | Fraction, Constant] = {
        0: 0,
        Fraction(1, 3): HALF,
        HALF: power(HALF, HALF),
        Fraction(2, 3): power(3, HALF) * HALF,
        1: 1,
    }
    sign = -1 if floor(quarters) % 4 > 1 else 1
    if rest == 0 and part in exact:
        return exact[1 - part if quarters % 2 else part] * sign
    angle = rest + PI * part * HALF
    if (inner := lone_atom(angle)) and inner.function == "asin":
        (sine,) = inner.arguments
        return (power(1 - sine * sine, HALF) if quarters % 2 else sine) * sign
    return Atom.call("cos" if quarters % 2 else "sin", angle).to() * sign


@dataclass(frozen=True)
class Primitive:
    """A function of its last argument. Earlier arguments are orders."""

    symbolic: Callable[..., sp.Expr]
    ball: Callable[..., arb]
    derivative: Callable[..., Constant] | None = None
    build: Callable[..., Constant] | None = None
    """Its normal form, where the fields below do not give it."""
    values: Mapping[Any, Constant] = field(default_factory=dict)
    centre: Constant | None = None
    """f(0), where f − f(0) is odd."""
    inverse: Callable[[Constant], Constant] | None = None
    """Given exactly when the function increases."""
    undoes: str = ""
    domain: tuple[Any, Any] = (-inf, inf)
    """An interval on which it is smooth, whatever the orders."""
    range: tuple[Constant | float, Constant | float] = (-inf, inf)


def _bessel_derivative(name: str, factor: Fraction) -> Callable[[Constant, Constant], Constant]:
    return lambda order, z: (apply(name, order - 1, z) + apply(name, order + 1, z)) * factor


def _besseli(order: Constant, z: Constant) -> Constant:
    order = abs(order) if isinstance(order, int) else order
    if z == 0 and isinstance(order, int):
        return int(order == 0)
    positive = order == 0 or (is_plainly_positive(z) and is_plainly_positive(order + 1))
    return Atom.call("besseli", order, z, positive=positive).to()


def _lambertw_derivative(branch: Constant, z: Constant) -> Constant:
    return over(exp(-apply("lambertw", branch, z)), 1 + apply("lambertw", branch, z))


PRIMITIVES: Mapping[str, Primitive] = {
    "pi": Primitive(lambda: sp.pi, arb.pi),
    "euler_gamma": Primitive(lambda: sp.EulerGamma, arb.const_euler),
    "base": Primitive(lambda z: z, lambda z: z, lambda z: 1, lambda z: z),
    "exp": Primitive(sp.exp, arb.exp, exp, exp, inverse=log, range=(0, inf)),
    "log": Primitive(sp.log, arb.log, lambda z: power(z, -1), log, inverse=exp, domain=(0, inf)),
    "sin": Primitive(sp.sin, arb.sin, lambda z: _wave(z, 1), lambda z: _wave(z, 0)),
    "cos": Primitive(sp.cos, arb.cos, lambda z: _wave(z, 2), lambda z: _wave(z, 1)),
    "atan": Primitive(
        sp.atan,
        arb.atan,
        lambda z: power(1 + z * z, -1),
        values={1: over(PI, 4), power(3, HALF): over(PI, 3), power(3, -HALF): over(PI, 6)},
        centre=0,
        inverse=lambda y: over(_wave(y, 0), _wave(y, 1)),
        range=(over(PI, -2), over(PI, 2)),
    ),
    "asin": Primitive(
        sp.asin,
        arb.asin,
        lambda z: power(1 - z * z, -HALF),
        values={_wave(over(PI, n), 0): over(PI, n) for n in (2, 3, 4, 6)},
        centre=0,
        inverse=lambda y: _wave(y, 0),
        domain=(-1, 1),
        range=(over(PI, -2), over(PI, 2)),
    ),
    "asinh": Primitive(
        sp.asinh, arb.asinh, lambda z: power(1 + z * z, -HALF), centre=0, inverse=lambda y: (exp(y) - exp(-y)) * HALF
    ),
    "Phi": Primitive(
        links.Phi,
        lambda z: (-z / arb(2).sqrt()).erfc() / 2,
        lambda z: over(exp(-z * z * HALF), ROOT_TWO_PI),
        centre=HALF,
        inverse=lambda y: apply("probit", y),
        undoes="probit",
        range=(0, 1),
    ),
    "probit": Primitive(
        links.probit,
        lambda p: -(2 * p).erfcinv() * arb(2).sqrt(),
        lambda p: exp(power(apply("probit", p), 2) * HALF) * ROOT_TWO_PI,
        values={HALF: 0},
        inverse=lambda y: apply("Phi", y),
        undoes="Phi",
        domain=(0, 1),
    ),
    "gamma": Primitive(sp.gamma, arb.gamma, lambda z: gamma(z) * _polygamma(0, z), gamma, domain=(0, inf)),
    "loggamma": Primitive(links.loggamma, arb.lgamma, lambda z: _polygamma(0, z), _loggamma, domain=(0, inf)),
    "polygamma": Primitive(
        sp.polygamma,
        lambda n, z: acb(z).polygamma(acb(n)).real,
        lambda n, z: _polygamma(n + 1, z),
        _polygamma,
        domain=(0, inf),
    ),
    "besseli": Primitive(
        sp.besseli, lambda n, z: z.bessel_i(n), _bessel_derivative("besseli", HALF), _besseli, domain=(0, inf)
    ),
    "besselk": Primitive(
        sp.besselk,
        lambda n, z: z.bessel_k(n),
        _bessel_derivative("besselk", -HALF),
        lambda n, z: Atom.call("besselk", -n if _looks_negative(n) else n, z, positive=True).to(),
        domain=(0, inf),
    ),
    "lambertw": Primitive(
        lambda branch, z: sp.LambertW(z, branch),
        lambda branch, z: z.lambertw(int(branch.unique_fmpz())),
        _lambertw_derivative,
        values={0: 0, exp(1): 1},
        domain=(0, inf),
    ),
}


def apply(name: str, *arguments: Constant) -> Constant:
    primitive, z = PRIMITIVES[name], arguments[-1]
    if primitive.build:
        return primitive.build(*arguments)
    if z in primitive.values and not any(arguments[:-1]):
        return primitive.values[z]
    if primitive.centre is not None and (z == 0 or _looks_negative(z)):
        return 2 * primitive.centre - apply(name, -z) if z else primitive.centre
    if (inner := lone_atom(z)) and inner.function == primitive.undoes:
        return inner.arguments[0]
    if name == "probit" and z in (0, 1):
        raise Unable("probit is infinite here")
    return Atom.call(name, *arguments, positive=primitive.range[0] == 0).to()


def derivative(value: Constant, symbol: Atom) -> Constant:
    total: Constant = 0
    for monomial, coefficient in terms_of(value).items():
        for atom, exponent in monomial:
            if symbol in atom.symbols:
                total += from_terms({times(monomial, ((atom, -1),)): coefficient * exponent}) * _slope(atom, symbol)
    return total


def _slope(atom: Atom, symbol: Atom) -> Constant:
    if atom == symbol:
        return 1
    rule = PRIMITIVES[atom.function].derivative
    if rule is None or any(derivative(order, symbol) for order in atom.arguments[:-1]):
        raise Unable(f"the order of {atom.function} varies")
    return rule(*atom.arguments) * derivative(atom.arguments[-1], symbol)


def substitute(value: Constant, values: Mapping[Atom, Constant]) -> Constant:
    if not isinstance(value, Poly) or all(a.symbols.isdisjoint(values) for m in value.terms for a, _ in m):
        return value
    return sum(product(_substituted(a, e, values) for a, e in m) * c for m, c in value.terms.items())


def _substituted(atom: Atom, exponent: Any, values: Mapping[Atom, Constant]) -> Constant:
    if atom.symbols.isdisjoint(values):
        return atom.to(exponent)
    if atom in values:
        return power(values[atom], exponent)
    return power(apply(atom.function, *(substitute(argument, values) for argument in atom.arguments)), exponent)
