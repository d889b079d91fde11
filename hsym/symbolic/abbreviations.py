"""Short names for long parts of a result."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import chain, count

import sympy as sp

from hsym.model.model import name_of
from hsym.symbolic.algebra import size
from hsym.symbolic.sums import depends_on, fresh_index, substitute

_LONGEST_UNNAMED = 12


class Abbreviations:
    """A "where" list in the making. A definition may use earlier ones."""

    def __init__(self, taken: Iterable[str], definitions: Sequence[tuple[sp.Expr, sp.Expr]] = ()) -> None:
        self._taken = {*taken, *(name_of(symbol) for symbol, _ in definitions)}
        self.definitions = list(definitions)

    def symbol(self, name: str, indices: Sequence[sp.Expr] = ()) -> sp.Expr:
        variants = (f"{name}{'_' * name[-1].isdigit()}{k}" for k in count(1))
        name = next(each for each in chain([name], variants) if each not in self._taken)
        self._taken.add(name)
        return sp.IndexedBase(name, real=True)[tuple(indices)] if indices else sp.Symbol(name, real=True)

    def index(self, like: sp.Symbol, *avoid: sp.Basic) -> sp.Symbol:
        """A new index, which is no name that is taken either."""
        return fresh_index(like, *avoid, *map(sp.Symbol, self._taken))

    def name(self, name: str, value: sp.Expr, indices: Sequence[sp.Expr] = ()) -> sp.Expr:
        symbol = self.symbol(name, [index for index in indices if depends_on(value, index)])
        self.definitions.append((symbol, value))
        return symbol

    def name_if_long(self, name: str, value: sp.Expr, indices: Sequence[sp.Expr] = ()) -> sp.Expr:
        if size(value) <= _LONGEST_UNNAMED and not value.has(sp.Sum):
            return value
        earlier = (symbol for symbol, each in self.definitions if each == value)
        return next(earlier, None) or self.name(name, value, indices)


def written_out(expr: sp.Expr, definitions: Sequence[tuple[sp.Expr, sp.Expr]]) -> sp.Expr:
    for symbol, value in reversed(definitions):
        expr = substitute(expr, {symbol: value})
    return expr
