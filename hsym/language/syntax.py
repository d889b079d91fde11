"""Text to a syntax tree, with syntax errors put in plain words."""

from __future__ import annotations

import re
import unicodedata
from dataclasses import dataclass
from functools import cache

from lark import Lark, Token, Tree, UnexpectedInput, UnexpectedToken

from hsym.errors import ModelError, Place, did_you_mean
from hsym.language import limits

# Each swap keeps the length, so that places still point into the text as it was typed.
_LOOKALIKES = str.maketrans("−–—×·⋅∗÷∕∼˜\ufeff\u200b\r", "---****//~~   ")
_COMMENT = re.compile(r"#[^\n]*")
_BRACKET_OR_BREAK = re.compile(r"[()\[\]\n]")
_STATEMENTS = ("parameter", "known", "latent", "observed", "scale", "let", "notation")


@dataclass(frozen=True)
class Source:
    text: str
    name: str | None = None

    def place(self, node: Tree | Token) -> Place:
        span = node if isinstance(node, Token) else node.meta
        return Place(self.text, span.start_pos or 0, span.end_pos or 0, self.name)

    def error(self, node: Tree | Token, cause: str, fix: str | None = None) -> ModelError:
        return ModelError(cause, self.place(node), fix)

    def error_at(self, position: int, cause: str, fix: str | None = None) -> ModelError:
        return ModelError(cause, Place(self.text, position, position + 1, self.name), fix)


def spelling(token: Token) -> str:
    """A name in its plain form: 𝜆 is λ, and β₀ is β0."""
    return unicodedata.normalize("NFKC", str(token))


@cache
def _parser() -> Lark:
    return Lark.open("grammar.lark", __file__, parser="lalr", start=["model", "formula"], propagate_positions=True)


def syntax_tree(source: Source, start: str = "model") -> Tree:
    if len(source.text) > limits.TEXT_LENGTH:
        raise ModelError(f"{source.name or 'the model'} is longer than the limit of {limits.TEXT_LENGTH:,} characters")
    text = _COMMENT.sub(lambda comment: " " * len(comment[0]), source.text).translate(_LOOKALIKES)
    text = _join_bracketed_lines(text, source)
    try:
        return _shallow(_parser().parse(text, start), source)
    except UnexpectedInput as error:
        at_end = isinstance(error, UnexpectedToken) and error.token.type == "$END"
        position = len(text.rstrip()) if at_end else error.pos_in_stream or 0
        expected = error.expected if isinstance(error, UnexpectedToken) else getattr(error, "allowed", None)
        raise source.error_at(position, *_explain(text, position, expected or set())) from None


def _shallow(tree: Tree, source: Source) -> Tree:
    """Signs and powers nest without brackets, and what walks the tree is recursive."""
    level = [tree]
    for _ in range(2 * limits.NESTING):
        level = [child for node in level for child in node.children if isinstance(child, Tree)]
        if not level:
            return tree
    raise source.error(level[0], f"the expression is nested deeper than the limit of {limits.NESTING}")


def _join_bracketed_lines(text: str, source: Source) -> str:
    characters, opened = list(text), []
    for mark in _BRACKET_OR_BREAK.finditer(text):
        if mark[0] in "([":
            opened.append(mark.start())
            if len(opened) > limits.NESTING:
                raise source.error_at(mark.start(), f"brackets are nested deeper than the limit of {limits.NESTING}")
        elif mark[0] == "\n":
            characters[mark.start()] = " " if opened else "\n"
        elif opened:
            opened.pop()
        else:
            raise source.error_at(mark.start(), "this bracket closes nothing", "Remove it, or open one before it.")
    if opened:
        raise source.error_at(opened[-1], "this bracket is never closed", "Add the closing bracket.")
    return "".join(characters)


def _explain(text: str, position: int, expected: set[str]) -> tuple[str, str | None]:
    """The cause of a syntax error and its likely fix."""
    match = re.match(r"[\w.]+|[^;\n]", text[position:])
    if match is None:
        return "the statement ends too early", 'A law needs "~" and a family.' if "TILDE" in expected else None
    found = match[0]
    if "ROLE" in expected:
        fix = did_you_mean(found, _STATEMENTS) if len(found) > 2 else None
        return f"a statement cannot begin with {found!r}", fix or f"Begin it with one of: {', '.join(_STATEMENTS)}."
    if "TILDE" in expected and found == "=":
        return 'a law is given with "~", not "="', "For example: latent u ~ Normal(mean=0, sd=1)"
    if found == "=":
        return '"=" cannot stand here', 'Write "==" to compare, or begin a definition with "let".'
    if "TIMES" in expected and (found[0].isalnum() or found == "("):
        keyword = did_you_mean(found, ["for", "censored", *_STATEMENTS]) if len(found) > 3 else None
        return f"an operator is missing before {found!r}", keyword or 'Write products with "*", as in 2*u.'
    if found == "|":
        return '"|" cannot stand here', "Write abs(x) for |x|. A law names its parents in its arguments."
    return f"{found!r} cannot stand here", None
