from itertools import product
from pathlib import Path

import pytest
import sympy as sp

from hsym.language.reader import parse, read_expression
from hsym.theory.bartlett import Density, decide
from tests.support import key

GRID = [
    sp.Rational(text)
    for text in [
        "-2",
        "-1",
        "-1/3",
        "0",
        "1/5",
        "1/4",
        "1/3",
        "2/5",
        "1/2",
        "2/3",
        "1",
        "3/2",
        "2",
        "5/2",
        "3",
        "4",
        "5",
        "6",
        "7",
        "9",
    ]
]
LINES = (Path(__file__).parents[2] / "keys" / "densities.txt").read_text().splitlines()
ROWS = [[field.strip() for field in line.split("|")] for line in LINES if line and not line.startswith("#")]


def density_of(model):
    (law,) = model.latent
    scale = model.scale_of(law.variable)
    forward = scale.forward[0] if scale else None
    return Density(law.log_density, law.variable, law.bounds[0], forward, model.domain, law.normalised)


def model_of(declarations, kernel, support, scale=""):
    lines = [f"parameter {declarations}" * bool(declarations), f"latent u ~ kernel({kernel}) on ({support})"]
    return parse("\n".join([*lines, f"scale v = {scale}" * bool(scale)]))


def assert_same_condition(found, expected, model):
    """On a grid that holds every threshold, so that none of hsym's own logic is trusted."""
    if found == expected:
        return
    symbols = sorted(found.free_symbols | expected.free_symbols, key=str)
    bounds = [condition for condition in model.domain if condition.free_symbols <= set(symbols)]
    for values in product(GRID if len(symbols) < 3 else GRID[3::3], repeat=len(symbols)):
        point = dict(zip(symbols, values, strict=True))
        if all(condition.xreplace(point) for condition in bounds):
            assert found.xreplace(point) == expected.xreplace(point), f"{found} is not {expected} at {point}"


@pytest.mark.parametrize("case", key("corpus"), ids=lambda case: case["id"])
def test_corpus(case):
    model = parse(case["model"])
    for finding in decide(density_of(model), 3):
        assert finding.undecided_when is sp.false
        assert_same_condition(finding.holds_when, read_expression(case["holds_when"][str(finding.order)], model), model)


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row[0])
def test_more_densities(row):
    model, conditions = model_of(*row[1:5]), row[5].split(";")
    for finding in decide(density_of(model), 3):
        assert finding.undecided_when is sp.false, finding.obstacle
        text = conditions[(finding.order - 1) % len(conditions)].replace("K", str(finding.order))
        assert_same_condition(finding.holds_when, read_expression(text, model), model)
