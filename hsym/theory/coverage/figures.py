"""What an assessment returns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

How = Literal["exact", "quadrature", "enumeration", "simulation"]


class Probability(NamedTuple):
    value: float
    how: How
    standard_error: float | None = None


@dataclass(frozen=True)
class Coverage:
    """C(y) is the probability that the region covers the future value, given the data y and the parameters."""

    level: Probability
    """The mean of C(Y)."""
    guarantee: Probability
    """The probability that C(Y) reaches the nominal level."""
    at: Mapping[str, float] = field(default_factory=dict)
    """The parameters at which those two were assessed; empty if they are the same for all."""
    partial_level: float | None = None
    """The level given the ancillary statistic's observed value, like `partial_guarantee`."""
    partial_guarantee: float | None = None
    undefined: float = 0.0
    """The probability of data that give no law: an improper one, or no interior maximum where one is needed.

    They count as not covering."""
