import re
from html import unescape

import pytest

from hsym.api.verbs import prepare
from hsym.language.reader import parse
from hsym.model.values import Values
from hsym.report.compose import compose, report_document
from hsym.report.document import Figure, Heading, Paragraph
from hsym.report.study import Study
from hsym.report.write import render
from tests.report.typesetting import overfull_boxes
from tests.support import EXAMPLE_NAMES, EXAMPLES

ALWAYS = {"Findings", "The model", "Derivation", "Numeric checks"}
IDENTITIES = {"The Bartlett identities", "Scales compared"}


def sections(document):
    return {str(block.text) for block in document.blocks if isinstance(block, Heading) and block.level == 1}


@pytest.mark.parametrize(
    ("text", "data", "more", "finding"),
    [
        (
            "latent u ~ Gamma(shape=k, rate=1)",
            None,
            IDENTITIES,
            "first Bartlett identity holds when k > 1, and the second holds when k > 2. Both hold on the scale v",
        ),
        ("observed y[i] ~ Poisson(mean=m) for i in 1..n", {"y": [1, 2, 6]}, {"Fit to the data"}, "gives mhat = 3"),
        (
            "observed y[i] ~ Exponential(mean=b) for i in 1..n; latent u ~ Exponential(mean=b); scale v = log(u)",
            None,
            {*IDENTITIES, "Prediction"},
            "(MHLE) is bhat = ybar, uhat = ybar",
        ),
    ],
)
def test_a_report_opens_with_findings_and_leaves_out_what_does_not_apply(text, data, more, finding):
    document = report_document(*prepare(text, data=data))
    opening = " ".join(str(block.text) for block in document.blocks[1:6] if isinstance(block, Paragraph))
    assert sections(document) == ALWAYS | more
    assert finding in opening and "agrees with" in opening
    assert any(isinstance(block, Figure) for block in document.blocks) == ("latent" in text)


def test_comments_and_file_names_stay_text():
    markup = r"\input{x} #import <script> 5% a_b $"
    document = report_document(parse(f"observed y ~ Poisson(mean=m)  # {markup}", f"{markup}.hsym"), Values())
    page, source = (render(document, suffix).decode() for suffix in (".html", ".tex"))
    assert "<script" not in page and unescape(page).count(markup) == 3
    assert r"\input" not in source and all(re.fullmatch(r"[\w.:-]+", x) for x in re.findall(r"label\{(.*?)\}", source))


@pytest.mark.slow
@pytest.mark.parametrize("name", EXAMPLE_NAMES)
def test_every_example_gets_all_three_forms(name, tmp_path):
    study = Study(*prepare(EXAMPLES / f"{name}.hsym", data=EXAMPLES / f"{name}.csv"))
    document = compose(study)
    assert [str(check.claim) for check in study.checks if check.agrees is False] == []
    assert sum(bool(check.agrees) for check in study.checks) >= max(10, 0.8 * len(study.checks))
    assert render(document, ".pdf").startswith(b"%PDF") and b"<math" in render(document, ".html")
    assert overfull_boxes(render(document, ".tex"), tmp_path) == []
