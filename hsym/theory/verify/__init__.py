"""The claims of an answer, each set against a numeric computation that does not see it."""

from __future__ import annotations

from pkgutil import resolve_name
from typing import Any

from hsym.errors import InputError
from hsym.theory.results import NumericCheck

# By name, so that checking one kind of answer does not import the other verbs.
_VERIFIERS = {
    "Check": "verify.identities:verify_check",
    "Bartlization": "verify.scales:verify_scales",
    "Derivation": "verify.derivation:verify_derivation",
    "Fit": "fit.verification:verify_fit",
    "Prediction": "predictive.verification:verify_prediction",
}


def verify(answer: Any) -> tuple[NumericCheck, ...]:
    kind = type(answer).__name__
    if kind not in _VERIFIERS:
        raise InputError(f"verify takes the answer of check, bartlize, derive, predict or fit, not a {kind}")
    return tuple(resolve_name(f"hsym.theory.{_VERIFIERS[kind]}")(answer))
