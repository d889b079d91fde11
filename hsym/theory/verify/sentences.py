"""The sentences of a derivation that state a property: definiteness, canonicity, bias, and that something is absent."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.errors import Unable
from hsym.language.prose import Prose
from hsym.model.model import name_of
from hsym.numeric.moments import mean_of
from hsym.numeric.points import is_met
from hsym.theory.results import Result
from hsym.theory.verify.maxima import Criterion, check_unbounded
from hsym.theory.verify.outcomes import Outcome, against_simulation
from hsym.theory.verify.quantities import Results, simulate_errors, simulate_information
from hsym.theory.verify.trials import Trial

_GAP_RESOLUTION = 1e-6


class Sentence(NamedTuple):
    text: Prose
    method: str
    test: Callable[[Trial], Outcome]
    is_at_given_values: bool = False


def list_sentences(name: str, result: Result, results: Results) -> Iterator[Sentence]:
    for step in result.steps:
        words = str(step.text)
        conditions = [part for part in step.text.parts if isinstance(part, Boolean) and not isinstance(part, sp.Expr)]
        condition = sp.And(*conditions)
        if "positive definite" in words and name in ("information", "inverse_information"):
            expected = sp.false if "not positive definite" in words else condition
            test = partial(_check_definiteness, results["information"], expected, result)
            yield Sentence(step.text, "eigenvalues of the information", test, words.startswith("At these values"))
        elif name == "gap" and (verdicts := _read_canonical_verdicts(step.text)):
            yield Sentence(step.text, "the gap at other parameter values", partial(check_canonical, verdicts=verdicts))
        elif name == "bias" and (" is unbiased" in words or " has mean " in words):
            test = partial(_check_mean, step.text, condition, results["mhle"], result)
            yield Sentence(step.text, "simulated estimates", test)


def _balance(matrix: np.ndarray) -> np.ndarray:
    scales = np.sqrt(np.abs(matrix.diagonal()))
    return matrix / np.outer(*[np.where(scales > 0, scales, 1)] * 2)


def _check_definiteness(information: Result, condition: Boolean, own: Result, trial: Trial) -> Outcome:
    matrix = trial.number(information)
    if not np.isfinite(matrix).all():
        raise Unable("the information has no finite value at this point")
    least = np.linalg.eigvalsh(_balance(matrix))[0]
    expected = is_met(trial.model, condition, trial.values, own.where)
    return Outcome(bool(least > 1e-12) == expected, f"the least eigenvalue, with the units divided out, is {least:.3g}")


def _read_canonical_verdicts(text: Prose) -> dict[str | None, bool]:
    """Return whether the gap is said to be free of each parameter. The key None stands for all of them."""
    if "so the scale is canonical" in str(text):
        return {None: True}
    verdicts: dict[str | None, bool] = {}
    is_free = None
    for part in text.parts:
        if isinstance(part, str):
            for phrase in re.findall("is canonical for|is not canonical for|depends on|is not known", part):
                is_free = None if phrase == "is not known" else phrase == "is canonical for"
        elif isinstance(part, sp.Symbol) and is_free is not None:
            verdicts[part.name] = is_free
    return verdicts


def check_canonical(trial: Trial, verdicts: dict[str | None, bool]) -> Outcome:
    """Move each parameter on its stated scale, and see whether the profile minus the marginal moves."""
    likelihood, z = trial.likelihood, trial.highest_mode
    indices = likelihood.parameters
    steps = np.diag(np.minimum(likelihood.room(z), np.maximum(np.abs(z), 0.5))[indices])
    scale = likelihood.surface(z, indices).scale
    jacobian = (scale(z[indices] + 1e-6 * steps) - scale(z[indices] - 1e-6 * steps)) / 2e-6
    directions = np.linalg.inv(jacobian)
    directions /= np.abs(directions).max(axis=1, keepdims=True)
    # With several parameters on one scale a straight move keeps the others fixed only to first order.
    length = 0.2 if np.count_nonzero(jacobian) == len(indices) else 0.005
    points = np.tile(z, (2, len(indices), 1))
    points[..., indices] += np.multiply.outer([-length, length], directions @ steps)
    changes = np.abs(np.diff(likelihood.compute_profile(points) - likelihood.marginal(points), axis=0))[0]
    outcomes = []
    for k, change in enumerate(changes):
        name = name_of(likelihood.coordinates[k])
        if (is_free := verdicts.get(name, verdicts.get(None))) is None:
            continue
        if is_free and change > 10 * _GAP_RESOLUTION and np.isfinite(change):
            return Outcome(False, f"the gap changes by {change:.3g} with {name}")
        outcomes.append(np.isfinite(change) and (is_free or change > _GAP_RESOLUTION))
    return Outcome(True if all(outcomes) else None, "the gap changes by " + ", ".join(f"{x:.2g}" for x in changes))


def _check_mean(text: Prose, condition: Boolean, mhle: Result, own: Result, trial: Trial) -> Outcome:
    if not is_met(trial.model, condition, trial.values, own.where):
        raise Unable("the condition of the mean is not met at this point")
    estimate, *formulas = (part for part in text.parts if isinstance(part, sp.Expr))
    likelihood = trial.likelihood
    k = next(k for k in likelihood.parameters if f"{likelihood.coordinates[k]}hat" == name_of(estimate))
    sample = trial.estimates(mhle, trial.replicated(2**14), scaled=True)[k]
    claimed = trial.number(Result(formulas[0], where=own.where)) if formulas else likelihood.on_scales(trial.z)[k]
    return against_simulation(claimed, mean_of(sample), sample.std())


def check_h_unbounded(trial: Trial) -> Outcome:
    return check_unbounded(Criterion(trial.likelihood, "mhle"), trial.z, trial.likelihood.parameters)


def check_absence(name: str, results: Results, trial: Trial) -> Outcome:
    """Test the claim that the quantity `name` does not exist."""
    likelihood = trial.likelihood
    if name in ("information", "error_variance"):
        simulated = simulate_information(trial) if name == "information" else simulate_errors(trial, results, None)
        if np.isinf(simulated.doubt).any() or (simulated.doubt > np.abs(simulated.value) / 2).diagonal().any():
            return Outcome(True, "a few draws carry the simulated mean")
        return Outcome(None, "the simulation shows no divergence, which a slow one need not")
    if name in ("inverse_information", "remainder"):
        if results["information"].value is None:
            return check_absence("information", results, trial)
        least = np.abs(np.linalg.eigvalsh(_balance(trial.number(results["information"])))).min()
        return Outcome(bool(least < 1e-9), f"the eigenvalue of the information that is nearest to 0 is {least:.2g}")
    if name in ("mle", "mhle", "observed_information", "bias"):
        free = likelihood.smooth if name != "mle" or not likelihood.unobservables else None
        point = trial.find_marginal_maximum() if free is None else trial.find_stationary_maximum(free)
    else:
        point = trial.mode
    if np.isfinite(point).all():
        return Outcome(False, "Newton's method converged to an interior maximum")
    return Outcome(True, "Newton's method found no interior maximum")
