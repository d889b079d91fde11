"""What a user typed stays text in every output: names, comments, file names and the labels of groups."""

import json
import re
from html import unescape

import pytest

import hsym
from hsym.api.verbs import prepare
from hsym.report.compose import report_document
from hsym.report.export import TARGETS
from hsym.report.write import write
from tests.report.typesetting import overfull_boxes, pdf_text

MARKUP = r"\input{x} #import <script> 5% a_b $y$"
LAWS = """
parameter input_x > 0, import__script_
latent u_script[i] ~ Normal(mean=import__script_, sd=1) for i in 1..q
observed y_input[i] ~ Normal(mean=u_script[i], variance=1 + input_x) for i in 1..q
"""
COMMENT_ENDS = ["*/", '"""', "\\", "??/", "\x0b", "\x0c", "\x85", "\u2028"]


@pytest.fixture
def files(tmp_path):
    model, table = (tmp_path / f"{MARKUP}{suffix}" for suffix in (".hsym", ".csv"))
    model.write_text(f"# {MARKUP}{LAWS}")
    table.write_text(f"i,y_input\n{MARKUP},1\nb,5\nc,-4\nd,9\n")
    return model, table


@pytest.mark.parametrize("target", TARGETS)
def test_comments_and_file_names_do_not_reach_generated_code(target, files):
    model, _ = files
    model.write_text(LAWS.replace("\n", f" # {MARKUP} {' stop() '.join(COMMENT_ENDS)} \\\n"), encoding="utf-8")
    assert hsym.export(model, target) == hsym.export(LAWS, target)


@pytest.mark.slow
def test_in_a_report(files, tmp_path):
    """The title, the listing and one row of a table hold the markup."""
    model, table = files
    document = report_document(*prepare(model, "import__script_ = 0", table))
    paths = page, source, pdf = [tmp_path / f"{MARKUP}{suffix}" for suffix in (".html", ".tex", ".pdf")]
    for path in paths:
        write(document, path)
    assert "<script" not in page.read_text()
    assert r"\input" not in source.read_text() and overfull_boxes(source.read_bytes(), tmp_path) == []
    body = unescape(re.sub("<[^>]*>", "", page.read_text().partition("<body")[2]))
    for text in (body, pdf_text(pdf.read_bytes()), pdf_text((tmp_path / "paper.pdf").read_bytes())):
        assert re.sub(r"\s", "", text).count(MARKUP.replace(" ", "")) == 3


@pytest.mark.slow
def test_on_the_terminal_and_in_json(files, run):
    model, table = (path.name for path in files)
    assert MARKUP in run("fit", model, "--data", table).stdout
    line = json.loads(run("fit", model, "--data", table, "--json").stdout)
    assert line["model"] == model and list(line["estimates"]) == ["input_x", "import__script_"]
    assert f"[red]{MARKUP}.csv" in run("fit", model, "--data", f"[red]{table}").stderr
