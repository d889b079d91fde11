"""The variance of the score in the parameters, which the mean Hessian understates where h has a corner.

Where h is continuous in the parameters and no support moves with them, the score of each law has mean zero given its
parents. The scores of different laws and units are then uncorrelated, so the variance is a sum of E[s s'] over units.
"""

from __future__ import annotations

from functools import lru_cache
from itertools import combinations_with_replacement

import sympy as sp

from hsym.errors import Unable
from hsym.symbolic.algebra import is_zero, shortest
from hsym.symbolic.blocks import Blocks, Entry
from hsym.symbolic.conditions import tidy
from hsym.symbolic.derivatives import derivative
from hsym.symbolic.expectation import expectation, is_open
from hsym.symbolic.sums import depends_on, substitute, total
from hsym.theory.hlikelihood import HLikelihood
from hsym.theory.results import Result, Status


@lru_cache(maxsize=8)
def compute_score_variance(h: HLikelihood) -> Result:
    """Return Var(dh/dtheta) as Blocks over `h.parameters`. Raises Unable unless each law's score has mean zero."""
    parameters = [axis.symbol for axis in h.parameters]
    if any(depends_on(law.support, *h.model.parameters) for law in h.model.laws):
        raise Unable("a support depends on the parameters, so the score need not have mean zero")
    cells = dict.fromkeys(combinations_with_replacement(parameters, 2), sp.S.Zero)
    conditions = []
    for term in h.terms:
        scores = {x: substitute(_replace_signs(derivative(term.unit, x)), h.forward) for x in parameters}
        for x, score in scores.items():
            if score != 0 and not is_zero(expectation(score, h.model, (term.law,)).value):
                raise Unable(f"the score in {x} was not shown to have mean zero")
        for row, column in cells:
            mean, condition = expectation(scores[row] * scores[column], h.model)
            if condition is sp.false:
                raise Unable(f"the score in {row} or {column} has no finite variance")
            cells[row, column] += total(h.in_coordinates(mean), term.loops)
            conditions.append(h.in_coordinates(condition))
    matrix = Blocks(h.parameters, tuple(Entry(a, b, value) for (a, b), value in cells.items())).map(shortest)
    is_explicit = not any(is_open(entry.value) for entry in matrix.entries)
    return Result(matrix, Status.PROVED if is_explicit else Status.NO_CLOSED_FORM, tidy(sp.And(*conditions), h.given))


def _replace_signs(score: sp.Expr) -> sp.Expr:
    """Write sign(x) as an `if`, at which the table of kernels cuts a range."""
    return score.replace(sp.sign, lambda x: sp.Piecewise((1, x > 0), (-1, True)))
