import random

import pytest
import sympy as sp

from hsym.language.reader import parse, read_expression
from hsym.model import notation
from hsym.report.formula import to_latex, to_plain
from tests.support import example

FUTURE = example("exponential_future")


@pytest.mark.parametrize(
    ("typed", "arranged"),
    [
        (
            "v - u/lambda - n*log(lambda) - n*ybar/lambda - log(lambda)",
            "-(n + 1)*log(lambda) - (n*ybar + u)/lambda + v",
        ),
        ("u/lambda^2 - n/lambda - 1/lambda + ybar*n/lambda^2", "-(n + 1)/lambda + (n*ybar + u)/lambda^2"),
        ("(n + 1)/lambda^2 - 2*n*ybar/lambda^3 - 2*u/lambda^3", "(n + 1)/lambda^2 - 2*(n*ybar + u)/lambda^3"),
        ("1 - exp(v)/lambda", "-exp(v)/lambda + 1"),
        ("-lambda + y[i]", "y[i] - lambda"),
        ("(-lambda - u + y[i])^2", "(y[i] - lambda - u)^2"),
        ("log(ybar) - log(lambda)", "log(ybar) - log(lambda)"),
        ("k*log(u) - log(u)", "(k - 1)*log(u)"),
        ("(r/n + 1)^(-n - 1)", "(1 + r/n)^(-(n + 1))"),
        ("1 + n", "n + 1"),
        ("1 + k^2 + 2*k", "k^2 + 2*k + 1"),
        ("gamma(k/2 + 1/2)", "gamma((k + 1)/2)"),
        ("1/sqrt(2*pi*lambda)", "1/sqrt(2*pi*lambda)"),
        ("exp(-u)*u^(k - 1)*lambda", "lambda*u^(k - 1)*exp(-u)"),
        ("2^(u^k)", "2^(u^k)"),
        ("(2/3)^k", "(2/3)^k"),
        ("-oo", "-oo"),
    ],
)
def test_plain_text_is_in_paper_form(typed, arranged):
    assert to_plain(read_expression(typed, FUTURE), FUTURE) == arranged


@pytest.mark.parametrize(
    ("typed", "arranged"),
    [("-u/(p - 1)", "u/(1 - p)"), ("u/((r - 1)*(r + 1))", "-u/(1 - r^2)"), ("u/(k - 1)", "u/(k - 1)")],
)
def test_a_factor_is_written_with_the_sign_that_its_bounds_give(typed, arranged):
    model = parse("parameter 0 < p < 1, -1 < r < 1, k > 1; latent u ~ Normal(mean=p + r, sd=k)")
    assert to_plain(read_expression(typed, model), model) == arranged


@pytest.mark.parametrize(
    ("typed", "latex"),
    [
        ("sigma2", r"\sigma^{2}"),
        ("sigma2^2", r"\sigma^{4}"),
        ("sigma2^k", r"(\sigma^{2})^{k}"),
        ("sigma2_e", r"\sigma_{e}^{2}"),
        ("sigma2hat", r"\hat{\sigma}^{2}"),
        ("beta0", r"\beta_{0}"),
        ("beta2", r"\beta_{2}"),
        ("β0hat", r"\hat{\beta}_{0}"),
        ("ybar", r"\bar{y}"),
        ("ymean[i]", r"\bar{y}_{i}"),
        ("logybar", r"\overline{\log y}"),
        ("lambdahat", r"\hat{\lambda}"),
        ("x1[i, j]", "x_{1,ij}"),
        ("local*rate", r"\mathrm{local} \, \mathrm{rate}"),
        ("T_", r"T^{\prime}"),
        ("digamma(k) + polygamma(1, k)", r"\psi(k) + \psi^{\prime}(k)"),
        ("log(u)^2", r"(\log u)^{2}"),
        ("log(u^2 + 1)", r"\log(1 + u^{2})"),
        ("beta(alpha, lambda)", r"\mathrm{B}(\alpha, \lambda)"),
        ("exp(v)^k*2^k", "2^{k} e^{k v}"),
        ("3*2^k", r"3 \cdot 2^{k}"),
        ("sum(y[i] - x for i in 1..n)^2", r"\left(\sum_{i=1}^{n} (y_{i} - x)\right)^{2}"),
        ("k > 0 and k <= 1", r"0 < k \leq 1"),
        ("k > 2 or k == 1", r"k > 2 \text{ or } k = 1"),
        ("euler_gamma", r"\gamma"),
    ],
)
def test_latex(typed, latex):
    assert to_latex(read_expression(typed, FUTURE), FUTURE).replace(" ", "") == latex.replace(" ", "")


@pytest.mark.parametrize(
    ("statements", "typed", "latex"),
    [
        ("parameter sigma1, sigma2", "sigma2", r"\sigma_{2}"),
        ("parameter gamma", "euler_gamma", r"\gamma_{\mathrm{E}}"),
        ("parameter e", "exp(e)", r"\exp (e)"),
        ("parameter s2; notation s2 = sigma[e]^2", "s2hat", r"\hat{\sigma}_{e}^{2}"),
        ("parameter s2; notation s2 = sigma[e]^2", "s2^k", r"(\sigma_{e}^{2})^{k}"),
        ("parameter d; notation d = a - b", "2*d^3", "2 (a - b)^{3}"),
        ("parameter d; notation d = a - b", "2*d", "2 (a - b)"),
        ("known x[i]; notation x[i] = tilde(z[i])", "x[2]", r"\tilde{z}_{2}"),
    ],
)
def test_the_model_decides_how_names_look(statements, typed, latex):
    model = parse(f"{statements}; latent u[i] ~ Normal(mean=0, sd=1) for i in 1..n")
    assert to_latex(read_expression(typed, model), model) == latex


def test_formulas_that_are_only_shown():
    v, sigma2 = sp.symbols("v sigma2")
    shown = notation.expectation(notation.partial("h", v) ** 2, given=v)
    assert to_plain(shown) == "E[(∂h/∂v)^2 | v]"
    assert to_latex(notation.partial("h", sigma2, sigma2)) == r"\frac{\partial^{2} h}{\partial (\sigma^{2})^{2}}"
    assert to_latex(notation.applied("f", "r", given="y")) == r"f (r \mid y)"
    assert to_plain(2 * notation.InOrder(-v, sigma2)) == "2*(-v + sigma2)"


def _random_expression(rng, names, depth):
    if depth == 0:
        return rng.choice([*names, *names, sp.pi, sp.Rational(rng.randint(-4, 4) or 5, rng.choice([1, 1, 2, 3]))])
    a, b, c = (_random_expression(rng, names, rng.randrange(depth)) for _ in range(3))
    positive, power = rng.choice(names[:3]) + 2 * b**2, rng.choice([2, 3, -1, -2])
    forms = [a + b, a - b - c, a * b * c, a * b - c * b, -a / 2 - b / 2, a * (b + c) ** power, (-a - b) ** power]
    forms += [a / sp.sqrt(2 * positive), positive ** (-a - 1), a * sp.log(positive) - sp.log(positive), sp.exp(-a / 9)]
    return rng.choice(forms)


@pytest.mark.parametrize("seed", range(4))
def test_plain_text_reads_back_to_the_same_value(seed):
    rng, names = random.Random(seed), [FUTURE.symbols[name] for name in ("lambda", "n", "u", "v")]
    point = dict(zip(names, map(sp.Float, ("0.713", "3.1", "1.377", "-0.419")), strict=True))
    for _ in range(25):
        expr = _random_expression(rng, names, 3)
        if not expr.has(sp.zoo, sp.nan):
            text = to_plain(expr, FUTURE)
            expected = complex(expr.xreplace(point))
            assert complex(read_expression(text, FUTURE).xreplace(point)) == pytest.approx(expected), text
