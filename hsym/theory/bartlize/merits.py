"""What sets apart the scales that hold: being canonical, giving a pivot, and giving an MHLE in closed form."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

import sympy as sp

from hsym.errors import Unable
from hsym.model.model import Model
from hsym.symbolic.algebra import is_zero
from hsym.symbolic.derivatives import derivative
from hsym.symbolic.sums import depends_on
from hsym.theory.bartlize.answer import Candidate
from hsym.theory.hlikelihood import HLikelihood
from hsym.theory.profile import profile
from hsym.theory.results import Status


def ranked(found: list[tuple[Candidate, Model]]) -> tuple[Candidate, ...]:
    """Best first. The dearer merits are worked out only for the scales that are still in the lead."""
    for add_merits in (_with_canonical, _with_estimator):
        lead = min((_rank(candidate) for candidate, _ in found), default=None)
        found = [
            (add_merits(candidate, model) if candidate.always_holds and _rank(candidate) == lead else candidate, model)
            for candidate, model in found
        ]
    return tuple(sorted((candidate for candidate, _ in found), key=_rank))


def _rank(candidate: Candidate) -> tuple:
    """Smaller is better. Ties keep the catalogue's order, which is that of plainness."""
    never = candidate.holds_when is None or candidate.holds_when is sp.false
    merits = (len(candidate.canonical_for or ()), bool(candidate.pivotal), bool(candidate.closed_form))
    return not candidate.always_holds, never, *(-merit for merit in merits)


def _likelihood(model: Model) -> HLikelihood:
    return HLikelihood(replace(model, scales=tuple(scale for scale in model.scales if not scale.of_parameters)))


def _with_canonical(candidate: Candidate, model: Model) -> Candidate:
    try:
        free_of = _canonical_for(_likelihood(model))
    except Unable:
        return candidate
    return replace(candidate, canonical_for=free_of, canonical=len(free_of) == len(model.parameters))


def _with_estimator(candidate: Candidate, model: Model) -> Candidate:
    if not model.observed:
        return candidate
    from hsym.theory.predictive import is_pivotal

    h, closed_form = _likelihood(model), False
    with suppress(Unable):
        closed_form = profile(h, h.axes).is_interior
    return replace(candidate, pivotal=is_pivotal(model), closed_form=closed_form)


def _canonical_for(h: HLikelihood) -> tuple[sp.Symbol, ...]:
    if not h.model.parameters:
        return ()
    top = profile(h, h.unobservables)
    if top.maximum.kind == "none":
        raise Unable("h has no maximum over the unobservables")
    gap = top.value
    if h.model.observed:
        from hsym.theory.marginal import marginal

        found = marginal(h)
        if found.status != Status.PROVED or found.where:
            raise Unable("the marginal likelihood has no closed form")
        gap -= h.glossary.name(found.value, fully=True)
    gap = h.glossary.expand(gap)
    return tuple(x for x in h.model.parameters if not depends_on(gap, x) or is_zero(derivative(gap, x)))
