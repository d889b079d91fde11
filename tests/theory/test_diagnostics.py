"""The remainder, the errors' variance, bias and limits, against Meng (2009) and results by hand."""

from functools import cache

import pytest
import sympy as sp

from hsym.language.reader import parse, read_expression
from hsym.model.model import Bounds
from hsym.symbolic.algebra import is_zero
from hsym.symbolic.logs import split_logs
from hsym.theory.bias import estimator_bias
from hsym.theory.check import check
from hsym.theory.derive import derive
from hsym.theory.estimators import closed_point
from hsym.theory.hlikelihood import HLikelihood
from hsym.theory.information import information, inverse_information
from hsym.theory.limits import limit_of
from hsym.theory.profile import maxima
from hsym.theory.remainder import expansions
from hsym.theory.results import Status
from hsym.theory.variance import error_variance, posterior_decomposition, sampling_decomposition
from hsym.theory.verdicts import Verdict
from tests.support import example

BEST_PREDICTOR = """parameter mu; known s > 0, t > 0; latent u[i] ~ Normal(mean=0, variance=t) for i in 1..q
    observed y[i,j] ~ Normal(mean=mu + u[i], variance=s) for i in 1..q, j in 1..m"""


@cache
def estimated(name):
    h = HLikelihood(parse(name) if "~" in name else example(name))
    return h, closed_point(h, maxima(h, h.axes)).point


def same(h, found, text):
    expected = read_expression(text, h.model)
    by_name = {x.name: x for x in found.free_symbols if x.is_Symbol}
    expected = expected.xreplace({x: by_name[x.name] for x in expected.free_symbols if x.name in ("xi", "z", "f")})
    return is_zero(split_logs(found - expected, h.given))


def test_meng_7_12_and_the_limits_after_it():
    h, mhle = estimated("exponential_future")
    of_lambda, of_v = expansions(h, mhle, inverse_information(h, information(h)))
    mean = "let ybar = sum(y[i] for i in 1..n)/n; "
    assert of_lambda.remainder == 0
    assert same(h, of_v.leading, mean + "(ybar - exp(v))/lambda")
    assert same(h, of_v.remainder, mean + "log(ybar) - v - (ybar - exp(v))/lambda")
    rest, leading = limit_of(h, of_v.remainder), limit_of(h, of_v.leading)
    assert same(h, rest.value, "xi - 1 - log(xi)")
    assert same(h, rest.standard.value, "u/lambda")
    assert (rest.mean, leading.mean, leading.support) == (sp.EulerGamma, 0, Bounds(-sp.oo, 1))
    assert same(h, leading.density.value, "exp(z - 1)")


@pytest.mark.parametrize(
    ("name", "cell", "expected"),
    [
        ("exponential_future", (0, 1), "lambda/n"),
        ("exponential_future", (1, 1), "polygamma(1, n) + pi^2/6"),
        ("gamma_future", (1, 1), "polygamma(1, n*k) + polygamma(1, k)"),
        ("rayleigh_future", (1, 1), "(polygamma(1, n) + pi^2/6)/4"),
        ("pareto_future", (0, 0), "alpha^2*n^2/((n - 1)^2*(n - 2))"),
        ("normal_future", (1, 1), "2*(n - 1)*sigma2^2/(n + 1)^2"),
        ("uniform_future", (0, 0), "n*theta^2/((n + 1)^2*(n + 2))"),
        ("uniform_future", (1, 1), "1 + 1/n^2"),
    ],
)
def test_exact_variances_of_the_errors(name, cell, expected):
    h, mhle = estimated(name)
    assert same(h, error_variance(h, mhle).value.typical()[cell], expected)


def test_a_variance_carries_its_condition_or_does_not_exist():
    h, mhle = estimated("pareto_future")
    assert error_variance(h, mhle).condition == (h.model.symbols["n"] > 2)
    assert error_variance(*estimated("bayarri")).status is Status.DOES_NOT_EXIST


def test_hendersons_inverse_is_the_exact_variance_of_the_best_predictor():
    found = derive(parse(BEST_PREDICTOR), ["error_variance", "remainder"])
    assert "exactly the inverse information" in str(found.error_variance.steps[0].text)
    assert not found.remainder.value.entries


def test_a_grouped_model_has_the_variance_at_known_parameters():
    h = HLikelihood(example("oneway_normal"))
    found = error_variance(h, None, closed_point(h, maxima(h, h.unobservables)).point)
    assert found.status is Status.NO_CLOSED_FORM
    assert same(h, found.value.entries[0].value, "sigma2*tau2/(sigma2 + m*tau2)")


@pytest.mark.parametrize(("route", "between"), [(sampling_decomposition, "n"), (posterior_decomposition, "n - 1")])
def test_the_two_decompositions_differ_by_one_observation(route, between):
    h, mhle = estimated("exponential_future")
    found = route(h, h.unobservables[0], mhle)
    assert same(h, found.within, "pi^2/6")
    assert same(h, found.between, f"polygamma(1, {between})")


def test_both_identities_hold_and_yet_the_variance_is_inconsistent():
    h, mhle = estimated("little_rubin_normal")
    found = estimator_bias(h, mhle)
    assert {identity.verdict for identity in check(h.model).identities} == {Verdict.HOLDS}
    assert same(h, found.value[h.model.symbols["sigma2"]], "(1 - f)*sigma2")
    assert str(found.steps[-1].text).endswith("not consistent.")


def test_the_mean_of_censored_times_falls_short():
    h = HLikelihood(
        parse("known c > 0; observed t[i] ~ Exponential(mean=s) censored above c with event d[i] for i in 1..n")
    )
    naive, usual = (f"sum(t[i] for i in 1..n)/{count}" for count in ("n", "sum(d[i] for i in 1..n)"))
    assert same(h, limit_of(h, read_expression(naive, h.model)).value, "s*(1 - exp(-c/s))")
    assert same(h, limit_of(h, read_expression(usual, h.model)).value, "s")
