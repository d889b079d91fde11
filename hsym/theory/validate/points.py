"""Ordinary points of a model's domain, the same in every run."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from itertools import count, islice

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.errors import Unable
from hsym.language.printer import to_text
from hsym.model.model import Bounds, Model, name_of
from hsym.model.values import Values
from hsym.numeric.evaluate import evaluate
from hsym.symbolic.sums import free_names

_TRIES = 24
_MIN_TOTAL = 12
_GOLDEN = (math.sqrt(5) - 1) / 2


class Points:
    def __init__(self, model: Model) -> None:
        self.model = model
        self._fixed = {item.name: (item.symbol, item.bounds) for item in model.fixed}
        stated = ((x, bounds) for law in model.laws for x, bounds in zip(law.variables, law.bounds, strict=True))
        counted = (x for law in model.laws if law.discrete for x in law.log_density.atoms(sp.binomial))
        self._totals = {name for x in counted for name in free_names(x.args[0])} - set(map(name_of, model.parameters))
        """Knowns that a binomial coefficient chooses from. They are meant to be whole numbers."""
        self._ranges = self._fixed | {name_of(x): (x, bounds) for x, bounds in stated}

    def of(
        self, needs: sp.Basic, how_many: int, free: Iterable[sp.Expr] = (), moving: Iterable[sp.Expr] = ()
    ) -> Iterator[Values]:
        """Values for what an expression uses, but for the `free` variables. Any element of a name takes its value.

        If some are named as `moving`, the others keep one value.
        """
        conditions = [*self.model.domain, *(part for law in self.model.laws for part in (law.support, *law.requires))]
        ranges = (
            (law.discrete, ends)
            for law in self.model.laws
            for ends in law.bounds
            if not sp.Tuple(*ends).has(sp.oo, -sp.oo)
        )
        conditions += [low <= high if is_discrete else low < high for is_discrete, (low, high) in ranges]
        left_out, names = set(map(name_of, free)), set(free_names(needs))
        conditions = [each for each in conditions if each is not sp.true and left_out.isdisjoint(free_names(each))]
        for _ in range(2):
            names = names.union(*(free_names(each) for each in conditions if not names.isdisjoint(free_names(each))))
        names -= left_out
        tests = [each for each in conditions if not names.isdisjoint(free_names(each))]
        attempts = (
            self._attempt(names, turn, set(map(name_of, moving)) or names)
            for turn in range(_TRIES + how_many if names else 1)
        )
        return islice((values for values in attempts if _all_hold(tests, values)), how_many)

    def _attempt(self, names: set[str], attempt: int, moving: set[str]) -> Values:
        scalars = dict.fromkeys(sorted(names - self._ranges.keys()), sp.S.One)
        for place, name in zip(count(1), (name for name in self._ranges if name in names)):
            (symbol, bounds), turn = self._ranges[name], attempt if name in moving else 0
            share = 0.08 + 0.84 * ((place * _GOLDEN + turn * math.sqrt(place + 1.5)) % 1)
            # A fixed quantity with no bounds is often meant to be positive.
            is_meant_positive = name in self._fixed and bounds == Bounds() and turn < _TRIES // 2 and moving == names
            low, high = (0, math.inf) if is_meant_positive else _numbers(bounds, Values(scalars))
            value = between(low, high, share)
            if name in self._totals and name in self._fixed and math.isinf(high):
                scalars[name] = sp.Integer(math.ceil(abs(value)) + _MIN_TOTAL)
                continue
            scalars[name] = (
                sp.Integer(math.ceil(value))
                if symbol.is_integer
                else sp.Rational(f"{value:.3g}" if low < float(f"{value:.3g}") < high else value)
            )
        return Values(scalars)


def _numbers(bounds: Bounds, values: Values) -> tuple[float, float]:
    """An end that is not fixed yet is left open."""
    low, high = (
        float(end) if end.is_number else evaluate(end, values) if free_names(end) <= values.scalars.keys() else far
        for end, far in zip(bounds, (-math.inf, math.inf), strict=True)
    )
    return (low, high) if low < high else (-math.inf, math.inf)


def between(low: float, high: float, share: float) -> float:
    """The point of an interval that stands for a share in (0, 1)."""
    if math.isinf(low) and math.isinf(high):
        return 1 / (1 - share) - 1 / share
    if math.isinf(low) or math.isinf(high):
        return low + share / (1 - share) if math.isinf(high) else high - (1 - share) / share
    return low + share * (high - low)


def _all_hold(conditions: list[Boolean], values: Values) -> bool:
    try:
        return not conditions or all(evaluate(conditions, values))
    except Unable:
        return False


def shown(values: Values, needs: sp.Basic) -> list[str]:
    """Each name that an expression uses, with its value."""
    used = (item for item in values.scalars.items() if item[0] in free_names(needs))
    return [f"{name} = {to_text(value) if value.is_Integer else f'{float(value):.4g}'}" for name, value in used]
