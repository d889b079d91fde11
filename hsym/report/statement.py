"""A model as it would stand in a paper."""

from __future__ import annotations

from collections.abc import Iterator

import sympy as sp

from hsym.language.prose import Prose, joined, say
from hsym.model.model import Law, Loop, Model, name_of
from hsym.model.notation import applied, enclosed, phrase
from hsym.model.values import Values
from hsym.report.document import Block, Equation, Link, Paragraph
from hsym.report.views.check import premises


def statement(model: Model, values: Values) -> list[Block]:
    sentences = list(_fixed_sentences(model, values))
    for laws, role in ((model.latent, "unobservable"), (model.observed, "observed variable")):
        names = list({name_of(x): x for law in laws for x in law.variables}.values())
        sentences += [_naming(role, names)] if names else []
    blocks: list[Block] = [
        Paragraph(joined([*sentences, "The law is" if len(model.laws) == 1 else "The laws are"], " "))
    ]
    blocks += [_law(model, law) for law in model.laws]
    if remarks := list(_remarks(model)):
        blocks.append(Paragraph(joined(remarks, " ")))
    return blocks + premises(model, Values(), ())


def _naming(noun: str, members: list[sp.Basic]) -> Prose:
    *others, last = members
    return say(f"The {noun}s are ", joined(others), " and ", last, ".") if others else say(f"The {noun} is ", last, ".")


def _fixed_sentences(model: Model, values: Values) -> Iterator[Prose]:
    for role, noun in (("parameter", "parameter"), ("known", "known value"), ("size", "size")):
        items = [item for item in model.fixed if item.role == role]
        shown = [sp.And(*item.conditions) if item.conditions and role != "size" else item.symbol for item in items]
        if items:
            yield _naming(noun, shown)
    if not model.parameters:
        yield say("The model has no parameter.")
    if fixed := [phrase(x, " = ", values.scalars[name]) for name, x in model.symbols.items() if name in values.scalars]:
        yield say("Here ", joined(fixed), ".")


def _law(model: Model, law: Law) -> Equation:
    parents = sorted(model.parents(law), key=sp.default_sort_key) or None
    ranges = [piece for loop in law.loops for piece in (", ", "  ", _span(loop))]
    if law.family is None:
        density = Link("=" if law.normalised else "∝", phrase(law.density, *ranges))
        return Equation(applied("f", *law.variables, given=parents), (density,), law.support)
    left = law.variables[0] if len(law.variables) == 1 else enclosed(*law.variables, *_determined(model, law))
    arguments = (phrase(keyword, " = ", value) for keyword, value in law.arguments)
    subject = phrase(left, " | ", parents) if parents else left
    return Equation(phrase(subject, " ∼ ", applied(phrase(law.family), *arguments), *ranges))


def _determined(model: Model, law: Law) -> list[sp.Expr]:
    return [name for name, value in model.determined if value.has(*law.variables)]


def _span(loop: Loop) -> sp.Expr:
    between = () if loop.size == 2 else ("…", ", ")
    return phrase(loop.symbol, " = ", loop.low, ", ", *between, loop.high)


def _remarks(model: Model) -> Iterator[Prose]:
    for law in model.laws:
        if law.family and not law.normalised:
            yield say("The law of ", joined(law.variables), " is truncated to ", law.support, ".")
        if law.censoring:
            limit, event = law.censoring.limit, law.censoring.event
            yield say("The value ", law.variable, " is censored above ", limit, "; ", event, " is 1 where it was seen.")
    for scale in model.scales:
        equations = joined(phrase(new, " = ", value) for new, value in zip(scale.new, scale.forward, strict=True))
        yield say("The scale of ", joined(scale.old), " is ", equations, ".")
