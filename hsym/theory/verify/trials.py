"""One small data set drawn from a model, with what the numeric side finds there and what a formula gives there."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import chain, count, islice
from random import Random
from typing import Any

import numpy as np
import sympy as sp

from hsym.errors import Unable
from hsym.model.model import Model, indices_of, name_of
from hsym.model.notation import hat
from hsym.model.values import Values
from hsym.numeric.differences import Derivatives, ascended
from hsym.numeric.evaluate import evaluate, is_fixed, vectorised
from hsym.numeric.grids import Array
from hsym.numeric.likelihood import Likelihood
from hsym.numeric.points import is_met, sample_points
from hsym.numeric.scales import exact, with_scales
from hsym.numeric.simulation import one_draw, simulate
from hsym.symbolic.blocks import Blocks
from hsym.theory.results import Result

_TRIALS = 16
_STARTS = 1
_EXTREME_TRIALS = 24
_SEARCHED_REPLICATIONS = 256


class Trial:
    def __init__(self, model: Model, given: Values, seed: int, is_given: bool = False) -> None:
        """`given` holds the fixed quantities, and perhaps data. The rest is drawn. `is_given` marks the user's."""
        self.model, self.seed, self.is_given = model, seed, is_given
        self.fixed = with_scales(model, given.only(item.name for item in model.fixed))
        self.values = with_scales(model, one_draw(model, given, seed))

    @cached_property
    def likelihood(self) -> Likelihood:
        return Likelihood(self.model, self.values)

    @cached_property
    def z(self) -> Array:
        return self.likelihood.point(self.values)

    @cached_property
    def derivatives(self) -> Derivatives:
        return self.likelihood.derivatives(self.z)

    @cached_property
    def starts(self) -> Array:
        return self.likelihood.point(simulate(self.model, self.fixed, _STARTS, self.seed))

    @cached_property
    def highest_mode(self) -> Array:
        """The highest point of h in the unobservables that is found. It may be at an edge or a corner."""
        modes = self.likelihood.find_mode(np.vstack([self.z, self.starts[:1]]))
        return modes[self.likelihood.h_inside(modes).argmax()]

    @cached_property
    def mode(self) -> Array:
        """The highest mode if it is stationary in all but counts, and otherwise NaN."""
        likelihood, z = self.likelihood, self.highest_mode
        is_regular = likelihood.is_count.any() or np.isfinite(likelihood.compute_adjusted_profile(z, scan=False))
        return z if is_regular else np.full(len(z), np.nan)

    def find_stationary_maximum(self, free: Sequence[int]) -> Array:
        """Return an interior maximum of h in the `free` coordinates, or NaN."""
        for start in (self.highest_mode, self.z):
            with suppress(Unable):
                if np.isfinite(point := self.likelihood.maximise_jointly(start, free)).all():
                    distance = np.abs(self.likelihood.maximise_jointly(point, free) - point)
                    # On a ridge that rises to an asymptote the gradient is small too, but the steps stay long.
                    if (distance <= 1e-4 * np.minimum(self.likelihood.room(point), 1 + np.abs(point))).all():
                        return point
        return np.full(len(self.z), np.nan)

    def find_marginal_maximum(self) -> Array:
        """Return an interior maximum of the marginal log-likelihood in the parameters, or NaN."""
        parameters = self.likelihood.parameters
        surface = self.likelihood.surface(self.z, parameters, self.likelihood.marginal)
        point = ascended(surface.height, self.z[parameters], surface.room)
        is_stable = np.allclose(ascended(surface.height, point, surface.room), point, rtol=1e-4, atol=0)
        return point if is_stable else np.full(len(point), np.nan)

    @cached_property
    def marginal(self) -> Array:
        return self.likelihood.marginal(self.z)

    def replicated(self, replications: int) -> Values:
        return with_scales(self.model, simulate(self.model, self.fixed, replications, self.seed))

    def meets(self, result: Result) -> bool:
        return is_met(self.model, result.condition, self.values, result.where)

    def at(self, z: Array) -> Values:
        """The data, with the parameters and the unobservables at z."""
        scalars, columns = {}, {}
        for name, variable in self.likelihood.layout.variables.items():
            numbers = z[variable.span]
            if name in self.values.columns:
                columns[name] = replace(self.values.columns[name], values=numbers)
            else:
                scalars[name] = exact(numbers[0])
        return with_scales(self.model, self.values | Values(scalars, columns))

    def with_hats(self, z: Array) -> Values:
        """An estimate with no closed form stands in a formula under a hat. Here it takes its value from z."""
        values, symbols = self.at(z), self.model.symbols
        hats = {name: name_of(hat(x)) for name, x in symbols.items() if name_of(hat(x)) not in symbols}
        return self.values | values.renamed(hats)

    def number(self, result: Result, values: Values | None = None) -> Array:
        """The value of a claimed expression or matrix."""
        return evaluate_result(result, values or self.values)

    def estimates(self, result: Result, values: Values, scaled: bool = False) -> dict[int, Array]:
        """A claimed estimator's value for each position of z that it names, as declared or on the stated scales."""
        found = {}
        for k, element in enumerate(self.likelihood.coordinates if scaled else self.likelihood.elements):
            if (match := _formula_for(element, result.value)) is not None:
                found[k] = vectorised(match[0], (), values | match[1], result.where)()
        return found


def evaluate_result(result: Result, values: Values) -> Array:
    where: list[tuple[sp.Expr, sp.Expr]] = []
    for name, body in result.where:
        if name.is_Symbol and is_fixed(body, values, where) and not body.has(sp.Integral):
            values |= Values({name.name: exact(evaluate(body, values, where))})
        else:
            where.append((name, body))

    def over(exprs: list[sp.Expr], loops: tuple) -> list[list[float]]:
        found = evaluate(exprs, values, where, loops)
        return found if loops else [[each] for each in found]

    is_blocks = isinstance(result.value, Blocks)
    return np.array(result.value.numbers(over) if is_blocks else evaluate(result.value, values, where))


def _formula_for(element: sp.Expr, formulas: Mapping[sp.Expr, Any]) -> tuple[sp.Expr, Values] | None:
    """With the values of its indices."""
    for x in sorted(formulas, key=lambda x: x != element):
        pairs = list(zip(indices_of(x), indices_of(element), strict=False))
        if name_of(x) == name_of(element) and all(index.is_Symbol or index == number for index, number in pairs):
            return formulas[x], Values({index.name: number for index, number in pairs if index.is_Symbol})
    return None


class Trials:
    """Trials are made as they are needed, and shared by all the quantities. Later ones are larger."""

    def __init__(self, model: Model, kept: Values) -> None:
        self.model, self.kept = model, kept
        self._made: dict[int, Trial | None] = {}
        self.obstacle = "no point was found at which to check it"

    def __iter__(self) -> Iterator[Trial]:
        for k in range(_TRIALS):
            if k not in self._made:
                self._made[k] = self._trial(k)
            if trial := self._made[k]:
                yield trial

    def iterate_extremes(self) -> Iterator[Trial]:
        """Yield trials for the cases that ordinary data miss: a size of 1, extreme parameters, and constant data."""
        if not (ordinary := next(iter(self), None)):
            return
        for k in range(_EXTREME_TRIALS):
            if -k - 1 not in self._made:
                self._made[-k - 1] = None
                with suppress(Unable):
                    self._made[-k - 1] = self._make_extreme(ordinary, k)
            if trial := self._made[-k - 1]:
                yield trial

    def search_data(self, result: Result) -> Iterator[Trial]:
        """Yield trials whose data meet a rare condition of `result`, chosen from many replications."""
        for trial in chain(islice(self, 2), islice(self.iterate_extremes(), 10)):
            with suppress(Unable):
                draws = trial.replicated(_SEARCHED_REPLICATIONS)
                is_met_by = np.broadcast_to(
                    vectorised(result.condition, (), draws, result.where)(), _SEARCHED_REPLICATIONS
                )
                for k in np.flatnonzero(is_met_by)[:1]:
                    row = draws.replications(k)
                    plain = [name for name in row.columns if not indices_of(self.model.symbols[name])]
                    scalars = Values({name: exact(row.columns[name].values.item()) for name in plain})
                    yield Trial(self.model, row.only({*row.scalars, *row.columns} - set(plain)) | scalars, trial.seed)

    def _make_extreme(self, ordinary: Trial, k: int) -> Trial | None:
        model, random = self.model, Random(k)
        observed = [name_of(x) for law in model.observed for x in law.variables]
        events = [name_of(law.censoring.event) for law in model.observed if law.censoring]
        if k < 3:
            drawn = ordinary.values.only(observed + events)
            scalars = {name: sp.Integer(k) for name in drawn.scalars}
            columns = {name: replace(c, values=np.full(c.values.shape, 1.0 * k)) for name, c in drawn.columns.items()}
            data = drawn | Values(scalars, columns).only(events if events and not k else observed)
            trial = Trial(model, ordinary.values.only(item.name for item in model.fixed) | data, k)
            return trial if np.isfinite(trial.likelihood.h_inside(trial.z)) else None
        chosen = {}
        for item in (item for item in model.fixed if item.symbol.is_Symbol and item.name not in self.kept):
            if item.role == "size" or item.symbol.is_integer:
                chosen[item.name] = sp.Integer(random.choice((1, 2, 3)))
            elif item.bounds.low.is_Rational and item.bounds.high.is_Rational:
                share = sp.Rational(random.choice((1, 25, 49)), 50)
                chosen[item.name] = item.bounds.low + share * (item.bounds.high - item.bounds.low)
            else:
                factor = sp.Rational(random.choice(("1/10", "1", "10" if item.bounds.low.is_finite else "4")))
                chosen[item.name] = ordinary.fixed.scalars[item.name] * factor
        point = next(sample_points(model, Values(chosen) | self.kept, seed=k), None)
        return Trial(model, point, k) if point else None

    def _trial(self, k: int) -> Trial | None:
        sizes = [x.name for x in self.model.fixed if x.role == "size" and not indices_of(x.symbol)]
        depth = max(len(law.loops) for law in self.model.laws)
        least = 2 + (depth < 2) + (k // 2) * 2 // max(depth, 1) ** 2
        chosen = Values(
            {name: sp.Integer(least + (k + place) % 2 * (depth < 3)) for name, place in zip(sizes, count())}
        )
        for given in (chosen | self.kept, self.kept):
            for point in islice(sample_points(self.model, given, seed=k), 1):
                try:
                    return Trial(self.model, point, k)
                except Unable as reason:
                    self.obstacle = str(reason)
        return None
