"""The errors that hsym raises on purpose."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from difflib import get_close_matches

_EXCERPT_REACH = 60


@dataclass(frozen=True)
class Place:
    """A stretch of a model's text."""

    text: str = field(repr=False)
    start: int
    end: int
    source: str | None = None

    @property
    def line(self) -> int:
        return self.text.count("\n", 0, self.start) + 1

    @property
    def column(self) -> int:
        return self.start - self.text.rfind("\n", 0, self.start)

    @property
    def content(self) -> str:
        return self.text[self.start : self.end]

    def excerpt(self) -> str:
        """The line, cut short if it is long, with carets under the stretch."""
        before = self.text[self.start - self.column + 1 : self.start][-_EXCERPT_REACH:]
        after = self.text[self.start : self.start + 2 * _EXCERPT_REACH].partition("\n")[0]
        shown = "".join(character if character.isprintable() else " " for character in before + after)
        return f"    {shown}\n    {' ' * len(before)}{'^' * max(1, min(self.end - self.start, len(after)))}"

    def __str__(self) -> str:
        return f"{self.source + ', ' if self.source else ''}line {self.line}, column {self.column}"


class HsymError(Exception):
    """The root of hsym's errors."""


class InputError(HsymError):
    """Bad input: an option, a file or a value."""


class DataError(InputError):
    """A data table that does not fit the model."""


class ModelError(InputError):
    """A fault in a model, with its place in the text and the likely fix."""

    def __init__(self, cause: str, place: Place | None = None, fix: str | None = None) -> None:
        super().__init__(cause, place, fix)
        self.cause, self.place, self.fix = cause, place, fix

    def __str__(self) -> str:
        message = f"{self.place}: {self.cause}\n{self.place.excerpt()}" if self.place else self.cause
        return f"{message}\n{self.fix}" if self.fix else message


class Unable(HsymError):
    """An algorithm could not settle a question. It becomes "undecided" with this reason, never "false"."""


class InternalError(HsymError):
    """A defect in hsym, such as a malformed formula. It has exit status 4 and is never reported as "undecided"."""


def describe_internal_error(error: Exception) -> str:
    """Return the message for an unexpected `error`. Under pytest, raise `error` so that no test can pass over it."""
    if "pytest" in sys.modules and "PYTEST_CURRENT_TEST" in os.environ:
        raise error
    return f"hsym failed with {type(error).__name__}: {str(error)[:200]}. This is a defect in hsym; please report it."


def did_you_mean(word: str, choices: Iterable[str]) -> str | None:
    by_lower_case = {choice.lower(): choice for choice in choices}
    nearest = get_close_matches(word.lower(), by_lower_case, n=1, cutoff=0.5)
    return f"Did you mean {by_lower_case[nearest[0]]}?" if nearest else None
