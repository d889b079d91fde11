"""An expression in paper form as boxes: its sums, products and powers."""

from __future__ import annotations

from copy import copy
from dataclasses import replace
from itertools import pairwise
from typing import Any

import sympy as sp
from sympy.concrete.expr_with_limits import ExprWithLimits

from hsym.model.model import Model, indices_of, name_of
from hsym.model.notation import Applied, InOrder, Partial
from hsym.report.layout import Layout, Term
from hsym.report.typeset.boxes import (
    COMMA,
    MINUS,
    NOTHING,
    PLUS,
    SIGN,
    SLASH,
    THIN,
    Accent,
    Box,
    Fenced,
    Fraction,
    Glyph,
    Root,
    Row,
    Scripts,
    fenced,
    is_kind,
    is_tall,
    items_of,
    number,
    row,
    separated,
)
from hsym.report.typeset.forms import form
from hsym.report.typeset.names import accented, name_box, raised, subscripted


class Typesetter:
    def __init__(self, model: Model | None = None) -> None:
        self.layout = Layout(model)
        self.symbols = dict(model.symbols) if model else {}
        self.notation = dict(model.notation) if model else {}
        self.stacks_fractions = True

    def display(self, expr: Any) -> Box:
        """A formula that stands alone."""
        is_sum = isinstance(expr, sp.Add | InOrder)
        return self._sum(self.layout.terms(expr, outermost=True)) if is_sum else self.box(expr)

    def in_sentence(self, expr: Any) -> Box:
        return self._flat().display(expr)

    def inline(self, expr: Any) -> Box:
        """A part of a formula in which fractions are written with a slash."""
        return self._flat().box(expr)

    def box(self, expr: Any) -> Box:
        if isinstance(expr, sp.Add | sp.Mul | sp.Pow | sp.Number | InOrder) and expr is not sp.nan:
            return self._sum(self.layout.terms(expr))
        if isinstance(expr, sp.Symbol | sp.Indexed):
            return self._variable(expr)
        return form(expr, self)

    def operand(self, expr: sp.Expr) -> Box:
        """In brackets if it is a sum or has a sign."""
        box = self.box(expr)
        return _bracketed(box) if _is_sum(box) else box

    def _flat(self) -> Typesetter:
        flat = copy(self)
        flat.stacks_fractions = False
        return flat

    def _variable(self, variable: sp.Expr) -> Box:
        indices = [self.inline(index) for index in indices_of(variable)]
        short = all(isinstance(index, Glyph) and len(index.text) == 1 for index in indices)
        return subscripted(self._name(name_of(variable)), separated(indices, NOTHING if short else COMMA))

    def _name(self, name: str) -> Box:
        if name.endswith("hat") and name[:-3] in self.notation and name not in self.notation:
            return accented(self._name(name[:-3]), "hat")
        if name not in self.notation:
            return name_box(name, self.symbols)
        # The name's own indices are added at each use, so its notation must not bring them too.
        own = set(map(str, indices_of(self.symbols.get(name, sp.S.One))))

        def bare(part: sp.Indexed) -> sp.Expr:
            kept = [index for index in part.indices if str(index) not in own]
            return part.base[kept] if kept else part.base.label

        look = Typesetter().inline(self.notation[name].replace(lambda part: isinstance(part, sp.Indexed), bare))
        return fenced(look) if isinstance(look, Row) else look

    def _sum(self, terms: list[Term]) -> Box:
        pieces = [piece for term in terms for piece in (MINUS if term.negative else PLUS, self._quotient(term))]
        return row(SIGN if terms[0].negative else NOTHING, *pieces[1:])

    def _quotient(self, term: Term) -> Box:
        if not term.below:
            return self._product(term.above)
        # Sums, tall factors and, over a mere number, logarithms follow the fraction instead of standing on it.
        count = len(term.above)
        while count and self._follows(term.above[count - 1], term):
            count -= 1
        above, after = term.above[:count], self._product(term.above[count:]) if term.above[count:] else NOTHING
        if self.stacks_fractions and len(above) == 2 and above[0].is_Integer and above[1].is_Add:
            return row(number(above[0]), Fraction(self._alone(above[1:]), self._alone(term.below)), after)
        if self.stacks_fractions:
            return row(Fraction(self._alone(above), self._alone(term.below)), after)
        top, below = self._product(above), self._product(term.below)
        top = fenced(top) if above and _runs_on(self._factor(above[-1])) else top
        box = row(top, SLASH, fenced(below) if len(term.below) > 1 else below)
        return row(fenced(box), after) if after else box

    def _follows(self, factor: sp.Expr, term: Term) -> bool:
        if isinstance(factor, sp.log) and all(each.is_Number for each in term.below):
            return self.stacks_fractions
        if isinstance(factor, ExprWithLimits):
            return self.stacks_fractions or isinstance(factor, sp.Sum | sp.Integral)
        return self.stacks_fractions and is_tall(self._factor(factor))

    def _alone(self, factors: tuple[sp.Expr, ...]) -> Box:
        """Above or below a rule, one sum needs no brackets."""
        return self.box(factors[0]) if len(factors) == 1 and factors[0].is_Add else self._product(factors)

    def _product(self, factors: tuple[sp.Expr, ...]) -> Box:
        boxes = [self._factor(factor) for factor in factors] or [number(1)]
        closed = [fenced(box) if _runs_on(box) else box for box in boxes[:-1]] + boxes[-1:]
        return row(closed[0], *(row(_between(before, after), after) for before, after in pairwise(closed)))

    def _factor(self, factor: sp.Expr) -> Box:
        if factor.is_Number:
            return form(factor, self)
        if not factor.is_Pow:
            return self.operand(factor) if isinstance(factor, sp.Add | InOrder) else self.box(factor)
        base = self.box(factor.base)
        if factor.exp is sp.S.Half:
            return Root(base)
        if isinstance(base, Scripts) and base.above == number(2) and factor.exp.is_Integer:
            return replace(base, above=number(2 * factor.exp))
        exponent = self._flat()._sum(self.layout.exponent(factor.exp))
        head, *arguments = items_of(base)
        if isinstance(factor.base, Applied) and is_kind(head, "letter") and _takes_a_power(head):
            return row(raised(head, exponent), *arguments)
        whole = _takes_a_power(base) and not (factor.base.is_Mul or isinstance(factor.base, Partial))
        return raised(base if whole else fenced(base), exponent)


def _is_sum(box: Box) -> bool:
    items = items_of(box)
    return items[0] == SIGN or PLUS in items or MINUS in items


def _bracketed(box: Box) -> Box:
    """Square brackets go around a sum that holds another in round ones."""
    nested = any(isinstance(item, Fenced) and _is_sum(item.body) for item in items_of(box))
    return fenced(box, "[]" if nested else "()")


def _runs_on(box: Box) -> bool:
    """Whether a following factor would seem to belong to this one, as it would after log x or a sum."""
    items = items_of(box)
    open_ended = is_kind(items[0], "function") and not isinstance(items[-1], Fenced)
    return len(items) > 1 and (is_kind(items[0], "large") or open_ended)


def _between(before: Box, after: Box) -> Box:
    """A dot keeps two numbers apart, and a thin space a word from its neighbour."""
    left, right = _nucleus(items_of(before)[-1]), _nucleus(items_of(after)[0])
    if right[:1].isdigit():
        return Glyph("⋅", "operator")
    return THIN if any(len(text) > 1 and text[0].isalpha() for text in (left, right)) else NOTHING


def _nucleus(box: Box) -> str:
    if isinstance(box, Scripts | Accent):
        return _nucleus(box.base if isinstance(box, Scripts) else box.body)
    return box.text if isinstance(box, Glyph) and box.kind != "function" else ""


def _takes_a_power(box: Box) -> bool:
    if isinstance(box, Scripts):
        return not box.above
    items = items_of(box)
    called = len(items) == 2 and isinstance(items[1], Fenced) and is_kind(items[0], "upright", "letter")
    return isinstance(box, Glyph | Fenced | Accent) or called
