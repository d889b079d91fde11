"""What stands behind a finding: the density at each end, and the size of the failure. Slower than `decide`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.cases import Cases
from hsym.errors import Unable
from hsym.symbolic.asymptotics import integrable
from hsym.symbolic.reasoning.branching import Branch, explore
from hsym.symbolic.reasoning.facts import Facts
from hsym.symbolic.reasoning.logic import ALWAYS, Condition, all_of, assuming, negated, simplified
from hsym.symbolic.reasoning.statements import cases_from, cases_within, facts_from, write_condition
from hsym.symbolic.series.expansion import End, Expansion, at_end
from hsym.symbolic.series.kernels import LogKernel
from hsym.symbolic.series.terms import Series
from hsym.symbolic.series.writing import write_leading_term, write_value
from hsym.symbolic.terms.polynomials import Constant, symbols_of
from hsym.symbolic.terms.reading import Dependence
from hsym.theory.bartlett.bell import bell_polynomial
from hsym.theory.bartlett.density import Density, Subject
from hsym.theory.bartlett.local import Local
from hsym.theory.bartlett.tally import Tally

_MOST_FORMS = 30


@dataclass(frozen=True)
class Edge:
    """An end of the support, or one side of a break point. For a kernel, the values are the kernel's."""

    point: sp.Expr
    """A value of the variable as declared."""
    side: int
    """1 from above, and -1 from below."""
    condition: Boolean
    """Under which this point is an end or a break point."""
    form: Cases[sp.Expr]
    """The leading term of the density on the stated scale, in the variable as declared."""
    limits: tuple[Cases[sp.Expr], ...]
    """Of f, f′, … on the stated scale; nan where there is none."""


def edges(density: Density, order: int) -> tuple[Edge, ...]:
    """From left to right, with the limits that the identities up to this order need."""
    subject, facts = Subject.of(density), facts_from(density.given)
    places: dict[End, Condition] = {}
    for outcome in explore(partial(subject.stretches, density.bounds), facts):
        for end in (end for stretch in outcome.value for end in stretch.ends):
            places.setdefault(end, []).append(outcome.clause)
    whole = replace(subject, kernel=LogKernel.of(density.log_density))
    return tuple(_edge(whole, end, simplified(where, facts), facts, order) for end, where in places.items())


def _edge(subject: Subject, end: End, where: Condition, facts: Facts, order: int) -> Edge:
    def cases(ask: Callable[[Local, Series], sp.Expr]) -> Cases[sp.Expr]:
        def answer(at: Expansion) -> sp.Expr:
            local = Local(subject, at)
            return sp.S.Zero if local.is_zero else ask(local, at.exp(local.log_derivative(0)))

        return cases_within(lambda branch: at_end(branch, subject.depends, end, answer), where, facts, _MOST_FORMS)

    form = cases(lambda local, density: write_leading_term(local.at, density, end))
    limits = tuple(cases(partial(_limit, k)) for k in range(order))
    return Edge(write_value(end.point), end.side, write_condition(where), form, limits)


def _limit(order: int, local: Local, density: Series) -> sp.Expr:
    at = local.at
    ratio = bell_polynomial([local.log_derivative(j + 1) for j in range(order)])
    value = at.limit(at.product([density, at.trim(Series.of(ratio))]))
    return write_value(value if isinstance(value, float) else at.branch.facts.reduce(value))


def defect(density: Density, order: int) -> Cases[sp.Expr]:
    """E[f⁽ᵏ⁾/f], times the mass if it is a kernel; nan where a term of this or a lower order is not integrable."""
    facts, constant = (
        facts_from(density.given),
        LogKernel.of(density.log_density).part(Dependence(density.variable), False),
    )
    tally, finite = Tally(density, facts), ALWAYS
    for k in range(1, order + 1):
        totals = [(total, all_of([finite, where], facts)) for total, where in tally.advance(k, finite)]
        finite = simplified([clause for _, where in totals for clause in where], facts)
    values = [(clause, sp.nan) for clause in negated(finite, facts)]
    for total, where in totals:
        for clause in simplified(where, facts):
            if (inside := assuming(facts, clause)) and total.obstacle:
                raise Unable(total.obstacle)
            outcomes = explore(partial(_scaled, constant.density, total.value), inside, clause) if inside else []
            values += [(outcome.clause, outcome.value) for outcome in outcomes]
    return cases_from(values, facts)


def _scaled(constant: sp.Expr, value: Constant, branch: Branch) -> sp.Expr:
    if any(symbol.running for symbol in symbols_of(value)):
        raise Unable("the limit of a mixture takes too many cases to write out")
    return write_value(branch.facts.reduce(value * branch.read(constant)) if value else 0)


def proper_when(density: Density) -> Boolean:
    """The condition for a finite mass."""
    return integrable(sp.S.One, density.variable, density.bounds, density.given, log_weight=density.log_density)
