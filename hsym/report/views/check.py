"""The verdicts of `check`, a scale that mends them, what was assumed, and then the evidence."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.language.printer import to_text
from hsym.language.prose import Prose, joined, say
from hsym.model.model import Model, references
from hsym.model.notation import phrase
from hsym.model.values import Values
from hsym.report.document import Block, Items, Paragraph
from hsym.symbolic.signs import implies
from hsym.symbolic.sums import substitute
from hsym.theory.joint.network import fixed_values
from hsym.theory.verdicts import Check, Identity, Verdict

_NAMES = {k: f"The {word} identity" for k, word in enumerate(("first", "second", "third", "fourth", "fifth"), 1)}
_TONES: dict[Verdict, Any] = {Verdict.HOLDS: "good", Verdict.FAILS: "bad"}
_WORDS = {Verdict.UNDECIDED: "is undecided", Verdict.NOT_APPLICABLE: "is outside Theorem 1"}


def record(answer: Check) -> dict[str, Any]:
    reasons = (str(joined([each.reason, *_assumptions(each)], " ")) for each in answer.identities)
    rows = zip(answer.identities, reasons, strict=True)
    return {
        "identities": [{"order": each.order, **verdict_record(each), "reason": reason} for each, reason in rows],
        "assumed": list(map(to_text, _assumed(answer.model, answer.values))),
    }


def verdict_record(identity: Identity) -> dict[str, Any]:
    holds_when = None if identity.holds_when is None else to_text(identity.holds_when)
    found = {"verdict": str(identity.verdict), "holds_when": holds_when}
    if identity.verdict == Verdict.CONDITIONAL and identity.undecided_when is not sp.false:
        found["undecided_when"] = to_text(identity.undecided_when)
    if identity.assumptions and identity.assumes is not sp.true:
        found["assumes"] = to_text(identity.assumes)
    return found


def blocks(answer: Check) -> list[Block]:
    from hsym.report.views.evidence import evidence

    verdicts: list[Block] = []
    reasons: dict[Prose, list[int]] = {}
    for each in answer.identities:
        name = _NAMES.get(each.order, f"The identity of order {each.order}")
        verdicts.append(Paragraph(say(name, " ", outcome(each), "."), _TONES.get(each.verdict, "open")))
        reasons.setdefault(each.reason, []).append(each.order)
    lead = Paragraph(say("Why, with theorems and equations numbered as in Meng (2009):"))
    why = Items(tuple(say("Orders " if k[1:] else "Order ", joined(k), ". ", text) for text, k in reasons.items()))
    return [
        *verdicts,
        *_mend(answer),
        *premises(answer.model, answer.values, answer.identities),
        lead,
        why,
        *evidence(answer),
    ]


def outcome(identity: Identity) -> Prose:
    """What follows the identity's name in a sentence."""
    if identity.verdict != Verdict.CONDITIONAL:
        return say(_WORDS.get(identity.verdict, identity.verdict))
    holds = say("holds when ", identity.holds_when)
    if identity.undecided_when is sp.false:
        return holds
    rest = say("is undecided when ", identity.undecided_when, ", and fails otherwise")
    return rest if identity.holds_when is sp.false else say(holds, ", ", rest)


def throughout(model: Model, values: Values) -> str:
    return " for all parameter values" if model.parameters and not fixed_values(model, values) else ""


def _mend(answer: Check) -> Iterator[Block]:
    if all(identity.verdict == Verdict.HOLDS for identity in answer.identities):
        return
    from hsym.theory.bartlize import first_mend

    if best := first_mend(answer.model, len(answer.identities), answer.values):
        holds = " it holds" if len(answer.identities) == 1 else " they hold"
        needs = say() if best.identity.assumes is sp.true else say(", assuming ", best.identity.assumes)
        where = throughout(answer.model, answer.values)
        yield Paragraph(say("On the scale ", joined(best.equations), holds, where, needs, "."), "good")


def premises(model: Model, values: Values, identities: tuple[Identity, ...]) -> list[Block]:
    point, needs = fixed_values(model, values), _assumed(model, values)
    sentences = [say("At ", joined(phrase(x, " = ", value) for x, value in point.items()), ".")] if point else []
    if needs:
        sentences.append(say("Assumed, as the families need: ", joined(needs), "."))
    first_orders = {text: each.order for each in reversed(identities) for text in _assumptions(each)}
    for text, order in sorted(first_orders.items(), key=lambda pair: pair[1]):
        sentences.append(say(f"Order {order}: ", text) if order > identities[0].order else text)
    return [Paragraph(joined(sentences, " "))] if sentences else []


def _assumed(model: Model, values: Values) -> list[Boolean]:
    """What the families need and the declared bounds do not say."""
    if not model.assumed:
        return []
    # A symbol carries its assumed sign, so the test is made on plain ones.
    plain = {x: sp.Dummy(real=True) for need in model.assumed for x in references(need)}
    declared = [condition.xreplace(plain) for item in model.fixed for condition in item.conditions]
    point = fixed_values(model, values)
    needs = (need for need in model.assumed if substitute(need, point) is not sp.true)
    return [need for need in needs if not (declared and implies(declared, need.xreplace(plain)))]


def _assumptions(identity: Identity) -> Iterator[Prose]:
    for condition, purpose in identity.assumptions:
        yield say("This assumes ", say() if condition is sp.true else say(condition, ", so "), "that ", purpose, ".")
