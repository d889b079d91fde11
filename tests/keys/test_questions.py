"""Every row of questions.jsonl, answered in this process."""

import json

import numpy as np
import pytest

from hsym.api import verbs
from tests.support import EXAMPLES, key

QUESTIONS = key("questions")
QUICK_MODELS = {"bayarri", "exponential_future"}


def answer_question(question):
    verb, *words = question["command"]
    first_option = next((k for k, word in enumerate(words) if word.startswith("--")), len(words))
    options = {}
    for flag, value in zip(words[first_option::2], words[first_option + 1 :: 2], strict=True):
        name = flag.removeprefix("--")
        if name in ("scale", "method"):
            options.setdefault(name, []).append(value)
        else:
            options[name] = float(value) if name in ("level", "guarantee") else value
    stem = EXAMPLES / question["model"]
    answer = getattr(verbs, verb)(f"{stem}.hsym", *words[:first_option], data=f"{stem}.csv", **options)
    return json.loads(json.dumps(answer.to_dict()))


@pytest.mark.parametrize(
    "question",
    [each if each["model"] in QUICK_MODELS else pytest.param(each, marks=pytest.mark.slow) for each in QUESTIONS],
    ids=[" ".join([each["model"], *each["command"]]) for each in QUESTIONS],
)
def test_answer_matches_key(question):
    record, tolerance = answer_question(question), question.get("tolerance", 1e-5)
    for path, expected in question["expect"].items():
        actual = record
        for name in path.split("."):
            actual = actual[int(name) if isinstance(actual, list) else name]
        if isinstance(expected, str | bool | None):
            assert actual == expected, path
        else:
            assert np.ravel(actual) == pytest.approx(np.ravel(expected), rel=tolerance, abs=tolerance), path
