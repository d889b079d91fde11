"""Each special function at its singular points. The formulas are the classical ones, as in NIST's DLMF.

A rule takes the orders, the argument and the argument's limit. It gives None at a regular point.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from fractions import Fraction
from itertools import count
from math import factorial, inf
from typing import TYPE_CHECKING, Any

from mpmath import bernfrac

from hsym.errors import Unable
from hsym.symbolic.series.terms import Series
from hsym.symbolic.terms.functions import PI, ROOT_TWO_PI, apply, exp, gamma, log
from hsym.symbolic.terms.polynomials import HALF, Constant, over, power, product
from hsym.symbolic.terms.reading import NEGATIVE, POSITIVE, ZERO

if TYPE_CHECKING:
    from hsym.symbolic.series.expansion import Expansion


def _hypergeometric(step: Callable[[int], Constant]) -> Iterator[Constant]:
    """1, and then each coefficient as the last one times step(n)."""
    coefficient: Constant = 1
    for n in count(1):
        yield coefficient
        coefficient = coefficient * step(n)


def _bernoulli(n: int) -> Fraction:
    return Fraction(*map(int, bernfrac(n)))


def _is_at_zero(at: Expansion, name: str, z: Series, point: Any) -> bool:
    """For a function of a positive argument."""
    if point == -inf or (point != inf and at.branch.test(point, NEGATIVE)):
        raise Unable(f"the argument of {name} is negative")
    if point == inf or not at.branch.test(point, ZERO):
        return False
    if at.sign(z) <= 0:
        raise Unable(f"the argument of {name} is not positive")
    return True


def _atan(at: Expansion, z: Series, point: Any) -> Series | None:
    return PI * HALF * at.sign(z) - at.apply("atan", at.power(z, -1)) if point in (inf, -inf) else None


def _asin(at: Expansion, z: Series, point: Any) -> Series | None:
    if point in (inf, -inf):
        raise Unable("the argument of asin is unbounded")
    if at.branch.test(1 - point * point, POSITIVE):
        return None
    return (PI * HALF - at.apply("asin", at.power(at.trim(1 - z * z), HALF))) * at.sign(z)


def _asinh(at: Expansion, z: Series, point: Any) -> Series | None:
    if point not in (inf, -inf):
        return None
    return at.log(z * at.sign(z) + at.power(at.trim(z * z + 1), HALF)) * at.sign(z)


def _mills(at: Expansion, square: Series) -> Series:
    """|z|·Φ(−|z|)/φ(z)."""
    return at.compose(_hypergeometric(lambda n: 1 - 2 * n), at.power(square, -1))


def _normal(at: Expansion, z: Series, point: Any) -> Series | None:
    if point not in (inf, -inf):
        return None
    square = at.power(z, 2)
    tail = at.product([at.exp(square * -HALF), at.power(z * ROOT_TWO_PI, -1), _mills(at, square)])
    return int(point > 0) - tail


def _fixed_point(at: Expansion, main: Series, correction: Callable[[Series], Series]) -> Series:
    """y = main + correction(y), for a large y and a correction that is O(log y)."""
    y = at.trim(main + Series({}, at.log(main).monomials))
    for _ in range(at.precision):
        y = at.trim(main + correction(y))
    return y


def _probit(at: Expansion, p: Series, point: Any) -> Series | None:
    if _is_at_zero(at, "probit", 1 - p, 1 - point if point != inf else -inf):
        return -at.apply("probit", 1 - p)
    if not _is_at_zero(at, "probit", p, point):
        return None
    square = _fixed_point(at, at.log(p * ROOT_TWO_PI) * -2, lambda y: at.log(_mills(at, y)) * 2 - at.log(y))
    return -at.power(square, HALF)


def _lambertw(at: Expansion, branch: Constant, z: Series, point: Any) -> Series | None:
    if point == -inf or (point != inf and not at.branch.test(point + exp(-1), POSITIVE)):
        raise Unable("lambertw is at or beyond its branch point")
    if point == inf or (branch and at.branch.test(point, ZERO)):
        return _fixed_point(at, at.log(z), lambda w: -at.log(w))
    return None


def _loggamma(at: Expansion, z: Series, point: Any) -> Series | None:
    if _is_at_zero(at, "gamma", z, point):
        return at.apply("loggamma", z + 1) - at.log(z)
    if point != inf:
        return None
    stirling = (over(_bernoulli(n + 1), n * (n + 1)) if n else 0 for n in count())
    return (z - HALF) * at.log(z) - z + log(ROOT_TWO_PI) + at.compose(stirling, at.power(z, -1))


def _polygamma(at: Expansion, order: int, z: Series, point: Any) -> Series | None:
    sign = (-1) ** (order + 1)
    if _is_at_zero(at, "polygamma", z, point):
        return at.apply("polygamma", order, z + 1) + at.power(z, -order - 1) * (sign * factorial(order))
    if point != inf:
        return None
    terms = (_bernoulli(n) * (-1) ** n * factorial(n + order - 1) / factorial(n) if n + order else 0 for n in count())
    tail = at.compose(terms, at.power(z, -1)) * at.power(z, -order) * sign
    return tail if order else at.log(z) + tail


def _hankel(at: Expansion, order: Constant, z: Series, sign: int) -> Series:
    """What the two Bessel functions share at infinity."""
    terms = _hypergeometric(lambda n: over(order * order * 4 - (2 * n - 1) ** 2, -8 * n * sign))
    return at.product([at.exp(z * sign), at.power(z, -HALF), at.compose(terms, at.power(z, -1))])


def _ascending(at: Expansion, order: Constant, half: Series) -> Series:
    """Γ(order + 1) times I of that order."""
    terms = _hypergeometric(lambda n: over(1, (order + n) * n) if n < at.precision else 1)
    return at.power(half, order) * at.compose(terms, at.power(half, 2))


def _besseli(at: Expansion, order: Constant, z: Series, point: Any) -> Series | None:
    order = at.branch.facts.reduce(order)
    if isinstance(order, int) and (order < 0 or at.sign(z) < 0):
        return at.apply("besseli", abs(order), z * at.sign(z)) * at.sign(z) ** abs(order)
    if not _is_at_zero(at, "besseli", z, point):
        return _hankel(at, order, z, 1) * over(1, ROOT_TWO_PI) if point == inf else None
    if not at.branch.test(order + 1, POSITIVE):
        raise Unable("the order of besseli is at most -1")
    return _ascending(at, order, z * HALF) * over(1, gamma(order + 1))


def _besselk(at: Expansion, order: Constant, z: Series, point: Any) -> Series | None:
    if not _is_at_zero(at, "besselk", z, point):
        return _hankel(at, order, z, -1) * power(PI * HALF, HALF) if point == inf else None
    order, half = order * at.branch.sign(order), z * HALF
    above = next((n for n in range(at.precision + 1) if not at.branch.test(order - n, POSITIVE)), None)
    if above is not None and at.branch.test(order - above, ZERO):
        return _besselk_of_whole_order(at, above, half)
    main = _ascending(at, -order, half) * (gamma(order) * HALF)
    if above is None:
        return main
    reflected = over(gamma(above - order), product(n - order for n in range(above)))
    return main + _ascending(at, order, half) * (reflected * HALF)


def _besselk_of_whole_order(at: Expansion, n: int, half: Series) -> Series:
    poles = sum(at.power(half, 2 * k - n) * over((-1) ** k * factorial(n - k - 1), 2 * factorial(k)) for k in range(n))
    digammas = (
        over(apply("polygamma", 0, k + 1) + apply("polygamma", 0, n + k + 1), 2 * factorial(k) * factorial(n + k))
        for k in count()
    )
    regular = at.power(half, n) * at.compose(digammas, at.power(half, 2))
    return poles + (regular - at.log(half) * _ascending(at, n, half) * over(1, factorial(n))) * (-1) ** n


RULES: Mapping[str, Callable[..., Series | None]] = {
    "atan": _atan,
    "asin": _asin,
    "asinh": _asinh,
    "Phi": _normal,
    "probit": _probit,
    "lambertw": _lambertw,
    "gamma": lambda at, z, point: at.exp(at.apply("loggamma", z)),
    "loggamma": _loggamma,
    "polygamma": _polygamma,
    "besseli": _besseli,
    "besselk": _besselk,
}
