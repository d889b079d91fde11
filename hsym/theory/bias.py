"""The bias of an estimator, and whether it is consistent."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress

import sympy as sp

from hsym.errors import Unable
from hsym.language.prose import say
from hsym.model import notation
from hsym.symbolic.algebra import is_zero, shortest
from hsym.symbolic.conditions import tidy
from hsym.symbolic.expectation import expectation, is_open
from hsym.symbolic.expectation.averages import growth
from hsym.symbolic.kernels import Closed
from hsym.symbolic.sums import substitute
from hsym.theory.hlikelihood import HLikelihood
from hsym.theory.limits import as_data_grow, is_not_zero, limit_of
from hsym.theory.results import Result, Status, Step, say_when


def estimator_bias(h: HLikelihood, estimates: Mapping[sp.Expr, sp.Expr]) -> Result:
    """The mean and the limit of each parameter's estimator. The value maps each parameter to its estimator's limit."""
    limits, steps, placeholders, conditions = {}, [], set[str](), []
    for parameter in (axis.symbol for axis in h.parameters if axis.symbol in estimates):
        estimate, truth = estimates[parameter], substitute(parameter, h.forward)
        name = notation.hat(parameter)
        with suppress(Unable):
            found = expectation(substitute(estimate, h.forward), h.model)
            steps += _on_the_mean(name, truth, found._replace(condition=tidy(found.condition, h.plain_given)))
        with suppress(Unable):
            limits[parameter] = (limit := limit_of(h, estimate)).value
            conditions.append(limit.condition)
            placeholders.update(fraction.name for fraction in growth(h.model).fractions.values())
            if limit.standard:
                placeholders.add(limit.standard.symbol.name)
            gap = limit.value - truth
            verdict = ": it is consistent." if is_zero(gap) else ": it is not consistent." if is_not_zero(gap) else "."
            text = say(as_data_grow(h.model), ", ", name, " tends to ", limit.described(), verdict)
            steps.append(Step(text))
    if not steps:
        return Result(status=Status.NO_CLOSED_FORM, reason=say("The estimators have no closed mean or limit."))
    return Result(
        limits or None, condition=sp.And(*conditions), steps=tuple(steps), placeholders=frozenset(placeholders)
    )


def _on_the_mean(name: sp.Expr, truth: sp.Expr, mean: Closed) -> list[Step]:
    if mean.condition is sp.false:
        return [Step(say(name, " has no finite mean."))]
    if is_open(mean.value):
        return []
    when = say_when(mean.condition)
    if is_zero(mean.value - truth):
        return [Step(say(name, " is unbiased", when, "."))]
    return [Step(say(name, " has mean ", mean.value, when, ", so its bias is ", shortest(mean.value - truth), "."))]
