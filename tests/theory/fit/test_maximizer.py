"""The search for the highest maximum, against grids, closed forms and SciPy's optimisers started at the truth."""

import math

import numpy as np
import pytest
from scipy import optimize, special, stats

import hsym
from hsym.numeric.optimise.functions import maximize_function

SAMPLE = "for i in 1..n"
META_ANALYSIS = f"""parameter m, t > 0; known v[i] > 0; latent u[i] ~ Normal(mean=m, variance=t) {SAMPLE}
    observed y[i] ~ Normal(mean=u[i], variance=v[i]) {SAMPLE}"""
RANDOM_SLOPES = """parameter b0, b1, s0 > 0, s1 > 0, -1 < r < 1, s > 0; known x[i,j]
    latent (a[i], b[i]) ~ MultivariateNormal(mean=[0, 0], covariance=[[s0^2, r*s0*s1], [r*s0*s1, s1^2]]
    ) for i in 1..q
    observed y[i,j] ~ Normal(mean=b0 + a[i] + (b1 + b[i])*x[i,j], sd=s) for i in 1..q, j in 1..m"""
NOISE = np.random.default_rng(1).normal(size=60)


def run_fit(text, method="ml", start=None, **columns):
    table = {name: np.asarray(column).tolist() for name, column in columns.items()}
    return hsym.fit(text, table, method, start=start).fits[0]


def get_notes(fit):
    return " ".join(map(str, fit.notes))


def maximize_reference(log_likelihood, *starts):
    options = {"xatol": 1e-7, "fatol": 1e-9, "maxfev": 3000}
    results = [
        optimize.minimize(lambda p: -log_likelihood(*p), x, method="Nelder-Mead", options=options) for x in starts
    ]
    return -min(result.fun for result in results)


def compute_regression_loglik(residuals):
    return stats.norm.logpdf(residuals, scale=np.sqrt(np.mean(residuals**2))).sum()


def compute_meta_profile(y, v, restricted=False):
    variances = np.r_[0, np.geomspace(1e-6, 1e4, 60_000)]
    weights = 1 / (v + variances[:, None])
    means = (weights * y).sum(axis=1, keepdims=True) / weights.sum(axis=1, keepdims=True)
    values = stats.norm.logpdf(y, means, weights**-0.5).sum(axis=1) - restricted * np.log(weights.sum(axis=1)) / 2
    return variances, values


@pytest.mark.parametrize(("unit", "origin"), [(1, 0), (1e-8, 0), (1e5, 1e10)])
@pytest.mark.parametrize(
    ("y", "v"),
    [
        ([28, -18.5, 10, -16.6, 11.6], [76, 90, 18, 118, 2]),
        ([0.1, 0.13, 0.06, 0.15, 2.6, -2.1, 1.9], [4e-4, 5e-4, 4e-4, 6e-4, 0.5, 0.6, 0.4]),
    ],
)
def test_fit_returns_higher_peak_in_variance_and_lists_lower(y, v, unit, origin):
    y, v = np.array(y), np.array(v)
    variances, values = compute_meta_profile(y, v)
    lower_peak = sorted(values[(values > np.r_[-np.inf, values[:-1]]) & (values > np.r_[values[1:], np.inf])])[-2]
    fit = run_fit(META_ANALYSIS, y=origin + unit * y, v=unit**2 * v)
    assert fit.estimates["t"] / unit**2 == pytest.approx(variances[values.argmax()], rel=1e-3)
    assert [other.loglik + len(y) * math.log(unit) for other in fit.other_maxima] == pytest.approx([lower_peak])
    assert fit.maximum == "local"
    assert "A lower local maximum" in get_notes(fit)


def test_lee_nelder_is_reml_when_mean_is_in_latent_law():
    y, v = np.array([28, -18.5, 10, -16.6, 11.6]), np.array([76, 90, 18, 118, 2])
    variances, values = compute_meta_profile(y, v, restricted=True)
    fit = run_fit(META_ANALYSIS, "lee-nelder", y=y, v=v)
    assert fit.estimates["t"] == pytest.approx(variances[values.argmax()], rel=1e-3)


@pytest.mark.parametrize(
    ("effect", "mean"),
    [("Normal(mean=m, sd=t)", "u[i]"), ("Normal(mean=0, sd=t)", "m + u[i]"), ("Normal(mean=0, sd=1)", "m + t*u[i]")],
)
def test_lee_nelder_gives_anova_estimates_in_every_parametrisation(effect, mean):
    y = NOISE[:18].reshape(6, 3) + 2 * NOISE[18:24, None]
    text = f"""parameter m, s > 0, t > 0; latent u[i] ~ {effect} for i in 1..q
        observed y[i,j] ~ Normal(mean={mean}, variance=s) for i in 1..q, j in 1..k"""
    within = y.var(axis=1, ddof=1).mean()
    expected = {"m": y.mean(), "s": within, "t": math.sqrt(y.mean(axis=1).var(ddof=1) - within / 3)}
    assert run_fit(text, "lee-nelder", y=y.ravel(), i=np.repeat(range(6), 3)).estimates == pytest.approx(expected)


@pytest.mark.parametrize("bound", ["m", "m > 0"])
def test_fit_finds_distant_cluster_of_cauchy_sample(bound):
    y, grid = np.array([-1, -0.5, 200, 200.5, 201]), np.linspace(0, 210, 210_001)
    fit = run_fit(f"parameter {bound}; observed y[i] ~ Cauchy(location=m, scale=1) {SAMPLE}", y=y)
    assert fit.estimates["m"] == pytest.approx(
        grid[stats.cauchy.logpdf(y[:, None], grid).sum(axis=0).argmax()], abs=1e-3
    )


@pytest.mark.parametrize(("unit", "origin"), [(1, 740), (1e-8, 0)])
def test_mixture_fit_is_independent_of_units(unit, origin):
    y = NOISE[:30] + np.repeat([0, 5, 12], [17, 8, 5])
    text = f"""parameter a, d > 0, s > 0, 0 < p < 1; latent z[i] ~ Bernoulli(p=p) {SAMPLE}
        observed y[i] ~ Normal(mean=a + d*z[i], sd=s) {SAMPLE}"""

    def log_likelihood(a, b, s, p):
        weights = special.expit([[p], [-p]])
        return np.log((weights * stats.norm.pdf(y, [[a], [b]], math.exp(s))).sum(axis=0)).sum()

    expected = maximize_reference(log_likelihood, [0, 8, 0, 0], [2, 12, 0, 1]) - len(y) * math.log(unit)
    assert run_fit(text, y=origin + unit * y).loglik == pytest.approx(expected, abs=1e-5)


X = np.linspace(0, 12, 25)


@pytest.mark.parametrize(
    ("parameters", "mean", "compute_mean", "truth", "x_unit", "x_origin"),
    [
        ("a, b, c", "a/(1 + exp((b - x[i])/c))", lambda a, b, c: a * special.expit((X - b) / c), [9, 5, 2], 1e7, 1.5e9),
        ("a, b", "a*x[i]/(b + x[i])", lambda a, b: a * X / (b + X), [9, 2], 1e-9, 0),
        ("a > 0, b", "a*exp(b*x[i])", lambda a, b: a * np.exp(b * X), [3, 0.15], 1, 1990),
        ("a, b", "a*exp(b*x[i])", lambda a, b: a * np.exp(b * X), [3, 0.15], 1, 1990),
        ("a, b, c > 0", "a*exp(-(x[i] - b)^2/c)", lambda a, b, c: a * np.exp(-((X - b) ** 2) / c), [5, 10, 1], 1, 400),
        ("a, b, 0 < c < 6", "a*sin(c*x[i]) + b*cos(c*x[i])", lambda a, b, c: a * np.sin(c * X + b), [3, 1, 2.3], 1, 0),
    ],
)
def test_nonlinear_regression_needs_no_start(parameters, mean, compute_mean, truth, x_unit, x_origin):
    y = compute_mean(*truth) + NOISE[:25] / 3
    text = f"parameter {parameters}, s > 0; known x[i]; observed y[i] ~ Normal(mean={mean}, sd=s) {SAMPLE}"
    expected = maximize_reference(lambda *p: compute_regression_loglik(y - compute_mean(*p)), truth)
    assert run_fit(text, y=y, x=x_origin + x_unit * X).loglik == pytest.approx(expected, abs=1e-5)


def test_change_point_is_best_gap_between_covariates():
    x = np.arange(1851, 1871)
    y = np.array([4, 5, 4, 1, 0, 4, 3, 4, 0, 6, 3, 3, 4, 2, 1, 0, 1, 1, 0, 0])
    values = {c: stats.poisson.logpmf(y, np.where(x < c, y[x < c].mean(), y[x >= c].mean())).sum() for c in x[1:-2]}
    text = f"parameter a > 0, b > 0, c; known x[i]; observed y[i] ~ Poisson(mean=if(x[i] < c, a, b)) {SAMPLE}"
    fit = run_fit(text, y=y, x=x)
    assert (fit.estimates["c"], fit.loglik) == pytest.approx((max(values, key=values.get) - 0.5, max(values.values())))


@pytest.mark.parametrize("size", [6, 7])
def test_laplace_sample_has_median_and_fisher_standard_errors(size):
    y = np.array([1.2, 3.4, 2.2, 5.1, 0.7, 2.9, 4.4])[:size]
    fit = run_fit(f"parameter m, s > 0; observed y[i] ~ Laplace(location=m, scale=s) {SAMPLE}", y=y)
    scale = abs(y - np.median(y)).mean()
    assert fit.estimates == pytest.approx({"m": np.median(y), "s": scale}, rel=1e-5)
    assert fit.standard_errors == pytest.approx(dict.fromkeys("ms", scale / math.sqrt(size)), rel=1e-5)
    assert ("not unique" in get_notes(fit)) == (size % 2 == 0)


@pytest.mark.parametrize(
    "text",
    [
        f"parameter a, b, c, s > 0; known x[i]; observed y[i] ~ Normal(mean=a*exp(b*x[i] + c), sd=s) {SAMPLE}",
        f"parameter a > 0, b > 0; known x[i]; observed y[i] ~ Normal(mean=x[i], variance=a^2 + b) {SAMPLE}",
        f"parameter a, b, s > 0; observed y[i] ~ Laplace(location=a + b, scale=s) {SAMPLE}",
    ],
)
def test_flat_ridge_is_no_maximum(text):
    fit = run_fit(text, x=X[:12], y=X[:12] + NOISE[:12])
    assert fit.maximum == "none"
    assert "flat along a ridge" in get_notes(fit)


def test_random_slopes_on_two_shared_times_have_no_maximum():
    """Two times give three covariances, which cannot determine four dispersion parameters."""
    y = NOISE[:30] * np.tile([0.6, 1], 15) + np.repeat(NOISE[30:45], 2)
    assert run_fit(RANDOM_SLOPES, y=y, x=np.tile([0, 1], 15), i=np.repeat(range(15), 2)).maximum == "none"


def test_perfect_fit_says_only_where_search_stopped():
    text = f"parameter a, b, s > 0; known x[i]; observed y[i] ~ Normal(mean=a + b*x[i], variance=s) {SAMPLE}"
    fit = run_fit(text, x=[1, 2, 3], y=[0.1, 0.2, 0.3])
    assert fit.maximum == "none"
    assert "did not converge. It stopped at" in get_notes(fit)


def test_concave_likelihood_has_global_maximum():
    text = f"parameter a, b; known x[i]; observed y[i] ~ Bernoulli(p=expit(a + b*x[i])) {SAMPLE}"
    assert run_fit(text, x=X, y=1 * (X + 4 * NOISE[:25] > 6)).maximum == "global"


def test_binomial_size_is_whole_number():
    y, sizes = np.array([16, 18, 22, 25, 27]), np.arange(27, 1000)
    expected = sizes[stats.binom.logpmf(y[:, None], sizes, y.mean() / sizes).sum(axis=0).argmax()]
    fit = run_fit(f"parameter N, 0 < p < 1; observed y[i] ~ Binomial(n=N, p=p) {SAMPLE}", y=y)
    assert fit.estimates == pytest.approx({"N": expected, "p": y.mean() / expected})


@pytest.mark.parametrize("sign", [1, -1])
def test_start_selects_among_equal_maxima(sign):
    text = f"parameter a; observed y[i] ~ Normal(mean=a^2, sd=1) {SAMPLE}"
    fit = run_fit(text, start=f"a={sign}", y=[3, 4, 5])
    assert fit.estimates["a"] == pytest.approx(2 * sign)
    assert [other.estimates["a"] for other in fit.other_maxima] == pytest.approx([-2 * sign])


def test_start_for_held_parameter_is_refused():
    with pytest.raises(hsym.InputError, match="--start: s is not a parameter that this fit estimates"):
        hsym.fit(f"observed y[i] ~ Normal(mean=a, sd=s) {SAMPLE}", {"y": [1, 2]}, at="s=1", start="s=2")


def test_json_labels_each_unobservable():
    text = """latent u[i] ~ Normal(mean=0, sd=9) for i in 1..q
        observed y[i,j] ~ Normal(mean=a + u[i], sd=1) for i in 1..q, j in 1..m"""
    record = hsym.fit(text, {"i": ["York", "York", "Leeds", "Leeds"], "y": [9, 10, 1, 2]}).to_dict()
    assert record["labels"] == {"u": ["Leeds", "York"]}
    assert record["latents"]["u"] == pytest.approx(np.array([-4, 4]) * 162 / 163)


@pytest.mark.parametrize(("unit", "origin"), [(1, 0), (1e-8, 0), (1e3, 1e9)])
def test_maximize_function_is_independent_of_units(unit, origin):
    y = origin + unit * NOISE[:10]
    result = maximize_function(
        lambda p: -(((y - p[0]) / p[1]) ** 2).sum() / 2 - 10 * np.log(p[1]), [-np.inf, 0], [np.inf] * 2, [[y[0], unit]]
    )
    assert (result.point - [y.mean(), y.std()]) / unit == pytest.approx([0, 0], abs=1e-5)
    assert result.covariance[0, 0] == pytest.approx(y.var() / 10, rel=1e-2, abs=0)


def test_threshold_weibull_gives_interior_maximum_despite_unbounded_likelihood():
    y = 3 + 2 * np.random.default_rng(4).weibull(3, 25)
    text = f"""parameter c, k > 0, s > 0
        observed y[i] ~ density(k/s*((y[i] - c)/s)^(k - 1)*exp(-((y[i] - c)/s)^k)) on (c, oo) {SAMPLE}"""
    expected = maximize_reference(lambda c, k, s: stats.weibull_min.logpdf(y, k, c, s).sum(), [2.9, 3, 2])
    fit = run_fit(text, y=y)
    assert (fit.maximum, fit.loglik) == ("local", pytest.approx(expected))


def test_supremum_along_one_path_to_a_corner_is_no_estimate():
    """The supremum is at shape 0 with a fixed rate, so the shape and the mean vanish together."""
    text = f"parameter m > 0, k > 0; observed y[i] ~ Gamma(shape=k, mean=m) on (0.26, oo) {SAMPLE}"
    fit = run_fit(text, y=[0.75, 0.52, 11.6, 1.1, 0.9, 0.81])
    assert fit.maximum == "none"
    assert "moving towards m → 0 and k → 0" in get_notes(fit)


def test_random_slopes_without_group_variation_reduce_to_least_squares():
    """Rounding near a correlation of 1 must not pass for a higher value."""
    y, x = np.random.default_rng(3).normal(size=32), np.tile(np.arange(4) - 1.5, 8)
    fit = run_fit(RANDOM_SLOPES, y=y, x=x, i=np.repeat(range(8), 4))
    expected = compute_regression_loglik(y - np.polyval(np.polyfit(x, y, 1), x))
    assert (fit.maximum, fit.loglik) == ("boundary", pytest.approx(expected))
