"""The names in the argument of an expectation, resolved against the model. An unknown name is never a constant."""

from __future__ import annotations

import sympy as sp

from hsym.errors import InputError, did_you_mean
from hsym.language.expressions import index_symbol
from hsym.language.printer import to_text
from hsym.model.model import Model, indices_of, name_of, references
from hsym.symbolic.sums import substitute


def resolve_names(expr: sp.Expr, model: Model) -> sp.Expr:
    """Return `expr` in the model's own symbols, with each scale's name replaced by its definition.

    Raises InputError for a name that is not the model's, an index or a `sympy.Dummy`, and for a wrong subscript.
    """
    expr = sp.S.One * expr
    renaming = {}
    for x in sp.ordered(references(expr)):
        if (declared := model.symbols.get(name_of(x))) is not None:
            _require_valid_indices(x, declared, model)
            renaming[x] = declared.base[x.indices] if indices_of(x) else declared
        elif not isinstance(x, sp.Dummy) and x != index_symbol(name_of(x)):
            hints = (did_you_mean(name_of(x), model.symbols), "A statistic must be written out, or defined with let.")
            raise InputError(f"{name_of(x)} is not a name of the model\n{' '.join(filter(None, hints))}")
    scales = {new: value for scale in model.scales for new, value in zip(scale.new, scale.forward, strict=True)}
    return substitute(expr.xreplace({x: own for x, own in renaming.items() if x != own}), scales)


def _require_valid_indices(element: sp.Expr, declared: sp.Expr, model: Model) -> None:
    if len(indices_of(element)) != len(indices_of(declared)):
        raise InputError(f"{to_text(element)} does not have the indices of the model's {to_text(declared)}")
    statements = [
        (x, {loop.symbol: loop for loop in law.loops})
        for law in model.laws_of(declared)
        for x in law.variables
        if name_of(x) == name_of(declared)
    ]

    def is_outside(variable: sp.Expr, loops: dict) -> bool:
        for index, own in zip(indices_of(element), indices_of(variable), strict=True):
            _, low, high = loops.get(own, (own, own, own))
            if (index - low).is_negative or (high - index).is_negative:
                return True
        return False

    if statements and all(is_outside(*statement) for statement in statements):
        raise InputError(f"{to_text(element)} is outside the range of the model's {to_text(declared)}")
