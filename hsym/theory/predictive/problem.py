"""A model read as a prediction problem: data, one future value, and the parameters that stand between them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.errors import HsymError, Unable
from hsym.language.prose import Prose, joined, say
from hsym.model.functions import MaxOver, MinOver
from hsym.model.model import Bounds, Loop, Model, name_of
from hsym.model.values import Values
from hsym.numeric.evaluate import evaluate, is_fixed
from hsym.symbolic.algebra import expand, factor, shortest, size
from hsym.symbolic.signs import sign
from hsym.symbolic.sums import depends_on, free_names, total
from hsym.theory.hlikelihood import HLikelihood
from hsym.theory.predictive.elimination import Maximum, Objective, maximise, nest
from hsym.theory.statistics import Glossary

_LONGEST_UNNAMED, _MOST_PARAMETERS_IN_SYMBOLS = 9, 3


class NoAnswer(HsymError):
    """A settled finding that there is no law, where `Unable` says that nothing could be settled."""

    def __init__(self, *parts: Any) -> None:
        self.reason: Prose = say(*parts)
        super().__init__(self.reason)


class NotApplicable(NoAnswer):
    pass


class Improper(NoAnswer):
    pass


class Unit(NamedTuple):
    """The law of the future value, or of one observation for each value of the loops."""

    variable: sp.Expr
    log_density: sp.Expr
    bounds: Bounds
    loops: tuple[Loop, ...]
    discrete: bool

    @property
    def count(self) -> sp.Expr:
        return total(sp.S.One, self.loops)


class Extreme(NamedTuple):
    """The least or greatest value, where that end of the support moves with the parameters."""

    side: int
    """0 for the least and 1 for the greatest, as in Bounds."""
    of_data: sp.Expr
    of_all: sp.Symbol
    """A name for the same with the future value counted in."""


@dataclass(frozen=True, eq=False)
class Problem:
    model: Model
    parameters: Mapping[sp.Symbol, Bounds]
    data: tuple[Unit, ...]
    future: Unit
    domain: tuple[Boolean, ...]
    glossary: Glossary
    design: Values | None = None
    """If given, known quantities enter the formulas as numbers, since with many parameters they would swamp them."""

    @property
    def z(self) -> sp.Symbol:
        return self.future.variable

    @property
    def units(self) -> tuple[Unit, ...]:
        return (*self.data, self.future)

    def has_parameter(self, expr: sp.Basic) -> bool:
        return depends_on(expr, *self.parameters)

    def has_future(self, expr: sp.Basic) -> bool:
        return depends_on(expr, self.z, *(extreme.of_all for extreme in self.extremes))

    def fresh(self, name: str, **assumptions: bool) -> sp.Symbol:
        while name in self.model.symbols:
            name += "_"
        return sp.Symbol(name, real=True, **assumptions)

    def statistics(self, expr: sp.Expr) -> sp.Expr:
        """Sums of counts are named as totals, which stay whole in floating point where means do not."""
        named = self.glossary.name(expr, fully=True)
        for symbol, value in self.glossary.where(named):
            for whole in value.atoms(sp.Sum):
                if (
                    whole.function.is_integer
                    and isinstance(whole.function, sp.Indexed)
                    and value != whole
                    and not (value / whole).has(sp.Sum)
                ):
                    counted = self.glossary.define(
                        whole, name_of(whole.function).upper(), integer=True, nonnegative=whole.function.is_nonnegative
                    )
                    named = named.xreplace({symbol: counted * value / whole})
        if self.design is None:
            return named
        known = (x for x in named.free_symbols if not self.has_parameter(x) and not named.has(sp.Sum))
        where = self.glossary.where(named)
        numbers = {x: evaluate(x, self.design, where) for x in known if is_fixed(x, self.design, where)}
        return named.xreplace({x: sp.Rational(repr(number)) for x, number in numbers.items()})

    def abbreviated(self, value: sp.Expr, name: str, positive: bool = False) -> sp.Expr:
        """A function of the data, under a name if it is long or if its sign does not show."""
        value = shortest(factor(value)) if self.design is None else expand(value).evalf(17)
        is_positive = self.design is None and sign(value, self.given) == 1
        if size(value) <= _LONGEST_UNNAMED and (is_positive or not positive):
            return value
        return self.glossary.define(value, name, **{"positive" if positive or is_positive else "real": True})

    def spelled_out(self, expr: sp.Basic) -> sp.Basic:
        """Without the names of extremes that count the future value in."""
        return expr.xreplace({e.of_all: (sp.Min, sp.Max)[e.side](e.of_data, self.z) for e in self.extremes})

    @cached_property
    def is_independent(self) -> bool:
        """Whether the observations and the future value are independent and uncensored."""
        return not any(self.model.parents(law) or law.censoring for law in self.model.laws)

    def fixed_bounds(self, unit: Unit) -> Bounds:
        """What holds the unit's support whatever the parameters."""
        widest = (sp.S.Zero if unit.variable.is_nonnegative else -sp.oo, sp.oo)
        return Bounds(*(far if self.has_parameter(end) else end for end, far in zip(unit.bounds, widest, strict=True)))

    def _extreme(self, unit: Unit, side: int) -> sp.Expr:
        if not free_names(unit.bounds[side]).isdisjoint(loop.symbol.name for loop in unit.loops):
            raise Unable("the support moves with the parameters, and differently for each observation")
        over = (MinOver, MaxOver)[side]
        return self.statistics(over(unit.variable, *reversed(unit.loops))) if unit.loops else unit.variable

    @cached_property
    def extremes(self) -> tuple[Extreme, ...]:
        """For each moving end that the future value shares with some of the data."""
        found = []
        for side, end in enumerate(self.future.bounds):
            alike = [unit for unit in self.data if self.has_parameter(end) and unit.bounds[side] == end]
            if alike:
                pick = (sp.Min, sp.Max)[side]
                of_data = pick(*(self._extreme(unit, side) for unit in alike))
                signs = {"positive" if self.z.is_positive else "real": True}
                found.append(Extreme(side, of_data, self.glossary.define(pick(of_data, self.z), "extreme", **signs)))
        return tuple(found)

    def _gaps(self, units: tuple[Unit, ...]) -> list[sp.Expr]:
        """What must be positive for the units to lie inside their moving supports."""
        shared = {(e.side, self.future.bounds[e.side]): e.of_all for e in self.extremes if self.future in units}
        gaps = [
            (shared.get((side, end)) or self._extreme(unit, side), side, end)
            for unit in units
            for side, end in enumerate(unit.bounds)
            if self.has_parameter(end)
        ]
        return list(dict.fromkeys(end - value if side else value - end for value, side, end in gaps))

    @cached_property
    def support_moves(self) -> bool:
        return bool(self._gaps(self.units))

    @cached_property
    def given(self) -> tuple[Boolean, ...]:
        facts = [*self.domain, self.fixed_bounds(self.future).condition(self.z, self.future.discrete)]
        for extreme in self.extremes:
            beyond = sp.Ge if extreme.side else sp.Le
            facts += [beyond(extreme.of_all, extreme.of_data), beyond(extreme.of_all, self.z)]
        if len(self.extremes) == 2:
            facts.append(self.extremes[0].of_data < self.extremes[1].of_data)
        return tuple(fact for fact in facts if fact not in (sp.true, sp.false))

    def objective(self, units: tuple[Unit, ...]) -> Objective:
        log = self.statistics(sp.Add(*(total(unit.log_density, unit.loops) for unit in units)))
        return nest(log, self.parameters, self._gaps(units), self.given)

    @cached_property
    def joint(self) -> Objective:
        """The log of the joint density of the data and the future value."""
        return self.objective(self.units)

    @cached_property
    def joint_maximum(self) -> Maximum:
        return self.maximise_units(self.units)

    def maximise_units(self, units: tuple[Unit, ...]) -> Maximum:
        """Return the maximum of the units' density, with closed forms only where they cannot overflow."""
        maximum = maximise(self.joint if units == self.units else self.objective(units))
        if self.can_overflow(maximum.rest):
            return Maximum(self.build_unfactored_objective(units), {}, (), True)
        return maximum

    def can_overflow(self, rest: Objective) -> bool:
        """Return whether a sum holds exp(b x), with b left to a numeric step and no intercept to offset it."""
        powers = (power for whole in rest.log.atoms(sp.Sum) for power in whole.atoms(sp.exp, sp.Pow))
        return any(depends_on(power.exp, *rest.ranges) for power in powers)

    def build_unfactored_objective(self, units: tuple[Unit, ...]) -> Objective:
        """Return the objective with each unit's log density whole under its sum."""
        logs = ((sp.powsimp(unit.log_density, combine="exp"), unit.loops) for unit in units)
        log = sp.Add(*(sp.Sum(each, *reversed(loops)) if loops else each for each, loops in logs))
        return nest(log, self.parameters, self._gaps(units), self.given)


def read_problem(model: Model, values: Values) -> Problem:
    """Parameters that `values` fixes count as known."""
    _check_structure(model)
    likelihood = HLikelihood(replace(model, scales=()))
    units = [
        (
            term.law.role,
            Unit(term.law.variable, _cancelled(term.log_density), term.law.bounds[0], term.loops, term.law.discrete),
        )
        for term in likelihood.terms
    ]
    data, (future,) = (tuple(unit for role, unit in units if role == wanted) for wanted in ("observed", "latent"))
    parameters = {f.symbol: f.bounds for f in model.fixed if f.role == "parameter" and f.name not in values}
    if any(isinstance(symbol, sp.Indexed) or symbol.is_integer for symbol in parameters):
        raise Unable("prediction needs continuous parameters that have no index")
    variables = [unit.variable for _, unit in units]
    if any(depends_on(sp.Tuple(*unit.bounds), *variables) for _, unit in units):
        raise Unable("the support of one variable moves with another")
    design = without_data(model, values) if len(parameters) > _MOST_PARAMETERS_IN_SYMBOLS else None
    return Problem(model, parameters, data, future, model.domain, likelihood.glossary, design)


def without_data(model: Model, values: Values) -> Values:
    return values.only(item.name for item in model.fixed)


def _cancelled(log_density: sp.Expr) -> sp.Expr:
    """With log Γ(a + 1) - log Γ(a) as log a."""
    found = {part.args[0]: part for part in log_density.atoms(sp.loggamma)}
    return log_density.xreplace({found[a + 1]: part + sp.log(a) for a, part in found.items() if a + 1 in found})


def _check_structure(model: Model) -> None:
    unobservables = [x for law in model.latent for x in law.variables]
    if not unobservables or not model.observed:
        raise NotApplicable(
            "Prediction needs observed data and a future value: one latent variable, as in "
            "`latent z ~ Normal(mean=mu, sd=sigma)`."
        )
    if len(unobservables) > 1 or model.latent[0].loops or isinstance(unobservables[0], sp.Indexed):
        distinct = {name_of(x): x for x in unobservables}.values()
        raise NotApplicable(
            "These methods give the law of one future value, but the unobservables ",
            joined(distinct),
            " are many. `hsym fit` predicts them, and `hsym derive` gives their estimators and error variances.",
        )
    if any(len(law.variables) > 1 for law in model.observed):
        raise Unable("prediction from jointly distributed observations is not covered")
