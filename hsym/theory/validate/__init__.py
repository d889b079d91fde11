"""Whether a model that reads well also makes sense. It is refused only on a proof, or a point that shows it."""

from __future__ import annotations

import sympy as sp

from hsym.errors import ModelError
from hsym.model.model import Model
from hsym.theory.joint.provisos import provisos
from hsym.theory.validate.densities import require_density, require_room
from hsym.theory.validate.points import Points
from hsym.theory.validate.scales import require_one_to_one


def validate(model: Model) -> None:
    """Raises ModelError, with the place, the cause and the likely fix."""
    points = Points(model)
    for law in model.laws:
        require_room(model, law)
        if isinstance(law.log_density, sp.log):
            require_density(law, points)
    for scale in model.scales:
        require_one_to_one(model, scale, points)
    for proviso in provisos(model):
        if proviso.condition is sp.false and proviso.law:
            raise ModelError(f"it is never so that {proviso.purpose}", proviso.law.place, proviso.fix)
