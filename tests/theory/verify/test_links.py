import pytest
import sympy as sp

from hsym.language.reader import read_expression
from hsym.theory.verify.links import Links
from tests.support import example

MODEL = example("exponential_future")
YBAR, R = sp.symbols("ybar r", real=True)


def read(text):
    return read_expression(text, MODEL)


LINKS = Links(MODEL, [(YBAR, read("sum(y[i] for i in 1..n)/n"))])
CLAIMS = [
    ("equal", ["sum(y[i] for i in 1..n) + exp(v)", "{}*ybar + u"], "n", "(n + 1)"),
    ("equal", ["y[i]/ybar", "{}*y[i]/sum(y[j] for j in 1..n)"], "n", "-n"),
    ("equal_up_to_constant", ["-exp(v)/lambda + v - log(lambda)", "-u/lambda + {}", "v"], "v", "0"),
    ("proportional", ["n*(1 + exp(z)/n)^(-n - 1)", "(n + exp(z))^(-({}))", "z"], "n + 1", "n"),
    ("limit", ["n*(exp(z/n) - 1)", "n", "{}"], "z", "z + 1/1000"),
    ("approximates", ["polygamma(1, n)", "{}", "n"], "1/n", "2/n"),
    ("mean", ["v - log(ybar)", "-euler_gamma - digamma(n) + log({})"], "n", "n + 1"),
    ("mean", ["1/u", "{}"], None, "1/lambda"),
    ("covariance", ["ybar", "ybar", "lambda^2/({})"], "n", "n + 1"),
    ("covariance", ["u", "v", "{}"], "lambda", "-lambda"),
    ("law", ["u/ybar", "{}", "r", "0"], "(1 + r/n)^(-n - 1)", "(n - 1)/n*(1 + r/n)^(-n)"),
]


@pytest.mark.parametrize(("kind", "texts", "right", "wrong"), CLAIMS)
def test_a_true_link_passes_and_a_planted_error_does_not(kind, texts, right, wrong):
    def verdict(filling):
        return getattr(LINKS, kind)(*(read(text.format(filling)) for text in texts)).agrees

    if right:
        assert verdict(right) is True
    assert verdict(wrong) is False or (right is None and verdict(wrong) is None)
