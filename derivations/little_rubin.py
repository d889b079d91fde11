"""Little and Rubin's examples of an inconsistent MHLE. Writes reports/little_rubin.tex and .pdf."""

from __future__ import annotations

import sympy as sp
from pages import begin, document, identities, publish, results

from hsym.language.assignments import read_assignments
from hsym.language.reader import parse, read_expression, rescale
from hsym.model.notation import expectation, hat
from hsym.report.document import Document, Equation, Link
from hsym.report.worksheet import Worksheet
from hsym.symbolic.abbreviations import written_out
from hsym.symbolic.algebra import is_zero, shortest
from hsym.symbolic.expectation.averages import limit_in_probability
from hsym.theory.results import Result

MISSING = parse("""parameter mu, sigma2 > 0; known m
    observed y[i] ~ Normal(mean=mu, variance=sigma2) for i in 1..r
    latent u[j] ~ Normal(mean=mu, variance=sigma2) for j in 1..m""")
# The last law is the chance that m given lifetimes all exceed c: d equals m in the data.
FILLED_IN = parse("""parameter theta > 0; known c > 0, m
    observed y[i] ~ Exponential(mean=theta) for i in 1..r
    latent u[j] ~ Exponential(mean=theta) on (c, oo) for j in 1..m
    observed d ~ Binomial(n=m, p=exp(-c/theta))""")
CENSORED = parse("""parameter theta > 0; known c > 0
    observed t[i] ~ Exponential(mean=theta) censored above c with event e[i] for i in 1..n""")


def missing_values(sheet: Worksheet) -> None:
    opening = "Some values of a normal sample are missing completely at random, and are treated as unobservables."
    begin(sheet, "A normal sample with missing values", opening, MISSING)
    identities(sheet, MISSING, "this scale")
    openings = {
        "h": "The h-loglikelihood is that of the complete sample:",
        "mle": "Integrating the missing values out, and then maximising, gives the usual estimates:",
        "mhle": "Maximising over the missing values puts each at the centre, where it adds nothing to the spread:",
        "bias": "The means of these estimators are exact, and their limits follow from the law of large numbers:",
        "remainder": "The identities say nothing of the remainder in Meng’s expansion (6.1), and the fault lies there:",
        "laplace_error": "The adjusted profile repairs it, since its error as a marginal log-likelihood is",
    }
    results(sheet, openings)


def censored_values(sheet: Worksheet) -> list[Result]:
    opening = """Of a sample of exponential lifetimes, {r} are seen and {m} are known only to exceed {c}. The count {d}
        equals {m} in the data: its law supplies the chance that all {m} survive so long."""
    begin(sheet, "A censored exponential sample", opening, FILLED_IN)
    all_survive = read_assignments(FILLED_IN, "m=3,d=3")
    identities(sheet, FILLED_IN, "the lifetimes’ own scale")
    plain = results(sheet, {"mhle": "The maximum makes each unseen lifetime as short as it can be:"}, all_survive)
    sheet.model = rescale(FILLED_IN, "v[j] = log(u[j] - c)")
    identities(sheet, sheet.model, "the scale of the logarithm of the time beyond {c}")
    mended = results(sheet, {"mhle": "There the maximum is interior:"}, all_survive)
    return [plain.mhle, mended.mhle]


def limits(sheet: Worksheet, estimators: list[Result]) -> None:
    opening = "When the experiment is repeated, it is the number of lifetimes that is fixed, and not the number seen."
    begin(sheet, "The limits of the two estimators", opening, CENSORED)
    theta, c, n, t, seen = (CENSORED.symbols[name] for name in ("theta", "c", "n", "t", "e"))
    totals = [sp.Sum(x, *CENSORED.laws[0].loops) for x in (t, seen)]
    means = [sheet.mean(expectation(x), x) for x in (t, seen)]
    sheet.text("Each lifetime contributes {} and {}.", *map(sheet.stated, means))
    r, m, d = (FILLED_IN.symbols[name] for name in "rmd")
    seen_time, lost = read_expression("sum(y[i] for i in 1..r)", FILLED_IN), n - totals[1]
    translation = {seen_time: totals[0] - c * lost, r: totals[1], m: lost, d: lost}
    for scale, found in zip(("lifetimes’ own", "logarithmic"), estimators, strict=True):
        estimator = shortest(written_out(found.value[theta], found.where).xreplace(translation))
        limit = limit_in_probability(estimator, CENSORED).value
        at_means = estimator.xreplace({x: n * sheet.meaning(mean) for x, mean in zip(totals, means, strict=True)})
        sheet.require([sheet.links().equal(at_means, limit)])
        verdict = "consistent" if is_zero(limit - theta) else "not consistent"
        sheet.text(f"On the {scale} scale the estimator is {verdict}. As {{n}} grows,")
        sheet.blocks.append(Equation(hat(theta), (Link("=", estimator), Link("→", limit))))


def report() -> Document:
    sheet = Worksheet(MISSING)
    sheet.text("""Little and Rubin (1983) warned against estimating parameters and missing data together, by maximising
        the likelihood of the complete data. That estimator is the maximum h-likelihood estimator, or MHLE. This note
        derives two examples of their kind. In the first the Bartlett identities give no warning of the trouble; in the
        second they do, and the scale that mends them mends the estimator too.""")
    missing_values(sheet)
    limits(sheet, censored_values(sheet))
    return document(sheet, "Two inconsistent maximum h-likelihood estimators", MISSING)


if __name__ == "__main__":
    publish(report(), "little_rubin")
