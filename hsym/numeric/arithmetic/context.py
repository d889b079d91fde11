"""Scoped changes to FLINT's process-wide context. For the precision, use FLINT's own `ctx.workprec`."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from flint import ctx


@contextmanager
def series_length(term_count: int) -> Iterator[None]:
    """Set `ctx.cap`, the number of terms that a power series keeps, to `term_count`, and restore it on exit."""
    previous = ctx.cap
    ctx.cap = term_count
    try:
        yield
    finally:
        ctx.cap = previous
