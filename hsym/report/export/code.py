"""A small program, free of any language. Arrays count from 0, and a symbol that is an integer is one in the code."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import sympy as sp

from hsym.model.model import Loop


class Element(sp.Function):
    """Element(array, position)."""


class AsReal(sp.Function):
    """A whole number that takes part in real arithmetic."""

    is_real = True


class RestrictToSupport(sp.Function):
    """RestrictToSupport(total, outside, boundary): -inf if outside > 0, or if boundary > 0 and total is NaN."""


class Array(NamedTuple):
    symbol: sp.Symbol
    shape: tuple[sp.Expr, ...]


class Field(NamedTuple):
    """Takes an entry out of the data."""

    symbol: sp.Symbol
    key: str
    is_array: bool


class Zeros(NamedTuple):
    """Makes an array for a routine's own use."""

    array: Array


class Assign(NamedTuple):
    symbol: sp.Symbol
    value: sp.Expr
    again: bool = False


class Add(NamedTuple):
    """Adds to one element of an array, or to a number if the array has no shape."""

    target: Array
    place: tuple[sp.Expr, ...]
    value: sp.Expr


class Loops(NamedTuple):
    loops: tuple[Loop, ...]
    body: tuple[Statement, ...]
    at_once: bool
    """Whether a language with arrays may run all rounds as one."""


class Comment(NamedTuple):
    text: str


Statement = Field | Zeros | Assign | Add | Loops | Comment


@dataclass(frozen=True)
class Routine:
    """It returns either a number, or arrays that start as zeros."""

    name: str
    about: str
    arguments: tuple[str, ...]
    body: tuple[Statement, ...]
    result: sp.Expr | None = None
    outputs: tuple[Array, ...] = ()
    prelude: tuple[Statement, ...] = ()
    """Takes what the rest needs out of the arguments."""

    def formulas(self) -> Iterator[sp.Basic]:
        yield from formulas(self.body)
        yield from (size for array in self.outputs for size in array.shape)
        yield from () if self.result is None else (self.result,)


def formulas(statements: Sequence[Statement]) -> Iterator[sp.Basic]:
    """All that the statements read."""
    for statement in statements:
        if isinstance(statement, Assign):
            yield statement.value
        elif isinstance(statement, Add):
            yield from (statement.value, *statement.place)
        elif isinstance(statement, Zeros):
            yield from statement.array.shape
        elif isinstance(statement, Loops):
            yield from (end for _, *ends in statement.loops for end in ends)
            yield from formulas(statement.body)


def needed(prelude: Sequence[Sequence[Statement]], readers: Sequence[sp.Basic]) -> tuple[Statement, ...]:
    """Those steps of a prelude whose results are read. The first statement of a step names its result."""
    read, kept = sp.Tuple(*readers).free_symbols, list[Statement]()
    for step in reversed(prelude):
        head = step[0].array if isinstance(step[0], Zeros) else step[0]
        if isinstance(head, Array | Field | Assign) and head.symbol in read:
            kept[:0] = step
            read |= sp.Tuple(*formulas(step)).free_symbols
    return tuple(kept)
