"""What stands behind the verdicts of `check`: the boundary terms, and the size of each failure."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.cases import Cases
from hsym.errors import Unable
from hsym.language.prose import Prose, joined, say
from hsym.model.model import Law
from hsym.model.notation import expectation, phrase, primed, scripted
from hsym.report.document import Block, Items, Paragraph, Table
from hsym.theory.bartlett import edges
from hsym.theory.joint.defects import MASS, Defect, defects
from hsym.theory.joint.network import Network, fixed_values
from hsym.theory.joint.provisos import proper_network
from hsym.theory.verdicts import Check

_MOST_TABLES = 3
_F, _A, _B = sp.symbols("f A B")


def evidence(answer: Check) -> Iterator[Block]:
    order = sum(identity.holds_when is not None for identity in answer.identities)
    if not order:
        return
    network = proper_network(answer.model).at(fixed_values(answer.model, answer.values))
    for law in [law for law in network.latent if len(law.variables) == 1][:_MOST_TABLES]:
        with suppress(Unable):
            yield _boundary_terms(network, law, order)
    found = defects(answer)
    if failures := [each for each in found if not each.is_isolated]:
        blocks = say(", and the blocks of (5.5), of which ", phrase(_A, " = ", 0)) if order > 1 else say()
        yield Paragraph(say("The defects", blocks, ":"))
        yield Items(tuple(_defect(network, each) for each in failures))
    if isolated := [each for each in found if each.is_isolated]:
        fixed = joined(dict.fromkeys(each.variables[-1] for each in isolated))
        yield Paragraph(say("At an isolated value ", _B, " is not zero, so (5.11) needs ", fixed, " fixed there:"))
        yield Items(tuple(_defect(network, each) for each in isolated))
    if any(each.value.has(MASS) for each in found):
        yield Paragraph(say(MASS, " is the mass of the kernel."))


def _boundary_terms(network: Network, law: Law, order: int) -> Table:
    rows = []
    for edge in edges(network.density(law), order):
        side = "" if edge.point.is_infinite else "+" if edge.side > 0 else "−"
        place = say(phrase(law.variable, " → ", edge.point, side), _when(edge.condition, " if "))
        rows.append((place, _cases(edge.form), *map(_cases, edge.limits)))
    header = (say("as"), say(_F, " is like"), *(say("limit of ", primed("f", k)) for k in range(order)))
    subject = say("density" if law.normalised else "kernel", " of ", network.on_scale(law.variable)[0])
    given = say(" given ", joined(network.parents(law))) if network.parents(law) else say()
    return Table(header, tuple(rows), say("Boundary terms, with ", _F, " the ", subject, given, "."))


def _when(condition: Boolean, word: str) -> Prose:
    return say() if condition is sp.true else say(word, condition)


def _cases(cases: Cases[sp.Expr]) -> Prose:
    branches = sorted(cases, key=lambda case: _position(case[0]))
    conditions = (_when(when, " if ") if len(branches) > 1 else "" for when, _ in branches)
    values = ("none" if value is sp.nan else value for _, value in branches)
    return joined(map(say, values, conditions), "; ")


def _position(condition: Boolean) -> float:
    """About where a case lies along its parameter, so that k < 1 comes before k == 1."""
    bounds = [each for each in condition.atoms(sp.Rel) if each.rhs.is_number]
    places = [float(each.rhs) + {"<": -1e-6, ">": 1e-6}.get(each.rel_op[0], 0) for each in bounds]
    return sum(places) / len(places) if places else 0


def _defect(network: Network, found: Defect) -> Prose:
    names = tuple(network.on_scale(x)[0] if network.random(x) else x for x in found.variables)
    below = names if len(network.latent) > 1 or len(found.law.variables) > 1 else ()
    parents = tuple(network.parents(found.law)) or None
    if len(names) == 1:
        label = expectation(scripted("S", below), given=parents)
    elif not network.random(found.variables[-1]):
        label = scripted(_B, (*below[:-1], names[-1]))
    elif len(names) == 2 and not parents:
        label = scripted("C", below)
    else:
        label = expectation(phrase(primed("f", len(names)), "/", _F), given=parents, under=below[:1])
    value = say(label, " does not exist") if found.value is sp.nan else say(phrase(label, " = ", found.value))
    return say(value, _when(found.condition, " when "))
