"""Laws, regions and failures in words."""

from __future__ import annotations

import math

import sympy as sp

from hsym.language.prose import Prose, joined, say
from hsym.model.notation import applied, enclosed
from hsym.theory.predictive import Method
from hsym.theory.predictive.answer import Region
from hsym.theory.predictive.laws import NamedLaw, PredictiveLaw
from hsym.theory.results import Status

STATES = {
    Status.DOES_NOT_EXIST: "improper",
    Status.NOT_APPLICABLE: "not applicable",
    Status.UNDECIDED: "undecided",
    Status.INTERNAL_ERROR: "internal error",
}
_TITLES = {"student": "Student t", "poisson": "Poisson", "power": "power law"}
_SHAPES = ("df", "a", "b")
_LONGEST_IN_A_CELL = 16


def law_name(method: Method) -> Prose:
    if method.law is None:
        return say(STATES[method.status])
    if (named := method.law.named) is None:
        return say("numeric" if method.law.predictor.free else "unnamed")
    shapes = [named.parameters[key] for key in _SHAPES if key in named.parameters]
    title = _TITLES.get(named.name, named.name)
    if not shapes or named.name[0].isupper() or len(str(joined(shapes))) > _LONGEST_IN_A_CELL:
        return say(title)
    return say(title, ", ", shapes[0], " df") if "df" in named.parameters else say(title, " ", enclosed(*shapes))


def description(law: PredictiveLaw) -> Prose:
    if law.named:
        return _named(law.named)
    predictor = law.predictor
    if not predictor.free:
        low, high = predictor.bounds
        support = (
            say("on the counts from ", low, " to ", high)
            if law.variable.is_integer
            else say("on ", enclosed(low, high))
        )
        return say(support, "" if law.density is not None else ", normalised numerically if its mass is finite")
    step = "integrated out" if predictor.objective is None else "set to the maximum"
    return say(
        "no closed form; ",
        joined(x for x, _ in predictor.free),
        f" {'is' if len(predictor.free) == 1 else 'are'} {step} numerically",
        say() if law.condition is sp.true else say("; it is improper unless ", law.condition),
    )


def _named(named: NamedLaw) -> Prose:
    parameters = joined(say(key, " = ", _under_one_root(value)) for key, value in named.parameters.items())
    return say(named.change, " is ", _TITLES.get(named.name, named.name), ", with ", parameters)


def _under_one_root(value: sp.Expr) -> sp.Expr:
    parts = sp.Mul.make_args(value)
    if len(parts) > 1 and all(part.is_Pow and abs(part.exp) == sp.S.Half for part in parts):
        return applied("√", sp.Mul(*(part.base ** (2 * part.exp) for part in parts)))
    return value


def region_text(region: Region | None) -> Prose:
    if region is None:
        return say()
    ends = [end for interval in region.intervals for end in interval if math.isfinite(end)]
    nearness = max(map(abs, ends)) / (max(ends) - min(ends)) if len(set(ends)) > 1 else 1
    digits = 5 + max(0, int(math.log10(nearness)))
    texts = [[str(end) if isinstance(end, int) else f"{end:.{digits}g}" for end in pair] for pair in region.intervals]
    return joined((f"[{low}, {high}]" for low, high in texts), " and ")
