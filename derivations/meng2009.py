"""Bayarri's example and section 7 of Meng (2009), "Decoding the H-likelihood". Writes reports/meng2009.tex and .pdf."""

from __future__ import annotations

from pathlib import Path

from meng.bayarri import bayarri
from meng.estimation import errors, log_scale, original_scale, remainder
from meng.prediction import parameter_scale, three_laws
from meng.setting import BAYARRI, NOTATION

from hsym.language.prose import say
from hsym.report.document import Document, Table
from hsym.report.worksheet import Worksheet
from hsym.report.write import write


def introduction(sheet: Worksheet) -> None:
    sheet.text("""Meng (2009) asks when the h-likelihood, the joint density of data and unobservables, obeys the
        Bartlett identities, and what is gained when it does. Here the program hsym derives that paper’s two worked
        examples from the statements of their models. Equations keep the paper’s numbers, symbols and order of terms.
        No result was typed in: each came from general algorithms, and was then set against an independent numeric
        computation. Every equation has passed that check, as the last table records. Indented notes mark the places
        where the print is wrong or can be sharpened.""")


def checks(sheet: Worksheet) -> None:
    sheet.heading("The numeric checks")
    sheet.text(
        """The numeric side is given the model and a question, and computes its own answer by differences,
        quadrature or simulation. Each link of a chain is checked as what it claims to be: an equality, a
        proportionality, an approximation or a limit. The program stops, and this document is not written, if any check
        disagrees or cannot tell. All {} checks have passed; those behind the numbered equations are listed below.""",
        len(sheet.checks),
    )
    tagged = (entry for entry in sheet.entries if entry.equation.tag)
    rows = (
        (f"({e.equation.tag})", len(e.checks), "; ".join(dict.fromkeys(c.method for c in e.checks))) for e in tagged
    )
    table = tuple(tuple(map(say, row)) for row in (("equation", "passed", "checked against"), *rows))
    sheet.blocks.append(Table(table[0], table[1:], say("The checks behind each numbered equation.")))


def worked() -> Worksheet:
    sheet = Worksheet(BAYARRI)
    for section in (
        introduction,
        bayarri,
        original_scale,
        log_scale,
        errors,
        remainder,
        three_laws,
        parameter_scale,
        checks,
    ):
        section(sheet)
    return sheet


def document(sheet: Worksheet) -> Document:
    source = say("A supplement to X.-L. Meng (2009), Decoding the H-likelihood, Statistical Science 24")
    return Document(say("Two examples of the h-likelihood, derived by program"), tuple(sheet.blocks), NOTATION, source)


if __name__ == "__main__":
    supplement = document(worked())
    for suffix in (".tex", ".pdf"):
        write(supplement, Path(__file__).parents[1] / "reports" / f"meng2009{suffix}")
