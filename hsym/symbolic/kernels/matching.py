"""One smooth piece of an integral, term by term against the table.

A factor such as log(w)^k or a power of a signed w is no part of any kernel. It is added to the exponent with a
coefficient t, and the mass is differentiated k times in t at 0, which is valid where the margins are positive.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

import sympy as sp

from hsym.errors import Unable
from hsym.model.model import Bounds
from hsym.symbolic.algebra import factor
from hsym.symbolic.kernels import continuous, discrete
from hsym.symbolic.kernels.atoms import in_atoms, log_of_base, terms_in
from hsym.symbolic.kernels.changes import Change, X, changes
from hsym.symbolic.kernels.kernel import TILTS, Form, Given, Kernel, positive, untilted
from hsym.symbolic.monomials import is_small_power, powers


@dataclass(frozen=True)
class Piece:
    """The integral of weight * exp(log_f) over X between the bounds."""

    weight: sp.Expr
    log_f: sp.Expr
    bounds: Bounds
    given: Given
    discrete: bool


@dataclass(frozen=True)
class Part:
    """One term of a piece, whose integral is multiplier * exp(kernel.log_mass)."""

    multiplier: sp.Expr
    kernel: Kernel
    sharp: bool = True
    """Whether the term diverges wherever a margin is not positive. A log that vanishes at an end may save it."""


@lru_cache(maxsize=1024)
def matched(piece: Piece) -> tuple[Part, ...] | None:
    """The terms under the first change of variable that brings them all into the table."""
    for change in changes(piece.bounds, piece.given, piece.discrete):
        try:
            return tuple(_parts(piece, change))
        except Unable:
            continue
    return None


def _parts(piece: Piece, change: Change) -> Iterator[Part]:
    w = change.w
    log_f = in_atoms(piece.log_f.xreplace({X: change.old}) + sp.log(change.slope), w)
    weight = sp.S.One
    for base, power in powers(in_atoms(piece.weight.xreplace({X: change.old}), w)).items():
        if base.is_Add and base.has(w) and log_f.has(sp.log(base)):
            log_f += power * sp.log(base)
        else:
            weight *= base**power
    for monomial, coefficient in terms_in(weight, w).items():
        exponent, tilts = log_f, []
        for base, power in powers(monomial).items():
            if base is sp.E:
                exponent += power
            elif is_small_power(power) and not ((base == w and w.is_positive) or isinstance(base, sp.gamma)):
                tilts.append((base, int(power)))
            else:
                exponent += power * log_of_base(base)
        part = _tilted(exponent, tilts, change, piece)
        yield replace(part, multiplier=coefficient * part.multiplier)


def _tilted(exponent: sp.Expr, tilts: list[tuple[sp.Expr, int]], change: Change, piece: Piece) -> Part:
    plain = _row(exponent, change, piece.given, piece.discrete)
    if not tilts:
        return Part(sp.S.One, plain)
    sharp = plain.name != "beta" and all(base in (change.w, sp.log(change.w)) for base, _ in tilts)
    if plain.converges is sp.false:
        return Part(sp.S.One, plain, sharp)
    if len(tilts) > len(TILTS):
        raise Unable("a term has too many factors")
    pairs = list(zip(TILTS, tilts, strict=False))
    exponent += sp.Add(*(t * base for t, (base, _) in pairs))
    kernel = _row(exponent, change, piece.given, piece.discrete)
    if kernel.name != plain.name or kernel.log_mass.has(sp.Piecewise):
        raise Unable("the factor changes the kind of kernel")
    moment = sp.S.One
    for t, (_, power) in pairs:
        slope = kernel.log_mass.diff(t)
        for _ in range(power):
            moment = moment.diff(t) + moment * slope
    if moment.has(sp.Derivative) or (moment := untilted(moment)).has(sp.nan, sp.zoo):
        raise Unable("the mass has no closed derivative in this parameter")
    return Part(factor(moment), plain, sharp)


@lru_cache(maxsize=1024)
def _row(exponent: sp.Expr, change: Change, given: Given, is_discrete: bool) -> Kernel:
    atoms = terms_in(exponent, change.w)
    constant = atoms.pop(sp.S.One, sp.S.Zero)
    form = Form(change.w, atoms, change.bounds, given)
    for row in discrete.ROWS if is_discrete else continuous.ROWS:
        if kernel := row(form):
            return replace(
                kernel,
                change=kernel.change.xreplace({change.w: change.new}),
                log_mass=kernel.log_mass + constant,
                converges=positive(tuple(map(untilted, kernel.margins)), given),
            )
    raise Unable("the integrand is none of the known kernels")
