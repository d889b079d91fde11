"""The table of kernels against known integrals and against quadrature."""

import mpmath
import pytest
import sympy as sp

from hsym.errors import Unable
from hsym.language.reader import parse, read_expression
from hsym.model.functions import spell_out
from hsym.model.model import Bounds
from hsym.symbolic.kernels import integrate, law_log_mass, log_mass, mean, recognise
from hsym.symbolic.signs import implies

MODEL = parse("parameter a > 0, b > 0, s > 0, m, p in (0, 1); latent x ~ Normal(mean=0, sd=1)")
X, GIVEN = MODEL.symbols["x"], MODEL.domain
POINT = {
    MODEL.symbols[name]: sp.Rational(v)
    for name, v in {"a": "3.3", "b": "2.4", "s": "0.7", "m": "-0.4", "p": "0.3"}.items()
}


def read(text):
    return read_expression(text, MODEL)


def bounds(text):
    return Bounds(*map(read, text.split(",")))


def at_point(expr):
    return complex(spell_out(expr).xreplace(POINT).evalf(20))


def quadrature(expr, ends):
    low, high = (end.xreplace(POINT) for end in ends)
    inside = [
        sp.Rational(x) for x in ("-30", "-5", "-0.4", "0", "0.7", "1", "2.4", "5", "30") if low < sp.Rational(x) < high
    ]
    function = sp.lambdify(X, spell_out(expr).xreplace(POINT), "mpmath")
    light = abs(function(mpmath.mpf(30))) < 1e-11 if high is sp.oo and low is -sp.oo and expr.has(sp.exp) else False
    return complex(
        mpmath.quad(function, [-60, *inside, 60] if light else [mpmath.mpf(float(x)) for x in (low, *inside, high)])
    )


@pytest.mark.parametrize(
    ("integrand", "ends", "condition"),
    [
        ("x^(a - 1)*exp(-b*x)*log(x)^2", "0, oo", "true"),
        ("x^(a - 3)*exp(-b*x)", "0, oo", "a > 2"),
        ("x^a*exp(-(x/s)^b)*log(x/s)", "0, oo", "true"),
        ("x^(-a)*exp(-b/x)", "0, oo", "a > 1"),
        ("(x - s)^a*exp(-b*x)*x^2", "s, oo", "true"),
        ("x^(a - 1/2)*sqrt(1 - x)", "0, 1", "true"),
        ("x^(a - 1)*(1 - x)^(b - 2)", "0, 1", "b > 1"),
        ("sqrt(1 - x)*log(1 - x)", "0, 1", "true"),
        ("x^(a - 1)*(1 - x^a)^(b - 1)*x", "0, 1", "true"),
        ("(x - m)^a*(s + m - x)^b", "m, s + m", "true"),
        ("x^(b - 1)/(s + x)^(2*a)", "0, oo", "2*a > b"),
        ("3*x^2/(1 + x^3)^2*x^2", "0, oo", "true"),
        ("x^(-a)*log(x)", "s, oo", "a > 1"),
        ("log(x)^b*x^(-a - 1)", "1, oo", "true"),
        ("(-log(x))^b*x^a", "0, 1", "true"),
        ("x*exp(-x - exp(-x))", "-oo, oo", "true"),
        ("x^2*exp(a*x)/(1 + exp(x))^(a + b)", "-oo, oo", "true"),
        ("expit(x)*expit(-x)*(x - m)^2", "-oo, oo", "true"),
        ("1/cosh(x/s)", "-oo, oo", "true"),
        ("exp(-(x - m)^2/(2*s^2))*exp(-x^2/2)", "-oo, oo", "true"),
        ("x^3*exp(b*x - (x - m)^2/s)", "-oo, oo", "true"),
        ("exp(-(log(x) - m)^2/(2*s^2))*x*log(x)", "0, oo", "true"),
        ("exp(-(logit(x) - m)^2)/(x*(1 - x))", "0, 1", "true"),
        ("(1 + (x - m)^2/(a*s^2))^(-(a + 1)/2)", "-oo, oo", "true"),
        ("x*(1 + (x - m)^2/a)^(-(a + 1)/2)", "-oo, oo", "a > 1"),
        ("x^2*exp(-abs(x - m)/s)", "-oo, oo", "true"),
        ("x^(-5/2)*exp(-a*(x - b)^2/(2*b^2*x))", "0, oo", "true"),
        ("x^(m - 1)*exp(-a*x - b/x)", "0, oo", "true"),
        ("exp(a*cos(x - m))*cos(x)", "-pi, pi", "true"),
        ("x*(a*exp(-a*x) + b*exp(-b*x))/2", "0, oo", "true"),
        ("x*exp(-(x - m)^2/(2*s^2))", "b, oo", "true"),
        ("x^2*exp(-b*x)", "0, s", "true"),
        ("x^(a - 1)*exp(-(x/b)^a)", "s, oo", "true"),
        ("exp(x)/(1 + exp(x))^2", "m, oo", "true"),
        ("1/(1 + x^2)", "m, oo", "true"),
        ("exp(m*x)", "0, 1", "true"),
        ("x^2", "m, m + s", "true"),
        ("if(x < 1, x, 2 - x)", "0, 2", "true"),
    ],
)
def test_integrals_agree_with_quadrature(integrand, ends, condition):
    found = integrate(read(integrand), X, bounds(ends), GIVEN)
    assert at_point(found.value) == pytest.approx(quadrature(read(integrand), bounds(ends)), rel=1e-6)
    assert implies((*GIVEN, found.condition), read(condition))
    assert implies((*GIVEN, read(condition)), found.condition)


@pytest.mark.parametrize(
    ("term", "ends"),
    [
        ("x^3*a^x/gamma(x + 1)", "0, oo"),
        ("x*a^x/gamma(x + 1)", "1, oo"),
        ("x^2*(1 - p)^(x - 1)", "1, oo"),
        ("x*gamma(x + a)*p^x/gamma(x + 1)", "0, oo"),
        ("x^2*binomial(40, x)*p^x*(1 - p)^(40 - x)", "0, 40"),
        ("binomial(40, x)*beta(x + a, 40 - x + b)", "0, 40"),
        ("log(x + a)*p^x", "0, 5"),
        ("gamma(x + a)/gamma(x + a + b + 9)", "1, oo"),
        ("gamma(x + a)*gamma(x + b)/(gamma(x + 1)*gamma(x + a + b + 12))", "0, oo"),
    ],
)
def test_series_agree_with_their_partial_sums(term, ends):
    low, high = bounds(ends)
    function = sp.lambdify(X, read(term).xreplace(POINT), "mpmath")
    expected = complex(sum(function(mpmath.mpf(k)) for k in range(low, min(high, 150) + 1)))
    assert at_point(integrate(read(term), X, Bounds(low, high), GIVEN, True).value) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(
    ("expr", "kernel", "ends", "expected"),
    [
        ("x", "x^(a - 1/2)*sqrt(1 - x)", "0, 1", "(a + 1/2)/(a + 2)"),
        ("log(1 - x)", "sqrt(1 - x)", "0, 1", "-2/3"),
        ("log(x/(1 - x))", "x^(a - 1)*(1 - x)^(b - 1)", "0, 1", "digamma(a) - digamma(b)"),
        ("x", "x^2/(1 + x^3)^2", "0, oo", "2*pi/(3*sqrt(3))"),
        ("log(x)", "x^2/(1 + x^3)^2", "0, oo", "0"),
        ("log(x)", "x^(1/10^8 - 1)", "0, 1", "-10^8"),
        ("x", "exp(-x - exp(-x))", "-oo, oo", "euler_gamma"),
        ("log(x)", "x^(a - 1)*exp(-x)", "0, oo", "digamma(a)"),
        ("(2*(x - m)/(1 + (x - m)^2))^2", "1/(1 + (x - m)^2)", "-oo, oo", "1/2"),
    ],
)
def test_known_means(expr, kernel, ends, expected):
    found = mean(read(expr), sp.log(read(kernel)), X, bounds(ends), GIVEN)
    assert found.condition is sp.true
    assert at_point(found.value) == pytest.approx(at_point(read(expected)), abs=1e-12)


@pytest.mark.parametrize(
    ("integrand", "ends"),
    [
        ("x/(1 + (x - m)^2)", "-oo, oo"),
        ("x^5/(1 + x^3)^2", "0, oo"),
        ("x^(1/3)*(1 - x)^(-4/3)", "0, 1"),
        ("1/x", "0, 1"),
        ("1/(x - 1/2)^2", "0, 1"),
        ("exp(-x^2/2)/x", "-oo, oo"),
        ("x^a", "0, oo"),
    ],
)
def test_a_divergent_integral_is_reported_so(integrand, ends):
    assert integrate(read(integrand), X, bounds(ends), GIVEN).condition is sp.false


@pytest.mark.parametrize(
    ("integrand", "ends"),
    [("(1 - exp(-x))*exp(-x)/x", "0, oo"), ("log(x)/(1 - x)", "0, 1"), ("1/(x^2 + a*x + b)", "0, oo")],
)
def test_a_convergent_integral_outside_the_table_is_not_called_divergent(integrand, ends):
    with pytest.raises(Unable):
        integrate(read(integrand), X, bounds(ends), GIVEN)


def test_a_kernel_is_named_with_its_change_of_variable():
    kernel = recognise(read("log(x) - (1 + a)*log(b + x^2)"), X, bounds("0, oo"), GIVEN)
    assert (kernel.name, kernel.change, kernel.parameters) == ("beta prime", read("x^2/b"), {"a": 1, "b": read("a")})


def test_a_log_survival_function_is_plain():
    weibull = read("log(a) - a*log(b) + (a - 1)*log(x) - (x/b)^a")
    assert sp.expand(log_mass(weibull, X, bounds("s, oo"), GIVEN).value + read("s^a/b^a")) == 0


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("latent (u, v, w) ~ Dirichlet(a=[a, b, 2])", 0),
        ("latent (u, v) ~ MultivariateNormal(mean=[m, 0], covariance=[[1, p], [p, 1]])", 0),
        ("observed (u, v, w) ~ Multinomial(n=20, p=[p/2, p/2, 1 - p])", 0),
        ("latent (u, v) ~ kernel(u*v) on u > 0 and v > 0 and u + v < 1", -mpmath.log(24)),
    ],
)
def test_the_mass_of_a_joint_law(text, expected):
    model = parse("parameter a > 0, b > 0, m, p in (0, 1);" + text)
    assert at_point(law_log_mass(model.laws[0], model.domain).value) == pytest.approx(complex(expected), abs=1e-12)
