"""The approximation of Leonard, Tsui and Hsu as blocks of a document, and as JSON."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import sympy as sp

from hsym.language.prose import joined, say
from hsym.model.notation import applied, enclosed, phrase
from hsym.report.document import Block, Equation, Link, Paragraph
from hsym.report.formula import to_plain
from hsym.report.views.predict.records import region_record, state
from hsym.report.views.predict.wording import STATES, region_text
from hsym.theory.predictive.marginalisation import Approximation

_LONGEST_SHOWN = 150


def blocks(answer: Approximation) -> list[Block]:
    return [*expansion(answer), *_outcome(answer)]


def expansion(answer: Approximation) -> Iterator[Block]:
    """What is too long to read stays in the answer and in its JSON."""
    if answer.function is None:
        return
    t, g = answer.function
    yield Paragraph(say("For ", phrase(t, " = ", g), ", h is expanded in ", enclosed(*answer.u), ". At any point:"))
    heads = (sp.Symbol("l"), sp.Symbol("R"), phrase(sp.Symbol("u"), "*"))
    where = answer.where
    for head, matrix in zip(heads, (answer.score, answer.curvature, answer.centre), strict=True):
        if matrix is not None and sp.count_ops(list(matrix)) <= _LONGEST_SHOWN:
            yield Equation(head, (Link("=", matrix),), where=where)
            where = ()
    if answer.maximiser:
        point = joined(phrase(x, " = ", value) for x, value in answer.maximiser.items())
        yield Paragraph(say("They are taken where h is highest given ", t, ", which is at ", point, "."))
    if answer.kernel is not None:
        link = Link("∝", answer.kernel) if answer.density is None else Link("=", answer.density)
        yield Equation(
            applied(phrase(sp.Symbol("p"), "*"), t, given=", ".join(("y", *answer.held))),
            (link,),
            answer.condition,
            where,
        )


def _outcome(answer: Approximation) -> Iterator[Block]:
    if answer.status in STATES:
        yield Paragraph(say(STATES[answer.status].capitalize(), ": ", answer.reason, "."), "open")
    elif answer.region:
        how = "" if answer.kernel is not None else "The density has no closed form, and was computed numerically. "
        yield Paragraph(say(how, f"The region of level {answer.region.level:g} is ", region_text(answer.region), "."))
    else:
        yield Paragraph(say("Numbers need values for ", ", ".join(answer.missing), "."))


def record(answer: Approximation) -> dict[str, Any]:
    def text(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(text, value))
        return None if value is None else to_plain(value, answer.model)

    return {
        "status": state(answer.status),
        "reason": str(answer.reason) or None,
        "function": text(answer.function and answer.function.value),
        "u": text(list(answer.u)),
        "score": None if answer.score is None else text(list(answer.score)),
        "curvature": None if answer.curvature is None else text(answer.curvature.tolist()),
        "centre": None if answer.centre is None else text(list(answer.centre)),
        "maximiser": text(answer.maximiser and list(answer.maximiser.values())),
        "kernel": text(answer.kernel),
        "density": text(answer.density),
        "condition": text(answer.condition),
        "where": [{"name": text(symbol), "text": text(value)} for symbol, value in answer.where],
        "numeric_error": answer.curve and answer.curve.error,
    } | region_record(answer.region)
