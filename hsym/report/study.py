"""Every verb's answer for one model. An answer that does not apply is None."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import sympy as sp

from hsym.language.reader import rescale
from hsym.model.model import Model, Scale, name_of
from hsym.model.values import Values
from hsym.theory.bartlize import Bartlization, bartlize
from hsym.theory.check import check
from hsym.theory.derive import Derivation, derive
from hsym.theory.fit import METHODS, Fit, fit
from hsym.theory.predictive import Prediction, predict
from hsym.theory.results import Estimator, NumericCheck, Result, Status
from hsym.theory.verdicts import Check, Verdict
from hsym.theory.verify import verify


@dataclass(frozen=True)
class Study:
    model: Model
    values: Values

    @property
    def settings(self) -> Values:
        """The values without the data and their sizes, on which verdicts do not depend."""
        counted = {item.name for item in self.model.fixed if item.role == "size" and self.values.columns}
        return self.values.only({item.name for item in self.model.fixed} - counted)

    @cached_property
    def verdicts(self) -> Check | None:
        return check(self.model, 2, self.settings) if self.model.latent else None

    @cached_property
    def scales(self) -> Bartlization | None:
        """None also where Theorem 1 is silent on the stated scale, and no other scale changes that."""
        if not self.verdicts or all(law.discrete for law in self.model.latent):
            return None
        answer = bartlize(self.model, 2, self.settings)
        return answer if answer.scales or self.verdicts.identities[0].verdict != Verdict.NOT_APPLICABLE else None

    @cached_property
    def derivation(self) -> Derivation:
        whole = derive(self.model, (), self.values)
        kept = {name: result for name, result in whole.quantities.items() if _has_content(result)}
        return replace(whole, quantities=kept)

    @cached_property
    def prediction(self) -> Prediction | None:
        """Where the one unobservable is like a further observation: no observed law depends on it."""
        model = self.model
        hidden = {name_of(x) for law in model.latent for x in law.variables}
        if not model.observed or any(name_of(x) in hidden for law in model.observed for x in model.parents(law)):
            return None
        answer = predict(model, values=self.values)
        return answer if answer.variable is not None else None

    @cached_property
    def fits(self) -> Fit | None:
        observed = [name_of(x) in self.values for law in self.model.observed for x in law.variables]
        if not (observed and all(observed) and any(x.name not in self.values for x in self.model.parameters)):
            return None
        return fit(self.model, tuple(METHODS) if self.model.latent else ("ml",), self.values)

    @property
    def answers(self) -> list[Any]:
        return [each for each in (self.verdicts, self.scales, self.derivation, self.prediction, self.fits) if each]

    @property
    def undecided(self) -> bool:
        """Every method of fitting is tried unasked, so it is enough that one of them gives an estimate."""
        unfitted = self.fits is not None and not any(each.found for each in self.fits.fits)
        return unfitted or any(answer.undecided for answer in self.answers if answer is not self.fits)

    @cached_property
    def checks(self) -> tuple[NumericCheck, ...]:
        return tuple(dict.fromkeys(each for answer in self.answers for each in self.get_checks(answer)))

    def get_checks(self, answer: Any) -> tuple[NumericCheck, ...]:
        return self._checks_by_answer[id(answer)]

    @cached_property
    def _checks_by_answer(self) -> dict[int, tuple[NumericCheck, ...]]:
        return {id(answer): verify(answer) for answer in self.answers}

    @property
    def illustration(self) -> Values:
        """The values at which figures are drawn: those given, and the first estimates that were found."""
        estimates = next((each.estimates for each in self.fits.fits if each.found), {}) if self.fits else {}
        declared = (x.name for x in self.model.parameters if x.name in estimates)
        return Values({name: sp.Rational(f"{estimates[name]:.4g}") for name in declared}) | self.values

    @property
    def best_scales(self) -> tuple[Scale, ...]:
        """Those that mend the identities, if they need it."""
        mended = self.verdicts and self.verdicts.identities[-1].verdict != Verdict.HOLDS
        if not (mended and self.scales and self.scales.scales):
            return ()
        return rescale(self.model, self.scales.scales[0].scale).scales


def _has_content(result: Result) -> bool:
    if result.status is Status.NO_CLOSED_FORM and not isinstance(result, Estimator):
        return result.value is not None or result.number is not None or bool(result.steps)
    return result.status is not Status.NOT_APPLICABLE
