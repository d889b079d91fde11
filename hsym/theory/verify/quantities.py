"""For each quantity of a derivation: what the numeric side computes in its place, and how near the two must be."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import sympy as sp

from hsym.errors import Unable
from hsym.model.model import name_of
from hsym.model.values import Values
from hsym.numeric.grids import Array
from hsym.numeric.likelihood import Likelihood
from hsym.numeric.moments import Simulated, covariance_of, mean_of
from hsym.symbolic.blocks import Blocks
from hsym.theory.hlikelihood import HLikelihood
from hsym.theory.laplace import fixed_effects
from hsym.theory.results import Estimator, Result, Status
from hsym.theory.verify.estimators import claimed_point
from hsym.theory.verify.maxima import place_numbers
from hsym.theory.verify.outcomes import Outcome, against_simulation, close, compared
from hsym.theory.verify.trials import Trial

Results = Mapping[str, Result]
_ERROR_REPLICATIONS = 2**14
_HESSIAN_CELLS, _CELLS_AT_ONCE = 2**22, 2**19


class Rule(NamedTuple):
    method: str
    test: Callable[[Trial, Array, Results], Outcome]
    """Of the claimed numbers. The results are for the quantities that it needs, which are checked as well."""
    needs: tuple[str, ...] = ()
    passes: int = 2


def _computed(method: str, compute: Callable[[Trial, Results], Array], tolerance: float, *needs: str) -> Rule:
    def test(trial: Trial, claimed: Array, results: Results) -> Outcome:
        return close(claimed, compute(trial, results), tolerance)

    return Rule(method, test, needs, passes=1 if "quadrature" in method else 2)


def _estimate(trial: Trial, results: Results, name: str) -> Array:
    result = results[name]
    if isinstance(result, Estimator):
        if trial.is_given and result.number:
            return place_numbers(trial.likelihood, trial.z, result.number)
        if result.status is Status.PROVED and trial.meets(result):
            return claimed_point(trial, result)[0]
    raise Unable(f"there is no {name} at this point")


def _profile(trial: Trial, results: Results) -> Array:
    """The claimed mode is one more candidate, since h at any point is a lower bound."""
    value = trial.likelihood.h_inside(trial.highest_mode)
    with suppress(Unable):
        value = np.fmax(value, trial.likelihood.h_inside(_estimate(trial, results, "mode")))
    return value if np.isfinite(value) else np.array(np.nan)


def _laplace(trial: Trial, order: int = 1) -> Array:
    return trial.likelihood.laplace(trial.mode, trial.likelihood.unobservables, order)


def _restricted(trial: Trial, _: Results) -> Array:
    likelihood = trial.likelihood
    h = HLikelihood(trial.model)
    free = [h.parameters.index(axis) for axis in fixed_effects(h)] + likelihood.unobservables
    return likelihood.laplace(likelihood.maximise_jointly(trial.highest_mode, free), free)


def _observed_information(trial: Trial, results: Results) -> Array:
    return -trial.likelihood.derivatives(_estimate(trial, results, "mhle")).hessian


def simulate_information(trial: Trial) -> Simulated:
    small = trial.likelihood
    colour_count = len(small.get_colouring(small.smooth).masks)
    cost = max(colour_count**2 * small.row_count, len(small.smooth) ** 2)
    cost *= 20 if sp.Tuple(*small.terms).has(sp.Integral, sp.Sum) else 1
    if cost > _HESSIAN_CELLS // 256:
        raise Unable("the model is too large for a simulated Hessian")
    replications = min(2**14, 2 ** (_HESSIAN_CELLS // cost).bit_length() // 2)
    draws = trial.replicated(replications)
    parts = np.array_split(np.arange(replications), -(-replications * cost // _CELLS_AT_ONCE))
    return mean_of(-np.concatenate([_hessians(small, draws.replications(part)) for part in parts]))


def _information(trial: Trial, claimed: Array, _: Results) -> Outcome:
    found = simulate_information(trial)
    return against_simulation(claimed, found._replace(doubt=found.doubt + 1e-4 * _units(found).max()), _units(found))


def _hessians(small: Likelihood, draws: Values) -> Array:
    likelihood = small.with_data(draws)
    z = likelihood.point(draws)
    steps, moves = likelihood.find_steps(z, likelihood.smooth) / 10, np.zeros(z.shape)
    moves[:, likelihood.smooth] = steps
    # Derivatives are pointwise, and at most one of three neighbouring differences straddles a kink.
    shifts = (-3, 0, 3) if small.has_kinks(small.smooth) else (0,)
    hessians = [likelihood.differentiate(z + k * moves, steps).hessian for k in shifts]
    return np.sort(hessians, axis=0)[len(shifts) // 2]


def _units(matrix: Simulated) -> Array:
    roots = np.sqrt(np.abs(np.diag(matrix.value)))
    return np.maximum(np.outer(roots, roots), 1e-2 * roots.max() ** 2 + 1e-4)


def _inverse(trial: Trial, claimed: Array, results: Results) -> Outcome:
    information = trial.number(results["information"])
    units = np.sqrt(np.outer(*[np.where(information.diagonal() == 0, 1, np.abs(information.diagonal()))] * 2))
    if not np.isfinite(information).all() or np.linalg.cond(information / units) > 1e9:
        raise Unable("the information is nearly singular at this point")
    inverse = np.linalg.inv(information / units)
    return compared(claimed, inverse / units, 1e-6 * np.abs(inverse).max() / units)


def _rows(likelihood: Likelihood, result: Result, size: int) -> list[int]:
    """The positions that a vector or matrix is about: all, or the unobservables only."""
    if isinstance(result.value, Blocks):
        names = {name_of(x) for x, _ in result.value.axes}
        return [k for k, x in enumerate(likelihood.coordinates) if name_of(x) in names]
    return list(range(len(likelihood.elements)))[-size:]


def _estimator_of(likelihood: Likelihood, rows: list[int], results: Results) -> str:
    return "mhle" if len(rows) == len(likelihood.elements) and results["mhle"].status is Status.PROVED else "mode"


def _remainder(trial: Trial, claimed: Array, results: Results) -> Outcome:
    likelihood = trial.likelihood
    rows = _rows(likelihood, results["remainder"], claimed.size)
    estimate = _estimate(trial, results, _estimator_of(likelihood, rows, results))
    error = (likelihood.on_scales(estimate) - likelihood.on_scales(trial.z))[rows]
    information = trial.number(results["information"])[np.ix_(rows, rows)]
    if np.linalg.cond(information) > 1e6:
        raise Unable("the information is nearly singular at this point")
    return close(claimed, error - np.linalg.solve(information, trial.derivatives.gradient[rows]), 1e-5)


def simulate_errors(trial: Trial, results: Results, claimed: Array | None) -> Simulated:
    """Return the covariance matrix of the errors, or their variances if `claimed` has that shape."""
    likelihood = trial.likelihood
    row_count = len(likelihood.elements) if claimed is None else len(claimed)
    if max(row_count**2, likelihood.row_count) > 400:
        raise Unable("the model is too large for simulated errors")
    draws, rows = trial.replicated(_ERROR_REPLICATIONS), _rows(likelihood, results["error_variance"], row_count)
    estimates = trial.estimates(results[_estimator_of(likelihood, rows, results)], draws, scaled=True)
    truth = likelihood.on_scales(likelihood.point(draws))
    errors = np.stack([estimates[k] - truth[:, k] for k in rows], axis=-1)
    if claimed is not None and claimed.size == len(rows):
        return covariance_of(errors, errors)
    return covariance_of(errors[:, :, None], errors[:, None, :])


def _error_variance(trial: Trial, claimed: Array, results: Results) -> Outcome:
    found = simulate_errors(trial, results, claimed)
    return against_simulation(claimed, found, _units(found) if found.value.ndim == 2 else 0.0)


_DIFFERENCES = "differences of the raw log densities"
_NEWTON = "Newton's method and differences"
RULES: Mapping[str, Rule] = {
    "h": _computed("raw log densities and Jacobians", lambda trial, _: trial.likelihood.h(trial.z), 1e-7),
    "score": _computed(_DIFFERENCES, lambda trial, _: trial.derivatives.gradient, 1e-5),
    "hessian": _computed(_DIFFERENCES, lambda trial, _: trial.derivatives.hessian, 1e-4),
    "observed_information": _computed(_DIFFERENCES, _observed_information, 1e-4, "mhle"),
    "information": Rule("simulated mean of differenced Hessians", _information, passes=1),
    "inverse_information": Rule("numeric inverse of the information", _inverse, ("information",)),
    "marginal": _computed("quadrature", lambda trial, _: trial.marginal, 1e-6),
    "profile": _computed("Newton's method", _profile, 1e-6, "mode"),
    "gap": _computed("Newton's method and quadrature", lambda t, r: _profile(t, r) - t.marginal, 1e-5, "mode"),
    "aphl": _computed(_NEWTON, lambda trial, _: _laplace(trial), 1e-5),
    "aphl2": _computed(_NEWTON, lambda trial, _: _laplace(trial, 2), 1e-4),
    "laplace_error": _computed(f"{_NEWTON}, and quadrature", lambda trial, _: _laplace(trial) - trial.marginal, 1e-4),
    "reml": _computed(_NEWTON, _restricted, 1e-5),
    "remainder": Rule("error less inverse information times score", _remainder, ("mhle", "mode", "information")),
    "error_variance": Rule("simulated errors", _error_variance, ("mhle", "mode"), passes=1),
}
