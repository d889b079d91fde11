"""What a report opens with: its findings in a few sentences."""

from __future__ import annotations

from collections.abc import Iterator

import sympy as sp

from hsym.language.prose import Prose, joined, say
from hsym.model.model import name_of
from hsym.model.notation import hat, phrase
from hsym.report.document import Block, Paragraph
from hsym.report.study import Study
from hsym.report.views import verify
from hsym.report.views.check import outcome
from hsym.symbolic.algebra import size
from hsym.theory.derive import Derivation
from hsym.theory.fit import Fit
from hsym.theory.predictive import Prediction
from hsym.theory.results import Estimator, Status
from hsym.theory.verdicts import Verdict

_SHORT_FORMULA = 14
_MOST_LISTED = 4


def findings(study: Study) -> list[Block]:
    topics = [
        list(_identities(study)),
        list(_estimators(study.derivation)),
        list(_prediction(study.prediction)) if study.prediction else [],
        list(_fit(study.fits)) if study.fits else [],
    ]
    paragraphs: list[Block] = [Paragraph(joined(sentences, " ")) for sentences in topics if sentences]
    return [*paragraphs, *verify.blocks(study.checks)[:1]]


def _identities(study: Study) -> Iterator[Prose]:
    if study.verdicts is None:
        yield say("The model has no unobservable, so ", sp.Symbol("h"), " is an ordinary log-likelihood.")
        return
    first, second = study.verdicts.identities
    stated = [
        sp.Eq(*pair, evaluate=False)
        for s in study.model.scales
        if not s.of_parameters
        for pair in zip(s.new, s.forward, strict=True)
    ]
    scale = say("On the scale ", joined(stated)) if 0 < len(stated) <= _MOST_LISTED else say("On the stated scale")
    if first.verdict == Verdict.NOT_APPLICABLE:
        yield first.reason
    elif first.verdict == second.verdict == Verdict.HOLDS:
        yield say(scale, " the first two Bartlett identities hold.")
    else:
        yield say(scale, " the first Bartlett identity ", outcome(first), ", and the second ", outcome(second), ".")
    if second.assumes is not sp.true:
        yield say("That assumes ", second.assumes, ".")
    best = study.scales.scales[0] if study.scales and study.scales.scales else None
    if best and best.always_holds and second.verdict != Verdict.HOLDS:
        yield say("Both hold on the scale ", joined(best.equations), ".")
    if best and best.always_holds and best.canonical:
        yield say("The scale ", joined(best.equations), " is canonical: on it the MHLE of the parameters is their MLE.")


def _estimators(derivation: Derivation) -> Iterator[Prose]:
    marginal, mhle = (derivation.quantities.get(name) for name in ("marginal", "mhle"))
    if isinstance(mhle, Estimator):
        yield from _mhle(derivation, mhle)
    if marginal and derivation.model.latent and marginal.status in (Status.PROVED, Status.NO_CLOSED_FORM):
        yield say("The marginal likelihood has ", "a" if marginal.status is Status.PROVED else "no", " closed form.")
    if open_names := [name for name, result in derivation.quantities.items() if result.status is Status.UNDECIDED]:
        yield say("Left undecided: ", joined(name.replace("_", " ") for name in open_names), ".")


def _mhle(derivation: Derivation, mhle: Estimator) -> Iterator[Prose]:
    name = "The maximum h-likelihood estimator (MHLE)"
    if mhle.unbounded:
        yield say("The h-likelihood has no upper bound.")
    if mhle.status is Status.NO_CLOSED_FORM:
        yield say(name, " has no closed form.")
    elif mhle.status is Status.DOES_NOT_EXIST:
        yield say(name, " does not exist.")
    elif mhle.status is Status.PROVED and mhle.value:
        declared = {name_of(x) for law in derivation.model.latent for x in law.variables}
        shown = {
            x: value for x, value in mhle.value.items() if x in derivation.model.parameters or name_of(x) in declared
        }
        short = len(shown) <= _MOST_LISTED and all(size(value) <= _SHORT_FORMULA for value in shown.values())
        formulas = say("is ", joined(phrase(hat(x), " = ", value) for x, value in shown.items()))
        where = joined(phrase(x, " = ", value) for x, value in mhle.where if sp.Tuple(*shown.values()).has(x))
        when = say(" when ", mhle.condition) if mhle.condition is not sp.true and short else say()
        place = {"boundary": " It lies on the boundary.", "local": " It is a local maximum."}.get(
            mhle.maximum or "", ""
        )
        body = say(formulas, when, *((", with ", where) if where else ())) if short else say("has a closed form")
        yield say(name, " ", body, ".", place)


def _prediction(prediction: Prediction) -> Iterator[Prose]:
    proper = sum(method.law is not None for method in prediction.methods.values())
    yield say(f"Of {len(prediction.methods)} predictive methods, {proper} give a law for ", prediction.variable, ".")
    if prediction.pivot:
        yield say("The quantity ", phrase(prediction.pivot.symbol, " = ", prediction.pivot.value), " is a pivot.")
    if prediction.three_in_one:
        agreeing = "The pivotal law, the flat-prior posterior and the h-distribution agree on the parameter scale "
        yield say(agreeing, joined(prediction.three_in_one), ".")


def _fit(answer: Fit) -> Iterator[Prose]:
    for each in answer.fits[:1]:
        parameters = [x for x in answer.model.parameters if x.name in each.estimates]
        if each.found and len(parameters) <= 2 * _MOST_LISTED:
            estimates = joined(phrase(hat(x), " = ", sp.Float(f"{each.estimates[x.name]:.4g}")) for x in parameters)
            yield say("For the data, maximum likelihood gives ", estimates, ".")
