"""Predictions that several test files ask for, each worked out once."""

from functools import cache

import numpy as np

import hsym
from hsym.numeric.evaluate import vectorised
from hsym.theory.predictive.laws import product_of
from tests.support import EXAMPLES

EXAMPLE_2 = ("uniform_location_future", "pivotal", "conditional", "profile")


@cache
def bundled(name, *methods, **options):
    """A bundled model on its own table, unless `at` stands in for that."""
    data = None if "at" in options else EXAMPLES / f"{name}.csv"
    return hsym.predict(hsym.example(name), methods, data=data, **options)


def sample_of(parameters, law):
    return f"{parameters}; observed y[i] ~ {law} for i in 1..n; latent z ~ {law}"


def half_width(method):
    return (method.interval[1] - method.interval[0]) / 2


def figures(method):
    return method.coverage.level.value, method.coverage.guarantee.value


def density(answer, name, points):
    """The formula that is shown, or the kernel if it has no closed mass."""
    law = answer.methods[name].law
    formula = product_of(law.predictor.log) if law.density is None else law.density
    return vectorised(formula, [law.variable], answer.values, answer.where)(np.array(points, dtype=float))


def widths(name, a):
    """Half-widths in Bjørnstad's example 2: his formulas, with the two misprints put right."""
    if name == "pivotal":
        return np.where(a < 0.9, 1 - a / 2 - np.sqrt((1 - a) / 10), 0.45)
    return np.where(a < np.exp(-1 / 18), a**0.1 * np.exp(-0.05) - a / 2, 0.45 * a * (1 - 2 * np.log(a)))
