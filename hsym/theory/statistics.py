"""Names for the sums of the data: means, totals, centred sums of squares and products, and extremes.

A sum of squares is centred by  sum((a + b)^2) = sum((a - abar)^2) + n (abar + b)^2,  from the innermost loop
outwards, which gives the within and between sums of an analysis of variance.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, count

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.language.expressions import index_symbol
from hsym.model.functions import Extremum, MaxOver
from hsym.model.model import Loop, Model, name_of
from hsym.symbolic.abbreviations import written_out
from hsym.symbolic.algebra import expand, shortest
from hsym.symbolic.derivatives import derivative
from hsym.symbolic.signs import implies
from hsym.symbolic.sums import depends_on, free_names, loops_of, separated, substitute, total
from hsym.theory.results import Definition

_MOST_CENTRED = 4
_GROUP_TOTAL = "Ti"


class Glossary:
    """The names given so far for one model. A sum keeps its name from one result to the next."""

    def __init__(self, model: Model, unknowns: Sequence[sp.Expr], given: Sequence[Boolean]) -> None:
        self.model, self.given = model, tuple(given)
        self.definitions: dict[str, Definition] = {}
        self.facts: list[Boolean] = []
        """What the supports say of the statistics, such as 0 <= ybar <= 1."""
        self._data = set(model.symbols) - set(map(name_of, unknowns))
        self._letters = {loop.symbol.name for law in model.laws for loop in law.loops}
        self._taken = set(model.symbols) | self._letters
        self._symbols: dict[sp.Basic, sp.Expr] = {}
        self._centred: set[sp.Basic] = set()
        self._group_sizes: dict[str, sp.Expr] = {}
        self._spreads: set[str] = set()
        self._totals: set[str] = set()
        self._determinants: list[sp.Expr] = []

    def name(self, expr: sp.Basic, fully: bool = False) -> sp.Basic:
        """The expression in statistics. `fully` multiplies sums out to find them; otherwise they keep their form."""
        if not expr.has(sp.Sum, Extremum):
            return expr
        if isinstance(expr, Extremum) and self._is_data(expr):
            facts = {"positive": True} if expr.function.is_positive else {"real": True}
            return self.define(expr, "M" if isinstance(expr, MaxOver) else "L", **facts)
        if not isinstance(expr, sp.Sum) or any(loop.size.is_infinite for loop in loops_of(expr)):
            return expr.func(*(self.name(part, fully) for part in expr.args))
        term = self.name(expr.function, fully)
        for loop in reversed(loops_of(expr)):
            parts = separated(term, loop.symbol, fully=False).items()
            term = sp.Add(*(constant * self._summed(part, loop, fully) for part, constant in parts))
        return term

    def current(self, expr: sp.Expr) -> sp.Expr:
        """A total that was named before its terms were centred is put in the centred statistics, and so may cancel."""
        totals = (self.definitions[name] for name in sorted(free_names(expr) & self._totals))
        renamed = {symbol: self.name(value, fully=True) for symbol, value in totals}
        return substitute(expr, {symbol: value for symbol, value in renamed.items() if value != symbol})

    def where(self, *exprs: sp.Basic) -> tuple[Definition, ...]:
        """The definitions that these expressions need, each after those that it uses."""
        needed = set().union(*map(free_names, exprs))
        for name, definition in reversed(self.definitions.items()):
            needed |= free_names(definition.value) if name in needed else set()
        return tuple(definition for name, definition in self.definitions.items() if name in needed)

    def expand(self, expr: sp.Basic) -> sp.Basic:
        return written_out(expr, self.where(expr))

    def provisos(self, expr: sp.Expr, unknowns: Sequence[sp.Expr]) -> list[Boolean]:
        """Sums of squares, and determinants of them, are taken to be positive: these bear on the unknowns."""
        used = [self.definitions[name].symbol for name in sorted(free_names(expr) & self._spreads)]
        used = [x for x in used if x.is_Symbol and depends_on(derivative(expr, x), *unknowns)]
        minors = [minor for minor in self._determinants if free_names(minor) <= free_names(expr)]
        return [sp.Gt(x, 0, evaluate=False) for x in (*used, *(m for m in minors if depends_on(m, *used)))]

    def find_positivity_needs(self, formulas: Sequence[sp.Expr]) -> list[Boolean]:
        """Return that each sum of squares, or determinant of them, under a log or in a denominator is positive."""
        whole = sp.Tuple(*formulas)
        arguments = [log.args[0] for log in whole.atoms(sp.log)]
        arguments += [power.base for power in whole.atoms(sp.Pow) if power.exp.is_negative]
        bases = {factor.as_base_exp()[0] for argument in arguments for factor in sp.Mul.make_args(argument)}
        spreads = [x for x in bases if x.is_Symbol and x.name in self._spreads]
        minors = [minor for minor in self._determinants if {minor, -minor} & bases]
        return [sp.Gt(x, 0, evaluate=False) for x in (*spreads, *minors)]

    def sizes_implied(self, provisos: Sequence[Boolean]) -> list[Boolean]:
        """A centred sum of squares is positive only if it has more than one term."""
        spreads = (self.definitions[c.lhs.name].value for c in provisos if c.lhs.is_Symbol)
        squares = (each for value in spreads for each in value.atoms(sp.Sum) if each.function.as_base_exp()[0].is_Add)
        return [size > 1 for each in squares if (size := loops_of(each)[-1].size).is_Symbol]

    def define(self, value: sp.Expr, name: str, **assumptions: bool) -> sp.Expr:
        """The symbol for a value, with the value's free indices. A new one gets this name, or one like it."""
        indices, pattern = self.indices(value), self.pattern(value)
        if pattern not in self._symbols:
            name = next(each for each in _variants(name) if each not in self._taken)
            symbol = (sp.IndexedBase if indices else sp.Symbol)(name, **assumptions)
            self._symbols[pattern] = symbol
            self._taken.add(name)
            self.definitions[name] = Definition(symbol[indices] if indices else symbol, value)
            self._data |= {name} if self._is_data(value) else set()
        return self._symbols[pattern][indices] if indices else self._symbols[pattern]

    def reserve(self, name: str) -> str:
        """A name like this one for a definition that is kept elsewhere."""
        name = next(each for each in _variants(name) if each not in self.definitions)
        self._taken.add(name)
        return name

    def is_taken(self, name: str) -> bool:
        return name in self._taken

    def indices(self, value: sp.Expr) -> tuple[sp.Symbol, ...]:
        """The free indices, in the order in which they stand in the elements."""
        free = free_names(value) - set(self.model.symbols) - set(self.definitions)
        elements = sorted(value.atoms(sp.Indexed), key=lambda x: (-len(x.indices), name_of(x)))
        symbols = [s for x in elements for index in x.indices for s in _symbols_in(index)]
        symbols += [s for s in _symbols_in(value) if s.name in self._letters]
        return tuple(dict.fromkeys(s for s in symbols if s.name in free))

    def pattern(self, value: sp.Expr) -> sp.Basic:
        """What stays of a value when its indices, free or bound, are renamed."""
        bound = [loop.symbol for loop in loops_of(value)] if isinstance(value, sp.Sum | Extremum) else []
        return value.xreplace({s: index_symbol(f"#{k}") for k, s in enumerate([*self.indices(value), *bound])})

    def _is_data(self, expr: sp.Expr) -> bool:
        others = free_names(expr) - self._data
        return others.isdisjoint(self.model.symbols) and others <= {index.name for index in self.indices(expr)}

    def _summed(self, part: sp.Expr, loop: Loop, fully: bool) -> sp.Expr:
        if part == 1 or loop.size == 1:
            return total(part, [loop])
        if part.is_Pow and part.exp == 2 and (centred := self._centred_square(part.base, loop, fully)) is not None:
            return centred
        if self._is_data(part) and not (fully and part.is_Mul and any(factor.is_Add for factor in part.args)):
            return self._statistic(part, loop)
        pieces = separated(part, loop.symbol)
        if not fully and not (all(map(self._is_data, pieces)) and len(pieces) <= 2):
            return total(part, [loop])
        sums = ((c, self._statistic(p, loop) if self._is_data(p) else total(p, [loop])) for p, c in pieces.items())
        return sp.Add(*(constant * each for constant, each in sums))

    def _centred_square(self, base: sp.Expr, loop: Loop, fully: bool) -> sp.Expr | None:
        parts = separated(base, loop.symbol)
        shift = parts.pop(sp.S.One, None)
        if not all(map(self._is_data, parts)) or len(parts) > (_MOST_CENTRED if fully else 1):
            return None
        if shift is None and len(parts) == 1:
            return None
        if shift is not None:
            self._centred.update(map(self.pattern, parts))
        gram = sp.Matrix([[self._co_spread(a, b, loop, shift is not None) for b in parts] for a in parts])
        self._note_minors(gram)
        weights = sp.Matrix(list(parts.values()))
        mean = 0 if shift is None else shift + sp.Add(*(c * self._mean(a, loop) for a, c in parts.items()))
        return sp.Add(*gram.multiply_elementwise(weights * weights.T)) + loop.size * mean**2

    def _note_minors(self, gram: sp.Matrix) -> None:
        """A matrix of sums of squares and products is positive definite unless the data lie in a plane."""
        if gram.rows == 1 or gram.has(sp.Indexed):
            return
        if (whole := shortest(gram.det(method="berkowitz"))) not in self._determinants:
            self._determinants.append(whole)
            chosen = (list(rows) for k in range(2, gram.rows + 1) for rows in combinations(range(gram.rows), k))
            self.facts += [expand(gram[rows, rows].det(method="berkowitz")) > 0 for rows in chosen]

    def _statistic(self, part: sp.Expr, loop: Loop) -> sp.Expr:
        pair: tuple[sp.Expr, ...] = (
            (part.base, part.base) if part.is_Pow and part.exp == 2 else part.args if part.is_Mul else ()
        )
        if len(pair) == 2 and all(self.pattern(each) in self._centred for each in pair):
            a, b = pair
            return self._co_spread(a, b, loop) + loop.size * self._mean(a, loop) * self._mean(b, loop)
        if part == 1:
            return loop.size
        plain, whole = isinstance(part, sp.Indexed), sp.Sum(part, tuple(loop))
        in_groups, name = bool(self.indices(whole)), name_of(part) if plain else ""
        sizes = [item.name for item in self.model.fixed if item.role == "size"]
        averaged = name in self.model.symbols and name not in sizes and not (in_groups and part.is_integer)
        if averaged or self.pattern(part) in self._centred:
            return loop.size * self._mean(part, loop)
        if name in self._spreads:
            return self._spread(sp.Sum(self._unfolded(part), tuple(loop)), "SW")
        if name.startswith(_GROUP_TOTAL) and name in self.definitions:
            whole = sp.Sum(self._unfolded(part), tuple(loop))
        stem = name.upper() if name in self.model.symbols else _GROUP_TOTAL if in_groups else "T"
        stem = "N" if name in sizes else stem
        symbol = self.define(whole, stem, **self._signs(part, loop))
        self._totals.add(name_of(symbol))
        return self._bounded(symbol, part, lambda end: total(end, [loop]))

    def _unfolded(self, symbol: sp.Expr) -> sp.Expr:
        return substitute(symbol, dict([self.definitions[name_of(symbol)]]))

    def _mean(self, part: sp.Expr, loop: Loop) -> sp.Expr:
        value = sp.Sum(part, tuple(loop)) / loop.size
        facts = {fact: True for fact in self._signs(part, loop) if fact != "integer"}
        is_mean = isinstance(part, sp.Indexed) and name_of(part) in self._group_sizes
        suffix = "bar" if not self.indices(value) else "group" if is_mean else "mean"
        symbol = self.define(value, _stem(part) + suffix, **facts)
        if self.indices(value) and self.pattern(part) in self._centred:
            self._centred.add(self.pattern(symbol))
            self._group_sizes[name_of(symbol)] = loop.size
        return self._bounded(symbol, part, lambda end: total(end, [loop]) / loop.size)

    def _co_spread(self, a: sp.Expr, b: sp.Expr, loop: Loop, centred: bool = True) -> sp.Expr:
        a, b = sorted((a, b), key=lambda part: (_stem(part), part.sort_key()))
        if not centred:
            raw = self._statistic(a * b, loop) if a != b or self.pattern(a) in self._centred else None
            return self._spread(sp.Sum(a**2, tuple(loop)), f"T{_stem(a) * 2}") if raw is None else raw
        value = sp.Sum((a - self._mean(a, loop)) * (b - self._mean(b, loop)), tuple(loop))
        if a != b:
            return self.define(value, f"S{_stem(a)}{_stem(b)}", real=True)
        weight = self._group_sizes.get(name_of(a)) if isinstance(a, sp.Indexed) else None
        if weight is not None and not depends_on(weight, loop.symbol):
            return self._spread(weight * value, "SB") / weight
        alone = len({_stem(each) for each in self._centred}) == 1
        return self._spread(value, "SS" if alone else f"S{_stem(a) * 2}")

    def _spread(self, value: sp.Expr, name: str) -> sp.Expr:
        """One group's may well be zero."""
        in_groups = bool(self.indices(value))
        symbol = self.define(value, name + "i" * in_groups, **{"nonnegative" if in_groups else "positive": True})
        self._spreads.add(name_of(symbol))
        return symbol

    def _signs(self, part: sp.Expr, loop: Loop) -> dict[str, bool]:
        positive = loop.size.is_positive and implies(self.given, part > 0)
        sign = "positive" if positive else "nonnegative" if implies(self.given, part >= 0) else "real"
        return {sign: True, **({"integer": True} if part.is_integer else {})}

    def _bounded(self, symbol: sp.Expr, part: sp.Expr, reduced: Callable[[sp.Expr], sp.Expr]) -> sp.Expr:
        """The symbol, having noted the bounds that it takes from its terms' support."""
        for law in self.model.observed:
            for x, bounds in zip(law.variables, law.bounds, strict=True):
                for side, end in zip((1, -1), bounds, strict=True):
                    if x == part and end.is_finite and end != 0 and self._is_data(end):
                        gap = side * (symbol - self.name(reduced(end)))
                        fact = gap >= 0 if law.discrete else gap > 0
                        self.facts += [fact] * (fact not in self.facts)
        return symbol


def _stem(part: sp.Expr) -> str:
    if isinstance(part, sp.Indexed):
        return name_of(part).rstrip("_").removesuffix("mean").removesuffix("group") or "z"
    return f"log{_stem(part.args[0])}" if isinstance(part, sp.log) else "z"


def _variants(name: str) -> Iterator[str]:
    yield name
    for k in count(1):
        yield f"{name}{k}" if name[0].isupper() or len(name) == 1 else name + "_" * k


def _symbols_in(expr: sp.Basic) -> list[sp.Symbol]:
    return sorted(expr.atoms(sp.Symbol), key=str)
