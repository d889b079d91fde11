"""Formulas that are only shown, such as E[S], ∂h/∂v and f(r | y). They compute nothing.

They can be added, multiplied and compared like any expression, and they print as plain text.
"""

from __future__ import annotations

from typing import Any

import sympy as sp
from sympy.core.symbol import Str

from hsym.model.model import indices_of, name_of


class Shown(sp.Expr):
    is_commutative = True
    is_number = False


class Phrase(Shown):
    """Formulas side by side, with signs such as ∼ or words between them."""

    def _sympystr(self, printer: Any) -> str:
        return "".join(part.name if isinstance(part, Str) else printer._print(part) for part in self.args)


class Enclosed(Shown):
    """An opening bracket, a formula and a closing bracket."""

    _sympystr = Phrase._sympystr


class Applied(Shown):
    """A head and its enclosed arguments."""

    _sympystr = Phrase._sympystr


class Scripted(Shown):
    """A base, a subscript and a superscript. An absent script is an empty phrase."""

    def _sympystr(self, printer: Any) -> str:
        base, *scripts = map(printer._print, self.args)
        below, above = (script if script.isalnum() or script[:1] in "(" else f"({script})" for script in scripts)
        return f"{base}{below and '_'}{below}{above and '^'}{above}"


class Partial(Shown):
    """A function and the variables that it is differentiated in."""

    precedence = 50

    def _sympystr(self, printer: Any) -> str:
        function, *variables = self.args
        order = len(variables)
        below = " ".join(f"∂{printer._print(x)}{_power(variables.count(x))}" for x in dict.fromkeys(variables))
        above = f"∂{_power(order)}{' ' * (order > 3)}{printer.parenthesize(function, 50)}"
        return f"{above}/{below}"


class Stacked(Shown):
    """Formulas one under another."""

    def _sympystr(self, printer: Any) -> str:
        return ", ".join(map(printer._print, self.args))


class InOrder(Shown):
    """A sum that keeps its terms apart and in the order given."""

    precedence = 40

    def _sympystr(self, printer: Any) -> str:
        first, *rest = map(printer._print, self.args)
        return str(first + "".join(f" - {term[1:]}" if term.startswith("-") else f" + {term}" for term in rest))


def _power(order: int) -> str:
    return {1: "", 2: "²", 3: "³"}.get(order, f"^{order}")


def _formula(part: Any) -> sp.Basic:
    """A name is given as a string, and several parts as a tuple."""
    if isinstance(part, str):
        return sp.Symbol(part)
    if isinstance(part, tuple | list):
        return phrase(*[piece for item in part for piece in (", ", _formula(item))][1:])
    return part.as_immutable() if isinstance(part, sp.MatrixBase) else sp.S(part, strict=True)


def phrase(*parts: Any) -> sp.Expr:
    """`phrase(r, " ∼ ", law)`, `phrase(f, " → ", 0, " as ", u, " → ", oo)`. Here strings are signs and words."""
    return Phrase(*(Str(part) if isinstance(part, str) else _formula(part) for part in parts))


def enclosed(*parts: Any, brackets: str = "()") -> sp.Expr:
    """A list or an interval, such as `enclosed(0, c, brackets="[)")`, or one formula kept in its brackets."""
    return Enclosed(Str(brackets[0]), _formula(parts), Str(brackets[1]))


def applied(head: Any, *arguments: Any, given: Any = None, data: Any = None, brackets: str = "()") -> sp.Expr:
    """`applied("h", lam, v, data=y)` is h(λ, v; y), and `applied("f", r, given=y)` is f(r | y)."""
    inside = [_formula(arguments)]
    for separator, more in ((" | ", given), ("; ", data)):
        inside += [] if more is None else [separator, _formula(more)]
    return Applied(_formula(head), enclosed(phrase(*inside), brackets=brackets))


def scripted(base: Any, below: Any = (), above: Any = ()) -> sp.Expr:
    """`scripted("I", "h", -1)`, `scripted("R", (v, n))`, `scripted("f", above="B")`."""
    return Scripted(*map(_formula, (base, below, above)))


def primed(name: str, order: int) -> sp.Expr:
    """f, f′, f″, f‴, and then f with its order raised in brackets."""
    return sp.Symbol(name + ("", "′", "″", "‴")[order]) if order < 4 else scripted(name, above=enclosed(order))


def partial(function: Any, *variables: sp.Expr) -> sp.Expr:
    return Partial(_formula(function), *variables)


def expectation(of: Any, given: Any = None, under: Any = ()) -> sp.Expr:
    return applied(scripted("E", under), of, given=given, brackets="[]")


def variance(of: Any, given: Any = None, under: Any = ()) -> sp.Expr:
    return applied(scripted("Var", under), of, given=given)


def covariance(first: Any, second: Any, under: Any = ()) -> sp.Expr:
    return applied(scripted("Cov", under), first, second)


def hat(variable: sp.Expr) -> sp.Expr:
    """The name of a variable's estimator, such as lambdahat or vhat[i]. It is a name of the model language."""
    name, indices = f"{name_of(variable)}hat", indices_of(variable)
    facts = (variable.base.label if indices else variable).assumptions0
    return sp.IndexedBase(name, **facts)[indices] if indices else sp.Symbol(name, **facts)
