"""Free coordinates for numbers that have limits: a logarithm for one limit, and a logit for two."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hsym.numeric.sparse import Floats, Integers


@dataclass(frozen=True)
class Chart:
    """The arrays of free coordinates may have further axes in front."""

    low: Floats
    high: Floats

    @cached_property
    def sides(self) -> Integers:
        """How many limits each number has."""
        return np.isfinite(self.low).astype(np.int64) + np.isfinite(self.high)

    def _by_kind(self, free: Floats | float, above: Floats | float, below: Floats | float, between: Floats) -> Floats:
        one_sided = np.where(np.isfinite(self.low), above, below)
        return np.where(self.sides == 0, free, np.where(self.sides == 1, one_sided, between))

    def value(self, w: Floats) -> Floats:
        if not self.sides.any():
            return w
        width = self.high - self.low
        between = np.where(w < 0, self.low + width * _share(w), self.high - width * _share(-w))
        return self._by_kind(w, self.low + np.exp(w), self.high - np.exp(-w), between)

    def coordinate(self, x: Floats) -> Floats:
        above, below = np.log(x - self.low), -np.log(self.high - x)
        return self._by_kind(x, above, below, above + below)

    def slope(self, w: Floats) -> Floats:
        return self._by_kind(1.0, np.exp(w), np.exp(-w), (self.high - self.low) * _share(w) * _share(-w))

    def bend(self, w: Floats) -> tuple[Floats, Floats]:
        """The first two derivatives of the logarithm of the slope."""
        first = self._by_kind(0.0, 1.0, -1.0, _share(-w) - _share(w))
        return first, np.where(self.sides == 2, -2 * _share(w) * _share(-w), 0.0)

    def follows(self, w: Floats) -> tuple[Floats, Floats]:
        """How the value moves with its lower and with its upper limit."""
        return self._by_kind(0.0, 1.0, 0.0, _share(-w)), self._by_kind(0.0, 0.0, 1.0, _share(w))


def _share(w: Floats) -> Floats:
    return 1 / (1 + np.exp(-w))
