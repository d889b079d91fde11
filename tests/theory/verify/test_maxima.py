"""The numeric check sees other modes and maxima, in any units. Expected values come from NumPy and SciPy here."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, special, stats

from hsym.api.verbs import prepare
from hsym.language.prose import say
from hsym.numeric.likelihood import Likelihood
from hsym.report.compose import compose
from hsym.report.document import Heading
from hsym.report.study import Study
from hsym.report.worksheet import Worksheet
from hsym.theory.derive import derive
from hsym.theory.fit.answer import Fit, Maximum, MethodFit
from hsym.theory.results import Result, Status, Step
from hsym.theory.verify import verify

META = """parameter mu, t > 0; known s[i] > 0; latent u[i] ~ Normal(mean=0, variance=t) for i in 1..n
observed y[i] ~ Normal(mean=mu + u[i], variance=s[i]) for i in 1..n"""
TWO_PEAKS = [0.1, 0.13, 0.06, 0.15, 2.6, -2.1, 1.9], [0.0004, 0.0005, 0.0004, 0.0006, 0.5, 0.6, 0.4]
LOW_BOUNDARY = [28, -18.5, 10, -16.6, 11.6], [76, 90, 18, 118, 2]
HIGH_BOUNDARY = [28, 8, -3, 7, -1, 1, 18, 12], [225, 100, 256, 121, 81, 121, 100, 324]


def get_outcomes(answer):
    return {str(check.claim).removeprefix("ml: "): check.agrees for check in verify(answer)}


def plant_meta_fit(y, s, t_bounds, unit):
    """Return the fit at the maximum of the profile within `t_bounds`, or at t = 0 if that is None."""
    y, s = np.array(y) * unit, np.array(s) * unit**2

    def compute_profile(t):
        mu = np.average(y, weights=1 / (s + t))
        return mu, stats.norm.logpdf(y, mu, np.sqrt(s + t)).sum()

    t = 0.0
    if t_bounds:
        options = {"bounds": t_bounds, "options": {"xatol": 1e-12}}
        t = unit**2 * optimize.minimize_scalar(lambda x: -compute_profile(x * unit**2)[1], **options).x
    mu, loglik = compute_profile(t)
    fit = MethodFit("ml", Maximum.LOCAL, estimates={"mu": mu, "t": t}, loglik=loglik)
    if not t_bounds:
        errors = {"mu": (1 / s).sum() ** -0.5, "t": np.nan}
        fit = replace(fit, maximum=Maximum.BOUNDARY, on_boundary=("t",), standard_errors=errors)
    return Fit(*prepare(META, data={"y": y, "s": s}), (fit,))


@pytest.mark.parametrize("unit", [1e-5, 1, 1e6])
@pytest.mark.parametrize(
    ("data", "t_bounds", "is_highest"),
    [
        (TWO_PEAKS, (1e-5, 1e-2), True),
        (TWO_PEAKS, (0.4, 5), False),
        (LOW_BOUNDARY, None, False),
        (HIGH_BOUNDARY, None, True),
    ],
)
def test_lower_maximum_is_refuted_in_any_units(data, t_bounds, is_highest, unit):
    outcomes = get_outcomes(plant_meta_fit(*data, t_bounds, unit))
    assert outcomes.pop("no other maximum is higher") is is_highest
    assert set(outcomes.values()) == {True}


def test_wrong_standard_error_is_refuted():
    answer = plant_meta_fit(*HIGH_BOUNDARY, None, 1)
    wrong = replace(answer.fits[0], standard_errors={"mu": 1.05 * answer.standard_errors["mu"]})
    assert get_outcomes(replace(answer, fits=(wrong,)))["the standard errors"] is False


def test_fit_of_thousands_of_observations_is_checked():
    random = np.random.default_rng(0)
    s = random.uniform(0.5, 2, 3000)
    assert set(get_outcomes(plant_meta_fit(random.normal(1, np.sqrt(s + 1)), s, (0.1, 5), 1)).values()) == {True}


@pytest.mark.parametrize("unit", [1e-4, 1, 1e5])
def test_reference_marginal_covers_both_modes(unit):
    text = """parameter s > 0; known c > 0; latent u[i] ~ Normal(mean=2*c, sd=s) for i in 1..q
    observed y[i] ~ Normal(mean=(u[i]/c)^2/20, sd=1) for i in 1..q"""
    y, u = np.array([9, 14.2, 16.5]), np.linspace(-30, 30, 6001)[:, None]
    expected = special.logsumexp(stats.norm.logpdf(u, 2, 16) + stats.norm.logpdf(y, u**2 / 20), axis=0, b=0.01).sum()
    likelihood = Likelihood(*prepare(text, at={"c": unit}, data={"y": y}))
    with np.errstate(all="ignore"):
        assert likelihood.marginal(np.array([16 * unit, *[np.nan] * 3])) == pytest.approx(expected, abs=1e-6)


def test_reference_marginal_of_a_chain_matches_the_forward_recursion():
    text = """parameter r; latent u[1] ~ Normal(mean=0, sd=1); latent u[t] ~ Normal(mean=r*u[t-1], sd=1) for t in 2..n
    observed y[t] ~ Poisson(mean=exp(u[t])) for t in 1..n"""
    y, u = [0, 3, 1, 7, 2, 0, 1, 4], np.linspace(-10, 10, 401)
    forward = stats.norm.pdf(u) * stats.poisson.pmf(y[0], np.exp(u)) * 0.05
    for count in y[1:]:
        forward = stats.norm.pdf(u[:, None], 0.6 * u) @ forward * stats.poisson.pmf(count, np.exp(u)) * 0.05
    with np.errstate(all="ignore"):
        actual = Likelihood(*prepare(text, data={"y": y})).marginal(np.array([0.6, *[0.0] * 8]))
    assert actual == pytest.approx(np.log(forward.sum()), abs=1e-6)


@pytest.mark.parametrize(("bounds", "expected"), [((-1, 1), False), ((9, 11), True)])
def test_lower_mode_is_refuted(bounds, expected):
    text = "parameter mu; latent u ~ Cauchy(location=mu, scale=1); observed y ~ Cauchy(location=u, scale=1/2)"
    model, values = prepare(text, at="mu=0,y=10")
    mode = optimize.minimize_scalar(lambda u: np.log((1 + u**2) * (1 + 4 * (10 - u) ** 2)), bounds=bounds).x
    answer = derive(model, ["mode"], values)
    planted = replace(answer, quantities={"mode": replace(answer.mode, number={"u": mode})})
    assert get_outcomes(planted)["the mode, its value"] is expected


def test_planted_sentences_and_numbers_are_refuted():
    model, values = prepare(META, at="mu=1,t=2", data={"y": [1, 2, 5], "s": [1, 2, 1]})
    answer = derive(model, ["information", "gap", "marginal"], values)
    assert set(get_outcomes(answer).values()) == {True}
    planted = {
        "information": replace(answer.information, steps=(Step(say("It is not positive definite.")),)),
        "gap": replace(answer.gap, steps=(Step(say("The gap is free of the parameters, so the scale is canonical.")),)),
        "marginal": replace(answer.marginal, number=answer.marginal.number + 0.01),
        "aphl": Result(status=Status.DOES_NOT_EXIST),
    }
    checks = verify(replace(answer, quantities=planted))
    assert [check.quantity for check in checks if check.agrees is False] == list(planted)


def test_report_marks_a_disagreement_under_its_quantity():
    study = Study(*prepare("observed y[i] ~ Poisson(mean=m) for i in 1..n"))
    quantities = study.derivation.quantities
    quantities["h"] = replace(quantities["h"], value=quantities["h"].value + 1)
    blocks = compose(study).blocks
    index = blocks.index(Heading(say("The h-loglikelihood"), 2))
    assert str(blocks[index + 1].text).startswith("The numeric check DISAGREES with: h")


def test_worksheet_mean_accepts_an_indexed_value():
    model = prepare(META)[0]
    mu, t, s, u, y = (model.symbols[name] for name in ("mu", "t", "s", "u", "y"))
    sheet = Worksheet(model)
    look = sheet.mean(t.func("mse"), (t * (y - mu) / (t + s) - u) ** 2)
    assert (sheet.meaning(look) - t * s / (t + s)).simplify() == 0
