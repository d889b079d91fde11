"""For which parameters a scale is canonical: those that max h - ell, the gap, does not depend on."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from itertools import islice

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.errors import Unable
from hsym.language.prose import Prose, joined, say
from hsym.model.values import Values
from hsym.numeric.evaluate import evaluate, is_fixed
from hsym.symbolic.algebra import is_zero, shortest, size
from hsym.symbolic.derivatives import derivative
from hsym.symbolic.peaks import has_kink
from hsym.symbolic.signs import sign
from hsym.symbolic.sums import depends_on
from hsym.symbolic.units import under_one_sign
from hsym.theory.estimators import estimate_of
from hsym.theory.gaussian import precision
from hsym.theory.hlikelihood import HLikelihood
from hsym.theory.predictors import without_predictors
from hsym.theory.results import Definition, Result, Status, say_when

_LONGEST_SIGNED = 40
_ATTEMPTS = 3
_STEP = sp.Rational(1, 64)
_BEYOND_ROUNDING = 1e-7


def free_parameters(h: HLikelihood, gap: Result) -> tuple[sp.Expr, ...]:
    """The parameters, on their stated scales, that the gap is proved to be free of."""
    if gap.status is Status.PROVED and not gap.where:
        return tuple(x for x, _ in h.parameters if _is_constant(gap.value, x))
    matrix = precision(h)
    entries = sp.Tuple(*(entry.value for entry in matrix.entries)) if matrix else None
    return () if entries is None else tuple(x for x, _ in h.parameters if not depends_on(entries, x))


def canonical_verdict(h: HLikelihood, gap: Result) -> Prose:
    free = free_parameters(h, gap)
    moving = _seen_to_move(h, gap, [x for x, _ in h.parameters if x not in free])
    when = say_when(gap.condition)
    if len(free) == len(h.parameters):
        return say("The gap is free of the parameters, so the scale is canonical", when, ".")
    if len(moving) == len(h.parameters):
        return say("The gap depends on ", joined(moving), ", so the scale is not canonical.")
    rest = [x for x, _ in h.parameters if x not in (*free, *moving)]
    parts = [
        ("is canonical for ", free, when),
        ("is not canonical for ", moving, say()),
        ("is not known to be canonical for ", rest, say()),
    ]
    return say("The scale ", joined((say(words, joined(xs), end) for words, xs, end in parts if xs), ", and "), ".")


def _is_determined(h: HLikelihood, gap: sp.Expr | None) -> bool:
    """Whether no mode stands in it by name only."""
    return gap is not None and not any(depends_on(gap, estimate_of(h, x)) for x, _ in h.unobservables)


def _is_constant(gap: sp.Expr, x: sp.Expr) -> bool:
    if not depends_on(gap, x):
        return True
    if has_kink(gap, x):
        return False  # A step function has derivative zero too.
    with suppress(Unable):
        return is_zero(under_one_sign(derivative(gap, x), shortest))
    return False


def _seen_to_move(h: HLikelihood, gap: Result, parameters: list[sp.Expr]) -> list[sp.Expr]:
    """A slope of one sign proves that the gap moves with a parameter, and so do two different values."""
    if not _is_determined(h, gap.value):
        return []
    is_short = not gap.where and size(gap.value) < _LONGEST_SIGNED
    moving = {x for x in parameters if is_short and sign(derivative(gap.value, x), h.given)}
    with suppress(Unable):
        if rest := [x for x in parameters if x not in moving]:
            value, where = without_predictors(gap.value), (*h.glossary.where(gap.value, gap.condition), *gap.where)
            point = _some_point(h, value, gap.condition, where)
            start = evaluate(value, point, where)
            shifted = ((x, point | Values({x.name: point.scalars[x.name] + _STEP})) for x in rest)
            moving |= {x for x, near in shifted if abs(evaluate(value, near, where) - start) > _BEYOND_ROUNDING}
    return [x for x in parameters if x in moving]


def _some_point(h: HLikelihood, value: sp.Expr, condition: Boolean, where: tuple[Definition, ...]) -> Values:
    from hsym.numeric.points import is_met, sample_points
    from hsym.numeric.scales import with_scales
    from hsym.numeric.simulation import one_draw

    model = replace(
        h.model, laws=tuple(replace(w, log_density=without_predictors(w.log_density)) for w in h.model.laws)
    )
    for point in islice(sample_points(model, Values(), [condition], where=where), _ATTEMPTS):
        point = with_scales(model, point)
        point = point if is_fixed(value, point, where) else point | one_draw(model, point, 0)
        if is_met(model, condition, point, where):
            return point
    raise Unable("no point meets the gap's condition")
