"""Numbers at given parameter values, for the quantities that have no closed form."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, Literal

import numpy as np

from hsym.errors import Unable
from hsym.language.prose import Prose
from hsym.model.model import Model
from hsym.model.values import Values
from hsym.theory.fit import laplace
from hsym.theory.fit.marginal import Marginal
from hsym.theory.fit.modes import Climber, Mode
from hsym.theory.fit.other_modes import describe_other_modes
from hsym.theory.fit.problem import Problem
from hsym.theory.fit.surface import Surface
from hsym.theory.fit.unobservables import predictions

_HELD = np.zeros(0)


@np.errstate(all="ignore")
def mode_at(model: Model, values: Values) -> dict[str, Any]:
    """The unobservables that maximise h, under their declared names and those of their scales."""
    return predictions(*_find_mode(model, values))


@np.errstate(all="ignore")
def describe_modes_at(model: Model, values: Values) -> Prose:
    """Return the note on the other modes of h, which is empty if the search found none."""
    return describe_other_modes(_find_mode(model, values)[1])


@np.errstate(all="ignore")
def value_at(model: Model, values: Values, quantity: Literal["profile", "aphl", "aphl2", "marginal"]) -> float:
    if quantity == "marginal":
        return Marginal(_held(Problem(model, values).informed)).value(_HELD)
    surface, mode = _find_mode(model, values)
    if quantity == "profile":
        return mode.value
    laplace.require_smooth(surface)
    if mode.irregular.any():
        raise Unable("h has no regular interior maximum in the unobservables")
    return (laplace.first_order if quantity == "aphl" else laplace.second_order)(surface, mode)[0]


def _held(surface: Surface) -> Surface:
    if surface.parameters:
        raise Unable(f"{surface.parameters[0]} has no value")
    return surface


@lru_cache(maxsize=1)
def _find_mode(model: Model, values: Values) -> tuple[Surface, Mode]:
    """Return h on these values and its highest mode. Several quantities of one derivation share the search."""
    surface = Problem(model, values).whole
    if (mode := Climber(_held(surface))(_HELD)) is None:
        raise Unable("the search found no maximum of h in the unobservables at these parameter values")
    if mode.search.is_exceeded.any():
        raise Unable("h exceeds its highest local maximum in the unobservables at a point where the search diverged")
    if surface.has_kinks and mode.search.plan.is_linked and not mode.score @ mode.factor.solve(mode.score) < 1e-10:
        raise Unable("the search for the mode stopped at a corner of h, in unobservables that depend on one another")
    return surface, mode
