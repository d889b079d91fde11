"""Many numbers at once, as NumPy arrays.

Every array ends in an axis of rows: one row for each value of the indices that are running, or a single row where it
is free of them. Unbalanced groups are laid end to end along it. The axes before it are the caller's.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hsym.errors import Unable
from hsym.model.values import Column
from hsym.numeric.arithmetic import Arithmetic
from hsym.numeric.arithmetic.cumulants import compute_log_mass
from hsym.numeric.grids import MOST_COUNTS, Grid
from hsym.numeric.special import compute_mills_fraction

Array = NDArray[Any]
Body = Callable[..., list[Array]]
_MOST_ROWS = 30_000_000
_LOG_FACTORIALS = np.array([math.lgamma(k + 1) for k in range(2000)])
_RENAMED = {
    "Add": "add", "Mul": "multiply", "Pow": "power", "Abs": "abs", "Max": "maximum", "Min": "minimum",
    "And": "logical_and", "Or": "logical_or", "Not": "logical_not", "if": "where", "ceiling": "ceil",
    "StrictLessThan": "less", "LessThan": "less_equal", "StrictGreaterThan": "greater", "GreaterThan": "greater_equal",
    "Equality": "equal", "Unequality": "not_equal", "Heaviside": "heaviside", "Xor": "logical_xor",
    "ITE": "where", "choice": "where", "greater_of": "maximum",
}  # fmt: skip
_AS_IN_NUMPY = "exp expm1 log log1p sign floor sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh"


def _special(name: str) -> Callable[..., Array]:
    def call(*arguments: Any) -> Array:
        from scipy import special

        return getattr(special, name)(*arguments)

    return call


_gammainc, _gammaincc, _gamma = map(_special, ("gammainc", "gammaincc", "gamma"))


def _gammaln(x: Array) -> Array:
    """Small counts come from a table, as importing SciPy for them would take a sixth of the time of a large fit."""
    if x.ndim == 1 and ((x >= 1) & (x <= len(_LOG_FACTORIALS)) & (x == np.floor(x))).all():
        return _LOG_FACTORIALS[x.astype(int) - 1]
    return _special("gammaln")(x)


def _constant(value: Any) -> Callable[[], Array]:
    return lambda: np.array([value])


def _times_log(weight: Array, log: Array) -> Array:
    product = weight * log
    return product if np.isfinite(log).all() else np.where(weight == 0, 0.0, product)


def _zero_product(product: Array, *factors: Array) -> Array:
    if not np.isnan(product.sum()):
        return product
    return np.where(reduce(np.logical_or, (factor == 0 for factor in factors)), 0.0, product)


def _scale_bessel(name: str, side: int, order: Array, x: Array) -> Array:
    """SciPy's `ive` (side -1) or `kve` (side 1), and Hankel's expansion above 1e8, near where those give NaN."""
    first = side * (4 * order**2 - 1) / (8 * x)
    far = (1 + first * (1 + side * (4 * order**2 - 9) / (16 * x))) * np.sqrt(np.pi**side / (2 * x))
    return np.where(x > 1e8, far, _special(name)(order, x))


_scaled_besseli, _scaled_besselk = partial(_scale_bessel, "ive", -1), partial(_scale_bessel, "kve", 1)


def _largest(*exponents: Array) -> Array:
    return np.nan_to_num(reduce(np.maximum, exponents), neginf=0.0)


def _polygamma(order: Array, x: Array) -> Array:
    return _special("polygamma")(order, x) if order.any() else _special("digamma")(x)


def _lambert(x: Array, branch: Any = 0) -> Array:
    value = _special("lambertw")(x, np.asarray(branch).astype(int))
    return np.where(value.imag == 0, value.real, np.nan)


def _element(column: Column, *indices: Array) -> Array:
    """NaN outside the column, since both branches of an `if` are worked out."""
    if not indices:
        return column.values
    first = column.first or (1,) * len(indices)
    position, inside = np.zeros(1, dtype=int), np.ones(1, dtype=bool)
    for starts, index, lowest in zip((None, *column.starts), indices, first, strict=True):
        if starts is None:
            starts = np.array([0, len(column.starts[0]) - 1 if column.starts else column.values.shape[-1]])
        wanted = starts[position] + index.astype(int) - lowest
        inside = inside & (wanted >= starts[position]) & (wanted < starts[position + 1])
        position = np.where(inside, wanted, 0)
    if not inside.any():
        return np.full(inside.shape, np.nan)
    values = column.values[..., position].astype(float, copy=False)
    return values if inside.all() else np.where(inside, values, np.nan)


def _has_rows(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.shape[-1] != 1


def _each(body: Body, low: Array, high: Array, *captured: Any) -> tuple[Array, Array]:
    """The terms of all rows, end to end, and how many each row has."""
    if low.ndim > 1 or high.ndim > 1 or not np.sum(high - low) < _MOST_ROWS:
        raise Unable("a range is too long, or is not the same in all replications")
    rows = next((value.shape[-1] for value in (low, high, *captured) if _has_rows(value)), 1)
    counts = np.broadcast_to(np.maximum(high - low + 1, 0).astype(int), rows)
    parent = np.repeat(np.arange(rows), counts)
    index = np.arange(len(parent)) + (low - (np.cumsum(counts) - counts))[parent]
    (terms,) = body(index, *(value[..., parent] if _has_rows(value) else value for value in captured))
    return terms, counts


def _spread(body: Body, *arguments: Any) -> tuple[Array, Array]:
    terms, counts = _each(body, *arguments)
    return np.broadcast_to(terms, (*terms.shape[:-1], counts.sum())), counts


def _reduction(combine: np.ufunc, empty: float, body: Body, *arguments: Any) -> Array:
    varying = [value for value in arguments if _has_rows(value)]
    if varying and all(value.ndim == 1 for value in varying):
        # A group's statistic inside a sum over the group's members would be worked out once for each of them.
        fresh = np.r_[True, reduce(np.logical_or, (value[1:] != value[:-1] for value in varying))]
        if not fresh.all():
            distinct = (value[fresh] if _has_rows(value) else value for value in arguments)
            results = _reduction(combine, empty, body, *distinct)
            return results[..., np.cumsum(fresh) - 1]
    terms, counts = _spread(body, *arguments)
    results = np.full((*terms.shape[:-1], len(counts)), empty)
    if counts.any():
        results[..., counts > 0] = combine.reduceat(terms, (np.cumsum(counts) - counts)[counts > 0], axis=-1)
    return results


def _repeated(body: Body, low: Array, high: Array, *captured: Any) -> Array:
    return np.where(high >= low, (high - low + 1) * body(low, *captured)[0], 0.0)


def _on_grid(make: Callable[..., Grid], body: Body, low: Array, high: Array, *captured: Any) -> tuple[Array, Array]:
    """An integral or a series, as a mantissa and an exponent."""
    is_signed = False

    def log_size(x: Array) -> Array:
        nonlocal is_signed
        mantissa, exponent, *_ = body(x, *captured)
        is_signed |= bool((mantissa < 0).any())
        return np.log(np.abs(mantissa)) + exponent

    grid = make(log_size, low, high)
    if not is_signed:
        return np.ones(1), grid.log_mass
    signs = np.sign(body(grid.points, *captured)[0])
    return grid.mean(signs), grid.log_mass


def _series(most: int, *arguments: Any) -> Array:
    mantissa, exponent = _on_grid(partial(Grid.of_counts, most=most), *arguments)
    return mantissa * np.exp(exponent)


FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in _AS_IN_NUMPY.split()},
    **{name: getattr(np, theirs) for name, theirs in _RENAMED.items()},
    **{name: _special(name) for name in ("erf", "erfc", "erfinv", "erfcinv", "gamma", "beta", "zeta")},
    "BooleanTrue": _constant(True),
    "BooleanFalse": _constant(False),
    "ComplexInfinity": _constant(np.nan),
    "ImaginaryUnit": _constant(np.nan),
    "Pi": _constant(np.pi),
    "Exp1": _constant(np.e),
    "EulerGamma": _constant(np.euler_gamma),
    "number": lambda value: np.array([float(value)]),
    "log of number": lambda value: np.array([math.log(value.p) - math.log(value.q)]),
    "KroneckerDelta": lambda a, b: (a == b) * 1.0,
    "cot": lambda x: 1 / np.tan(x),
    "coth": lambda x: 1 / np.tanh(x),
    "bracket": lambda x: x,
    "log exp": lambda x: x,
    "times log": _times_log,
    "zero_product": _zero_product,
    "mills_fraction": compute_mills_fraction,
    "scaled_besseli": _scaled_besseli,
    "scaled_besselk": _scaled_besselk,
    "log mass": compute_log_mass,
    "largest": _largest,
    "rescaled sum": lambda top, *t: sum(m * np.exp(e - top) for m, e in zip(t[::2], t[1::2], strict=True)),
    "Phi": _special("ndtr"),
    "log Phi": _special("log_ndtr"),
    "log_phi": _special("log_ndtr"),
    "log erfc": lambda x: np.log(2) + _special("log_ndtr")(-np.sqrt(2) * x),
    "probit": _special("ndtri"),
    "expit": lambda x: np.exp(-np.logaddexp(0, -x)),
    "log expit": lambda x: -np.logaddexp(0, -x),
    "logit": lambda p: np.log(p) - np.log1p(-p),
    "softplus": lambda x: np.logaddexp(0, x),
    "loggamma": _gammaln,
    "log gamma": _gammaln,
    "log beta": _special("betaln"),
    "factorial": lambda n: _gamma(n + 1),
    "log factorial": lambda n: _gammaln(n + 1),
    "binomial": _special("binom"),
    "log binomial": lambda n, k: _gammaln(n + 1) - _gammaln(k + 1) - _gammaln(n - k + 1),
    "polygamma": _polygamma,
    "lowergamma": lambda s, x: _gammainc(s, x) * _gamma(s),
    "uppergamma": lambda s, x: _gammaincc(s, x) * _gamma(s),
    "besseli": _special("iv"),
    "log besseli": lambda order, x: np.log(_scaled_besseli(order, x)) + np.abs(x),
    "besselk": _special("kv"),
    "log besselk": lambda order, x: np.log(_scaled_besselk(order, x)) - x,
    "LambertW": _lambert,
    "element": _element,
    "part": lambda position, pair: pair[position],
    "Sum": partial(_reduction, np.add, 0.0),
    "series": partial(_series, MOST_COUNTS),
    "series of integrals": partial(_series, 512),
    "repeated": _repeated,
    "Product": partial(_reduction, np.multiply, 1.0),
    "MaxOver": partial(_reduction, np.maximum, -np.inf),
    "MinOver": partial(_reduction, np.minimum, np.inf),
    "each": lambda *arguments: _spread(*arguments)[0],
    "each of each": lambda *arguments: _each(*arguments)[0],
    "Integral": partial(_on_grid, Grid.covering),
    "kinked integral": partial(_on_grid, partial(Grid.covering, tolerance=1e-8)),
}
ARRAYS = Arithmetic(FUNCTIONS)
