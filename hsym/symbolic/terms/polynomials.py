"""Sums of products of atoms to rational powers.

An atom is a symbol, a function call, or a base: a sum or a prime that stands under a root or in a denominator.
A constant is a plain Python number whenever it is rational. Equal forms have equal values. Unequal forms may
have equal values too, so only `reasoning` can say that something is not zero.
"""

from __future__ import annotations

from collections.abc import Iterable
from fractions import Fraction
from math import comb, floor, gcd, lcm
from typing import Any, TypeAlias

from flint import fmpz

from hsym.errors import Unable

Rational: TypeAlias = int | Fraction
Constant: TypeAlias = "int | Fraction | Poly"
Monomial: TypeAlias = tuple[tuple[Any, Any], ...]
"""Pairs of a factor and its exponent, sorted by factor."""
Terms: TypeAlias = dict[Monomial, Any]

HALF = Fraction(1, 2)
_MOST_TERMS, _MOST_BITS, _TRIAL_BITS = 60, 4000, 16


class Atom(str):
    """It is its own spelling, so that hashing and sorting cost no Python calls."""

    function: str
    arguments: tuple[Constant, ...]
    positive: bool
    """Whatever values its symbols take."""
    symbols: frozenset[Atom]
    integer: bool = False
    running: bool = False
    """A symbol that ranges over its values within one case, so that no case may be split on it."""
    expr: Any = None
    """What a symbol stands for in SymPy."""

    @staticmethod
    def symbol(spelling: str, expr: Any = None, positive: bool = False, running: bool = False) -> Atom:
        atom = Atom(spelling)
        atom.function, atom.arguments, atom.symbols = "symbol", (), frozenset([atom])
        atom.expr, atom.positive, atom.running = expr, positive, running
        return atom

    @staticmethod
    def call(function: str, *arguments: Constant, positive: bool = False) -> Atom:
        atom = Atom(f"~{function}({','.join(map(str, arguments))})")
        atom.function, atom.arguments, atom.positive = function, arguments, positive
        atom.symbols = frozenset().union(*map(symbols_of, arguments))
        return atom

    def to(self, exponent: Rational = 1) -> Poly:
        return Poly({((self, exponent),): 1})


class Poly:
    """A constant that is not a rational number."""

    __slots__ = ("_spelling", "terms")

    def __init__(self, terms: Terms) -> None:
        self.terms, self._spelling = terms, ""

    def __str__(self) -> str:
        if not self._spelling:
            spelled = ("".join([str(c), *(f"*{a}^{e}" for a, e in m)]) for m, c in sorted(self.terms.items()))
            self._spelling = "+".join(spelled)
        return self._spelling

    __repr__ = __str__

    def __hash__(self) -> int:
        return hash(self._spelling or str(self))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Poly) and self.terms == other.terms

    def __add__(self, other: Constant) -> Constant:
        if isinstance(other, Poly):
            return from_terms(add_terms(self.terms, other.terms))
        if not isinstance(other, int | Fraction):
            return NotImplemented
        return Poly(add_terms(self.terms, {(): other})) if other else self

    def __mul__(self, other: Constant) -> Constant:
        if isinstance(other, Poly):
            return _with_bases_expanded(multiply_terms(self.terms, other.terms))
        if not isinstance(other, int | Fraction):
            return NotImplemented
        return self if other == 1 else Poly({m: c * other for m, c in self.terms.items()}) if other else 0

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Poly:
        return Poly({m: -c for m, c in self.terms.items()})

    def __sub__(self, other: Constant) -> Constant:
        return self + -other

    def __rsub__(self, other: Constant) -> Constant:
        return -self + other


def add_terms(first: Terms, second: Terms) -> Terms:
    total = dict(first)
    for key, value in second.items():
        if key not in total:
            total[key] = value
        elif summed := total[key] + value:
            total[key] = summed
        else:
            del total[key]
    return total


def multiply_terms(first: Terms, second: Terms) -> Terms:
    total: Terms = {}
    for left, a in first.items():
        for right, b in second.items():
            key = times(left, right)
            total[key] = total[key] + a * b if key in total else a * b
    return {key: value for key, value in total.items() if value}


def times(first: Monomial, second: Monomial) -> Monomial:
    if not first or not second:
        return first or second
    exponents = dict(first)
    for factor, exponent in second:
        exponents[factor] = exponents[factor] + exponent if factor in exponents else exponent
    return tuple(sorted([pair for pair in exponents.items() if pair[1]]))


def raised(monomial: Monomial, exponent: Constant) -> Monomial:
    return tuple([(factor, own * exponent) for factor, own in monomial]) if exponent else ()


def from_terms(terms: Terms) -> Constant:
    if len(terms) == 1 and () in terms:
        return narrowed(terms[()])
    return Poly(terms) if terms else 0


def narrowed(number: Rational) -> Rational:
    """Whole numbers as `int`, whose arithmetic is thirty times faster."""
    return number.numerator if number.denominator == 1 else number


def terms_of(value: Constant) -> Terms:
    return value.terms if isinstance(value, Poly) else {(): value} if value else {}


def atoms_of(value: Constant) -> list[Atom]:
    return sorted({atom for monomial in terms_of(value) for atom, _ in monomial})


def symbols_of(value: Constant) -> frozenset[Atom]:
    return frozenset().union(*[atom.symbols for monomial in terms_of(value) for atom, _ in monomial])


def lone_atom(value: Constant) -> Atom | None:
    """The atom, if the value is just that."""
    atoms = atoms_of(value)
    return atoms[0] if len(atoms) == 1 and value == atoms[0].to() else None


def product(factors: Iterable[Constant]) -> Constant:
    result: Constant = 1
    for factor in factors:
        result = result * factor
    return result


def over(numerator: Constant, denominator: Constant) -> Constant:
    # The reciprocal of a number is a number however long it is, whereas `power` keeps a long one as an atom.
    if isinstance(denominator, Poly) or not denominator:
        quotient = numerator * power(denominator, -1)
    else:
        quotient = numerator * narrowed(Fraction(1, denominator))
    return quotient if isinstance(quotient, Poly) else narrowed(quotient)


def is_linear(value: Poly) -> bool:
    """In plain symbols, with rational coefficients."""
    return all(len(m) == 1 and m[0][1] == 1 and m[0][0].function == "symbol" for m in value.terms if m)


def is_plainly_positive(value: Constant) -> bool:
    return bool(value) and all(c > 0 and all(a.positive for a, _ in m) for m, c in terms_of(value).items())


def common_monomial(value: Poly, only_positive: bool) -> Monomial:
    """The atoms' lowest powers: dividing by them leaves no negative power and no common atom."""
    rows = [dict(monomial) for monomial in value.terms]
    atoms = (atom for atom in atoms_of(value) if atom.positive or not only_positive)
    return tuple((atom, lowest) for atom in atoms if (lowest := min(row.get(atom, 0) for row in rows)))


def content(numbers: Iterable[Rational]) -> Rational:
    """The largest rational of which all are whole multiples."""
    numerators, denominators = zip(*[(number.numerator, number.denominator) for number in numbers], strict=True)
    denominator = lcm(*denominators)
    return gcd(*numerators) if denominator == 1 else Fraction(gcd(*numerators), denominator)


def positive_part(value: Poly) -> tuple[Rational, Monomial, Constant]:
    """A positive number, a positive monomial, and the rest, whose product is the value."""
    number, monomial = content(value.terms.values()), common_monomial(value, only_positive=True)
    inverse = raised(monomial, -1)
    rest = {times(m, inverse): c if number == 1 else over(c, number) for m, c in value.terms.items()}
    return number, monomial, _with_bases_expanded(rest)


def prime_factors(number: Rational) -> list[tuple[int, int]]:
    """A large cofactor is left whole."""
    parts = ((number.numerator, 1), (number.denominator, -1))
    return [
        (int(p), side * int(n)) for part, side in parts if part > 1 for p, n in fmpz(part).factor_smooth(_TRIAL_BITS)
    ]


def power(base: Constant, exponent: Rational) -> Constant:
    """Under a root the base is taken to be non-negative."""
    if exponent == 1 or exponent == 0:
        return base if exponent else 1
    whole = exponent.denominator == 1
    if not isinstance(base, Poly):
        return _number_power(base, exponent)
    if len(base.terms) == 1:
        ((monomial, coefficient),) = base.terms.items()
        unknown = [own for atom, own in monomial if not atom.positive]
        if whole or (coefficient > 0 and len(unknown) < 2 and all(own.numerator % 2 for own in unknown)):
            return _with_bases_expanded({raised(monomial, exponent): 1}) * _number_power(coefficient, exponent)
    elif whole and _expands(base, exponent):
        return base * power(base, exponent - 1)
    number, monomial, rest = positive_part(base)
    if number != 1 or monomial:
        return power(rest, exponent) * power(from_terms({monomial: number}), exponent)
    if whole and base.terms[min(base.terms)] < 0:
        return power(-base, exponent) * (-1 if exponent % 2 else 1)
    return _with_bases_expanded(Atom.call("base", base, positive=is_plainly_positive(base)).to(exponent).terms)


def _number_power(base: Rational, exponent: Rational) -> Constant:
    if (base == 0 and exponent < 0) or (base < 0 and exponent.denominator != 1):
        raise Unable("a part of the expression has no real value")
    if base in (0, 1):
        return base
    if exponent.denominator == 1 and (base == -1 or _expands(base, exponent)):
        return narrowed(Fraction(base) ** int(exponent))
    primes = sorted((Atom.call("base", p, positive=True), n * exponent) for p, n in prime_factors(max(base, -base)))
    return _with_bases_expanded({tuple(primes): -1 if base < 0 and exponent % 2 else 1})


def _expands(base: Constant, exponent: Rational) -> bool:
    """Whether the whole part of this power is multiplied out."""
    whole = floor(exponent)
    if isinstance(base, Poly):
        return 0 < whole < _MOST_TERMS and (whole == 1 or comb(whole + len(base.terms) - 1, whole) <= _MOST_TERMS)
    return 0 < abs(whole) * max(base.numerator.bit_length(), base.denominator.bit_length()) <= _MOST_BITS


def _with_bases_expanded(terms: Terms) -> Constant:
    due = {m: (a, floor(e)) for m in terms for a, e in m if a.function == "base" and _expands(a.arguments[0], e)}
    if not due:
        return from_terms(terms)
    total = from_terms({monomial: c for monomial, c in terms.items() if monomial not in due})
    for monomial, (atom, whole) in due.items():
        rest = _with_bases_expanded({times(monomial, ((atom, -whole),)): terms[monomial]})
        total = total + rest * power(atom.arguments[0], whole)
    return total
