"""Formulas to statements: sums become loops, and elements and common subexpressions get names."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import count
from typing import NamedTuple

import sympy as sp

from hsym.errors import Unable
from hsym.language.printer import to_text
from hsym.model.functions import Extremum
from hsym.model.model import Loop, name_of
from hsym.numeric.special import Composite, choice, zero_product
from hsym.report.export.code import Add, Array, AsReal, Assign, Loops, Statement
from hsym.report.export.names import Names
from hsym.symbolic.sums import depends_on, is_series, loops_of


class Scope(NamedTuple):
    names: Names
    in_code: Callable[[sp.Basic], sp.Basic]
    """Puts each of the model's names where the code keeps it."""
    running: tuple[sp.Symbol, ...] = ()
    """The indices that run at once."""


def looped(loops: Sequence[Loop], additions: Sequence[Add], scope: Scope) -> list[Statement]:
    """Statements that make the additions for each value of the loops."""
    indices = tuple(loop.symbol for loop in loops)
    inner_ends = sp.Tuple(
        *(sp.Tuple(*limit[1:]) for each in additions for s in each.value.atoms(sp.Sum) for limit in s.limits)
    )
    at_once = not depends_on(inner_ends, *indices)
    if loops:
        scope = Scope(scope.names.inner(), scope.in_code, indices * at_once)
    body, values = computed([each.value for each in additions], scope)
    body += [each._replace(value=value) for each, value in zip(additions, values, strict=True)]
    return [Loops(_in_code(loops, scope), tuple(body), at_once)] if loops else body


def computed(exprs: Sequence[sp.Expr], scope: Scope) -> tuple[list[Statement], list[sp.Expr]]:
    """Statements, and the expressions in what they have computed."""
    statements: list[Statement] = []
    named: dict[sp.Basic, sp.Basic] = {}

    def name(part: sp.Basic) -> sp.Basic:
        if part in named:
            return named[part]
        if isinstance(part, sp.Integral) or (isinstance(part, sp.Sum) and is_series(part)):
            kind = "an integral" if isinstance(part, sp.Integral) else "an infinite series"
            raise Unable(f"h holds {kind} with no closed form, and only a smooth normalising one can be exported")
        if isinstance(part, Extremum):
            raise Unable(f"h holds {to_text(part)}, which has no closed form to export")
        if isinstance(part, Composite):
            named[part] = name(part.expand_definition())
        elif isinstance(part, zero_product):
            product, *factors = map(name, part.args)
            named[part] = choice(sp.Or(*(sp.Eq(factor, 0) for factor in factors)), 0, product)
        elif isinstance(part, sp.Sum):
            named[part] = scope.names.numbered("sum")
            statements.extend(_summed(part, named[part], scope))
        elif isinstance(part, sp.Indexed):
            indices = "".join(str(index).replace(" ", "").replace("-", "m").replace("+", "p") for index in part.indices)
            named[part] = scope.names.new(f"{name_of(part)}_{indices}")
            statements.append(Assign(named[part], scope.in_code(part)))
        elif isinstance(part, sp.Symbol):
            symbol = scope.in_code(part)
            named[part] = AsReal(symbol) if symbol.is_integer else symbol
        else:
            named[part] = part.func(*map(name, part.args)) if part.args else part
        return named[part]

    plain = list(map(name, exprs))
    common, results = sp.cse(plain, symbols=(sp.Dummy(real=True) for _ in count()))
    renaming: dict[sp.Basic, sp.Basic] = {}
    for dummy, value in common:
        value = value.xreplace(renaming)
        if (-value).is_Atom or isinstance(value, AsReal) if isinstance(value, sp.Expr) else True:
            renaming[dummy] = value
        else:
            renaming[dummy] = scope.names.numbered("c")
            statements.append(Assign(renaming[dummy], value))
    return statements, [result.xreplace(renaming) for result in results]


def _summed(total: sp.Sum, symbol: sp.Symbol, scope: Scope) -> list[Statement]:
    start = Assign(symbol, sp.S.Zero)
    if not scope.running:
        return [start, *looped(loops_of(total), [Add(Array(symbol, ()), (), total.function)], scope)]
    body, (term,) = computed([total.function], scope._replace(names=scope.names.inner()))
    return [start, Loops(_in_code(loops_of(total), scope), (*body, Assign(symbol, symbol + term, True)), False)]


def _in_code(loops: Sequence[Loop], scope: Scope) -> tuple[Loop, ...]:
    return tuple(Loop(*map(scope.in_code, loop)) for loop in loops)
