"""Symbolic h-likelihood. The public names are imported on first use, so that `hsym --help` needs no SymPy."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hsym.errors import DataError, HsymError, InputError, InternalError, ModelError, Unable

if TYPE_CHECKING:
    from hsym.api.models import Model, example, load, parse
    from hsym.api.verbs import approximate, bartlize, check, derive, each, export, fit, predict, verify, write_report

__version__ = "0.1.0"
__all__ = [
    "DataError", "HsymError", "InputError", "InternalError", "Model", "ModelError", "Unable",
    "approximate", "bartlize", "check", "derive", "each", "example", "export", "fit", "load",
    "parse", "predict", "verify", "write_report",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'hsym' has no attribute {name!r}")
    return getattr(import_module("hsym.api.models"), name, None) or getattr(import_module("hsym.api.verbs"), name)


def __dir__() -> list[str]:
    return __all__
