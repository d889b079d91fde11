from dataclasses import replace
from functools import cache

import pytest
import sympy as sp

from hsym.language.reader import parse, read_expression
from hsym.model.values import Values
from hsym.numeric.points import sample_points
from hsym.numeric.tables import read_data
from hsym.theory.derive import derive
from hsym.theory.results import Result, Status
from hsym.theory.verify import verify
from hsym.theory.verify.derivation import title_of
from tests.support import EXAMPLE_NAMES, EXAMPLES, example

FUTURE = example("exponential_future")
YBAR = "let m = sum(y[i] for i in 1..n)/n; "
# The quantity, its value in Meng (2009, section 7), and the same with a planted error.
PLANTED = [
    ("h", "-(n + 1)*log(lambda) - (n*m + exp(v))/lambda + {}", "v", "0"),
    ("h", "-({})*log(lambda) - (n*m + exp(v))/lambda + v", "n + 1", "n"),
    ("marginal", "-n*log(lambda) {} n*m/lambda", "-", "+"),
    ("score", ["-(n + 1)/lambda + (n*m + exp(v))/lambda^2", "{} - exp(v)/lambda"], "1", "0"),
    ("information", [["({})/lambda^2", "-1/lambda"], ["-1/lambda", "1"]], "n + 1", "n"),
    ("information", [["(n + 1)/lambda^2", "{}/lambda"], ["{}/lambda", "1"]], "-1", "1"),
    ("inverse_information", [["lambda^2/n", "lambda/n"], ["lambda/n", "1 + 1/({})"]], "n", "n + 1"),
    ("aphl", "-n*log(lambda) - n*m/lambda - 1 + log({})/2", "2*pi", "pi"),
    ("aphl2", "-n*log(lambda) - n*m/lambda - 1 + log(2*pi)/2 + {}", "1/12", "-1/12"),
    ("remainder", ["0", "log(m/lambda) - m/lambda + 1 {} (exp(v)/lambda - 1 - v + log(lambda))"], "+", "-"),
    ("error_variance", [["lambda^2/({})", "lambda/n"], ["lambda/n", "polygamma(1, n) + pi^2/6"]], "n", "n + 1"),
    ("mhle", {"lambda": "m*{}", "u": "m*{}", "v": "log(m*{})"}, "1", "n/(n + 1)"),
    ("bias", {"lambda": "{}"}, "lambda", "4*lambda/5"),
    ("mle", {"lambda": "m*{}"}, "1", "n/(n + 1)"),
]
LITERATURE = {
    "nested_normal": {"h", "score", "hessian", "information", "marginal"},
    "student_effects": {"h", "score", "hessian", "information"},
    "stochastic_volatility": {"h", "score", "hessian", "information"},
    "normal_mixture": {"h", "score", "hessian", "information", "marginal"},
    "probit_normal": {"h", "score", "hessian"},
}


@cache
def future():
    return derive(FUTURE)


def read(text, filling):
    if isinstance(text, dict):
        return {FUTURE.symbols[name]: read(each, filling) for name, each in text.items()}
    if isinstance(text, list):
        return [read(each, filling) for each in text]
    return read_expression(YBAR + text.format(filling), FUTURE)


def outcome(answer, name, suffix=""):
    return next(check.agrees for check in verify(answer) if str(check.claim) == title_of(name) + suffix)


@pytest.mark.parametrize(("name", "text", "right", "wrong"), PLANTED)
def test_the_paper_is_confirmed_and_a_planted_error_is_caught(name, text, right, wrong):
    for filling, expected in ((right, True), (wrong, False)):
        value = read(text, filling)
        claimed = replace(future().quantities[name], value=sp.Matrix(value) if isinstance(value, list) else value)
        assert outcome(replace(future(), quantities={name: claimed}), name) is expected


def test_a_finite_value_for_a_divergent_marginal_is_caught():
    model = parse("latent u ~ density(1/(2*sqrt(u))) on (0, 1); observed y ~ Normal(mean=0, sd=u)")
    answer = replace(derive(model, ["h"], Values({"y": sp.S.Zero})), quantities={"marginal": Result(sp.S.One)})
    numeric = replace(answer, quantities={"marginal": Result(status=Status.NO_CLOSED_FORM, number=1.0)})
    assert outcome(answer, "marginal") is False
    assert outcome(numeric, "marginal", ", its value") is False


@pytest.mark.slow
@pytest.mark.parametrize("name", EXAMPLE_NAMES)
def test_every_example_is_derived_whole_and_verified(name):
    """With its table and all parameters fixed, so that quantities with no formula have numbers to check."""
    model = example(name)
    answer = derive(model, (), next(sample_points(model, read_data(model, EXAMPLES / f"{name}.csv", Values()))))
    checks = verify(answer)
    assert not answer.undecided
    assert [str(check.claim) for check in checks if check.agrees is False] == []
    claims = {str(check.claim).partition(" when ")[0] for check in checks if check.agrees}
    confirmed = {key for key in answer.quantities if title_of(key) in claims}
    proved = {
        key for key, result in answer.quantities.items() if result.status is Status.PROVED and result.value is not None
    }
    # Where h is flat, every point is a maximiser and there is no formula to check.
    flat = {key for key in proved if answer.quantities[key].value == {}}
    assert confirmed | flat >= proved >= LITERATURE.get(name, {"h"})
    assert all(
        result.reason or result.value or result.steps for key, result in answer.quantities.items() if key not in proved
    )


def test_a_model_with_no_unobservable_is_verified():
    checks = verify(
        derive(parse("observed y[i] ~ Normal(mean=m, variance=s2) for i in 1..n"), ["reml", "error_variance"])
    )
    assert {check.agrees for check in checks} == {True}
