"""The cells of a table under their headings, and their reading as numbers or labels."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hsym.errors import DataError

_MISSING = {"", "na", "n/a", "#n/a", "nan", "<na>", "null", "none", ".", "-", "?", "#div/0!", "#ref!", "#value!"}
_MISSING |= {"--"}
_DITTO_MARKS = {'"', '""', "''", "〃", "″", "“", "”", "„", '-"-', "ditto", "do."}
_NUMBER = re.compile(r"\s*[+−-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?\s*")
_TRUTHS = {"true": 1.0, "false": 0.0}
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}([.,]\d{3})+")


def is_numeric(text: str) -> bool:
    """Whether `text` is a number, with either decimal mark."""
    return _NUMBER.fullmatch(text) is not None


@dataclass(frozen=True)
class Table:
    source: str
    headings: Sequence[str]
    columns: Sequence[Sequence[Any]]
    row_numbers: Sequence[int]
    """As the user would count them: for a file, its lines."""
    names: Collection[str]
    """The model's names, which no other name may claim by a change of letter case."""
    separator: str = ""
    header_line: int = 0

    def error(self, row: int, name: str, cause: str) -> DataError:
        return DataError(f"{self.source}, row {self.row_numbers[row]}, column {name}: {cause}")

    def _matches(self, name: str) -> list[int]:
        exact = [k for k, heading in enumerate(self.headings) if heading == name]
        free = [k for k, heading in enumerate(self.headings) if heading not in self.names]
        return exact or [k for k in free if self.headings[k].casefold() == name.casefold()]

    def __contains__(self, name: str) -> bool:
        return bool(self._matches(name))

    def cells(self, name: str) -> Sequence[Any]:
        matches = self._matches(name)
        if not matches:
            shown = ", ".join(repr(heading[:30]) for heading in self.headings[:20])
            fix = "Each observed or known name needs a column, and so does each index that numbers groups."
            raise DataError(f"{self.source}: there is no column {name}. The headings are {shown}. {fix}")
        if len(matches) > 1:
            raise DataError(f"{self.source}: {len(matches)} columns are headed {name}. Rename all but one.")
        return self.columns[matches[0]]

    def filled_length(self, name: str) -> int:
        """The rows down to the last cell that is not empty."""
        cells = self.cells(name)
        return next((row + 1 for row in reversed(range(len(cells))) if str(cells[row]).strip()), 0)

    def require_no_blank_rows(self, name: str) -> None:
        """Raise DataError for a blank row above a value of `name`, unless the whole file is double-spaced."""
        lines = np.concatenate([[self.header_line], self.row_numbers])
        steps = np.diff(lines)
        is_double_spaced = len(steps) > 2 and steps.max() == steps.min()
        if (steps > 1).any() and not is_double_spaced:
            location = f"{self.source}, row {lines[steps.argmax()] + 1}, column {name}"
            raise DataError(f"{location}: a blank row may be a missing value. Fill or remove it.")

    def texts(self, name: str, length: int) -> list[str]:
        texts = [unicodedata.normalize("NFC", str(cell).strip()) for cell in self._first(name, length)]
        if missing := {text for text in set(texts) if text.lower() in _MISSING or text == "NaT"}:
            raise self.error(next(row for row, text in enumerate(texts) if text in missing), name, "a value is missing")
        if dittos := {text for text in set(texts) if text.lower() in _DITTO_MARKS}:
            row = next(row for row, text in enumerate(texts) if text in dittos)
            raise self.error(row, name, f"{texts[row]!r} is a ditto mark. Write the value that it stands for.")
        return texts

    def numbers(self, name: str, length: int) -> NDArray[np.float64]:
        cells = self._first(name, length)
        if self.separator == ";":
            self._refuse_dotted_thousands(name, cells)
        try:
            numbers = np.asarray(cells, dtype=float)
            if numbers.ndim == 1 and np.isfinite(numbers).all():
                return numbers
        except (TypeError, ValueError):
            pass
        return np.array([self._number(row, name, text) for row, text in enumerate(self.texts(name, length))])

    def _first(self, name: str, length: int) -> Sequence[Any]:
        cells = self.cells(name)
        if len(cells) < length:
            raise self.error(len(cells), name, "a value is missing")
        return cells[:length]

    def _number(self, row: int, name: str, text: str) -> float:
        try:
            number = _TRUTHS.get(text.lower()) if text.isalpha() else float(text.replace("−", "-").replace(",", "."))
        except ValueError:
            number = None
        if number is None or not math.isfinite(number):
            raise self.error(row, name, f"{text[:40]!r} is not a number. Write it without units or separators.")
        if "," in text and not self._has_decimal_commas:
            fix = "Write it with a decimal point and no separator of thousands."
            raise self.error(row, name, f"the comma in {text!r} may mark decimals or thousands. {fix}")
        return number

    @cached_property
    def _marked(self) -> list[str]:
        """The cells of the model's columns that hold a comma or a point."""
        columns = (self.cells(name) for name in self.names if name in self)
        return [text for column in columns for cell in set(column) if "," in (text := str(cell).strip()) or "." in text]

    @cached_property
    def _has_decimal_commas(self) -> bool:
        if any("." in text for text in self._marked):
            return False
        return self.separator == ";" or not all(map(_THOUSANDS.fullmatch, self._marked))

    def _refuse_dotted_thousands(self, name: str, cells: Sequence[str]) -> None:
        """Where semicolons part the columns, 1.545 often means 1545."""
        row = next((row for row, cell in enumerate(cells) if "." in cell), None)
        if row is not None and all(_THOUSANDS.fullmatch(text) for text in self._marked if "." in text):
            fix = "Write it with a decimal comma, or part the columns with commas."
            raise self.error(row, name, f"the point in {cells[row]!r} may mark decimals or thousands. {fix}")
