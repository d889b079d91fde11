"""Detection of rows that summarise other rows, such as totals and means, and that must not be fitted as data.

A label such as "Total" is sufficient. A label that may also be a factor's level, such as "average", counts where it
occurs only in the first or last row, or where the numbers beside it are aggregates of the rows above. A first or
last row with no such label is recognised by its numbers.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hsym.errors import DataError
from hsym.numeric.tables.cells import Table, is_numeric

_SUMMARY_WORDS = r"(grand|sub)?[ _-]?(totals?|totale|totaal|sums?|summe|somme|gesamt|means?|mittelwert|moyenne|avg)|σ|∑"
_SUMMARY_LABEL = re.compile(rf"\W*((overall|column|group) )?({_SUMMARY_WORDS})\W*(\(.*\))?\W*")
_POSSIBLE_LABEL = re.compile(
    rf"(?<![^\W\d_])({_SUMMARY_WORDS}|averages?|median|all|overall|pooled|combined|summary|std|stdev|variance)"
    r"(?![^\W\d_])|^(s\.?d\.?|min|max|minimum|maximum|count):?$"
)
_LETTER = re.compile(r"[^\W\d_eE]|∑")
_MIN_ROWS_WITHOUT_LABEL = 6
_ROUNDING_TOLERANCE = 5e-3

Numbers = NDArray[np.float64]


def require_no_summary_rows(table: Table) -> None:
    """Raise DataError for the first row of `table` that appears to summarise others."""
    row_count = len(table.row_numbers)
    numeric_columns = []
    for name in sorted(name for name in table.names if name in table):
        with suppress(DataError):  # Labels, a shorter sample, or a bad cell that binding reports.
            numbers = table.numbers(name, row_count)
            if (numbers != numbers[:1]).any():
                numeric_columns.append(numbers)
    columns = [column for column in table.columns if len(column) == row_count]
    for column in columns:
        row = _find_labelled_summary(column, numeric_columns)
        if row is not None:
            raise _build_error(table, row, repr(str(column[row])[:40]))
    for row in (row_count - 1, 0) if row_count > 2 else ():
        # A blank cell in a model's column is the end of a shorter sample, or an error that binding reports.
        ended = [table.cells(name) for name in table.names if name in table and table.filled_length(name) <= row]
        label_columns = [column for column in columns if not any(column is other for other in ended)]
        if _is_unlabelled_summary(row, label_columns, numeric_columns):
            raise _build_error(table, row, "a sum or mean of the other rows")


def _build_error(table: Table, row: int, description: str) -> DataError:
    cause = f"{description} looks like a summary, not data. Remove the row; if it is data, relabel it or move it up."
    return DataError(f"{table.source}, row {table.row_numbers[row]}: {cause}")


def _find_labelled_summary(column: Sequence[Any], numeric_columns: list[Numbers]) -> int | None:
    """Return the index of a row that `column` labels as a summary, or None."""
    if isinstance(column, np.ndarray) and column.dtype.kind not in "OUT":
        return None
    texts = [cell for cell in column if isinstance(cell, str)]
    labels = set(filter(_LETTER.search, set(texts))) if _LETTER.search("".join(texts)) else set()
    suspects = {label for label in labels if _POSSIBLE_LABEL.search(label.strip().casefold())}
    rows = [row for row, cell in enumerate(column) if isinstance(cell, str) and cell in suspects] if suspects else []
    if not rows or len(rows) == len(column):
        return None
    certain = {label for label in suspects if _SUMMARY_LABEL.fullmatch(label.strip().casefold())}
    if certain:
        return next(row for row in rows if column[row] in certain)
    is_footer = rows[0] == len(column) - len(rows) and len(suspects) == len(rows)
    if (is_footer or rows == [0]) and all(len(label.split()) == 1 for label in suspects):
        return rows[0]
    blocks = [(slice(previous + 1, row), row) for previous, row in zip([-1, *rows], rows, strict=False)]
    blocks = [(block, row) for block, row in blocks if block.stop - block.start > 1]
    for numbers in numeric_columns:
        if blocks and all(_is_aggregate(numbers[row], numbers[block]) for block, row in blocks):
            return blocks[0][1]
        if _is_aggregate(numbers[rows[0]], np.delete(numbers, rows)) and len(suspects) == len(rows):
            return rows[0]
    return None


def _is_aggregate(value: float, others: Numbers) -> bool:
    """Whether `value` is the sum or the mean of `others`, up to rounding. A block of zeros is no evidence."""
    aggregates = (others.sum(), others.mean())
    return bool(others.any() and np.isclose(value, aggregates, rtol=_ROUNDING_TOLERANCE, atol=0).any())


def _is_unlabelled_summary(row: int, columns: list[Sequence[Any]], numeric_columns: list[Numbers]) -> bool:
    pairs = [(numbers[row], np.delete(numbers, row)) for numbers in numeric_columns]
    if any(_is_aggregate(*pair) for pair in pairs) and any(_is_irregular_cell(column, row) for column in columns):
        return True
    sums = [others for value, others in pairs if np.isclose(value, others.sum(), rtol=1e-9, atol=0)]
    return sum(int(np.count_nonzero(others)) for others in sums if (others >= 0).all()) >= _MIN_ROWS_WITHOUT_LABEL


def _is_irregular_cell(column: Sequence[Any], row: int) -> bool:
    """Whether the cell at `row` is the only blank one in `column`, or the only text among numbers."""
    others = (str(cell).strip() for index, cell in enumerate(column) if index != row)
    text = str(column[row]).strip()
    if not text:
        return all(others)
    return not is_numeric(text) and text.lower() not in ("na", "nan", "none") and all(map(is_numeric, others))
