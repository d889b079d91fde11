"""What `fit` returns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from hsym.language.prose import Prose
from hsym.model.model import Model, indices_of, name_of
from hsym.model.values import Values
from hsym.theory.answer import Answer
from hsym.theory.verdicts import Identity


class Maximum(StrEnum):
    GLOBAL = "global"
    """Established by a closed form or by concavity. A numeric search alone gives LOCAL."""
    LOCAL = "local"
    BOUNDARY = "boundary"
    NONE = "none"


@dataclass(frozen=True)
class OtherMaximum:
    """A further local maximum of a method's criterion."""

    estimates: Mapping[str, float]
    loglik: float


@dataclass(frozen=True)
class MethodFit:
    """One method's estimates. Where it found no maximum the mappings are empty and the notes say why.

    An indexed name has a list, nested for two indices. A number that does not exist is NaN.
    """

    method: str
    maximum: Maximum
    notes: tuple[Prose, ...] = ()
    estimates: Mapping[str, float] = field(default_factory=dict)
    standard_errors: Mapping[str, float] = field(default_factory=dict)
    latents: Mapping[str, Any] = field(default_factory=dict)
    """The mode of h at the estimates, under the declared names and those of the scales."""
    prediction_errors: Mapping[str, Any] = field(default_factory=dict)
    first: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    """The indices of each unobservable's first element."""
    loglik: float | None = None
    """The value of what the method maximises."""
    on_boundary: tuple[str, ...] = ()
    unbounded: bool = False
    """Whether h is shown to rise without limit elsewhere."""
    identities: tuple[Identity, ...] = ()
    """The Bartlett verdicts at the estimates."""
    other_maxima: tuple[OtherMaximum, ...] = ()
    """The other local maxima that the search found, highest first."""

    @property
    def found(self) -> bool:
        return self.maximum is not Maximum.NONE


@dataclass(frozen=True, repr=False)
class Fit(Answer, view="fit"):
    """`estimates`, `standard_errors`, `latents` and `loglik` are those of the first method."""

    model: Model
    values: Values
    fits: tuple[MethodFit, ...]

    @property
    def undecided(self) -> bool:
        return not all(fit.found for fit in self.fits)

    @property
    def methods(self) -> Mapping[str, MethodFit]:
        return {fit.method: fit for fit in self.fits}

    @property
    def estimates(self) -> Mapping[str, float]:
        return self.fits[0].estimates

    @property
    def standard_errors(self) -> Mapping[str, float]:
        return self.fits[0].standard_errors

    @property
    def latents(self) -> Mapping[str, Any]:
        return self.fits[0].latents

    @property
    def labels(self) -> Mapping[str, tuple[str, ...]]:
        """For each indexed name in `latents`, the data's label for each entry of its list."""
        result, symbols = {}, {**self.model.symbols, **{name_of(x): x for x, _ in self.model.determined}}
        for fit in self.fits:
            for name, entries in fit.latents.items():
                if isinstance(entries, list) and fit.first.get(name):
                    groups = self.values.labels.get(str(indices_of(symbols[name])[0]), ())
                    indices = range(fit.first[name][0], fit.first[name][0] + len(entries))
                    result[name] = tuple(groups[k - 1] if 0 < k <= len(groups) else str(k) for k in indices)
        return result

    @property
    def loglik(self) -> float | None:
        return self.fits[0].loglik
