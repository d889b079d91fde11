"""A document as terminal text. Formulas stay in the model language, so that they can be pasted into a model."""

from __future__ import annotations

import re
import textwrap
from typing import Any

import sympy as sp

from hsym.language.prose import Prose
from hsym.report.document import Block, Document, Equation, Heading, Items, Listing, Paragraph, Table
from hsym.report.formula import to_plain

_STYLES = {"heading": "1", "good": "32", "bad": "31", "open": "33"}
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_INDENT = "    "
_TIE = "\u00a0"


def to_terminal(document: Document, width: int = 100, colour: bool = False) -> str:
    page = _Page(document, width, colour)
    blocks = [Heading(document.title), *document.blocks] if document.title else document.blocks
    return "\n\n".join(filter(None, map(page.block, blocks))).replace(_TIE, " ")


def printable(text: str) -> str:
    """A user's text without the characters that a terminal would obey."""
    return _CONTROL.sub("\ufffd", text)


class _Page:
    def __init__(self, document: Document, width: int, colour: bool) -> None:
        self.model, self.width, self.colour = document.model, width, colour

    def block(self, block: Block) -> str:
        match block:
            case Heading():
                return self.styled(self.prose(block.text), "heading")
            case Paragraph():
                return self.styled(self.wrapped(self.prose(block.text)), block.tone)
            case Items():
                return "\n".join(self.wrapped(self.prose(item), "  - ", _INDENT) for item in block.items)
            case Listing():
                return textwrap.indent(printable(block.text.strip()), _INDENT)
            case Equation():
                return self.equation(block)
            case Table():
                return self.table(block)
        return ""

    def styled(self, text: str, style: str) -> str:
        return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if self.colour and style in _STYLES else text

    def formula(self, expr: Any) -> str:
        return to_plain(expr, self.model)

    def prose(self, prose: Prose) -> str:
        """A short formula is tied, so that no line breaks inside it."""
        parts = [part if isinstance(part, str) else self.formula(part) for part in prose.parts]
        pairs = zip(parts, prose.parts, strict=True)
        return printable("".join(t if t is part or len(t) > 40 else t.replace(" ", _TIE) for t, part in pairs))

    def wrapped(self, text: str, first: str = "", later: str = "") -> str:
        return textwrap.fill(
            text,
            self.width,
            initial_indent=first,
            subsequent_indent=later,
            break_on_hyphens=False,
            break_long_words=False,
        )

    def equation(self, equation: Equation) -> str:
        lines = self.member(_INDENT, equation.first)
        for position, (relation, member) in enumerate(equation.links):
            sign = "= constant +" if relation == "up to a constant" else relation
            lead = lines.pop() if position == 0 and len(lines) == 1 and len(lines[0]) < 40 else _INDENT + " "
            lines += self.member(f"{lead} {sign} ", member)
        if equation.condition is not sp.true:
            lines += self.member(f"{_INDENT}when ", equation.condition)
        for position, (symbol, value) in enumerate(equation.where):
            lines += self.member(f"{_INDENT}{'     ' if position else 'where'} {self.formula(symbol)} = ", value)
        return "\n".join(lines)

    def member(self, lead: str, member: Any) -> list[str]:
        if isinstance(member, sp.MatrixBase) and member.rows > 1:
            rows = [[self.formula(entry) for entry in row] for row in member.tolist()]
            aligned = _aligned(rows)
            if len(lead) + len(aligned[0]) + 4 > self.width:
                return [lead.rstrip(), *(self.wrapped(f"[{', '.join(r)}]", _INDENT * 2, _INDENT * 3) for r in rows)]
            return [f"{' ' * len(lead) if k else lead}[ {row} ]" for k, row in enumerate(aligned)]
        text = printable(member if isinstance(member, str) else self.formula(member))
        return self.wrapped(re.sub(r"(?<= [-+]) ", _TIE, text), lead, _INDENT * 3).split("\n")

    def table(self, table: Table) -> str:
        header, *rows = ([self.prose(cell) for cell in row] for row in (table.header, *table.rows))
        head, *body = _aligned([header, *rows])
        caption = [self.wrapped(self.prose(table.caption))] if table.caption else []
        if len(head) + 2 <= self.width:
            return "\n".join(
                [*caption, "  " + self.styled(head.rstrip(), "heading"), *("  " + r.rstrip() for r in body)]
            )
        # Too wide for columns: each row becomes a short list.
        lines = caption
        for first, *cells in rows:
            lines.append(self.wrapped(first, "  ", "  "))
            pairs = zip(header[1:], cells, strict=True)
            lines += [self.wrapped(f"{name}: {cell}", _INDENT + "  ", _INDENT * 2) for name, cell in pairs if cell]
        return "\n".join(lines)


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["   ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)) for row in rows]
