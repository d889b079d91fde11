"""When the terms of an identity that come from one law are integrable.

A term of order k is a product of derivatives of log densities whose orders add up to k. By Hölder's inequality it is
enough that each derivative of order r has a finite moment of order k/r. It is needed that each first derivative has a
finite moment of order k, since the laws' parts of a score are martingale differences.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.errors import Unable
from hsym.model.model import Bounds, Law
from hsym.symbolic.algebra import factors, size
from hsym.symbolic.charts import coordinate
from hsym.symbolic.conditions import tidy
from hsym.theory.joint.moments import Moments, moments_of
from hsym.theory.joint.network import Network


class Bracket(NamedTuple):
    """A condition that is known to lie between two others."""

    enough: Boolean = sp.true
    needed: Boolean = sp.true


def integrable_terms(moments: Moments, law: Law, directions: Sequence[sp.Expr], order: int) -> list[Bracket]:
    """For each order from 1, with derivatives in these unobservables and parameters."""
    network = moments.network
    log_f = network.log_density(law)
    levels = list(_derivatives(moments, log_f, directions, order))
    # A missing normaliser adds conditional means of the other terms: they cannot spoil a bound, but they could cancel.
    exact = [x for x in directions if (law.normalised or x in law.variables) and not law.censoring]
    brackets: list[sp.Expr] = []
    for k in range(order, 0, -1):
        enough = _enough(moments, law, levels[:k])
        if enough is sp.true:
            return [Bracket()] * k + brackets
        scores = (network.slope(log_f, x) for x in exact)
        needed = sp.And(*(moments.needed(law, score, sp.Integer(k)) for score in scores))
        brackets.insert(0, Bracket(enough, tidy(needed, network.given)))
    return brackets


def observed_terms(network: Network, law: Law, order: int) -> list[Bracket]:
    """In the parameters too. A censored law's terms are conditional means of those that it would have uncensored."""
    log_f, predictors = _with_predictors(network, law)
    law = replace(law, log_density=log_f)
    try:
        directions = [*network.directions(law), *_distinct(network, law, (*predictors, *network.model.parameters))]
        found = integrable_terms(moments_of(network), law, directions, order)
    except Unable:
        return [Bracket(enough=sp.false)] * order
    return [Bracket(*(condition.xreplace(predictors) for condition in each)) for each in found]


def _with_predictors(network: Network, law: Law) -> tuple[sp.Expr, dict[sp.Expr, sp.Expr]]:
    """The log density with one symbol for the fixed part of each linear predictor, and what those stand for."""
    log_f, predictors = law.log_density, {}
    for total in sorted(log_f.atoms(sp.Add), key=size):
        terms = {term for term in total.args if term.has(*network.model.parameters) and not network.random(term)}
        if len(terms) > 2 and log_f.has(total) and sp.Add(*terms).is_polynomial(*network.model.parameters):
            eta, predictor = coordinate(Bounds()), sp.Add(*terms)
            shorter = log_f.replace(
                lambda part, t=terms: part.is_Add and t <= set(part.args),
                lambda part, change=eta - predictor: part + change,
            )
            elsewhere = sp.Tuple(shorter, *law.requires, *(g for s in network.model.scales for g in s.forward))
            if not elsewhere.has(*(theta for theta in network.model.parameters if predictor.has(theta))):
                log_f, predictors[eta] = shorter, predictor
    return log_f, predictors


def _distinct(network: Network, law: Law, parameters: Iterable[sp.Expr]) -> list[sp.Expr]:
    """One of each set of parameters whose scores are proportional."""
    log_f = network.log_density(law)
    scores = {theta: network.slope(log_f, theta) for theta in parameters}
    chosen: dict[frozenset, sp.Expr] = {}
    for theta in sorted((theta for theta, score in scores.items() if score != 0), key=lambda each: size(scores[each])):
        shape = frozenset(part for part in factors(scores[theta])[1] if network.random(part[0]))
        chosen.setdefault(shape, theta)
    return [theta for shape, theta in chosen.items() if shape]


def _derivatives(
    moments: Moments, log_f: sp.Expr, directions: Sequence[sp.Expr], order: int
) -> Iterator[list[sp.Expr]]:
    """Those of each order that no lower order had."""
    level, seen = [(log_f, 0)], {sp.S.Zero}
    for _ in range(order):
        steps = ((expr, place) for expr, first in level for place in range(first, len(directions)))
        slopes = dict.fromkeys((moments.network.slope(expr, directions[place]), place) for expr, place in steps)
        level = [(expr, place) for expr, place in slopes if moments.network.random(expr)]
        yield [expr for expr in dict.fromkeys(expr for expr, _ in level) if expr not in seen]
        seen.update(expr for expr, _ in level)


def _enough(moments: Moments, law: Law, levels: list[list[sp.Expr]]) -> Boolean:
    powers = ((expr, sp.Rational(len(levels), r)) for r, level in enumerate(levels, 1) for expr in level)
    try:
        conditions = dict.fromkeys(moments.over(law, expr, power) for expr, power in powers)
        return tidy(moments.network.almost_surely(sp.And(*conditions)), moments.network.given)
    except Unable:
        return sp.false
