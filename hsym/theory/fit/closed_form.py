"""A marginal log-likelihood in closed form, with a bound on its rounding error.

Its terms may cancel, as log Γ(a + y) - log Γ(a) does at a large shape a. The error in floating point is bounded by the
machine epsilon times the sum of their magnitudes. Ball arithmetic is free of that error, and far slower.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp
from flint import ctx

from hsym.errors import Unable
from hsym.numeric.evaluate import precise, vectorised
from hsym.numeric.sparse import Floats
from hsym.numeric.stable import stabilised
from hsym.symbolic.derivatives import derivative
from hsym.theory.fit.surface import Surface
from hsym.theory.marginal import marginal
from hsym.theory.results import Status

_EPSILON = float(np.finfo(float).eps)
_PRECISION = 512


def find_closed_form(surface: Surface, tolerance: float) -> ClosedForm | None:
    """Return the closed form of the marginal if it holds at every value of the parameters and has a gradient."""
    result = marginal(surface.h)
    if result.status is not Status.PROVED or result.where or result.condition is not sp.true:
        return None
    try:
        return ClosedForm(surface, result.value, tolerance)
    except Unable:  # The order of a Bessel function, for example, has no derivative in closed form.
        return None


class ClosedForm:
    def __init__(self, surface: Surface, expr: sp.Expr, tolerance: float) -> None:
        self.surface, self.expr, self.tolerance = surface, expr, tolerance
        value = stabilised(expr)
        outputs = [_sum_magnitudes(value), value, *(derivative(value, x) for x in surface.parameters)]
        self._program = vectorised(outputs, surface.parameters, surface.values)

    @cached_property
    def _precise_program(self) -> Callable[..., Any]:
        parameters = self.surface.parameters
        return precise([self.expr, *(derivative(self.expr, x) for x in parameters)], parameters, self.surface.values)

    def _evaluate_in_floats(self, theta: Floats) -> tuple[float, Floats, float]:
        """Return the value, the gradient, and the amount by which the rounding error may exceed the tolerance."""
        magnitude, value, *gradient = map(float, self._program(*theta))
        excess = _EPSILON * (magnitude - 100 * abs(value)) - self.tolerance
        return value, np.array(gradient), excess if excess > 0 else 0.0

    def is_accurate(self, theta: Floats) -> bool:
        """Return whether `evaluate_lower_bound` is within the tolerance at `theta`."""
        return self._evaluate_in_floats(theta)[2] == 0

    def evaluate_lower_bound(self, theta: Floats) -> tuple[float, Floats]:
        """Return the value less its excess error, so that rounding cannot create a maximum; and the gradient."""
        value, gradient, excess = self._evaluate_in_floats(theta)
        return value - excess, gradient

    def evaluate(self, theta: Floats) -> tuple[float, Floats]:
        """Return the value to within the tolerance, or NaN; and the gradient."""
        value, gradient, excess = self._evaluate_in_floats(theta)
        if excess == 0 and np.isfinite(value):
            return value, gradient
        with ctx.workprec(_PRECISION):
            ball, *slopes = self._precise_program(*theta.tolist())
            return float(ball) if ball.rad() < self.tolerance else np.nan, np.array(list(map(float, slopes)))


def _sum_magnitudes(expr: sp.Expr) -> sp.Expr:
    """Return `expr` with each term of its outer sums and products replaced by its absolute value."""
    if expr.is_Add or expr.is_Mul:
        return expr.func(*map(_sum_magnitudes, expr.args))
    if isinstance(expr, sp.Sum):
        return sp.Sum(_sum_magnitudes(expr.function), *expr.limits)
    return abs(expr) if expr.is_Number else sp.Abs(expr, evaluate=False)
