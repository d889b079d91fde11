"""A derivation as blocks of a document, and as JSON."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import sympy as sp

from hsym.language.prose import Prose, joined, say
from hsym.model.model import Loop, Model, name_of
from hsym.model.notation import applied, hat, partial, phrase, scripted
from hsym.report.document import Block, Equation, Heading, Link, Paragraph, Table
from hsym.report.formula import to_latex, to_plain
from hsym.report.typeset.matrices import is_drawable, reading
from hsym.symbolic.abbreviations import written_out
from hsym.symbolic.blocks import Blocks
from hsym.symbolic.overlaps import separate_overlaps
from hsym.theory.derive import Derivation
from hsym.theory.derive.presentation import each_formula, visited
from hsym.theory.results import Definition, Estimator, Result, Status

_ELL, _INFORMATION = sp.Symbol("ell"), scripted("I", "h")
_HEADS: Mapping[str, tuple[str, Any]] = {
    "h": ("The h-loglikelihood", sp.Symbol("h")),
    "score": ("The score", sp.Symbol("S")),
    "hessian": ("The Hessian", sp.Symbol("H")),
    "information": ("The expected information", _INFORMATION),
    "inverse_information": ("The inverse information", scripted("I", "h", -1)),
    "mode": ("The mode of the unobservables, given the parameters", None),
    "mhle": ("The maximum h-likelihood estimator", None),
    "observed_information": ("The observed information at the MHLE", scripted("I", "h", "obs")),
    "marginal": ("The marginal log-likelihood", _ELL),
    "mle": ("The maximum likelihood estimator", None),
    "profile": ("The profile: h maximised over the unobservables", sp.Symbol("profile")),
    "gap": ("The gap: the profile minus the marginal log-likelihood", sp.Symbol("gap")),
    "aphl": ("The adjusted profile, to first order", sp.Symbol("aphl")),
    "aphl2": ("The adjusted profile, to second order", scripted("aphl", 2)),
    "laplace_error": ("The first-order adjusted profile minus the marginal log-likelihood", sp.Symbol("error")),
    "reml": ("The restricted log-likelihood", scripted(_ELL, "R")),
    "remainder": ("The remainder of the quadratic approximation", sp.Symbol("R")),
    "error_variance": ("The variance of the errors of estimation", sp.Symbol("V")),
    "bias": ("The bias of the MHLE, and its limit as the data grow", None),
}
_MAXIMA = {
    "global": "This is the global maximum.",
    "local": "This is a local maximum.",
    "boundary": "This is the global maximum, on the boundary.",
}
_OPENINGS = {
    Status.UNDECIDED: "Undecided. ",
    Status.NOT_APPLICABLE: "Not applicable. ",
    Status.INTERNAL_ERROR: "Internal error. ",
}
_TONES: Mapping[Status, Any] = {Status.UNDECIDED: "open", Status.INTERNAL_ERROR: "bad"}
_MOST_NUMBERS = 12
_LONGEST_EXPANSION = 1500


def blocks(derivation: Derivation, drawn: bool = False) -> list[Block]:
    """A matrix is listed entry by entry, unless it is to be `drawn` on a page."""
    page = _Page(derivation, drawn)
    return [block for name, result in derivation.quantities.items() for block in page.section(name, result)]


class _Page:
    def __init__(self, derivation: Derivation, drawn: bool) -> None:
        self.derivation, self.drawn = derivation, drawn
        self.defined: set[Definition] = set()

    def section(self, name: str, result: Result) -> Iterator[Block]:
        title, head = _HEADS[name]
        yield Heading(say(title), 2)
        if isinstance(result, Estimator):
            yield from self.estimator(result, _ELL if name == "mle" else sp.Symbol("h"))
        else:
            yield from self.closed(list(self.formulas(name, head, result.value)), result)
            yield from _numbers(head, result.number)
            yield from _remark(say(_OPENINGS.get(result.status, ""), result.reason), result.status)
        for step in result.steps:
            yield Paragraph(step.text)
            if isinstance(step.formula, Blocks):
                yield from _entries(name, step.name, step.formula, explained=len(step.formula.entries) > 1)
            elif step.formula is not None:
                yield Equation(step.formula)

    def formulas(self, name: str, head: sp.Expr, value: Any) -> Iterator[Block]:
        if isinstance(value, Blocks) and self.drawn and not value.is_vector and is_drawable(value):
            yield from (Paragraph(reading(value)), _equation(head, value))
        elif isinstance(value, Blocks):
            yield from _entries(name, head, value)
        elif isinstance(value, Mapping):
            yield from (Equation(hat(x), (Link("→", expr),)) for x, expr in value.items())
        elif value is not None:
            if isinstance(value, sp.MatrixBase) and len(self.derivation.coordinates) == value.rows > 1:
                yield Paragraph(say("In the order ", joined(self.derivation.coordinates), ":"))
            yield _equation(head, value)

    def closed(self, shown: list[Block], result: Result) -> Iterator[Block]:
        """The blocks, with the condition and the new definitions under the last equation."""
        new = tuple(definition for definition in result.where if definition not in self.defined)
        self.defined.update(new)
        if shown and isinstance(last := shown[-1], Equation):
            shown[-1] = Equation(last.first, last.links, result.condition, new)
        else:
            shown += [Paragraph(say("When ", result.condition, ":"))] * (result.condition is not sp.true)
            shown += [_equation(*definition) for definition in new]
        yield from shown

    def estimator(self, found: Estimator, objective: sp.Expr) -> Iterator[Block]:
        yield from _remark(found.unbounded, Status.DOES_NOT_EXIST)
        for case in (found, *found.otherwise):
            solved = {
                x: e
                for x, e in (case.value or {}).items()
                if not isinstance(e, sp.Symbol | sp.Indexed) or not name_of(e).startswith(name_of(hat(x)))
            }
            self.defined.update(Definition(hat(x), expr) for x, expr in solved.items())
            shown: list[Block] = [_equation(hat(x), expr) for x, expr in solved.items()]
            if case.status is Status.NO_CLOSED_FORM:
                rest = "The rest has no closed form." if solved else "There is no closed form."
                profiled = ", at those values," * bool(solved)
                shown.append(Paragraph(say(rest, f" The estimating equations{profiled} are:" * bool(case.equations))))
                for x, slope, loops in case.equations:
                    shown.append(_equation(_over(phrase(0, " = ", partial(objective, x)), loops), slope))
            if case is not found:
                yield Paragraph(say("Otherwise:"))
            yield from self.closed(shown, case)
            if case.number:
                rows = tuple((say(sp.Symbol(name)), say(_listed(number))) for name, number in case.number.items())
                yield Table((say("name"), say("estimate")), rows)
            yield from _remark(joined(filter(None, (_describe_maximum(case), case.reason)), " "), case.status)


def _describe_maximum(case: Estimator) -> str:
    if case.is_numeric and case.maximum == "boundary":
        return "This is the highest value that the numeric search found."
    if case.unidentified and case.maximum in ("global", "boundary"):
        return "The maximum is global, and not unique."
    return _MAXIMA.get(case.maximum or "", "")


def _entries(name: str, head: sp.Expr, value: Blocks, explained: bool = True) -> Iterator[Block]:
    if explained and not value.is_vector:
        yield Paragraph(say("It is symmetric. Entries that meet add up, and the others are 0."))
    for (row, column, expr, loops), exclusions in separate_overlaps(value):
        place = (row,) if column is None else (row, column)
        first = partial("h", *place) if name in ("score", "hessian") else applied(head, *place, brackets="[]")
        prefix = [part for condition in exclusions for part in (condition, ": ")]
        yield _equation(phrase(*prefix, _over(first, loops)) if prefix else _over(first, loops), expr)
    if not value.entries:
        yield _equation(head, sp.S.Zero)


def _over(first: sp.Expr, loops: Sequence[Loop]) -> sp.Expr:
    """The name of an entry, after the range of each index that does not start at 1 and end at a size."""
    partial_ranges = [loop for loop in loops if loop.low != 1 or not isinstance(loop.high, sp.Symbol | sp.Indexed)]
    spans = [part for index, low, high in partial_ranges for part in (low, " ≤ ", index, " ≤ ", high, ": ")]
    return phrase(*spans, first) if spans else first


def _equation(first: Any, value: Any) -> Equation:
    return Equation(first, (Link("=", value),))


def _remark(text: Prose, status: Status) -> Iterator[Block]:
    if str(text):
        yield Paragraph(text, _TONES.get(status, "plain"))


def _numbers(head: sp.Expr, number: Any) -> Iterator[Block]:
    if isinstance(number, list) and len(number) > _MOST_NUMBERS:
        yield Paragraph(say(f"Its value has {len(number)} rows, which the JSON output gives."))
    elif isinstance(number, list):
        yield _equation(head, sp.ImmutableMatrix(number).applyfunc(lambda x: sp.Float(x, 7) if x else sp.S.Zero))
    elif number is not None:
        yield Paragraph(say("Its value is ", _listed(number), "."))


def _listed(number: Any) -> str:
    if isinstance(number, Mapping):
        return "; ".join(f"{name}: {_listed(each)}" for name, each in number.items())
    if not isinstance(number, list):
        return f"{number:.8g}"
    return ", ".join(map(_listed, number[:_MOST_NUMBERS])) + ", …" * (len(number) > _MOST_NUMBERS)


def record(derivation: Derivation) -> dict[str, Any]:
    model = derivation.model
    return {
        "coordinates": [to_plain(x, model) for x in derivation.coordinates],
        "quantities": {name: _recorded(result, model) for name, result in derivation.quantities.items()},
    }


def _recorded(result: Result, model: Model) -> dict[str, Any]:
    about: dict[str, Any] = {"status": str(result.status), "condition": to_plain(result.condition, model)}
    about["where"] = [{"name": to_plain(x, model), **_texts(value, (), model)} for x, value in result.where]
    about["reason"] = str(result.reason) or None
    about["steps"] = [
        str(step.text) + ("" if step.formula is None else f" {to_plain(step.formula, model)}") for step in result.steps
    ]
    if isinstance(result, Estimator):
        about["maximum"], about["unbounded"] = result.maximum, str(result.unbounded) or None
        about["equations"] = [f"{to_plain(each.slope, model)} == 0" for each in result.equations]
        about["otherwise"] = [_recorded(case, model) for case in result.otherwise]
    elif not isinstance(result.value, Mapping):
        value = {} if result.number is None else {"value": _plain(result.number)}
        return {**_texts(result.value, result.where, model), **value, **about}
    named = {name_of(x): _texts(expr, result.where, model) for x, expr in (result.value or {}).items()}
    for name, number in (result.number or {}).items():
        named.setdefault(name, _texts(None, (), model))["value"] = _plain(number)
    for key, item in about.items():
        # The model's names come first, so a key that one of them has taken gets an underscore.
        while key in model.symbols or key in named:
            key += "_"
        named[key] = item
    return named


def _texts(value: Any, where: Sequence[Definition], model: Model) -> dict[str, Any]:
    if value is None:
        return {"text": None, "latex": None}
    texts: dict[str, Any] = {"text": to_plain(value, model), "latex": to_latex(value, model)}
    return texts | {"expanded": _self_contained(value, where, model, texts["text"])}


def _self_contained(value: Any, where: Sequence[Definition], model: Model, text: str) -> str:
    """The text with its definitions put in, or after them as `let` statements where that would be very long."""
    length = dict.fromkeys((name_of(x) for x, _ in where), math.inf)

    def estimate(expr: sp.Basic) -> float:
        is_name = isinstance(expr, sp.Symbol | sp.Indexed)
        return length.get(name_of(expr), 1) if is_name else 1 + sum(map(estimate, expr.args))

    for x, definition in where:
        length[name_of(x)] = estimate(definition)
    if sum(map(estimate, visited(each_formula, value))) > _LONGEST_EXPANSION:
        return "".join(f"let {to_plain(x, model)} = {to_plain(each, model)}; " for x, each in where) + text
    whole = each_formula(value, lambda expr: written_out(expr, where))
    return text if whole == value else to_plain(whole, model)


def _plain(number: Any) -> Any:
    if isinstance(number, list):
        return [_plain(each) for each in number]
    return float(number) if math.isfinite(number) else None
