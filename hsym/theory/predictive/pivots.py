"""The predictive pivot of a location or scale model, its ancillary, and laws written in terms of it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import sympy as sp

from hsym.errors import Unable
from hsym.model.model import Bounds, Model
from hsym.model.notation import hat
from hsym.model.values import Values
from hsym.symbolic.algebra import is_zero, shortest
from hsym.symbolic.derivatives import derivative
from hsym.symbolic.logs import split_logs
from hsym.theory.predictive.elimination import at, maximise
from hsym.theory.predictive.group import Group, find_group
from hsym.theory.predictive.laws import PredictiveLaw, Predictor, kernel_of, normalised
from hsym.theory.predictive.problem import NoAnswer, Unit, read_problem
from hsym.theory.results import Definition


@dataclass(frozen=True, eq=False)
class Pivot:
    """The future value's residual, with location and scale estimated from the data by maximum likelihood."""

    group: Group

    @cached_property
    def _estimates(self) -> tuple[sp.Expr, sp.Expr]:
        """Of the future value's location and of the scale. One with no closed form is written with a hat."""
        problem = self.group.problem
        rest, point, _, _ = maximise(problem.objective(problem.data))
        pair = (self.group.standards[-1].location, self.group.s)
        if rest.ranges:
            hats = {x: hat(x) for x in self.group.declared}
            location, s = (each.xreplace({**self.group.locations, **self.group.scale}).xreplace(hats) for each in pair)
            return location, s
        return problem.abbreviated(at(pair[0], point), "c"), problem.abbreviated(at(pair[1], point), "shat", True)

    @cached_property
    def definition(self) -> Definition:
        location, s = self._estimates
        is_positive = self.group.standards[-1].bounds.low == 0 and not self.group.locations
        r = self.group.problem.fresh("r", **({"positive": True} if is_positive else {}))
        return Definition(r, (self.group.transform.forward - location) / s)

    def ancillary(self, dimension: int | None) -> sp.Expr | None:
        """What a sufficient statistic of this dimension holds beyond the estimates. None is the whole sample."""
        problem, g = self.group.problem, self.group.transform.forward
        count = sp.Add(*(unit.count for unit in problem.data))
        if len(problem.parameters) in (dimension, count):
            return None
        if dimension == len(problem.extremes) == 2 and not self.group.scale:
            least, most = (g.xreplace({problem.z: extreme.of_data}) for extreme in problem.extremes)
            return most - least
        first = problem.data[0].variable
        location = self.group.standards[0].location.xreplace(self.group.locations)
        estimated = location.xreplace({x: hat(x) for x in self.group.declared})
        is_common = location == self.group.standards[-1].location.xreplace(self.group.locations)
        return (g.xreplace({problem.z: first}) - (self._estimates[0] if is_common else estimated)) / self._estimates[1]

    def density(self, law: PredictiveLaw) -> sp.Expr | None:
        """The density of the pivot when the future value has this law, if it has a closed form."""
        problem, (w, _, backward, image) = self.group.problem, self.group.transform
        if law.named is None or problem.support_moves or self._has_hats:
            return None
        (location, s), r = self._estimates, self.definition.symbol
        z = backward.xreplace({w: location + s * r})
        bounds = Bounds(*(end if end.is_infinite else shortest((end - location) / s) for end in image))
        in_r = replace(problem, future=Unit(r, sp.S.Zero, bounds, (), False))
        log = split_logs(law.predictor.log.xreplace({law.variable: z}) + sp.log(derivative(z, r)), in_r.given)
        density = normalised(in_r, Predictor(kernel_of(in_r, log, bounds), bounds)).density
        return density if density is not None and not problem.glossary.where(density) else None

    @property
    def _has_hats(self) -> bool:
        return bool(sp.Tuple(*self._estimates).has(*map(hat, self.group.declared)))


def is_pivotal(model: Model) -> bool | None:
    """Whether the future value on its stated scale, less its estimate, has a law free of the parameters.

    That is so when the group only shifts that scale. None where there is no single future value, or no group.
    """
    try:
        problem = read_problem(model, Values())
        group = find_group(problem)
    except (NoAnswer, Unable):
        return None
    scale = model.scale_of(problem.z)
    v = scale.forward[0] if scale else problem.z
    if group is None or problem.has_parameter(v):
        return None
    return all(is_zero(derivative(derivative(v, problem.z) * move[-1], problem.z)) for move in group.moves())
