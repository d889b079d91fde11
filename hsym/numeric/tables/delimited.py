"""Delimited text to a Table: the separator, the header, and the assignment of every later line to a row.

A row whose cell count differs from the header's is accepted only where no cell can have moved to another column.
"""

from __future__ import annotations

import csv
import re
import unicodedata
from array import array
from collections.abc import Collection, Iterator, Sequence
from itertools import islice

import numpy as np

from hsym.errors import DataError
from hsym.language import limits
from hsym.numeric.tables.cells import Table, is_numeric

_SEPARATORS = "\t,;| "
_MAX_ROWS_ABOVE_HEADER = 100
_COMMENT_PREFIXES = ("#", "%", "//")


def parse_table(text: str, source: str, names: Collection[str]) -> Table:
    """Return the table in `text`, whose header is the row that holds the most of `names`."""
    separator, header_line, headings = _find_header(text, source, names)
    width = len(headings)
    columns: list[list[str]] = [[] for _ in headings]
    line_numbers = array("q")
    cell_counts: dict[int, int] = {}
    """For each row index whose cell count is not `width`: that count."""
    for line_number, row, lines in _read_records(text, separator, source, strict=True):
        if len(lines) > 1:
            _require_closed_quotes(lines, row, separator, width, f"{source}, row {line_number - len(lines) + 1}")
        if line_number < header_line:
            _require_title_row(row, headings, f"{source}, row {line_number}", header_line)
        if line_number <= header_line or not ("".join(row).strip() or (width == 1 and '"' in lines[0])):
            continue
        if len(row) != width:
            if "".join(row[width:]).strip():
                raise _build_width_error(source, line_number, len(row), width)
            cell_counts[len(line_numbers)] = len(row)
            row += [""] * (width - len(row))
        line_numbers.append(line_number)
        for column, cell in zip(columns, row, strict=False):
            column.append(cell)
    if not line_numbers:
        raise DataError(f"{source}: there are no rows under the headings")
    table = Table(source, headings, columns, line_numbers, names, separator if width > 1 else "", header_line)
    _require_aligned_rows(table, cell_counts)
    _require_no_comments(table)
    if sum(any(map(str.strip, column)) for column in columns) == 1:
        table.require_no_blank_rows(next((heading for heading in headings if heading), ""))
    return table


def _read_records(
    text: str, separator: str, source: str, strict: bool = False
) -> Iterator[tuple[int, list[str], list[str]]]:
    """Yield each record's last line number, its cells, and the lines that it spans."""
    lines: list[str] = []

    def iterate_lines() -> Iterator[str]:
        for match in re.finditer(r".*\n|.+", text):
            lines.append(match[0].rstrip() + "\n" if separator == " " else match[0])
            yield lines[-1]

    reader = csv.reader(iterate_lines(), delimiter=separator, skipinitialspace=True, strict=strict)
    try:
        for row in reader:
            yield reader.line_num, row, lines
            lines = []
    except csv.Error as error:
        raise DataError(f"{source}, row {reader.line_num - len(lines) + 1}: {error}. Is a quote left open?") from None


def _require_closed_quotes(lines: list[str], row: list[str], separator: str, width: int, location: str) -> None:
    """Raise DataError if the lines of one record are separate rows that stray quotes have joined."""
    split_lines = [line.replace('"', "").split(separator) for line in lines]
    row_count = sum(len(cells) >= width and any(map(is_numeric, cells)) for cells in split_lines)
    if row_count > 1 or any("\n" in cell and cell.lstrip(" ").startswith(("\n", separator)) for cell in row):
        fix = "Is a quote left open? Replace a ditto mark by the value that it stands for."
        raise DataError(f"{location}: a quote joins {len(lines)} rows into one. {fix}")


def _require_title_row(row: list[str], headings: list[str], location: str, header_line: int) -> None:
    """Raise DataError if `row`, which precedes the header, is data or another copy of the header."""
    is_header = [cell.strip().casefold() for cell in row] == [heading.casefold() for heading in headings]
    if is_header or (len(row) == len(headings) and all(map(is_numeric, row))):
        fix = "Keep one header, above all the data."
        raise DataError(f"{location}: the table appears to begin above the header in row {header_line}. {fix}")


def _build_width_error(source: str, line_number: int, cell_count: int, width: int) -> DataError:
    fix = "Give each row one cell for each heading. Quote a heading or cell that holds the separator"
    fix += ", and give row names a heading." if cell_count > width else ", and remove any footer."
    return DataError(f"{source}, row {line_number}: there are {cell_count} cells under {width} headings. {fix}")


def _require_aligned_rows(table: Table, cell_counts: dict[int, int]) -> None:
    """Raise DataError for a row of `cell_counts` in which a lost or extra cell may have shifted the others."""
    if not cell_counts:
        return
    width = len(table.headings)
    is_empty = [not any(map(str.strip, column)) for column in table.columns]
    is_text = [not empty and not any(map(is_numeric, c)) for c, empty in zip(table.columns, is_empty, strict=True)]
    is_last_filled = all(cell.strip() or row in cell_counts for row, cell in enumerate(table.columns[-1]))
    # Binding decides whether a model's column may end early, as the shorter of two samples does.
    may_end_early = [
        table.separator != " " and not empty and heading.casefold() in map(str.casefold, table.names)
        for heading, empty in zip(table.headings, is_empty, strict=True)
    ]
    for row, count in cell_counts.items():
        if count > width:
            is_aligned = is_last_filled or is_empty[-1]
        else:
            ends_in_number = count > 0 and is_numeric(table.columns[count - 1][row])
            is_aligned = all(
                (is_empty[k] and not table.headings[k]) or (ends_in_number and (is_text[k] or may_end_early[k]))
                for k in range(count, width)
            )
        if not is_aligned:
            raise _build_width_error(table.source, table.row_numbers[row], count, width)


def _require_no_comments(table: Table) -> None:
    """Raise DataError if some rows are commented out. A prefix on every row is part of the labels."""
    is_comment = np.fromiter((cell.startswith(_COMMENT_PREFIXES) for cell in table.columns[0]), dtype=bool)
    if is_comment.any() and not is_comment.all():
        row = int(is_comment.argmax())
        cell = table.columns[0][row]
        if table.headings[0] not in table or not cell.endswith(("!", "N/A")):  # Otherwise a spreadsheet's error value.
            fix = "Remove the row, or the comment mark."
            raise DataError(f"{table.source}, row {table.row_numbers[row]}: {cell[:40]!r} begins a comment. {fix}")


def _find_header(text: str, source: str, names: Collection[str]) -> tuple[str, int, list[str]]:
    """Return the separator, line number and cells of the row in which the most of `names` are headings."""
    expected = {name.casefold() for name in names}
    candidates = []
    for separator in _SEPARATORS:
        records = _read_records(text[: limits.TEXT_LENGTH], separator, source)
        nonblank = ((line, row) for line, row, _ in records if "".join(row).strip())
        rows: Sequence[tuple[int, list[str]]] = list(islice(nonblank, _MAX_ROWS_ABOVE_HEADER))
        for (line, row), (_, below) in zip(rows, [*rows[1:], *rows[-1:]], strict=True):
            headings = [unicodedata.normalize("NFC", cell.strip()) for cell in row]
            match_count = len(expected & {heading.casefold() for heading in headings})
            over_numbers = any(re.match(r"\s*[+−-]?[.,]?\d", cell) for cell in below)
            rank = (over_numbers and match_count, match_count, len(below) == len(row), over_numbers and len(row) > 1)
            candidates.append((rank, separator, line, headings))
    if not candidates:
        raise DataError(f"{source}: the file is empty")
    return max(candidates, key=lambda candidate: candidate[0])[1:]
