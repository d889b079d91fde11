"""The method of Lee and Nelder (1996).

The mean parameters and the unobservables maximise h. The other parameters make the score of the adjusted profile
that eliminates both equal to zero, with both held fixed in that score.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from hsym.errors import Unable
from hsym.numeric.optimise.ascent import Manner, Outcome
from hsym.numeric.sparse import Flags
from hsym.theory.fit import laplace
from hsym.theory.fit.mean_parameters import mean_parameters
from hsym.theory.fit.modes import Climber
from hsym.theory.fit.search import Peak, Search, list_restarts, restart
from hsym.theory.fit.surface import Surface

_MOST_INFLATION = 1e9


def lee_nelder(whole: Surface, pilot: Peak) -> Peak:
    in_mean = mean_parameters(whole.h.model)
    is_mean = np.array([x in in_mean for x in whole.parameters], dtype=bool)
    surface = Surface(whole.h, whole.values, tuple(x for x in whole.parameters if x in in_mean))
    start = whole.space.place(restart(pilot))[0]
    dispersion = start[~is_mean]
    unobservables = mode.v if (mode := Climber(whole)(start)) else np.zeros(whole.layout.size)
    inner = surface.limits.chart(dispersion).coordinate(np.concatenate([unobservables, start[is_mean]]))
    climber = Climber(surface, start=inner)
    search = Search.at_modes(climber, partial(laplace.first_order, mode_moves=False))
    starts = [surface.space.chart(dispersion).coordinate(dispersion)]
    if surface.is_gaussian:
        # The determinant is then free of the mode, so the equations are those of a maximum.
        peak = search.find_highest_maximum(starts)
    else:
        adjusted = Search.at_modes(climber, laplace.first_order).find_highest_maximum(starts, has_pilot=True)
        for start in (*list_restarts(adjusted)[:1], *starts):
            if (peak := search.find_local_maximum([start], Manner.ROOT)).found:
                break
    return _restore_mean_parameters(peak, climber, is_mean)


def _restore_mean_parameters(peak: Peak, climber: Climber, is_mean: Flags) -> Peak:
    """Return `peak`, which is in the other parameters, with the mean parameters at their mode."""
    surface = climber.surface
    if (mode := climber(peak.theta)) is None:
        raise Unable("no maximum of h in the mean parameters and the unobservables was found")

    def widened(part: np.ndarray, for_means: np.ndarray | float = 0) -> np.ndarray:
        full = np.zeros(len(is_mean), dtype=part.dtype)
        full[~is_mean], full[is_mean] = part, for_means
        return full

    places = np.arange(surface.layout.size - is_mean.sum(), surface.layout.size)
    factor = laplace.information(surface, mode)
    if (factor.inverse[places] * surface.expand(mode.theta, mode.v).information[places] > _MOST_INFLATION).any():
        raise Unable("the mean parameters are too nearly collinear for an accurate determinant; centre the covariates")
    covariance = np.zeros((len(is_mean),) * 2)
    covariance[np.ix_(~is_mean, ~is_mean)] = peak.covariance
    for k, place in zip(np.flatnonzero(is_mean), places, strict=True):
        covariance[k, is_mean] = factor.solve(1.0 * (np.arange(surface.layout.size) == place))[places]
    # The pilot has shown that the parameters are identified, so a flat place is only one without a root.
    outcome = Outcome.STALLED if peak.summit.outcome is Outcome.FLAT else peak.summit.outcome
    summit = replace(peak.summit, outcome=outcome, heading=widened(peak.summit.heading), idle=widened(peak.summit.idle))
    others = tuple(_restore_mean_parameters(other, climber, is_mean) for other in peak.other_maxima)
    return Peak(summit, widened(peak.theta, mode.v[places]), covariance, widened(peak.ends), other_maxima=others)
