"""The continuous rows of the table. Each gives None unless the form is its own.

Formulas: NIST Digital Library of Mathematical Functions, 5.9.1, 5.12.1, 5.12.3, 8.4.8, 10.32.1 and 10.32.10.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import sympy as sp
from sympy import exp, log, oo, pi

from hsym.model.functions import Phi, loggamma
from hsym.model.model import Bounds
from hsym.symbolic.algebra import factor, is_zero
from hsym.symbolic.kernels.atoms import exponent_of, terms_in
from hsym.symbolic.kernels.kernel import Form, Kernel
from hsym.symbolic.monomials import is_small_power

Tail = Callable[[sp.Expr], sp.Expr]
"""The probability that a law exceeds a point."""

_LINE, _HALF_LINE, _UNIT = Bounds(), Bounds(sp.S.Zero, oo), Bounds(sp.S.Zero, sp.S.One)


def gamma(form: Form) -> Kernel | None:
    """w^(a - 1) exp(-b w^p)."""
    w, rest = form.w, form.others(log(form.w))
    if not w.is_positive or len(rest) != 1 or (p := exponent_of(rest[0], w)) is None:
        return None
    shape, rate = factor((form.coefficient(log(w)) + 1) / p), -form.coefficient(rest[0])
    mass = loggamma(shape) - shape * log(rate) - log(abs(p))
    kernel = Kernel("gamma", w**p, {"shape": shape, "rate": rate}, mass, (shape, rate))

    def tail(t: sp.Expr) -> sp.Expr:
        return exp(-rate * t) * sp.Add(*((rate * t) ** j / sp.factorial(j) for j in range(shape)))

    elementary = is_small_power(shape) and form.knows(rate > 0)
    return _within(kernel, _HALF_LINE, _image(form, sp.S.One, p), tail if elementary else None)


def beta(form: Form) -> Kernel | None:
    """w^(a - 1) (1 - c w^p)^(b - 1), and the beta prime kernel with 1 + c w^p."""
    w, rest = form.w, form.others(log(form.w))
    if not w.is_positive or len(rest) != 1 or not isinstance(rest[0], log):
        return None
    inner = terms_in(rest[0].args[0], w)
    if inner.pop(sp.S.One, 0) != 1 or len(inner) != 1:
        return None
    ((monomial, c),) = inner.items()
    if (p := exponent_of(monomial, w)) is None:
        return None
    a, power = factor((form.coefficient(log(w)) + 1) / p), form.coefficient(rest[0])
    if form.knows(c > 0):
        name, b, whole = "beta prime", factor(-power - a), _HALF_LINE
    elif form.knows(c < 0):
        name, b, whole, c = "beta", factor(power + 1), _UNIT, -c
    else:
        return None
    image = _image(form, c, p)
    if image is None or not (whole.high is oo or image.high == 1 or form.knows(image.high <= 1)):
        return None
    mass = loggamma(a) + loggamma(b) - loggamma(factor(a + b)) - a * log(c) - log(abs(p))
    kernel = Kernel(name, c * w**p, {"a": a, "b": b}, mass, (a, b))

    def tail(t: sp.Expr) -> sp.Expr:
        x = t / (1 + t) if whole.high is oo else t
        return factor(1 - x) ** b if a == 1 else 1 - x**a if b == 1 else 1 - 2 * sp.asin(sp.sqrt(x)) / pi

    elementary = (1 in (a, b) or a == b == sp.S.Half) and form.knows(sp.And(a > 0, b > 0))
    return _within(kernel, whole, image, tail if elementary else None)


def power(form: Form) -> Kernel | None:
    """w^(a - 1), which is uniform at a = 1."""
    w, (low, high) = form.w, form.bounds
    if not w.is_positive or form.others(log(w)):
        return None
    a = factor(form.coefficient(log(w)) + 1)
    margins: tuple[sp.Expr, ...]
    if low == 0 and high is oo:
        mass, margins = oo, (sp.S.Zero,)
    elif low == 0 or high is oo:
        end, margin = (high, a) if low == 0 else (low, -a)
        mass, margins = a * log(end) - log(margin), (margin,)
    else:
        value = sp.Piecewise((log(high) - log(low), sp.Eq(a, 0)), ((high**a - low**a) / a, True))
        mass, margins = log(value.args[-1].expr if value.is_Piecewise and form.knows(sp.Ne(a, 0)) else value), ()
    return Kernel("power", w, {"exponent": a - 1}, mass, margins)


def normal(form: Form) -> Kernel | None:
    """exp(b w - a w^2)."""
    w = form.w
    a, b = -form.coefficient(w**2), form.coefficient(w)
    if a == 0 or form.others(w, w**2):
        return None
    mean, variance = factor(b / (2 * a)), factor(1 / (2 * a))
    mass = log(2 * pi * variance) / 2 + mean**2 / (2 * variance)
    kernel = Kernel("normal", w, {"mean": mean, "variance": variance}, mass, (a,))
    bounded = form.bounds != _LINE and form.knows(a > 0)
    return _within(kernel, _LINE, form.bounds, (lambda t: Phi((mean - t) / sp.sqrt(variance))) if bounded else None)


def student(form: Form) -> Kernel | None:
    """A power of a quadratic that has no real root."""
    w, rest = form.w, form.others()
    if len(rest) != 1 or not isinstance(rest[0], log):
        return None
    quadratic = terms_in(rest[0].args[0], w)
    a, b, c = (quadratic.pop(w**k, sp.S.Zero) for k in (2, 1, 0))
    if quadratic or a == 0 or not form.knows(sp.And(a > 0, (spread := factor(c / a - (b / a) ** 2 / 4)) > 0)):
        return None
    df, location = factor(-2 * form.coefficient(rest[0]) - 1), factor(-b / (2 * a))
    mass = loggamma(df / 2) - loggamma((df + 1) / 2) + (log(pi) - df * log(spread) - (df + 1) * log(a)) / 2
    kernel = Kernel("student", w, {"df": df, "location": location, "scale": sp.sqrt(spread / df)}, mass, (df,))
    cauchy = (lambda t: sp.S.Half - sp.atan((t - location) / sp.sqrt(spread)) / pi) if df == 1 else None
    return _within(kernel, _LINE, form.bounds, cauchy)


def inverse_gaussian(form: Form) -> Kernel | None:
    """w^(q - 1) exp(-(a w^p + b w^-p) / 2)."""
    w, rest = form.w, form.others(log(form.w))
    exponents = [exponent_of(atom, w) for atom in rest]
    if form.bounds != _HALF_LINE or len(rest) != 2 or None in exponents or sp.Add(*exponents) != 0:
        return None
    p = sp.Abs(exponents[0])
    order, a, b = (form.coefficient(log(w)) + 1) / p, -2 * form.coefficient(w**p), -2 * form.coefficient(w**-p)
    mass = log(2 / p) + order * (log(b) - log(a)) / 2 + _log_bessel_k(order, sp.sqrt(factor(a * b)))
    return Kernel("generalised inverse Gaussian", w**p, {"order": order, "a": a, "b": b}, mass, (a, b))


def _log_bessel_k(order: sp.Expr, z: sp.Expr) -> sp.Expr:
    """Elementary at a half-integer order (DLMF 10.49.12)."""
    if not is_small_power(abs(order) + sp.S.Half):
        return log(sp.besselk(order, z))
    n = abs(order) - sp.S.Half
    series = (sp.factorial(n + k) / (sp.factorial(k) * sp.factorial(n - k) * (2 * z) ** k) for k in range(n + 1))
    return log(pi / (2 * z)) / 2 - z + log(sp.Add(*series))


def von_mises(form: Form) -> Kernel | None:
    """exp(a cos w + b sin w) over one turn."""
    w = form.w
    if not form.atoms or form.others(sp.cos(w), sp.sin(w)) or form.bounds.high - form.bounds.low != 2 * pi:
        return None
    a, b = form.coefficient(sp.cos(w)), form.coefficient(sp.sin(w))
    square = (a**2 + b**2).expand()
    concentration = sp.sqrt(factor(square.subs({s**2: 1 - sp.cos(*s.args) ** 2 for s in square.atoms(sp.sin)})))
    parameters = {"mean": sp.atan2(b, a), "concentration": concentration}
    return Kernel("von Mises", w, parameters, log(2 * pi) + log(sp.besseli(0, concentration)))


def _image(form: Form, c: sp.Expr, p: sp.Expr) -> Bounds | None:
    """The bounds of c w^p, for a positive c."""
    rising = form.knows(p > 0)
    if not (rising or form.knows(p < 0)):
        return _HALF_LINE if form.bounds == _HALF_LINE and form.knows(sp.Ne(p, 0)) else None
    limits = {sp.S.Zero: sp.S.Zero, oo: oo} if rising else {sp.S.Zero: oo, oo: sp.S.Zero}
    ends = [limits[end] if end in limits else c * end**p for end in form.bounds]
    ends = [sp.S.One if end is not oo and is_zero(end - 1) else end for end in ends]
    return Bounds(*(ends if rising else ends[::-1]))


def _within(kernel: Kernel, whole: Bounds, bounds: Bounds | None, tail: Tail | None) -> Kernel | None:
    """The kernel cut down to the bounds, which needs its tail unless they are the whole range."""
    if bounds == whole:
        return kernel
    if bounds is None or tail is None:
        return None
    above_low = 1 if bounds.low == whole.low else tail(bounds.low)
    above_high = 0 if bounds.high == whole.high else tail(bounds.high)
    return replace(kernel, log_mass=kernel.log_mass + log(above_low - above_high), truncated=True)


ROWS = (gamma, beta, power, normal, student, inverse_gaussian, von_mises)
