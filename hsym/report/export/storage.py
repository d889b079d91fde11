"""Where each of a model's names is kept in exported code: in `parameters`, in `latents` or in `data`."""

from __future__ import annotations

from collections.abc import Sequence

import sympy as sp

from hsym.model.model import Loop, indices_of, name_of
from hsym.model.values import Values
from hsym.numeric.tables.layout import layout_of
from hsym.report.export.code import Add, Array, Assign, Element, Field, Loops, Statement, Zeros
from hsym.report.export.names import Names
from hsym.symbolic.blocks import Axis
from hsym.symbolic.sums import depends_on, substitute
from hsym.theory.hlikelihood import HLikelihood

PARAMETERS, LATENTS = sp.symbols("parameters latents")


class Storage:
    """Arrays are flat, with the last index running fastest. A count among the unobservables goes with the data."""

    def __init__(self, h: HLikelihood, values: Values, names: Names) -> None:
        self.names, model = names, h.model
        self.held = {x: values.scalars[name] for name, x in model.symbols.items() if name in values.scalars}
        self.parameters = [x for x, _ in h.parameters if x not in self.held]
        self.latents = [self._fixed(axis) for axis in h.unobservables if axis not in h.counts]
        unknown = [axis.symbol for axis in (*h.axes, *h.declared) if axis not in h.counts]
        unknown += [x for x, _ in model.determined] + [x for scale in model.scales for x in scale.new]
        axes = layout_of(model).axes
        self.data = [
            self._fixed(Axis(x.base[[loop.symbol for loop in axes[name]]] if x.is_Indexed else x, axes.get(name, ())))
            for name, x in model.symbols.items()
            if x not in self.held and name not in map(name_of, unknown) and (name in axes or not x.is_Indexed)
        ]
        sizes = {item.name for item in model.fixed if item.role == "size"}
        stored = [
            *self.parameters,
            *(axis.symbol for axis in (*self.data, *self.latents) if axis in self.data or not axis.symbol.is_Indexed),
        ]
        self.symbols = {name_of(x): names.new(name_of(x), name_of(x) in sizes) for x in stored}
        self.fields = [Field(self.symbols[name_of(x)], name_of(x), x.is_Indexed) for x, _ in self.data]
        self.prelude: list[Sequence[Statement]] = [[field] for field in self.fields]
        self.prelude += [[Assign(self.symbols[x.name], Element(PARAMETERS, k))] for k, x in enumerate(self.parameters)]
        self._tables: dict[tuple[Loop, ...], tuple[sp.Symbol, sp.Expr]] = {}
        self._offsets = [sp.S.Zero]
        for x, loops in self.latents:
            if not x.is_Indexed:
                self.prelude.append([Assign(self.symbols[x.name], Element(LATENTS, self._offsets[-1]))])
            self._offsets.append(self._offsets[-1] + self._count(loops))
        self.size = self._offsets[-1]
        for _, loops in self.data:
            self._count(loops)

    def _fixed(self, axis: Axis) -> Axis:
        return Axis(axis.symbol, self.fixed_loops(axis.loops))

    def fixed_loops(self, loops: Sequence[Loop]) -> tuple[Loop, ...]:
        return tuple(Loop(index, *(substitute(end, self.held) for end in ends)) for index, *ends in loops)

    def index(self, letter: sp.Symbol) -> sp.Symbol:
        if letter.name not in self.symbols:
            self.symbols[letter.name] = self.names.new(letter.name, whole=True)
        return self.symbols[letter.name]

    def in_code(self, expr: sp.Basic) -> sp.Basic:
        """With each name where the code keeps it."""
        if isinstance(expr, sp.Symbol):
            return self.index(expr)
        if not isinstance(expr, sp.Indexed):
            return expr.func(*map(self.in_code, expr.args)) if expr.args else expr
        if name_of(expr) not in self.symbols:
            return Element(LATENTS, self.position(expr))
        axis = next(axis for axis in self.data if name_of(axis.symbol) == name_of(expr))
        return Element(self.symbols[name_of(expr)], self._within(axis.loops, expr.indices))

    def loops_in_code(self, loops: Sequence[Loop]) -> tuple[Loop, ...]:
        return tuple(Loop(*map(self.in_code, loop)) for loop in self.fixed_loops(loops))

    def rank(self, element: sp.Expr) -> int:
        """Which of the axes of `latents` holds an element."""
        holds = (x == element or (bool(loops) and name_of(x) == name_of(element)) for x, loops in self.latents)
        return list(holds).index(True)

    def position(self, element: sp.Expr) -> sp.Expr:
        """In `latents`."""
        loops = self.latents[self.rank(element)].loops
        return self._offsets[self.rank(element)] + self._within(loops, indices_of(element) if loops else ())

    def _within(self, loops: tuple[Loop, ...], indices: Sequence[sp.Expr]) -> sp.Expr:
        position, letters = sp.S.Zero, {loop.symbol: index for loop, index in zip(loops, indices, strict=True)}
        for depth, (loop, index) in enumerate(zip(loops, indices, strict=True)):
            if _is_ragged(loops[: depth + 1]):
                position = Element(self._table(loops[: depth + 1])[0], position)
            else:
                position *= self.in_code(loop.size)
            position += self.in_code(index - substitute(loop.low, letters))
        return position

    def _count(self, loops: tuple[Loop, ...]) -> sp.Expr:
        if not loops:
            return sp.S.One
        return self._table(loops)[1] if _is_ragged(loops) else self._count(loops[:-1]) * self.in_code(loops[-1].size)

    def _table(self, loops: tuple[Loop, ...]) -> tuple[sp.Symbol, sp.Expr]:
        """Where each group of unequal size starts, and their total size."""
        if loops not in self._tables:
            outer, groups = loops[:-1], self._count(loops[:-1])
            starts = Array(self.names.new(f"{loops[-1].symbol.name}_starts", whole=True), (groups + 1,))
            group = self._within(outer, [loop.symbol for loop in outer])
            running = Add(starts, (group + 1,), Element(starts.symbol, group) + self.in_code(loops[-1].size))
            self.prelude.append([Zeros(starts), Loops(self.loops_in_code(outer), (running,), at_once=False)])
            self._tables[loops] = starts.symbol, Element(starts.symbol, groups)
        return self._tables[loops]


def _is_ragged(loops: tuple[Loop, ...]) -> bool:
    return depends_on(loops[-1].size, *(loop.symbol for loop in loops[:-1]))
