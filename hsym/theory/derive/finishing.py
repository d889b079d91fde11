"""From a raw quantity to the result that is handed out: written for a reader, and with its value."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any, TypeVar

import sympy as sp

from hsym.errors import InputError, Unable, describe_internal_error
from hsym.language.prose import Prose, joined, say
from hsym.model.model import name_of
from hsym.symbolic.blocks import Blocks
from hsym.theory.derive.numbers import LIKELIHOODS
from hsym.theory.derive.presentation import presented
from hsym.theory.derive.quantities import Quantities, sentence
from hsym.theory.estimators import estimate_of
from hsym.theory.laplace import fixed_effects
from hsym.theory.results import Estimator, Result, Status
from hsym.theory.well_formed import require_well_formed_result

AnyResult = TypeVar("AnyResult", bound=Result)
_AT_THE_MODE = ("profile", "gap", "aphl", "aphl2", "laplace_error")
_CONDITION_FAILS = say("The condition fails at these values, so what is stated under it does not apply.")
_AT_HIGHER_MAXIMUM = say("The formula is for a local maximum. The numbers are for a higher one that the search found.")


def finished(work: Quantities, name: str) -> Result:
    try:
        return _finished(work, name)
    except InputError:
        raise
    except Unable as error:
        return Result(status=Status.UNDECIDED, reason=sentence(error, ""))
    except Exception as error:  # A defect in one quantity must not discard the others.
        return Result(status=Status.INTERNAL_ERROR, reason=say(describe_internal_error(error)))


def _finished(work: Quantities, name: str) -> Result:
    result = work.raw(name)
    if work.raw("h").value is None:
        return result
    h = work.likelihood
    result = presented(result, h.glossary, term_by_term=name in ("score", "hessian"))
    require_well_formed_result(result, work.model, (name_of(estimate_of(h, x)) for x, _ in h.axes))
    try:
        result = _with_number(work, name, result) if work.values.scalars or work.values.columns else result
    except Unable as error:
        result = _add_reason(result, sentence(error, "No value: "))
    finite = isinstance(result.value, Blocks) and result.value.is_finite
    return replace(result, value=result.value.typical()) if finite else result


def _with_number(work: Quantities, name: str, result: Result) -> Result:
    """Return `result` with its value: from the formula where its condition holds, and otherwise numerically."""
    numbers = work.numbers
    if (violated := numbers.find_violation(_list_ignored_names(work, name))) is not None:
        reason = say("No value: the model needs ", violated, ", which these values violate.")
        return replace(_add_reason(result, reason), number=None, steps=())
    if isinstance(result, Estimator):
        return _with_estimates(work, name, result)
    if name == "observed_information" and work.is_mhle_local:
        mhle = finished(work, "mhle")
        if isinstance(mhle, Estimator) and mhle.is_numeric:
            return replace(_add_reason(result, _AT_HIGHER_MAXIMUM), number=numbers.observed_information())
    fails = numbers.holds(result.condition, result.where) is False
    if result.status is Status.NOT_APPLICABLE or (result.status is Status.DOES_NOT_EXIST and not fails):
        return result
    number, failure_reason = (None, _CONDITION_FAILS) if fails else _evaluate_formula(work, name, result)
    number = result.number if number is None else number
    if number is None and numbers.is_complete and (result.status is not Status.PROVED or failure_reason):
        try:
            number = _without_formula(work, name)
            if number is not None and name in _AT_THE_MODE:
                result = _add_reason(result, numbers.other_modes)
        except Unable as error:
            failure_reason = joined(filter(None, (failure_reason, sentence(error, "No value: "))), " ")
    number = None if _has_nan(number) else number
    if fails:
        source = None if number is None else say("The value was found numerically.")
        return replace(
            _add_reason(result, joined(filter(None, (failure_reason, source)), " ")), number=number, steps=()
        )
    return replace(_add_reason(result, failure_reason) if number is None else result, number=number)


def _evaluate_formula(work: Quantities, name: str, result: Result) -> tuple[Any, Prose]:
    """Return the value of the formula, or None with the reason if there is one to give."""
    numbers = work.numbers
    if result.number is not None and not (result.status is Status.PROVED and result.value.is_finite):
        return None, say()
    is_likelihood = name in LIKELIHOODS and result.value is not None
    has_fallback = is_likelihood and numbers.is_complete and numbers.has_parameters
    if has_fallback and any(part.function.has(sp.Integral) for part in result.value.atoms(sp.Integral)):
        return None, say()  # The quadrature of `fit` is far quicker on nested integrals.
    try:
        number = numbers.of(result)
    except Unable as error:
        return None, sentence(error, "The formula gave no value: ")
    if _has_nan(number):
        return None, say("The formula is undefined at these values.")
    may_cancel = result.status is Status.PROVED and (is_likelihood or name == "inverse_information")
    if number is not None and may_cancel and not numbers.is_stable(result, number):
        return None, say("The formula's value is lost to rounding in these data. Centre them.")
    return number, say()


def _list_ignored_names(work: Quantities, name: str) -> list[sp.Expr]:
    """Return the names whose given values the quantity does not use, since it maximises or averages over them."""
    h = work.likelihood
    if name in ("h", "score", "hessian"):
        return []
    ignored = [x for x, _ in h.unobservables]
    if name in ("mhle", "mle", "observed_information"):
        return ignored + [x for x, _ in h.parameters if x not in work.held]
    if name == "reml":
        return ignored + [x for x, _ in fixed_effects(h)]
    if name in ("information", "inverse_information", "error_variance", "bias"):
        return ignored + [x for law in work.model.observed for x in law.variables]
    return ignored


def _has_nan(number: Any) -> bool:
    if isinstance(number, dict):
        return _has_nan(list(number.values()))
    return any(map(_has_nan, number)) if isinstance(number, list) else number is not None and math.isnan(number)


def _add_reason(result: AnyResult, reason: Prose) -> AnyResult:
    return replace(result, reason=joined(filter(None, (result.reason, reason)), " "))


def _without_formula(work: Quantities, name: str) -> Any:
    numbers = work.numbers
    if name == "observed_information":
        if not numbers.has_sought_mhle:
            finished(work, "mhle")
        return numbers.observed_information()
    if name == "reml":
        return numbers.restricted([x for x, _ in fixed_effects(work.likelihood)])
    return numbers.without_formula(name) if numbers.has_parameters else None


def _with_estimates(work: Quantities, name: str, estimator: Estimator) -> Estimator:
    """Return the closed form where the algebra settles the maximum for these values, and else the numeric estimates."""
    numbers = work.numbers
    if name == "mode" and work.is_gaussian_chain and numbers.is_complete and numbers.has_parameters:
        # The formula's powers overflow and cancel in floats, and it takes quadratic time.
        return replace(estimator, number=numbers.mode())
    closed_form = numbers.of_estimator(estimator)
    is_met = numbers.holds(closed_form.condition, closed_form.where)
    is_defined = not _has_nan(list((closed_form.number or {}).values()))
    applies = is_met and is_defined and closed_form.status is not Status.NO_CLOSED_FORM
    # Where h is unbounded there is no global maximum to search for.
    is_settled = applies and (closed_form.maximum != "local" or bool(closed_form.unbounded))
    if is_settled or not numbers.is_complete or (name == "mode" and not numbers.has_parameters):
        return closed_form
    if not applies:
        closed_form = replace(closed_form, number=None, maximum=None)
    if is_met is False:
        closed_form = replace(closed_form, reason=_CONDITION_FAILS)
        closed_form = closed_form if name == "mode" else work.mention_held(closed_form)
        if closed_form.status is Status.DOES_NOT_EXIST:
            closed_form = replace(closed_form, status=Status.NO_CLOSED_FORM)
    try:
        if name == "mode":
            numeric = replace(closed_form, number=numbers.mode(), maximum=None, is_numeric=True)
            numeric = _add_reason(numeric, numbers.other_modes)
        else:
            numeric = numbers.fitted(closed_form, "ml" if name == "mle" else name, work.held)
    except Unable as error:
        return _add_reason(closed_form, sentence(error, "The numeric search gave no value: "))
    if not applies:
        return numeric
    objective = work.raw("marginal" if name == "mle" else "h").value
    if numeric.number and numbers.is_higher(objective, numeric.number, closed_form):
        return _add_reason(numeric, _AT_HIGHER_MAXIMUM)
    return closed_form
