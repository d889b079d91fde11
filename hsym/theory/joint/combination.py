"""The verdicts by conditions (5.10) and (5.12) and their like, put together from those of the latent laws."""

from __future__ import annotations

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.language.prose import Prose, joined, say
from hsym.model.model import Law
from hsym.symbolic.conditions import tidy
from hsym.symbolic.quantifiers import Given
from hsym.theory.bartlett import decide
from hsym.theory.joint.network import Network
from hsym.theory.verdicts import Identity, Part, Verdict


def identities_of(network: Network, order: int) -> list[Identity]:
    rows = {law: _parts(network, law, order) for law in (network.latent if order else [])}
    return [_together(network, k + 1, {law: row[k] for law, row in rows.items()}) for k in range(order)]


def _parts(network: Network, law: Law, order: int) -> list[Part]:
    if len(law.variables) == 1 and not network.parents(law):
        return [Part(each.holds_when, each.undecided_when, each.reason) for each in decide(network.density(law), order)]
    from hsym.theory.joint.decision import parts

    return parts(network, law, order)


def _together(network: Network, order: int, parts: dict[Law, Part]) -> Identity:
    if not parts:
        reason = say("There is no unobservable, so h is an ordinary log-likelihood with a fixed support.")
        return Identity(order, Verdict.HOLDS, sp.true, reason)
    holds, undecided, reason = next(iter(parts.values()))
    if len(parts) > 1:
        holds = _all([part.holds_when for part in parts.values()], network.given)
        if any(part.undecided_when is not sp.false for part in parts.values()):
            possible = sp.And(*(part.holds_when | part.undecided_when for part in parts.values()))
            undecided = tidy(possible & ~holds, network.given)
        reason = _by_law({law: part for law, part in parts.items() if part.holds_when is not sp.true} or parts)
    if undecided is sp.true:
        return Identity(order, Verdict.UNDECIDED, None, reason, undecided)
    if order == 2 and any(each.has(*network.model.parameters) for each in holds.atoms(sp.Eq)):
        reason = say(reason, " At an isolated value block B of (5.5) need not vanish, unless the parameter is fixed.")
    settled = {sp.true: Verdict.HOLDS, sp.false: Verdict.FAILS} if undecided is sp.false else {}
    return Identity(order, settled.get(holds, Verdict.CONDITIONAL), holds, reason, undecided)


def _all(conditions: list[Boolean], given: Given) -> Boolean:
    """Only conditions that share a symbol are tidied together, as that multiplies their cases."""
    groups: list[Boolean] = []
    for condition in dict.fromkeys(conditions):
        tied = [group for group in groups if group.free_symbols & condition.free_symbols]
        groups = [group for group in groups if group not in tied]
        groups.append(tidy(sp.And(condition, *tied), given) if tied else condition)
    whole = sp.And(*groups)
    return whole if all(len(each.free_symbols) < 2 for each in given) else tidy(whole, given)


def _by_law(parts: dict[Law, Part]) -> Prose:
    by_reason: dict[Prose, list[sp.Expr]] = {}
    for law, part in parts.items():
        by_reason.setdefault(part.reason, []).extend(law.variables)
    return joined((say("For ", joined(names), ": ", reason) for reason, names in by_reason.items()), " ")
