"""f⁽ᵏ⁾/f as a polynomial in S, S′, S″, …: the complete Bell polynomial."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from math import comb
from typing import Any

from sympy.utilities.iterables import partitions

Term = tuple[tuple[int, int], ...]
"""Pairs of j and a power, for the product of the powers of the j-th derivatives of log f."""


@cache
def bell_terms(order: int) -> tuple[Term, ...]:
    """The plainest first: S³, then S·S′, then S″."""
    return tuple(reversed([tuple(sorted(partition.items())) for partition in partitions(order)])) if order else ((),)


def bell_polynomial(derivatives: Sequence[Any]) -> Any:
    """At S, S′, …, for the order that is their number."""
    values: list[Any] = [1]
    for n in range(len(derivatives)):
        values.append(sum(derivatives[j] * values[n - j] * comb(n, j) for j in range(n + 1)))
    return values[-1]
