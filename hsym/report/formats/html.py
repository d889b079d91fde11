"""A document as HTML with MathML and inline SVG. It has no script and loads nothing."""

from __future__ import annotations

from html import escape

from hsym.report.formats.writer import Writer
from hsym.report.typeset.boxes import (
    CONTINUED,
    INTEGRAL,
    QUAD,
    THIN,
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
    row,
)
from hsym.report.typeset.page import Display
from hsym.report.typeset.plots import Drawing, Stroke
from hsym.report.typeset.tables import Columns

_MARKS = {"hat": "^", "bar": "\u203e", "tilde": "~"}
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


class HtmlWriter(Writer):
    def whole(self) -> str:
        title, subtitle = map(self.text, (self.document.title, self.document.subtitle))
        return (
            '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
            '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
            f"<title>{self.escaped(str(self.document.title))}</title>\n<style>\n{self.template('page.css')}</style>\n"
            f'</head>\n<body class="hsym hsym-page">\n<header><h1>{title}</h1><p>{subtitle}</p></header>\n'
            f"{self.body()}</body>\n</html>\n"
        )

    def fragment(self) -> str:
        return f'<style>\n{self.template("page.css")}</style>\n<div class="hsym tex2jax_ignore">\n{self.body()}</div>\n'

    def escaped(self, text: str) -> str:
        return _escaped(text)

    def formula(self, box: Box) -> str:
        return f"<math>{_math(box)}</math>"

    def heading(self, text: str, level: int, number: int) -> str:
        return f'<h{level + 1} id="section-{number}">{text}</h{level + 1}>\n'

    def paragraph(self, text: str, tone: str, leads: bool) -> str:
        return f'<p class="{tone}">{text}</p>\n'

    def items(self, items: list[str]) -> str:
        return "<ul>\n" + "".join(f"<li>{item}</li>\n" for item in items) + "</ul>\n"

    def display(self, display: Display, tag: str | None, number: int | None) -> str:
        lines = "".join(
            f'<mtr><mtd class="before">{_math(left)}</mtd><mtd class="after">{_math(row(CONTINUED, right))}</mtd></mtr>'
            for left, right in display.lines
        )
        label = f"<span>({_escaped(str(tag or number))})</span>" if tag or number else ""
        formula = f'<math display="block"><mtable displaystyle="true">{lines}</mtable></math>'
        return f'<div class="display{" flush" * display.flush}"><div>{formula}</div>{label}</div>\n'

    def table(self, columns: Columns, caption: tuple[int, str] | None) -> str:
        title = f"<caption>Table {caption[0]}. {caption[1]}</caption>" if caption else ""
        header = "".join(f"<th>{self.text(cell)}</th>" for cell in columns.header)
        rows = "".join(
            f"<tr>{''.join(f'<td>{self.text(cell)}</td>' for cell in cells)}</tr>\n" for cells in columns.rows
        )
        return (
            f'<div class="wide"><table>{title}<thead><tr>{header}</tr></thead><tbody>\n{rows}</tbody></table></div>\n'
        )

    def listing(self, lines: list[str]) -> str:
        return "<pre>" + "\n".join(map(_escaped, lines)) + "</pre>\n"

    def drawing(self, drawing: Drawing) -> str:
        strokes = "".join(_stroke(stroke, drawing.height) for stroke in drawing.strokes)
        labels = "".join(
            f'<span class="{anchor}" style="left:{100 * x / drawing.width:.1f}%;'
            f'top:{100 - 100 * y / drawing.height:.1f}%">{self.text(text)}</span>'
            for (x, y), text, anchor in drawing.labels
        )
        svg = f'<svg viewBox="0 0 {drawing.width:g} {drawing.height:g}" fill="none">{strokes}</svg>'
        return f'<div class="panel" style="width:{drawing.width / 11:.1f}em">{svg}{labels}</div>'

    def figure(self, rows: list[list[str]], number: int, caption: str) -> str:
        panels = "\n".join(panel for panels in rows for panel in panels)
        return f"<figure>{panels}<figcaption>Figure {number}. {caption}</figcaption></figure>\n"


def _escaped(text: str) -> str:
    return escape("".join(c if c.isprintable() or c.isspace() or c == "\u200b" else "\ufffd" for c in text))


def _stroke(stroke: Stroke, height: float) -> str:
    colour, width, dashes = stroke.pen
    paint = f"rgb{colour}" if any(colour) else "currentColor"
    dash = f' stroke-dasharray="{" ".join(map(str, dashes))}"' if dashes else ""
    points = " ".join(f"{x:g},{height - y:g}" for x, y in stroke.points)
    return f'<polyline stroke="{paint}" stroke-width="{width}"{dash} points="{points}"/>'


def _math(box: Box) -> str:
    match box:
        case Glyph():
            return _glyph(box)
        case Row(items):
            spaced = (_gap(before, item) + _math(item) for before, item in zip((None, *items), items, strict=False))
            return f"<mrow>{''.join(spaced)}</mrow>"
        case Fraction(above, below):
            return f"<mfrac>{_math(above)}{_math(below)}</mfrac>"
        case Scripts(base, below, Glyph("′" | "″" | "‴") as prime):
            return _math(row(Scripts(base, below) if below else base, prime))
        case Scripts(base, below, above):
            stacked = is_kind(base, "large") and base != INTEGRAL
            parts = (("under", "sub", below), ("over", "sup", above))
            name = "m" + "".join(limit if stacked else script for limit, script, part in parts if part)
            return f"<{name}>{''.join(_math(part) for part in (base, below, above) if part)}</{name}>"
        case Fenced(opening, body, closing):
            bracket = f'<mo stretchy="{str(is_tall(body)).lower()}" lspace="0" rspace="0">{{}}</mo>'.format
            return f"<mrow>{bracket(opening)}{_math(body)}{bracket(closing)}</mrow>"
        case Bracket(text, _, tall):
            size = 'symmetric="true" minsize="2.4em" maxsize="2.4em"' if tall else 'stretchy="false"'
            return f'<mo {size} lspace="0" rspace="0">{text}</mo>'
        case Root(body):
            return f"<msqrt>{_math(body)}</msqrt>"
        case Accent("bar", body) if not is_kind(body, "letter"):
            return f'<mrow class="overline">{_math(body)}</mrow>'
        case Accent(mark, body):
            # As a true accent, Chromium sets the mark so low that it touches the letter.
            return f'<mover accent="false">{_math(body)}<mo stretchy="false">{_MARKS[mark]}</mo></mover>'
    return _grid(box)


def _grid(grid: Grid) -> str:
    def cell(r: int, c: int) -> str:
        rules = " ".join(side for side, k in (("rule-above", r), ("rule-before", c)) if k in grid.rules)
        return f'<mtd class="{rules}">{_math(grid.rows[r][c])}</mtd>'

    rows = (f"<mtr>{''.join(cell(r, c) for c in range(len(cells)))}</mtr>" for r, cells in enumerate(grid.rows))
    return f'<mtable class="{grid.style}" displaystyle="true">{"".join(rows)}</mtable>'


def _gap(before: Box | None, after: Box) -> str:
    """Browsers put no space around the name of a function."""
    if before is None or any(is_kind(box, "operator", "relation", "sign", "comma", "text") for box in (before, after)):
        return ""
    named = is_kind(after, "function") or (is_kind(before, "function") and not isinstance(after, Fenced | Bracket))
    return _glyph(THIN) if named else ""


def _glyph(glyph: Glyph) -> str:
    text = _escaped(glyph.text)
    match glyph.kind:
        case "space":
            return f'<mspace width="{1 if glyph == QUAD else 0.17}em"/>'
        case "letter":
            return f"<mi>{text}</mi>"
        case "upright" | "function":
            return f"<mn>{text}</mn>" if text[0].isdigit() else f'<mi mathvariant="normal">{text}</mi>'
        case "text":
            return f"<mtext>{text.replace(' ', '&#160;')}</mtext>"
        case "sign":
            return f'<mo lspace="0" rspace="0" stretchy="false">{text}</mo>'
    return f"<mo>{text}</mo>" if glyph.kind == "large" else f'<mo form="infix" stretchy="false">{text}</mo>'
