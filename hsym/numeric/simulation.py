"""Seeded draws from any model, from its log densities alone.

A scalar law is tabulated on a Grid and its distribution function inverted, for all elements and replications at once.
The uniforms are a Latin hypercube within each of BLOCKS independent blocks, so the spread of the blocks' means gives an
honest, and small, standard error. A joint law of counts is enumerated; a continuous one is run through
differential-evolution Metropolis (ter Braak, 2006).
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import sympy as sp

from hsym.errors import Unable
from hsym.model.model import Law, Model, indices_of, name_of
from hsym.model.values import Column, Values
from hsym.numeric.arithmetic.arrays import ARRAYS
from hsym.numeric.elements import blank_column, index_rows
from hsym.numeric.evaluate import compile_program
from hsym.numeric.grids import MOST_COUNTS, Array, Grid, first_above, unstretched

BLOCKS = 16
_WINDOWS = (32, 128, 1024, MOST_COUNTS)
_WALKERS = 128
_STEPS_PER_COORDINATE = 150
_MOST_OUTCOMES = 100_000
_MOST_CELLS = 12_000


def simulate(model: Model, values: Values, replications: int, seed: int = 0) -> Values:
    """`values` with a column of shape (replications, elements) for each variable that they do not fix.

    Variables are as declared, not on their scales. `vectorised(expr, (), draws)()` then has one entry a replication.
    """
    generator = np.random.default_rng(seed)
    laws = [law for law in model.laws if name_of(law.variables[0]) not in values]
    count = max(replications, _WALKERS) if any(len(law.variables) > 1 for law in laws) else replications
    columns: dict[str, Column] = {}
    for law in laws:
        for name in map(name_of, _recorded(law)):
            blank = blank_column(model, name, values)
            columns[name] = replace(blank, values=np.tile(blank.values, (count, 1)))
    with np.errstate(all="ignore"):
        pending = [_Statement(law, values, columns, generator) for law in laws]
        while pending := [statement for statement in pending if statement.waiting.any()]:
            # Every statement must get its turn, so that chains can advance together.
            if not sum(statement.draw_what_is_ready() for statement in pending):
                raise Unable(f"the law of {name_of(pending[0].law.variables[0])} has no density at these values")
    return values | Values(columns={name: replace(c, values=c.values[:replications]) for name, c in columns.items()})


def one_draw(model: Model, values: Values, seed: int = 0) -> Values:
    """Like data: flat columns, and scalars for names without indices."""
    drawn = {name: column for name, column in simulate(model, values, 1, seed).columns.items() if name not in values}
    plain = {name for name in drawn if not indices_of(model.symbols[name])}
    return values | Values(
        {name: sp.Rational(drawn[name].values.item()) for name in plain},
        {name: replace(column, values=column.values[0]) for name, column in drawn.items() if name not in plain},
    )


def _recorded(law: Law) -> tuple[sp.Expr, ...]:
    return (*law.variables, law.censoring.event) if law.censoring else law.variables


class _Statement:
    """The elements of one law, and which of them are yet to be drawn."""

    def __init__(self, law: Law, values: Values, columns: dict[str, Column], generator: np.random.Generator) -> None:
        self.law, self.columns, self.generator = law, columns, generator
        self.own = columns[name_of(law.variables[0])]
        self.letters = index_rows([loop.symbol for loop in law.loops], law.loops, values)
        indices = index_rows(indices_of(law.variables[0]), law.loops, values)
        self.positions = self.own.position(*indices) if len(indices) else np.zeros(1, dtype=int)
        self.waiting = np.ones(len(self.positions), dtype=bool)
        names = [sp.IndexedBase(name) for name in columns]
        self.plain = [name for name in columns if any(x.is_Symbol and x.name == name for x in law.inputs)]
        arguments = [*(loop.symbol for loop in law.loops), *names, *map(sp.Symbol, self.plain)]
        ends = [*(end for bounds in law.bounds for end in bounds), law.censoring.limit if law.censoring else sp.oo]
        self.ends = compile_program(ends, arguments, ARRAYS, values)
        self.density = compile_program([law.log_density, law.region], [*law.variables, *arguments], ARRAYS, values)

    def _inputs(self, rows: Array, replications: Array | slice) -> list[Any]:
        columns = {name: replace(column, values=column.values[replications]) for name, column in self.columns.items()}
        return [*self.letters[:, rows].astype(float), *columns.values(), *(columns[name].values for name in self.plain)]

    def draw_what_is_ready(self) -> bool:
        """An element is ready when its parents are drawn, which shows in a density that is not NaN."""
        rows = np.flatnonzero(self.waiting)
        inputs = self._inputs(rows, slice(1))
        *ends, limit = self.ends(*inputs)
        trials = self.generator.normal(0, 2, (len(self.law.variables), 64, 1, 1))
        inside = [unstretched(s, low, high)[0] for s, low, high in zip(trials, ends[::2], ends[1::2], strict=True)]
        probe = self.density(*(map(np.floor, inside) if self.law.discrete else inside), *inputs)[0]
        known = ~np.isnan(probe + sum(np.minimum(np.abs(end), 0) for end in (*ends, limit)))
        rows = rows[np.broadcast_to(known, (64, 1, len(rows))).any(axis=(0, 1))]
        share = max(1, _MOST_CELLS // len(self.own.values))
        for start in range(0, len(rows), share):
            self._draw(rows[start : start + share])
        self.waiting[rows] = False
        return bool(len(rows))

    def _draw(self, rows: Array) -> None:
        uniforms = self._uniforms((len(self.own.values), len(rows)))
        left = np.arange(len(uniforms))
        # Most replications of a count need a short window, and only the others pay for a long one.
        for window in _WINDOWS if self.law.discrete else _WINDOWS[-1:]:
            drawn = np.array(self._drawn(rows, left, uniforms[left], window), dtype=float)
            for x, numbers in zip(_recorded(self.law), drawn, strict=True):
                self.columns[name_of(x)].values[np.ix_(left, self.positions[rows])] = numbers
            if not len(left := left[~np.isfinite(drawn).all(axis=(0, 2))]):
                return
        raise Unable(f"the law of {name_of(self.law.variables[0])} cannot be drawn from at these values")

    def _drawn(self, rows: Array, replications: Array, uniforms: Array, window: int) -> list[Array]:
        inputs = self._inputs(rows, replications)
        *ends, limit = (np.atleast_2d(end) for end in self.ends(*inputs))

        def log_density(*point: Array) -> Array:
            height, inside = self.density(*point, *inputs)
            return height if self.law.region is sp.true else np.where(inside, height, -np.inf)

        if len(self.law.variables) > 1 and self.law.discrete:
            return _enumerated(log_density, ends, uniforms)
        if len(self.law.variables) > 1:
            return _walked(log_density, ends, uniforms.shape, self.generator)
        if self.law.discrete:
            grid = Grid.of_counts(log_density, ends[0], ends[1], window)
        else:
            grid = Grid.covering(log_density, ends[0], ends[1], nodes=41, tolerance=3e-3)
        slack = 1e-6 if self.law.discrete else 5e-3
        is_whole = np.abs(grid.rough_log_mass) < slack if self.law.normalised else grid.settled
        drawn = np.where(is_whole, grid.quantile(uniforms), np.nan)
        return [np.minimum(drawn, limit), drawn <= limit] if self.law.censoring else [drawn]

    def _uniforms(self, shape: tuple[int, ...]) -> Array:
        size = shape[0] // BLOCKS if shape[0] % BLOCKS == 0 else 1
        strata = np.broadcast_to(np.arange(size)[:, None], (shape[0] // size, size, shape[1]))
        return (self.generator.permuted(strata, axis=1).reshape(shape) + self.generator.random(shape)) / size


def _enumerated(log_density: Callable[..., Array], ends: list[Array], uniforms: Array) -> list[Array]:
    spans = [(low.min(), high.max() + 1) for low, high in zip(ends[::2], ends[1::2], strict=True)]
    if not np.prod([high - low for low, high in spans]) <= _MOST_OUTCOMES:
        raise Unable("a joint law of counts has too many outcomes to draw from")
    kept, heights = [], []
    for outcome in np.array(list(product(*(np.arange(*span) for span in spans)))):
        if np.isfinite(height := log_density(*outcome[:, None, None])).any():
            kept.append(outcome)
            heights.append(np.broadcast_to(height, uniforms.shape))
    cumulative = np.exp(heights - np.max(heights, axis=0)).cumsum(axis=0)
    return list(np.moveaxis(np.array(kept)[first_above(cumulative / cumulative[-1], uniforms)], -1, 0))


def _unbounded(s: Array, low: Array, high: Array) -> tuple[Array, Any]:
    return (s, 0.0) if np.isinf(low).all() and np.isinf(high).all() else unstretched(s, low, high)


def _walked(
    log_density: Callable[..., Array], ends: list[Array], shape: tuple[int, ...], generator: np.random.Generator
) -> list[Array]:
    def placed(s: Array) -> tuple[list[Array], Array]:
        points, slopes = zip(*map(_unbounded, s, ends[::2], ends[1::2]), strict=True)
        height = log_density(*points) + sum(slopes)
        return list(points), np.where(height < np.inf, height, -np.inf)

    s = generator.normal(0, 1.5, (len(ends) // 2, *shape))
    height = placed(s)[1]
    for step in range(_STEPS_PER_COORDINATE * len(s)):
        first, second = (generator.permutation(shape[0]) for _ in range(2))
        proposal = s + (s[:, first] - s[:, second]) * generator.choice([0.25, 1.7 / np.sqrt(len(s)), 1.0])
        proposal += generator.normal(0, 0.05, s.shape) if step % 4 == 0 else 0
        # A walker outside the region starts again from another.
        proposal = np.where(np.isneginf(height), s[:, first] + generator.normal(0, 0.3, s.shape), proposal)
        proposed = placed(proposal)[1]
        moves = proposed > height - generator.exponential(size=shape)
        s, height = np.where(moves, proposal, s), np.where(moves, proposed, height)
    return [np.where(np.isfinite(height), x, np.nan) for x in placed(s)[0]]
