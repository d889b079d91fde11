"""A result as a person would write it: in named statistics, in its shortest form, with long repeats abbreviated."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, cast

import sympy as sp
from sympy.core.relational import Relational
from sympy.logic.boolalg import Boolean

from hsym.errors import Unable
from hsym.language.prose import Prose
from hsym.model.functions import Extremum
from hsym.model.model import indices_of, name_of
from hsym.model.notation import Shown
from hsym.symbolic.algebra import shortest, size
from hsym.symbolic.blocks import Blocks
from hsym.symbolic.logs import split_logs
from hsym.symbolic.signs import implies
from hsym.symbolic.sums import constants_outside, depends_on, free_names, is_series, substitute
from hsym.symbolic.units import under_one_sign
from hsym.theory.predictors import with_links_whole, without_predictors
from hsym.theory.results import Definition, Estimator, Result
from hsym.theory.statistics import Glossary

_LEEWAY = 1.4
_LEAST_SAVING = 14
_SHORTEST_ABBREVIATED = 7
_LETTERS = "gwzabcdef"


def presented(result: Result, glossary: Glossary, term_by_term: bool = False) -> Result:
    """`term_by_term` prefers a short sum of simple terms to one quotient, as derivatives are usually written."""
    result = _without_clashes(result, glossary)
    named = partial(without_predictors, name=partial(_predictor, glossary))
    result = _in_words(map_formulas(map_formulas(result, with_links_whole), named), named)
    result = map_formulas(result, lambda expr: _written(expr, glossary, term_by_term))
    result = _in_words(replace(result, condition=_needed(result.condition, glossary)), partial(_named, glossary))
    needs = glossary.find_positivity_needs(formulas(result))
    result = replace(result, condition=sp.And(result.condition, *needs))
    while repeated := _most_repeated(formulas(result), result.condition, result.where):
        result = _abbreviated(result, repeated, glossary)
    if isinstance(result, Estimator):
        cases = (cast(Estimator, presented(case, glossary)) for case in result.otherwise)
        result = replace(result, otherwise=tuple(cases))
    shown = visited(_in_words, result)
    return replace(result, where=(*glossary.where(*formulas(result), *shown), *result.where))


def formulas(result: Result) -> list[sp.Expr]:
    return visited(map_formulas, result)


def visited(mapping: Callable[[Any, Callable[[sp.Expr], sp.Expr]], Any], whole: Any) -> list[sp.Expr]:
    """The expressions to which a mapping applies its function."""
    found: list[sp.Expr] = []

    def visit(expr: sp.Expr) -> sp.Expr:
        found.append(expr)
        return expr

    mapping(whole, visit)
    return found


def each_formula(value: Any, function: Callable[[sp.Expr], sp.Expr]) -> Any:
    """A result's value, whatever its shape, with a function applied to each of its expressions."""
    if isinstance(value, Blocks):
        return value.map(function)
    if isinstance(value, Mapping):
        return {name: function(expr) for name, expr in value.items()}
    if isinstance(value, sp.MatrixBase):
        return value.applyfunc(function)
    return None if value is None else function(value)


def map_formulas(result: Result, function: Callable[[sp.Expr], sp.Expr]) -> Result:
    where = tuple(Definition(symbol, function(value)) for symbol, value in result.where)
    if isinstance(result, Estimator):
        result = replace(
            result, equations=tuple(each._replace(slope=function(each.slope)) for each in result.equations)
        )
    return replace(result, value=each_formula(result.value, function), where=where)


def _in_words(result: Result, function: Callable[[sp.Basic], sp.Basic]) -> Result:
    """The function applied to the formulas of the condition, the reason and the steps."""

    def sentence(prose: Prose) -> Prose:
        return Prose(tuple(part if isinstance(part, str) else function(part) for part in prose.parts))

    steps = tuple(
        replace(step, text=sentence(step.text), formula=each_formula(step.formula, function)) for step in result.steps
    )
    return replace(result, condition=function(result.condition), reason=sentence(result.reason), steps=steps)


def _without_clashes(result: Result, glossary: Glossary) -> Result:
    """A result's own definitions under names that the glossary has not given away."""
    renaming = {}
    for symbol, _ in result.where:
        name = glossary.reserve(name_of(symbol))
        if name != name_of(symbol):
            indices = indices_of(symbol)
            renaming[symbol] = sp.IndexedBase(name, real=True)[indices] if indices else sp.Symbol(name, real=True)

    def renamed(expr: sp.Basic) -> sp.Basic:
        return substitute(expr, renaming)

    result = replace(result, where=tuple(Definition(renamed(symbol), value) for symbol, value in result.where))
    return _in_words(map_formulas(result, renamed), renamed)


def _needed(condition: Boolean, glossary: Glossary) -> Boolean:
    """Without the conditions on sums that their terms' supports already meet."""
    parts = {part: glossary.name(part) for part in sp.And.make_args(condition)}
    known = (*glossary.given, *glossary.facts)
    return sp.And(*(named for part, named in parts.items() if not (part.has(sp.Sum) and implies(known, named))))


def _written(expr: sp.Expr, glossary: Glossary, term_by_term: bool) -> sp.Expr:
    named = glossary.name(expr).replace(lambda part: isinstance(part, sp.log), _plainer_log)
    forms = [_shortest(named)]
    if named.has(sp.Sum):
        with suppress(Unable):
            forms.append(_shortest(under_one_sign(named, shortest)))
    best = min(forms, key=size)
    if term_by_term and size(apart := constants_outside(_term_by_term(named))) <= _LEEWAY * size(best):
        return apart
    return _with_two_pi(best)


def _predictor(glossary: Glossary, value: sp.Expr) -> sp.Expr:
    estimated = any(name.endswith("hat") and name not in glossary.model.symbols for name in free_names(value))
    return glossary.define(value, "etahat" if estimated else "eta", real=True)


def _named(glossary: Glossary, shown: sp.Basic) -> sp.Basic:
    """A formula of a sentence or a step. Once its sums have names, much of it may cancel."""
    if not shown.has(sp.Sum, Extremum):
        return shown
    if isinstance(shown, sp.Expr) and not shown.has(Shown) and not shown.is_Matrix:
        return _shortest(glossary.name(shown))
    return shown.func(*(_named(glossary, part) for part in shown.args))


def _shortest(expr: sp.Expr) -> sp.Expr:
    """Shortening a sum's term may leave a constant factor in it."""
    short = shortest(expr)
    return short if (moved := constants_outside(short)) == short else constants_outside(shortest(moved))


def _plainer_log(log: sp.log) -> sp.Expr:
    """log(n ybar) and log(1/y) are split, and so is a log of pi, which is put together again later."""
    product = log.args[0]
    has_size = any(factor.is_Symbol and factor.is_integer for factor in sp.Mul.make_args(product))
    return split_logs(log) if log.has(sp.pi) or has_size or product.as_numer_denom()[0] == 1 else log


def _term_by_term(expr: sp.Expr) -> sp.Expr:
    """One term for each denominator."""
    numerators = defaultdict(list)
    for term in _terms(expr):
        above, below = sp.sift(sp.Mul.make_args(term), lambda f: not (f.is_Pow and f.exp.is_negative), binary=True)
        numerators[sp.Mul(*below)].append(sp.Mul(*above))
    return sp.Add(*(shortest(sp.Add(*terms)) * below for below, terms in numerators.items()))


def _terms(expr: sp.Expr) -> list[sp.Expr]:
    """A product is multiplied out only where it hides a denominator."""
    if expr.is_Add:
        return [term for part in expr.args for term in _terms(part)]
    for factor in expr.args if expr.is_Mul else ():
        if factor.is_Add and any(term.as_numer_denom()[1].free_symbols for term in factor.args):
            return [term for part in factor.args for term in _terms(expr / factor * part)]
    return [expr]


def _with_two_pi(expr: sp.Expr) -> sp.Expr:
    """The logs that share the coefficient of log(pi) are joined to it, as in log(2 pi sigma2)."""
    if not (expr.is_Add and expr.has(sp.log(sp.pi))):
        return expr.func(*map(_with_two_pi, expr.args)) if expr.is_Mul and expr.has(sp.log(sp.pi)) else expr
    coefficients: dict[sp.Expr, sp.Expr] = defaultdict(lambda: sp.S.Zero)
    for coefficient, part in _logs(expr):
        coefficients[part] += coefficient
    shared = shortest(coefficients.pop(sp.log(sp.pi), sp.S.Zero))
    if shared == 0:
        return expr
    coefficients[sp.log(2)] -= shared
    argument, terms = 2 * sp.pi, []
    for part, coefficient in coefficients.items():
        ratio = shortest(coefficient / shared) if isinstance(part, sp.log) else sp.S.Zero
        if ratio.is_Integer and 0 < abs(ratio) <= 2:
            argument *= part.args[0] ** ratio
        else:
            terms.append(shortest(coefficient) * part)
    return min(sp.Add(shared * sp.log(argument), *terms), expr, key=size)


def _logs(expr: sp.Expr) -> Iterator[tuple[sp.Expr, sp.Expr]]:
    """The expression as coefficients of logs, and of 1."""
    holders = [
        part for part in sp.Mul.make_args(expr) if isinstance(part, sp.log) or (part.is_Add and part.has(sp.log))
    ]
    if expr.is_Add:
        yield from (pair for term in expr.args for pair in _logs(term))
    elif len(holders) == 1 and expr.is_Mul and (isinstance(holders[0], sp.log) or holders[0].has(sp.log(sp.pi))):
        yield from ((expr / holders[0] * coefficient, part) for coefficient, part in _logs(holders[0]))
    else:
        yield (sp.S.One, expr) if isinstance(expr, sp.log) else (expr, sp.S.One)


def _most_repeated(exprs: Sequence[sp.Expr], condition: Boolean, own: Sequence[Definition]) -> sp.Expr | None:
    counts: Counter[sp.Expr] = Counter(part for expr in exprs for part in _parts(expr))
    sides = (side for relation in sp.ordered(condition.atoms(Relational)) for side in relation.args)
    counts.update(part for side in sides for part in _parts(side) if part in counts)
    savings = {part: (count - 1) * (size(part) - 1) for part, count in counts.items()}
    worthy = [part for part, saving in savings.items() if saving >= _LEAST_SAVING]
    worthy = [part for part in worthy if not depends_on(part, *(symbol for symbol, _ in own)) and part not in exprs]
    return max(worthy, key=savings.__getitem__, default=None)


def _parts(expr: sp.Basic) -> Iterator[sp.Expr]:
    if isinstance(expr, sp.Expr) and size(expr) < _SHORTEST_ABBREVIATED:
        return
    if expr.is_Add or isinstance(expr, sp.Function | sp.Sum):
        yield expr
    if not (isinstance(expr, sp.Integral | sp.Piecewise) or is_series(expr)):
        yield from (part for argument in expr.args if isinstance(argument, sp.Expr) for part in _parts(argument))


def _abbreviated(result: Result, part: sp.Expr, glossary: Glossary) -> Result:
    name = next((letter for letter in _LETTERS if not glossary.is_taken(letter)), _LETTERS[0])
    symbol = glossary.define(part, name, real=True)

    def replaced(expr: sp.Basic) -> sp.Basic:
        if expr == part or not expr.has(part):
            return symbol if expr == part else expr
        return expr if isinstance(expr, sp.Integral) or is_series(expr) else expr.func(*map(replaced, expr.args))

    return replace(map_formulas(result, replaced), condition=replaced(result.condition))
