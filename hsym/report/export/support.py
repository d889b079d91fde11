"""The conditions under which exported h is -inf, and the test of whether one Newton search is enough for its mode."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations

import sympy as sp

from hsym.errors import Unable
from hsym.model.model import name_of
from hsym.report.export.storage import Storage
from hsym.symbolic.constraints import Constraint
from hsym.symbolic.derivatives import derivative
from hsym.symbolic.signs import implies
from hsym.symbolic.sums import depends_on
from hsym.theory.hlikelihood import HLikelihood

_NOT_SMOOTH = (sp.Piecewise, sp.Abs, sp.sign, sp.Max, sp.Min, sp.Sum, sp.Integral)
_MAX_ELEMENT_COUNT, _MAX_OPERATION_COUNT = 4, 120


def list_support_conditions(h: HLikelihood, storage: Storage) -> list[Constraint]:
    """Return what the parameters, unobservables and data must satisfy, in symbols that carry no assumptions."""
    constraints = [Constraint(h.bounds[x].condition(x), loops) for x, loops in h.axes]
    constraints += [*h.constraints, *_list_data_conditions(h, storage)]
    parts = (
        Constraint(part, loops) for whole, loops in constraints for part in sorted(sp.And.make_args(whole), key=str)
    )
    return list(
        dict.fromkeys(Constraint(_drop_assumptions(part), loops) for part, loops in parts if part is not sp.true)
    )


def _list_data_conditions(h: HLikelihood, storage: Storage) -> Iterator[Constraint]:
    unknowns = [axis.symbol for axis in (*h.axes, *h.declared) if axis not in h.counts]
    for law in h.model.laws:
        parts = (part for each in (law.support, *law.requires) for part in sorted(sp.And.make_args(each), key=str))
        yield from (Constraint(part, law.loops) for part in parts if not depends_on(part, *unknowns))
        yield from (Constraint(_require_integer(x), law.loops) for x in law.variables if law.discrete)
        if law.censoring:
            event = _drop_assumptions(law.censoring.event)
            yield Constraint(sp.Eq(event, 0) | sp.Eq(event, 1), law.loops)
    units = sp.Tuple(*(term.unit for term in h.terms))
    axes = {name_of(axis.symbol): axis for axis in storage.data if depends_on(units, axis.symbol)}
    for item in (item for item in h.model.fixed if item.role == "known" and item.name in axes):
        x, loops = axes[item.name]
        if x == item.symbol or all(end.is_number for end in item.bounds):
            yield Constraint(h.in_coordinates(item.bounds.condition(x)), loops)
        if item.symbol.is_integer:
            yield Constraint(_require_integer(x), loops)


def _require_integer(x: sp.Expr) -> sp.Basic:
    return sp.Eq(_drop_assumptions(x), sp.floor(_drop_assumptions(x)))


def _drop_assumptions(expr: sp.Basic) -> sp.Basic:
    """Return `expr` in symbols that carry no sign, which would make a limit true before it is tested."""
    if isinstance(expr, sp.Indexed):
        return sp.IndexedBase(name_of(expr))[expr.indices]
    if isinstance(expr, sp.Symbol):
        return sp.Symbol(expr.name)
    if isinstance(expr, sp.Sum) or not expr.args:
        return expr
    return expr.func(*map(_drop_assumptions, expr.args))


def is_concave_in_latents(h: HLikelihood, latents: Sequence[sp.Expr]) -> bool:
    """Return whether every term is shown concave in `latents` for all data. False means "not shown"."""
    if any(depends_on(constraint.condition, *latents) for constraint in h.constraints):
        return False
    try:
        return all(_is_concave_term(h, term.unit, latents) for term in h.terms)
    except Unable:
        return False


def _is_concave_term(h: HLikelihood, unit: sp.Expr, latents: Sequence[sp.Expr]) -> bool:
    """A Hessian of rank one is negative semidefinite if its diagonal is not positive."""
    names = set(map(name_of, latents))
    elements = sorted((x for x in unit.atoms(sp.Symbol, sp.Indexed) if x.is_Indexed or x in latents), key=str)
    elements = [x for x in elements if name_of(x) in names]
    if any(depends_on(part, *latents) for part in unit.atoms(*_NOT_SMOOTH)) or len(elements) > _MAX_ELEMENT_COUNT:
        return False
    diagonal = {x: derivative(derivative(unit, x), x) for x in elements}
    if any(sp.count_ops(entry) > _MAX_OPERATION_COUNT for entry in diagonal.values()):
        return False
    minors = (diagonal[x] * diagonal[y] - derivative(derivative(unit, x), y) ** 2 for x, y in combinations(elements, 2))
    return all(implies(h.given, entry <= 0) for entry in diagonal.values()) and all(
        implies(h.given, sp.Eq(minor, 0)) for minor in minors
    )
