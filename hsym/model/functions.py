"""The functions of the model language that SymPy lacks."""

from __future__ import annotations

from typing import Any

import mpmath
import sympy as sp

_LARGEST_EXACT_FACTORIAL = 20


class Link(sp.Function):
    """A function of one real argument that keeps its name in print, and is defined by SymPy's own functions."""

    nargs = 1
    is_real = True

    def spelled_out(self) -> sp.Expr:
        raise NotImplementedError

    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        return self.spelled_out().evalf(mpmath.libmp.prec_to_dps(prec) + 1) if self.is_number else None


class Phi(Link):
    """The standard normal distribution function."""

    is_positive = True

    @classmethod
    def eval(cls, x: sp.Expr) -> sp.Expr | None:
        return x.args[0] if isinstance(x, probit) else {0: sp.S.Half, sp.oo: sp.S.One, -sp.oo: sp.S.Zero}.get(x)

    def spelled_out(self) -> sp.Expr:
        return sp.erfc(-self.args[0] / sp.sqrt(2), evaluate=False) / 2

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sp.exp(-(self.args[0] ** 2) / 2) / sp.sqrt(2 * sp.pi)


class probit(Link):
    @classmethod
    def eval(cls, p: sp.Expr) -> sp.Expr | None:
        return p.args[0] if isinstance(p, Phi) else {sp.S.Half: sp.S.Zero, 1: sp.oo, 0: -sp.oo}.get(p)

    def spelled_out(self) -> sp.Expr:
        return sp.sqrt(2) * sp.erfinv(2 * self.args[0] - 1)

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sp.sqrt(2 * sp.pi) * sp.exp(self**2 / 2)


class expit(Link):
    is_positive = True

    @classmethod
    def eval(cls, x: sp.Expr) -> sp.Expr | None:
        return x.args[0] if isinstance(x, logit) else {0: sp.S.Half, sp.oo: sp.S.One, -sp.oo: sp.S.Zero}.get(x)

    def spelled_out(self) -> sp.Expr:
        return 1 / (1 + sp.exp(-self.args[0]))

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return self * expit(-self.args[0])


class logit(Link):
    @classmethod
    def eval(cls, p: sp.Expr) -> sp.Expr | None:
        return p.args[0] if isinstance(p, expit) else {sp.S.Half: sp.S.Zero, 1: sp.oo, 0: -sp.oo}.get(p)

    def spelled_out(self) -> sp.Expr:
        return sp.log(self.args[0]) - sp.log(1 - self.args[0])

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return 1 / (self.args[0] * (1 - self.args[0]))


class softplus(Link):
    is_positive = True

    @classmethod
    def eval(cls, x: sp.Expr) -> sp.Expr | None:
        return {0: sp.log(2), sp.oo: sp.oo, -sp.oo: sp.S.Zero}.get(x)

    def spelled_out(self) -> sp.Expr:
        return sp.log(1 + sp.exp(self.args[0]))

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return expit(self.args[0])


def spell_out(expr: sp.Basic, links: tuple[type[Link], ...] = (expit, logit, softplus)) -> sp.Basic:
    """The expression with these links written in SymPy's own functions."""
    return expr.replace(lambda part: isinstance(part, links), lambda part: part.spelled_out())


class loggamma(sp.loggamma):
    """Use this one: SymPy's own rewrites itself at a whole number, and works out the factorial however large."""

    @classmethod
    def eval(cls, z: sp.Expr) -> sp.Expr | None:
        if z is sp.S.Half:
            return sp.log(sp.pi) / 2
        return sp.loggamma.eval(z) if z.is_Integer and z <= _LARGEST_EXACT_FACTORIAL else None


class Extremum(sp.concrete.expr_with_limits.ExprWithLimits):
    """The largest or smallest term over a range, built like a Sum: `MaxOver(y[i], (i, 1, n))`."""

    is_real = True

    def __new__(cls, term: sp.Expr, *limits: Any) -> Extremum:
        return sp.Expr.__new__(cls, term, *(sp.Tuple(*limit) for limit in limits))

    def _eval_is_positive(self) -> bool | None:
        return True if self.function.is_positive else None

    def _eval_derivative(self, symbol: sp.Expr) -> sp.Expr | None:
        return None if symbol in self.free_symbols else sp.S.Zero


class MaxOver(Extremum):
    pass


class MinOver(Extremum):
    pass
