"""What a typeset formula is made of, and about how large it is."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

Kind = Literal["letter", "upright", "function", "text", "sign", "operator", "relation", "comma", "large", "space"]


@dataclass(frozen=True)
class Glyph:
    """Unicode text, never markup. An operator stands between two things; a sign takes no space around it."""

    text: str
    kind: Kind


@dataclass(frozen=True)
class Row:
    items: tuple[Box, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.items)


@dataclass(frozen=True)
class Fraction:
    above: Box
    below: Box


@dataclass(frozen=True)
class Scripts:
    base: Box
    below: Box = Row()
    above: Box = Row()


@dataclass(frozen=True)
class Fenced:
    opening: str
    body: Box
    closing: str
    holds_arguments: bool = False
    """Whether it belongs to the name before it, from which a line break must not part it."""


@dataclass(frozen=True)
class Bracket:
    """One half of a pair that a line break may part."""

    text: str
    opens: bool
    tall: bool
    holds_arguments: bool = False


@dataclass(frozen=True)
class Root:
    body: Box


@dataclass(frozen=True)
class Accent:
    mark: str
    body: Box


@dataclass(frozen=True)
class Grid:
    rows: tuple[tuple[Box, ...], ...]
    style: Literal["matrix", "cases"] = "matrix"
    """Cases are set flush left."""
    rules: tuple[int, ...] = ()
    """The rows, and the columns, that have a rule before them."""


Box = Glyph | Row | Fraction | Scripts | Fenced | Bracket | Root | Accent | Grid

COMMA, THIN, QUAD = Glyph(",", "comma"), Glyph("\u2009", "space"), Glyph("\u2003", "space")
PLUS, MINUS, SIGN, SLASH = Glyph("+", "operator"), Glyph("−", "operator"), Glyph("−", "sign"), Glyph("/", "sign")
NOTHING = Row()
CONTINUED = Glyph("", "text")
"""Opens a line that goes on from another, so that its first operator keeps its spaces."""

_SCRIPT_SIZE = 0.72
_WIDTHS = {"letter": 0.58, "sign": 0.65, "operator": 1.23, "relation": 1.34, "comma": 0.45, "large": 1.6}


def items_of(box: Box) -> tuple[Box, ...]:
    return box.items if isinstance(box, Row) else (box,)


def row(*boxes: Box) -> Box:
    items = tuple(item for box in boxes for item in items_of(box))
    return items[0] if len(items) == 1 else Row(items)


def separated(boxes: Iterable[Box], separator: Box = COMMA) -> Box:
    return row(*[piece for box in boxes for piece in (separator, box)][1:])


def fenced(body: Box, brackets: str = "()") -> Fenced:
    return Fenced(brackets[0], body, brackets[1:])


def number(value: object) -> Glyph:
    return Glyph(str(value), "upright")


def words(text: str) -> Glyph:
    return Glyph(text, "text")


def relation(text: str) -> Glyph:
    return Glyph(text, "relation")


def is_kind(box: Box, *kinds: Kind) -> bool:
    """Whether a box is a glyph of one of these kinds, with or without scripts."""
    return is_kind(box.base, *kinds) if isinstance(box, Scripts) else isinstance(box, Glyph) and box.kind in kinds


def is_tall(box: Box) -> bool:
    """Whether brackets must grow to hold it."""
    match box:
        case Row(items):
            return any(map(is_tall, items))
        case Scripts(base=body) | Fenced(body=body) | Root(body) | Accent(body=body):
            return is_tall(body)
        case Glyph(kind=kind):
            return kind == "large"
    return not isinstance(box, Bracket) or box.tall


def width(box: Box) -> float:
    """In ems, close to Computer Modern."""
    match box:
        case Glyph(text, "space"):
            return 1.0 if box == QUAD else 0.17
        case Glyph(text, kind):
            return 1.0 if text in ("∞", "…") else _WIDTHS.get(kind, 0.48 * len(text) + 0.3 * (kind == "function"))
        case Row(items):
            return sum(map(width, items))
        case Fraction(above, below):
            return max(width(above), width(below)) + 0.3
        case Scripts(base, below, above):
            scripts = _SCRIPT_SIZE * max(_script_width(below), _script_width(above))
            return max(width(base), scripts) if is_kind(base, "large") and base != INTEGRAL else width(base) + scripts
        case Fenced(body=body):
            return width(body) + (1.7 if is_tall(body) else 0.78)
        case Bracket(tall=tall):
            return 0.75 if tall else 0.45
        case Root(body):
            return width(body) + 1
        case Accent(body=body):
            return width(body)
    return sum(max(map(width, column)) + 1 for column in zip(*box.rows, strict=True)) - 1


def _script_width(box: Box) -> float:
    return sum(0.8 if is_kind(item, "operator", "relation") else width(item) for item in items_of(box))


INTEGRAL = Glyph("∫", "large")
