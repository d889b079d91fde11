"""The density of an unobservable on each scale, and h against its quadratic approximation.

Both are drawn against the declared variable, with x = g(u) and the height less log|g′|, so no scale is inverted.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice

import numpy as np
import sympy as sp

from hsym.errors import Unable
from hsym.language.prose import Prose, joined, say
from hsym.model.model import Law, Model, Scale, name_of, names_in
from hsym.model.notation import applied, phrase
from hsym.model.values import Values
from hsym.numeric.grids import Array
from hsym.numeric.points import sample_points
from hsym.numeric.simulation import one_draw
from hsym.report.document import Curve, Figure, Panel
from hsym.report.figures.sections import Section, Trace
from hsym.theory.hlikelihood import HLikelihood

_POINTS = 110
_MOST_VARIABLES = 2
_MOST_ROWS = 5_000
_DEPTH = 7.0
_H = sp.Symbol("h")


class Shapes:
    """`values` may hold data and estimates; what they leave open is drawn from the model, with a fixed seed."""

    def __init__(self, model: Model, values: Values, scales: Sequence[Scale] = ()) -> None:
        self.model, self.scales = model, list(dict.fromkeys([*model.scales, *scales]))
        self.simulated = any(name_of(law.variables[0]) not in values for law in model.observed)
        self.values = values

    @cached_property
    def sections(self) -> list[Section]:
        model = self.model
        scalar = (law for law in model.latent if len(law.variables) == 1 and not law.discrete)
        laws = [law for law in scalar if law is model.laws_of(law.variable)[0]][:_MOST_VARIABLES]
        draws = (one_draw(model, point) for point in islice(sample_points(model, self.values), bool(laws)))
        return [Section(law, drawn) for drawn in draws for law in laws]

    def densities(self) -> list[Figure]:
        with np.errstate(all="ignore"):
            return [self._density(section) for section in self.sections]

    def quadratics(self) -> list[Figure]:
        """Only where h is defined over the whole of the unobservable's own range."""
        small = (s for s in self.sections if all(c.values.size <= _MOST_ROWS for c in s.point.columns.values()))
        with np.errstate(all="ignore"):
            return [self._quadratic(section) for section in small if not self._limits_others(section.law)]

    def _scales_of(self, section: Section) -> list[Scale]:
        return [s for s in self.scales if list(map(name_of, s.old)) == [name_of(section.element)]][:2]

    def _limits_others(self, own: Law) -> bool:
        limits = (sp.Tuple(law.region, *sp.flatten(law.bounds)) for law in self.model.laws if law is not own)
        return any(name_of(own.variable) in names_in(limit) for limit in limits)

    def _density(self, section: Section) -> Figure:
        traces = section.traces(section.first(section.law.log_density), self._scales_of(section))
        panels = tuple(Panel(say(t.label), say(applied("f", t.name)), (_density_curve(t),)) for t in traces)
        given = ", given one draw of its parents" * bool(self.model.parents(section.law))
        subject = say("The density of ", section.element, " on each scale" * (len(panels) > 1))
        lesson = ". Theorem 2 asks that it vanish at both ends, and for the second identity that it be flat there."
        return Figure(panels, say(subject, self._at(set(section.law.inputs), section), given, lesson))

    def _quadratic(self, section: Section) -> Figure:
        h = HLikelihood(replace(self.model, scales=())).value
        traces = section.traces(h, self._scales_of(section))
        panels = tuple(Panel(say(t.label), say(_H, " less a constant"), _h_curves(t)) for t in traces)
        data = " for one simulated data set" if self.simulated else " for the data" * bool(self.model.observed)
        others = sum(bool(law.loops) + 1 for law in self.model.latent) > 1
        subject = say("The h-loglikelihood in ", section.element, data, self._at(set(self.model.parameters), section))
        held = ", with the other unobservables held at one draw" * others
        drawn = [len(panel.curves) > 1 for panel in panels]
        lesson = " The quadratic has the same mode and curvature." * any(drawn)
        lesson += " A curve with no smooth interior mode has no quadratic." * (not all(drawn))
        return Figure(panels, say(subject, held, ".", lesson))

    def _at(self, symbols: set[sp.Expr], section: Section) -> Prose:
        scalars = section.point.scalars
        shown = [item for item in self.model.fixed if item.symbol in symbols and item.name in scalars]
        equations = joined(phrase(item.symbol, " = ", sp.Float(f"{float(scalars[item.name]):.4g}")) for item in shown)
        return say(", at ", equations) if shown else say()


def _bulk(trace: Trace) -> tuple[Array, Array, Array]:
    """The density, its quartiles, and the points at which to draw it."""
    x, f = trace.x, np.exp(trace.height - trace.height.max(initial=-np.inf))
    mass = np.concatenate([[0], np.cumsum(np.diff(x) * (f[1:] + f[:-1]) / 2)])
    if not 0 < mass[-1] < np.inf:
        raise Unable("the density cannot be drawn at these values")
    far_low, low, high, far_high = np.interp([0.001, 0.25, 0.75, 0.999], mass / mass[-1], x)
    # A heavy tail is cut short, and an end of the support that lies near is reached.
    start, end = max(far_low, low - 5 * (high - low)), min(far_high, high + 5 * (high - low))
    shown = np.linspace(max(x[0], start - (end - start) / 8), min(x[-1], end + (end - start) / 8), _POINTS)
    return f / mass[-1], np.array([low, high]), shown


def _density_curve(trace: Trace) -> Curve:
    f, (low, high), shown = _bulk(trace)
    heights = np.interp(shown, trace.x, f)
    ceiling = 5 * np.interp(np.linspace(low, high), trace.x, f).max()
    return Curve(say(), shown.tolist(), np.where(heights <= ceiling, heights, np.nan).tolist())


def _h_curves(trace: Trace) -> tuple[Curve, ...]:
    x, h = trace.x, trace.height - trace.height.max(initial=-np.inf)
    _, quartiles, bulk = _bulk(trace)
    if np.interp(quartiles, x, h).max() < -_DEPTH / 2:
        # h rises without limit at an end, and the top of that spike would show nothing of the rest.
        heights = np.interp(bulk[1:-1], x, h)
        return (Curve(say(_H), bulk[1:-1].tolist(), (heights - heights.max()).tolist()),)
    high = x[h > -_DEPTH]
    if len(high) < 2:
        raise Unable("h cannot be drawn at these values")
    mode, bend = x[h.argmax()], _curvature(x, h)
    reach = 2 * np.sqrt(2 * _DEPTH / bend) if bend else np.inf
    shown = np.linspace(max(high[0], mode - reach), min(high[-1], mode + reach), _POINTS)
    curves = [Curve(say(_H), shown.tolist(), np.interp(shown, x, h).tolist())]
    if bend:
        around = mode + np.linspace(-1, 1, _POINTS) * reach / 2
        curves.append(Curve(say("quadratic"), around.tolist(), (-bend * (around - mode) ** 2 / 2).tolist()))
    return tuple(curves)


def _curvature(x: Array, h: Array) -> float | None:
    """-h″ at the highest node, if that is inside and two spacings agree, as they do not at a kink."""
    top = int(h.argmax())
    if not 8 <= top < len(x) - 8:
        return None
    bends = []
    for step in (2, 4):
        a, b, c = top - step, top, top + step
        bends.append(-2 * ((h[c] - h[b]) / (x[c] - x[b]) - (h[b] - h[a]) / (x[b] - x[a])) / (x[c] - x[a]))
    return float(bends[0]) if abs(bends[0] - bends[1]) < 0.05 * bends[0] else None
