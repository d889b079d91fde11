"""Numbers for a model's names, from `--at` and from data."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import sympy as sp

if TYPE_CHECKING:
    from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Column:
    """The values of an indexed name, flat and in index order, so that unbalanced groups need no padding."""

    values: NDArray[Any]
    starts: tuple[NDArray[Any], ...] = ()
    """For each index after the first: where each element of the level above begins, then the total."""
    first: tuple[int, ...] = ()
    """The lowest value of each index; 1 where it is not given."""

    def position(self, *indices: Any) -> Any:
        """Where elements stand in `values`. Indices are whole numbers, or arrays of them."""
        first = self.first or (1,) * len(indices)
        position = indices[0] - first[0]
        for starts, index, lowest in zip(self.starts, indices[1:], first[1:], strict=True):
            position = starts[position] + index - lowest
        return position

    def at(self, *indices: Any) -> Any:
        return self.values[self.position(*indices)]


@dataclass(frozen=True, eq=False)
class Values:
    """Keyed by name. Sizes are here too: q as a scalar, m[i] as a column."""

    scalars: Mapping[str, sp.Expr] = field(default_factory=dict)
    """Exact numbers."""
    columns: Mapping[str, Column] = field(default_factory=dict)
    labels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For an outermost index: how the data name its values 1, 2, ..."""

    def __contains__(self, name: str) -> bool:
        return name in self.scalars or name in self.columns

    def only(self, names: Iterable[str]) -> Values:
        return self.renamed({name: name for name in names})

    def replications(self, chosen: Any) -> Values:
        """Some of the rows of the simulated columns."""
        simulated = {name: column for name, column in self.columns.items() if column.values.ndim > 1}
        return self | Values(columns={name: replace(c, values=c.values[chosen]) for name, c in simulated.items()})

    def renamed(self, names: Mapping[str, str]) -> Values:
        """Those that have a new name, under it."""
        scalars = {names[name]: value for name, value in self.scalars.items() if name in names}
        return Values(scalars, {names[name]: column for name, column in self.columns.items() if name in names})

    def __or__(self, other: Values) -> Values:
        return Values(
            {**self.scalars, **other.scalars}, {**self.columns, **other.columns}, {**self.labels, **other.labels}
        )
