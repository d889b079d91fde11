"""A derivation's formulas, each checked on small data sets drawn from the model; and numbers that have no formula."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np
import sympy as sp

from hsym.errors import Unable
from hsym.language.prose import Prose, say
from hsym.model.model import Model, name_of, names_in
from hsym.model.notation import hat
from hsym.model.values import Values
from hsym.numeric.evaluate import unfixed
from hsym.numeric.points import is_met, sample_points
from hsym.numeric.scales import exact, with_scales
from hsym.symbolic.blocks import Blocks
from hsym.theory.derive import Derivation, derive
from hsym.theory.results import Estimator, NumericCheck, Result, Status
from hsym.theory.verify.estimators import check_formula, check_limits, check_numbers
from hsym.theory.verify.outcomes import Outcome, checked, close
from hsym.theory.verify.quantities import RULES, Results, Rule
from hsym.theory.verify.sentences import check_absence, check_h_unbounded, list_sentences
from hsym.theory.verify.trials import Trial, Trials, evaluate_result

_RIVALS = "search for a higher point"
_MAX_POINTS = 40
_SPARE_TRIALS = 4
_LARGE_TRIAL = 12
_MAX_DRAWN_UNITS = 5000
_TITLES = {
    "h": "h",
    "hessian": "the Hessian",
    "mhle": "the MHLE",
    "mle": "the MLE",
    "marginal": "the marginal log-likelihood",
    "aphl": "the adjusted profile",
    "aphl2": "the second-order adjusted profile",
    "laplace_error": "the Laplace error",
    "reml": "the restricted likelihood",
    "bias": "the limit of the MHLE",
}


def title_of(quantity: str) -> str:
    return _TITLES.get(quantity, f"the {quantity.replace('_', ' ')}")


@np.errstate(all="ignore")
def verify_derivation(answer: Derivation) -> tuple[NumericCheck, ...]:
    results = dict(answer.quantities)
    needs = [need for name, result in results.items() for need in _list_needs(name, result)]
    if missing := [need for need in needs if need not in results]:
        results |= derive(answer.model, list(dict.fromkeys(missing)), answer.values).quantities
    referee = _Referee(answer, results)
    return tuple(
        replace(check, quantity=name)
        for name, result in results.items()
        for check in referee.checks(name, result, is_requested=name in answer.quantities)
    )


def _list_needs(name: str, result: Result) -> tuple[str, ...]:
    if name == "bias":
        return ("mhle",)
    has_claim = result.value is not None or result.number is not None or result.status is Status.DOES_NOT_EXIST
    return RULES[name].needs if name in RULES and has_claim else ()


class _Referee:
    def __init__(self, answer: Derivation, results: Results) -> None:
        self.model, self.values, self.results = answer.model, answer.values, results
        knowns = {item.name for item in self.model.fixed if item.role == "known" and not item.symbol.is_integer}
        self.trials = Trials(self.model, answer.values.only(knowns & answer.values.scalars.keys()))
        self._given: list[Trial] = []

    def given(self) -> Iterator[Trial]:
        """The user's own values, with whatever they lack drawn at random."""
        for scale in self.model.scales:
            if name_of(scale.new[0]) in self.values and name_of(scale.old[0]) not in self.values:
                raise Unable("the numeric check needs values on the declared scale")
        if not self._given and (self.values.scalars or self.values.columns):
            points = islice(sample_points(self.model, self.values), _MAX_POINTS)
            for point in islice(filter(self._admits_data, points), 1):
                if not self.values.columns and not _is_small(self.model, point):
                    raise Unable("the sizes are too large to draw data for the numeric check")
                self._given.append(Trial(self.model, point, 0, is_given=True))
        yield from self._given

    def _admits_data(self, point: Values) -> bool:
        """Whether the given data are possible at `point`, as far as the parameters that were drawn decide it."""
        drawn = {x.name for x in self.model.parameters if x.name not in self.values}
        supports = [law.support for law in self.model.observed if drawn & names_in(law.support)]
        known = [each for each in supports if all(name in point for name in names_in(each))]
        return all(is_met(self.model, support, point) for support in known)

    def checks(self, name: str, result: Result, is_requested: bool = True) -> Iterator[NumericCheck]:
        """Yield a check for each claim. Of a quantity that only serves another, the first formula is enough."""
        title = title_of(name)
        if isinstance(result, Estimator):
            yield from self._estimator(name, result, is_requested)
        elif result.status is Status.DOES_NOT_EXIST:
            yield self._check_absence(say(title, " does not exist"), name, result)
        elif name == "bias" and result.value:
            trials = (trial for trial in self.trials if trial.meets(result))
            tests = ((trial.fixed, partial(check_limits, trial, result, self.results["mhle"])) for trial in trials)
            yield checked(say(title), "simulation at a large size", self.model, islice(tests, 2))
        elif name in RULES:
            rule, formula = RULES[name], None
            if result.value is not None:
                formula = self._on_trials(say(title), rule.method, result, partial(self._formula, name), rule.passes)
                yield formula
            if result.number is not None and is_requested:
                yield self._check_number(name, result, formula)
        for text, method, test, is_at_given_values in list_sentences(name, result, self.results):
            if is_requested:
                claim = say(title, ": ", text)
                if is_at_given_values:
                    yield self._checked(claim, method, self.given(), test)
                else:
                    yield self._on_trials(claim, method, result, test, 1 + (name == "information"))

    def _check_absence(self, claim: Prose, name: str, result: Result) -> NumericCheck:
        return self._on_trials(claim, "search and simulation", result, partial(check_absence, name, self.results), 1)

    def _check_number(self, name: str, result: Result, formula: NumericCheck | None) -> NumericCheck:
        rule, claimed = RULES[name], np.array(result.number, dtype=float)
        claim = say(title_of(name), ", its value")
        check = self._checked(claim, rule.method, self.given(), partial(_number, rule, claimed, self.results))
        if check.agrees is not None or not (formula and formula.agrees) or self._foreign(result):
            return check
        # Where the given sizes are beyond simulation, the value is still that of a formula which was confirmed.
        with suppress(Unable):
            outcome = close(claimed, evaluate_result(result, with_scales(self.model, self.values)), 1e-9, floor=1e-300)
            method = "the formula, which was checked at other values"
            return NumericCheck(claim, outcome.agrees, method, outcome.detail)
        return check

    def _estimator(self, name: str, result: Estimator, is_requested: bool) -> Iterator[NumericCheck]:
        title = title_of(name)
        for case in (result, *result.otherwise) if is_requested else (result,):
            claim = say(title, " when ", case.condition) if result.otherwise else say(title)
            if case.status is Status.DOES_NOT_EXIST:
                yield self._check_absence(say(claim, " does not exist"), name, case)
            elif case.value and (case.equations or case.status is Status.PROVED):
                test = partial(check_formula, found=case, of_marginal=name == "mle")
                method = "differences" if case.equations else _RIVALS
                yield self._on_trials(claim, method, case, test, 1 + (name != "mle" and case is result))
        if result.unbounded and is_requested:
            yield self._on_trials(say(title, ": h is unbounded"), "search along rays", Result(), check_h_unbounded, 1)
        if result.number and is_requested:
            test = partial(check_numbers, found=result, name=name)
            yield self._checked(say(title, ", its value"), _RIVALS, self.given(), test)

    def _hats(self) -> set[str]:
        return {name_of(hat(x)) for x in self.model.symbols.values()}

    def _foreign(self, result: Result) -> set[str]:
        """The names in a formula that are not the model's."""
        value = result.value
        exprs = [entry.value for entry in value.entries] if isinstance(value, Blocks) else value
        letters = {loop.symbol.name for entry in getattr(value, "entries", ()) for loop in entry.loops}
        return unfixed(exprs, self.values.only(()), result.where) - set(self.model.symbols) - letters

    def _formula(self, name: str, trial: Trial) -> Outcome:
        result = self.results[name]
        values, foreign = trial.values, self._foreign(result)
        if foreign & self._hats():
            values = trial.with_hats(trial.highest_mode)
        if foreign & result.placeholders and name == "inverse_information":
            values |= _invert_complement(trial, result)
        claimed = trial.number(result, values)
        if result.status is not Status.PROVED and np.isnan(claimed).any():
            raise Unable("the integrals in the formula did not settle")
        return RULES[name].test(trial, claimed, self.results)

    def _on_trials(
        self, claim: Prose, method: str, result: Result, test: Callable[[Trial], Outcome], passes: int
    ) -> NumericCheck:
        fitting = islice((trial for trial in self.trials if trial.meets(result)), passes + _SPARE_TRIALS)
        check = self._checked(claim, method, fitting, test, passes)
        if check.agrees is None and method in (RULES["error_variance"].method, "simulated estimates"):
            # An estimator's tails may be too heavy to simulate until the sample is larger.
            larger = islice((trial for trial in self.trials if trial.meets(result)), _LARGE_TRIAL, _LARGE_TRIAL + 2)
            if (again := self._checked(claim, method, larger, test)).agrees is not None:
                return again
        rare = self.trials.search_data(result) if isinstance(result, Estimator) else ()
        for trials in (self.given(), self.trials.iterate_extremes(), rare):
            if check.agrees is None:
                fitting = islice((trial for trial in trials if trial.meets(result)), 2)
                if (again := self._checked(claim, method, fitting, test)).agrees is not None:
                    return again
        return check

    def _checked(
        self, claim: Prose, method: str, trials: Iterable[Trial], test: Callable[[Trial], Outcome], passes: int = 1
    ) -> NumericCheck:
        return checked(claim, method, self.model, ((trial.values, partial(test, trial)) for trial in trials), passes)


def _number(rule: Rule, claimed: np.ndarray, results: Results, trial: Trial) -> Outcome:
    return rule.test(trial, claimed, results)


def _is_small(model: Model, point: Values) -> bool:
    sizes = [point.scalars[item.name] for item in model.fixed if item.role == "size" and item.name in point.scalars]
    return bool(sp.Mul(*sizes) <= _MAX_DRAWN_UNITS)


def _invert_complement(trial: Trial, inverse: Result) -> Values:
    """Return the entries that a large inverse leaves as names, from the Schur complement in its first step."""
    entries = np.linalg.inv(trial.number(Result(inverse.steps[0].formula, where=inverse.where)))
    cells = {name: re.findall(r"\d", name)[-2:] for name in inverse.placeholders}
    return Values({name: exact(entries[int(row) - 1, int(column) - 1]) for name, (row, column) in cells.items()})
