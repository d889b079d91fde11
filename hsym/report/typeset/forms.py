"""How each function, sum, condition and matrix is drawn. A new kind of expression registers its form here."""

from __future__ import annotations

from dataclasses import replace
from functools import singledispatch
from typing import Any, Protocol

import sympy as sp
from sympy.core.symbol import Str

from hsym.language.notation import ACCENTS
from hsym.language.printer import to_text
from hsym.model import functions, notation
from hsym.report.typeset.boxes import (
    INTEGRAL,
    MINUS,
    NOTHING,
    PLUS,
    QUAD,
    SLASH,
    THIN,
    Box,
    Fenced,
    Fraction,
    Glyph,
    Grid,
    Root,
    Scripts,
    fenced,
    is_tall,
    items_of,
    number,
    relation,
    row,
    separated,
    width,
    words,
)
from hsym.report.typeset.names import accented, name_box, raised, subscripted

_LONGEST_EXPONENT = 8.0
_CONSTANTS = {sp.pi: Glyph("π", "letter"), sp.E: Glyph("e", "letter"), sp.oo: Glyph("∞", "sign")}
_GAMMA = Glyph("Γ", "upright")
_LETTERED = {"gamma": "Γ", "Phi": "Φ", "beta": "B"}
_ORDER_FIRST = {"besseli": "I", "besselk": "K"}
_RENAMED = {"Max": "max", "Min": "min", "sign": "sgn", "uppergamma": "Γ", "lowergamma": "γ"}
_RELATIONS = {"==": "=", "!=": "≠", "<=": "≤", ">=": "≥", "<": "<", ">": ">"}
_SIGNS: dict[str, Box] = {
    ",": Glyph(",", "comma"),
    ";": Glyph(";", "comma"),
    "|": relation("∣"),
    "~": relation("∼"),
    "": NOTHING,
}
_SIGNS |= {sign: relation(sign) for sign in "=≠<>≤≥≈≡∝∼→∈↓↑"} | {sign: Glyph(sign, "operator") for sign in "+−×"}
_SIGNS |= {sign: Glyph(sign, "sign") for sign in "…/⊤"}


class Setter(Protocol):
    """What a form needs of the typesetter, to set its own parts."""

    symbols: dict[str, sp.Expr]
    stacks_fractions: bool

    def box(self, expr: Any) -> Box: ...
    def display(self, expr: Any) -> Box: ...
    def inline(self, expr: Any) -> Box: ...
    def operand(self, expr: sp.Expr) -> Box: ...


@singledispatch
def form(expr: Any, setter: Setter) -> Box:
    if expr is sp.EulerGamma:
        clashes = {"gamma", "γ"} & set(setter.symbols)
        return subscripted(name_box("gamma"), Glyph("E", "upright") if clashes else NOTHING)
    if isinstance(expr, sp.Integer | int):
        return number(to_text(sp.Integer(expr)))
    return _CONSTANTS.get(expr) or words(to_text(expr))


@form.register(sp.Float)
@form.register(float)
def _decimal(value: sp.Float, setter: Setter) -> Box:
    mantissa, _, exponent = f"{float(value):.6g}".replace("-", "−").partition("e")
    if not exponent:
        return number(mantissa)
    power = setter.inline(sp.Integer(int(exponent.replace("−", "-"))))
    return row(number(mantissa), Glyph("×", "operator"), raised(number(10), power))


@form.register
def _base(base: sp.IndexedBase, setter: Setter) -> Box:
    return setter.box(base.label)


def _called(head: Box, arguments: tuple[sp.Expr, ...], setter: Setter) -> Box:
    """Γ(n/2) and Kᵥ(a/b) have a slash, so that a ratio of such factors stays one fraction."""
    shown = map(setter.inline if head == _GAMMA or isinstance(head, Scripts) else setter.box, arguments)
    return row(head, Fenced("(", separated(shown), ")", holds_arguments=True))


@form.register
def _function(call: sp.core.function.Application, setter: Setter) -> Box:
    name, (first, *rest) = type(call).__name__, call.args
    if name in ACCENTS:
        return accented(setter.box(first), name)
    if name in _ORDER_FIRST:
        return _called(Scripts(name_box(_ORDER_FIRST[name]), setter.inline(first)), tuple(rest), setter)
    if name in _LETTERED:
        return _called(Glyph(_LETTERED[name], "upright"), call.args, setter)
    if isinstance(call, sp.core.function.AppliedUndef):
        return _called(name_box(name), call.args, setter)
    return _called(Glyph(_RENAMED.get(name, name), "function"), call.args, setter)


@form.register
def _logarithm(call: sp.log, setter: Setter) -> Box:
    argument = call.args[0]
    bare = isinstance(argument, sp.Symbol | sp.Indexed | sp.Integer | sp.NumberSymbol | sp.Abs | notation.Applied)
    box = setter.box(argument)
    bare = (bare and not is_tall(box)) or isinstance(argument, sp.binomial)
    return row(Glyph("log", "function"), box if bare else fenced(box))


@form.register
def _log_gamma(call: sp.loggamma, setter: Setter) -> Box:
    return row(Glyph("log", "function"), _called(_GAMMA, call.args, setter))


@form.register
def _exponential(call: sp.exp, setter: Setter) -> Box:
    exponent = setter.inline(call.args[0])
    if is_tall(exponent) or width(exponent) > _LONGEST_EXPONENT or "e" in setter.symbols:
        return _called(Glyph("exp", "function"), call.args, setter)
    return raised(_CONSTANTS[sp.E], exponent)


@form.register
def _polygamma(call: sp.polygamma, setter: Setter) -> Box:
    order = call.args[0]
    head = notation.primed("psi", order) if order.is_Integer else notation.scripted("psi", (), notation.enclosed(order))
    return _called(setter.box(head), call.args[1:], setter)


@form.register
def _lambert(call: sp.LambertW, setter: Setter) -> Box:
    return _called(setter.box(notation.scripted("W", call.args[1:] or 0)), call.args[:1], setter)


@form.register
def _probit(call: functions.probit, setter: Setter) -> Box:
    return _called(setter.box(notation.scripted("Phi", above=-1)), call.args, setter)


@form.register
def _absolute(call: sp.Abs, setter: Setter) -> Box:
    return fenced(setter.box(call.args[0]), "||")


@form.register
def _floor(call: sp.floor, setter: Setter) -> Box:
    return fenced(setter.box(call.args[0]), "⌊⌋")


@form.register
def _factorial(call: sp.factorial, setter: Setter) -> Box:
    box = setter.box(call.args[0])
    return row(box if isinstance(call.args[0], sp.Symbol | sp.Indexed) else fenced(box), Glyph("!", "sign"))


@form.register
def _binomial(call: sp.binomial, setter: Setter) -> Box:
    return fenced(Grid(tuple((setter.inline(part),) for part in call.args)))


@form.register(sp.Sum)
@form.register(sp.Product)
def _sum(total: sp.Sum, setter: Setter) -> Box:
    sign = Glyph("∑" if isinstance(total, sp.Sum) else "∏", "large")
    signs = [
        Scripts(sign, row(setter.inline(index), relation("="), setter.inline(low)), setter.inline(high))
        for index, low, high in reversed(total.limits)
    ]
    return row(*signs, setter.operand(total.function))


@form.register
def _extremum(extremum: functions.Extremum, setter: Setter) -> Box:
    name = Glyph("max" if isinstance(extremum, functions.MaxOver) else "min", "function")
    spans = (separated(map(setter.inline, (low, i, high)), relation("≤")) for i, low, high in reversed(extremum.limits))
    return row(Scripts(name, separated(spans)), setter.operand(extremum.function))


@form.register
def _integral(integral: sp.Integral, setter: Setter) -> Box:
    signs = [Scripts(INTEGRAL, *map(setter.inline, ends)) for _, *ends in reversed(integral.limits)]
    measures = [row(THIN, Glyph("d", "letter"), setter.box(variable)) for variable, *_ in integral.limits]
    return row(*signs, setter.operand(integral.function), *measures)


@form.register
def _cases(cases: sp.Piecewise, setter: Setter) -> Box:
    rows = (
        (setter.box(value), words("otherwise") if when is sp.true else row(words("if "), setter.inline(when)))
        for value, when in cases.args
    )
    return Fenced("{", Grid(tuple(rows), "cases"), "")


@form.register
def _matrix(matrix: sp.MatrixBase, setter: Setter) -> Box:
    return fenced(Grid(tuple(tuple(map(setter.display, entries)) for entries in matrix.tolist())))


@form.register(sp.Tuple)
@form.register(tuple)
@form.register(list)
def _list(parts: Any, setter: Setter) -> Box:
    return fenced(separated(map(setter.box, parts)))


@form.register
def _comparison(comparison: sp.Rel, setter: Setter) -> Box:
    if comparison.lhs.is_number and not comparison.rhs.is_number:
        comparison = comparison.reversed
    return row(setter.display(comparison.lhs), relation(_RELATIONS[comparison.rel_op]), setter.display(comparison.rhs))


@form.register
def _conjunction(condition: sp.And, setter: Setter) -> Box:
    """Two bounds on one quantity are written as a < x < b."""
    parts, chains = sorted(condition.args, key=to_text), []
    for low in [part for part in parts if hasattr(part, "gts") and not part.gts.is_number]:
        high = next((part for part in parts if getattr(part, "lts", None) == low.gts), None)
        if low in parts and high is not None:
            signs = [relation("≤" if "=" in part.rel_op else "<") for part in (low, high)]
            chains.append(row(setter.box(low.lts), signs[0], setter.box(low.gts), signs[1], setter.box(high.gts)))
            parts = [part for part in parts if part not in (low, high)]
    others = [fenced(setter.box(part)) if isinstance(part, sp.Or) else setter.box(part) for part in parts]
    return separated(chains + others, words(" and "))


@form.register
def _disjunction(condition: sp.Or, setter: Setter) -> Box:
    parts = sorted(condition.args, key=lambda part: (part.has(sp.Eq), to_text(part)))
    boxes = [setter.box(part) for part in parts]
    return separated((fenced(b) if words(" and ") in getattr(b, "items", ()) else b for b in boxes), words(" or "))


@form.register
def _negation(condition: sp.Not, setter: Setter) -> Box:
    return row(words("not "), fenced(setter.box(condition.args[0])))


@form.register
def _words(text: Str, setter: Setter) -> Box:
    if text.name.isspace():
        return THIN if len(text.name) == 1 else QUAD
    return _SIGNS.get(text.name.strip(), words(text.name))


@form.register
def _applied(call: notation.Applied, setter: Setter) -> Box:
    head, arguments = map(setter.display, call.args)
    if not isinstance(arguments, Fenced):
        return row(head, arguments)
    is_root = isinstance(head, Glyph) and head.text == "√"
    return Root(arguments.body) if is_root else row(head, replace(arguments, holds_arguments=True))


@form.register
def _phrase(phrase: notation.Phrase, setter: Setter) -> Box:
    boxes = list(map(setter.display, phrase.args))
    if len(boxes) > 1 and boxes[-1] in (PLUS, MINUS):  # the side of a limit
        *before, point = items_of(row(*boxes[:-1]))
        return row(*before, Scripts(point, above=Glyph(phrase.args[-1].name, "sign")))
    return row(*boxes)


@form.register
def _stacked(stacked: notation.Stacked, setter: Setter) -> Box:
    return Grid(tuple((setter.display(line),) for line in stacked.args), "cases")


@form.register
def _enclosed(enclosed: notation.Enclosed, setter: Setter) -> Box:
    opening, body, closing = enclosed.args
    return Fenced(opening.name, setter.box(body), closing.name)


@form.register
def _scripted(scripted: notation.Scripted, setter: Setter) -> Box:
    base, below, above = scripted.args
    return raised(subscripted(setter.operand(base), setter.inline(below)), setter.inline(above))


@form.register
def _partial(partial: notation.Partial, setter: Setter) -> Box:
    function, *variables = partial.args
    sign = Glyph("∂", "sign")
    above = row(raised(sign, number(len(variables)) if len(variables) > 1 else NOTHING), setter.operand(function))
    powers = [setter.box(x) if variables.count(x) == 1 else _power(x, variables.count(x), setter) for x in variables]
    below = separated((row(sign, power) for power in dict.fromkeys(powers)), THIN)
    return Fraction(above, below) if setter.stacks_fractions else row(above, SLASH, below)


def _power(variable: sp.Expr, order: int, setter: Setter) -> Box:
    """∂(σ²)² must not become ∂σ⁴."""
    box = setter.box(variable)
    return raised(fenced(box) if isinstance(box, Scripts) and box.above else box, number(order))
