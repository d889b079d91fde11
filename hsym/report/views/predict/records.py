"""A prediction as JSON."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import sympy as sp

from hsym.model.model import Model
from hsym.report.formula import to_latex, to_plain
from hsym.report.views.predict.wording import description
from hsym.symbolic.abbreviations import written_out
from hsym.theory.coverage.figures import Coverage
from hsym.theory.predictive import Method, Prediction
from hsym.theory.predictive.answer import Region
from hsym.theory.predictive.laws import PredictiveLaw, product_of
from hsym.theory.results import Status


def record(prediction: Prediction) -> dict[str, Any]:
    model, best = prediction.model, prediction.three_in_one

    def text(expr: sp.Basic | None) -> str | None:
        return None if expr is None else to_plain(expr, model)

    trials = [
        {
            "scale": list(map(text, t.scale)),
            "h": state(t.h),
            "posterior": state(t.posterior),
            "h_proper_when": text(t.h_proper_when),
            "posterior_proper_when": text(t.posterior_proper_when),
            "agreeing": list(t.agreeing),
        }
        for t in prediction.trials
    ]
    return {
        "variable": text(prediction.variable),
        "level": float(prediction.level) if prediction.level.is_number else text(prediction.level),
        "interval": prediction.interval,
        "methods": {name: _method(prediction, method) for name, method in prediction.methods.items()},
        "truth": dict(prediction.truth),
        "coinciding": list(map(list, prediction.coinciding)),
        "three_in_one": best and list(map(text, best)),
        "scales": trials,
        "sufficient": list(map(text, prediction.sufficient)),
        "pivot": text(prediction.pivot and prediction.pivot.value),
        "ancillary": text(prediction.ancillary),
        "where": [{"name": text(symbol), "text": text(value)} for symbol, value in prediction.where],
    }


def state(status: Status) -> str:
    return "improper" if status is Status.DOES_NOT_EXIST else str(status)


def _method(prediction: Prediction, method: Method) -> dict[str, Any]:
    model, law, formula = prediction.model, method.law, method.formula
    found: dict[str, Any] = {"status": state(method.status), "reason": str(method.reason) or None}
    found["law"] = str(description(law)) if law else None
    found["density"] = _density(prediction, law) if law else None
    found["condition"] = to_plain(law.condition, model) if law else None
    found["formula"] = formula and {
        "ends": _texts(formula.ends, model),
        "condition": to_plain(formula.condition, model),
        "limit": formula.limit and _texts(formula.limit, model),
    }
    found |= region_record(method.region) | _coverage(method.coverage) | {"conditional_coverage": method.covers}
    if stated := method.guaranteed:
        found["guaranteed"] = (
            {"nominal_level": stated.region.level} | region_record(stated.region) | _coverage(stated.coverage)
        )
    return found


def _texts(exprs: Sequence[sp.Expr], model: Model) -> list[str]:
    return [to_plain(expr, model) for expr in exprs]


def _density(prediction: Prediction, law: PredictiveLaw) -> dict[str, Any]:
    """A kernel with no closed mass is divided by its integral or sum."""
    model, predictor, density = prediction.model, law.predictor, law.density
    if predictor.free:
        return {"text": None, "latex": None}
    if density is None:
        kernel, t = product_of(predictor.log), sp.Symbol(f"{law.variable.name}_", **law.variable.assumptions0)
        over = sp.Sum if t.is_integer else sp.Integral
        density = kernel / over(kernel.xreplace({law.variable: t}), (t, *predictor.bounds))
    texts = {"text": to_plain(density, model), "latex": to_latex(density, model)}
    return texts | {
        "expanded": to_plain(written_out(density, prediction.where), model),
        "support": _texts(predictor.bounds, model),
    }


def region_record(region: Region | None) -> dict[str, Any]:
    if region is None or not region.intervals:
        return {"interval": None}
    intervals = [[end if math.isfinite(end) else None for end in pair] for pair in region.intervals]
    return {"interval": intervals[0] if len(intervals) == 1 else None, "region": intervals, "unique": region.is_unique}


def _coverage(coverage: Coverage | None) -> dict[str, Any]:
    if coverage is None:
        return {"coverage": None, "guarantee": None}
    found: dict[str, Any] = {}
    for key, (value, how, error) in (("coverage", coverage.level), ("guarantee", coverage.guarantee)):
        found |= {key: value, f"{key}_by": how, f"{key}_standard_error": error}
    return found | {
        "depends_on_parameters": bool(coverage.at),
        "probability_of_no_law": coverage.undefined,
        "partial_level": coverage.partial_level,
        "partial_guarantee": coverage.partial_guarantee,
    }
