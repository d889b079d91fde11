"""Sums over symbolic ranges, without the capture of indices that SymPy's own operations allow.

A range may be empty, but never reversed. In normal form each Sum holds one product, every factor of which moves
with the sum's index.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import count

import sympy as sp
from sympy.concrete.expr_with_limits import ExprWithLimits

from hsym.errors import Unable
from hsym.language.expressions import index_symbol
from hsym.model.model import Loop, indices_of, name_of

_INDEX_LETTERS = "klrs"
_HIGHEST_POWER_MULTIPLIED_OUT = 6


@lru_cache(maxsize=16384)
def free_names(expr: sp.Basic) -> frozenset[str]:
    """The names that an expression depends on: free indices are among them, and bound ones are not."""
    if isinstance(expr, sp.Symbol):
        return frozenset({expr.name})
    if isinstance(expr, ExprWithLimits):
        names = free_names(expr.function)
        for symbol, *ends in expr.limits:
            names = (names - {name_of(symbol)}).union(*map(free_names, ends))
        return names
    return frozenset().union(*map(free_names, expr.args))


def depends_on(expr: sp.Basic, *symbols: sp.Expr) -> bool:
    """Whether the expression holds one of these names free. An indexed name stands for all its elements."""
    return not free_names(expr).isdisjoint(map(name_of, symbols))


def fresh_index(like: sp.Symbol, *avoid: sp.Basic) -> sp.Symbol:
    """An index other than `like`, that none of these expressions uses, whether free or bound."""
    taken = {symbol.name for expr in (like, *avoid) for symbol in expr.atoms(sp.Symbol)}
    names = (letter + str(k or "") for k in count() for letter in _INDEX_LETTERS)
    return index_symbol(next(name for name in names if name not in taken))


def loops_of(expr: ExprWithLimits) -> tuple[Loop, ...]:
    """Outermost first."""
    return tuple(Loop(*limit) for limit in reversed(expr.limits))


def is_series(expr: sp.Basic) -> bool:
    """Whether it is a sum over the values of a count, whose variable is no index."""
    return isinstance(expr, sp.Sum) and any(x.is_nonnegative for x in expr.variables)


def constants_outside(expr: sp.Basic) -> sp.Basic:
    """The expression with each factor that does not move with a sum's indices put in front of that sum."""

    def moved(whole: sp.Sum) -> sp.Expr:
        factors = [part for each in sp.Mul.make_args(whole.function) for part in _with_content(each)]
        inside, outside = sp.sift(factors, lambda factor: depends_on(factor, *whole.variables), binary=True)
        return sp.Mul(*outside) * sp.Sum(sp.Mul(*inside), *whole.limits) if inside and sp.Mul(*outside) != 1 else whole

    return expr.replace(lambda part: isinstance(part, sp.Sum), moved) if expr.has(sp.Sum) else expr


def _with_content(factor: sp.Expr) -> tuple[sp.Expr, ...]:
    """2 y - 2 mu as 2 and y - mu."""
    content, rest = factor.primitive() if factor.is_Add else (sp.S.One, factor)
    return (content, rest) if content.is_Integer else (factor,)


def total(term: sp.Expr, loops: Sequence[Loop]) -> sp.Expr:
    """The sum of a term over loops, outermost first: term by term, with constants pulled out and powers kept."""
    for loop in reversed(loops):
        term = _summed(term, Loop(*loop), False)
    return term


@lru_cache(maxsize=4096)
def gather(expr: sp.Basic) -> sp.Basic:
    """The expression with every sum in normal form."""
    if expr.is_Atom or not expr.has(sp.Sum):
        return expr
    if not isinstance(expr, sp.Sum):
        return expr.func(*map(gather, expr.args))
    term = gather(expr.function)
    for loop in reversed(loops_of(expr)):
        term = _summed(term, loop, True)
    return term


def _summed(term: sp.Expr, loop: Loop, fully: bool) -> sp.Expr:
    if loop.size.is_infinite:
        return sp.Sum(term, tuple(loop))
    if loop.size in (0, 1):
        return loop.size * substitute(term, {loop.symbol: loop.low})
    parts = separated(term, loop.symbol, fully).items()
    return sp.Add(*(constant * (loop.size if part == 1 else sp.Sum(part, tuple(loop))) for part, constant in parts))


def separated(expr: sp.Expr, index: sp.Symbol, fully: bool = True) -> dict[sp.Expr, sp.Expr]:
    """The expression as a sum of products: each part that moves with the index, with its constant coefficient."""
    if not depends_on(expr, index):
        return {sp.S.One: expr}
    if expr.is_Add:
        return _added(pair for term in expr.args for pair in separated(term, index, fully).items())
    if expr.is_Mul:
        moving = [factor for factor in expr.args if depends_on(factor, index)]
        constant = sp.Mul(*(factor for factor in expr.args if factor not in moving))
        whole = not fully and len(moving) > 1
        rows = [{f: sp.S.One} if whole and f.is_Add else separated(f, index, fully) for f in moving]
        return _multiplied([{sp.S.One: constant}, *rows])
    if not fully or not (expr.is_Pow or isinstance(expr, sp.exp)):
        return {expr: sp.S.One}
    base, exponent = expr.base, expr.exp
    if exponent.is_Integer and 0 < exponent <= _HIGHEST_POWER_MULTIPLIED_OUT:
        return _multiplied([separated(base, index)] * int(exponent))
    if base.is_Mul:
        # Not by division: SymPy does not cancel exp(a + b) against its reciprocal.
        constants, others = sp.sift(base.args, lambda f: bool(f.is_positive) and not depends_on(f, index), binary=True)
        if constants and others:
            return _multiplied([separated(sp.Mul(*factors) ** exponent, index) for factors in (constants, others)])
    if not base.is_positive:
        return {expr: sp.S.One}
    parts = separated(exponent, index)
    fixed = base ** parts.get(sp.S.One, 0)
    moving_part = sp.Mul(*(base ** (part * c) for part, c in parts.items() if part != 1))
    return {moving_part * fixed: sp.S.One} if depends_on(fixed, index) else {moving_part: fixed}


def _added(pairs: Iterable[tuple[sp.Expr, sp.Expr]]) -> dict[sp.Expr, sp.Expr]:
    terms: dict[sp.Expr, list[sp.Expr]] = {}
    for part, coefficient in pairs:
        terms.setdefault(part, []).append(coefficient)
    return {part: sp.Add(*coefficients) for part, coefficients in terms.items()}


def _multiplied(rows: Sequence[dict[sp.Expr, sp.Expr]]) -> dict[sp.Expr, sp.Expr]:
    product = rows[0]
    for row in rows[1:]:
        product = _added((a * b, c * d) for a, c in product.items() for b, d in row.items())
    return product


def substitute(expr: sp.Basic, values: Mapping[sp.Expr, sp.Expr]) -> sp.Basic:
    """Replace names, all at once. A key u[i] is a pattern for every element of u, inside sums too."""
    if not values or not depends_on(expr, *values):
        return expr
    if isinstance(expr, sp.Symbol):
        return values.get(expr, expr)
    if isinstance(expr, sp.Indexed):
        indices = tuple(substitute(index, values) for index in expr.indices)
        keys = (key for key in values if isinstance(key, sp.Indexed) and key.base == expr.base)
        pattern = next((key for key in keys if _matches(key, indices)), None)
        if pattern is None:
            return expr.base[indices]
        return substitute(values[pattern], {a: b for a, b in zip(pattern.indices, indices, strict=True) if a != b})
    if isinstance(expr, ExprWithLimits):
        return _substitute_under(expr, values)
    return expr.func(*(substitute(part, values) for part in expr.args))


def _matches(pattern: sp.Indexed, indices: tuple[sp.Expr, ...]) -> bool:
    """Return whether the element at `indices` is one of `pattern`'s, in which an index such as 1 is literal."""
    gaps = [own - index for own, index in zip(pattern.indices, indices, strict=True) if not own.is_Symbol]
    if any(gap.is_nonzero for gap in gaps):
        return False
    if any(gap != 0 for gap in gaps):
        raise Unable(f"{pattern.base[indices]} may or may not be {pattern}")
    return True


def _substitute_under(expr: ExprWithLimits, values: Mapping[sp.Expr, sp.Expr]) -> sp.Basic:
    *inner, (bound, *ends) = expr.limits
    body = expr.func(expr.function, *inner) if inner else expr.function
    inside = {key: value for key, value in values.items() if name_of(key) != name_of(bound) and depends_on(body, key)}
    brought = (free_names(value) - set(map(str, indices_of(key))) for key, value in inside.items())
    if isinstance(bound, sp.Symbol) and any(bound.name in names for names in brought):
        renamed = sp.Symbol(fresh_index(bound, expr, *inside.values()).name, **bound.assumptions0)
        body, bound = substitute(body, {bound: renamed}), renamed
    if isinstance(bound, sp.Indexed):
        bound = substitute(bound, inside)
    return expr.func(substitute(body, inside), (bound, *(substitute(end, values) for end in ends)))
