"""The numbers for a prediction's figures: its densities, and its coverage against a parameter, a size or a range."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import sympy as sp

from hsym.errors import Unable
from hsym.model.values import Values
from hsym.numeric.batch.lines import Line
from hsym.numeric.evaluate import evaluate, is_fixed
from hsym.theory.coverage.figures import Coverage
from hsym.theory.predictive.answer import Prediction
from hsym.theory.predictive.prediction import Work, reopened
from hsym.theory.predictive.problem import without_data

Names = tuple[str, ...]
Densities = dict[Names, tuple[list[float], list[float]]]

_POINTS, _MOST_COUNTS, _SIZES = 161, 60, (2, 3, 4, 5, 7, 10, 14, 20)
_REACH, _SMOOTH_POINTS, _JAGGED_POINTS = 0.7, 9, 25


class Sweep(NamedTuple):
    axis: sp.Symbol
    points: list[float]
    levels: dict[Names, list[float]]
    """NaN where the law is improper, like `guarantees`."""
    guarantees: dict[Names, list[float]]


def density_curves(prediction: Prediction) -> Densities:
    """On one grid, which holds every method's region and the middle 99% of the narrowest law."""
    shown = {names: method.region for names, method in prediction.distinct.items() if method.region}
    work = reopened(prediction, prediction.values, prediction.truth) if shown else None
    if work is None or work.numbers is None:
        return {}
    laws = {names: work.numbers.base.law(law.predictor) for names in shown if (law := work.law(names[0]).law)}
    first = np.zeros(2, int)
    middle = min((law.quantile(first, np.array([0.005, 0.995])) for law in laws.values()), key=np.ptp)
    ends = [*middle, *(end for region in shown.values() for pair in region.intervals for end in pair)]
    low, high = min(ends), max(ends)
    if work.methods.problem.future.discrete:
        grid = np.arange(low, high + 1, 1 + (high - low) // _MOST_COUNTS)
    else:
        grid = low + (high - low) * (np.arange(_POINTS) + 0.5) / _POINTS
    rows = np.zeros(len(grid), int)
    return {names: (_rounded(grid), _rounded(law.density(rows, grid))) for names, law in laws.items()}


def coverage_curves(prediction: Prediction) -> Sweep | None:
    """For the laws in closed form whose assessment needs no simulation, since each point repeats it."""
    cheap = {
        names: method.coverage
        for names, method in prediction.distinct.items()
        if method.law and method.coverage and not method.law.predictor.free
        if "simulation" not in (method.coverage.level.how, method.coverage.guarantee.how)
    }
    moving = [names for names, coverage in cheap.items() if coverage.at]
    if moving:
        return _against_parameter(prediction, list(cheap))
    return against_size(prediction, list(cheap)) if cheap else None


def _against_parameter(prediction: Prediction, groups: list[Names]) -> Sweep | None:
    """The first parameter, about its value, with any others held."""
    item = next(item for item in prediction.model.fixed if item.name in prediction.truth)
    if not is_fixed(list(item.bounds), prediction.values):
        return None
    line, row = Line(*np.array(evaluate(list(item.bounds), prediction.values))[:, None]), np.zeros((), int)
    value = np.array(prediction.truth[item.name])
    work = reopened(prediction, prediction.values, prediction.truth)
    reach = _REACH * (max(abs(float(value)), 1) if line.is_plain else 1)
    steps = np.linspace(-reach, reach, _JAGGED_POINTS if work.methods.problem.future.discrete else _SMOOTH_POINTS)
    points = _rounded(line.point(row, line.place(row, value) + steps))
    works = [work.at(work.question.values, {**prediction.truth, item.name: x}) for x in points]
    return _sweep(item.symbol, points, works, groups)


def against_size(prediction: Prediction, groups: list[Names], sizes: Sequence[int] = _SIZES) -> Sweep | None:
    """Only where the sample can grow without new covariates."""
    counts = [item for item in prediction.model.fixed if item.role == "size"]
    settings = without_data(prediction.model, prediction.values)
    if len(counts) != 1 or settings.columns:
        return None
    work = reopened(prediction, prediction.values, prediction.truth)
    works = [work.at(settings | Values({counts[0].name: sp.Integer(n)}), prediction.truth) for n in sizes]
    return _sweep(counts[0].symbol, list(map(float, sizes)), works, groups)


def against_range(prediction: Prediction, groups: list[Names], ranges: Sequence[float]) -> Sweep | None:
    """The partial level and guarantee, where the ancillary is told by the greatest value less the least."""
    work = reopened(prediction, prediction.values, prediction.truth)
    if (numbers := work.numbers) is None or not numbers.assessor.has_range_as_ancillary:
        return None
    least = numbers.base.value(work.methods.problem.extremes[0].of_data)
    samples = numbers.assessor.with_range(least + np.array(ranges))
    laws = {names: law.predictor for names in groups if (law := work.law(names[0]).law)}
    found = {names: numbers.assessor.given_ancillary(samples, law, numbers.rule()) for names, law in laws.items()}
    levels, guarantees = ({names: _rounded(pair[k]) for names, pair in found.items()} for k in range(2))
    return Sweep(sp.Symbol("A"), list(ranges), levels, guarantees)


def _sweep(axis: sp.Symbol, points: list[float], works: list[Work], groups: list[Names]) -> Sweep:
    found = {names: [_coverage(work, names[0]) for work in works] for names in groups}
    return Sweep(
        axis,
        points,
        {names: _rounded([c.level.value if c else np.nan for c in row]) for names, row in found.items()},
        {names: _rounded([c.guarantee.value if c else np.nan for c in row]) for names, row in found.items()},
    )


def _coverage(work: Work, name: str) -> Coverage | None:
    with suppress(Unable):
        if work.numbers and (law := work.law(name).law):
            return work.numbers.coverage(law.predictor)
    return None


def _rounded(numbers: Sequence[float] | np.ndarray) -> list[float]:
    """To about a ten-thousandth of their range, so that a figure is the same on every machine."""
    found = np.asarray(numbers, dtype=float)
    known = found[np.isfinite(found)]
    span = max(np.ptp(known), 1e-3 * min(abs(known).max(), 1)) if known.size else 0
    return list(map(float, found.round(4 - int(np.floor(np.log10(span or 1) + 0.05))) + 0.0))
