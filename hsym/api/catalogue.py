"""The families as a user looks them up."""

from __future__ import annotations

import sympy as sp

from hsym.language.printer import to_text
from hsym.model.families import FAMILIES, Family


def _support(family: Family) -> str:
    low, high = map(to_text, family.bounds(*(sp.Symbol(slot.keyword) for slot in family.slots)))
    span = f"{low}..{high}" if family.discrete else f"({low}, {high})"
    return f"each in {span}" if family.is_vector else span


def family_lines() -> list[str]:
    return [f"{family!s:46}{_support(family)}" for family in FAMILIES.values()]
