"""The pump and germination data, fitted beside Lee and Nelder (1996). Writes reports/real_data.tex and .pdf."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path

import numpy as np
import sympy as sp

from hsym.language.prose import say
from hsym.language.reader import parse, rescale
from hsym.model.model import Model
from hsym.model.values import Values
from hsym.numeric.tables import read_data
from hsym.report.document import Curve, Document, Figure, Listing, Panel, Table
from hsym.report.worksheet import FailedCheck, Worksheet, filled
from hsym.report.write import write
from hsym.theory.fit import METHODS, fit
from hsym.theory.fit.answer import MethodFit
from hsym.theory.verify import verify

EXAMPLES = Path(str(files("hsym") / "examples"))
PUBLISHED_PUMPS = {"b0": -1.599, "b1": 1.668, "alpha": 0.1647}
PUBLISHED_SEEDS = {"b0": -0.543, "b1": 0.080, "b2": 1.337, "b3": -0.822, "a": 3.096}
"""The last of each is a logarithm, as it was printed."""

BINOMIAL_BETA = """\
parameter a > 0, b0, b1, b2, b3
known m[i], x1[i], x2[i]
let eta[i] = b0 + b1*x1[i] + b2*x2[i] + b3*x1[i]*x2[i]
latent u[i] ~ Beta(a=a, b=a) for i in 1..q
observed y[i] ~ Binomial(n=m[i], p=expit(eta[i] + logit(u[i]))) for i in 1..q
scale v[i] = logit(u[i])
"""


class Study:
    """A model on one table. No fit is given out before it has passed the numeric check."""

    def __init__(self, sheet: Worksheet, model: Model, table: str) -> None:
        self.sheet, self.model, self.values = sheet, model, read_data(model, EXAMPLES / f"{table}.csv")

    def fits(self, *methods: str) -> Mapping[str, MethodFit]:
        answer = fit(self.model, methods, self.values)
        self.sheet.require(verify(answer))
        return answer.methods

    def profile(self, method: str, name: str, logs: Sequence[float]) -> Curve:
        """The method's criterion, maximised with one parameter held, below its highest value."""
        held = (self.values | Values({name: sp.Rational(math.exp(x))}) for x in logs)
        heights = np.array([fit(self.model, [method], values).loglik for values in held], dtype=float)
        top = fit(self.model, [method], self.values).loglik
        return Curve(say(method), list(logs), (heights - top).round(4).tolist())


def example(name: str) -> Model:
    return parse((EXAMPLES / f"{name}.hsym").read_text(encoding="utf-8"))


def number(value: float, digits: int = 3) -> str:
    return f"{value:.{digits}f}".replace("-", "−")


def table(
    model: Model, fits: Mapping[str, MethodFit], spread: str, caption: str, published: Mapping[str, float] | None = None
) -> Table:
    """Each fit has a row, with its errors under it. The parameter of the random effects is shown by its logarithm."""
    names = [x.name for x in model.parameters if x.name != spread]
    rows = []
    for label, found in fits.items():
        estimates, errors = found.estimates, found.standard_errors
        cells = [*(number(estimates[name]) for name in names), number(math.log(estimates[spread]), 4)]
        spreads = [*(errors[name] for name in names), errors[spread] / estimates[spread]]
        rows += [[label, *cells, number(found.loglik or 0)], ["", *(f"({error:.2f})" for error in spreads), ""]]
    if published:
        require_published(fits["lee-nelder"], spread, published)
        rows.append(["published", *(number(published[name]) for name in names), str(published[spread]), ""])
    header = ["", *(model.symbols[name] for name in names), sp.log(model.symbols[spread]), "maximum"]
    return Table(tuple(map(say, header)), tuple(tuple(map(say, row)) for row in rows), say(caption))


def require_published(found: MethodFit, spread: str, published: Mapping[str, float]) -> None:
    ours = {**found.estimates, spread: math.log(found.estimates[spread])}
    if any(abs(ours[name] - value) > 6e-4 for name, value in published.items()):
        raise FailedCheck(f"lee-nelder gives {ours}, and {published} was published")


def introduction(sheet: Worksheet) -> None:
    sheet.text("""A derivation shows that the scale of the random effects and the error of Laplace’s approximation can
        matter. Whether they do is a question about a data set. Here the program hsym puts it to two tables that Lee
        and Nelder (1996) analysed, from the statements of their models alone.""")
    sheet.text("""Five methods are compared. ml maximises the marginal likelihood, in closed form or by quadrature. mhle
        maximises h in the parameters and the random effects together. laplace and laplace2 maximise the adjusted
        profiles of first and second order. lee-nelder takes the regression coefficients from h, and the dispersion
        from the adjusted profile that eliminates them too. Brackets hold standard errors. The last column of each
        table is the value of the method’s own criterion, so only ml, laplace and laplace2 can be compared there.""")


def pumps(sheet: Worksheet) -> None:
    study = Study(sheet, example("pumps"), "pumps")
    model, fits = study.model, study.fits(*METHODS)
    alpha = {method: found.estimates["alpha"] for method, found in fits.items()}
    sheet.heading("Pump failures")
    sheet.text("""Gaver and O’Muircheartaigh (1987) give the failures {y} of ten pumps in {t} thousand hours of running.
        The covariate {x} marks the six that ran for less than 30 thousand hours. Each pump’s rate has a gamma
        multiplier of mean 1.""")
    caption = "The pump data on the logarithmic scale. The last row is from Lee and Nelder (1996)."
    sheet.blocks += [Listing(model.text.strip()), table(model, fits, "alpha", caption, PUBLISHED_PUMPS)]
    sheet.text(
        """lee-nelder gives the published figures. The coefficients hardly depend on the method, since the logarithm is
        a canonical scale for them: at a given {alpha}, h and the marginal likelihood are largest at the same
        coefficients. It is not canonical for {alpha}. First-order Laplace raises that estimate from {} to {}, the
        second order brings it back to {}, and joint maximisation gives {}. That last is only a local maximum, for h
        rises without limit as {alpha} grows and the random effects vanish.""",
        *(number(alpha[method]) for method in ("ml", "laplace", "laplace2", "mhle")),
    )
    logs = np.linspace(-1, 2.5, 22).round(3).tolist()
    curves = tuple(study.profile(method, "alpha", logs) for method in ("ml", "laplace", "mhle"))
    panel = Panel(say(sp.log(model.symbols["alpha"])), say("criterion, less its value at the estimate"), curves)
    caption = "Profiles for the pump data. Laplace’s approximation keeps the shape of the likelihood, and h does not."
    sheet.blocks.append(Figure((panel,), say(caption)))
    scales(sheet, model, fits)


def scales(sheet: Worksheet, model: Model, on_logs: Mapping[str, MethodFit]) -> None:
    sheet.heading("The scale matters more than the order")
    fits = {"ml, any scale": on_logs["ml"], "laplace, log": on_logs["laplace"]}
    for label, scale in (("square root", "sqrt(u[i])"), ("as declared", "u[i]")):
        fits[f"laplace, {label}"] = Study(sheet, rescale(model, f"v[i] = {scale}"), "pumps").fits("laplace")["laplace"]
    first, second = fits["laplace, as declared"].identities
    sheet.text(
        """The marginal likelihood does not depend on the scale of the random effects, but its Laplace approximation
        does. On the logarithmic scale both Bartlett identities hold for every {alpha}. On the scale of {u} itself the
        first needs {} and the second {}, so at the published estimate, {}, the second fails. The table shows what
        that does to the fit.""",
        first.holds_when,
        second.holds_when,
        number(on_logs["lee-nelder"].estimates["alpha"], 2),
    )
    sheet.blocks.append(table(model, fits, "alpha", "First-order Laplace for the pump data, on three scales."))


def germination(sheet: Worksheet) -> None:
    normal, beta = (Study(sheet, model, "germination") for model in (example("germination"), parse(BINOMIAL_BETA)))
    methods = ("ml", "laplace", "laplace2", "lee-nelder")
    by_normal, by_beta = normal.fits(*methods), beta.fits(*methods, "mhle")
    if by_beta["mhle"].found:
        raise FailedCheck("h has a local maximum for the germination data")
    sheet.heading("Seed germination")
    sheet.text("""Crowder (1978) counts the seeds {y} that germinated out of {m} on each of 21 plates, for two types of
        seed, {x1}, and two root extracts, {x2}. The plates vary more than binomial counts would. Lee and Nelder add
        the logit of a symmetric beta variable to the linear predictor.""")
    caption = "The germination data with beta effects. The last row is from Lee and Nelder (1996)."
    shown = {method: by_beta[method] for method in methods}
    sheet.blocks += [Listing(BINOMIAL_BETA.strip()), table(beta.model, shown, "a", caption, PUBLISHED_SEEDS)]
    sheet.text(
        """Again lee-nelder gives the published figures. Its {a} is {} against {} by ml. It allows for the four
        coefficients that were estimated, as restricted maximum likelihood does, and so finds more variation between
        plates. There is no row for mhle: from the maximum likelihood estimates h rises all the way as {a} grows, with
        no local maximum to stop at.""",
        *(number(by_beta[method].estimates["a"], 1) for method in ("lee-nelder", "ml")),
    )
    sheet.text(
        """With normal effects on the logit, of standard deviation {sd}, the marginal log-likelihood differs by only
        {}. The data cannot tell the two laws apart. Under either, first-order Laplace moves no coefficient by more
        than {}, which is nothing beside the standard errors.""",
        number(abs((by_normal["ml"].loglik or 0) - (by_beta["ml"].loglik or 0))),
        number(max(largest_shift(fits["ml"], fits["laplace"]) for fits in (by_normal, by_beta)), 4),
    )
    sheet.blocks.append(table(normal.model, by_normal, "sd", "The germination data with normal effects."))


def largest_shift(first: MethodFit, second: MethodFit) -> float:
    return max(abs(value - second.estimates[name]) for name, value in first.estimates.items() if name.startswith("b"))


def document() -> Document:
    sheet = Worksheet(example("pumps"))
    for section in (introduction, pumps, germination):
        section(sheet)
    sheet.heading("The numeric checks")
    sheet.text(
        """Each fit in the tables was set against a separate computation on the densities as written, with its own
        quadrature and with differences in place of derivatives. That computation confirmed the value of the criterion,
        the method’s equations and the errors of the estimates. All {} checks passed; the program stops if one does
        not, or if lee-nelder departs from a published figure.""",
        len(sheet.checks),
    )
    subtitle = filled("Two data sets of Lee and Nelder (1996), Hierarchical generalized linear models")
    return Document(say("Do the scale and the Laplace error matter?"), tuple(sheet.blocks), sheet.model, subtitle, True)


if __name__ == "__main__":
    report = document()
    for suffix in (".tex", ".pdf"):
        write(report, Path(__file__).parents[1] / "reports" / f"real_data{suffix}")
