"""The mean over one element of a law, given its parents. With no closed form it stays an integral or a series."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from itertools import count

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.errors import Unable
from hsym.model.model import Bounds, Censoring, Law, Model, indices_of
from hsym.symbolic.algebra import shortest
from hsym.symbolic.asymptotics import integrable
from hsym.symbolic.blocks import renamed_loops
from hsym.symbolic.branches import list_tests, select_branch
from hsym.symbolic.kernels import Closed, Conditional, conditionals, integrate, law_log_mass, mean
from hsym.symbolic.kernels.kernel import Given
from hsym.symbolic.monomials import terms
from hsym.symbolic.sums import depends_on, is_series, substitute

_MAX_TEST_COUNT = 4


class Divergent(Exception):
    """A mean that is shown not to exist."""


class Average:
    """One expectation in progress, with the conditions that its steps have needed."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.conditions: list[Boolean] = []

    def given(self, law: Law) -> Given:
        """The domain, and the supports of the law's parents."""
        parents = [(each, indices_of(x)) for x in sp.ordered(self.model.parents(law)) for each in self.model.laws_of(x)]
        supports = (element_of(each, indices).support for each, indices in parents)
        own = self.model.laws_of(law.variables[0])
        renaming = _renaming(own[-1], indices_of(law.variables[0])) if own else {}
        return (*(substitute(condition, renaming) for condition in self.model.domain), *supports, *law.requires)

    def element(self, expr: sp.Expr, law: Law) -> sp.Expr:
        given = self.given(law)
        parts = terms(expr, lambda part: part.has(*variables_of(law)))
        constant = parts.pop(sp.S.One, sp.S.Zero)
        try:
            closed = {monomial: self._closed(monomial, law, given) for monomial in parts}
        except Unable:
            return constant + self._open(parts, law, given)
        if any(each.condition is sp.false for each in closed.values()):
            # Only the whole can tell whether the divergent terms cancel.
            return self._accepted(self._closed(expr, law, given))
        return constant + sp.Add(*(parts[monomial] * self._accepted(each) for monomial, each in closed.items()))

    def _accepted(self, closed: Closed) -> sp.Expr:
        if closed.condition is sp.false:
            raise Divergent
        self.conditions.append(closed.condition)
        return closed.value

    def _closed(self, expr: sp.Expr, law: Law, given: Given) -> Closed:
        closed = _compute_mean_by_cases(expr, law, given)
        if self._is_random(closed.condition, law):
            raise Unable("the mean is finite for some values of the parents only")
        return closed

    def _open(self, parts: dict[sp.Expr, sp.Expr], law: Law, given: Given) -> sp.Expr:
        """The closed terms in closed form, and all the others under one integral."""
        found, rest = sp.S.Zero, sp.S.Zero
        for monomial, coefficient in parts.items():
            try:
                closed = self._closed(monomial, law, given)
            except Unable:
                closed = Closed(sp.nan, sp.false)
            if closed.condition is sp.false:
                rest += coefficient * monomial
            else:
                found += coefficient * self._accepted(closed)
        constant, rest = shortest(rest).as_independent(*variables_of(law), as_Add=False)
        with suppress(Unable):
            if not (law.discrete or law.censoring or len(law.variables) > 1 or is_open(rest)):
                condition = integrable(rest * law.density, law.variable, law.bounds[0], given)
                self._accepted(Closed(rest, sp.true if self._is_random(condition, law) else condition))
        return found + constant * _open_mean(rest, law, self.model)

    def _is_random(self, condition: Boolean, law: Law) -> bool:
        return depends_on(condition, *(x for each in (*self.model.laws, law) for x in each.variables))


def variables_of(law: Law) -> tuple[sp.Expr, ...]:
    return (*law.variables, law.censoring.event) if law.censoring else law.variables


def is_open(expr: sp.Basic) -> bool:
    """Whether an integral or a series over a law's values remains."""
    return expr.has(sp.Integral) or any(map(is_series, expr.atoms(sp.Sum)))


@lru_cache(maxsize=1024)
def element_of(law: Law, indices: tuple[sp.Expr, ...]) -> Law:
    """The law of the element at these indices."""
    renaming = _renaming(law, indices)
    if not renaming:
        return law

    def renamed(parts: tuple[sp.Basic, ...]) -> tuple:
        return tuple(substitute(part, renaming) for part in parts)

    return replace(
        law,
        variables=renamed(law.variables),
        log_density=substitute(law.log_density, renaming),
        bounds=tuple(Bounds(*renamed(each)) for each in law.bounds),
        region=substitute(law.region, renaming),
        loops=renamed_loops(law.loops, renaming),
        requires=renamed(law.requires),
        censoring=law.censoring and Censoring(*renamed((law.censoring.limit, law.censoring.event))),
    )


def _renaming(law: Law, indices: tuple[sp.Expr, ...]) -> dict[sp.Expr, sp.Expr]:
    pairs = zip(indices_of(law.variables[0]), indices, strict=True)
    return {own: index for own, index in pairs if own != index and own in (loop.symbol for loop in law.loops)}


def _compute_mean_by_cases(expr: sp.Expr, law: Law, given: Given) -> Closed:
    """Return the mean, with one branch for each side of an `if` that the law's own variables do not switch."""
    tests = [test for test in list_tests(sp.Tuple(expr, law.log_density)) if not depends_on(test, *variables_of(law))]
    if not 0 < len(tests) <= _MAX_TEST_COUNT:
        return _censored_mean(expr, law, given) if law.censoring else _closed_mean(expr, law, given)
    test, means = tests[0], []
    for truth in (True, False):
        select = partial(select_branch, test=test, truth=truth)
        bounds = tuple(Bounds(*map(select, each)) for each in law.bounds)
        branch = replace(law, log_density=select(law.log_density), bounds=bounds)
        if sp.Tuple(branch.log_density, select(expr)).has(sp.zoo, sp.nan):
            raise Unable("the law is degenerate on one side of an if")
        known = (*map(select, given), test if truth else ~test)
        means.append(_compute_mean_by_cases(select(expr), branch, tuple(c for c in known if c is not sp.true)))
    met, unmet = means
    if met.condition is unmet.condition is sp.false:
        return met
    if sp.false in (met.condition, unmet.condition):
        raise Unable("the mean diverges on one side of an if")
    value = sp.Piecewise((met.value, test), (unmet.value, True))
    if met.condition == unmet.condition:
        return Closed(value, met.condition)
    return Closed(value, (~test | met.condition) & (test | unmet.condition))


@lru_cache(maxsize=4096)
def _closed_mean(expr: sp.Expr, law: Law, given: Given) -> Closed:
    conditions = []
    for conditional in conditionals(law, given):
        if expr.has(conditional.x):
            expr, condition = _conditional_mean(expr, conditional, law)
            conditions.append(condition)
    return Closed(expr, sp.And(*conditions))


def _conditional_mean(expr: sp.Expr, conditional: Conditional, law: Law) -> Closed:
    try:
        return mean(expr, *conditional)
    except Unable:
        if not law.normalised or len(law.variables) > 1:
            raise
        return integrate(expr * law.density, *conditional[1:])


@lru_cache(maxsize=1024)
def _censored_mean(expr: sp.Expr, law: Law, given: Given) -> Closed:
    density = law.density if law.normalised else law.density * sp.exp(-law_log_mass(law, given).value)
    (seen, seen_bounds), (unseen, unseen_bounds) = _censored_parts(expr, law)
    below = integrate(seen * density, law.variable, seen_bounds, given)
    above = integrate(unseen * density, law.variable, unseen_bounds, given)
    return Closed(below.value + above.value, below.condition & above.condition)


def _censored_parts(expr: sp.Expr, law: Law) -> list[tuple[sp.Expr, Bounds]]:
    """What the expression is where the event is seen, and where it is not."""
    if not law.censoring:
        return [(expr, law.bounds[0])]
    if law.discrete:
        raise Unable("the mean of a censored count has no closed form here")
    limit, event, (low, high) = law.censoring.limit, law.censoring.event, law.bounds[0]
    unseen = expr.xreplace({event: sp.S.Zero, law.variable: limit})
    return [(expr.xreplace({event: sp.S.One}), Bounds(low, limit)), (unseen, Bounds(limit, high))]


def _open_mean(expr: sp.Expr, law: Law, model: Model) -> sp.Expr:
    if len(law.variables) > 1:
        raise Unable("the mean over a joint law has no closed form")
    parts = _censored_parts(expr, law)
    value = sp.Add(
        *(open_integral(part * law.density, law.variable, ends, law.discrete, model) for part, ends in parts)
    )
    return (
        value
        if law.normalised
        else value / open_integral(law.density, law.variable, law.bounds[0], law.discrete, model)
    )


def open_integral(integrand: sp.Expr, x: sp.Expr, bounds: Bounds, discrete: bool, model: Model) -> sp.Expr:
    """The integral or the series over x, in a variable whose name is free."""
    if integrand == 0:
        return integrand
    taken = {*model.symbols, *(symbol.name for symbol in integrand.atoms(sp.Symbol))}
    name = next(name for k in count() if (name := f"z{k or ''}") not in taken)
    facts = {"integer": True, "nonnegative": True} if discrete else {"real": True, "positive": x.is_positive}
    z = sp.Symbol(name, **{fact: True for fact, holds in facts.items() if holds})
    return (sp.Sum if discrete else sp.Integral)(integrand.xreplace({x: z}), (z, *bounds))
