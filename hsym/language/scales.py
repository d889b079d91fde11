"""A `scale` statement to a Scale."""

from __future__ import annotations

from typing import Any

import sympy as sp

from hsym.language.expressions import Scope, index_symbol, items
from hsym.language.names import Names, mentions
from hsym.language.syntax import spelling
from hsym.model.model import Scale, indices_of, name_of, references

_ROLES = ("latent", "parameter", "observed")


def add_missing_indices(names: Names, statement: Any) -> None:
    """Read `scale v = log(u)` as `scale v[i] = log(u[i])` when u has an index."""
    nodes = list(mentions(statement))
    if any(node.data == "element" for node in nodes):
        return
    entries = [names.find(node.children[0]) for node in nodes]
    letters = next((entry.indices for entry in entries if entry and entry.role == "latent"), ())
    for node, entry in zip(nodes, entries, strict=True):
        if letters and entry and (entry.role == "scale" or len(entry.indices) == len(letters)):
            token = node.children[0]
            node.data = "element"
            node.children += [type(node)("name", [token.update(value=letter)], node.meta) for letter in letters]
            entry.indices = entry.indices or letters


def read_scale(names: Names, statement: Any) -> Scale:
    head, right, _ = statement.children
    source = names.source
    new = [names.entries[spelling(node.children[0])] for node in items(head)]
    scope: Scope = {letter: index_symbol(letter) for letter in new[0].indices}
    if len(items(right)) != len(new):
        raise source.error(right, f"{len(new)} expressions are needed here, one for each new name")
    forward = tuple(names.value(node, scope) for node in items(right))
    used = sorted(references(sp.Tuple(*forward)) - set(scope.values()), key=lambda x: _position(names, x))
    by_role = {role: [x for x in used if names.entries[name_of(x)].role == role] for role in _ROLES}
    if by_role["observed"]:
        raise source.error(right, f"a scale cannot use {name_of(by_role['observed'][0])}, which is observed")
    old = by_role["latent"] or by_role["parameter"]
    if len(old) != len(new):
        kind = "unobservables" if by_role["latent"] else "parameters"
        cause = f"this scale is not one-to-one: it gives {len(new)} new for {len(old)} {kind}"
        raise source.error(right, cause, "Give as many new names as old, as in (v1, v2) = (u1, u2/u1).")
    if any(indices_of(x) != tuple(scope.values()) for x in [*old, *(entry.symbol() for entry in new)]):
        raise source.error(statement, "a scale has the same indices on both sides", "For example: v[i] = log(u[i]).")
    if any(names.entries[name_of(x)].assumptions.get("integer") for x in by_role["latent"]) and forward != tuple(old):
        raise source.error(right, "a count has no scale", "A change of scale needs a continuous unobservable.")
    symbols = tuple(entry.symbol() for entry in new)
    return Scale(symbols, tuple(old), forward, not by_role["latent"], source.place(statement))


def _position(names: Names, x: sp.Expr) -> int:
    return names.entries[name_of(x)].token.start_pos or 0
