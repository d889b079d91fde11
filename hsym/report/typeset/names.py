"""How a name is written: sigma2 is σ², beta0 is β₀, ybar is ȳ, and a word is upright."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import replace

from hsym.language.notation import ACCENTS
from hsym.report.typeset.boxes import COMMA, Accent, Box, Glyph, Scripts, number, row, separated

_SMALL = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi chi psi"
_CAPITAL = "Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
LETTERS = dict(
    zip(f"{_SMALL} omega {_CAPITAL} ell varphi".split(), "αβγδεζηθικλμνξπρστυϕχψωΓΔΘΛΞΠΣΥΦΨΩℓφ", strict=True)
)
_VARIANCES = "στωχs"
_OPERATORS = ("E", "Var", "Cov", "Pr")
_MARKS = {mark: mark for mark in ACCENTS} | {"mean": "bar"}
_LETTER, _MARK = r"[^\W\d_]", rf"(?:_?({'|'.join(_MARKS)}))?"
_NAME = re.compile(rf"({_LETTER}+?){_MARK}(\d*)(?:(?<=\d)({_LETTER}))?{_MARK}((?:_[^\W_]+)*?){_MARK}([′″‴]|_{{0,3}})")


def name_box(name: str, others: Collection[str] = ()) -> Box:
    """The other names decide whether sigma2 is a square, or the second of sigma1, sigma2."""
    match = _NAME.fullmatch(name)
    if match is None:
        return Glyph(name, "upright")
    stem, early_accent, digits, letter, late_accent, tail, last_accent, primes = match.groups()
    primes = "′″‴"[len(primes) - 1] if "_" in primes else primes
    squared = digits == "2" and LETTERS.get(stem, stem) in _VARIANCES and not {stem, f"{stem}1"} & set(others)
    below = [part for part in ("" if squared else digits, letter, *tail.split("_")) if part]
    box = accented(_word(stem), *(_MARKS[mark] for mark in (early_accent, late_accent, last_accent) if mark))
    box = subscripted(box, separated(name_box(part) for part in below))
    if squared or primes:
        return raised(box, number(2) if squared else Glyph(primes, "sign"))
    return box


def _word(word: str) -> Box:
    if word in _OPERATORS:
        return Glyph(word, "function")
    word = LETTERS.get(word, word)
    if re.fullmatch("S[a-z]{2}", word):
        return Scripts(_word("S"), row(*map(_word, word[1:])))
    if word.startswith("log") and len(LETTERS.get(word[3:], word[3:])) == 1:
        return row(Glyph("log", "function"), _word(word[3:]))
    return Glyph(word, "letter" if len(word) == 1 and word not in "ΓΔΘΛΞΠΣΥΦΨΩ" else "upright")


def accented(box: Box, *marks: str) -> Box:
    """An accent sits on the letter, not on its scripts."""
    for mark in marks:
        box = replace(box, base=accented(box.base, mark)) if isinstance(box, Scripts) else Accent(mark, box)
    return box


def subscripted(box: Box, below: Box) -> Box:
    if not below:
        return box
    if not isinstance(box, Scripts):
        return Scripts(box, below)
    return replace(box, below=row(box.below, COMMA, below) if box.below else below)


def raised(box: Box, above: Box) -> Box:
    if not above:
        return box
    return replace(box, above=above) if isinstance(box, Scripts) and not box.above else Scripts(box, above=above)
