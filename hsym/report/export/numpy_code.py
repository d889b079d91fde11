"""Python with NumPy, and nothing else."""

from __future__ import annotations

import keyword
from collections.abc import Iterator, Sequence

import sympy as sp

from hsym.model.model import Loop
from hsym.report.export import mode_search, quadrature
from hsym.report.export.code import Add, Assign, Field, Routine, Zeros
from hsym.report.export.language import ELEMENTARY, Language

_USAGE = """\
parameters and latents are sequences of numbers, and data is a dict. An array in it may be flat, or have one axis
for each index. score and hessian return tuples of arrays."""

_PREAMBLE = '''\
import math

import numpy as np


def elementwise(function):
    """A function of the math module for arrays, infinite where it has a pole or overflows."""

    def guarded(x):
        try:
            return function(x)
        except (ValueError, OverflowError):
            return math.inf

    return np.vectorize(guarded, otypes=[float])


lgamma, tgamma, erf, erfc = map(elementwise, (math.lgamma, math.gamma, math.erf, math.erfc))


def nest(low, high, *outer):
    """The outer indices repeated, and an inner one that runs from low to high for each of them."""
    low, high, _ = np.broadcast_arrays(low, high, outer[0])
    counts = np.maximum(high - low + 1, 0)
    inner = np.arange(counts.sum()) + np.repeat(low + counts - np.cumsum(counts), counts)
    return *(np.repeat(index, counts) for index in outer), inner


def add(array, place, terms, rows):
    """Add one term for each row to its place in the array."""
    *place, terms, _ = np.broadcast_arrays(*place, terms, rows)
    np.add.at(array, tuple(place), terms)'''

_ADJUSTED = '''\
@np.errstate(all="ignore")
def adjusted_profile(parameters, data):
    """h - log det(D / 2 pi) / 2 at the mode of the latents, where D is minus their Hessian."""
    latents = latent_mode(parameters, data)
    if np.isnan(latents).any():
        return np.nan
    log_determinants = np.linalg.slogdet(-hessian(parameters, latents, data)[2] / (2 * np.pi))[1]
    return h(parameters, latents, data) - log_determinants.sum() / 2'''

_RESERVED = "np math int float range len abs elementwise lgamma tgamma erf erfc"


class NumPy(Language):
    comment, gap, usage, newton, adjusted = "#", "\n\n\n", _USAGE, mode_search.NUMPY, _ADJUSTED
    reserved = frozenset(
        [
            *keyword.kwlist,
            *["np", "math", "int", "float", "range", "len", "abs", "elementwise", "lgamma", "tgamma", "erf", "erfc"],
        ]
    )
    log_mass = quadrature.build_numpy_code()
    forms = {  # noqa: RUF012
        **{name: f"np.{name.replace('a', 'arc', name.startswith('a'))}({{}})" for name in ELEMENTARY},
        "Abs": "np.abs({})", "sign": "np.sign({})", "ceiling": "np.ceil({})", "softplus": "np.logaddexp(0, {})",
        "loggamma": "lgamma({})", "gamma": "tgamma({})", "erf": "erf({})", "erfc": "erfc({})",
        "Max": "np.maximum({}, {})", "Min": "np.minimum({}, {})", "Pow": "{}**{}", "if": "np.where({}, {}, {})",
        "And": "np.logical_and({}, {})", "Or": "np.logical_or({}, {})", "Not": "np.logical_not({})",
        "Pi": "np.pi", "Infinity": "np.inf", "NaN": "np.nan", "BooleanTrue": "True", "BooleanFalse": "False",
        "LogMass": "log_mass_of([{}], {}, {}, {}, [{}])", "Element": "{}[{}]",
        "RestrictToSupport": "-np.inf if {1} or ({2} and np.isnan({0})) else {0}",
        "AsReal": "{}",
    }  # fmt: skip

    def preamble(self, fields: Sequence[Field], parameter_count: int) -> str:
        return _PREAMBLE

    def routine(self, routine: Routine) -> Iterator[str]:
        vectors = [name for name in routine.arguments if name in ("parameters", "latents")]
        body = [f'"""{routine.about}"""', *(f"{name} = np.asarray({name}, dtype=float)" for name in vectors)]
        body += self.lines([*routine.prelude, *map(Zeros, routine.outputs), *routine.body])
        returned = [array.symbol for array in routine.outputs] or [routine.result]
        yield from ['@np.errstate(all="ignore")'] * (routine.arguments not in ((), ("data",)))
        yield f"def {routine.name}({', '.join(routine.arguments)}):"
        yield from self.indented([*body, f"return {self.stringify(returned, ', ')}"])

    def field(self, statement: Field) -> str:
        symbol, key, is_array = statement
        entry, kind = f"data[{key!a}]".replace("'", '"'), "int" if symbol.is_integer else "float"
        if is_array:
            return f"{symbol} = np.asarray({entry}, dtype={kind}).ravel()"
        return f"{symbol} = {'int' if symbol.is_integer else 'np.float64'}({entry})"

    def zeros(self, statement: Zeros) -> str:
        symbol, shape = statement.array
        return f"{symbol} = np.zeros([{self.stringify(shape, ', ')}]{', dtype=int' * bool(symbol.is_integer)})"

    def assign(self, statement: Assign) -> str:
        return f"{statement.symbol} = {self._print(statement.value)}"

    def add(self, statement: Add, rows: sp.Symbol | None) -> str:
        target, place, value = (
            statement.target.symbol,
            self.stringify(statement.place, ", "),
            self._print(statement.value),
        )
        if rows is not None and any(index.free_symbols for index in statement.place):
            return f"add({target}, [{place}], {value}, {rows})"
        value = value if rows is None else f"np.broadcast_to({value}, {rows}.shape).sum()"
        return f"{target}[{place}] += {value}" if place else f"{target} += {value}"

    def one_by_one(self, loop: Loop, body: list[str]) -> list[str]:
        return [f"for {loop.symbol} in range({self._print(loop.low)}, {self._print(loop.high + 1)}):", *body]

    def at_once(self, loops: Sequence[Loop]) -> list[str]:
        indices = [str(loop.symbol) for loop in loops]
        lines = [f"{indices[0]} = np.arange({self._print(loops[0].low)}, {self._print(loops[0].high + 1)})"]
        for depth, (_, *ends) in list(enumerate(loops))[1:]:
            outer = ", ".join(indices[:depth])
            lines.append(f"{outer}, {indices[depth]} = nest({self.stringify(ends, ', ')}, {outer})")
        return lines
