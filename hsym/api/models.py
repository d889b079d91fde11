"""Models as users hold them: read, checked for sense, and displayable."""

from __future__ import annotations

import os
import re
from dataclasses import fields
from os import PathLike
from typing import Any

from hsym.api.examples import example_path
from hsym.errors import InputError
from hsym.language import limits, reader
from hsym.language.files import read_text
from hsym.model import model as data
from hsym.theory.validate import validate

_LIKE_A_MODEL = re.compile(r"\S\s*[~∼]|\n|^\s*(parameters?|known|latent|observed|let|scale)\s|^\s*$", re.IGNORECASE)


class Model(data.Model):
    def rescale(self, *scales: str) -> Model:
        """The model on other scales, each written as after `scale`: `"v[i] = sqrt(u[i])"`."""
        return accept_model(reader.rescale(self, *scales)) if scales else self

    def __repr__(self) -> str:
        return self.text.strip()

    def _repr_html_(self) -> Any:
        from hsym.api.display import model_html

        return model_html(self)


ModelLike = Model | str | PathLike[str]


def accept_model(model: data.Model) -> Model:
    """Validate a parsed `model` and return it as the public class."""
    validate(model)
    return Model(**{field.name: getattr(model, field.name) for field in fields(model)})


def parse(text: str, source: str | None = None) -> Model:
    """The model that a text states. Raises ModelError, with the place, if it states none."""
    return accept_model(reader.parse(text, source))


def load(path: str | PathLike[str]) -> Model:
    """The model in a `.hsym` file."""
    return parse(read_text(path, limits.TEXT_LENGTH), os.fspath(path))


def example(name: str) -> Model:
    """One of the bundled models."""
    return parse(read_text(example_path(name), limits.TEXT_LENGTH), name)


def as_model(model: ModelLike) -> Model:
    """A model, the path of one, or its text."""
    if isinstance(model, Model):
        return model
    if not isinstance(model, str | PathLike):
        raise InputError(f"a model, a path or a text is needed, not {type(model).__name__}")
    is_text = isinstance(model, str) and not os.path.exists(model) and not model.endswith(".hsym")
    return parse(str(model)) if is_text and _LIKE_A_MODEL.search(str(model)) else load(model)
