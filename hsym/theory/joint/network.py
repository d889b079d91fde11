"""A model's laws as the verdict sees them: on the stated scales, each given its parents."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import chain, islice
from typing import TYPE_CHECKING

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.errors import ModelError, Unable
from hsym.language.ordering import in_order
from hsym.language.printer import to_text
from hsym.model.model import Bounds, Law, Model, Scale, indices_of, name_of, references
from hsym.model.values import Values
from hsym.symbolic.algebra import factor, factors
from hsym.symbolic.derivatives import derivative
from hsym.symbolic.logs import split_logs
from hsym.symbolic.quantifiers import Given, Ranges, almost_everywhere, within
from hsym.symbolic.signs import implies
from hsym.symbolic.sums import depends_on, substitute
from hsym.theory.bartlett import Density
from hsym.theory.joint.jacobians import inverse_jacobian, jacobian_determinant

if TYPE_CHECKING:
    from hsym.symbolic.charts import Chart

COUNT = sp.Dummy("count", positive=True)


def fixed_values(model: Model, values: Values) -> dict[sp.Expr, sp.Expr]:
    return {item.symbol: values.scalars[item.name] for item in model.fixed if item.name in values.scalars}


def _specialised(law: Law, point: dict[sp.Expr, sp.Expr]) -> Law:
    bounds = tuple(Bounds(*(substitute(end, point) for end in each)) for each in law.bounds)
    log_density, region = substitute(law.log_density, point), substitute(law.region, point)
    return replace(law, log_density=log_density, bounds=bounds, region=region)


class Network:
    def __init__(self, model: Model, given: Given) -> None:
        if any(len(scale.old) > 1 for scale in model.scales):
            model = replace(model, scales=tuple(part for scale in model.scales for part in _one_by_one(scale)))
        self.model, self.given = model, given
        self.random_names = {name_of(x) for law in model.laws for x in law.variables}

    def at(self, point: dict[sp.Expr, sp.Expr]) -> Network:
        """With numbers for some fixed quantities. A statement whose loop is then empty is left out."""
        if not point:
            return self
        model = self.model
        laws = [law for law in model.laws if not any(substitute(each.size, point).is_nonpositive for each in law.loops)]
        laws = [_specialised(law, point) for law in laws]
        scales = [replace(s, forward=tuple(substitute(g, point) for g in s.forward)) for s in model.scales]
        given = (substitute(condition, point) for condition in self.given)
        fixed = tuple(item for item in model.fixed if item.symbol not in point)
        specialised = replace(model, fixed=fixed, laws=tuple(laws), scales=tuple(scales))
        return Network(specialised, tuple(condition for condition in given if condition is not sp.true))

    @cached_property
    def laws(self) -> tuple[Law, ...]:
        """Laws that one scale ties are joined, and a joint law of independent variables is taken apart."""
        laws = [self._abridged(law) for law in self.model.laws]
        for scale in self.model.scales:
            tied = [law for law in laws if depends_on(sp.Tuple(*law.variables), *scale.old)]
            if len(scale.old) > 1 and len(tied) > 1:
                try:
                    laws = list(in_order([*(law for law in laws if law not in tied), _joined(tied)]))
                except ModelError:
                    raise Unable("a joint scale ties variables that have another between them") from None
        return tuple(part for law in laws for part in self._taken_apart(law))

    @property
    def latent(self) -> list[Law]:
        return [law for law in self.laws if law.role == "latent"]

    def _abridged(self, law: Law) -> Law:
        """A sum of parents as any multiple of one term. That bounds a convex function of it, by Jensen's inequality."""
        sums = [total for total in law.log_density.atoms(sp.Sum) if self.random(total)]
        if not sums:
            return law
        return replace(law, log_density=law.log_density.xreplace({total: COUNT * total.function for total in sums}))

    def _taken_apart(self, law: Law) -> list[Law]:
        ends = sp.Tuple(*(end for bounds in law.bounds for end in bounds))
        if len(law.variables) == 1 or law.discrete or law.region is not sp.true or ends.has(*law.variables):
            return [law]
        terms = sp.Add.make_args(sp.expand(split_logs(law.log_density, self.inside(law)), log=False, power_exp=False))
        if self.has_joint_scale(law) or any(sum(map(term.has, law.variables)) > 1 for term in terms):
            return [law]
        kernels = (sp.Add(*(term for term in terms if term.has(x))) for x in law.variables)
        rows = zip(law.variables, law.bounds, kernels, strict=True)
        return [replace(law, variables=(x,), bounds=(b,), log_density=f, normalised=False) for x, b, f in rows]

    def has_joint_scale(self, law: Law) -> bool:
        return any(len(scale.old) > 1 for scale in self.scales_of(law))

    def scales_of(self, law: Law) -> list[Scale]:
        return list(dict.fromkeys(filter(None, map(self.model.scale_of, law.variables))))

    def on_scale(self, x: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        """The coordinate that stands for a variable, and its value."""
        scale = self.model.scale_of(x)
        return (scale.new[scale.old.index(x)], scale.forward[scale.old.index(x)]) if scale else (x, x)

    def random(self, expr: sp.Basic) -> list[sp.Expr]:
        """The model's variables in an expression, parents first."""
        return self._sorted(x for x in references(expr) if name_of(x) in self.random_names)

    def parents(self, law: Law) -> list[sp.Expr]:
        return self._sorted(x for x in law.inputs if name_of(x) in self.random_names)

    def _sorted(self, variables: Iterable[sp.Expr]) -> list[sp.Expr]:
        return sorted(variables, key=lambda x: (self._depths[name_of(x)], str(x)))

    @cached_property
    def _depths(self) -> dict[str, int]:
        return {name_of(x): depth for depth, law in enumerate(self.model.laws) for x in law.variables}

    def is_in_chain(self, x: sp.Expr) -> bool:
        """Whether a variable's name is among its own ancestors."""
        waiting, seen = [name_of(x)], set[str]()
        while waiting:
            fresh = self._parent_names[waiting.pop()] - seen
            seen |= fresh
            waiting += fresh
        return name_of(x) in seen

    @cached_property
    def _parent_names(self) -> dict[str, set[str]]:
        found: dict[str, set[str]] = {name: set() for name in self.random_names}
        for law in self.laws:
            for x in law.variables:
                found[name_of(x)].update(map(name_of, self.parents(law)))
        return found

    def laws_at(self, element: sp.Expr, laws: Iterable[Law] | None = None) -> Iterator[Law]:
        """Each law that an element such as u[t - 1] may have, written for that element."""
        from hsym.symbolic.expectation.elements import element_of

        for law in self.laws if laws is None else laws:
            for x in (x for x in law.variables if name_of(x) == name_of(element)):
                pairs = list(zip(indices_of(x), indices_of(element), strict=True))
                starts = {loop.symbol: loop.low for loop in law.loops}
                apart = (mine < starts[own] if own in starts else sp.Ne(mine, own) for own, mine in pairs)
                if sp.true not in apart:
                    yield element_of(law, indices_of(element))

    def ranges(self, variables: Iterable[sp.Expr]) -> Ranges:
        """Bounds that hold whichever law of a chain an element has."""
        found = []
        for x in variables:
            options = [
                law.bounds[law.variables.index(x)] for law in self.laws_at(x, self.model.laws) if x in law.variables
            ]
            ends = zip(zip(*options, strict=True), Bounds(), strict=True) if options else ()
            bounds = Bounds(*(each[0] if len(set(each)) == 1 else far for each, far in ends))
            found.append((x, bounds))
        return found

    def around(self, law: Law) -> Given:
        """All that is known of what a law is conditional on."""
        return self._with_supports(self.parents(law))

    def _with_supports(self, variables: list[sp.Expr]) -> Given:
        laws = (list(self.laws_at(x, self.model.laws)) for x in variables)
        regions = (only.region for only, *others in filter(None, laws) if not others and only.region is not sp.true)
        return (*within(self.ranges(variables), self.given), *regions)

    def almost_surely(self, condition: Boolean) -> Boolean:
        """The exact condition on the fixed quantities, for a condition on the variables too."""
        variables = self.random(condition)
        if not variables:
            return condition
        if implies(self._with_supports(variables), condition):
            return sp.true
        supports = [{(law.bounds, law.region) for law in self.laws_at(x, self.model.laws)} for x in variables]
        if any(len(each) > 1 or self.random(sp.Tuple(*sp.flatten(each))) for each in supports):
            raise Unable(f"could not tell when {to_text(condition)} throughout the support")
        return almost_everywhere(condition, self.ranges(variables), self.given)

    def inside(self, law: Law) -> Given:
        return (*self.around(law), *sp.And.make_args(law.support))

    def charts(self, law: Law) -> Iterator[Chart]:
        """That of the stated coordinates comes first if they fill a rectangle, unless the region's own chart serves."""
        from hsym.symbolic.charts import chart_of, charts

        region = list(zip(law.variables, law.bounds, strict=True)), law.region, self.around(law)
        plain = charts(*region)
        first = list(islice(plain, 1))
        serves = first and law.region is not sp.true and all(_separates(s, first[0]) for s in self.scales_of(law))
        if self.has_joint_scale(law) and not serves:
            with suppress(Unable):
                yield chart_of([self.on_scale(x)[1] for x in law.variables], *region)
        yield from chain(first, plain)

    def density(self, law: Law) -> Density:
        forward = self.on_scale(law.variable)[1] if law.role == "latent" else law.variable
        scale = None if forward == law.variable else forward
        return Density(law.log_density, law.variable, law.bounds[0], scale, self.around(law), law.normalised)

    def log_density(self, law: Law) -> sp.Expr:
        """On the stated scale, but written in the variables as they were declared."""
        log_f = split_logs(law.log_density, self.inside(law))
        for scale in self.scales_of(law):
            for part in sp.Mul.make_args(jacobian_determinant(scale)):
                base, exponent = part.as_base_exp()
                log_f -= exponent * (sp.log(base) if base.free_symbols or base is sp.E else 0)
        return log_f

    def directions(self, law: Law) -> list[sp.Expr]:
        """The unobservables whose coordinates a law's log density depends on."""
        found = [x for x in (*law.variables, *self.parents(law)) if self.model.laws_of(x)[0].role == "latent"]
        scales = filter(None, map(self.model.scale_of, found))
        return list(dict.fromkeys([*found, *(x for scale in scales for x in scale.old)]))

    def slope(self, expr: sp.Expr, x: sp.Expr) -> sp.Expr:
        """The derivative in the coordinate that stands for x, or in a parameter, with the other coordinates held."""
        if name_of(x) not in self.random_names:
            scaled = (y for y in self.random(expr) if self.model.scale_of(y))
            moved = dict.fromkeys(old for y in scaled for old in self.model.scale_of(y).old)  # type: ignore[union-attr]
            drifts = ((derivative(self.on_scale(y)[1], x), y) for y in moved)
            return derivative(expr, x) - sp.Add(*(drift * self.slope(expr, y) for drift, y in drifts if drift != 0))
        scale = self.model.scale_of(x)
        if scale is None:
            return derivative(expr, x)
        speeds = zip(inverse_jacobian(scale)[:, scale.old.index(x)], scale.old, strict=True)
        total = sp.Add(*(speed * term for speed, y in speeds for term in sp.Add.make_args(derivative(expr, y))))
        return factor(total) if len(scale.old) > 1 else total


def _one_by_one(scale: Scale) -> list[Scale]:
    """A joint scale whose coordinates each use one variable, as a scale for each."""
    used = [tuple(x for x in scale.old if value.has(x)) for value in scale.forward]
    if len(set(used)) < len(used) or any(len(old) != 1 for old in used):
        return [scale]
    return [
        replace(scale, new=(v,), old=old, forward=(g,))
        for v, old, g in zip(scale.new, used, scale.forward, strict=True)
    ]


def _separates(scale: Scale, chart: Chart) -> bool:
    """Whether each place where the scale is singular is fixed by one of the chart's coordinates."""
    inverse = inverse_jacobian(scale)
    singular = sp.Mul(jacobian_determinant(scale), *{sp.denom(entry) ** 2 for entry in inverse})
    parts = (part for part, _ in factors(singular.xreplace(chart.values))[1])
    return all(sum(part.has(t) for t, _ in chart.ranges) < 2 for part in parts)


def _joined(laws: list[Law]) -> Law:
    variables = tuple(x for law in laws for x in law.variables)
    if len(set(map(name_of, variables))) < len(variables) or len({law.loops for law in laws}) > 1:
        raise Unable("a joint scale ties variables whose statements run over different indices")
    if any(not law.normalised and law.inputs & set(variables) for law in laws):
        raise Unable("a joint scale ties a kernel to its parent")
    stated = [(x, bounds) for law in laws for x, bounds in zip(law.variables, law.bounds, strict=True)]
    boxes = [Bounds(*(far if e.has(*variables) else e for e, far in zip(b, Bounds(), strict=True))) for _, b in stated]
    cuts = [bounds.condition(x) for (x, bounds), box in zip(stated, boxes, strict=True) if bounds != box]
    return replace(
        laws[0],
        variables=variables,
        log_density=sp.Add(*(law.log_density for law in laws)),
        bounds=tuple(boxes),
        region=sp.And(*cuts, *(law.region for law in laws)),
        normalised=all(law.normalised for law in laws),
    )
