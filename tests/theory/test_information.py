"""Information, its inverse and marginals, against formulas derived by hand and against plain linear algebra."""

from functools import cache
from itertools import combinations_with_replacement

import numpy as np
import pytest
import sympy as sp
from scipy.stats import multivariate_normal

from hsym.language.assignments import read_assignments
from hsym.language.reader import parse, read_expression
from hsym.model.model import name_of
from hsym.model.values import Column, Values
from hsym.numeric.evaluate import evaluate
from hsym.symbolic.abbreviations import written_out
from hsym.symbolic.algebra import is_zero, size
from hsym.symbolic.expectation import in_own_indices
from hsym.symbolic.logs import split_logs
from hsym.symbolic.sums import gather
from hsym.theory.derive import derive
from hsym.theory.hlikelihood import HLikelihood
from hsym.theory.information import definite_when, information, inverse_information
from hsym.theory.marginal import marginal
from hsym.theory.results import Result, Status
from tests.support import example

LETS = {
    "oneway_normal": "let yb[i] = sum(y[i,j] for j in 1..m)/m; let ybar = sum(yb[i] for i in 1..q)/q;"
    "let SW = sum((y[i,j] - yb[i])^2 for i in 1..q, j in 1..m); let SB = m*sum((yb[i] - ybar)^2 for i in 1..q);"
    "let g = sigma2 + m*tau2;",
    "poisson_gamma": "let Y[i] = sum(y[i,j] for j in 1..m); let e[i] = m*exp(beta0 + beta1*x[i]);"
    "let w[i] = alpha*e[i]/(e[i] + alpha);",
    "poisson_normal": "let e[i] = m*exp(beta0 + beta1*x[i] + sigma2/2); let w[i] = e[i]/(1 + sigma2*e[i]);",
    "gamma_frailty": "let N[i] = sum(d[i,j] for j in 1..m);"
    "let H[i] = theta*sum(t[i,j]*exp(beta*x[i,j]) for j in 1..m);"
    "let p[i,j] = 1 - (alpha/(alpha + theta*exp(beta*x[i,j])*c))^alpha; let P0[i] = sum(p[i,j] for j in 1..m);"
    "let P1[i] = sum(p[i,j]*x[i,j] for j in 1..m);",
    "dirichlet_multinomial": "let s = a1 + a2 + a3; let b = a2 + a3;",
}
REGRESSION = {
    "beta0 beta0": "sum(e[i] for i in 1..q)",
    "beta0 beta1": "sum(e[i]*x[i] for i in 1..q)",
    "beta1 beta1": "sum(e[i]*x[i]^2 for i in 1..q)",
}


@cache
def likelihood(name, *scales):
    return HLikelihood(example(name, *scales))


def same(name, found, text):
    h = likelihood(name)
    difference = found - read_expression(LETS.get(name, "") + text, h.model)
    return is_zero(in_own_indices(gather(split_logs(difference, h.plain_given)), h.model))


def in_numbers(result, values):
    def over(exprs, loops):
        found = evaluate(exprs, values, result.where, loops)
        return found if loops else [[number] for number in found]

    return np.array(result.value.numbers(over))


def inverse_of(h):
    return inverse_information(h, information(h))


@pytest.mark.parametrize(
    ("name", "ell"),
    [
        ("bayarri", "log(theta) - 2*log(theta + y)"),
        ("gamma_future", "n*k*log(theta) - n*loggamma(k) + sum((k - 1)*log(y[i]) - theta*y[i] for i in 1..n)"),
        ("inverse_gaussian_future", "sum(log(k/(2*pi*y[i]^3))/2 - k*(y[i] - mu)^2/(2*mu^2*y[i]) for i in 1..n)"),
        ("little_rubin_normal", "-r*log(2*pi*sigma2)/2 - sum((y[i] - mu)^2 for i in 1..r)/(2*sigma2)"),
        ("normal_future", "-n*log(2*pi*sigma2)/2 - sum((y[i] - mu)^2 for i in 1..n)/(2*sigma2)"),
        ("normal_known_variance_future", "-n*log(2*pi*sigma2)/2 - sum((y[i] - mu)^2 for i in 1..n)/(2*sigma2)"),
        ("pareto_future", "n*log(alpha) - (alpha + 1)*sum(log(y[i]) for i in 1..n)"),
        ("poisson_future", "sum(y[i]*log(theta) - loggamma(y[i] + 1) for i in 1..n) - n*theta"),
        ("rayleigh_future", "sum(log(y[i]) - y[i]^2/(2*sigma^2) for i in 1..n) - 2*n*log(sigma)"),
        ("uniform_future", "-n*log(theta)"),
        (
            "little_rubin_censored_exponential",
            "-r*log(theta) - (sum(y[i] for i in 1..r) + d*c)/theta"
            " + log(binomial(m, d)) + (m - d)*log(1 - exp(-c/theta))",
        ),
        (
            "oneway_normal",
            "-q*m*log(2*pi)/2 - q*(m-1)*log(sigma2)/2 - q*log(g)/2 - SW/(2*sigma2) - (SB + q*m*(ybar - mu)^2)/(2*g)",
        ),
        (
            "poisson_gamma",
            "sum(Y[i]*(beta0 + beta1*x[i]) + loggamma(Y[i] + alpha) - (Y[i] + alpha)*log(e[i] + alpha) for i in 1..q)"
            " - sum(loggamma(y[i,j] + 1) for i in 1..q, j in 1..m) + q*(alpha*log(alpha) - loggamma(alpha))",
        ),
        (
            "gamma_frailty",
            "sum(d[i,j]*(log(theta) + beta*x[i,j]) for i in 1..q, j in 1..m) + q*(alpha*log(alpha) - loggamma(alpha))"
            " + sum(loggamma(N[i] + alpha) - (N[i] + alpha)*log(H[i] + alpha) for i in 1..q)",
        ),
        (
            "dirichlet_multinomial",
            "q*(loggamma(s) - loggamma(a1) - loggamma(a2) - loggamma(a3) - loggamma(m + s))"
            " + sum(log(binomial(m, y1[i])) + log(binomial(m - y1[i], y2[i])) + loggamma(y1[i] + a1)"
            " + loggamma(y2[i] + a2) + loggamma(m - y1[i] - y2[i] + a3) for i in 1..q)",
        ),
    ],
)
def test_marginals_equal_the_formulas_by_hand_and_are_about_as_short(name, ell):
    assert same(name, marginal(likelihood(name)).value, ell)
    by_hand = read_expression(ell, example(name)) if name not in LETS else None
    shown = derive(example(name), ["marginal"]).marginal.value
    assert size(shown) <= 1.5 * (size(by_hand) if by_hand else len(ell) / 2) + 5


@pytest.mark.parametrize(
    ("name", "info", "inverse"),
    [
        ("bayarri", "1/theta^2, 1/theta, 2", "2*theta^2, -theta, 1"),
        ("exponential_future", "(n+1)/lambda^2, -1/lambda, 1", "lambda^2/n, lambda/n, 1 + 1/n"),
        ("gamma_future", "(n+1)*k/theta^2, k/theta, k", "theta^2/(n*k), -theta/(n*k), (n+1)/(n*k)"),
        ("pareto_future", "(n+1)/alpha^2, 1/alpha, 1", "alpha^2/n, -alpha/n, (n+1)/n"),
        ("rayleigh_future", "4*(n+1)/sigma^2, -4/sigma, 4", "sigma^2/(4*n), sigma/(4*n), (n+1)/(4*n)"),
        ("normal_known_variance_future", "(n+1)/sigma2, -1/sigma2, 1/sigma2", "sigma2/n, sigma2/n, sigma2*(n+1)/n"),
        ("poisson_future", "(n+1)/theta", "theta/(n+1)"),
        (
            "normal_future",
            "(n+1)/sigma2, 0, -1/sigma2, (n+1)/(2*sigma2^2), 0, 1/sigma2",
            "sigma2/n, 0, sigma2/n, 2*sigma2^2/(n+1), 0, sigma2*(n+1)/n",
        ),
        (
            "inverse_gaussian_future",
            "(n+1)*k/mu^3, -k/mu^2, k/mu + 1/2",
            "mu^3*(2*k + mu)/(k*(2*n*k + (n+1)*mu)), 2*mu^2/(2*n*k + (n+1)*mu), 2*(n+1)*mu/(2*n*k + (n+1)*mu)",
        ),
    ],
)
def test_upper_triangles_of_finite_information_and_its_inverse(name, info, inverse):
    h = likelihood(name, *["w = log(u)"] * name.startswith("inverse"))
    for found, texts in ((information(h), info), (inverse_of(h), inverse)):
        matrix = found.value.typical()
        for cell, text in zip(combinations_with_replacement(range(matrix.rows), 2), texts.split(","), strict=True):
            assert same(name, matrix[cell], text)
            assert size(matrix[cell]) <= size(read_expression(text, h.model)) + 6


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        (
            "oneway_normal",
            {"mu mu": "q*m/sigma2", "sigma2 sigma2": "q*m/(2*sigma2^2)", "tau2 tau2": "q/(2*tau2^2)"}
            | {"mu u": "m/sigma2", "u u": "m/sigma2 + 1/tau2"},
        ),
        (
            "little_rubin_normal",
            {"mu mu": "(r+m)/sigma2", "sigma2 sigma2": "(r+m)/(2*sigma2^2)", "mu u": "-1/sigma2", "u u": "1/sigma2"},
        ),
        (
            "poisson_gamma",
            REGRESSION
            | {"alpha alpha": "q*(polygamma(1, alpha) - 1/alpha)"}
            | {"beta0 v": "e[i]", "beta1 v": "e[i]*x[i]", "v v": "e[i] + alpha"},
        ),
        (
            "poisson_normal",
            REGRESSION
            | {"sigma2 sigma2": "q/(2*sigma2^2)", "beta0 u": "e[i]", "beta1 u": "e[i]*x[i]", "u u": "e[i] + 1/sigma2"},
        ),
        (
            "gamma_frailty",
            {"theta theta": "sum(P0[i] for i in 1..q)/theta^2", "theta beta": "sum(P1[i] for i in 1..q)/theta"}
            | {"beta beta": "sum(p[i,j]*x[i,j]^2 for i in 1..q, j in 1..m)", "beta v": "P1[i]", "v v": "P0[i] + alpha"}
            | {"alpha alpha": "q*(polygamma(1, alpha) - 1/alpha)", "theta v": "P0[i]/theta"},
        ),
        (
            "dirichlet_multinomial",
            {f"a{k} a{k}": f"q*(polygamma(1, a{k}) - polygamma(1, s))" for k in (1, 2, 3)}
            | dict.fromkeys(["a1 a2", "a1 a3", "a2 a3"], "-q*polygamma(1, s)")
            | {"a1 v1": "-b/s", "a2 v1": "a1/s", "a3 v1": "a1/s", "a2 v2": "-a3/b", "a3 v2": "a2/b"}
            | {"v1 v1": "(m + s)*a1*b/(s*(s + 1))", "v2 v2": "(m + s)*a2*a3/(s*(b + 1))"},
        ),
    ],
)
def test_information_in_blocks(name, cells):
    found = information(likelihood(name))
    values = {f"{name_of(row)} {name_of(column)}": value for row, column, value, _ in found.value.entries}
    assert values.keys() == cells.keys()
    for cell, text in cells.items():
        assert same(name, written_out(values[cell], found.where), text), cell


def test_the_information_of_a_stationary_chain():
    found = {(str(e.row), str(e.column)): e.value for e in information(likelihood("latent_ar1")).value.entries}
    expected = {
        ("mu", "mu"): "n/sigma2",
        ("mu", "u[t]"): "1/sigma2",
        ("rho", "rho"): "(1 + rho^2)/(1 - rho^2)^2 + (n-2)/(1 - rho^2)",
        ("rho", "tau2"): "rho/(tau2*(1 - rho^2))",
        ("tau2", "tau2"): "n/(2*tau2^2)",
        ("u[1]", "u[1]"): "1/tau2 + 1/sigma2",
        ("u[t]", "u[t]"): "(1 + rho^2)/tau2 + 1/sigma2",
        ("u[n]", "u[n]"): "1/tau2 + 1/sigma2",
        ("u[t]", "u[t + 1]"): "-rho/tau2",
    }
    assert found.keys() == expected.keys()
    assert all(same("latent_ar1", found[cell], text) for cell, text in expected.items())


@pytest.mark.parametrize(
    ("name", "cell", "expected"),
    [
        ("oneway_normal", (0, 0), "g/(q*m)"),
        ("little_rubin_normal", (0, 2), "sigma2/r"),
        ("little_rubin_normal", (1, 1), "2*sigma2^2/(r + m)"),
    ],
)
def test_cells_of_a_block_inverse(name, cell, expected):
    found = inverse_of(likelihood(name))
    assert same(name, written_out(found.value.typical()[cell], found.where), expected)


@pytest.mark.parametrize(("name", "first"), [("poisson_gamma", 1), ("poisson_normal", 0)])
def test_the_schur_complement_of_a_regression_is_a_weighted_gram_matrix(name, first):
    found = inverse_of(likelihood(name))
    complement = found.steps[0].formula.applyfunc(lambda entry: written_out(entry, found.where))
    for a, b in combinations_with_replacement(range(2), 2):
        assert same(name, complement[first + a, first + b], f"sum(w[i]*x[i]^{a + b} for i in 1..q)")


NESTED = """parameter mu, s > 0, t > 0, w > 0; latent a[i] ~ Normal(mean=0, variance=t) for i in 1..q
    latent b[i,j] ~ Normal(mean=a[i], variance=w) for i in 1..q, j in 1..m
    observed y[i,j] ~ Normal(mean=mu + b[i,j], variance=s) for i in 1..q, j in 1..m"""
K_IS_TAKEN = """parameter a > 0, k > 0; latent u[i] ~ InverseGamma(shape=a + 1, scale=a) for i in 1..q
    observed y[i] ~ Gamma(shape=k, mean=u[i]) for i in 1..q; scale v[i] = log(u[i])"""


@pytest.mark.parametrize(
    ("model", "at"),
    [
        (example("gamma_frailty"), "theta=0.6,beta=0.4,alpha=1.2,c=5,q=3,m=2"),
        (example("dirichlet_multinomial"), "a1=2,a2=1.5,a3=2.5,m=20,q=3"),
        (example("latent_ar1"), "mu=2,rho=-0.6,tau2=0.7,sigma2=0.25,n=5"),
        (example("latent_ar1"), "mu=2,rho=0,tau2=0.7,sigma2=0.25,n=2"),
        (example("little_rubin_normal"), "mu=2,sigma2=0.7,r=4,m=3"),
        (parse(NESTED), "mu=1,s=2,t=3,w=0.5,q=2,m=3"),
        (parse(K_IS_TAKEN), "a=2.5,k=1.5,q=3"),
    ],
)
def test_the_formula_of_the_inverse_inverts_the_information(model, at):
    h, covariate = HLikelihood(model), Column(np.linspace(-1, 1.5, 6), (np.array([0, 2, 4, 6]),))
    values = read_assignments(model, at) | Values(columns={"x": covariate})
    product = in_numbers(information(h), values) @ in_numbers(inverse_of(h), values)
    assert product == pytest.approx(np.eye(len(product)), abs=1e-9)


def test_gaussian_marginals_are_multivariate_normal():
    y, lags = np.array([0.3, -1.2, 2.0, 0.8, 1.1, -0.4]), np.abs(np.subtract.outer(np.arange(6), np.arange(6)))
    chain = (example("latent_ar1"), "mu=1,rho=-0.6,tau2=0.7,sigma2=0.25,n=6", Column(y))
    nested = (parse(NESTED), "mu=1,s=2,t=3,w=0.5,q=2,m=3", Column(y, (np.array([0, 3, 6]),)))
    covariances = (
        0.7 / 0.64 * (-0.6) ** lags + 0.25 * np.eye(6),
        2.5 * np.eye(6) + np.kron(np.eye(2), np.full((3, 3), 3)),
    )
    for (model, at, column), covariance in zip((chain, nested), covariances, strict=True):
        found, values = marginal(HLikelihood(model)), read_assignments(model, at) | Values(columns={"y": column})
        expected = multivariate_normal(np.ones(6), covariance).logpdf(y)
        assert evaluate(found.value, values, found.where) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "at", "expected"),
    [
        ("latent N ~ Poisson(mean=l); observed y ~ Binomial(n=N, p=p)", "l=4,p=1/2,y=3", np.log(8 / 6) - 2),
        ("latent u ~ Pareto(shape=a, minimum=1); observed y ~ Uniform(low=0, high=u)", "a=2,y=3", np.log(2 / 81)),
        (
            "latent z ~ Bernoulli(p=p); observed y ~ Exponential(rate=1 + z)",
            "p=1/4,y=1",
            np.log(0.75 / np.e + 0.5 / np.e**2),
        ),
        ("latent u ~ Normal(mean=0, sd=s); observed y ~ Bernoulli(p=expit(u))", "s=2,y=1", np.log(0.5)),
    ],
)
def test_marginals_over_moving_supports_mixtures_and_open_integrals(text, at, expected):
    model = parse(text)
    assert evaluate(marginal(HLikelihood(model)).value, read_assignments(model, at)) == pytest.approx(expected)


def test_the_information_on_the_original_scale_is_not_definite():
    h = likelihood("exponential_future", "v = u")
    assert definite_when(h, information(h).value) is sp.false


def test_an_information_that_is_finite_for_some_shapes_only_says_which():
    h = likelihood("gamma_future", "v = u")
    assert information(h).condition == (h.model.symbols["k"] > 2)


def test_what_does_not_exist_is_said_so():
    assert information(likelihood("rayleigh_future", "v = u")).status is Status.DOES_NOT_EXIST
    assert inverse_of(likelihood("uniform_future")).status is Status.DOES_NOT_EXIST


def test_crossed_effects_have_no_formula_for_the_inverse_but_have_its_numbers():
    h = HLikelihood(
        parse("""latent a[i] ~ Normal(mean=0, sd=1) for i in 1..q; latent b[j] ~ Normal(mean=0, sd=1) for j in 1..m
        observed y[i,j] ~ Normal(mean=a[i] + b[j], sd=1) for i in 1..q, j in 1..m""")
    )
    found = inverse_information(h, Result(information(h).value, number=[[2.0, 1.0], [1.0, 2.0]]))
    assert (found.status, marginal(h).status) == (Status.NO_CLOSED_FORM, Status.NO_CLOSED_FORM)
    assert np.array(found.number) == pytest.approx(np.array([[2, -1], [-1, 2]]) / 3)
