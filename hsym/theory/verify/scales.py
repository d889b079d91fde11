"""The scales that `bartlize` names, each put into the model and decided again."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np
import sympy as sp

from hsym.language.prose import joined, say
from hsym.language.reader import parse, rescale
from hsym.model.model import names_in
from hsym.model.values import Values
from hsym.numeric.points import is_met
from hsym.theory.bartlize.answer import Bartlization, Candidate, Family
from hsym.theory.joint.provisos import provisos
from hsym.theory.results import NumericCheck
from hsym.theory.verify.identities import Claim, claim_of, redecided
from hsym.theory.verify.outcomes import checked
from hsym.theory.verify.sentences import check_canonical
from hsym.theory.verify.trials import Trials


def verify_scales(answer: Bartlization) -> tuple[NumericCheck, ...]:
    checks: list[NumericCheck] = []
    for candidate in (each for each in answer.scales if each.holds_when is not None):
        claim = claim_of(candidate.identity, say("on ", joined(candidate.equations), f", identity {answer.order}"))
        checks += redecided(rescale(answer.model, candidate.scale), answer.values, [claim])
        if candidate.canonical_for is not None and answer.model.parameters:
            checks.append(_check_canonical(answer, candidate))
    return (*checks, *(check for family in answer.families for check in _family(answer, family)))


@np.errstate(all="ignore")
def _check_canonical(answer: Bartlization, candidate: Candidate) -> NumericCheck:
    model = rescale(answer.model, candidate.scale)
    model = replace(model, scales=tuple(scale for scale in model.scales if not scale.of_parameters))
    free = candidate.canonical_for or ()
    verdicts: dict[str | None, bool] = {x.name: x in free for x in model.parameters}
    trials = (each for each in Trials(model, Values()) if is_met(model, candidate.identity.assumes, each.values))
    tests = ((trial.fixed, partial(check_canonical, trial, verdicts)) for trial in islice(trials, 4))
    words = say(" is canonical for ", joined(free)) if free else say(" is not canonical")
    return checked(say(joined(candidate.equations), words), "the gap at other parameter values", model, tests)


def _family(answer: Bartlization, family: Family) -> tuple[NumericCheck, ...]:
    """Its exponent is declared as a known quantity. At 0 the family gives no scale."""
    exponents = sorted(
        names_in(family.equation) - set(answer.model.symbols) - {family.scale.split()[0].partition("[")[0]}
    )
    text = "".join(f"\nknown {name}" for name in exponents)
    model = rescale(parse(answer.model.text + text), family.scale)
    scope = sp.And(
        *(sp.Ne(model.symbols[name], 0) for name in exponents), *(p.condition for p in provisos(answer.model))
    )
    subject = say("on ", family.equation, f", identity {answer.order}")
    return redecided(model, answer.values, [Claim(subject, answer.order, family.holds_when, scope)])
