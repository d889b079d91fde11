"""The kinds of number that a compiled expression can run on."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Arithmetic:
    """A function for each operation, under the name of its SymPy class. None raises: what has no value is NaN.

    `log F` is the logarithm of F, computed where F itself would overflow.
    """

    functions: Mapping[str, Callable[..., Any]]
    precision: Callable[[], int] = lambda: 0
    """Constants are worked out once for each value of this."""
    in_sums: Arithmetic | None = None
    """Another arithmetic for finite sums; the function `handed over` then converts to it and back."""
    unsupported: Mapping[str, str] = field(default_factory=dict)
    """The operations that have no function on purpose, each with the reason. Any other missing one is a defect."""
