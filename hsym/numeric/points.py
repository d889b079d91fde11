"""Seeded values for a model's parameters, known quantities and sizes: small, ordinary, and inside the domain."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from random import Random

import numpy as np
import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.errors import Unable
from hsym.model.model import Bounds, Fixed, Loop, Model, indices_of, references
from hsym.model.values import Values
from hsym.numeric.elements import blank_column
from hsym.numeric.evaluate import evaluate, is_fixed, unfixed
from hsym.numeric.program import Definitions

_ATTEMPTS = 240


def sample_points(
    model: Model,
    given: Values,
    conditions: Sequence[Boolean] = (),
    seed: int = 0,
    extra: Sequence[sp.Expr] = (),
    where: Definitions = (),
) -> Iterator[Values]:
    """Points that keep `given` and meet the conditions, as far as those are about fixed quantities.

    `extra` symbols, which the model does not know, get values of their own sign. The points grow less ordinary as
    attempts fail, and at last run out.
    """
    random = Random(seed)
    items = [*model.fixed, *(Fixed(x, "known", Bounds(sp.S.Zero if x.is_nonnegative else -sp.oo)) for x in extra)]
    items.sort(key=lambda item: (not item.symbol.is_integer, len(indices_of(item.symbol))))
    failures = 0
    while failures < _ATTEMPTS:
        point = given
        for item in items:
            if item.name not in point:
                point |= _drawn(model, item, point, random, spread=1 + failures / 30)
        if all(is_met(model, condition, point, where) for condition in (*model.domain, *conditions)):
            yield point
        else:
            failures += 1


def is_met(model: Model, condition: Boolean, point: Values, where: Definitions = ()) -> bool:
    """For every value of its free indices. A condition that the point does not settle counts as met."""
    free = unfixed(condition, point, where)
    if not free:
        return bool(evaluate(condition, point, where))
    try:
        return all(evaluate(condition, point, where, loops_over(model, free)))
    except Unable:
        return True


def loops_over(model: Model, letters: set[str]) -> tuple[Loop, ...]:
    """The fewest loops of one law that bind these indices."""
    for loops in sorted((law.loops[:k] for law in model.laws for k in range(len(law.loops) + 1)), key=len):
        if letters <= {loop.symbol.name for loop in loops}:
            return loops
    raise Unable(f"{', '.join(sorted(letters))} has no value")


def _drawn(model: Model, item: Fixed, point: Values, random: Random, spread: float) -> Values:
    low, high = (
        evaluate(end, point) if not references(end) or is_fixed(end, point) else default
        for end, default in zip(item.bounds, (-math.inf, math.inf), strict=True)
    )

    def number() -> sp.Expr:
        if item.symbol.is_integer:
            least = math.ceil(max(low, 0))
            if high < math.inf:
                return sp.Integer(random.randint(least, max(least, int(min(high, least + 5 * spread)))))
            return sp.Integer(max(least, 2 if item.role == "size" else 4) + random.randint(0, int(2 * spread)))
        return between(low, high, random, spread)

    if not indices_of(item.symbol):
        return Values({item.name: number()})
    blank = blank_column(model, item.name, point)
    return Values(columns={item.name: replace(blank, values=np.array([float(number()) for _ in blank.values]))})


def between(low: float, high: float, random: Random, spread: float = 1.0) -> sp.Rational:
    """A short decimal, kept off the ends and off special values such as 0 and 1."""
    if math.isfinite(high - low):
        value = low + (high - low) / (1 + math.exp(random.uniform(-1, 1) * spread))
    elif math.isfinite(low) or math.isfinite(high):
        distance = math.exp(0.35 + random.uniform(-0.75, 0.75) * spread)
        value = low + distance if math.isfinite(low) else high - distance
    else:
        value = random.choice((-1, 1)) * random.uniform(0.15, 0.9) * spread**2
    digits = 2 - min(0, math.floor(math.log10(min(value - low, high - value, 1) * 5)))
    return sp.Rational(10 * math.floor(value * 10**digits) + 3, 10 ** (digits + 1))
