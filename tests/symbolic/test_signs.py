import pytest
import sympy as sp

from hsym.language.printer import to_text
from hsym.language.reader import parse, read_expression
from hsym.symbolic.conditions import tidy
from hsym.symbolic.signs import implies, sign


def read(declared, text):
    model = parse(f"{declared}\nlatent z ~ Normal(mean=0, sd=1)")
    return read_expression(text, model), model.domain


@pytest.mark.parametrize(
    ("declared", "text", "expected"),
    [
        ("parameter k > 1/3", "3*k - 1", 1),
        ("parameter k >= 1/3", "3*k - 1", None),
        ("parameter p in (0, 1)", "p - p^2", 1),
        ("parameter p in (0, 1), a > 0", "1 - p^a", 1),
        ("parameter p in (0, 1)", "log(1 - p)", -1),
        ("parameter a > 0, r in (-1, 1)", "a*r - a", -1),
        ("parameter a > 0, b > a, c > b", "a - c", -1),
        ("parameter a > 0, b > a", "log(b) - log(a)", 1),
        ("parameter a, b > a", "Phi(b) - Phi(a)", 1),
        ("parameter a, b > a", "exp(-b) - exp(-a)", -1),
        ("parameter a > 0, b > 0", "a - b", None),
        ("parameter x", "x^4 - 3*x + 3", 1),
        ("parameter x", "x^4 - 3*x + 2", None),
        ("parameter x, m, s > 0", "x^2 - 2*m*x + m^2 + s", 1),
        ("parameter x > 0", "x - log(1 + x)", 1),
        ("parameter x > 0", "exp(x) - 1 - x", 1),
        ("parameter x > 0", "x - 3*log(x)", None),
        ("parameter x in (0, 3)", "sin(x)", 1),
        ("parameter x in (0, 4)", "sin(x)", None),
        ("parameter x, b > 0, a > b", "a + b*sin(x)", 1),
        ("parameter x", "abs(x) + 1 - x", 1),
        ("parameter k > 0", "1/k - 1/(k + 1) - 1/(k^2 + k)", 0),
        ("parameter k > 0", "gamma(k + 1) - k*gamma(k)", 0),
        ("parameter k > 0", "digamma(k + 1) - digamma(k) - 1/k", 0),
        ("parameter k > 0", "log(6*k) - log(2) - log(3*k)", 0),
        ("parameter x", "sqrt(x^2 + 2*x + 1) - x - 1", None),
        ("parameter x", "sin(x)^2 + cos(x)^2 - 1", 0),
        ("parameter x", "Phi(-40) - exp(-810)", 1),
        ("known p[i] in (0, 1); observed y[i] ~ Bernoulli(p=p[i]) for i in 1..n", "sum(1 - p[i] for i in 1..n)", 1),
        ("known p[i] in (0, 1); observed y[i] ~ Bernoulli(p=p[i]) for i in 1..n", "sum(p[i] for i in 2..n)", None),
        ("known p[i] in (0, 1); observed y[i] ~ Bernoulli(p=p[i]) for i in 1..n", "n - 1/2", 1),
    ],
)
def test_sign(declared, text, expected):
    assert sign(*read(declared, text)) == expected


@pytest.mark.parametrize(
    ("declared", "text", "expected"),
    [
        ("parameter k > 2", "k > 1", True),
        ("parameter k > 2", "k <= 2", False),
        ("parameter k > 2", "k > 3", None),
        ("parameter k > 2", "k > 3 or k < 4", True),
        ("parameter c > 0, d > 2/c", "c*d > 1", True),
        ("parameter a, b", "a^2 + b^2 >= 2*a*b", True),
        ("parameter a, b", "a > b and b > a + 1", False),
    ],
)
def test_implication(declared, text, expected):
    condition, given = read(declared, text)
    assert implies(given, condition) is expected


def test_a_given_alternative_is_used():
    x = sp.Symbol("x", real=True)
    assert sign(x**2 - 1, (sp.Or(x > 2, x < -2),)) == 1


@pytest.mark.parametrize(
    ("declared", "text", "expected"),
    [
        ("parameter k > 0", "2*k - 2 > 0 and k > 1/2", "k > 1"),
        ("parameter k > 0", "k > 1 or k == 1", "k >= 1"),
        ("parameter k > 0", "k > 2 or (k > 1 and k <= 2)", "k > 1"),
        ("parameter k > 0", "k < 3 or k > 2", "true"),
        ("parameter k > 0", "k^2 > 4", "k > 2"),
        ("parameter k > 0", "log(k) > 0", "k > 1"),
        ("parameter k > 0, p > 0", "k/p - 2 > 0", "k > 2*p"),
        ("parameter c > 0, d > 0", "c*d - 1 > 1 and d > 1/c", "c*d > 2"),
        ("parameter c > 0", "c/2 - 1 > 1 or c/2 == 1", "c > 4 or c == 2"),
        ("parameter m", "exp(m) == exp(-m)", "m == 0"),
        ("parameter r", "abs(r) < 1", "r > -1 and r < 1"),
        ("parameter a > 0, b > 0", "a == b and b == 1", "a == 1 and b == 1"),
        ("parameter a > 0, b > 0", "a > 3 or (a > 2 and a <= 3) or (a == 2 and b > 1)", "a > 2 or (b > 1 and a == 2)"),
        ("parameter p", "p != 0 and (1 - 2*p > 0 or p < 0)", "p != 0 and p < 1/2"),
    ],
)
def test_tidy(declared, text, expected):
    assert set(to_text(tidy(*read(declared, text))).split(" or ")) == set(expected.split(" or "))
