"""The marginal log-likelihood, by integrating the unobservables out one family at a time, innermost first.

The terms that hold one element are gathered into a kernel, whose mass is a new term for the families above it. A
Gaussian chain goes out whole, through its tridiagonal precision matrix.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import product

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.errors import Unable
from hsym.language.prose import joined, say
from hsym.model.functions import MaxOver, MinOver
from hsym.model.model import Bounds, Law, Loop, name_of, references
from hsym.symbolic.abbreviations import Abbreviations
from hsym.symbolic.algebra import factor, shortest, size
from hsym.symbolic.blocks import Axis, axis_of
from hsym.symbolic.conditions import tidy
from hsym.symbolic.expectation import is_open
from hsym.symbolic.expectation.elements import open_integral
from hsym.symbolic.gradients import gradient, hessian
from hsym.symbolic.kernels import Conditional, conditionals, law_log_mass, recognise
from hsym.symbolic.kernels.atoms import terms_in
from hsym.symbolic.signs import implies
from hsym.symbolic.sums import depends_on, gather, substitute, total
from hsym.symbolic.tridiagonal import Tridiagonal, along
from hsym.symbolic.units import unit_of
from hsym.theory.coordinates import Constraint
from hsym.theory.hlikelihood import HLikelihood, law_term
from hsym.theory.labels import mixture
from hsym.theory.predictors import Predictor
from hsym.theory.results import Definition, Result, Status, Step

_INEQUALITIES = (sp.Lt, sp.Le, sp.Gt, sp.Ge)


def marginal(h: HLikelihood) -> Result:
    try:
        done = _eliminated(h)
    except Unable as error:
        return Result(status=Status.NO_CLOSED_FORM, reason=say(f"It is one integral over all the effects: {error}."))
    value = h.rescaled(done.joint)
    moving = [_for_all(*support) for support in done.supports if support.condition.has(*h.model.parameters)]
    condition = sp.And(tidy(sp.And(*done.conditions), h.plain_given), *moving, *done.nonempty_ranges)
    where = tuple(Definition(symbol, h.in_coordinates(each)) for symbol, each in done.names.definitions)
    status = Status.NO_CLOSED_FORM if is_open(value) else Status.PROVED
    reason = say("The integrand is no known kernel, so the integral stands.") if is_open(value) else say()
    return Result(value, status, h.in_coordinates(condition), reason, where, tuple(done.steps))


def posterior(h: HLikelihood, variable: sp.Expr) -> Conditional:
    """The law of one declared unobservable given the data and the parameters, up to a factor."""
    law = _eliminated(h).posteriors.get(name_of(variable))
    others = [x for each in h.model.latent for x in each.variables if name_of(x) != name_of(variable)]
    if law is None or len(law.variables) > 1 or depends_on(sp.Tuple(law.log_density, *law.bounds[0]), *others):
        raise Unable(f"the law of {name_of(variable)} given the data is not that of one variable")
    return conditionals(law, h.plain_given)[0]


@lru_cache(maxsize=8)
def _eliminated(h: HLikelihood) -> _Elimination:
    return _Elimination(h)


class _Elimination:
    def __init__(self, h: HLikelihood) -> None:
        self.h, self.given, self.names = h, h.plain_given, Abbreviations(h.model.symbols)
        self.conditions: list[Boolean] = []
        self.nonempty_ranges: list[Boolean] = []
        """For each range that the data narrow, the condition that it is not empty."""
        self.steps: list[Step] = []
        self.posteriors: dict[str, Law] = {}
        laws = self._with_data_below()
        self.joint = sp.Add(*(total(law_term(h.model, law, self.given), law.loops) for law in laws))
        self.supports = [Constraint(c, law.loops) for law in laws for c in sp.And.make_args(law.support)]
        for law in (law for law in reversed(laws) if law.role == "latent"):
            if len(h.model.laws_of(law.variables[0])) == 1:
                self._remove_family(law)
            elif depends_on(self.joint, law.variables[0]):
                self._remove_chain(axis_of(law.variable, h.declared))

    def _with_data_below(self) -> list[Law]:
        """The density of any other law integrates to 1."""
        model, kept = self.h.model, list[Law]()
        for law in reversed(model.laws):
            if law.role == "observed" or any(depends_on(sp.Tuple(*each.inputs), *law.variables) for each in kept):
                kept.insert(0, law)
            else:
                self.steps.append(Step(say("No data depend on ", law.variables[0], ", so it integrates out to 1.")))
                self.posteriors[name_of(law.variables[0])] = law
        return kept

    def _remove_family(self, law: Law) -> None:
        with suppress(Unable):
            return self._remove_labels(law)
        kernel, bounds = sp.S.Zero, law.bounds
        for x in law.variables:
            self.joint, unit = unit_of(self.joint, Axis(x, law.loops))
            kernel += gather(unit)
        limits = [support for support in self.supports if depends_on(support.condition, *law.variables)]
        self.supports = [support for support in self.supports if support not in limits]
        for limit in (limit for limit in limits if limit.condition not in sp.And.make_args(law.support)):
            bounds = (_narrowed(law, bounds[0], limit, self.given),)
        if bounds != law.bounds:
            self._require_nonempty(bounds[0], law)
        fixed, moving = kernel.as_independent(*law.variables, as_Add=True)
        self.posteriors[name_of(law.variables[0])] = given_data = replace(law, log_density=moving, bounds=bounds)
        term = fixed + self._log_mass(given_data)
        is_normal = not any(depends_on(part, *law.variables) for part in moving.atoms(sp.Function))
        self.joint += total(self._with_squares_completed(term) if is_normal and law.loops else term, law.loops)

    def _require_nonempty(self, bounds: Bounds, law: Law) -> None:
        """Record that each lower end is below each upper end, as a support if that involves another unobservable."""
        latent = [x for each in self.h.model.latent for x in each.variables]
        known = [each for each in self.given if not depends_on(each, *law.variables)]
        lows = bounds.low.args if isinstance(bounds.low, sp.Max) else (bounds.low,)
        highs = bounds.high.args if isinstance(bounds.high, sp.Min) else (bounds.high,)
        for low, high in product(lows, highs):
            if low.is_infinite or high.is_infinite:
                continue
            if not implies(known, condition := high >= low if law.discrete else high > low):
                if depends_on(condition, *latent):
                    self.supports.append(Constraint(condition, law.loops))
                else:
                    self.nonempty_ranges.append(_for_all(condition, law.loops))

    def _with_squares_completed(self, term: sp.Expr) -> sp.Expr:
        """A normal kernel's mass cancels most of the terms beside it. Once they are summed apart, it no longer can."""
        observed = [x for each in self.h.model.observed for x in each.variables]

        def is_plain(function: sp.Expr) -> bool:
            is_datum = depends_on(function, *observed) and not depends_on(function, *self.h.model.parameters)
            return isinstance(function, Predictor) or (isinstance(function, sp.log) and is_datum)

        rational, others = sp.sift(
            sp.Add.make_args(term), lambda part: all(map(is_plain, part.atoms(sp.Function))), binary=True
        )
        if len(rational) < 2:
            return term
        glossary, whole = self.h.glossary, sp.Add(*rational)
        short = min(factor(named := glossary.name(whole, fully=True)), shortest(named), key=size)
        return sp.Add(*others) + (glossary.expand(short) if size(short) < size(named) else whole)

    def _remove_labels(self, law: Law) -> None:
        """A few labels are summed over one by one, as in a mixture."""
        limits = [each for each, _ in self.supports if depends_on(each, law.variables[0])]
        if not law.discrete or len(law.variables) > 1 or set(limits) - set(sp.And.make_args(law.support)):
            raise Unable("the unobservable is no free label")
        own = law_term(self.h.model, law, self.given)
        rest, unit = unit_of(self.joint - total(own, law.loops), Axis(law.variable, law.loops))
        self.joint = rest + total(mixture(unit + own, law), law.loops)
        self.supports = [support for support in self.supports if support.condition not in limits]
        self.posteriors[name_of(law.variable)] = replace(law, log_density=gather(unit + own))

    def _log_mass(self, law: Law) -> sp.Expr:
        try:
            value, condition = law_log_mass(law, self.given)
        except Unable:
            if len(law.variables) > 1:
                raise Unable("the joint kernel is not in the table") from None
            return sp.log(
                open_integral(sp.exp(law.log_density), law.variable, law.bounds[0], law.discrete, self.h.model)
            )
        if condition is sp.false:
            raise Unable("the integral diverges")
        self.conditions.append(condition)
        with suppress(Unable):
            kernel = recognise(*conditionals(law, self.given)[-1])
            shown = (
                say(name if len(name) > 1 else "parameter", " ", shortest(x)) for name, x in kernel.parameters.items()
            )
            others = [x for x in sp.ordered(self.h.model.parents(law)) if self.h.model.laws_of(x)[0].role == "latent"]
            opening = say("Given ", joined(["the data", *others], " and "), ", ", kernel.change)
            text = say(opening, f" has a {kernel.name} kernel with ", joined(shown, " and "), ".")
            self.steps.append(Step(text))
        return value

    def _remove_chain(self, axis: Axis) -> None:
        u, others = axis.symbol, [x for law in self.h.model.latent for x in law.variables]
        precision = hessian(-self.joint, [axis])
        if any(depends_on(x, *others) for x in (*(e.value for e in precision.entries), *(c for c, _ in self.supports))):
            raise Unable("the chain is not Gaussian given the data")
        core = Tridiagonal(precision.entries, axis, self.names)
        slope = gradient(self.joint, [axis]).map(lambda value: substitute(value, {u: sp.S.Zero}))
        t, b = core.loop.symbol, along([(entry.row, entry) for entry in slope.entries], axis)
        k = self.names.index(t, b)
        form = total(b * substitute(b, {t: k}) * core.inverse(t, k), [core.loop, core.loop._replace(symbol=k)])
        at_zero = substitute(self.joint, {u: sp.S.Zero}).replace(sp.Sum, lambda term, *loops: total(term, loops[::-1]))
        self.joint = at_zero + (form + core.loop.size * sp.log(2 * sp.pi) - sp.log(core.determinant)) / 2
        self.conditions.append(core.condition)
        self.steps.append(Step(say("Given the data, the chain ", u, " is Gaussian with a tridiagonal precision.")))


def _for_all(condition: Boolean, loops: Sequence[Loop]) -> Boolean:
    """An inequality that holds at every value of the loops, with its end counted as inside."""
    if not isinstance(condition, _INEQUALITIES):
        return condition
    fixed, moving = (condition.gts - condition.lts).as_independent(*(loop.symbol for loop in loops), as_Add=True)
    if moving.could_extract_minus_sign():
        return fixed >= _extreme(MaxOver, -moving, loops)
    return -fixed <= _extreme(MinOver, moving, loops)


def _extreme(kind: type, expr: sp.Expr, loops: Sequence[Loop]) -> sp.Expr:
    return kind(expr, *reversed(loops)) if depends_on(expr, *(loop.symbol for loop in loops)) else expr


def _narrowed(law: Law, bounds: Bounds, limit: Constraint, given: tuple[Boolean, ...]) -> Bounds:
    """The bounds of an unobservable, within which a child's support holds."""
    (x, *more), (condition, loops) = law.variables, limit
    elements = {each for each in references(condition) if name_of(each) == name_of(x)}
    is_plain = isinstance(condition, _INEQUALITIES) and not more and elements == {x} and set(law.loops) <= set(loops)
    line = terms_in(condition.gts - condition.lts, x) if is_plain else {}
    slope, constant = line.pop(x, sp.S.Zero), line.pop(sp.S.One, sp.S.Zero)
    if line or not (slope.is_positive or slope.is_negative):
        raise Unable("a support depends on them, and not linearly")
    inside = [loop for loop in loops if loop not in law.loops]
    end = _extreme(MaxOver if slope.is_positive else MinOver, -constant / slope, inside)
    if slope.is_positive:
        return Bounds(end if implies(given, end >= bounds.low) else sp.Max(end, bounds.low), bounds.high)
    return Bounds(bounds.low, end if implies(given, end <= bounds.high) else sp.Min(end, bounds.high))
