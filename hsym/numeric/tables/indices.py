"""Indices that a model uses as numbers, as `age` in `b1*age` or in `if(age > 10, …)`.

An index counts positions. Where the table's column of that name holds other numbers, the model's text is rewritten
so that arithmetic reads a known quantity, such as `age_value[i, age]`, which is bound to that column.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp

from hsym.errors import DataError
from hsym.language.reader import parse
from hsym.language.syntax import Source, spelling, syntax_tree
from hsym.model.functions import Extremum
from hsym.model.model import Law, Loop, Model, references
from hsym.numeric.tables.cells import Table
from hsym.numeric.tables.layout import Layout
from hsym.numeric.tables.rows import Rows


@dataclass(frozen=True)
class IndexMismatch:
    """The loop index `letter` is used as a number, and the table's `column` differs from its positions."""

    letter: str
    column: str
    subscripts: tuple[str, ...]
    """Of the known quantity that replaces `letter`."""
    error: DataError
    """To raise if the model cannot be rewritten."""


def find_index_mismatches(model: Model, layout: Layout, table: Table, rows: Rows) -> list[IndexMismatch]:
    """Return the numeric uses of an index of `rows` whose column does not hold the index's own values."""
    mismatches = {}
    for loop in dict.fromkeys(loop for law in model.laws for loop in _find_numeric_loops(model, law)):
        letters = [axis.symbol for axis in rows.axes]
        level = letters.index(loop.symbol) if loop.symbol in letters else layout.position(loop, rows.axes)
        if level is None or letters[level].name not in table:
            continue
        axis, column = rows.axes[level], letters[level].name
        try:
            numbers = table.numbers(column, len(rows.order))[rows.order]
        except DataError as error:
            raise DataError(f"{error} The model uses the index {loop.symbol} as a number.") from None
        positions = rows.ranks[level] + (int(axis.low) if axis.low.is_Integer else np.nan)
        if (differs := numbers != positions).any():
            at = int(differs.argmax())
            cause = (
                f"the model uses {loop.symbol} as a number, but the column holds {numbers[at]:g} where the index is "
                f"{positions[at]:g}. Give the column another heading, and declare it as known to use its values."
            )
            error_to_raise = table.error(rows.order[at], column, cause)
            if _refers_to_positions(model, loop, np.unique(numbers)):
                raise error_to_raise
            outer = [] if layout.is_crossed(level, rows.axes) else [letter.name for letter in letters[:level]]
            subscripts = (*outer, loop.symbol.name)
            mismatches[loop.symbol] = IndexMismatch(loop.symbol.name, column, subscripts, error_to_raise)
    return list(mismatches.values())


def _list_expressions(law: Law) -> sp.Tuple:
    limit = [law.censoring.limit] if law.censoring else []
    return sp.Tuple(law.log_density, law.region, *(end for bounds in law.bounds for end in bounds), *limit)


def _find_numeric_symbols(expression: sp.Basic) -> set[sp.Expr]:
    """Return the symbols outside subscripts, and outside the limits of sums over elements."""
    if isinstance(expression, sp.Symbol | sp.Indexed):
        return {expression}
    arguments = expression.args
    if isinstance(expression, sp.Sum | Extremum):
        ends = [end for symbol, *ends in expression.limits if not _is_subscript(symbol, expression) for end in ends]
        arguments = (expression.function, *ends)
    return set().union(*map(_find_numeric_symbols, arguments))


def _is_subscript(symbol: sp.Symbol, expression: sp.Basic) -> bool:
    return any(element.has(symbol) for element in expression.atoms(sp.Indexed))


def _find_numeric_loops(model: Model, law: Law) -> Iterator[Loop]:
    expressions = _list_expressions(law)
    scales = [scale.forward for x in law.variables if (scale := model.scale_of(x))]
    symbols = _find_numeric_symbols(sp.Tuple(expressions, *scales))
    reductions = sorted(expressions.atoms(sp.Sum, Extremum), key=sp.default_sort_key)
    inner = [Loop(*limit) for each in reductions for limit in each.limits if _is_subscript(limit[0], each)]
    return (loop for loop in (*law.loops, *inner) if loop.symbol in symbols)


def _refers_to_positions(model: Model, loop: Loop, numbers: Any) -> bool:
    """Whether the model may mean positions: it computes with the loop's size, or no number changes a comparison."""
    expressions = sp.Tuple(*map(_list_expressions, model.laws))
    if references(loop.high) & _find_numeric_symbols(expressions):
        return True
    for relation in expressions.atoms(sp.Rel):
        if references(relation) == {loop.symbol}:
            truths = (relation.xreplace({loop.symbol: sp.Rational(repr(float(x)))}) for x in numbers)
            first = next(truths)
            if all(truth == first for truth in truths):
                return True
    return False


def substitute_index_columns(model: Model, mismatches: list[IndexMismatch]) -> tuple[Model, dict[str, str]]:
    """Return the model with a known quantity for each mismatched index, and the column of each new name."""
    names, declarations, replacements = dict[str, str](), dict[str, str](), dict[str, str]()
    for mismatch in mismatches:
        name = f"{mismatch.column}_value"
        while name in model.text:
            name += "s"
        names[name] = mismatch.column
        replacements[mismatch.letter] = f"{name}[{', '.join(mismatch.subscripts)}]"
        declarations.setdefault(name, replacements[mismatch.letter])
    text = model.text
    tokens = [token for token in _find_value_tokens(syntax_tree(Source(text, None))) if spelling(token) in replacements]
    for token in sorted(tokens, key=lambda token: -token.start_pos):
        text = text[: token.start_pos] + replacements[spelling(token)] + text[token.end_pos :]
    return parse(f"{text.rstrip()}\nknown {', '.join(declarations.values())}\n", model.source), names


def _find_value_tokens(node: Any) -> Iterator[Any]:
    """Yield the name tokens of a syntax tree that are outside subscripts, loop ranges and notation statements."""
    kind = getattr(node, "data", None)
    if kind == "name":
        yield node.children[0]
    elif kind not in (None, "element", "loop", "notation"):
        for child in node.children:
            yield from _find_value_tokens(child)
