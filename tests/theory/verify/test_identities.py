import pytest

from hsym.language.prose import say
from hsym.language.reader import parse, read_expression
from hsym.model.values import Values
from hsym.theory.verify.identities import Claim, redecided
from tests.support import key

GAMMA = "latent u ~ Gamma(shape=k, rate=1)"
SIMPLEX = "latent (p1, p2, p3) ~ Dirichlet(a=[a, b, c])"
DISC = "parameter k > -1; latent (x, y) ~ kernel((1 - x^2 - y^2)^k) on x^2 + y^2 < 1"
CONE = "latent (x, y) ~ kernel(exp(-x^2/2 - y^2/2)) on x < y"
LAYERS = "latent u1 ~ Gamma(shape=k, rate=1); latent u2 ~ Normal(mean=0, variance=u1); scale v = log(u1)"
CHAIN = "latent u[1] ~ Normal(mean=0, sd=1); latent u[t] ~ Normal(mean=r*u[t-1], sd=s) for t in 2..n"
FLAT = " or (a == 1 and b == 1 and c == 1)"
RIGHT = [
    (SIMPLEX, ["(a > 1 and b > 1 and c > 1)" + FLAT, "(a > 2 and b > 2 and c > 2)" + FLAT]),
    (f"{SIMPLEX}; scale (v1, v2) = (log(p1/p3), log(p2/p3))", ["true", "true"]),
    (DISC, ["k >= 0", "k > 1 or k == 0"]),
    (CONE, ["false", "false"]),
    (f"{CONE}; scale (v, w) = (x, log(y - x))", ["true", "true"]),
    (LAYERS, ["k > 1/2", "k > 1"]),
    (CHAIN, ["true", "true"]),
    # A switch inside another, at a point that only the inner one gives exactly.
    ("latent u ~ kernel(exp(-abs(1/3 - if(u < 0, 1, 0))*u^2)) on (-oo, oo)", ["true", "true", "false"]),
    ("latent u ~ kernel(if(u < 0, -u, u)*exp(-u^2)) on (-oo, oo)", ["true", "false"]),
    ("latent u ~ kernel(max(1 - u^2, 0)^2) on (-oo, oo)", ["true", "true", "false"]),
    ("latent u ~ Normal(mean=0, sd=1); scale v = sign(u)*log(1 + abs(u))", ["true", "false"]),
    # Far out in the tail, v is uniform in the first, and f′ swings without bound in the second.
    ("latent u ~ Weibull(shape=12/5, scale=1); scale v = 1 - exp(-u^(12/5))", ["true", "true"]),
    ("latent u ~ kernel((2 + sin(exp(u^2)))*exp(-u^2/2)) on (-oo, oo)", ["false"]),
    # The tail overtakes the scale's exp(4u) only beyond u = 10⁹.
    ("latent u ~ kernel(exp(-(1 + u^2)^(17/32))) on (-oo, oo); scale v = tanh(u)", ["true", "true"]),
    ("known k[i] > 0; latent u[i] ~ Gamma(shape=k[i], rate=1) for i in 1..q", ["k[i] > 1", "k[i] > 2"]),
    ("latent u ~ Exponential(rate=1); scale v = u - sin(u)/2", ["false"]),
    ("latent u ~ Normal(mean=1, sd=1); scale v = u^3", ["false"]),
    ("latent u ~ kernel((1 - cos(u))*exp(-u^2)) on (-1, 7); scale v = log((1 + u)/(7 - u))", ["true", "true", "false"]),
]
PLANTED = [
    (GAMMA, "k >= 1"),
    (GAMMA, "k > 11/10"),
    (GAMMA, "k < 1"),
    (GAMMA, "true"),
    (f"{GAMMA}; scale v = sqrt(u)", "k > 1"),
    ("latent u ~ Beta(a=a, b=b)", "a > 1 and b > 1"),
    ("latent u ~ density(1/(pi*sqrt(u*(1 - u)))) on (0, 1)", "true"),
    (SIMPLEX, "(a > 1 and b > 1)" + FLAT),
    (DISC, "k > 0"),
    (CONE, "true"),
    (LAYERS, "true"),
]


def outcomes(text, conditions):
    model = parse(text)
    claims = [Claim(say(), order, read_expression(each, model)) for order, each in enumerate(conditions, 1)]
    return [check.agrees for check in redecided(model, Values(), claims)]


@pytest.mark.parametrize("case", key("corpus"), ids=lambda case: case["id"])
def test_the_corpus_is_confirmed(case):
    assert outcomes(case["model"], case["holds_when"].values()) == [True] * 3


@pytest.mark.parametrize(("text", "conditions"), RIGHT)
def test_true_conditions_are_confirmed(text, conditions):
    assert outcomes(text, conditions) == [True] * len(conditions)


def test_a_divergence_as_slow_as_an_iterated_logarithm_is_not_taken_for_convergence():
    text = "latent u ~ kernel(u*(1 - u)^4/((1 - log(u))*log(2 - log(u))^(1/4))) on (0, 1)"
    assert outcomes(text, ["true", "false"]) in ([True, True], [True, None])


@pytest.mark.slow
def test_a_tail_too_heavy_to_follow_is_not_taken_for_a_divergence():
    # Given a, the variable a·log(b) is a standard exponential, so both identities hold.
    text = "latent a ~ Exponential(rate=1); latent b ~ Pareto(shape=a, minimum=1)"
    assert False not in outcomes(f"{text}; scale s = log(a); scale t = log(log(b))", ["true", "true"])
    # The same law with log(b) as the declared variable has a tail that can be followed, so the check must decide.
    light = "latent a ~ Exponential(rate=1); latent c ~ Exponential(rate=a)"
    assert outcomes(f"{light}; scale s = log(a); scale t = log(c)", ["true", "true"]) == [True, True]


@pytest.mark.parametrize(("text", "condition"), PLANTED)
def test_planted_conditions_are_caught(text, condition):
    assert outcomes(text, [condition]) == [False]
