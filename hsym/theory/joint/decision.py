"""The identities for one latent law inside a model.

Integrating out the last variable first shows that the identities hold for the whole when each law's terms are
integrable over all its ancestors, and its derivatives in its own variables have mean zero given its parents.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.errors import Unable
from hsym.language.prose import Prose, joined, say
from hsym.model.model import Law
from hsym.symbolic.algebra import factors
from hsym.symbolic.conditions import tidy
from hsym.symbolic.signs import sign
from hsym.theory.bartlett import Finding, decide, defect
from hsym.theory.joint.faces import Balance, Faces
from hsym.theory.joint.hypotheses import smoothness
from hsym.theory.joint.moments import moments_of
from hsym.theory.joint.network import Network
from hsym.theory.joint.terms import Bracket, integrable_terms
from hsym.theory.verdicts import Part

_STOKES = "By the divergence theorem the means are integrals over the faces"


def parts(network: Network, law: Law, order: int) -> list[Part]:
    """Order 1 first."""
    found: list[Part] = []
    try:
        found.extend(_parts(network, law, order))
    except Unable as error:
        rest = found[-1].holds_when | found[-1].undecided_when if found else sp.true
        found += [Part(sp.false, rest, say(f"It is undecided: {error}."))] * (order - len(found))
    return found


def _parts(network: Network, law: Law, order: int) -> Iterator[Part]:
    moments = moments_of(network)
    is_joint = len(law.variables) > 1
    faces = Faces(network, law)
    if is_joint:
        faces.require_smooth()
    own = () if is_joint else decide(network.density(law), order)
    so_far = Bracket()
    for k, terms in enumerate(integrable_terms(moments, law, network.directions(law), order), 1):
        if so_far.needed is sp.false:
            yield Part(sp.false, sp.false, say(f"It fails because order {k - 1} does."))
            continue
        where = tidy(so_far.needed & terms.needed, network.given)
        means, why = _over_faces(faces, k, where) if is_joint else _given_parents(network, law, own[k - 1])
        needed = tidy(where & ~means.nonzero, network.given)
        holds = tidy(so_far.enough & terms.enough & means.zero, network.given)
        so_far = Bracket(holds, needed)
        undecided = tidy(needed & ~holds, network.given)
        reasons = [_about_terms(network, law, terms, undecided), why if where is not sp.false else say()]
        yield Part(holds, undecided, joined(filter(None, reasons), " "))


def _about_terms(network: Network, law: Law, terms: Bracket, undecided: Boolean) -> Prose:
    parents = network.parents(law)
    over = say(" over ", joined(parents)) if parents else say(" over the region")
    if terms.needed is sp.false:
        return say("A power of the score is not integrable", over, ".")
    if terms.enough is sp.true:
        return say("The terms are integrable", over, ".")
    if terms.enough is sp.false and undecided is not sp.false:
        return say("The terms could not be shown integrable", over, ".")
    if terms.enough is sp.false:
        return say()
    exactly = "exactly " if terms.enough == terms.needed else ""
    return say("The terms are integrable", over, f" {exactly}when ", terms.enough, ".")


def _given_parents(network: Network, law: Law, own: Finding) -> tuple[Balance, Prose]:
    parents = network.parents(law)
    why = say("Given ", joined(parents), ": ", own.reason)
    zero, nonzero = sp.false, sp.false
    with suppress(Unable):
        zero = network.almost_surely(own.holds_when)
    if zero is not sp.true:
        with suppress(Unable):
            cases = defect(network.density(law), own.order)
            failing = (when for when, value in cases if _fails_on_average(network, law, when, value))
            nonzero = sp.Or(*(~network.almost_surely(~when) for when in failing))
    if own.order > 1 and zero is not sp.false and smoothness(network, law, parents, own.order)[-1] is not sp.true:
        return Balance(sp.false, nonzero), say(why, " A kink moves with a parent, so mixed derivatives are left open.")
    if tidy(zero | nonzero, network.given) is not sp.true:
        why = say(why, " Boundary terms of either sign might cancel on average.")
    return Balance(zero, nonzero), why


def _fails_on_average(network: Network, law: Law, when: Boolean, value: sp.Expr) -> bool:
    """A term that is not integrable stays so, and a defect cannot cancel if the parents do not change its sign."""
    if value is sp.nan or value == 0:
        return value is sp.nan
    parents, given = network.parents(law), (*network.around(law), when)
    if sign(value, given) in (1, -1):
        return not any(part.has(*parents) for part in when.atoms(sp.Gt, sp.Ge, sp.Lt, sp.Le))
    moving = (part for part, _ in factors(value)[1] if part.has(*parents))
    return not when.has(*parents) and all(sign(part, given) in (1, -1) for part in moving)


def _over_faces(faces: Faces, order: int, where: Boolean) -> tuple[Balance, Prose]:
    given, vanish = faces.network.given, sp.false
    with suppress(Unable):
        vanish = tidy(faces.network.almost_surely(faces.vanish_when(order)), given)
    rest = tidy(where & ~vanish, given)
    if rest is sp.false:
        return Balance(zero=vanish), say(_STOKES, ", which are each zero.")
    try:
        found = faces.balance(order, rest)
        zero, nonzero = (tidy(faces.network.almost_surely(each), given) for each in (found.zero, found.nonzero))
    except Unable:
        return Balance(zero=vanish), say("The integrals over the faces could not be found.")
    cases = [
        say(text, *(() if when is sp.true else (" when ", when)))
        for text, when in (("are each zero", vanish), ("cancel", zero))
        if when is not sp.false
    ]
    is_settled = tidy(rest & ~zero & ~nonzero, given) is sp.false
    if nonzero is not sp.false or not is_settled:
        cases.append(say("otherwise " * bool(cases), "do not cancel" if is_settled else "were not shown to cancel"))
    return Balance(vanish | zero, nonzero), say(_STOKES, ", which ", joined(cases), ".")
