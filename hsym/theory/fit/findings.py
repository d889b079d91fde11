"""From where a search ended to what may be said of it."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from itertools import product

import numpy as np
import sympy as sp

from hsym.errors import Unable
from hsym.language.prose import Prose, say
from hsym.model.model import Model, name_of
from hsym.model.values import Values
from hsym.numeric.evaluate import evaluate, vectorised
from hsym.numeric.scales import exact
from hsym.numeric.sparse import Floats
from hsym.symbolic.derivatives import derivative
from hsym.symbolic.sums import depends_on
from hsym.theory.fit import laplace
from hsym.theory.fit.answer import Maximum, MethodFit, OtherMaximum
from hsym.theory.fit.modes import Climber, Mode
from hsym.theory.fit.notes import describe_failure, describe_maximum, describe_other_maxima, format_limits
from hsym.theory.fit.other_modes import describe_other_modes
from hsym.theory.fit.problem import Problem
from hsym.theory.fit.search import Peak, Search, restart
from hsym.theory.fit.surface import Surface
from hsym.theory.fit.unobservables import first_indices, prediction_errors, predictions
from hsym.theory.score_variance import compute_score_variance
from hsym.theory.unbounded import unbounded_path

_FUNNELS = ((10, 12, 14), (26, 28, 30))
"""Distances in a free coordinate at which h is tested for a steady rise."""


def findings(method: str, peak: Peak, problem: Problem, model: Model) -> MethodFit:
    parameters = [x for x in model.parameters if x.name not in problem.values]
    summit, pinned = peak.summit, peak.summit.heading != 0
    names = [x.name for x in parameters]
    other_maxima = tuple(
        OtherMaximum(dict(zip(names, other.estimates.tolist(), strict=True)), other.summit.value)
        for other in peak.other_maxima
    )
    if not peak.found or _ran_off(peak, parameters, model):
        notes = (describe_failure(method, peak, parameters), *describe_other_maxima(peak, parameters))
        return _with_funnel(MethodFit(method, Maximum.NONE, notes, other_maxima=other_maxima), problem, peak)
    if np.isnan(peak.covariance).any() and not pinned.any():
        peak = replace(peak, covariance=_invert_score_variance(problem.informed, peak.theta))
    theta = peak.estimates
    errors = np.sqrt(np.where(peak.covariance.diagonal() > 0, peak.covariance.diagonal(), np.nan))
    errors[pinned | summit.idle] = np.nan
    fit = MethodFit(
        method,
        Maximum.BOUNDARY if pinned.any() else Maximum.LOCAL,
        (*describe_maximum(method, peak, parameters), *describe_other_maxima(peak, parameters)),
        dict(zip(names, theta.tolist(), strict=True)),
        dict(zip(names, errors.tolist(), strict=True)),
        loglik=summit.value,
        on_boundary=tuple(name for name, is_pinned in zip(names, pinned, strict=True) if is_pinned),
        other_maxima=other_maxima,
    )
    fit = _with_scaled_parameters(fit, model, problem.values, parameters, peak.covariance)
    mode = None
    with suppress(Unable):
        mode = Climber(problem.whole, held=peak.counts)(peak.theta)
        if mode and problem.whole.has_kinks and mode.search.plan.is_linked:
            mode = None
    if mode is None:
        return _noted(
            fit, say("No smooth maximum of h in the unobservables was found at these estimates, so none is predicted.")
        )
    return _with_funnel(_with_unobservables(fit, problem.whole, mode, peak.covariance), problem, peak)


def _invert_score_variance(surface: Surface, theta: Floats) -> Floats:
    """Return the inverse of the Fisher information at `theta`, or NaN where the variance of the score is unknown."""
    all_parameters = [x for x, _ in surface.h.parameters]
    indices = [all_parameters.index(x) for x in surface.parameters]
    point = Values({x.name: exact(value) for x, value in zip(surface.parameters, theta, strict=True)})
    with suppress(Unable, np.linalg.LinAlgError):
        if not surface.layout.size:
            variance = compute_score_variance(surface.h)
            if evaluate(variance.condition, surface.values | point):
                matrix = np.array(evaluate(variance.value.typical(), surface.values | point))
                root = np.linalg.inv(np.linalg.cholesky(matrix[np.ix_(indices, indices)]))
                return root.T @ root
    return np.full((len(theta), len(theta)), np.nan)


def _with_funnel(fit: MethodFit, problem: Problem, peak: Peak) -> MethodFit:
    """Return `fit` with a note if h rises steadily towards a limit. It is called unbounded only if that is proved."""
    if fit.method != "mhle" or not (way := _way_to_infinity(problem.whole, peak)):
        return fit
    h = problem.whole.h
    proof = unbounded_path(h, [axis for axis in h.axes if name_of(axis.symbol) not in problem.values])
    finding = proof or say("h rose steadily as ", way, ", for as far as it was followed.")
    verdict = " So the estimate is only a local maximum." if fit.found else " No interior local maximum was found."
    return _noted(replace(fit, unbounded=bool(proof)), say(finding, verdict))


def _noted(fit: MethodFit, note: Prose) -> MethodFit:
    return replace(fit, notes=(*fit.notes, note))


def _ran_off(peak: Peak, parameters: list[sp.Symbol], model: Model) -> bool:
    """One of several parameters may be infinite, as a shape is when a layer has no spread. More leave no model."""
    infinite = [
        x for x, way, end in zip(parameters, peak.summit.heading, peak.ends, strict=True) if way and np.isinf(end)
    ]
    return len(infinite) > 1 or len(infinite) == len(model.parameters) == 1


def _with_scaled_parameters(
    fit: MethodFit, model: Model, values: Values, parameters: list[sp.Symbol], covariance: Floats
) -> MethodFit:
    estimates, errors = dict(fit.estimates), dict(fit.standard_errors)
    for scale in (scale for scale in model.scales if scale.of_parameters):
        for new, forward in zip(scale.new, scale.forward, strict=True):
            if depends_on(forward, *parameters):
                program = vectorised([forward, *(derivative(forward, x) for x in parameters)], parameters, values)
                value, *slopes = map(float, program(*fit.estimates.values()))
                estimates[new.name] = value
                errors[new.name] = float(np.sqrt(slopes @ covariance @ slopes)) or np.nan
    return replace(fit, estimates=estimates, standard_errors=errors)


def _with_unobservables(fit: MethodFit, surface: Surface, mode: Mode, covariance: Floats) -> MethodFit:
    errors = prediction_errors(surface, mode, covariance)
    fit = replace(fit, latents=predictions(surface, mode), prediction_errors=errors, first=first_indices(surface))
    h = surface.h
    for (x, _), span in zip(h.declared[len(h.parameters) :], surface.layout.spans, strict=True):
        if mode.edge[span].any():
            fit = _noted(
                fit, say("h is highest with ", x, " at an end of its range, where it has no prediction error.")
            )
            if fit.method == "mhle":
                fit = replace(fit, maximum=Maximum.BOUNDARY, on_boundary=(*fit.on_boundary, name_of(x)))
        elif mode.irregular[span].any():
            fit = _noted(fit, say("h has no curvature in ", x, " at its maximum, which may not be unique."))
    if note := describe_other_modes(mode):
        fit = _noted(fit, note)
    if fit.method == "mhle" and surface.is_count.any():
        return _noted(fit, say("The standard errors take the counts as known."))
    return fit


def _way_to_infinity(surface: Surface, peak: Peak) -> Prose | None:
    """Try each limited parameter by itself, and then those of the unobservables' laws together."""
    parameters, chart = list(surface.parameters), surface.space.chart(peak.theta)
    search = Search.at_modes(Climber(surface), laplace.profile)
    latent = sp.Tuple(*(law.log_density for law in surface.h.model.latent))
    together = (chart.sides == 1) * np.array([1.0 * latent.has(x) for x in parameters])
    ways = [side * axis for axis in (*np.eye(len(parameters))[chart.sides > 0], together) for side in (-1, 1)]
    origin = peak.summit.at if peak.found else restart(peak)
    for distances, way in product(_FUNNELS, ways):
        near, middle, far = (search(origin + distance * way).value for distance in distances)
        if middle - near > 0.1 and abs((far - middle) / (middle - near) - 1) < 0.02:
            return format_limits(parameters, way, np.where(way < 0, chart.low, chart.high))
    return None
