"""Exported code is run, and set against hsym's own h and against finite differences of that."""

import math
import re
import subprocess
from functools import cache

import mpmath
import numpy as np
import pytest
import sympy as sp
from scipy.linalg import block_diag

from hsym.errors import InputError, Unable
from hsym.language.assignments import read_assignments
from hsym.language.reader import parse
from hsym.model.values import Values
from hsym.numeric.tables import read_data
from hsym.report.export import export
from hsym.theory.fit import fit
from hsym.theory.fit.modes import Climber
from hsym.theory.fit.pointwise import value_at
from hsym.theory.fit.problem import Problem
from tests.support import EXAMPLE_NAMES, EXAMPLES, example

RAGGED = {"i": [1, 1, 1, 2, 3, 3], "j": [1, 2, 3, 1, 1, 2], "x": [0.1, 0.5, -1, 2, 0.3, 1], "y": [1, 0, 0, 1, 1, 0]}
SAMPLE = {"y": [0.4, 1.3, 0.9, 2.2, 1.1]}
INVENTED = {
    "ragged probit with slopes": (
        "parameter b; known x[i,j]; latent a[i] ~ Normal(mean=0, sd=1) for i in 1..q;"
        "latent c[i] ~ Normal(mean=a[i]/2, sd=1) for i in 1..q;"
        "observed y[i,j] ~ Bernoulli(p=Phi(b + a[i] + c[i]*x[i,j])) for i in 1..q, j in 1..m[i]",
        RAGGED,
    ),
    "nested and ragged": (
        "parameter b; known x[i,j]; latent a[i] ~ Normal(mean=b, sd=1) for i in 1..q;"
        "latent c[i,j] ~ Logistic(location=a[i], scale=1) for i in 1..q, j in 1..m[i];"
        "observed y[i,j] ~ Poisson(mean=exp(c[i,j] + b*x[i,j])) for i in 1..q, j in 1..m[i]",
        RAGGED,
    ),
    "a sum over the unobservables": (
        "parameter s > 0; latent b[k] ~ Normal(mean=0, sd=1) for k in 1..3;"
        "observed y[i] ~ Normal(mean=sum(b[k]*cos(i/k) for k in 1..3), sd=s) for i in 1..n",
        SAMPLE,
    ),
    "reserved names": (
        "parameter lambda > 0, double, function, np, σ > 0, data, NAN, c1, h;"
        "latent _u ~ Normal(mean=h/9 + c1/9, sd=σ);"
        "observed y[int] ~ Gamma(shape=lambda, mean=exp(double + _u + (function + np^2 + data + NAN)/int/9))"
        " for int in 1..while # */ \\\n",
        SAMPLE,
    ),
    "Bessel functions": (
        "parameter k > 0; latent u ~ Normal(mean=0, sd=1);"
        "observed y[i] ~ VonMises(mean=u, concentration=k) for i in 1..n",
        SAMPLE,
    ),
}


@cache
def case(name):
    """The model, its data, a point near the estimates, and what the code should give there."""
    model = parse(INVENTED[name][0]) if name in INVENTED else example(name)
    values = read_data(model, INVENTED[name][1] if name in INVENTED else EXAMPLES / f"{name}.csv")
    surface = Problem(model, values).whole
    start = np.full(len(surface.parameters), 0.3)
    with np.errstate(all="ignore"):
        theta = surface.space.place(start)[0] if name in INVENTED else near_estimates(model, values, surface)
        mode = Climber(surface)(theta)
        v = mode.chart.value(np.where(mode.edge == 0, mode.w, 0) + 0.2 * np.cos(np.arange(len(mode.w))))

    def h(x):
        return sum(term.value(x[: len(theta)], x[len(theta) :]).sum() for term in surface.terms)

    x = np.concatenate([theta, v])
    steps = np.diag(1e-4 * np.maximum(abs(x), 0.3))

    def slope(f, x):
        return np.array([(f(x + step) - f(x - step)) / (2 * step.sum()) for step in steps])

    at_theta = values | Values({p.name: sp.Rational(t) for p, t in zip(surface.parameters, theta, strict=True)})
    try:
        adjusted = value_at(model, at_theta, "aphl")
    except Unable:
        adjusted = math.nan
    wanted = {"h": h(x), "score": slope(h, x), "hessian": slope(lambda x: slope(h, x), x), "adjusted": adjusted}
    data = {key: [float(value)] for key, value in values.scalars.items()}
    data |= {key: column.values.tolist() for key, column in values.columns.items()}
    return model, theta.tolist(), v.tolist(), data, wanted


def near_estimates(model, values, surface):
    fits = (fit(model, [method], values).estimates for method in ("ml", "laplace"))
    estimates = np.array(list(next(filter(None, fits), {}).values()) or [0.5] * len(surface.parameters))
    with np.errstate(all="ignore"):
        w = surface.space.chart(estimates).coordinate(estimates)
    return surface.space.place(np.where(np.isfinite(w), w, 0) + 0.1)[0]


def run_numpy(code, theta, v, data, folder):
    functions = {}
    exec(code, functions)
    data = {key: value[0] if len(value) == 1 else value for key, value in data.items()}
    parts = [functions["h"](theta, v, data), *functions["score"](theta, v, data), *functions["hessian"](theta, v, data)]
    parts += [functions["adjusted_profile"](theta, data), functions["group_count"](data)]
    return np.concatenate([np.ravel(part) for part in parts])


def run_r(code, theta, v, data, folder):
    def vector(numbers):
        return f"c({', '.join(map(repr, numbers))})"

    entries = ", ".join(f'"{key}" = {vector(value)}' for key, value in data.items())
    (folder / "model.R").write_text(
        f"""{code}
        x <- list({vector(theta)}, {vector(v)}, list({entries}))
        parts <- c(list(do.call(h, x)), do.call(score, x), do.call(hessian, x))
        cat(sprintf("%.17g", c(unlist(lapply(parts, flat)), adjusted_profile(x[[1]], x[[3]]), group_count(x[[3]]))))"""
    )
    return printed("Rscript", "--vanilla", folder / "model.R")


def run_c(code, theta, v, data, folder):
    def array(numbers, kind="double"):
        return f"({kind}[]){{{', '.join(map(repr, numbers))}}}"

    members = re.findall(r"(long|double) (\*?)(\w+);", code.partition("struct data {")[2].partition("}")[0])
    entries = [
        array(data[name.rstrip("_")], kind) if star else repr(data[name.rstrip("_")][0]) for kind, star, name in members
    ]
    (folder / "model.c").write_text(
        f"""{code}
        #include <stdio.h>
        int main(void) {{
            struct data d = {{{", ".join(entries)}}};
            double *theta = {array(theta)}, *v = {array(v)}, out[9999];
            long p = PARAMETER_COUNT, n = latent_count(&d), g = group_count(&d);
            double *second = out + 1 + p + n, *end = second + p * p + p * n + n * n / g;
            out[0] = h(theta, v, &d);
            score(theta, v, &d, out + 1, out + 1 + p);
            hessian(theta, v, &d, second, second + p * p, second + p * p + p * n);
            end[0] = adjusted_profile(theta, &d), end[1] = g;
            for (double *x = out; x < end + 2; x++) printf("%.17g ", *x);
        }}"""
    )
    printed("gcc", "-std=c99", "-Wall", "-Werror", folder / "model.c", "-o", folder / "model", "-lm")
    return printed(folder / "model")


def printed(*command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    assert (done.returncode, done.stderr) == (0, "")
    return np.array(done.stdout.split(), dtype=float)


RUNNERS = {"numpy": run_numpy, "r": run_r, "c": run_c}
TARGETS = ["numpy", pytest.param("r", marks=pytest.mark.slow), pytest.param("c", marks=pytest.mark.slow)]
CONTINUOUS = [name for name in EXAMPLE_NAMES if not any(law.discrete for law in example(name).latent)]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", [*CONTINUOUS, *INVENTED])
def test_the_code_agrees_with_hsym_and_with_differences(name, target, tmp_path):
    model, theta, v, data, wanted = case(name)
    *numbers, adjusted, groups = RUNNERS[target](export(model, target), theta, v, data, tmp_path)
    p, n, groups = len(theta), len(v), int(groups)
    h, score, corner, border, blocks = np.split(numbers, np.cumsum([1, p + n, p * p, p * n]))
    by_name = np.arange(n).reshape(groups, -1).T.ravel()
    core = block_diag(*blocks.reshape(groups, n // groups, -1))[np.ix_(by_name, by_name)]
    hessian = np.block([[corner.reshape(p, p), border.reshape(p, n)], [border.reshape(p, n).T, core]])
    assert h[0] == pytest.approx(wanted["h"], rel=1e-12)
    assert score == pytest.approx(wanted["score"], rel=1e-4, abs=1e-5)
    assert hessian == pytest.approx(wanted["hessian"], rel=1e-4, abs=1e-4)
    assert adjusted == pytest.approx(wanted["adjusted"], rel=1e-9, nan_ok=True)


SPECIAL = {
    "softplus(a)": (800, 800),
    "log(expit(a))": (-800, -800),
    "log(Phi(a))": (-50, mpmath.log(mpmath.ncdf(-50))),
    "log(1 - Phi(a))": (3, mpmath.log(mpmath.ncdf(-3))),
    "probit(a/10)": (9, mpmath.sqrt(2) * mpmath.erfinv(0.8)),
    "digamma(a)": (0.01, mpmath.digamma(0.01)),
    "polygamma(2, a)": (1.5, mpmath.psi(2, 1.5)),
    "loggamma(a)": (1e6, mpmath.loggamma(1e6)),
    "lambertw(a)": (50, mpmath.lambertw(50)),
    "besselk(3/2, a)": (0.3, mpmath.besselk(1.5, 0.3)),
    "log(besseli(2, a))": (40, mpmath.log(mpmath.besseli(2, 40))),
    "erf(a) + sign(a)*max(a, 1, a/2) + if(a > 1 and a < 3, 1, 0)/2": (2, mpmath.erf(2) + 2.5),
}


@pytest.mark.parametrize("target", TARGETS)
def test_special_functions_are_right_at_hard_arguments(target, tmp_path):
    """Each is the mean of an unobservable, so that its value is the score at 0."""
    texts = [re.sub(r"\ba\b", f"a{k}", formula) for k, formula in enumerate(SPECIAL)]
    laws = [f"latent u{k} ~ Normal(mean={text}, sd=1)" for k, text in enumerate(texts)]
    model = parse(f"parameter b; known {', '.join(f'a{k}' for k in range(len(laws)))}; {'; '.join(laws)}")
    data = {f"a{k}": [argument] for k, (argument, _) in enumerate(SPECIAL.values())}
    numbers = RUNNERS[target](export(model, target), [0.0], [0.0] * len(laws), data, tmp_path)
    assert numbers[2 : 2 + len(laws)] == pytest.approx([float(value) for _, value in SPECIAL.values()], rel=1e-12)


def test_held_names_become_numbers():
    model, functions = example("exponential_future"), {}
    exec(export(model, "numpy", read_assignments(model, "lambda=2, n=2")), functions)
    assert functions["h"]([], [0.0], {"y": [1, 3]}) == pytest.approx(-3 * math.log(2) - 2.5)


def test_a_count_goes_with_the_data():
    functions = {}
    exec(export(example("poisson_future"), "numpy"), functions)
    assert functions["score"]([2.0], [], {"y": [1, 3], "n": 2, "u": 6})[0] == pytest.approx([10 / 2 - 3])
    assert functions["h"]([2.0], [], {"y": [1], "n": 1, "u": 0}) == pytest.approx(math.log(2) - 4)
    assert "adjusted_profile" not in functions


def test_a_count_of_zero_may_switch_a_mean_off():
    model, functions = parse("latent z ~ Bernoulli(p=p); observed y ~ Poisson(mean=m*z); parameter p, m"), {}
    exec(export(model, "numpy"), functions)
    heights = [functions["h"]([0.3, 2], [], {"y": y, "z": z}) for y, z in ((0, 0), (1, 0), (1, 1))]
    assert heights == pytest.approx([math.log(0.7), -math.inf, math.log(0.3 * 2) - 2])


def test_an_unknown_target_is_refused():
    with pytest.raises(InputError, match="numpy, r, c"):
        export(example("bayarri"), "fortran")
