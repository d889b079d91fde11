"""A value that depends on conditions."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

import sympy as sp
from sympy.logic.boolalg import Boolean

T = TypeVar("T")
U = TypeVar("U")


@dataclass(frozen=True)
class Cases(Generic[T]):
    """Pairs of a condition and the value under it. The conditions exclude one another."""

    branches: tuple[tuple[Boolean, T], ...]

    @staticmethod
    def always(value: U) -> Cases[U]:
        return Cases(((sp.true, value),))

    def map(self, function: Callable[[T], U]) -> Cases[U]:
        return Cases(tuple((condition, function(value)) for condition, value in self))

    def when(self, test: Callable[[T], bool]) -> Boolean:
        """The condition under which the value passes the test."""
        return sp.Or(*(condition for condition, value in self if test(value)))

    def __iter__(self) -> Iterator[tuple[Boolean, T]]:
        return iter(self.branches)

    def __bool__(self) -> bool:
        raise TypeError("a value that depends on conditions is neither true nor false; look at its branches")
