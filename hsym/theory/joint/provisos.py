"""What a model needs of its fixed quantities, beyond their bounds, in order to be a model at all."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.errors import Unable
from hsym.language.prose import Prose, joined, say
from hsym.model.model import Law, Model
from hsym.symbolic.conditions import tidy
from hsym.symbolic.pieces import direction, find_sinusoid_margin
from hsym.symbolic.signs import implies
from hsym.theory.bartlett import proper_when
from hsym.theory.joint.network import Network


class Proviso(NamedTuple):
    condition: Boolean
    purpose: Prose
    """What is so under the condition."""
    law: Law | None = None
    fix: str = ""
    """With the law, for the error when the condition can never hold."""
    is_necessary: bool = True
    """False where the model stands without the condition, and only the verdict needs it."""


@lru_cache(maxsize=16)
def provisos(model: Model) -> tuple[Proviso, ...]:
    """Those that could be found, and that the bounds do not imply."""
    network, found = Network(model, model.domain), list[Proviso]()
    for law in model.laws:
        for finder in (_arguments, _find_range_provisos, _mass, _one_to_one):
            with suppress(Unable):
                found += finder(network, law)
    return tuple(proviso for proviso in found if proviso.condition is not sp.true)


def proper_network(model: Model) -> Network:
    """With the provisos among what is given."""
    return Network(model, (*model.domain, *(proviso.condition for proviso in provisos(model))))


def _for_all_parents(network: Network, condition: Boolean) -> Boolean:
    return condition if condition is sp.true else tidy(network.almost_surely(condition), network.given)


def _arguments(network: Network, law: Law) -> Iterator[Proviso]:
    for need in law.requires:
        if parents := network.random(need):
            fix = "Keep the argument in range with a function such as exp or expit, or change the parent's law."
            purpose = say(law.family, " has ", need, " for every ", joined(parents))
            with suppress(Unable):
                yield Proviso(_for_all_parents(network, need), purpose, law, fix)


def _find_range_provisos(network: Network, law: Law) -> Iterator[Proviso]:
    """Yield the condition for the range of each variable not to be empty, where the bounds leave that open."""
    for x, (low, high) in zip(law.variables, law.bounds, strict=True):
        if low.is_infinite or high.is_infinite or sp.Tuple(low, high).has(*law.variables):
            continue
        nonempty = low <= high if law.discrete else low < high
        if not implies((*network.around(law), *law.requires), nonempty):
            condition = tidy(_for_all_parents(network, nonempty), network.given)
            fix = "Check the direction of each bound, or narrow the range of its parents."
            yield Proviso(condition, say("the range of ", x, " is not empty"), law, fix)


def _mass(network: Network, law: Law) -> Iterator[Proviso]:
    # A typed-out density is no better than a kernel where nothing bounds its parameters.
    if law.normalised and not (isinstance(law.log_density, sp.log) and _has_unbounded_input(network.model, law)):
        return
    if law.discrete:
        from hsym.symbolic.kernels import law_log_mass

        finite = law_log_mass(law, network.around(law)).condition
    elif len(law.variables) == 1:
        finite = proper_when(network.density(law))
    else:
        finite = _joint_mass(network, law)
    purpose = say("the kernel of ", joined(law.variables), " has a finite mass")
    yield Proviso(
        _for_all_parents(network, finite), purpose, law, "Check its signs and exponents, or narrow the support."
    )


def _has_unbounded_input(model: Model, law: Law) -> bool:
    return any(not (item.conditions or item.assumed) and law.log_density.has(item.symbol) for item in model.fixed)


def _joint_mass(network: Network, law: Law) -> Boolean:
    from hsym.theory.joint.moments import Moments

    moments = Moments(network)
    if moments.needed(law, sp.S.One, sp.S.One) is sp.false:
        return sp.false
    enough = tidy(moments.over(law, sp.S.One, sp.S.One), network.given)
    if enough is sp.false:
        raise Unable("no bound on the kernel has a finite mass")
    return enough


def _one_to_one(network: Network, law: Law) -> Iterator[Proviso]:
    """A scale that is never one-to-one is refused elsewhere, with two points that show it."""
    for scale in network.scales_of(law):
        if len(scale.old) == 1 and scale.forward[0].has(*(item.symbol for item in network.model.fixed)):
            (x,), (forward,) = scale.old, scale.forward
            bounds, purpose = law.bounds[law.variables.index(x)], say("the scale of ", x, " is one-to-one")
            if (margin := find_sinusoid_margin(forward, x, bounds)) is not None:
                yield Proviso(_for_all_parents(network, tidy(margin >= 0, network.given)), purpose)
                purpose = say("the slope of the scale of ", x, " is never zero")
                yield Proviso(_for_all_parents(network, tidy(margin > 0, network.given)), purpose, is_necessary=False)
                continue
            ways = direction(forward, x, bounds, network.around(law))
            if (condition := _for_all_parents(network, ways.when(bool))) is not sp.false:
                yield Proviso(condition, purpose)
