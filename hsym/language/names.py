"""What each name in a model's text stands for."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import sympy as sp
from lark import Token, Tree

from hsym.errors import did_you_mean
from hsym.language.expressions import CONSTANTS, TRUTHS, Expressions, Scope, index_symbol
from hsym.language.syntax import Source, spelling
from hsym.model.model import indices_of, name_of

_INFINITY = ("inf", "infinity", "infty")


@dataclass
class Entry:
    """A name, as far as it is known while the model is being read."""

    token: Token
    role: str
    indices: tuple[str, ...] = ()
    assumptions: dict[str, bool] = field(default_factory=lambda: {"real": True})
    definition: Tree | None = None
    """The right side of a `let`."""

    @property
    def name(self) -> str:
        return spelling(self.token)

    def symbol(self, indices: Iterable[sp.Expr] | None = None) -> sp.Expr:
        if not self.indices:
            return sp.Symbol(self.name, **self.assumptions)
        chosen = map(index_symbol, self.indices) if indices is None else indices
        return sp.IndexedBase(self.name, **self.assumptions)[tuple(chosen)]


def _in_latin(name: str) -> str:
    """λ as lambda, so that both spellings find one name."""
    letter = unicodedata.name(name[0], "").replace("LAMDA", "LAMBDA")
    if not letter.startswith("GREEK"):
        return name
    word = letter.rpartition(" ")[2]
    return (word.capitalize() if "CAPITAL" in letter else word.lower()) + name[1:]


def matching_name(name: str, names: Iterable[str]) -> str | None:
    candidates = list(names)
    return name if name in candidates else next((c for c in candidates if _in_latin(c) == _in_latin(name)), None)


def mentions(node: Any) -> Iterator[Any]:
    """The names and elements in a syntax tree, from left to right."""
    return (part for part in node.iter_subtrees_topdown() if part.data in ("name", "element"))


def index_names(node: Any) -> set[str]:
    """The names that a statement loops over, or uses inside an index."""
    inside = (index for element in node.find_data("element") for index in element.children[1:])
    looped = {spelling(loop.children[0]) for loop in node.find_data("loop")}
    return looped | {spelling(part.children[0]) for index in inside for part in mentions(index)}


class Names(Expressions):
    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self.entries: dict[str, Entry] = {}
        self.expanding: list[str] = []
        self.determined: dict[str, tuple[sp.Expr, sp.Expr]] = {}

    def find(self, token: Token) -> Entry | None:
        name = spelling(token)
        return self.entries.get(name) or self.entries.get(matching_name(name, self.entries) or "")

    def declare(self, node: Any, role: str) -> Entry:
        if node.data not in ("name", "element"):
            raise self.source.error(node, "a name is needed here")
        token, *indices = node.children
        name = spelling(token)
        if name in CONSTANTS or name in TRUTHS:
            raise self.source.error(token, f"{name} is a constant", "Choose another name.")
        letters = tuple(
            spelling(index.children[0]) if index.data == "name" else f"i{position}"
            for position, index in enumerate(indices)
        )
        earlier = self.entries.get(name)
        if earlier is None:
            return self.entries.setdefault(name, Entry(token, role, letters))
        # A chain gives one name its law in several statements.
        if role not in ("latent", "observed") or earlier.role != role or not 0 < len(letters) == len(earlier.indices):
            raise self.source.error(token, f"{name} is already defined on line {self.source.place(earlier.token).line}")
        return earlier

    def is_builtin(self, token: Token) -> bool:
        return spelling(token) in CONSTANTS or spelling(token) in TRUTHS or token.lower() in _INFINITY

    def lookup(self, token: Token, indices: tuple[sp.Expr, ...], scope: Scope) -> sp.Expr:
        entry = self.find(token)
        if entry is None:
            if token.lower() in _INFINITY:
                return sp.oo
            raise self.source.error(token, f"{token} is not declared", self._fix_for_unknown(token, bool(indices)))
        if entry.role == "scale":
            raise self.source.error(token, f"{token} is a scale, which cannot be used here", "Use the original name.")
        if len(indices) != len(entry.indices):
            form = f"{entry.name}[{', '.join(entry.indices)}]" if entry.indices else entry.name
            raise self.source.error(token, f"{token} has {len(entry.indices)} indices", f"Write it as {form}.")
        if not all(index.is_integer and not index.has(sp.Indexed) for index in indices):
            fix = "An index is a loop index or a size, plus a whole number. Number groups as y[i, j]."
            raise self.source.error(token, f"{token} cannot take this index", fix)
        if entry.name in self.determined:
            symbol, value = self.determined[entry.name]
            return value.xreplace(dict(zip(indices_of(symbol), indices, strict=True)))
        if entry.definition is None:
            return entry.symbol(indices)
        if entry.name in self.expanding:
            raise self.source.error(token, f"the model is circular: {' → '.join([*self.expanding, entry.name])}")
        self.expanding.append(entry.name)
        try:
            return self.value(entry.definition, dict(zip(entry.indices, indices, strict=True)))
        finally:
            self.expanding.pop()

    def with_signs(self, expr: sp.Basic) -> sp.Basic:
        """An expression that was built earlier, in today's symbols. A condition is kept from evaluating to true."""
        if isinstance(expr, sp.Symbol | sp.Indexed):
            entry = self.entries.get(name_of(expr))
            return entry.symbol(indices_of(expr)) if entry else expr
        if isinstance(expr, sp.Rel):
            return expr.func(*map(self.with_signs, expr.args), evaluate=False)
        return expr.func(*map(self.with_signs, expr.args)) if expr.args else expr

    def _fix_for_unknown(self, token: Token, indexed: bool) -> str:
        if token == "e":
            return "Write exp(x) for e^x."
        if any(token in entry.indices for entry in self.entries.values()):
            return f'Add "for {token} in 1..n" to the statement.'
        declare = f"Declare it with: known {token}[i]" if indexed else "Declare it as a parameter or as known."
        return f"{did_you_mean(token, self.entries) or ''} {declare}".strip()
