"""A table is read with every row in its own columns, or it is refused."""

import numpy as np
import pandas as pd
import pytest

import hsym
from hsym.api.verbs import prepare

SAMPLE = "observed y[i] ~ Normal(mean=a, sd=s) for i in 1..n"
GROUPS = "observed y[i, j] ~ Normal(mean=a, sd=s) for i in 1..q, j in 1..m[i]"
CHAIN = """observed y[1] ~ Normal(mean=0, sd=1)
observed y[t] ~ Normal(mean=r*y[t-1] + {}, sd=1) for t in 2..n"""
RESPONSES = [2.1, 2.9, 4.4, 6.3, 8.2]


@pytest.fixture
def read_values(tmp_path):
    def read_values(model, data):
        if isinstance(data, str):
            (tmp_path / "table.csv").write_text(data, encoding="utf-8")
            data = tmp_path / "table.csv"
        return prepare(model, data=data)[1]

    return read_values


@pytest.mark.parametrize(
    ("model", "data", "message"),
    [
        (SAMPLE, "plot id  y  w\n1  5.1  70\n2  4.9  82\n", "row 2: there are 3 cells under 4 headings"),
        (SAMPLE, "x,y,w\n1,5,70\n4,82\n3,6,64\n", "row 3: there are 2 cells under 3"),
        (SAMPLE, "x,y,note\n1,5,\n2,5,4,\n3,6,\n", "row 3: there are 4 cells under 3"),
        (SAMPLE, '"y" "x"\n"1" 5 70\n"2" 4 82\n', "give row names a heading"),
        (SAMPLE, 'y\tsite\n1\tLeeds\n2\t"\n3\t"\n4\tYork\n', "row 3: a quote joins 2 rows"),
        (SAMPLE, 'site,y\n"Leeds,1\nYork,2\nHull",3\nBath,4\n', "row 2: a quote joins 3 rows"),
        (GROUPS, "i,y\nLeeds,1\n〃,2\nYork,3\n", "row 3, column i: '〃' is a ditto mark"),
        (SAMPLE, 'y\n""\n1.0\n2.0\n', "row 2, column y: a value is missing"),
        (SAMPLE, 'y\n1.0\n2.0\n""\n', "row 4, column y: a value is missing"),
        (SAMPLE, "y\n\n1.0\n2.0\n", "row 2, column y: a blank row"),
        (SAMPLE, "y,\n1,\n,\n2,\n", "row 3, column y: a blank row"),
        (CHAIN.format("a"), "y,w\n1,1\n,\n2,5\n4,4\n", "row 3, column t: a blank row"),
        (CHAIN.format("a"), "t,y\n0.5,1\n1,2\n2,4\n", "t orders a chain"),
        (SAMPLE, "i,y\n1,5\n2,6\n2,7\n3,1\n", "row 4: it has the i of row 3"),
        (SAMPLE, "id,y\na,1\nid,y\nb,2\n", "row 3, column y: 'y' is not a number"),
        (SAMPLE, "id,y\na,NA\nid,y\nb,2\n", "row 1: the table appears to begin above the header"),
        (SAMPLE, "id,y\na,1\n#b,2\nc,4\n", "row 3: '#b' begins a comment"),
        (SAMPLE, "y,w\n1,5\n2,7\n2024\n", "row 4: there are 1 cells"),
        (SAMPLE, "k,id,y\n1,a,1\n2,b,2\n3,Total,3\n", "row 4: 'Total' looks like a summary"),
        (SAMPLE, "y,id\n1.5,Mean:\n1,a\n2,b\n", "row 2: 'Mean:' looks like a summary"),
        (SAMPLE, "id,y\na,1\na,2\na total,3\nb,4\nb,7\nb total,11\n", "row 4: 'a total' looks like"),
        (SAMPLE, "id,y\na,1\nb,2\nAverage,1.5\nc,4\nd,7\nAverage,5.5\n", "row 4: 'Average' looks like"),
        (SAMPLE, "id,y\na,1\nb,2\nc,5\n,8\n", "row 5: a sum or mean"),
        (SAMPLE, "id,y\n1,1\n2,2\n3,5\nYhteensä,8\n", "row 5: a sum or mean"),
        (SAMPLE, pd.DataFrame({"y": [1, 2, 3]}, index=["a", "b", "Total"]), "row 3: 'Total'"),
        (SAMPLE, {"y": np.ma.masked_equal([1, -999, 3], -999)}, "row 2, column y: a value is missing"),
        (SAMPLE, {"y": [1, np.ma.masked, 3]}, "row 2, column y: a value is missing"),
        (SAMPLE, {"y": np.array([1, "NaT"], dtype="m8[D]")}, "row 2, column y: a value is missing"),
        (SAMPLE, {"y": pd.to_datetime(["2020-01-01", None])}, "row 2, column y: a value is missing"),
        (SAMPLE, {"y": np.array([1 + 2j, 3])}, "row 1, column y: .* is not a number"),
        (GROUPS, {"i": pd.to_datetime(["2020-01-01", None]), "y": [1, 2]}, "row 2, column i: a value is missing"),
        (GROUPS, {"i": ["a b", "a\u00a0b"], "y": [1, 2]}, "Spell them alike"),
        (SAMPLE.replace("=a", "=a*i"), "i,y\nA,1\nB,2\n", "uses the index i as a number"),
        (SAMPLE.replace("=a", "=a*i/n"), "i,y\n5,1\n7,2\n", "uses i as a number"),
        (CHAIN.format("if(t == 2, a, 0)"), "t,y\n2001,1\n2002,2\n2003,4\n", "uses t as a number"),
        ("let m[k] = a*k; " + SAMPLE.replace("=a", "=m[i]"), "i,y\n5,1\n7,2\n", "uses i as a number"),
    ],
    ids=lambda value: value[-24:] if isinstance(value, str) else type(value).__name__,
)
def test_ambiguous_table_is_refused(read_values, model, data, message):
    with pytest.raises(hsym.DataError, match=message):
        read_values(model, data)


@pytest.mark.parametrize(
    "content",
    [
        'y,note\n1,"two\nlines"\n2,\n4,"a, b"\n7,\n',
        "y,note\n1,checked\n2\n4\n7\n",
        "y,w,\n1,5\n2,5\n4,5\n7,5\n",
        "y,w\n1,5,\n2,5,\n4,5,\n7,5,\n",
        "y w \n1 5\n2 5 \n4 5\n7 5\n",
        "y\n\n1\n\n2\n\n4\n\n7\n\n",
        "id,y\n#1,1\n#2,2\n#3,4\n#4,7\n",
        "grade,y\npoor,1\naverage,2\ngood,4\naverage,7\n",
        "operation,y\npartial knee,1\ntotal knee,2\npartial knee,4\ntotal knee,7\n",
        "i,j,y\n1,1,1\n1,2,2\n2,1,4\n2,2,7\n",
    ],
)
def test_irregular_but_unambiguous_table_is_read(read_values, content):
    assert read_values(SAMPLE, content).columns["y"].values.tolist() == [1, 2, 4, 7]


def test_shorter_sample_may_omit_its_separator(read_values):
    values = read_values(SAMPLE + "; observed z[j] ~ Poisson(mean=s) for j in 1..m", "y,z\n1,4\n2,5\n3\n")
    assert values.scalars == {"n": 3, "m": 2}


def test_labels_are_compared_after_unicode_normalization(read_values):
    values = read_values(GROUPS, {"i": ["caf\u00e9", "cafe\u0301", "bar"], "y": [1, 2, 4]})
    assert values.columns["m"].values.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("term", "transform"),
    [("i", lambda x: x), ("log(i)", np.log), ("if(i > 3, 1, 0)", lambda x: 1.0 * (x > 3))],
)
def test_index_in_arithmetic_has_its_column_value(term, transform):
    doses = np.array([0.5, 8, 2, 4, 16])
    answer = hsym.fit(SAMPLE.replace("=a", f"=a + b*{term}"), {"i": doses, "y": RESPONSES})
    assert answer.estimates["b"] == pytest.approx(np.polyfit(transform(doses), RESPONSES, 1)[0], rel=1e-5)


def test_inner_index_has_its_column_value_in_unequal_groups():
    ages = [8, 10, 9, 12, 15]
    answer = hsym.fit(GROUPS.replace("=a", "=a + b*j"), {"i": list("aabbb"), "j": ages, "y": RESPONSES})
    assert answer.estimates["b"] == pytest.approx(np.polyfit(ages, RESPONSES, 1)[0], rel=1e-5)


def test_chain_index_has_its_column_value():
    years, responses = np.arange(2001, 2006), np.array(RESPONSES)
    answer = hsym.fit(CHAIN.format("b*(t - 2003)"), {"t": years, "y": responses})
    expected = np.linalg.lstsq(np.column_stack([responses[:-1], years[1:] - 2003]), responses[1:])[0]
    assert [answer.estimates["r"], answer.estimates["b"]] == pytest.approx(expected, rel=1e-5)
