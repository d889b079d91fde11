"""Special functions, written once in simpler ones, for the languages that lack them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import sympy as sp
from sympy import Abs, Piecewise, Sum, erfc, exp, log, pi, sqrt
from sympy.codegen.cfunctions import log1p

from hsym.errors import Unable
from hsym.model.functions import loggamma, softplus
from hsym.model.model import Loop
from hsym.numeric.log_mass import VARIABLE, Kernel, differentiate_kernel, guard_kernel
from hsym.numeric.special import (
    bracket,
    compute_mills_fraction,
    gamma_sign,
    log_phi,
    power_sign,
    scaled_besseli,
    scaled_besselk,
)
from hsym.report.export.code import Assign, Element, Loops, Routine, needed
from hsym.report.export.names import Names
from hsym.report.export.statements import Scope, computed

x, a, w = sp.symbols("x a w", real=True)
k = sp.Symbol("k", integer=True)
_SHIFT = 12
_HANKEL_TERMS = 24


class Recipe(NamedTuple):
    about: str
    arguments: tuple[sp.Symbol, ...]
    value: sp.Expr
    newton: tuple[sp.Expr, sp.Expr] | None = None
    """Where w starts, and its step, if the value needs w."""


def _polygamma(n: int) -> Recipe:
    z = x + _SHIFT
    series = log(z) - 1 / (2 * z) - sum(sp.bernoulli(2 * j) / (2 * j * z ** (2 * j)) for j in range(1, 8))
    value = series.diff(x, n) - Sum((1 / (x + k)).diff(x, n), (k, 0, _SHIFT - 1))
    return Recipe(f"Derivative {n + 1} of log gamma for x > 0: the recurrence, then Stirling's series.", (x,), value)


def _log_phi() -> Recipe:
    mills = sum((-1) ** j * sp.factorial2(2 * j - 1) / x ** (2 * j) for j in range(7))
    far = -(x**2) / 2 - log(-x * sqrt(2 * pi)) + log(mills)
    value = Piecewise((log1p(-erfc(x / sqrt(2)) / 2), x > 0), (log(erfc(Abs(x) / sqrt(2)) / 2), x > -30), (far, True))
    return Recipe("The log of the normal distribution function.", (x,), value)


def _probit() -> Recipe:
    tail = log(sp.Min(x, 1 - x))
    step = (tail - log_phi(w)) * exp(log_phi(w) + w**2 / 2) * sqrt(2 * pi)
    return Recipe("The normal quantile.", (x,), Piecewise((w, x < sp.S.Half), (-w, True)), (-sqrt(-2 * tail), step))


def _scaled_besseli() -> Recipe:
    size = Abs(x)
    term = gamma_sign(k + a + 1) * exp((2 * k + a) * log(size / 2) - loggamma(k + 1) - loggamma(k + a + 1) - size)
    hankel = sp.S.One
    for j in range(_HANKEL_TERMS, 0, -1):
        hankel = 1 - bracket(hankel) * bracket(4 * a**2 - (2 * j - 1) ** 2) / (8 * j * size)
    value = Piecewise(
        (Piecewise((1, sp.Eq(a, 0)), (0, True)), sp.Eq(x, 0)),
        (hankel / sqrt(2 * pi * size), size > 50 + a**2 / 4),
        (Sum(term, (k, 0, 600)), size < 950),
    )
    about = "Bessel's I times exp(-|x|): its series, or Hankel's expansion for large x."
    return Recipe(about, (a, x), power_sign(x, a) * value)


def _scaled_besselk() -> Recipe:
    step = 1 / sqrt(1600 + 16 * x)
    value = step * Sum(exp(a * k * step - 2 * x * sp.sinh(k * step / 2) ** 2), (k, -1000, 1000)) / 2
    return Recipe("Bessel's K times exp(x), for x > 0, by the trapezoid rule.", (a, x), value)


def _uppergamma() -> Recipe:
    step = sp.Rational(1, 20)
    t = x + exp(k * step)
    value = step * Sum(exp((a - 1) * log(t) - t + k * step), (k, -1000, 140))
    return Recipe("The upper incomplete gamma function, by the trapezoid rule.", (a, x), value)


def _lowergamma() -> Recipe:
    series = Sum(exp((a + k) * log(x) - x + loggamma(a) - loggamma(a + k + 1)), (k, 0, 1000))
    value = Piecewise((series, x < 700), (exp(loggamma(a)), True))
    return Recipe("The lower incomplete gamma function, by its series.", (a, x), value)


RECIPES: dict[str, Callable[[], Recipe]] = {
    "softplus": lambda: Recipe("log(1 + exp(x)), without overflow.", (x,), sp.Max(x, 0) + log1p(exp(-Abs(x)))),
    "expit": lambda: Recipe("1/(1 + exp(-x)).", (x,), exp(-softplus(-x))),
    "logit": lambda: Recipe("The inverse of expit.", (x,), log(x) - log1p(-x)),
    "sign": lambda: Recipe("-1, 0 or 1.", (x,), Piecewise((1, x > 0), (-1, x < 0), (0, True))),
    "Phi": lambda: Recipe("The normal distribution function.", (x,), exp(log_phi(x))),
    "log_phi": _log_phi,
    "probit": _probit,
    "beta": lambda: Recipe("Euler's beta.", (a, x), exp(loggamma(a) + loggamma(x) - loggamma(a + x))),
    "binomial": lambda: Recipe("a choose x.", (a, x), exp(loggamma(a + 1) - loggamma(x + 1) - loggamma(a - x + 1))),
    "LambertW": lambda: Recipe("The main branch of Lambert's W.", (x,), w, (log1p(x), (x * exp(-w) - w) / (1 + w))),
    "besseli": lambda: Recipe("Bessel's I.", (a, x), scaled_besseli(a, x) * exp(Abs(x))),
    "besselk": lambda: Recipe("Bessel's K.", (a, x), scaled_besselk(a, x) * exp(-x)),
    "scaled_besseli": _scaled_besseli,
    "scaled_besselk": _scaled_besselk,
    "mills_fraction": lambda: Recipe("phi(x)/Phi(-x) - x for x >= 8.", (x,), compute_mills_fraction(x)),
    "uppergamma": _uppergamma,
    "lowergamma": _lowergamma,
}


def carried_name(function: str) -> str:
    return f"{function.lower()}_of"


def carried(function: str, names: Names) -> Routine:
    order = function.removeprefix("polygamma")
    if function not in RECIPES and not order.isdigit():
        raise Unable(f"exported code has no way to compute {function}")
    about, arguments, value, newton = RECIPES[function]() if function in RECIPES else _polygamma(int(order))
    scope = Scope(names, lambda expr: expr, running=(k,))
    iteration: list[Assign | Loops] = (
        [Assign(w, newton[0]), Loops((Loop(k, sp.S.One, sp.Integer(30)),), (Assign(w, w + newton[1], True),), False)]
        if newton
        else []
    )
    body, (result,) = computed([value], scope)
    return Routine(carried_name(function), about, tuple(map(str, arguments)), (*iteration, *body), result)


def build_kernel_routine(name: str, kernel: Kernel, order: tuple[int, ...], names: Names) -> Routine:
    """Return the routine `name(x, arguments)` for the derivative `order` of a log kernel."""
    value = guard_kernel(differentiate_kernel(kernel, order))
    body, (result,) = computed([value], Scope(names, lambda expr: expr))
    about = "The log of a kernel" + "".join(f", differentiated in a{index}" for index in order) + "."
    routine = Routine(name, about, (VARIABLE.name, "arguments"), tuple(body), result)
    prelude = [[Assign(each, Element(sp.Symbol("arguments"), index))] for index, each in enumerate(kernel.arguments)]
    return replace(routine, prelude=needed(prelude, list(routine.formulas())))
