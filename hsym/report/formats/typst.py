"""A document as Typst source. Text goes in as string literals, so none of it is ever read as markup."""

from __future__ import annotations

from hsym.report.formats.writer import Writer
from hsym.report.typeset.boxes import (
    Accent,
    Box,
    Bracket,
    Fenced,
    Fraction,
    Glyph,
    Grid,
    Root,
    Row,
    Scripts,
    is_kind,
    is_tall,
    width,
)
from hsym.report.typeset.page import TEXT_WIDTH, Display
from hsym.report.typeset.plots import Drawing, Stroke
from hsym.report.typeset.tables import Columns

_UNBROKEN = 11.0
_NO_BREAK = "\u00a0"
_SPACES = {"\u2009": "#h(0.17em);", "\u2003": "#h(1em);"}


class TypstWriter(Writer):
    def whole(self) -> str:
        title, subtitle = map(self.text, (self.document.title, self.document.subtitle))
        numbering = (
            '#set heading(numbering: (..parts) => numbering("1.1", ..parts) + h(0.5em))\n' * self.document.numbered
        )
        name = f"#set document(title: {_string(str(self.document.title))}, date: none)\n"
        return f"{self.template('page.typ')}{name}{numbering}#opening[{title}][{subtitle}]\n\n{self.body()}"

    def escaped(self, text: str) -> str:
        return f"#{_string(' '.join(text.splitlines()))};"

    def formula(self, box: Box) -> str:
        return f"#box(${_math(box)}$);" if width(box) < _UNBROKEN else f"${_math(box)}$"

    def heading(self, text: str, level: int, number: int) -> str:
        return f"#heading(level: {level}{', numbering: none' * (level == 3)})[{text}]\n\n"

    def paragraph(self, text: str, tone: str, leads: bool) -> str:
        return f"#note[{text}]\n\n" if tone == "note" else f"#leading[{text}]\n\n" if leads else f"{text}\n\n"

    def items(self, items: list[str]) -> str:
        return f"#list{''.join(f'[{item}]' for item in items)}\n\n"

    def display(self, display: Display, tag: str | None, number: int | None) -> str:
        lines = " \\\n".join(f"{_math(left)} & {_math(right)}" for left, right in display.lines)
        label = f"({tag or number})" if tag or number else ""
        return f"#displayed({_string(label)}, {str(display.flush).lower()}, $ {lines} $)\n\n"

    def table(self, columns: Columns, caption: tuple[int, str] | None) -> str:
        widths = "".join(f"{100 * share / TEXT_WIDTH:.1f}%, " for share in columns.widths)
        cells = ",\n".join(", ".join(f"[{self.text(cell)}]" for cell in row) for row in (columns.header, *columns.rows))
        title = f"[Table {caption[0]}\\. {caption[1]}]" if caption else "none"
        return f"#ruled({title}, ({widths}),\n{cells})\n\n"

    def listing(self, lines: list[str]) -> str:
        return "#listing(" + _string("\n".join(lines)) + ")\n\n"

    def drawing(self, drawing: Drawing) -> str:
        strokes = [_stroke(stroke, drawing.height) for stroke in drawing.strokes]
        labels = [
            f"label-at({x:g}pt, {drawing.height - y:g}pt, {anchor})[{self.text(text)}]"
            for (x, y), text, anchor in drawing.labels
        ]
        return f"#box(width: {drawing.width:g}pt, height: {drawing.height:g}pt, {{{'; '.join(strokes + labels)}}});"

    def figure(self, rows: list[list[str]], number: int, caption: str) -> str:
        return f"#panels[Figure {number}\\. {caption}][" + " \\\n".join(map("".join, rows)) + "]\n\n"


def _string(text: str) -> str:
    return '"' + "".join(c if c.isprintable() and c not in '"\\' else _code_point(c) for c in text) + '"'


def _code_point(character: str) -> str:
    known = character.isprintable() or character.isspace() or character == "\u200b"
    return f"\\u{{{ord(character) if known else 0xFFFD:x}}}"


def _stroke(stroke: Stroke, height: float) -> str:
    colour, thickness, dashes = stroke.pen
    dash = f", dash: ({''.join(f'{length}pt, ' for length in dashes)})" if dashes else ""
    points = ", ".join(f"({x:g}, {height - y:g})" for x, y in stroke.points)
    return f"polyline((paint: rgb{colour}, thickness: {thickness}pt{dash}), {points})"


def _math(box: Box) -> str:
    match box:
        case Glyph():
            return _glyph(box)
        case Row(items):
            return "".join(map(_math, items))  # Typst would keep a space of the source that stands beside a word
        case Fraction(above, below):
            return f"frac({_math(above)}, {_math(below)})"
        case Scripts(base, below, above):
            scripts = "".join(f", {side}: {_math(s)}" for side, s in (("b", below), ("t", above)) if s)
            return f"attach({_math(base)}{scripts})"
        case Fenced(opening, body, closing):
            size = "" if is_tall(body) else ", size: #1em"
            return f"lr({_code_point(opening)} {_math(body)} {closing and _code_point(closing)}{size})"
        case Bracket(text, opens, tall):
            side, ems = "opening" if opens else "closing", 2.4 if tall else 1.2
            return f'class("{side}", lr({_code_point(text)}, size: #{ems}em))'
        case Root(body):
            return f"sqrt({_math(body)})"
        case Accent(mark, body):
            bar = "macron" if is_kind(body, "letter") else "overline"
            return f"{bar if mark == 'bar' else mark}({_math(body)})"
    return _grid(box)


def _glyph(glyph: Glyph) -> str:
    text, kind = glyph.text, glyph.kind
    if kind == "space":
        return _SPACES[text]
    if kind == "function":
        return f"op({_string(text)}{', limits: #true' * (text in ('max', 'min'))})"
    if kind == "upright" and text.isascii() and text.replace(".", "").isdigit():
        return text
    if len(text) != 1 or kind == "text":
        return f"words({_string(text.replace(' ', _NO_BREAK))})"
    return f"upright({_code_point(text)})" if kind == "upright" else _code_point(text)


def _grid(grid: Grid) -> str:
    tall = any(is_tall(cell) for cells in grid.rows for cell in cells)
    rows = "; ".join(", ".join(f"display({_math(cell)})" for cell in cells) for cells in grid.rows)
    across = grid.rules if len(grid.rows[0]) > 1 else ()
    style = f"align: #{'left' if grid.style == 'cases' else 'center'}, row-gap: #{0.9 if tall or grid.rules else 0.3}em"
    rules = f"augment: #(hline: {grid.rules}, vline: {across}, stroke: 0.4pt)"
    return f"mat(delim: #none, column-gap: #1em, {style}, {rules}, {rows})"
