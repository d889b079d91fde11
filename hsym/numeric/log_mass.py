"""The logarithm of a sum or integral of a non-negative function, as an ordinary function of its other arguments.

The bound variable is hidden in a `Kernel`, so the function can be differentiated and shared like any other, and a
range from the data is never written out. Its derivatives are joint cumulants of the derivatives of the log kernel.
"""

from __future__ import annotations

import hashlib
from functools import cache
from typing import Any, ClassVar, NamedTuple

import sympy as sp

from hsym.numeric.special import log_mixture
from hsym.numeric.stable import guard_zero_products, stabilised

VARIABLE = sp.Symbol("x", real=True)
_CORNERS = (sp.Abs, sp.sign, sp.Max, sp.Min, sp.Rel)
_MAX_CORNER_COUNT = 3


class Kernel(NamedTuple):
    log_value: sp.Expr
    """In `VARIABLE` and `arguments`."""
    arguments: tuple[sp.Symbol, ...]
    is_discrete: bool


@cache
def differentiate_kernel(kernel: Kernel, order: tuple[int, ...]) -> sp.Expr:
    """Return the pointwise derivative of the log kernel in the arguments whose indices are in `order`."""
    if not order:
        return kernel.log_value
    result = differentiate_kernel(kernel, order[:-1]).diff(kernel.arguments[order[-1]])
    result = result.replace(sp.DiracDelta, lambda *_: sp.S.Zero)
    return result.replace(sp.Heaviside, lambda x, *_: (1 + sp.sign(x)) / 2)


def guard_kernel(expr: sp.Expr) -> sp.Expr:
    """Return a derivative of a log kernel with 0 log(0) = 0 where a factor in the bound variable is 0."""
    return guard_zero_products(expr, lambda factor: factor.free_symbols == {VARIABLE}, [VARIABLE])


class LogMass(sp.Function):
    """LogMass(low, high, *arguments): the derivative `order` of the log mass of `kernel` between the limits."""

    kernel: ClassVar[Kernel]
    order: ClassVar[tuple[int, ...]]

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        low, high, *values = self.args
        if argindex > 2:
            return get_log_mass_function(self.kernel, tuple(sorted((*self.order, argindex - 3))))(*self.args)
        if self.kernel.is_discrete:
            return sp.S.Zero
        limits, arguments = (sp.Dummy(real=True), sp.Dummy(real=True)), self.kernel.arguments
        log_mass = get_log_mass_function(self.kernel, ())(*limits, *arguments)
        result = (2 * argindex - 3) * sp.exp(self.kernel.log_value - log_mass)
        for index in self.order:
            result = result.diff(arguments[index])
        replacements = dict(zip((*limits, *arguments), (low, high, *values), strict=True))
        return result.xreplace({VARIABLE: self.args[argindex - 1], **replacements})


@cache
def get_log_mass_function(kernel: Kernel, order: tuple[int, ...]) -> type[LogMass]:
    """Return the subclass for `kernel` and `order`. SymPy sorts functions by name, so the name identifies both."""
    digest = hashlib.sha256(sp.srepr(tuple(kernel)).encode()).hexdigest()[:8]
    name = f"log_mass_{digest}" + "".join(f"_d{index}" for index in order)
    metaclass: Any = type(LogMass)
    return metaclass(name, (LogMass,), {"kernel": kernel, "order": order})


def build_log_mass(log_value: sp.Expr, x: sp.Expr, low: sp.Expr, high: sp.Expr, is_discrete: bool) -> sp.Expr | None:
    """Return the log of the sum or integral of exp(`log_value`) over `x`, or None if it has no such form.

    It has none if `x` is an index of data, in a nested sum or integral, or at a corner that is not linear in `x`.
    """
    if any(part != x and x in part.free_symbols for part in log_value.atoms(sp.Indexed, sp.Sum, sp.Integral)):
        return None
    corners = sorted((part for part in log_value.atoms(*_CORNERS) if part.has(x)), key=sp.count_ops)
    if corners and not is_discrete:
        return _split_at_corner(log_value, x, low, high, corners[0]) if len(corners) <= _MAX_CORNER_COUNT else None
    constant, varying = _separate(stabilised(log_value), x)
    arguments: dict[sp.Basic, sp.Symbol] = {}

    def abstract(node: sp.Basic) -> sp.Basic:
        if node == x:
            return VARIABLE
        if isinstance(node, sp.Expr) and not node.has(x):
            return node if node.is_number else arguments.setdefault(node, sp.Symbol(f"a{len(arguments)}", real=True))
        if node.is_Add or node.is_Mul:
            fixed = node.func(*(part for part in node.args if not part.has(x)))
            return node.func(abstract(fixed), *(abstract(part) for part in node.args if part.has(x)))
        return node.func(*map(abstract, node.args)) if node.args else node

    template = abstract(varying)
    function = get_log_mass_function(Kernel(template, tuple(arguments.values()), is_discrete), ())
    return constant + function(low, high, *arguments)


def _separate(log_value: sp.Expr, x: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    terms = sp.Add.make_args(log_value)
    return sp.Add(*(term for term in terms if not term.has(x))), sp.Add(*(term for term in terms if term.has(x)))


def _split_at_corner(log_value: sp.Expr, x: sp.Expr, low: sp.Expr, high: sp.Expr, corner: sp.Basic) -> sp.Expr | None:
    """Return the log integral as that of two smooth pieces, whose limits carry the derivatives of the corner."""
    if isinstance(corner, sp.Abs | sp.sign):
        margin = corner.args[0]
        branches = (-margin, margin) if isinstance(corner, sp.Abs) else (-sp.S.One, sp.S.One)
    elif isinstance(corner, sp.Max | sp.Min) and len(corner.args) == 2:
        margin = corner.args[1] - corner.args[0]
        branches = corner.args if isinstance(corner, sp.Max) else corner.args[::-1]
    elif isinstance(corner, sp.Lt | sp.Le | sp.Gt | sp.Ge):
        margin, branches = corner.gts - corner.lts, (sp.false, sp.true)
    else:
        return None
    slope = margin.diff(x)
    if slope.has(x) or not (slope.is_positive or slope.is_negative):
        return None
    root = -margin.xreplace({x: sp.S.Zero}) / slope
    left, right = (
        log_value.xreplace({corner: branch}) for branch in (branches if slope.is_positive else branches[::-1])
    )
    ranges = ((left, low, root), (right, root, high), (right, low, high), (left, low, high))
    below, above, all_above, all_below = (build_log_mass(value, x, a, b, False) for value, a, b in ranges)
    if None in (below, above, all_above, all_below):
        return None
    outside = [(all_above, root <= low)] if low.is_finite is not False else []
    outside += [(all_below, root >= high)] if high.is_finite is not False else []
    return sp.Piecewise(*outside, (log_mixture(1, below, 1, above), True))
