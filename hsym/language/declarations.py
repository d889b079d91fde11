"""The fixed quantities: declared, implied by a loop, or left undeclared; and the bounds on each."""

from __future__ import annotations

from collections import defaultdict
from functools import reduce
from typing import Any

import sympy as sp
from lark import Tree
from sympy.logic.boolalg import Boolean

from hsym.language.expressions import index_symbol, items
from hsym.language.laws import family_arguments, find_family
from hsym.language.names import Entry, Names, index_names, mentions
from hsym.language.syntax import spelling
from hsym.model.families import Slot
from hsym.model.model import Bounds, Fixed, all_of, names_in

_FIXED_ROLES = ("parameter", "known", "size")


class Declarations:
    def __init__(self, names: Names, statements: list[Any]) -> None:
        self.names, self.source, self.statements = names, names.source, statements
        self.declared: dict[str, list[Tree]] = defaultdict(list)
        self.slots: dict[str, list[Slot]] = defaultdict(list)
        """The family arguments that a name fills by itself."""

    def read(self) -> tuple[Fixed, ...]:
        """Enter the fixed quantities in the table of names, with the signs that their bounds imply."""
        declarations = [statement for statement in self.statements if statement.data == "declaration"]
        for keyword, *members in (statement.children for statement in declarations):
            for member in members:
                self._declare(member, "known" if keyword.lower() == "known" else "parameter")
        closed = any(entry.role == "parameter" for entry in self.names.entries.values())
        self._find_sizes()
        self._find_family_arguments(closed)
        if not closed:
            self._find_undeclared_parameters()
        entries = sorted(self.names.entries.values(), key=lambda entry: entry.token.start_pos or 0)
        entries = [entry for entry in entries if entry.role in _FIXED_ROLES]
        drafts = [self._fixed(entry) for entry in entries]
        for entry, draft in zip(entries, drafts, strict=True):
            entry.assumptions |= _sign(draft)
        return tuple(map(self._with_signs, drafts))

    def _with_signs(self, draft: Fixed) -> Fixed:
        signed = self.names.with_signs
        conditions, assumed = (tuple(map(signed, row)) for row in (draft.conditions, draft.assumed))
        return Fixed(signed(draft.symbol), draft.role, Bounds(*map(signed, draft.bounds)), conditions, assumed)

    def _declare(self, member: Any, role: str) -> None:
        head = member.children[0]
        sides = head.children[::2] if head.data == "comparison" else []
        # In "a < r < b" the middle is meant; otherwise the first name that is new.
        candidates = [n for n in [*sides[1:-1], *mentions(head)] if n.data in ("name", "element")]
        candidates = [node for node in candidates if not self.names.is_builtin(node.children[0])] or candidates
        if not candidates:
            raise self.source.error(member, "this declares no name")
        indices = {index for node in candidates for index in node.children[1:]}
        new = [node for node in candidates if not self.names.find(node.children[0]) and node not in indices]
        node = (new or candidates)[0]
        entry = self.names.find(node.children[0])
        if new or entry is None or entry.role != role or member.children == [node]:
            entry = self.names.declare(node, role)
        if role == "parameter" and entry.indices:
            raise self.source.error(node, "a parameter has no index", "Name each one, or make it latent or known.")
        if member.children != [node]:
            self.declared[entry.name].append(member)

    def _find_sizes(self) -> None:
        for statement in self.statements:
            bound = {spelling(loop.children[0]) for loop in statement.find_data("loop")}
            if statement.data == "let":
                bound |= {spelling(node.children[0]) for node in list(mentions(statement.children[0]))[1:]}
            in_loops = {spelling(node.children[0]) for loop in statement.find_data("loop") for node in mentions(loop)}
            for node in (node for span in statement.find_data("range") for node in mentions(span)):
                if spelling(node.children[0]) not in bound and not self.names.is_builtin(node.children[0]):
                    # An indexed end of a count's support is a column of the data, and may be 0.
                    role = "known" if node.data == "element" and spelling(node.children[0]) not in in_loops else "size"
                    entry = self.names.find(node.children[0]) or self.names.declare(node, role)
                    if entry.role == "parameter":
                        raise self.source.error(node, f"{entry.name} is a size, so it cannot be a parameter")
                    if entry.role == role == "known":
                        entry.assumptions |= {"integer": True}
                    elif entry.role in _FIXED_ROLES:
                        entry.role, entry.assumptions = "size", {"integer": True, "positive": True}

    def _find_family_arguments(self, closed: bool) -> None:
        for statement in self.statements:
            family = find_family(self.source, statement.children[2]) if statement.data == "law" else None
            arguments = family_arguments(self.source, family, statement.children[2]) if family else []
            for slot, node in ((slot, node) for slot, _, argument in arguments for node in items(argument)):
                if node.data not in ("name", "element") or self.names.is_builtin(node.children[0]):
                    continue
                entry = self.names.find(node.children[0])
                if slot.whole and entry is None and not closed:
                    entry = self.names.declare(node, "known")
                if slot.whole and entry and entry.role in _FIXED_ROLES:
                    entry.assumptions |= {"integer": True}
                self.slots[entry.name if entry else spelling(node.children[0])].append(slot)

    def _find_undeclared_parameters(self) -> None:
        for statement in (statement for statement in self.statements if statement.data != "notation"):
            bound = index_names(statement)
            powers_of_e = {"e" for power in statement.find_data("power") if power.children[0].children == ["e"]}
            for node in mentions(statement):
                token = node.children[0]
                taken = spelling(token) in bound | powers_of_e or self.names.find(token) or self.names.is_builtin(token)
                if node.data == "name" and not taken:
                    self.names.declare(node, "parameter")

    def _fixed(self, entry: Entry) -> Fixed:
        symbol = entry.symbol()
        conditions = [part for member in self.declared[entry.name] for part in self._conditions(member, entry)]
        bounds = _tightest(symbol, [*conditions, *([sp.Gt(symbol, 0, evaluate=False)] * (entry.role == "size"))])
        assumed: list[Boolean] = []
        for slot in self.slots[entry.name] if entry.role != "size" else ():
            for need in sp.And.make_args(slot.bounds.condition(symbol, closed=slot.whole)):
                if need is not sp.true and need not in conditions and not _within(bounds, need):
                    assumed.append(need)
                    bounds = _tightest(symbol, conditions + assumed)
        assumed = list(dict.fromkeys(assumed))
        if (bounds.high - bounds.low).is_extended_nonpositive or sp.false in conditions:
            need = f" A family needs {' and '.join(map(str, assumed))}." if assumed else ""
            raise self.source.error(entry.token, f"no value of {entry.name} is inside its bounds", need.strip() or None)
        role: Any = entry.role
        return Fixed(symbol, role, bounds, tuple(conditions), tuple(assumed))

    def _conditions(self, member: Any, entry: Entry) -> list[Boolean]:
        scope = {letter: index_symbol(letter) for letter in entry.indices}
        head, *interval = member.children
        if interval:
            value = self.names.value(head, scope)
            low, high = self.names.interval(interval[0], scope)
            opening, *_, closing = interval[0].children
            sides = [
                Bounds(low=low).condition(value, opening == "["),
                Bounds(high=high).condition(value, closing == "]"),
            ]
            condition = all_of(sides)
        else:
            condition = self.names.condition(head, scope)
        for name in names_in(condition) - set(scope):
            if self.names.entries[name].role not in _FIXED_ROLES:
                raise self.source.error(member, f"a bound cannot use {name}, which is random")
        parts = (part for part in sp.And.make_args(condition) if part is not sp.true)
        symbol = entry.symbol()
        return [part.reversed if part.is_Relational and part.rhs == symbol else part for part in parts]


def _tightest(symbol: sp.Expr, conditions: list[Boolean]) -> Bounds:
    simple = [c for c in conditions if c.is_Relational and c.lhs == symbol and not c.rhs.has(symbol)]
    lows, highs = ([c.rhs for c in simple if c.rel_op[0] == side] for side in "><")
    return Bounds(reduce(sp.Max, lows or [-sp.oo]), reduce(sp.Min, highs or [sp.oo]))


def _within(bounds: Bounds, need: Boolean) -> bool:
    """Whether the bounds lie strictly inside what is needed."""
    margin = bounds.low - need.rhs if need.rel_op[0] == ">" else need.rhs - bounds.high
    return bool(margin.is_extended_positive)


def _sign(fixed: Fixed) -> dict[str, bool]:
    stated = {(c.rel_op, c.rhs) for c in fixed.conditions + fixed.assumed if c.is_Relational and c.lhs == fixed.symbol}
    low, high = fixed.bounds
    if low.is_positive or (">", 0) in stated:
        return {"positive": True}
    if high.is_negative or ("<", 0) in stated:
        return {"negative": True}
    return {"nonnegative": True} if low.is_nonnegative else {}
