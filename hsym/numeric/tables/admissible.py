"""Whether the model could have produced the table: supports, whole numbers, bounds and censoring."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.language.printer import to_text
from hsym.model.model import Bounds, Law, Model, indices_of, name_of
from hsym.model.values import Values
from hsym.numeric.evaluate import unfixed, vectorised
from hsym.numeric.tables.cells import Table
from hsym.numeric.tables.layout import Axes, Layout

Rule = tuple[sp.Expr, Axes, Boolean, str]
"""The name to blame, the loops to run, the condition, and how to say it."""


def require_admissible(model: Model, layout: Layout, values: Values, table: Table, origins: Mapping[str, Any]) -> None:
    for name, rows in origins.items():
        numbers = values.columns[name].values if name in values.columns else np.array([float(values.scalars[name])])
        if model.symbols[name].is_integer and (broken := numbers != np.round(numbers)).any():
            raise table.error(
                rows[broken].min(), name, f"{numbers[broken][rows[broken].argmin()]:g} is not a whole number"
            )
    rules = [*_known_rules(model, layout), *(rule for law in model.observed for rule in _law_rules(law))]
    for variable, loops, condition, wording in rules:
        name = name_of(variable)
        if name not in origins or unfixed(condition, values) - {loop.symbol.name for loop in loops}:
            continue
        holds, number, *indices = vectorised([condition, variable, *indices_of(variable)], (), values, loops=loops)()
        if not np.all(holds):
            at = int(np.argmin(holds))
            position = values.columns[name].position(*(int(index[at]) for index in indices)) if indices else 0
            raise table.error(origins[name][position], name, f"{np.ravel(number)[at]:g} {wording}")


def _known_rules(model: Model, layout: Layout) -> Iterator[Rule]:
    for item in model.fixed:
        axes = layout.axes.get(item.name, ())
        letters = dict(zip(indices_of(item.symbol), (axis.symbol for axis in axes), strict=False))
        for condition in (*item.conditions, *item.assumed):
            # Renaming the sides alone keeps the condition from being settled by the symbol's own sign.
            renamed = _unevaluated(condition, letters)
            yield item.symbol.xreplace(letters), axes, renamed, f"is outside the bounds: {to_text(condition)}"


def _unevaluated(condition: Boolean, renaming: Mapping[sp.Expr, sp.Expr]) -> Boolean:
    if isinstance(condition, sp.Rel):
        return condition.func(*(side.xreplace(renaming) for side in condition.args), evaluate=False)
    return condition.func(*(_unevaluated(part, renaming) for part in condition.args))


def _law_rules(law: Law) -> Iterator[Rule]:
    def outside(x: sp.Expr, condition: Boolean) -> Rule:
        return x, law.loops, condition, f"is outside the support of {law.family or 'its law'}: {to_text(condition)}"

    for x, (low, high) in zip(law.variables, law.bounds, strict=True):
        for end, side in ((low, Bounds(low=low)), (high, Bounds(high=high))):
            if not end.is_infinite:
                yield outside(x, side.condition(x, closed=law.discrete or _is_regular_at(law, x, end)))
    if law.region is not sp.true:
        yield outside(law.variables[-1], law.region)
    if law.censoring:
        x, limit, event = law.variable, law.censoring.limit, law.censoring.event
        for side in sp.And.make_args(Bounds(sp.S.Zero, sp.S.One).condition(event, closed=True)):
            yield event, law.loops, side, "is not 1 for an event or 0 for a censored value"
        yield x, law.loops, sp.Le(x, limit, evaluate=False), f"is above the censoring limit {to_text(limit)}"
        at_limit = sp.Or(sp.Eq(event, 1), abs(x - limit) <= abs(limit) / 10**9)
        yield x, law.loops, at_limit, f"is marked as censored, so it must equal the limit {to_text(limit)}"


def _is_regular_at(law: Law, x: sp.Expr, end: sp.Expr) -> bool:
    """An end of the support is a possible value where the density there is positive and finite."""
    there = law.log_density.xreplace({x: end})
    return not there.has(sp.nan, sp.zoo, sp.oo, -sp.oo) and all(power.base != 0 for power in there.atoms(sp.Pow))
