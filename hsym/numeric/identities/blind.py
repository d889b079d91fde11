"""A model's unobservables, written out one by one and decided in independent groups."""

from __future__ import annotations

from functools import cache
from graphlib import TopologicalSorter

import sympy as sp
from sympy.utilities.iterables import connected_components

from hsym.errors import Unable
from hsym.model.model import Law, Model, name_of
from hsym.model.values import Values
from hsym.numeric.identities.joint import Joint
from hsym.numeric.identities.scalar import Scalar
from hsym.numeric.identities.terms import Decision, all_of
from hsym.numeric.units import MOST_UNITS, Units


class Identities:
    """It is given a model and parameter values, and never a claim."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._group = cache(_group)

    def decide(self, order: int, point: Values) -> list[Decision]:
        laws, scale = self._written_out(point)
        owner = {x: k for k, law in enumerate(laws) for x in law.variables}
        uses = [law.inputs.union(*(scale[x].free_symbols for x in law.variables)) for law in laws]
        edges = [(k, owner[x]) for k, used in enumerate(uses) for x in used if x in owner]
        groups = [[laws[k] for k in sorted(part)] for part in connected_components((range(len(laws)), edges))]
        found = [
            self._group(tuple(group), tuple(scale[x] for law in group for x in law.variables)).decide(order, point)
            for group in groups
        ]
        return [all_of(decisions[k] for decisions in found) for k in range(order)]

    def _written_out(self, point: Values) -> tuple[list[Law], dict[sp.Expr, sp.Expr]]:
        """Laws of plain symbols, and the scale of each. Units that are alike need only their first few."""
        model = self.model
        if any(law.discrete for law in model.latent):
            raise Unable("an unobservable is discrete")
        differ = any(name_of(x) in point.columns for law in model.latent for x in law.inputs)
        is_chain = any(len(model.laws_of(law.variables[0])) > 1 for law in model.latent)
        units = Units(model, model.latent, point, MOST_UNITS if differ else 2 if is_chain else 1)
        laws, scale = _parents_first(units.laws), {symbol: units.on_scale(x) for x, symbol in units.symbols.items()}
        if any(model.laws_of(x) for law in laws for x in law.inputs):
            raise Unable("an unobservable depends on data, or on more units than were written out")
        return laws, scale


def _group(laws: tuple[Law, ...], scale: tuple[sp.Expr, ...]) -> Scalar | Joint:
    if len(scale) == 1 and laws[0].region is sp.true:
        return Scalar(laws[0].log_density, laws[0].variable, laws[0].bounds[0], scale[0])
    return Joint(laws, scale)


def _parents_first(laws: list[Law]) -> list[Law]:
    """Chains that feed each other are out of order when written out statement by statement."""
    owner = {x: k for k, law in enumerate(laws) for x in law.variables}
    parents = {k: sorted(owner[x] for x in law.inputs if x in owner) for k, law in enumerate(laws)}
    return [laws[k] for k in TopologicalSorter(parents).static_order()]
