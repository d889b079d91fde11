"""The changes of variable under which an integrand is tried against the table.

Powers need no change of their own, since the rows take w^p.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import sympy as sp
from sympy import exp, log, oo

from hsym.model.model import Bounds
from hsym.symbolic.kernels.kernel import Given
from hsym.symbolic.signs import implies

X, _REAL = sp.Dummy("#x", real=True), sp.Dummy("#w", real=True)
"""`X` stands for the variable as the caller wrote it. Names go by their spelling, and no model can spell these."""
_POSITIVE, _COUNT = sp.Dummy("#w", positive=True), sp.Dummy("#w", integer=True, nonnegative=True)


class Change(NamedTuple):
    w: sp.Symbol
    old: sp.Expr
    """X as a function of w."""
    new: sp.Expr
    """w as a function of X."""
    bounds: Bounds
    slope: sp.Expr = sp.S.One
    """The absolute derivative of `old`."""


def changes(bounds: Bounds, given: Given, discrete: bool) -> Iterator[Change]:
    low, high = bounds
    zero, w, z = sp.S.Zero, _POSITIVE, _REAL
    has_low, has_high = low is not -oo, high is not oo
    if discrete:
        if has_low:
            yield Change(_COUNT, low + _COUNT, X - low, Bounds(zero, high - low))
        return
    is_positive = has_low and implies(given, low >= 0) is True
    if is_positive:
        yield Change(w, w, X, bounds)
    yield Change(z, z, X, bounds)
    if has_low and low != 0:
        yield Change(w, low + w, X - low, Bounds(zero, high - low))
    if has_high:
        yield Change(w, high - w, high - X, Bounds(zero, high - low))
    yield Change(w, log(w), exp(X), Bounds(exp(low), exp(high)), 1 / w)
    if has_low:
        yield Change(w, low - log(w), exp(low - X), Bounds(exp(low - high), sp.S.One), 1 / w)
        yield Change(z, low + exp(z), log(X - low), Bounds(-oo, log(high - low)), exp(z))
    if is_positive and low != 0:
        yield Change(w, low * exp(w), log(X / low), Bounds(zero, log(high / low) if has_high else oo), low * exp(w))
        yield Change(z, exp(z), log(X), Bounds(log(low), log(high)), exp(z))
    if is_positive and has_high:
        width = oo if low == 0 else log(high / low)
        yield Change(w, high * exp(-w), log(high / X), Bounds(zero, width), high * exp(-w))
    if has_low and has_high:
        slope = (high - low) * exp(z) / (1 + exp(z)) ** 2
        yield Change(z, low + (high - low) * exp(z) / (1 + exp(z)), log((X - low) / (high - X)), Bounds(), slope)
