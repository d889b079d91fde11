"""Sharing the width of the page among the columns of a table. Lengths are in ems."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from hsym.report.document import Table
from hsym.report.typeset.boxes import width
from hsym.report.typeset.page import TEXT_WIDTH, Page, Text

COLUMN_GAP = 1.1
_NARROWEST_COLUMN = 5.0
_CHARACTER = 0.46
_STEP = 0.5


@dataclass(frozen=True)
class Columns:
    widths: tuple[float, ...]
    header: tuple[Text, ...]
    rows: tuple[tuple[Text, ...], ...]


def fitted(table: Table, page: Page) -> Iterator[Columns]:
    """A table with too many columns comes in parts, each of which repeats the first column."""
    columns = list(zip(table.header, *table.rows, strict=True))
    lengths = [[_text_width(page.text(cell, TEXT_WIDTH)) + 0.6 for cell in column] for column in columns]
    wanted = list(map(max, lengths))
    least = [
        min(most, max(_NARROWEST_COLUMN, *(_longest_word(page.text(cell, _NARROWEST_COLUMN)) for cell in column)))
        for most, column in zip(wanted, columns, strict=True)
    ]
    parts = [[0]]
    for k in range(1, len(columns)):
        if len(parts[-1]) > 1 and sum(least[j] + COLUMN_GAP for j in [*parts[-1], k]) > TEXT_WIDTH:
            parts.append([0])
        parts[-1].append(k)
    for part in parts:
        widths = _shared_out([least[k] for k in part], [lengths[k] for k in part])
        cells = ([page.text(cell, room) for cell in columns[k]] for k, room in zip(part, widths, strict=True))
        header, *rows = zip(*cells, strict=True)
        yield Columns(tuple(widths), header, tuple(rows))


def _text_width(text: Text) -> float:
    return sum(_CHARACTER * len(part) if isinstance(part, str) else 0.97 * width(part) for part in text)


def _longest_word(text: Text) -> float:
    pieces = (piece for part in text for piece in (re.split("[ \u200b]", part) if isinstance(part, str) else [part]))
    return max((_text_width((piece,)) + 0.8 for piece in pieces), default=0.0)


def _shared_out(least: list[float], lengths: list[list[float]]) -> list[float]:
    """Each further bit of the room goes to the column where it does most to make the table shorter."""
    room, wanted = TEXT_WIDTH - COLUMN_GAP * len(least), list(map(max, lengths))
    if sum(wanted) <= room:
        return wanted

    def height(widths: list[float]) -> float:
        # A smooth maximum over each row, so that two cells of one height can both gain.
        rows = zip(*lengths, strict=True)
        return sum(sum(max(x / w, 1) ** 4 for x, w in zip(row, widths, strict=True)) ** 0.25 for row in rows)

    widths = least
    while sum(widths) + _STEP <= room:
        widths = min(([w + _STEP * (j == k) for j, w in enumerate(widths)] for k in range(len(widths))), key=height)
    return widths
