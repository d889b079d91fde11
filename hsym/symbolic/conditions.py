"""Conditions as a person would write them."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.errors import Unable
from hsym.symbolic.reasoning.logic import simplified
from hsym.symbolic.reasoning.statements import facts_from, read_condition, write_condition
from hsym.symbolic.signs import implies, with_sums

_FEW_PARTS = 4


def tidy(condition: Boolean, given: Iterable[Boolean] = ()) -> Boolean:
    """A short condition that is equivalent to this one wherever the given ones hold."""
    given = tuple(given)
    if not isinstance(condition, sp.And) or len(condition.args) <= _FEW_PARTS:
        return _tidy(condition, given)
    # Parts that nothing links are tidied apart, so that the work adds up and does not multiply.
    whole = (*condition.args, *given)
    groups = dict.fromkeys(sp.And(part, *set(bearing_on(part, whole)) & set(condition.args)) for part in condition.args)
    return sp.And(*(_tidy_part(group, bearing_on(group, given)) for group in groups))


def _tidy(condition: Boolean, given: tuple[Boolean, ...]) -> Boolean:
    if (settled := implies(given, condition)) is not None:
        return sp.true if settled else sp.false
    try:
        facts = with_sums(condition, facts_from(given))
        return write_condition(simplified(read_condition(condition, facts), facts))
    except Unable:
        return condition


_tidy_part = lru_cache(maxsize=512)(_tidy)
_symbols_in = lru_cache(maxsize=2048)(lambda condition: frozenset(condition.free_symbols))


def bearing_on(subject: sp.Basic, given: tuple[Boolean, ...]) -> tuple[Boolean, ...]:
    """The conditions that are linked to the subject by shared symbols."""
    symbols, rest = set(subject.free_symbols), [(each, _symbols_in(each)) for each in given]
    while linked := [own for _, own in rest if own & symbols and not own <= symbols]:
        symbols.update(*linked)
    return tuple(each for each, own in rest if own & symbols)
