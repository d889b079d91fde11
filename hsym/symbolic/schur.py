"""The inverse of a symmetric matrix of symbolic size, by Schur complements.

Families of coordinates are eliminated from the innermost outwards, which leaves a small dense matrix S. That is a
factorisation L D L', so the inverse is the covariance of a Gaussian hierarchy: each element is its own noise, of
variance 1/D, less a multiple of the coordinates above it, and the coordinates that are left have covariance S^-1.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations_with_replacement

import sympy as sp
from sympy.utilities.iterables import connected_components

from hsym.errors import Unable
from hsym.model.model import Loop, indices_of
from hsym.symbolic.abbreviations import Abbreviations
from hsym.symbolic.algebra import is_zero, shortest, size
from hsym.symbolic.blocks import Axis, Blocks, Entry, axis_of, renamed_loops
from hsym.symbolic.sums import depends_on, substitute, total
from hsym.symbolic.tridiagonal import Tridiagonal, along
from hsym.symbolic.units import under_one_sign

_LARGEST_WRITTEN_OUT = 4


class Singular(Exception):
    """The matrix has no inverse."""


class Schur:
    def __init__(self, matrix: Blocks, names: Abbreviations) -> None:
        self._axes, self._entries, self._names = matrix.axes, list(matrix.entries), names
        self._slopes: dict[Axis, dict[sp.Expr, sp.Expr]] = {}
        self.divisors: list[sp.Expr] = []
        """The pivots and determinants by which `inverse` divides."""
        self.placeholders: set[str] = set()
        """The names of the entries of S^-1 that `inverse` did not write out."""
        self.pivots: dict[Axis, sp.Expr | Tridiagonal] = {}
        """The diagonal entry of each family at the time when it is eliminated."""
        for axis in sorted((axis for axis in reversed(self._axes) if axis.loops), key=lambda x: -len(x.loops)):
            self._eliminate(axis)
        self.border = tuple(axis.symbol for axis in self._axes if not axis.loops)
        self.complement = self._dense()
        """S, on the coordinates of `border`."""
        places = range(len(self.border))
        links = [(a, b) for a in places for b in places if self.complement[a, b] != 0]
        self.groups: list[list[int]] = [sorted(group) for group in connected_components((list(places), links))]
        """The places of S that are linked to one another."""
        self.is_written_out = all(len(group) <= _LARGEST_WRITTEN_OUT for group in self.groups)

    def _dense(self) -> sp.ImmutableMatrix:
        cells: dict[frozenset[sp.Expr], sp.Expr] = defaultdict(lambda: sp.S.Zero)
        for entry in self._entries:
            cells[frozenset((entry.row, entry.column))] += entry.value
        tidy = compact if len(self.border) <= 3 * _LARGEST_WRITTEN_OUT else sp.S
        return sp.ImmutableMatrix([[tidy(cells[frozenset((a, b))]) for b in self.border] for a in self.border])

    def _axis_of(self, element: sp.Expr) -> Axis:
        return axis_of(element, self._axes)

    def _eliminate(self, axis: Axis) -> None:
        sides = [(entry, [self._axis_of(x) == axis for x in entry[:2]]) for entry in self._entries]
        own = [entry for entry, on in sides if all(on)]
        cross = [entry if on[1] else Entry(entry.column, entry.row, *entry[2:]) for entry, on in sides if sum(on) == 1]
        self._entries = [entry for entry, on in sides if not any(on)]
        if any(entry.row != entry.column for entry in own):
            borders, slopes = self._chain_slopes(axis, own, cross)
        else:
            borders, slopes = self._diagonal_slopes(axis, own, cross)
        indices = [loop.symbol for loop in axis.loops]
        self._slopes[axis] = {
            x: self._names.name_if_long(f"g{self._axes.index(self._axis_of(x)) + 1}", slope, indices)
            for x, slope in slopes.items()
        }
        for a, b in combinations_with_replacement(sorted(borders, key=lambda x: len(self._axis_of(x).loops)), 2):
            inner, outer = self._loops_at(b), self._loops_at(a)
            if not set(outer) <= set(inner) <= set(axis.loops):
                raise Unable("the effects are crossed, so the inverse has no block form")
            value = total(borders[a] * slopes[b], [loop for loop in axis.loops if loop not in inner])
            self._entries.append(Entry(a, b, -value, inner))

    def _loops_at(self, element: sp.Expr) -> tuple[Loop, ...]:
        axis = self._axis_of(element)
        return renamed_loops(axis.loops, _renaming(axis.symbol, element))

    def _diagonal_slopes(self, axis: Axis, own: list[Entry], cross: list[Entry]) -> tuple[dict, dict]:
        borders: dict[sp.Expr, sp.Expr] = defaultdict(lambda: sp.S.Zero)
        for row, column, value, loops in (*own, *cross):
            renaming = _renaming(column, axis.symbol)
            if set(renamed_loops(loops, renaming)) != set(axis.loops):
                raise Unable("the effects are crossed or not alike, so the inverse has no block form")
            borders[substitute(row, renaming)] += substitute(value, renaming)
        pivot = compact(borders.pop(axis.symbol, sp.S.Zero))
        if pivot == 0:
            raise Unable("a diagonal block is zero") if borders else Singular()
        indices = [loop.symbol for loop in axis.loops]
        self.pivots[axis] = named = self._names.name_if_long("D", pivot, indices)
        self.divisors.append(named)
        return borders, {x: shortest(value / (named if pivot.has(sp.Sum) else pivot)) for x, value in borders.items()}

    def _chain_slopes(self, axis: Axis, own: list[Entry], cross: list[Entry]) -> tuple[dict, dict]:
        if any(self._axis_of(entry.row).loops for entry in cross):
            raise Unable("the chain is linked to other families of effects")
        self.pivots[axis] = core = Tridiagonal(own, axis, self._names)
        self.divisors.append(core.determinant)
        rows = dict.fromkeys(entry.row for entry in cross)
        borders = {x: along([(entry.column, entry) for entry in cross if entry.row == x], axis) for x in rows}
        t = core.loop.symbol
        k = self._names.index(t, *borders.values())
        sums = (
            total(core.inverse(t, k) * substitute(b, {t: k}), [core.loop._replace(symbol=k)]) for b in borders.values()
        )
        return borders, {x: self._names.name("g", value, [t]) for x, value in zip(borders, sums, strict=True)}

    def minors(self) -> Iterator[sp.Expr]:
        """The leading minors of each group of S. With the pivots, they are positive when the matrix is definite."""
        for group in self.groups:
            yield from (_determinant(self.complement[group[:k], group[:k]]) for k in range(1, len(group) + 1))

    def inverse(self) -> Blocks:
        covariance = self._border_inverse()
        loadings = {axis: self._loadings(axis.symbol) for axis in self._axes}
        entries = []
        for first, second in combinations_with_replacement(self._axes, 2):
            sources = [source for source in loadings[first] if self._axis_of(source).loops]
            entries += [e for source in sources for e in self._through_noise(source, first, second)]
            entries.append(self._through_border(covariance, first, second))
        return Blocks(self._axes, tuple(entry for entry in entries if entry.value != 0))

    def _loadings(self, element: sp.Expr) -> dict[sp.Expr, sp.Expr]:
        """The coefficient in an element of each noise, and of each coordinate of the border."""
        axis, found = self._axis_of(element), defaultdict(lambda: sp.S.Zero, {element: sp.S.One})
        renaming = _renaming(axis.symbol, element)
        for above, slope in self._slopes.get(axis, {}).items():
            for source, loading in self._loadings(substitute(above, renaming)).items():
                found[source] -= substitute(slope, renaming) * loading
        return found

    def _apart(self, first: Axis, second: Axis, shared: dict[sp.Expr, sp.Expr]) -> tuple[sp.Expr, tuple[Loop, ...]]:
        """An element of the second axis whose indices differ from the first's but where shared, and both loops."""
        renaming, used = dict(shared), sp.Tuple(*(part for axis in self._axes for loop in axis.loops for part in loop))
        for loop in second.loops:
            if loop.symbol not in shared and depends_on(first.symbol, loop.symbol):
                renaming[loop.symbol] = self._names.index(loop.symbol, used, *renaming.values())
        own = renamed_loops([loop for loop in second.loops if loop.symbol not in shared], renaming)
        return substitute(second.symbol, renaming), (*first.loops, *own)

    def _through_noise(self, source: sp.Expr, first: Axis, second: Axis) -> Iterator[Entry]:
        axis = self._axis_of(source)
        pivot = self.pivots[axis]
        for same in (x for x in self._loadings(second.symbol) if self._axis_of(x) == axis):
            if isinstance(pivot, Tridiagonal):
                column, loops = self._apart(first, second, {})
                yield Entry(source, column, pivot.inverse(*indices_of(source), *indices_of(column)), loops)
            else:
                column, loops = self._apart(first, second, dict(zip(indices_of(same), indices_of(source), strict=True)))
                product = self._loadings(first.symbol)[source] * self._loadings(column)[source]
                yield Entry(
                    first.symbol, column, shortest(product / substitute(pivot, _renaming(axis.symbol, source))), loops
                )

    def _through_border(self, covariance: dict[tuple[sp.Expr, sp.Expr], sp.Expr], first: Axis, second: Axis) -> Entry:
        column, loops = self._apart(first, second, {})
        left, right = self._loadings(first.symbol), self._loadings(column)
        parts = [left[a] * right[b] * covariance[a, b] for a in left for b in right if (a, b) in covariance]
        return Entry(first.symbol, column, shortest(parts[0]) if len(parts) == 1 else sp.Add(*parts), loops)

    def _border_inverse(self) -> dict[tuple[sp.Expr, sp.Expr], sp.Expr]:
        """S^-1 entry by entry. The entries of a large group stay names, which the caller must explain."""
        found = {}
        for group in self.groups:
            written = self._group_inverse(group) if len(group) <= _LARGEST_WRITTEN_OUT else {}
            for a, b in combinations_with_replacement(group, 2):
                name = f"V{a + 1}{'_' * (len(self.border) > 9)}{b + 1}"
                value = written[a, b] if written else self._names.symbol(name)
                if not written:
                    self.placeholders.add(value.name)
                elif self.pivots:
                    value = (self._names.name if len(group) > 1 else self._names.name_if_long)(name, value)
                found[self.border[a], self.border[b]] = found[self.border[b], self.border[a]] = value
        return found

    def _group_inverse(self, group: list[int]) -> dict[tuple[int, int], sp.Expr]:
        """By cofactors, over names for the entries that hold sums."""
        block = sp.Matrix(self.complement[group, group])
        if is_zero(_determinant(block)):
            raise Singular
        pairs = list(combinations_with_replacement(range(len(group)), 2))
        for a, b in pairs if len(group) > 1 and block.has(sp.Sum, sp.Integral, sp.polygamma) else ():
            if block[a, b] != 0:
                block[a, b] = block[b, a] = self._names.name(f"S{group[a] + 1}{group[b] + 1}", block[a, b])
        determinant = shortest(_determinant(block))
        if len(group) > 2 and self.pivots:
            determinant = self._names.name_if_long("Delta", determinant)
        self.divisors.append(determinant)
        cofactors = {(a, b): (-1) ** (a + b) * _determinant(block.minor_submatrix(a, b)) for a, b in pairs}
        return {(group[a], group[b]): shortest(value / determinant) for (a, b), value in cofactors.items()}


def compact(expr: sp.Expr) -> sp.Expr:
    """The shortest form, with sums over the same loops merged where that helps."""
    forms = [shortest(expr), shortest(under_one_sign(expr, shortest))] if expr.has(sp.Sum) else [shortest(expr)]
    return min(forms, key=size)


def _determinant(matrix: sp.MatrixBase) -> sp.Expr:
    row = [(k, x) for k, x in enumerate(matrix[0, :]) if x != 0] if matrix.rows else []
    return sp.Add(*((-1) ** k * x * _determinant(matrix.minor_submatrix(0, k)) for k, x in row)) if matrix else sp.S.One


def _renaming(element: sp.Expr, other: sp.Expr) -> dict[sp.Expr, sp.Expr]:
    return {a: b for a, b in zip(indices_of(element), indices_of(other), strict=True) if a != b and a.is_Symbol}
