import pytest

from hsym.errors import ModelError
from hsym.language.reader import parse
from hsym.theory.validate import validate
from tests.support import EXAMPLE_NAMES, example, key

NORMAL = "latent u ~ Normal(mean=0, sd=1)\n"
PAIR = NORMAL + "latent w ~ Normal(mean=0, sd=1)\n"
REFUSED = [
    ("latent u ~ density(4*u - 1) on (0, 1)", "negative at u = "),
    ("latent u ~ kernel(sin(u)) on (0, 5)", "negative"),
    ("parameter a > 0; latent u ~ density(1 + a*(2*u - 1)) on (0, 1)", "negative"),
    ("latent (x, y) ~ kernel(x - y) on x > 0 and y > 0 and x + y < 1", "negative"),
    ("latent u ~ kernel(sqrt(u)*exp(-u^2)) on (-oo, oo)", "no real value"),
    ("latent u ~ density(exp(-u^2)) on (-oo, oo)", "mass 1.77245, not 1"),
    ("latent u ~ density(0.399*exp(-u^2/2)) on (-oo, oo)", "mass 1.00014"),
    ("parameter r > 0; latent u ~ density(exp(-r*u)) on (0, oo)", "not 1, at r = "),
    ("observed y[i] ~ density(y[i]) on (0, 1) for i in 1..n", "mass 0.5"),
    ("latent u ~ density(1/u) on (0, 1)", "infinite mass"),
    ("latent (x, y) ~ density(1) on x > 0 and y > 0 and x + y < 1", "mass 0.5"),
    ("latent (x, y) ~ density(1) on x^2 + y^2 < 1", "mass 3.14159"),
    ("latent u ~ kernel(1/u) on (0, oo)", "finite mass"),
    ("parameter a > 0; latent u ~ kernel(u^a) on (0, oo)", "finite mass"),
    ("latent (x, y) ~ kernel(exp(-(x - y)^2)) on x < y", "finite mass"),
    (NORMAL + "scale v = abs(u)", "not one-to-one"),
    (NORMAL + "scale v = u^2", "not one-to-one"),
    (NORMAL + "scale v = u^3 - u/1000", "not one-to-one"),
    (NORMAL + "scale v = sin(u)", "not one-to-one"),
    (NORMAL + "scale v = max(u, 0)", "not one-to-one"),
    (NORMAL + "scale v = log(u)", "no real value"),
    ("latent u ~ Normal(mean=m, sd=1)\nscale eta = m^2", "not one-to-one"),
    (PAIR + "scale (a, b) = (u + w, 2*u + 2*w)", "Jacobian is zero"),
    (PAIR + "scale (a, b) = (u + w, u*w)", "Jacobian changes sign"),
    ("latent (x, y) ~ kernel(1) on x > 1 and y > 1 and x + y < 1", "support is empty"),
    ("latent (x, y) ~ kernel(1) on x^2 + y^2 < -1", "support is empty"),
    ("parameter a > 2; latent u ~ kernel(1) on (a, 1)", "support is empty"),
    (NORMAL + "observed y ~ Poisson(mean=u)", "Poisson"),
    (NORMAL + "observed y ~ Poisson(mean=m + u)", "Poisson"),
    (NORMAL + "latent w ~ Normal(mean=0, sd=u)", "Normal"),
    ("latent u ~ Gamma(shape=2, rate=1)\nobserved y ~ Bernoulli(p=u)", "Bernoulli"),
]
ACCEPTED = [
    "latent u ~ kernel(u^(1/10^8 - 1)) on (0, 1)",
    "latent u ~ density((exp(-u^2/2) + exp(-(u - 1000)^2/2))/(2*sqrt(2*pi))) on (-oo, oo)",
    "latent u ~ density(u^(-99/100)/100) on (0, 1)",
    "latent u ~ density(r*exp(-r*u)) on (0, oo)",
    "parameter k; latent u ~ kernel(u^(k - 1)*exp(-u)) on (0, oo)",
    "parameter a, b > a; latent u ~ density(1/(b - a)) on (a, b)",
    "latent (x, y) ~ density(2) on x > 0 and y > 0 and x + y < 1",
    "latent (x, y) ~ density(1/pi) on x^2 + y^2 < 1",
    "latent u ~ Gamma(shape=2, rate=1)\nobserved y ~ Poisson(mean=a + b*u)",
    "latent u ~ Gamma(shape=2, rate=1)\nlatent w ~ density(1/u) on (0, u)",
    NORMAL + "scale v = u^3",
    NORMAL + "scale v = 1/u",
    NORMAL + "scale v = b*u",
    NORMAL + "observed y ~ Poisson(mean=u^2)",
    PAIR + "scale (a, b) = (c*u, u + w)",
]


@pytest.mark.parametrize(("text", "cause"), REFUSED)
def test_a_senseless_model_is_refused_with_place_cause_and_fix(text, cause):
    with pytest.raises(ModelError) as refusal:
        validate(parse(text))
    assert cause in refusal.value.cause and refusal.value.place and refusal.value.fix


def refusal_of(model):
    try:
        validate(model)
    except ModelError as error:
        return str(error)
    return None


def test_no_valid_model_is_refused():
    models = [*map(parse, ACCEPTED), *(parse(case["model"]) for case in key("corpus")), *map(example, EXAMPLE_NAMES)]
    assert list(filter(None, map(refusal_of, models))) == []
