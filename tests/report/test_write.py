import math
import re
import subprocess
from html import unescape
from xml.etree import ElementTree

import pytest
import sympy as sp

from hsym.errors import InputError
from hsym.language.prose import say
from hsym.model.model import Loop
from hsym.report import write as writing
from hsym.report.document import (
    Curve,
    Document,
    Equation,
    Figure,
    Heading,
    Items,
    Link,
    Listing,
    Panel,
    Paragraph,
    Table,
)
from hsym.report.typeset.boxes import Bracket, Fenced, Scripts, items_of, width
from hsym.report.typeset.breaking import broken
from hsym.report.typeset.formulas import Typesetter
from hsym.report.write import html_fragment, render, write
from hsym.symbolic.blocks import Axis, Blocks, Entry
from tests.report.typesetting import overfull_boxes, pdf_text, pdflatex

x, a, b = sp.symbols("x a b")
LONG = sp.expand((x + a + b + 1) ** 4)
MARKUP = [r"\input{x}", "#import", "<script>", "51%", "a__b", "$x$", "@ref", "*bold*", '"q"', "]]", "--at", "a&b", "~^"]
UNICODE = "é ȳ λ² 中 😀 \x00 \udcff \u202e"


def everywhere(text):
    """A document with the text in each kind of place, and as a name in a formula."""
    prose, name = say(text), sp.Symbol(text)
    curves = (Curve(prose, [0, 1, 2, 3], [0, 1, math.nan, 2]), Curve(prose, [1], [1], marks=True))
    blocks = (
        Heading(prose),
        Paragraph(prose),
        Items((prose,)),
        Listing(text),
        Equation(name, (Link("=", x),), tag="1"),
        Table((prose,), ((prose,),), prose),
        Figure((Panel(prose, prose, curves),), prose),
    )
    return Document(prose, blocks, subtitle=prose, numbered=True)


def crowded():
    wide = sp.Matrix(3, 3, lambda r, c: LONG.subs(a, r + c))
    links = (Link("=", LONG), Link("≈", sp.log(LONG) ** 2 / (LONG + x)), Link("∝", sp.sqrt(LONG) * sp.exp(LONG)))
    cells = tuple(say("a few words, and then ", LONG.subs(a, k)) for k in range(9))
    blocks = (
        Paragraph(say("Inline, ", LONG / (LONG + 1), " is long, as is ", "w" * 150, ".")),
        Equation(x, links, sp.And(*(LONG.subs(a, k) > 0 for k in range(3)))),
        Equation(x, (Link("=", wide), Link("=", sp.eye(30) * x), Link("=", sp.Piecewise((LONG, x > 0), (1, True))))),
        Table(cells, (cells, cells), say("Nine columns")),
        Listing("# " + "long comment " * 20 + "x" * 200),
    )
    return Document(say("Crowded"), blocks, numbered=True)


@pytest.mark.parametrize("text", MARKUP)
def test_markup_stays_text_in_html(text):
    page = render(everywhere(text), ".html").decode()
    assert "<script" not in page and not re.search(r"\b(src|href)=|url\(", page)
    assert unescape(re.sub("<[^>]*>", "", page)).count(text) == 16


def test_latex_is_ascii_and_holds_no_command_of_the_users():
    source = render(everywhere(" ".join([*MARKUP, UNICODE])), ".tex").decode("ascii")
    assert r"\input" not in source and r"\textbackslash{}input\{x\}" in source and "U+4E2D" in source


def test_html_is_well_formed():
    for document in (everywhere(UNICODE), crowded()):
        assert ElementTree.fromstring(f"<body>{html_fragment(document)}</body>").findall(".//math")


@pytest.mark.slow
@pytest.mark.parametrize("engine", writing.ENGINES)
def test_markup_stays_text_in_a_pdf(engine):
    text = pdf_text(render(everywhere(" ".join([*MARKUP, UNICODE])), ".pdf", engine))
    assert [mark for mark in MARKUP if re.sub(r"\s", "", text).count(mark) < 8] == []


@pytest.mark.parametrize("engine", ["typst", pytest.param("latex", marks=pytest.mark.slow)])
def test_the_same_document_gives_the_same_bytes(engine):
    pdf = render(everywhere(UNICODE), ".pdf", engine)
    assert pdf.startswith(b"%PDF") and b"CreationDate" not in pdf
    assert pdf == render(everywhere(UNICODE), ".pdf", engine)


@pytest.mark.parametrize("expr", [LONG, 1 / LONG, x * sp.log(LONG) ** 2, sp.sqrt(LONG) / a, sp.exp(LONG) / (LONG + 1)])
def test_long_formulas_break_into_lines_that_fit_and_balance(expr):
    lines = broken(Typesetter().display(expr), 20)
    items = [item.base if isinstance(item, Scripts) else item for line in lines for item in items_of(line)]
    assert len(lines) > 1 and max(map(width, lines)) <= 20
    assert sum(1 if item.opens else -1 for item in items if isinstance(item, Bracket)) == 0


@pytest.mark.parametrize("function", [sp.gamma, sp.digamma, sp.Function("g")])
def test_a_function_is_never_parted_from_its_argument(function):
    box = Typesetter().display(sp.Mul(*(function(x + k * a) for k in range(1, 9))))
    for room in range(8, 20):
        first, *others = broken(box, room)
        assert others and all(isinstance(items_of(line)[-1], Fenced) for line in (first, *others))


def test_a_matrix_of_symbolic_size_is_drawn_in_blocks():
    i, q = sp.symbols("i q", integer=True)
    v, loops = sp.IndexedBase("v")[i], (Loop(i, sp.S.One, q),)
    entries = (Entry(a, a, q), Entry(a, v, v, loops), Entry(v, v, -sp.exp(v), loops))
    matrix = Blocks((Axis(a), Axis(v, loops)), entries)
    source = render(Document(say("t"), (Equation(matrix),)), ".tex").decode().replace(" ", "")
    assert "c|c" in source and r"\hline" in source and r"\mathrm{diag}_{i}(-e^{v_{i}})" in source


@pytest.mark.slow
def test_nothing_runs_off_the_page(tmp_path):
    assert overfull_boxes(render(crowded(), ".tex"), tmp_path) == []
    write(crowded(), tmp_path / "typst.pdf")
    words = subprocess.run(["pdftotext", "-bbox", tmp_path / "typst.pdf", "-"], capture_output=True, text=True).stdout
    assert 500 < max(map(float, re.findall(r'xMax="([\d.]+)"', words))) < 530


@pytest.mark.slow
def test_a_fragment_goes_into_a_paper_with_the_preamble_that_it_names(tmp_path):
    write(everywhere("text"), tmp_path / "part.tex", fragment=True)
    packages = "\n".join(re.findall(r"% (\\usepackage.*)", (tmp_path / "part.tex").read_text()))
    body = r"\input{part}\input{part} See \eqref{eq:hsym:1}, \ref{fig:hsym:1}, \ref{tab:hsym:1} and \ref{sec:hsym:1}."
    paper = rf"\documentclass{{article}}{packages}\begin{{document}}{body}\end{{document}}".encode()
    pdflatex(paper, tmp_path)
    assert "undefined" not in pdflatex(paper, tmp_path)


def test_a_failed_run_leaves_the_earlier_file_whole(tmp_path, monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    path = tmp_path / "report.tex"
    path.write_text("earlier")
    monkeypatch.setattr("pathlib.Path.replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write(everywhere("text"), path)
    assert path.read_text() == "earlier" and list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("report.doc", {}, "ends in .pdf, .tex or .html"),
        ("report.pdf", {"engine": "word"}, "no engine 'word'"),
        ("report.pdf", {"fragment": True}, "not a PDF"),
        ("absent/report.tex", {}, "cannot be written"),
    ],
)
def test_bad_requests(tmp_path, name, options, message):
    with pytest.raises(InputError, match=message):
        write(everywhere("text"), tmp_path / name, **options)
