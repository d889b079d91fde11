"""The discussion of Bjørnstad (1990), recomputed. Writes reports/bjornstad1990.tex and .pdf."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp
from pages import publish

import hsym
from hsym.language.prose import Prose, say
from hsym.model.notation import applied, phrase, scripted
from hsym.numeric.evaluate import vectorised
from hsym.numeric.optimise.functions import maximize_function
from hsym.report.document import Curve, Document, Equation, Figure, Link, Listing, Panel, Table
from hsym.report.views.predict import approximation, charts
from hsym.report.views.predict.wording import law_name
from hsym.report.worksheet import Worksheet, filled
from hsym.theory.predictive import Prediction
from hsym.theory.predictive.curves import against_range, against_size, coverage_curves
from hsym.theory.predictive.prediction import reopened
from hsym.theory.results import NumericCheck
from hsym.theory.verify.outcomes import close

NOTATION = hsym.parse("parameter theta, mu, sigma2, lambda; observed y[i] ~ Poisson(mean=1) for i in 1..n")
COUNTS, LIFETIMES = {"y": [3, 2, 5, 0, 4]}, {"y": [0.5, 1.5, 2, 2.5, 3.5]}
TWO_LIFETIMES = """\
parameter lambda > 0
observed y[i] ~ Exponential(mean=lambda) for i in 1..n
latent z[j] ~ Exponential(mean=lambda) for j in 1..2
scale v[j] = log(z[j])
scale w = log(lambda)"""
THEIR_SUM = """\
parameter lambda > 0
observed y[i] ~ Exponential(mean=lambda) for i in 1..n
latent t ~ Gamma(shape=2, scale=lambda)"""


def predicted(sheet: Worksheet, model: Any, methods: Sequence[str], **options: Any) -> Any:
    """No answer is given out before it has passed the numeric check."""
    answer = hsym.predict(model, methods, **options)
    sheet.require(hsym.verify(answer))
    return answer


def require_close(sheet: Worksheet, claim: str, method: str, first: Any, second: Any, tolerance: float = 1e-5) -> None:
    agrees, detail = close(first, second, tolerance)
    sheet.require([NumericCheck(say(claim), agrees, method, detail)])


def listing(model: Any) -> Listing:
    return Listing("\n".join(line for line in model.text.strip().splitlines() if not line.startswith("#")))


def table(header: Iterable[Any], rows: Iterable[Iterable[Any]], caption: str | Prose) -> Table:
    def cell(value: Any) -> Prose:
        return say(f"{value:.4f}".replace("-", "−") if isinstance(value, float) else value)

    return Table(tuple(map(cell, header)), tuple(tuple(map(cell, row)) for row in rows), say(caption))


def side_by_side(rows: Iterable[tuple[str, float, str]], caption: str | Prose) -> Table:
    def remark(value: float, printed: str) -> str:
        if not printed:
            return ""
        gap, decimals = abs(value - float(printed)), len(printed.partition(".")[2])
        return "agrees" if gap < min(0.51 / 10**decimals, 0.002) else "last digit" if gap < 0.002 else "differs"

    cells = ((name, value, printed, remark(value, printed)) for name, value, printed in rows)
    return table(("", "computed", "printed", ""), cells, caption)


def half_width(region: Any) -> float:
    ((low, high),) = region.intervals
    return float(high - low) / 2


def densities(answer: Prediction, name: str, points: Any) -> Any:
    work = reopened(answer, answer.values, answer.truth)
    law = work.law(name).law
    assert work.numbers and law
    return work.numbers.base.law(law.predictor).density(np.zeros(len(points), int), np.array(points, dtype=float))


def introduction(sheet: Worksheet) -> None:
    cover, level = applied(scripted("C", "theta"), "y"), applied("Cl", "theta")
    sheet.text("""A predictive likelihood removes the parameter from the joint density of the data {y} and a future
        value {z}. In his rejoinder Bjørnstad (1990) compares several ways to do so by how well their intervals cover.
        Here the program hsym derives each law from the statement of the model, and recomputes his figures. The
        columns headed “printed” are the paper’s, and the one headed “mended” has its formulas put right.""")
    rows = (
        ("plug-in", scripted("L", "e"), "the density of the future value at the estimate from the data"),
        ("profile", scripted("L", "p"), "the joint density, maximised over the parameter"),
        ("h", scripted("L", "a1"), "the profile over the root of the determinant of the information"),
        ("modified", scripted("L", "a2"), "the profile, adjusted for how the maximiser moves with the data"),
        ("conditional", scripted("L", "c"), "the joint density, given its minimal sufficient statistic"),
        ("invariant", scripted("L", "I"), "the conditional one, with a Jacobian for that statistic"),
        ("pivotal", "", "the law of a pivot, given an ancillary statistic"),
    )
    sheet.blocks.append(table(("method", "in the paper", "definition"), rows, "The methods."))
    sheet.text(
        """Every interval is one of highest density, with nominal level 0.9. {} is the probability, given the data, that
        it covers the future value. The level {} is the mean of that, and the guarantee is the probability that it
        reaches 0.9. Given an ancillary statistic, they are the partial level and the partial guarantee.""",
        cover,
        level,
    )


def logistic(sheet: Worksheet) -> None:
    model = hsym.example("logistic_future")
    methods = predicted(sheet, model, ["pivotal", "profile", "modified"], data={"y": [0]}).methods
    stated = predicted(sheet, model, ["pivotal"], data={"y": [0]}, guarantee=0.9).methods["pivotal"].guaranteed
    printed = {"pivotal": ("2.311", ".756"), "profile": ("2.045", ".619"), "modified": ("2.459", ".809")}
    rows = []
    for name, (width, guarantee) in printed.items():
        rows.append((f"{name}: half-width", half_width(methods[name].region), width))
        rows.append((f"{name}: guarantee", methods[name].coverage.guarantee.value, guarantee))
    rows.append(("guarantee 0.9: half-width", half_width(stated.region), "2.836"))
    rows.append(("guarantee 0.9: level", stated.coverage.level.value, ".96"))
    sheet.heading("Example 1: one observation of a location family")
    sheet.text("The rejoinder does not name this model. The logistic family of variance 1 gives its figures.")
    sheet.blocks += [listing(model), side_by_side(rows, "Example 1. Every interval is centred on the observation.")]
    sheet.note(
        """Misprint. The interval with guarantee 0.9 has level {}, which does not round to the printed 0.96. Also, the
        modified half-width is {} against 2.459, so it is likely but not certain that this method is the paper’s {}.""",
        f"{stated.coverage.level.value:.3f}",
        f"{half_width(methods['modified'].region):.3f}",
        scripted("L", "a2"),
    )


def uniform_location(sheet: Worksheet) -> None:
    model, names = hsym.example("uniform_location_future"), ["pivotal", "conditional", "profile"]
    answer = predicted(sheet, model, names, data={"x": [0.06, 0.98]})
    pivotal, conditional, profile = answer.methods.values()
    rows = (
        ("pivotal: guarantee", pivotal.coverage.guarantee.value, ".543"),
        ("conditional: guarantee", conditional.coverage.guarantee.value, ".812"),
        ("profile: guarantee", profile.coverage.guarantee.value, "1"),
        ("profile: level", profile.coverage.level.value, ".988"),
        ("pivotal: half-width", half_width(pivotal.region), ".45"),
        ("conditional: half-width", half_width(conditional.region), ".4833"),
        ("conditional: partial level", conditional.coverage.partial_level, ".960"),
        ("profile: lower end", profile.interval[0], ".034"),
        ("profile: upper end", profile.interval[1], "1.006"),
    )
    sheet.heading("Example 2: a uniform location")
    sheet.text("Here the distance {A} between the two observations is ancillary, and the support moves with {theta}.")
    caption = "Example 2. The last five rows are for the observations 0.06 and 0.98."
    sheet.blocks += [listing(model), side_by_side(rows, caption)]
    half_widths(sheet, model)
    ranges = [k / 200 for k in range(1, 200)]
    sweep = against_range(answer, [("conditional",), ("pivotal",)], ranges)
    assert sweep is not None
    curves = tuple(Curve(say(name), ranges, np.round(y, 3).tolist()) for (name,), y in sweep.guarantees.items())
    caption = "The paper’s Figure 1. For the profile interval the partial guarantee is 1 throughout."
    sheet.blocks.append(Figure((Panel(say(sp.Symbol("A")), say("partial guarantee"), curves),), say(caption)))


def half_widths(sheet: Worksheet, model: Any) -> None:
    a = sp.Symbol("A", positive=True)
    root, log = sp.sqrt((1 - a) / 10), sp.Rational(9, 20) * (1 - 2 * sp.log(a))
    cases = (("pivotal", (0.2, 0.5, 0.8), 1 - a - root, 1 - a / 2 - root), ("conditional", (0.96, 0.99), log, a * log))
    rows = []
    for name, distances, printed, mended in cases:
        for distance in distances:
            found = half_width(hsym.predict(model, name, data={"x": [0, distance]}).methods[name].region)
            values = [float(formula.subs(a, distance)) for formula in (printed, mended)]
            require_close(sheet, f"{name} half-width at {distance}", "the mended formulas", found, values[1])
            rows.append((name, str(distance), found, *values))
    sheet.note(
        """Two misprints. For {A} below 0.9 the pivotal half-width is printed with {} where {} belongs. For {A} near 1
        the conditional half-width is printed without a factor {A}. The table shows each formula as printed and as
        mended, beside the half-width that hsym finds.""",
        1 - a,
        1 - a / 2,
    )
    sheet.blocks.append(table(("method", a, "computed", "printed", "mended"), rows, "Half-widths in example 2."))


def uniform_scale(sheet: Worksheet) -> None:
    model = hsym.example("uniform_pair_future")
    answer = predicted(sheet, model, ["profile", "conditional", "pivotal"], data={"x": [0.4, 1]})
    printed = {"profile": ("1.826", ".756"), "conditional": ("5", ".968"), "pivotal": ("", "")}
    rows = []
    for name, (end, guarantee) in printed.items():
        method = answer.methods[name]
        rows += [(f"{name}: upper end", method.interval[1], end), (f"{name}: level", method.coverage.level.value, "")]
        rows.append((f"{name}: guarantee", method.coverage.guarantee.value, guarantee))
    sheet.heading("Example 4: a uniform scale")
    sheet.text("""The rejoinder does not give the sample size, and two observations give its figures. Each interval
        starts at 0. The model of example 3 is not in the rejoinder, so that example is left out.""")
    sheet.blocks += [listing(model), side_by_side(rows, "Example 4. The ends are multiples of the larger observation.")]


def normal(sheet: Worksheet) -> None:
    model = hsym.example("normal_future")
    names, sigma = ("plug-in", "profile", "pivotal", "invariant", "modified", "conditional"), sp.Symbol("sigma")
    scales = {"w = log(sigma2)/2": sp.log(sigma), "w = sqrt(sigma2)": sigma, "w = sigma2": sigma**2}
    cases = [(say(name), name, "") for name in names]
    cases += [(say("h on ", shown), "h", scale) for scale, shown in scales.items()]
    rows = []
    for label, name, scale in cases:
        small, large = (predicted(sheet, model, [name], at={"n": n}, scale=scale).methods[name] for n in (5, 10))
        figures = (part.value for each in (small, large) for part in (each.coverage.level, each.coverage.guarantee))
        rows.append((label, law_name(small), *figures))
    answer = predicted(sheet, model, ["plug-in", "profile", "pivotal", "invariant", "conditional"], at={"n": 5})
    law = answer.methods["pivotal"].law
    sheet.heading("The next value of a normal sample")
    sheet.text("""With the mean and the variance unknown, every method but the plug-in gives a Student law, and they
        differ only in its degrees of freedom. The pivotal law is""")
    needed = tuple(each for each in answer.where if law.density.has(each.symbol))
    sheet.blocks.append(Equation(applied("f", law.variable, given="y"), (Link("=", law.density),), where=needed))
    sheet.text("""The h-distribution depends on the scale of the parameter, and on the logarithm of {sigma} it is the
        pivotal law. Only that law has level 0.9. No level or guarantee depends on the parameters.""")
    header = ("method", "law", "level, 5", "guarantee, 5", "level, 10", "guarantee, 10")
    sweep = against_size(answer, list(answer.distinct), (4, 5, 6, 7, 8, 10, 12, 15, 20, 25, 30))
    assert sweep is not None
    figure = charts.coverage_figure(answer, sweep)
    sheet.blocks.append(table(header, rows, "Normal samples of sizes 5 and 10."))
    sheet.blocks.append(coarse(replace(figure, caption=filled("Coverage for a normal sample of size {n}."))))


def coarse(figure: Figure) -> Figure:
    """With three decimals, which are the same on every machine."""

    def rounded(panel: Panel) -> Panel:
        return replace(panel, curves=tuple(replace(c, y=np.round(c.y, 3).tolist()) for c in panel.curves))

    return replace(figure, panels=tuple(map(rounded, figure.panels)))


def poisson(sheet: Worksheet) -> None:
    model = hsym.example("poisson_future")
    answer = predicted(sheet, model, ["plug-in", "profile", "conditional", "h"], data=COUNTS)
    logged = predicted(sheet, model, ["h"], data=COUNTS, scale="w = log(theta)")
    cases = [(say(name), answer, name) for name in ("plug-in", "profile", "conditional")]
    cases += [(filled("h on {theta}"), answer, "h"), (say("h on ", sp.log(model.symbols["theta"])), logged, "h")]
    rows = []
    for label, found, name in cases:
        method, zero = found.methods[name], float(densities(found, name, [0])[0])
        figures = (method.coverage.level.value, method.coverage.guarantee.value)
        rows.append((label, law_name(method), zero, "{} to {}".format(*method.interval), *figures))
    sheet.heading("The next Poisson count")
    sheet.text(
        """A count has no exact pivot, and coverage depends on {theta}. It is found by listing the values of the total.
        The counts are {}, and the table takes {theta} at their mean.""",
        ", ".join(map(str, COUNTS["y"])),
    )
    header = ("method", "law", "chance of 0", "interval", "level", "guarantee")
    sweep = coverage_curves(answer)
    assert sweep is not None
    caption = filled("Coverage for five Poisson counts of mean {theta}. The guarantee jumps, since counts are whole.")
    sheet.blocks.append(table(header, rows, "The next count."))
    sheet.blocks.append(coarse(replace(charts.coverage_figure(answer, sweep), caption=caption)))
    additivity(sheet, answer)


def additivity(sheet: Worksheet, answer: Any) -> None:
    model, h = answer.model, hsym.derive(answer.model, "h").h
    joint = vectorised(sp.exp(h.value), [model.symbols["theta"], answer.variable], answer.values, h.where)

    def profile(counts: Iterable[int]) -> float:
        def log(theta: Any) -> float:
            return float(np.log(joint(theta[0], np.array(counts, dtype=float)).sum()))

        return float(np.exp(maximize_function(log, np.zeros(1), np.full(1, np.inf), [np.ones(1)], 0).value))

    everything = range(40)
    whole, each = profile(everything), [profile([z]) for z in everything]
    law = densities(answer, "profile", everything)
    require_close(sheet, "the additive profile", "a numeric maximum at each count", law, np.array(each) / sum(each))
    sets = {"0": 1, "0 or 1": 2, "0 to 3": 4, "0 to 5": 6, "any": len(everything)}
    rows = [
        (label, profile(range(k)) / whole, math.fsum(each[:k]) / whole, float(law[:k].sum()))
        for label, k in sets.items()
    ]
    additive = applied(scripted("L", above=phrase("(", sp.Symbol("m"), ")")), "B")
    sheet.heading("Additivity")
    sheet.text(
        """The joint likelihood is additive in {z}, but its maximum over {theta} is not: each count of a set {B} may
        have a maximiser of its own. The rejoinder therefore defines {} as the sum over {B}. For the counts above, the
        profile of the sure event falls short of that sum by the factor {}. Every law in this note is the additive
        version, divided by its total.""",
        additive,
        f"{math.fsum(each) / whole:.4f}",
    )
    caption = "The profile likelihood of a set of counts. The first two columns are relative to the sure event’s."
    sheet.blocks.append(table((sp.Symbol("B"), applied("L", "B"), additive, "normalised"), rows, caption))


def marginalisation(sheet: Worksheet) -> None:
    answer = hsym.approximate(TWO_LIFETIMES, "z[1] + z[2]", data=LIFETIMES)
    exact = predicted(sheet, THEIR_SUM, ["pivotal"], data=LIFETIMES)
    sheet.heading("The approximation of Leonard, Tsui and Hsu")
    sheet.text("""Let {u} hold the parameters and the future values, with a flat prior, and let {t} be a function of
        them. The comment expands the log posterior h about its highest point given {t}. There h has gradient {l}, which
        is (19), and minus its Hessian is {R}, (20). One Newton step, (21), leads to the mean of a normal law whose
        precision is {R}. The density (18) is the height of the expansion, times its volume, times the density of {t}
        under that normal law. Take the sum of the next two exponential lifetimes.""")
    sheet.blocks += [listing(answer.model), *approximation.expansion(answer)]
    points = [k / 4 for k in range(1, 81)]
    found, true = answer.curve.pdf(np.array(points)), densities(exact, "pivotal", points)
    rows = [(f"{t:g}", float(a), float(b), f"{a / b:.2f}") for t, a, b in zip(points, found, true, strict=True)]
    sheet.text(
        """The sum is not linear in these coordinates, so its density under the normal law is integrated numerically.
        In this model the exact answer is at hand, since the sum has a gamma law: it is {}, up to a scale. After the
        lifetimes {}, the exact interval ends at {} and the approximate one at {}.""",
        str(law_name(exact.methods["pivotal"])),
        ", ".join(map(str, LIFETIMES["y"])),
        f"{exact.methods['pivotal'].interval[1]:.1f}",
        f"{answer.region.intervals[0][1]:.1f}",
    )
    shown = [(t, f"{a:.3f}", f"{b:.3f}", ratio) for t, a, b, ratio in rows if t in ("0.5", "1", "2", "4", "8", "12")]
    curves = (Curve(say("(18)"), points, found.round(3).tolist()), Curve(say("exact"), points, true.round(4).tolist()))
    sheet.blocks.append(table((sp.Symbol("t"), "(18)", "exact", "ratio"), shown, "The density of the sum."))
    sheet.blocks.append(Figure((Panel(filled("{t}"), say("density"), curves),), say("The sum of two lifetimes.")))
    linear(sheet)


def linear(sheet: Worksheet) -> None:
    model, data = hsym.example("normal_future").rescale("w = log(sigma2)"), {"y": [4.1, 5.3, 3.8, 6, 5.1, 4.6]}
    answer, exact = hsym.approximate(model, "u", data=data), hsym.predict(model, "pivotal", data=data)
    points = np.linspace(2, 8, 7)
    found, true = answer.curve.pdf(points), densities(exact, "pivotal", points)
    require_close(sheet, "(18) for the next normal value", "the pivotal law", found, true)
    sheet.text("""For a linear function the normal factor is exact, and (18) can have a closed form. For the next value
        of a normal sample, with a flat prior on the mean and the log variance, it is the pivotal law itself:""")
    head = applied(phrase(sp.Symbol("p"), "*"), answer.function.symbol, given="y")
    sheet.blocks.append(Equation(head, (Link("=", answer.density),), answer.condition))


def report() -> Document:
    sheet = Worksheet(NOTATION)
    for section in (introduction, logistic, uniform_location, uniform_scale, normal, poisson, marginalisation):
        section(sheet)
    sheet.heading("The numeric checks")
    sheet.text("""The laws in closed form were set against their definitions or against quadrature, and their levels and
        guarantees against a simulation. Every check passed; the program stops if one does not.""")
    subtitle = say("The discussion of Bjørnstad (1990), Predictive likelihood: a review, recomputed by hsym")
    return Document(say("Predictive likelihoods and their coverage"), tuple(sheet.blocks), NOTATION, subtitle, True)


if __name__ == "__main__":
    publish(report(), "bjornstad1990")
