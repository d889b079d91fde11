"""The page on which a derivation script writes. No equation goes on it without passing the numeric check.

What is shown and what it means are kept apart: `name` ties a look, such as h(λ, v; y), to a value from the engine and
to the checks that bear it out. Each link of a chain is then checked between the meanings of its two members.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import product
from string import Formatter
from typing import Any, NamedTuple

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.errors import HsymError, Unable
from hsym.language.prose import Prose, say
from hsym.model import notation
from hsym.model.model import Model
from hsym.report.document import Block, Equation, Heading, Link, Paragraph, Relation
from hsym.symbolic.algebra import is_zero, shortest
from hsym.symbolic.asymptotics import limit
from hsym.symbolic.derivatives import derivative
from hsym.symbolic.expectation import covariance, expectation
from hsym.symbolic.kernels import Closed
from hsym.symbolic.logs import split_logs
from hsym.symbolic.sums import substitute
from hsym.theory.coordinates import Coordinates
from hsym.theory.results import Definition, NumericCheck
from hsym.theory.verify.links import Links


class FailedCheck(HsymError):
    """Something that a script wants to show was not borne out."""


class Entry(NamedTuple):
    """An equation, what each of its members means, and the checks that it passed."""

    equation: Equation
    meanings: tuple[Any, ...]
    checks: tuple[NumericCheck, ...]


@dataclass
class Worksheet:
    """`model` and `where`, its named statistics, may change as the script goes on."""

    model: Model
    where: tuple[Definition, ...] = ()
    blocks: list[Block] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)
    checks: list[NumericCheck] = field(default_factory=list)
    _meanings: dict[sp.Basic, Any] = field(default_factory=dict)
    _chains: dict[sp.Basic, tuple[Any, ...]] = field(default_factory=dict)
    _support: dict[sp.Basic, tuple[NumericCheck, ...]] = field(default_factory=dict)

    def heading(self, template: str) -> None:
        self.blocks.append(Heading(filled(template)))

    def text(self, template: str, *formulas: Any) -> None:
        self.blocks.append(Paragraph(filled(template, *formulas)))

    def note(self, template: str, *formulas: Any) -> None:
        self.blocks.append(Paragraph(filled(template, *formulas), "note"))

    def stated(self, look: sp.Expr) -> sp.Expr:
        """A look with its value, for a sentence."""
        return notation.phrase(look, " = ", self.meaning(look))

    def links(self, condition: Boolean = sp.true) -> Links:
        return Links(self.model, self.where, condition)

    def require(self, checks: Iterable[NumericCheck]) -> tuple[NumericCheck, ...]:
        """Stops the script unless each check has passed. One that could not tell has not."""
        passed = tuple(checks)
        for check in passed:
            if not check.agrees:
                raise FailedCheck(f"not borne out: {check.claim} ({check.method}; {check.detail})")
        self.checks += [check for check in passed if check not in self.checks]
        return passed

    def name(self, look: sp.Expr, value: Any, *checks: NumericCheck) -> sp.Expr:
        self._meanings[look], self._support[look] = self.meaning(value), (*self.require(checks), *self.behind(value))
        return look

    def meaning(self, shown: Any) -> Any:
        """What is left when names are put back and brackets and order are forgotten."""
        if shown in self._meanings:
            return self._meanings[shown]
        if isinstance(shown, notation.InOrder):
            first, *rest = map(self.meaning, shown.args)
            return sum(rest, first)
        if isinstance(shown, notation.Enclosed):
            inside = [self.meaning(part) for part in shown.args[1].args[::2]]
            return inside[0] if len(inside) == 1 else sp.ImmutableMatrix(inside)
        if isinstance(shown, notation.Shown):
            raise FailedCheck(f"{say(shown)} has been given no meaning")
        if isinstance(shown, sp.MatrixBase):
            return shown.applyfunc(self.meaning)
        return shown.func(*map(self.meaning, shown.args)) if shown.args else shown

    def mean(self, look: sp.Expr, of: sp.Expr) -> sp.Expr:
        value = _finite(expectation(self._declared(self.meaning(of)), self.model))
        return self.name(look, value, self.links().mean(self.meaning(of), value))

    def covariance(self, look: sp.Expr, first: sp.Expr, second: sp.Expr) -> sp.Expr:
        a, b = self.meaning(first), self.meaning(second)
        value = _finite(covariance(self._declared(a), self._declared(b), self.model))
        return self.name(look, value, self.links().covariance(a, b, value))

    def limit(self, look: sp.Expr, of: sp.Expr, x: sp.Symbol, end: sp.Expr) -> sp.Expr:
        """From above, where the end is finite."""
        expr = self.meaning(of)
        ((_, value),) = limit(expr, x, end, given=self.model.domain)
        return self.name(look, value, self.links().limit(expr, x, value, end))

    def derivative(self, look: sp.Expr, of: sp.Expr, x: sp.Symbol) -> sp.Expr:
        expr, step = self.meaning(of), sp.Symbol("epsilon", positive=True)
        value, quotient = derivative(expr, x), (expr.xreplace({x: x + step}) - expr) / step
        return self.name(look, value, self.links().limit(quotient, step, value, sp.S.Zero))

    def decimal(self, constant: sp.Expr) -> sp.Expr:
        """Its first four decimals, and dots."""
        digits = math.trunc(float(self.meaning(constant)) * 10**4) / 10**4
        return self.name(notation.phrase(sp.Float(digits), "…"), constant)

    def regrouped(self, expr: sp.Expr, *groups: sp.Expr) -> sp.Expr:
        """The expression as a sum of these groups. The engine finds their signs, and proves the two forms equal."""
        for signs in product((1, -1), repeat=len(groups)):
            form = notation.InOrder(*(sign * group for sign, group in zip(signs, groups, strict=True)))
            if is_zero(split_logs(self.meaning(form) - self.meaning(expr), self.model.domain)):
                return form
        raise Unable(f"{say(expr)} is not a sum of these groups")

    def equation(
        self,
        tag: str | None,
        first: Any,
        *chain: tuple[Relation, Any],
        condition: Boolean = sp.true,
        variable: sp.Expr | None = None,
        links: Links | None = None,
        constants: bool = True,
    ) -> None:
        """A checked chain on lines of its own. The options are those of `chain`."""
        links = replace(links or self.links(), condition=condition)
        checked = self.chain(first, *chain, variable=variable, links=links, constants=constants)
        self._enter(Equation(first, tuple(Link(*link) for link in chain), condition, tag=tag), checked)

    def chain(
        self,
        first: Any,
        *chain: tuple[Relation, Any],
        variable: sp.Expr | None = None,
        links: Links | None = None,
        constants: bool = True,
    ) -> sp.Expr:
        """A chain with each link checked, for a sentence or for `display`.

        `variable` grows for ≈ and →, and is what a constant is free of. Without `constants`, = is taken up to one.
        """
        members = (first, *(member for _, member in chain))
        meanings = tuple(map(self.meaning, members))
        checks = [check for member in members for check in self.behind(member)]
        for (relation, _), left, right in zip(chain, meanings, meanings[1:], strict=False):
            kind = relation if constants or relation != "=" else "up to a constant"
            checks += self.require(
                [_check(links or self.links(), kind, left, right, variable)] if left != right else []
            )
        look = notation.phrase(first, *(part for relation, member in chain for part in (f" {relation} ", member)))
        self._chains[look], self._support[look] = meanings, tuple(checks)
        return look

    def display(self, tag: str | None, arrangement: sp.Expr) -> None:
        """Chains under one tag, put together with `phrase` or `Stacked`."""
        self._enter(Equation(arrangement, tag=tag), arrangement)

    def _enter(self, equation: Equation, shown: sp.Expr) -> None:
        if not (checks := tuple(dict.fromkeys(self.behind(shown)))):
            raise FailedCheck(f"nothing bears out {say(shown)}")
        meanings = tuple(value for part in sp.preorder_traversal(shown) for value in self._chains.get(part, ()))
        self.blocks.append(equation)
        self.entries.append(Entry(equation, meanings, checks))

    def behind(self, shown: Any) -> list[NumericCheck]:
        """The checks that the names in a formula rest on."""
        if shown in self._support:
            return list(self._support[shown])
        return [check for part in shown.args for check in self.behind(part)]

    def _declared(self, expr: sp.Expr) -> sp.Expr:
        return substitute(substitute(expr, dict(self.where)), Coordinates(self.model).forward)


def _finite(moment: Closed) -> sp.Expr:
    if moment.condition is not sp.true:
        raise Unable(f"a moment is finite only when {say(moment.condition)}")
    return shortest(moment.value)


def filled(template: str, *formulas: Any) -> Prose:
    """Each {} takes the next formula, and {name} is the symbol of that name."""
    parts, rest = list[Any](), iter(formulas)
    for text, name, _, _ in Formatter().parse(" ".join(template.split())):
        parts += [text] if name is None else [text, sp.Symbol(name) if name else next(rest)]
    return say(*parts)


def _check(links: Links, relation: Relation, left: Any, right: Any, variable: Any) -> NumericCheck:
    if relation in ("=", "≡"):
        return links.equal(left, right)
    if relation == "→":
        return links.limit(left, variable, right)
    check = {"≈": links.approximates, "∝": links.proportional, "up to a constant": links.equal_up_to_constant}[relation]
    return check(left, right, variable)
