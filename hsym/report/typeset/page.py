"""Fitting sentences, equations and listings to the width of the page. Lengths are in ems."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import sympy as sp

from hsym.language.prose import Prose, joined, say
from hsym.model.model import Model, name_of
from hsym.model.notation import phrase
from hsym.report.document import Equation, Link
from hsym.report.typeset.boxes import (
    COMMA,
    NOTHING,
    PLUS,
    QUAD,
    Box,
    Glyph,
    Grid,
    fenced,
    items_of,
    relation,
    row,
    width,
    words,
)
from hsym.report.typeset.breaking import broken
from hsym.report.typeset.formulas import Typesetter
from hsym.report.typeset.matrices import block_cells, block_rules, with_named_entries
from hsym.symbolic.blocks import Blocks
from hsym.theory.results import Definition

TEXT_WIDTH = 41.5
_DISPLAY_WIDTH = 37.0
_INLINE_WIDTH = 16.0
_LINES_TOGETHER = 12
_LISTING_COLUMNS = 88
_LONG_WORD = re.compile(r"\S{24}(?=\S{6})")
_LONE_NAME = re.compile(r"(?<![^\s(])(\w+(?= = )|(?:[b-zB-HJ-Z][′″‴]?|[a-z]+\d)(?=[\s,;:)]|\.?$|\. ))")

Text = tuple[str | Box, ...]


class Line(NamedTuple):
    """The two sides of the point at which the lines of a display are aligned."""

    left: Box
    right: Box


@dataclass(frozen=True)
class Display:
    lines: tuple[Line, ...]
    main: bool = True
    """Whether it takes the equation's number."""
    flush: bool = False
    """Set at the left margin, like the other parts of an equation that may run over a page."""


class Page:
    def __init__(self, model: Model | None, defined: Iterable[str] = ()) -> None:
        self.setter = Typesetter(model)
        self.taken = {*self.setter.symbols, *defined}
        """The names that have a meaning, to which those of wide matrices are added."""

    def text(self, prose: Prose, room: float = _INLINE_WIDTH) -> Text:
        """Long formulas and long words get places to break."""
        parts: list[str | Box] = []
        for part in prose.parts:
            if isinstance(part, str):
                parts += self._words(part)
            else:
                lines = broken(self.setter.in_sentence(part), room)
                parts += [piece for line in lines for piece in ("\u200b", line)][1:]
        return tuple(parts)

    def _words(self, text: str) -> Iterator[str | Box]:
        """Apostrophes and minus signs get their shapes, and a name that stands alone is set as a symbol."""
        text = re.sub(r"(?<![^\s(\[])-(?=\d)", "−", re.sub(r"(?<=\w\w)'", "’", text))
        for position, piece in enumerate(_LONE_NAME.split(text)):
            if position % 2 and (len(piece.rstrip("′″‴")) == 1 or piece in self.setter.symbols):
                yield self.setter.box(sp.Symbol(piece))
            elif piece:
                yield _LONG_WORD.sub("\\g<0>\u200b", piece)

    def equation(self, equation: Equation, stop: str) -> Iterator[Display | Text]:
        """The equation, and then what its names stand for. `stop` is the punctuation at the very end."""
        self.taken |= {name_of(x) for x, _ in equation.where}
        named: list[Definition] = []
        members = (equation.first, *(link.member for link in equation.links))
        first, *rest = (self._member(member, named) for member in members)
        links = [_link(link.relation, box) for link, box in zip(equation.links, rest, strict=True)]
        condition = NOTHING if equation.condition is sp.true else self.setter.inline(equation.condition)
        lines = _lines(first, links, condition)
        together = len(lines) <= _LINES_TOGETHER
        lines = lines if together else _lines(first, links, condition, aligned=False)
        lines[-1] = lines[-1]._replace(right=_stopped(lines[-1].right, "," if named or equation.where else stop))
        if together:
            yield Display(tuple(lines))
        else:
            yield from (Display((line,), main=k == len(lines), flush=True) for k, line in enumerate(lines, 1))
        if named or equation.where:
            yield from self._where([*named, *equation.where], stop)

    def _where(self, definitions: list[Definition], stop: str) -> Iterator[Display | Text]:
        """In the sentence if they are few and short, and otherwise as many to a line as fit."""
        stated = [phrase(symbol, "=", value) for symbol, value in definitions]
        if len(stated) <= 2 and all(width(self.setter.inline(each)) < _INLINE_WIDTH for each in stated):
            yield self.text(say("where ", joined(stated, " and "), stop))
            return
        yield ("where",)
        lines: list[list[Definition]] = []
        for definition in definitions:
            if not lines or width(self.setter.display(_listed([*lines[-1], definition]))) > _DISPLAY_WIDTH:
                lines.append([])
            lines[-1].append(definition)
        for line in lines:
            alone = Equation(line[0].symbol, (Link("=", line[0].value),))
            parts = self.equation(
                alone if len(line) == 1 else Equation(_listed(line)), stop if line is lines[-1] else ","
            )
            yield from (replace(part, main=False) if isinstance(part, Display) else part for part in parts)

    def _member(self, member: Any, named: list[Definition]) -> Box:
        rules = block_rules(member) if isinstance(member, Blocks) else ()
        mirrored = isinstance(member, Blocks) and not member.is_vector
        member = block_cells(member) if isinstance(member, Blocks) else member
        room = _DISPLAY_WIDTH - 4
        if isinstance(member, sp.MatrixBase) and width(self.setter.box(member)) > room:
            share = room / member.cols - 1.5
            member, entries = with_named_entries(
                member, lambda x: width(self.setter.box(x)) > share, self.taken, mirrored
            )
            named += entries
        if rules and isinstance(member, sp.MatrixBase):
            return fenced(Grid(tuple(tuple(map(self.setter.display, cells)) for cells in member.tolist()), rules=rules))
        return self.setter.display(member)


def listing_lines(text: str) -> list[str]:
    wrapper = textwrap.TextWrapper(_LISTING_COLUMNS, subsequent_indent="    ", break_on_hyphens=False)
    return [piece for line in text.strip("\n").splitlines() for piece in wrapper.wrap(line) or [""]]


def _listed(definitions: list[Definition]) -> sp.Expr:
    return phrase(*[part for symbol, value in definitions for part in (",", "  ", "  ", symbol, "=", value)][3:])


def _stopped(box: Box, stop: str) -> Box:
    """After formulas that are stacked, the stop goes on the last."""
    if isinstance(box, Grid):
        return replace(box, rows=(*box.rows[:-1], (_stopped(box.rows[-1][0], stop),)))
    return box if items_of(box)[-1] == Glyph("…", "sign") else row(box, Glyph(stop, "sign"))


def _link(name: str, member: Box) -> Box:
    if name == "up to a constant":
        return row(relation("="), member, PLUS, words("constant"))
    return row(relation(name), member)


def _lines(first: Box, links: list[Box], condition: Box, aligned: bool = True) -> list[Line]:
    """One line if that fits, and otherwise a line for each link, with the relations under one another."""
    tail = row(COMMA, QUAD, condition) if condition else NOTHING
    if width(row(first, *links, tail)) <= _DISPLAY_WIDTH:
        return [Line(NOTHING, row(first, *links, tail))]
    beside = (
        aligned and bool(links) and width(first) + min(_DISPLAY_WIDTH * 0.7, max(map(width, links))) <= _DISPLAY_WIDTH
    )
    room = _DISPLAY_WIDTH - (width(first) if beside else 0) - 1
    rights = [
        row(QUAD, piece) if position else piece
        for link in (links if beside else [first, *links])
        for position, piece in enumerate(broken(link, room))
    ]
    if width(row(rights[-1], tail)) <= room:
        rights[-1] = row(rights[-1], tail)
    elif condition:
        rights += [row(QUAD, piece) for piece in broken(row(words("for "), condition), room)]
    return [Line(first if beside and not position else NOTHING, right) for position, right in enumerate(rights)]
