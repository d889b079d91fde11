import pandas as pd
import polars as pl
import pytest
import sympy as sp

from hsym.errors import InputError
from hsym.language.assignments import read_assignments
from hsym.language.reader import parse
from hsym.numeric.tables import read_data
from tests.support import EXAMPLE_NAMES, EXAMPLES, example

GROUPS = """known x[i], c > 0
latent u[i] ~ Normal(mean=b*x[i], sd=c) for i in 1..q
observed y[i,j] ~ Exponential(mean=exp(u[i])) for i in 1..q, j in 1..m[i]"""
CLEAN = "i,j,x,y,c\n1,1,0.5,1.25,2\n1,2,0.5,3,2\n2,1,-1,4.5,2\n10,1,7,6,2\n10,2,7,8,2\n"
SAMPLE = "observed y[i] ~ Gamma(shape=k, rate=1) for i in 1..n"
CROSSED = """latent a[i] ~ Normal(mean=0, sd=1) for i in 1..q; latent b[j] ~ Normal(mean=0, sd=1) for j in 1..m
observed y[i,j] ~ Normal(mean=a[i] + b[j], sd=1) for i in 1..q, j in 1..m"""


@pytest.fixture
def read(tmp_path):
    def read(model, content, at=None):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        model = example(model) if model in EXAMPLE_NAMES else parse(model)
        return read_data(model, path, read_assignments(model, at))

    return read


def assert_clean(values):
    assert values.scalars == {"q": 3, "c": 2}
    columns = {name: column.values.tolist() for name, column in values.columns.items()}
    assert columns == {"y": [1.25, 3, 4.5, 6, 8], "x": [0.5, -1, 7], "m": [2, 1, 2]}
    assert values.columns["y"].at(3, 2) == 8


HEADER, *ROWS = CLEAN.splitlines()
SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "   "),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs and decimal commas": CLEAN.replace(",", "\t").replace(".", ","),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "padded": CLEAN.replace(",", " , "),
    "quoted": "\n".join('"' + row.replace(",", '","') + '"' for row in [HEADER, *ROWS]),
    "title": "Yield y by plot i\n,,,,\n" + CLEAN,
    "blank rows": CLEAN.replace("\n", "\n\n,,,,\n"),
    "capitals": CLEAN.upper(),
    "extra columns": "\n".join([f"note,{HEADER},", *(f'"a, b",{row},' for row in ROWS)]),
    "unsorted": "\n".join([HEADER, *reversed(ROWS)]),
    "labels": "\n".join([HEADER, *(f"plot {row}" for row in reversed(ROWS))]),
    "typeset minus": CLEAN.replace("-", "−"),
    "no inner index": "i,x,y,c\n1,.5,1.25,2\n2,-1,4.5,2\n1,.5,3,2\n10,7,6,2\n10,7,8,2\n",
}


@pytest.mark.parametrize("way", SAVED)
def test_a_table_as_people_save_it(read, way):
    assert_clean(read(GROUPS, SAVED[way]))


@pytest.mark.parametrize("container", [dict, pd.DataFrame, pl.DataFrame])
def test_a_table_from_python(container):
    columns = {"i": list("aabcc"), "x": [0.5, 0.5, -1.0, 7.0, 7.0], "y": [1.25, 3.0, 4.5, 6.0, 8.0], "c": [2] * 5}
    values = read_data(parse(GROUPS), container(columns))
    assert_clean(values)
    assert values.labels == {"i": ("a", "b", "c")}
    with pytest.raises(InputError, match="row 2, column y: a value is missing"):
        read_data(parse(GROUPS), container(columns | {"y": [1.0, None, 2.0, 3.0, 4.0]}))


@pytest.mark.parametrize("name", EXAMPLE_NAMES)
def test_each_bundled_table_is_read_whole(name):
    values = read_data(example(name), EXAMPLES / f"{name}.csv")
    assert max([1, *(column.values.size for column in values.columns.values())]) == len(
        pd.read_csv(EXAMPLES / f"{name}.csv")
    )


def test_one_column_with_decimal_commas(read):
    assert read(SAMPLE, "y\n1,5\n2,25\n").columns["y"].values.tolist() == [1.5, 2.25]


def test_samples_of_two_sizes_stand_side_by_side(read):
    values = read(SAMPLE + "; observed z[j] ~ Poisson(mean=k) for j in 1..m", "y,z\n1,4\n2,5\n3,\n")
    assert values.scalars == {"n": 3, "m": 2}


def test_a_chain_is_put_in_order_and_a_known_may_come_from_at(read):
    values = read("latent_ar1", "t,y\n2002,5\n2001,4\n2003,6\n", "sigma2=0.1")
    assert values.columns["y"].values.tolist() == [4, 5, 6]
    assert values.scalars == {"n": 3, "sigma2": sp.Rational(1, 10)}


def test_an_end_of_the_support_is_allowed_where_the_density_is_finite(read):
    assert read("pareto_future", "y\n1\n2\n").scalars == {"n": 2}


@pytest.mark.parametrize(
    ("model", "content", "message"),
    [
        (GROUPS, CLEAN.replace("4.5", ""), "row 4, column y: a value is missing"),
        (GROUPS, CLEAN.replace("4.5", "NA"), "row 4, column y: a value is missing"),
        (GROUPS, CLEAN.replace("4.5", "4.5 kg"), "row 4, column y: '4.5 kg' is not a number"),
        (GROUPS, CLEAN.replace("4.5", "inf"), "row 4, column y: 'inf' is not a number"),
        (GROUPS, CLEAN.replace("4.5", "-4.5"), "row 4, column y: -4.5 is outside the support"),
        (GROUPS, CLEAN.replace("4.5", "4,5"), "row 4: there are 6 cells under 5 headings"),
        (GROUPS, CLEAN.replace("4.5", '"4,500"'), "row 4, column y: the comma in '4,500' may mark"),
        (GROUPS, CLEAN.replace("4.5", '"4.5'), "quote left open"),
        (GROUPS, CLEAN.replace(",2\n", ",-2\n"), "row 2, column c: -2 is outside the bounds: c > 0"),
        (GROUPS, CLEAN.replace("10,2,7", "10,2,9"), "row 6, column x: 9 differs from 7 in row 5"),
        (GROUPS, CLEAN.replace("10,2", "10,1"), "row 6: it has the i and j of row 5"),
        (GROUPS, CLEAN.replace("y", "w"), "there is no column y"),
        (GROUPS, CLEAN.replace("i,", "g,"), "there is no column i"),
        (GROUPS, CLEAN.replace("j", "y"), "2 columns are headed y"),
        (GROUPS, CLEAN.replace("\n1,1", "\nA,1").replace("\n1,2", "\na,2"), "Spell them alike"),
        (GROUPS, HEADER, "no rows"),
        (GROUPS, "", "empty"),
        (GROUPS, CLEAN.encode("utf-16"), "not UTF-8"),
        (GROUPS.replace("m[i]", "m"), CLEAN, r"row 4, column i: this group has 1 values of j.*1\.\.m\[i\]"),
        (CROSSED, "i,j,y\n1,a,1\n1,b,2\n2,a,3\n2,c,4\n", "row 5, column j: this group has no row with j = b"),
        (SAMPLE, "y\n1\n2\n\n3\n", "row 4, column y: a blank row may be a missing value"),
        (SAMPLE, "y\n1\n\n3\n", "row 3, column y: a blank row may be a missing value"),
        (SAMPLE, "y\n1\n0\n", "row 3, column y: 0 is outside the support of Gamma: y.i. > 0"),
        (SAMPLE, "w;y\na;1.545\nb;1.440\n", "the point in '1.545' may mark decimals or thousands"),
        (SAMPLE, "w,y\na,1\nb,2\nTotal,3\n", "row 4: 'Total' looks like a summary"),
        ("observed y[i] ~ Geometric(p=u) for i in 1..n", "y\n2\n0\n", "row 3, column y: 0 is outside the support"),
        ("poisson_future", "y\n2\n2.5\n", "row 3, column y: 2.5 is not a whole number"),
        ("germination", "y,m,x1,x2\n3,5,0,0\n7,5,0,1\n", r"row 3, column y: 7 is outside .* y\[i\] <= m\[i\]"),
        ("pumps", "y,t,x\n3,5,0\n7,0,1\n", "row 3, column t: 0 is outside the bounds"),
        ("bayarri", "y\n1\n2\n", "row 3, column y: the model has one y"),
        ("uniform_pair_future", "x\n1\n2\n3\n", r"3 values of i do not fit i in 1\.\.2"),
        ("latent_ar1", "t,y\n1,5\n2,4\n4,6\n", "row 4, column t: t orders a chain"),
        ("gamma_frailty", "i,j,x,t,d,c\n1,1,0,2,2,5\n", "row 2, column d: 2 is not 1 for an event"),
        ("gamma_frailty", "i,j,x,t,d,c\n1,1,0,2,0,5\n", "row 2, column t: 2 is marked as censored"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_bad_table_is_refused_with_the_place_and_the_cause(read, model, content, message):
    with pytest.raises(InputError, match=message):
        read(model, content)
