"""An unobservable that is a label, such as the component of a mixture: it has few values, and each is tried."""

from __future__ import annotations

from itertools import product

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.errors import Unable
from hsym.language.prose import say
from hsym.model.model import Bounds, Law, name_of, references
from hsym.symbolic.algebra import shortest
from hsym.symbolic.signs import implies
from hsym.symbolic.sums import depends_on, substitute, total
from hsym.symbolic.units import under_one_sign, unit_of
from hsym.theory.hlikelihood import HLikelihood
from hsym.theory.results import Estimator, Result

_MOST_LABELS = 4


def at_each_label(unit: sp.Expr, x: sp.Expr, bounds: Bounds) -> dict[sp.Expr, sp.Expr]:
    """One unit's log density at each value of x."""
    if not (x.is_integer and bounds.low.is_Integer and bounds.high.is_Integer):
        raise Unable("the unobservable is no label")
    if bounds.high - bounds.low >= _MOST_LABELS:
        raise Unable("the labels are too many to list")
    heights = {k: substitute(unit, {x: k}) for k in map(sp.Integer, range(bounds.low, bounds.high + 1))}
    if any(height.has(sp.nan, sp.zoo, sp.oo, -sp.oo) for height in heights.values()):
        raise Unable("a label rules some data out")
    return {k: shortest(under_one_sign(height, shortest)) for k, height in heights.items()}


def holds_for_all_labels(h: HLikelihood, condition: Boolean) -> bool:
    """Whether a condition on a label is met at each of its values."""
    for law in (law for law in h.model.latent if law.discrete and depends_on(condition, law.variables[0])):
        low, high = law.bounds[0]
        is_shared = len({each.bounds for each in h.model.laws_of(law.variables[0])}) == 1
        if is_shared and low.is_Integer and high.is_Integer and high - low < _MOST_LABELS:
            elements = [x for x in references(condition) if name_of(x) == name_of(law.variables[0])]
            labels = product(map(sp.Integer, range(low, high + 1)), repeat=len(elements))
            cases = (condition.xreplace(dict(zip(elements, each, strict=True))) for each in labels)
            return all(implies(h.model.domain, case) for case in cases)
    return False


def mixture(unit: sp.Expr, law: Law) -> sp.Expr:
    """The log of the sum of exp(unit) over the labels."""
    return sp.log(sp.Add(*map(sp.exp, at_each_label(unit, law.variable, law.bounds[0]).values())))


class Labels:
    """The likeliest label of each unit, where labels are the only unobservables."""

    def __init__(self, h: HLikelihood) -> None:
        if len(h.unobservables) != 1 or len(h.model.latent) != 1:
            raise Unable("the unobservables are not one family of labels")
        self.axis, (law,) = h.unobservables[0], h.model.latent
        if any(depends_on(sp.Tuple(*each.bounds[0], each.region), law.variable) for each in h.model.observed):
            raise Unable("a support depends on the label")
        # The label's own term is kept whole, so that each height holds the log of its weight.
        own = next(term for term in h.terms if term.law is law)
        self._rest, unit = unit_of(h.value - total(own.unit, own.loops), self.axis)
        self._heights = at_each_label(unit + own.unit, self.axis.symbol, law.bounds[0])

    def mode(self) -> Estimator:
        left, pieces = dict(self._heights), []
        for label, height in self._heights.items():
            del left[label]
            # With 0 on one side: SymPy's Piecewise swaps the sides of -a >= -b for ever.
            margins = (shortest(under_one_sign(height - other, shortest)) for other in left.values())
            pieces.append((label, sp.And(*(margin >= 0 for margin in margins))))
        reason = say("Each label is the likeliest for its unit, and the smallest in a tie.")
        return Estimator({self.axis.symbol: sp.Piecewise(*pieces)}, reason=reason, maximum="global")

    def profile(self) -> Result:
        return Result(self._rest + total(sp.Max(*self._heights.values(), evaluate=False), self.axis.loops))
