"""Meng's expansion (6.1): the error of the MHLE is Z + R, where Z is the inverse information times the score.

The inverse information describes the error only where R is negligible.
"""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

import sympy as sp

from hsym.errors import Unable
from hsym.language.prose import say
from hsym.model.model import indices_of, name_of
from hsym.model.notation import applied, phrase, scripted
from hsym.symbolic.abbreviations import written_out
from hsym.symbolic.algebra import is_zero, shortest, size
from hsym.symbolic.blocks import Axis, Blocks, Entry
from hsym.symbolic.expectation import in_own_indices
from hsym.symbolic.expectation.averages import growth
from hsym.symbolic.logs import split_logs
from hsym.symbolic.sums import depends_on, gather, substitute, total
from hsym.theory.hlikelihood import HLikelihood
from hsym.theory.information import information, inverse_information
from hsym.theory.limits import as_data_grow, is_not_zero, limit_of
from hsym.theory.results import Result, Status, Step, say_when

Estimates = Mapping[sp.Expr, sp.Expr]
"""An expression in the data for each coordinate's symbol."""


class Expansion(NamedTuple):
    """One coordinate's error, which is its leading term plus its remainder."""

    axis: Axis
    error: sp.Expr
    leading: sp.Expr
    remainder: sp.Expr


def expansions(h: HLikelihood, estimates: Estimates, inverse: Result) -> tuple[Expansion, ...]:
    matrix = inverse.value.map(lambda entry: written_out(entry, inverse.where))
    found = []
    for axis in matrix.axes:
        error, leading = error_of(h, axis, estimates), _row_times_score(h, matrix, axis)
        found.append(Expansion(axis, error, _plainest(h, leading), _plainest(h, error - leading)))
    return tuple(found)


def error_of(h: HLikelihood, axis: Axis, estimates: Estimates) -> sp.Expr:
    if axis.symbol not in estimates:
        raise Unable(f"{name_of(axis.symbol)} has no estimate in closed form")
    return split_logs(estimates[axis.symbol], h.given) - axis.symbol


def inverse_at_known_parameters(h: HLikelihood) -> Result:
    info = information(h)
    if info.value is None:
        return info
    axes = [axis for axis in h.unobservables if axis in h.smooth_axes]
    return inverse_information(h, Result(info.value.restricted(axes), info.status, info.condition, where=info.where))


def remainder(h: HLikelihood, mhle: Estimates | None, inverse: Result, mode: Estimates | None = None) -> Result:
    """R for each coordinate. Without a closed MHLE it is R for the unobservables' `mode` at known parameters."""
    if h.counts:
        return Result(status=Status.NOT_APPLICABLE, reason=say("A discrete unobservable has no score."))
    if inverse.status is Status.DOES_NOT_EXIST:
        reason = say("R needs the inverse information. ", inverse.reason)
        return Result(status=Status.DOES_NOT_EXIST, condition=inverse.condition, reason=reason)
    status, reason = Status.PROVED, say()
    if not mhle:
        status, reason = Status.NO_CLOSED_FORM, say("The MHLE has no closed form for all data, so neither has R.")
        if not mode:
            return Result(status=status, reason=reason)
        inverse, reason = inverse_at_known_parameters(h), say(reason, " This is R at known parameters.")
    if inverse.status is not Status.PROVED:
        return Result(status=Status.NO_CLOSED_FORM, reason=say("The inverse information has no closed form."))
    found = expansions(h, mhle or mode or {}, inverse)
    entries = tuple(Entry(x.axis.symbol, None, x.remainder, x.axis.loops) for x in found if x.remainder != 0)
    steps = tuple(step for each in found for step in _explained(h, each))
    return Result(Blocks(inverse.value.axes, entries, is_vector=True), status, inverse.condition, reason, steps=steps)


def _row_times_score(h: HLikelihood, matrix: Blocks, axis: Axis) -> sp.Expr:
    scores = {axis.symbol: sp.S.Zero for axis in matrix.axes}
    for row, _, value, loops in h.score.restricted(matrix.axes).entries:
        if Axis(row, loops) not in matrix.axes:
            raise Unable("the score is not one formula along the chain")
        scores[row] += value
    parts = []
    for row, column, value, loops in matrix.both_halves():
        if row == axis.symbol or (axis.loops and name_of(row) == name_of(axis.symbol)):
            score = scores[column] if column in scores else substitute(column, scores)
            summed = total(value * score, [loop for loop in loops if loop.symbol not in indices_of(row)])
            parts.append(substitute(summed, dict(zip(indices_of(row), indices_of(axis.symbol), strict=True))))
    return sp.Add(*parts)


def _plainest(h: HLikelihood, expr: sp.Expr) -> sp.Expr:
    gathered = in_own_indices(gather(expr), h.model)
    return sp.S.Zero if is_zero(gathered) else min(shortest(gathered), shortest(expr), key=size)


def _explained(h: HLikelihood, found: Expansion) -> list[Step]:
    x, by_entry = found.axis.symbol, any(axis.loops for axis in h.axes)
    leading, rest = (applied(name, x, brackets="[]") if by_entry else scripted(name, x) for name in "ZR")
    steps = [Step(say("For ", x, " the leading term is"), phrase(leading, " = ", found.leading))]
    if found.remainder == 0:
        return [*steps, Step(say("It is the whole error, so ", rest, " is exactly 0."))]
    with suppress(Unable):
        rule = growth(h.model)
        if not depends_on(found.remainder, rule.size, *rule.fractions):
            verdict = " does not vanish: it" if is_not_zero(found.remainder) else ""
            return [*steps, Step(say(as_data_grow(h.model), ", ", rest, verdict, " stays as it is."))]
        limit = limit_of(h, found.remainder)
        if is_zero(limit.value):
            return [*steps, Step(say(as_data_grow(h.model), ", ", rest, " vanishes", say_when(limit.condition), "."))]
        verdict = " does not vanish: it" if is_not_zero(limit.value) else ""
        steps.append(Step(say(as_data_grow(h.model), ", ", rest, verdict, " tends to ", limit.described(), ".")))
        steps.append(Step(say(leading, " tends to ", limit_of(h, found.leading).described(), ".")))
    return steps
