"""The report on any model: each verb's answer under its heading, with findings first and numeric checks last."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import PurePath

from hsym.errors import Unable
from hsym.language.prose import say
from hsym.model.model import Model
from hsym.model.values import Values
from hsym.report.document import Block, Document, Figure, Heading, Listing, Paragraph
from hsym.report.figures.shapes import Shapes
from hsym.report.findings import findings
from hsym.report.statement import statement
from hsym.report.study import Study
from hsym.report.views import bartlize, check, derive, fit, predict, verify


def report_document(model: Model, values: Values) -> Document:
    return compose(Study(model, values))


def compose(study: Study) -> Document:
    model = study.model
    blocks = [block for title, body in _sections(study) if body for block in (Heading(say(title)), *body)]
    subject = f"the model {PurePath(model.source).stem}" if model.source else "a model"
    subtitle = say("Derived by hsym. Theorems, and equations such as (5.10), are Meng’s (2009).")
    return Document(say("The h-likelihood of ", subject), tuple(blocks), model, subtitle, numbered=True)


def _sections(study: Study) -> Iterator[tuple[str, list[Block]]]:
    model = study.model
    shapes = Shapes(model, study.illustration, study.best_scales)
    typed: list[Block] = [Paragraph(say("It was typed as follows.")), Listing(model.text)] if model.text else []

    def mark(answer: object) -> list[Block]:
        return verify.mark_unconfirmed(study.get_checks(answer))

    yield "Findings", findings(study)
    yield "The model", [*statement(model, study.values), *typed]
    if study.verdicts:
        yield "The Bartlett identities", [*mark(study.verdicts), *check.blocks(study.verdicts)]
    if study.scales:
        yield "Scales compared", [*mark(study.scales), *bartlize.blocks(study.scales), *_if_drawn(shapes.densities)]
    quadratics = _if_drawn(shapes.quadratics)
    closing: list[Block] = [Heading(say("The shape of h in the unobservables"), 2), *quadratics] if quadratics else []
    yield "Derivation", [*_mark_derivation(study), *closing]
    if study.prediction:
        yield (
            "Prediction",
            [*mark(study.prediction), *predict.blocks(study.prediction), *predict.figures(study.prediction)],
        )
    if study.fits:
        yield "Fit to the data", [*mark(study.fits), *fit.blocks(study.fits)]
    yield "Numeric checks", verify.blocks(study.checks)


def _mark_derivation(study: Study) -> Iterator[Block]:
    """Yield the derivation's blocks, with each warning between its quantity's heading and its equations."""
    names, checks = iter(study.derivation.quantities), study.get_checks(study.derivation)
    for block in derive.blocks(study.derivation, drawn=True):
        yield block
        if isinstance(block, Heading):
            name = next(names)
            yield from verify.mark_unconfirmed([each for each in checks if each.quantity == name])


def _if_drawn(figures: Callable[[], list[Figure]]) -> list[Figure]:
    with suppress(Unable):
        return figures()
    return []
