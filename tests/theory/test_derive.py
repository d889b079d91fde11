"""`derive` against formulas worked by hand, in the notation that a person would use.

test_information.py has the information, its inverse and the marginals; test_diagnostics.py has the errors.
"""

import math
from functools import cache

import pytest
import sympy as sp

from hsym.api.verbs import prepare
from hsym.language.assignments import read_assignments
from hsym.language.reader import parse, read_expression
from hsym.model.model import name_of
from hsym.numeric.evaluate import evaluate
from hsym.symbolic.abbreviations import written_out
from hsym.symbolic.algebra import is_zero, size
from hsym.symbolic.expectation import in_own_indices
from hsym.symbolic.logs import split_logs
from hsym.symbolic.sums import gather
from hsym.theory.check import check
from hsym.theory.derive import canonical_for, derive
from hsym.theory.hlikelihood import HLikelihood
from hsym.theory.information import inverse_information
from hsym.theory.predictive import predict
from hsym.theory.results import Status
from hsym.theory.verdicts import Verdict
from tests.support import example


def stirling(z):
    return f"(loggamma({z}) - ({z} - 1/2)*log({z}) + {z} - log(2*pi)/2)"


def normal_sample(n):
    return f"ybar = sum(y[i] for i in 1..{n})/{n}; SS = sum((y[i] - ybar)^2 for i in 1..{n})"


LETS = {
    "bayarri": "",
    "dirichlet_multinomial": "s = a1 + a2 + a3; b = a2 + a3; c1[i] = y1[i] + a1; c2[i] = y2[i] + a2;"
    "c3[i] = m - y1[i] - y2[i] + a3; C = sum(log(binomial(m, y1[i])) + log(binomial(m - y1[i], y2[i])) for i in 1..q)"
    " + q*(loggamma(s) - loggamma(a1) - loggamma(a2) - loggamma(a3))",
    "gamma_frailty": "N[i] = sum(d[i,j] for j in 1..m); H[i] = theta*sum(t[i,j]*exp(beta*x[i,j]) for j in 1..m);"
    "C = sum(d[i,j]*(log(theta) + beta*x[i,j]) for i in 1..q, j in 1..m) + q*(alpha*log(alpha) - loggamma(alpha));"
    "p[i,j] = 1 - (alpha/(alpha + theta*exp(beta*x[i,j])*c))^alpha; P0[i] = sum(p[i,j] for j in 1..m);"
    "P1[i] = sum(p[i,j]*x[i,j] for j in 1..m); P2[i] = sum(p[i,j]*x[i,j]^2 for j in 1..m); D[i] = P0[i] + alpha",
    "gamma_future": "T = sum(y[i] for i in 1..n);"
    "ell = n*k*log(theta) - n*loggamma(k) + (k-1)*sum(log(y[i]) for i in 1..n) - theta*T",
    "inverse_gaussian_future": "T = sum(y[i] for i in 1..n);"
    "ell = sum(log(k/(2*pi*y[i]^3))/2 - k*(y[i] - mu)^2/(2*mu^2*y[i]) for i in 1..n)",
    "latent_ar1": "",
    "little_rubin_censored_exponential": "n = r + m; T = sum(y[i] for i in 1..r) + m*c",
    "little_rubin_normal": f"n = r + m; {normal_sample('r')};"
    "ell = -r*log(2*pi*sigma2)/2 - (SS + r*(ybar - mu)^2)/(2*sigma2)",
    "normal_future": normal_sample("n"),
    "normal_known_variance_future": "ybar = sum(y[i] for i in 1..n)/n;"
    "ell = -n*log(2*pi*sigma2)/2 - sum((y[i] - mu)^2 for i in 1..n)/(2*sigma2)",
    "oneway_normal": "yb[i] = sum(y[i,j] for j in 1..m)/m; ybar = sum(yb[i] for i in 1..q)/q; g = sigma2 + m*tau2;"
    "SW = sum((y[i,j] - yb[i])^2 for i in 1..q, j in 1..m); SB = m*sum((yb[i] - ybar)^2 for i in 1..q)",
    "pareto_future": "T = sum(log(y[i]) for i in 1..n); ell = n*log(alpha) - (alpha + 1)*T",
    "poisson_future": "T = sum(y[i] for i in 1..n);"
    "ell = T*log(theta) - n*theta - sum(loggamma(y[i] + 1) for i in 1..n)",
    "poisson_gamma": "Y[i] = sum(y[i,j] for j in 1..m); e[i] = m*exp(beta0 + beta1*x[i]);"
    "C = sum(Y[i]*(beta0 + beta1*x[i]) for i in 1..q) - sum(loggamma(y[i,j] + 1) for i in 1..q, j in 1..m)"
    " + q*(alpha*log(alpha) - loggamma(alpha))",
    "poisson_normal": "Y[i] = sum(y[i,j] for j in 1..m); e[i] = m*exp(beta0 + beta1*x[i]);"
    "W[i] = lambertw(sigma2*e[i]*exp(sigma2*Y[i])); mode[i] = sigma2*Y[i] - W[i];"
    "C = -q*log(2*pi*sigma2)/2 - sum(loggamma(y[i,j] + 1) for i in 1..q, j in 1..m)",
    "rayleigh_future": "T = sum(y[i]^2 for i in 1..n);"
    "ell = sum(log(y[i]) for i in 1..n) - 2*n*log(sigma) - T/(2*sigma^2)",
    "uniform_future": "M = max(y[i] for i in 1..n)",
}


@cache
def model_of(name, scale):
    """A scale of "" is the stated one, and "u" the unobservables' own."""
    if scale == "u":
        return parse("\n".join(line for line in example(name).text.splitlines() if not line.startswith("scale")))
    return example(name, *filter(None, [scale]))


@cache
def derived(name, scale, quantity):
    return derive(model_of(name, scale), [quantity]).quantities[quantity]


def with_data(model, at, **columns):
    return prepare(model.text, at=at, data=columns)[1]


def lets(name):
    return [each.strip() for each in LETS[name].split(";") if each]


def by_hand(name, scale, text):
    return read_expression("".join(f"let {each}; " for each in lets(name)) + text, model_of(name, scale))


def same(name, scale, found, text, where=()):
    model = model_of(name, scale)
    difference = written_out(found, where) - by_hand(name, scale, text)
    if name == "little_rubin_censored_exponential":
        # In the data all m lifetimes exceed c.
        difference = difference.subs(model.symbols["d"], model.symbols["m"])
    given = HLikelihood(model).given
    return any(is_zero(in_own_indices(gather(split_logs(difference, given, fully)), model)) for fully in (False, True))


def is_about_as_short(name, result, text):
    """Each is counted with the definitions that it needs. A person's text has about 2.2 characters a symbol."""
    needed = text
    for definition in reversed(lets(name)):
        needed += definition * (definition.split("=")[0].split("[")[0].strip() in needed)
    return (
        size(result.value) + sum(size(value) for x, value in result.where if result.value != 0)
        <= 1.5 * len(needed) / 2.2 + 8
    )


@pytest.mark.parametrize(
    ("name", "scale", "quantity", "text"),
    [
        ("bayarri", "u", "h", "log(theta) + log(u) - u*(theta + y)"),
        ("bayarri", "", "h", "log(theta) + 2*v - exp(v)*(theta + y)"),
        ("bayarri", "u", "profile", "log(theta/(theta + y)) - 1"),
        ("bayarri", "", "gap", "2*log(2) - 2"),
        ("bayarri", "", "laplace_error", "2*log(2) - 2 + log(pi)/2"),
        ("bayarri", "u", "laplace_error", "log(2*pi)/2 - 1"),
        (
            "dirichlet_multinomial",
            "u",
            "h",
            "C + sum((c1[i] - 1)*log(u1[i]) + (c2[i] + c3[i] - 1)*log(1 - u1[i]) + (c2[i] - 1)*log(u2[i])"
            " + (c3[i] - 1)*log(1 - u2[i]) for i in 1..q)",
        ),
        (
            "dirichlet_multinomial",
            "",
            "h",
            "C + sum(c1[i]*v1[i] - (m + s)*log(1 + exp(v1[i])) + c2[i]*v2[i] - (c2[i] + c3[i])*log(1 + exp(v2[i]))"
            " for i in 1..q)",
        ),
        (
            "dirichlet_multinomial",
            "",
            "laplace_error",
            f"sum({' - '.join(map(stirling, ['m + s', 'c1[i]', 'c2[i]', 'c3[i]']))} for i in 1..q)",
        ),
        (
            "dirichlet_multinomial",
            "",
            "gap",
            f"sum({' - '.join(map(stirling, ['m + s', 'c1[i]', 'c2[i]', 'c3[i]']))}"
            " + log(c1[i]*c2[i]*c3[i]/(m + s))/2 - log(2*pi) for i in 1..q)",
        ),
        ("gamma_frailty", "u", "h", "C + sum((N[i] + alpha - 1)*log(u[i]) - (H[i] + alpha)*u[i] for i in 1..q)"),
        ("gamma_frailty", "", "h", "C + sum((N[i] + alpha)*v[i] - (H[i] + alpha)*exp(v[i]) for i in 1..q)"),
        (
            "gamma_frailty",
            "",
            "gap",
            "sum((N[i] + alpha)*(log(N[i] + alpha) - 1) - loggamma(N[i] + alpha) for i in 1..q)",
        ),
        ("gamma_frailty", "", "laplace_error", f"-sum({stirling('N[i] + alpha')} for i in 1..q)"),
        ("gamma_future", "u", "h", "ell + k*log(theta) - loggamma(k) + (k-1)*log(u) - theta*u"),
        ("gamma_future", "", "h", "ell + k*log(theta) - loggamma(k) + k*v - theta*exp(v)"),
        ("gamma_future", "", "gap", "k*log(k) - k - loggamma(k)"),
        ("gamma_future", "", "laplace_error", "k*log(k) - k - loggamma(k) + log(2*pi/k)/2"),
        ("inverse_gaussian_future", "u", "h", "ell + log(k/(2*pi*u^3))/2 - k*(u - mu)^2/(2*mu^2*u)"),
        (
            "inverse_gaussian_future",
            "w = log(u)",
            "h",
            "ell + log(k/(2*pi))/2 - w/2 - k*(exp(w) - mu)^2/(2*mu^2*exp(w))",
        ),
        ("inverse_gaussian_future", "", "h", "ell + log(2*k/pi)/2 - k*(v - 1/(mu*v))^2/2"),
        ("inverse_gaussian_future", "", "gap", "log(2*k/pi)/2"),
        ("inverse_gaussian_future", "", "laplace_error", "0"),
        (
            "latent_ar1",
            "",
            "h",
            "-n*log(2*pi*sigma2)/2 - sum((y[t] - mu - u[t])^2 for t in 1..n)/(2*sigma2) - n*log(2*pi*tau2)/2"
            " + log(1 - rho^2)/2 - ((1 - rho^2)*u[1]^2 + sum((u[t] - rho*u[t-1])^2 for t in 2..n))/(2*tau2)",
        ),
        ("latent_ar1", "", "laplace_error", "0"),
        ("little_rubin_censored_exponential", "", "gap", "-m"),
        ("little_rubin_censored_exponential", "", "laplace_error", "m*(log(2*pi)/2 - 1)"),
        ("little_rubin_normal", "", "h", "ell - m*log(2*pi*sigma2)/2 - sum((u[j] - mu)^2 for j in 1..m)/(2*sigma2)"),
        ("little_rubin_normal", "", "gap", "-m*log(2*pi*sigma2)/2"),
        ("little_rubin_normal", "v[j] = (u[j] - mu)/sqrt(sigma2)", "gap", "-m*log(2*pi)/2"),
        ("little_rubin_normal", "", "laplace_error", "0"),
        ("normal_future", "", "h", "-(n+1)*log(2*pi*sigma2)/2 - (SS + n*(ybar - mu)^2 + (u - mu)^2)/(2*sigma2)"),
        ("normal_future", "", "gap", "-log(2*pi*sigma2)/2"),
        ("normal_future", "", "laplace_error", "0"),
        ("normal_known_variance_future", "", "h", "ell - log(2*pi*sigma2)/2 - (u - mu)^2/(2*sigma2)"),
        ("normal_known_variance_future", "", "gap", "-log(2*pi*sigma2)/2"),
        ("normal_known_variance_future", "", "laplace_error", "0"),
        (
            "oneway_normal",
            "",
            "h",
            "-q*m*log(2*pi*sigma2)/2 - q*log(2*pi*tau2)/2"
            " - (SW + m*sum((yb[i] - mu - u[i])^2 for i in 1..q))/(2*sigma2) - sum(u[i]^2 for i in 1..q)/(2*tau2)",
        ),
        ("oneway_normal", "", "gap", "q*log(g/(2*pi*sigma2*tau2))/2"),
        ("oneway_normal", "", "laplace_error", "0"),
        ("pareto_future", "u", "h", "ell + log(alpha) - (alpha + 1)*log(u)"),
        ("pareto_future", "w = log(u)", "h", "ell + log(alpha) - alpha*w"),
        ("pareto_future", "", "h", "ell + log(alpha) + v - alpha*exp(v)"),
        ("pareto_future", "", "gap", "-1"),
        ("pareto_future", "", "laplace_error", "log(2*pi)/2 - 1"),
        ("poisson_future", "", "h", "ell + u*log(theta) - theta - loggamma(u + 1)"),
        ("poisson_gamma", "u", "h", "C + sum((Y[i] + alpha - 1)*log(u[i]) - (e[i] + alpha)*u[i] for i in 1..q)"),
        ("poisson_gamma", "", "h", "C + sum((Y[i] + alpha)*v[i] - (e[i] + alpha)*exp(v[i]) for i in 1..q)"),
        (
            "poisson_gamma",
            "",
            "gap",
            "sum((Y[i] + alpha)*(log(Y[i] + alpha) - 1) - loggamma(Y[i] + alpha) for i in 1..q)",
        ),
        ("poisson_gamma", "", "laplace_error", f"-sum({stirling('Y[i] + alpha')} for i in 1..q)"),
        (
            "poisson_normal",
            "",
            "h",
            "C + sum(Y[i]*(beta0 + beta1*x[i] + u[i]) - e[i]*exp(u[i]) - u[i]^2/(2*sigma2) for i in 1..q)",
        ),
        (  # At the mode e[i] exp(u[i]) is W[i]/sigma2, by the definition of Lambert's function.
            "poisson_normal",
            "",
            "aphl",
            "C + sum(Y[i]*(beta0 + beta1*x[i] + mode[i]) - W[i]/sigma2 - mode[i]^2/(2*sigma2)"
            " - log((W[i] + 1)/(2*pi*sigma2))/2 for i in 1..q)",
        ),
        ("rayleigh_future", "u", "h", "ell + log(u) - 2*log(sigma) - u^2/(2*sigma^2)"),
        ("rayleigh_future", "", "h", "ell + 2*v - 2*log(sigma) - exp(2*v)/(2*sigma^2)"),
        ("rayleigh_future", "", "gap", "log(2) - 1"),
        ("rayleigh_future", "", "laplace_error", "log(2*pi)/2 - 1"),
        ("uniform_future", "u", "h", "-(n+1)*log(theta)"),
        ("uniform_future", "", "h", "v - (n+1)*log(theta)"),
        ("uniform_future", "", "gap", "0"),
        ("uniform_future", "u", "gap", "-log(theta)"),
    ],
)
def test_likelihoods_equal_the_formulas_by_hand_and_are_about_as_short(name, scale, quantity, text):
    found = derived(name, scale, quantity)
    assert found.status is Status.PROVED and same(name, scale, found.value, text, found.where)
    assert is_about_as_short(name, found, text)


@pytest.mark.parametrize(
    ("scale", "text"),
    [
        ("u", "-n*log(theta) - (T + sum(u[j] - c for j in 1..m))/theta"),
        ("", "-n*log(theta) - (T + sum(exp(v[j]) for j in 1..m))/theta + sum(v[j] for j in 1..m)"),
    ],
)
def test_h_of_the_censored_sample(scale, text):
    found = derived("little_rubin_censored_exponential", scale, "h")
    assert same("little_rubin_censored_exponential", scale, found.value, text, found.where)


@pytest.mark.parametrize(
    ("name", "scale", "quantity", "kind", "texts"),
    [
        ("bayarri", "u", "mode", "global", {"u": "1/(theta + y)"}),
        ("bayarri", "", "mode", "global", {"u": "2/(theta + y)"}),
        ("bayarri", "", "mhle", "global", {"theta": "y", "u": "1/y"}),
        ("bayarri", "", "mle", "global", {"theta": "y"}),
        ("dirichlet_multinomial", "", "mode", "global", {"u1": "c1[i]/(m + s)", "u2": "c2[i]/(c2[i] + c3[i])"}),
        ("gamma_frailty", "", "mode", "global", {"u": "(N[i] + alpha)/(H[i] + alpha)"}),
        ("gamma_future", "", "mle", "global", {"theta": "n*k/T"}),
        ("gamma_future", "", "mhle", "global", {"theta": "n*k/T", "u": "T/n"}),
        ("gamma_future", "u", "mhle", "global", {"theta": "(n*k + 1)/T", "u": "(k-1)*T/(n*k + 1)"}),
        ("inverse_gaussian_future", "", "mle", "global", {"mu": "T/n"}),
        ("inverse_gaussian_future", "", "mhle", "global", {"mu": "T/n", "u": "T/n"}),
        ("little_rubin_normal", "", "mle", "global", {"mu": "ybar", "sigma2": "SS/r"}),
        ("little_rubin_normal", "", "mhle", "global", {"mu": "ybar", "sigma2": "SS/n", "u": "ybar"}),
        ("normal_future", "", "mle", "global", {"mu": "ybar", "sigma2": "SS/n"}),
        ("normal_future", "", "mhle", "global", {"mu": "ybar", "sigma2": "SS/(n+1)", "u": "ybar"}),
        ("normal_known_variance_future", "", "mle", "global", {"mu": "ybar"}),
        ("normal_known_variance_future", "", "mhle", "global", {"mu": "ybar", "u": "ybar"}),
        ("oneway_normal", "", "mode", "global", {"u": "m*tau2*(yb[i] - mu)/g"}),
        (
            "oneway_normal",
            "",
            "mle",
            "global",
            {"mu": "ybar", "sigma2": "SW/(q*(m-1))", "tau2": "(SB - SW/(m-1))/(q*m)"},
        ),
        ("pareto_future", "", "mle", "global", {"alpha": "n/T"}),
        ("pareto_future", "", "mhle", "global", {"alpha": "n/T", "u": "exp(T/n)"}),
        ("pareto_future", "u", "mhle", "boundary", {"alpha": "(n+1)/T", "u": "1"}),
        ("poisson_future", "", "mle", "global", {"theta": "T/n"}),
        ("poisson_gamma", "", "mode", "global", {"u": "(Y[i] + alpha)/(e[i] + alpha)"}),
        ("poisson_gamma", "u", "mode", "global", {"u": "(Y[i] + alpha - 1)/(e[i] + alpha)"}),
        ("poisson_normal", "", "mode", "global", {"u": "sigma2*Y[i] - lambertw(sigma2*e[i]*exp(sigma2*Y[i]))"}),
        ("rayleigh_future", "", "mle", "global", {"sigma": "sqrt(T/(2*n))"}),
        ("rayleigh_future", "", "mhle", "global", {"sigma": "sqrt(T/(2*n))", "u": "sqrt(T/n)"}),
        ("rayleigh_future", "u", "mhle", "global", {"sigma": "sqrt(T/(2*n + 1))", "u": "sqrt(T/(2*n + 1))"}),
        ("uniform_future", "", "mle", "boundary", {"theta": "M"}),
        ("uniform_future", "", "mhle", "boundary", {"theta": "M", "u": "M"}),
        ("uniform_future", "u", "mhle", "boundary", {"theta": "M"}),
    ],
)
def test_estimators_equal_the_formulas_by_hand_and_are_about_as_short(name, scale, quantity, kind, texts):
    found = derived(name, scale, quantity)
    values = {name_of(x): value for x, value in found.value.items()}
    assert (found.status, found.maximum) == (Status.PROVED, kind)
    for x, text in texts.items():
        assert same(name, scale, values[x], text, found.where), x
        assert size(values[x]) <= len(text) + 12


@pytest.mark.parametrize(
    ("scale", "quantity", "kind", "texts"),
    [
        ("", "mle", "global", {"theta": "T/r"}),
        ("", "mhle", "global", {"theta": "T/r", "u": "c + T/r"}),
        ("u", "mhle", "boundary", {"theta": "T/n", "u": "c"}),
    ],
)
def test_estimators_of_the_censored_sample(scale, quantity, kind, texts):
    name = "little_rubin_censored_exponential"
    model = model_of(name, scale)
    found = derive(model, [quantity], read_assignments(model, "m=3,d=3")).quantities[quantity]
    values = {name_of(x): value for x, value in found.value.items()}
    assert found.maximum == kind and all(same(name, scale, values[x], texts[x], found.where) for x in texts)


def test_the_observed_information_of_the_censored_sample():
    name = "little_rubin_censored_exponential"
    model = model_of(name, "")
    found = derive(model, ["observed_information"], read_assignments(model, "m=3,d=3")).observed_information
    cells = {f"{name_of(row)} {name_of(column)}": value for row, column, value, _ in found.value.entries}
    expected = {"theta theta": "n*r^2/T^2", "theta v": "-r/T", "v v": "1"}
    assert cells.keys() == expected.keys()
    assert all(same(name, "", cells[cell], text, found.where) for cell, text in expected.items())
    inverse = inverse_information(HLikelihood(model), found)
    expected = {"theta theta": "T^2/r^3", "theta v[j]": "T/r^2", "v[j] v[j]": "1", "v[j] v[k]": "1/r"}
    assert has_entries(name, inverse, expected)


def has_entries(name, found, expected):
    cells = {f"{row} {column}": value for row, column, value, _ in found.value.entries}
    return cells.keys() == expected.keys() and all(same(name, "", cells[x], expected[x], found.where) for x in cells)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (
            "little_rubin_normal",
            dict.fromkeys(["mu mu", "mu u[j]", "u[j] u[k]"], "sigma2/r")
            | {"sigma2 sigma2": "2*sigma2^2/n", "u[j] u[j]": "sigma2"},
        ),
        (
            "oneway_normal",
            {"mu mu": "g/(q*m)", "sigma2 sigma2": "2*sigma2^2/(q*m)", "tau2 tau2": "2*tau2^2/q"}
            | {"mu u[i]": "-g/(q*m) * (m/sigma2)/(m/sigma2 + 1/tau2)", "u[i] u[i]": "1/(m/sigma2 + 1/tau2)"}
            | {"u[i] u[k]": "g/(q*m) * ((m/sigma2)/(m/sigma2 + 1/tau2))^2"},
        ),
    ],
)
def test_whole_block_inverses(name, expected):
    assert has_entries(name, derived(name, "", "inverse_information"), expected)


@pytest.mark.parametrize("scale", ["", "u"])
def test_a_moving_support_has_a_singular_mean_hessian_and_no_adjusted_profile(scale):
    corner, *others = derived("uniform_future", scale, "information").value
    assert same("uniform_future", scale, corner, "-(n+1)/theta^2") and others == [0, 0, 0]
    assert derived("uniform_future", scale, "aphl").status is Status.DOES_NOT_EXIST


def test_the_one_way_model_has_only_a_local_mhle_and_a_boundary_mle():
    name, found = "oneway_normal", derived("oneway_normal", "", "mhle")
    statistics = {x.name: x for x, _ in found.where if x.is_Symbol} | model_of(name, "").symbols
    SB, SW, q, m = (statistics[x] for x in ("SB", "SW", "q", "m"))
    w = (m + 2 + sp.sqrt(m**2 - 4 * (m + 1) * SW / SB)) / (2 * (m + 1))
    own = [(x, value) for x, value in found.where if not value.has(sp.Sum)]
    assert found.maximum == "local" and "as tau2 → 0 with u[i] = 0" in str(found.unbounded)
    for x, expected in (("sigma2", (SW + (1 - w) ** 2 * SB) / (q * m)), ("tau2", w**2 * SB / (q * m))):
        difference = written_out(found.value[statistics[x]], own) - expected
        assert abs(difference.evalf(40, subs={SB: sp.pi**3, SW: sp.E, q: 7, m: 5})) < 1e-30
    assert not found.condition.subs({SB: 16, SW: 9, m: 3}) and found.condition.subs({SB: 17, SW: 9, m: 3})
    (edge,) = derived(name, "", "mle").otherwise
    assert (edge.maximum, edge.value[statistics["tau2"]]) == ("boundary", 0)
    assert same(name, "", edge.value[statistics["sigma2"]], "(SW + SB)/(q*m)", edge.where)


@pytest.mark.parametrize(("scale", "c"), [("u", 3), ("w = log(u)", 1)])
def test_the_inverse_gaussian_equations_have_the_root_found_by_hand(scale, c):
    model = model_of("inverse_gaussian_future", scale)
    values = with_data(model, "k=8", y=[0.9, 1.4, 2.1, 0.7, 1.4])
    found, n, T, k = derive(model, ["mhle"], values).mhle.number, 5, 6.5, 8
    u = found["u"]
    assert found["mu"] == pytest.approx((T + u) / (n + 1))
    assert k * (n + 1) ** 2 * u**2 == pytest.approx((T + u) ** 2 * (k - c * u))


def test_there_is_no_mhle_on_bayarris_own_scale():
    found = derived("bayarri", "u", "mhle")
    assert found.status is Status.DOES_NOT_EXIST and "towards -1 as theta → oo" in str(found.reason)


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("dirichlet_multinomial", "a1, a2, a3 → oo"),
        ("gamma_frailty", "alpha → oo with v[i] = 0"),
        ("latent_ar1", "tau2 → 0 with u[t] = 0"),
        ("poisson_gamma", "alpha → oo with v[i] = 0"),
        ("poisson_normal", "sigma2 → 0 with u[i] = 0"),
    ],
)
def test_a_free_dispersion_makes_h_unbounded(name, path):
    found = derived(name, "", "mhle")
    assert found.status is Status.NO_CLOSED_FORM and "unbounded" in str(found.unbounded)
    assert path in str(found.unbounded)
    assert derived(name, "", "mle").status is Status.NO_CLOSED_FORM


@pytest.mark.parametrize(
    ("name", "scale", "parameters"),
    [
        ("bayarri", "", "theta"),
        ("bayarri", "u", ""),
        ("dirichlet_multinomial", "", ""),
        ("gamma_frailty", "", "theta beta"),
        ("inverse_gaussian_future", "", "mu"),
        ("inverse_gaussian_future", "w = log(u)", ""),
        ("latent_ar1", "", "mu"),
        ("little_rubin_normal", "", "mu"),
        ("oneway_normal", "", "mu"),
        ("poisson_gamma", "", "beta0 beta1"),
        ("uniform_future", "", "theta"),
        ("uniform_future", "u", ""),
    ],
)
def test_for_which_parameters_a_scale_is_canonical(name, scale, parameters):
    assert [x.name for x in canonical_for(model_of(name, scale))] == parameters.split()


def test_the_schur_complement_of_the_frailty_model():
    name, found = "gamma_frailty", derived("gamma_frailty", "", "inverse_information")
    expected = {
        (0, 0): "sum(alpha*P0[i]/D[i] for i in 1..q)/theta^2",
        (0, 1): "sum(alpha*P1[i]/D[i] for i in 1..q)/theta",
        (1, 1): "sum(P2[i] - P1[i]^2/D[i] for i in 1..q)",
        (2, 2): "q*(polygamma(1, alpha) - 1/alpha)",
    }
    table = {"i": [1, 1, 2, 2], "j": [1, 2, 1, 2], "x": [0.3, -1, 2, 0.5], "t": [1, 1, 1, 1], "d": [1, 1, 1, 1]}
    model = model_of(name, "")
    values = with_data(model, "theta=0.6,beta=0.4,alpha=1.2,c=5", **table)
    for cell, text in expected.items():
        entry = evaluate(found.steps[0].formula[cell], values, found.where)
        assert entry == pytest.approx(evaluate(by_hand(name, "", text), values), rel=1e-12)


def test_a_chains_mode_and_gap_are_those_of_its_precision_matrix():
    model, y = example("latent_ar1"), sp.Matrix([3, -1, 2, 5])
    rho, tau2, sigma2, mu = sp.Rational(-3, 5), sp.Rational(7, 10), sp.Rational(1, 4), 1
    covariance = sp.Matrix(4, 4, lambda s, t: tau2 * rho ** abs(s - t) / (1 - rho**2))
    D = covariance.inv() + sp.eye(4) / sigma2
    found = derive(model, ["mode", "gap"], with_data(model, "mu=1,rho=-0.6,tau2=0.7,sigma2=0.25", y=list(map(int, y))))
    assert found.mode.number["u"] == pytest.approx(list(map(float, D.solve(y - mu * sp.ones(4, 1)) / sigma2)))
    assert found.gap.number == pytest.approx(float(sp.log((D / (2 * sp.pi)).det()) / 2))


@pytest.mark.parametrize(
    ("name", "scale", "verdicts"),
    [
        ("rayleigh_future", "u", "holds fails"),
        ("rayleigh_future", "", "holds holds"),
        ("pareto_future", "u", "fails fails"),
        ("pareto_future", "w = log(u)", "fails fails"),
        ("pareto_future", "", "holds holds"),
    ],
)
def test_verdicts_for_a_future_rayleigh_or_pareto_value(name, scale, verdicts):
    assert [each.verdict for each in check(model_of(name, scale)).identities] == list(map(Verdict, verdicts.split()))


@pytest.mark.parametrize(
    ("name", "parameter", "sample", "constant", "kernel", "shape"),
    [
        ("rayleigh_future", "sigma", [1, 2**0.5, 2], 2, lambda u, b: u * (7 + u**2) ** (-1 - b), sp.Rational(5, 2)),
        ("pareto_future", "alpha", [math.e, math.e**2, math.e**4], 1, lambda u, b: (7 + sp.log(u)) ** (-1 - b) / u, 4),
    ],
)
def test_three_predictive_laws_for_a_future_rayleigh_or_pareto_value(name, parameter, sample, constant, kernel, shape):
    """With n = 3 and T = 7. Each law is beta-prime in a function of u; only on the log scale do the shapes agree."""
    for scale, shapes in (("", (3, shape, shape)), (f"eta = log({parameter})", (3, 3, 3))):
        answer = predict(model_of(name, scale), ["pivotal", "posterior", "h"])
        for method, b in zip(answer.methods.values(), shapes, strict=True):
            density, u = written_out(method.law.density, answer.where), answer.variable
            values = with_data(answer.model, None, y=sample)
            ratios = [evaluate((density / kernel(u, b)).subs(u, x), values) for x in (2, 3, 11)]
            assert ratios == pytest.approx([float(constant * b * 7**b)] * 3)


def test_both_identities_hold_for_missing_normal_data_and_yet_the_variance_is_underestimated():
    model = example("little_rubin_normal")
    assert {each.verdict for each in check(model).identities} == {Verdict.HOLDS}
    said = [str(step.text) for step in derive(model, ["bias"]).bias.steps]
    assert any("m/(m + r) → f" in each and "(1 - f)" in each and each.endswith("not consistent.") for each in said)


@pytest.mark.parametrize(("name", "at"), [("poisson_gamma", "m=3"), ("oneway_normal", "m=3,mu=1,sigma2=1,tau2=2")])
def test_the_size_of_the_data_does_not_change_the_formulas(name, at):
    model = example(name)
    few, many = (derive(model, [], read_assignments(model, f"q={q},{at}")).quantities for q in (5, 1_000_000))
    assert {key: result.value for key, result in few.items()} == {key: result.value for key, result in many.items()}
