"""The check that every formula passes before it leaves hsym.

A formula is well formed if it holds no `zoo` or `nan`, and each free name is the model's, is defined under `where`, or
is an index that the formula's position ranges over. An index or integration variable outside its binder is therefore
an unknown name. A failure is a defect in hsym and raises InternalError.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import sympy as sp

from hsym.errors import InternalError
from hsym.language.expressions import index_symbol
from hsym.model.model import Loop, Model, indices_of, name_of
from hsym.symbolic.blocks import Blocks
from hsym.symbolic.sums import free_names
from hsym.theory.results import Definition, Estimator, Result


def require_well_formed(
    formula: sp.Basic, model: Model, where: Sequence[Definition] = (), allowed_names: Iterable[str] = ()
) -> None:
    """Raise InternalError unless `formula` is well formed. `allowed_names` are its free indices and arguments."""
    if any(part.has(sp.zoo, sp.nan) for part in (formula, *(value for _, value in where))):
        raise InternalError(f"the formula {str(formula)[:120]} or one of its definitions holds zoo or nan")
    if unknown := _find_free_names(formula, where) - {*model.symbols, *allowed_names}:
        raise InternalError(f"{', '.join(sorted(unknown))} is unbound in the formula {str(formula)[:120]}")


def require_well_formed_result(result: Result, model: Model, allowed_names: Iterable[str] = ()) -> None:
    """Apply `require_well_formed` to the value, the condition and the equations of `result` and of its other cases."""
    names = {*allowed_names, *result.placeholders}
    for formula, indices in _list_formulas(result.value):
        require_well_formed(formula, model, result.where, names | indices)
    # A condition with a free index holds for every value of that index.
    indices = {x.name for x in result.condition.atoms(sp.Symbol) if x == index_symbol(x.name)}
    indices |= _get_index_names(loop for law in model.laws for loop in law.loops)
    require_well_formed(result.condition, model, result.where, names | indices)
    for step in result.steps:
        parts = [part for part in step.text.parts if isinstance(part, sp.Basic)]
        if sp.Tuple(*parts, *(formula for formula, _ in _list_formulas(step.formula))).has(sp.zoo, sp.nan):
            raise InternalError(f'the step "{step.text}" holds zoo or nan')
    if isinstance(result, Estimator):
        for equation in result.equations:
            require_well_formed(equation.slope, model, result.where, names | _get_index_names(equation.loops))
        for case in result.otherwise:
            require_well_formed_result(case, model, names)


def _list_formulas(value: Any) -> Iterator[tuple[sp.Basic, set[str]]]:
    """Yield each formula of a result's value, with the names of the indices that may be free in it."""
    if isinstance(value, Blocks):
        yield from ((entry.value, _get_index_names(entry.loops)) for entry in value.entries)
    elif isinstance(value, Mapping):
        yield from ((formula, set(free_names(sp.Tuple(*indices_of(x))))) for x, formula in value.items())
    elif isinstance(value, sp.MatrixBase):
        yield from ((formula, set()) for formula in value)
    elif value is not None:
        yield value, set()


def _get_index_names(loops: Iterable[Loop]) -> set[str]:
    return {loop.symbol.name for loop in loops}


def _find_free_names(formula: sp.Basic, where: Sequence[Definition]) -> set[str]:
    """Return the free names of `formula`, with each defined name replaced by the free names of its definition."""
    names = set(free_names(formula))
    for symbol, value in reversed(where):
        if name_of(symbol) in names:
            names |= free_names(value) - set(map(str, indices_of(symbol)))
    return names - {name_of(symbol) for symbol, _ in where}
