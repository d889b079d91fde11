"""A long linear predictor, kept whole so that the algebra costs the same however many terms it has."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import sympy as sp

from hsym.model.functions import Link
from hsym.model.model import Model, names_in
from hsym.symbolic.algebra import size
from hsym.symbolic.sums import is_series

_FEWEST_TERMS = 4
_SHORTEST_LINKED = 6


class Predictor(sp.Function):
    """The identity function. Derivatives see through it, and normal forms do not."""

    is_real = True

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sp.S.One


def with_predictors(model: Model) -> Model:
    fixed, parameters = {item.name for item in model.fixed}, set(model.parameters)

    def is_effect(term: sp.Expr) -> bool:
        own = [factor for factor in sp.Mul.make_args(term) if not parameters.isdisjoint(factor.free_symbols)]
        return len(own) == 1 and own[0] in parameters and not own[0].is_positive and names_in(term) <= fixed

    def wrapped(expr: sp.Add) -> sp.Expr:
        effects, rest = sp.sift(expr.args, is_effect, binary=True)
        if len(effects) < _FEWEST_TERMS:
            return expr
        side = -1 if all(term.could_extract_minus_sign() for term in effects) else 1
        return side * Predictor(side * sp.Add(*effects)) + sp.Add(*rest)

    laws = (replace(law, log_density=law.log_density.replace(lambda e: e.is_Add, wrapped)) for law in model.laws)
    return replace(model, laws=tuple(laws)) if len(parameters) >= _FEWEST_TERMS else model


def with_links_whole(expr: sp.Expr) -> sp.Expr:
    """The argument of each link such as Phi is kept whole, wherever it or a multiple of it stands."""
    arguments = (link.args[0] for link in expr.atoms(Link) if link.args[0].is_Add)
    long = {_primitive(each)[1] for each in arguments if size(each) >= _SHORTEST_LINKED}

    def wrapped(part: sp.Basic) -> sp.Basic:
        if isinstance(part, sp.Integral | Predictor) or is_series(part) or not part.args:
            return part
        if part.is_Add and (found := _primitive(part))[1] in long:
            return found[0] * Predictor(without_predictors(found[1]))
        return part.func(*map(wrapped, part.args))

    return wrapped(expr) if long else expr


def _primitive(expr: sp.Add) -> tuple[sp.Expr, sp.Expr]:
    content, rest = expr.primitive()
    return (-content, -rest) if rest.could_extract_minus_sign() else (content, rest)


def without_predictors(expr: sp.Basic, name: Callable[[sp.Expr], sp.Expr] = lambda value: value) -> sp.Basic:
    return expr.xreplace({each: name(each.args[0]) for each in sp.ordered(expr.atoms(Predictor))})
