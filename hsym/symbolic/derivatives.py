"""Derivatives, taken pointwise: a kink or a jump leaves no delta function behind."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache

import sympy as sp

from hsym.errors import Unable
from hsym.language.printer import to_text
from hsym.model.model import Loop, indices_of, name_of
from hsym.symbolic.sums import depends_on, fresh_index, loops_of, substitute, total


@lru_cache(maxsize=16384)
def derivative(expr: sp.Expr, x: sp.Expr) -> sp.Expr:
    """In a symbol, or in an element such as v[i] where it stands as written with its indices free."""
    if expr == x:
        return sp.S.One
    if not depends_on(expr, x) or isinstance(expr, sp.Symbol | sp.Indexed):
        return sp.S.Zero
    if isinstance(expr, sp.Sum):
        captured = any(loop.symbol in index.free_symbols for loop in loops_of(expr) for index in indices_of(x))
        return sp.S.Zero if captured else total(derivative(expr.function, x), loops_of(expr))
    if isinstance(expr, sp.Integral):
        return _leibniz(expr, x)
    if isinstance(expr, sp.Piecewise):
        return sp.Piecewise(*((derivative(value, x), condition) for value, condition in expr.args))
    inner = ((place, derivative(part, x)) for place, part in enumerate(expr.args) if depends_on(part, x))
    return sp.Add(*(_outer(expr, place) * slope for place, slope in inner if slope != 0))


def _outer(expr: sp.Expr, place: int) -> sp.Expr:
    """The derivative of an operation in one of its arguments."""
    argument, others = expr.args[place], expr.args[:place] + expr.args[place + 1 :]
    if expr.is_Add:
        return sp.S.One
    if expr.is_Mul:
        return sp.Mul(*others)
    if expr.is_Pow:
        return expr * sp.log(expr.base) if place else expr.exp * expr.base ** (expr.exp - 1)
    if isinstance(expr, sp.Abs):
        return sp.sign(argument)
    if isinstance(expr, sp.sign | sp.floor | sp.ceiling):
        return sp.S.Zero
    if isinstance(expr, sp.Max | sp.Min):
        rival = expr.func(*others)
        return sp.Piecewise((1, argument > rival if isinstance(expr, sp.Max) else argument < rival), (0, True))
    if isinstance(expr, sp.Function):
        try:
            return expr.fdiff(place + 1)
        except sp.core.function.ArgumentIndexError:
            pass
    raise Unable(f"{to_text(expr)} has no derivative in closed form")


def _leibniz(expr: sp.Integral, x: sp.Expr) -> sp.Expr:
    *inner, (variable, low, high) = expr.limits
    body = sp.Integral(expr.function, *inner) if inner else expr.function
    slope = derivative(body, x)
    ends = ((side * derivative(end, x), end) for side, end in ((1, high), (-1, low)))
    moved = sp.Add(*(speed * substitute(body, {variable: end}) for speed, end in ends if speed != 0))
    return moved + (sp.Integral(slope, (variable, low, high)) if slope != 0 else 0)


def partials(expr: sp.Expr, x: sp.Expr, outside: tuple[Loop, ...] = ()) -> Iterator[tuple[sp.Expr, tuple, sp.Expr]]:
    """The derivative in each element of an indexed name, one occurrence at a time.

    Each is an element, the loops of the sums that it stands in, and the derivative there. Those loops never
    reuse an index of `outside`, the loops that the expression itself stands in.
    """
    if isinstance(expr, sp.Indexed) and name_of(expr) == name_of(x):
        yield expr, (), sp.S.One
    elif isinstance(expr, sp.Sum) and depends_on(expr, x):
        *inner, (index, low, high) = expr.limits
        body = sp.Sum(expr.function, *inner) if inner else expr.function
        if any(index == loop.symbol for loop in outside):
            renamed = fresh_index(index, expr, *(sp.Tuple(*loop) for loop in outside))
            body, index = substitute(body, {index: renamed}), renamed
        loop = Loop(index, low, high)
        for element, loops, value in partials(body, x, (*outside, loop)):
            yield element, (loop, *loops), value
    elif isinstance(expr, sp.Piecewise | sp.Integral):
        if any(depends_on(part, x) for part in expr.atoms(sp.Sum)):
            raise Unable(f"{name_of(x)} is summed over inside an if or an integral")
        for element in sorted(expr.atoms(sp.Indexed), key=sp.default_sort_key):
            if name_of(element) == name_of(x):
                yield element, (), derivative(expr, element)
    elif depends_on(expr, x):
        for place, part in enumerate(expr.args):
            for element, loops, value in partials(part, x, outside):
                yield element, loops, _outer(expr, place) * value
