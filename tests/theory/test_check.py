"""Verdicts for whole models. Each expected condition is worked out by hand from the orders of the terms at the ends."""

import pytest
import sympy as sp

from hsym.language.assignments import read_assignments
from hsym.language.reader import parse, read_expression
from hsym.symbolic.signs import implies
from hsym.theory.check import check
from tests.support import example

OUTSIDE, OPEN = "not_applicable", "undecided"


def is_same(found, text, model):
    expected = read_expression(text, model)
    return all(implies(model.domain, ~a | b) for a, b in ((found, expected), (expected, found)))


def assert_verdicts(model, expected, at=None):
    answer = check(model, len(expected), read_assignments(model, at))
    for identity, wanted in zip(answer.identities, expected, strict=True):
        if wanted in (OUTSIDE, OPEN):
            assert identity.verdict == wanted, identity
        else:
            assert identity.undecided_when is sp.false and identity.holds_when is not None, identity
            assert is_same(identity.holds_when, wanted, model), identity
            assert identity.verdict == {"true": "holds", "false": "fails"}.get(wanted, "conditional")
    return answer


ALWAYS, NEVER, NOWHERE = ("true", "true"), ("false", "false"), (OUTSIDE, OUTSIDE)
EXAMPLES = [
    ("bayarri", "", ALWAYS),
    ("bayarri", "v = u", NEVER),
    ("dirichlet_multinomial", "", ALWAYS),
    (
        "dirichlet_multinomial",
        "v1[i] = u1[i]; v2[i] = u2[i]",
        # The second law is uniform at a2 = a3 = 1, where the first is Beta(a1, 2).
        (
            "(a1 > 1 and ((a2 > 1 and a3 > 1) or (a2 == 1 and a3 == 1)))",
            "a1 > 2 and a2 > 2 and a3 > 2",
        ),
    ),
    ("exponential_future", "", ALWAYS),
    ("exponential_future", "v = u", NEVER),
    ("gamma_frailty", "", ALWAYS),
    ("gamma_frailty", "v[i] = u[i]", ("alpha > 1", "alpha > 2")),
    ("gamma_future", "", ALWAYS),
    ("gamma_future", "v = u", ("k > 1", "k > 2")),
    ("inverse_gaussian_future", "", ALWAYS),
    ("inverse_gaussian_future", "v = u", ALWAYS),
    ("inverse_gaussian_future", "v = log(u)", ALWAYS),
    ("latent_ar1", "", ALWAYS),
    ("little_rubin_censored_exponential", "", ALWAYS),
    ("little_rubin_censored_exponential", "v[j] = u[j]", NEVER),
    ("little_rubin_censored_exponential", "v[j] = log(u[j])", NEVER),
    ("little_rubin_normal", "", ALWAYS),
    ("little_rubin_normal", "v[j] = (u[j] - mu)/sqrt(sigma2)", ALWAYS),
    ("logistic_future", "", ALWAYS),
    ("normal_future", "", ALWAYS),
    ("normal_known_variance_future", "", ALWAYS),
    ("oneway_normal", "", ALWAYS),
    ("pareto_future", "", ALWAYS),
    ("pareto_future", "v = u", NEVER),
    ("pareto_future", "v = log(u)", NEVER),
    ("poisson_future", "", NOWHERE),
    ("poisson_gamma", "", ALWAYS),
    ("poisson_gamma", "v[i] = u[i]", ("alpha > 1", "alpha > 2")),
    ("poisson_normal", "", ALWAYS),
    ("rayleigh_future", "", ALWAYS),
    ("rayleigh_future", "v = u", ("true", "false")),
    ("uniform_future", "", NOWHERE),
    ("uniform_future", "v = u", NOWHERE),
    ("uniform_location_future", "", NOWHERE),
    ("uniform_pair_future", "", NOWHERE),
    ("pumps", "", ALWAYS),
    ("dyestuff", "", ALWAYS),
    ("germination", "", ALWAYS),
]


@pytest.mark.parametrize(("name", "scale", "expected"), EXAMPLES)
def test_bundled_models(name, scale, expected):
    answer = assert_verdicts(example(name, scale), expected)
    assert "not established" not in str(answer.identities[-1].assumptions)


GAMMA = "latent a ~ Gamma(shape=k, rate=1); "
LOG_GAMMA = GAMMA + "scale s = log(a); "
NORMAL = "latent a ~ Normal(mean=0, sd=1); "
START = "latent u[1] ~ Normal(mean=0, sd=1); "
LAYERS = [
    (LOG_GAMMA + "latent b ~ Normal(mean=0, variance=a)", ("k > 1/2", "k > 1", "k > 3/2")),
    (LOG_GAMMA + "latent b[i] ~ Normal(mean=m, sd=a) for i in 1..q", ("k > 1", "k > 2")),
    (LOG_GAMMA + "latent b ~ Normal(mean=0, precision=a)", ALWAYS),
    (LOG_GAMMA + "latent b ~ density(exp(-b^2/(2*a))/sqrt(2*pi*a)) on (-oo, oo)", ("k > 1/2", "k > 1")),
    (LOG_GAMMA + "latent b ~ kernel(exp(-b^2/(2*a))) on (-oo, oo)", ("k > 1/2", "k > 1")),
    (LOG_GAMMA + "latent b ~ Cauchy(location=0, scale=a)", ("k > 1", "k > 2")),
    (LOG_GAMMA + "latent b ~ LogNormal(meanlog=0, sdlog=a); scale t = log(b)", ("k > 1", "k > 2")),
    (LOG_GAMMA + "latent b ~ Weibull(shape=c, scale=a)", ("k > 1 and c > 1", "k > 2 and c > 2")),
    (
        LOG_GAMMA + "parameter k > 0, c > 0; latent b ~ Gamma(shape=a + c, rate=1)",
        ("c >= 1", "c > 2 or (c == 2 and k > 1)"),
    ),
    (LOG_GAMMA + "latent b ~ Exponential(rate=a)", NEVER),
    (LOG_GAMMA + "latent b ~ Gamma(shape=c, rate=a); scale t = log(b)", ALWAYS),
    (LOG_GAMMA + "latent b ~ Gamma(shape=a, rate=1)", NEVER),
    (LOG_GAMMA + "latent b ~ Gamma(shape=a, rate=1); scale t = log(b)", ALWAYS),
    (GAMMA + "latent b ~ Gamma(shape=c, rate=a)", ("k > 1 and c > 1", "k > 2 and c > 2")),
    (NORMAL + "latent b ~ Normal(mean=a, sd=1); latent c ~ Normal(mean=a + b, sd=exp(a))", ALWAYS),
    (NORMAL + "latent b ~ Laplace(location=a, scale=1)", ("true", "false")),
    (NORMAL + "latent b ~ Normal(mean=0, sd=abs(a))", NEVER),
    (NORMAL + "latent b ~ Normal(mean=a, sd=1) on (0, oo)", NEVER),
    ("latent a ~ StudentT(df=n, location=0, scale=1); latent b ~ Normal(mean=a^2, sd=1)", ("n > 1", "n > 2")),
    ("latent a ~ Logistic(location=0, scale=s); latent b ~ Normal(mean=0, sd=exp(a))", ("s < 1", "s < 1/2")),
    ("latent a ~ Uniform(low=1, high=2); latent b ~ Normal(mean=0, sd=a)", ALWAYS),
    # Here E[S] is zero by symmetry, although it is not so given the parent.
    (NORMAL + "latent b ~ Normal(mean=a, sd=1) on (-1, 1)", (OPEN,)),
    (START + "latent u[t] ~ Laplace(location=r*u[t-1], scale=1) for t in 2..n", ("true", "false")),
    (START + "latent u[t] ~ Normal(mean=0, variance=1 + u[t-1]^2) for t in 2..n", ALWAYS),
    (
        START + "latent u[t] ~ Normal(mean=r*u[t-1], sd=1) for t in 2..n\n"
        "observed y[t] ~ Normal(mean=0, variance=exp(u[t])) for t in 1..n",
        ALWAYS,
    ),
    (
        "latent u[1] ~ Gamma(shape=k, rate=1); latent u[t] ~ Gamma(shape=k, mean=u[t-1]) for t in 2..n",
        ("k > 1", "k > 2"),
    ),
    (
        "latent u[t] ~ Normal(mean=0, sd=1) for t in 1..2\n"
        "latent u[t] ~ Normal(mean=a*u[t-1] + b*u[t-2], sd=1) for t in 3..n",
        ALWAYS,
    ),
    (LOG_GAMMA + START + "latent u[t] ~ Normal(mean=u[t-1], variance=a) for t in 2..n", ("k > 1/2", "k > 1")),
    ("latent a ~ Gamma(shape=k, rate=1); latent b ~ Beta(a=c, b=2)", ("k > 1 and c > 1", "false")),
]

SIMPLEX = "latent (p1, p2, p3) ~ Dirichlet(a=[a1, a2, a3])"
ORDERED = "latent (x, y) ~ kernel(exp(-(x^2 + y^2)/2)) on x < y"
SQUARE = "on x > 0 and x < 1 and y > 0 and y < 1"
ALL_ONE = "(a1 == 1 and a2 == 1 and a3 == 1)"
REGIONS = [
    (SIMPLEX, tuple(f"(a1 > {k} and a2 > {k} and a3 > {k}) or {ALL_ONE}" for k in (1, 2, 3))),
    (SIMPLEX + "; scale (v1, v2) = (log(p1/p3), log(p2/p3))", ALWAYS),
    ("latent (x, y) ~ kernel(x^2*y^2*(1 - x - y)) on x > 0 and y > 0 and x + y < 1", ("true", "false")),
    (ORDERED, NEVER),
    (ORDERED + "; scale (v, w) = (x, log(y - x))", ALWAYS),
    ("parameter k > -1; latent (x, y) ~ kernel((y - x)^k*exp(-(x^2 + y^2)/2)) on x < y", ("k > 0", "k > 1")),
    ("latent (x, y) ~ kernel(exp(-x - y)) on x > 0 and x < y", NEVER),
    ("latent (x, y, z) ~ kernel(exp(-(x^2 + y^2 + z^2)/2)) on x < y and y < z", NEVER),
    (
        "parameter k > -1; latent (x, y) ~ kernel((1 - x^2 - y^2)^k) on x^2 + y^2 < 1",
        ("k >= 0", "k > 1 or k == 0", "k > 2 or k == 0"),
    ),
    ("parameter k > 0; latent (x, y, z) ~ kernel((1 - x^2 - y^2 - z^2)^k) on x^2 + y^2 + z^2 < 1", ("true", "k > 1")),
    ("parameter k > 0; latent (x, y) ~ kernel((4 - x^2 - 2*y^2)^k) on x^2 + 2*y^2 < 4", ("true", "k > 1")),
    # The first flux is odd round the circle, and the second is not.
    ("latent (x, y) ~ kernel(exp(-x^2 - y^2)) on x^2 + y^2 < 1", ("true", "false")),
    ("parameter -1 < r < 1; latent (x, y) ~ MultivariateNormal(mean=[0, 0], covariance=[[1, r], [r, 1]])", ALWAYS),
    ("parameter a > 1; latent (x, y) ~ kernel((1 + x^2 + y^2)^(-a)) on x > -oo", ALWAYS),
    (f"parameter c; latent (x, y) ~ kernel(exp(c*x*y)) {SQUARE}", ("c == 0", "c == 0")),
    # Only the mixed derivative has a mean that is not zero.
    (f"parameter -1 < c < 1; latent (x, y) ~ density(1 + c*(1 - 2*x)*(1 - 2*y)) {SQUARE}", ("true", "c == 0")),
    (f"latent (x, y) ~ density(x + y) {SQUARE}", NEVER),
    (f"parameter a > 0; latent (x, y) ~ kernel(x^(a - 1)*(1 - x)^3) {SQUARE}", ("a > 1", "a > 2")),
    (
        "parameter a > 0, b > 0; latent (x, y) ~ kernel(x^(a - 1)*y^(b - 1)*exp(-x - y - x*y)) on x > 0 and y > 0",
        ("a > 1 and b > 1", "a > 2 and b > 2"),
    ),
    (GAMMA + "latent b ~ Gamma(shape=c, rate=1); scale (v, w) = (log(a + b), log(a/b))", ALWAYS),
    (
        GAMMA + "latent b ~ Gamma(shape=c, rate=1); scale (v, w) = (a + b, a/(a + b))",
        ("(k > 1 and c > 1) or (k == 1 and c == 1)", "k > 2 and c > 2"),
    ),
    (GAMMA + "latent b ~ Normal(mean=0, variance=a); scale (v, w) = (log(a), b/sqrt(a))", ALWAYS),
    (GAMMA + "latent b ~ Uniform(low=0, high=a); scale (v, w) = (log(a), b/a)", ALWAYS),
    (GAMMA + "latent b ~ Uniform(low=0, high=a); scale (v, w) = (log(a), log(b))", NOWHERE),
    ("parameter a > 0; latent (x, y) ~ kernel((x*y)^a*exp(x*y - x^2 - y^2)) on x > 0 and y > 0", ("true", "a > 1")),
    ("parameter k > 0; latent (x, y) ~ kernel((y - x^2)^k*exp(-y)) on y > x^2", ("true", "k > 1")),
    ("parameter r > 0; latent (x, y) ~ kernel(r^2 - x^2 - y^2) on x^2 + y^2 < r^2", NOWHERE),
    ("latent (x, y) ~ kernel(1 + x*y) on abs(x) + abs(y) < 1", (OPEN, OPEN)),
    (f"latent (x, y) ~ kernel(exp(-abs(x - y))) {SQUARE}", (OPEN, OPEN)),
]

SCALES_AND_SUPPORTS = [
    ("latent u ~ Uniform(low=0, high=theta); scale v = u/theta", ALWAYS),
    ("latent u ~ Pareto(shape=a, minimum=m); scale v = log(log(u/m))", ALWAYS),
    ("known c; latent u ~ kernel(exp(-u)) on (c, oo)", NEVER),
    ("latent u ~ Normal(mean=m, sd=1) on (0, oo); scale v = log(u)", ALWAYS),
    ("latent u ~ Laplace(location=m, scale=1)", ("true", "false")),
    ("observed y[i] ~ Normal(mean=m, sd=s) for i in 1..n", ALWAYS),
]


@pytest.mark.parametrize(("text", "expected"), [*LAYERS, *REGIONS, *SCALES_AND_SUPPORTS])
def test_conditions_are_exact(text, expected):
    assert_verdicts(parse(text), expected)


JUMP = "density(if(u < {0}, 1/2, 3/2)*exp(-abs(u - {0}))/2) on (-oo, oo)"
BROKEN = [
    ("latent u ~ Poisson(mean=m)", 1, "u is discrete"),
    ("latent u ~ Uniform(low=0, high=theta)", 1, "support of u moves with theta"),
    ("latent u ~ Exponential(rate=1); scale v = u + theta", 1, "support of u moves with theta"),
    (GAMMA + "latent u ~ Uniform(low=0, high=a)", 1, "support of u moves with a"),
    (GAMMA + "observed y ~ Uniform(low=0, high=a)", 1, "support of y moves with a"),
    ("observed y[i] ~ Pareto(shape=2, minimum=m) for i in 1..n", 1, "moves with m"),
    ("parameter m; latent u ~ " + JUMP.format("m"), 1, "jump that moves with m"),
    (NORMAL + "latent u ~ " + JUMP.format("a"), 1, "jump that moves with a"),
    (NORMAL + "observed u ~ " + JUMP.format("a"), 1, "jump that moves with a"),
    (NORMAL + "observed y ~ Laplace(location=a, scale=1)", 2, "kink that moves with a"),
    (NORMAL + "observed y ~ Laplace(location=m, scale=exp(a))", 2, "kink that moves with m"),
    ("latent u ~ Uniform(low=0, high=1); observed y ~ Bernoulli(p=u)", 2, "no finite mean"),
    ("latent u ~ Cauchy(location=0, scale=1); observed y ~ Poisson(mean=exp(u))", 2, "no finite mean"),
    ("latent u ~ Cauchy(location=0, scale=1); observed y ~ Normal(mean=b*u, sd=1)", 2, "no finite mean"),
]


@pytest.mark.parametrize(("text", "order", "reason"), BROKEN)
def test_the_broken_hypothesis_is_named(text, order, reason):
    answer = assert_verdicts(parse(text), ("true",) * (order - 1) + (OUTSIDE,) * (3 - order))
    assert reason in str(answer.identities[-1].reason)


CROSSED = "latent a[i] ~ Normal(mean=0, sd=s) for i in 1..q; latent b[j] ~ Normal(mean=0, sd=t) for j in 1..m\n"
ASSUMED = [
    ("latent u ~ Beta(a=a, b=b); observed y ~ Bernoulli(p=u)", "a > 1 and b > 1"),
    ("latent u ~ Logistic(location=0, scale=s); observed y ~ Poisson(mean=exp(u))", "s < 1"),
    ("latent u ~ StudentT(df=n, location=0, scale=1); observed y ~ Normal(mean=b*u, sd=1)", "n > 2"),
    (LOG_GAMMA + "observed y ~ Normal(mean=m, variance=a)", "k > 1"),
    (
        "latent a ~ Gamma(shape=3, rate=r); latent b ~ Normal(mean=0, variance=a); observed y ~ Poisson(mean=exp(b))",
        "r > 1/2",
    ),
    ("parameter k; latent u ~ kernel(u^(k - 1)*exp(-u)) on (0, oo); scale v = log(u)", "k > 0"),
    ("parameter p; latent u ~ LogNormal(meanlog=0, sdlog=1); scale v = u^p", "p != 0"),
    (NORMAL + "observed y ~ Laplace(location=0, scale=exp(a))", "true"),
    (NORMAL + "observed y ~ Bernoulli(p=Phi(m + a))", "true"),
    (NORMAL + "observed y ~ NegativeBinomial(mean=exp(m + a), size=r)", "true"),
    (NORMAL + "observed y ~ Gamma(shape=k, mean=exp(m + a))", "true"),
    (NORMAL + "observed y ~ Weibull(shape=k, scale=exp(m + a))", "true"),
    (NORMAL + "observed y ~ Beta(a=c*expit(a), b=c*expit(-a))", "c > 0"),
    (CROSSED + "observed y[i,j] ~ Bernoulli(p=expit(c + a[i] + b[j])) for i in 1..q, j in 1..m", "true"),
    (CROSSED + "observed y[i,j] ~ Bernoulli(p=Phi(c + a[i] + b[j])) for i in 1..q, j in 1..m", "true"),
    (
        CROSSED + "observed y[i,j] ~ Poisson(mean=exp(c + a[i]*x[j] + b[j])) for i in 1..q, j in 1..m; known x[j]",
        "true",
    ),
    (CROSSED + "known x[i,j]; observed y[i] ~ Normal(mean=sum(x[i,j]*b[j] for j in 1..m), sd=1) for i in 1..q", "true"),
    (
        SIMPLEX + "; scale (v1, v2) = (log(p1/p3), log(p2/p3)); known n\n"
        "observed (y1, y2, y3) ~ Multinomial(n=n, p=[p1, p2, p3])",
        "true",
    ),
]


@pytest.mark.parametrize(("text", "condition"), ASSUMED)
def test_a_hypothesis_that_holds_in_part_is_assumed(text, condition):
    model = parse(text)
    second = check(model).identities[1]
    assert second.holds_when not in (None, sp.false) and "not established" not in str(second.assumptions)
    assert is_same(second.assumes, condition, model)


@pytest.mark.parametrize(
    ("text", "at", "expected"),
    [
        (GAMMA, "k=3/2", ("true", "false")),
        ("latent u ~ Beta(a=a, b=b)", "a=1", ("b == 1", "b == 1")),
        ("latent u ~ Beta(a=a, b=b); observed y ~ Bernoulli(p=u)", "a=1,b=1", ("true", OUTSIDE)),
        ("latent u ~ Uniform(low=0, high=theta)", "theta=2", NOWHERE),
        (LAYERS[0][0], "k=1", ("true", "false")),
        (SIMPLEX, "a1=2,a2=3,a3=3", ("true", "false")),
        (START + "latent u[t] ~ Laplace(location=u[t-1], scale=1) for t in 2..n", "n=1", ALWAYS),
    ],
)
def test_values_specialise_the_verdict(text, at, expected):
    assert_verdicts(parse(text), expected, at)


def test_ten_layers_to_order_six():
    laws = (
        f"latent u{j} ~ Gamma(shape=k{j}, rate={f'u{j - 1}' if j else 1}); scale v{j} = log(u{j})" for j in range(10)
    )
    assert_verdicts(parse("\n".join(laws)), ("true",) * 6)


def test_thirty_parameters_to_order_six():
    predictor = " + ".join(f"b{j}*x{j}[i]" for j in range(29))
    text = f"""known {", ".join(f"x{j}[i]" for j in range(29))}
        latent u[i] ~ Gamma(shape=k, rate=k) for i in 1..q
        observed y[i] ~ Poisson(mean=exp({predictor})*u[i]) for i in 1..q"""
    assert_verdicts(parse(text), tuple(f"k > {order}" for order in range(1, 7)))


@pytest.mark.parametrize("count", [2, 3, 10])
@pytest.mark.parametrize(
    ("component", "support", "condition"),
    [("exp(-(u - a{0})^2/b{0})", "-oo, oo", "true"), ("u^(a{0} - 1)*exp(-b{0}*u)", "0, oo", "a{0} > {1}")],
)
def test_mixtures_to_order_six(count, component, support, condition):
    declared = ", ".join(f"w{j} > 0, a{j} > 0, b{j} > 0" for j in range(count))
    mixture = " + ".join(f"w{j}*{component.format(j)}" for j in range(count))
    expected = [" and ".join({condition.format(j, order) for j in range(count)}) for order in range(1, 7)]
    assert_verdicts(parse(f"parameter {declared}; latent u ~ kernel({mixture}) on ({support})"), expected)


@pytest.mark.parametrize("count", [3, 6])
def test_a_mixture_of_betas_is_open_only_where_a_shape_is_one(count):
    shapes = [f"{letter}{j}" for letter in "ab" for j in range(count)]
    mixture = " + ".join(f"u^(a{j} - 1)*(1 - u)^(b{j} - 1)" for j in range(count))
    model = parse(f"parameter {' > 0, '.join(shapes)} > 0; latent u ~ kernel({mixture}) on (0, 1)")
    second = check(model).identities[1]
    assert is_same(second.holds_when, " and ".join(f"{shape} > 2" for shape in shapes), model)
    for value, is_open in (("1/2", False), ("1", True), ("3/2", False), ("3", False)):
        assert second.undecided_when.xreplace(dict.fromkeys(model.parameters, sp.Rational(value))) == is_open


def test_a_dirichlet_of_five_on_its_log_ratios():
    ratios = ", ".join(f"log(p{j}/p5)" for j in range(1, 5))
    law = "latent (p1, p2, p3, p4, p5) ~ Dirichlet(a=[a1, a2, a3, a4, a5])"
    assert_verdicts(parse(f"{law}; scale (v1, v2, v3, v4) = ({ratios})"), ALWAYS)
