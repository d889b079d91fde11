"""A script that compiles the Typst source on standard input to a PDF on standard output, with bundled fonts only.

It runs in its own process because Typst starts a thread pool, and a process forked after that deadlocks in Typst.
Typst draws a character that no font has as an empty box, and reports it only under PDF/A. Such characters are
therefore found with a PDF/A probe document, and are printed as their code points.
"""

from __future__ import annotations

import re
import sys

import typst


def _has_glyphs(characters: list[str]) -> bool:
    boxes = " ".join(f'#box("\\u{{{ord(character):x}}}")' for character in characters)
    source = f"#set document(date: datetime(year: 2000, month: 1, day: 1))\n{boxes}"
    try:
        typst.compile(source.encode(), ignore_system_fonts=True, pdf_standards="a-2b")
    except typst.TypstError as error:
        if "PDF/A" in str(error):
            return False
        raise
    return True


def find_missing_glyphs(characters: list[str]) -> list[str]:
    """Return those of `characters` that no bundled font has, by bisection."""
    if not characters or _has_glyphs(characters):
        return []
    if len(characters) == 1:
        return characters
    middle = len(characters) // 2
    return find_missing_glyphs(characters[:middle]) + find_missing_glyphs(characters[middle:])


def compile_pdf(source: str) -> bytes:
    """Return the PDF of `source`. Raise RuntimeError if Typst warns about a font or glyph."""
    missing = find_missing_glyphs(sorted(character for character in set(source) if not character.isascii()))
    rules = "".join(f'#show "\\u{{{ord(character):x}}}": "<U+{ord(character):04X}>"\n' for character in missing)
    pdf, warnings = typst.compile_with_warnings((rules + source).encode(), ignore_system_fonts=True)
    for warning in warnings:
        if re.search("font|glyph", warning.message):
            raise RuntimeError(warning.message)
    return bytes(pdf or b"")


if __name__ == "__main__":
    sys.stdout.buffer.write(compile_pdf(sys.stdin.buffer.read().decode()))
