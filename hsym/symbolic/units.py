"""The reverse of taking a sum apart: terms that run over the same loops, brought under one summation sign."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable

import sympy as sp

from hsym.errors import Unable
from hsym.language.printer import to_text
from hsym.model.model import Loop, name_of
from hsym.symbolic.blocks import Axis
from hsym.symbolic.sums import depends_on, fresh_index, substitute, total


def unit_of(expr: sp.Expr, axis: Axis) -> tuple[sp.Expr, sp.Expr]:
    """`rest` and `unit` such that expr = rest + sum(unit), where only `unit` holds the axis, as its own element."""
    x, loops = axis
    if not depends_on(expr, x):
        return expr, sp.S.Zero
    if expr.is_Add:
        rests, units = zip(*(unit_of(term, axis) for term in expr.args), strict=True)
        return sp.Add(*rests), sp.Add(*units)
    moving = [factor for factor in sp.Mul.make_args(expr) if depends_on(factor, x)]
    if expr.is_Mul and len(moving) == 1:
        constant = sp.Mul(*(factor for factor in expr.args if factor is not moving[0]))
        rest, unit = unit_of(moving[0], axis)
        return constant * rest, constant * unit
    elements = {each for each in expr.atoms(sp.Indexed) if name_of(each) == name_of(x)}
    if not loops and (x.is_Symbol or not _is_summed(expr, x)):
        if not x.is_Symbol and not all(k.is_number for each in elements - {x} for k in each.indices + x.indices):
            raise Unable(f"the elements of {name_of(x)} are tied to one another")
        return sp.S.Zero, expr
    if isinstance(expr, sp.Sum) and len(elements) == 1:
        return _unit_of_sum(expr, elements.pop(), axis)
    raise Unable(f"the elements of {name_of(x)} are tied to one another")


def _is_summed(expr: sp.Expr, x: sp.Expr) -> bool:
    bound = {limit[0] for each in expr.atoms(sp.Sum) if depends_on(each, x) for limit in each.limits}
    return any(index in bound for index in x.indices)


def _unit_of_sum(expr: sp.Sum, element: sp.Expr, axis: Axis) -> tuple[sp.Expr, sp.Expr]:
    body, loop = _outermost(expr)
    if loop.symbol not in element.indices:
        if loop.symbol in axis.symbol.indices:
            renamed = fresh_index(loop.symbol, expr, axis.symbol)
            body, loop = substitute(body, {loop.symbol: renamed}), loop._replace(symbol=renamed)
        rest, unit = unit_of(body, axis)
        return total(rest, [loop]), total(unit, [loop])
    own = loop._replace(symbol=axis.symbol.indices[element.indices.index(loop.symbol)])
    if own not in axis.loops or (own != loop and depends_on(body, own.symbol)):
        raise Unable(f"{to_text(element)} is not summed over its own range")
    inner = axis._replace(loops=tuple(each for each in axis.loops if each != own))
    rest, unit = unit_of(substitute(body, {loop.symbol: own.symbol}), inner)
    return total(rest, [own]), unit


def _outermost(expr: sp.Sum) -> tuple[sp.Expr, Loop]:
    *inner, limit = expr.limits
    return sp.Sum(expr.function, *inner) if inner else expr.function, Loop(*limit)


def under_one_sign(expr: sp.Expr, tidied: Callable[[sp.Expr], sp.Expr]) -> sp.Expr:
    """The expression with one sum for each loop, its term passed through `tidied`."""
    groups: dict[Loop, list[sp.Expr]] = defaultdict(list)
    terms: list[sp.Expr] = []
    for constant, part in _linear_terms(expr):
        body, loop = _outermost(part) if isinstance(part, sp.Sum) else (part, None)
        if loop and depends_on(constant, loop.symbol):
            body, loop = part, None
        (groups[loop] if loop else terms).append(constant * body)
    for loop, bodies in groups.items():
        term = tidied(under_one_sign(sp.Add(*bodies), tidied))
        fixed, moving = sp.sift(sp.Add.make_args(term), lambda each, at=loop: not depends_on(each, at[0]), binary=True)
        term = sp.Add(*moving)
        terms += [total(sp.Add(*fixed), [loop]), sp.Sum(term, tuple(loop)) if term.is_Add else total(term, [loop])]
    return sp.Add(*terms)


def _linear_terms(expr: sp.Expr) -> list[tuple[sp.Expr, sp.Expr]]:
    """Coefficients, each with a sum or with what is not linear in sums."""
    if expr.is_Add:
        return [pair for term in expr.args for pair in _linear_terms(term)]
    holders = [factor for factor in expr.args if factor.has(sp.Sum)] if expr.is_Mul else []
    if len(holders) != 1:
        return [(sp.S.One, expr)]
    constant = sp.Mul(*(factor for factor in expr.args if factor is not holders[0]))
    return [(constant * inner, part) for inner, part in _linear_terms(holders[0])]
