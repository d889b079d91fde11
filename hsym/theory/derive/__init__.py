"""The verb `derive`: h and all that follows from it, with symbolic sizes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sympy as sp

from hsym.errors import InputError, did_you_mean
from hsym.model.model import Model
from hsym.model.values import Values
from hsym.theory.answer import Answer
from hsym.theory.canonical import free_parameters
from hsym.theory.derive.finishing import finished
from hsym.theory.derive.quantities import Quantities
from hsym.theory.results import Result, Status

QUANTITIES = (
    *("h", "score", "hessian", "information", "inverse_information", "mode", "mhle", "observed_information"),
    *("marginal", "mle", "profile", "gap", "aphl", "aphl2", "laplace_error", "reml"),
    *("remainder", "error_variance", "bias"),
)
_NO_VALUES = Values()


@dataclass(frozen=True, eq=False, repr=False)
class Derivation(Answer, view="derive"):
    """Each quantity is also an attribute, as in `derivation.hessian`."""

    model: Model
    values: Values
    quantities: Mapping[str, Result]
    coordinates: tuple[sp.Expr, ...] = ()
    """The order of the rows of a vector or matrix."""

    @property
    def undecided(self) -> bool:
        return any(result.status is Status.UNDECIDED for result in self.quantities.values())

    @property
    def has_internal_error(self) -> bool:
        return any(result.status is Status.INTERNAL_ERROR for result in self.quantities.values())

    def __getattr__(self, name: str) -> Any:
        if name in QUANTITIES and name in self.quantities:
            return self.quantities[name]
        raise AttributeError(f"{name} was not asked for" if name in QUANTITIES else name)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.quantities]


def derive(model: Model, quantities: Sequence[str] = (), values: Values = _NO_VALUES) -> Derivation:
    """The named quantities, or all of them. One that cannot be had does not stop the others."""
    for name in quantities:
        if name not in QUANTITIES:
            fix = did_you_mean(name, QUANTITIES) or f"The quantities are: {' '.join(QUANTITIES)}"
            raise InputError(f"there is no quantity {name}\n{fix}")
    work = Quantities(model, values)
    results = {name: finished(work, name) for name in quantities or QUANTITIES}
    return Derivation(model, values, results, work.coordinates)


def canonical_for(model: Model) -> tuple[sp.Expr, ...] | None:
    """The parameters for which the scale is proved canonical; None if the gap has no closed form."""
    work = Quantities(model, _NO_VALUES)
    gap = work.raw("bare_gap")
    return free_parameters(work.likelihood, gap) if gap.status is Status.PROVED else None
