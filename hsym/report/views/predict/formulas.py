"""Each law's density and interval in symbols, and the statistics and pivot that they rest on."""

from __future__ import annotations

from collections.abc import Iterator

import sympy as sp

from hsym.language.prose import joined, say
from hsym.model.notation import applied, enclosed, hat, phrase
from hsym.report.document import Block, Equation, Heading, Items, Link, Paragraph
from hsym.report.views.predict.wording import description
from hsym.symbolic.sums import free_names
from hsym.theory.predictive import Prediction
from hsym.theory.predictive.laws import product_of
from hsym.theory.results import Definition


def laws(prediction: Prediction) -> Iterator[Block]:
    if prediction.distinct:
        yield Heading(say("The laws"), 2)
    defined: set[Definition] = set()
    for names, method in prediction.distinct.items():
        law = method.law
        assert law is not None
        yield Paragraph(say(", ".join(names), ": ", description(law), "."))
        if needing := [name for name in names if (own := prediction.methods[name].law) and own.predictor.interior]:
            yield Paragraph(
                say(
                    " and ".join(needing),
                    ": only for data whose joint maximum is interior at every likely ",
                    law.variable,
                    ".",
                )
            )
        if law.predictor.free:
            continue
        link = Link("∝", product_of(law.predictor.log)) if law.density is None else Link("=", law.density)
        parts = [
            link.member,
            law.condition,
            *law.predictor.bounds,
            *(law.named.parameters.values() if law.named else ()),
        ]
        where = tuple(each for each in needed(prediction, *parts) if each not in defined)
        defined.update(where)
        yield Equation(applied("f", law.variable, given="y"), (link,), law.condition, where)
        if formula := method.formula:
            ends = Link("=", enclosed(*formula.ends, brackets="[]"))
            yield Equation(sp.Symbol("interval"), (ends,), formula.condition)
            if formula.limit and formula.limit != formula.ends:
                yield Paragraph(say("As the sample grows it tends to ", enclosed(*formula.limit, brackets="[]"), "."))


def needed(prediction: Prediction, *exprs: sp.Basic) -> tuple[Definition, ...]:
    names = set(free_names(sp.Tuple(*exprs)))
    for symbol, value in reversed(prediction.where):
        names |= free_names(value) if free_names(symbol) & names else set()
    return tuple(each for each in prediction.where if free_names(each.symbol) & names)


def structure(prediction: Prediction) -> Iterator[Block]:
    items, formulas = [], list[sp.Basic]()
    if prediction.sufficient:
        items.append(say("Sufficient for the data and the future value: ", joined(prediction.sufficient), "."))
        formulas += prediction.sufficient
    if prediction.pivot:
        items.append(say("The pivot is ", phrase(prediction.pivot.symbol, " = ", prediction.pivot.value), "."))
        formulas.append(prediction.pivot.value)
        if (method := prediction.methods.get("pivotal")) and method.pivot_density is not None:
            items.append(say("Its density is ", method.pivot_density, "."))
    if prediction.ancillary is not None:
        items.append(
            say("Its law is taken given the ancillary ", phrase(sp.Symbol("A"), " = ", prediction.ancillary), ".")
        )
        formulas.append(prediction.ancillary)
    if prediction.maximiser and sp.count_ops(list(prediction.maximiser.values())) < 40:
        estimates = joined(phrase(hat(x), " = ", value) for x, value in prediction.maximiser.items())
        items.append(say("The joint density is highest at ", estimates, "."))
        formulas += prediction.maximiser.values()
    if items:
        yield Heading(say("What they rest on"), 2)
        where = joined(phrase(symbol, " = ", value) for symbol, value in needed(prediction, *formulas))
        yield Items((*items, *([say("Here ", where, ".")] if where else [])))
