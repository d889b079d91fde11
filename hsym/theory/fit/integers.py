"""Parameters that are whole numbers, such as the size of a binomial law.

They are first fitted as real numbers. A hill climb over the integers then refits the others at each step.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from itertools import product

import sympy as sp

from hsym.errors import InputError
from hsym.language.assignments import require_within_bounds
from hsym.language.prose import joined, say
from hsym.model.model import Model
from hsym.model.values import Values
from hsym.theory.fit.answer import Maximum, MethodFit

_MAX_STEPS = 30
_MAX_INTEGERS = 3


def round_integer_parameters(
    relaxed: MethodFit, integers: Sequence[sp.Symbol], model: Model, fit_holding: Callable[[Values], MethodFit]
) -> MethodFit:
    """Return the fit at the whole values of `integers` near those in `relaxed` that no neighbour improves on."""
    names = [x.name for x in integers]
    stop = joined(say(x, f" = {relaxed.estimates[x.name]:.7g}".replace("inf", "∞")) for x in integers)
    reason = say("The search over whole numbers did not converge. Over real numbers it stopped at ", stop, ".")
    failure = MethodFit(relaxed.method, Maximum.NONE, (reason,))
    if len(names) > _MAX_INTEGERS or not all(math.isfinite(relaxed.estimates[name]) for name in names):
        return failure

    @cache
    def fit_at(point: tuple[int, ...]) -> MethodFit:
        held = dict(zip(names, map(sp.Integer, point), strict=True))
        try:
            require_within_bounds(model, held, "the estimate")
        except InputError:
            return failure
        return fit_holding(Values(held))

    def get_loglik(point: tuple[int, ...]) -> float:
        loglik = fit_at(point).loglik
        return -math.inf if loglik is None else loglik

    point = tuple(round(relaxed.estimates[name]) for name in names)
    for _ in range(_MAX_STEPS):
        best = max(product(*((k, k - 1, k + 1) for k in point)), key=get_loglik)
        if best == point:
            break
        point = best
    else:
        return failure
    if not (fit := fit_at(point)).found:
        return failure
    estimates = {**fit.estimates, **dict(zip(names, map(float, point), strict=True))}
    note = say("The search in ", joined(integers), " was over whole numbers, which the standard errors take as known.")
    return replace(
        fit,
        maximum=Maximum.LOCAL if fit.maximum is Maximum.GLOBAL else fit.maximum,
        notes=(note, *fit.notes),
        estimates={name: estimates.get(name, math.nan) for name in relaxed.estimates},
        standard_errors={name: fit.standard_errors.get(name, math.nan) for name in relaxed.estimates},
        other_maxima=(),
    )
