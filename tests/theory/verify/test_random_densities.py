"""Random densities on random scales: each verdict of `check` against the blind numeric decision.

Set HSYM_RANDOM_DENSITIES to run more than the quick slice.
"""

import os
from random import Random

import pytest

from hsym.language.reader import parse
from hsym.theory.check import check
from hsym.theory.verify import verify

COUNT = int(os.environ.get("HSYM_RANDOM_DENSITIES", 60))
# Factors of a density in the distance x from an end, with a positive shape a.
AT_A_FINITE_END = [
    "1",
    "{x}^({a} - 1)",
    "{x}^({a}/2)",
    "{x}^(2*{a} - 1)",
    "(1 - exp(-{x}))^({a} - 1)",
    "log(1 + {x})^({a} - 1)",
    "tanh({x})^{a}",
    "exp(-1/{x})",
    "exp(-{x}^(-{a}))",
    "exp(-log({x})^2)",
    "(1 + {x}^{a})",
    "({x}/(1 + {x}))^({a} - 1)",
    "{x}/log(2 + 1/{x})^{a}",
    "{x}^2*log(1 + 1/{x})",
    "({x}^{a} + {x}^2)",
]
TAILS = ["exp(-{x}^2/2)", "exp(-{x})", "exp(-{a}*{x})", "exp(-{x}^{a})", "1/cosh({x})", "exp(-exp({x}))", "erfc({x})"]
LINES = [
    "exp(-u^2/2)",
    "(1 + u^2)^(-{a} - 1/2)",
    "exp({a}*u - exp(u))",
    "exp(-abs(u)^{a})",
    "expit(u)^{a}*expit(-u)",
    "exp(-u^2)*Phi({a}*u)",
    "1/cosh(u)^{a}",
    "(exp(-u^2) + exp(-(u - {a})^2))",
    "exp(-sqrt({a} + u^2))",
]
INSIDE = [
    *["1"] * 8,
    "abs(u - 1/2)^{a}",
    "(u - 1/2)^2",
    "(1 + abs(u - 1/2))",
    "if(u < 1/2, {a}, 1)",
    "(2 + cos(u))",
    "(1 + max(u - 1/2, 0)^2)",
    "exp(-abs(u - 1/2)^{a})",
    "(1 + u^2)",
]
SCALES = {
    "(0, 1)": "u; u; logit(u); probit(u); log(u); log(-log(u)); sqrt(u); u^2; asin(sqrt(u)); 1/u; "
    "u/(1 - u); atanh(u); u^p",
    "(0, oo)": "u; u; log(u); sqrt(u); 1/u; u^p; log(exp(u) - 1); atan(u); log(1 + u); "
    "exp(-u); u - 1/u; asinh(u); u/(1 + u)",
    "(-oo, oo)": "u; u; exp(u); atan(u); sinh(u); asinh(u); expit(u); u^3; u + u^3; tanh(u); softplus(u); 2*u + abs(u)",
}


def random_model(seed):
    random = Random(seed)

    def factor(choices, x="u"):
        return random.choice(choices).format(x=x, a=random.choice(["a", "a", "b", "1", "2", "(1/2)", "(3/2)", "3"]))

    support = random.choice(list(SCALES))
    ends = {
        "(0, 1)": [factor(AT_A_FINITE_END), factor(AT_A_FINITE_END, "(1 - u)")],
        "(0, oo)": [factor(AT_A_FINITE_END), factor([*TAILS, "(1 + {x})^(-{a} - 8)"])],
        "(-oo, oo)": [factor(LINES)],
    }
    density = "*".join([*ends[support], factor(INSIDE)])
    scale = random.choice(SCALES[support].split("; "))
    law = f"parameter a > 0, b > 0, p > 0; latent u ~ kernel({density}) on {support}"
    return law if scale == "u" else f"{law}; scale v = {scale}"


@pytest.mark.parametrize("text", [random_model(seed) for seed in range(COUNT)])
def test_the_numeric_check_never_disagrees(text):
    answer = check(parse(text), 3)
    checks = verify(answer)
    assert [f"{each.claim}: {each.detail}" for each in checks if each.agrees is False] == []
    assert any(each.agrees for each in checks) or answer.identities[0].holds_when is None
