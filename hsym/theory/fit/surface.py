"""h on one data set, as a function of the unknowns that are eliminated (`v`) and of the other parameters (`theta`)."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from itertools import combinations, combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from hsym.model.values import Values
from hsym.numeric.sparse import Flags, Floats, Integers, Pattern
from hsym.symbolic.blocks import Axis
from hsym.symbolic.sums import depends_on
from hsym.theory.coordinates import Constraint
from hsym.theory.fit.limits import Limits, Space, Wall, as_wall
from hsym.theory.fit.rows import Key, Layout, Rows
from hsym.theory.fit.terms import build_numeric_term
from hsym.theory.hlikelihood import HLikelihood

_KINKS = (sp.Abs, sp.Max, sp.Min, sp.sign, sp.Rel, sp.floor, sp.ceiling)


class Expansion(NamedTuple):
    heights: Floats
    """h for each independent group, without the terms that are free of v."""
    score: Floats
    information: Floats
    """Minus the Hessian, on the surface's pattern."""


class Surface:
    """Parameters that `values` fix are held. `absorbed` parameters are eliminated along with the unobservables."""

    def __init__(self, h: HLikelihood, values: Values, absorbed: tuple[sp.Symbol, ...] = ()) -> None:
        self.h, self.values = h, values
        self.parameters = tuple(x for x, _ in h.parameters if x.name not in values and x not in absorbed)
        self.layout = Layout([*h.unobservables, *map(Axis, absorbed)], values)
        walls, guards = self._walls()
        self.limits = Limits(walls, self.layout, self.parameters)
        self.space = Space(walls, Layout(list(map(Axis, self.parameters)), values))
        self.laws = [self.rows(build_numeric_term(h, term), term.loops) for term in h.terms]
        barriers = [self.rows(sp.Piecewise((0, condition), (-sp.oo, True)), loops) for condition, loops in guards]
        self.terms = [term for term in (*self.laws, *barriers) if term.count]
        self._is_fenced = any(barrier.slots for barrier in barriers)
        self.linked = [term for term in self.terms if term.slots]
        self.is_count: Flags = np.zeros(self.layout.size, dtype=bool)
        for axis, span in zip(self.layout.axes, self.layout.spans, strict=True):
            self.is_count[span] = axis in h.counts
        links = [pair for term in self.linked for pair in combinations(term.slots.values(), 2)]
        ends = (np.concatenate([np.zeros(0, np.int64), *(pair[side] for pair in links)]) for side in (0, 1))
        self.pattern = Pattern(self.layout.size, *ends)
        self.group_count = int(self.pattern.groups.max(initial=-1)) + 1
        self._groups = {term: self.pattern.groups[next(iter(term.slots.values()))] for term in self.linked}
        self.places = {term: dict(self._places(term)) for term in self.linked}
        """Where each second derivative of each term goes in the pattern."""
        self.tensors: dict[int, tuple[Integers, Integers]] = {}
        """The same for higher derivatives, once they are needed: their distinct indices, and each row's."""

    def rows(self, expr: sp.Basic, loops: tuple) -> Rows:
        return Rows(expr, loops, self.layout, self.parameters)

    def _walls(self) -> tuple[list[Wall], list[Constraint]]:
        """The constraints that limit one unknown, and those that can only be tested."""
        unknowns = [*self.layout.symbols, *self.parameters]
        walls, guards = [], []
        for x, loops in (axis for axis in self.h.axes if axis.symbol in unknowns):
            ends = zip(self.h.bounds[x], (sp.S.One, -sp.S.One), strict=True)
            walls += [Wall(x, end, side, loops) for end, side in ends if not end.is_infinite]
        for constraint in self.h.constraints:
            moves = depends_on(constraint.condition, *unknowns)
            wall = as_wall(constraint, self.layout.symbols, self.parameters) if moves else None
            # A limit on a count that moves with the parameters has no derivative, so it can only be tested.
            if wall and not (wall.unknown.is_integer and depends_on(wall.level, *self.parameters)):
                walls.append(wall)
            else:
                guards.append(constraint)
        return walls, guards

    def smooth_slots(self, term: Rows) -> list[sp.Symbol]:
        return [slot for slot, positions in term.slots.items() if not self.is_count[positions[0]]]

    def derivatives(self, term: Rows, order: int) -> list[Key]:
        """Those in v that are not zero, each once."""
        return [key for key in combinations_with_replacement(self.smooth_slots(term), order) if term.partial(key) != 0]

    def _places(self, term: Rows) -> Iterator[tuple[Key, Integers]]:
        for a, b in self.derivatives(term, 2):
            yield (a, b), self.pattern.place(term.slots[a], term.slots[b])

    @cached_property
    def is_gaussian(self) -> bool:
        """Whether h is a quadratic in v over the whole space, so that Laplace's formula is exact."""
        free = not self.is_count.any() and not self.limits.chart(np.ones(len(self.parameters))).sides.any()
        return (
            free
            and not self.has_kinks
            and not self._is_fenced
            and not any(self.derivatives(term, 3) for term in self.linked)
        )

    def kinks(self, in_parameters: bool) -> list[tuple[Rows, sp.Basic]]:
        """The parts of the laws that may put a corner or a jump in h: in v, or else in the parameters."""
        found = ((term, part) for term in self.laws if term.count for part in sorted(term.expr.atoms(*_KINKS), key=str))
        return [
            (term, part)
            for term, part in found
            if part.has(*(self.parameters if in_parameters else self.smooth_slots(term)))
        ]

    @cached_property
    def has_kinks(self) -> bool:
        return bool(self.kinks(in_parameters=False))

    @property
    def has_corners(self) -> bool:
        """Whether a criterion may have a corner in the parameters, from a law or from limits that meet."""
        return self.limits.move or self.space.is_coupled or bool(self.kinks(in_parameters=True))

    @cached_property
    def _plans(self) -> dict[Rows, list[Key]]:
        return {term: [(), *self.derivatives(term, 1), *self.places[term]] for term in self.linked}

    def expand(self, theta: Floats, v: Floats) -> Expansion:
        size = self.layout.size
        heights, score, information = np.zeros(self.group_count), np.zeros(size), np.zeros(len(self.pattern.rows))
        information[:size] = self.is_count
        for term, keys in self._plans.items():
            for key, column in zip(keys, term.at(keys, theta, v), strict=True):
                if len(key) == 2:
                    places = self.places[term][key]
                    # A mixed derivative whose two elements are the same one counts twice.
                    column = column if key[0] == key[1] else np.where(places < size, 2 * column, column)
                    information -= np.bincount(places, column, len(information))
                elif key:
                    score += np.bincount(term.slots[key[0]], column, size)
                else:
                    heights += np.bincount(self._groups[term], column, len(heights))
        return Expansion(heights, score, information)

    def constant(self, theta: Floats) -> float:
        """The terms that are free of v."""
        return float(sum(term.value(theta, np.zeros(0)).sum() for term in self.terms if not term.slots))

    def gradient(self, theta: Floats, v: Floats, weights: dict[Rows, dict[Key, Any]] | None = None) -> Floats:
        """In the parameters at fixed v: of h, plus a weighted sum of its terms' derivatives."""
        each = (term.gradient({(): np.ones(1), **(weights or {}).get(term, {})}, theta, v) for term in self.terms)
        return sum(each, np.zeros(len(theta)))

    def cross(self, theta: Floats, v: Floats) -> Floats:
        """The second derivatives in one parameter (a row) and one element of v."""
        cross = np.zeros((len(theta), len(v)))
        for term in self.linked:
            for key in self.derivatives(term, 1):
                slopes = term.at([(*key, x) for x in self.parameters], theta, v)
                for row, slope in zip(cross, slopes, strict=True):
                    row += np.bincount(term.slots[key[0]], slope, len(v))
        return cross
