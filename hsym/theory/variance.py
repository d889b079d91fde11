"""The exact variance of the MHLE's error, beside the approximations to it, and Meng's (6.3) and (6.4)."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from itertools import combinations_with_replacement
from typing import NamedTuple

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.errors import Unable
from hsym.language.prose import Prose, say
from hsym.model import notation
from hsym.model.model import Law, name_of
from hsym.symbolic.algebra import is_zero, shortest, size
from hsym.symbolic.blocks import Axis, Blocks, Entry
from hsym.symbolic.conditions import tidy
from hsym.symbolic.expectation import covariance, expectation, is_open, variance
from hsym.symbolic.expectation.averages import linearised
from hsym.symbolic.expectation.elements import variables_of
from hsym.symbolic.kernels import Closed, conditionals, law_log_mass, mean
from hsym.symbolic.logs import split_logs
from hsym.symbolic.sums import depends_on, fresh_index, gather, substitute
from hsym.theory.hlikelihood import HLikelihood
from hsym.theory.information import information, inverse_information
from hsym.theory.marginal import marginal, posterior
from hsym.theory.remainder import Estimates, error_of, inverse_at_known_parameters
from hsym.theory.results import Result, Status, Step, say_when

_LONGEST_MODE_AVERAGED = 100
_LONGEST_LINEARISED = 100
_INVERSE = notation.scripted("I", "h", -1)


class Decomposition(NamedTuple):
    """A variance as the mean of tau = Var(v | theta, y) plus the variance of e = vhat - E(v | theta, y)."""

    within: sp.Expr
    between: sp.Expr
    condition: Boolean


def error_variance(h: HLikelihood, mhle: Estimates | None, mode: Estimates | None = None) -> Result:
    """The covariance matrix of the errors. Without a closed MHLE, the variances of the `mode` at known parameters."""
    if not mhle:
        return _at_known_parameters(
            h, mode, say("The MHLE has no closed form for all data, so neither has its variance.")
        )
    try:
        errors = _errors(h, h.axes, mhle)
        matrix, condition = _covariances(h, errors)
    except Unable as error:
        return _at_known_parameters(h, mode, say(f"The errors' moments have no closed form: {error}."))
    if condition is sp.false:
        return Result(status=Status.DOES_NOT_EXIST, reason=say("An error has no finite variance."))
    if any(is_open(entry.value) for entry in matrix.entries):
        return Result(matrix, Status.NO_CLOSED_FORM, condition, say("Some moments stand as integrals or series."))
    steps = [*_beside_approximations(h, errors, matrix), *_decomposed(h, mhle, flat_prior=True)]
    return Result(matrix, Status.PROVED, condition, steps=tuple(steps))


def _at_known_parameters(h: HLikelihood, mode: Estimates | None, reason: Prose) -> Result:
    if not mode or max(map(size, mode.values())) > _LONGEST_MODE_AVERAGED:
        return Result(status=Status.NO_CLOSED_FORM, reason=reason)
    with suppress(Unable):
        found = {axis: _variance_of_mode(h, axis, mode) for axis in h.unobservables}
        condition = _condition(h, [each.condition for each in found.values()])
        if condition is not sp.false:
            entries = (Entry(x, None, h.in_coordinates(each.value), loops) for (x, loops), each in found.items())
            inverse = inverse_at_known_parameters(h)
            beside = say("The inverse information at known parameters", say_when(inverse.condition), " is")
            steps = [_matrix_step(beside, _INVERSE, inverse.value)] if inverse.value else []
            return Result(
                Blocks(h.unobservables, tuple(entries), is_vector=True),
                Status.NO_CLOSED_FORM,
                condition,
                say(reason, " These are the variances of the modes' errors at known parameters."),
                inverse.where,
                (*steps, *_decomposed(h, mode, flat_prior=False)),
            )
    return Result(status=Status.NO_CLOSED_FORM, reason=reason)


def _variance_of_mode(h: HLikelihood, axis: Axis, mode: Estimates) -> Closed:
    """By (6.4) where the law given the data is known: it integrates the unobservable out first, and so leaves less."""
    with suppress(Unable):
        tau, e, condition = _given_everything(h, axis, mode)
        within, between = expectation(tau, h.model), variance(_random_part(h, e), h.model)
        if (condition := condition & within.condition & between.condition) is not sp.false:
            return Closed(within.value + between.value, condition)
    return variance(_random_part(h, _errors(h, (axis,), mode)[axis]), h.model)


def _random_part(h: HLikelihood, expr: sp.Expr) -> sp.Expr:
    """A constant adds nothing to a variance, but would be multiplied into every integral that stands."""
    random = [x for law in h.model.laws for x in variables_of(law)]
    terms = sp.Add.make_args(split_logs(expr, h.plain_given, fully=True))
    return sp.Add(*(term for term in terms if depends_on(term, *random)))


def _matrix_step(text: Prose, name: sp.Expr, matrix: Blocks) -> Step:
    return Step(text, matrix.typical()) if matrix.is_finite else Step(text, matrix, name)


def _errors(h: HLikelihood, axes: tuple[Axis, ...], estimates: Estimates) -> dict[Axis, sp.Expr]:
    """In the declared names, where the laws are."""
    return {axis: gather(substitute(error_of(h, axis, estimates), h.forward)) for axis in axes}


def _condition(h: HLikelihood, conditions: list[Boolean]) -> Boolean:
    return h.in_coordinates(tidy(sp.And(*conditions), h.plain_given))


def _covariances(h: HLikelihood, errors: dict[Axis, sp.Expr]) -> tuple[Blocks, Boolean]:
    pairs = combinations_with_replacement(errors, 2)
    found = [each for first, second in pairs for each in _between(h, first, second, errors)]
    matrix = Blocks(tuple(errors), tuple(entry for entry, _ in found)).map(h.in_coordinates)
    return matrix, _condition(h, [condition for _, condition in found])


def _between(h: HLikelihood, first: Axis, second: Axis, errors: dict[Axis, sp.Expr]) -> Iterator[tuple[Entry, Boolean]]:
    """Two families over one loop have one covariance between different units, and more within a unit."""
    loops = tuple(dict.fromkeys((*first.loops, *second.loops)))
    value, condition = covariance(errors[first], errors[second], h.model)
    if shared := [loop for loop in first.loops if loop in second.loops]:
        if len(loops) > 1:
            raise Unable("the errors of nested effects have no closed covariance here")
        i, step = shared[0].symbol, sp.Dummy("#step", integer=True, positive=True)
        k = fresh_index(i, *errors.values(), *h.model.symbols.values())
        apart = covariance(errors[first], substitute(errors[second], {i: i + step}), h.model)
        across = apart.value.xreplace({step: k - i})
        column, both = substitute(second.symbol, {i: k}), (*loops, shared[0]._replace(symbol=k))
        yield Entry(first.symbol, column, across, both), apart.condition
        value = value if condition is sp.false else shortest(value - substitute(across, {k: i}))
    yield Entry(first.symbol, second.symbol, value, loops), condition


def _beside_approximations(h: HLikelihood, errors: dict[Axis, sp.Expr], exact: Blocks) -> Iterator[Step]:
    with suppress(Unable):
        inverse = inverse_information(h, information(h))
        if inverse.status is Status.PROVED and inverse.value.axes == exact.axes and not inverse.where:
            if _agree(inverse.value, exact):
                yield Step(say("This is exactly the inverse information", say_when(inverse.condition), "."))
                return
            yield _matrix_step(
                say("The inverse information", say_when(inverse.condition), " gives instead"), _INVERSE, inverse.value
            )
    with suppress(Unable):
        if max(map(size, errors.values())) > _LONGEST_LINEARISED:
            return
        approximate, _ = _covariances(h, {axis: linearised(error, h.model) for axis, error in errors.items()})
        if not _agree(approximate, exact):
            text = say("The δ-method, with each estimate linear in its sums, gives")
            yield _matrix_step(text, notation.scripted("V", "delta"), approximate)


def _agree(first: Blocks, second: Blocks) -> bool:
    values: dict[tuple[str, str, int], sp.Expr] = {}
    for side, matrix in ((1, first), (-1, second)):
        for entry in matrix.entries:
            place = name_of(entry.row), name_of(entry.column), len(entry.loops)
            values[place] = values.get(place, 0) + side * entry.value
    return all(map(is_zero, values.values()))


def _decomposed(h: HLikelihood, estimates: Estimates, flat_prior: bool) -> Iterator[Step]:
    routes = [(sampling_decomposition, "theta", "Over repeated samples, Meng's (6.4) gives")]
    if flat_prior:
        routes.append((posterior_decomposition, "y", "Under a prior that is flat on the stated scales, (6.3) gives"))
    for axis in h.unobservables:
        v, error = axis.symbol, notation.InOrder(notation.hat(axis.symbol), -axis.symbol)
        tau = notation.variance(v, given=("theta", "y"))
        e = notation.InOrder(notation.hat(v), -notation.expectation(v, given=("theta", "y")))
        for route, given, opening in routes:
            with suppress(Unable):
                within, between, condition = route(h, axis, estimates)
                members = (
                    notation.variance(error, given=given),
                    notation.InOrder(notation.expectation(tau, given=given), notation.variance(e, given=given)),
                    notation.InOrder(*(notation.enclosed(x) if x.is_Add else x for x in (within, between))),
                )
                when = say(", when ", condition, ",") if condition is not sp.true else say()
                yield Step(say(opening, when), notation.phrase(members[0], " = ", members[1], " = ", members[2]))


def sampling_decomposition(h: HLikelihood, axis: Axis, estimates: Estimates) -> Decomposition:
    """(6.4): over the data, at fixed parameters."""
    tau, e, condition = _given_everything(h, axis, estimates)
    within, between = expectation(tau, h.model), variance(_random_part(h, e), h.model)
    return _decomposition(h, within.value, between.value, [condition, within.condition, between.condition])


def posterior_decomposition(h: HLikelihood, axis: Axis, estimates: Estimates) -> Decomposition:
    """(6.3): over the parameters given the data, under a prior that is flat on their stated scales."""
    tau, e, condition = _given_everything(h, axis, estimates)
    parameters, likelihood = tuple(each.symbol for each in h.parameters), marginal(h)
    if h.constraints or likelihood.status is not Status.PROVED or likelihood.where or not parameters:
        raise Unable("the posterior has no closed form")
    law = Law(
        parameters[::-1],
        "latent",
        h.glossary.name(likelihood.value, fully=True),
        tuple(h.bounds[x] for x in parameters[::-1]),
    )
    given = (*(c for c in h.given if not depends_on(c, *parameters)), *h.glossary.facts)
    conditions, moments = [condition, law_log_mass(law, given).condition], []
    tau, e = (h.glossary.name(h.rescaled(part), fully=True) for part in (tau, e))
    for moment in (tau, e, e**2):
        for conditional in conditionals(law, given):
            moment, needed = mean(moment, *conditional)
            conditions.append(needed)
        moments.append(moment)
    if depends_on(sp.And(*conditions), *parameters) or sp.false in conditions:
        raise Unable("the posterior moments are not finite")
    return _decomposition(h, moments[0], moments[2] - moments[1] ** 2, conditions)


def _given_everything(h: HLikelihood, axis: Axis, estimates: Estimates) -> tuple[sp.Expr, sp.Expr, Boolean]:
    """tau and e, in the declared names."""
    law = posterior(h, h.declared[h.axes.index(axis)].symbol)
    v = substitute(axis.symbol, h.forward)
    first, second = mean(v, *law), mean(v**2, *law)
    if second.condition is sp.false:
        raise Unable("the unobservable has no variance")
    estimate = _errors(h, (axis,), estimates)[axis] + v
    e = shortest(estimate - first.value)
    return shortest(second.value - first.value**2), e, second.condition


def _decomposition(h: HLikelihood, within: sp.Expr, between: sp.Expr, conditions: list[Boolean]) -> Decomposition:
    condition = _condition(h, conditions)
    if condition is sp.false or is_open(within + between):
        raise Unable("the parts of the variance have no closed form")
    return Decomposition(h.in_coordinates(shortest(within)), h.in_coordinates(shortest(between)), condition)
