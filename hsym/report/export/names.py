"""Identifiers that are plain ASCII, distinct, and not the target language's own."""

from __future__ import annotations

import unicodedata
from collections.abc import Callable

import sympy as sp


class Names:
    def __init__(self, is_reserved: Callable[[str], bool], taken: frozenset[str] = frozenset()) -> None:
        self._is_reserved, self._taken = is_reserved, set(taken)

    def new(self, wish: str, whole: bool = False) -> sp.Symbol:
        name = "".join(map(_spelled, wish))
        name = name if name[0].isalpha() else f"x{name}"
        while name in self._taken or self._is_reserved(name):
            name += "_"
        self._taken.add(name)
        return sp.Symbol(name, integer=True) if whole else sp.Symbol(name, real=True)

    def numbered(self, stem: str) -> sp.Symbol:
        return self.new(next(f"{stem}{k}" for k in range(1, len(self._taken) + 2) if f"{stem}{k}" not in self._taken))

    def inner(self) -> Names:
        """For a scope whose names end with it."""
        return Names(self._is_reserved, frozenset(self._taken))


def _spelled(character: str) -> str:
    plain = unicodedata.normalize("NFKD", character)[0]
    if plain.isascii() and (plain.isalnum() or plain == "_"):
        return plain
    words = unicodedata.name(plain, "").split()
    if words[:1] == ["GREEK"] and words[-1].isalpha():
        letter = words[-1].lower().replace("lamda", "lambda")
        return letter.title() if plain.isupper() else letter
    return f"u{ord(character):x}"
