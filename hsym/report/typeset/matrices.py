"""Matrices of symbolic size as ruled blocks, and matrices too wide for the page as lists of entries."""

from __future__ import annotations

from collections.abc import Callable
from itertools import combinations, pairwise

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.language.prose import Prose, joined, say
from hsym.model.model import indices_of, names_in
from hsym.model.notation import InOrder, applied, enclosed, phrase, scripted
from hsym.symbolic.blocks import Axis, Blocks
from hsym.symbolic.signs import implies
from hsym.theory.results import Definition

_MOST_COLUMNS = 10
_LETTERS = "ABCDFGJKLMNPQTUWXY"
"""Without those that a derivation uses for something else."""


def is_drawable(blocks: Blocks) -> bool:
    return bool(blocks.entries) and 1 < len(blocks.axes) <= _MOST_COLUMNS


def reading(blocks: Blocks) -> Prose:
    """The words that lead into a drawn matrix."""
    typical = ", and with a typical entry of each block in square brackets" * (not blocks.is_finite)
    return say("In the order ", joined(axis.symbol for axis in blocks.axes), typical, ",")


def block_cells(blocks: Blocks) -> sp.ImmutableMatrix:
    """One cell for each pair of axes: a number, a typical entry in square brackets, or a diagonal."""
    typical = blocks.typical()
    if blocks.is_finite:
        return typical
    columns = [Axis(sp.S.One)] if blocks.is_vector else blocks.typical_columns
    return sp.ImmutableMatrix(*typical.shape, lambda r, c: _cell(typical[r, c], blocks.axes[r], columns[c]))


def block_rules(blocks: Blocks) -> tuple[int, ...]:
    """A rule parts each family of coordinates from its neighbours."""
    return tuple(k for k, (before, after) in enumerate(pairwise(blocks.axes), 1) if before.loops or after.loops)


def _cell(value: sp.Expr, row: Axis, column: Axis) -> sp.Expr:
    down, across = (indices_of(axis.symbol) if axis.loops else () for axis in (row, column))
    if value == 0 or not down + across:
        return value
    if _is_share(value):
        on_diagonal = {frozenset(pair) for pair in zip(down, across, strict=False)}
        tests = sp.And.make_args(value.args[0].cond)
        same_shape = len(down) == len(across) and all(isinstance(test, sp.Eq) for test in tests)
        if same_shape and {frozenset(test.args) for test in tests} == on_diagonal:
            return applied(scripted("diag", down), value.args[0].expr)
    shares, everywhere = sp.sift(sp.Add.make_args(value), _is_share, binary=True)
    if shares and not everywhere and _exclude_one_another([share.args[0].cond for share in shares], row, column):
        value = sp.Piecewise(*(share.args[0] for share in shares), (0, True), evaluate=False)
    elif shares:
        value = InOrder(
            *(_with_indicator(*share.args[0]) for share in shares), *[sp.Add(*everywhere)] * bool(everywhere)
        )
    return scripted(enclosed(value, brackets="[]"), down + across)


def _is_share(term: sp.Expr) -> bool:
    """Whether a term of a typical entry is zero except under one condition on the indices."""
    return isinstance(term, sp.Piecewise) and len(term.args) == 2 and term.args[1].expr == 0


def _exclude_one_another(conditions: list[Boolean], *axes: Axis) -> bool:
    """As the first, inner and last elements of a chain do."""
    given = [loop.high >= loop.low + 1 for axis in axes for loop in axis.loops]
    return all(implies((*given, first), second) is False for first, second in combinations(conditions, 2))


def _with_indicator(value: sp.Expr, condition: Boolean) -> sp.Expr:
    sign = -1 if value.could_extract_minus_sign() else 1
    shown = enclosed(sign * value) if value.is_Add else sign * value
    return sign * phrase(shown, " ", applied("I", condition, brackets="{}"))


def with_named_entries(
    matrix: sp.MatrixBase, is_wide: Callable[[sp.Expr], bool], taken: set[str], mirrored: bool
) -> tuple[sp.Basic, list[Definition]]:
    """The matrix with a name for each wide entry, and what the names stand for. The letter joins `taken`.

    In a `mirrored` matrix each block under the diagonal is the transpose of the one above.
    """
    taken |= names_in(matrix.as_immutable())
    letter = next((letter for letter in _LETTERS if letter not in taken), "entry")
    taken.add(letter)
    base, symmetric, too_large = sp.IndexedBase(letter), mirrored or matrix == matrix.T, matrix.cols > _MOST_COLUMNS
    definitions: dict[sp.Expr, sp.Expr] = {}

    def entry(r: int, c: int) -> sp.Expr:
        if matrix[r, c] == 0 or not (too_large or is_wide(matrix[r, c])):
            return matrix[r, c]
        if symmetric and r > c:
            return entry(c, r) if matrix[r, c] == matrix[c, r] else scripted(entry(c, r), above=phrase("⊤"))
        name = base[r + 1] if matrix.cols == 1 else base[r + 1, c + 1]
        definitions[name] = matrix[r, c]
        return name

    named = sp.ImmutableMatrix([[entry(r, c) for c in range(matrix.cols)] for r in range(matrix.rows)])
    if too_large:
        shape = f", {'symmetric and ' * symmetric}zero where not listed"
        named = phrase(enclosed(base[sp.Symbol("j"), sp.Symbol("k")]), shape)
    return named, [Definition(*pair) for pair in definitions.items()]
