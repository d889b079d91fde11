"""Concavity of h, against what the second derivatives of each model give by hand."""

import pytest

from hsym.language.reader import parse
from hsym.numeric.tables import read_data
from hsym.theory.fit.concavity import is_concave_in_unobservables, is_jointly_concave
from hsym.theory.fit.problem import Problem

NORMAL, GAMMA = "Normal(mean=0, sd=s)", "Gamma(shape=s, rate=s)"
ETA = "a + b*x[i] + u[i]"
EACH = "for i in 1..q"


def build_surface(statements):
    model = parse(f"parameter a, b, s > 0, k > 0, -1 < r < 1; known x[i]; {statements}")
    return Problem(model, read_data(model, {"y": [1, 2, 4], "x": [-1, 0.5, 2]})).whole


def build_mixed_surface(latent, observed, scale=""):
    return build_surface(f"latent u[i] ~ {latent} {EACH}; observed y[i] ~ {observed} {EACH}; {scale}")


@pytest.mark.parametrize(
    ("latent", "observed", "scale"),
    [
        (NORMAL, f"Normal(mean={ETA}, sd=k)", ""),
        (NORMAL, f"Poisson(mean=exp({ETA}))", ""),
        (NORMAL, f"Binomial(n=5, p=expit({ETA}))", ""),
        (NORMAL, f"Binomial(n=5, p=Phi({ETA}))", ""),
        (NORMAL, f"Binomial(n=5, p=1 - exp(-exp({ETA})))", ""),
        (NORMAL, f"NegativeBinomial(mean=exp({ETA}), size=k)", ""),
        (NORMAL, f"Gamma(shape=k, mean=exp({ETA}))", ""),
        (NORMAL, f"Weibull(shape=k, scale=exp({ETA}))", ""),
        ("Laplace(location=0, scale=s)", f"Logistic(location={ETA}, scale=k)", ""),
        (GAMMA, "Poisson(mean=exp(a + b*x[i])*u[i])", ""),
        ("Beta(s, k)", "Binomial(n=5, p=expit(a + b*x[i] + logit(u[i])))", "scale v = logit(u)"),
        (GAMMA, "Poisson(mean=exp(a + b*x[i])*u[i])", "scale v = log(u)"),
    ],
)
def test_generalised_linear_mixed_models_are_concave(latent, observed, scale):
    surface = build_mixed_surface(latent, observed, scale)
    assert is_concave_in_unobservables(surface)
    assert is_jointly_concave(surface, surface.parameters[:2])
    assert not is_jointly_concave(surface)


def test_correlated_normal_effects_are_concave():
    law = "MultivariateNormal(mean=[a, b], covariance=[[s^2, r*s*k], [r*s*k, k^2]])"
    surface = build_surface(
        f"latent (u[i], w[i]) ~ {law} {EACH}; observed y[i] ~ Poisson(mean=exp(u[i] + w[i]*x[i])) {EACH}"
    )
    assert is_concave_in_unobservables(surface)


@pytest.mark.parametrize(
    ("latent", "observed"),
    [
        ("Cauchy(location=0, scale=s)", f"Normal(mean={ETA}, sd=k)"),
        (NORMAL, f"StudentT(df=4, location={ETA}, scale=k)"),
        (NORMAL, "Normal(mean=u[i]^2, sd=k)"),
        (NORMAL, "Normal(mean=abs(u[i]), sd=k)"),
        (NORMAL, "Normal(mean=exp(u[i]), sd=k)"),
        (NORMAL, "Poisson(mean=u[i]^2)"),
        (NORMAL, "Poisson(mean=k + exp(u[i]))"),
        (GAMMA, "Normal(mean=u[i], sd=k)"),
        ("Bernoulli(p=1/2)", "Normal(mean=u[i], sd=k)"),
        ("kernel(exp(x[i]*u[i]^2)) on (-1, 1)", "Normal(mean=u[i], sd=k)"),
    ],
)
def test_models_with_a_convex_region_are_not_concave(latent, observed):
    assert not is_concave_in_unobservables(build_mixed_surface(latent, observed))


@pytest.mark.parametrize(
    ("observed", "expected"),
    [
        ("Poisson(mean=exp(a + b*x[i]))", True),
        ("Poisson(mean=a + b*x[i])", True),
        ("Poisson(mean=exp(a*b*x[i]))", False),
        ("Poisson(mean=a^2)", False),
        ("Cauchy(location=a, scale=1)", False),
        ("Normal(mean=a, sd=s)", False),
    ],
)
def test_joint_concavity_without_unobservables(observed, expected):
    assert is_jointly_concave(build_surface(f"observed y[i] ~ {observed} {EACH}")) is expected
