"""The h-loglikelihood: the log of the joint density of the data and the unobservables on their stated scales."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.errors import Unable
from hsym.model.folding import fold_piecewise
from hsym.model.model import Bounds, Law, Loop, Model, name_of
from hsym.symbolic.algebra import factor, shortest
from hsym.symbolic.blocks import Axis, Blocks
from hsym.symbolic.derivatives import derivative
from hsym.symbolic.gradients import gradient, hessian
from hsym.symbolic.logs import log_of, split_logs
from hsym.symbolic.signs import implies, sign
from hsym.symbolic.sums import depends_on, substitute, total
from hsym.theory.coordinates import Coordinates
from hsym.theory.statistics import Glossary


class Term(NamedTuple):
    """One law's share of h, for one value of its loops."""

    law: Law
    log_density: sp.Expr
    jacobian: sp.Expr
    loops: tuple[Loop, ...]

    @property
    def unit(self) -> sp.Expr:
        return self.log_density + self.jacobian


class HLikelihood(Coordinates):
    """Everything is worked out when it is first asked for."""

    @cached_property
    def terms(self) -> tuple[Term, ...]:
        return tuple(map(self._term, self.model.laws))

    @cached_property
    def value(self) -> sp.Expr:
        return sp.Add(*(total(term.unit, term.loops) for term in self.terms))

    @property
    def smooth_axes(self) -> tuple[Axis, ...]:
        return tuple(axis for axis in self.axes if axis not in self.counts)

    @cached_property
    def score(self) -> Blocks:
        return gradient(self.value, self.smooth_axes)

    @cached_property
    def hessian(self) -> Blocks:
        return hessian(self.value, self.smooth_axes)

    @cached_property
    def glossary(self) -> Glossary:
        """h is named first, so that its statistics get the plainest names whatever is asked for."""
        glossary = Glossary(self.model, [axis.symbol for axis in (*self.declared, *self.axes)], self.given)
        glossary.name(self.value)
        return glossary

    def rescaled(self, expr: sp.Expr) -> sp.Expr:
        """A log density in the declared names, rewritten in the coordinates."""
        if not self.inverse:
            return expr
        # SymPy takes (v^2)^(1/2) to v only for a symbol that is itself positive.
        positive = {x: _positive_twin(x) for x, bounds in self.bounds.items() if bounds.low.is_nonnegative}
        positive = {x: twin for x, twin in positive.items() if x != twin}
        inverse = {x: substitute(value, positive) for x, value in self.inverse.items()}
        moved = substitute(substitute(expr, inverse), {twin: x for x, twin in positive.items()})
        return split_logs(moved, self.given)

    def _term(self, law: Law) -> Term:
        log_density = law_term(self.model, law, self.plain_given)
        jacobian = sp.Add(*(self._log_jacobian(x) for x in law.variables if law.role == "latent"))
        return Term(law, self.rescaled(log_density), self.rescaled(jacobian), law.loops)

    def _log_jacobian(self, variable: sp.Expr) -> sp.Expr:
        """A joint scale's is counted once, with the last of its variables."""
        scale = self.model.scale_of(variable)
        if scale is None or variable != scale.old[-1] or variable.is_integer:
            return sp.S.Zero
        slopes = sp.Matrix([[derivative(value, x) for x in scale.old] for value in scale.forward])
        determinant = factor(slopes.det(method="berkowitz"))
        side = sign(determinant, self.plain_given)
        return -log_of(side * determinant if side else abs(determinant), self.plain_given)


def law_term(model: Model, law: Law, given: Sequence[Boolean] = ()) -> sp.Expr:
    """The log density of one unit in the declared names, normalised, and censored where the law is."""
    if (law.censoring or not law.normalised) and (masks := _mask_switches(law)):
        requires = tuple(condition.xreplace(masks) for condition in law.requires)
        masked = replace(law, log_density=law.log_density.xreplace(masks), requires=requires)
        if not (term := law_term(model, masked, given)).has(sp.Integral, sp.Sum):
            return term.xreplace({symbol: switch for switch, symbol in masks.items()})
    known = (*model.domain, law.support, *law.requires, *given)
    kernel = split_logs(_expand_zero_branches(law.log_density, known), known)
    log_mass = sp.S.Zero if law.normalised else _log_mass(replace(law, log_density=kernel), known)
    if law.censoring is None:
        return kernel - log_mass
    # A censored value is recorded as its limit, so the survival function may be taken at the value.
    x = _stand_in(law.variable)
    beyond = Bounds(law.variable, law.bounds[0].high)
    tail = replace(law, variables=(x,), log_density=kernel.xreplace({law.variable: x}), bounds=(beyond,))
    log_tail = _log_mass(tail, known)
    return law.censoring.event * shortest(kernel - log_tail) + log_tail - log_mass


def _mask_switches(law: Law) -> dict[sp.Expr, sp.Symbol]:
    """Return a symbol for each `if` of a continuous law that is free of the law's variables.

    SymPy does not cancel an `if` against its reciprocal, so a mass in terms of one is long and loses its digits.
    """
    switches = [part for part in law.log_density.atoms(sp.Piecewise) if not depends_on(part, *law.variables)]
    return {
        switch: sp.Symbol(f"if#{index}", real=True, positive=switch.is_positive or None)
        for index, switch in enumerate(sorted(switches, key=str))
        if not law.discrete
    }


def _expand_zero_branches(log_density: sp.Expr, given: Sequence[Boolean]) -> sp.Expr:
    """Rewrite each term w log(p) in which an `if` makes p exactly 0 as a Piecewise, with 0 log(0) = 0."""

    def expand_term(term: sp.Expr) -> sp.Expr:
        logs = [part for part in sp.Mul.make_args(term) if isinstance(part, sp.log) and part.has(sp.Piecewise)]
        argument = fold_piecewise(logs[0].args[0]) if len(logs) == 1 and term != logs[0] else None
        if not isinstance(argument, sp.Piecewise) or all(value != 0 for value, _ in argument.args):
            return term
        weight = term / logs[0]
        is_positive = sp.true if implies(given, weight >= 0) else weight > 0
        at_zero = sp.Piecewise((0, sp.Eq(weight, 0)), (-sp.oo, is_positive), (sp.oo, True))
        return sp.Piecewise(*((at_zero if p == 0 else weight * sp.log(p), when) for p, when in argument.args))

    if not log_density.has(sp.Piecewise):
        return log_density
    return sp.Add(*map(expand_term, sp.Add.make_args(log_density)))


def _log_mass(law: Law, given: tuple[Boolean, ...]) -> sp.Expr:
    from hsym.symbolic.kernels import law_log_mass

    try:
        return split_logs(law_log_mass(law, given).value, given)
    except Unable:
        if law.region is not sp.true:
            raise
    renaming = {x: _stand_in(x) for x in law.variables}
    limits = [(renaming[x], *bounds) for x, bounds in zip(law.variables, law.bounds, strict=True)]
    return sp.log((sp.Sum if law.discrete else sp.Integral)(law.density.xreplace(renaming), *limits))


def _stand_in(x: sp.Expr) -> sp.Symbol:
    """A variable of integration in place of x."""
    return sp.Symbol(f"{name_of(x)}_", **x.assumptions0)


def _positive_twin(x: sp.Expr) -> sp.Expr:
    if x.is_positive or x.is_integer:
        return x
    if isinstance(x, sp.Indexed):
        return sp.IndexedBase(name_of(x), positive=True)[x.indices]
    return sp.Symbol(name_of(x), positive=True)
