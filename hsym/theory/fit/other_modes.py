"""The local maxima of h in the unobservables besides the highest, and the note that lists them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import sympy as sp

from hsym.language.prose import Prose, joined, say
from hsym.model.model import indices_of
from hsym.numeric.sparse import Floats, Integers
from hsym.theory.fit.modes import Mode
from hsym.theory.fit.rows import columns
from hsym.theory.fit.scans import Section
from hsym.theory.fit.surface import Surface

_TIE = 1e-8
_MAX_LISTED_MODES, _MAX_LISTED_ELEMENTS, _MAX_RESTARTS = 4, 3, 8


class OtherMode(NamedTuple):
    """A local maximum that differs from the highest in one group."""

    deficit: float
    """How much lower h is there."""
    elements: Integers
    """The positions in v that differ, the largest standardised difference first."""
    v: Floats
    """Their values."""


def find_other_modes(mode: Mode) -> list[OtherMode]:
    """Return the other local maxima that the search reaches, highest first. There may be more.

    A different value of a count is listed only if it ties, since every value of a label may be a local maximum.
    """
    search, surface = mode.search, mode.search.surface
    if search.peaks is None:
        return _find_adjacent_ties(mode) if surface.is_count.any() else []
    groups, ascents = surface.pattern.groups, list(search.ascents)
    for members in search.plan.scanner.colours:
        for locations in search.peaks.locations[:_MAX_RESTARTS]:
            start = mode.w.copy()
            start[members] = np.where(np.isnan(locations), mode.w, locations)[members]
            ascents.append(search.objective.ascend(start))
    resolution = np.where(surface.is_count, 0.5, _get_resolution(mode))
    points, others = [mode.w], _find_adjacent_ties(mode)
    for ascent in ascents:
        is_new = ascent.converged.copy()
        if not surface.has_kinks:
            is_new[groups[~ascent.factor.definite]] = False
        is_new[groups[(ascent.edge != 0) & (ascent.edge == mode.edge)]] = False
        for point in points:
            is_new &= np.bincount(groups, ~(abs(ascent.w - point) <= resolution), len(is_new)) > 0
        points.append(np.where(is_new[groups], ascent.w, np.nan))
        distances = abs(ascent.w - mode.w) / resolution
        v = np.select([ascent.edge < 0, ascent.edge > 0], [mode.chart.low, mode.chart.high], mode.chart.value(ascent.w))
        deficits = search.log_densities - ascent.log_densities
        moved = np.flatnonzero(is_new[groups] & (distances > 1))
        moved = moved[np.lexsort((-distances[moved], groups[moved]))]
        for elements in np.split(moved, np.flatnonzero(np.diff(groups[moved])) + 1) if len(moved) else ():
            deficit = float(deficits[groups[elements[0]]])
            if deficit < _TIE or not surface.is_count[elements].any():
                others.append(OtherMode(deficit, elements, v[elements]))
    return sorted(others, key=lambda other: other.deficit)


def _get_resolution(mode: Mode) -> Floats:
    """Return the distance within which two points are one mode. A peak at a jump has no width of its own."""
    peaks = mode.peaks
    scales = peaks.scales[0]
    return np.where(scales > 1e3 * np.spacing(abs(mode.w)), 0.2 * scales, 1e-6 * (peaks.high - peaks.low))


def _find_adjacent_ties(mode: Mode) -> list[OtherMode]:
    """Return the ties one step from the mode along one element: at the next count, or on a flat top."""
    search, surface = mode.search, mode.search.surface
    steps = np.where(surface.is_count, 1.0, _get_resolution(mode))
    ties = []
    for members in search.plan.scanner.colours:
        section = Section(search.objective, mode.w, members, surface.linked)
        grid = mode.w + np.array([[0], [-1], [1]]) * steps
        values, points = section.evaluate(grid[:, members]), grid[1:, members]
        is_tie = (abs(values[1:] - values[0]) < _TIE / 1000) & (points >= section.low) & (points <= section.high)
        is_tie &= (surface.is_count | (surface.has_kinks & (mode.edge == 0)))[members]
        v = mode.chart.value(grid[1:])
        for column in np.flatnonzero(is_tie.any(axis=0)):
            ties.append(OtherMode(0.0, members[[column]], v[is_tie[:, column].argmax(), members[[column]]]))
    return ties


@np.errstate(all="ignore")
def describe_other_modes(mode: Mode) -> Prose:
    """Return a note on ties and on the lower modes, which is empty if the search found none."""
    sentences, others = [], find_other_modes(mode)
    if mode.search.is_exceeded.any():
        sentences.append(say("h is higher than at this mode at a point where the search for a mode did not converge."))
    if others:
        tie = "The mode is not unique. " if others[0].deficit < _TIE else ""
        listed = joined((_describe_mode(mode.search.surface, other) for other in others[:_MAX_LISTED_MODES]), "; ")
        rest = f"; and at {len(others) - _MAX_LISTED_MODES} more" if len(others) > _MAX_LISTED_MODES else ""
        sentences.append(say(tie, "h has other local maxima in the unobservables: ", listed, rest, "."))
    return joined(sentences, " ")


def _describe_mode(surface: Surface, other: OtherMode) -> Prose:
    pairs = list(zip(other.elements, other.v, strict=True))[:_MAX_LISTED_ELEMENTS]
    values = joined(say(_get_element(surface, position), f" = {value:.10g}") for position, value in pairs)
    comparison = "equally high" if other.deficit < _TIE else f"lower by {other.deficit:.4g}"
    return say("at ", values, ", …" if len(other.elements) > len(pairs) else "", f" ({comparison})")


def _get_element(surface: Surface, position: int) -> sp.Expr:
    """Return the name of the unobservable at `position` in v, with its indices as numbers."""
    pairs = zip(surface.layout.axes, surface.layout.spans, strict=True)
    (symbol, loops), span = next((axis, span) for axis, span in pairs if position < span.stop)
    if not isinstance(symbol, sp.Indexed):
        return symbol
    indices = columns(indices_of(symbol), surface.values, loops)
    return symbol.base[tuple(int(index[position - span.start]) for index in indices)]
