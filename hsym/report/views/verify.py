"""The table of numeric checks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from hsym.language.prose import say
from hsym.report.document import Block, Paragraph, Table
from hsym.theory.results import NumericCheck

_WORDS = {True: "agrees", False: "DISAGREES", None: "cannot tell"}


def blocks(checks: Sequence[NumericCheck]) -> list[Block]:
    if not checks:
        return [Paragraph(say("This answer has no claim for the numeric check."))]
    header = tuple(map(say, ("claim", "numeric check", "method", "detail")))
    rows = tuple((check.claim, say(_WORDS[check.agrees]), say(check.method), say(check.detail)) for check in checks)
    return [_finding(checks), Table(header, rows)]


def mark_unconfirmed(checks: Sequence[NumericCheck]) -> list[Block]:
    """Return a warning for each claim that disagrees or was not checked, to stand beside that claim."""
    return [
        Paragraph(say("Not checked numerically: ", check.claim, f" ({check.detail})."), "open")
        if check.agrees is None
        else Paragraph(say("The numeric check DISAGREES with: ", check.claim, f" ({check.detail})."), "bad")
        for check in checks
        if not check.agrees
    ]


def _finding(checks: Sequence[NumericCheck]) -> Paragraph:
    right, wrong, untold = (sum(check.agrees is outcome for check in checks) for outcome in _WORDS)
    total = f"{len(checks)} claim{'s' * (len(checks) > 1)}"
    if wrong:
        rest = f" It cannot tell for {untold}." if untold else ""
        return Paragraph(
            say(f"The numeric check disagrees with {wrong} of {total}. Do not rely on those.{rest}"), "bad"
        )
    if untold:
        return Paragraph(
            say(f"The numeric check agrees with {right} of {total}, and cannot tell for {untold}."), "open"
        )
    return Paragraph(say("The numeric check agrees with every claim."), "good")


def record(checks: Sequence[NumericCheck]) -> dict[str, Any]:
    """`verified` is false if any check disagrees, true if there are checks and all agree, and otherwise null."""
    outcomes = {check.agrees for check in checks}
    return {
        "verified": False if False in outcomes else True if outcomes == {True} else None,
        "checks": [
            {"claim": str(check.claim), "agrees": check.agrees, "method": check.method, "detail": check.detail}
            for check in checks
        ],
    }
