"""Sections 7.1 to 7.4: equations (7.1) to (7.13)."""

from __future__ import annotations

from typing import cast

import sympy as sp

from hsym.model.families import FAMILIES
from hsym.model.notation import (
    InOrder,
    Stacked,
    applied,
    covariance,
    enclosed,
    expectation,
    hat,
    partial,
    phrase,
    scripted,
)
from hsym.model.values import Values
from hsym.report.document import Listing
from hsym.report.figures.shapes import Shapes
from hsym.report.worksheet import Worksheet
from hsym.symbolic.expectation.averages import linearised
from hsym.theory.limits import limit_of
from hsym.theory.results import Estimator
from meng.setting import MEAN, ON_U, ON_V, SCORE, TYPICAL, H, derived, lam, n, u, v, variance, verdict, y_next, ybar


def negated(sheet: Worksheet, matrix: sp.ImmutableMatrix) -> sp.Expr:
    return sheet.name(phrase("−", matrix), -matrix)


def information(sheet: Worksheet, tag: str | None, look: sp.Expr, mean: sp.Expr) -> sp.ImmutableMatrix:
    """Shows the information as the mean of the negated Hessian, and returns the Hessian."""
    hessian = derived(sheet, "hessian").value.applyfunc(sp.expand)
    value = derived(sheet, "information", look).value
    middle = sheet.name(applied(mean, negated(sheet, hessian), brackets="[]"), look)
    sheet.equation(tag, look, ("=", middle), ("=", value))
    return hessian


def slopes(sheet: Worksheet, x: sp.Symbol) -> list[tuple[sp.Expr, sp.Expr]]:
    """The entries of the score, each with its look."""
    score = derived(sheet, "score", SCORE).value.applyfunc(sp.expand)
    return [
        (sheet.name(partial("h", by), value, *sheet.behind(SCORE)), value)
        for by, value in zip((lam, x), score, strict=True)
    ]


def original_scale(sheet: Worksheet) -> None:
    sheet.model, sheet.where = ON_U, (MEAN,)
    sheet.heading("The next exponential lifetime, on its own scale")
    sheet.text(
        """The data {} are independent and exponential with mean {lambda}, and the unobservable is the next value,
        {}. The program is given only this:""",
        phrase(y_next.base[1], ", ", "…", ", ", y_next.base[n]),
        phrase(u, " = ", y_next),
    )
    sheet.blocks.append(Listing(ON_U.text))
    sheet.text("With {ybar} for the sample mean, the h-loglikelihood is")
    h = applied("h", lam, u, data="y")
    sheet.equation("7.1", h, ("=", sp.expand(derived(sheet, "h", h).value)))
    sheet.text(
        "This is linear in {u}. For {}, the h-score equation is", phrase(sp.Symbol("phi"), " = ", enclosed(lam, u))
    )
    looks, values = map(sp.ImmutableMatrix, zip(*slopes(sheet, u), strict=True))
    sheet.display("7.2", phrase(sheet.chain(SCORE, ("≡", looks), ("=", values)), " = ", sp.zeros(2, 1)))
    sheet.require([sheet.links().equal(values[1].diff(u), sp.S.Zero), sheet.links().positive(-values[1])])
    sheet.text(
        """No finite {lambda} satisfies its second row, so {h} has no stationary point. On this scale both
        identities {}. The expected information is""",
        verdict(sheet),
    )
    look = applied(scripted("I", "h"), "theta")
    information(sheet, None, look, sp.Symbol("E"))
    matrix = sheet.meaning(look)
    determinant = matrix.det()
    sheet.require([sheet.links().positive(-determinant)])
    sheet.text("and since its determinant is {}, it is indefinite.", determinant)


def log_scale(sheet: Worksheet) -> None:
    sheet.model = ON_V
    sheet.heading("The same model on the log scale")
    sheet.text(
        "With {} both identities {}. The Jacobian adds one term to {h}:", phrase(v, " = ", H.forward[v]), verdict(sheet)
    )
    h = applied("h", lam, v, data="y")
    sheet.equation("7.3", h, ("=", sp.expand(derived(sheet, "h", h).value)))
    sheet.text("The h-score equations are now")
    sheet.display(
        "7.4", Stacked(*(phrase(sheet.chain(look, ("=", value)), " = ", 0) for look, value in slopes(sheet, v)))
    )
    maximum = cast(Estimator, derived(sheet, "mhle")).maximum
    sheet.text(
        "Their solution is the {} maximum of {h}, with {} and {}. The expected information is",
        maximum,
        sheet.stated(hat(lam)),
        sheet.chain(hat(u), ("=", sp.exp(hat(v))), ("=", sheet.meaning(hat(u)))),
    )
    expected, observed = applied(scripted("I", "h"), lam), scripted("I", "h", "obs")
    hessian, hats = information(sheet, "7.5", expected, scripted("E", lam)), {lam: hat(lam), v: hat(v)}
    sheet.text("At the maximum it coincides with the observed information:")
    derived(sheet, "observed_information", observed)
    sheet.equation(
        "7.6", observed, ("≡", negated(sheet, hessian.xreplace(hats))), ("=", sheet.meaning(expected).xreplace(hats))
    )
    sheet.note(
        "The paper prints {lambda} throughout (7.6). Both matrices are taken at the maximum, so each is {lambdahat}."
    )
    sheet.blocks += Shapes(ON_V, Values({"lambda": sp.S.One, "n": sp.Integer(10)})).quadratics()


def errors(sheet: Worksheet) -> None:
    sheet.heading("The inverse information against the true errors")
    sheet.text(
        "If {h} were close to quadratic, the errors {} and {} would have the covariance matrix",
        hat(lam) - lam,
        hat(v) - v,
    )
    look, cross = applied(scripted("I", "h", -1), lam), scripted("tau", (lam, v))
    inverse = derived(sheet, "inverse_information", look).value.applyfunc(sp.expand)
    taus = sp.ImmutableMatrix([[scripted("tau", lam, 2), cross], [cross, scripted("tau", v, 2)]])
    for tau, value in zip(taus, inverse, strict=True):
        sheet.name(tau, value)
    sheet.equation("7.7", look, ("=", inverse), ("≡", taus))
    sheet.text(
        "The first entry is exact: {}. For the others, the {delta}-method gives, for large {n},",
        sheet.chain(variance(sheet, hat(lam)), ("=", taus[0])),
    )
    error = sp.log(ybar) - sp.log(lam)
    linear = sp.together(sp.expand(H.glossary.name(linearised(H.glossary.expand(error), ON_V))))
    z = sheet.name(sp.Symbol("z_n"), linear)
    sheet.equation("7.8", error, ("≈", linear), ("≡", z), variable=n, links=TYPICAL)
    sheet.text("The future value is independent of the sample, so")
    pairs = ((hat(lam), hat(v) - v), (ybar, sp.log(ybar)), (ybar, z))
    first, *others = (sheet.covariance(covariance(*pair, under=lam), *pair) for pair in pairs)
    sheet.equation("7.9", first, *(("=", other) for other in others), ("=", sheet.meaning(first)))
    sheet.chain(first, ("=", cross))
    sheet.text("which is {}. In the same way {}, and", cross, sheet.stated(variance(sheet, z, ())))
    sheet.name(y_next, u)
    past, future = variance(sheet, sp.log(ybar)), variance(sheet, sp.log(y_next))
    by_delta = InOrder(sheet.meaning(variance(sheet, z)), future)
    sheet.equation("7.10", variance(sheet, hat(v) - v), ("=", InOrder(past, future)), ("≈", by_delta), variable=n)
    sheet.text(
        "To match {} the last term would have to be {}. In truth", taus[3], sheet.meaning(taus[3]) - by_delta.args[0]
    )
    sheet.equation("7.11", future, ("=", sheet.meaning(future)), ("=", sheet.decimal(future)))
    sheet.note(
        """The paper has ≈ for the second link of (7.9), but the covariance is exactly {} for every {n}.
        The variance (7.10) has a closed form too: {}, where {psi′} is the trigamma function.""",
        sheet.meaning(first),
        sheet.stated(variance(sheet, hat(v) - v)),
    )


def remainder(sheet: Worksheet) -> None:
    sheet.heading("The remainder")
    inverse, rest = applied(scripted("I", "h", -1), lam), scripted("R", (v, n))
    sheet.text(
        "The paper’s expansion (6.1) writes the error as {}. Here it reads",
        InOrder(phrase(inverse, " ", SCORE), sp.Symbol("R")),
    )
    in_next = {v: sp.log(y_next)}
    error = sp.ImmutableMatrix([hat(lam) - lam, hat(v) - v])
    leading = (
        (sheet.meaning(inverse) * sheet.meaning(SCORE)).applyfunc(lambda x: sp.together(sp.expand(x))).xreplace(in_next)
    )
    remainders = derived(sheet, "remainder", sp.Symbol("R")).value
    sheet.require([sheet.links().equal(remainders[0], sp.S.Zero)])
    sheet.name(rest, remainders[1].xreplace(in_next), *sheet.behind(sp.Symbol("R")))
    parts = InOrder(leading, sp.ImmutableMatrix([remainders[0], rest]))
    sheet.equation("7.12", error, ("≡", sheet.meaning(error).xreplace(in_next)), ("=", parts))
    sheet.text(
        """For {lambda} nothing is left over. For {v} the remainder is a difference of two errors of the step (7.8),
        one at the sample mean and one at a single value:"""
    )
    step = InOrder(sp.log(ybar / lam), -sheet.meaning(sp.Symbol("z_n")))
    groups = (enclosed(step.xreplace({ybar: x}), brackets="[]") for x in (ybar, y_next))
    sheet.equation("7.13", rest, ("=", sheet.regrouped(rest, *groups)))

    lead = sheet.name(scripted("Z", (v, n)), leading[1])
    of_rest, of_lead = (limit_of(H, H.glossary.expand(sheet.meaning(x))) for x in (rest, lead))
    assert of_lead.standard and of_lead.density and of_lead.support
    xi = sheet.name(*of_lead.standard)
    R, Z = sheet.name(scripted("R", sp.oo), of_rest.value), sheet.name(scripted("Z", sp.oo), of_lead.value)
    sheet.text(
        """The first bracket vanishes as {}, but the second does not. Write {} for the leading term, and {} for
        an exponential variable of mean {}. Then, in probability,""",
        phrase(n, " → ", sp.oo),
        phrase(lead, " = ", leading[1]),
        phrase(xi, " = ", y_next / lam),
        sheet.meaning(sheet.mean(expectation(xi), xi)),
    )
    forms = ((rest, R, sheet.regrouped(R, of_lead.value, sp.log(xi))), (lead, Z, of_lead.value))
    first, second = (sheet.chain(x, ("→", limit), ("=", form), variable=n, links=TYPICAL) for x, limit, form in forms)
    sheet.display(None, phrase(first, ",", "  ", second))
    bias, (z, density) = sheet.mean(expectation(R), R), of_lead.density
    f = sheet.name(applied("f", z), density, sheet.links().law(sheet.meaning(Z), density, z))
    sheet.text(
        """So the remainder is of the same order as the leading term. The mean {} is Euler’s constant.
        Nor is the leading term normal. It has mean {} and variance {}, but its density is {} on {}.""",
        sheet.chain(bias, ("=", sheet.meaning(bias)), ("=", sheet.decimal(bias))),
        sheet.meaning(sheet.mean(expectation(Z), Z)),
        sheet.meaning(variance(sheet, Z)),
        sheet.stated(f),
        enclosed(*of_lead.support, brackets="(]"),
    )
    end = of_lead.support.high
    ratio = (density / sp.exp(FAMILIES["Normal"].log_density(z, sp.S.Zero, sp.S.One))).subs(z, end)
    sheet.require([sheet.links().positive(5 - ratio), sheet.links().equal(sheet.meaning(bias), sp.EulerGamma)])
    sheet.note(
        "The paper says that {}, with {varphi} the standard normal density. The ratio {} is smaller.",
        phrase(applied("f", end), "/", applied("varphi", end), " > ", 5),
        sheet.chain(sp.sqrt(ratio**2, evaluate=False), ("=", sheet.decimal(ratio))),
    )
