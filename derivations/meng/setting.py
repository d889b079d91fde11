"""The models, their symbols, and the calls that every section makes."""

from __future__ import annotations

import sympy as sp

from hsym.language.reader import parse, rescale
from hsym.model.notation import applied, hat, scripted
from hsym.report.worksheet import Worksheet
from hsym.theory.check import check
from hsym.theory.derive import derive
from hsym.theory.hlikelihood import HLikelihood
from hsym.theory.results import Result
from hsym.theory.verdicts import Verdict
from hsym.theory.verify import verify
from hsym.theory.verify.links import Links

BAYARRI = parse("parameter theta > 0; latent u ~ Exponential(rate=theta); observed y ~ Exponential(rate=u)")
ON_U = parse("""
parameter lambda > 0
observed y[i] ~ Exponential(mean=lambda) for i in 1..n
latent u ~ Exponential(mean=lambda)
""")
ON_V = rescale(ON_U, "v = log(u)")
ON_ETA = rescale(ON_V, "eta = log(lambda)")
NOTATION = parse(f"{ON_ETA.text}\nparameter theta > 0\nnotation ybar = bar(y[n])")

H = HLikelihood(ON_V)
lam, n, u, v, eta = (ON_ETA.symbols[name] for name in ("lambda", "n", "u", "v", "eta"))
(MEAN,) = derive(ON_V, ["h"]).h.where
ybar, y_next = MEAN.symbol, ON_V.symbols["y"].base[n + 1]
SCORE = applied("S", "phi", data="y")
TYPICAL = Links(ON_V, ((ybar, lam + lam / sp.sqrt(n)),))
"""For checks as n grows: the mean is put one standard error away from its limit."""


def derived(sheet: Worksheet, quantity: str, look: sp.Expr | None = None) -> Result:
    """A quantity of the sheet's model, which has passed the numeric check, and from now on goes by this look."""
    answer = derive(sheet.model, [quantity])
    result, checks = answer.quantities[quantity], sheet.require(verify(answer))
    if look is not None:
        sheet.name(look, result.value, *checks)
    for x, value in result.value.items() if quantity == "mhle" else ():
        sheet.name(hat(x), value, *checks)
    return result


def verdict(sheet: Worksheet) -> str:
    """The word for both identities, which must share it: "hold" or "fail"."""
    answer = check(sheet.model)
    sheet.require(verify(answer))
    (shared,) = {identity.verdict for identity in answer.identities}
    return {Verdict.HOLDS: "hold", Verdict.FAILS: "fail"}[shared]


def variance(sheet: Worksheet, x: sp.Expr, under: object = lam) -> sp.Expr:
    return sheet.covariance(applied(scripted("V", under), x), x, x)
