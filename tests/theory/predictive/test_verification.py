"""The numeric check passes what is right, and catches what is planted."""

from dataclasses import replace

import pytest

import hsym
from hsym.theory.coverage.figures import Probability
from tests.support import EXAMPLE_NAMES
from tests.theory.predictive.answers import bundled


def failures(answer):
    checks = hsym.verify(answer)
    assert checks
    return [str(check.claim) for check in checks if not check.agrees]


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in EXAMPLE_NAMES if name.endswith("_future")])
def test_bundled_models_pass(name):
    assert failures(bundled(name)) == []


def test_formulas_are_checked_without_data():
    assert failures(hsym.predict(hsym.example("exponential_future"), ["profile", "h", "posterior"])) == []


@pytest.mark.parametrize(
    ("plant", "claim"),
    [
        (lambda h, other: replace(h, law=other.law, region=other.region, covers=other.covers), "The law of h"),
        (lambda h, _: replace(h, law=replace(h.law, density=h.law.density * 1.01)), "The density of h has mass 1"),
        (
            lambda h, other: replace(h, region=other.region, covers=other.covers),
            "The region of h has its nominal level",
        ),
        (lambda h, other: replace(h, covers=other.covers), "C(y) of h"),
        (
            lambda h, _: replace(h, coverage=replace(h.coverage, level=Probability(0.92, "exact"))),
            "The level and guarantee of h",
        ),
    ],
)
def test_a_wrong_claim_is_caught(plant, claim):
    answer = bundled("exponential_future", "h", "profile")
    assert failures(replace(answer, methods={"h": plant(*answer.methods.values())})) == [claim]
