"""The marginal log-likelihood of a small model as nested integrals over its written-out units.

This is the slow method, for a range or a support that depends on an unobservable, and for an integral that diverges.
"""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property

import numpy as np
import sympy as sp

from hsym.errors import Unable
from hsym.model.model import Model
from hsym.model.values import Values
from hsym.numeric.densities import log_integral, normalised, ranges, restricted
from hsym.numeric.evaluate import evaluate, vectorised
from hsym.numeric.grids import Array
from hsym.numeric.scales import exact
from hsym.numeric.units import Units

_MAX_DEPTH = 3


class NestedIntegrals:
    def __init__(self, model: Model, values: Values) -> None:
        self.model, self.values = model, values
        self.units = Units(model, model.laws, values)
        self.symbols = [*model.parameters, *self.units.symbols.values()]
        self.terms = [normalised(law) for law in self.units.laws]

    @cached_property
    def integrated(self) -> tuple[sp.Expr, int]:
        """The marginal log-likelihood as nested integrals, in an order that keeps them shallow, and their depth."""
        laws = {
            x: (law, b)
            for law in self.units.laws
            if law.role == "latent"
            for x, b in zip(law.variables, ranges(law), strict=True)
        }
        terms = [
            (
                restricted(
                    term,
                    close_condition(law.support)
                    if law.role == "observed" and law.support.has(*self.symbols)
                    else law.region
                    if law.discrete
                    else sp.true,
                ),
                0,
            )
            for term, law in zip(self.terms, self.units.laws, strict=True)
        ]
        uses = [(term, depth, term.free_symbols & laws.keys()) for term, depth in terms]
        while laws:
            bounding = {x for _, bounds in laws.values() for end in bounds for x in end.free_symbols}

            def cost(x: sp.Expr) -> tuple[int, int]:
                mine = [(depth, used) for _, depth, used in uses if x in used]  # noqa: B023
                return max((depth for depth, _ in mine), default=0), len(set().union(*(used for _, used in mine)))

            x = min((x for x in reversed(laws) if x not in bounding), key=cost)
            (law, bounds), depth = laws.pop(x), cost(x)[0] + 1
            total = log_integral(sp.Add(*(term for term, _, used in uses if x in used)), x, bounds, law.discrete)
            uses = [each for each in uses if x not in each[2]] + [(total, depth, total.free_symbols & laws.keys())]
        return sp.Add(*(term for term, _, _ in uses)), max(depth for _, depth, _ in uses)

    def integrate(self, parameters: Array) -> Array:
        """Return the value for each row of `parameters`, or NaN where the integrals do not settle."""
        expr, depth = self.integrated
        if depth > _MAX_DEPTH - (len(parameters) > 1):
            raise Unable(f"the integrals are nested {depth} deep, which is too deep for the numeric check")
        result = np.array(
            np.broadcast_to(vectorised(expr, self.model.parameters, self.values)(*parameters.T), len(parameters))
        )
        for k in np.flatnonzero(np.isnan(result) & (depth == 1)):
            at = Values({x.name: exact(value) for x, value in zip(self.model.parameters, parameters[k], strict=True)})
            with suppress(Unable):
                result[k] = evaluate(expr, self.values | at)
        return result


def close_condition(condition: sp.Basic) -> sp.Basic:
    """Return the condition with a relative slack, so that an estimate on an edge counts as inside."""

    def relax(strict: sp.Rel) -> sp.Basic:
        return sp.Ge(strict.gts + sp.Abs(strict.lts, evaluate=False) / 10**13, strict.lts, evaluate=False)

    return condition.replace(lambda part: isinstance(part, sp.Lt | sp.Gt), relax)
