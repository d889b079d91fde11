"""Laplace's approximation to the marginal log-likelihood, and how h maximised over the unobservables differs from it.

With D = -h'' at the mode and K its inverse, the first order is h - log det(D / 2 pi) / 2. The second adds
h_ijkl K_ij K_kl / 8 + h_ijk h_lmn (K_ij K_kl K_mn / 8 + K_il K_jm K_kn / 12), summed over repeated letters
(Shun and McCullagh, 1995).
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from itertools import product

import sympy as sp

from hsym.errors import Unable
from hsym.model.model import Bounds, indices_of
from hsym.symbolic.abbreviations import Abbreviations
from hsym.symbolic.algebra import is_zero, shortest, size
from hsym.symbolic.blocks import Axis, axis_of
from hsym.symbolic.derivatives import derivative
from hsym.symbolic.gradients import hessian
from hsym.symbolic.logs import log_of, split_logs
from hsym.symbolic.schur import compact
from hsym.symbolic.sums import substitute, total
from hsym.symbolic.units import under_one_sign, unit_of
from hsym.theory.hlikelihood import HLikelihood
from hsym.theory.predictors import with_links_whole
from hsym.theory.results import Definition

_LARGEST_BLOCK = 3


def about_named_mode(
    h: HLikelihood, hats: dict[sp.Expr, sp.Expr], order: int
) -> tuple[sp.Expr, tuple[Definition, ...]]:
    """The adjusted profile about a mode that is known by name only. Long derivatives there get names too."""
    names, value = Abbreviations(h.model.symbols), with_links_whole(h.value)
    terms = [substitute(value, hats)]
    for block in _blocks(h):
        unit = _Unit(h.glossary.name(value), block, hats, names)
        log_determinant = log_of(shortest(unit.curvature.det(method="berkowitz")), h.given)
        terms.append(total((len(block) * sp.log(2 * sp.pi) - log_determinant) / 2, block[0].loops))
        terms += [total(unit.correction(), block[0].loops)] if order == 2 else []
    return sp.Add(*terms), tuple(Definition(*pair) for pair in names.definitions)


def second_order(h: HLikelihood, mode: dict[sp.Expr, sp.Expr]) -> sp.Expr:
    """What the second order adds to the first, at a mode in closed form."""
    named = h.glossary.name(h.value, fully=True)
    return sp.Add(*(total(_Unit(named, block, mode).correction(), block[0].loops) for block in _blocks(h)))


def difference(h: HLikelihood, first: sp.Expr, second: sp.Expr) -> sp.Expr:
    """Of two log-likelihoods, with all that they share cancelled."""
    given = (*h.given, *h.glossary.facts)
    apart = h.glossary.name(split_logs(first - second, given, fully=True), fully=True)
    left = h.glossary.current(h.glossary.name(under_one_sign(apart, shortest), fully=True))
    return sp.S.Zero if is_zero(left) else min(shortest(left), h.glossary.name(first - second), key=size)


def fixed_effects(h: HLikelihood) -> tuple[Axis, ...]:
    """The parameters that REML eliminates: those in the mean of the data, or failing that those with no bounds."""
    from hsym.theory.fit.lee_nelder import mean_parameters

    chosen: Sequence[sp.Expr] = ()
    with suppress(Unable):
        chosen = mean_parameters(h.model) if len(h.parameters) > 1 else ()
    chosen = chosen or [item.symbol for item in h.model.fixed if item.bounds == Bounds() and not item.conditions]
    return tuple(axis for axis, (x, _) in zip(h.parameters, h.declared, strict=False) if x in chosen)


def _blocks(h: HLikelihood) -> list[tuple[Axis, ...]]:
    """The unobservables in groups whose elements are tied only to those with the same indices."""
    groups: dict[Axis, tuple[Axis, ...]] = {axis: (axis,) for axis in h.unobservables}
    for row, column, _, _ in hessian(h.value, h.unobservables).entries:
        a, b = axis_of(row, h.axes), axis_of(column, h.axes)
        if a.loops != b.loops or (a.loops and indices_of(row) != indices_of(column)):
            raise Unable("the unobservables do not part into independent groups of one size")
        tied = tuple(axis for axis in groups if axis in groups[a] + groups[b])
        groups.update(dict.fromkeys(tied, tied))
    if any(len(block) > _LARGEST_BLOCK for block in groups.values()):
        raise Unable(f"more than {_LARGEST_BLOCK} unobservables are tied to one another")
    return list(dict.fromkeys(groups.values()))


class _Unit:
    """The derivatives of h in one group of unobservables, at their mode."""

    def __init__(
        self, h: sp.Expr, block: Sequence[Axis], mode: dict[sp.Expr, sp.Expr], names: Abbreviations | None = None
    ) -> None:
        self.places = range(len(block))

        @cache
        def slope(places: tuple[int, ...]) -> sp.Expr:
            axis = block[places[-1]]
            return shortest(derivative(slope(places[:-1]) if places[1:] else unit_of(h, axis)[1], axis.symbol))

        @cache
        def at(places: tuple[int, ...]) -> sp.Expr:
            if names is None:
                return shortest(substitute(slope(places), mode))
            side, stem = (-1, "D") if len(places) == 2 else (1, f"h{len(places)}")
            name = stem + ("_" + "".join(str(k + 1) for k in places)) * (len(block) > 1)
            value = compact(side * substitute(slope(places), mode))
            return side * names.name_if_long(name, value, [loop.symbol for loop in block[0].loops])

        self.at = lambda *places: at(tuple(sorted(places)))
        self.curvature = sp.Matrix([[-self.at(i, j) for j in self.places] for i in self.places])

    def correction(self) -> sp.Expr:
        at, curvature = self.at, self.curvature
        inverse = (curvature.adjugate("berkowitz") / curvature.det(method="berkowitz")).applyfunc(shortest)
        terms = []
        for a, b, c, d, e, f in product(self.places, repeat=6):
            if (both := at(a, b, c) * at(d, e, f)) != 0:
                terms.append(both * inverse[a, b] * inverse[c, d] * inverse[e, f] / 8)
                terms.append(both * inverse[a, d] * inverse[b, e] * inverse[c, f] / 12)
        terms += [at(a, b, c, d) * inverse[a, b] * inverse[c, d] / 8 for a, b, c, d in product(self.places, repeat=4)]
        return shortest(sp.Add(*terms))
