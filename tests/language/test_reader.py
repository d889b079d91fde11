import pytest
import sympy as sp

from hsym.language.printer import scale_text, to_text
from hsym.language.reader import parse, read_expression, rescale
from hsym.model.model import name_of
from tests.support import EXAMPLE_NAMES, EXAMPLES, example, key

PUMPS = (EXAMPLES / "pumps.hsym").read_text()


@pytest.mark.parametrize("name", EXAMPLE_NAMES)
def test_statements_may_come_in_any_order(name):
    model = example(name)
    backwards = parse("\n".join(reversed(model.text.splitlines())))
    assert set(backwards.laws) == set(model.laws)
    assert set(backwards.fixed) == set(model.fixed)


@pytest.mark.parametrize(
    "retyped",
    [
        PUMPS.replace("\n", "\r\n"),
        PUMPS.replace("\n", "\r"),
        PUMPS.replace("\n", " ;\n\n"),
        "\ufeff" + PUMPS.replace(" ", "\u00a0"),
        PUMPS.replace(" ", "\t"),
        PUMPS.replace("(", "(  # why\n    "),
        PUMPS.replace("latent", "Latent").replace("Gamma(shape", "gamma(Shape").replace("for", "FOR"),
        PUMPS.replace("*", "×").replace("~", "∼").replace("rate=alpha", "rate=α").replace("b0", "b₀"),
        PUMPS.replace("1..q", "1:q"),
        PUMPS.replace("1..q", "1, …, q"),
        PUMPS.replace("1..q", "1...q"),
    ],
)
def test_other_ways_of_typing_give_the_same_model(retyped):
    assert parse(retyped) == parse(PUMPS)


def test_text_pasted_from_a_paper():
    pasted = parse("parameter λ ≥ 1, b ≤ 2\nlatent u ~ kernel(√u · exp(−λ × u² + b·u⁻¹)) on (π, ∞)")
    typed = parse("parameter λ >= 1, b <= 2\nlatent u ~ kernel(sqrt(u)*exp(-λ*u^2 + b/u)) on (pi, oo)")
    assert pasted == typed


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("-2^2", -4),
        ("2^3^2", 512),
        ("2**-1", sp.S.Half),
        ("8/4/2", 1),
        ("1 - 2 - 3", -4),
        ("0.1 + 2e-1", sp.Rational(3, 10)),
        ("if(1 < 2 < 2 or not true, 5, 7)", 7),
        ("gamma(5) + binomial(4, 2)", 30),
        ("max(1, 3, 2) * abs(-2)", 6),
        ("Phi(0) + expit(0) + logit(1/2)", 1),
    ],
)
def test_arithmetic_is_exact(text, value):
    assert read_expression(text) == value


def test_names_of_functions_and_constants_elsewhere_are_ordinary():
    model = parse("latent N ~ Normal(mean=lambda + beta*gamma + E + I + S, sd=gamma(3))")
    assert [p.name for p in model.parameters] == ["lambda", "beta", "gamma", "E", "I", "S"]


def test_bounds_are_declared_or_assumed():
    model = parse("parameter a > 1/2, b, p in [0, 1), -1 < r < 1, c > a; latent u ~ Gamma(shape=b, rate=c)")
    assert [tuple(map(to_text, item.bounds)) for item in model.fixed[:4]] == [
        ("1/2", "oo"),
        ("0", "oo"),
        ("0", "1"),
        ("-1", "1"),
    ]
    assert {to_text(c) for c in model.domain} >= {"p >= 0", "p < 1", "c > a", "b > 0"}
    assert "b > 0" in map(to_text, model.assumed)
    assert "a > 0" not in map(to_text, model.assumed)


def test_parents_come_first_and_a_chain_starts_at_its_start():
    model = parse(
        "observed y[t] ~ Poisson(mean=exp(u[t])) for t in 1..n\n"
        "latent u[t] ~ Normal(mean=r*u[t-1] + y[t-1], sd=1) for t in 2..n\n"
        "latent u[1] ~ Normal(mean=0, sd=1)"
    )
    assert [to_text(law.variable) for law in model.laws] == ["u[1]", "u[t]", "y[t]"]


def test_a_let_does_not_capture_an_index():
    total = read_expression("let Y[i] = sum(y[i, j] for j in 1..m); Y[j]", example("poisson_gamma"))
    (outer, inner), (bound,) = total.function.indices, total.variables
    assert (outer.name, inner) == ("j", bound)
    assert outer != bound


def test_the_last_dirichlet_coordinate_is_one_minus_the_rest():
    model = parse("latent (p, q, r) ~ Dirichlet(a=[2, 3, 4]); scale (v, w) = (log(p/r), log(q/r))")
    p, q = model.latent[0].variables
    assert model.scales[0].forward == (sp.log(p / (1 - p - q)), sp.log(q / (1 - p - q)))


@pytest.mark.parametrize(
    ("scales", "expected"),
    [
        (["v[i] = sqrt(u[i])"], ["v[i] = sqrt(u[i])"]),
        (["w = 1/u"], ["w[i] = 1/u[i]"]),
        (["u = u"], []),
        (["eta = log(alpha)"], ["v[i] = log(u[i])", "eta = log(alpha)"]),
        (["eta = log(alpha)", "v = alpha*u; scale eta = 1/alpha"], ["v[i] = alpha*u[i]", "eta = 1/alpha"]),
    ],
)
def test_a_new_scale_replaces_that_of_the_names_on_its_right(scales, expected):
    assert list(map(scale_text, rescale(parse(PUMPS), *scales).scales)) == expected


def test_printed_expressions_read_back():
    for model in [*(parse(case["model"]) for case in key("corpus")), *map(example, EXAMPLE_NAMES)]:
        for law in model.laws:
            density = law.density
            assert sp.expand(read_expression(to_text(density), model) - density) == 0, name_of(law.variables[0])
