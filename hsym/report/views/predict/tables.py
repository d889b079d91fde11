"""The methods side by side: their intervals, their coverage, and the scales on which they agree."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.language.prose import Prose, joined, say
from hsym.model.model import name_of
from hsym.model.notation import applied, enclosed, phrase
from hsym.report.document import Block, Heading, Items, Paragraph, Table
from hsym.report.views.predict.formulas import laws, structure
from hsym.report.views.predict.wording import STATES, law_name, region_text
from hsym.theory.coverage.figures import Coverage, Probability
from hsym.theory.predictive import Method, Prediction
from hsym.theory.predictive.answer import Trial
from hsym.theory.results import Status


def blocks(prediction: Prediction) -> list[Block]:
    if prediction.variable is None:
        method = next(iter(prediction.methods.values()))
        return [Paragraph(say(STATES[method.status].capitalize(), ". ", method.reason), "open")]
    return [
        comparison(prediction),
        *_notes(prediction),
        *_three_in_one(prediction),
        *_assessment(prediction),
        *_guaranteed(prediction),
        *laws(prediction),
        *structure(prediction),
    ]


def comparison(prediction: Prediction) -> Table:
    rows = [
        (say(name), law_name(method), region_text(method.region), *_two_figures(method.coverage))
        for name, method in prediction.methods.items()
    ]
    caption = say("Predictive laws of ", prediction.variable, ".")
    if any(method.region or method.coverage for method in prediction.methods.values()):
        caption = say(caption, f" Intervals are {prediction.interval}, of nominal level {float(prediction.level):g}.")
    return _table(("method", "law", "interval", "level", "guarantee"), rows, caption)


def _table(header: Sequence[Any], rows: Sequence[Sequence[Prose]], caption: Prose) -> Table:
    """Without the columns that are empty."""
    kept = [k for k in range(len(header)) if any(str(row[k]) for row in rows)]
    return Table(tuple(say(header[k]) for k in kept), tuple(tuple(row[k] for k in kept) for row in rows), caption)


def _two_figures(coverage: Coverage | None) -> tuple[Prose, Prose]:
    return (_probability(coverage.level), _probability(coverage.guarantee)) if coverage else (say(), say())


def _probability(figure: Probability | float | None) -> Prose:
    if not isinstance(figure, Probability):
        return say() if figure is None else say(f"{figure:.4f}")
    error = figure.standard_error
    return say(f"{figure.value:.4f}", "" if error is None else f" ± {math.ceil(error * 1e4 - 1e-6) / 1e4:.4f}")


def _point(values: Any) -> Prose:
    return joined(phrase(sp.Symbol(name), f" = {value:.6g}") for name, value in values.items())


def _notes(prediction: Prediction) -> Iterator[Block]:
    remarks: dict[Prose, list[str]] = {}
    for name, method in prediction.methods.items():
        for remark in _remarks(method):
            remarks.setdefault(remark, []).append(name)
    items = [say(", ".join(names), ": ", remark, ".") for remark, names in remarks.items()]
    for group in prediction.coinciding:
        laws = {method.law.predictor for name in group if (method := prediction.methods[name]).law}
        is_numeric = len(laws) > 1 and any(law.free for law in laws)
        claim = " agree numerically for these data." if is_numeric else " give one law."
        items.append(say(", ".join(group[:-1]), " and ", group[-1], claim))
    if prediction.missing:
        names = joined(prediction.model.symbols[name] for name in prediction.missing)
        items.append(say("Numbers need values for ", names, ", from --data or --at."))
    elif (
        prediction.level.is_number
        and not prediction.truth
        and any(m.law and not m.coverage for m in prediction.methods.values())
    ):
        items.append(say("Where coverage depends on the parameters, give their values with --truth."))
    if items:
        yield Items(tuple(items))


def _remarks(method: Method) -> Iterator[Prose]:
    if method.reason:
        yield say(STATES[method.status], ", as ", method.reason) if method.law is None else method.reason
    if method.region and not method.region.is_unique:
        yield say(
            "the highest-density region is not unique, since the density is level at its edge; this is one choice"
        )
    if method.region and len(method.region.intervals) > 1:
        yield say("the highest-density region is not an interval")
    if method.coverage and method.coverage.undefined > 5e-5:
        needs_interior = method.law and method.law.predictor.interior
        causes = "no interior maximum, or no finite mass" if needs_interior else "no finite mass"
        yield say(
            f"data of probability {method.coverage.undefined:.4f} give no law ({causes}), and count as not covered"
        )


def _scale(trial: Trial) -> sp.Expr:
    return enclosed(*trial.scale) if len(trial.scale) > 1 else trial.scale[0]


def _describe_propriety(status: Status, condition: Boolean | None, has_data: bool) -> Prose:
    if status in STATES:
        return say(STATES[status])
    if condition is None:
        return say("not shown to be proper")
    if condition is sp.true:
        return say("proper for these data" if has_data else "proper")
    return say("proper when ", condition)


def _three_in_one(prediction: Prediction) -> Iterator[Block]:
    if not prediction.trials:
        return
    yield Heading(say("The scale of the parameters"), 2)
    best = next((trial for trial in prediction.trials if trial.scale == prediction.three_in_one), None)
    laws = "the pivotal law, the flat-prior posterior and the h-distribution"
    if best:
        yield Paragraph(
            say(
                "3-in-1: on the scale ",
                _scale(best),
                f", {laws} agree",
                " numerically for these data." if best.is_numeric else ".",
            ),
            "good",
        )
    else:
        yield Paragraph(say(f"No 3-in-1 was found: on none of these scales are {laws} shown to agree."))
    has_data = not prediction.missing and all(
        name_of(law.variable) in prediction.values for law in prediction.model.observed
    )
    rows = [
        (
            say(_scale(t)),
            _describe_propriety(t.h, t.h_proper_when, has_data),
            _describe_propriety(t.posterior, t.posterior_proper_when, has_data),
            say(", ".join(t.agreeing)),
        )
        for t in prediction.trials
    ]
    yield _table(("scale", "h-distribution", "posterior", "one law"), rows, say())


def _assessment(prediction: Prediction) -> Iterator[Block]:
    assessed = {name: (method, method.coverage) for name, method in prediction.methods.items() if method.coverage}
    if not assessed:
        return
    yield Heading(say("Coverage"), 2)
    cover = applied("C", sp.Symbol("y"))
    yield Paragraph(
        say(cover, " is the probability, given the data, that the interval covers the future value. The level is its "
            "mean, and the guarantee is the probability that it reaches the nominal level. ± gives the standard error "
            "of a simulation.")
    )  # fmt: skip
    rows = []
    for name, (method, coverage) in assessed.items():
        partial = (coverage.partial_level, coverage.partial_guarantee) if prediction.ancillary else (None, None)
        how = " and ".join(dict.fromkeys((coverage.level.how, coverage.guarantee.how)))
        depends = say("at the values below" if coverage.at else "for all")
        rows.append((say(name), *map(_probability, (method.covers, *partial)), say(how), depends))
    header = ("method", cover, "level given A", "guarantee given A", "computed by", "parameters")
    yield _table(header, rows, say())
    if prediction.truth:
        yield Paragraph(
            say(
                "What depends on the parameters is taken at ",
                _point(prediction.truth),
                ": estimated from the data, unless --truth gives them.",
            )
        )


def _guaranteed(prediction: Prediction) -> Iterator[Block]:
    rows = [
        (say(name), _probability(found.region.level), region_text(found.region), *_two_figures(found.coverage))
        for name, method in prediction.methods.items()
        if (found := method.guaranteed)
    ]
    if rows:
        caption = say(f"The smallest region of each method that has the guarantee {prediction.guarantee:g}.")
        yield _table(("method", "nominal level", "interval", "level", "guarantee"), rows, caption)
