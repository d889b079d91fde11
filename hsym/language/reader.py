"""Text to a Model."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

import sympy as sp

from hsym.errors import ModelError
from hsym.language.declarations import Declarations
from hsym.language.expressions import index_symbol, items
from hsym.language.laws import LawReader
from hsym.language.names import Names, index_names, matching_name, mentions
from hsym.language.notation import read_notation
from hsym.language.ordering import in_order
from hsym.language.scales import add_missing_indices, read_scale
from hsym.language.syntax import Source, spelling, syntax_tree
from hsym.model.model import Bounds, Law, Model, Scale, indices_of, name_of


def parse(text: str, source: str | None = None) -> Model:
    return _read(text.replace("\r\n", "\n").replace("\r", "\n"), source)[0]


def _read(text: str, source: str | None) -> tuple[Model, Names]:
    origin = Source(text, source)
    statements: list[Any] = syntax_tree(origin).children
    of_kind = {kind: [s for s in statements if s.data == kind] for kind in ("law", "let", "scale", "notation")}
    if not of_kind["law"]:
        fix = "Give at least one law, as in: latent u ~ Gamma(shape=k, rate=1)"
        raise ModelError(f"{source or 'the model'} has no latent or observed variable", fix=fix)
    names = Names(origin)
    _declare_definitions(names, of_kind)
    fixed = Declarations(names, statements).read()
    laws, determined = _read_laws(names, of_kind["law"])
    for statement in of_kind["let"]:
        entry = names.entries[spelling(statement.children[0].children[0])]
        names.lookup(entry.token, indices_of(entry.symbol()), {})
    scales: dict[str, Scale] = {}
    for statement in of_kind["scale"]:
        add_missing_indices(names, statement)
        scale = read_scale(names, statement)
        for name in map(name_of, scale.old):
            if scales.setdefault(name, scale) is not scale:
                raise origin.error(statement, f"{name} already has a scale", "Keep one of them.")
    notation = tuple(read_notation(origin, statement) for statement in of_kind["notation"])
    distinct = tuple(dict.fromkeys(scales.values()))
    return Model(fixed, in_order(laws), distinct, determined, notation, text, source), names


def _declare_definitions(names: Names, of_kind: dict[str, list[Any]]) -> None:
    for role, head, _, _, censoring, _ in (statement.children for statement in of_kind["law"]):
        for node in items(head):
            names.declare(node, role.lower())
        for event in censoring.children[1:]:
            names.declare(event, "observed").assumptions = {"integer": True, "nonnegative": True}
    for head, definition, _ in (statement.children for statement in of_kind["let"]):
        if any(getattr(index, "data", None) != "name" for index in head.children[1:]):
            raise names.source.error(head, "a name with plain indices is needed here", "For example: let mu[i] = …")
        names.declare(head, "let").definition = definition
    for statement in of_kind["scale"]:
        for node in items(statement.children[0]):
            names.declare(node, "scale")


def _read_laws(names: Names, statements: list[Any]) -> tuple[list[Law], tuple[tuple[sp.Expr, sp.Expr], ...]]:
    """Supports come first, since they give the variables their signs, and then the densities."""
    for reader in (LawReader(names, statement) for statement in statements):
        for variable in reader.variables if reader.discrete else ():
            names.entries[name_of(variable)].assumptions = {"integer": True}
    drafts = [LawReader(names, statement) for statement in statements]
    supports = [draft.support() for draft in drafts]
    facts: dict[str, list[set[str]]] = defaultdict(list)
    for draft, (bounds, _) in zip(drafts, supports, strict=True):
        for variable, each in zip(draft.variables, bounds, strict=True):
            facts[name_of(variable)].append(_assumptions(each, draft.discrete))
    for name, found in facts.items():
        names.entries[name].assumptions = dict.fromkeys(sorted(set.intersection(*found)), True)
    readers = [LawReader(names, statement) for statement in statements]
    determined = tuple((r.variables[-1], 1 - sum(r.variables[:-1])) for r in readers if r.determines_last)
    names.determined = {name_of(symbol): (symbol, value) for symbol, value in determined}
    laws = [
        reader.law([Bounds(*map(names.with_signs, each)) for each in bounds], names.with_signs(region))
        for reader, (bounds, region) in zip(readers, supports, strict=True)
    ]
    return laws, determined


def _assumptions(bounds: Bounds, discrete: bool) -> set[str]:
    facts = {
        "real": True,
        "integer": discrete,
        "positive": bounds.low.is_positive if discrete else bounds.low.is_nonnegative,
        "nonnegative": discrete and bounds.low.is_nonnegative,
        "negative": not discrete and bounds.high.is_nonpositive,
    }
    return {fact for fact, holds in facts.items() if holds}


def rescale(model: Model, *scales: str) -> Model:
    """The model with each scale, such as "v = sqrt(u)", in place of the one that it had for those names."""
    for statement in (part.strip() for scale in scales for part in scale.split(";") if part.strip()):
        statement = statement if statement.lower().startswith("scale ") else f"scale {statement}"
        trees: list[Any] = syntax_tree(Source(statement, "the scale")).children
        if len(trees) != 1:
            raise ModelError("a scale is one statement", fix='For example: "v = log(u)".')
        head, right, _ = trees[0].children
        used = {matching_name(spelling(node.children[0]), model.symbols) for node in mentions(right)}
        latent = used & {name_of(x) for law in model.latent for x in law.variables}
        text = model.text
        for old in reversed(model.scales):
            if old.place and (latent or used) & set(map(name_of, old.old)):
                text = text[: old.place.start] + text[old.place.end :]
        model = parse(text if head == right else f"{text.rstrip()}\n{statement}\n", model.source)
    return model


def read_expression(text: str, model: Model | None = None, source: str | None = None) -> sp.Basic:
    """An expression or condition in a model's symbols, after any `let` statements. Other names are real symbols."""
    origin = Source(text, source)
    names = _read(model.text, model.source)[1] if model else Names(origin)
    *definitions, formula = trees = syntax_tree(origin, "formula").children
    names.source = origin
    for entry in names.entries.values():
        entry.role = "latent" if entry.role == "scale" else entry.role
    _declare_definitions(names, {"law": [], "let": definitions, "scale": []})
    scope = {name: index_symbol(name) for tree in trees for name in index_names(tree) if name not in names.entries}
    for node in (node for tree in trees for node in mentions(tree)):
        token = node.children[0]
        if not (names.find(token) or names.is_builtin(token) or spelling(token) in scope):
            names.declare(node, "known")
    return names.build(formula, scope)
