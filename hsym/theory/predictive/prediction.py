"""The verb: every method's law, interval and assessment, side by side."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.errors import InputError, Unable, describe_internal_error
from hsym.language.prose import say
from hsym.model.model import Model, name_of
from hsym.model.notation import hat
from hsym.model.values import Values
from hsym.symbolic.algebra import shortest
from hsym.symbolic.sums import total
from hsym.theory.predictive.answer import INTERVALS, Method, Prediction, Trial, require_choice
from hsym.theory.predictive.formulas import interval_formula
from hsym.theory.predictive.laws import PredictiveLaw, Predictor, are_equal
from hsym.theory.predictive.methods import METHODS, Methods
from hsym.theory.predictive.pivots import Pivot
from hsym.theory.predictive.problem import NoAnswer, read_problem
from hsym.theory.predictive.scales import candidate_scales
from hsym.theory.results import Status
from hsym.theory.well_formed import require_well_formed

if TYPE_CHECKING:
    from hsym.theory.predictive.numbers import Numbers

_NONE = Values()
_THREE = ("h", "posterior", "pivotal")


def predict(
    model: Model,
    methods: Sequence[str] = (),
    level: float | sp.Expr = 0.9,
    interval: str = "highest-density",
    values: Values = _NONE,
    truth: Values = _NONE,
    guarantee: float | None = None,
) -> Prediction:
    """All methods by default. A symbolic level, such as 1 - alpha, gives formulas and no numbers."""
    _check_options(model, methods, interval, values, truth)
    names = tuple(dict.fromkeys(methods or METHODS))
    exact_level = level if isinstance(level, sp.Expr) else sp.Rational(repr(float(level)))
    answer = Prediction(model, values, exact_level, interval, {}, guarantee)
    try:
        work = Work(answer, Methods(read_problem(model, values)), truth)
    except (NoAnswer, Unable) as error:
        return replace(answer, methods=dict.fromkeys(names, Method.stopped(error)))
    return work.answer(names)


def reopened(prediction: Prediction, values: Values, truth: Mapping[str, float]) -> Work:
    """The same question at other values. An answer is plain data, and keeps none of the work behind it."""
    return Work(prediction, Methods(read_problem(prediction.model, values)), _NONE).at(values, truth)


def _check_options(model: Model, methods: Sequence[str], interval: str, values: Values, truth: Values) -> None:
    for name in methods:
        require_choice("method", name, METHODS)
    require_choice("interval", interval, INTERVALS)
    unknown = {x.name for x in model.parameters if x.name not in values}
    if others := sorted({*truth.scalars, *truth.columns} - unknown):
        raise InputError(f"--truth takes the unknown parameters as declared, and {others[0]} is not one of them")


def _bare(statistic: sp.Expr) -> sp.Expr:
    """Without a common numeric factor or sign, which say nothing."""
    plain = sp.expand_mul(statistic).as_content_primitive()[1]
    return shortest(-plain if plain.could_extract_minus_sign() else plain)


@dataclass(eq=False)
class Work:
    question: Prediction
    methods: Methods
    truth: Values
    _distinct: list[Predictor] = field(default_factory=list)
    _finished: dict[Predictor, Method] = field(default_factory=dict)

    def at(self, values: Values, truth: Mapping[str, float]) -> Work:
        """With other sizes, data or true parameters, and what has been derived so far."""
        stated = Values({name: sp.Rational(value) for name, value in truth.items()})
        return Work(replace(self.question, values=values), self.methods, stated)

    @cached_property
    def missing(self) -> tuple[str, ...]:
        model, values = self.question.model, self.question.values
        return tuple(item.name for item in model.fixed if item.role != "parameter" and item.name not in values)

    @cached_property
    def numbers(self) -> Numbers | None:
        if self.missing or not self.question.level.is_number:
            return None
        from hsym.theory.predictive.numbers import Numbers

        return Numbers(
            self.methods, self.question.values, float(self.question.level), self.question.interval, self.truth
        )

    @cached_property
    def pivot(self) -> Pivot | None:
        return Pivot(self.methods.group) if self.methods.group else None

    def answer(self, names: Sequence[str]) -> Prediction:
        problem = self.methods.problem
        with suppress(Unable):
            if self.numbers:
                self.numbers.require_possible_data()
        found = {name: self._compute_method(name) for name in names}
        truth = self.numbers.truth if self.numbers else None
        answer = replace(
            self.question,
            methods=found,
            variable=problem.z,
            truth={x.name: value for x, value in (truth or {}).items()},
            missing=self.missing,
            coinciding=self._coinciding(found),
            trials=tuple(map(self._trial, candidate_scales(self.methods))) if set(_THREE) <= set(names) else (),
        )
        answer = self._with_structure(answer)
        bound = [loop.symbol.name for unit in problem.data for loop in unit.loops]
        bound += [name_of(hat(x)) for x in problem.parameters]
        structure = [*answer.sufficient, *answer.maximiser.values(), answer.pivot and answer.pivot.value]
        self._require_well_formed_formulas([*structure, answer.ancillary], bound)
        return replace(answer, where=tuple(problem.glossary.definitions.values()))

    def _with_structure(self, answer: Prediction) -> Prediction:
        problem, dimension = self.methods.problem, None
        with suppress(NoAnswer, Unable):
            sums, extremes = self.methods.sufficient
            totals = (
                sp.Add(*(total(t, unit.loops) for t, unit in zip(row, problem.units, strict=True))) for row in sums
            )
            parts = (*(_bare(problem.statistics(each)) for each in totals), *(e.of_all for e in extremes))
            answer, dimension = replace(answer, sufficient=tuple(map(problem.spelled_out, parts))), len(parts)
        with suppress(Unable):
            rest, point, _, _ = problem.joint_maximum
            if not rest.ranges:
                answer = replace(
                    answer, maximiser={x: problem.spelled_out(shortest(point[x])) for x in problem.parameters}
                )
        with suppress(Unable):
            if self.pivot:
                answer = replace(answer, pivot=self.pivot.definition, ancillary=self.pivot.ancillary(dimension))
        return answer

    def _law(self, derive: Callable[[], PredictiveLaw]) -> Method:
        """A law that equals an earlier one takes over its predictor, and with that all its numbers."""
        try:
            law = derive()
            same = next((known for known in self._distinct if are_equal(known, law.predictor)), law.predictor)
            self._distinct += [same] * (same not in self._distinct)
            if same.condition == law.predictor.condition:
                law = replace(law, predictor=same)
            if self.numbers:
                self.numbers.require_proper(law)
        except (NoAnswer, Unable) as error:
            return Method.stopped(error)
        return Method(Status.NO_CLOSED_FORM if law.density is None else Status.PROVED, law=law)

    def law(self, name: str) -> Method:
        return self._law(lambda: METHODS[name](self.methods))

    def _compute_method(self, name: str) -> Method:
        try:
            return self._require_well_formed(self._method(name))
        except InputError:
            raise
        except (NoAnswer, Unable) as error:
            return Method.stopped(error)
        except Exception as error:  # A defect in one method must not discard the others.
            return Method(Status.INTERNAL_ERROR, say(describe_internal_error(error)))

    def _require_well_formed(self, method: Method) -> Method:
        formulas = [method.pivot_density]
        if law := method.law:
            formulas += [law.density, law.condition, *(law.named.parameters.values() if law.named else ())]
            if not law.predictor.free:
                formulas += [law.predictor.log, *law.predictor.bounds]
        if method.formula:
            formulas += [*method.formula.ends, method.formula.condition, *(method.formula.limit or ())]
        self._require_well_formed_formulas(formulas)
        return method

    def _require_well_formed_formulas(self, formulas: Sequence[sp.Basic | None], bound: Sequence[str] = ()) -> None:
        names = [*bound, *(x.name for x in self.question.level.free_symbols)]
        if self.pivot and any(formula is not None for formula in formulas):
            with suppress(Unable):
                names.append(self.pivot.definition.symbol.name)
        for formula in formulas:
            if formula is not None:
                where = self.methods.problem.glossary.where(formula)
                require_well_formed(formula, self.question.model, where, names)

    def _method(self, name: str) -> Method:
        method = self.law(name)
        if (law := method.law) is None:
            return method
        if name == "plug-in" and self.numbers:
            self.numbers.require_unique_estimate()
        if law.predictor not in self._finished:
            self._finished[law.predictor] = self._assessed(method, law)
        method = replace(self._finished[law.predictor], law=law)
        if name == "plug-in" and not method.reason and self.methods.may_have_many_estimates:
            method = replace(
                method, reason=say("where the likelihood is flat on top, the middle is taken as the estimate")
            )
        with suppress(NoAnswer, Unable):
            if name in _THREE and self.pivot:
                method = replace(method, pivot_density=self.pivot.density(law))
        return method

    def _assessed(self, method: Method, law: PredictiveLaw) -> Method:
        question, numbers, predictor = self.question, self.numbers, law.predictor
        method = replace(method, formula=interval_formula(self.methods.problem, law, question.level, question.interval))
        try:
            if numbers and numbers.has_data:
                method = replace(method, region=numbers.region(predictor))
                method = replace(method, covers=numbers.covers(predictor))
            if numbers:
                method = replace(method, coverage=numbers.coverage(predictor))
            if numbers and question.guarantee is not None:
                method = replace(method, guaranteed=numbers.guaranteed(predictor, question.guarantee))
        except Unable as error:
            step = "the assessment" if method.region or not (numbers and numbers.has_data) else "the interval"
            return replace(method, status=Status.UNDECIDED, reason=say(f"{step} failed: ", error))
        return method

    def _agree(self, first: PredictiveLaw, second: PredictiveLaw) -> bool:
        """Closed forms must be equal as formulas, and the others as numbers for the data at hand."""
        one, other = first.predictor, second.predictor
        if one == other or not (one.free or other.free):
            return one == other or are_equal(replace(one, interior=None), replace(other, interior=None))
        return bool(self.numbers and self.numbers.has_data and self.numbers.agree(one, other))

    def _coinciding(self, methods: dict[str, Method]) -> tuple[tuple[str, ...], ...]:
        laws = {name: method.law for name, method in methods.items() if method.law}
        classes = (tuple(other for other in laws if self._agree(law, laws[other])) for law in laws.values())
        return tuple(dict.fromkeys(names for names in classes if len(names) > 1))

    def _trial(self, scale: tuple[sp.Expr, ...]) -> Trial:
        methods = self.methods
        derivations = (lambda: methods.h(scale), lambda: methods.posterior(scale), methods.pivotal)
        found = dict(zip(_THREE, map(self._law, derivations), strict=True))
        agreeing = next(iter(self._coinciding(found)), ())
        h, posterior = (self._get_propriety_condition(found[name]) for name in ("h", "posterior"))
        is_numeric = any(method.law.predictor.free for method in found.values() if method.law)
        return Trial(scale, found["h"].status, found["posterior"].status, agreeing, h, posterior, is_numeric)

    def _get_propriety_condition(self, method: Method) -> Boolean | None:
        """Return when the law is proper: true if it is so for the data at hand, and None where that is not shown."""
        if method.law is None:
            return None
        if self.numbers and self.numbers.has_data:
            return sp.true
        return method.law.condition if method.law.is_shown_proper and not method.law.predictor.interior else None
