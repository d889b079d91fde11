"""From the ends' shares to the exact condition for each identity."""

from __future__ import annotations

from collections.abc import Iterator

import sympy as sp

from hsym.errors import Unable
from hsym.symbolic.reasoning.facts import Facts
from hsym.symbolic.reasoning.logic import ALWAYS, Condition, all_of, assuming, has_sign, simplified
from hsym.symbolic.reasoning.statements import facts_from, write_condition
from hsym.symbolic.terms.reading import ZERO
from hsym.theory.bartlett.density import Density
from hsym.theory.bartlett.findings import Evidence, Finding
from hsym.theory.bartlett.tally import Tally
from hsym.theory.bartlett.watches import LOOSE, Total


def decide(density: Density, order: int) -> tuple[Finding, ...]:
    """A finding for each order up to this one. What cannot be settled is in `undecided_when`, with the reason."""
    findings: list[Finding] = []
    try:
        for finding in _findings(density, order):
            findings.append(finding)
    except Unable as unable:
        last = findings[-1].holds_when | findings[-1].undecided_when if findings else sp.true
        findings += [Finding(k + 1, sp.false, last, obstacle=str(unable)) for k in range(len(findings), order)]
    return tuple(findings)


def _findings(density: Density, highest: int) -> Iterator[Finding]:
    facts = facts_from(density.given)
    tally, holds, undecided, obstacle = Tally(density, facts), ALWAYS, Condition(), ""
    loose = sp.false  # Where the limits of a large mixture might cancel. That stays open at every order.
    for order in range(1, highest + 1):
        if not holds and not undecided:
            yield Finding(order, sp.false, loose, obstacle=LOOSE if loose is not sp.false else "")
            continue
        passes, unknown, cancelling, leftover = Condition(), Condition(), Condition(), False
        may_cancel = Condition()
        for total, where in tally.advance(order, holds + undecided):
            if total.is_loose and order > 1:
                unknown += all_of([undecided, where], facts)
                continue
            zero, open_part, why = _where_zero(total, where, facts)
            if total.is_loose:
                may_cancel, leftover = may_cancel + open_part, leftover or open_part != where
                continue
            passes, unknown, obstacle = passes + zero, unknown + open_part, obstacle or why
            if not total.vanishing:
                cancelling, leftover = cancelling + zero, leftover or zero + open_part != where
        undecided = all_of([holds + undecided, unknown], facts) + all_of([undecided, passes], facts)
        holds, undecided = simplified(all_of([holds, passes], facts), facts), simplified(undecided, facts)
        cancels = any(assuming(facts, clause) for clause in all_of([holds, cancelling], facts))
        if may_cancel:
            loose = write_condition(simplified(may_cancel, facts)) & ~write_condition(holds)
        yield Finding(
            order,
            write_condition(holds),
            write_condition(undecided) | loose,
            by_theorem_2=bool(holds) and not cancels and tally.is_smooth,
            obstacle=obstacle if undecided else LOOSE if loose is not sp.false else "",
            evidence=Evidence(density, tuple(tally.remarks), cancels, leftover),
        )


def _where_zero(total: Total, where: Condition, facts: Facts) -> tuple[Condition, Condition, str]:
    """Where the total is zero, where that is not known, and why not."""
    if total.obstacle or total.value == 0:
        return ([], where, total.obstacle) if total.obstacle else (where, [], "")
    zero, unknown, obstacle = Condition(), Condition(), ""
    for clause in where:
        try:
            if inside := assuming(facts, clause):
                zero += all_of([[clause], has_sign(total.value, ZERO, inside)], facts)
        except Unable as unable:
            unknown, obstacle = [*unknown, clause], str(unable)
    return zero, unknown, obstacle
