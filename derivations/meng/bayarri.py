"""Section 5.2: Bayarri's example under Theorems 1 and 2."""

from __future__ import annotations

import sympy as sp

from hsym.language.prose import Prose, joined, say
from hsym.language.reader import rescale
from hsym.model.model import Model
from hsym.model.notation import InOrder, Stacked, applied, expectation, hat, phrase, primed, scripted
from hsym.model.values import Values
from hsym.report.document import Table
from hsym.report.figures.shapes import Shapes
from hsym.report.statement import statement
from hsym.report.worksheet import Worksheet, filled
from hsym.symbolic.kernels.products import exponentiate
from hsym.theory.derive import derive
from hsym.theory.hlikelihood import HLikelihood
from meng.setting import BAYARRI, derived, u, v, verdict

theta, S = BAYARRI.symbols["theta"], sp.Symbol("S")


def bayarri(sheet: Worksheet) -> None:
    sheet.heading("Bayarri’s example under both theorems")
    sheet.blocks += statement(BAYARRI, Values())
    sheet.text(
        """Let {f} be the density of the unobservable on the chosen scale, and {S} the derivative of its
        logarithm. By Theorem 1 the first identity holds exactly when {}, and then the second exactly when {}.
        By Theorem 2 it is enough for the first that {f} vanish at both ends of its support, and for the second
        that {f′} vanish there as well.""",
        phrase(expectation(S), " = ", 0),
        phrase(expectation(InOrder(primed("S", 1), S**2)), " = ", 0),
    )
    rows = tuple(on_scale(sheet, model) for model in (BAYARRI, rescale(BAYARRI, "v = log(u)")))
    header = tuple(map(filled, ("scale", "ends", "{f} there", "{f′} there", "identities")))
    sheet.text("That settles both scales. For the log scale the limits at the ends suffice, by Theorem 2.")
    sheet.blocks.append(Table(header, rows, say("Boundary limits and verdicts in Bayarri’s example.")))
    sheet.note(
        """After (5.14) the paper says that (5.13) needs only {}. The two ends of the support are {a1} and {b1},
        so it should read {}.""",
        *(phrase(applied("f", "a1"), " = ", applied("f", end)) for end in ("a2", "b1")),
    )
    estimates(sheet)
    sheet.blocks += Shapes(sheet.model, Values({"theta": sp.S.One})).densities()


def on_scale(sheet: Worksheet, model: Model) -> tuple[Prose, ...]:
    """Shows the conditions of Theorem 1, and returns the row of limits for Theorem 2."""
    sheet.model, h = model, HLikelihood(model)
    x, log_density = h.unobservables[0].symbol, h.terms[0].unit
    ends, density = h.bounds[x], exponentiate(log_density, h.given)
    simulated = sheet.links().law(h.forward.get(x, x), density, x, ends.low)
    f = sheet.name(applied(scripted("f", theta), x), density, simulated)
    score = sheet.derivative(applied(scripted(S, theta), x), log_density, x)
    second = InOrder(sheet.derivative(applied(scripted(primed("S", 1), theta), x), score, x), score**2)
    means = [sheet.mean(expectation(term, under=theta), term) for term in (score, second)]
    scale = phrase(x, " = ", h.forward[x]) if h.forward else x
    sheet.text("On the scale {}, the density, its score and the two means are", scale)
    a, b, c, d = (sheet.chain(look, ("=", sheet.meaning(look))) for look in (f, score, *means))
    sheet.display(None, Stacked(phrase(a, ",", "  ", b, ","), phrase(c, ",", "  ", d)))
    slope = sheet.derivative(applied(primed("f", 1), x), f, x)
    limits = [joined(sheet.meaning(sheet.limit(scripted(g, end), g, x, end)) for end in ends) for g in (f, slope)]
    return (say(x), joined(ends), *limits, say("both ", verdict(sheet)))


def estimates(sheet: Worksheet) -> None:
    h, marginal, error = applied("h", theta, v, data="y"), applied("ell", theta, data="y"), sp.Symbol("error")
    sheet.text("On the scale {u}, {} On the log scale,", derive(BAYARRI, ["mhle"]).mhle.reason)
    sheet.equation(None, h, ("=", derived(sheet, "h", h).value))
    for quantity, look in (("mhle", None), ("marginal", marginal), ("laplace_error", error)):
        derived(sheet, quantity, look)
    sheet.text(
        """This is largest at {} and {}, and the marginal log-likelihood {} is largest at {} too. Indeed {h},
        maximised over {v}, differs from {ell} by the constant {}, so the log scale is canonical. The error {} of the
        first-order Laplace approximation is constant as well.""",
        *map(sheet.stated, (hat(theta), hat(u), marginal)),
        phrase(theta, " = ", derived(sheet, "mle").value[theta]),
        derived(sheet, "gap").value,
        sheet.decimal(error),
    )
