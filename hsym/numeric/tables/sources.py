"""A path, a mapping of columns or a data frame as a Table."""

from __future__ import annotations

from collections.abc import Collection
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hsym.errors import DataError
from hsym.language import limits
from hsym.language.files import read_text
from hsym.numeric.tables.cells import Table
from hsym.numeric.tables.delimited import parse_table
from hsym.numeric.tables.summaries import require_no_summary_rows

_NON_REAL_TYPES = (np.datetime64, np.timedelta64, np.complexfloating)


def open_table(data: Any, names: Collection[str]) -> Table:
    """Return the table in `data`, in which the model's `names` are looked up."""
    if isinstance(data, str | PathLike):
        table = parse_table(read_text(data, limits.TABLE_LENGTH), str(data), names)
    elif hasattr(data, "keys") or hasattr(data, "columns"):
        table = _convert_mapping(data, names)
    else:
        raise DataError("the data must be a path, a mapping from names to columns, or a pandas or polars frame")
    require_no_summary_rows(table)
    return table


def _convert_mapping(data: Any, names: Collection[str]) -> Table:
    keys = list(data.columns if hasattr(data, "columns") else data.keys())
    arrays = [_convert_column(data[key], key) for key in keys]
    length = max((column.size for column in arrays), default=0)
    columns: list[Any] = [column if column.ndim else np.full(length, column) for column in arrays]
    headings = [str(key).strip() for key in keys]
    if hasattr(data, "iloc"):  # A pandas frame labels a summary row, and may hold a model's index, in its own index.
        for level, name in enumerate(data.index.names):
            headings.append("(row index)" if name is None or name in keys else str(name))
            columns.append(_convert_column(data.index.get_level_values(level), name))
    return Table("the data", headings, columns, range(1, length + 1), names)


def _convert_column(values: Any, key: Any) -> NDArray[Any]:
    """Return `values` as an array, with None for masked entries and text for values that are not real numbers."""
    column = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
    if column.ndim > 1:
        raise DataError(f"the data, column {key}: a column is one flat list, with one row for each observation")
    if column.dtype == np.dtype("timedelta64[D]"):
        column = column / np.timedelta64(1, "D")
    elif column.dtype.kind in "Mmc":
        column = column.astype(str)
    elif column.dtype == object and column.ndim:
        cells = (None if x is np.ma.masked else str(x) if isinstance(x, _NON_REAL_TYPES) else x for x in column)
        column = np.fromiter(cells, dtype=object, count=column.size)
    if np.ma.is_masked(values):
        column = column.astype(object)
        column[np.ma.getmaskarray(values)] = None
    return column
