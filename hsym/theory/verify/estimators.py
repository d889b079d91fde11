"""Claimed maxima: no point nearby, or for a global one anywhere, may be higher; and claimed estimating equations."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

import numpy as np
import sympy as sp

from hsym.errors import Unable
from hsym.model.model import name_of
from hsym.model.values import Values
from hsym.numeric import differences
from hsym.numeric.evaluate import evaluate, vectorised
from hsym.numeric.grids import Array
from hsym.numeric.points import sample_points
from hsym.numeric.scales import with_scales
from hsym.numeric.simulation import BLOCKS, simulate
from hsym.symbolic.expectation.averages import growth
from hsym.theory.results import Estimator, Result, Status
from hsym.theory.verify.maxima import Criterion, EstimateVerifier, check_mode, place_numbers
from hsym.theory.verify.outcomes import Outcome, close, compared
from hsym.theory.verify.trials import Trial

_NEAR = (1e-5, 1e-4, 1e-3, 1e-2)
_FAR = (0.1, 0.5, 0.9, 3.0)
_LARGE = sp.Integer(400)
_RANDOM_DIRECTIONS = 64


def claimed_point(trial: Trial, found: Estimator) -> tuple[Array, list[int]]:
    """The point, and the positions that have a formula. The others keep the trial's values."""
    estimates = trial.estimates(found, trial.with_hats(trial.z))
    z = trial.z.copy()
    z[list(estimates)] = list(estimates.values())
    is_closed = found.status is Status.PROVED
    return z, [k for k in estimates if is_closed or not np.isclose(z[k], trial.z[k], rtol=1e-11, atol=0)]


def check_formula(trial: Trial, found: Estimator, of_marginal: bool) -> Outcome:
    z, solved = claimed_point(trial, found)
    scaled = trial.estimates(found, trial.with_hats(trial.z), scaled=True)
    outcome = close(list(scaled.values()), trial.likelihood.on_scales(z)[list(scaled)], 1e-8)
    if scaled and outcome.agrees is False:
        return outcome
    if found.equations:
        outcome = _equations(trial, found, z, solved, of_marginal)
        if not (outcome.agrees and solved):
            return outcome
    is_global = found.status is Status.PROVED and found.maximum != "local"
    outcome = is_highest(trial, z, solved, of_marginal, is_global)
    if outcome.agrees and is_global and solved == trial.likelihood.unobservables:
        with suppress(Unable):
            return check_mode(trial.likelihood, z)
    return outcome


def check_numbers(trial: Trial, found: Estimator, name: str) -> Outcome:
    """Test the estimates at the user's data: that they are a maximum, and that none is higher."""
    likelihood, method = trial.likelihood, "ml" if name == "mle" else "mhle"
    z = place_numbers(likelihood, trial.z, found.number)
    named = [k for k, x in enumerate(likelihood.elements) if name_of(x) in found.number]
    estimated = [k for k in likelihood.parameters if k in named]
    is_local_formula = found.maximum == "local" and not found.is_numeric
    if found.unidentified or is_local_formula or (name != "mle" and not set(likelihood.unobservables) <= set(named)):
        return is_highest(trial, z, named, name == "mle", far=False)
    if not estimated:
        return check_mode(likelihood, z)
    verifier = EstimateVerifier(Criterion(likelihood, method), z, estimated)
    outcome = verifier.check_local_maximum()
    if outcome.agrees and name == "mhle" and likelihood.unobservables and not verifier.at_bound:
        outcome = check_mode(likelihood, z)
    is_global = found.maximum == "global" or (found.maximum == "boundary" and not found.is_numeric)
    return verifier.check_highest_maximum(is_global) if outcome.agrees else outcome


def check_limits(trial: Trial, limits: Result, mhle: Result) -> Outcome:
    """Each estimator less its claimed limit must be as near to 0 as a bias of order 1/n allows."""
    rule, share = growth(trial.model), sp.Rational(1, 3)
    sizes = {rule.size.name: _LARGE} | {size.name: _LARGE * share / (1 - share) for size in rule.fractions}
    plain = trial.fixed.only(trial.fixed.scalars) | Values(sizes)
    point = next(sample_points(trial.model, plain)) | Values(
        {share_name.name: share for share_name in rule.fractions.values()}
    )
    draws = with_scales(trial.model, simulate(trial.model, point, 4 * BLOCKS))
    estimates = vectorised([mhle.value[x] for x in limits.value], (), draws, mhle.where)()
    claimed = vectorised(list(limits.value.values()), (), draws, limits.where)()
    sample = np.stack(np.broadcast_arrays(*claimed, *estimates, np.zeros(4 * BLOCKS)), axis=-1)[:, :-1]
    claims, found = np.split(sample, 2, axis=-1)
    margin = (found - claims).std(axis=0) + 8 * (np.abs(found).mean(axis=0) + 1) / int(_LARGE)
    return compared(claims.mean(axis=0), found.mean(axis=0), margin)


def _objective(trial: Trial, of_marginal: bool) -> Callable[[Array], Array]:
    return trial.likelihood.marginal if of_marginal else trial.likelihood.h_inside


def is_highest(trial: Trial, z: Array, free: list[int], of_marginal: bool, far: bool) -> Outcome:
    if not free or not np.isfinite(z).all():
        raise Unable("the estimate is no finite point")
    if of_marginal:
        # An integral has only a limit where a variance is 0, and several may be.
        low, high = trial.likelihood.get_bounds(z)
        z = z + 1e-9 * (1 * (z <= low) - (z >= high)) * np.isin(np.arange(len(z)), free)
    objective, axes = _objective(trial, of_marginal), np.eye(len(z))[free]
    mixtures = np.random.default_rng(0).normal(size=(2 if of_marginal else _RANDOM_DIRECTIONS, len(free))) @ axes
    directions = np.concatenate([axes, -axes, mixtures, -mixtures]) * np.maximum(np.abs(z), 0.05)
    lengths = np.array((_NEAR + _FAR * far)[of_marginal :: 1 + of_marginal])
    if of_marginal and len(trial.likelihood.get_colouring(trial.likelihood.unobservables).masks) > 1:
        lengths, directions = np.array(_NEAR[-1:]) / 3, directions[: 2 * len(free)]
    moves = (lengths[:, None, None] * directions).reshape(-1, len(z))
    is_count = np.array([bool(x.is_integer) for x in trial.likelihood.elements])
    rivals = z + np.concatenate([np.where(is_count, np.round(moves), moves), axes * is_count, -(axes * is_count)])
    height, slack = objective(z[None])[0], 1e-6 if of_marginal else 1e-9
    if not np.isfinite(height):
        # On a boundary the function may have only a limit.
        height, slack = np.nan_to_num(objective(z + 1e-8 * directions), nan=-np.inf, neginf=-np.inf).max(), 1e-4
    heights = objective(rivals := np.unique(rivals, axis=0))
    if np.isnan(heights).all() or (height == -np.inf and (of_marginal or len(free) < len(z))):
        raise Unable("the numeric side found no value at the estimate")
    gain = np.nanmax(heights) - height
    if gain > slack * (1 + abs(height)) or height == -np.inf:
        return Outcome(False, f"another point is higher by {gain:.3g}")
    return Outcome(True, f"none of {len(rivals)} other points is higher than {height:.7g}")


def _equations(trial: Trial, found: Estimator, z: Array, solved: list[int], of_marginal: bool) -> Outcome:
    """By the envelope theorem a profile's slope is that of the function itself, so no equation need be solved."""
    likelihood, values = trial.likelihood, trial.with_hats(z) | trial.at(z)
    if not np.isfinite(_objective(trial, of_marginal)(z)):
        raise Unable("the formulas leave the domain at this point")
    free = likelihood.parameters if of_marginal else likelihood.smooth
    surface = likelihood.surface(z, free, likelihood.marginal if of_marginal else None)
    gradient = differences.gradient(surface.height, z[free], surface.steps(z[free]), surface.scale)
    place = {likelihood.coordinates[k]: position for position, k in enumerate(free)}
    claimed = np.full(len(free), np.nan)
    for coordinate, slope, loops in found.equations:
        parts = evaluate([slope, *getattr(coordinate, "indices", ())], values, found.where, loops)
        for value, *indices in zip(*(part if loops else [part] for part in parts), strict=True):
            position = place[coordinate.base[tuple(map(round, indices))] if indices else coordinate]
            claimed[position] = np.nan_to_num(claimed[position]) + value
    if (
        np.abs(gradient[np.isin(free, solved)]).max(initial=0) > 1e-3
        and is_highest(trial, z, solved, of_marginal, False).agrees
    ):
        raise Unable("a coordinate with a formula is on an edge, where the slope of the profile is not that of h")
    return close(claimed[~np.isnan(claimed)], gradient[~np.isnan(claimed)], 1e-4)
