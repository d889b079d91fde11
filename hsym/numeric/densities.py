"""A unit's log density in full, and the change to the stated scales, with no algebra: integrals stand as integrals."""

from __future__ import annotations

from collections.abc import Sequence

import sympy as sp

from hsym.model.model import Bounds, Law
from hsym.numeric.sections import sections


def normalised(law: Law) -> sp.Expr:
    """For a censored value it is the log of the chance of passing the limit."""
    log_density = law.log_density
    if law.censoring:
        event, beyond = law.censoring.event, _log_tail(law, law.censoring.limit)
        # Not a Piecewise: under an integral SymPy would write out every pattern of censoring in a group.
        log_density = event * log_density + (1 - event) * beyond
    return log_density if law.normalised else log_density - _log_mass(law, ranges(law))


def ranges(law: Law) -> list[Bounds]:
    """Each coordinate's bounds, given the earlier ones. A region of counts stays a matter of `law.region`."""
    return list(law.bounds) if law.discrete else sections(law.variables, law.bounds, law.region)


def log_integral(log_f: sp.Expr, x: sp.Expr, bounds: Bounds, discrete: bool) -> sp.Expr:
    whole = (sp.Sum if discrete else sp.Integral)(sp.exp(log_f, evaluate=False), (x, *bounds))
    return sp.log(whole, evaluate=False)


def restricted(log_f: sp.Expr, condition: sp.Basic) -> sp.Expr:
    return log_f if condition is sp.true else sp.Piecewise((log_f, condition), (-sp.oo, True), evaluate=False)


def _log_tail(law: Law, limit: sp.Expr) -> sp.Expr:
    """A tail that is exponential is worth knowing, since the others cost an integral for each observation."""
    x, high = sp.Dummy(real=True), law.bounds[0].high
    log_density = law.log_density.xreplace({law.variable: x})
    if (
        high is sp.oo
        and not law.discrete
        and log_density.is_polynomial(x)
        and not (slope := log_density.diff(x)).has(x)
    ):
        return log_density.xreplace({x: limit}) - sp.log(-slope)
    return _log_mass(law, [Bounds(limit, high)])


def _log_mass(law: Law, bounds: Sequence[Bounds]) -> sp.Expr:
    running = {x: sp.Symbol(f"{k} ", real=True) for k, x in enumerate(law.variables)}
    total = restricted(law.log_density, law.region if law.discrete else sp.true).xreplace(running)
    for x, each in reversed(list(zip(running.values(), bounds, strict=True))):
        total = log_integral(total, x, Bounds(*(end.xreplace(running) for end in each)), law.discrete)
    return total


def jacobian_blocks(scale: Sequence[sp.Expr], variables: Sequence[sp.Expr]) -> list[tuple[list[int], sp.Matrix]]:
    """The diagonal blocks of dv/du, each with its positions."""
    cells = {(r, c): v.diff(x) for r, v in enumerate(scale) for c, x in enumerate(variables) if v.has(x)}
    slopes = sp.SparseMatrix(len(scale), len(scale), cells)
    return [(part, sp.Matrix(slopes.extract(part, part))) for part in slopes.connected_components()]


def log_size(determinant: sp.Expr) -> sp.Expr:
    """log|x|, written so that its derivative is plain."""
    return sp.log(determinant**2, evaluate=False) / 2
