"""The best scale, and the ranking with its reasons."""

from __future__ import annotations

from typing import Any

import sympy as sp

from hsym.language.printer import to_text
from hsym.language.prose import Prose, joined, say
from hsym.report.document import Block, Items, Paragraph, Table
from hsym.report.views.check import outcome, premises, throughout, verdict_record
from hsym.theory.bartlize import Bartlization, Candidate

_ANSWERS = {True: "yes", False: "no", None: "–"}


def record(answer: Bartlization) -> dict[str, Any]:
    families = [{"scale": each.scale, "holds_when": to_text(each.holds_when)} for each in answer.families]
    found = {"scales": [_scale_record(each) for each in answer.scales], "families": families}
    return found | ({"reason": str(answer.reason)} if answer.reason else {})


def _scale_record(candidate: Candidate) -> dict[str, Any]:
    return {
        "scale": candidate.scale,
        **verdict_record(candidate.identity),
        "canonical": candidate.canonical,
        "canonical_for": None if candidate.canonical_for is None else list(map(to_text, candidate.canonical_for)),
        "pivotal": candidate.pivotal,
        "closed_form": candidate.closed_form,
    }


def blocks(answer: Bartlization) -> list[Block]:
    if not answer.scales:
        return [Paragraph(say("No scale was found. ", answer.reason), "open")]
    best = answer.scales[0]
    holds = "the first identity holds" if answer.order == 1 else f"the identities up to order {answer.order} hold"
    finding = say("On the best scale, ", joined(best.equations), f", {holds}{throughout(answer.model, answer.values)}.")
    found: list[Block] = [Paragraph(finding, "good") if best.always_holds else Paragraph(answer.reason, "open")]
    found += premises(answer.model, answer.values, (best.identity,))
    found.append(_ranking(answer))
    if answer.families:
        found.append(Paragraph(say("Solved for the exponent:")))
        found.append(Items(tuple(say(each.equation, *_serves(each.holds_when)) for each in answer.families)))
    return found


def _serves(condition: sp.Basic) -> tuple[Any, ...]:
    return (" never serves",) if condition is sp.false else (" serves exactly when ", condition)


def _ranking(answer: Bartlization) -> Table:
    """A merit that is known for no scale has no column."""
    columns = {
        "scale": [joined(each.equations) for each in answer.scales],
        f"identity {answer.order}": [_verdict(each) for each in answer.scales],
        "canonical": [_canonical(each) for each in answer.scales],
        "pivotal": [say(_ANSWERS[each.pivotal]) for each in answer.scales],
        "closed-form MHLE": [say(_ANSWERS[each.closed_form]) for each in answer.scales],
    }
    shown = {name: cells for name, cells in columns.items() if set(cells) != {say(_ANSWERS[None])}}
    caption = say("The scales, ranked by each column in turn and then by plainness. A dash: not needed, or not known.")
    return Table(tuple(map(say, shown)), tuple(zip(*shown.values(), strict=True)), caption)


def _verdict(candidate: Candidate) -> Prose:
    assumes = candidate.identity.assumes
    return say(outcome(candidate.identity), say() if assumes is sp.true else say(", assuming ", assumes))


def _canonical(candidate: Candidate) -> Prose:
    if candidate.canonical_for and not candidate.canonical:
        return say("for ", joined(candidate.canonical_for))
    return say(_ANSWERS[candidate.canonical])
