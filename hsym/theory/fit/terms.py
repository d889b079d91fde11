"""The terms of h in the form that is evaluated on data and exported.

The symbolic terms are made to be read, and two of their simplifications lose digits: a mixture is multiplied out,
and the mass of a truncated count is a long alternating sum. Such a law is evaluated as it was written.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.model.model import Bounds, Law
from hsym.numeric.log_mass import build_log_mass
from hsym.numeric.special import Sign, log_mixture
from hsym.numeric.stable import rewrite_bottom_up, split_exponent, stabilised
from hsym.symbolic.signs import implies
from hsym.theory.hlikelihood import HLikelihood, Term


def build_numeric_term(h: HLikelihood, term: Term) -> sp.Expr:
    """Return an expression equal to `term.unit` in which each normalising sum or integral is a LogMass."""
    law = term.law
    if (written := _build_written_density(law, term.log_density, h.plain_given)) is not None:
        return h.rescaled(written) + term.jacobian
    # Any sum or integral that the law was not written with is a normalising one.
    return _replace_log_masses(term.unit, h.given if law.log_density.has(sp.Sum, sp.Integral) else None)


def _replace_log_masses(expr: sp.Expr, assumptions: Sequence[Boolean] | None) -> sp.Expr:
    """Return `expr` with a LogMass for each integral whose log is taken, and each sum anywhere under a log.

    The term must be non-negative under `assumptions`; None says that this is already known.
    """

    def replace_total(node: sp.Basic, kinds: Any = (sp.Sum,)) -> sp.Basic:
        if not isinstance(node, kinds) or len(node.limits) > 1:
            return node
        x, low, high = node.limits[0]
        log_mass = build_log_mass(sp.log(node.function, evaluate=False), x, low, high, isinstance(node, sp.Sum))
        if log_mass is None or (assumptions is not None and not _is_nonnegative(node, assumptions)):
            return node
        return sp.exp(log_mass, evaluate=False)

    def replace_under_log(node: sp.Basic) -> sp.Basic:
        if not isinstance(node, sp.log):
            return node
        argument = rewrite_bottom_up(replace_total(node.args[0], (sp.Integral,)), replace_total)
        return argument.args[0] if isinstance(argument, sp.exp) else sp.log(argument, evaluate=False)

    return rewrite_bottom_up(expr, replace_under_log) if expr.has(sp.Sum, sp.Integral) else expr


def _is_nonnegative(total: sp.Sum | sp.Integral, assumptions: Sequence[Boolean]) -> bool:
    """Return whether the term of `total` is shown to be non-negative on its range."""
    x, low, high = total.limits[0]
    known = (*assumptions, Bounds(low, high).condition(x, closed=True))
    factors = sp.Mul.make_args(split_exponent(total.function)[0])
    return all(implies(known, (factor.args[0] if isinstance(factor, Sign) else factor) >= 0) for factor in factors)


def _build_written_density(law: Law, simplified: sp.Expr, assumptions: Sequence[Boolean]) -> sp.Expr | None:
    """Return the normalised log density of `law` as written, or None if the `simplified` one is as accurate."""
    if law.censoring or not (law.normalised or (law.discrete and len(law.variables) == 1 and law.region is sp.true)):
        return None
    written = stabilised(_replace_log_masses(law.log_density, assumptions))
    if law.normalised:
        return written if written.has(sp.Piecewise, log_mixture) else None
    factors = (part for logarithm in simplified.atoms(sp.log) for part in sp.Mul.make_args(logarithm.args[0]))
    sums = [base for base, _ in (factor.as_base_exp() for factor in factors) if base.is_Add]
    if not simplified.has(sp.Sum) and all(len(part.args) <= 2 for part in sums):
        return None
    log_mass = build_log_mass(written, law.variable, *law.bounds[0], is_discrete=True)
    return None if log_mass is None else written - log_mass
