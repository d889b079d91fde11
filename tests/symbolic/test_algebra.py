import random

import pytest
import sympy as sp

from hsym.errors import Unable
from hsym.language.reader import parse, read_expression
from hsym.symbolic.algebra import cancel, is_zero, shortest, size
from hsym.symbolic.derivatives import derivative
from hsym.symbolic.logs import split_logs
from hsym.symbolic.sums import gather, substitute, total

MODEL = parse(
    "parameter a > 0, b > 0, m, x, w < 0, p in (0, 1); latent v[i] ~ Normal(mean=m + x + w, sd=a*b*p) for i in 1..n;"
    "observed y[i] ~ Normal(mean=v[i], sd=1) for i in 1..n"
)


def read(text):
    return read_expression(text, MODEL)


@pytest.mark.parametrize(
    "text",
    [
        "digamma(a + 1) - digamma(a) - 1/a",
        "log(a^2 + 2*a + 1) - 2*log(a + 1)",
        "loggamma(a + 1) - log(gamma(a)) - log(a)",
        "(sqrt(a + b) + 1)^2 - 2*sqrt(a + b) - a - b - 1",
        "lambertw(a)*exp(lambertw(a)) - a",
        "(a/b)^m*b^(m + 1) - b*a^m",
        "expit(x) + expit(-x) - 1",
        "sum((y[i] - m)^2 for i in 1..n) - n*m^2 - sum(y[j]^2 - 2*m*y[j] for j in 1..n)",
    ],
)
def test_hidden_zeros_are_found(text):
    assert is_zero(read(text))


@pytest.mark.parametrize("text", ["sqrt(x^2) - x", "log(a) - log(b)", "sum(y[i]^2 for i in 1..n) - n*y[i]^2"])
def test_what_is_not_zero_is_not_called_zero(text):
    assert not is_zero(read(text))


def test_a_huge_power_is_refused():
    with pytest.raises(Unable):
        cancel((1 + read("a")) ** 10**6 + 1)


def test_a_square_is_completed():
    assert shortest(read("b + a*m^2 - 2*a*m*x + a*x^2")) in (read("b + a*(m - x)^2"), read("b + a*(x - m)^2"))


@pytest.mark.parametrize("seed", range(30))
def test_the_shortest_form_keeps_the_value(seed):
    choose = random.Random(seed)
    a, b, m = map(read, "abm")

    def grown(depth):
        if not depth:
            return choose.choice([a, b, m, sp.log(a), sp.exp(m / 2), sp.sqrt(a + b), a**m, sp.Integer(3)])
        first, second = grown(depth - 1), grown(depth - 1)
        return choose.choice([first + second, first - second, first * second, first / (1 + second**2)])

    expr, point = grown(3), {a: sp.Rational(7, 5), b: sp.Rational(2, 3), m: sp.Rational(-3, 4)}
    assert float(shortest(expr).xreplace(point)) == pytest.approx(float(expr.xreplace(point)))
    assert size(shortest(expr)) <= size(expr)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("log(x^2)", "2*log(abs(x))"),
        ("log(p^(a - 1)*(1 - p)^(b - 1))", "(a - 1)*log(p) + (b - 1)*log(1 - p)"),
        ("log(a*m*x)", "log(a) + log(m*x)"),
        ("log(-1/w)", "-log(-w)"),
        ("log(1 - expit(x))", "-log(1 + exp(x))"),
        ("log(beta(a, b))", "loggamma(a) + loggamma(b) - loggamma(a + b)"),
    ],
)
def test_logs_are_split_only_as_far_as_signs_allow(text, expected):
    assert split_logs(read(text), MODEL.domain) == read(expected)


def test_substitution_does_not_capture_an_index():
    moved = substitute(read("sum(m*y[i] for i in 1..n)"), {read("m"): read("y[i]")})
    assert is_zero(gather(moved) - read("y[i]*sum(y[i] for i in 1..n)"))


def test_substitution_reaches_every_element():
    moved = substitute(read("v[1] + sum(v[t - 1] for t in 2..n)"), {read("v[i]"): read("y[i]^2")})
    assert moved == read("y[1]^2 + sum(y[t - 1]^2 for t in 2..n)")


def test_a_bound_element_is_not_the_free_one():
    assert derivative(read("v[i] + sum(v[i]^2 for i in 1..n)"), read("v[i]")) == 1


def test_an_empty_sum_is_zero():
    (loop,) = MODEL.laws[0].loops
    assert total(read("y[i]"), [loop._replace(high=sp.S.Zero)]) == 0
