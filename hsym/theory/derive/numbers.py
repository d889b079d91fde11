"""The value of a result once `--at` and `--data` fix its symbols: from its formula, or else from a numeric fit."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.errors import Unable
from hsym.language.prose import Prose, joined
from hsym.model.model import Loop, Model, indices_of, name_of, names_in, references
from hsym.model.values import Column, Values
from hsym.numeric.evaluate import evaluate, is_fixed, unfixed
from hsym.symbolic.blocks import Blocks, axis_of
from hsym.symbolic.sums import depends_on, substitute, total
from hsym.theory.derive.rounding import is_tie, perturb_columns
from hsym.theory.hlikelihood import HLikelihood
from hsym.theory.joint.provisos import provisos
from hsym.theory.predictors import without_predictors
from hsym.theory.results import Definition, Estimator, Result

_DIFFERENCES: dict[str, Any] = {"gap": "profile", "laplace_error": "aphl"}
LIKELIHOODS = ("marginal", "profile", "aphl", "aphl2", "reml", *_DIFFERENCES)
_OBJECTIVE_TOLERANCE = 1e-7
_STABILITY_TOLERANCE = 1e-6
_MOST_ROWS = 500
_MOST_ELEMENTS = 10**6


class Numbers:
    def __init__(self, model: Model, h: HLikelihood, values: Values) -> None:
        self.model, self.h, self.values = model, h, _on_both_scales(h, values)
        # With no data the elements are all alike, and a long list of them would cost time and tell nothing.
        self._most_elements = _MOST_ELEMENTS if values.columns else _MOST_ROWS
        self.has_sought_mhle = False
        self._at_fitted_mhle: Values | None = None

    @property
    def is_complete(self) -> bool:
        """Whether the data, the known quantities and the sizes all have values."""
        model = self.model
        needed = [x for law in model.observed for x in law.variables]
        needed += [item.symbol for item in model.fixed if item.role != "parameter"]
        return all(name_of(x) in self.values for x in needed)

    @property
    def has_parameters(self) -> bool:
        return all(name_of(x) in self.values for x in self.model.parameters)

    def find_violation(self, ignored: Sequence[sp.Expr] = ()) -> Boolean | None:
        """Return a support or proviso of the model that the values violate and that is free of `ignored`, or None."""
        needs = [self.h.size_condition, *(constraint.closed for constraint in self.h.constraints)]
        needs += [self.h.in_coordinates(proviso.condition) for proviso in provisos(self.model) if proviso.is_necessary]
        return next((c for c in needs if not depends_on(c, *ignored) and self.holds(c, ()) is False), None)

    def of(self, result: Result) -> Any:
        """None unless the value is fixed and its condition is met."""
        value, where = result.value, result.where
        if value is None or self.holds(result.condition, where) is False:
            return None
        if isinstance(value, Blocks):
            return self._of_blocks(value, where)
        return evaluate(value, self.values, where) if is_fixed(value, self.values, where) else None

    def is_stable(self, result: Result, number: Any) -> bool:
        """Return whether `number`, a log-likelihood or a matrix's diagonal, survives a perturbation of the data."""
        for near in perturb_columns(self.model, self.values):
            other = Numbers(self.model, self.h, near).of(replace(result, condition=sp.true))
            if isinstance(number, list):
                changes = [(other[k][k] - row[k], abs(row[k])) for k, row in enumerate(number)]
            else:
                changes = [(other - number, max(1.0, abs(number)))]
            if any(abs(change) > _STABILITY_TOLERANCE * scale for change, scale in changes):
                return False
        return True

    def holds(self, condition: Boolean, where: Sequence[Definition]) -> bool | None:
        """For every value of its free indices; None if the values do not settle it."""
        answers = {self._holds(part, where) for part in sp.And.make_args(condition) if part is not sp.true}
        return False if False in answers else None if None in answers else True

    def _holds(self, condition: Boolean, where: Sequence[Definition]) -> bool | None:
        free = unfixed(condition, self.values, where)
        if not free:
            is_met = bool(evaluate(condition, self.values, where))
            return is_met and not is_tie(condition, self.model, self.values, where)
        for loops in (law.loops[:k] for law in self.model.laws for k in range(len(law.loops) + 1)):
            if free <= {loop.symbol.name for loop in loops} and self._count([loops]) <= _MOST_ELEMENTS:
                return all(evaluate(condition, self.values, where, loops))
        return None

    def of_estimator(self, estimator: Estimator) -> Estimator:
        """With the case that holds for these values put first, and its numbers."""
        cases = [replace(estimator, otherwise=()), *estimator.otherwise]
        answers = [self.holds(case.condition, case.where) for case in cases]
        chosen = cases.pop(answers.index(True) if True in answers else 0)
        chosen = replace(chosen, otherwise=tuple(cases), unbounded=estimator.unbounded)
        if True not in answers or chosen.value is None:
            return chosen
        numbers: dict[sp.Expr, Any] = {}
        for x, expr in chosen.value.items():
            loops = axis_of(x, (*self.h.axes, *self.h.declared)).loops
            free = unfixed(expr, self.values, chosen.where) - {loop.symbol.name for loop in loops}
            is_determined = not free and not depends_on(expr, *chosen.unidentified)
            if is_determined and self._count([loops]) <= self._most_elements:
                number = evaluate(expr, self.values, chosen.where, loops)
                earlier = numbers.get(name_of(x), [])
                numbers[name_of(x)] = [*earlier, number] if indices_of(x) and not loops else number
        return replace(chosen, number=numbers or None)

    def fitted(self, estimator: Estimator, method: str, held: Sequence[sp.Expr]) -> Estimator:
        """With the numbers of a numeric maximisation, in which only the parameters in `held` keep their values."""
        from hsym.theory.fit import fit

        moving = {name_of(x) for x, _ in (*self.h.axes, *self.h.declared)} - set(map(name_of, held))
        kept = replace(self.values, scalars={k: v for k, v in self.values.scalars.items() if k not in moving})
        closed_form = {x.name: (estimator.number or {}).get(x.name) for x in self.model.parameters}
        start = Values({name: sp.Rational(x) for name, x in closed_form.items() if x is not None and math.isfinite(x)})
        (found,) = fit(self.model, (method,), kept, start).fits
        reason = joined(filter(None, (estimator.reason, *found.notes)), " ")
        numbers = {**found.estimates, **(found.latents if method == "mhle" else {})} if found.found else None
        self.has_sought_mhle |= method == "mhle"
        if numbers and method == "mhle":
            self._at_fitted_mhle = kept | _as_values(numbers, found.first)
        maximum = str(found.maximum) if found.found else None
        return replace(estimator, number=numbers, maximum=maximum, reason=reason, is_numeric=True)

    def is_higher(self, objective: sp.Expr, estimates: Mapping[str, Any], closed_form: Estimator) -> bool:
        """Return whether `objective` is higher at the numeric `estimates` than at the formulas of `closed_form`."""
        objective = without_predictors(objective)
        reference = evaluate(substitute(objective, closed_form.value), self.values, closed_form.where)
        point = _on_both_scales(
            self.h, self.values.only(self._list_names_except(estimates)) | _as_values(estimates, {})
        )
        return bool(evaluate(objective, point) > reference + _OBJECTIVE_TOLERANCE)

    def _list_names_except(self, estimates: Mapping[str, Any]) -> set[str]:
        """Return the model's names without those of `estimates`, on either scale."""
        pairs = ({name_of(v), name_of(x)} for (v, _), (x, _) in zip(self.h.axes, self.h.declared, strict=True))
        return set(self.model.symbols).difference(*(pair for pair in pairs if not pair.isdisjoint(estimates)))

    def mode(self) -> dict[str, Any]:
        from hsym.theory.fit.pointwise import mode_at

        return mode_at(self.model, self.values)

    @cached_property
    def other_modes(self) -> Prose:
        """The ties and lower modes that the numeric search found, in words."""
        from hsym.theory.fit.pointwise import describe_modes_at

        return describe_modes_at(self.model, self.values)

    def observed_information(self) -> Any:
        """At the MHLE that `fitted` found, if it found one."""
        if self._at_fitted_mhle is None:
            return None
        matrix = self.h.hessian.map(lambda value: -without_predictors(value))
        return Numbers(self.model, self.h, self._at_fitted_mhle).of(Result(matrix))

    def restricted(self, effects: Sequence[sp.Expr]) -> float | None:
        """The adjusted profile that eliminates these parameters too, once the others have values."""
        import numpy as np

        from hsym.theory.fit.laplace import first_order, require_smooth
        from hsym.theory.fit.modes import Climber
        from hsym.theory.fit.problem import Problem
        from hsym.theory.fit.surface import Surface

        if any(x not in effects and name_of(x) not in self.values for x in self.model.parameters):
            return None
        if not set(effects) <= set(self.model.parameters):
            raise Unable("a parameter of the mean is on another scale")
        values = replace(
            self.values, scalars={k: v for k, v in self.values.scalars.items() if k not in map(str, effects)}
        )
        with np.errstate(all="ignore"):
            surface = Surface(Problem(self.model, values).whole.h, values, tuple(effects))
            require_smooth(surface)
            if not (mode := Climber(surface)(np.zeros(0))) or mode.irregular.any():
                raise Unable("h has no regular maximum in the unobservables and the parameters of the mean")
            return float(first_order(surface, mode)[0])

    def without_formula(self, quantity: str) -> float | None:
        """A likelihood's value at the given parameters, by numeric maximisation and quadrature."""
        if quantity not in LIKELIHOODS:
            return None
        from hsym.theory.fit.pointwise import value_at

        first = value_at(self.model, self.values, _DIFFERENCES.get(quantity, quantity))
        return first - value_at(self.model, self.values, "marginal") if quantity in _DIFFERENCES else first

    def _of_blocks(self, blocks: Blocks, where: Sequence[Definition]) -> Any:
        for entry in blocks.entries:
            if unfixed(entry.value, self.values, where) - {loop.symbol.name for loop in entry.loops}:
                return None
        if self._count([axis.loops for axis in blocks.axes]) > (
            self._most_elements if blocks.is_vector else _MOST_ROWS
        ):
            return None

        def over(exprs: list[sp.Expr], loops: tuple[Loop, ...]) -> list[list[float]]:
            found = evaluate(exprs, self.values, where, loops)
            return found if loops else [[number] for number in found]

        return blocks.numbers(over)

    def _count(self, families: Sequence[Sequence[Loop]]) -> float:
        count = sp.Add(*(total(sp.S.One, loops) for loops in families))
        return evaluate(count, self.values) if is_fixed(count, self.values) else float("inf")


def _as_values(numbers: Mapping[str, Any], first: Mapping[str, tuple[int, ...]]) -> Values:
    """Estimates, with an indexed name's as nested lists."""
    import numpy as np

    scalars, columns = {}, {}
    for name, level in numbers.items():
        if not isinstance(level, list):
            scalars[name] = sp.Rational(float(level))
            continue
        starts = []
        while any(isinstance(each, list) for each in level):
            starts.append(np.cumsum([0, *map(len, level)]))
            level = [item for each in level for item in each]
        columns[name] = Column(np.array(level, dtype=float), tuple(starts), first.get(name, ()))
    return Values(scalars, columns)


def _on_both_scales(h: HLikelihood, values: Values) -> Values:
    """A value given on one scale is a value on the other too."""
    for x, expr in (*h.forward.items(), *h.inverse.items()):
        if name_of(x) not in values and names_in(expr) <= values.scalars.keys():
            values |= Values({name_of(x): expr.xreplace({y: values.scalars[name_of(y)] for y in references(expr)})})
    return values
