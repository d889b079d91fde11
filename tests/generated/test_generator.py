"""The generator itself: it detects wrong answers, its floor rejects refusals, and its reference has known values."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import hsym
from hsym.errors import Unable
from tests.generated.cases import Case
from tests.generated.claims import Outcome, compare_values
from tests.generated.fit_checks import check_maximum
from tests.generated.numerics import Estimate
from tests.generated.predictive import PredictiveReference
from tests.generated.reference import Reference
from tests.generated.runner import run_case, run_check
from tests.generated.specs import Spec
from tests.generated.summary import count_outcomes, list_failures

POISSON_GAMMA = Spec(1, "effect", "poisson", "log", 3, 2, effect="gamma", transform="log")


@pytest.fixture(autouse=True)
def ignore_floating_point_errors():
    with np.errstate(all="ignore"):
        yield


@pytest.mark.parametrize(
    ("error", "outcome"), [(Unable("undecided"), Outcome.UNANSWERED), (KeyError("x"), Outcome.INTERNAL_ERROR)]
)
def test_run_without_answers_fails(monkeypatch, error, outcome):
    def raise_error(*_, **__):
        raise error

    for verb in ("derive", "fit", "predict", "export"):
        monkeypatch.setattr(hsym, verb, raise_error)
    records = [run_case(seed) for seed in range(10)]
    assert set(count_outcomes(records)) == {outcome}
    assert "the checked share is 0.0%" in list_failures(records)[-1]


def test_timeout_is_unanswered():
    claims = run_check(Reference(Case(POISSON_GAMMA)), "fit", timeout=0)
    assert {(claim.outcome, claim.detail) for claim in claims} == {(Outcome.UNANSWERED, "timeout")}


@pytest.mark.parametrize("check", ["h", "score", "hessian", "export", "marginal", "mode", "profile", "aphl", "fit"])
def test_check_detects_answer_for_another_model(check):
    case = Case(POISSON_GAMMA)
    case.text = case.text.replace("exp(b0)", "exp(1.05*b0)").replace("rate=s", "rate=1.05*s")
    assert Outcome.DISAGREES in {claim.outcome for claim in run_check(Reference(case), check, timeout=60)}


@pytest.mark.parametrize("method", ["plug-in", "profile", "posterior"])
def test_check_detects_region_for_another_model(method):
    case = Case(Spec(1, "future", "exponential", "direct", 5))
    case.text = case.text.replace("z ~ Exponential(mean=b0)", "z ~ Exponential(mean=1.05*b0)")
    assert Outcome.DISAGREES in {claim.outcome for claim in run_check(Reference(case), method, timeout=60)}


def test_check_maximum_detects_lower_peak():
    case = Case(Spec(1, "none", "cauchy", "identity", 5, dispersion="fixed"))
    case.y = np.array([-10.0, -10.0, 3.0, 3.0, 3.0])
    reference = Reference(case)
    lower, higher = reference.search_loglik([[-10.0], [3.0]]).points[:, 0]
    assert check_maximum("fit", reference, {"b0": lower}, "local", "").outcome is Outcome.DISAGREES
    assert check_maximum("fit", reference, {"b0": higher}, "local", "").outcome is Outcome.AGREES


def test_inaccurate_reference_leaves_claim_unchecked():
    assert compare_values("h", 1.0, Estimate(2.0, 0.01)).outcome is Outcome.UNCHECKED


def test_quadrature_matches_negative_binomial():
    reference = Reference(Case(replace(POISSON_GAMMA, group_size=1)))
    mean, size = np.exp(reference.parameters["b0"]), reference.parameters["s"]
    expected = stats.nbinom.logpmf(reference.case.y, size, size / (size + mean)).sum()
    assert reference.estimate_loglik(reference.case.point).value == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize(("layer", "effect"), [("effect", "normal"), ("nested", ""), ("chain", "autoregression")])
def test_quadrature_matches_multivariate_normal(layer, effect):
    reference = Reference(Case(Spec(1, layer, "normal", "identity", 3, effect=effect, dispersion="free")))
    expected = reference.estimate_loglik(reference.case.point).value
    reference.is_linear_gaussian = False
    assert reference.estimate_loglik(reference.case.point).value == pytest.approx(expected, abs=1e-7)


def test_posterior_prediction_matches_student_t():
    case = Case(Spec(1, "future", "normal", "identity", 6, dispersion="log scale"))
    interval = stats.t.interval(0.9, 5, case.y.mean(), case.y.std(ddof=1) * np.sqrt(1 + 1 / 6))
    probability = PredictiveReference(Reference(case), "posterior").estimate_probabilities([interval])
    assert probability.value == pytest.approx([0.9], abs=1e-5)
