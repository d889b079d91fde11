"""Checks of `derive` and of exported code at fixed parameters."""

import numpy as np
from scipy.linalg import block_diag

from tests.generated.claims import Claim, NoAnswerError, Outcome, compare_values, decide_claim, format_array
from tests.generated.numerics import Estimate
from tests.generated.public_api import call_function, call_verb, derive_quantity, require_field


def compare_derivative(name, actual, reference, latents, order):
    """Return the Claim that `actual` is the derivative of h of `order` 0, 1 or 2, at `latents`."""
    if order == 0:
        return compare_values(name, actual, Estimate(reference.case.compute_h(reference.theta, latents)[0], 0))
    steps, *derivatives = reference.differentiate_h(latents)
    expected, actual = derivatives[order - 1], np.asarray(actual, dtype=float)
    if actual.size == expected.value.size:
        actual = actual.reshape(expected.value.shape) * (steps if order == 1 else np.outer(steps, steps))
    return compare_values(name, actual, expected, 1e-5, 1 + np.abs(expected.value).max() / 10)


def check_derivative(reference, quantity):
    """`at` gives one value to all elements of an unobservable. Exported code is checked at distinct values."""
    layer, at, latents = reference.layer, dict(reference.parameters), []
    for index, (name, size) in enumerate(layer.latent_sizes.items()):
        at[name] = reference.case.spec.seed % 2
        if not layer.is_discrete:
            at[name] = reference.to_stated_latents([0.4 - 0.7 * index]).item()
        latents += [at[name]] * size
    result = derive_quantity(reference.case, quantity, at)
    if result.status == "proved" and result.number is None and not str(result.reason):
        raise NoAnswerError(Outcome.DISAGREES, f"{result.value} has no value though every name of the model has one")
    number = require_field(result, "number")
    order = ("h", "score", "hessian").index(quantity)
    yield compare_derivative(quantity, number, reference, np.array(latents, dtype=float), order)


def check_export(reference, _):
    case, layer, rng = reference.case, reference.layer, reference.create_generator(3)
    namespace = {}
    call_function(exec, call_verb("export", case.text, "numpy"), namespace)
    data = case.build_table() | layer.sizes
    if layer.is_discrete:
        latents = data["z"] = rng.integers(2, size=reference.latent_count).astype(float)
    else:
        latents = reference.to_stated_latents(rng.uniform(-0.8, 0.8, reference.latent_count))[0]
    arguments = (reference.stated_parameters[0], latents[:0] if layer.is_discrete else latents, data)
    h, score, (parameter_block, cross_block, latent_blocks) = (
        call_function(namespace[name], *arguments) for name in ("h", "score", "hessian")
    )
    hessian = parameter_block
    if np.size(cross_block):
        hessian = np.block([[parameter_block, cross_block], [cross_block.T, block_diag(*latent_blocks)]])
    yield compare_derivative("export h", h, reference, latents, 0)
    yield compare_derivative("export score", np.concatenate(score), reference, latents, 1)
    yield compare_derivative("export hessian", hessian, reference, latents, 2)


def check_information(reference, quantity):
    number = require_field(derive_quantity(reference.case, quantity, reference.parameters), "number")
    steps = reference.stated_parameters[1]
    actual = np.reshape(number, (len(steps), len(steps))) * np.outer(steps, steps)
    yield compare_values(quantity, actual, reference.compute_information(), 1e-5)


def check_marginal(reference, quantity):
    number = require_field(derive_quantity(reference.case, quantity, reference.parameters), "number")
    yield compare_values(quantity, number, reference.estimate_loglik(reference.case.point), 2e-6)


def derive_mode(reference):
    number = require_field(derive_quantity(reference.case, "mode", reference.parameters), "number")
    if missing := reference.layer.latent_sizes.keys() - number.keys():
        raise NoAnswerError(Outcome.UNANSWERED, f"the mode has no value for {sorted(missing)}")
    return np.concatenate([np.ravel(number[name]) for name in reference.layer.latent_sizes]).astype(float)


def check_mode(reference, quantity):
    """Compare the values of h, so that either of two tied modes agrees."""
    actual, (expected, converged) = derive_mode(reference), reference.mode
    actual_h, expected_h = reference.case.compute_h(reference.theta, np.array([actual, expected]))
    detail = f"h = {actual_h} at hsym's {format_array(actual)}, and {expected_h} at {format_array(expected)}"
    if converged or actual_h < expected_h - 1e-6:
        yield decide_claim(quantity, actual_h >= expected_h - 1e-7 * (1 + abs(expected_h)), detail)
    else:
        yield Claim(quantity, Outcome.UNCHECKED, detail)


def check_profile(reference, quantity):
    """Check `profile` or `aphl`. On a mismatch, hsym's mode replaces the reference's if h is higher there."""
    case = reference.case
    number = require_field(derive_quantity(case, quantity, reference.parameters), "number")

    def compare_at_mode(mode, converged):
        if not converged:
            return Claim(quantity, Outcome.UNCHECKED, "the search for the mode did not converge")
        if quantity == "aphl":
            return compare_values(quantity, number, reference.estimate_adjusted_profile(mode), 2e-5)
        return compare_values(quantity, number, Estimate(case.compute_h(reference.theta, mode)[0], 0))

    claim = compare_at_mode(*reference.mode)
    if claim.outcome is Outcome.DISAGREES:
        mode = derive_mode(reference)
        actual_h, expected_h = case.compute_h(reference.theta, np.array([mode, reference.mode[0]]))
        if actual_h > expected_h - 1e-9:
            claim = compare_at_mode(mode, True)
    yield claim
