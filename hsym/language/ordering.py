"""The order of the laws, and the checks on it: no circle, no index out of range, no element defined twice."""

from __future__ import annotations

from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

import sympy as sp

from hsym.errors import ModelError
from hsym.language.printer import to_text
from hsym.model.functions import Extremum
from hsym.model.model import Bounds, Law, Loop, indices_of, name_of


def _span(index: sp.Expr, loops: tuple[Loop, ...]) -> Bounds:
    """The lowest and highest value of an index, which is linear in the loop indices."""
    low = high = index
    for loop in loops:
        if index.has(loop.symbol) and not index.is_Indexed:
            ends = (loop.high, loop.low) if index.coeff(loop.symbol).is_negative else (loop.low, loop.high)
            low, high = low.xreplace({loop.symbol: ends[0]}), high.xreplace({loop.symbol: ends[1]})
    return Bounds(low, high)


def _spans(law: Law) -> list[Bounds]:
    return [_span(index, law.loops) for index in indices_of(law.variables[0])]


def _start(law: Law) -> list[sp.Expr]:
    return [span.low.xreplace(dict.fromkeys(span.low.free_symbols, sp.Integer(10**6))) for span in _spans(law)]


def in_order(laws: list[Law]) -> tuple[Law, ...]:
    """Parents before children."""
    by_name: dict[str, list[Law]] = defaultdict(list)
    for law in sorted(laws, key=_start):
        for variable in law.variables:
            by_name[name_of(variable)].append(law)
    extents = {name: _extent(name, parts) for name, parts in by_name.items()}
    earlier: dict[int, set[int]] = {}
    positions = {id(law): position for position, law in enumerate(laws)}
    for law in laws:
        own = by_name[name_of(law.variables[0])]
        needed = own[: [id(part) for part in own].index(id(law))]
        for parent in sorted((x for x in law.inputs if name_of(x) in by_name), key=str):
            parts = by_name[name_of(parent)]
            _require_in_range(parent, law, parts[-1], extents[name_of(parent)])
            needed += [part for part in parts if not _comes_later(part, parent, law)]
        earlier[positions[id(law)]] = {positions[id(part)] for part in needed}
    try:
        TopologicalSorter(earlier).prepare()
    except CycleError as error:
        circle = [laws[position] for position in reversed(error.args[1])]
        path = " → ".join(to_text(law.variables[0]) for law in circle)
        fix = "A law may use only variables that do not depend on it, or earlier ones in a chain."
        raise ModelError(f"the model is circular: {path}", circle[0].place, fix) from None
    done: dict[int, None] = {}
    while len(done) < len(laws):
        done[next(p for p in earlier if p not in done and earlier[p] <= done.keys())] = None
    return tuple(laws[position] for position in done)


def _comes_later(part: Law, parent: sp.Expr, child: Law) -> bool:
    """Whether `part`, a law of the parent's name, need not precede the child's statement."""
    own = indices_of(child.variables[0])
    for index, span, mine in zip(
        indices_of(parent), _spans(part), own or [None] * len(indices_of(parent)), strict=False
    ):
        if (span.low - _span(index, child.loops).high).is_positive:
            return True
        if part.loops and child.loops and mine is not None and (index - mine).is_negative:
            return True
    return False


def _extent(name: str, parts: list[Law]) -> list[Bounds]:
    """The range of each index over all of a name's statements, which must follow on from one another."""
    for before, after in pairwise(parts):
        differing = [(a, b) for a, b in zip(_spans(before), _spans(after), strict=True) if a != b]
        if len(differing) != 1 or differing[0][1].low - differing[0][0].high != 1:
            fix = f"Let each statement begin where the last ended, as in {name}[1], then {name}[t] for t in 2..n."
            raise ModelError(f"the statements for {name} overlap or leave a gap", after.place, fix)
    return [Bounds(a.low, b.high) for a, b in zip(_spans(parts[0]), _spans(parts[-1]), strict=True)]


def _require_in_range(parent: sp.Expr, child: Law, definition: Law, extent: list[Bounds]) -> None:
    parts = sp.Tuple(child.log_density, child.region, *(end for bounds in child.bounds for end in bounds))
    inner = [Loop(*limit) for total in parts.atoms(sp.Sum) if total.has(parent) for limit in total.limits]
    inner += [Loop(*limit) for top in parts.atoms(Extremum) if top.has(parent) for limit in top.limits]
    renaming = dict(zip(indices_of(definition.variables[0]), indices_of(parent), strict=True))
    renaming = {old: new for old, new in renaming.items() if old in [loop.symbol for loop in definition.loops]}
    for index, defined in zip(indices_of(parent), extent, strict=True):
        used = _span(index, (*inner, *child.loops))
        low, high = (end.xreplace(renaming) for end in defined)
        # A fixed element such as u[2] only asks that the size be large enough.
        fits_above = (high - used.high).is_nonnegative or (used.high.is_number and not high.is_number)
        if not ((used.low - low).is_nonnegative and fits_above):
            reach, there = (f"{to_text(a)}..{to_text(b)}" for a, b in (used, (low, high)))
            cause = f"an index is out of range: {to_text(parent)} runs over {reach}, but is defined for {there}"
            raise ModelError(cause, child.place, "Change a range, or give the missing elements a law of their own.")
