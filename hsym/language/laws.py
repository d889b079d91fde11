"""A `~` statement to a Law."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import Any

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.errors import did_you_mean
from hsym.language import limits
from hsym.language.expressions import items
from hsym.language.names import Names
from hsym.language.printer import to_text
from hsym.language.syntax import Source, spelling
from hsym.model.families import FAMILIES, Family, Slot
from hsym.model.functions import Phi, expit
from hsym.model.model import Bounds, Censoring, Law, Loop, indices_of, references

_TYPED = ("density", "kernel")
_BY_LOWER_CASE = {name.lower(): family for name, family in FAMILIES.items()}


def find_family(source: Source, call: Any) -> Family | None:
    """None for a typed-out density or kernel."""
    token = call.children[0]
    if call.data == "call" and (token.lower() in _TYPED or token.lower() in _BY_LOWER_CASE):
        return _BY_LOWER_CASE.get(token.lower())
    fix = did_you_mean(token, [*FAMILIES, *_TYPED]) or '"hsym families" lists them.'
    raise source.error(token, f"there is no family {token}", fix)


def family_arguments(source: Source, family: Family, call: Any) -> list[tuple[Slot, str, Any]]:
    """For each slot in order: the keyword that fills it, and the argument."""
    given: dict[Slot, tuple[str, Any]] = {}
    slots = {keyword: slot for slot in family.slots for keyword in slot.keywords}
    for position, argument in enumerate(call.children[1:]):
        if argument.data == "keyword":
            keyword, value = argument.children[0].lower(), argument.children[1]
        elif position < len(family.slots) and not family.slots[position].alternatives:
            keyword, value = family.slots[position].keyword, argument
        else:
            raise source.error(call, f"{family.name} needs keywords here", _readings(source, family, call))
        if keyword not in slots:
            fix = f"{did_you_mean(keyword, slots) or ''} It is {family}.".strip()
            raise source.error(argument.children[0], f"{family.name} has no keyword {keyword}", fix)
        if slots[keyword] in given:
            raise source.error(argument, f"{keyword} repeats {given[slots[keyword]][0]}", f"It is {family}.")
        given[slots[keyword]] = keyword, value
    for slot in family.slots:
        if slot not in given:
            raise source.error(call, f"{family.name} needs {' or '.join(slot.keywords)}", f"It is {family}.")
    return [(slot, *given[slot]) for slot in family.slots]


def _readings(source: Source, family: Family, call: Any) -> str:
    arguments = [node.children[1] if node.data == "keyword" else node for node in call.children[1:]]
    if len(arguments) != len(family.slots):
        return f"It is {family}."
    typed = [source.place(argument).content for argument in arguments]
    choices = product(*(slot.keywords for slot in family.slots))
    readings = (", ".join(f"{k}={value}" for k, value in zip(choice, typed, strict=True)) for choice in choices)
    return f"Conventions differ. Write {' or '.join(f'{family.name}({reading})' for reading in readings)}."


class LawReader:
    """Reads one statement. Make a new reader once the symbols have changed."""

    def __init__(self, names: Names, statement: Any) -> None:
        self.names, self.source, self.statement = names, names.source, statement
        self.role, self.head, self.call, support, self.censoring, loops = statement.children
        self.stated_support = support.children[0] if support.children else None
        self.family = find_family(self.source, self.call)
        self.scope: dict[str, sp.Expr] = {}
        self.loops: list[Loop] = []
        for node in loops.children:
            if spelling(node.children[0]) in self.scope or spelling(node.children[0]) in names.entries:
                raise self.source.error(node.children[0], "this name is already in use", "Choose another index.")
            self.loops.append(names.loop(node, self.scope))
            if self.loops[-1].size.is_infinite:
                raise self.source.error(node, "a loop must be finite")
            self.scope[spelling(node.children[0])] = self.loops[-1].symbol

    @cached_property
    def variables(self) -> list[sp.Expr]:
        """As written, with a coordinate that the others determine."""
        nodes = items(self.head)
        if len(nodes) > limits.DIMENSION:
            raise self.source.error(self.head, f"a law has at most {limits.DIMENSION} coordinates")
        if self.family and self.family.is_vector != (len(nodes) > 1):
            need = "several variables, as in (a, b)" if self.family.is_vector else "one variable"
            raise self.source.error(self.head, f"{self.family.name} is a law for {need}")
        return [self._element(node) for node in nodes]

    def _element(self, node: Any) -> sp.Expr:
        indices = [self.names.value(index, self.scope) for index in node.children[1:]]
        running = [index for index in indices if index.free_symbols & set(self.scope.values())]
        if running != [loop.symbol for loop in self.loops] or not all(index.is_integer for index in indices):
            fix = "Write the loop indices in order, as in y[i, j] … for i in 1..q, j in 1..m."
            raise self.source.error(node, "the indices do not match the loops", fix)
        return self.names.entries[spelling(node.children[0])].symbol(indices)

    @property
    def discrete(self) -> bool:
        return self.family.discrete if self.family else getattr(self.stated_support, "data", None) == "range"

    @property
    def determines_last(self) -> bool:
        return bool(self.family and self.family.total and not self.family.discrete)

    @cached_property
    def arguments(self) -> list[tuple[Slot, str, Any, Any]]:
        """Slot, keyword, syntax and value."""
        found = family_arguments(self.source, self.family, self.call) if self.family else []
        return [(slot, keyword, node, self._argument(node, slot.rank)) for slot, keyword, node in found]

    def _argument(self, node: Any, rank: int) -> Any:
        if rank == 0:
            value = self.names.value(node, self.scope)
            if value.has(sp.oo, -sp.oo) and value.is_number:
                raise self.source.error(node, "a family's argument must be finite")
            return value
        if node.data != "tuple" or len(items(node)) != len(self.variables):
            raise self.source.error(node, f"a list of {len(self.variables)} is needed here, one for each variable")
        return [self._argument(item, rank - 1) for item in items(node)]

    @cached_property
    def values(self) -> list[Any]:
        """The arguments in the family's first keywords."""
        self.needs()
        values: list[Any] = []
        for slot, keyword, _, value in self.arguments:
            values.append(slot.alternatives[keyword](value, *values) if keyword != slot.keyword else value)
        return values

    def needs(self) -> list[Boolean]:
        needs = []
        for slot, keyword, node, argument in self.arguments:
            pairs = zip(items(node), argument, strict=True) if slot.rank == 1 else [(node, argument)]
            for value in (value for item, value in pairs if slot.rank < 2 and not self._is_held_by_name(item)):
                if slot.whole and value.is_integer is False:
                    raise self.source.error(node, f"{keyword} must be a whole number")
                for need in sp.And.make_args(slot.bounds.condition(value, closed=slot.whole)):
                    needs.append(need.func(*need.args))
                    if needs[-1] is sp.false:
                        raise self.source.error(
                            node, f"{self.call.children[0]} needs {keyword} {need.rel_op} {need.rhs}"
                        )
        return needs

    def support(self) -> tuple[list[Bounds], Boolean]:
        node = self.stated_support
        bounds = [self.family.bounds(*self.values) if self.family else Bounds()] * len(self.variables)
        if node is None:
            if self.family is None:
                raise self.source.error(self.call, "the support is missing", "Add it, as in: on (0, oo).")
            return bounds, sp.true
        if node.data in ("tuple", "range"):
            if node.data == "range" and not self.discrete:
                raise self.source.error(node, "a continuous law needs an interval", "For example: (0, oo).")
            read = self.names.whole_range if node.data == "range" else self.names.interval
            stated = Bounds(*read(node, self.scope))
            if self.discrete and node.data == "tuple":
                stated = _whole_numbers(stated, node.children[0] == "[", node.children[-1] == "]")
            return [_narrowed(each, stated) for each in bounds], sp.true
        rest = []
        for part in sp.And.make_args(self.names.condition(node, self.scope)):
            position, stated = self._as_bounds(part)
            if position is None:
                rest.append(part)
            else:
                bounds[position] = _narrowed(bounds[position], stated)
        return bounds, sp.And(*rest)

    def _as_bounds(self, condition: Boolean) -> tuple[int | None, Bounds]:
        """The variable that a condition bounds by itself, and those bounds."""
        for side in (condition, condition.reversed) if isinstance(condition, sp.Rel) else ():
            if side.lhs in self.variables and not side.rhs.has(*self.variables) and side.rel_op[0] in "<>":
                bounds = Bounds(low=side.rhs) if side.rel_op[0] == ">" else Bounds(high=side.rhs)
                closed = side.rel_op.endswith("=")
                return self.variables.index(side.lhs), _whole_numbers(
                    bounds, closed, closed
                ) if self.discrete else bounds
        return None, Bounds()

    def law(self, bounds: list[Bounds], region: Boolean) -> Law:
        if region is sp.false or any(_is_empty(each, self.discrete) for each in bounds):
            raise self.source.error(
                self.stated_support or self.call, "the support is empty", "Put the lower end first."
            )
        law = self._from_family(self.family, bounds, region) if self.family else self._typed(bounds, region)
        if law.log_density.has(sp.nan, sp.zoo, sp.I):
            raise self.source.error(self.call, "this density has no real value")
        censoring = self._censoring(law) if self.censoring.children else None
        return replace(
            law,
            loops=tuple(self.loops),
            discrete=self.discrete,
            censoring=censoring,
            place=self.source.place(self.statement),
        )

    def _typed(self, bounds: list[Bounds], region: Boolean) -> Law:
        kind, *arguments = self.call.children
        if len(arguments) != 1:
            raise self.source.error(self.call, f"{kind} takes one expression")
        density = self.names.value(arguments[0], self.scope)
        if density.is_number and not density.is_positive:
            raise self.source.error(arguments[0], "a density must be positive and finite")
        log_density, normalised = sp.log(density, evaluate=False), kind.lower() == "density"
        return Law(tuple(self.variables), self.role.lower(), log_density, tuple(bounds), region, normalised=normalised)

    def _from_family(self, family: Family, bounds: list[Bounds], region: Boolean) -> Law:
        variables, values = list(self.variables), self.values
        if references(sp.Tuple(*sp.flatten(values))) & set(variables):
            raise self.source.error(self.call, f"the model is circular: {to_text(variables[0])} is in its own law")
        needs = [*self.needs(), *family.requires(*values)]
        if sp.false in needs:
            raise self.source.error(self.call, f"these arguments do not make a {family.name} law")
        truncated = region is not sp.true or bounds != [family.bounds(*values)] * len(variables)
        if family.total and family.discrete:
            region &= sp.Eq(sum(variables), family.total(*values))
        elif family.total:
            variables[-1], bounds = family.total(*values) - sum(variables[:-1]), bounds[:-1]
            region &= sum(variables[:-1]) < family.total(*values) if len(bounds) > 1 else sp.true
        return Law(
            tuple(variables[: len(bounds)]),
            self.role.lower(),
            family.log_density(variables if family.is_vector else variables[0], *values),
            tuple(bounds),
            region,
            normalised=not truncated,
            requires=tuple(need for need in dict.fromkeys(needs) if not _is_always_met(need)),
            family=family.name,
            arguments=tuple((keyword, _as_tuple(value)) for _, keyword, _, value in self.arguments),
        )

    def _is_held_by_name(self, node: Any) -> bool:
        """A bound on a fixed quantity that is an argument by itself is kept with that quantity."""
        entry = self.names.find(node.children[0]) if node.data in ("name", "element") else None
        return entry is not None and entry.role in ("parameter", "known")

    def _censoring(self, law: Law) -> Censoring:
        limit, event = self.censoring.children
        if law.role != "observed" or self.discrete or len(law.variables) > 1:
            raise self.source.error(limit, "only one continuous observed variable can be censored")
        indicator = self._element(event)
        if indices_of(indicator) != indices_of(law.variable):
            raise self.source.error(event, f"the event needs the indices of {to_text(law.variable)}")
        return Censoring(self.names.value(limit, self.scope), indicator)


def _as_tuple(value: Any) -> sp.Basic:
    return sp.Tuple(*map(_as_tuple, value)) if isinstance(value, list) else value


def _narrowed(first: Bounds, second: Bounds) -> Bounds:
    if first == Bounds():
        return second
    return Bounds(sp.Max(first.low, second.low), sp.Min(first.high, second.high))


def _whole_numbers(bounds: Bounds, with_low: bool, with_high: bool) -> Bounds:
    low = sp.ceiling(bounds.low) if with_low else sp.floor(bounds.low) + 1
    return Bounds(low, sp.floor(bounds.high) if with_high else sp.ceiling(bounds.high) - 1)


def _is_empty(bounds: Bounds, discrete: bool) -> bool:
    width = bounds.high - bounds.low
    return bool(width.is_extended_negative if discrete else width.is_extended_nonpositive)


def _is_always_met(need: Boolean) -> bool:
    """Return whether `need` is true, or asks only that a distribution function be below 1."""
    return need is sp.true or (isinstance(need, sp.Lt) and isinstance(need.lhs, expit | Phi) and need.rhs == 1)
