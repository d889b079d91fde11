"""Means along a first-order chain.

Later elements are averaged out by the transition. The law of the earliest one follows by induction where the chain is
Gaussian, since its mean and variance then obey linear recurrences.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import sympy as sp

from hsym.errors import Unable
from hsym.model.families import FAMILIES
from hsym.model.model import Law, Loop, Model, indices_of
from hsym.symbolic.algebra import is_zero
from hsym.symbolic.expectation.elements import Average, element_of
from hsym.symbolic.kernels import recognise
from hsym.symbolic.kernels.kernel import Given
from hsym.symbolic.monomials import terms
from hsym.symbolic.signs import implies
from hsym.symbolic.sums import depends_on, fresh_index, substitute, total


class Chain(NamedTuple):
    start: Law
    step: Law
    time: Loop
    """The loop of the transitions."""

    @property
    def position(self) -> int:
        return indices_of(self.step.variable).index(self.time.symbol)

    @property
    def previous(self) -> sp.Expr:
        return substitute(self.step.variable, {self.time.symbol: self.time.symbol - 1})


def as_chain(laws: tuple[Law, ...]) -> Chain:
    if len(laws) == 2 and all(len(law.variables) == 1 and not law.censoring for law in laws):
        start, step = sorted(laws, key=lambda law: len(law.loops))
        for loop in step.loops:
            chain = Chain(start, step, loop)
            own = {x for x in step.inputs | start.inputs if depends_on(x, step.variable)}
            if start.variable == substitute(step.variable, {loop.symbol: loop.low - 1}) and own <= {chain.previous}:
                return chain
    raise Unable("the variable is not a first-order chain")


def chain_mean(expr: sp.Expr, laws: tuple[Law, ...], elements: set[tuple[sp.Expr, ...]], average: Average) -> sp.Expr:
    chain, any_one = as_chain(laws), next(iter(elements))
    position = chain.position
    offsets = [indices[position] - any_one[position] for indices in elements]
    if (
        not all(offset.is_Integer for offset in offsets)
        or len({(*x[:position], *x[position + 1 :]) for x in elements}) > 1
    ):
        raise Unable("the elements of the chain are not a fixed number of steps apart")
    path = [
        (*any_one[:position], any_one[position] + k, *any_one[position + 1 :])
        for k in range(min(offsets), max(offsets) + 1)
    ]
    for indices in reversed(path[1:]):
        expr = average.element(expr, element_of(chain.step, indices))
    at_start = path[0][position] == chain.time.low - 1
    return average.element(expr, element_of(chain.start if at_start else _marginal_law(chain, average), path[0]))


def normal_moments(law: Law, given: Given) -> tuple[sp.Expr, sp.Expr]:
    kernel = recognise(law.log_density, law.variable, law.bounds[0], given, law.discrete)
    if kernel.name != "normal" or kernel.truncated or kernel.change != law.variable:
        raise Unable("the chain is not Gaussian")
    return kernel.parameters["mean"], kernel.parameters["variance"]


def transition(chain: Chain, given: Given) -> tuple[sp.Expr, sp.Expr, sp.Expr]:
    """The a, r and s of a transition with mean a + r * previous and variance s."""
    mean, variance = normal_moments(chain.step, given)
    line = terms(mean, lambda part: part.has(chain.previous))
    shift, ratio = line.pop(sp.S.One, sp.S.Zero), line.pop(chain.previous, sp.S.Zero)
    if line or variance.has(chain.previous):
        raise Unable("the chain is not linear")
    return shift, ratio, variance


def _marginal_law(chain: Chain, average: Average) -> Law:
    given = average.given(chain.step)
    mean, variance = normal_moments(chain.start, average.given(chain.start))
    shift, ratio, noise = transition(chain, given)
    mean = _recurrence(mean, ratio, shift, chain.time, average.model)
    variance = _recurrence(variance, ratio**2, noise, chain.time, average.model)
    log_density = FAMILIES["Normal"].log_density(chain.step.variable, mean, variance)
    needs = () if implies(given, variance > 0) else (variance > 0,)
    return replace(chain.step, log_density=log_density, normalised=True, requires=needs)


def _recurrence(first: sp.Expr, ratio: sp.Expr, increment: sp.Expr, time: Loop, model: Model) -> sp.Expr:
    """The value at the time t of x[t] = ratio * x[t - 1] + increment."""
    t = time.symbol
    if is_zero(ratio * first + increment - first):
        return first
    if depends_on(ratio, t):
        raise Unable("the chain's coefficient changes with time")
    k = fresh_index(t, *model.symbols.values())
    carried = total(ratio ** (t - k) * substitute(increment, {t: k}), [Loop(k, time.low, t)])
    return ratio ** (t - time.low + 1) * first + carried
