"""What a model expects of a table: the indices that number its rows, and those of each name."""

from __future__ import annotations

from dataclasses import dataclass

import sympy as sp

from hsym.errors import DataError
from hsym.language.printer import to_text
from hsym.model.functions import Extremum
from hsym.model.model import Law, Loop, Model, indices_of, name_of

Axes = tuple[Loop, ...]


@dataclass(frozen=True)
class Layout:
    axes: dict[str, Axes]
    """For each observed, latent and known name."""
    chained: set[sp.Expr]
    """The upper ends of the indices along which a law looks back, so that order and gaps matter."""

    def position(self, axis: Loop, among: Axes) -> int | None:
        """Statements may use different letters for one index, so the range decides, and then the letter."""
        same = [k for k, other in enumerate(among) if _shape(other.high) == _shape(axis.high)]
        return next((k for k in same if among[k].symbol == axis.symbol), same[0] if same else None)

    def positions(self, axes: Axes, among: Axes) -> list[int] | None:
        found = [k for axis in axes if (k := self.position(axis, among)) is not None]
        return found if len(set(found)) == len(axes) else None

    def is_crossed(self, level: int, rows: Axes) -> bool:
        """Whether something has this index without those before it, so that its labels hold across groups."""
        found = (self.positions(axes, rows) or [] for axes in self.axes.values())
        return any(level in levels and levels[: level + 1] != list(range(level + 1)) for levels in found)


def _shape(size: sp.Expr) -> sp.Expr | str:
    return name_of(size) if size.is_Indexed else size


def _variable_axes(laws: tuple[Law, ...]) -> Axes:
    first, last = laws[0], laws[-1]
    letters = [loop.symbol for law in laws for loop in law.loops]
    lows, highs = {loop.symbol: loop.low for loop in first.loops}, {loop.symbol: loop.high for loop in last.loops}
    axes = []
    for start, end in zip(indices_of(first.variables[0]), indices_of(last.variables[0]), strict=True):
        letter = next((index for index in (end, start) if index in letters), sp.Dummy("index"))
        axes.append(Loop(letter, start.xreplace(lows), end.xreplace(highs)))
    return tuple(axes)


def layout_of(model: Model) -> Layout:
    axes: dict[str, Axes] = {}
    chained = set()
    for law in model.laws:
        event = [law.censoring.event] if law.censoring else []
        for variable in (*law.variables, *event):
            axes[name_of(variable)] = _variable_axes(model.laws_of(law.variables[0]))
    for law in model.laws:
        own = {axis.symbol: axis for axis in axes[name_of(law.variables[0])]}
        totals = law.log_density.atoms(sp.Sum, Extremum)
        loops = {limit[0]: Loop(*limit) for total in totals for limit in total.limits} | own
        sizes = {size for loop in law.loops for size in loop.high.atoms(sp.Indexed)}
        for x in sorted(law.inputs | sizes, key=str):
            used = [[loops[s] for s in index.free_symbols if s in loops] for index in indices_of(x)]
            pairs = zip(indices_of(x), used, strict=True)
            chained |= {found[0].high for index, found in pairs if found and index != found[0].symbol}
            if all(len(found) == 1 for found in used):
                axes.setdefault(name_of(x), tuple(found[0] for found in used))
    _require_within_rows(model, axes)
    return Layout(axes, chained)


def _require_within_rows(model: Model, axes: dict[str, Axes]) -> None:
    for law in model.laws:
        ends = [{loop.symbol: loop[side] for loop in law.loops} for side in (1, 2)]
        for x in sorted((x for x in law.inputs if x.is_Indexed and not model.laws_of(x)), key=str):
            reach = [(index.xreplace(ends[0]), index.xreplace(ends[1])) for index in x.indices]
            if name_of(x) not in axes or any(
                (low - axis.low).is_negative or (high - axis.high).is_positive
                for (low, high), axis in zip(reach, axes[name_of(x)], strict=True)
            ):
                raise DataError(f"no row of a table holds {to_text(x)}. Give that value a known name of its own.")
