"""Conditions as unions of clauses, and their shortest form under given facts.

Simplifying follows the two-level minimisers of logic design: widen each clause as far as the whole condition
allows, then drop the clauses that the others cover.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce
from itertools import combinations
from operator import or_
from typing import cast

from hsym.symbolic.reasoning.branching import MOST_CASES, Clause, TooManyCases, explore
from hsym.symbolic.reasoning.equivalents import normal_form, oriented
from hsym.symbolic.reasoning.facts import Facts
from hsym.symbolic.terms.polynomials import Constant, Poly, is_linear, symbols_of
from hsym.symbolic.terms.reading import ANY_SIGN, NEGATIVE, POSITIVE, ZERO

Condition = list[Clause]
"""It holds where any clause does."""
ALWAYS: Condition = [{}]


def has_sign(value: Constant, signs: int, facts: Facts) -> Condition:
    possible = facts.signs(value)
    if not (possible & signs and possible & ~signs):
        return ALWAYS if possible & signs else []
    form, orientation = normal_form(facts.reduce(value))
    if isinstance(form, Poly) and is_linear(form) and not any(symbol.running for symbol in symbols_of(form)):
        return [{form: oriented(signs & possible, orientation)}]
    return [outcome.clause for outcome in explore(lambda branch: branch.test(value, signs), facts) if outcome.value]


def joined(first: Clause, second: Clause) -> Clause:
    return first | {value: signs & first.get(value, ANY_SIGN) for value, signs in second.items()}


def assuming(facts: Facts, clause: Clause) -> Facts | None:
    return facts.assume_all(list(clause.items()))


def all_of(conditions: Iterable[Condition], facts: Facts) -> Condition:
    total = ALWAYS
    for condition in conditions:
        total = [clause for a in total for b in condition if all((clause := joined(a, b)).values())]
        if len(total) > MOST_CASES:
            raise TooManyCases(f"a condition has more than {MOST_CASES} cases")
        if len(condition) > 1 and len(total) > len(condition):
            total = simplified(total, facts)
    return total


def hull(condition: Condition) -> Condition:
    """One clause that holds wherever the condition does."""
    shared = (value for value in condition[0] if all(value in clause for clause in condition)) if condition else ()
    widest = {value: reduce(or_, (clause[value] for clause in condition)) for value in shared}
    return [{value: signs for value, signs in widest.items() if signs != ANY_SIGN}] if condition else []


def negated(condition: Condition, facts: Facts) -> Condition:
    return all_of(([{value: ANY_SIGN & ~signs} for value, signs in clause.items()] for clause in condition), facts)


def covers(condition: Condition, facts: Facts | None) -> bool:
    """Whether the facts are shown to imply the condition."""
    if facts is None:
        return True
    live = [clause for clause in condition if all(facts.signs(value) & signs for value, signs in clause.items())]
    live = [{value: signs for value, signs in clause.items() if facts.signs(value) & ~signs} for clause in live]
    if len(live) < 2 or {} in live:
        return {} in live
    shortest = min(live, key=len)
    others = [clause for clause in live if clause is not shortest]
    return all(covers(others, facts.assume(value, ANY_SIGN & ~signs)) for value, signs in shortest.items())


def simplified(condition: Condition, facts: Facts) -> Condition:
    if {} in condition:
        return ALWAYS
    clauses = [clause for each in condition if (clause := _trimmed(each, facts)) is not None]
    clauses, position = _merged(clauses, facts), 0
    while position < len(clauses) > 1:
        before, after = clauses[:position], clauses[position + 1 :]
        clause = _widened(clauses[position], before + after, facts)
        before, after = ([c for c in part if not covers([clause], assuming(facts, c))] for part in (before, after))
        clauses, position = [*before, clause, *after], len(before) + 1
    for clause in clauses[::-1] if len(clauses) > 2 else ():
        others = [other for other in clauses if other is not clause]
        clauses = others if covers(others, assuming(facts, clause)) else clauses
    return clauses


def _merged(clauses: Condition, facts: Facts) -> Condition:
    """With neighbours joined: r in (-1, 0) and r in [0, 1) make r in (-1, 1)."""
    for first, second in combinations(clauses, 2):
        for value in (value for value in first if value in second and not first[value] & second[value]):
            union = joined(first, second) | {value: first[value] | second[value]}
            if all(covers([union], assuming(facts, clause)) for clause in (first, second)):
                rest = [clause for clause in clauses if clause is not first and clause is not second]
                trimmed = _trimmed(union, facts)
                return _merged(rest if trimmed is None else [trimmed, *rest], facts)
    return clauses


def _trimmed(clause: Clause, facts: Facts) -> Clause | None:
    """Without what its other parts imply, or None if it cannot hold."""
    whole = assuming(facts, clause) if len(clause) > 1 else facts
    if whole is None:
        return None
    fixed: dict[Poly, int] = {
        cast(Poly, s.to() - v): ZERO
        for s, v in whole.solved.items()
        if s not in facts.solved and not isinstance(v, Poly)
    }
    kept = clause | fixed
    for value in sorted(kept, key=lambda value: (value in fixed, kept[value] == ZERO, -len(str(value)))):
        symbols = symbols_of(value)
        others = {v: s for v, s in kept.items() if v is not value and (facts.relations or symbols & symbols_of(v))}
        rest = assuming(facts, others)
        possible = rest.signs(value) if rest else 0
        if not possible & kept[value]:
            return None
        if possible & ~kept[value]:
            kept[value] &= possible
        else:
            del kept[value]
    return kept


def _widened(clause: Clause, others: Condition, facts: Facts) -> Clause:
    for value in list(clause):
        rest = {other: signs for other, signs in clause.items() if other is not value}
        if (around := assuming(facts, rest)) is None:
            continue
        missing = [sign for sign in (NEGATIVE, ZERO, POSITIVE) if sign & ~clause[value]]
        gained = sum(sign for sign in missing if covers(others, around.assume(value, sign)))
        if gained == sum(missing):
            clause = rest
        elif gained := gained & around.signs(value):
            # A special value stays one, unless widening it absorbs another clause.
            wider = clause | {value: clause[value] | gained}
            clause = wider if any(covers([wider], assuming(facts, other)) for other in others) else clause
    return clause
