"""A figure's panel as strokes and labels, which every format draws with its own lines and its own fonts.

Lengths are in points, from the lower left corner.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal, NamedTuple

from hsym.language.prose import Prose, say
from hsym.report.document import Curve, Figure, Panel

Point = tuple[float, float]
Anchor = Literal["left", "center", "right"]

_ROW_WIDTH, _WIDEST = 450.0, 240.0
_LEFT, _RIGHT, _BOTTOM, _LINE = 30.0, 10.0, 29.0, 12.0
_TICK, _MARK = 2.5, 1.3


class Pen(NamedTuple):
    colour: tuple[int, int, int] = (0, 0, 0)
    width: float = 0.4
    dashes: tuple[float, ...] = ()


# Told apart by their dashes as well, for print in black and white.
_PENS = (
    Pen((0, 70, 140), 1.0),
    Pen((200, 80, 0), 1.0, (4, 2.5)),
    Pen((0, 130, 90), 1.0, (1, 2)),
    Pen((140, 60, 140), 1.0, (5, 2, 1, 2)),
    Pen((90, 90, 90), 1.0, (8, 3)),
)


class Stroke(NamedTuple):
    points: tuple[Point, ...]
    pen: Pen = Pen()


class Label(NamedTuple):
    """Text centred on its point from top to bottom."""

    at: Point
    text: Prose
    anchor: Anchor


@dataclass(frozen=True)
class Drawing:
    width: float
    height: float
    strokes: tuple[Stroke, ...]
    labels: tuple[Label, ...]


@dataclass(frozen=True)
class _Axis:
    low: float
    high: float
    start: float
    length: float

    @staticmethod
    def around(values: Sequence[float], start: float, length: float, margin: float) -> _Axis:
        low, high = min(values, default=0.0), max(values, default=1.0)
        if high - low <= 1e-9 * abs(high):
            low, high = sorted((0.0, 1.25 * high)) if high else (-1.0, 1.0)
        pad = margin * (high - low)
        return _Axis(low - pad, high + pad, start, length)

    def place(self, value: float) -> float:
        return round(self.start + self.length * (value - self.low) / (self.high - self.low), 1)

    def ticks(self) -> Iterator[tuple[float, Prose]]:
        rough = (self.high - self.low) / 5
        unit = 10.0 ** math.floor(math.log10(rough))
        step = unit * next(multiple for multiple in (1, 2, 5, 10) if unit * multiple >= rough * 0.999)
        for k in range(math.ceil(self.low / step - 1e-9), math.floor(self.high / step + 1e-9) + 1):
            yield self.place(k * step), say(f"{k * step:.6g}".replace("-", "−"))


def drawings(figure: Figure) -> list[list[Drawing]]:
    """The panels in rows of two, or one row of three."""
    count = 3 if len(figure.panels) == 3 else min(2, len(figure.panels))
    legend = max(len(panel.curves) if len(panel.curves) > 1 else 0 for panel in figure.panels)
    drawn = [_drawing(panel, min(_WIDEST, _ROW_WIDTH / count), legend) for panel in figure.panels]
    return [drawn[start : start + count] for start in range(0, len(drawn), count)]


def _drawing(panel: Panel, width: float, legend_lines: int) -> Drawing:
    points = [point for curve in panel.curves for point in zip(curve.x, curve.y, strict=True) if _is_finite(point)]
    left, right, bottom = _LEFT, width - _RIGHT, _BOTTOM + _LINE * legend_lines
    top = bottom + round(0.62 * (right - left))
    across = _Axis.around([x for x, _ in points], left, right - left, 0.02)
    up = _Axis.around([y for _, y in points], bottom, top - bottom, 0.04)
    strokes = [Stroke(((left, top), (left, bottom), (right, bottom)))]
    labels = [
        Label(((left + right) / 2, bottom - 21), panel.x_label, "center"),
        Label((left - 8, top + 9), panel.y_label, "left"),
    ]
    for x, text in across.ticks():
        strokes.append(Stroke(((x, bottom), (x, bottom - _TICK))))
        labels.append(Label((x, bottom - 9), text, "center"))
    for y, text in up.ticks():
        strokes.append(Stroke(((left, y), (left - _TICK, y))))
        labels.append(Label((left - 4, y), text, "right"))
    for position, curve in enumerate(panel.curves):
        pen, y = _PENS[position % len(_PENS)], bottom - _BOTTOM - _LINE * (position + 0.5)
        strokes += _trace(curve, across, up, pen)
        if len(panel.curves) > 1:
            strokes.append(_mark((left + 9, y), pen) if curve.marks else Stroke(((left, y), (left + 18, y)), pen))
            labels.append(Label((left + 23, y), curve.label, "left"))
    return Drawing(width, top + 16, tuple(strokes), tuple(labels))


def _is_finite(point: Point) -> bool:
    return all(map(math.isfinite, point))


def _trace(curve: Curve, across: _Axis, up: _Axis, pen: Pen) -> Iterator[Stroke]:
    """A value that is not finite leaves a gap."""
    for finite, run in groupby(zip(curve.x, curve.y, strict=True), _is_finite):
        points = tuple((across.place(x), up.place(y)) for x, y in run) if finite else ()
        if curve.marks:
            yield from (_mark(point, pen) for point in points)
        elif len(points) > 1:
            yield Stroke(points, pen)


def _mark(point: Point, pen: Pen) -> Stroke:
    x, y = point
    corners = ((x - _MARK, y), (x, y + _MARK), (x + _MARK, y), (x, y - _MARK), (x - _MARK, y))
    return Stroke(corners, pen._replace(dashes=()))
