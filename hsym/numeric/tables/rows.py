"""Each row's place among the model's indices, whatever the labels and the order of the rows."""

from __future__ import annotations

import re
import unicodedata
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hsym.errors import DataError
from hsym.numeric.tables.cells import Table, is_numeric
from hsym.numeric.tables.layout import Axes, Layout

Whole = NDArray[np.intp]


@dataclass(frozen=True)
class Rows:
    axes: Axes
    order: Whole
    """The table's rows in index order. The arrays below follow it."""
    ranks: list[Whole]
    """For each index: its value, counted from 0 within the group above."""
    labels: tuple[str, ...]
    """Of the first index."""

    def firsts(self, levels: list[int]) -> tuple[Whole, Whole]:
        """The first row with each combination of these indices, and each row's combination."""
        combined = np.zeros(len(self.order), dtype=np.intp)
        for level in levels:
            combined = combined * (self.ranks[level].max() + 1) + self.ranks[level]
        _, first, inverse = np.unique(combined, return_index=True, return_inverse=True)
        return first, inverse

    def counts(self, levels: list[int]) -> Whole:
        """How many values the last of these indices takes, for each combination of the others."""
        return np.bincount(self.firsts(levels[:-1])[1][self.firsts(levels)[0]])


def _sort_key(label: str) -> tuple[Any, ...]:
    """Numbers by value, and text so that "plot 2" comes before "plot 10"."""
    if is_numeric(label):
        return (0, float(label.replace(",", ".").replace("−", "-")))
    if not label.isascii():
        label = "".join(c for c in unicodedata.normalize("NFKC", label) if unicodedata.category(c) != "Cf")
    label = " ".join(label.split())
    return (1, *(float(part) if k % 2 else part for k, part in enumerate(re.split(r"(\d+)", label.casefold()))))


def _is_step(keys: dict[str, tuple[Any, ...]], labels: list[str], before: str, label: str) -> bool:
    """Whether `label` follows `before` by the same step, of at most 1, as the first two numeric `labels`."""
    step = keys[label][1] - keys[before][1]
    return bool(step <= 1 + 1e-9 and abs(step - (keys[labels[1]][1] - keys[labels[0]][1])) <= 0.02 * step)


def _has_inner_counter(table: Table, codes: Whole) -> bool:
    """Whether a column that the model does not use counts 1, 2, … within the groups `codes`, most of them repeated."""
    sizes = np.bincount(codes)
    if np.median(sizes) < 2:
        return False
    expected = np.concatenate([np.arange(1, size + 1) for size in sizes])
    for heading, column in zip(table.headings, table.columns, strict=True):
        if heading not in table.names and len(column) == len(codes) and all(str(x).strip().isdecimal() for x in column):
            counter = np.asarray(column, dtype=float)
            if (counter[np.lexsort([counter, codes])] == expected).all():
                return True
    return False


def _codes(table: Table, letter: str, length: int, chained: bool) -> tuple[Whole, list[str]]:
    texts = table.texts(letter, length)
    keys = {label: _sort_key(label) for label in dict.fromkeys(texts)}
    labels = sorted(keys, key=keys.__getitem__)
    for before, label in zip([labels[0], *labels], labels, strict=False):
        if before != label and keys[before] == keys[label]:
            raise table.error(texts.index(label), letter, f"{label!r} may be the same as {before!r}. Spell them alike.")
        if chained and (keys[label][0] or (before != label and not _is_step(keys, labels, before, label))):
            raise table.error(texts.index(label), letter, f"{letter} orders a chain, so it must count up in ones")
    code_of = {label: code for code, label in enumerate(labels)}
    return np.fromiter(map(code_of.__getitem__, texts), dtype=np.intp, count=length), labels


def arrange(table: Table, layout: Layout, axes: Axes, length: int, is_plain_sample: bool) -> Rows:
    """Return the first `length` rows in index order. `is_plain_sample` says that no unobservable has an index."""
    if not axes:
        return Rows(axes, np.arange(length), [], ())
    codes, labels = [], []
    for level, axis in enumerate(axes):
        letter, chained = axis.symbol.name, axis.high in layout.chained
        needed = level < len(axes) - 1 or layout.is_crossed(level, axes)
        found, names = _codes(table, letter, length, chained) if needed or letter in table else (np.arange(length), [])
        if chained and not names:
            table.require_no_blank_rows(letter)
        is_repeated = len(axes) == 1 and 0 < len(names) < length
        if is_repeated and is_plain_sample and not chained and _has_inner_counter(table, found):
            # A table with two indices is read as one sample, so each row is still a distinct observation.
            found, names = np.arange(length), []
        codes.append(found)
        labels.append(names)
    order = np.lexsort(codes[::-1])
    new_group = np.zeros(length, dtype=bool)
    new_group[0] = True
    ranks = []
    for level, (axis, unsorted) in enumerate(zip(axes, codes, strict=True)):
        found = unsorted[order]
        new_value = new_group | (np.diff(found, prepend=-1) != 0)
        running = np.cumsum(new_value) - 1
        ranks.append(running - np.maximum.accumulate(np.where(new_group, running, 0)))
        aligned = layout.is_crossed(level, axes) or (axis.high in layout.chained and labels[level])
        if aligned and (ranks[-1] != found).any():
            at = int(np.argmax(ranks[-1] != found))
            cause = f"this group has no row with {axis.symbol} = {labels[level][ranks[-1][at]]}"
            raise table.error(order[at], axis.symbol.name, cause)
        new_group = new_value
    if not new_group.all():
        at = int(np.argmin(new_group))
        earlier, letters = table.row_numbers[order[at - 1]], " and ".join(axis.symbol.name for axis in axes)
        fix = "Remove a repeated row, or give the model an index that tells the rows apart."
        location = f"{table.source}, row {table.row_numbers[order[at]]}"
        raise DataError(f"{location}: it has the {letters} of row {earlier}. {fix}")
    return Rows(axes, order, ranks, tuple(labels[0]))
