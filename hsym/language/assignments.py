"""Values given by name, as in `--at k=5/2,n=10`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any

import sympy as sp

from hsym.errors import InputError, did_you_mean
from hsym.language.names import matching_name
from hsym.language.printer import to_text
from hsym.language.reader import read_expression
from hsym.model.model import Model, name_of, names_in, references
from hsym.model.values import Values

Assignments = str | Mapping[Any, Any] | Iterable[str] | None
_BEFORE_NAME = re.compile(r"[,;](?=[^,;=]*=)")


def read_assignments(model: Model, given: Assignments, option: str = "--at") -> Values:
    """An indexed name takes the same value at every index."""
    scalars: dict[str, sp.Expr] = {}
    symbols = model.symbols
    for key, text in _pairs(given, option):
        name = matching_name(key, symbols)
        if name is None:
            fix = did_you_mean(key, symbols) or f"It has {', '.join(symbols)}."
            raise InputError(f"{option}: the model has no {key!r}\n{fix}")
        value = read_expression(text, source=f"{option} {name}")
        if not (isinstance(value, sp.Expr) and value.is_number and value.is_real):
            raise InputError(f"{option}: {name} needs a finite number, not {text!r}")
        if symbols[name].is_integer and not value.is_integer:
            raise InputError(f"{option}: {name} must be a whole number, not {text}")
        if scalars.setdefault(name, value) != value:
            raise InputError(f"{option}: {name} is given two values")
    require_within_bounds(model, scalars, option)
    return Values(scalars)


def _pairs(given: Assignments, option: str) -> list[tuple[str, str]]:
    if isinstance(given, Mapping):
        return [(str(key), to_text(v) if isinstance(v, sp.Basic) else str(v)) for key, v in given.items()]
    texts = [given] if isinstance(given, str) else given or []
    parts = [part.partition("=") for text in texts for part in _BEFORE_NAME.split(text.strip(" ,;")) if part]
    for name, equals, value in parts:
        if not (equals and value.strip()):
            raise InputError(f"{option}: {name.strip()!r} has no value\nFor example: {option} k=5/2,n=10")
    return [(name.strip(), value.strip()) for name, _, value in parts]


def require_within_bounds(model: Model, scalars: Mapping[str, sp.Expr], origin: str) -> None:
    sizes = [sp.Gt(item.symbol, 0, evaluate=False) for item in model.fixed if item.role == "size"]
    supports = [part for law in model.laws for part in sp.And.make_args(law.support)]
    for condition in (*sizes, *model.domain, *supports):
        names = names_in(condition)
        if names and names <= scalars.keys():
            point = {x: scalars[name_of(x)] for x in references(condition)}
            try:
                holds = condition.xreplace(point) is not sp.false
            except TypeError:
                holds = False
            if not holds:
                given = ", ".join(f"{name} = {to_text(scalars[name])}" for name in sorted(names))
                raise InputError(f"{origin}: {given} is outside the bounds\nThe model needs {to_text(condition)}.")
