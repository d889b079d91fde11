"""Signs and implications under given conditions. None means "unable", which is not "false"."""

from __future__ import annotations

from collections.abc import Iterable
from fractions import Fraction
from functools import reduce
from operator import or_

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.errors import Unable
from hsym.model.functions import Extremum
from hsym.symbolic.reasoning.branching import explore
from hsym.symbolic.reasoning.equivalents import mirrored
from hsym.symbolic.reasoning.facts import SINGLE, Facts
from hsym.symbolic.reasoning.ladder import signs_of_product, signs_of_sum
from hsym.symbolic.reasoning.logic import covers
from hsym.symbolic.reasoning.statements import read_condition, worlds_from
from hsym.symbolic.terms.reading import ANY_SIGN, NEGATIVE, POSITIVE, RELATIONS, ZERO, infinite_sign, symbol_for

_MOST_SWITCHES = 32


def sign(expr: sp.Expr, given: Iterable[Boolean] = ()) -> int | None:
    """1, 0 or -1 if the expression has that sign wherever it is real and the conditions hold."""
    signs = reduce(or_, (signs_of(expr, facts) for facts in worlds_from(given)))
    return {POSITIVE: 1, ZERO: 0, NEGATIVE: -1}.get(signs)


def implies(given: Iterable[Boolean], condition: Boolean) -> bool | None:
    """True if the given conditions imply this one, and False if they imply its negation."""
    answers = {_truth(condition, facts) for facts in worlds_from(given)}
    return answers.pop() if len(answers) == 1 else None


def _truth(condition: Boolean, facts: Facts) -> bool | None:
    if isinstance(condition, bool) or condition in (sp.true, sp.false):
        return bool(condition)
    if condition.is_Relational and 0 in condition.args:
        signs = signs_of(condition.lhs, facts) if condition.rhs == 0 else mirrored(signs_of(condition.rhs, facts))
        wanted = RELATIONS[condition.rel_op]
        return False if not signs & wanted else None if signs & ~wanted else True
    if isinstance(condition, sp.And) and all(_truth(part, facts) for part in condition.args):
        return True
    try:
        facts = with_sums(condition, facts)
        clauses = read_condition(condition, facts)
        if covers(clauses, facts):
            return True
        return None if any(facts.assume_all(list(clause.items())) for clause in clauses) else False
    except Unable:
        return None


def signs_of(expr: sp.Expr, facts: Facts) -> int:
    """Products and squares are used as they are written, before anything is multiplied out."""
    if expr.is_Rational or infinite_sign(expr):
        return facts.signs(infinite_sign(expr) or expr.p)
    if expr.is_Mul:
        return signs_of_product(POSITIVE, [(signs_of(factor, facts), 1) for factor in expr.args])
    if expr.is_Pow:
        base = signs_of(expr.base, facts)
        if expr.exp.is_Rational:
            return signs_of_product(POSITIVE, [(base, Fraction(expr.exp.p, expr.exp.q))])
        return (
            POSITIVE if base == POSITIVE else ANY_SIGN if base & NEGATIVE and expr.exp.is_integer else POSITIVE | ZERO
        )
    if isinstance(expr, sp.exp):
        return POSITIVE
    if isinstance(expr, sp.Sum | sp.Integral | Extremum):
        found = _signs_over_range(expr, facts)
    else:
        found = signs_of_sum(signs_of(term, facts) for term in expr.args) if expr.is_Add else ANY_SIGN
        facts = facts if found in SINGLE else with_sums(expr, facts)
    if found in SINGLE:
        return found
    try:
        cases = explore(lambda branch: branch.read(expr), facts, most=_MOST_SWITCHES)
        return found & reduce(or_, (case.facts.signs(case.value) for case in cases), 0) or found
    except Unable:
        return found


def _signs_over_range(expr: sp.Expr, facts: Facts) -> int:
    inside: Facts | None = facts
    empty = 0
    for variable, *ends in reversed(expr.limits):
        if len(ends) != 2 or inside is None:
            return ANY_SIGN
        continuous = isinstance(expr, sp.Integral)
        beyond = sp.Gt if continuous else sp.Ge
        if not _truth(beyond(ends[1], ends[0], evaluate=False), inside):
            if continuous:
                return ANY_SIGN
            empty = ZERO
        span = sp.And(beyond(variable, ends[0], evaluate=False), beyond(ends[1], variable, evaluate=False))
        clauses = read_condition(span, inside)
        inside = inside.assume_all(list(clauses[0].items())) if len(clauses) == 1 else inside
    return signs_of_sum([signs_of(expr.function, inside)] * 2) | empty if inside else ANY_SIGN


def with_sums(expr: sp.Basic, facts: Facts) -> Facts:
    """The facts, with the sign of each sum in the expression as its terms give it."""
    if isinstance(expr, sp.Sum | sp.Integral | Extremum):
        return facts.assume(symbol_for(expr).to(), _signs_over_range(expr, facts)) or facts
    for argument in () if expr.is_symbol else expr.args:
        facts = with_sums(argument, facts)
    return facts
