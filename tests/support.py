"""What many tests need."""

import json
from pathlib import Path

import hsym
from hsym.language.reader import parse, rescale

EXAMPLES = Path(hsym.__file__).parent / "examples"
EXAMPLE_NAMES = sorted(path.stem for path in EXAMPLES.glob("*.hsym"))


def example(name, *scales):
    return rescale(parse((EXAMPLES / f"{name}.hsym").read_text(encoding="utf-8")), *scales)


def key(name):
    return [json.loads(line) for line in (Path(__file__).parent / "keys" / f"{name}.jsonl").read_text().splitlines()]
