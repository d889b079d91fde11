"""Estimates from data. `docs/fit.md` gives the methods, and the way through these modules."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hsym.errors import InputError, Unable, did_you_mean
from hsym.language.prose import say
from hsym.model.model import Model
from hsym.model.values import Values
from hsym.numeric.evaluate import evaluate, is_fixed
from hsym.numeric.scales import exact
from hsym.theory.check import check
from hsym.theory.fit.answer import Fit, Maximum, MethodFit
from hsym.theory.fit.findings import findings
from hsym.theory.fit.globality import is_global
from hsym.theory.fit.integers import round_integer_parameters
from hsym.theory.fit.methods import Methods
from hsym.theory.fit.notes import MAXIMAND
from hsym.theory.verdicts import Identity, Verdict

METHODS = tuple(MAXIMAND)
_NO_VALUES = Values()


@np.errstate(all="ignore")
def fit(model: Model, methods: Sequence[str] = ("ml",), values: Values = _NO_VALUES, start: Values = _NO_VALUES) -> Fit:
    """Return the estimates of each method. Parameters in `values` are held, and `start` is one more starting point."""
    for method in methods:
        if method not in METHODS:
            hint = did_you_mean(method, METHODS) or f"The methods are {', '.join(METHODS)}."
            raise InputError(f"there is no method {method} for a fit\n{hint}")
    if not model.observed:
        raise InputError("a fit needs a model with an observed variable")
    free_names = [x.name for x in model.parameters if x.name not in values]
    for name in start.scalars.keys() - free_names:
        fix = f"The parameters that are estimated are {', '.join(free_names) or 'none'}."
        raise InputError(f"--start: {name} is not a parameter that this fit estimates\n{fix}")
    problem = Methods(model, values, start)
    if problem.held_unobservables:
        raise InputError(f"{problem.held_unobservables[0]} is an unobservable, so a fit cannot hold it at a value")
    fits = [_fit_over_integers(method, problem, model) for method in dict.fromkeys(methods)]
    identities = check(model, 2, values).identities if model.latent and any(each.found for each in fits) else ()
    return Fit(model, values, tuple(_judged(each, identities, values) for each in fits))


def _fit_over_integers(method: str, problem: Methods, model: Model) -> MethodFit:
    def fit_holding(held: Values) -> MethodFit:
        return _fit_by(method, Methods(model, problem.values | held, problem.start), model)

    relaxed = _fit_by(method, problem, model)
    integers = [x for x in model.parameters if x.is_integer and x.name not in problem.values]
    if not (integers and relaxed.found):
        return relaxed
    return round_integer_parameters(relaxed, integers, model, fit_holding)


def _fit_by(method: str, problem: Methods, model: Model) -> MethodFit:
    try:
        found = findings(method, getattr(problem, method.replace("-", "_")), problem, model)
    except Unable as reason:
        return MethodFit(method, Maximum.NONE, (say("Cannot maximise ", MAXIMAND[method], f": {reason}."),))
    return (
        replace(found, maximum=Maximum.GLOBAL)
        if found.maximum is Maximum.LOCAL and is_global(found, problem)
        else found
    )


def _judged(found: MethodFit, identities: tuple[Identity, ...], values: Values) -> MethodFit:
    """With the verdicts at its estimates. A condition that those do not settle stays as it is."""
    point = values | Values({name: exact(x) for name, x in found.estimates.items() if not np.isnan(x)})

    def settled(identity: Identity) -> Identity:
        conditions = [identity.holds_when, identity.undecided_when]
        if identity.verdict is not Verdict.CONDITIONAL or not is_fixed(conditions, point):
            return identity
        holds, is_open = evaluate(conditions, point)
        return replace(identity, verdict=Verdict.UNDECIDED if is_open else Verdict.HOLDS if holds else Verdict.FAILS)

    return replace(found, identities=tuple(map(settled, identities))) if found.found else found
