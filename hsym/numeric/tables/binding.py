"""A table's columns as the values of a model's names, and its shape as the values of the sizes."""

from __future__ import annotations

from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np
import sympy as sp

from hsym.errors import DataError, InputError
from hsym.language.printer import to_text
from hsym.model.model import Model, indices_of, name_of
from hsym.model.values import Column, Values
from hsym.numeric.tables.admissible import require_admissible
from hsym.numeric.tables.cells import Table
from hsym.numeric.tables.indices import find_index_mismatches, substitute_index_columns
from hsym.numeric.tables.layout import Axes, layout_of
from hsym.numeric.tables.rows import Rows, arrange
from hsym.numeric.tables.sources import open_table


def read_data(model: Model, data: Any, at: Values | None = None) -> Values:
    """`at` together with what the table gives. `data` is a path, a mapping of columns, or a data frame."""
    binding = _Binding(model, at or Values(), data=data)
    if binding.index_mismatches:
        raise binding.index_mismatches[0].error
    return binding.read()


def bind_data(model: Model, data: Any, at: Values) -> tuple[Model, Values]:
    """As `read_data`, and return the model too: it is rewritten where an index takes its column's values."""
    binding = _Binding(model, at, data=data)
    if not (mismatches := binding.index_mismatches):
        return model, binding.read()
    try:
        rewritten, index_columns = substitute_index_columns(model, mismatches)
        table = binding.table
        table = replace(
            table,
            headings=[*table.headings, *index_columns],
            columns=[*table.columns, *map(table.cells, index_columns.values())],
            names={*table.names, *index_columns},
        )
        binding = _Binding(rewritten, at, table=table)
    except InputError:
        raise mismatches[0].error from None
    if binding.index_mismatches:
        raise mismatches[0].error
    return rewritten, binding.read()


class _Binding:
    def __init__(self, model: Model, at: Values, data: Any = None, table: Table | None = None) -> None:
        """Arrange the rows of `table`, or else of `data`, by the model's indices."""
        self.model, self.at, self.layout = model, at, layout_of(model)
        events = [law.censoring.event for law in model.observed if law.censoring]
        variables = [x for law in model.observed for x in law.variables]
        self.observed = list(dict.fromkeys(map(name_of, variables + events)))
        if not self.observed:
            raise DataError("the model has no observed variable, so it takes no data")
        self.given = [item for item in model.fixed if item.role != "parameter"]
        letters = [axis.symbol.name for name in self.observed for axis in self.layout.axes[name]]
        self.table = table or open_table(data, {*self.observed, *(item.name for item in self.given), *letters})
        self.scalars, self.columns = dict(at.scalars), dict[str, Column]()
        self.origins: dict[str, Any] = {}
        """For each name that was read: the table's row for each of its values."""
        indexed = [item.name for item in self.given if item.role == "known" and self.layout.axes.get(item.name)]
        self.names = sorted(self.observed, key=lambda name: -len(self.layout.axes[name])) + indexed
        self.designs = self._arrange_rows()
        self.index_mismatches = [
            mismatch
            for rows in self.designs
            for mismatch in find_index_mismatches(model, self.layout, self.table, rows)
        ]

    def _arrange_rows(self) -> list[Rows]:
        designs = []
        is_plain_sample = not any(law.loops for law in self.model.latent)
        widest: dict[str, Axes] = {}
        for name in self.names:
            if all(self.layout.positions(self.layout.axes[name], axes) is None for axes in widest.values()):
                widest[name] = self.layout.axes[name]
        for name, axes in widest.items():
            # Samples of different sizes stand side by side, and the shorter columns end early.
            length = self.table.filled_length(name) if len(widest) > 1 else len(self.table.row_numbers)
            if length == 0:
                raise DataError(f"{self.table.source}: column {name} is empty")
            if not axes and length > 1:
                raise self.table.error(1, name, f"the model has one {name}. For a sample write {name}[i].")
            designs.append(arrange(self.table, self.layout, axes, length, is_plain_sample))
        return designs

    def read(self) -> Values:
        for rows in self.designs:
            self._read_sizes(rows)
        # A single known or a further size may stay symbolic, and --at overrides its column.
        single = [item.name for item in self.given if item.symbol.is_Symbol and item.name not in self.scalars]
        for name in self.names + [name for name in single if name in self.table]:
            self._read_column(name)
        labels = {rows.axes[0].symbol.name: rows.labels for rows in self.designs if rows.labels}
        values = Values(self.scalars, self.columns, labels)
        require_admissible(self.model, self.layout, values, self.table, self.origins)
        return values

    def _read_sizes(self, rows: Rows) -> None:
        for level, axis in enumerate(rows.axes):
            counts = rows.counts(list(range(level + 1)))
            unknown = [
                x for x in axis.size.atoms(sp.Indexed) or axis.size.free_symbols if name_of(x) not in self.scalars
            ]
            if unknown and unknown[0].is_Indexed:
                self._read_group_sizes(unknown[0], rows, level)
                continue
            if (counts != counts[0]).any():
                at = rows.firsts(list(range(level)))[0][np.argmax(counts != counts[0])]
                sizes = f"{counts[counts != counts[0]][0]} values of {axis.symbol}, but the first has {counts[0]}"
                fix = f"For unequal groups write: {axis.symbol} in 1..m[{rows.axes[0].symbol}]"
                raise self.table.error(rows.order[at], rows.axes[0].symbol.name, f"this group has {sizes}. {fix}")
            fixed = {x: self.scalars.get(name_of(x), x) for x in axis.size.atoms(sp.Indexed, sp.Symbol)}
            excess = axis.size.xreplace(fixed) - int(counts[0])
            if len(unknown) == 1 and (size := unknown[0] - excess / excess.diff(unknown[0])).is_Integer and size > 0:
                self.scalars[name_of(unknown[0])] = size
            elif excess != 0:
                span = f"{axis.symbol} in {to_text(axis.low)}..{to_text(axis.high)}"
                fix = "Give the sizes that the table cannot tell, and no others, with --at."
                raise DataError(f"{self.table.source}: {counts[0]} values of {axis.symbol} do not fit {span}. {fix}")

    def _read_group_sizes(self, size: sp.Indexed, rows: Rows, level: int) -> None:
        axis, above = rows.axes[level], list(range(level))
        levels = [k for k in above if rows.axes[k].symbol in indices_of(size)]
        offset = axis.size - size
        if not offset.is_Integer or len(levels) != len(size.indices):
            raise DataError(f"a table cannot give {to_text(size)} in this range. Write it as 1..{to_text(size)}.")
        each = rows.counts([*above, level])[rows.firsts(above)[1]] - int(offset)
        self._store(name_of(size), rows, levels, each)

    def _read_column(self, name: str) -> None:
        axes = self.layout.axes.get(name, ())
        rows, levels = next(
            (r, found) for r in self.designs if (found := self.layout.positions(axes, r.axes)) is not None
        )
        length = len(rows.order)
        if name in self.at.scalars:
            if name in self.observed:
                raise DataError(f"{name} is given both by the table and by --at. Keep one.")
            numbers = np.full(length, float(self.scalars.pop(name)))
        else:
            if (filled := self.table.filled_length(name)) > length and axes:
                longer = f"the other columns with its index end at row {self.table.row_numbers[length - 1]}"
                raise self.table.error(filled - 1, name, f"this value has no partner: {longer}")
            numbers = self.table.numbers(name, length)[rows.order]
        self._store(name, rows, levels, numbers)

    def _store(self, name: str, rows: Rows, levels: list[int], numbers: Any) -> None:
        first, inverse = rows.firsts(levels)
        if (differs := numbers != numbers[first][inverse]).any():
            at = int(np.argmax(differs))
            other = first[inverse[at]]
            scope = " and ".join(rows.axes[level].symbol.name for level in levels)
            cause = (
                f"{numbers[at]:g} differs from {numbers[other]:g} in row {self.table.row_numbers[rows.order[other]]}"
            )
            rule = f"{name} has one value for each {scope}" if scope else f"{name} has no index, so it has one value"
            raise self.table.error(rows.order[at], name, f"{cause}, but {rule}")
        self.origins[name] = rows.order[first]
        if not levels:
            self.scalars[name] = sp.Rational(Fraction(repr(float(numbers[0]))))
            return
        starts = tuple(np.concatenate([[0], np.cumsum(rows.counts(levels[:k]))]) for k in range(2, len(levels) + 1))
        lows = [rows.axes[level].low for level in levels]
        if not all(low.is_Integer for low in lows):
            raise DataError(f"the index of {name} must begin at a number for a table to hold it")
        self.columns[name] = Column(numbers[first], starts, tuple(map(int, lows)))
