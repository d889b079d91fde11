"""A fit, set against the model's raw densities: by other quadrature, and with differences in place of derivatives."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache, cached_property

import numpy as np
import sympy as sp

from hsym.language.prose import say
from hsym.model.values import Values
from hsym.numeric import differences
from hsym.numeric.grids import Array
from hsym.numeric.likelihood import Likelihood
from hsym.numeric.scales import exact
from hsym.numeric.simulation import BLOCKS, simulate
from hsym.theory.fit.answer import Fit, Maximum, MethodFit
from hsym.theory.fit.mean_parameters import mean_parameters
from hsym.theory.fit.notes import MAXIMAND
from hsym.theory.results import NumericCheck
from hsym.theory.verdicts import Verdict
from hsym.theory.verify.identities import claim_of, redecided
from hsym.theory.verify.maxima import (
    STATIONARITY_TOLERANCE,
    Criterion,
    EstimateVerifier,
    check_mode,
    check_unbounded,
    flatten,
    place_numbers,
)
from hsym.theory.verify.outcomes import Outcome, checked, compared

_METHOD = "quadrature and differences on the densities as written"
_ERROR_TOLERANCE = 0.01
_MAX_PREDICTION_ERRORS = 200
_SIMULATED_TERMS = 40_000


@np.errstate(all="ignore")
def verify_fit(answer: Fit) -> tuple[NumericCheck, ...]:
    get_likelihood = cache(lambda: Likelihood(answer.model, answer.values))
    checks = [check for fit in answer.fits for check in _FitVerifier(answer, fit, get_likelihood).list_checks()]
    return (*checks, *_check_identities(answer))


def _check_identities(answer: Fit) -> Iterator[NumericCheck]:
    """Methods with the same verdicts share one check, at the estimates of the first of them."""
    by_verdicts: dict[tuple, list[MethodFit]] = {}
    for fit in (fit for fit in answer.fits if fit.identities):
        by_verdicts.setdefault(tuple(each.verdict for each in fit.identities), []).append(fit)
    settings = answer.values.only(
        item.name for item in answer.model.fixed if item.role != "size" and item.symbol.is_Symbol
    )
    for fits in by_verdicts.values():
        interior = {name: x for name, x in fits[0].estimates.items() if name not in fits[0].on_boundary}
        point = settings | Values({name: exact(x) for name, x in interior.items() if np.isfinite(x)})
        methods, claims = ", ".join(fit.method for fit in fits), []
        for identity in (each for each in fits[0].identities if each.holds_when is not None):
            claim = claim_of(identity, say(f"{methods}: identity {identity.order}"))
            if identity.verdict in (Verdict.HOLDS, Verdict.FAILS) and not fits[0].on_boundary:
                claim = claim._replace(holds_when=sp.true if identity.verdict is Verdict.HOLDS else sp.false)
            claims += [claim] if identity.verdict is not Verdict.UNDECIDED else []
        yield from redecided(answer.model, point, claims)


class _FitVerifier:
    def __init__(self, answer: Fit, fit: MethodFit, get_likelihood: Callable[[], Likelihood]) -> None:
        self.model, self.values, self.fit, self._get_likelihood = answer.model, answer.values, fit, get_likelihood
        self.names = [x.name for x in self.model.parameters]
        self.estimated = [k for k, name in enumerate(self.names) if name not in self.values]
        self.is_root = fit.method == "lee-nelder"

    def list_checks(self) -> Iterator[NumericCheck]:
        fit, has_estimates = self.fit, self.fit.found and bool(self.estimated)
        claims = [
            (fit.found, f"the value of {MAXIMAND[fit.method]}", self._check_value),
            (has_estimates, "the estimates solve the method's equations", self._check_equations),
            (has_estimates and not self.is_root, "no other maximum is higher", self._check_highest),
            (np.isfinite(list(fit.standard_errors.values())).any(), "the standard errors", self._check_errors),
            (bool(fit.latents), "the unobservables are at the mode of h", self._check_latents),
            (
                np.isfinite(flatten(list(fit.prediction_errors.values()))).any(),
                "the prediction errors",
                self._check_prediction_errors,
            ),
            (bool(fit.other_maxima), "the values at the other maxima", self._check_other_maxima),
            (fit.unbounded, "h is unbounded", self._check_unbounded),
        ]
        for is_claimed, claim, test in claims:
            if is_claimed:
                yield checked(say(f"{fit.method}: {claim}"), _METHOD, self.model, [(Values(), test)])

    @property
    def likelihood(self) -> Likelihood:
        return self._get_likelihood()

    @cached_property
    def claimed(self) -> Array:
        numbers = {**self.fit.estimates, **self.fit.latents}
        return place_numbers(self.likelihood, self.likelihood.point(self.values), numbers)

    @cached_property
    def means(self) -> list[int]:
        """The parameters that the adjusted profile of Lee and Nelder eliminates."""
        means = mean_parameters(self.model) if self.is_root else ()
        return [k for k in self.estimated if self.model.parameters[k] in means]

    @cached_property
    def verifier(self) -> EstimateVerifier:
        pinned = [k for k in self.estimated if self.names[k] in self.fit.on_boundary]
        criterion = Criterion(self.likelihood, self.fit.method, self.means)
        return EstimateVerifier(criterion, self.claimed, self.estimated, pinned)

    def _check_value(self) -> Outcome:
        value = self.verifier.value
        return compared(
            self.fit.loglik, value, 1e-5 * max(1, min(abs(value), 100)) + self.verifier.uncertainty + 1e-7 * abs(value)
        )

    def _check_highest(self) -> Outcome:
        return self.verifier.check_highest_maximum(self.fit.maximum is Maximum.GLOBAL)

    def _check_other_maxima(self) -> Outcome:
        for other in self.fit.other_maxima:
            z = place_numbers(self.likelihood, self.claimed, other.estimates)
            verifier = EstimateVerifier(self.verifier.criterion, z, self.estimated)
            outcome = compared(other.loglik, verifier.value, 1e-3 + verifier.uncertainty)
            if not outcome.agrees:
                break
        return outcome

    def _check_unbounded(self) -> Outcome:
        z = self.verifier.limit[0]
        return check_unbounded(Criterion(self.likelihood, "mhle"), z, self.estimated)

    def _check_equations(self) -> Outcome:
        if not self.is_root or not self.verifier.criterion.eliminated:
            return self.verifier.check_local_maximum()
        distances = np.zeros(len(self.names))
        distances[self.dispersions] = self._solve_root_step()
        distances[self.means] = (self.joint_mode - self.verifier.mode)[self.means]
        distances = (distances / np.sqrt(self.covariance.diagonal()))[self.verifier.free]
        margin = STATIONARITY_TOLERANCE + 30 * self.verifier.uncertainty
        return compared(np.zeros(len(distances) + 1), [0, *distances], margin)

    @cached_property
    def dispersions(self) -> list[int]:
        return [k for k in self.verifier.free if k not in self.means]

    @cached_property
    def joint_mode(self) -> Array:
        return self.likelihood.maximise_jointly(self.verifier.mode, self.verifier.criterion.eliminated)

    @cached_property
    def dispersion_moves(self) -> Array:
        steps = 2 * self.likelihood.find_steps(self.joint_mode, self.dispersions)
        return np.equal.outer(self.dispersions, np.arange(len(self.joint_mode))) * steps[:, None]

    def _compute_held_score(self, z: Array) -> Array:
        """Return the score of Lee and Nelder at the dispersions of z, in units of `dispersion_moves`."""
        likelihood, eliminated = self.likelihood, self.verifier.criterion.eliminated
        z = likelihood.maximise_jointly(z, eliminated)
        sides = [[likelihood.laplace(z + t * move, eliminated) for t in (-0.2, 0.2)] for move in self.dispersion_moves]
        return np.diff(sides)[:, 0] / 0.4

    @cached_property
    def score_jacobian(self) -> Array:
        z, score = self.joint_mode, self._compute_held_score
        return np.array([(score(z + move) - score(z - move)) / 2 for move in self.dispersion_moves]).T

    def _solve_root_step(self) -> Array:
        if not self.dispersions:
            return np.zeros(0)
        step = np.linalg.solve(self.score_jacobian, self._compute_held_score(self.joint_mode))
        return step * self.dispersion_moves.sum(axis=1)

    @cached_property
    def covariance(self) -> Array:
        """Of all parameters, with zeros for those that are held or on a boundary."""
        covariance, free = np.zeros((len(self.names),) * 2), self.verifier.free
        eliminated = self.verifier.criterion.eliminated
        if self.is_at_corner:
            covariance[np.ix_(free, free)] = np.linalg.inv(self._simulate_score_variance())
            return covariance
        if not self.is_root or not eliminated:
            covariance[np.ix_(free, free)] = self.verifier.covariance if free else 0
            return covariance
        if self.dispersions:
            steps, symmetric = self.dispersion_moves.sum(axis=1), (self.score_jacobian + self.score_jacobian.T) / 2
            covariance[np.ix_(self.dispersions, self.dispersions)] = np.linalg.inv(-symmetric) * np.outer(steps, steps)
        information, steps, *_ = self.likelihood.factorise_information(self.joint_mode, eliminated)
        for position, k in enumerate(self.means):
            column = information.solve(1.0 * (np.arange(len(steps)) == position)) * steps * steps[position]
            covariance[k, self.means] = column[: len(self.means)]
        return covariance

    @cached_property
    def is_at_corner(self) -> bool:
        """Whether the standard errors are those of the score's variance, as the fit's notes say."""
        return any("variance of the score" in str(note) for note in self.fit.notes)

    def _simulate_score_variance(self) -> Array:
        """Return the sum over the terms of their scores' mean outer products, since those scores are uncorrelated."""
        z, free = self.verifier.mode, self.verifier.free
        fixed = self.values.only(item.name for item in self.model.fixed)
        fixed |= Values({name: exact(x) for name, x in zip(self.names, z, strict=False)})
        count = BLOCKS * max(1, _SIMULATED_TERMS // BLOCKS // self.likelihood.row_count)
        likelihood = self.likelihood.with_data(simulate(self.model, fixed, count))
        steps = self.likelihood.find_steps(z, free) / 100
        moves = np.equal.outer(free, np.arange(len(z))) * steps[:, None]
        ahead, behind = likelihood.evaluate_terms(z + np.stack([moves, -moves])[:, :, None] + np.zeros((count, 1)))[0]
        scores = (ahead - behind).reshape(len(free), -1) / (2 * steps[:, None])
        return scores @ scores.T / count

    def _differentiate_in_parameters(self, function: differences.Function) -> Array:
        """Return the Jacobian of a function of z, with one row for each free parameter."""
        z, free = self.verifier.mode, self.verifier.free
        conditional = np.linalg.inv(self.covariance[np.ix_(free, free)]).diagonal() ** -0.5
        steps = np.minimum(conditional, self.likelihood.room(z)[free])[:, None] / 100
        moves = np.equal.outer(free, np.arange(len(z))) * steps
        ahead, behind = function(z + np.stack([moves, -moves]))
        return (ahead - behind) / (2 * steps)

    def _read_both_scales(self, numbers: dict) -> Array:
        """Return `numbers` in the order of z, on the declared and then on the stated scales, with NaN for the rest."""
        blank = np.full(len(self.claimed), np.nan)
        return np.concatenate([place_numbers(self.likelihood, blank, numbers, scaled) for scaled in (False, True)])

    def _map_to_both_scales(self, z: Array) -> Array:
        return np.concatenate([z, self.likelihood.on_scales(z)], axis=-1)

    def _propagate(self, function: differences.Function) -> Array:
        """Return the variance that the estimates' covariance gives to each entry of a function of z."""
        if not self.verifier.free:
            return np.zeros(2 * len(self.claimed))
        jacobian, free = self._differentiate_in_parameters(function), self.verifier.free
        return (jacobian * (self.covariance[np.ix_(free, free)] @ jacobian)).sum(axis=0)

    def _check_errors(self) -> Outcome:
        claimed = self._read_both_scales(dict(self.fit.standard_errors))
        errors = np.sqrt(self._propagate(self._map_to_both_scales))[np.isfinite(claimed)]
        tolerance = _ERROR_TOLERANCE * (4 if self.is_at_corner else 1) + 300 * self.verifier.uncertainty
        return compared(claimed[np.isfinite(claimed)], errors, tolerance * errors)

    @cached_property
    def inner_mode(self) -> Array:
        """The mode further from the boundary. Its distance from `verifier.mode` bounds the error of that."""
        verifier = self.verifier
        return self.likelihood.find_mode(verifier.move_inside(verifier.mode, 100 * verifier.limit[1]), scan=False)

    def _check_latents(self) -> Outcome:
        z = self.verifier.limit[0]
        margin = np.abs(self.inner_mode - self.verifier.mode) if self.verifier.at_bound else 0.0
        outcome = check_mode(self.likelihood, z, margin)
        claimed = self._read_both_scales(dict(self.fit.latents))[len(z) :]
        scaled = self.likelihood.on_scales(z)
        is_comparable = np.isfinite(claimed) & (self.likelihood.room(z) > 1e-9 * np.abs(z))
        if not outcome.agrees or self.verifier.at_bound or not is_comparable.any():
            return outcome
        margin = 1e-6 * np.abs(scaled[is_comparable]).max() + 1e-12
        on_scales = compared(claimed[is_comparable], scaled[is_comparable], margin)
        return outcome if on_scales.agrees else on_scales

    def _check_prediction_errors(self) -> Outcome:
        likelihood, claimed = self.likelihood, self._read_both_scales(dict(self.fit.prediction_errors))
        (indices,) = np.nonzero(np.isfinite(claimed[: len(self.claimed)]))
        indices = indices[:: 1 + len(indices) // _MAX_PREDICTION_ERRORS]
        both = np.r_[indices, len(self.claimed) + indices]
        from_estimates = self._propagate(lambda z: self._map_to_both_scales(likelihood.find_mode(z, scan=False)))[both]
        errors = np.sqrt(likelihood.compute_mode_variances(self.verifier.mode, indices).ravel() + from_estimates)
        margin = (_ERROR_TOLERANCE + 300 * self.verifier.uncertainty) * errors
        if self.verifier.at_bound:
            inner = np.sqrt(likelihood.compute_mode_variances(self.inner_mode, indices).ravel() + from_estimates)
            margin += np.abs(inner - errors)
        is_claimed = np.isfinite(claimed[both])
        return compared(claimed[both][is_claimed], errors[is_claimed], margin[is_claimed])
