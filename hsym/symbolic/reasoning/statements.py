"""Between SymPy's conditions and light ones."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import lru_cache
from typing import TypeVar

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.cases import Cases
from hsym.errors import Unable
from hsym.symbolic.reasoning.branching import MOST_CASES, Branch, Clause, explore
from hsym.symbolic.reasoning.equivalents import mirrored
from hsym.symbolic.reasoning.facts import Facts
from hsym.symbolic.reasoning.logic import ALWAYS, Condition, all_of, assuming, simplified
from hsym.symbolic.terms.polynomials import Poly, Terms, content, from_terms, over
from hsym.symbolic.terms.reading import RELATIONS
from hsym.symbolic.terms.writing import to_sympy

T = TypeVar("T")
_OPERATORS = {signs: operator for operator, signs in RELATIONS.items()}


def read_condition(condition: Boolean, facts: Facts, wanted: bool = True) -> Condition:
    """Where the condition has the wanted truth value."""
    if isinstance(condition, sp.Not):
        return read_condition(condition.args[0], facts, not wanted)
    if isinstance(condition, sp.And | sp.Or):
        parts = [read_condition(part, facts, wanted) for part in condition.args]
        return all_of(parts, facts) if isinstance(condition, sp.And) == wanted else [c for part in parts for c in part]
    return [case.clause for case in explore(lambda branch: branch.holds(condition), facts) if case.value == wanted]


@lru_cache(maxsize=32)
def _read_given(given: tuple[Boolean, ...]) -> tuple[Facts, tuple[Condition, ...]]:
    """Callers copy the facts, so that no answer depends on the questions that were put before."""
    facts, alternatives = Facts(), []
    for condition in (part for whole in given for part in sp.And.make_args(whole)):
        with suppress(Unable):
            clauses = read_condition(condition, facts)
            clauses = simplified(clauses, facts) if len(clauses) > 1 else clauses
            if len(clauses) == 1:
                facts = assuming(facts, clauses[0]) or facts
            elif clauses:
                alternatives.append(clauses)
    return facts, tuple(alternatives)


def facts_from(given: Iterable[Boolean]) -> Facts:
    """What is given without an "or". Leaving the rest out is safe: conclusions then hold more widely."""
    return Facts(_read_given(tuple(given))[0])


def worlds_from(given: Iterable[Boolean]) -> list[Facts]:
    """Facts for each way in which all that is given can hold."""
    shared, alternatives = _read_given(tuple(given))
    facts = Facts(shared)
    with suppress(Unable):
        return [world for clause in all_of(alternatives, facts) if (world := assuming(facts, clause))] or [facts]
    return [facts]


def write_condition(condition: Condition) -> Boolean:
    clauses = [_joined(sp.And, _relations(clause)) for clause in condition]
    return _joined(sp.Or, clauses)


def _joined(kind: type, parts: list[Boolean]) -> Boolean:
    return parts[0] if len(parts) == 1 else kind(*parts) if parts else sp.true if kind is sp.And else sp.false


def _relations(clause: Clause) -> list[Boolean]:
    return [_relation(value, signs) for value, signs in clause.items()]


def _relation(value: Poly, signs: int) -> Boolean:
    """Whole coefficients, no minus sign between symbols, and the plainer side on the left."""
    varying = {m: c for m, c in value.terms.items() if any(atom.symbols for atom, _ in m)}
    unit = content(varying.values())

    def plainness(side: Terms) -> tuple[bool, int, bool]:
        return bool(side), -len(side), all(abs(c) == unit for c in side.values())

    gains, losses = ({m: c for m, c in varying.items() if c * side > 0} for side in (1, -1))
    if plainness(losses) > plainness(gains):
        return _relation(-value, mirrored(signs))
    left = from_terms(gains)
    sides = (to_sympy(over(side, unit)) for side in (left, left - value))
    return sp.Rel(*sides, _OPERATORS[signs], evaluate=False)


def cases_of(compute: Callable[[Branch], T], given: Iterable[Boolean]) -> Cases[T]:
    """The computation's results, each with the condition for it."""
    return cases_within(compute, ALWAYS, facts_from(given))


def cases_within(compute: Callable[[Branch], T], where: Condition, facts: Facts, most: int = MOST_CASES) -> Cases[T]:
    """The same, for a computation that has a meaning only where the condition holds."""
    starts = ((assuming(facts, clause), clause if len(where) > 1 else {}) for clause in where)
    outcomes = [outcome for inside, clause in starts if inside for outcome in explore(compute, inside, clause, most)]
    return cases_from([(outcome.clause, outcome.value) for outcome in outcomes], facts)


def cases_from(values: Iterable[tuple[Clause, T]], facts: Facts) -> Cases[T]:
    """The clauses must cover all that is of interest."""
    groups: dict[T, Condition] = {}
    for clause, value in values:
        groups.setdefault(value, []).append(clause)
    if len(groups) == 1:
        return Cases.always(*groups)
    tidied = ((simplified(clauses, facts), value) for value, clauses in groups.items())
    return Cases(tuple((write_condition(clauses), value) for clauses, value in tidied if clauses))
