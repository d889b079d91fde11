"""Pickling and deep copying that keep SymPy expressions unchanged.

SymPy unpickles a node by calling its constructor, which evaluates it: `k > 0` becomes `True` for a positive `k`.
An `ExpressionContainer` is serialised by its own pickler, which restores each node's attributes directly. SymPy's
behaviour for other objects in the process is not changed.
"""

from __future__ import annotations

import io
import pickle
from typing import Any, SupportsIndex

import sympy as sp

# These constructors evaluate nothing, and they attach assumptions or storage that the attributes alone do not give.
_REBUILT_BY_CONSTRUCTOR = (sp.Indexed, sp.IndexedBase, sp.Idx, sp.MatrixBase)
_CACHE_ATTRIBUTES = ("_mhash", "_assumptions")


class ExpressionContainer:
    """Base class of objects whose SymPy expressions, at any depth, survive `pickle` and `copy.deepcopy` unchanged."""

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        return pickle.loads, (serialize_object(self),)


def serialize_object(value: Any) -> bytes:
    """Return a pickle of `value`, for `pickle.loads`, in which no SymPy node is evaluated again."""
    buffer = io.BytesIO()
    _StructuralPickler(buffer, pickle.HIGHEST_PROTOCOL).dump(value)
    return buffer.getvalue()


class _StructuralPickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, ExpressionContainer):
            return object.__reduce_ex__(value, pickle.HIGHEST_PROTOCOL)
        if isinstance(value, sp.Basic) and value.args and not isinstance(value, _REBUILT_BY_CONSTRUCTOR):
            instance_attributes, slots = object.__getstate__(value)  # type: ignore[misc]
            attributes = {**(instance_attributes or {}), **slots}  # type: ignore[has-type]
            return _restore_node, (type(value), {k: v for k, v in attributes.items() if k not in _CACHE_ATTRIBUTES})
        return NotImplemented


def _restore_node(node_type: type[sp.Basic], attributes: dict[str, Any]) -> sp.Basic:
    node = sp.Basic.__new__(node_type)
    for name, value in attributes.items():
        setattr(node, name, value)
    return node
