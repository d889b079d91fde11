"""By how much the identities fail: the mean of the score, and the blocks A, B and C of (5.5) in Meng (2009).

A, for the parameters, is always zero. C is the defect of order 2. B is the derivative of E[S] in the parameters,
except at an isolated parameter value, where it is the boundary term of ∂f/∂θ.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import combinations_with_replacement, product
from typing import NamedTuple

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.cases import T
from hsym.errors import Unable
from hsym.model.model import Law
from hsym.symbolic.algebra import is_zero, shortest, size
from hsym.symbolic.asymptotics import limit
from hsym.symbolic.conditions import tidy
from hsym.symbolic.derivatives import derivative
from hsym.symbolic.pieces import break_points
from hsym.symbolic.quantifiers import pinned
from hsym.symbolic.sums import substitute
from hsym.theory.bartlett import defect
from hsym.theory.check import check
from hsym.theory.joint.network import Network, fixed_values
from hsym.theory.joint.provisos import proper_network
from hsym.theory.verdicts import Check

MASS = sp.Symbol("Z", positive=True)
"""Stands for the mass of a kernel, where that has no short form."""
_LONGEST_MASS = 16


class Defect(NamedTuple):
    """The mean of a derivative of f, over f, where it is finite and not known to be zero."""

    law: Law
    variables: tuple[sp.Expr, ...]
    """What the derivative is taken in. A parameter comes last, and makes this an entry of B."""
    value: sp.Expr
    condition: Boolean
    is_isolated: bool = False
    """Whether the identities in the unobservables hold under the condition, although this entry of B is not zero."""


def defects(answer: Check) -> list[Defect]:
    """Those that are found, at the answer's values. Each is for where the order before holds, if it ever does."""
    network, point = proper_network(answer.model), fixed_values(answer.model, answer.values)
    conditions = [identity.holds_when for identity in answer.identities if identity.holds_when is not None]
    earlier = [sp.true, *(sp.true if condition is sp.false else condition for condition in conditions)]
    failing = {k + 1: earlier[k] for k, condition in enumerate(conditions) if condition is not sp.true}
    found: list[Defect] = []
    for law in network.latent if conditions else ():
        with suppress(Unable):
            found += (_of_scalar if len(law.variables) == 1 else _of_joint)(network, law, failing)
        for where in _isolated(network, law, answer, point):
            with suppress(Unable):
                found += _cross_terms(network, law, where)
    return [each for whole in found for each in _at(whole, point, network)]


def _at(found: Defect, point: dict[sp.Expr, sp.Expr], network: Network) -> Iterator[Defect]:
    condition = tidy(substitute(found.condition, point), network.at(point).given)
    if condition is sp.false or is_zero(found.value):
        return
    value = found.value if found.law.normalised or found.value.is_infinite else found.value / _mass(network, found.law)
    if (value := substitute(value.xreplace(pinned(condition)), point)) != 0:
        yield found._replace(value=value, condition=condition)


def _mass(network: Network, law: Law) -> sp.Expr:
    from hsym.symbolic.decoupling import exponential
    from hsym.symbolic.kernels import law_log_mass

    with suppress(Unable):
        log_mass, finite = law_log_mass(law, network.around(law))
        if finite is sp.true and size(mass := exponential(log_mass)) < _LONGEST_MASS:
            return mass
    return MASS


def _of_scalar(network: Network, law: Law, failing: dict[int, Boolean]) -> Iterator[Defect]:
    for order, where in failing.items():
        for when, value in defect(network.density(law), order):
            if value is sp.nan or value == 0:
                continue
            yield Defect(law, (law.variable,) * order, value, when & where)
            if order == 1 and 2 in failing and law.normalised and not (pinned(when) or network.parents(law)):
                for theta in network.model.parameters:
                    yield Defect(law, (law.variable, theta), shortest(derivative(value, theta)), when)


def _of_joint(network: Network, law: Law, failing: dict[int, Boolean]) -> Iterator[Defect]:
    from hsym.theory.joint.faces import Faces, integral_of
    from hsym.theory.joint.terms import integrable_terms

    faces = Faces(network, law)
    for order, terms in enumerate(
        integrable_terms(faces.moments, law, law.variables, min(2, max(failing, default=0))), 1
    ):
        branches = faces.branches(terms.enough & failing.get(order, sp.false))
        for directions, branch in product(combinations_with_replacement(law.variables, order), branches):
            for when, fluxes in faces.fluxes(directions, branch):
                if fluxes:
                    yield Defect(law, directions, integral_of(fluxes, (*network.given, when, branch)), when & branch)


def _isolated(network: Network, law: Law, answer: Check, point: dict[sp.Expr, sp.Expr]) -> list[Boolean]:
    """The parts of the parameter space where the first identity holds only because some parameter has one value."""
    parameters = [theta for theta in network.model.parameters if theta in law.inputs]
    if not parameters or network.parents(law):
        return []
    if point:
        answer = check(answer.model, len(answer.identities))
    conditions = (each.holds_when for each in answer.identities[:2] if each.holds_when is not None)
    branches = (branch for whole in conditions if whole.has(sp.Eq) for branch in sp.Or.make_args(sp.to_dnf(whole)))
    own = (sp.And(*(part for part in sp.And.make_args(branch) if part.has(*law.inputs))) for branch in branches)
    return [branch for branch in dict.fromkeys(own) if pinned(branch).keys() & set(parameters)]


def _cross_terms(network: Network, law: Law, where: Boolean) -> Iterator[Defect]:
    point = pinned(where)
    for x, theta in product(law.variables, (theta for theta in network.model.parameters if theta in point)):
        if len(law.variables) == 1:
            value = _boundary_term(network, law, network.slope(network.log_density(law), theta), point)
        else:
            from hsym.theory.joint.faces import Faces, integral_of

            value = integral_of(_only(Faces(network, law).fluxes((x, theta), where)), (*network.given, where))
        yield Defect(law, (x, theta), value, where, is_isolated=True)


def _boundary_term(network: Network, law: Law, factor: sp.Expr, point: dict[sp.Expr, sp.Expr]) -> sp.Expr:
    """The sum over the pieces of the support of the change in factor·f, on the stated scale."""
    x, given = law.variable, network.at(point).given
    forward, bounds = network.on_scale(x)[1].xreplace(point), law.bounds[0]
    term = (factor * law.density).xreplace(point) / derivative(forward, x)
    cuts = _only(break_points(term, x, bounds, given))
    pieces = zip((bounds.low, *cuts), (*cuts, bounds.high), strict=True)
    changes = (_only(limit(term, x, b, -1, given)) - _only(limit(term, x, a, 1, given)) for a, b in pieces)
    return sp.Add(*changes)


def _only(cases: Iterable[tuple[Boolean, T]]) -> T:
    if len(values := [value for _, value in cases]) != 1:
        raise Unable("the boundary term falls into cases")
    return values[0]
