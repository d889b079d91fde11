"""Exported code at boundary data and extreme parameters, against mpmath, SciPy and a grid search."""

import math
import re
import subprocess

import numpy as np
import pytest
from scipy import optimize, stats

from hsym.errors import Unable
from hsym.language.reader import parse
from hsym.report.export import export
from tests.numeric.reference import CASES, compute_expected

TARGETS = ["numpy", pytest.param("r", marks=pytest.mark.slow), pytest.param("c", marks=pytest.mark.slow)]
_CALLS = {
    "h": {
        "numpy": "[h(theta, [], data)]",
        "r": "h(theta, c(), data)",
        "c": "out[0] = h(theta, 0, &data); count = 1;",
    },
    "derivatives": {
        "numpy": "[h(theta, [], data), *score(theta, [], data)[0], *hessian(theta, [], data)[0].ravel()]",
        "r": "c(h(theta, c(), data), score(theta, c(), data)[[1]], hessian(theta, c(), data)[[1]])",
        "c": "out[0] = h(theta, 0, &data); score(theta, 0, &data, out + 1, out + 9);"
        " hessian(theta, 0, &data, out + 3, out + 9, out + 9); count = 7;",
    },
    "mode": {
        "numpy": "latent_mode(theta, data)",
        "r": "latent_mode(theta, data)",
        "c": "latent_mode(theta, &data, out); count = latent_count(&data);",
    },
}


def run_export(text, target, call, inputs, directory):
    """Return one row of results for each pair of parameters and data in `inputs`. Sizes are ints, the rest lists."""
    code, call = export(parse(text), target), _CALLS[call][target]
    if target == "numpy":
        functions = {}
        exec(code, functions)
        return np.array([eval(call, functions, {"theta": theta, "data": data}) for theta, data in inputs])

    def join(numbers):
        return ", ".join(map(repr, np.ravel(numbers).tolist()))

    if target == "r":
        for theta, data in inputs:
            entries = ", ".join(f"{key} = c({join(value)})" for key, value in data.items())
            code += f'theta <- c({join(theta)}); data <- list({entries}); cat(sprintf("%.17g ", {call}))\n'
        (directory / "model.R").write_text(code)
        commands = [["Rscript", "--vanilla", "model.R"]]
    else:
        members = re.findall(r"(\*?)(\w+);", code.partition("struct data {")[2].partition("}")[0])
        code += "#include <stdio.h>\nint main(void) { double out[99]; long count;\n"
        for theta, data in inputs:
            entries = ", ".join(
                f"(double[]){{{join(data[key])}}}" if star else join(data[key]) for star, key in members
            )
            code += f"{{ struct data data = {{{entries}}}; double theta[] = {{{join(theta)}}}; {call}\n"
            code += 'for (long j = 0; j < count; j++) printf("%.17g ", out[j]); }\n'
        (directory / "model.c").write_text(code + "}\n")
        commands = [["gcc", "-std=c99", "-Wall", "-Werror", "model.c", "-o", "model", "-lm"], ["./model"]]
    for command in commands:
        process = subprocess.run(command, cwd=directory, capture_output=True, text=True, timeout=60, check=False)
        assert (process.returncode, process.stderr) == (0, "")
    return np.array(process.stdout.split(), dtype=float).reshape(len(inputs), -1)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", CASES)
def test_value_and_derivatives_match_mpmath(name, target, tmp_path):
    case = CASES[name]
    inputs = [([a, b], {"n": 1, "y": [y], "t": [t]}) for a, b, y, t in case.points]
    actual = run_export(case.text, target, "derivatives", inputs, tmp_path)
    np.testing.assert_allclose(actual, compute_expected(name), rtol=case.tolerance, atol=case.tolerance)


FAMILIES = {
    "Normal(mean=a, sd=b)": lambda a, b: stats.norm(a, b),
    "LogNormal(meanlog=a, sdlog=b)": lambda a, b: stats.lognorm(b, scale=math.exp(a)),
    "Exponential(rate=a*b)": lambda a, b: stats.expon(scale=1 / (a * b)),
    "Gamma(shape=a, scale=b)": lambda a, b: stats.gamma(a, scale=b),
    "InverseGamma(shape=a, scale=b)": lambda a, b: stats.invgamma(a, scale=b),
    "Beta(a=a, b=b)": lambda a, b: stats.beta(a, b),
    "Uniform(low=-a, high=b)": lambda a, b: stats.uniform(-a, a + b),
    "Weibull(shape=a, scale=b)": lambda a, b: stats.weibull_min(a, scale=b),
    "Rayleigh(scale=a*b)": lambda a, b: stats.rayleigh(scale=a * b),
    "Pareto(shape=a, minimum=b)": lambda a, b: stats.pareto(a, scale=b),
    "InverseGaussian(mean=a, shape=b)": lambda a, b: stats.invgauss(a / b, scale=b),
    "StudentT(df=a, location=0, scale=b)": lambda a, b: stats.t(a, scale=b),
    "Cauchy(location=a, scale=b)": lambda a, b: stats.cauchy(a, b),
    "Logistic(location=a, scale=b)": lambda a, b: stats.logistic(a, b),
    "Laplace(location=a, scale=10*b)": lambda a, b: stats.laplace(a, 10 * b),
    "Gumbel(location=a, scale=b)": lambda a, b: stats.gumbel_r(a, b),
    "HalfNormal(scale=a*b)": lambda a, b: stats.halfnorm(scale=a * b),
    "HalfCauchy(scale=a*b)": lambda a, b: stats.halfcauchy(scale=a * b),
    "ChiSquared(df=2*a*b)": lambda a, b: stats.chi2(2 * a * b),
    "Poisson(mean=a*b)": lambda a, b: stats.poisson(a * b),
    "Bernoulli(p=b/a)": lambda a, b: stats.bernoulli(b / a),
    "Binomial(n=3, p=b/a)": lambda a, b: stats.binom(3, b / a),
    "NegativeBinomial(mean=a, size=b)": lambda a, b: stats.nbinom(b, b / (a + b)),
    "Geometric(p=b/a)": lambda a, b: stats.geom(b / a),
}


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("law", FAMILIES)
def test_family_matches_scipy_inside_and_outside_its_support(law, target, tmp_path):
    points = [(a, b, y) for a, b in ((1, 1), (2.5, 0.5), (80, 2)) for y in (-1, 0, 0.5, 1, 3, 400)]
    inputs = [([a, b], {"n": 1, "y": [y]}) for a, b, y in [*points, (1, -2, 1)]]
    *actual, outside = run_export(f"parameter a, b; observed y[i] ~ {law} for i in 1..n", target, "h", inputs, tmp_path)
    frozen = [(FAMILIES[law](a, b), y) for a, b, y in points]
    expected = [(each.logpmf if hasattr(each.dist, "pmf") else each.logpdf)(y) for each, y in frozen]
    np.testing.assert_allclose(np.ravel(actual), expected, rtol=1e-10, atol=1e-10)
    assert outside == -math.inf


@pytest.mark.parametrize("target", TARGETS)
def test_latent_mode_is_the_highest_in_each_group(target, tmp_path):
    text = (
        "parameter s > 0; latent u[i] ~ Cauchy(location=0, scale=1) for i in 1..q;"
        "observed y[i] ~ Cauchy(location=u[i], scale=s) for i in 1..q"
    )
    data = {"q": 4, "y": [9.0, -3000.0, 0.3, 47.0]}
    for s, actual in zip(
        (0.3, 2), run_export(text, target, "mode", [([0.3], data), ([2], data)], tmp_path), strict=True
    ):
        for y, mode in zip(data["y"], actual, strict=True):
            # The stationary points are the roots of a cubic.
            u = np.polynomial.Polynomial([0, 1])
            product = (1 + u**2) * (s**2 + (y - u) ** 2)
            roots = [root.real for root in product.deriv().roots() if abs(root.imag) < 1e-9]
            assert mode == pytest.approx(min(roots, key=lambda u: (1 + u**2) * (s**2 + (y - u) ** 2)), abs=1e-6)


@pytest.mark.parametrize("target", TARGETS)
def test_latent_mode_leaves_a_stationary_minimum(target, tmp_path):
    text = (
        "parameter s > 0; latent u ~ Normal(mean=0, sd=1); latent w ~ Normal(mean=0, sd=2);"
        "observed y ~ Normal(mean=u^2 + w^2, sd=s)"
    )
    (actual,) = run_export(text, target, "mode", [([0.5], {"y": 9.0})], tmp_path)
    expected = optimize.minimize_scalar(lambda w: w**2 / 8 + 2 * (9 - w**2) ** 2, bounds=(0, 9)).x
    assert np.abs(actual) == pytest.approx([0, expected], abs=1e-4)


def test_an_integral_in_a_mean_is_refused():
    model = parse("parameter a; observed y ~ Normal(mean=integral(exp(a*sin(x)) for x in (0, 1)), sd=1)")
    with pytest.raises(Unable, match="an integral with no closed form"):
        export(model, "numpy")
