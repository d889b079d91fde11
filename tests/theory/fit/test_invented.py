"""Fits of simulated data, against formulas and against likelihoods that are written out here."""

import math
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from scipy import integrate, optimize, special, stats

from hsym.errors import InputError
from hsym.language.assignments import read_assignments
from hsym.language.reader import parse
from hsym.numeric.tables import read_data
from hsym.theory.fit import METHODS, fit
from hsym.theory.verify import verify

RANDOM = np.random.default_rng(7)
SIZES = RANDOM.integers(2, 8, 14)
GROUP = np.repeat(np.arange(14), SIZES)
X, NOISE = RANDOM.normal(size=(2, len(GROUP)))
A, B = RANDOM.normal(size=(2, 14))[:, GROUP]
WITHIN = NOISE - (np.bincount(GROUP, NOISE) / SIZES)[GROUP]
COUNTS = RANDOM.poisson(np.exp(1.5 + 0.7 * A + (0.3 + 0.5 * B) * X))
ROWS = {"i": GROUP, "j": np.concatenate([np.arange(size) for size in SIZES]), "x": X}

GROUPS, EACH, SAMPLE = "for i in 1..q", "for i in 1..q, j in 1..m[i]", "for i in 1..n"
INTERCEPTS = f"known x[i,j]; latent u[i] ~ Normal(mean=0, variance=t) {GROUPS}"
LINEAR = (
    f"parameter a, b, s > 0, t > 0; {INTERCEPTS}; observed y[i,j] ~ Normal(mean=a + b*x[i,j] + u[i], variance=s) {EACH}"
)
POISSON = f"parameter a, b, t > 0; {INTERCEPTS}; observed y[i,j] ~ Poisson(mean=exp(a + b*x[i,j] + u[i])) {EACH}"
SLOPES = f"""parameter a, b, s > 0, t > 0, -1 < r < 1; known x[i,j]
latent (u[i], w[i]) ~ MultivariateNormal(mean=[0, 0], covariance=[[s^2, r*s*t], [r*s*t, t^2]]) {GROUPS}
observed y[i,j] ~ Poisson(mean=exp(a + u[i] + (b + w[i])*x[i,j])) {EACH}"""
LOGISTIC = f"parameter a, b; known x[i]; observed y[i] ~ Bernoulli(p=expit(a + b*x[i])) {SAMPLE}"


def answer_of(text, methods, at=None, **columns):
    model = parse(text)
    table = {name: np.asarray(column).tolist() for name, column in columns.items()}
    return fit(model, methods, read_data(model, table, read_assignments(model, at)))


def fitted(text, method="ml", **columns):
    return answer_of(text, [method], **columns).fits[0]


def assert_maximises(found, log_likelihood):
    """The value, a Newton step of almost nothing, and the standard errors, all by differences."""
    top, errors = (np.array(list(each.values())) for each in (found.estimates, found.standard_errors))
    steps = np.diag(errors / 1000)

    def slope(f, x):
        return np.array([(f(x + step) - f(x - step)) / (2 * step.sum()) for step in steps])

    def height(x):
        return log_likelihood(*x)

    covariance = np.linalg.inv(-slope(lambda x: slope(height, x), top))
    assert found.loglik == pytest.approx(height(top), abs=1e-7)
    assert covariance @ slope(height, top) / errors == pytest.approx(0, abs=2e-5)
    assert np.sqrt(covariance.diagonal()) == pytest.approx(errors, rel=1e-3)


def over_groups(log_prior, log_given, grid):
    """The log of one integral for each group, by Simpson's rule on a fine grid."""
    heights = log_prior + np.add.reduceat(log_given, np.cumsum(SIZES) - SIZES)
    return np.log(integrate.simpson(np.exp(heights), x=grid)).sum()


def test_an_unbalanced_linear_model_by_ml_and_by_restricted_ml():
    y, design = 3 + X + A + NOISE, np.c_[np.ones(len(X)), X]
    ml, restricted = answer_of(LINEAR, ["ml", "lee-nelder"], y=y, **ROWS).fits

    def covariance(s, t):
        return s * np.eye(len(y)) + t * (GROUP[:, None] == GROUP)

    def restricted_depth(variances):
        precision = np.linalg.inv(covariance(*variances))
        information = design.T @ precision @ design
        residuals = y - design @ np.linalg.solve(information, design.T @ precision @ y)
        return residuals @ precision @ residuals + np.linalg.slogdet(information)[1] - np.linalg.slogdet(precision)[1]

    assert_maximises(ml, lambda a, b, s, t: stats.multivariate_normal(a + b * X, covariance(s, t)).logpdf(y))
    wanted = optimize.minimize(restricted_depth, [1, 1], method="Nelder-Mead", tol=1e-9).x
    assert [restricted.estimates["s"], restricted.estimates["t"]] == pytest.approx(wanted, rel=1e-6)


@pytest.mark.parametrize(("unit", "origin", "x_unit", "x_origin"), [(1e7, 1e9, 1e-6, 0), (1e-7, 0, 1, 1e6)])
def test_units_of_measurement_do_not_matter(unit, origin, x_unit, x_origin):
    y = X + A + NOISE
    _, b, s, t = fitted(LINEAR, y=y, **ROWS).estimates.values()
    _, *moved = fitted(LINEAR, y=origin + unit * y, **{**ROWS, "x": x_origin + x_unit * X}).estimates.values()
    assert moved == pytest.approx([b * unit / x_unit, s * unit**2, t * unit**2], rel=1e-7, abs=0)


def test_gamma_data_with_inverse_gamma_effects():
    y, grid = np.exp(X / 2 + A / 2 + NOISE / 2), np.linspace(-6, 8, 701)
    text = f"""parameter c > 0, k > 0, b; known x[i,j]; latent u[i] ~ InverseGamma(shape=c + 1, scale=c) {GROUPS}
        observed y[i,j] ~ Gamma(shape=k, mean=exp(b*x[i,j])*u[i]) {EACH}"""

    def log_likelihood(c, k, b):
        given = stats.gamma.logpdf(y[:, None], k, scale=np.exp(b * X[:, None] + grid) / k)
        return over_groups(stats.invgamma.logpdf(np.exp(grid), c + 1, scale=c) + grid, given, grid)

    assert_maximises(fitted(text, y=y, **ROWS), log_likelihood)


def test_censored_weibull_times_with_a_log_normal_frailty():
    times, grid = np.exp(A + NOISE / 2), np.linspace(-8, 8, 801)
    seen, times = times < 2, np.minimum(times, 2)
    text = f"""parameter k > 0, t > 0; known c; latent u[i] ~ Normal(mean=0, sd=t) {GROUPS}
        observed y[i,j] ~ Weibull(shape=k, scale=exp(u[i])) censored above c with event d[i,j] {EACH}"""

    def log_likelihood(k, t):
        law = stats.weibull_min(k, scale=np.exp(grid))
        given = np.where(seen[:, None], law.logpdf(times[:, None]), law.logsf(times[:, None]))
        return over_groups(stats.norm.logpdf(grid, scale=t), given, grid)

    assert_maximises(fitted(text, at="c=2", y=times, d=1 * seen, **ROWS), log_likelihood)


def test_effects_whose_law_has_a_corner():
    y, grid = 2 * A + NOISE, np.linspace(-12, 12, 2401)
    text = f"""parameter a, s > 0, t > 0; latent u[i] ~ Laplace(location=0, scale=t) {GROUPS}
        observed y[i,j] ~ Normal(mean=a + u[i], sd=s) {EACH}"""

    def log_likelihood(a, s, t):
        return over_groups(stats.laplace.logpdf(grid, scale=t), stats.norm.logpdf(y[:, None], a + grid, s), grid)

    assert_maximises(fitted(text, y=y, **ROWS), log_likelihood)


def test_effects_whose_support_moves_with_the_parameter():
    text = f"latent u[i] ~ Uniform(low=0, high=c) {GROUPS}; observed y[i,j] ~ Poisson(mean=sqrt(u[i])) {EACH}"
    share = np.linspace(0, 1, 2001)

    def log_likelihood(c):
        return over_groups(np.log(2 * share + 1e-300), stats.poisson.logpmf(COUNTS[:, None], c**0.5 * share), share)

    assert_maximises(fitted(text, y=COUNTS, **ROWS), log_likelihood)


def test_nested_effects():
    grid, step = np.linspace(-5, 5, 161, retstep=True)
    text = f"""parameter a, s > 0, t > 0; latent u[i] ~ Normal(mean=0, sd=s) {GROUPS}
        latent w[i,j] ~ Normal(mean=a + u[i], sd=t) {EACH}; observed y[i,j] ~ Poisson(mean=exp(w[i,j])) {EACH}"""

    def log_likelihood(a, s, t):
        given = stats.poisson.pmf(COUNTS[:, None], np.exp(grid)) @ stats.norm.pdf(grid[:, None], a + grid, t) * step
        return over_groups(stats.norm.logpdf(grid, scale=s), np.log(given + 1e-300), grid)

    assert_maximises(fitted(text, y=COUNTS, **ROWS), log_likelihood)


def filtered(start, move, seen):
    """The log-likelihood of a hidden chain on fixed states, by the forward recursion."""
    total = 0
    for chances in seen:
        total += math.log(start @ chances)
        start = (start * chances / (start @ chances)) @ move
    return total


def test_counts_on_a_hidden_autoregression():
    text = """parameter a, -1 < r < 1, s > 0; latent u[1] ~ Normal(mean=0, sd=1)
        latent u[t] ~ Normal(mean=r*u[t-1], sd=s) for t in 2..n
        observed y[t] ~ Poisson(mean=exp(a + u[t])) for t in 1..n"""
    u, step = np.linspace(-7, 7, 141, retstep=True)

    def log_likelihood(a, r, s):
        seen = stats.poisson.pmf(COUNTS[:20, None], np.exp(a + u))
        return filtered(step * stats.norm.pdf(u), step * stats.norm.pdf(u, r * u[:, None], s), seen)

    assert_maximises(fitted(text, y=COUNTS[:20]), log_likelihood)


@pytest.mark.slow
def test_a_hidden_markov_chain():
    text = """parameter 0 < p < 1, 0 < r < 1, a > 0, b > 0; latent z[1] ~ Bernoulli(p=1/2)
        latent z[t] ~ Bernoulli(p=p*(1 - z[t-1]) + r*z[t-1]) for t in 2..n
        observed y[t] ~ Poisson(mean=a + b*z[t]) for t in 1..n"""

    def log_likelihood(p, r, a, b):
        seen = stats.poisson.pmf(COUNTS[:, None], [a, a + b])
        return filtered(np.full(2, 0.5), np.array([[1 - p, p], [1 - r, r]]), seen)

    assert_maximises(fitted(text, y=COUNTS), log_likelihood)


@pytest.mark.parametrize(
    ("law", "given"),
    [
        ("Poisson(mean=30*a*z[i])", lambda y, a: stats.poisson.pmf(y, 30 * a)),
        ("Binomial(n=9, p=a*z[i])", lambda y, a: stats.binom.pmf(y, 9, a)),
    ],
)
def test_a_label_that_switches_the_mean_off(law, given):
    """At z = 0 the density of y = 0 is 1, though its formula holds 0*log(0)."""
    y = np.array([0, 3, 0, 5, 2, 0, 0, 4, 1, 6])
    text = f"parameter 0 < p < 1, 0 < a < 1; latent z[i] ~ Bernoulli(p=p) {SAMPLE}; observed y[i] ~ {law} {SAMPLE}"
    assert_maximises(fitted(text, y=y), lambda p, a: np.log((1 - p) * (y == 0) + p * given(y, a)).sum())


def test_a_mixture_with_its_labels_summed_out():
    y = NOISE + 4 * (X > 0.3)
    text = f"""parameter a, b > 0, p in (0, 1); latent z[i] ~ Bernoulli(p=p) {SAMPLE}
        observed y[i] ~ Normal(mean=a + b*z[i], sd=1) {SAMPLE}"""
    assert_maximises(
        fitted(text, y=y), lambda a, b, p: np.log((1 - p) * stats.norm.pdf(y, a) + p * stats.norm.pdf(y, a + b)).sum()
    )


def test_logistic_regression():
    y = X + NOISE > 0
    found = fitted(LOGISTIC, x=1e5 * X, y=1 * y)
    assert_maximises(found, lambda a, b: stats.bernoulli.logpmf(y, special.expit(a + 1e5 * b * X)).sum())


FLAT = 3 + (WITHIN > 0)
GAMMA = (
    f"latent u[i] ~ Gamma(shape=k, rate=k) {GROUPS}; observed y[i,j] ~ Poisson(mean=c*u[i]) {EACH};"
    "scale v[i] = log(u[i])"
)
CENTRED = f"latent u[i] ~ Normal(mean=a, sd=t) {GROUPS}; observed y[i,j] ~ Normal(mean=u[i], sd=s) {EACH}"
ODD = X[: len(X) - 1 + len(X) % 2]


@pytest.mark.parametrize("method", ["ml", "laplace", "laplace2", "lee-nelder"])
@pytest.mark.parametrize(
    ("text", "y", "wanted"),
    [
        (CENTRED, 100 + WITHIN, {"a": 100, "t": 0, "s": WITHIN.std()}),
        (GAMMA, FLAT, {"k": math.inf, "c": FLAT.mean()}),
        (POISSON.replace(" + b*x[i,j]", "").replace("a, b,", "a,"), FLAT, {"a": math.log(FLAT.mean()), "t": 0}),
    ],
)
def test_groups_that_do_not_differ_put_the_spread_on_its_boundary(text, y, wanted, method):
    found = fitted(text, method, y=y, **ROWS)
    if method == "lee-nelder" and text == CENTRED:
        wanted = {**wanted, "s": WITHIN.std(ddof=1)}
    assert (found.maximum, found.estimates) == ("boundary", pytest.approx(wanted, rel=1e-6))
    assert math.isnan(found.standard_errors[found.on_boundary[0]])


@pytest.mark.parametrize(
    ("law", "y", "wanted"),
    [
        ("Uniform(low=a, high=b)", X, [X.min(), X.max()]),
        ("Uniform(low=a - b, high=a + b)", X, [(X.min() + X.max()) / 2, np.ptp(X) / 2]),
        ("Pareto(shape=a, minimum=b)", np.exp(X), [1 / (X - X.min()).mean(), np.exp(X.min())]),
        ("Laplace(location=a, scale=b)", ODD, [np.median(ODD), abs(ODD - np.median(ODD)).mean()]),
        ("Poisson(mean=a)", 0 * X, [0]),
    ],
)
def test_maxima_that_are_not_stationary(law, y, wanted):
    assert list(fitted(f"observed y[i] ~ {law} {SAMPLE}", y=y).estimates.values()) == pytest.approx(wanted, abs=1e-6)


CHAIN = """latent u[1] ~ Normal(mean=0, sd=1); latent u[t] ~ Normal(mean=r*u[t-1], sd=1) for t in 2..n
    observed y[t] ~ Poisson(mean=exp(u[t])) for t in 1..n"""


@pytest.mark.parametrize(
    ("text", "y", "why"),
    [
        (LOGISTIC, 1 * (X > 0), "did not converge"),
        (f"parameter a, b; known x[i]; observed y[i] ~ Normal(mean=a*b*x[i], sd=1) {SAMPLE}", X, "ridge in a, b"),
        (f"parameter a, b; known x[i]; observed y[i] ~ Poisson(mean=exp(a + 2*b)) {SAMPLE}", FLAT, "ridge in a, b"),
        (
            f"latent u[i] ~ Normal(mean=0, variance=t) {SAMPLE};observed y[i] ~ Normal(mean=u[i], variance=s) {SAMPLE}",
            X,
            "ridge in t, s",
        ),
        (
            f"parameter a, b; known x[i]; observed y[i] ~ Poisson(mean=exp(a + b*x[i])) {SAMPLE}",
            0 * X,
            "did not converge",
        ),
    ],
)
def test_a_failure_never_passes_for_an_estimate(text, y, why):
    answer = answer_of(text, ["ml"], x=X, y=y)
    assert answer.undecided
    assert not answer.estimates
    assert why in str(answer.fits[0].notes[0])


def test_an_integral_that_is_out_of_reach_is_not_approximated():
    text = """latent u[i] ~ Normal(mean=0, sd=s) for i in 1..8; latent w[j] ~ Normal(mean=0, sd=1) for j in 1..8
        observed y[i,j] ~ Poisson(mean=exp(u[i] + w[j])) for i in 1..8, j in 1..8"""
    i, j = np.indices((8, 8)).reshape(2, -1)
    ml, laplace = answer_of(text, ["ml", "laplace"], i=i, j=j, y=i + j % 3).fits
    assert (ml.found, laplace.found) == (False, True)
    assert "cannot be taken accurately" in str(ml.notes[0])


@pytest.mark.parametrize(
    ("text", "methods", "message"),
    [
        (f"observed y[i] ~ Poisson(mean=a) {SAMPLE}", ["laplce"], "Did you mean laplace"),
        (f"known c; observed y[i] ~ Poisson(mean=a*c) {SAMPLE}", ["ml"], "needs values for c"),
    ],
)
def test_bad_requests(text, methods, message):
    with pytest.raises(InputError, match=message):
        answer_of(text, methods, y=FLAT)


@pytest.mark.parametrize("method", METHODS)
def test_the_numeric_check_passes_a_fit_and_catches_a_wrong_one(method):
    answer = answer_of(POISSON, [method], y=COUNTS, **ROWS)
    (found,) = answer.fits
    wrong = replace(found, estimates={**found.estimates, "t": 1.1 * found.estimates["t"]})
    assert {check.agrees for check in verify(answer)} == {True}
    assert [check.agrees for check in verify(replace(answer, fits=(wrong,)))][:2] == [False, False]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "method", "call", "spread"),
    [
        (POISSON, "ml", "(1 | i), nAGQ = 25", "c(v[1, 1])"),
        (POISSON, "laplace", "(1 | i)", "c(v[1, 1])"),
        (SLOPES, "laplace", "(x | i)", "c(sqrt(diag(v)), cov2cor(v)[1, 2])"),
    ],
)
def test_against_lme4(text, method, call, spread, tmp_path):
    np.savetxt(tmp_path / "table.csv", np.c_[GROUP, X, COUNTS], delimiter=",", header="i,x,y", comments="")
    script = f"""control <- lme4::glmerControl("bobyqa", tolPwrss = 1e-13)
        fit <- lme4::glmer(y ~ x + {call}, data = read.csv("table.csv"), family = poisson, control = control)
        v <- lme4::VarCorr(fit)$i; cat(lme4::fixef(fit), {spread})"""
    (tmp_path / "fit.R").write_text(script)
    done = subprocess.run(["Rscript", "fit.R"], cwd=tmp_path, capture_output=True, text=True, check=True, timeout=120)
    estimates = list(fitted(text, method, y=COUNTS, **ROWS).estimates.values())
    assert estimates == pytest.approx(list(map(float, done.stdout.split())), abs=1e-5)


def test_the_numeric_check_passes_a_fit_in_large_units():
    answer = answer_of(
        LINEAR, ["laplace2"], y=(1000 * (A + NOISE))[GROUP < 4], **{k: v[GROUP < 4] for k, v in ROWS.items()}
    )
    assert {check.agrees for check in verify(answer)} == {True}
