"""The one document model behind the terminal, LaTeX, PDF, HTML and notebooks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.language.prose import Prose
from hsym.model.model import Model
from hsym.theory.results import Definition

Relation = Literal["=", "≡", "≈", "∝", "→", "up to a constant"]


@dataclass(frozen=True)
class Heading:
    text: Prose
    level: int = 1


@dataclass(frozen=True)
class Paragraph:
    text: Prose
    tone: Literal["plain", "good", "bad", "open", "note"] = "plain"
    """A verdict's colour, where the output has colour. A note is set apart."""


@dataclass(frozen=True)
class Items:
    items: tuple[Prose, ...]


class Link(NamedTuple):
    relation: Relation
    member: Any


@dataclass(frozen=True)
class Equation:
    """A first member and the links that follow it. A member is an expression or a matrix."""

    first: Any
    links: tuple[Link, ...] = ()
    condition: Boolean = sp.true
    where: tuple[Definition, ...] = ()
    tag: str | None = None


@dataclass(frozen=True)
class Table:
    header: tuple[Prose, ...]
    rows: tuple[tuple[Prose, ...], ...]
    caption: Prose | None = None


@dataclass(frozen=True)
class Listing:
    """Text shown as typed, such as a model."""

    text: str


@dataclass(frozen=True)
class Curve:
    label: Prose
    x: Sequence[float]
    y: Sequence[float]
    marks: bool = False
    """Points instead of a line, for counts."""


@dataclass(frozen=True)
class Panel:
    x_label: Prose
    y_label: Prose
    curves: tuple[Curve, ...]


@dataclass(frozen=True)
class Figure:
    """Panels side by side. The terminal leaves figures out."""

    panels: tuple[Panel, ...]
    caption: Prose


Block = Heading | Paragraph | Items | Equation | Table | Listing | Figure


@dataclass(frozen=True)
class Document:
    title: Prose
    blocks: tuple[Block, ...]
    model: Model | None = None
    """Tells the layout which names are parameters, sizes and statistics, and how they are written."""
    subtitle: Prose = field(default_factory=Prose)
    numbered: bool = False
    """Whether sections, and equations without a tag, are numbered."""
