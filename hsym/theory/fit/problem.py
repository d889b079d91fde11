"""A model and its data, with what the methods share: the surfaces, and the starting values that the user gave."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import sympy as sp

from hsym.errors import InputError, Unable
from hsym.model.model import Law, Model, name_of
from hsym.model.values import Values
from hsym.numeric.evaluate import unfixed
from hsym.symbolic.sums import depends_on
from hsym.theory.fit.surface import Surface
from hsym.theory.hlikelihood import HLikelihood

_NO_VALUES = Values()


class Problem:
    def __init__(self, model: Model, values: Values, start: Values = _NO_VALUES) -> None:
        # A parameter's scale has no Jacobian, so it changes no estimate.
        self.model = replace(model, scales=tuple(scale for scale in model.scales if not scale.of_parameters))
        self.values, self.start = values, start
        hidden = {name_of(x) for law in model.latent for x in law.variables}
        hidden |= {name_of(x) for scale in model.scales for x in scale.new}
        needed = [sp.Tuple(law.log_density, *law.variables, *(loop.size for loop in law.loops)) for law in model.laws]
        missing = unfixed(needed, values) & set(model.symbols) - hidden - set(map(name_of, model.parameters))
        if missing:
            raise InputError(
                f"a fit needs values for {', '.join(sorted(missing))}\nGive them in the data or with --at."
            )
        self.held_unobservables = sorted(name for name in hidden if name in values)

    @cached_property
    def whole(self) -> Surface:
        return Surface(HLikelihood(self.model), self.values)

    @cached_property
    def informed(self) -> Surface:
        """For the marginal. An unobservable on which no data depend, such as a future value, integrates to 1."""
        laws = _informed_laws(self.model)
        if len(laws) < len(self.model.laws):
            variables = [x for law in laws for x in law.variables]
            scales = tuple(scale for scale in self.model.scales if depends_on(scale.old[0], *variables))
            return Surface(HLikelihood(replace(self.model, laws=laws, scales=scales)), self.values)
        try:
            return self.whole
        except Unable:  # A scale that cannot be inverted is no reason to go without the marginal.
            return Surface(HLikelihood(replace(self.model, scales=())), self.values)


def _informed_laws(model: Model) -> tuple[Law, ...]:
    kept = set(model.observed)
    while parents := {law for child in kept for x in model.parents(child) for law in model.laws_of(x)} - kept:
        kept |= parents
    return tuple(law for law in model.laws if law in kept)
