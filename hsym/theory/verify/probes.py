"""Parameter points that put a condition to the test: on each threshold, just to either side, and at special values."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from random import Random

import sympy as sp
from flint import arb, ctx
from sympy.logic.boolalg import Boolean

from hsym.model.model import Model, name_of, names_in, references
from hsym.model.values import Values
from hsym.numeric.evaluate import precise
from hsym.numeric.points import is_met, sample_points
from hsym.numeric.roots import zeros

_ORDINARY = 2
_SEARCHES = 40
_SPECIAL = tuple(map(sp.Rational, (1, 2, 0, "1/4")))
_MOST_SPECIAL_NAMES = 4
_ASIDE = sp.Rational(1, 16)


def probes(model: Model, given: Values, claims: Sequence[Boolean]) -> list[Values]:
    """An indexed known quantity that is not given takes one value at all indices."""
    plain = (replace(item, symbol=sp.Symbol(item.name, integer=item.symbol.is_integer)) for item in model.fixed)
    model = replace(model, fixed=tuple(plain))
    starts = list(islice(sample_points(model, given), 6))
    if not starts:
        return []
    used = names_in(
        sp.Tuple(*(part for law in model.latent for part in law.inputs), *(s.forward for s in model.scales))
    )
    names = [item.name for item in model.fixed if item.name in used and item.name not in given and item.role != "size"]
    found = starts[: _ORDINARY if names else 1]
    for group in [names, *([name] for name in names[:_MOST_SPECIAL_NAMES])]:
        found += [starts[0] | Values(dict.fromkeys(group, value)) for value in _SPECIAL]
    relations = sorted(sp.Tuple(*claims).atoms(sp.Rel), key=sp.default_sort_key)
    thresholds = list(dict.fromkeys(relation.lhs - relation.rhs for relation in relations))
    search = _Search(model, given, claims, thresholds, starts)
    found += [point for threshold in thresholds for point in search.around(threshold)]
    return list({tuple(point.scalars.items()): point for point in found if search.is_allowed(point)}.values())


class _Search:
    def __init__(
        self, model: Model, given: Values, claims: Sequence[Boolean], thresholds: list[sp.Expr], starts: list[Values]
    ) -> None:
        self.model, self.given, self.claims, self.thresholds, self.starts = model, given, claims, thresholds, starts
        self.random = Random(0)

    def is_allowed(self, point: Values) -> bool:
        whole = all(point.scalars.get(x.name, sp.S.One).is_integer for x in self.model.fixed if x.symbol.is_integer)
        return whole and all(is_met(self.model, condition, point) for condition in self.model.domain)

    def around(self, threshold: sp.Expr) -> list[Values]:
        """The other thresholds are crossed at random until this one is what settles a claim."""
        first: list[Values] = []
        for attempt in range(_SEARCHES if len(self.thresholds) > 1 else len(self.starts)):
            point = self.starts[attempt % len(self.starts)]
            for other in self.random.choices(self.thresholds, k=min(attempt, 3)):
                point = self.random.choice(self._across(other, point) or [point])
            near = self._across(threshold, point)
            if len({tuple(is_met(self.model, claim, each) for claim in self.claims) for each in near}) > 1:
                return near
            first = first or near
        return first

    def _across(self, threshold: sp.Expr, point: Values) -> list[Values]:
        free = sorted((x for x in references(threshold) if name_of(x) not in self.given), key=str)
        if not free or not names_in(threshold) <= {item.name for item in self.model.fixed}:
            return []
        x = self.random.choice(free)
        moved = (point | Values({name_of(x): value}) for value in _near_roots(threshold, x, point))
        return list(filter(self.is_allowed, moved))


def _near_roots(threshold: sp.Expr, x: sp.Expr, point: Values) -> Iterator[sp.Expr]:
    """The root itself only where it is a simple fraction, since a point must be exactly on it."""
    function = precise([threshold], [x], point)
    with ctx.workprec(200):
        roots = [
            sp.Rational(float(root)).limit_denominator(10**6) for root in zeros(function, arb.neg_inf(), arb.pos_inf())
        ]
        is_exact = [x.is_integer or function(near)[0].contains(0) for near in roots]
    for near, includes_root in zip(roots, is_exact, strict=True):
        if x.is_integer:
            middle, step = sp.floor(near), sp.S.One
        else:
            middle, step = near, _ASIDE * max(abs(near), 1) if abs(near) > 0.1 else (abs(near) or 1) / sp.S(4)
        yield from (middle - step, middle + step)
        if includes_root:
            yield middle
