"""The answer for one order, and its reason in words. The words are put together only when they are asked for."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.language.prose import Prose, joined, say
from hsym.symbolic.reasoning.logic import Condition, simplified
from hsym.symbolic.reasoning.statements import facts_from, write_condition
from hsym.symbolic.series.expansion import End
from hsym.symbolic.series.writing import write_value
from hsym.theory.bartlett.bell import Term
from hsym.theory.bartlett.density import Density
from hsym.theory.bartlett.tally import Remark, Site

_MOST_REMARKS = 4
_SUPERSCRIPTS = str.maketrans("0123456789()", "⁰¹²³⁴⁵⁶⁷⁸⁹⁽⁾")


class Evidence(NamedTuple):
    density: Density
    remarks: tuple[Remark, ...]
    cancels: bool
    """Whether the identity holds anywhere although f does not vanish at every end."""
    leftover: bool
    """Whether the boundary terms fail to cancel anywhere."""


@dataclass(frozen=True)
class Finding:
    order: int
    holds_when: Boolean
    """Exact inside the given conditions, apart from `undecided_when`. It includes the lower orders."""
    undecided_when: Boolean = sp.false
    by_theorem_2: bool = False
    """Whether, wherever it holds, f is smooth and vanishes at both ends with its derivatives."""
    obstacle: str = ""
    """Why a part is undecided."""
    evidence: Evidence | None = field(default=None, compare=False, repr=False)

    @cached_property
    def reason(self) -> Prose:
        sentences = []
        if self.evidence:
            sentences = _faults(self.evidence)
            if not sentences or self.holds_when is not sp.false:
                sentences += _boundary_terms(self.evidence, self.order)
            if self.holds_when is not sp.false and not self.evidence.cancels:
                sentences.append(self._vanishing())
        if self.obstacle:
            where = say() if self.undecided_when is sp.true else say(" where ", self.undecided_when)
            sentences.append(say("It is undecided", where, ": ", self.obstacle, "."))
        return joined(sentences, " ") or say(f"It fails because order {self.order - 1} does.")

    def _vanishing(self) -> Prose:
        names = [_primed("f", k) for k in range(self.order)]
        vanish = f"{', '.join(names[:-1])} and {names[-1]} vanish" if self.order > 1 else "f vanishes"
        ends = "both ends (Theorem 2)" if self.by_theorem_2 else "the ends and break points"
        opening = "Every" if self.holds_when is sp.true else "Where it holds, every"
        return say(f"{opening} term is integrable, and {vanish} at {ends}.")


def _faults(evidence: Evidence) -> list[Prose]:
    sentences = []
    for site, culprit, totals in evidence.remarks:
        if culprit is not None and (kept := _written(evidence, totals.values())) is not sp.true:
            verdict = say(" is not integrable") if kept is sp.false else say(" is integrable only if ", kept)
            sentences.append(say("Near ", _place(evidence, site), ", ", _term_name(culprit), verdict, "."))
    return list(dict.fromkeys(sentences))[-_MOST_REMARKS:]


def _boundary_terms(evidence: Evidence, order: int) -> list[Prose]:
    if not evidence.cancels and not evidence.leftover:
        return []
    places = []
    for site, _, totals in evidence.remarks:
        where = _written(evidence, [part for total, part in totals.items() if not total.vanishing])
        if where is not sp.false:
            places.append(say("at ", _place(evidence, site), *[" if ", where] * (where is not sp.true)))
    places = list(dict.fromkeys(places))
    listed = joined([*places[:_MOST_REMARKS], *["elsewhere"] * (len(places) > _MOST_REMARKS)], " and ")
    outcome = "do not cancel" if not evidence.cancels else "do not always cancel" if evidence.leftover else "cancel"
    return [say("f has a positive limit ", listed, f"; the boundary terms in {_primed('f', order - 1)} {outcome}.")]


def _written(evidence: Evidence, parts: Iterable[Condition]) -> Boolean:
    clauses = [clause for part in parts for clause in part]
    return write_condition(simplified(clauses, facts_from(evidence.density.given)))


def _place(evidence: Evidence, site: Site) -> Prose:
    if isinstance(site, End):
        return say(evidence.density.variable, " = ", write_value(site.point))
    return say("the zeros of ", site)


def _primed(name: str, order: int) -> str:
    return name + (("", "′", "″", "‴")[order] if order < 4 else f"({order})".translate(_SUPERSCRIPTS))


def _term_name(term: Term) -> str:
    factors = (_primed("S", j - 1) + (str(power).translate(_SUPERSCRIPTS) if power > 1 else "") for j, power in term)
    return "·".join(factors) or "the kernel"
