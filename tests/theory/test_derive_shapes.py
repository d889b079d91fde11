"""`derive` on models of many shapes: each quantity is given and borne out, or is said to have no closed form."""

import numpy as np
import pytest
import sympy as sp
from scipy.stats import multivariate_normal

import hsym
from hsym.language.reader import parse, read_expression
from hsym.symbolic.abbreviations import written_out
from hsym.symbolic.algebra import is_zero, size
from hsym.symbolic.expectation import in_own_indices
from hsym.symbolic.logs import split_logs
from hsym.symbolic.sums import free_names, gather
from hsym.theory.derive import QUANTITIES, canonical_for, derive
from hsym.theory.derive.presentation import formulas
from hsym.theory.hlikelihood import HLikelihood
from hsym.theory.results import Status
from hsym.theory.verify import verify
from tests.support import EXAMPLES, example

GROUPS = "for i in 1..q, j in 1..m"
OWN = {
    "frailty": """parameter theta > 0, alpha > 0; latent u[i] ~ Gamma(shape=alpha, rate=alpha) for i in 1..q
        observed y[i,j] ~ Exponential(rate=theta*u[i]) for i in 1..q, j in 1..m[i]; scale v[i] = log(u[i])""",
    "negative_binomial_beta": f"""parameter a > 0, b > 0; known r > 0; latent p[i] ~ Beta(a=a, b=b) for i in 1..q
        observed y[i,j] ~ NegativeBinomial(mean=r*(1 - p[i])/p[i], size=r) {GROUPS}; scale v[i] = logit(p[i])""",
    "fay_herriot": """parameter b0, b1, A > 0; known x[i], D[i] > 0
        latent u[i] ~ Normal(mean=b0 + b1*x[i], variance=A) for i in 1..q
        observed y[i] ~ Normal(mean=u[i], variance=D[i]) for i in 1..q""",
    "unbalanced": """parameter mu, sigma2 > 0, tau2 > 0; latent u[i] ~ Normal(mean=0, variance=tau2) for i in 1..q
        observed y[i,j] ~ Normal(mean=mu + u[i], variance=sigma2) for i in 1..q, j in 1..m[i]""",
    "random_slope": f"""parameter b0, b1, sigma2 > 0, tau2 > 0; known x[j]
        latent u[i] ~ Normal(mean=0, variance=tau2) for i in 1..q
        observed y[i,j] ~ Normal(mean=b0 + (b1 + u[i])*x[j], variance=sigma2) {GROUPS}""",
    "missing_responses": """parameter a, b, sigma2 > 0; known x[i], z[j]
        observed y[i] ~ Normal(mean=a + b*x[i], variance=sigma2) for i in 1..n
        latent u[j] ~ Normal(mean=a + b*z[j], variance=sigma2) for j in 1..m""",
    "poisson_inverse_gaussian": """parameter mu > 0, k > 0; latent u[i] ~ InverseGaussian(mean=1, shape=k) for i in 1..q
        observed y[i] ~ Poisson(mean=mu*u[i]) for i in 1..q; scale v[i] = log(u[i])""",
}
ALWAYS = "h score hessian"
CONJUGATE = f"{ALWAYS} information inverse_information mode marginal profile gap aphl aphl2 laplace_error"
CLOSED = {
    "nested_normal": f"{CONJUGATE} mle reml",
    "student_effects": f"{ALWAYS} information inverse_information",
    "stochastic_volatility": f"{ALWAYS} information inverse_information",
    "normal_mixture": f"{ALWAYS} information inverse_information mode marginal profile gap",
    "probit_normal": ALWAYS,
    "frailty": CONJUGATE,
    "negative_binomial_beta": CONJUGATE,
    "fay_herriot": f"{CONJUGATE} reml",
    "unbalanced": f"{CONJUGATE} reml",
    "poisson_inverse_gaussian": CONJUGATE,
    "missing_responses": " ".join(QUANTITIES),
}


def model_of(name):
    return parse(OWN[name]) if name in OWN else example(name)


@pytest.mark.slow
@pytest.mark.parametrize("name", CLOSED)
def test_every_quantity_is_borne_out_or_has_no_closed_form(name):
    found = derive(model_of(name))
    closed = {quantity for quantity, result in found.quantities.items() if result.status is Status.PROVED}
    assert closed == set(CLOSED[name].split())
    for quantity in set(QUANTITIES) - closed:
        result = found.quantities[quantity]
        assert result.status in (Status.NO_CLOSED_FORM, Status.NOT_APPLICABLE), quantity
        assert str(result.reason) or result.value is not None, quantity
    checks = verify(found)
    assert [(str(check.claim), check.detail) for check in checks if not check.agrees] == []
    assert len(checks) >= len(closed) - 1


@pytest.mark.parametrize(
    ("name", "quantity", "text"),
    [
        (
            "fay_herriot",
            "marginal",
            "-q*log(2*pi)/2 - sum(log(A + D[i]) + (y[i] - b0 - b1*x[i])^2/(A + D[i]) for i in 1..q)/2",
        ),
        (
            "normal_mixture",
            "marginal",
            "-n*log(2*pi*sigma2)/2"
            " + sum(log((1 - w)*exp(-(y[i] - mu0)^2/(2*sigma2)) + w*exp(-(y[i] - mu1)^2/(2*sigma2))) for i in 1..n)",
        ),
        ("missing_responses", "gap", "-m*log(2*pi*sigma2)/2"),
    ],
)
def test_formulas_are_as_short_as_in_a_textbook(name, quantity, text):
    model = model_of(name)
    found, expected = derive(model, [quantity]).quantities[quantity], read_expression(text, model)
    difference = split_logs(written_out(found.value, found.where) - expected, HLikelihood(model).given)
    assert is_zero(in_own_indices(gather(difference), model)) and size(found.value) <= size(expected) + 6


@pytest.mark.parametrize(("name", "effects"), [("fay_herriot", "b0 b1"), ("random_slope", "b0 b1")])
def test_a_linear_mixed_model_is_canonical_for_its_fixed_effects(name, effects):
    assert [x.name for x in canonical_for(model_of(name))] == effects.split()


def test_the_error_of_a_frailty_is_that_of_the_log_of_a_gamma_variable():
    model = model_of("frailty")
    (entry,) = derive(model, ["error_variance"]).error_variance.value.entries
    assert entry.value == read_expression("let t[i] = polygamma(1, alpha + m[i]); t[i]", model)


def test_the_restricted_likelihood_of_crossed_effects_has_the_value_of_linear_algebra():
    text = f"""parameter mu, s > 0, t > 0, w > 0; latent a[i] ~ Normal(mean=0, variance=t) for i in 1..q
        latent b[j] ~ Normal(mean=0, variance=w) for j in 1..m
        observed y[i,j] ~ Normal(mean=mu + a[i] + b[j], variance=s) {GROUPS}"""
    y, one = np.array([0.3, -1.2, 2.0, 0.8, 1.1, -0.4]), np.ones(6)
    data = {"i": [1, 1, 1, 2, 2, 2], "j": [1, 2, 3] * 2, "y": list(y)}
    covariance = 2 * np.eye(6) + 3 * np.kron(np.eye(2), np.ones((3, 3))) + np.kron(np.ones((2, 2)), np.eye(3)) / 2
    weights = np.linalg.solve(covariance, one)
    at_best = multivariate_normal(one * (weights @ y) / weights.sum(), covariance).logpdf(y)
    found = hsym.derive(text, "reml", at="s=2,t=3,w=1/2", data=data).reml
    assert found.number == pytest.approx(at_best - np.log(weights.sum() / (2 * np.pi)) / 2)


def test_the_observed_information_has_its_value_at_an_mhle_that_is_found_numerically():
    path = EXAMPLES / "poisson_gamma"
    found = hsym.derive(f"{path}.hsym", "observed_information", "mhle", data=f"{path}.csv")
    table, best = np.genfromtxt(f"{path}.csv", delimiter=",", names=True), found.mhle.number
    means = np.exp(best["beta0"] + best["beta1"] * table["x"]) * np.array(best["u"])[table["i"].astype(int) - 1]
    matrix = np.array(found.observed_information.number)
    assert matrix[1, 1] == pytest.approx(table["y"].sum()) and matrix[2, 2] == pytest.approx(means @ table["x"] ** 2)
    assert matrix[0, 3:] == pytest.approx(np.array(best["u"]) - 1)


def test_no_abbreviation_takes_the_variable_of_a_series_out_of_it():
    model = model_of("negative_binomial_beta")
    found = derive(model, ["error_variance"]).error_variance
    assert sp.Tuple(*formulas(found)).has(sp.oo)
    assert all(free_names(written_out(each, found.where)) <= {*model.symbols, "i"} for each in formulas(found))
