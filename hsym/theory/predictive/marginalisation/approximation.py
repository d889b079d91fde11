"""The verb, and what it returns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.errors import InputError, Unable
from hsym.language.prose import Prose
from hsym.language.reader import read_expression
from hsym.model.model import Model, name_of
from hsym.model.values import Values
from hsym.numeric.evaluate import unfixed
from hsym.numeric.points import is_met
from hsym.theory.answer import Answer
from hsym.theory.predictive.answer import INTERVALS, Method, Region, require_choice
from hsym.theory.predictive.laws import product_of
from hsym.theory.predictive.marginalisation.expansion import Expansion, expand_about
from hsym.theory.predictive.problem import Improper, NoAnswer
from hsym.theory.results import Definition, Status
from hsym.theory.well_formed import require_well_formed

if TYPE_CHECKING:
    from hsym.theory.predictive.marginalisation.ridge import Curve


@dataclass(frozen=True, repr=False)
class Approximation(Answer, view="predict.approximation"):
    model: Model
    status: Status = Status.NO_CLOSED_FORM
    reason: Prose = field(default_factory=Prose)
    function: Definition | None = None
    """t, and g in the elements of u."""
    u: tuple[sp.Symbol, ...] = ()
    score: sp.ImmutableMatrix | None = None
    """l, at any u; like `curvature`, R, and `centre`, u*."""
    curvature: sp.ImmutableMatrix | None = None
    centre: sp.ImmutableMatrix | None = None
    maximiser: Mapping[sp.Symbol, sp.Expr] | None = None
    """u_t, where it has a closed form."""
    kernel: sp.Expr | None = None
    density: sp.Expr | None = None
    """The kernel, normalised."""
    condition: Boolean = sp.true
    where: tuple[Definition, ...] = ()
    missing: tuple[str, ...] = ()
    """Names that need values before there are numbers."""
    curve: Curve | None = None
    region: Region | None = None
    held: tuple[str, ...] = ()
    """Unobservables that were given values, so that the law is conditional on them as well as on the data."""

    @property
    def undecided(self) -> bool:
        return self.status is Status.UNDECIDED


def approximate(
    model: Model, function: str, values: Values, level: float = 0.9, interval: str = "highest-density"
) -> Approximation:
    require_choice("interval", interval, INTERVALS)
    if not 0 < level < 1:
        raise InputError(f"the level must lie between 0 and 1, as 0.9 does, but it is {level}")
    if not isinstance(function, str) or not isinstance(g := read_expression(function, model, "the function"), sp.Expr):
        raise InputError('the function must be the text of a formula, such as "z[1] + z[2]"')
    held = tuple(name for law in model.latent for x in law.variables if (name := name_of(x)) in values)
    answer = Approximation(model, held=held)
    try:
        expansion = expand_about(model, g, values)
        answer = _in_symbols(answer, expansion, values)
        if found := expansion.normalised():
            answer = replace(answer, density=found[0], condition=found[1])
        _require_well_formed(answer)
        return answer if answer.missing else _in_numbers(answer, expansion, values, level, interval)
    except (NoAnswer, Unable) as error:
        stopped = Method.stopped(error)
        return replace(answer, status=stopped.status, reason=stopped.reason)


def _require_well_formed(answer: Approximation) -> None:
    assert answer.function is not None
    matrices = (matrix for matrix in (answer.score, answer.curvature, answer.centre) if matrix is not None)
    formulas = [
        answer.function.value,
        answer.kernel,
        answer.density,
        answer.condition,
        *(answer.maximiser or {}).values(),
    ]
    names = [x.name for x in (answer.function.symbol, *answer.u)]
    for formula in (*formulas, *(entry for matrix in matrices for entry in matrix)):
        if formula is not None:
            require_well_formed(formula, answer.model, answer.where, names)


def _in_symbols(answer: Approximation, expansion: Expansion, values: Values) -> Approximation:
    log_kernel, where = expansion.log_kernel, expansion.glossary.where(expansion.log, expansion.g)
    return replace(
        answer,
        status=Status.NO_CLOSED_FORM if log_kernel is None else Status.PROVED,
        function=Definition(expansion.t, expansion.g),
        u=expansion.u,
        score=expansion.score,
        curvature=expansion.curvature,
        centre=expansion.centre,
        maximiser=expansion.maximiser,
        kernel=None if log_kernel is None else product_of(log_kernel),
        where=where,
        missing=tuple(sorted(unfixed([expansion.log, expansion.g], values, where) - {x.name for x in expansion.u})),
    )


def _in_numbers(
    answer: Approximation, expansion: Expansion, values: Values, level: float, interval: str
) -> Approximation:
    from hsym.theory.predictive.marginalisation.ridge import Ridge
    from hsym.theory.predictive.numbers import RULES, region_of

    if not is_met(answer.model, answer.condition, values, answer.where):
        raise Improper("it has finite mass only when ", answer.condition)
    curve = Ridge(expansion, values).curve()
    return replace(answer, curve=curve, region=region_of(RULES[interval](curve.law, level), level, float))
