"""A `notation` statement: how to typeset a name. It is an expression, so it cannot carry markup."""

from __future__ import annotations

from typing import Any

import sympy as sp
from lark import Token

from hsym.language.expressions import Expressions, Scope
from hsym.language.syntax import Source, spelling

ACCENTS = ("hat", "bar", "tilde")


class _Notation(Expressions):
    def lookup(self, token: Token, indices: tuple[sp.Expr, ...], scope: Scope) -> sp.Expr:
        return sp.IndexedBase(spelling(token))[indices] if indices else sp.Symbol(spelling(token))

    def _call(self, node: Any, scope: Scope) -> sp.Expr:
        token, *arguments = node.children
        if token in ACCENTS and len(arguments) == 1:
            return sp.Function(str(token))(self.value(arguments[0], scope))
        return super()._call(node, scope)


def read_notation(source: Source, statement: Any) -> tuple[str, sp.Expr]:
    head, look = statement.children
    if head.data not in ("name", "element"):
        raise source.error(head, "a name is needed here", "For example: notation s2 = sigma[e]^2")
    return spelling(head.children[0]), _Notation(source).value(look, {})
