"""Many data sets at once, and the numeric law that a predictor gives for each."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import sympy as sp

from hsym.errors import Unable
from hsym.model.functions import Extremum
from hsym.model.model import Bounds, name_of
from hsym.model.values import Values
from hsym.numeric.batch.enumerated import Enumerated
from hsym.numeric.batch.lines import Line
from hsym.numeric.batch.regions import NumericLaw
from hsym.numeric.batch.roots import Array
from hsym.numeric.batch.tabulated import Tabulated
from hsym.numeric.evaluate import vectorised
from hsym.symbolic.sums import depends_on, free_names
from hsym.theory.coverage.free_parameters import KERNEL_TOLERANCE, FreeParameters
from hsym.theory.predictive.elimination import KINKS
from hsym.theory.predictive.estimates import Estimate
from hsym.theory.predictive.laws import Predictor
from hsym.theory.predictive.problem import Problem

_MOST_HINTS, _MOST_CELLS = 12, 300_000
_HINT_PROBABILITIES = np.array([0.001, 0.03, 0.2, 0.35, 0.5, 0.65, 0.8, 0.97, 0.999])
_INTERIOR_PROBABILITIES = np.array([1e-5, 1e-3, 0.05, 0.25, 0.5, 0.75, 0.95, 1 - 1e-3, 1 - 1e-5])


@dataclass(eq=False)
class Setting:
    """A problem, with numbers for its sizes and known quantities."""

    problem: Problem
    values: Values
    future_law: Predictor
    """Of the future value, given the data and the parameters."""
    compiled: dict[tuple, Callable[..., Array]] = field(default_factory=dict)

    @cached_property
    def observed(self) -> dict[str, sp.Basic]:
        """What holds each observed name's numbers: its symbol, or the base of its elements."""
        laws = self.problem.model.observed
        variables = [*(law.variable for law in laws), *(law.censoring.event for law in laws if law.censoring)]
        return {name_of(x): x.base if isinstance(x, sp.Indexed) else x for x in variables}

    def needs(self, expr: sp.Basic) -> set[str]:
        """The names through which an expression takes in the data: sums, extremes and the observations themselves."""
        definitions = self.problem.glossary.definitions
        found = set(free_names(expr) & self.observed.keys())
        for name in free_names(expr) & definitions.keys():
            symbol, value = definitions[name]
            inner = self.needs(value)
            found |= {name} if inner and value.has(sp.Sum, Extremum) and symbol.is_Symbol else inner
        return found

    def compile(self, expr: sp.Basic, arguments: tuple[sp.Basic, ...]) -> Callable[..., Array]:
        if (expr, arguments) not in self.compiled:
            self.compiled[expr, arguments] = vectorised(expr, arguments, self.values, self.problem.glossary.where(expr))
        return self.compiled[expr, arguments]

    def samples(self, data: Values, get_estimate: Callable[[], Estimate]) -> Samples:
        """From data, or from simulated draws, whose columns have a row for each replication."""
        inputs = {}
        for name, holder in self.observed.items():
            given = data.columns[name].values if name in data.columns else float(data.scalars[name])
            table = np.atleast_2d(np.asarray(given, dtype=float))
            inputs[holder] = table if isinstance(holder, sp.IndexedBase) else table[:, 0]
        return self.from_observations(inputs, get_estimate)

    def from_observations(self, inputs: Mapping[sp.Basic, Array], get_estimate: Callable[[], Estimate]) -> Samples:
        holders = (self.observed[name_of(unit.variable)] for unit in self.problem.data)
        ordered = np.sort(np.column_stack([inputs[holder] for holder in holders]), axis=1)
        picks = np.linspace(0, ordered.shape[1] - 1, min(ordered.shape[1], _MOST_HINTS)).astype(int)
        return Samples(self, dict(inputs), ordered[:, picks], get_estimate)


@dataclass(eq=False)
class Samples:
    """One data set to a row, given by its observations or by just the statistics that will be asked for."""

    setting: Setting
    inputs: dict[sp.Basic, Array]
    hints: Array
    """Some values of the observations, near which to start searching."""
    get_estimate: Callable[[], Estimate]
    """Returns parameters near each data set's own estimate. It may search, so it is called only where needed."""
    _boundary_points: dict[Predictor, Array] = field(default_factory=dict)
    _failures: dict[Predictor, str] = field(default_factory=dict)
    _laws: dict[Predictor, NumericLaw] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return len(self.hints)

    def extended(self, more: Mapping[sp.Symbol, Array | float]) -> Samples:
        inputs = self.inputs | {x: np.full(self.size, v) for x, v in more.items()}
        return Samples(self.setting, inputs, self.hints, self.get_estimate)

    def take(self, rows: Array) -> Samples:
        inputs = {key: each[rows] for key, each in self.inputs.items()}
        return Samples(self.setting, inputs, self.hints[rows], self.get_estimate)

    def restated(self, statistics: Mapping[sp.Symbol, Array]) -> Samples:
        """Data sets known only by these statistics."""
        size = len(next(iter(statistics.values())))
        return Samples(self.setting, dict(statistics), np.repeat(self.hints[:1], size, axis=0), self.get_estimate)

    def _gather(self, expr: sp.Basic) -> set[str]:
        """Work out, once, the statistics that the expression needs."""
        needs = self.setting.needs(expr)
        for name, (symbol, value) in self.setting.problem.glossary.definitions.items():
            if name in needs and symbol not in self.inputs:
                self.inputs[symbol] = self.value(value)
        return needs

    def function(self, expr: sp.Basic, *variables: sp.Symbol) -> Callable[..., Array]:
        """Of the rows, and then of the variables."""
        wanted = (self._gather(expr) | free_names(expr)) - {x.name for x in variables}
        keys = sorted((key for key in self.inputs if key.name in wanted), key=str)
        compiled = self.setting.compile(expr, (*keys, *variables))
        arrays = [self.inputs[key] for key in keys]
        terms = max((each.shape[1] for each in arrays if each.ndim > 1), default=1)

        def call(rows: Array, *points: Array) -> Array:
            shape = np.broadcast_shapes(np.shape(rows), *map(np.shape, points))
            if np.prod(shape) * terms > _MOST_CELLS and shape[0] > 1:
                parts = [np.broadcast_to(each, shape[:1] + np.shape(each)[1:]) for each in (rows, *points)]
                return np.concatenate(
                    [call(*half) for half in zip(*(np.array_split(p, 2) for p in parts), strict=True)]
                )
            return np.broadcast_to(compiled(*(each[rows] for each in arrays), *points), shape)

        return call

    def value(self, expr: sp.Basic) -> Array:
        return self.function(expr)(np.arange(self.size))

    def line(self, bounds: Bounds) -> Line:
        return Line(*map(self.value, bounds))

    def law(self, predictor: Predictor) -> NumericLaw:
        """Return each data set's law. A row is not `proper` if it has none; `lacks_law` tells that from a failure."""
        if predictor in self._failures:
            raise Unable(self._failures[predictor])
        if predictor not in self._laws:
            is_excluded = ~self._meets_condition(predictor) | ~np.isnan(self.find_boundary_points(predictor))
            try:
                self._laws[predictor] = law = self._tabulate(predictor, is_excluded)
            except Unable as error:
                self._failures[predictor] = str(error)
                raise
            law.proper &= ~is_excluded
        return self._laws[predictor]

    def lacks_law(self, predictor: Predictor) -> Array:
        """Return which data sets give no law. Raises Unable if the law of another one could not be computed."""
        law = self.law(predictor)
        lacks = law.diverges | ~self._meets_condition(predictor) | ~np.isnan(self.find_boundary_points(predictor))
        if (~law.proper & ~lacks).any():
            raise Unable("for some possible data its density is degenerate, or too sharp for floating point")
        return ~law.proper

    def _meets_condition(self, predictor: Predictor) -> Array:
        return np.full(self.size, True) if predictor.condition is sp.true else self.value(predictor.condition) > 0

    def find_boundary_points(self, predictor: Predictor) -> Array:
        """Return for each data set a likely future value whose joint maximum is not interior as required, or NaN."""
        if predictor.interior is None:
            return np.full(self.size, np.nan)
        profile, margin = predictor.interior
        key = replace(profile, log=sp.Tuple(profile.log, margin))
        if key not in self._boundary_points:
            law, column = self.law(profile), np.arange(self.size)[:, None]
            points = law.quantile(column, _INTERIOR_PROBABILITIES + np.zeros((self.size, 1)))
            points = np.where(law.proper[:, None], points, self.hints[:, :1])
            is_interior = self.function(margin, self.setting.problem.z)(column, points) > 0
            if profile.free:
                is_interior = is_interior & FreeParameters(self, profile).is_interior(column, points)
            point = points[column[:, 0], is_interior.argmin(axis=1)]
            self._boundary_points[key] = np.where(is_interior.all(axis=1) | ~law.proper, np.nan, point)
        return self._boundary_points[key]

    @cached_property
    def future_hints(self) -> Array:
        """Quantiles of the future value at the estimate, since it need not lie among the data."""
        point = self.get_estimate().get_point()
        has_own_law = self.setting.needs(self.setting.future_law.parts)
        law = (self if has_own_law else self.take(np.zeros(1, int))).extended(point).law(self.setting.future_law)
        quantiles = law.quantile(law.rows[:, None], _HINT_PROBABILITIES + np.zeros((law.size, 1)))
        picks = np.linspace(0, self.hints.shape[1] - 1, len(_HINT_PROBABILITIES)).astype(int)
        return np.where(law.proper[:, None], quantiles, self.hints[:, picks])

    def _tabulate(self, predictor: Predictor, is_excluded: Array) -> NumericLaw:
        problem, hints = self.setting.problem, self.hints
        if predictor.free and predictor.objective is not None and not depends_on(predictor.objective, problem.z):
            maximisers = FreeParameters(self, predictor).maximize_data_objective()
            return self.extended(maximisers).law(Predictor(predictor.log, predictor.bounds))
        if predictor.free:
            self._gather(predictor.parts)
            compute_kernel = FreeParameters(self, predictor).compute_log_kernel
            hints = np.hstack([hints, self.future_hints[:, ::2]])
        else:
            compute_kernel = self.function(predictor.log, problem.z)

        def kernel(rows: Array, points: Array) -> Array:
            """A data set that has no law gets a kernel without mass, so that its own cannot fail the others."""
            if not is_excluded.any():
                return compute_kernel(rows, points)
            rows, points = np.broadcast_arrays(rows, points)
            logs, is_kept = np.full(rows.shape, -np.inf), ~is_excluded[rows]
            if is_kept.any():
                logs[is_kept] = compute_kernel(rows[is_kept], points[is_kept])
            return logs

        if problem.future.discrete:
            low, high = map(self.value, predictor.bounds)
            return Enumerated(kernel, low, high, hints, bool(predictor.free))
        if predictor.free:
            breaks = self.hints if predictor.parts.has(*KINKS) else None
            return Tabulated(kernel, self.line(predictor.bounds), hints, breaks, KERNEL_TOLERANCE, True)
        edges = [self.value(e.of_data) for e in problem.extremes if depends_on(predictor.parts, problem.z)]
        breaks = np.column_stack(edges) if edges and predictor.parts.has(sp.Max, sp.Min) else None
        if breaks is None and _has_log_of_sum_of_exponentials(predictor.log):
            breaks = hints
        return Tabulated(kernel, self.line(predictor.bounds), hints, breaks)


def _has_log_of_sum_of_exponentials(log: sp.Expr) -> bool:
    """Return whether `log` looks like a mixture's, whose separate modes lie among the data."""
    return any(part.args[0].is_Add and part.has(sp.exp) for part in log.atoms(sp.log))
