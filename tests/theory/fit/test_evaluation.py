"""h and its derivatives on data, at boundary values and far in the tails, against mpmath."""

import numpy as np
import pytest
import sympy as sp
from scipy import stats

import hsym
from hsym.language.assignments import read_assignments
from hsym.language.reader import parse
from hsym.model.values import Column, Values
from hsym.numeric.tables import read_data
from hsym.theory.fit.marginal import Marginal
from hsym.theory.fit.pointwise import value_at
from hsym.theory.fit.rows import Layout
from hsym.theory.fit.surface import Surface
from hsym.theory.hlikelihood import HLikelihood
from tests.numeric.reference import CASES, compute_expected


@pytest.mark.parametrize("name", CASES)
def test_term_and_derivatives_match_mpmath(name):
    case = CASES[name]
    points = np.array(case.points, dtype=float)
    values = Values({"n": sp.Integer(len(points))}, {"y": Column(points[:, 2]), "t": Column(points[:, 3])})
    surface = Surface(HLikelihood(parse(case.text)), values)
    a, b = surface.parameters
    keys = [(), (a,), (b,), (a, a), (a, b), (b, a), (b, b)]
    for row, (point, expected) in enumerate(zip(points, compute_expected(name), strict=True)):
        actual = [column[row] for column in surface.laws[0].at(keys, point[:2], np.zeros(0))]
        assert actual == pytest.approx(expected, rel=case.tolerance, abs=case.tolerance), point


def test_positions_are_exact_for_three_indices_with_a_long_axis():
    model = parse("latent u[a, b, c] ~ Normal(mean=0, sd=1) for a in 1..p, b in 1..q, c in 1..r")
    values = Values({"p": sp.Integer(1), "q": sp.Integer(2), "r": sp.Integer(20_000)})
    (axis,) = HLikelihood(model).unobservables
    assert Layout([axis], values).positions(*axis).tolist() == list(range(40_000))


def test_hidden_markov_likelihood_matches_the_forward_recursion():
    model = parse(
        "parameter a in (0, 1), b in (0, 1), m > 0; latent z[1] ~ Bernoulli(p=1/2);"
        "latent z[t] ~ Bernoulli(p=if(z[t-1] == 1, a, b)) for t in 2..n;"
        "observed y[t] ~ Poisson(mean=if(z[t] == 1, m, 0)) for t in 1..n"
    )
    counts, forward = [0, 3, 0, 0, 2, 4, 0], np.full(2, 0.5)
    for count in counts:
        forward = (forward * stats.poisson.pmf(count, [0, 2])) @ [[0.75, 0.25], [0.2, 0.8]]
    values = read_data(model, {"y": counts}, read_assignments(model, "a=0.8, b=0.25, m=2"))
    assert value_at(model, values, "marginal") == pytest.approx(np.log(forward.sum()))


def test_occupancy_likelihood_matches_the_sum_over_states():
    model = parse(
        "parameter psi in (0, 1), b; known x[i, j]; latent z[i] ~ Bernoulli(p=psi) for i in 1..q;"
        "observed y[i, j] ~ Bernoulli(p=z[i]*expit(if(x[i, j] > 0, b, -b))) for i in 1..q, j in 1..m"
    )
    data = {"i": [1, 1, 2, 2], "j": [1, 2, 1, 2], "x": [1, -1, 1, 1], "y": [1, 0, 0, 0]}
    values, p = read_data(model, data, read_assignments(model, "psi=0.6, b=1")), 1 / (1 + np.exp(-1))
    assert value_at(model, values, "marginal") == pytest.approx(np.log(0.6 * p * p * (0.4 + 0.6 * (1 - p) ** 2)))


def test_a_transition_probability_that_is_linear_in_a_count_gives_no_moving_limit():
    model = parse(
        "parameter a in (0, 1), b in (0, 1); latent z[1] ~ Bernoulli(p=1/2);"
        "latent z[t] ~ Bernoulli(p=a*z[t-1] + b*(1 - z[t-1])) for t in 2..n;"
        "observed y[t] ~ Normal(mean=z[t], sd=1) for t in 1..n"
    )
    assert not Surface(HLikelihood(model), read_data(model, {"y": [0.1, 1.2, 0.4]})).has_corners


@np.errstate(all="ignore")
def test_marginal_gradient_is_right_where_the_data_rule_out_a_state():
    model = parse(
        "parameter a in (0, 1), b in (0, 1); latent z[1] ~ Bernoulli(p=1/2);"
        "latent z[t] ~ Bernoulli(p=a*z[t-1] + b*(1 - z[t-1])) for t in 2..n;"
        "observed y[t] ~ Poisson(mean=if(z[t] == 1, 2, 0)) for t in 1..n"
    )
    counts, theta = [0, 3, 0, 0, 2, 4, 0], np.array([0.8, 0.25])

    def compute_loglik(a, b):
        forward = np.full(2, 0.5)
        for count in counts:
            forward = (forward * stats.poisson.pmf(count, [0, 2])) @ [[1 - b, b], [1 - a, a]]
        return np.log(forward.sum())

    expected = [(compute_loglik(*(theta + step)) - compute_loglik(*(theta - step))) / 2e-6 for step in np.eye(2) * 1e-6]
    marginal = Marginal(Surface(HLikelihood(model), read_data(model, {"y": counts})))
    mode = marginal.climber(theta)
    assert marginal._accurate(mode)(marginal.surface, mode)[1] == pytest.approx(expected)


@pytest.mark.parametrize("condition", ["x[i] > 0.1", "x[i] - 0.1 > 0", "not x[i] <= 0.1"])
def test_datum_on_threshold_is_compared_as_decimal(condition):
    text = f"parameter b; known x[i]; observed y[i] ~ Poisson(mean=if({condition}, b, 1)) for i in 1..n"
    answer = hsym.derive(text, "h", data={"x": [0.1, 0.3], "y": [0, 0]}, at="b=5")
    assert answer.h.number == pytest.approx(-1 - 5)


def test_fit_of_indicator_of_latent_time():
    """Two of three times are below 2, so exp(-2r) = 1/3."""
    text = """parameter r > 0; latent z[j] ~ Exponential(rate=r) for j in 1..n
        observed d[j] ~ Bernoulli(p=if(z[j] < 2, 1, 0)) for j in 1..n"""
    (result,) = hsym.fit(text, {"d": [1, 0, 1]}).fits
    assert result.estimates["r"] == pytest.approx(np.log(3) / 2)
    assert np.isnan(result.prediction_errors["z"]).all()
    assert "not unique" not in " ".join(map(str, result.notes))


def test_fit_of_five_nested_conditions_over_let_names():
    """The unit cells weigh 1, 3, 2, a, 3 and 1, and one of four values is in the fourth, so a/(a + 10) = 1/4."""
    text = """parameter a > 0; let f[i] = if(y[i] > 1, 2, 1); let g[i] = if(y[i] > 2 and y[i] < 3, f[i], 3)
        observed y[i] ~ kernel(
            if(y[i] < 1, f[i], if(y[i] < 2, g[i], if(y[i] < 3, g[i], if(y[i] < 4, a, if(y[i] < 5, g[i], 1)))))
        ) on (0, 6) for i in 1..n"""
    answer = hsym.fit(text, {"y": [0.5, 1.5, 3.5, 5.5]})
    assert answer.estimates["a"] == pytest.approx(10 / 3)
    assert answer.loglik == pytest.approx(np.log(3 * 10 / 3) - 4 * np.log(40 / 3))
