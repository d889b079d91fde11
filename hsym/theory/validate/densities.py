"""A support must have room in it, and a typed-out density must not be negative and must have mass 1."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress

import sympy as sp

from hsym.errors import ModelError, Unable
from hsym.model.functions import Phi
from hsym.model.model import Law, Model, name_of
from hsym.model.values import Values
from hsym.numeric.evaluate import evaluate, precise
from hsym.numeric.quadrature import integral
from hsym.symbolic.signs import implies
from hsym.theory.validate.points import Points, between, shown

_SHARES = (1e-4, 0.003, 0.02, *((k + 0.43) / 17 for k in range(17)), 0.985, 0.997, 1 - 1e-4)
_POINTS_FOR_SIGN, _POINTS_IN_REGION = 4, 40
_MASS_TOLERANCE = 1e-5
_QUICK, _CAREFUL = 1e-4, 1e-10  # for the quadrature, whose real error is far smaller on a smooth density


def require_room(model: Model, law: Law) -> None:
    is_plain = all(low.is_infinite or high.is_infinite or (high - low).is_number for low, high in law.bounds)
    if is_plain and law.region is sp.true:
        return
    box = [bounds.condition(x, law.discrete) for x, bounds in zip(law.variables, law.bounds, strict=True)]
    if implies(model.domain, sp.And(*box, law.region)) is False:
        raise ModelError("the support is empty", law.place, "Check the direction of each bound.")


def require_density(law: Law, points: Points) -> None:
    (density,) = law.log_density.args
    needs = sp.Tuple(density, law.region, *law.variables, *sp.flatten(law.bounds))
    with suppress(Unable):
        if not _is_plainly_positive(density, set() if law.discrete else _gaps(law)):
            for values, value in _samples(law, points, needs):
                if value < 0 or math.isnan(value):
                    cause = f"the density {'is negative' if value < 0 else 'has no real value'}{_at(values, needs)}"
                    raise ModelError(
                        cause, law.place, "Check its signs, or narrow the support or the parameters' bounds."
                    )
        for values in points.of(needs, 1, law.variables) if law.normalised else ():
            if abs(_mass(law, values, _QUICK) - 1) > _MASS_TOLERANCE:
                _require_unit_mass(law, values, needs)


def _gaps(law: Law) -> set[sp.Expr]:
    """The distances from the finite ends of the support."""
    ends = zip(law.variables, law.bounds, strict=True)
    return {x - end if side == 0 else end - x for x, both in ends for side, end in enumerate(both) if end.is_Rational}


def _is_plainly_positive(expr: sp.Expr, gaps: set[sp.Expr]) -> bool:
    """Or zero at single points. It is then real too."""
    if expr in gaps:
        return True
    if isinstance(expr, sp.Mul | sp.Add | sp.gamma | sp.beta):
        return all(_is_plainly_positive(part, gaps) for part in expr.args)
    if isinstance(expr, sp.exp | sp.cosh | sp.Abs | Phi):
        return _is_plainly_real(expr.args[0], gaps)
    if expr.is_Pow:
        is_square = expr.exp.is_Integer and expr.exp.is_even and expr.base.is_polynomial()
        return is_square or (_is_plainly_positive(expr.base, gaps) and _is_plainly_real(expr.exp, gaps))
    return bool((expr.is_Atom or expr.is_Indexed) and expr.is_positive)


def _is_plainly_real(expr: sp.Expr, gaps: set[sp.Expr]) -> bool:
    if expr.is_Mul or expr.is_Add or (expr.is_Pow and expr.exp.is_Integer):
        return all(_is_plainly_real(part, gaps) for part in expr.args)
    return bool(expr.is_Atom or expr.is_Indexed) or _is_plainly_positive(
        expr.args[0] if isinstance(expr, sp.log) else expr, gaps
    )


def _samples(law: Law, points: Points, needs: sp.Basic) -> Iterator[tuple[Values, float]]:
    """Points at which the density is certainly not positive, with its value there."""
    (density,) = law.log_density.args
    if len(law.variables) > 1 or law.discrete:
        for values in points.of(needs, _POINTS_IN_REGION):
            yield values, evaluate(density, values)
        return
    for values in points.of(needs, _POINTS_FOR_SIGN, law.variables):
        function, (low, high) = precise(density, law.variables, values), evaluate(list(law.bounds[0]), values)
        for x in (between(low, high, share) for share in _SHARES):
            if not function(x) >= 0:
                here = values | Values({name_of(law.variable): sp.Rational(x)})
                yield here, evaluate(density, here)


def _mass(law: Law, values: Values, tolerance: float) -> float:
    if len(law.variables) == 1:
        return float(
            integral(
                law.log_density.args[0], law.variable, law.bounds[0], values, discrete=law.discrete, tolerance=tolerance
            )
        )
    from hsym.symbolic.charts import charts, integral_over
    from hsym.symbolic.kernels import law_log_mass

    with suppress(Unable):
        log_mass, finite = law_log_mass(law)
        return math.exp(evaluate(log_mass, values)) if evaluate(finite, values) else math.inf
    for chart in charts(list(zip(law.variables, law.bounds, strict=True)), law.region, ()):
        mass = integral_over(law.density.xreplace(chart.values) * sp.Mul(*chart.stretches), chart.ranges, ())
        if all(len(part.limits) <= 2 for part in mass.atoms(sp.Integral)):
            return float(evaluate(mass, values))
    raise Unable("the mass of the joint density was not found")


def _require_unit_mass(law: Law, values: Values, needs: sp.Basic) -> None:
    mass = _mass(law, values, _CAREFUL)
    if math.isinf(mass):
        raise ModelError(
            f"the density has infinite mass{_at(values, needs)}", law.place, "Check its signs and its support."
        )
    if abs(mass - 1) > _MASS_TOLERANCE:
        fix = "Mend its constant, or write kernel(…) for a density up to a factor."
        raise ModelError(f"the density has mass {mass:.6g}, not 1{_at(values, needs, ',')}", law.place, fix)


def _at(values: Values, needs: sp.Basic, before: str = "") -> str:
    point = shown(values, needs)
    return f"{before} at {', '.join(point)}" if point else ""
