"""What `predict` returns."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.errors import HsymError, InputError, did_you_mean
from hsym.language.prose import Prose, say
from hsym.model.model import Bounds, Model
from hsym.model.values import Values
from hsym.theory.answer import Answer
from hsym.theory.coverage.figures import Coverage
from hsym.theory.predictive.laws import PredictiveLaw
from hsym.theory.predictive.problem import Improper, NoAnswer
from hsym.theory.results import Definition, Status

INTERVALS = ("highest-density", "equal-tailed")


def require_choice(kind: str, word: str, choices: Collection[str]) -> None:
    if word not in choices:
        hint = did_you_mean(word, choices) or f"Choose from {', '.join(choices)}."
        raise InputError(f"there is no {kind} named {word!r}. {hint}")


class Region(NamedTuple):
    intervals: tuple[tuple[float, float], ...]
    level: float
    """Its mass under the predictive law."""
    is_unique: bool


class IntervalFormula(NamedTuple):
    ends: Bounds
    condition: Boolean
    limit: Bounds | None
    """As the sample grows with its statistics held fixed."""


class Guaranteed(NamedTuple):
    """The method's smallest region that has the guarantee asked for."""

    region: Region
    coverage: Coverage


@dataclass(frozen=True)
class Method:
    status: Status
    """DOES_NOT_EXIST for an improper law, and NO_CLOSED_FORM where the density needs a numeric step."""
    reason: Prose = field(default_factory=Prose)
    """Why something is missing, or what a reader must know."""
    law: PredictiveLaw | None = None
    pivot_density: sp.Expr | None = None
    """The same law as one of the pivot, for the three methods that Meng compares."""
    formula: IntervalFormula | None = None
    region: Region | None = None
    covers: float | None = None
    """C(y) for the data at hand, at the parameters `Prediction.truth`."""
    coverage: Coverage | None = None
    guaranteed: Guaranteed | None = None

    @property
    def interval(self) -> tuple[float, float] | None:
        return self.region.intervals[0] if self.region and len(self.region.intervals) == 1 else None

    @staticmethod
    def stopped(error: HsymError) -> Method:
        if not isinstance(error, NoAnswer):
            return Method(Status.UNDECIDED, say(error))
        return Method(Status.DOES_NOT_EXIST if isinstance(error, Improper) else Status.NOT_APPLICABLE, error.reason)


class Trial(NamedTuple):
    """The h-distribution and the flat-prior posterior on one scale of the parameters."""

    scale: tuple[sp.Expr, ...]
    h: Status
    posterior: Status
    agreeing: tuple[str, ...]
    """Those of h, posterior and pivotal that give one law."""
    h_proper_when: Boolean | None = None
    """None where no condition is shown to be sufficient, like `posterior_proper_when`."""
    posterior_proper_when: Boolean | None = None
    is_numeric: bool = False
    """Whether the agreement is one of numbers, for the data at hand."""


@dataclass(frozen=True, repr=False)
class Prediction(Answer, view="predict"):
    model: Model
    values: Values
    level: sp.Expr
    interval: str
    methods: Mapping[str, Method]
    guarantee: float | None = None
    variable: sp.Symbol | None = None
    """None if the model is no prediction problem; every method then has the same reason."""
    where: tuple[Definition, ...] = ()
    truth: Mapping[str, float] = field(default_factory=dict)
    """The parameters at which coverage is assessed: as given, and otherwise estimated from the data."""
    missing: tuple[str, ...] = ()
    """Names that need values before there are numbers."""
    maximiser: Mapping[sp.Symbol, sp.Expr] = field(default_factory=dict)
    """The parameters that maximise the joint density, as functions of the future value."""
    sufficient: tuple[sp.Expr, ...] = ()
    pivot: Definition | None = None
    ancillary: sp.Expr | None = None
    """Where there is one that matters; the residuals are the pivot's formula at each observation."""
    coinciding: tuple[tuple[str, ...], ...] = ()
    trials: tuple[Trial, ...] = ()

    @property
    def undecided(self) -> bool:
        return any(method.status is Status.UNDECIDED for method in self.methods.values())

    @property
    def has_internal_error(self) -> bool:
        return any(method.status is Status.INTERNAL_ERROR for method in self.methods.values())

    @property
    def distinct(self) -> dict[tuple[str, ...], Method]:
        """Each law once, under the names of the methods that give it."""
        shared = {name: names for names in self.coinciding for name in names}
        groups = dict.fromkeys(shared.get(name, (name,)) for name, method in self.methods.items() if method.law)
        return {names: self.methods[names[0]] for names in groups}

    @property
    def three_in_one(self) -> tuple[sp.Expr, ...] | None:
        """A scale of the parameters on which the pivotal law, the posterior and the h-distribution agree."""
        return next((trial.scale for trial in self.trials if len(trial.agreeing) == 3), None)
