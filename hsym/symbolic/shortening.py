"""The shortest of several ways to write an expression: regrouped, factored, or cut into partial fractions."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache

import sympy as sp

from hsym.errors import Unable
from hsym.symbolic.branches import list_tests, select_branch
from hsym.symbolic.field import Field, Polynomial, as_fraction, cancel, factor_polynomial, lowest_terms, number
from hsym.symbolic.identities import multiplied_out_exp

_LONGEST_WORTH_REGROUPING = 80
_MOST_GENERATORS = 12
_MOST_DENOMINATORS = 7
_STANDS_APART = (sp.log, sp.loggamma, sp.polygamma, sp.Sum, sp.Integral, sp.Piecewise)
_IN_PROGRESS: set[sp.Expr] = set()


@lru_cache(maxsize=8192)
def size(expr: sp.Basic) -> int:
    """About how many names, numbers and operations a reader sees."""
    if expr.is_Atom or isinstance(expr, sp.Indexed):
        return 2 if expr.is_Rational and expr.q > 1 and abs(expr.p) > 1 else 1
    if isinstance(expr, sp.Sum):
        return size(expr.function) + 3 * len(expr.limits)
    if expr.is_Pow and expr.exp.is_negative:
        stacked = any(_denominator_part(term) != 1 for term in sp.Add.make_args(expr.base))
        return size(expr.base) + (expr.exp != -1) + 3 * stacked
    if expr.is_Mul:
        return sum(size(part) + part.is_Add for part in expr.args if part != -1)
    if expr.is_Add:
        ones = sum(bool(term.is_Pow and term.exp.is_negative) for term in expr.args)
        return sum(map(size, expr.args)) + ones + len(expr.args) - any(term.as_coeff_Mul()[0] > 0 for term in expr.args)
    return sum(map(size, expr.args)) + (0 if expr.is_Pow else 2)


def shortest(expr: sp.Expr) -> sp.Expr:
    """The shortest of several ways to write the expression. It is never longer than the one given."""
    # Two rewritings can undo one another, so an expression that is met again inside its own search stays as it is.
    if expr.is_Atom or isinstance(expr, sp.Indexed) or expr in _IN_PROGRESS:
        return expr
    _IN_PROGRESS.add(expr)
    try:
        return _find_shortest_form(expr)
    finally:
        _IN_PROGRESS.discard(expr)


@lru_cache(maxsize=4096)
def _find_shortest_form(expr: sp.Expr) -> sp.Expr:
    tidied = expr.func(*(shortest(part) if isinstance(part, sp.Expr) else part for part in expr.args))
    if isinstance(tidied, sp.Sum | sp.Integral) and tidied.function == 0:
        return sp.S.Zero
    if isinstance(tidied, sp.Piecewise):
        return sp.Piecewise(*((shortest(value), condition) for value, condition in tidied.args))
    forms = [tidied]
    with suppress(Unable):
        if (plainer := _without_exp_of_lambert(tidied)) != tidied:
            return min(tidied, shortest(plainer), key=size)
        if isinstance(tidied, sp.exp) and tidied.has(sp.log):
            forms.append(cancel(tidied))
        if tidied.is_Add or tidied.is_Mul:
            forms.extend(_merge_switches(tidied))
            forms.extend(_other_forms(tidied))
    return min(forms, key=lambda form: (size(form), form.is_Mul and form.as_coeff_Mul()[0].is_negative))


def _merge_switches(expr: sp.Expr) -> Iterator[sp.Expr]:
    """Yield `expr` under one `if`, where it has several and they all make the same test."""
    if len(expr.atoms(sp.Piecewise)) > 1 and len(tests := list_tests(expr)) == 1:
        met, unmet = (select_branch(expr, tests[0], truth) for truth in (True, False))
        if not sp.Tuple(met, unmet).has(sp.zoo, sp.nan, sp.oo, -sp.oo, sp.Piecewise):
            yield sp.Piecewise((shortest(met), tests[0]), (shortest(unmet), True))


def _without_exp_of_lambert(expr: sp.Expr) -> sp.Expr:
    if not (expr.is_Add or expr.is_Mul) or not expr.has(sp.LambertW):
        return expr
    return expr.replace(lambda part: isinstance(part, sp.exp) and part.has(sp.LambertW), multiplied_out_exp)


def _other_forms(expr: sp.Expr) -> Iterator[sp.Expr]:
    yield _merged(expr) if expr.is_Mul else _regrouped(expr, _stands_apart)
    if expr.is_Add:
        yield _regrouped(expr, lambda factor: _stands_apart(factor) or _is_denominator(factor))
    if expr.is_Add and len({_denominator_part(term) for term in expr.args}) > _MOST_DENOMINATORS:
        return
    field, top, bottom = as_fraction(expr)
    if len(top) + len(bottom) > _LONGEST_WORTH_REGROUPING:
        return
    apart = [k for k, g in enumerate(field.generators) if isinstance(g, _STANDS_APART) and not bottom.degrees()[k]]
    groups = field.collected(top, apart).items()
    yield sp.Add(*(_fractions(field, *lowest_terms(c, bottom), field.monomial(outer)) for outer, c in groups))
    if len(groups) > 1 and len(factor_polynomial(top)[1]) > 1:
        yield _quotient(field, top, bottom)


def _fractions(field: Field, top: Polynomial, bottom: Polynomial, times: sp.Expr) -> sp.Expr:
    """A quotient, or a sum of quotients where cutting the numerator lets part of the denominator cancel."""
    whole, cuts = _quotient(field, top, bottom, times), []
    for place, (above, below) in enumerate(zip(top.degrees(), bottom.degrees(), strict=True)):
        if above > 0 and not below and not bottom.is_constant() and not (without := top.subs({place: 0})).is_zero():
            cuts.append([lowest_terms(part, bottom) for part in (top - without, without)])
    cuts = [cut for cut in cuts if any(below != bottom for _, below in cut)]
    if not cuts:
        return whole
    best = min(cuts, key=lambda cut: sum(_factored_length(part) for pair in cut for part in pair))
    return min(whole, times * sp.Add(*(_fractions(field, *pair, sp.S.One) for pair in best)), key=size)


def _stands_apart(factor: sp.Expr) -> bool:
    return isinstance(factor, _STANDS_APART)


def _is_denominator(factor: sp.Expr) -> bool:
    return bool(factor.is_Pow and factor.exp.could_extract_minus_sign())


def _denominator_part(term: sp.Expr) -> sp.Expr:
    return sp.Mul(*filter(_is_denominator, sp.Mul.make_args(term)))


def _regrouped(expr: sp.Expr, is_shared: Callable[[sp.Expr], bool]) -> sp.Expr:
    groups = defaultdict(list)
    for term in expr.args:
        # Not by division: SymPy does not cancel a Piecewise against its reciprocal.
        shared, cofactors = sp.sift(sp.Mul.make_args(term), is_shared, binary=True)
        groups[sp.Mul(*shared)].append(sp.Mul(*cofactors))
    if len(groups) == len(expr.args) or list(groups) == [1]:
        return expr
    return sp.Add(*(shared * shortest(sp.Add(*terms)) for shared, terms in groups.items()))


def _quotient(field: Field, top: Polynomial, bottom: Polynomial, times: sp.Expr = sp.S.One) -> sp.Expr:
    (above, upper), (below, lower) = factor_polynomial(top), factor_polynomial(bottom)
    constant, parts = number(above / below), [times]
    for side, row in ((1, upper), (-1, lower)):
        for polynomial, exponent in row:
            flip = -1 if 2 * sum(c < 0 for c in polynomial.coeffs()) > len(polynomial) else 1
            constant *= flip ** int(exponent)
            parts.append(_nested(field, flip * polynomial) ** (side * int(exponent)))
    turnable = [part for part in parts if part.is_Add and 3 * _minus_signs(part) >= len(part.args)]
    if constant < 0 and turnable:
        constant, parts[parts.index(turnable[0])] = -constant, -turnable[0]
    return _merged(sp.Mul(constant, *parts))


def _minus_signs(expr: sp.Add) -> int:
    return sum(term.as_coeff_Mul()[0].is_negative for term in expr.args)


def _nested(field: Field, polynomial: Polynomial) -> sp.Expr:
    """An irreducible polynomial as a sum of factored parts, cut by the generator that saves most."""
    places = [place for place, degree in enumerate(polynomial.degrees()) if degree]
    if len(polynomial) < 3 or not 2 <= len(places) <= _MOST_GENERATORS:
        return field.expr(polynomial)
    cuts = []
    for place in places:
        without = polynomial.subs({place: 0})
        by_degree = [c * field.ring.term(1, outer) for outer, c in field.collected(polynomial, [place]).items()]
        cuts += [[polynomial - without, without], by_degree][: 1 + (len(by_degree) > 2)]
    best = min(cuts, key=lambda parts: sum(map(_factored_length, parts)))
    return sp.Add(*(_quotient(field, part, field.ring.constant(1)) for part in best))


def _factored_length(polynomial: Polynomial) -> int:
    rows = (degrees for part, _ in factor_polynomial(polynomial)[1] for degrees in part.monoms())
    return sum(1 + sum(map(bool, degrees)) for degrees in rows)


def _merged(product: sp.Expr) -> sp.Expr:
    """A product with one power for each base."""
    exponents: dict[sp.Expr, sp.Expr] = defaultdict(lambda: sp.S.Zero)
    for part in sp.Mul.make_args(product):
        base, exponent = (part, sp.S.One) if part.is_Rational else part.as_base_exp()
        exponents[base] += exponent
    return sp.Mul(*(base**exponent for base, exponent in exponents.items()))
