"""A prediction's densities, and its coverage against a parameter or the sample size."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from hsym.errors import Unable
from hsym.language.prose import say
from hsym.report.document import Block, Curve, Figure, Panel
from hsym.theory.predictive import Prediction

if TYPE_CHECKING:
    from hsym.theory.predictive.curves import Densities, Sweep


def figures(prediction: Prediction) -> list[Block]:
    """They take longer than the prediction itself, so only documents that show figures ask for them."""
    from hsym.theory.predictive.curves import coverage_curves, density_curves

    found: list[Block] = []
    with suppress(Unable):
        if densities := density_curves(prediction):
            found.append(density_figure(prediction, densities))
    with suppress(Unable):
        if sweep := coverage_curves(prediction):
            found.append(coverage_figure(prediction, sweep))
    return found


def density_figure(prediction: Prediction, densities: Densities) -> Figure:
    marks = bool(prediction.variable is not None and prediction.variable.is_integer)
    curves = tuple(Curve(say(", ".join(names)), x, y, marks) for names, (x, y) in densities.items())
    panel = Panel(say(prediction.variable), say("probability" if marks else "density"), curves)
    return Figure((panel,), say("The predictive laws for these data."))


def coverage_figure(prediction: Prediction, sweep: Sweep) -> Figure:
    panels = tuple(
        Panel(say(sweep.axis), say(title), tuple(Curve(say(names[0]), sweep.points, y) for names, y in rows.items()))
        for title, rows in (("level", sweep.levels), ("guarantee", sweep.guarantees))
    )
    caption = say("Coverage against ", sweep.axis, f", at nominal level {float(prediction.level):g}.")
    return Figure(panels, say(caption, " A law that several methods give has the name of the first."))
