"""A sentence with formulas in it, which each view sets in its own way."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import sympy as sp

from hsym.language.printer import to_text


@dataclass(frozen=True)
class Prose:
    """Strings are plain text in every output; the other parts are formulas."""

    parts: tuple[str | sp.Basic, ...] = ()

    def __str__(self) -> str:
        return "".join(part if isinstance(part, str) else to_text(part) for part in self.parts)

    def __bool__(self) -> bool:
        return bool(self.parts)


def say(*parts: Any) -> Prose:
    """`say("the score has mean ", -theta, ".")`. A part is text, a formula, a number or other Prose."""
    flat: list[str | sp.Basic] = []
    for part in parts:
        flat.extend(part.parts if isinstance(part, Prose) else [part if isinstance(part, sp.Basic) else str(part)])
    return Prose(tuple(flat))


def joined(items: Iterable[Any], separator: str = ", ") -> Prose:
    return say(*[part for item in items for part in (separator, item)][1:])
