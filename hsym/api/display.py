"""How answers and models show at the Python prompt and in a notebook."""

from __future__ import annotations

from importlib import import_module
from types import ModuleType
from typing import Any

from hsym.language.prose import say
from hsym.model.model import Model
from hsym.model.values import Values
from hsym.report.document import Document


def view_of(verb: str) -> ModuleType:
    return import_module(f"hsym.report.views.{verb}")


def _text(document: Document) -> str:
    from hsym.report.terminal import to_terminal

    return to_terminal(document)


def _html(document: Document) -> str:
    from hsym.report.write import html_fragment

    return html_fragment(document)


def _build_document(answer: Any) -> Document:
    return Document(say(), tuple(view_of(answer.view_name).blocks(answer)), answer.model)


def render_answer_text(answer: Any) -> str:
    return _text(_build_document(answer))


def render_answer_html(answer: Any) -> str:
    return _html(_build_document(answer))


def model_html(model: Model) -> str:
    from hsym.report.statement import statement

    return _html(Document(say(), tuple(statement(model, Values())), model))
