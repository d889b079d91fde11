"""Meng's (2009, section 7.5) 3-in-1. A prior flat on the locations and the log scale is the right-invariant one."""

import pytest
import sympy as sp

import hsym
from hsym.language.reader import read_expression
from hsym.theory.results import Status
from tests.theory.predictive.answers import bundled, sample_of

THREE = ("h", "posterior", "pivotal")


@pytest.mark.parametrize(
    ("name", "scale"),
    [
        ("exponential_future", ["log(lambda)"]),
        ("normal_future", ["mu", "log(sigma2)"]),
        ("normal_known_variance_future", ["mu"]),
        ("gamma_future", ["log(theta)"]),
        ("rayleigh_future", ["log(sigma)"]),
        ("pareto_future", ["log(alpha)"]),
    ],
)
def test_the_scale_is_found(name, scale):
    model = hsym.example(name)
    assert list(hsym.predict(model, THREE).three_in_one) == [read_expression(text, model) for text in scale]


def test_the_declared_scale_is_not_taken_for_it():
    answer = hsym.predict(hsym.example("exponential_future"), THREE)
    assert answer.coinciding == (("h", "posterior"),)


def test_on_that_scale_each_law_is_mengs_pareto():
    model = hsym.example("exponential_future").rescale("eta = log(lambda)")
    answer, n = hsym.predict(model, THREE), model.symbols["n"]
    for method in answer.methods.values():
        assert sp.simplify(method.pivot_density - (1 + answer.pivot.symbol / n) ** -(n + 1)) == 0


@pytest.mark.parametrize("scale", ["", "eta = log(mu)"])
def test_inverse_gaussian_h_distribution_is_improper(scale):
    """The estimate grows like u/(n + 1), so the profile falls as u^(-3/2), and the information factor is u^(3/2)
    on the mean and u^(1/2) on its log. Neither product is integrable."""
    answer = hsym.predict(hsym.example("inverse_gaussian_future"), "h", scale=scale)
    assert answer.methods["h"].status is Status.DOES_NOT_EXIST
    assert "improper" in repr(answer)


def test_inverse_gaussian_has_no_three_in_one():
    answer = bundled("inverse_gaussian_future", *THREE, at="k=8")
    mu = answer.model.symbols["mu"]
    improper = {trial.scale: trial.h is Status.DOES_NOT_EXIST for trial in answer.trials}
    assert improper == {(mu,): True, (sp.log(mu),): True, (1 / mu,): False}
    assert answer.three_in_one is None


def test_a_count_has_none():
    answer = hsym.predict(sample_of("parameter m > 0", "Poisson(mean=m)"), THREE)
    assert answer.methods["pivotal"].status is Status.NOT_APPLICABLE
    assert answer.three_in_one is None
