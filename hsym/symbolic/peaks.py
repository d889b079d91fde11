"""The maximum of a smooth function of one coordinate, with the other names held fixed.

Every sign change of the derivative is found. A sole change from rising to falling is the global maximum; with
none the function is monotone, and its supremum is at an end.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.errors import Unable
from hsym.language.printer import to_text
from hsym.model.model import Bounds
from hsym.symbolic.algebra import factors, shortest
from hsym.symbolic.conditions import tidy
from hsym.symbolic.derivatives import derivative
from hsym.symbolic.field import as_fraction
from hsym.symbolic.signs import implies, sign
from hsym.symbolic.solving import Root, roots
from hsym.symbolic.sums import depends_on, substitute

_BEYOND_SOLVING = (sp.Sum, sp.Integral, sp.polygamma, sp.besseli, sp.besselk)
_MOST_TERMS = 60
_KINKS = (sp.Abs, sp.sign, sp.Max, sp.Min, sp.floor, sp.ceiling)


class Peak(NamedTuple):
    kind: Literal["global", "local", "end", "flat"]
    """"local" does not deny that it is the global maximum."""
    place: sp.Expr
    condition: Boolean


def peaks(f: sp.Expr, x: sp.Expr, bounds: Bounds, given: Sequence[Boolean]) -> list[Peak]:
    """One peak for each of some conditions that exclude one another. Interior peaks come first."""
    if has_kink(f, x):
        raise Unable(f"the function has a kink in {to_text(x)}")
    slope, inside = derivative(f, x), (*given, bounds.condition(x))
    if is_beyond_solving(slope, x):
        raise Unable(f"the equation in {to_text(x)} has no closed form")
    if len(numerator := as_fraction(slope)[1]) > _MOST_TERMS:
        raise Unable(f"the equation in {to_text(x)} is too long to solve")
    if numerator.is_zero():
        return [Peak("flat", x, sp.true)]
    if not all(sign(pole, inside) for pole in poles(slope, x)):
        raise Unable(f"the derivative in {to_text(x)} may have a pole")
    if direction := sign(slope, inside):
        return [Peak("end", bounds.high if direction > 0 else bounds.low, sp.true)]
    crossings = roots(slope, x, bounds, given)
    tops = [(root, when) for root in crossings if (when := _falls(root, x, inside, given)) is not sp.false]
    if len(tops) > 1 and any(tidy(a & b, given) is not sp.false for (_, a) in tops for (_, b) in tops if a is not b):
        raise Unable(f"there may be several maxima in {to_text(x)}")
    found = []
    for top, when in tops:
        rival = sp.Or(*(root.condition for root in crossings if root is not top))
        found += [
            Peak("global", top.value, tidy(when & ~rival, given)),
            Peak("local", top.value, tidy(when & rival, given)),
        ]
    none = tidy(~sp.Or(*(root.condition for root in crossings)), given)
    found += _monotone(slope, x, bounds, given, [] if none is sp.false else sp.Or.make_args(none))
    if not (found := [peak for peak in found if peak.condition is not sp.false]):
        raise Unable(f"no maximum was found in {to_text(x)}")
    return found


def is_beyond_solving(slope: sp.Expr, x: sp.Expr) -> bool:
    return any(depends_on(part, x) for part in slope.atoms(*_BEYOND_SOLVING))


def has_kink(f: sp.Expr, *symbols: sp.Expr) -> bool:
    """Return whether `f` switches between formulas at a point that depends on one of `symbols`."""
    conditions = (condition for switch in f.atoms(sp.Piecewise) for _, condition in switch.args)
    return any(depends_on(switch, *symbols) for switch in (*f.atoms(*_KINKS), *conditions))


def poles(slope: sp.Expr, x: sp.Expr) -> list[sp.Expr]:
    return [part for part, exponent in factors(slope)[1] if exponent < 0 and depends_on(part, x)]


def _falls(root: Root, x: sp.Expr, inside: tuple[Boolean, ...], given: Sequence[Boolean]) -> Boolean:
    """When the root exists and the derivative falls through it."""
    known = (*inside, root.condition)
    signed = [sign(part, known) or part for part in sp.Mul.make_args(root.slope)]
    slope = shortest(substitute(sp.Mul(*signed), {x: root.value}))
    falling = implies(known, slope < 0)
    return root.condition if falling else sp.false if falling is False else tidy(root.condition & (slope < 0), given)


def _monotone(
    slope: sp.Expr, x: sp.Expr, bounds: Bounds, given: Sequence[Boolean], conditions: Sequence[Boolean]
) -> Iterator[Peak]:
    """The end towards which the function rises, under each of some conditions that leave its slope no sign change."""
    earlier: list[Boolean] = []
    outer = [each for each in given if not depends_on(each, x)]
    at_ends = (substitute(slope, {x: end}) for end in bounds if end.is_finite)
    samples = [value for value in at_ends if not value.has(sp.zoo, sp.nan, sp.oo, -sp.oo)]
    for condition in conditions:
        if not (direction := sign(slope, (*given, bounds.condition(x), condition))):
            # On the edge of the condition the slope may touch zero, so that edge is left out.
            condition = condition.replace(lambda part: isinstance(part, sp.Le | sp.Ge), lambda part: part.strict)
            direction = next(filter(None, (sign(value, (*outer, condition)) for value in samples)), None)
        if direction:
            yield Peak("end", bounds.high if direction > 0 else bounds.low, tidy(condition & ~sp.Or(*earlier), outer))
            earlier.append(condition)
