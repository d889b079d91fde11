import pickle

import pytest
import sympy as sp

from hsym.language.reader import parse, read_expression, rescale
from hsym.symbolic.signs import implies
from hsym.theory.bartlize import bartlize, first_mend
from hsym.theory.check import check
from hsym.theory.validate import validate
from hsym.theory.verify import verify
from tests.support import example, key

BEST = [
    ("latent u ~ Gamma(shape=k, rate=1)", "v = log(u)"),
    ("latent v ~ Gamma(shape=k, rate=r)", "w = log(v)"),
    ("latent u ~ Beta(a=a, b=b)", "v = logit(u)"),
    ("latent u ~ Pareto(shape=a, minimum=1)", "v = log(log(u))"),
    ("latent u ~ Pareto(shape=3, minimum=1)", "v = log(log(u))"),
    ("latent u ~ Exponential(rate=r) on (c, oo); known c > 0", "v = log(-c + u)"),
    ("latent u ~ Exponential(rate=1) on (1, oo)", "v = log(u - 1)"),
    ("latent (p1, p2, p3) ~ Dirichlet(a=[2, a, a])", "(v1, v2) = (log(p1/p3), log(p2/p3))"),
    ("latent (x, y) ~ kernel(exp(-x^2 - y^2)) on x < y", "(v1, v2) = (x, log(-x + y))"),
    ("latent u ~ Laplace(location=0, scale=1)", "v = abs(u)^(1/3)*sign(u)"),
    ("latent u ~ Uniform(low=0, high=1); observed y ~ Bernoulli(p=u)", "v = logit(u)"),
    (
        "latent a[i] ~ Gamma(shape=k, rate=1) for i in 1..q; latent b ~ Beta(a=c, b=d)",
        "v1[i] = log(a[i]); scale v2 = logit(b)",
    ),
    ("latent a ~ Gamma(shape=k, rate=1); latent b ~ Normal(mean=0, variance=a)", "(v1, v2) = (log(a), b/sqrt(a))"),
]


@pytest.mark.parametrize(("text", "scale"), BEST)
def test_the_best_scale_comes_first_and_is_a_valid_statement(text, scale):
    best = bartlize(parse(text)).scales[0]
    assert (best.scale, best.holds_when) == (scale, sp.true)
    validate(mended := parse(f"{text}\nscale {best.scale}"))
    assert check(mended).identities[1].verdict == "holds"


@pytest.mark.parametrize(
    ("name", "scale", "canonical_for", "pivotal"),
    [
        ("bayarri", "v = log(u)", "theta", None),
        ("exponential_future", "v = log(u)", "lambda", True),
        ("pareto_future", "v = log(log(u))", "alpha", True),
        ("inverse_gaussian_future", "v = 1/sqrt(u)", "mu", None),
        ("little_rubin_normal", "v[j] = (-mu + u[j])/sqrt(sigma2)", "mu sigma2", None),
        ("poisson_gamma", "v[i] = log(u[i])", "beta0 beta1", None),
    ],
)
def test_canonical_scales_lead(name, scale, canonical_for, pivotal):
    best = pickle.loads(pickle.dumps(bartlize(example(name)))).scales[0]
    assert (best.scale, " ".join(map(str, best.canonical_for)), best.pivotal) == (scale, canonical_for, pivotal)


def test_log_does_not_mend_pareto():
    scales = {each.scale: each.holds_when for each in bartlize(example("pareto_future")).scales}
    assert scales["v = log(u)"] is sp.false


@pytest.mark.parametrize(
    ("text", "order", "scale", "condition"),
    [
        ("latent u ~ Exponential(rate=r)", 2, "v = u^p", "p != 0 and p < 1/2"),
        ("latent u ~ Exponential(rate=p)", 3, "v = u^q", "q != 0 and q < 1/3"),
        ("latent u ~ Gamma(shape=k, rate=1)", 2, "v = u^p", "p != 0 and k > 2*p"),
        ("latent u ~ Laplace(location=0, scale=1)", 2, "v = abs(u)^p*sign(u)", "p != 0 and p < 1/2"),
    ],
)
def test_a_family_is_solved_for_its_exponent(text, order, scale, condition):
    model = parse(text)
    (family,) = bartlize(model, order).families
    expected = read_expression(condition, model)
    assert family.scale == scale
    assert implies(model.domain, (~expected | family.holds_when) & (expected | ~family.holds_when))


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (example("poisson_future"), "discrete"),
        (example("uniform_future"), "moves with theta"),
        (parse("observed y ~ Poisson(mean=m)"), "no unobservable"),
    ],
)
def test_it_says_why_it_found_none(model, reason):
    answer = bartlize(model)
    assert not answer.scales and reason in str(answer.reason) and not answer.undecided


FAILING = [case for case in key("corpus") if "scale " not in case["model"] and case["holds_when"]["2"] != "true"]


@pytest.mark.slow
@pytest.mark.parametrize("case", FAILING, ids=lambda case: case["id"])
def test_every_failing_density_is_mended_and_the_numeric_check_does_not_object(case):
    model = parse(case["model"])
    answer = check(model)
    mended = rescale(model, first_mend(model, 2, answer.values).scale)
    assert [each.agrees for each in verify(check(mended))] == [True, True]
