"""The walk over a document that the formats share. A format says only how each piece is spelt."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from importlib.resources import files
from itertools import zip_longest

from hsym.language.prose import Prose
from hsym.model.model import name_of
from hsym.report.document import Block, Document, Equation, Figure, Heading, Items, Listing, Paragraph, Table
from hsym.report.typeset.boxes import Box
from hsym.report.typeset.page import Display, Page, Text, listing_lines
from hsym.report.typeset.plots import Drawing, drawings
from hsym.report.typeset.tables import Columns, fitted

_JOINING_WORDS = ("and ", "but ", "so ", "for ", "if ", "when ", "where ", "which ", "with ", "that ")


class Writer(ABC):
    def __init__(self, document: Document) -> None:
        defined = (name_of(x) for block in document.blocks if isinstance(block, Equation) for x, _ in block.where)
        self.document, self.page = document, Page(document.model, defined)
        self.counts = Counter[str]()

    @staticmethod
    def template(name: str) -> str:
        return (files(__package__) / name).read_text(encoding="utf-8")

    def body(self) -> str:
        blocks = self.document.blocks
        return "".join(piece for pair in zip_longest(blocks, blocks[1:]) for piece in self._pieces(*pair))

    def text(self, text: Text | Prose) -> str:
        parts = self.page.text(text) if isinstance(text, Prose) else text
        return "".join(self.escaped(part) if isinstance(part, str) else self.formula(part) for part in parts)

    def _next(self, kind: str) -> int:
        self.counts[kind] += 1
        return self.counts[kind]

    def _pieces(self, block: Block, following: Block | None) -> Iterator[str]:
        match block:
            case Heading(text, level):
                yield self.heading(self.text(text), min(level, 3), self._next("heading"))
            case Paragraph(text, tone):
                yield self.paragraph(self.text(text), tone, leads=isinstance(following, Equation))
            case Items(items) if items:
                yield self.items([self.text(item) for item in items])
            case Equation(tag=tag):
                number = self._next("equation") if self.document.numbered and not tag else None
                for part in self.page.equation(block, "," if _goes_on(following) else "."):
                    if isinstance(part, Display):
                        yield self.display(part, *((tag, number) if part.main else (None, None)))
                    else:
                        yield self.paragraph(self.text(part), "continued", leads=len(part) == 1)
            case Table(caption=caption):
                title = (self._next("table"), self.text(caption)) if caption else None
                for position, columns in enumerate(fitted(block, self.page)):
                    yield self.table(columns, None if position else title)
            case Listing(text):
                yield self.listing(listing_lines(text))
            case Figure(panels, caption) if panels:
                rows = [[self.drawing(drawing) for drawing in row] for row in drawings(block)]
                yield self.figure(rows, self._next("figure"), self.text(caption))

    @abstractmethod
    def escaped(self, text: str) -> str: ...

    @abstractmethod
    def formula(self, box: Box) -> str: ...

    @abstractmethod
    def heading(self, text: str, level: int, number: int) -> str: ...

    @abstractmethod
    def paragraph(self, text: str, tone: str, leads: bool) -> str:
        """A paragraph that leads into a display stays on the page with it."""

    @abstractmethod
    def items(self, items: list[str]) -> str: ...

    @abstractmethod
    def display(self, display: Display, tag: str | None, number: int | None) -> str: ...

    @abstractmethod
    def table(self, columns: Columns, caption: tuple[int, str] | None) -> str: ...

    @abstractmethod
    def listing(self, lines: list[str]) -> str: ...

    @abstractmethod
    def drawing(self, drawing: Drawing) -> str: ...

    @abstractmethod
    def figure(self, rows: list[list[str]], number: int, caption: str) -> str: ...


def _goes_on(following: Block | None) -> bool:
    """Whether the sentence that holds a display goes on after it."""
    opening = next(iter(following.text.parts), "") if isinstance(following, Paragraph) else ""
    return isinstance(following, Equation) or (isinstance(opening, str) and opening.startswith(_JOINING_WORDS))
