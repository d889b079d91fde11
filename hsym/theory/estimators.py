"""Estimators: the mode of the unobservables, the MHLE and the MLE, each with the kind of maximum that it is."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.cases import Cases
from hsym.errors import Unable
from hsym.language.prose import Prose, joined, say
from hsym.model.functions import expit, logit, spell_out
from hsym.model.model import name_of
from hsym.model.notation import hat, phrase
from hsym.symbolic.algebra import shortest, size
from hsym.symbolic.blocks import Axis
from hsym.symbolic.gradients import gradient
from hsym.symbolic.logs import split_logs
from hsym.symbolic.maxima import Maximum
from hsym.symbolic.peaks import has_kink
from hsym.symbolic.sums import depends_on, free_names, substitute
from hsym.theory.hlikelihood import HLikelihood
from hsym.theory.results import Definition, Equality, Estimator, Status

_ALWAYS_WRITTEN_OUT = 30


class ClosedPoint(NamedTuple):
    """In the raw data."""

    point: dict[sp.Expr, sp.Expr]
    condition: Boolean
    is_local: bool = False


def estimator(h: HLikelihood, over: Sequence[Axis], objective: sp.Expr, cases: Cases[Maximum], of: str) -> Estimator:
    """The maxima of an objective, which `of` names, as an estimator in the statistics of h's glossary."""
    provisos = h.glossary.provisos(h.glossary.name(objective, fully=True), [x for x, _ in over])
    found = [_case(h, over, objective, when, maximum, provisos, of) for when, maximum in cases]
    first, *others = found or [_case(h, over, objective, sp.true, Maximum(None, left=tuple(over)), [], of)]
    return replace(first, otherwise=tuple(others))


def closed_point(h: HLikelihood, cases: Cases[Maximum]) -> ClosedPoint | None:
    """The first case, if every coordinate has one closed form that holds whatever is observed."""
    when, maximum = next(iter(cases), (None, None))
    if maximum is None or maximum.left or maximum.flat or maximum.kind == "none":
        return None
    condition, observed = h.glossary.expand(when), [x for law in h.model.observed for x in law.variables]
    if depends_on(condition, *observed, *(law.censoring.event for law in h.model.observed if law.censoring)):
        return None
    point = {x: h.glossary.expand(value) for x, value in maximum.point.items()}
    return ClosedPoint(point, condition, maximum.kind == "local")


def estimate_of(h: HLikelihood, x: sp.Expr) -> sp.Expr:
    """The name of a coordinate's estimate, which is no name of the model's."""
    symbol = hat(x)
    while name_of(symbol) in h.model.symbols:
        symbol = hat(symbol)
    return symbol


def _case(
    h: HLikelihood, over: Sequence[Axis], objective: sp.Expr, when: Boolean, maximum: Maximum, provisos: list, of: str
) -> Estimator:
    if maximum.kind == "none":
        return Estimator(None, Status.DOES_NOT_EXIST, when, _no_maximum(h, maximum, of), maximum="none")
    if maximum.left:
        provisos = [each for each in provisos if free_names(each) <= free_names(sp.Tuple(*maximum.point.values()))]
    unsolved = {x: estimate_of(h, x) for x, _ in maximum.left}
    point, where = _written(h, maximum, unsolved)
    undetermined = [x for x, _ in maximum.flat] + [x for x, _ in h.unobservables if x not in point]
    scaled = {x: value for x, value in h.inverse.items() if depends_on(value, *point)}
    declared = {x: _tidied(h, substitute(e, point)) for x, e in scaled.items() if not depends_on(e, *undetermined)}
    names = [x for pair in zip(h.axes, h.declared, strict=True) for x, _ in pair]
    values = {x: point.get(x, substitute(x, declared)) for x in names if x in point or substitute(x, declared) != x}
    status = Status.NO_CLOSED_FORM if maximum.left else Status.PROVED
    # At an interior peak the slopes of the profile are those of the objective.
    profiled = maximum.value if maximum.ends or maximum.flat else objective
    return Estimator(
        values,
        status,
        sp.And(when, maximum.feasible_when, *provisos),
        _remarks(h, maximum, of),
        where,
        maximum=None if maximum.left else maximum.kind,
        equations=_equations(h, profiled, maximum.left),
        unidentified=tuple(x for x, _ in maximum.flat),
    )


def _written(h: HLikelihood, maximum: Maximum, unsolved: dict) -> tuple[dict, tuple[Definition, ...]]:
    """Each coordinate written out, or in terms of earlier estimates where that is much shorter."""
    point, shorthand, where = dict(unsolved), dict(unsolved), []
    has_ratio = len(maximum.stages) > len(maximum.point)
    for x, place in maximum.stages.items():
        value = _tidied(h, substitute(place, shorthand))
        if x not in maximum.point:
            shorthand[x] = value if value.is_number else h.glossary.define(value, "w", positive=True)
            continue
        if not has_ratio and size(whole := substitute(maximum.point[x], unsolved)) <= max(
            _ALWAYS_WRITTEN_OUT, size(value)
        ):
            value = _tidied(h, whole)
        point[x] = value
        shorthand[x] = value if size(value) <= _ALWAYS_WRITTEN_OUT // 3 else estimate_of(h, x)
        where.append(Definition(estimate_of(h, x), value))
    used = sp.Tuple(*point.values())
    return point, tuple(definition for definition in where if depends_on(used, definition.symbol))


def _tidied(h: HLikelihood, expr: sp.Expr) -> sp.Expr:
    whole = shortest(h.glossary.name(spell_out(expr, (logit,)), fully=True))
    spelled = shortest(spell_out(whole))
    # expit(log(a/b)) is short, but a/(a + b) is what a reader expects.
    whole = spelled if whole.has(expit) and not spelled.has(sp.exp) else min(whole, spelled, key=size)
    return min(whole, split_logs(whole, h.given), key=size)


def _equations(h: HLikelihood, profile: sp.Expr, axes: Sequence[Axis]) -> tuple[Equality, ...]:
    with suppress(Unable):
        slopes = gradient(profile, [axis for axis in axes if axis not in h.counts]).entries
        return tuple(Equality(row, slope, loops) for row, _, slope, loops in slopes)
    return ()


def _no_maximum(h: HLikelihood, maximum: Maximum, of: str) -> Prose:
    ((x, end),) = maximum.point.items()
    start = say(f"{of} has no stationary point and no maximum: ")
    if maximum.value is sp.oo:
        return say(start, "it is unbounded as ", phrase(x, " → ", end), ".")
    free = maximum.value is not None and not depends_on(maximum.value, *(y for y, _ in h.axes))
    towards = say(" towards ", shortest(maximum.value)) if free else say()
    return say(start, "it rises", towards, " as ", phrase(x, " → ", end), ".")


def _remarks(h: HLikelihood, maximum: Maximum, of: str) -> Prose:
    remarks = []
    if maximum.ends:
        ends = joined(maximum.ends)
        remarks.append(say(f"{of} has no stationary point, and is largest with ", ends, " at the end of its range."))
    for x, bounds in maximum.flat:
        span = say(" between ", bounds.low, " and ", bounds.high)
        is_ridge = depends_on(sp.Tuple(*maximum.point.values()), x)
        along = " along these estimates" if is_ridge else " at these estimates" if maximum.point else ""
        remarks.append(say(f"{of} is constant in ", x, f"{along}: every value", span, " is a maximiser."))
    if has_kink(h.value, *(axis.symbol for axis in maximum.left if axis not in h.counts)):
        remarks.append(say("The maximum may lie at a kink, where a slope only changes sign."))
    if any(depends_on(each.condition, *(x for x, _ in maximum.left)) for each in h.constraints):
        remarks.append(say("The maximum may lie where a support ends, and the equations need not hold there."))
    if counts := [axis.symbol for axis in maximum.left if axis in h.counts]:
        remarks.append(say("The maximum in ", joined(counts), " is over whole numbers."))
    return joined(remarks, " ")
