"""The coordinates of h: the parameters and the unobservables on their stated scales, and where they range."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property, cmp_to_key
from itertools import pairwise

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.errors import Unable
from hsym.language.expressions import index_symbol
from hsym.model.model import Bounds, Law, Loop, Model, Scale, indices_of, name_of
from hsym.symbolic.blocks import Axis, axis_of
from hsym.symbolic.constraints import Constraint
from hsym.symbolic.gradients import compare
from hsym.symbolic.inverses import Inverse, invert
from hsym.symbolic.signs import implies
from hsym.symbolic.sums import depends_on, substitute


class Coordinates:
    def __init__(self, model: Model) -> None:
        self.model = model

    @cached_property
    def declared(self) -> tuple[Axis, ...]:
        """The parameters and then the unobservables, before any change of scale."""
        latent = {name_of(x): x for law in self.model.latent for x in law.variables}
        by_place = sorted(latent.values(), key=lambda x: min(_start(law) for law in self.model.laws_of(x)))
        return (*map(Axis, self.model.parameters), *(axis for x in by_place for axis in _axes(self.model, x)))

    @cached_property
    def axes(self) -> tuple[Axis, ...]:
        return tuple(axis._replace(symbol=self.on_scale(axis.symbol)) for axis in self.declared)

    @property
    def parameters(self) -> tuple[Axis, ...]:
        return self.axes[: len(self.model.parameters)]

    @property
    def unobservables(self) -> tuple[Axis, ...]:
        return self.axes[len(self.model.parameters) :]

    @property
    def counts(self) -> tuple[Axis, ...]:
        """The unobservables that are discrete, and so have no derivative."""
        return tuple(axis for axis in self.unobservables if axis.symbol.is_integer)

    def on_scale(self, variable: sp.Expr) -> sp.Expr:
        """The coordinate that stands for a declared name."""
        scale = self.model.scale_of(variable)
        return scale.new[scale.old.index(variable)] if scale and not variable.is_integer else variable

    @cached_property
    def plain_given(self) -> tuple[Boolean, ...]:
        """All that is known of the declared names, with a parent's support under each index it is used at."""
        known = list(self.model.domain)
        for law in self.model.laws:
            known += [law.support, *law.requires]
            for parent in sorted(self.model.parents(law), key=sp.default_sort_key):
                known.append(self._fixed_part(self._plain_bounds(parent)).condition(parent, bool(parent.is_integer)))
        return _flat(known)

    @cached_property
    def given(self) -> tuple[Boolean, ...]:
        """All that is known, in the coordinates."""
        scaled = [x for scale in self._inverses for x in scale.old]
        kept = [condition for condition in self.plain_given if not depends_on(condition, *scaled)]
        used = sorted(sp.Tuple(*(law.log_density for law in self.model.laws)).atoms(sp.Indexed), key=str)
        elements = [(self.on_scale(x), y) for y in scaled for x in [y, *used] if name_of(x) == name_of(y)]
        ranges = [self.bounds[axis_of(v, self.axes).symbol].condition(v) for v, _ in elements]
        moved = [self.in_coordinates(condition) for condition in self.plain_given if condition not in kept]
        known = _flat([*kept, *ranges])
        return _flat([*known, *(condition for condition in moved if not implies(known, condition))])

    @cached_property
    def inverse(self) -> dict[sp.Expr, sp.Expr]:
        """Each declared name that has a scale, in the coordinates. A key u[i] is a pattern for `substitute`."""
        values = {x: e for scale, found in self._inverses.items() for x, e in zip(scale.old, found.old, strict=True)}
        return {x: substitute(value, values) for x, value in values.items()}

    @cached_property
    def forward(self) -> dict[sp.Expr, sp.Expr]:
        """Each coordinate that is a scale, in the declared names."""
        return {v: e for scale in self._scales for v, e in zip(scale.new, scale.forward, strict=True)}

    def in_coordinates(self, expr: sp.Basic) -> sp.Basic:
        return substitute(expr, self.inverse)

    @cached_property
    def bounds(self) -> dict[sp.Expr, Bounds]:
        """For each axis' symbol, the bounds that do not move with other coordinates. `constraints` has the rest."""
        return {x: self._fixed_part(bounds) for x, bounds in self.moving_bounds.items()}

    @cached_property
    def constraints(self) -> tuple[Constraint, ...]:
        """Supports and bounds that move with the coordinates. Their ends count as inside."""
        known = _flat(bounds.condition(x) for x, bounds in self.bounds.items())
        known += tuple(condition for condition in self.plain_given if not self._moves(condition))
        found = (Constraint(part, loops) for whole, loops in self._limits() for part in _flat([whole]))
        return tuple(c for c in dict.fromkeys(found) if self._moves(c.condition) and not implies(known, c.condition))

    @cached_property
    def size_condition(self) -> Boolean:
        """That no loop's range is reversed, which a sum's closed form needs: 3..n has n - 2 terms only for n >= 2."""
        return sp.And(*(loop.high >= loop.low - 1 for law in self.model.laws for loop in law.loops))

    def _limits(self) -> Iterator[Constraint]:
        own = [x for scale in self._inverses if len(scale.old) == 1 for x in scale.old]
        for x, loops in self.axes:
            if depends_on(x, *map(self.on_scale, own)):
                yield Constraint(self.moving_bounds[x].condition(x), loops)
        for item in self.model.fixed:
            for condition in (*item.conditions, *item.assumed):
                if not (item.symbol in own and condition.free_symbols == {item.symbol}):
                    yield Constraint(self.in_coordinates(condition))
        for law in self.model.laws:
            support = law.region if depends_on(sp.Tuple(*law.variables), *own) else law.support
            yield Constraint(self.in_coordinates(sp.And(support, *law.requires)), law.loops)

    @property
    def _scales(self) -> list[Scale]:
        return [scale for scale in self.model.scales if not scale.old[0].is_integer]

    @cached_property
    def _inverses(self) -> dict[Scale, Inverse]:
        return {s: invert(s, [self._plain_bounds(x) for x in s.old], self.plain_given) for s in self._scales}

    @cached_property
    def moving_bounds(self) -> dict[sp.Expr, Bounds]:
        found = {}
        for (x, _), (v, _) in zip(self.declared, self.axes, strict=True):
            bounds = self._plain_bounds(x)
            for scale, inverse in self._inverses.items():
                for old, new_bounds in zip(scale.old, inverse.bounds, strict=True):
                    if name_of(old) == name_of(x):
                        bounds = _at(new_bounds, old, x)
            found[v] = Bounds(*map(self.in_coordinates, bounds))
        return found

    def _plain_bounds(self, x: sp.Expr) -> Bounds:
        """For a chain, an end on which its laws differ is left open."""
        found = [item.bounds for item in self.model.fixed if item.symbol == x]
        for law in self.model.laws_of(x):
            found += [_at(b, y, x) for y, b in zip(law.variables, law.bounds, strict=True) if name_of(y) == name_of(x)]
        found = found or [Bounds()]
        ends = zip(zip(*found, strict=True), Bounds(), strict=True)
        return Bounds(*(each[0] if len(set(each)) == 1 else far for each, far in ends))

    def _fixed_part(self, bounds: Bounds) -> Bounds:
        return Bounds(*(far if self._moves(end) else end for end, far in zip(bounds, Bounds(), strict=True)))

    def _moves(self, expr: sp.Basic) -> bool:
        return depends_on(expr, *(axis.symbol for axis in (*self.axes, *self.declared)))


def _axes(model: Model, variable: sp.Expr) -> list[Axis]:
    """One axis for all the statements that give a name its law, unless each is about one element."""
    stated = [Axis(x, law.loops) for law in model.laws_of(variable) for x in law.variables if depends_on(x, variable)]
    stated = [axis for axis in stated if name_of(axis.symbol) == name_of(variable)]
    if not any(axis.loops for axis in stated) or len(stated[0].loops) == len(indices_of(variable)) >= len(stated) == 1:
        return stated
    widest = max(stated, key=lambda axis: len(axis.loops))
    typical = [k if k in (loop.symbol for loop in widest.loops) else None for k in indices_of(widest.symbol)]
    indices = [index or index_symbol(f"i{place}") for place, index in enumerate(typical)]
    boxes = [_box(axis, indices) for axis in stated]
    loops = []
    for index, spans in zip(indices, zip(*boxes, strict=True), strict=True):
        ordered = sorted(set(spans), key=lambda span: cmp_to_key(compare)(span[0]))
        if any(before[1] + 1 != after[0] for before, after in pairwise(ordered)):
            raise Unable(f"the elements of {name_of(variable)} do not fill one range")
        loops.append(Loop(index, ordered[0][0], ordered[-1][1]))
    return [Axis(variable.base[tuple(indices)], tuple(loops))]


def _box(axis: Axis, indices: list[sp.Symbol]) -> list[tuple[sp.Expr, sp.Expr]]:
    """The lowest and highest value of each index of one statement."""
    renaming = {own: index for own, index in zip(indices_of(axis.symbol), indices, strict=True) if own.is_Symbol}
    spans = {symbol: (substitute(low, renaming), substitute(high, renaming)) for symbol, low, high in axis.loops}
    return [spans.get(own, (own, own)) for own in indices_of(axis.symbol)]


def _at(bounds: Bounds, element: sp.Expr, other: sp.Expr) -> Bounds:
    renaming = {a: b for a, b in zip(indices_of(element), indices_of(other), strict=True) if a.is_Symbol}
    return Bounds(*(substitute(end, renaming) for end in bounds))


def _start(law: Law) -> int:
    return law.place.start if law.place else 0


def _flat(conditions: Iterator[Boolean] | list[Boolean]) -> tuple[Boolean, ...]:
    return tuple(dict.fromkeys(part for whole in conditions for part in sp.And.make_args(whole) if part is not sp.true))
