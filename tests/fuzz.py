"""Mutate real models for a while, and print each that gives anything but a model or one of hsym's errors.

python -m tests.fuzz SECONDS [SEED]
"""

import random
import re
import signal
import sys
import time
import traceback

from hsym.errors import HsymError
from hsym.language.expressions import FUNCTIONS
from hsym.language.reader import parse
from hsym.model.families import FAMILIES
from tests.support import EXAMPLES, key

SEEDS = [
    *(case["model"] for case in key("corpus")),
    *(path.read_text() for path in sorted(EXAMPLES.glob("*.hsym")) for _ in range(4)),
    *[
        "latent (p, q, r) ~ Dirichlet(a=[a, b, 2]); scale (v, w) = (log(p/r), log(q/r))\n"
        "observed (x, y, z) ~ Multinomial(n=m, p=[p, q, r])",
        "parameter r in (-1, 1), s > r; latent (x, y) ~ MultivariateNormal(mean=[0, s], covariance=[[1, r], [r, 1]])",
        "latent (x, y) ~ kernel(x*y^k) on x > 0 and y > 0 and x + y < 1; notation k = hat(kappa[0])^2",
        "known x[i] > 0; let s = sum(x[i] for i in 1..n); let m[i] = max(x[j] for j in 1..i)\n"
        "observed y[i] ~ Poisson(mean=m[i]/s*integral(t for t in (0, a))) on 1..oo for i in 1..n",
    ]
    * 12,
]
WORDS = [
    *[
        "0",
        "1",
        "-1",
        "1/2",
        "oo",
        "-oo",
        "pi",
        "true",
        "1e9",
        "9999",
        "0.0",
        "(",
        ")",
        "[",
        "]",
        ",",
        ";",
        "..",
        "^",
        "*",
        "/",
        "+",
        "-",
        "~",
        "=",
        "==",
        "<",
        ">",
        "<=",
        "!=",
        "√",
        "²",
        "λ",
        "\n",
        "\x00",
        "é",
        "9^9",
        "(0/0)",
        "(u>1)",
    ],
    *[
        "parameter",
        "known",
        "latent",
        "observed",
        "scale",
        "let",
        "notation",
        "for",
        "in",
        "on",
        "and",
        "or",
        "not",
        "if",
        "sum",
        "density",
        "kernel",
        "i",
        "u",
        "u[i]",
        "n",
    ],
    *FUNCTIONS,
    *FAMILIES,
]


def tokens(text):
    return re.findall(r"\w+|\.\.|[^\w ]", re.sub(r"#.*", "", text))


def mutated(rng):
    parts = tokens(rng.choice(SEEDS))
    for _ in range(rng.choice([1, 1, 1, 2, 3])):
        at, other = rng.randrange(len(parts)), tokens(rng.choice(SEEDS))
        start = rng.randrange(len(other))
        like = [word for word in WORDS + parts if word[0].isalnum() == parts[at][0].isalnum()]
        choices = [[rng.choice(like)]] * 5 + [[], [parts[at], rng.choice(WORDS)], other[start : start + 6]]
        choices.append([rng.choice(list(FUNCTIONS)), "(", rng.choice(like), ")"])
        parts[at : at + 1] = rng.choice(choices)
    return " ".join(parts)


def too_slow(*_):
    raise TimeoutError


def main(seconds, seed=0):
    rng, end, faults, runs = random.Random(seed), time.monotonic() + seconds, set(), 0
    signal.signal(signal.SIGVTALRM, too_slow)
    while time.monotonic() < end:
        text, runs = mutated(rng), runs + 1
        signal.setitimer(signal.ITIMER_VIRTUAL, 2)
        try:
            parse(text)
        except HsymError as error:
            str(error)
        except Exception as error:
            ours = [frame for frame in traceback.extract_tb(error.__traceback__) if "hsym" in frame.filename][-1]
            fault = f"{type(error).__name__} in {ours.name}, line {ours.lineno}"
            if fault not in faults:
                print(f"{fault}: {error}\n{text!r}\n", flush=True)
            faults.add(fault)
    print(f"{runs} texts, {len(faults)} faults")
    return len(faults)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
