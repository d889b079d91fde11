"""The outcome of one claim, and the comparison that decides it from a reference value and its error."""

from enum import StrEnum
from typing import NamedTuple

import numpy as np


class Outcome(StrEnum):
    AGREES = "agrees"
    DISAGREES = "disagrees"
    UNCHECKED = "unchecked"
    """The reference is not accurate enough to decide."""
    UNANSWERED = "unanswered"
    """hsym was undecided, gave no number, refused the input or timed out."""
    INTERNAL_ERROR = "internal error"


class Claim(NamedTuple):
    name: str
    outcome: Outcome
    detail: str = ""


class NoAnswerError(Exception):
    """hsym gave nothing to compare. `outcome` is that of each claim of the check."""

    def __init__(self, outcome, detail):
        super().__init__(detail)
        self.outcome, self.detail = outcome, detail


def format_array(values):
    return np.array2string(np.asarray(values), precision=9, threshold=40, max_line_width=10_000).replace("\n", "")


def compare_values(name, actual, expected, tolerance=1e-6, magnitude=None):
    """Return the Claim that `actual` equals the Estimate `expected`, within `tolerance` times `magnitude`.

    A disagreement must also exceed ten times the reference's error. A reference whose error exceeds a hundred times
    the tolerance neither confirms nor refutes.
    """
    actual, value = np.asarray(actual, dtype=float), np.asarray(expected.value, dtype=float)
    detail = f"hsym {format_array(actual)}, reference {format_array(value)} ± {np.max(expected.error):.1e}"
    if actual.shape != value.shape:
        return Claim(name, Outcome.DISAGREES, f"shapes differ: {detail}")
    allowance = tolerance * (1 + np.abs(value) / 10 if magnitude is None else magnitude)
    is_accurate = np.isfinite(value) & (expected.error <= 100 * allowance)
    if (is_accurate & ~(np.abs(actual - value) <= allowance + 10 * expected.error)).any():
        return Claim(name, Outcome.DISAGREES, detail)
    return Claim(name, Outcome.AGREES) if is_accurate.all() else Claim(name, Outcome.UNCHECKED, detail)


def decide_claim(name, holds, detail):
    return Claim(name, Outcome.AGREES) if holds else Claim(name, Outcome.DISAGREES, detail)
