"""A scale must have a value throughout the range of what it rescales, and must be one-to-one there."""

from __future__ import annotations

import math
from contextlib import suppress
from itertools import pairwise

import sympy as sp

from hsym.errors import ModelError, Unable
from hsym.language.printer import to_text
from hsym.model.model import Bounds, Model, Scale, name_of
from hsym.model.values import Values
from hsym.numeric.evaluate import evaluate, precise
from hsym.symbolic.pieces import direction, find_sinusoid_margin
from hsym.symbolic.signs import implies
from hsym.theory.joint.jacobians import jacobian_determinant
from hsym.theory.validate.points import Points, between, shown

_NODES, _JOINT_POINTS = 201, 24
_FIXED_POINT_COUNT = 8
_FIX_BOUNDS = "Declare bounds within which it only rises or only falls, or choose another function."
_FIX = "Choose a function that only rises or only falls there, or narrow the range."


def require_one_to_one(model: Model, scale: Scale, points: Points) -> None:
    with suppress(Unable):
        if len(scale.old) > 1:
            _require_jacobian_of_one_sign(scale, points)
            return
        stated = [
            law.bounds[list(map(name_of, law.variables)).index(name_of(scale.old[0]))]
            for law in model.laws_of(scale.old[0])
        ]
        for bounds in dict.fromkeys(stated or [item.bounds for item in model.fixed if item.symbol == scale.old[0]]):
            _require_monotone(model, scale, bounds, points)


def _require_monotone(model: Model, scale: Scale, bounds: Bounds, points: Points) -> None:
    (x,), (forward,) = scale.old, scale.forward
    ways = None
    with suppress(Unable):
        given = tuple(condition for condition in model.domain if not condition.has(x))
        ways = {way for _, way in direction(forward, x, bounds, given)}
    if ways and ways != {0}:
        return
    margin = None if scale.of_parameters else find_sinusoid_margin(forward, x, bounds)
    if margin is not None and margin.free_symbols and implies(model.domain, margin > 0) is not False:
        return  # The condition is a proviso of the model.
    for values in points.of(sp.Tuple(forward, *bounds), _FIXED_POINT_COUNT, [x]):
        low, high = evaluate(list(bounds), values)
        nodes, function = (
            [between(low, high, (k + 0.43) / _NODES) for k in range(_NODES)],
            precise(forward, [x], values),
        )
        heights = [function(node) for node in nodes]
        for node, height in zip(nodes, heights, strict=True):
            if height.is_nan() and math.isnan(evaluate(forward, values | Values({name_of(x): sp.Rational(node)}))):
                cause = f"the scale has no real value at {to_text(x)} = {node:.3g}"
                raise ModelError(
                    cause, scale.place, f"It needs one for every {to_text(x)} in {to_text(tuple(bounds))}."
                )
        # Round the circle, a one-to-one function turns back once: at the ends, or at a pole as 1/u does.
        steps = list(pairwise([*heights, heights[0]]))
        rises, falls = sum(b > a for a, b in steps), sum(b < a for a, b in steps)
        has_pole = ways == {0} and any(power.exp.is_negative and power.has(x) for power in forward.atoms(sp.Pow))
        if min(rises, falls) > 1 or (ways == {0} and not has_pole):
            point = [] if ways == {0} else shown(values, forward)
            cause = f"the scale is not one-to-one for {to_text(x)} in {to_text(tuple(bounds))}"
            if point:
                raise ModelError(f"{cause} at {', '.join(point)}", scale.place, _FIX_BOUNDS)
            raise ModelError(cause, scale.place, _FIX)


def _require_jacobian_of_one_sign(scale: Scale, points: Points) -> None:
    forward = sp.Tuple(*scale.forward)
    determinant = jacobian_determinant(scale)
    fix = "Choose new coordinates from which the old can be recovered."
    signs = set()
    for values in points.of(forward, _JOINT_POINTS, moving=scale.old):
        *image, size = evaluate([*forward, determinant], values)
        if any(map(math.isnan, image)):
            raise ModelError(f"the scale has no real value at {', '.join(shown(values, forward))}", scale.place, fix)
        signs.add((size > 0) - (size < 0))
    if signs == {0} or signs >= {1, -1}:
        cause = f"the scale is not one-to-one: its Jacobian {'is zero' if signs == {0} else 'changes sign'}"
        raise ModelError(cause, scale.place, fix)
