"""The base class of every verb's answer: display, conversion to JSON data, and pickling.

The views are in a higher layer, so they are resolved by name on first use. An answer unpickled in a new process
therefore displays without any verb having been called there.
"""

from __future__ import annotations

from pkgutil import resolve_name
from typing import Any, ClassVar

from hsym.model.pickling import ExpressionContainer


class Answer(ExpressionContainer):
    """A subclass names its module in `hsym.report.views` as `view`, and is a dataclass with `repr=False`."""

    view_name: ClassVar[str]

    def __init_subclass__(cls, view: str) -> None:
        cls.view_name = view

    @property
    def has_internal_error(self) -> bool:
        """Whether a defect in hsym prevented one of the results."""
        return False

    def to_dict(self) -> dict[str, Any]:
        """Return the fields of the command's JSON."""
        return resolve_name(f"hsym.report.views.{self.view_name}:record")(self)

    def __repr__(self) -> str:
        return resolve_name("hsym.api.display:render_answer_text")(self)

    def _repr_html_(self) -> str:
        return resolve_name("hsym.api.display:render_answer_html")(self)
