"""An expression as a number, or as a fast function of some of its names.

`where` holds pairs of a name, perhaps indexed, and its definition. A definition is read at its place of use, so it may
hold a variable that an integral or the caller binds. In a likelihood 0*log(0) is 0. What has no real value is NaN.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import sympy as sp
from flint import arb, ctx

from hsym.model.model import Loop, indices_of, name_of
from hsym.model.values import Column, Values
from hsym.numeric.arithmetic import Arithmetic
from hsym.numeric.arithmetic.balls import BALLS, number
from hsym.numeric.program import Definitions, Program, Scope, Setting, key_of

_NONE = Values()
_FEW_MISSING = 20
_SMALL_TABLE = 400
_PRECISIONS = (96, 384, 1536)


def unfixed(expr: Any, values: Values, where: Definitions = ()) -> set[str]:
    """The names, free indices among them, that need a value before the expression is a number."""
    definitions = _setting(values, where).definitions
    needs: dict[str, set[str]] = {}

    def free(node: sp.Basic) -> set[str]:
        if isinstance(node, sp.Symbol | sp.Indexed):
            name = name_of(node)
            if name in definitions and name not in needs:
                head, body = definitions[name]
                needs[name] = free(body) - set(map(str, indices_of(head)))
            return needs.get(name, set() if name in values else {name}).union(*map(free, indices_of(node)))
        if hasattr(node, "limits"):
            names = free(node.function)
            for x, *ends in node.limits:
                names = (names - {name_of(x)}).union(*map(free, [*ends, *indices_of(x)]))
            return names
        return set().union(*map(free, node.args))

    return set().union(*map(free, _leaves(expr)))


def is_fixed(expr: Any, values: Values, where: Definitions = ()) -> bool:
    return not unfixed(expr, values, where)


def evaluate(expr: Any, values: Values = _NONE, where: Definitions = (), loops: Sequence[Loop] = ()) -> Any:
    """A float or a truth; a matrix, list or mapping gives the same shape in lists. Raises Unable if a name is free.

    With `loops`, outermost first, each value is a flat list over them.
    """
    leaves = _leaves(expr)
    if loops:
        return _shaped(expr, iter(_over_loops(leaves, values, where, loops)))
    arithmetic = BALLS
    if any(column.values.size > _SMALL_TABLE for column in values.columns.values()):
        from hsym.numeric.arithmetic.arrays import ARRAYS

        arithmetic = replace(BALLS, in_sums=ARRAYS)
    program = compile_program(leaves, (), arithmetic, values, where)
    has_quadrature = any(part.has(sp.Integral) for part in (*leaves, *(body for _, body in where)))
    for precision in _PRECISIONS[: 1 if has_quadrature else None]:
        with ctx.workprec(precision):
            results = program()
        if all(isinstance(x, bool) or (x.is_finite() and x.rel_accuracy_bits() > 56) for x in results):
            break
    numbers = [x if isinstance(x, bool) else _rounded(x) for x in results]
    if not has_quadrature and any(map(math.isnan, numbers)):
        # A ball cannot carry the sign of an infinity through a product, and a float can.
        floats = vectorised(leaves, (), values, where)()
        numbers = [float(second) if math.isnan(first) else first for first, second in zip(numbers, floats, strict=True)]
    return _shaped(expr, iter(numbers))


def _over_loops(exprs: list[sp.Basic], values: Values, where: Definitions, loops: Sequence[Loop]) -> list[list[Any]]:
    """In floats, and then in balls for the few that floats leave without a value."""
    rows = [row.tolist() for row in vectorised(exprs, (), values, where, loops)()]
    missing = [(r, c) for r, row in enumerate(rows) for c, x in enumerate(row) if x != x]
    is_nested = any(part.function.has(sp.Integral) for e in exprs for part in e.atoms(sp.Sum, sp.Integral))
    if 0 < len(missing) <= _FEW_MISSING and not is_nested:
        indices = vectorised({loop.symbol.name: loop.symbol for loop in loops}, (), values, loops=loops)()
        for r, c in missing:
            at = Values({name: sp.Integer(index[c]) for name, index in indices.items()})
            rows[r][c] = evaluate(exprs[r], values | at, where)
    return rows


def precise(expr: Any, arguments: Sequence[sp.Expr], values: Values = _NONE, where: Definitions = ()) -> Callable:
    """A function of numbers that returns `flint.arb` balls, at the precision of `flint.ctx`. It needs no NumPy."""
    program = compile_program(_leaves(expr), arguments, BALLS, values, where)
    if isinstance(expr, sp.Expr) and not expr.is_Matrix:
        return lambda *numbers: program(*map(number, numbers))[0]
    return lambda *numbers: _shaped(expr, iter(program(*map(number, numbers))))


def vectorised(
    expr: Any, arguments: Sequence[Any], values: Values = _NONE, where: Definitions = (), loops: Sequence[Loop] = ()
) -> Callable[..., Any]:
    """A function of arrays, which broadcast against one another. With `loops` a last axis runs over them, flat.

    An argument is a Symbol; or one element u[i], which takes the same value in all rows; or the base `u[i].base`,
    which takes a Column, or an array whose last axis runs over the elements as in `values`.
    """
    import numpy as np

    from hsym.numeric.arithmetic.arrays import ARRAYS

    program = compile_program(_leaves(expr), arguments, ARRAYS, values, where, loops)

    def as_input(argument: sp.Basic, given: Any) -> Any:
        if not isinstance(argument, sp.IndexedBase):
            return np.asarray(given, dtype=float)[..., None]
        if isinstance(given, Column):
            return given
        layout = values.columns.get(argument.name)
        return replace(layout, values=np.asarray(given)) if layout else Column(np.asarray(given))

    def call(*given: Any) -> Any:
        with np.errstate(all="ignore"):
            results = program(*(as_input(*pair) for pair in zip(arguments, given, strict=True)))
        return _shaped(expr, iter(results if loops else [result[..., 0] for result in results]))

    return call


def compile_program(
    exprs: Sequence[sp.Basic],
    arguments: Sequence[sp.Basic],
    arithmetic: Arithmetic,
    values: Values,
    where: Definitions = (),
    loops: Sequence[Loop] = (),
) -> Program:
    program = Program(arithmetic, _setting(values, where))
    inputs = {key_of(argument): program.new_input() for argument in arguments}
    scope = Scope(inputs)
    limits = tuple(reversed(loops))
    program.outputs = [program.over("each", e, limits, scope) if loops else program.value(e, scope) for e in exprs]
    return program


def _setting(values: Values, where: Definitions) -> Setting:
    return Setting(values, {name_of(head): (head, body) for head, body in where})


def _rounded(ball: arb) -> float:
    if not ball.rad().is_finite():
        return math.nan
    return 0.0 if ball.is_finite() and ball.contains(0) and ball.rad() < 1e-15 else float(ball)


def _leaves(expr: Any) -> list[sp.Basic]:
    if isinstance(expr, sp.MatrixBase | list | tuple | sp.Tuple | Mapping):
        return [leaf for item in (expr.values() if isinstance(expr, Mapping) else expr) for leaf in _leaves(item)]
    return [expr if isinstance(expr, sp.Basic) else sp.S.One * expr]


def _shaped(like: Any, numbers: Any) -> Any:
    if isinstance(like, Mapping):
        return {key: _shaped(item, numbers) for key, item in like.items()}
    if isinstance(like, sp.MatrixBase | list | tuple | sp.Tuple):
        return [_shaped(item, numbers) for item in (like.tolist() if isinstance(like, sp.MatrixBase) else like)]
    return next(numbers)
