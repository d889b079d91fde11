"""Verdicts on the Bartlett identities, decided again by numbers at points on both sides of every threshold."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.errors import Unable
from hsym.language.prose import Prose, say
from hsym.model.model import Model
from hsym.model.values import Values
from hsym.numeric.identities.blind import Identities
from hsym.numeric.identities.terms import Decision
from hsym.numeric.points import is_met
from hsym.theory.results import NumericCheck
from hsym.theory.verdicts import Check, Identity
from hsym.theory.verify.outcomes import point_text
from hsym.theory.verify.probes import probes

_METHOD = "decay of each term, and boundary limits"


class Claim(NamedTuple):
    subject: Prose
    order: int
    holds_when: Boolean
    scope: Boolean = sp.true
    """Outside it nothing is claimed."""


def claim_of(identity: Identity, subject: Prose) -> Claim:
    return Claim(subject, identity.order, identity.holds_when, identity.assumes & ~identity.undecided_when)


def verify_check(answer: Check) -> tuple[NumericCheck, ...]:
    settled = [each for each in answer.identities if each.holds_when is not None]
    return redecided(answer.model, answer.values, [claim_of(each, say(f"identity {each.order}")) for each in settled])


def redecided(model: Model, values: Values, claims: Sequence[Claim]) -> tuple[NumericCheck, ...]:
    if not claims:
        return ()
    referee, order = Identities(model), max(claim.order for claim in claims)
    decided: list[tuple[Values, Sequence[Decision]]] = []
    obstacle = "no point was found at which to check it"
    for point in probes(model, values, [claim.holds_when for claim in claims]):
        if any(is_met(model, claim.scope, point) for claim in claims):
            try:
                decided.append((point, referee.decide(order, point)))
            except Unable as reason:
                obstacle = str(reason)
    return tuple(_summary(model, claim, decided, obstacle) for claim in claims)


def _summary(
    model: Model, claim: Claim, decided: list[tuple[Values, Sequence[Decision]]], obstacle: str
) -> NumericCheck:
    wording = {sp.true: say(" holds"), sp.false: say(" fails")}.get(claim.holds_when)
    text = say(claim.subject, wording or say(" holds exactly when ", claim.holds_when))
    tried = [(point, found[claim.order - 1]) for point, found in decided if is_met(model, claim.scope, point)]
    told = [(point, holds) for point, holds in tried if holds is not None]
    for point, holds in told:
        if holds != is_met(model, claim.holds_when, point):
            place = point_text(model, point)
            return NumericCheck(text, False, _METHOD, f"{place}{': ' * bool(place)}it {'holds' if holds else 'fails'}")
    holding = sum(holds for _, holds in told)
    counts = {"holds at": holding, "fails at": len(told) - holding, "could not tell at": len(tried) - len(told)}
    detail = ", ".join(f"{word} {count} point{'s' * (count > 1)}" for word, count in counts.items() if count)
    sides = {is_met(model, claim.holds_when, point) for point, _ in tried}
    is_covered = bool(told) and sides == {holds for _, holds in told}
    return NumericCheck(text, True if is_covered else None, _METHOD, detail or obstacle)
