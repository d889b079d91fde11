"""Fits against the answer key and published figures."""

import math

import pytest

from hsym.language.assignments import read_assignments
from hsym.language.reader import parse
from hsym.numeric.tables import read_data
from hsym.report.views.fit import blocks, record
from hsym.theory.fit import fit
from hsym.theory.fit.pointwise import mode_at, value_at
from tests.support import EXAMPLES, example, key

QUESTIONS = [question for question in key("questions") if question["command"][0] == "fit"]
BINOMIAL_BETA = """
parameter a > 0, b0, b1, b2, b3; known m[i], x1[i], x2[i]
latent u[i] ~ Beta(a=a, b=a) for i in 1..q; scale v[i] = logit(u[i])
observed y[i] ~ Binomial(n=m[i], p=expit(b0 + b1*x1[i] + b2*x2[i] + b3*x1[i]*x2[i] + logit(u[i]))) for i in 1..q
"""


def prepared(name, at=None, scale=""):
    model = example(name, scale)
    return model, read_data(model, EXAMPLES / f"{name}.csv", read_assignments(model, at))


def fitted(name, *methods, **options):
    model, values = prepared(name, **options)
    return fit(model, methods, values)


@pytest.mark.parametrize("question", QUESTIONS, ids=lambda question: f"{question['model']} {question['command'][2:]}")
def test_the_key(question):
    options = dict(zip(question["command"][1::2], question["command"][2::2], strict=True))
    answer = fitted(question["model"], options["--method"], at=options.get("--at"), scale=options.get("--scale", ""))
    found = {"loglik": answer.loglik, **{f"estimates.{name}": value for name, value in answer.estimates.items()}}
    tolerance = question.get("tolerance", 1e-6)
    assert {path: found[path] for path in question["expect"]} == pytest.approx(question["expect"], tolerance, tolerance)


def test_binomial_beta_as_in_lee_and_nelder_1996():
    model = parse(BINOMIAL_BETA)
    ml, published = fit(model, ["ml", "lee-nelder"], read_data(model, EXAMPLES / "germination.csv")).fits
    a, *coefficients = ml.estimates.values()
    wanted = [3.5973, -0.5486, 0.0973, 1.3370, -0.8103, -53.7613]
    assert [math.log(a), *coefficients, ml.loglik] == pytest.approx(wanted, abs=6e-5)
    a, *coefficients = published.estimates.values()
    assert [math.log(a), *coefficients] == pytest.approx([3.096, -0.543, 0.080, 1.337, -0.822], abs=6e-4)


@pytest.mark.parametrize(
    ("name", "at", "marginal", "aphl"),
    [
        ("bayarri", "theta=2", -2.3150076, -2.3563483),
        ("poisson_normal", "beta0=0.6, beta1=0.7, sigma2=0.5", -42.071711, -42.084880),
        ("latent_ar1", "mu=2, rho=0.6, tau2=0.7", -15.958878, -15.958878),
        ("dirichlet_multinomial", "a1=2, a2=1.5, a3=2.5", -35.721712, -36.001899),
    ],
)
def test_values_at_a_point(name, at, marginal, aphl):
    found = [value_at(*prepared(name, at), quantity) for quantity in ("marginal", "aphl")]
    assert found == pytest.approx([marginal, aphl], abs=1e-6)


def test_second_order_and_the_mode_in_bayarris_example():
    """At the mode u = 2/(θ + y) the second, third and fourth derivatives are all -2, which adds 1/24."""
    setting = prepared("bayarri", "theta=2")
    assert value_at(*setting, "aphl2") - value_at(*setting, "aphl") == pytest.approx(1 / 24)
    assert mode_at(*setting) == pytest.approx({"u": 2 / 4.5, "v": math.log(2 / 4.5)})


def test_errors_are_the_inverse_of_the_observed_h_information():
    """For a censored exponential sample var θ̂ = θ²/r, and var(v̂ - v) = 1 + 1/r, with r = 5."""
    (found,) = fitted("little_rubin_censored_exponential", "mhle").fits
    assert found.standard_errors["theta"] == pytest.approx(3.16 / math.sqrt(5))
    assert found.latents["u"] == pytest.approx([6.16] * 3)
    assert found.prediction_errors["v"] == pytest.approx([math.sqrt(1.2)] * 3)
    assert found.prediction_errors["u"] == pytest.approx([3.16 * math.sqrt(1.2)] * 3)


@pytest.mark.parametrize(
    ("name", "method", "scale", "maximum", "unbounded", "latent"),
    [
        ("exponential_future", "mhle", "", "global", False, None),
        ("dyestuff", "ml", "", "global", False, None),
        ("pumps", "ml", "", "local", False, None),
        ("oneway_normal", "mhle", "", "local", True, None),
        ("uniform_future", "mhle", "", "boundary", False, 3.4),
        ("pareto_future", "mhle", "v = u", "boundary", False, 1),
        ("poisson_future", "mhle", "", "local", False, 2),
        ("bayarri", "mhle", "v = u", "none", False, None),
        ("poisson_future", "laplace", "", "none", False, None),
        ("uniform_future", "laplace", "", "none", False, None),
    ],
)
def test_the_kind_of_maximum(name, method, scale, maximum, unbounded, latent):
    answer = fitted(name, method, scale=scale)
    line = record(answer)
    assert (line["maximum"], line["unbounded"]) == (maximum, unbounded)
    assert answer.undecided == (line["estimates"] is None) == (maximum == "none")
    assert latent is None or line["latents"]["u"] == pytest.approx(latent)
    assert blocks(answer)


def test_several_methods_stand_side_by_side_with_the_verdict_at_the_estimates():
    """On its own scale a gamma effect of shape 1.3 passes the first identity only."""
    answer = fitted("pumps", "ml", "laplace", scale="v[i] = u[i]")
    assert list(record(answer)["methods"]) == ["ml", "laplace"]
    assert [identity.verdict for identity in answer.fits[0].identities] == ["holds", "fails"]
    assert [str(cell) for cell in blocks(answer)[0].header] == ["", "ml", "laplace"]
