"""A verdict belongs to the law, and not to the way it is written."""

import re

import pytest
import sympy as sp

from hsym.language.reader import parse, read_expression
from hsym.theory.check import check
from tests.theory.bartlett.test_decision import assert_same_condition
from tests.theory.verify.test_random_densities import random_model

# Names that SymPy or Python would take for something else, in the reverse alphabetical order.
RENAMED = {"a": "lambda", "b": "S", "p": "I", "u": "E", "v": "gamma"}
TYPED_OUT = [
    ("Normal(mean=a, variance=b)", "exp(-(u - a)^2/(2*b))/sqrt(2*pi*b)", "-oo, oo"),
    ("LogNormal(meanlog=a, sdlog=b)", "exp(-(log(u) - a)^2/(2*b^2))/(u*b*sqrt(2*pi))", "0, oo"),
    ("Exponential(mean=a)", "exp(-u/a)/a", "0, oo"),
    ("Gamma(shape=a, rate=b)", "b^a*u^(a - 1)*exp(-b*u)/gamma(a)", "0, oo"),
    ("InverseGamma(shape=a, scale=b)", "b^a*u^(-a - 1)*exp(-b/u)/gamma(a)", "0, oo"),
    ("Beta(a=a, b=b)", "u^(a - 1)*(1 - u)^(b - 1)/beta(a, b)", "0, 1"),
    ("Uniform(low=0, high=2)", "1/2", "0, 2"),
    ("Weibull(shape=a, scale=b)", "a/b*(u/b)^(a - 1)*exp(-(u/b)^a)", "0, oo"),
    ("Rayleigh(scale=a)", "u/a^2*exp(-u^2/(2*a^2))", "0, oo"),
    ("Pareto(shape=a, minimum=1)", "a/u^(a + 1)", "1, oo"),
    ("InverseGaussian(mean=a, shape=b)", "sqrt(b/(2*pi*u^3))*exp(-b*(u - a)^2/(2*a^2*u))", "0, oo"),
    ("StudentT(df=a, location=0, scale=1)", "(1 + u^2/a)^(-(a + 1)/2)/(sqrt(a)*beta(1/2, a/2))", "-oo, oo"),
    ("Cauchy(location=a, scale=b)", "b/(pi*(b^2 + (u - a)^2))", "-oo, oo"),
    ("Logistic(location=0, scale=a)", "1/(4*a*cosh(u/(2*a))^2)", "-oo, oo"),
    ("Laplace(location=0, scale=a)", "exp(-abs(u)/a)/(2*a)", "-oo, oo"),
    ("Gumbel(location=0, scale=a)", "exp(-u/a - exp(-u/a))/a", "-oo, oo"),
    ("HalfNormal(scale=a)", "sqrt(2/pi)/a*exp(-u^2/(2*a^2))", "0, oo"),
    ("HalfCauchy(scale=a)", "2*a/(pi*(a^2 + u^2))", "0, oo"),
    ("ChiSquared(df=a)", "u^(a/2 - 1)*exp(-u/2)/(2^(a/2)*gamma(a/2))", "0, oo"),
    ("VonMises(mean=0, concentration=a)", "exp(a*cos(u))/(2*pi*besseli(0, a))", "-pi, pi"),
]


def assert_same_verdicts(text, other, names=None):
    model, changed = parse(text), parse(other)
    back = {read_expression(names[x.name], changed): x for x in model.parameters} if names else {}
    for first, second in zip(check(model, 3).identities, check(changed, 3).identities, strict=True):
        assert (first.verdict, first.undecided_when) == (second.verdict, sp.false)
        if first.holds_when is not None:
            assert_same_condition(second.holds_when.xreplace(back), first.holds_when, model)


@pytest.mark.parametrize("seed", range(20))
def test_renaming_changes_nothing(seed):
    text = random_model(seed)
    assert_same_verdicts(text, re.sub(r"\b[abpuv]\b", lambda name: RENAMED[name[0]], text), RENAMED)


@pytest.mark.parametrize("seed", range(20, 40))
def test_an_affine_scale_changes_nothing(seed):
    text = random_model(seed)
    law, _, scale = text.partition("; scale v = ")
    assert_same_verdicts(text, f"{law}; scale v = 5 + {('7/2', '(-3)')[seed % 2]}*({scale or 'u'})")


@pytest.mark.parametrize("scale", ["u", "exp(u)"])
@pytest.mark.parametrize(("family", "density", "support"), TYPED_OUT, ids=[row[0] for row in TYPED_OUT])
def test_a_family_is_its_density(family, density, support, scale):
    laws = (family, f"density({density}) on ({support})")
    assert_same_verdicts(*(f"parameter a > 0, b > 0; latent u ~ {law}; scale v = {scale}" for law in laws))
