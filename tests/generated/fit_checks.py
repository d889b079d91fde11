"""Checks of `fit` and of `derive mle`, and of the invariance of a fit.

An estimate is refuted only by a counterexample: a point at which the refined reference likelihood is higher by more
than its error. A path on which the likelihood is unbounded refutes the label "global" and no other.
"""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from tests.generated.cases import Case
from tests.generated.claims import Claim, NoAnswerError, Outcome, compare_values, decide_claim, format_array
from tests.generated.numerics import Estimate
from tests.generated.public_api import call_verb, derive_quantity, require_field

LOGLIK_TOLERANCE = 1e-4


def fit_case(case, row_order=slice(None)):
    result = call_verb("fit", case.text, case.build_table(row_order)).fits[0]
    if result.maximum == "none":
        raise NoAnswerError(Outcome.UNANSWERED, "no estimate: " + " ".join(map(str, result.notes)))
    return result


@lru_cache(maxsize=1)
def get_fit(case):
    return fit_case(case)


def locate_estimates(case, estimates):
    """Return standardised coordinates. A NaN estimate claims that its parameter has no effect, so it gets 0.3."""
    point = case.to_coordinates(estimates)
    return np.where(np.isnan([estimates[name] for name in case.kinds]), 0.3, point)


def format_point(case, point):
    return ", ".join(f"{name}={value.item():.8g}" for name, value in case.to_parameters(point).items())


def find_counterexample(reference, point, loglik, label):
    """Return a description of a point that refutes the maximum `loglik` at `point`, or None."""
    case, maxima = reference.case, reference.maxima
    point = np.clip(point, -case.bounds, case.bounds)
    offsets = np.concatenate([size * np.eye(len(point)) for size in (0.003, -0.003, 0.05, -0.05)])
    neighbours = np.clip(point + offsets, -case.bounds, case.bounds)
    neighbour_values = reference.evaluate_loglik(neighbours, 2 * reference.layer.search_node_count)
    best = np.argmax(np.nan_to_num(neighbour_values, nan=-np.inf))
    candidates = [(neighbours[best], neighbour_values[best], True)]
    # The second search starts inside the range, where the gradient of a parameter on the boundary does not vanish.
    restarted = reference.search_loglik([np.where(case.bounds < 20, np.clip(point, -4, 4), point)])
    candidates += [*zip(*restarted, strict=True), *zip(*maxima, strict=True)]
    candidates = [item for item in candidates if item[1] > loglik + LOGLIK_TOLERANCE and (item[2] or label == "global")]
    for candidate, search_value, _ in sorted(candidates, key=lambda item: -item[1])[:4]:
        value, error = reference.estimate_loglik(candidate)
        is_resolved = abs(value - search_value) < 0.05 and error < 1e-3
        if is_resolved and value - 10 * error > loglik + LOGLIK_TOLERANCE:
            return f"{value:.8g} at {format_point(case, candidate)}"
    return None


def check_maximum(name, reference, estimates, label, notes):
    case = reference.case
    point = locate_estimates(case, estimates)
    loglik = reference.estimate_loglik(point)
    summary = f"{label} maximum at {dict(estimates)}, where the reference is {loglik.value:.8g} ± {loglik.error:.1e}"
    if case.is_rank_deficient and label != "boundary":
        return Claim(name, Outcome.DISAGREES, f"{summary}; b0 and b1 lie on a ridge. {notes}")
    if not loglik.error < 1e-3:
        return Claim(name, Outcome.UNCHECKED, summary)
    counterexample = find_counterexample(reference, point, loglik.value + 10 * loglik.error, label)
    return decide_claim(name, counterexample is None, f"{summary}; it is {counterexample}. {notes}")


def check_fit(reference, _):
    case = reference.case
    result = get_fit(case)
    point = locate_estimates(case, result.estimates)
    yield compare_values("fit value", result.loglik, reference.estimate_loglik(point), 5e-6)
    yield check_maximum("fit maximum", reference, result.estimates, result.maximum, " ".join(map(str, result.notes)))
    if result.maximum == "boundary":
        at_ends = {name for name, value in zip(case.kinds, point, strict=True) if not abs(value) < 12}
        declared = {name.removeprefix("log") for name in result.on_boundary}
        detail = f"on_boundary is {result.on_boundary} at {dict(result.estimates)}"
        yield decide_claim("fit boundary", bool(declared) and declared <= at_ends, detail)
    elif case.family.is_smooth:
        expected = reference.estimate_standard_errors(point)
        actual = [result.standard_errors.get(name, np.nan) for name in case.kinds]
        if np.isnan(actual).any():
            yield Claim("fit standard errors", Outcome.UNANSWERED, format_array(actual))
        else:
            yield compare_values("fit standard errors", actual, expected, 1e-3, expected.value)


def check_mle(reference, quantity):
    result = derive_quantity(reference.case, quantity)
    estimates = require_field(result, "number")
    if missing := reference.case.kinds.keys() - estimates.keys():
        raise NoAnswerError(Outcome.UNANSWERED, f"the estimate has no value for {sorted(missing)}")
    yield check_maximum(quantity, reference, estimates, result.maximum, str(result.reason))


def check_invariance(reference, invariance):
    """Refit with shuffled rows, in unit 1, or with the effect neither centred nor standardised."""
    case, spec = reference.case, reference.case.spec
    original, log_jacobian = get_fit(case), 0
    if invariance == "row order":
        variant = fit_case(case, reference.create_generator(4).permutation(case.row_count))
    elif invariance == "centring":
        variant = fit_case(Case(replace(spec, transform="none")))
    else:
        variant = fit_case(Case(replace(spec, x_unit=1, x_shift=0, y_unit=1, y_shift=0)))
        log_jacobian = case.events.sum() * np.log(spec.y_unit)
    expected = Estimate(variant.loglik - log_jacobian, 0)
    yield compare_values(invariance, original.loglik, expected, LOGLIK_TOLERANCE, 1)
