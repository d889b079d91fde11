"""Scales of the parameters on which to look for Meng's 3-in-1: pivotal law, posterior and h-distribution as one."""

from __future__ import annotations

import sympy as sp

from hsym.model.functions import logit
from hsym.model.model import Bounds
from hsym.symbolic.derivatives import derivative
from hsym.theory.predictive.methods import Methods


def candidate_scales(methods: Methods) -> list[tuple[sp.Expr, ...]]:
    """The group's coordinates come first: a prior that is flat on them makes the posterior pivotal."""
    parameters = methods.problem.parameters
    found = [_plainest(methods, methods.group.coordinates)] if methods.group else []
    found += [tuple(parameters), tuple(_unbounded(x, bounds) for x, bounds in parameters.items())]
    if len(parameters) == 1 and not methods.group:
        found += [(1 / x,) for x in parameters if x.is_positive]
    return list(dict.fromkeys(found)) if parameters else []


def _unbounded(x: sp.Symbol, bounds: Bounds) -> sp.Expr:
    low, high = bounds
    if low.is_infinite:
        return x if high.is_infinite else sp.log(high - x)
    return sp.log(x - low) if high.is_infinite else logit((x - low) / (high - low))


def _plainest(methods: Methods, coordinates: tuple[sp.Expr, ...]) -> tuple[sp.Expr, ...]:
    """Without constant factors and terms, which change no law, and in the order of the parameters."""
    problem, plain = methods.problem, []
    for each in coordinates:
        moving = sp.Add(*(term for term in sp.Add.make_args(each) if problem.has_parameter(term)))
        plain.append(sp.Mul(*(part for part in sp.Mul.make_args(moving) if problem.has_parameter(part))))
    return tuple(sorted(plain, key=lambda each: [derivative(each, x) != 0 for x in reversed(list(problem.parameters))]))
