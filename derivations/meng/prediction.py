"""Sections 7.5 and 7.6: equations (7.14) to (7.22)."""

from __future__ import annotations

import sympy as sp
from sympy.logic.boolalg import Boolean

from hsym.model.families import FAMILIES
from hsym.model.model import Model
from hsym.model.notation import InOrder, applied, enclosed, hat, partial, phrase, scripted
from hsym.report.worksheet import Worksheet
from hsym.symbolic.algebra import factor, shortest
from hsym.symbolic.kernels.products import exponentiate
from hsym.symbolic.logs import split_logs
from hsym.symbolic.solving import roots
from hsym.theory.hlikelihood import HLikelihood
from hsym.theory.predictive import predict
from hsym.theory.profile import profile
from meng.setting import ON_ETA, ON_V, H, derived, eta, lam, n, u, v, y_next, ybar

PROFILE = applied(scripted("h", lam), v, data="y")


class Predictive:
    """The pivotal law, the posterior and the h-distribution, for one scale of the parameter."""

    def __init__(self, sheet: Worksheet, model: Model) -> None:
        sheet.model, self.sheet = model, sheet
        self.alpha = sp.Symbol("alpha", positive=True)
        self.answer = predict(model, ("pivotal", "posterior", "h"), 1 - self.alpha)
        assert self.answer.pivot
        self.r, self.pivot = self.answer.pivot

    def condition(self, method: str) -> Boolean:
        law = self.answer.methods[method].law
        return law.condition if law else sp.false

    def law(self, method: str, look: sp.Expr, kernel: sp.Expr) -> sp.Expr:
        """Names the density of the pivot. It must have mass 1, and be proportional to the kernel as a function of u."""
        links, density = self.sheet.links(self.condition(method)), sp.S(self.answer.methods[method].pivot_density)
        mass = links.equal(sp.Integral(density, (self.r, 0, sp.oo)), sp.S.One)
        return self.sheet.name(look, density, mass, links.proportional(density.subs(self.r, self.pivot), kernel, u))

    def posterior(self) -> sp.Expr:
        h = HLikelihood(self.sheet.model)
        x = h.parameters[0].symbol
        kernel = sp.Integral(sp.exp(h.value - v), (x, *h.bounds[x]))
        return self.law("posterior", applied(scripted("f", above="B"), self.r, given="y"), kernel)

    def h_distribution(self, adjusted: sp.Expr) -> sp.Expr:
        kernel = sp.exp(self.sheet.meaning(adjusted) - v)
        return self.law("h", applied(scripted("f", above="H"), self.r, given="y"), kernel)

    def show(self, tag: str, look: sp.Expr) -> None:
        self.sheet.equation(tag, look, ("=", self.sheet.meaning(look)), condition=sp.Ge(self.r, 0, evaluate=False))


def three_laws(sheet: Worksheet) -> None:
    sheet.heading("Three predictive laws")
    laws = Predictive(sheet, ON_V)
    pivotal_law(sheet, laws)
    posterior = posterior_law(sheet, laws)
    at_best, adjusted = adjusted_profile(sheet)
    sheet.chain(h_distribution(sheet, laws, at_best, adjusted), ("=", posterior))
    sheet.text("That is the posterior (7.15), and not quite the pivotal law (7.14).")


def pivotal_law(sheet: Worksheet, laws: Predictive) -> None:
    r, density = laws.r, laws.answer.methods["pivotal"].pivot_density
    look = sheet.name(applied("f", r), density, sheet.links().law(laws.pivot, density, r, sp.S.Zero))
    ratio = sheet.chain(laws.pivot.subs(u, y_next), ("=", sp.exp(v - hat(v))))
    sheet.text("The ratio {} is a pivot. Whatever {lambda} may be, its density is", phrase(r, " = ", ratio))
    laws.show("7.14", look)
    limit = sheet.meaning(sheet.limit(scripted(look, sp.oo), look, n, sp.oo))
    sheet.text(
        """which tends to {} as {n} grows. Under a flat prior on {lambda}, which needs {}, the posterior
        predictive density is""",
        limit,
        laws.condition("posterior"),
    )


def posterior_law(sheet: Worksheet, laws: Predictive) -> sp.Expr:
    r, look = laws.r, laws.posterior()
    laws.show("7.15", look)
    share, shapes = sp.Symbol("Btilde", positive=True), (n - 1, sp.S.One)
    ratio = roots(n / (n + r) - share, r)[0].value
    density = -sheet.meaning(look).subs(r, ratio) * ratio.diff(share)
    beta = sp.exp(FAMILIES["Beta"].log_density(share, *shapes))
    sheet.require([sheet.links(laws.condition("posterior") & (share < 1)).equal(density, beta)])
    sheet.note(
        "Before (7.15) the paper writes {} for a variable {}. To give (7.15) it should be {}.",
        phrase(r, " = ", n, enclosed(share - 1)),
        phrase(share, " ∼ ", applied("Beta", *shapes)),
        phrase(r, " = ", sp.factor_terms(sp.expand(ratio))),
    )
    return look


def adjusted_profile(sheet: Worksheet) -> tuple[sp.Expr, sp.Expr]:
    """Returns the looks of the maximiser and of the adjusted profile."""
    found, h, slope = profile(H, H.parameters), sheet.meaning(applied("h", lam, v, data="y")), partial("h", lam)
    best = found.point[lam]
    at_best = sheet.name(applied(lam, v), best, sheet.links().equal(sheet.meaning(slope).subs(lam, best), sp.S.Zero))
    sheet.text("For the h-distribution, {lambda} is eliminated. At a given {v}, {h} is largest at")
    sheet.equation("7.16", at_best, ("=", best))
    mean = roots(best - lam, ybar)[0].value

    def without_constants(expr: sp.Expr) -> sp.Expr:
        """At the maximum, and written in the maximiser in place of the sample mean."""
        expanded = sp.expand(split_logs(shortest(expr.subs(ybar, mean)), H.given))
        return expanded.as_independent(lam, v, as_Add=True)[1].xreplace({lam: at_best})

    sheet.text("With additive constants dropped, here and in (7.18), the profile is")
    sheet.equation("7.17", sheet.name(PROFILE, found.value), ("=", without_constants(h)), variable=v, constants=False)
    bend = sheet.derivative(partial("h", lam, lam), slope, lam)
    curvature = factor(-sheet.meaning(bend).subs(ybar, mean))
    D = sheet.name(applied("D", "h", at_best), curvature.xreplace({lam: at_best}), *sheet.behind(bend))
    stated = phrase(applied("D", "h", lam), " = ", -bend, " = ", curvature)
    sheet.text("At that point {}, and so the adjusted profile is", stated)
    short = without_constants(h - sp.log(curvature) / 2)
    check = sheet.links().equal_up_to_constant(sheet.meaning(short), found.adjusted, v)
    adjusted = sheet.name(applied(scripted("htilde", lam), v, data="y"), short, check)
    middle = InOrder(without_constants(h), -sp.log(D) / 2)
    sheet.equation("7.18", adjusted, ("=", middle), ("=", short), variable=v, constants=False)
    return at_best, adjusted


def h_distribution(sheet: Worksheet, laws: Predictive, at_best: sp.Expr, adjusted: sp.Expr) -> sp.Expr:
    total, in_r = sheet.name(sp.Symbol("U_n"), n * ybar), laws.h_distribution(adjusted)
    density = (sheet.meaning(in_r) * laws.r).subs(laws.r, laws.pivot)
    in_v = sheet.name(applied(scripted("f", above="H"), v, given="y"), density, *sheet.behind(in_r))
    best = sheet.meaning(at_best)
    kernel = exponentiate(sheet.meaning(adjusted).subs(best, lam), H.given)
    in_best, in_total = (kernel.xreplace({lam: x}) for x in (at_best, sp.numer(best).subs(ybar, total / n)))
    summed = phrase(total, " = ", H.glossary.expand(n * ybar))
    sheet.text("The h-distribution takes the exponential of this for a density. With {},", summed)
    links = sheet.links(laws.condition("h"))
    sheet.equation("7.19", in_v, ("∝", sp.exp(adjusted)), ("=", in_best), ("∝", in_total), variable=v, links=links)
    sheet.text("Normalised, again for {}, and carried over to {r}, this is", laws.condition("h"))
    laws.show("7.20", in_r)
    return in_r


def parameter_scale(sheet: Worksheet) -> None:
    sheet.heading("The scale of the parameter")
    laws, h = Predictive(sheet, ON_ETA), HLikelihood(ON_ETA)
    found = profile(h, h.parameters)
    bend = -derived(sheet, "hessian").value[0].subs(eta, found.point[eta])
    D = sheet.name(applied("D", "h", eta), exponentiate(found.log_determinant, h.given))
    sheet.chain(D, ("=", bend))
    sheet.text(
        """The adjustment depends on the scale of the parameter. With {} it uses {}, which is free of {v}. The
        adjusted profile is then the profile (7.17) itself, and""",
        phrase(eta, " = ", h.forward[eta]),
        sheet.stated(D),
    )
    in_r = laws.h_distribution(PROFILE)
    laws.show("7.21", in_r)
    sheet.text(
        "A flat prior on {eta} gives this law too, so all three now agree: {}.",
        sheet.chain(in_r, ("=", laws.posterior()), ("=", applied("f", laws.r))),
    )
    alpha, formula = laws.alpha, laws.answer.methods["pivotal"].formula
    assert formula and formula.limit
    links, multiple = sheet.links(alpha < 1), sp.factor_terms(sp.expand(formula.ends.high / ybar))
    c = sheet.name(
        applied("c", alpha, n),
        multiple,
        links.equal(sp.Integral(sheet.meaning(in_r), (laws.r, 0, multiple)), 1 - alpha),
    )
    sheet.text(
        "The density falls from {}, so the highest-density predictive interval of level {} is",
        phrase(laws.r, " = ", formula.ends.low),
        1 - alpha,
    )
    interval = sheet.name(sp.Symbol("HDP"), sp.ImmutableMatrix(formula.ends))
    ends = sheet.chain(interval, ("=", enclosed(formula.ends.low, c * ybar, brackets="[]")), links=links)
    limit = sheet.chain(c, ("=", multiple), ("→", formula.limit.high / ybar), variable=n, links=links)
    sheet.display("7.22", phrase(ends, ",", "  ", "where ", limit))
    sheet.text(
        """Since {r} is a pivot, the interval covers {} in exactly the fraction {} of repeated samples, for every
        {lambda}. It is also the posterior interval under the improper prior that is flat in {eta}.""",
        y_next,
        1 - alpha,
    )
