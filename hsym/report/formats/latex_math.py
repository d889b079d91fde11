"""Boxes and text as LaTeX. The output is ASCII, and no character of a name or a sentence can become a command."""

from __future__ import annotations

import unicodedata
from itertools import pairwise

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
)
from hsym.report.typeset.names import LETTERS


def _commands(characters: str, names: str) -> dict[str, str]:
    return {character: f"\\{name}" for character, name in zip(characters, names.split(), strict=True)}


_MATH = {letter: f"\\{name}" for name, letter in LETTERS.items()} | {"ε": r"\varepsilon", "−": "-", "∗": "*"}
_MATH |= _commands("≠≤≥≈≡∝∼→←↓↑∈∣", "neq leq geq approx equiv propto sim to leftarrow downarrow uparrow in mid")
_MATH |= _commands("∑∏∫∂∞×⋅·±⊤⊗√", "sum prod int partial infty times cdot cdot pm top otimes surd")
_MATH |= _commands(
    "…⋯⋮⋱⌊⌋{}\u2009\u2003ϵϑς", "ldots cdots vdots ddots lfloor rfloor { } , quad epsilon vartheta varsigma"
)
_MATH |= {prime: r"\prime" * count for count, prime in enumerate("′″‴", 1)}
_TEXT = {character: f"\\{character}" for character in "#$%&_{}"} | {"–": "--", "—": "---", "\u00a0": "~"}
_TEXT |= {"\u200b": r"\allowbreak{}"}
_TEXT |= {"‘": "`", "’": "'", "“": "``", "”": "''", "[": "{[}", "]": "{]}", "*": "{*}", "½": r"\ensuremath{\tfrac12}"}
_TEXT |= {
    character: f"{command}{{}}"
    for character, command in _commands(
        '\\^~<>|"`ßøØæÆłŁ§',
        "textbackslash textasciicircum textasciitilde textless textgreater textbar textquotedbl "
        "textasciigrave ss o O ae AE l L S",
    ).items()
}
_TEXT |= {prime: rf"\ensuremath{{^{{{_MATH[prime]}}}}}" for prime in "′″‴"}
_DIACRITICS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030c\u0327", "`'^~=u.\"rvc", strict=True)
)
_NAMED_FUNCTIONS = {"log", "exp", "sin", "cos", "tan", "sinh", "cosh", "tanh", "max", "min"}


def latex_text(text: str) -> str:
    """Hyphens and commas in a row are kept from joining into dashes and quotation marks."""
    characters = unicodedata.normalize("NFC", text) + " "
    return "".join(_character(c) + "{}" * (c == following and c in "-,") for c, following in pairwise(characters))


def _character(character: str) -> str:
    if character in _TEXT:
        return _TEXT[character]
    if character.isspace():
        return " "
    if " " < character <= "~":
        return character
    if character in _MATH:
        return rf"\ensuremath{{{_MATH[character]}}}"
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and len(marks) == 1 and marks[0] in _DIACRITICS:
        return rf"\{_DIACRITICS[marks[0]]}{{{letter}}}"
    script = {"<super>": "textsuperscript", "<sub>": "textsubscript"}.get(unicodedata.decomposition(letter)[:-5])
    if script:
        return rf"\{script}{{{latex_text(unicodedata.normalize('NFKC', letter))}}}"
    # pdflatex has no font for it, so the reader gets its code point.
    return f"{{[}}U+{ord(character):04X}{{]}}"


def latex_math(box: Box) -> str:
    match box:
        case Glyph():
            return _glyph(box)
        case Row(items):
            return " ".join(map(latex_math, items))
        case Fraction(above, below):
            return rf"\frac{{{latex_math(above)}}}{{{latex_math(below)}}}"
        case Scripts(base, below, above):
            scripts = "".join(f"{mark}{{{latex_math(s)}}}" for mark, s in (("_", below), ("^", above)) if s)
            return (f"{{{latex_math(base)}}}" if isinstance(base, Scripts) else latex_math(base)) + scripts
        case Fenced(opening, body, closing):
            left, right = (_MATH.get(bracket, bracket) for bracket in (opening, closing))
            if is_tall(body):
                return rf"\left{left} {latex_math(body)} \right{right or '.'}"
            return (
                rf"\lvert {latex_math(body)} \rvert"
                if left == "|"
                else f"{left}{_after(left)}{latex_math(body)}{right}"
            )
        case Bracket(text, opens, tall):
            return rf"\{'bigg' if tall else 'big'}{'l' if opens else 'r'}{_MATH.get(text, text)}"
        case Root(body):
            return rf"\sqrt{{{latex_math(body)}}}"
        case Accent(mark, body):
            wide = {"bar": "overline"}.get(mark, f"wide{mark}")
            return rf"\{mark if is_kind(body, 'letter') else wide}{{{latex_math(body)}}}"
    return _grid(box)


def _after(command: str) -> str:
    return " " * command[-1].isalpha()


def _glyph(glyph: Glyph) -> str:
    text, kind = glyph.text, glyph.kind
    if kind == "text":
        return rf"\text{{{latex_text(text)}}}" if text else "{}"
    if text in _MATH:
        return _MATH[text]
    if text in _NAMED_FUNCTIONS and kind == "function":
        return f"\\{text}"
    if text.isascii() and text.isalnum() and text[0].isalpha() and kind != "letter":
        return rf"\{'operatorname' if kind == 'function' else 'mathrm'}{{{text}}}"
    plain = text.isascii() and (text.replace(".", "").isalnum() or text in "+=<>/,;!.")
    return text if plain else rf"\text{{{latex_text(text)}}}"


def _grid(grid: Grid) -> str:
    tall = any(is_tall(cell) for cells in grid.rows for cell in cells)
    columns = "".join("|" * (k in grid.rules) + "cl"[grid.style == "cases"] for k in range(len(grid.rows[0])))
    style, gap = (r"\displaystyle ", "[2.2ex]") if tall else ("", "[0.2ex]")
    strut = rf"\rule{{0pt}}{{{4.4 if tall else 2.6}ex}}"
    first, *others = (" & ".join(style + latex_math(cell) for cell in cells) for cells in grid.rows)
    lines = (rf" \\{gap} " + rf"\hline {strut} " * (k in grid.rules) + line for k, line in enumerate(others, 1))
    return rf"\begin{{array}}{{@{{}}{columns}@{{}}}} {first}{''.join(lines)} \end{{array}}"
