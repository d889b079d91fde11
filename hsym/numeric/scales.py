"""Values on the stated scales, from values of the names as declared."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import sympy as sp

from hsym.model.model import Model, indices_of, name_of
from hsym.model.values import Values
from hsym.numeric.evaluate import evaluate, vectorised


def with_scales(model: Model, values: Values) -> Values:
    """Adds v = g(u) for each scale whose old names have values, for one draw or for many."""
    for scale in model.scales:
        old = name_of(scale.old[0])
        for k, name in enumerate(map(name_of, scale.new) if old in values else ()):
            if old in values.scalars:
                values |= Values({name: exact(evaluate(scale.forward[k], values))})
                continue
            parts = []
            for law in model.laws_of(scale.old[0]):
                forward = scale.at(indices_of(law.variables[0])).forward[k]
                part = vectorised(forward, (), values, loops=law.loops)()
                parts.append(part if law.loops else part[..., None])
            values |= Values(columns={name: replace(values.columns[old], values=np.concatenate(parts, axis=-1))})
    return values


def exact(number: float) -> sp.Expr:
    return sp.Rational(number) if np.isfinite(number) else sp.Float(number)
