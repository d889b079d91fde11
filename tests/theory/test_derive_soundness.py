"""No `if` leaves its sum, no condition is lost, and no sentence or label claims more than was shown.

Expected values are computed here with NumPy and SciPy, or worked by hand.
"""

import itertools
import math

import numpy as np
import pytest
import sympy as sp
from scipy import integrate, optimize, special, stats

import hsym
from hsym.errors import InternalError
from hsym.language.reader import parse, read_expression
from hsym.numeric.evaluate import evaluate
from hsym.symbolic.algebra import is_zero
from hsym.symbolic.expectation import expectation, variance
from hsym.symbolic.integers import factor_rational
from hsym.symbolic.sums import free_names
from hsym.theory.hlikelihood import HLikelihood
from hsym.theory.results import Definition, Status
from hsym.theory.score_variance import compute_score_variance
from hsym.theory.well_formed import require_well_formed

UNITS, GROUPS, CELLS = " for i in 1..n", " for i in 1..q", " for i in 1..q, j in 1..m"
X = np.array([[-1.0, 2.0, 0.5], [3.0, -2.0, -0.1]])
COUNTS = np.array([[1, 4, 2], [6, 0, 1]])
REGRESSION = f"parameter a, b, s > 0; known x[i]; observed y[i] ~ Normal(mean=a + b*x[i], variance=s){UNITS}"
LOCAL_LEVEL = """parameter s2 > 0, t2 > 0; known m0; latent u[1] ~ Normal(mean=m0, variance=2)
latent u[t] ~ Normal(mean=u[t-1], variance=t2) for t in 2..n
observed y[t] ~ Normal(mean=u[t], variance=s2) for t in 1..n"""


def build_table(**columns):
    return {"i": [1, 1, 1, 2, 2, 2], **{name: column.ravel().tolist() for name, column in columns.items()}}


def get_text(answer):
    return " ".join(str(answer).split())


def test_sympy_constructors_keep_an_if_inside_its_binder():
    i, j = sp.symbols("i j", integer=True)
    inner = sp.Sum(sp.Piecewise((1, j > i), (0, True)), (j, 1, 3))
    assert sp.Sum(inner**2, (i, 1, 3)).doit() == 2**2 + 1**2
    assert free_names(sp.Integral(sp.exp(inner), (i, 0, 1))) == set()
    assert free_names(sp.Piecewise((1, inner > 1), (0, True))) == {"i"}


def test_if_on_covariate_in_poisson_gamma_model():
    model = f"""parameter b1, b2, alpha > 0; known x[i,j]; latent u[i] ~ Gamma(shape=alpha, rate=alpha){GROUPS}
    observed y[i,j] ~ Poisson(mean=u[i]*exp(if(x[i,j] > 0, b1, b2))){CELLS}; scale v[i] = log(u[i])"""
    answer = hsym.derive(model, "mode", "marginal", data=build_table(x=X, y=COUNTS), at="b1=1, b2=-1/2, alpha=2")
    rates = np.exp(np.where(X > 0, 1, -0.5))

    def compute_joint_density(u, group):
        return stats.gamma.pdf(u, 2, scale=0.5) * stats.poisson.pmf(COUNTS[group], u * rates[group]).prod()

    masses = [integrate.quad(compute_joint_density, 0, 20, (group,), epsabs=0)[0] for group in range(2)]
    assert answer.mode.status is answer.marginal.status is Status.PROVED
    assert answer.mode.number["u"] == pytest.approx((2 + COUNTS.sum(1)) / (2 + rates.sum(1)))
    assert answer.marginal.number == pytest.approx(np.log(masses).sum())


def test_information_splits_on_if_in_variance():
    model = (
        f"parameter mu, a > 0, b > 0; known x[i]; observed y[i] ~ Normal(mean=mu, variance=if(x[i] > 0, a, b)){UNITS}"
    )
    result = hsym.derive(model, "information", data={"x": [1, 2, -1], "y": [0, 1, 2]}, at="mu=0, a=2, b=3").information
    assert result.status is Status.PROVED
    assert np.array(result.number) == pytest.approx(np.diag([2 / 2 + 1 / 3, 2 / 8, 1 / 18]))


def test_label_mode_with_if_inside_group_sum():
    model = f"""parameter a, p in (0, 1); known x[i,j]; latent z[i] ~ Bernoulli(p=p){GROUPS}
    observed y[i,j] ~ Normal(mean=z[i]*if(x[i,j] > 0, a, -a), sd=1){CELLS}"""
    y = np.array([[-2.0, 1.5, 2.5], [0.1, 0.3, -0.2]])
    answer = hsym.derive(model, "mode", "profile", data=build_table(x=X, y=y), at="a=2, p=1/2")
    log_densities = np.array([stats.norm.logpdf(y, z * 2 * np.sign(X)).sum(1) for z in (0, 1)]) + math.log(0.5)
    assert answer.mode.number["z"] == log_densities.argmax(0).tolist() == [1, 0]
    assert answer.profile.number == pytest.approx(log_densities.max(0).sum())


def test_label_mode_with_negative_log_densities_on_both_sides():
    model = f"""parameter p in (0,1), mu; latent c[i] ~ Bernoulli(p=p){UNITS}
    observed y[i] ~ Normal(mean=mu*c[i], sd=1){UNITS}"""
    assert hsym.derive(model, "mode", data={"y": [0, 3, 1.4]}, at="p=1/2, mu=3").mode.number["c"] == [0, 1, 0]


def test_probability_of_zero_or_one_from_if():
    model = f"""parameter mu; known c; latent z[i] ~ Normal(mean=mu, sd=1){UNITS}
    observed d[i] ~ Bernoulli(p=if(z[i] < c, 1, 0)){UNITS}"""
    answer = hsym.derive(model, "h", "marginal", data={"d": [1, 0, 1]}, at="c=1, mu=0")
    assert not answer.h.value.has(sp.zoo, sp.nan)
    assert answer.marginal.number == pytest.approx(2 * stats.norm.logcdf(1) + stats.norm.logsf(1))


def test_hidden_markov_model_with_if():
    model = """parameter a in (0,1), b in (0,1); latent s[1] ~ Bernoulli(p=1/2)
    latent s[t] ~ Bernoulli(p=if(s[t-1] == 1, a, b)) for t in 2..n
    observed y[t] ~ Normal(mean=if(s[t] == 1, 2, 0), sd=1) for t in 1..n"""
    y = [1, 0, 3]
    masses = [
        stats.bernoulli.pmf(path, [0.5, *np.where(path[:-1], 0.8, 0.3)]).prod() * stats.norm.pdf(y, 2 * path).prod()
        for path in map(np.array, itertools.product((0, 1), repeat=3))
    ]
    marginal = hsym.derive(model, "marginal", data={"y": y}, at="a=0.8, b=0.3").marginal
    assert marginal.number == pytest.approx(math.log(sum(masses)))


@pytest.mark.parametrize(("count", "origin", "t2"), [(4, 0, 0.5), (10, 0, 1e-9), (450, 1e8, 1)])
def test_local_level_matches_dense_normal(count, origin, t2):
    y = np.random.default_rng(1).normal(size=count).round(2)
    prior = 2 + t2 * np.minimum.outer(np.arange(count), np.arange(count))
    covariance = prior + np.eye(count)
    answer = hsym.derive(LOCAL_LEVEL, "marginal", "mode", data={"y": y + origin}, at={"s2": 1, "t2": t2, "m0": origin})
    assert answer.marginal.number == pytest.approx(stats.multivariate_normal.logpdf(y, cov=covariance), abs=1e-5)
    assert np.array(answer.mode.number["u"]) - origin == pytest.approx(prior @ np.linalg.solve(covariance, y), abs=1e-6)


def test_require_well_formed_rejects_unbound_names_and_zoo():
    model = parse(REGRESSION)
    y, total = model.symbols["y"], sp.Symbol("T")
    require_well_formed(y, model, allowed_names=["i"])
    for formula, where in [(y, ()), (total, ()), (total, (Definition(total, y),)), (sp.zoo * model.symbols["a"], ())]:
        with pytest.raises(InternalError):
            require_well_formed(formula, model, where)


SAMPLE = f"parameter s > 0; latent u[i] ~ Exponential(mean=s){UNITS}; observed y[i] ~ Normal(mean=u[i], sd=1){UNITS}"


@pytest.mark.parametrize("text", ["ybar", "SS", "yy[1]", "y[0]"])
def test_variance_refuses_unknown_name(text):
    model = parse(SAMPLE)
    with pytest.raises(hsym.InputError):
        variance(read_expression(text, model), model)


def test_variance_resolves_scale_and_foreign_symbol():
    model = parse(f"{SAMPLE}; scale v[i] = log(u[i])")
    assert is_zero(variance(read_expression("v[i]", model), model).value - sp.pi**2 / 6)
    assert expectation(sp.IndexedBase("y")[1], model).value == model.symbols["s"]


@pytest.mark.parametrize(
    ("law", "possible", "expected", "impossible"),
    [("Uniform(low=th, high=2*th)", [3, 4, 5], 2.5, [1, 4, 5]), ("Uniform(low=th/3, high=th)", [2, 5], 5, [1, 5])],
)
def test_mle_has_no_value_on_empty_range(law, possible, expected, impossible):
    model = f"parameter th > 0; observed y[i] ~ {law}{UNITS}"
    assert hsym.derive(model, "mle", data={"y": possible}).mle.number == {"th": expected}
    result = hsym.derive(model, "mle", data={"y": impossible}).mle
    assert (result.number, result.maximum) == (None, None)


def test_mle_rejects_end_that_some_data_leave_undefined():
    model = f"parameter th > 0; observed y[i] ~ Uniform(low=-th, high=th^2){UNITS}"
    # max(sqrt(y[i])) is the end of the range only for data that are all positive.
    assert hsym.derive(model, "mle").mle.status is Status.NO_CLOSED_FORM


def test_latent_with_empty_range_has_no_values():
    model = f"parameter th > 0; latent u ~ Uniform(low=0, high=th); observed y[i] ~ Uniform(low=0, high=u){UNITS}"
    names, data = ("mode", "profile", "marginal", "gap"), {"y": [1, 3.4, 3.5]}
    assert [result.number for result in hsym.derive(model, *names, data=data, at="th=2").quantities.values()] == [
        None
    ] * 4
    assert hsym.derive(model, "marginal", data=data, at="th=4").marginal.number == pytest.approx(
        math.log((3.5**-2 - 4**-2) / 8)
    )


def test_no_value_where_kernel_mass_is_infinite():
    model = f"parameter a; observed y[i] ~ kernel(y[i]^(a - 1)) on (0, 1){UNITS}"
    answer = hsym.derive(model, "score", "information", "mle", data={"y": [0.2, 0.5]}, at="a=-1/2")
    assert answer.score.number is answer.information.number is None
    assert answer.mle.number["a"] == pytest.approx(-2 / math.log(0.1))


def test_check_assumes_nonempty_range():
    model = "known a, b; parameter s > 0; latent u ~ Normal(mean=0, sd=s) on (a, b)"
    assert hsym.check(model).identities[1].verdict == "fails"
    with pytest.raises(hsym.InputError, match="a < b"):
        hsym.check(model, at="a=2, b=1")


def test_inverse_information_needs_nonzero_pivot():
    model = f"parameter mu; known k; observed y[i] ~ Normal(mean=k*mu, sd=1){UNITS}"
    assert "when k != 0" in get_text(hsym.derive(model, "inverse_information"))
    assert hsym.derive(model, "inverse_information", at="k=0, n=3").inverse_information.number is None


def test_constant_covariate_has_no_values():
    data = {"y": [0.2, 3, 1], "x": [0.1] * 3}
    answer = hsym.derive(REGRESSION, "inverse_information", "error_variance", "reml", data=data, at="a=0, b=1, s=1")
    assert [result.number for result in answer.quantities.values()] == [None] * 3
    assert "Sxx > 0" in str(answer.reml.condition)


@pytest.mark.parametrize("count", [3, 500])
def test_perfect_fit_is_not_a_global_maximum(count):
    x = np.arange(1.0, count + 1)
    assert hsym.derive(REGRESSION, "mle", data={"x": x, "y": 0.1 * x + 0.3}).mle.maximum != "global"


def test_definiteness_stands_under_the_finiteness_condition():
    model = "parameter a > 0; known k > 0; latent u ~ Gamma(shape=k, rate=a); observed y ~ Exponential(rate=u)"
    assert "positive definite when k > 2." in get_text(hsym.derive(model, "information"))


def test_ridge_has_its_range():
    model = f"""parameter mu, s > 0, t > 0; latent u[i] ~ Normal(mean=0, variance=t){GROUPS}
    observed y[i] ~ Normal(mean=mu + u[i], variance=s){GROUPS}"""
    answer = hsym.derive(model, "mle", data={"y": [1, 2, 6]}, at="mu=0, s=100, t=1")
    assert "every value between 0 and SS/q" in get_text(answer)
    assert answer.mle.number == {"mu": 3}


def test_terminal_shows_whole_diagonal_entry():
    model = f"""parameter mu; latent u[i] ~ Normal(mean=0, sd=1){GROUPS}
    observed y[i] ~ Normal(mean=mu + u[i], sd=1){GROUPS}"""
    lines = str(hsym.derive(model, "inverse_information")).splitlines()
    (diagonal,) = (line.split(" = ")[1] for line in lines if "[u[i], u[i]]" in line)
    information = np.block([[np.full((1, 1), 3), np.ones((1, 3))], [np.ones((3, 1)), 2 * np.eye(3)]])
    formula = read_expression(diagonal.replace("q", "3"))
    assert evaluate(formula) == pytest.approx(np.linalg.inv(information)[1, 1])
    assert any("k != i" in line and "[u[i], u[k]]" in line for line in lines)


def test_marginal_step_names_the_other_unobservable():
    model = f"""parameter mu; latent u[i] ~ Normal(mean=mu, sd=1){GROUPS}
    latent w[i,j] ~ Normal(mean=u[i], sd=1){CELLS}
    observed y[i,j] ~ Normal(mean=w[i,j], sd=1){CELLS}"""
    assert "Given the data and u[i], w[i, j] has" in get_text(hsym.derive(model, "marginal"))


def test_score_variance_at_laplace_location():
    model = parse(f"parameter mu, b > 0; observed y[i] ~ Laplace(location=mu, scale=b){UNITS}")
    expected = model.symbols["n"] / model.symbols["b"] ** 2 * sp.eye(2)
    assert compute_score_variance(HLikelihood(model)).value.typical() == expected
    assert "variance of the score" in get_text(hsym.derive(model.text, "information"))


@pytest.mark.parametrize("y", [2.5, 3.2, 7.5, 12])
def test_local_mode_yields_to_higher_maximum(y):
    model = "latent u ~ Exponential(rate=1); observed y ~ Cauchy(location=u, scale=1/4)"

    def compute_loss(u):
        return u + math.log1p(16 * (y - u) ** 2)

    interior = optimize.minimize_scalar(compute_loss, bounds=(y - 0.25, y), options={"xatol": 1e-9}).x
    mode = hsym.derive(model, "mode", at={"y": y}).mode
    assert mode.number["u"] == pytest.approx(min(0, interior, key=compute_loss), abs=1e-5)
    assert mode.maximum != "global"


def test_profile_does_not_exist_where_h_is_unbounded():
    model = "parameter a > 0; latent u ~ Gamma(shape=a, rate=1); observed y ~ Normal(mean=u, sd=1)"
    answer = hsym.derive(model, "mode", "profile", at="a=1/2, y=3")
    assert (answer.profile.status, answer.profile.number) == (Status.DOES_NOT_EXIST, None)
    assert answer.mode.maximum == "local"
    assert "unbounded" in str(answer.mode.unbounded)


def test_numeric_boundary_maximum_is_not_called_global():
    model = f"parameter mu > 0; observed y[i] ~ Cauchy(location=mu, scale=1){UNITS}"
    answer = hsym.derive(model, "mle", data={"y": [-1, -0.5, -2]})
    assert answer.mle.number["mu"] == 0
    assert "global" not in get_text(answer)


def test_factor_rational_keeps_large_cofactor():
    assert factor_rational(sp.Rational(12 * (2**521 - 1), 35)) == {2: 2, 3: 1, 2**521 - 1: 1, 5: -1, 7: -1}


@pytest.mark.parametrize("trial_count", [10_000, 10_000_000])
def test_large_binomial(trial_count):
    model = f"latent p ~ Beta(2, 3); observed y ~ Binomial(n={trial_count}, p=p)"
    assert hsym.check(model).identities[0].verdict == "holds"
    marginal = hsym.derive(model, "marginal", at="y=4000").marginal
    assert marginal.number == pytest.approx(stats.betabinom.logpmf(4000, trial_count, 2, 3), abs=1e-6)


def test_large_shape():
    model = parse("latent u ~ Gamma(shape=1000000, rate=1000000)")
    assert "holds" in str(hsym.check(model.text))
    mean = expectation(sp.log(model.symbols["u"]), model).value
    assert evaluate(mean) == pytest.approx(special.digamma(1e6) - math.log(1e6), rel=1e-6)


def test_sinusoidal_scale_is_assumed_one_to_one():
    model = "parameter c; latent u ~ Normal(mean=0, sd=1); scale v = u + c*sin(u)"
    assert "c >= -1 and c <= 1, so that the scale of u is one-to-one" in get_text(hsym.check(model))
    assert hsym.check(model, at="c=1/2").identities[0].verdict == "holds"
    with pytest.raises(hsym.InputError, match="one-to-one"):
        hsym.check(model, at="c=2")


def test_count_kernel_with_range_from_knowns_is_accepted():
    model = "parameter b; known t, r, s; observed y ~ kernel(binomial(r, y)*binomial(s, t - y)*exp(b*y)) on 0..t"
    h = hsym.derive(model, "h", at="b=1/2, t=4, r=5, s=6, y=3").h
    assert h.number == pytest.approx(stats.nchypergeom_fisher.logpmf(3, 11, 5, 4, math.exp(0.5)))


def test_reversed_range_has_no_value():
    model = "parameter mu; observed y[i] ~ Normal(mean=mu, sd=1) for i in 3..n"
    assert hsym.derive(model, "information", at="n=5").information.number == [[3]]
    assert hsym.derive(model, "information", at="n=1").information.number is None


def test_check_accepts_constant_of_1000_digits():
    assert hsym.check(f"latent u ~ Normal(mean=0, sd={'7' * 1000})").identities[1].verdict == "holds"
