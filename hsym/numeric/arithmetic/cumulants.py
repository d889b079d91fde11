"""The values of a `LogMass` and of its derivatives on arrays, all from one set of nodes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from sympy.utilities.iterables import multiset_partitions

from hsym.numeric.log_mass import VARIABLE, Kernel, differentiate_kernel, guard_kernel
from hsym.numeric.mass_rule import compute_distribution

Order = tuple[int, ...]
_CHUNK_SIZE = 1000


def compute_log_mass(request: Any, low: Any, high: Any, *arguments: Any) -> dict[Order, Any]:
    """Return each derivative in `request.orders` of the log mass of `request.kernel`, in the broadcast shape."""
    shape = np.broadcast_shapes(*map(np.shape, (low, high, *arguments)))
    limits = [np.broadcast_to(limit, shape).ravel() for limit in (low, high)]
    flat = [x.ravel() if x.size == 1 else np.broadcast_to(x, shape).ravel() for x in arguments]
    results = {order: np.empty(math.prod(shape)) for order in request.orders}
    for start in range(0, math.prod(shape), _CHUNK_SIZE):
        chunk = slice(start, start + _CHUNK_SIZE)
        values = [x if x.size == 1 else x[chunk] for x in flat]
        cumulants = _Cumulants(request.kernel, limits[0][chunk], limits[1][chunk], values)
        for order, result in results.items():
            result[chunk] = cumulants.compute_derivative(order)
    return {order: result.reshape(shape) for order, result in results.items()}


@cache
def _compile_derivative(kernel: Kernel, order: Order) -> Callable[..., Any]:
    from hsym.numeric.evaluate import vectorised

    return vectorised(guard_kernel(differentiate_kernel(kernel, order)), (VARIABLE, *kernel.arguments))


@cache
def _list_partitions(order: Order) -> list[list[Order]]:
    """Return the set partitions of the positions of `order`, each block as a derivative."""
    partitions = multiset_partitions(list(range(len(order))))
    return [[tuple(order[position] for position in block) for block in blocks] for blocks in partitions]


class _Cumulants:
    """With the derivatives of the log kernel centred, no cumulant is a difference of large moments."""

    def __init__(self, kernel: Kernel, low: Any, high: Any, arguments: Sequence[Any]) -> None:
        self._kernel, self._arguments = kernel, arguments
        self._log_mass, self._nodes, self._probabilities = compute_distribution(
            lambda x: _compile_derivative(kernel, ())(x, *arguments), low, high, kernel.is_discrete
        )
        self._derivatives: dict[Order, tuple[Any, Any]] = {}
        self._moments: dict[Order, Any] = {}

    def _centre_derivative(self, order: Order) -> tuple[Any, Any]:
        """Return the mean of a derivative of the log kernel, and its deviations from that at the nodes."""
        if order not in self._derivatives:
            values = _compile_derivative(self._kernel, order)(self._nodes, *self._arguments)
            values = np.where(np.abs(self._probabilities) < 1e-100, 0.0, values)
            mean = (self._probabilities * values).sum(axis=0)
            self._derivatives[order] = mean, values - mean
        return self._derivatives[order]

    def _compute_moment(self, order: Order) -> Any:
        """Return a derivative of the mass of the centred kernel, divided by that mass."""
        if order not in self._moments:
            total: Any = 0.0
            for blocks in _list_partitions(order):
                if len(blocks) > 1 and all(differentiate_kernel(self._kernel, block) != 0 for block in blocks):
                    product = math.prod((self._centre_derivative(b)[1] for b in blocks), start=self._probabilities)
                    total = total + product.sum(axis=0)
            self._moments[order] = total
        return self._moments[order]

    def compute_derivative(self, order: Order) -> Any:
        if not order:
            return self._log_mass
        total = self._centre_derivative(order)[0] if differentiate_kernel(self._kernel, order) != 0 else 0.0
        for blocks in _list_partitions(order):
            if all(len(block) > 1 for block in blocks):
                weight = (-1) ** (len(blocks) - 1) * math.factorial(len(blocks) - 1)
                total = total + weight * math.prod(map(self._compute_moment, blocks))
        return total
