"""Inputs just under the stated limits are read and printed."""

import subprocess
import sys
from decimal import Decimal

import numpy as np
import pytest
import sympy as sp
from scipy import stats

import hsym
from hsym.language import limits
from hsym.language.reader import parse
from hsym.report.formula import to_latex, to_plain


@pytest.mark.parametrize(
    ("model", "at"),
    [
        ("latent u ~ Gamma(shape=k, rate=1)", "k=1600"),
        (f"latent u ~ Gamma(shape=3, rate={'7' * (limits.DIGITS - 1)})", None),
        (f"latent u ~ Normal(mean=0, sd=gamma({limits.FACTORIAL}))", None),
    ],
    ids=["shape", "digits", "factorial"],
)
def test_check_prints_large_numbers(model, at):
    answer = hsym.check(model, at=at)
    assert [identity["verdict"] for identity in answer.to_dict()["identities"]] == ["holds", "holds"]
    assert "holds" in repr(answer)


def test_integer_beyond_conversion_limit_is_printed():
    assert Decimal(to_plain(sp.Integer(7**9000))) == 7**9000
    assert to_latex(sp.Integer(10**5000)).count("0") == 5000


@pytest.mark.parametrize(("dimension", "entry"), [(4, "exp(-r)"), (5, "1/3"), (limits.DIMENSION, "r")])
def test_multivariate_normal_density_up_to_dimension_limit(dimension, entry):
    indices = range(dimension)
    rows = ", ".join(f"({', '.join('2' if i == j else entry for j in indices)})" for i in indices)
    names, zeros = ", ".join(f"u{i}" for i in indices), ", ".join("0" * dimension)
    model = parse(f"latent ({names}) ~ MultivariateNormal(mean=({zeros}), covariance=({rows}))")
    point = np.linspace(-1, 2, dimension)
    values = dict(zip(model.laws[0].variables, map(sp.Float, point), strict=True))
    values |= dict.fromkeys(model.parameters, sp.S.Half)
    off_diagonal = {"exp(-r)": np.exp(-0.5), "1/3": 1 / 3, "r": 0.5}[entry]
    expected = stats.multivariate_normal.logpdf(point, cov=off_diagonal + (2 - off_diagonal) * np.eye(dimension))
    assert float(model.laws[0].log_density.xreplace(values)) == pytest.approx(expected)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="ru_maxrss is in kilobytes on Linux")
def test_table_at_length_limit_needs_under_a_gigabyte(tmp_path):
    row = "12.5,0.25,1043.75,17\n"
    row_count = limits.TABLE_LENGTH // len(row) - 1
    (tmp_path / "table.csv").write_text("y,a,b,c\n" + row * row_count)
    source = """import resource
from hsym.api.verbs import prepare
values = prepare("observed y[i] ~ Normal(mean=m, sd=1) for i in 1..n", data="table.csv")[1]
print(values.scalars["n"], resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)"""
    output = subprocess.check_output([sys.executable, "-c", source], cwd=tmp_path, text=True)
    size, kilobytes = map(int, output.split())
    assert size == row_count
    assert kilobytes < 2**20
