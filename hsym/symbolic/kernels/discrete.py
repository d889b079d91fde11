"""The discrete rows of the table: hypergeometric series in w = 0, 1, 2, ... that have a closed sum.

A term is z^w times gamma functions of c + w and of c - w, and the row is told by how many there are of each.
Formulas: NIST Digital Library of Mathematical Functions, 4.6.7, 15.4.20 (Gauss) and 15.4.24 (Chu–Vandermonde).
"""

from __future__ import annotations

import sympy as sp
from sympy import log, oo

from hsym.model.functions import loggamma
from hsym.symbolic.algebra import factor, is_zero
from hsym.symbolic.kernels.kernel import Form, Kernel
from hsym.symbolic.kernels.products import exponentiate


def series(form: Form) -> Kernel | None:
    w, last = form.w, form.bounds.high
    gammas = _gamma_shifts(form)
    if gammas is None:
        return None
    z = exponentiate(form.coefficient(w), form.given)
    match gammas:
        case [], [], [], [] if last is oo:
            return Kernel("geometric", w, {"p": factor(1 - z)}, -log(factor(1 - z)), (1 - z,))
        case [], [1], [], [] if last is oo:
            return Kernel("poisson", w, {"mean": z}, z)
        case [r], [1], [], [] if last is oo:
            p = factor(1 - z)
            return Kernel("negative binomial", w, {"size": r, "p": p}, loggamma(r) - r * log(p), (r, p))
        case [b], [c], [], [] if last is oo and z == 1:
            mass = loggamma(b) - loggamma(c - 1) - log(c - b - 1)
            return Kernel("beta negative binomial", w, {"size": sp.S.One, "a": c - b - 1, "b": b}, mass, (b, c - b - 1))
        case [], [], [], [] if last == 1:
            return Kernel("binomial", w, {"n": last, "p": factor(z / (1 + z))}, log(factor(1 + z)))
        case ([a, b], [1, c], [], []) | ([a, b], [c, 1], [], []) if last is oo and z == 1:
            mass = loggamma(a) + loggamma(b) + loggamma(c - a - b) - loggamma(c - a) - loggamma(c - b)
            return Kernel("beta negative binomial", w, {"size": a, "a": c - a - b, "b": b}, mass, (a, b, c - a - b))
        case [], [1], [], [end] if last is not oo and is_zero(end - last - 1):
            mass = last * log(factor(1 + z)) - loggamma(end)
            return Kernel("binomial", w, {"n": last, "p": factor(z / (1 + z))}, mass)
        case [a], [1], [top], [end] if last is not oo and is_zero(end - last - 1) and z == 1:
            b = top - last
            mass = loggamma(a) + loggamma(b) - loggamma(a + b) + loggamma(a + top) - loggamma(end)
            return Kernel("beta-binomial", w, {"n": last, "a": a, "b": b}, mass, (a, b))
    return None


def _gamma_shifts(form: Form) -> tuple[list[sp.Expr], ...] | None:
    """The c of each gamma(c + w) above the line and below it, then of each gamma(c - w) above and below."""
    shifts: dict[tuple[int, int], list[sp.Expr]] = {(1, 1): [], (1, -1): [], (-1, 1): [], (-1, -1): []}
    for atom in form.others(form.w):
        count = form.coefficient(atom)
        if not isinstance(atom, sp.loggamma) or abs(count) not in (1, 2):
            return None
        shift, step = atom.args[0].as_independent(form.w, as_Add=True)
        if step not in (form.w, -form.w):
            return None
        shifts[int(step / form.w), int(sp.sign(count))] += [shift] * abs(count)
    return tuple(shifts.values())


ROWS = (series,)
