"""What is maximised: h at its mode, and the adjusted profiles of first and second order, each with its gradient.

With D = -h'' at the mode the first order is h - log det(D/2π)/2. Its gradient needs third derivatives, the entries
of 1/D that D's own pattern holds, and one solve for the movement of the mode, whatever the number of parameters.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import permutations
from typing import Any

import numpy as np

from hsym.errors import Unable
from hsym.numeric.sparse import Factor, Floats, Integers, pairs_within, ranks_within
from hsym.theory.fit.modes import Mode
from hsym.theory.fit.rows import Key, Rows
from hsym.theory.fit.surface import Surface

Criterion = Callable[[Surface, Mode], tuple[float, Floats]]

_DIFFERENCE = 1e-3


def require_smooth(surface: Surface) -> None:
    if surface.is_count.any():
        raise Unable("a count has no derivative, and so no Laplace approximation")
    if surface.has_kinks:
        raise Unable("h has corners in the unobservables, and so no Laplace approximation")


def profile(surface: Surface, mode: Mode) -> tuple[float, Floats]:
    pressure = (mode.score * share for share in mode.chart.follows(mode.w))
    at_walls = surface.limits.gradient(mode.theta, mode.chart, *pressure) if surface.limits.move else 0
    return mode.value, surface.gradient(mode.theta, mode.v) + at_walls


def first_order(surface: Surface, mode: Mode, mode_moves: bool = True) -> tuple[float, Floats]:
    """In the score of Lee and Nelder (1996) the mode does not move."""
    factor, v = information(surface, mode), mode.v
    weights = _determinant_weights(surface, factor)
    # The score in v is 0 but for rounding. Keeping it takes that rounding out of the gradient.
    pull = mode.score.copy()
    for term in surface.linked if mode_moves else ():
        slots = surface.smooth_slots(term)
        for slot, slope in zip(slots, term.slopes(weights[term], slots, mode.theta, v), strict=True):
            pull += np.bincount(term.slots[slot], slope, len(v)) if np.ndim(slope) else 0
    adjoint = factor.solve(pull)
    for term in surface.linked:
        weights[term] |= {(slot,): adjoint[term.slots[slot]] for slot in surface.smooth_slots(term)}
    value = mode.value + (len(v) * np.log(2 * np.pi) - factor.log_determinant) / 2
    return -np.inf if mode.irregular.any() else value, surface.gradient(mode.theta, v, weights)


def second_order(surface: Surface, mode: Mode) -> tuple[float, Floats]:
    """The added term is small, and is differenced along the tangent of the mode's path."""
    value, gradient = first_order(surface, mode)
    if surface.is_gaussian or not np.isfinite(value):
        return value, gradient
    theta, v, factor = mode.theta, mode.v, information(surface, mode)
    own, chart = [(x, x) for x in surface.parameters], surface.space.chart(theta)
    bends = np.sum([[column.sum() for column in term.at(own, theta, v)] for term in surface.terms], axis=0)
    room = np.minimum(theta - chart.low, chart.high - theta)
    for k, (axis, cross) in enumerate(zip(np.eye(len(theta)), surface.cross(theta, v), strict=True)):
        tangent = factor.solve(cross)
        # The step follows the curvature of h along that path, unless it happens to vanish.
        bend = max(abs(bends[k] + cross @ tangent), 1e-8 * abs(bends[k])) or 1.0
        step = _DIFFERENCE * min(bend**-0.5, room[k])
        ahead, behind = (_second_term(surface, theta + t * axis, v + t * tangent) for t in (step, -step))
        gradient[k] += (ahead - behind) / (2 * step)
    return value + _second_term(surface, theta, v), gradient


def information(surface: Surface, mode: Mode) -> Factor:
    """D on the stated scale."""
    if not mode.chart.sides.any():
        return mode.factor
    return Factor(surface.pattern, surface.expand(mode.theta, mode.v).information)


def _determinant_weights(surface: Surface, factor: Factor) -> dict[Rows, dict[Key, Any]]:
    """How -log det(D)/2 changes with each second derivative of each term."""
    return {
        term: {(a, b): factor.inverse[places] / (1 + (a == b)) for (a, b), places in entries.items()}
        for term, entries in surface.places.items()
    }


def _second_term(surface: Surface, theta: Floats, v: Floats) -> float:
    """h_ijkl V_ij V_kl / 8 + h_ijk h_lmn (3 V_ij V_kl V_mn + 2 V_il V_jm V_kn) / 24, summed, with V = 1/D.

    For a scalar that is h''''/(8 D²) + 5 h'''²/(24 D³).
    """
    pattern = surface.pattern
    factor = Factor(pattern, surface.expand(theta, v).information)
    (i, j, k, m), fourth = _tensor(surface, 4, theta, v)
    quartic = fourth @ (factor.inverse[pattern.place(i, j)] * factor.inverse[pattern.place(k, m)])
    indices, third = _tensor(surface, 3, theta, v)
    traced = np.bincount(indices[2], third * factor.inverse[pattern.place(*indices[:2])], len(v)).astype(float)
    # The last sum joins elements that share no term, so it needs V in full within each group.
    rank = ranks_within(pattern.groups)
    entries = np.argsort(pattern.groups[indices[0]], kind="stable")
    first, second = (entries[side] for side in pairs_within(pattern.groups[indices[0]][entries]))
    within = np.array([factor.solve(1.0 * (rank == each)) for each in range(rank.max(initial=0) + 1)])
    joined = np.prod([within[rank[index[first]], index[second]] for index in indices], axis=0)
    return float((quartic + traced @ factor.solve(traced)) / 8 + (third[first] * third[second]) @ joined / 12)


def _tensor(surface: Surface, order: int, theta: Floats, v: Floats) -> tuple[Integers, Floats]:
    """The derivatives of one order in v that are not zero: their indices in every arrangement, and their values."""
    indices, entries = [np.zeros((order, 0), dtype=np.int64)], [np.zeros(0)]
    for term in surface.linked:
        keys = surface.derivatives(term, order)
        for key, column in zip(keys, term.at(keys, theta, v), strict=True):
            for arrangement in dict.fromkeys(permutations(key)):
                indices.append(np.array([term.slots[slot] for slot in arrangement]))
                entries.append(column)
    if order not in surface.tensors:
        surface.tensors[order] = np.unique(np.hstack(indices), axis=1, return_inverse=True)
    distinct, place = surface.tensors[order]
    return distinct, np.bincount(place.ravel(), np.concatenate(entries), distinct.shape[1]).astype(float)
