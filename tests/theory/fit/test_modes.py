"""The highest mode of h and the integral of exp(h), against sums over fine grids that are written out here."""

from itertools import product

import numpy as np
import pytest
from scipy import optimize, special, stats

from hsym.errors import Unable
from hsym.language.assignments import read_assignments
from hsym.language.reader import parse
from hsym.numeric.tables import read_data
from hsym.theory.fit import fit
from hsym.theory.fit.marginal import Marginal
from hsym.theory.fit.modes import Climber
from hsym.theory.fit.pointwise import describe_modes_at, mode_at, value_at
from hsym.theory.fit.problem import Problem

norm, cauchy, poisson = stats.norm.logpdf, stats.cauchy.logpdf, stats.poisson.logpmf
NO_PARAMETERS = np.zeros(0)
SQUARES = [9, 14.2, 16.5, 11.1, 16.3, 12]


@pytest.fixture(autouse=True)
def ignore_floating_point_errors():
    with np.errstate(all="ignore"):
        yield


def read_problem(text, y):
    model = parse(text)
    return model, read_data(model, {"y": list(y)}, read_assignments(model, None))


def build_surface(text, y):
    return Problem(*read_problem(text, y)).whole


def write_one_group(latent, observed):
    return f"latent u ~ {latent}; observed y[j] ~ {observed} for j in 1..m"


def integrate_numerically(surface, theta=NO_PARAMETERS):
    marginal = Marginal(surface)
    mode = marginal.climber(theta)
    return marginal._accurate(mode)(surface, mode)


SCALAR_CASES = {
    "cauchy": (
        "Cauchy(location=0, scale=1)",
        "Cauchy(location=u, scale=1/2)",
        [10],
        lambda u, y: (cauchy(u), cauchy(y, u, 0.5)),
    ),
    "clusters": (
        "Normal(mean=0, sd=90)",
        "Cauchy(location=u, scale=1/20)",
        [1, 1.3, 70, 77, 77.1, -40],
        lambda u, y: (norm(u, 0, 90), cauchy(y, u, 0.05)),
    ),
    "square": ("Normal(mean=0, sd=1)", "Normal(mean=u^2, sd=1)", [9], lambda u, y: (norm(u), norm(y, u**2))),
    "shifted square": (
        "Normal(mean=4, sd=30)",
        "Normal(mean=(u - 3)^2, sd=1)",
        [900],
        lambda u, y: (norm(u, 4, 30), norm(y, (u - 3) ** 2)),
    ),
    "poisson square": (
        "Normal(mean=-1, sd=9)",
        "Poisson(mean=(u - 2)^2)",
        [400, 380],
        lambda u, y: (norm(u, -1, 9), poisson(y, (u - 2) ** 2)),
    ),
    "sine": (
        "Normal(mean=11, sd=6)",
        "Normal(mean=sin(u), sd=1/10)",
        [0.3],
        lambda u, y: (norm(u, 11, 6), norm(y, np.sin(u), 0.1)),
    ),
    "abs": (
        "Normal(mean=-1, sd=5)",
        "Normal(mean=abs(u), sd=1/2)",
        [6],
        lambda u, y: (norm(u, -1, 5), norm(y, abs(u), 0.5)),
    ),
    "corner": (
        "Laplace(location=1, scale=1/3)",
        "Normal(mean=u, sd=1)",
        [2.5],
        lambda u, y: (stats.laplace.logpdf(u, 1, 1 / 3), norm(y, u)),
    ),
    "max": (
        "Normal(mean=-3, sd=2)",
        "Normal(mean=max(u, 0), sd=1)",
        [4],
        lambda u, y: (norm(u, -3, 2), norm(y, np.maximum(u, 0))),
    ),
    "curved corner": (
        "Normal(mean=1, sd=3)",
        "Laplace(location=u^2, scale=1)",
        [4, 9, 16],
        lambda u, y: (norm(u, 1, 3), stats.laplace.logpdf(y, u**2)),
    ),
    "mixture": (
        "density((exp(-u^2/2) + 10*exp(-50*(u - 40)^2))/sqrt(8*pi)) on (-oo, oo)",
        "Normal(mean=u, sd=30)",
        [15],
        lambda u, y: (np.logaddexp(norm(u), norm(u, 40, 0.1)) - np.log(2), norm(y, u, 30)),
    ),
    "positive": (
        "Gamma(shape=3, rate=1)",
        "Cauchy(location=u, scale=1/100)",
        [9],
        lambda u, y: (stats.gamma.logpdf(u, 3), cauchy(y, u, 0.01)),
    ),
}


@pytest.mark.parametrize("name", SCALAR_CASES)
def test_scalar_mode_and_marginal_match_a_fine_grid(name):
    latent, observed, y, log_densities = SCALAR_CASES[name]
    u, step = np.linspace(-400, 400, 400_001, retstep=True)

    def h(u):
        prior, likelihood = log_densities(np.atleast_1d(u), np.array(y)[:, None])
        return prior + likelihood.sum(axis=0)

    values = h(u)
    centre = u[values.argmax()]
    maximum = -optimize.minimize_scalar(lambda t: -h(centre + t)[0], bounds=(-step, step), options={"xatol": 1e-12}).fun
    surface = build_surface(write_one_group(latent, observed), y)
    assert Climber(surface)(NO_PARAMETERS).value == pytest.approx(maximum, abs=1e-7)
    assert integrate_numerically(surface)[0] == pytest.approx(special.logsumexp(values) + np.log(step), abs=2e-5)


@pytest.mark.parametrize(("origin", "unit"), [("10^8", "1"), ("0", "10^(-8)"), ("-10^12", "10^9")])
def test_mode_and_marginal_are_equivariant_under_a_change_of_units(origin, unit):
    shift, scale = (float(text.replace("10^", "1e").replace("(", "").replace(")", "")) for text in (origin, unit))
    text = write_one_group(f"Cauchy(location={origin}, scale={unit})", f"Cauchy(location=u, scale={unit}/2)")
    surface = build_surface(text, [shift + 10 * scale])
    assert (Climber(surface)(NO_PARAMETERS).v[0] - shift) / scale == pytest.approx(9.975126, abs=1e-6)
    assert integrate_numerically(surface)[0] == pytest.approx(cauchy(10 * scale, 0, 1.5 * scale), abs=1e-6)


def test_concave_mode_is_found_where_h_overflows_at_zero():
    surface = build_surface(write_one_group("Normal(mean=-5000, sd=1)", "Poisson(mean=exp(u + 5000))"), [1])
    assert Climber(surface)(NO_PARAMETERS).v == pytest.approx([-5000], abs=1e-8)


def eliminate_chain(log_initial, log_transition, log_likelihoods, reduce):
    """Return the forward recursion with `reduce`: logsumexp for the marginal, and max for the mode."""
    message = log_initial + log_likelihoods[0]
    for log_likelihood in log_likelihoods[1:]:
        message = reduce(message[:, None] + log_transition, axis=0) + log_likelihood
    return reduce(message, axis=0)


@pytest.mark.parametrize(
    ("slope", "sd", "shift", "y"),
    [(0.5, 15, 0, SQUARES), (-0.9, 4, 0, SQUARES), (1, 1, 3, [9, 10, 9.5, 11, 10]), (1, 3, 1, [8, 4, 1, 0, 1, 5, 9])],
)
def test_chain_with_a_sign_ambiguity(slope, sd, shift, y):
    text = f"""latent u[1] ~ Normal(mean=1, sd=15); latent u[t] ~ Normal(mean={slope}*u[t-1], sd={sd}) for t in 2..n
        observed y[t] ~ Normal(mean=(u[t] - {shift})^2/20, sd=1) for t in 1..n"""
    u, step = np.linspace(-30, 30, 601, retstep=True)
    parts = norm(u, 1, 15), norm(u, slope * u[:, None], sd), norm(np.array(y)[:, None], (u - shift) ** 2 / 20)
    surface = build_surface(text, y)
    assert 0 <= Climber(surface)(NO_PARAMETERS).value - eliminate_chain(*parts, np.max) < 0.02
    expected = eliminate_chain(*parts, special.logsumexp) + len(y) * np.log(step)
    assert integrate_numerically(surface)[0] == pytest.approx(expected, abs=1e-6)


def test_hidden_markov_mode_is_the_viterbi_path():
    y = np.array([2.1, 1.9, 2.2, 0.7, 2.0, 1.8, 2.3, 2.0])
    text = """latent z[1] ~ Bernoulli(p=1/2); latent z[t] ~ Bernoulli(p=1/100 + 98*z[t-1]/100) for t in 2..n
        observed y[t] ~ Normal(mean=2*z[t], sd=1) for t in 1..n"""
    parts = np.log([0.5, 0.5]), np.log([[0.99, 0.01], [0.01, 0.99]]), norm(y[:, None], [0, 2])
    mode = Climber(build_surface(text, y))(NO_PARAMETERS)
    assert (mode.v.tolist(), mode.value) == ([1] * 8, pytest.approx(eliminate_chain(*parts, np.max)))


def test_second_order_label_chain_matches_enumeration():
    y = np.array([2.1, 1.9, 2.2, 0.7, 2.0, 1.8, 2.3])
    text = """latent z[1] ~ Bernoulli(p=1/2); latent z[2] ~ Bernoulli(p=1/2)
        latent z[t] ~ Bernoulli(p=1/100 + 49*(z[t-1] + z[t-2])/100) for t in 3..n
        observed y[t] ~ Normal(mean=2*z[t], sd=2) for t in 1..n"""
    z = np.array(list(product((0, 1), repeat=7)))
    transitions = stats.bernoulli.logpmf(z[:, 2:], 0.01 + 0.49 * (z[:, 1:-1] + z[:, :-2]))
    values = np.log(0.25) + transitions.sum(axis=1) + norm(y, 2 * z, 2).sum(axis=1)
    surface = build_surface(text, y)
    assert Climber(surface)(NO_PARAMETERS).value == pytest.approx(values.max())
    assert integrate_numerically(surface)[0] == pytest.approx(special.logsumexp(values))


PAIR_CASES = {
    "saddle": (
        "Normal(mean=0, sd=2)",
        "Normal(mean=0, sd=2)",
        "Normal(mean=u*w, sd=1)",
        lambda u, w: norm(u, 0, 2) + norm(w, 0, 2) + norm(9, u * w),
    ),
    "product": (
        "Normal(mean=1, sd=2)",
        "Normal(mean=-2, sd=2)",
        "Normal(mean=u*w, sd=1)",
        lambda u, w: norm(u, 1, 2) + norm(w, -2, 2) + norm(9, u * w),
    ),
    "nested": (
        "Normal(mean=0, sd=4)",
        "Normal(mean=u, sd=1/2)",
        "Cauchy(location=w, scale=1/5)",
        lambda u, w: norm(u, 0, 4) + norm(w, u, 0.5) + cauchy(9, w, 0.2),
    ),
    "nested square": (
        "Normal(mean=1, sd=3)",
        "Normal(mean=u, sd=1/2)",
        "Normal(mean=(w - 2)^2, sd=1)",
        lambda u, w: norm(u, 1, 3) + norm(w, u, 0.5) + norm(9, (w - 2) ** 2),
    ),
}


@pytest.mark.parametrize("name", PAIR_CASES)
def test_pair_mode_and_marginal_match_a_fine_grid(name):
    first, second, observed, h = PAIR_CASES[name]
    surface = build_surface(f"latent w ~ {second}; {write_one_group(first, observed)}", [9])
    grid, step = np.linspace(-22, 22, 881, retstep=True)
    values = h(grid[:, None], grid)
    start = grid[list(np.unravel_index(values.argmax(), values.shape))]
    assert Climber(surface)(NO_PARAMETERS).value == pytest.approx(-optimize.minimize(lambda x: -h(*x), start).fun)
    assert integrate_numerically(surface)[0] == pytest.approx(special.logsumexp(values) + 2 * np.log(step), abs=1e-6)


def test_label_with_a_continuous_effect():
    text = f"latent z ~ Bernoulli(p=1/2); {write_one_group('Normal(mean=40*z, sd=1)', 'Normal(mean=u, sd=20)')}"
    surface = build_surface(text, [25])
    mode, marginals = Climber(surface)(NO_PARAMETERS), norm(25, [0, 40], np.sqrt(401)) - np.log(2)
    assert sorted(mode.v) == pytest.approx([1, 40 - 15 / 401])
    assert integrate_numerically(surface)[0] == pytest.approx(special.logsumexp(marginals), abs=1e-7)


@pytest.mark.parametrize(
    ("latent", "observed", "y", "h"),
    [
        (
            "Poisson(mean=10^6)",
            "Binomial(n=u, p=1/1000)",
            990,
            lambda n: poisson(n, 1e6) + stats.binom.logpmf(990, n, 1e-3),
        ),
        ("Poisson(mean=300)", "Cauchy(location=u, scale=1/100)", 350, lambda n: poisson(n, 300) + cauchy(350, n, 0.01)),
        (
            "Geometric(p=1/500)",
            "Normal(mean=(u - 900)^2/1000, sd=1)",
            250,
            lambda n: stats.geom.logpmf(n, 0.002) + norm(250, (n - 900) ** 2 / 1000),
        ),
        ("Geometric(p=1/2000)", "Normal(mean=u, sd=10^4)", 5, lambda n: stats.geom.logpmf(n, 0.0005) + norm(5, n, 1e4)),
    ],
)
def test_count_with_a_wide_or_distant_range(latent, observed, y, h):
    values = h(np.r_[0:80_000, 990_000:1_010_000])
    values = values[np.isfinite(values)]
    surface = build_surface(write_one_group(latent, observed), [y])
    assert Climber(surface)(NO_PARAMETERS).value == pytest.approx(values.max(), abs=1e-7)
    assert integrate_numerically(surface)[0] == pytest.approx(special.logsumexp(values), abs=1e-6)


def test_gradient_includes_a_jump_that_moves_with_a_parameter():
    text = f"parameter c; {write_one_group('Normal(mean=0, sd=1)', 'Normal(mean=if(u > c, 2, 0), sd=1)')}"
    below, above = np.exp(norm([[1.5], [0.7]], [0, 2]).sum(axis=0))
    likelihood = below * stats.norm.cdf(0.4) + above * stats.norm.sf(0.4)
    value, gradient = integrate_numerically(build_surface(text, [1.5, 0.7]), np.array([0.4]))
    assert value == pytest.approx(np.log(likelihood), abs=1e-8)
    assert gradient == pytest.approx([(below - above) * stats.norm.pdf(0.4) / likelihood], abs=1e-7)


def test_mode_does_not_depend_on_earlier_calls():
    text = f"parameter c; {write_one_group('Cauchy(location=0, scale=1)', 'Cauchy(location=u, scale=c^2)')}"
    climber = Climber(build_surface(text, [10]))
    climber.remember(climber(np.array([2.0])), 0.0)
    assert climber(np.array([0.5**0.5])).v == pytest.approx([9.975126])


def test_note_lists_a_tie():
    problem = read_problem(write_one_group("Normal(mean=0, sd=1)", "Normal(mean=u^2, sd=1)"), [9])
    note = str(describe_modes_at(*problem))
    assert note.startswith("The mode is not unique")
    assert f"u = {-np.sign(mode_at(*problem)['u']) * 8.5**0.5:.10g} (equally high)" in note


def test_note_lists_a_lower_mode_with_its_index():
    text = """latent u[i] ~ Cauchy(location=0, scale=1) for i in 1..q
        observed y[i] ~ Cauchy(location=u[i], scale=1/2) for i in 1..q"""
    lower = optimize.minimize_scalar(lambda u: -cauchy(u) - cauchy(10, u, 0.5), bounds=(-1, 1))
    note = str(describe_modes_at(*read_problem(text, [0.1, 10])))
    assert f"at u[2] = {lower.x:.3f}"[:-1] in note
    assert note.endswith(f"(lower by {lower.fun - 6.208973:.4g}).")
    assert not describe_modes_at(*read_problem(text, [0.1, 0.2]))


def test_local_mode_of_an_unbounded_h_is_refused():
    problem = read_problem(write_one_group("Gamma(shape=1/2, rate=1)", "Normal(mean=u, sd=1)"), [5])
    with pytest.raises(Unable, match="exceeds its highest local maximum"):
        mode_at(*problem)


@pytest.mark.parametrize("shape", ["10^12", "10^18"])
def test_closed_form_is_accurate_at_a_large_shape(shape):
    text = f"""latent u[i] ~ Gamma(shape={shape}*s, rate={shape}*s) for i in 1..q
        observed y[i] ~ Poisson(mean=3*u[i]) for i in 1..q"""
    model, values = read_problem(text, [1, 4, 2])
    value = value_at(model, values | read_assignments(model, "s=1"), "marginal")
    assert value == pytest.approx(poisson([1, 4, 2], 3).sum(), abs=1e-8)


def test_ml_and_laplace_fits_of_a_squared_effect():
    text = """parameter s > 0; latent u[i] ~ Normal(mean=2, sd=s) for i in 1..q
        observed y[i] ~ Normal(mean=u[i]^2/20, sd=1) for i in 1..q"""
    y, (u, step) = np.array(SQUARES)[:, None], np.linspace(-30, 30, 1201, retstep=True)

    def compute_marginal(s):
        return (special.logsumexp(norm(u, 2, s) + norm(y, u**2 / 20), axis=1) + np.log(step)).sum()

    def compute_adjusted_profile(s):
        mode = np.array([np.roots([-1 / 200, 0, each / 10 - 1 / s**2, 2 / s**2]).real.max() for each in SQUARES])
        information = 3 * mode**2 / 200 - y[:, 0] / 10 + 1 / s**2
        return (norm(mode, 2, s) + norm(SQUARES, mode**2 / 20) - np.log(information / (2 * np.pi)) / 2).sum()

    model, values = read_problem(text, SQUARES)
    fits = fit(model, ["ml", "laplace"], values).fits
    for result, criterion in zip(fits, (compute_marginal, compute_adjusted_profile), strict=True):
        expected = optimize.minimize_scalar(lambda s, criterion=criterion: -criterion(s), bounds=(5, 40))
        assert (result.estimates["s"], result.loglik) == pytest.approx((expected.x, -expected.fun), rel=1e-5)


def test_quadrature_replaces_a_closed_form_that_has_no_derivative():
    text = """parameter s > 0; latent u[i] ~ InverseGamma(shape=s, scale=3) for i in 1..q
        observed y[i] ~ Poisson(mean=u[i]) for i in 1..q"""
    y, (w, step) = [1, 0, 7, 2, 3], np.linspace(-8, 8, 801, retstep=True)

    def compute_marginal(s):
        values = stats.invgamma.logpdf(np.exp(w), s, scale=3) + w + poisson(np.array(y)[:, None], np.exp(w))
        return (special.logsumexp(values, axis=1) + np.log(step)).sum()

    model, values = read_problem(text, y)
    expected = optimize.minimize_scalar(lambda s: -compute_marginal(s), bounds=(0.5, 9))
    assert fit(model, ["ml"], values).fits[0].estimates["s"] == pytest.approx(expected.x, rel=1e-4)


@pytest.mark.parametrize(
    ("latent", "observed", "y"),
    [
        ("Bernoulli(p=1/2)", "Normal(mean=2*u, sd=1)", 1),
        ("Poisson(mean=6)", "Binomial(n=u, p=1/2)", 1),
        ("Laplace(location=0, scale=1)", "Laplace(location=u, scale=1)", 3),
    ],
)
def test_note_reports_adjacent_ties(latent, observed, y):
    note = describe_modes_at(*read_problem(write_one_group(latent, observed), [y]))
    assert str(note).startswith("The mode is not unique")


def test_quadrature_at_a_mode_with_no_curvature():
    surface = build_surface(write_one_group("kernel(exp(-u^4)) on (-oo, oo)", "Normal(mean=u^4, sd=1)"), [0])
    u, step = np.linspace(-4, 4, 801, retstep=True)
    expected = special.logsumexp(-(u**4) + norm(u**4)) + np.log(step / (2 * special.gamma(1.25)))
    assert integrate_numerically(surface)[0] == pytest.approx(expected, abs=1e-8)


def test_mode_of_a_product_of_three_effects():
    text = "latent a ~ Normal(mean=-1/2, sd=2); latent b ~ Normal(mean=1/5, sd=2); "
    surface = build_surface(text + write_one_group("Normal(mean=1/3, sd=2)", "Normal(mean=a*b*u, sd=1)"), [60])

    def negate_h(x):
        return -norm(x, [-1 / 2, 1 / 5, 1 / 3], 2).sum() - norm(60, x.prod())

    expected = -min(optimize.minimize(negate_h, start).fun for start in product((-4, 4), repeat=3))
    assert Climber(surface)(NO_PARAMETERS).value == pytest.approx(expected)


def test_mode_and_marginal_of_a_chain_of_counts():
    text = """latent z[1] ~ Poisson(mean=200); latent z[t] ~ Binomial(n=z[t-1], p=4/5) for t in 2..n
        observed y[t] ~ Binomial(n=z[t], p=3/10) for t in 1..n"""
    y, z, binomial = np.array([90, 80, 70, 10, 9, 2]), np.arange(400), stats.binom.logpmf
    parts = poisson(z, 200), binomial(z, z[:, None], 0.8), binomial(y[:, None], z, 0.3)
    surface = build_surface(text, y)
    assert Climber(surface)(NO_PARAMETERS).value == pytest.approx(eliminate_chain(*parts, np.max))
    assert integrate_numerically(surface)[0] == pytest.approx(eliminate_chain(*parts, special.logsumexp))


def test_gradient_with_a_jump_inside_a_moving_support():
    text = f"parameter c > 1; {write_one_group('Uniform(low=0, high=c)', 'Normal(mean=if(u > 1, 2, 0), sd=1)')}"
    below, above = np.exp(norm(1.5, [0, 2]))
    value, gradient = integrate_numerically(build_surface(text, [1.5]), np.array([3.0]))
    assert value == pytest.approx(np.log((below + 2 * above) / 3), abs=1e-8)
    assert gradient == pytest.approx([above / (below + 2 * above) - 1 / 3], abs=1e-7)
