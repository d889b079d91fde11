"""SymPy functions that exist for numeric evaluation only. Each has derivatives that neither overflow nor cancel.

A `Composite` is differentiated by its own rule and evaluated through `expand_definition`, which the compiled programs
and the exported code share. The other functions have a rule in `arithmetic/arrays.py` and in `report/export/`.
"""

from __future__ import annotations

import sympy as sp
from sympy.codegen.cfunctions import expm1, log1p

from hsym.model.functions import Phi, loggamma

_CONTINUED_FRACTION_START, _CONTINUED_FRACTION_DEPTH = 8, 18
_STIRLING_START = 1000


class bracket(sp.Function):
    """A sum that SymPy must leave whole, so that all derivatives share one rounding of it."""

    is_real = True

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sp.S.One


class log_phi(sp.Function):
    """The logarithm of the standard normal distribution function."""

    is_real = True

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return inverse_mills(self.args[0])

    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        return sp.log(Phi(self.args[0]))._eval_evalf(prec) if self.is_number else None


class scaled_besseli(sp.Function):
    """besseli(order, x) * exp(-|x|)."""


class scaled_besselk(sp.Function):
    """besselk(order, x) * exp(x)."""


class zero_product(sp.Function):
    """zero_product(product, *factors) is `product`, but 0 where it is NaN and one of its `factors` is 0."""


class Composite(sp.Function):
    """A function that is evaluated through simpler ones."""

    is_real = True

    def expand_definition(self) -> sp.Expr:
        raise NotImplementedError

    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        return self.expand_definition()._eval_evalf(prec) if self.is_number else None


class choice(sp.Function):
    """choice(condition, a, b): a Piecewise that SymPy does not simplify. It is evaluated, never differentiated."""

    is_commutative = True  # SymPy would deny it for a Boolean argument, and then refuse to compare the value.

    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        condition, value, other = self.args
        return {sp.true: value, sp.false: other}[condition].evalf() if condition in (sp.true, sp.false) else None


class select(Composite):
    """select(t, a, b) is a if t > 0, and else b. It joins two forms of one smooth function, so it is no corner."""

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sp.S.Zero if argindex == 1 else select(self.args[0], int(argindex == 2), int(argindex == 3))

    def expand_definition(self) -> sp.Expr:
        test, value, other = self.args
        return choice(sp.Gt(test, 0, evaluate=False), value, other)


class inverse_mills(Composite):
    """phi(x)/Phi(x), the derivative of `log_phi`."""

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return -self * mills_excess(self.args[0])

    def expand_definition(self) -> sp.Expr:
        (x,) = self.args
        direct = sp.exp(-(x**2) / 2 - log_phi(x)) / sp.sqrt(2 * sp.pi)
        return select(x + _CONTINUED_FRACTION_START, direct, mills_fraction(-x) - x)


class mills_excess(Composite):
    """x + phi(x)/Phi(x), which tends to 0 as x tends to -oo."""

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return 1 - self * inverse_mills(self.args[0])

    def expand_definition(self) -> sp.Expr:
        (x,) = self.args
        return select(x + _CONTINUED_FRACTION_START, x + inverse_mills(x), mills_fraction(-x))


class mills_fraction(sp.Function):
    """Laplace's continued fraction 1/(x + 2/(x + 3/(x + ...))), which is `mills_excess(-x)` for x >= 8."""


def compute_mills_fraction(x: sp.Expr) -> sp.Expr:
    """Return `mills_fraction(x)`, for an expression or an array."""
    value = 1 / x
    for numerator in range(_CONTINUED_FRACTION_DEPTH, 0, -1):
        value = numerator / (x + value)
    return value


class log_abs(Composite):
    """log|x|, which unlike log(Abs(x)) is not taken for a corner."""

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return 1 / self.args[0]

    def expand_definition(self) -> sp.Expr:
        return sp.log(sp.Abs(self.args[0], evaluate=False), evaluate=False)


class Sign(Composite):
    """The sign of a factor whose magnitude is carried as a logarithm. It is piecewise constant."""

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sp.S.Zero


class power_sign(Sign):
    """The sign of base^exponent: 1 for base >= 0, and NaN where the power is not real."""

    def expand_definition(self) -> sp.Expr:
        base, exponent = self.args
        return sp.Pow(select(-base, -1, 1), exponent, evaluate=False)


class gamma_sign(Sign):
    """The sign of gamma(x), taken as 1 at the poles."""

    def expand_definition(self) -> sp.Expr:
        (x,) = self.args
        is_odd_interval = sp.floor(x, evaluate=False) - 2 * sp.floor(x / 2, evaluate=False)
        return select(-x, select(is_odd_interval * (x - sp.floor(x, evaluate=False)), -1, 1), 1)


class log_rising(Composite):
    """loggamma(x + n) - loggamma(x), by Stirling's series for large x, where the two terms would cancel."""

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        x, n = self.args
        return polygamma_increment(0, x, n) if argindex == 1 else sp.polygamma(0, x + n)

    def expand_definition(self) -> sp.Expr:
        return polygamma_increment(-1, *self.args)


class polygamma_increment(Composite):
    """polygamma(order, x + n) - polygamma(order, x), where order -1 stands for loggamma."""

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        order, x, n = self.args
        return polygamma_increment(order + 1, x, n) if argindex == 2 else sp.polygamma(order + 1, x + n)

    def expand_definition(self) -> sp.Expr:
        order, x, n = self.args
        step, z = log1p(n / x), sp.Dummy(positive=True)
        series = (z - sp.S.Half) * sp.log(z) - z + 1 / (12 * z) - 1 / (360 * z**3)
        if order < 0:
            direct = loggamma(x + n) - loggamma(x)
            far, series = (x + n - sp.S.Half) * step + n * sp.log(x) - n, 1 / (12 * z) - 1 / (360 * z**3)
        else:
            direct = sp.polygamma(order, x + n) - sp.polygamma(order, x)
            series = series.diff(z, order + 1).expand()
            far, series = series.coeff(sp.log(z)) * step, series.xreplace({sp.log(z): 0})
        for coefficient, power in (term.as_coeff_exponent(z) for term in sp.Add.make_args(series)):
            far += coefficient * x**power * expm1(power * step)
        return select(x - _STIRLING_START, select(x + n - _STIRLING_START, far, direct), direct)


class log_besseli(Composite):
    """log(besseli(order, x))."""

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        order, x = self.args
        if argindex == 1:
            raise sp.core.function.ArgumentIndexError(self, argindex)
        return (besseli_ratio(order - 1, order, x) + besseli_ratio(order + 1, order, x)) / 2

    def expand_definition(self) -> sp.Expr:
        return sp.log(scaled_besseli(*self.args)) + sp.Abs(self.args[1], evaluate=False)


class besseli_ratio(Composite):
    """besseli(order, x)/besseli(reference, x)."""

    @classmethod
    def eval(cls, order: sp.Expr, reference: sp.Expr, x: sp.Expr) -> sp.Expr | None:
        if order.is_Integer and order < 0:
            return cls(-order, reference, x)
        return sp.S.One if order == reference else None

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        order, reference, x = self.args
        if argindex < 3:
            raise sp.core.function.ArgumentIndexError(self, argindex)
        neighbours = besseli_ratio(order - 1, reference, x) + besseli_ratio(order + 1, reference, x)
        return neighbours / 2 - self * log_besseli(reference, x).fdiff(2)

    def expand_definition(self) -> sp.Expr:
        order, reference, x = self.args
        return scaled_besseli(order, x) / scaled_besseli(reference, x)


class log_besselk(Composite):
    """log(besselk(order, x))."""

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        order, x = self.args
        if argindex == 1:
            raise sp.core.function.ArgumentIndexError(self, argindex)
        return order / x - besselk_ratio(order, x)

    def expand_definition(self) -> sp.Expr:
        return sp.log(scaled_besselk(*self.args)) - self.args[1]


class besselk_ratio(Composite):
    """besselk(order + 1, x)/besselk(order, x)."""

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        order, x = self.args
        if argindex == 1:
            raise sp.core.function.ArgumentIndexError(self, argindex)
        return self**2 - (2 * order + 1) * self / x - 1

    def expand_definition(self) -> sp.Expr:
        order, x = self.args
        return scaled_besselk(order + 1, x) / scaled_besselk(order, x)


class log_mixture(Composite):
    """log_mixture(m0, e0, m1, e1, ...) is log(m0 exp(e0) + m1 exp(e1) + ...). A factor m may be 0 or negative."""

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        index, is_exponent = divmod(argindex - 1, 2)
        weight = mixture_weight(index, *self.args)
        return self.args[2 * index] * weight if is_exponent else weight

    def expand_definition(self) -> sp.Expr:
        shift, total = _scale_mixture(self.args)
        return shift + sp.log(total, evaluate=False)


class mixture_weight(Composite):
    """mixture_weight(k, m0, e0, m1, e1, ...) is exp(ek)/(m0 exp(e0) + m1 exp(e1) + ...)."""

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        own, *parts = self.args
        index, is_exponent = divmod(argindex - 2, 2)
        shares = [factor * mixture_weight(k, *parts) for k, factor in enumerate(parts[::2])]
        if not is_exponent:
            return -self * mixture_weight(index, *parts)
        return self * sp.Add(*shares[:index], *shares[index + 1 :]) if index == own else -self * shares[index]

    def expand_definition(self) -> sp.Expr:
        own, *parts = self.args
        shift, total = _scale_mixture(parts)
        return _compute_relative_size(parts[2 * own + 1], shift) / total


class greater_of(sp.Function):
    """The greater of two numbers. Building SymPy's Max would try to decide which it is."""


def _compute_relative_size(exponent: sp.Expr, shift: sp.Expr) -> sp.Expr:
    """Return exp(exponent - shift), capped so that a component whose factor is 0 stays finite in a product."""
    return sp.exp(-greater_of(shift - bracket(exponent), -300), evaluate=False)


def _scale_mixture(parts: tuple[sp.Expr, ...] | list[sp.Expr]) -> tuple[sp.Expr, sp.Expr]:
    """Return the largest exponent among the components that are not 0, and the mixture divided by its exponential."""
    pairs = list(zip(parts[::2], parts[1::2], strict=True))
    shift = sp.Integer(-(10**300))
    for factor, exponent in pairs:
        is_zero = sp.Eq(factor, 0, evaluate=False)
        shift = greater_of(shift, exponent if factor.is_Number else choice(is_zero, -sp.oo, exponent))
    return shift, sp.Add(*(factor * _compute_relative_size(exponent, shift) for factor, exponent in pairs))
