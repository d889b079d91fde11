"""The h-information: minus the Hessian of h, expected (Meng's 6.2) or observed, and its inverse."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.errors import Unable
from hsym.language.prose import Prose, joined, say
from hsym.model.notation import scripted
from hsym.symbolic.abbreviations import Abbreviations, written_out
from hsym.symbolic.algebra import factors, shortest, size
from hsym.symbolic.blocks import Blocks
from hsym.symbolic.conditions import tidy
from hsym.symbolic.expectation import expectation, is_open
from hsym.symbolic.gradients import least_sizes
from hsym.symbolic.kernels import Closed
from hsym.symbolic.kernels.kernel import positive
from hsym.symbolic.peaks import has_kink
from hsym.symbolic.schur import Schur, Singular
from hsym.symbolic.signs import sign
from hsym.symbolic.sums import free_names, substitute
from hsym.symbolic.tridiagonal import Tridiagonal
from hsym.theory.hlikelihood import HLikelihood
from hsym.theory.results import Definition, Result, Status, Step, say_when
from hsym.theory.score_variance import compute_score_variance

_LONGEST_GIVEN_A_SIGN = 50
_MOST_ENTRIES_GIVEN_A_SIGN = 12
_LONGEST_UNNAMED = 25
_LONGEST_FACTORED_DIVISOR = 150


def mean_of(h: HLikelihood, expr: sp.Expr) -> Closed:
    """The mean of an expression in the coordinates, over the data and the unobservables."""
    value, condition = expectation(substitute(expr, h.forward), h.model)
    return Closed(h.in_coordinates(value), h.in_coordinates(condition))


@lru_cache(maxsize=8)
def information(h: HLikelihood) -> Result:
    if not h.smooth_axes:
        return Result(status=Status.NOT_APPLICABLE, reason=say("h has no continuous coordinate."))
    means = {entry.value: mean_of(h, -entry.value) for entry in h.hessian.entries}
    for row, column, value, _ in h.hessian.entries:
        if means[value].condition is sp.false:
            reason = say("The second derivative of h in ", row, " and ", column, " has no finite mean.")
            return Result(status=Status.DOES_NOT_EXIST, reason=reason)
    matrix = h.hessian.map(lambda value: means[value].value)
    condition = tidy(sp.And(*(mean.condition for mean in means.values()), least_sizes(matrix)), h.given)
    named, where = _with_long_parts_named(h, matrix)
    if any(is_open(entry.value) for entry in matrix.entries):
        reason = say("Some means have no closed form, and stand as integrals, provided these converge. ", _caution(h))
        return Result(named, Status.NO_CLOSED_FORM, condition, reason, where, _describe_score_variance(h))
    steps = (_definiteness(h, matrix, condition), *_describe_score_variance(h))
    return Result(named, Status.PROVED, condition, _caution(h), where, steps)


def _describe_score_variance(h: HLikelihood) -> tuple[Step, ...]:
    """Return a step with the variance of the score if h has a corner in a parameter, and otherwise no step."""
    if not has_kink(h.value, *(x for x, _ in h.parameters)):
        return ()
    opening = "h has a corner in a parameter, so the pointwise information need not be the variance of the score"
    try:
        variance = compute_score_variance(h)
    except Unable as error:
        return (Step(say(f"{opening}. That variance was not found: {error}.")),)
    text = say(f"{opening}. In ", joined(x for x, _ in h.parameters), say_when(variance.condition), " that variance is")
    return (Step(text, variance.value.typical()),)


def _with_long_parts_named(h: HLikelihood, matrix: Blocks) -> tuple[Blocks, tuple[Definition, ...]]:
    """Many entries share one integral or one linear predictor, which is then written and evaluated once."""
    names = Abbreviations(h.model.symbols)
    indices = list(dict.fromkeys(loop.symbol for law in h.model.laws for loop in law.loops))
    found = sp.Tuple(*(entry.value for entry in matrix.entries)).atoms(sp.Integral, sp.exp)
    long = (part for part in found if isinstance(part, sp.Integral) or size(part) > _LONGEST_UNNAMED)
    closed = [part for part in sp.ordered(long) if free_names(part) <= {*h.model.symbols, *map(str, indices)}]
    outermost = (part for part in closed if not any(other != part and other.has(part) for other in closed))
    symbols = {part: names.name("W", part, indices) for part in outermost}
    return matrix.map(lambda value: value.xreplace(symbols)), tuple(Definition(*pair) for pair in names.definitions)


def _caution(h: HLikelihood) -> Prose:
    coordinates = [axis.symbol for axis in h.smooth_axes]
    if h.counts:
        return say("A discrete unobservable has no derivative, so it has no row.")
    if any(law.support.has(*h.model.parameters) for law in h.model.laws):
        return say("A support moves with the parameters, so this mean Hessian need not be the variance of the score.")
    if has_kink(h.value, *coordinates):
        return say("Derivatives are taken pointwise, so a kink in h adds nothing.")
    return say()


def observed_information(h: HLikelihood, mhle: Mapping[sp.Expr, sp.Expr]) -> Result:
    """Minus the Hessian at the MHLE."""
    return Result(h.hessian.map(lambda value: shortest(substitute(-value, mhle))))


def definite_when(h: HLikelihood, matrix: Blocks) -> Boolean:
    """The condition under which the matrix is positive definite."""
    if len(matrix.entries) > _MOST_ENTRIES_GIVEN_A_SIGN:
        raise Unable("the minors are too many to be given a sign")
    names = Abbreviations(h.model.symbols)
    try:
        schur = Schur(matrix, names)
    except Singular:
        return sp.false
    if not schur.is_written_out or any(isinstance(pivot, Tridiagonal) for pivot in schur.pivots.values()):
        raise Unable("the minors are not written out")
    margins = [written_out(margin, names.definitions) for margin in (*schur.pivots.values(), *schur.minors())]
    if any(margin.has(sp.Sum) or size(margin) > _LONGEST_GIVEN_A_SIGN for margin in margins):
        raise Unable("the minors are too long to be given a sign")
    return tidy(positive(tuple(margins), h.given), h.given)


def _definiteness(h: HLikelihood, matrix: Blocks, is_finite: Boolean) -> Step:
    try:
        condition = tidy(definite_when(h, matrix) & is_finite, h.given)
    except Unable:
        return Step(say("Its definiteness was not established."))
    if condition in (sp.true, sp.false):
        return Step(say(f"It is {'' if condition else 'not '}positive definite."))
    return Step(say("It is positive definite when ", condition, "."))


def inverse_information(h: HLikelihood, info: Result) -> Result:
    """From the result of `information`. Where that has numbers, so has this, whether or not it has a formula."""
    if info.value is None:
        return Result(status=info.status, condition=info.condition, reason=info.reason)
    names = Abbreviations(h.model.symbols, info.where)
    try:
        schur = Schur(info.value, names)
        matrix = schur.inverse()
    except Singular:
        return Result(
            status=Status.DOES_NOT_EXIST,
            condition=info.condition,
            reason=say("The information is singular. ", info.reason),
        )
    except Unable as error:
        reason = say(f"The inverse has no closed form: {error}.")
        return Result(None, Status.NO_CLOSED_FORM, info.condition, reason, number=_inverted(info.number))
    chains = [pivot.condition for pivot in schur.pivots.values() if isinstance(pivot, Tridiagonal)]
    steps = list(_definiteness_in_numbers(info.number))
    # A diagonal complement would only repeat the reciprocals of entries that are shown already.
    if any(len(group) > 1 for group in schur.groups) and (schur.pivots or not schur.is_written_out):
        text = say("The block of ", joined(schur.border), " is the inverse of the Schur complement")
        steps.insert(0, Step(text, schur.complement.xreplace({value: name for name, value in names.definitions})))
    left = say(
        "Each ", scripted("V", "ab"), " is that entry of the inverse of the Schur complement, too large to expand."
    )
    return Result(
        matrix,
        info.status if schur.is_written_out else Status.NO_CLOSED_FORM,
        _require_nonzero(h, tidy(sp.And(info.condition, *chains), h.given), schur.divisors, names),
        say() if schur.is_written_out else left,
        tuple(Definition(*pair) for pair in names.definitions),
        tuple(steps),
        _inverted(info.number),
        frozenset(schur.placeholders),
    )


def _require_nonzero(h: HLikelihood, condition: Boolean, divisors: list[sp.Expr], names: Abbreviations) -> Boolean:
    """Return `condition`, and that each factor of the `divisors` that was not shown to have a sign is not zero."""
    given, needs = (*h.given, condition), []
    for divisor in divisors:
        whole = written_out(divisor, names.definitions)
        if size(whole) > _LONGEST_FACTORED_DIVISOR or is_open(whole):
            needs.append(sp.Ne(divisor, 0, evaluate=False))
            continue
        if sign(whole, given) in (1, -1):
            continue
        for part, exponent in factors(h.glossary.name(whole, fully=True))[1]:
            # A named sum of squares is a positive symbol, so its sign is judged on its definition.
            if exponent > 0 and sign(h.glossary.expand(part), given) not in (1, -1):
                relation = sp.Gt if part.is_Symbol and part.is_nonnegative else sp.Ne
                is_long = size(part) > max(_LONGEST_UNNAMED, size(divisor))
                needs.append(relation(divisor if is_long else shortest(part), 0, evaluate=False))
    return sp.And(condition, *needs)


def _definiteness_in_numbers(rows: list[list[float]] | None) -> Iterator[Step]:
    if rows is not None and _inverted(rows) is not None:
        import numpy as np

        is_definite = np.linalg.eigvalsh(_balance_matrix(rows)[0])[0] > 0
        yield Step(say(f"At these values the information is {'' if is_definite else 'not '}positive definite."))


def _inverted(rows: list[list[float]] | None) -> list[list[float]] | None:
    if rows is None:
        return None
    import numpy as np

    if not np.isfinite(rows).all() or not np.any(rows, axis=0).all():
        return None
    balanced, scales = _balance_matrix(rows)
    return None if np.linalg.cond(balanced) > 1e12 else (np.linalg.inv(balanced) / scales).tolist()


def _balance_matrix(rows: list[list[float]]) -> tuple[Any, Any]:
    """Return the matrix with the units of its coordinates divided out, and the divisor of each entry."""
    import numpy as np

    matrix = np.array(rows, dtype=float)
    diagonal = np.abs(matrix.diagonal())
    scale = np.sqrt(np.where(diagonal > 0, diagonal, np.abs(matrix).max(axis=0)))
    return matrix / np.outer(scale, scale), np.outer(scale, scale)
