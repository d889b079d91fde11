"""Two sets of numbers to a NumericCheck."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from hsym.errors import Unable
from hsym.language.prose import Prose
from hsym.model.model import Model
from hsym.model.values import Values
from hsym.numeric.moments import Simulated
from hsym.theory.results import NumericCheck

_USELESS_DOUBT = 0.3


class Outcome(NamedTuple):
    agrees: bool | None
    detail: str


def compared(claimed: Any, found: Any, margin: Any) -> Outcome:
    """Entry by entry, showing the worst. An entry that the numeric side lacks leaves the question open."""
    claimed, found = np.asarray(claimed, dtype=float), np.asarray(found, dtype=float)
    if claimed.size != found.size:
        return Outcome(False, f"claimed {claimed.size} entries, found {found.size}")
    claimed, found, margin = claimed.ravel(), found.ravel(), np.broadcast_to(margin, found.shape).ravel()
    told = ~np.isnan(found) & (np.isfinite(margin) | np.isinf(found))
    with np.errstate(all="ignore"):
        excess = np.where(claimed == found, 0.0, np.nan_to_num(np.abs(claimed - found) / margin, nan=np.inf))
    if not told.any():
        return Outcome(None, "the numeric side found no value that it can vouch for")
    fails = told & (excess > 1)
    shown = int(np.where(told, excess if fails.any() else np.abs(found), -1).argmax())
    detail = f"claimed {claimed[shown]:.7g}, found {found[shown]:.7g}"
    return Outcome(False if fails.any() else True if told.all() else None, detail)


def close(claimed: Any, found: Any, tolerance: float, floor: float = 1.0) -> Outcome:
    """The tolerance is relative to the largest entry, or to `floor` if that is larger."""
    sizes = np.abs(np.asarray(found, dtype=float))
    return compared(claimed, found, tolerance * sizes[np.isfinite(sizes)].max(initial=floor))


def against_simulation(claimed: Any, found: Simulated, unit: Any = 0.0) -> Outcome:
    """A margin that is wide beside both the values and `unit` confirms nothing."""
    outcome = compared(claimed, found.value, found.doubt + 1e-9)
    size = np.maximum(np.abs(found.value), unit)
    is_vague = outcome.agrees and (found.doubt > _USELESS_DOUBT * size + 1e-9).any()
    return Outcome(None if is_vague else outcome.agrees, f"{outcome.detail} (margin {np.max(found.doubt):.2g})")


def point_text(model: Model, point: Values) -> str:
    return ", ".join(
        f"{item.name} = {float(point.scalars[item.name]):g}" for item in model.fixed if item.name in point.scalars
    )


def checked(
    claim: Prose, method: str, model: Model, tests: Iterable[tuple[Values, Callable[[], Outcome]]], passes: int = 1
) -> NumericCheck:
    """Goes through the points, each with its test, until the claim has passed so many times, or failed once."""
    result = NumericCheck(claim, None, method, "no point was found at which to check it")
    try:
        for point, test in tests:
            try:
                outcome = test()
            except Unable as reason:
                outcome = Outcome(None, str(reason))
            if outcome.agrees is not None or result.agrees is None:
                place = point_text(model, point)
                result = NumericCheck(claim, outcome.agrees, method, f"{place}{': ' * bool(place)}{outcome.detail}")
            passes -= outcome.agrees is True
            if outcome.agrees is False or not passes:
                break
    except Unable as reason:
        return result if result.agrees else NumericCheck(claim, None, method, str(reason))
    return result
