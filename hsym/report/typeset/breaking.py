"""Breaking a long formula into lines, at the outermost operators that will do."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from hsym.report.typeset.boxes import (
    CONTINUED,
    NOTHING,
    QUAD,
    SIGN,
    SLASH,
    THIN,
    Box,
    Bracket,
    Fenced,
    Fraction,
    Glyph,
    Grid,
    Root,
    Row,
    Scripts,
    fenced,
    is_kind,
    is_tall,
    items_of,
    number,
    row,
    width,
)

_TIMES = Glyph("×", "operator")
_SHORTEST_LINE = 0.35
_BRACKET_ROOM = 2.5


def broken(box: Box, room: float) -> list[Box]:
    """Lines no wider than the room, in ems, unless a single name or a matrix is."""
    items, lines = list(_opened(box, room - _BRACKET_ROOM)) if width(box) > room else [box], []
    depth = 0
    while len(items) > 1 and sum(map(width, items)) > room and (end := _best_break(items, depth, room)):
        line, items = items[:end], items[end:]
        depth += sum(map(_change_of_depth, line))
        lines.append(row(*line))
        items = [CONTINUED, *[_TIMES] * _continues_product(line[-1], items[0]), *items]
    return [*lines, row(*items)]


def _best_break(items: list[Box], depth: int, room: float) -> int:
    """The latest of the shallowest places, with a place between factors counted as a little deeper."""
    best, used = (float("inf"), 0), 0.0
    for position, (before, after) in enumerate(pairwise(items), 1):
        used += width(before)
        depth += _change_of_depth(before)
        if used > room and best[1]:
            break
        if _can_part(before, after):
            cost = depth + 1.5 * _continues_product(before, after) + 10 * (used < _SHORTEST_LINE * room)
            best = min(best, (cost - 0.5 * is_kind(after, "relation", "text"), -position))
    return -best[1]


def _change_of_depth(item: Box) -> int:
    item = item.base if isinstance(item, Scripts) else item
    return (1 if item.opens else -1) if isinstance(item, Bracket) else 0


def _can_part(before: Box, after: Box) -> bool:
    if is_kind(before, "operator", "relation", "function", "large") or _change_of_depth(before) > 0:
        return False
    if getattr(after, "holds_arguments", False):
        return False
    return not (_change_of_depth(after) < 0 or is_kind(after, "comma") or before in (SIGN, THIN, CONTINUED))


def _continues_product(before: Box, after: Box) -> bool:
    joins = is_kind(after, "operator", "relation", "text", "space") or is_kind(before, "comma", "text", "space")
    return not (joins or SLASH in (before, after))


def _opened(box: Box, room: float) -> Iterator[Box]:
    """The items of a row, with each that is too wide taken apart."""
    for item in items_of(box):
        if width(item) <= room:
            yield item
            continue
        match item:
            case Fenced(body=Grid(style="cases") as grid):
                yield replace(item, body=_narrowed(grid, room))
            case Fenced(opening, body, closing) if not isinstance(body, Grid):
                tall = is_tall(body)
                yield Bracket(opening, True, tall, item.holds_arguments)
                yield from (*_opened(body, room), Bracket(closing, False, tall))
            case Fraction(above, below) if width(below) < room / 2:
                yield from _opened(row(Fraction(number(1), below), _grouped(above)), room)
            case Fraction(above, below):
                yield from _opened(row(_grouped(above), SLASH, _grouped(below)), room)
            case Root(body):
                yield from _opened(Scripts(fenced(body), above=row(number(1), SLASH, number(2))), room)
            case Scripts(base, below, above) if isinstance(base, Fenced) and not isinstance(base.body, Grid):
                *inside, last = _opened(base, min(room, width(base) - 1))
                yield from (*inside, Scripts(last, below, above))
            case _:
                yield item


def _grouped(box: Box) -> Box:
    return fenced(box, "[]") if isinstance(box, Row) else box


def _narrowed(cases: Grid, room: float) -> Grid:
    """Each value on lines of its own, with its condition under it."""
    rows = [
        (row(indent, line),)
        for cells in cases.rows
        for cell, indent in zip(cells, (NOTHING, row(QUAD, QUAD)), strict=False)
        for line in broken(cell, room - _BRACKET_ROOM)
    ]
    return Grid(tuple(rows), "cases")
