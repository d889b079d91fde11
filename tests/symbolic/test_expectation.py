"""Expectations down a model's layers, against moments worked out by hand."""

import re

import mpmath
import pytest
import sympy as sp

from hsym.errors import Unable
from hsym.language.assignments import read_assignments
from hsym.language.reader import parse, read_expression
from hsym.numeric.evaluate import evaluate
from hsym.symbolic.algebra import is_zero
from hsym.symbolic.expectation import expectation, is_open, variance
from hsym.symbolic.expectation.averages import limit_in_probability, linearised
from hsym.symbolic.signs import implies
from tests.support import example

MODELS = {
    "geometric": "parameter p in (0, 1); observed y[i] ~ Geometric(p=p) for i in 1..n",
    "walk": "parameter s > 0; latent u[1] ~ Normal(mean=1, variance=s); "
    "latent u[t] ~ Normal(mean=u[t-1] + 2, variance=s) for t in 2..n",
    "dirichlet": "parameter a > 0, b > 0, c > 0; latent (p1, p2, p3) ~ Dirichlet(a=[a, b, c]); "
    "observed (y1, y2, y3) ~ Multinomial(n=m, p=[p1, p2, p3]); known m",
    "pair": "parameter -1 < r < 1; latent (u, w) ~ MultivariateNormal(mean=[1, 0], covariance=[[1, r], [r, 1]])",
    "truncated": "parameter a > 0; observed y ~ Poisson(mean=a) on (0, oo)",
    "layers": "parameter k > 0; latent u ~ Gamma(shape=k, rate=1); latent w ~ Normal(mean=0, variance=1/u)",
    "cauchy": "parameter m; observed y[i] ~ Cauchy(location=m, scale=1) for i in 1..n",
    "ragged": "parameter s > 0, t > 0; latent u[i] ~ Normal(mean=0, variance=t) for i in 1..q; "
    "observed y[i,j] ~ Normal(mean=u[i], variance=s) for i in 1..q, j in 1..m[i]",
}
SAMPLE = "let T = sum(y[i] for i in 1..n); let ybar = T/n; let SS = sum((y[i] - ybar)^2 for i in 1..n); "


def read(name, *texts):
    model = parse(MODELS[name]) if name in MODELS else example(name)
    with_sums = (SAMPLE + text if re.search(r"\b(T|ybar|SS)\b", text) else text for text in texts)
    return model, *(read_expression(text, model) for text in with_sums)


@pytest.mark.parametrize(
    ("name", "expr", "expected", "condition"),
    [
        ("exponential_future", "log(ybar)", "digamma(n) + log(lambda) - log(n)", "true"),
        ("exponential_future", "(ybar - lambda)*log(ybar)", "lambda/n", "true"),
        ("exponential_future", "1/ybar", "n/((n - 1)*lambda)", "n > 1"),
        ("exponential_future", "(ybar - lambda)^3", "2*lambda^3/n^2", "true"),
        ("exponential_future", "y[1]*T", "(n + 1)*lambda^2", "true"),
        ("exponential_future", "min(y[i] for i in 1..n)", "lambda/n", "true"),
        ("uniform_future", "max(y[i] for i in 1..n)^2", "n*theta^2/(n + 2)", "true"),
        ("pareto_future", "n/sum(log(y[i]) for i in 1..n)", "n*alpha/(n - 1)", "n > 1"),
        ("pareto_future", "u^2", "alpha/(alpha - 2)", "alpha > 2"),
        ("inverse_gaussian_future", "1/ybar", "1/mu + 1/(n*k)", "true"),
        ("normal_future", "SS", "(n - 1)*sigma2", "true"),
        ("normal_future", "SS^2", "(n^2 - 1)*sigma2^2", "true"),
        ("normal_future", "ybar*sqrt(SS)", "mu*sqrt(2*sigma2)*gamma(n/2)/gamma((n - 1)/2)", "n > 1"),
        ("poisson_future", "exp(-T)", "exp(n*theta*(exp(-1) - 1))", "true"),
        ("geometric", "(T - n/p)^2", "n*(1 - p)/p^2", "true"),
        ("bayarri", "u*y", "1", "true"),
        ("oneway_normal", "sum(y[i,j] - mu for i in 1..q, j in 1..m)^2", "q*m*(sigma2 + m*tau2)", "true"),
        ("oneway_normal", "sum(sum(y[i,j] - mu for j in 1..m)^2 for i in 1..q)", "q*m*(sigma2 + m*tau2)", "true"),
        ("ragged", "sum(y[i,j] for i in 1..q, j in 1..m[i])^2", "sum(m[i]*s + m[i]^2*t for i in 1..q)", "true"),
        ("poisson_normal", "y[i,j]", "exp(beta0 + beta1*x[i] + sigma2/2)", "true"),
        ("gamma_frailty", "d[i,j]", "1 - (alpha/(alpha + theta*exp(beta*x[i,j])*c))^alpha", "true"),
        ("dirichlet_multinomial", "y2[i]", "m*a2/(a1 + a2 + a3)", "true"),
        ("dirichlet", "y1*p2", "m*a*b/((a + b + c)*(a + b + c + 1))", "true"),
        ("pair", "u^2*w^2", "2 + 2*r^2", "true"),
        ("truncated", "y", "a/(1 - exp(-a))", "true"),
        ("layers", "w^2", "1/(k - 1)", "k > 1"),
        ("latent_ar1", "sum(u[t]*u[t-1] for t in 2..n)", "(n - 1)*rho*tau2/(1 - rho^2)", "true"),
        ("walk", "u[n]^2", "n*s + (2*n - 1)^2", "true"),
    ],
)
def test_means(name, expr, expected, condition):
    model, expr, expected, condition = read(name, expr, expected, condition)
    found = expectation(expr, model)
    assert is_zero(found.value - expected), found.value
    assert implies((*model.domain, condition), found.condition)
    assert implies((*model.domain, found.condition), condition)


@pytest.mark.parametrize(("expr", "expected"), [("log(ybar)", "polygamma(1, n)"), ("log(u)", "pi^2/6")])
def test_the_variances_of_meng_7_10(expr, expected):
    model, expr, expected = read("exponential_future", expr, expected)
    assert variance(expr, model) == (expected, sp.true)


@pytest.mark.parametrize(("name", "expr"), [("cauchy", "ybar"), ("bayarri", "y"), ("normal_future", "1/u")])
def test_a_mean_that_does_not_exist_is_reported_so(name, expr):
    model, expr = read(name, expr)
    assert expectation(expr, model).condition is sp.false


@pytest.mark.parametrize(
    ("name", "expr"),
    [("exponential_future", "log(T + y[1])"), ("latent_ar1", "u[1]*u[n]"), ("exponential_future", "y[1]*y[n]")],
)
def test_dependence_that_is_not_handled_is_detected(name, expr):
    model, expr = read(name, expr)
    with pytest.raises(Unable):
        expectation(expr, model)


def test_a_mean_without_closed_form_stays_an_integral_with_a_value():
    model, expr = read("normal_future", "expit(u)")
    found = expectation(expr, model).value
    expected = mpmath.quad(lambda u: mpmath.npdf(u, 1, 2) / (1 + mpmath.exp(-u)), [-40, 0, 40])
    assert is_open(found)
    assert evaluate(found, read_assignments(model, "mu=1,sigma2=4")) == pytest.approx(float(expected))


def test_the_delta_method_of_meng_7_8():
    model, expr, expected = read("exponential_future", "log(ybar) - log(lambda)", "(ybar - lambda)/lambda")
    assert is_zero(linearised(expr, model) - expected)


def test_a_limit_that_needs_more_than_large_numbers_is_refused():
    model, settles, stays_random = read("normal_future", "SS/(n + 1) + u", "n*(ybar - mu)^2")
    assert limit_in_probability(settles, model).value == model.symbols["sigma2"] + model.symbols["u"]
    with pytest.raises(Unable):
        limit_in_probability(stays_random, model)
