"""Sparse symmetric matrices: solves, determinants and the entries of the inverse.

The method is an LDL' factorisation that eliminates a whole set of unconnected unknowns at each level, so that
every level is a few array operations. Independent groups take one level for each effect, nested effects one for
each depth, and a chain about log n (cyclic reduction). What is left of crossed effects is factorised as a dense
matrix. The inverse on the factor's pattern follows from Takahashi's recurrence, level by level in reverse.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hsym.errors import Unable

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]

MOST_PAIRS = 20_000_000
_DENSE_SIZES = range(40, 4000)
_DENSE_SHARE = 0.05
_SCRAMBLE = 2654435761  # Breaks ties between neighbours, the same way in every run.
_SMALLEST_PIVOT = 1e-150


def pairs_within(groups: Integers) -> tuple[Integers, Integers]:
    """The places of all ordered pairs of equal values in a sorted array."""
    starts, ends = np.searchsorted(groups, groups, "left"), np.searchsorted(groups, groups, "right")
    counts = ends - starts
    if counts.sum() > MOST_PAIRS:
        raise Unable("the unobservables are linked to too many others for the memory allowed")
    first = np.repeat(np.arange(len(groups)), counts)
    return first, np.arange(len(first)) - (np.cumsum(counts) - counts - starts)[first]


def ranks_within(groups: Integers) -> Integers:
    """For each value, how many equal ones stand before it."""
    order, ranks = np.argsort(groups, kind="stable"), np.empty(len(groups), dtype=np.int64)
    ranks[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return ranks


@dataclass(frozen=True)
class Level:
    """Unknowns that are eliminated together, and their links (pivot, other) to those that remain."""

    pivots: Integers
    pivot: Integers
    other: Integers
    pairs: tuple[Integers, Integers]
    """Links that share a pivot."""


class Pattern:
    """Where a matrix and its factor have entries. A matrix is then a flat array, with the diagonal first."""

    def __init__(self, size: int, rows: Integers, columns: Integers) -> None:
        self.size = size
        self.levels: list[Level] = []
        left = np.ones(size, dtype=bool)
        seen = [links := self._links(rows, columns)]
        while (count := left.sum()) and not (count in _DENSE_SIZES and len(links) > _DENSE_SHARE * count**2):
            level = self._next_level(left, *np.divmod(links, size))
            left[level.pivots] = False
            self.levels.append(level)
            first, second = (level.other[side] for side in level.pairs)
            seen.append(self._links(first, second))
            links = np.union1d(links[left[links // size] & left[links % size]], seen[-1])
        self.dense = np.flatnonzero(left)
        corner = np.meshgrid(self.dense, self.dense)
        self._keys = np.unique(np.concatenate([*seen, self._links(*corner)]))
        self.rows, self.columns = (np.concatenate([np.arange(size), side]) for side in np.divmod(self._keys, size or 1))
        self.corner = self.place(*corner)
        self.places = [
            (self.place(level.pivot, level.other), self.place(*(level.other[side] for side in level.pairs)))
            for level in self.levels
        ]

    def _key(self, rows: Integers, columns: Integers) -> Integers:
        return np.minimum(rows, columns) * self.size + np.maximum(rows, columns)

    def _links(self, rows: Integers, columns: Integers) -> Integers:
        return np.unique(self._key(rows, columns)[rows != columns])

    def _next_level(self, left: Flags, low: Integers, high: Integers) -> Level:
        """The unknowns that have fewer links than any of their neighbours."""
        here, there = np.concatenate([low, high]), np.concatenate([high, low])
        rank = (np.bincount(here, minlength=self.size) << 32) + np.arange(self.size) * _SCRAMBLE % 2**32
        chosen = left.copy()
        chosen[here[rank[there] < rank[here]]] = False
        links = np.flatnonzero(chosen[here])
        links = links[np.argsort(here[links], kind="stable")]
        return Level(np.flatnonzero(chosen), here[links], there[links], pairs_within(here[links]))

    def place(self, rows: Integers, columns: Integers) -> Integers:
        return np.where(rows == columns, rows, self.size + np.searchsorted(self._keys, self._key(rows, columns)))

    @cached_property
    def tree(self) -> tuple[Integers, Integers]:
        """Each unknown's parent in the elimination tree (itself at a root), and its depth there."""
        parent, depth = np.arange(self.size), np.zeros(self.size, dtype=np.int64)
        parent[self.dense[1:]], depth[self.dense] = self.dense[:-1], np.arange(len(self.dense))
        for level in reversed(self.levels):
            np.maximum.at(depth, level.pivot, depth[level.other] + 1)
            nearest = depth[level.pivot] == depth[level.other] + 1
            parent[level.pivot[nearest]] = level.other[nearest]
        return parent, depth

    @cached_property
    def groups(self) -> Integers:
        """Numbers the independent groups of unknowns from 0, and gives each unknown's."""
        root = self.tree[0]
        while not np.array_equal(root, above := root[root]):
            root = above
        return np.unique(root, return_inverse=True)[1]


class Factor:
    """A negative pivot is replaced by its size, so that a Newton step still climbs; `definite` tells where not."""

    def __init__(self, pattern: Pattern, matrix: Floats) -> None:
        self.pattern = pattern
        matrix = matrix.copy()
        self.definite = np.ones(pattern.size, dtype=bool)
        self.pivots = np.ones(pattern.size)
        self.multipliers: list[Floats] = []
        for level, (links, fill) in zip(pattern.levels, pattern.places, strict=True):
            self._keep(level.pivots, matrix[level.pivots])
            self.multipliers.append(matrix[links] / self.pivots[level.pivot])
            first, second = level.pairs
            update = self.multipliers[-1][first] * matrix[links][second]
            np.subtract.at(matrix, fill, np.where(first == second, update, update / 2))
        self.corner_inverse = self._invert(matrix[pattern.corner])

    def _keep(self, unknowns: Integers, pivots: Floats) -> None:
        self.definite[unknowns] = pivots > 0
        self.pivots[unknowns] = np.maximum(abs(pivots), _SMALLEST_PIVOT)

    def _invert(self, corner: Floats) -> Floats:
        if not corner.size:
            return corner
        scale = np.sqrt(np.maximum(abs(corner.diagonal()), _SMALLEST_PIVOT))
        values, vectors = np.linalg.eigh(np.nan_to_num(corner / np.outer(scale, scale)))
        self._keep(self.pattern.dense, values * scale**2)
        vectors /= np.sqrt(np.outer(scale**2, self.pivots[self.pattern.dense] / scale**2))
        return vectors @ vectors.T

    @property
    def log_determinant(self) -> float:
        return float(np.log(self.pivots).sum())

    def solve(self, vector: Floats) -> Floats:
        x, dense = vector.astype(float), self.pattern.dense
        for level, multipliers in zip(self.pattern.levels, self.multipliers, strict=True):
            np.subtract.at(x, level.other, multipliers * x[level.pivot])
        corner = self.corner_inverse @ x[dense]
        x /= self.pivots
        x[dense] = corner
        return self._substitute_back(x)

    def colour(self, standard: Floats) -> Floats:
        """Takes a standard normal vector to one that has this matrix as its precision. Needs no dense corner."""
        return self._substitute_back(standard / np.sqrt(self.pivots))

    def _substitute_back(self, x: Floats) -> Floats:
        for level, multipliers in zip(self.pattern.levels[::-1], self.multipliers[::-1], strict=True):
            np.subtract.at(x, level.pivot, multipliers * x[level.other])
        return x

    @cached_property
    def inverse(self) -> Floats:
        """The entries of the inverse that the pattern holds."""
        pattern = self.pattern
        inverse = np.zeros(len(pattern.rows))
        inverse[: pattern.size] = 1 / self.pivots
        inverse[pattern.corner] = self.corner_inverse
        steps = list(zip(pattern.levels, pattern.places, self.multipliers, strict=True))
        for level, (links, fill), multipliers in reversed(steps):
            first, second = level.pairs
            inverse[links] = -np.bincount(first, multipliers[second] * inverse[fill], len(links))
            np.subtract.at(inverse, level.pivot, multipliers * inverse[links])
        return inverse
