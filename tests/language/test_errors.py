import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hsym.errors import HsymError, ModelError
from hsym.language.reader import parse

U = "latent u ~ Normal(mean=0, sd=1)"
GROUPS = "latent u[i] ~ Normal(mean=0, sd=1) for i in 1..q"
DOUBLING = "\n".join(f"let a{k + 1} = exp(a{k}) + sin(a{k})" for k in range(25))


@pytest.mark.parametrize(
    ("text", "at", "message"),
    [
        ("latent u ~ Gama(shape=2, rate=1)", "Gama", "Did you mean Gamma?"),
        ("parameter alpha\nlatent u ~ Normal(mean=alpah, sd=1)", "alpah", "Did you mean alpha?"),
        ("latent u ~ Normal(mean=0, var=1)", "var", "Did you mean variance?"),
        ("latent u ~ kernel(expp(-u)) on (0, oo)", "expp", "Did you mean exp?"),
        ("paramter a", "p", "Did you mean parameter?"),
        ("latent u ~ Gamma(2, 3)", "Gamma(2, 3)", "Gamma(shape=2, rate=3) or Gamma(shape=2, scale=3)"),
        ("latent u ~ Gamma(shape=2)", "Gamma(shape=2)", "needs rate or scale or mean"),
        ("latent u ~ Gamma(shape=2, rate=1, scale=1)", "scale=1", "scale repeats rate"),
        ("latent u ~ Gamma(shape=-2, rate=1)", "-2", "needs shape > 0"),
        ("latent u ~ density(2u) on (0, 1)", "u", "2*u"),
        ("latent u ~ kernel(k(1 - u)) on (0, 1)", "k", "k*("),
        ("latent u ~ kernel(e^(-u)) on (0, oo)", "e", "exp(x)"),
        ("latent u ~ kernel(exp(-|u|)) on (-oo, oo)", "|", "abs(x)"),
        ("latent u = Normal(mean=0, sd=1)", "=", '"~"'),
        ("latent u ~ Normal(mean=0, sd=1", "(", "never closed"),
        ("latent u ~ density(1)", "density(1)", "on (0, oo)"),
        ("latent u ~ density(1) on (1, 0)", "(1, 0)", "empty"),
        ("latent u ~ Exponential(rate=1) on (-2, -1)", "(-2, -1)", "empty"),
        ("latent u ~ kernel(1/0) on (0, 1)", "1/0", "no real value"),
        ("latent u ~ kernel(log(-1)*u) on (0, 1)", "log(-1)", "no real value"),
        ("latent u ~ Normal(mean=w, sd=1); latent w ~ Normal(mean=u, sd=1)", "latent u", "circular: u → w → u"),
        ("latent u ~ Normal(mean=u, sd=1)", "Normal", "circular"),
        ("let a = b; let b = a; latent u ~ Normal(mean=a, sd=1)", "a", "circular: a → b → a"),
        ("latent u[t] ~ Normal(mean=u[t-1], sd=1) for t in 1..n", "latent", "out of range"),
        (GROUPS + "; observed y[i] ~ Normal(mean=u[i+1], sd=1) for i in 1..q", "observed", "out of range"),
        (GROUPS + "; observed y[i] ~ Normal(mean=u[i], sd=1) for i in 1..n", "observed", "out of range"),
        (GROUPS + "; observed y[i] ~ Normal(mean=u, sd=1) for i in 1..q", "u", "Write it as u[i]"),
        (GROUPS + "; latent u[1] ~ Normal(mean=0, sd=1)", "latent", "overlap"),
        (GROUPS + "; scale v[i] = log(u[1])", "scale", "same indices"),
        ("latent u[i] ~ Normal(mean=0, sd=1)", "i", "for i in 1..n"),
        ("latent u ~ Normal(mean=0, sd=1) for i in 1..n", "u", "do not match"),
        ("latent u[i] ~ Normal(mean=x[i], sd=1) for i in 1..n", "x", "known x[i]"),
        ("parameter n; latent u[i] ~ Normal(mean=0, sd=1) for i in 1..n", "n", "size"),
        ("parameter a > 1, a < 0;" + U, "a", "no value of a"),
        ("parameter k < 0; latent u ~ Gamma(shape=k, rate=1)", "k", "k > 0"),
        ("parameter pi in (0, 1);" + U, "pi", "constant"),
        ("parameter u;" + U, "u", "already defined"),
        (U + "; scale v = u; scale w = 2*u", "scale w", "already has a scale"),
        (U + "; observed y ~ Normal(mean=u, sd=1); scale v = u - y", "u - y", "observed"),
        ("latent u ~ Poisson(mean=2); scale v = log(u)", "log(u)", "count"),
        ("latent (a, b) ~ Dirichlet(a=[1, 2, 3])", "[1, 2, 3]", "a list of 2"),
        ("parameter c > 0; latent u ~ Bernoulli(p=log(-c))", "log(-c)", "no real value"),
        ("latent u ~ Normal(mean=probit(1 + 1e-30), sd=1)", "probit", "no real value"),
        ("parameter k > logit(2);" + U, "logit(2)", "no real value"),
        ("latent u ~ kernel(exp(exp(exp(exp(5))))) on (0, 1)", "exp(exp(exp(5", "too large"),
        ("latent u ~ kernel(pi^pi^pi^pi^pi) on (0, 1)", "pi^", "too large"),
        ("latent u ~ kernel(9^9^9) on (0, 1)", "9^9^9", "too large"),
        ("latent u ~ kernel((2*u)^(10^9)) on (0, 1)", "(2*u)^", "too large"),
        ("latent u ~ kernel(exp(10^9*log(2))) on (0, 1)", "exp", "too large"),
        ("latent u ~ kernel(1e999999999) on (0, 1)", "1e", "too large"),
        ("latent u ~ kernel(gamma(10^8)) on (0, 1)", "gamma", "up to 1,000"),
        ("latent u ~ kernel(" + "(" * 10_000 + "u" + ")" * 10_000 + ") on (0, 1)", "(", "nested deeper"),
        ("latent u ~ kernel(" + "-" * 10_000 + "u) on (0, 1)", "-", "nested deeper"),
        (DOUBLING + "\nlatent u ~ Normal(mean=a25, sd=1)", "", "more than 20,000 parts"),
        ('latent u ~ kernel(__import__("os")) on (0, 1)', '"', "cannot stand here"),
    ],
    ids=lambda value: value[:40],
)
def test_an_error_names_the_place_the_cause_and_the_fix(text, at, message):
    with pytest.raises(ModelError) as raised:
        parse(text)
    assert raised.value.place.content.startswith(at)
    assert message in str(raised.value)


def test_an_error_shows_the_line_with_a_caret():
    with pytest.raises(ModelError) as raised:
        parse("parameter k > 0\nlatent u ~ Gama(shape=k, rate=1)", "m.hsym")
    assert str(raised.value).splitlines()[:3] == [
        "m.hsym, line 2, column 12: there is no family Gama",
        "    latent u ~ Gama(shape=k, rate=1)",
        "               ^^^^",
    ]


@pytest.mark.parametrize("text", ["", "# nothing\n", "parameter a", "#" * 200_000], ids=len)
def test_a_text_that_is_no_model_is_refused(text):
    with pytest.raises(ModelError, match=r"no latent or observed|longer than the limit"):
        parse(text)


PIECES = ["u", "k", "u[i]", "0", "1", "-1", "oo", "(", ")", ",", "+", "*", "/", "^", "<", "exp(", "if(", "[", "]", " "]


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join), st.sampled_from(range(4)))
def test_any_text_gives_a_model_or_our_own_error(piece, slot):
    parts = ["u", "0", "1", "u"]
    parts[slot] = piece
    with contextlib.suppress(HsymError):
        assert parse("latent u ~ kernel({}) on ({}, {}); scale v = {}".format(*parts)).laws
