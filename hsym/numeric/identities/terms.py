"""The terms of a derivative of f, divided by f, as products of derivatives of log f."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from functools import cache

from sympy.utilities.iterables import multiset_partitions

Axes = tuple[int, ...]
"""The variables that a derivative is taken in, in order and with repeats."""
Decision = bool | None


@cache
def terms_of(axes: Axes) -> Counter[tuple[Axes, ...]]:
    """Each product with its coefficient: one term for each way to partition the axes (Faà di Bruno)."""
    partitions = multiset_partitions(len(axes)) if axes else [[]]
    return Counter(tuple(sorted(tuple(axes[k] for k in block) for block in blocks)) for blocks in partitions)


def all_of(decisions: Iterable[Decision]) -> Decision:
    found = set(decisions)
    return False if False in found else None if None in found else True
