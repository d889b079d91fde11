"""Monomials in x, log x, log log x, … and exponentials of large monomials; and sums of them with an error."""

from __future__ import annotations

from functools import cache

from hsym.symbolic.terms.polynomials import Constant, Monomial, Terms, add_terms, multiply_terms, raised, times


class Generator(str):
    """A function that tends to infinity. It is its own spelling, and iterated logarithms sort by depth."""

    depth: int | None = None
    """How many logarithms are taken of x; None for an exponential."""
    argument: Monomial = ()

    @property
    def logarithm(self) -> Monomial:
        return self.argument if self.depth is None else level(self.depth + 1)


@cache
def level(depth: int) -> Monomial:
    """x, log x, log log x, …"""
    generator = Generator(f"{depth:02}")
    generator.depth = depth
    return ((generator, 1),)


def depth_of(monomial: Monomial) -> int | None:
    """Which level it is, if it is one."""
    return monomial[0][0].depth if len(monomial) == 1 and monomial[0][1] == 1 else None


def deepest(monomial: Monomial) -> int:
    return max((deepest(g.argument) if g.depth is None else g.depth for g, _ in monomial), default=0)


def exponential(large: Terms) -> Monomial:
    """exp of a sum of large terms."""
    factors = []
    for monomial, coefficient in large.items():
        if depth := depth_of(monomial):
            generator = level(depth - 1)[0][0]
        else:
            generator = Generator(f"exp({','.join(f'{g}^{e}' for g, e in monomial)})")
            generator.argument = monomial
        factors.append((generator, coefficient))
    return tuple(sorted(factors))


def logarithm(monomial: Monomial) -> Terms:
    return {generator.logarithm: exponent for generator, exponent in monomial}


def ratio(above: Monomial, below: Monomial) -> Monomial:
    return times(above, raised(below, -1))


def rate(generator: Generator) -> Terms:
    """The derivative of its logarithm."""
    if generator.depth is None:
        return slope(generator.argument)
    return {tuple((level(depth)[0][0], -1) for depth in range(generator.depth + 1)): 1}


def slope(monomial: Monomial) -> Terms:
    total: Terms = {}
    for generator, exponent in monomial:
        total = add_terms(total, multiply_terms(rate(generator), {monomial: exponent}))
    return total


class Series:
    """Terms, plus a remainder that is O of the largest of `errors`. Without errors it is exact."""

    __slots__ = ("errors", "terms")

    def __init__(self, terms: Terms, errors: tuple[Monomial, ...] = ()) -> None:
        self.terms, self.errors = terms, errors

    @staticmethod
    def of(value: Series | Constant) -> Series:
        return value if isinstance(value, Series) else Series({(): value} if value else {})

    @property
    def monomials(self) -> tuple[Monomial, ...]:
        return (*self.terms, *self.errors)

    def __add__(self, other: Series | Constant) -> Series:
        other = Series.of(other)
        return Series(add_terms(self.terms, other.terms), self.errors + other.errors)

    def __mul__(self, other: Series | Constant) -> Series:
        other = Series.of(other)
        errors = [times(error, monomial) for error in self.errors for monomial in other.monomials]
        errors += [times(error, monomial) for error in other.errors for monomial in self.terms]
        return Series(multiply_terms(self.terms, other.terms), tuple(dict.fromkeys(errors)))

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Series:
        return Series({monomial: -coefficient for monomial, coefficient in self.terms.items()}, self.errors)

    def __sub__(self, other: Series | Constant) -> Series:
        return self + -other

    def __rsub__(self, other: Constant) -> Series:
        return -self + other

    def __repr__(self) -> str:
        return f"{self.terms} + O{self.errors}"
