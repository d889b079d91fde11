"""Whether a maximum that the search found is the global one. Only the algebra can say so."""

from __future__ import annotations

import math

from hsym.errors import Unable
from hsym.numeric.evaluate import evaluate
from hsym.theory.fit.answer import MethodFit
from hsym.theory.fit.concavity import is_jointly_concave
from hsym.theory.fit.problem import Problem
from hsym.theory.marginal import marginal
from hsym.theory.profile import maxima

_MOST_PARAMETERS = 3
"""With more, a closed form is rare and the search for one is slow."""


def is_global(fit: MethodFit, problem: Problem) -> bool:
    """Whether the criterion is concave, or its global maximum has a closed form with the value that was found."""
    surface = problem.whole if fit.method == "mhle" else problem.informed
    is_marginal = fit.method == "ml" or (fit.method in ("laplace", "laplace2") and problem.whole.is_gaussian)
    if not (is_marginal or fit.method == "mhle") or fit.unbounded or not surface.parameters:
        return False
    # Both the maximum and the log integral over v of a jointly concave h are concave (Prékopa's theorem).
    if is_jointly_concave(surface):
        return True
    if len(surface.parameters) > _MOST_PARAMETERS:
        return False
    h = surface.h
    over = [
        axis for axis in h.axes if axis.symbol in surface.parameters or (axis in h.unobservables and not is_marginal)
    ]
    try:
        objective = None
        if is_marginal and h.unobservables:
            if not surface.is_gaussian or (found := marginal(h)).value is None or found.where:
                return False
            objective = found.value
        for condition, maximum in maxima(h, over, objective):
            where = h.glossary.where(condition, maximum.value) if maximum.value is not None else ()
            if maximum.kind == "global" and not maximum.left and evaluate(condition, problem.values, where):
                return math.isclose(evaluate(maximum.value, problem.values, where), fit.loglik or 0, abs_tol=1e-8)
    except Unable:
        pass
    return False
