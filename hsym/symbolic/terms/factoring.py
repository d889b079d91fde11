"""Factors and real roots of light constants, by FLINT, with each atom as a variable."""

from __future__ import annotations

from fractions import Fraction
from typing import cast

from flint import acb, arb, fmpq, fmpq_mpoly_ctx, fmpq_poly

from hsym.symbolic.terms.polynomials import (
    Atom,
    Constant,
    Poly,
    Rational,
    atoms_of,
    common_monomial,
    content,
    from_terms,
    narrowed,
    over,
    power,
    product,
    raised,
    terms_of,
)

Factors = list[tuple[Poly, Rational]]
_HIGHEST_DEGREE, _MOST_TERMS = 64, 400


def factorise(value: Constant) -> tuple[Rational, Factors]:
    """A number and the factors with their powers. Denominators are cleared, so a rational identity gives 0."""
    factors: Factors = []
    while isinstance(value, Poly) and len(value.terms) <= _MOST_TERMS:
        common = common_monomial(value, only_positive=False)
        if not common:
            break
        factors += [(_opened(atom), exponent) for atom, exponent in common]
        value = value * Poly({raised(common, -1): 1})
    if not isinstance(value, Poly):
        return value, factors if value else []
    number, irreducible = _irreducible(value)
    return number, factors + irreducible


def in_lowest_terms(value: Constant, exponent: int = 1) -> Constant:
    """A whole power of the value. A sum of fractions is put over one denominator first, or it would swell."""
    terms = terms_of(value)
    if len(terms) < 2 or not any(atom.function == "base" and e < 0 for m in terms for atom, e in m):
        return power(value, exponent)
    number, factors = factorise(value)
    exponents: dict[Poly, Rational] = {}
    for factor, own in factors:
        exponents[factor] = exponents.get(factor, 0) + own * exponent
    return product(power(factor, narrowed(own)) for factor, own in exponents.items()) * power(number, exponent)


def _opened(atom: Atom) -> Poly:
    """The sum that a base stands for. Any other atom stays."""
    return atom.arguments[0] if atom.function == "base" and isinstance(atom.arguments[0], Poly) else atom.to()


def _irreducible(value: Poly) -> tuple[Rational, Factors]:
    if len(value.terms) > _MOST_TERMS or all(len(m) < 2 and all(e == 1 for _, e in m) for m in value.terms):
        return 1, [(value, 1)]
    atoms, rows = atoms_of(value), [dict(monomial) for monomial in value.terms]
    units = [content([1, *(row.get(atom, 0) for row in rows)]) for atom in atoms]
    degrees = [tuple(row.get(atom, 0) // unit for atom, unit in zip(atoms, units, strict=True)) for row in rows]
    if max(map(max, degrees)) > _HIGHEST_DEGREE:
        return 1, [(value, 1)]
    ring = fmpq_mpoly_ctx.get(("x", len(atoms)), "lex")
    number, parts = ring.from_dict(dict(zip(degrees, map(to_fmpq, value.terms.values()), strict=True))).factor()
    if len(parts) == 1 and parts[0][1] == 1:
        return 1, [(value, 1)]

    def monomial(exponents: tuple[int, ...]) -> tuple[tuple[Atom, Rational], ...]:
        return tuple((a, narrowed(int(e) * unit)) for a, e, unit in zip(atoms, exponents, units, strict=True) if e)

    return _rational(number), [(Poly({monomial(e): _rational(c) for e, c in p.terms()}), int(n)) for p, n in parts]


def to_fmpq(number: Rational) -> fmpq:
    return fmpq(number.numerator, number.denominator)


def _rational(number: fmpq) -> Rational:
    return narrowed(Fraction(int(number.p), int(number.q)))


def coefficients(value: Constant, atom: Atom) -> dict[Rational, Constant]:
    """The coefficient of each power of the atom."""
    found: dict[Rational, Constant] = {}
    for monomial, coefficient in terms_of(value).items():
        exponent = dict(monomial).get(atom, 0)
        rest = tuple(pair for pair in monomial if pair[0] != atom)
        found[exponent] = found.get(exponent, 0) + from_terms({rest: coefficient})
    return found


def linear_root(value: Constant, symbol: Atom) -> tuple[Constant, Constant] | None:
    """The slope and the root, if the value is linear in the symbol."""
    parts = coefficients(value, symbol)
    if parts.keys() - {0} != {1} or any(symbol in a.symbols for a in atoms_of(value) if a != symbol):
        return None
    return parts[1], over(-parts.get(0, 0), parts[1])


def univariate(value: Poly) -> tuple[Atom, fmpq_poly] | None:
    """The value as an ordinary polynomial in its one atom."""
    atom, *others = atoms_of(value)
    exponents = {monomial[0][1] if monomial else 0: c for monomial, c in value.terms.items()}
    if others or not exponents.keys() <= set(range(_HIGHEST_DEGREE)):
        return None
    return atom, fmpq_poly([to_fmpq(exponents.get(n, 0)) for n in range(int(max(exponents)) + 1)])


def real_roots(polynomial: fmpq_poly) -> list[arb]:
    roots = cast("list[tuple[acb, int]]", polynomial.complex_roots())
    return [root.real for root, _ in roots if root.imag.is_zero()]
