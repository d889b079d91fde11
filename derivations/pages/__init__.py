"""What the reports on several models share: a model's statement, its checked results, and the last section."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import groupby
from pathlib import Path

import sympy as sp

from hsym.language.prose import say
from hsym.model.model import Model
from hsym.model.notation import scripted
from hsym.model.values import Values
from hsym.report.document import Block, Document, Equation, Heading, Link
from hsym.report.statement import statement
from hsym.report.views import check as check_view
from hsym.report.views import derive as derive_view
from hsym.report.worksheet import Worksheet
from hsym.report.write import write
from hsym.theory.check import check
from hsym.theory.derive import Derivation, derive
from hsym.theory.results import Result
from hsym.theory.verify import verify

_MATRICES = {"information": scripted("I", "h"), "inverse_information": scripted("I", "h", -1)}


def begin(sheet: Worksheet, title: str, opening: str, model: Model) -> None:
    sheet.model = model
    sheet.heading(title)
    sheet.text(opening)
    sheet.blocks += statement(model, Values())


def identities(sheet: Worksheet, model: Model, scale: str) -> None:
    answer = check(model)
    sheet.require(verify(answer))
    first, second = map(check_view.outcome, answer.identities)
    if first == second and str(first) in ("holds", "fails"):
        sheet.text(f"On {scale}, both Bartlett identities {str(first).removesuffix('s')}.")
    else:
        sheet.text(f"On {scale}, the first Bartlett identity {{}}; the second {{}}.", first, second)


def results(sheet: Worksheet, openings: Mapping[str, str], values: Values | None = None) -> Derivation:
    """Each quantity after its own sentence, once it has passed the numeric check."""
    answer = derive(sheet.model, list(openings), values or Values())
    sheet.require(verify(answer))
    sections = groupby(derive_view.blocks(answer), key=lambda block: isinstance(block, Heading))
    bodies = (list(blocks) for is_heading, blocks in sections if not is_heading)
    for (name, opening), body in zip(openings.items(), bodies, strict=True):
        sheet.text(opening)
        sheet.blocks += _as_one_matrix(_MATRICES[name], answer.quantities[name]) if name in _MATRICES else body
    return answer


def _as_one_matrix(head: sp.Expr, result: Result) -> list[Block]:
    return [Equation(head, (Link("=", result.value),), result.condition, result.where)]


def document(sheet: Worksheet, title: str, notation: Model) -> Document:
    methods = "; ".join(dict.fromkeys(each.method for each in sheet.checks))
    sheet.heading("The numeric checks")
    sheet.text(
        """No result above was typed in. The program hsym derived each from the statement of its model, and set it
        against a numeric computation that does not see it. All {} checks passed; had one failed, or been unable to
        tell, this document would not have been written. The checks were against: {}.""",
        len(sheet.checks),
        methods,
    )
    return Document(say(title), tuple(sheet.blocks), notation, say("Derived and checked by hsym"), numbered=True)


def publish(report: Document, name: str) -> None:
    for suffix in (".tex", ".pdf"):
        write(report, Path(__file__).parents[2] / "reports" / f"{name}{suffix}")
