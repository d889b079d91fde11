"""Finite differences of a sum of rows, each of which depends on few coordinates.

Coordinates that share no row get one colour and are perturbed together (Curtis, Powell and Reid, 1974), so the number
of evaluations depends on the number of colours and not on the size of the data.
"""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import splu

from hsym.errors import Unable
from hsym.numeric import differences
from hsym.numeric.grids import Array

_MAX_CELLS = 60_000_000


def sum_rows(matrix: sparse.csr_array, rows: Array) -> Array:
    """Apply a sparse matrix along the last axis of `rows`."""
    flat = rows.reshape(int(np.prod(rows.shape[:-1])), rows.shape[-1])
    return (matrix @ flat.T).T.reshape(*rows.shape[:-1], matrix.shape[0])


def build_indicator(targets: Array, target_count: int) -> sparse.csr_array:
    """Return the matrix that adds entry k to `targets[k]`. Negative targets are dropped."""
    (kept,) = np.nonzero(targets >= 0)
    return sparse.csr_array((np.ones(len(kept)), (targets[kept], kept)), shape=(target_count, len(targets)))


class SparseMatrices(NamedTuple):
    """Square matrices with one pattern. Entries at the same row and column add up."""

    rows: Array
    columns: Array
    entries: Array
    size: int

    def to_dense(self) -> Array:
        flat = sum_rows(build_indicator(self.rows * self.size + self.columns, self.size**2), self.entries)
        return flat.reshape(*flat.shape[:-1], self.size, self.size)

    @property
    def diagonal(self) -> Array:
        return sum_rows(build_indicator(np.where(self.rows == self.columns, self.rows, -1), self.size), self.entries)


class Factorisation:
    """LU factors of each matrix of a batch. Without pivoting, the signs of the pivots are those of the eigenvalues.

    Later coordinates are eliminated first, which causes no fill-in for layers and chains.
    """

    def __init__(self, matrices: SparseMatrices, pivoting: bool = False) -> None:
        shape = (*matrices.entries.shape[:-1], matrices.size)
        total = int(np.prod(shape))
        last = total - 1 - np.arange(0, total, matrices.size)[:, None]
        pattern = ((last - matrices.rows).ravel(), (last - matrices.columns).ravel())
        entries = np.nan_to_num(matrices.entries, posinf=0, neginf=0).ravel()
        matrix = sparse.csc_array((entries, pattern), shape=(total, total))
        if not pivoting:
            # An exactly singular matrix would abort the factorisation of the whole batch.
            matrix += sparse.diags_array(1e-13 * np.abs(matrix.diagonal()) + 1e-100)
        try:
            self._factors = splu(matrix, permc_spec="NATURAL", diag_pivot_thresh=float(pivoting), relax=1, panel_size=1)
        except RuntimeError as error:
            raise Unable(f"a matrix of finite differences of order {matrices.size} is singular") from error
        self.pivots = self._factors.U.diagonal()[self._factors.perm_c][::-1].reshape(shape)

    def solve(self, right: Array) -> Array:
        return self._factors.solve(np.ascontiguousarray(right.ravel()[::-1]))[::-1].reshape(right.shape)


class Colouring:
    def __init__(self, incidence: sparse.csr_array, is_count: Array) -> None:
        """`incidence[k, r]` is 1 if row r depends on coordinate k. Counts get colours of their own."""
        self.incidence, self.size = incidence, incidence.shape[0]
        self.adjacency = (incidence @ incidence.T).tocsr()
        self.colours = np.zeros(self.size, dtype=int)
        starts, neighbours = self.adjacency.indptr, self.adjacency.indices
        for k in np.flatnonzero(np.diff(starts) > 1):
            others = neighbours[starts[k] : starts[k + 1]]
            used = set(self.colours[others[(others < k) & (is_count[others] == is_count[k])]].tolist())
            self.colours[k] = min(set(range(len(used) + 1)) - used)
        self.colours = np.unique(2 * self.colours + is_count, return_inverse=True)[1]
        self.masks = self.colours == np.arange(self.colours.max(initial=-1) + 1)[:, None]

    @cached_property
    def slots(self) -> Array:
        """For each row and colour, the coordinate of that colour on which the row depends, or -1."""
        pairs = self.incidence.tocoo()
        slots = np.full((self.incidence.shape[1], len(self.masks)), -1)
        slots[pairs.col, self.colours[pairs.row]] = pairs.row
        return slots

    @cached_property
    def groups(self) -> Array:
        """The connected component of each coordinate."""
        return connected_components(self.adjacency, directed=False)[1]

    @cached_property
    def group_coordinates(self) -> sparse.csr_array:
        return build_indicator(self.groups, self.groups.max(initial=-1) + 1)

    @cached_property
    def group_rows(self) -> sparse.csr_array:
        return ((self.group_coordinates @ self.incidence) > 0).astype(float)

    def compute_conditionals(self, f: differences.Function, z: Array, moved: Array) -> Array:
        """Return, for each coordinate, the sum of its rows when it alone takes its value from `moved`."""
        result = np.empty(moved.shape)
        for mask in self.masks:
            result[..., mask] = sum_rows(self.incidence, f(np.where(mask, moved, z)))[..., mask]
        return result

    def find_steps(self, f: differences.Function, z: Array, room: Array, target: float = differences.BEND) -> Array:
        centre = sum_rows(self.incidence, f(z))

        def measure_curvature(steps: Array) -> Array:
            sides = self.compute_conditionals(f, z, np.stack([z + steps, z - steps]))
            return np.where(np.isfinite(centre), np.abs(sides.sum(axis=0) - 2 * centre), target)

        return differences.adapt_steps(measure_curvature, z, room, target)

    def differentiate_rows(self, f: differences.Function, z: Array, steps: Array) -> differences.Derivatives:
        """Return each row's derivatives by colour, in units of `steps`, to second order in them."""
        colour_count = len(self.masks)
        if colour_count**2 * self.incidence.shape[1] * z[..., 0].size > _MAX_CELLS:
            raise Unable(f"{colour_count} coordinates share one term, which is too many for finite differences")

        def evaluate_offsets(offsets: Array) -> Array:
            moves = (offsets @ self.masks).reshape(len(offsets), *[1] * (z.ndim - 1), self.size)
            return np.moveaxis(f(z + moves * steps), 0, -1)

        return differences.derivatives(evaluate_offsets, np.zeros(colour_count), np.ones(colour_count))

    def extrapolate_rows(self, f: differences.Function, z: Array, steps: Array) -> differences.Derivatives:
        """As `differentiate_rows`, to fourth order in the steps."""
        long, short = self.differentiate_rows(f, z, steps), self.differentiate_rows(f, z, steps / 2)
        return differences.Derivatives((8 * short[0] - long[0]) / 3, (16 * short[1] - long[1]) / 3)

    def assemble_gradient(self, rows: Array) -> Array:
        return sum_rows(self._slot_sums, rows.reshape(*rows.shape[:-2], self.slots.size))

    @cached_property
    def _slot_sums(self) -> sparse.csr_array:
        return build_indicator(self.slots.ravel(), self.size)

    def assemble_hessian(self, rows: Array) -> SparseMatrices:
        pairs, sums = self._pair_sums
        entries = sum_rows(sums, rows.reshape(*rows.shape[:-3], sums.shape[1]))
        return SparseMatrices(pairs // self.size, pairs % self.size, entries, self.size)

    @cached_property
    def _pair_sums(self) -> tuple[Array, sparse.csr_array]:
        first, second = self.slots[:, :, None], self.slots[:, None, :]
        codes = np.where((first >= 0) & (second >= 0), first * self.size + second, -1).ravel()
        pairs = np.unique(codes[codes >= 0])
        return pairs, build_indicator(np.where(codes >= 0, np.searchsorted(pairs, codes), -1), len(pairs))
