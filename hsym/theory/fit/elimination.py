"""Sums and maxima of exp(h) over a product of nodes, by eliminating the unobservables from the leaves to the roots.

Each element has K nodes, which run along one axis of a grid that all elements share. Over an elimination tree of
depth d the grid has d axes, however many elements there are. Where the links form a forest, as in a chain, two axes
suffice for any depth, and the elimination is the forward and backward recursions, or Viterbi's for the maximum.

A table has a row for each point of the grid and a column for each element.
"""

from __future__ import annotations

from functools import cached_property
from itertools import combinations

import numpy as np

from hsym.numeric.sparse import Floats, Integers
from hsym.theory.fit.surface import Surface

_MAX_TABLE_SIZE, _MAX_EVALUATIONS = 12_000_000, 60_000_000
_CHUNK_SIZE = 100_000


def sum_columns(matrix: Floats, targets: Integers, size: int) -> Floats:
    """Return a matrix of `size` columns, in which column `targets[k]` sums the columns k of `matrix`."""
    flat = (np.arange(len(matrix))[:, None] * size + targets).ravel()
    return np.bincount(flat, matrix.ravel(), len(matrix) * size).astype(float, copy=False).reshape(-1, size)


def split_into_chunks(point_count: int, row_count: int) -> list[slice]:
    """Return slices of the points, short enough to evaluate `row_count` rows at each within the cache."""
    size = _CHUNK_SIZE // row_count + 1
    return [slice(start, start + size) for start in range(0, point_count, size)]


def find_neighbours(surface: Surface) -> list[set[int]]:
    """Return, for each element, the other elements with which it shares a term."""
    neighbours: list[set[int]] = [set() for _ in range(surface.layout.size)]
    for first, second in (pair for term in surface.linked for pair in combinations(term.slots.values(), 2)):
        for a, b in set(zip(first.tolist(), second.tolist(), strict=True)):
            neighbours[a] |= {b} - {a}
            neighbours[b] |= {a} - {b}
    return neighbours


def build_grid(surface: Surface) -> TreeGrid:
    """Return the grid with the fewest axes."""
    if surface.pattern.tree[1].max(initial=0) >= 2:
        neighbours = find_neighbours(surface)
        if sum(map(len, neighbours)) == 2 * (surface.layout.size - surface.group_count):
            return ForestGrid(surface, neighbours)
    return TreeGrid(surface)


class TreeGrid:
    def __init__(self, surface: Surface) -> None:
        self.surface = surface
        self.parent, self.depth = surface.pattern.tree
        self.axes = self.depth
        """The axis along which each element's own nodes run."""

    @cached_property
    def dimension(self) -> int:
        return int(self.axes.max(initial=0)) + 1

    @cached_property
    def max_node_count(self) -> float:
        """The largest affordable K."""
        row_count = sum(term.count for term in self.surface.linked)
        return min(_MAX_TABLE_SIZE / len(self.axes), _MAX_EVALUATIONS / row_count) ** (1 / self.dimension)

    @cached_property
    def generations(self) -> list[Integers]:
        return np.split(np.argsort(self.depth, kind="stable"), np.cumsum(np.bincount(self.depth))[:-1])

    @cached_property
    def owners(self) -> list[Integers]:
        """For each term and row, the deepest of its elements. The others are that one's ancestors."""
        stacks = (np.array(list(term.slots.values())) for term in self.surface.linked)
        return [np.take_along_axis(stack, self.depth[stack].argmax(axis=0)[None], axis=0)[0] for stack in stacks]

    def get_indices(self, node_count: int) -> Integers:
        """Return the index of each point of the grid along each axis."""
        return np.indices((node_count,) * self.dimension).reshape(self.dimension, -1).T

    def to_table(self, nodes: Floats) -> Floats:
        """Return the table of a matrix that has K rows and a column for each element."""
        if self.dimension == 1:
            return nodes
        return np.take_along_axis(nodes, self.get_indices(len(nodes))[:, self.axes], axis=0)

    def add_terms(self, theta: Floats, v: Floats, log_weights: Floats) -> Floats:
        """Return the table `log_weights` plus the terms that each element owns, at the table of values `v`."""
        table = log_weights.copy()
        for term, owners in zip(self.surface.linked, self.owners, strict=True):
            for chunk in split_into_chunks(len(v), term.count):
                table[chunk] += sum_columns(term.value(theta, v[chunk]), owners, v.shape[1])
        return np.where(table < np.inf, table, -np.inf)

    def _count_nodes(self, table: Floats) -> int:
        return round(len(table) ** (1 / self.dimension))

    def _pass_to_parents(self, table: Floats, depth: int, messages: Floats) -> Floats:
        """Return `table` without its last axis of nodes, plus the messages from the elements at `depth`."""
        members, reduced = self.generations[depth], table[..., 0, :]
        sums = sum_columns(messages.reshape(-1, len(members)), self.parent[members], len(self.axes))
        return reduced + sums.reshape(reduced.shape)

    def integrate(self, table: Floats) -> tuple[Floats, Floats]:
        """Return the log of the sum of exp(`table`) for each root, and the table of posterior probabilities."""
        count, size, deepest = self._count_nodes(table), table.shape[1], self.dimension - 1
        shape = (count,) * self.dimension
        table = table.reshape(*shape, size)
        conditionals: dict[int, Floats] = {}
        for depth, members in reversed(list(enumerate(self.generations))):
            log_masses, conditionals[depth] = _normalise(table[..., members], depth)
            if depth:
                table = self._pass_to_parents(table, depth, log_masses)
        weights = np.ones((*shape, size))
        for depth, members in enumerate(self.generations):
            conditional = conditionals[depth].reshape(*shape[: depth + 1], *[1] * (deepest - depth), -1)
            # An element does not vary along the deeper axes, so its weight is spread evenly over them.
            above = weights[..., self.parent[members]] * count if depth else count ** -float(deepest)
            weights[..., members] = conditional * above
        return log_masses.ravel(), weights.reshape(-1, size)

    def maximise(self, table: Floats) -> Integers:
        """Return the index of each element's node at the joint maximum."""
        count, size = self._count_nodes(table), table.shape[1]
        table = table.reshape(*(count,) * self.dimension, size)
        choices: dict[int, Integers] = {}
        for depth, members in reversed(list(enumerate(self.generations))):
            choices[depth] = table[..., members].argmax(axis=depth).reshape(-1, len(members))
            if depth:
                table = self._pass_to_parents(table, depth, table[..., members].max(axis=depth))
        paths = np.zeros(size, dtype=np.int64)
        for depth, members in enumerate(self.generations):
            above = paths[self.parent[members]]
            paths[members] = above * count + choices[depth][above, np.arange(len(members))]
        return paths % count


class ForestGrid(TreeGrid):
    """One axis serves the elements at even depths, and the other those at odd depths."""

    def __init__(self, surface: Surface, neighbours: list[set[int]]) -> None:
        super().__init__(surface)
        self.parent, self.depth = np.arange(len(neighbours)), np.zeros(len(neighbours), dtype=np.int64)
        queue = np.unique(surface.pattern.groups, return_index=True)[1].tolist()
        for element in queue:
            children = sorted(neighbours[element] - {int(self.parent[element])})
            self.parent[children], self.depth[children] = element, self.depth[element] + 1
            queue += children
        self.axes = self.depth % 2

    def _to_matrices(self, table: Floats) -> Floats:
        """Return for each element a matrix with a row for each of its nodes, and a column for each of its parent's."""
        count = self._count_nodes(table)
        return self._transpose_odd(table.T.copy().reshape(-1, count, count))

    def _transpose_odd(self, matrices: Floats) -> Floats:
        matrices[self.axes == 1] = matrices[self.axes == 1].swapaxes(1, 2)
        return matrices

    def integrate(self, table: Floats) -> tuple[Floats, Floats]:
        matrices = self._to_matrices(table)
        messages = np.zeros(matrices.shape[:2])
        for members in reversed(self.generations):
            log_masses, matrices[members] = _normalise(matrices[members] + messages[members, :, None], 1)
            np.add.at(messages, self.parent[members], log_masses[:, 0])
        # A root is its own parent and its columns are equal, so any probabilities will do for them.
        marginals = np.full(messages.shape, 1 / matrices.shape[1])
        for members in self.generations:
            matrices[members] *= marginals[self.parent[members], None, :]
            marginals[members] = matrices[members].sum(axis=2)
        return log_masses[:, 0, 0], self._transpose_odd(matrices).reshape(len(matrices), -1).T

    def maximise(self, table: Floats) -> Integers:
        matrices = self._to_matrices(table)
        messages = np.zeros(matrices.shape[:2])
        for members in reversed(self.generations):
            matrices[members] += messages[members, :, None]
            np.add.at(messages, self.parent[members], matrices[members].max(axis=1))
        choices, indices = matrices.argmax(axis=1), np.zeros(len(matrices), dtype=np.int64)
        for members in self.generations:
            indices[members] = choices[members, indices[self.parent[members]]]
        return indices


def _normalise(logs: Floats, axis: int) -> tuple[Floats, Floats]:
    """Return the log of the sum of exp(`logs`) along `axis`, and each entry's share of that sum."""
    maximum = logs.max(axis=axis, keepdims=True).clip(min=-1e300)
    shares = np.exp(logs - maximum)
    totals = shares.sum(axis=axis, keepdims=True)
    return maximum + np.log(totals), shares / totals.clip(min=1)
