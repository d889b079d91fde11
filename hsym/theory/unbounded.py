"""A path along which h grows without bound.

An unobservable is put at the mode of one law, and that law's parameters are sent to an end of their range, so that
the law gathers at its mode. h is unbounded if that term tends to infinity, and the others do not fall as fast.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress

import sympy as sp

from hsym.errors import Unable
from hsym.language.prose import Prose, joined, say
from hsym.model.model import Bounds, name_of, references
from hsym.model.notation import phrase
from hsym.model.values import Values
from hsym.symbolic.algebra import shortest
from hsym.symbolic.asymptotics import limit
from hsym.symbolic.blocks import Axis
from hsym.symbolic.logs import split_logs
from hsym.symbolic.peaks import peaks
from hsym.symbolic.signs import implies
from hsym.symbolic.sums import depends_on, substitute
from hsym.symbolic.units import unit_of
from hsym.theory.hlikelihood import HLikelihood, Term

_FAR = sp.Symbol("far#", positive=True)
_LARGE = 10**6
_Path = dict[sp.Expr, sp.Expr]


def unbounded_path(h: HLikelihood, over: Sequence[Axis]) -> Prose:
    """A sentence, or nothing if no such path was found in these coordinates."""
    parameters = [x for x, _ in h.parameters if Axis(x) in over]
    terms = [] if h.constraints else [term for term in h.terms if not term.law.discrete]
    # Laws that share parameters, as the steps of a Dirichlet law do, can gather only together.
    latent = [term for term in terms if term.law.role == "latent"]
    for sources in [[term] for term in terms] + [latent] * (len(latent) > 1):
        units = sp.Tuple(*(term.unit for term in sources))
        own = [x for x in parameters if depends_on(units, x) and h.bounds[x] != Bounds()]
        own += [x for x in parameters if x not in own and x in h.forward and depends_on(units, x)]
        modes = {x: mode for term in sources for x, mode in _modes(h, term).items()} if own else {}
        if depends_on(sp.Tuple(*(place for place, _ in modes.values())), *modes):
            continue
        for path, words in _paths(h, own):
            with suppress(Unable):
                if _diverges(h, sources, modes, path):
                    held = joined(phrase(x, " = ", mode) for x, (mode, _) in modes.items())
                    return say("h is unbounded: it tends to ", sp.oo, " as ", words, " with ", held, ".")
    return say()


def find_unbounded_end(h: HLikelihood, values: Values) -> Prose:
    """Return a sentence if h at these `values` tends to infinity at an end of an unobservable's range, else nothing."""
    point = {x: values.scalars[name] for name, x in h.model.symbols.items() if x.is_Symbol and name in values.scalars}
    for axis in (axis for axis in h.unobservables if axis not in h.counts):
        x = axis.symbol
        if any(depends_on(constraint.condition, x) for constraint in h.constraints):
            continue
        fixed = {y: value for y, value in point.items() if y != x}
        given = [substitute(condition, fixed) for condition in h.given if not depends_on(condition, x)]
        for end, side in zip(h.bounds[x], (1, -1), strict=True):
            with suppress(Unable):
                unit = h.glossary.name(unit_of(h.value, axis)[1], fully=True)
                if end.is_finite and not any(depends_on(part, x) for part in unit.atoms(sp.Sum, sp.Integral)):
                    limits = limit(substitute(unit, fixed), x, substitute(end, fixed), side, given)
                    if {value for _, value in limits} == {sp.oo}:
                        opening = "At these values h is unbounded" if fixed else "h is unbounded"
                        return say(opening, ": it tends to ", sp.oo, " as ", phrase(x, " → ", end), ".")
    return say()


def _modes(h: HLikelihood, term: Term) -> dict[sp.Expr, tuple[sp.Expr, sp.Basic]]:
    """The place of a term's peak in each of its own unobservables, with the condition for it."""
    for x, loops in h.unobservables:
        elements = [each for each in references(term.unit) if name_of(each) == name_of(x)]
        own = depends_on(x, *map(h.on_scale, term.law.variables))
        if len(elements) == 1 and (own or (term.law.role == "observed" and term.loops == loops)):
            with suppress(Unable):
                return {x: _peak(h, term.unit, elements[0], h.bounds[x])}
    return {}


def _peak(h: HLikelihood, unit: sp.Expr, element: sp.Expr, bounds: Bounds) -> tuple[sp.Expr, sp.Basic]:
    kinks = [kink for kink in unit.atoms(sp.Abs) if depends_on(kink, element)]
    peak = peaks(-(kinks[0].args[0] ** 2) if len(kinks) == 1 else unit, element, bounds, h.given)[0]
    if peak.kind not in ("global", "local") or depends_on(peak.place, element):
        raise Unable("the law has no interior mode")
    return peak.place, peak.condition


def _paths(h: HLikelihood, parameters: list[sp.Expr]) -> Iterator[tuple[_Path, Prose]]:
    for x in parameters:
        low, high = h.bounds[x]
        for end, place in ((low, low + 1 / _FAR), (high, high - 1 / _FAR)):
            yield {x: place if end.is_finite else sp.sign(end) * _FAR}, say(phrase(x, " → ", end))
    growing = [x for x in parameters if h.bounds[x] == Bounds(sp.S.Zero, sp.oo)]
    if len(growing) > 1:
        yield {x: x * _FAR for x in growing}, say(phrase(tuple(growing), " → ", sp.oo), " in fixed ratios")


def _diverges(h: HLikelihood, sources: list[Term], modes: dict, path: _Path) -> bool:
    fixed = [c for c in h.given if not depends_on(c, *(x for x, _ in h.axes))]
    given = (*fixed, *(bounds.condition(x) for x, bounds in h.bounds.items()))
    given += tuple(c for c in h.given if c not in given and not depends_on(c, *modes, *path))
    places = {x: place for x, (place, _) in modes.items()}
    if not all(implies((*given, _FAR > _LARGE), substitute(when, path)) for _, when in modes.values()):
        return False

    def ends(expr: sp.Expr) -> set[sp.Expr]:
        along = shortest(split_logs(substitute(substitute(expr, places), path), given))
        return {value for _, value in limit(along, _FAR, sp.oo, -1, given)} if depends_on(along, _FAR) else {along}

    if any(ends(term.unit) != {sp.oo} or not all(loop.size.is_positive for loop in term.loops) for term in sources):
        return False
    others = (end for term in h.terms if term not in sources for end in ends(term.unit))
    if all(end is sp.oo or not end.has(sp.zoo, sp.nan, sp.oo, -sp.oo) for end in others):
        return True
    whole = h.glossary.name(substitute(h.value, places), fully=True)
    return not depends_on(sp.Tuple(*whole.atoms(sp.Sum)), *path) and ends(whole) == {sp.oo}
