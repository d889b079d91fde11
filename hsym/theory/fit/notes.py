"""The sentences of a fit. Each states only what the search saw."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import sympy as sp

from hsym.language.prose import Prose, joined, say
from hsym.numeric.optimise.ascent import Outcome
from hsym.numeric.sparse import Floats
from hsym.theory.fit.search import Peak

MAXIMAND = {
    "ml": "the marginal log-likelihood",
    "mhle": "h",
    "laplace": "the adjusted profile",
    "laplace2": "the second-order adjusted profile",
    "lee-nelder": "the adjusted profile",
}
_MAX_LISTED_MAXIMA = 3


def format_limits(parameters: list[sp.Symbol], heading: Floats, ends: Floats, link: str = " → ") -> Prose:
    moves = zip(parameters, heading, ends, strict=True)
    return joined((say(x, link, f"{end:.7g}".replace("inf", "∞")) for x, way, end in moves if way), " and ")


def _format_point(parameters: list[sp.Symbol], theta: Floats, digits: int = 7) -> Prose:
    pairs = zip(parameters, theta, strict=True)
    return joined(say(x, f" = {value:.{digits}g}".replace("inf", "∞")) for x, value in pairs if not np.isnan(value))


def _format_tied_points(parameters: list[sp.Symbol], peak: Peak) -> list[Prose]:
    """Return both of the peak's tied points, with enough digits to tell them apart."""
    digits = 13 if np.allclose(peak.tied_points[0], peak.tied_points[1], rtol=1e-5, atol=0) else 7
    return [_format_point(parameters, point, digits) for point in peak.tied_points]


def describe_failure(method: str, peak: Peak, parameters: list[sp.Symbol]) -> Prose:
    """Return what the search saw. It proves nothing about points that it did not visit, so no more is claimed."""
    maximand, heading = MAXIMAND[method], peak.summit.heading
    if peak.summit.outcome is Outcome.FLAT:
        involved = joined(x for x, way in zip(parameters, heading, strict=True) if way)
        first, second = _format_tied_points(parameters, peak)
        opening = say("No isolated maximum was found: ", maximand, " is flat along a ridge in ", involved)
        return say(opening, f". It is {peak.summit.value:.6f} both at ", first, " and at ", second, ".")
    stop = say(" did not converge. It stopped at ", _format_point(parameters, peak.theta))
    value = f", where the value is {peak.summit.value:.6f}"
    movement = say(", while moving towards ", format_limits(parameters, heading, peak.ends)) if heading.any() else say()
    return say("The search for a maximum of ", maximand, stop, value, movement, ".")


def describe_maximum(method: str, peak: Peak, parameters: list[sp.Symbol]) -> Iterator[Prose]:
    if peak.summit.heading.any():
        where = format_limits(parameters, peak.summit.heading, peak.ends, " = ")
        yield say("The maximum is on the boundary, at ", where, ". The standard errors take that as known.")
    if peak.tied_points:
        first, second = _format_tied_points(parameters, peak)
        opening = say("The maximum is not unique: the value is the same from ", first, " to ", second)
        yield say(opening, ". The estimate is the midpoint.")
    if np.isnan(peak.covariance).any():
        yield say("The maximum is at a corner, where no curvature gives standard errors.")
    elif np.isnan(peak.summit.covariance).any():
        yield say("The maximum is at a corner, so the standard errors come from the variance of the score.")
    for x in (x for x, idle in zip(parameters, peak.summit.idle, strict=True) if idle):
        yield say("There ", x, " has no effect, and so no estimate.")
    if peak.spike and method != "mhle":
        point = _format_point(parameters, peak.spike.theta)
        yield say(
            f"The value is higher, {peak.spike.summit.value:.6f}, at ", point, ", where the search did not converge."
        )


def describe_other_maxima(peak: Peak, parameters: list[sp.Symbol]) -> Iterator[Prose]:
    for other in peak.other_maxima[:_MAX_LISTED_MAXIMA]:
        is_tie = peak.found and abs(other.summit.value - peak.summit.value) < 1e-6
        kind = "An equally high maximum" if is_tie else f"A lower local maximum, {other.summit.value:.6f},"
        yield say(kind, " is at ", _format_point(parameters, other.estimates), ".")
    if (omitted := len(peak.other_maxima) - _MAX_LISTED_MAXIMA) > 0:
        yield say(f"The search found {omitted} more.")
