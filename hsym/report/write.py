"""A document to a .tex, .pdf or .html file. The same document always gives the same bytes."""

from __future__ import annotations

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from hsym.errors import InputError, InternalError
from hsym.report.document import Document
from hsym.report.files import replace_file
from hsym.report.formats.html import HtmlWriter
from hsym.report.formats.latex import LatexWriter
from hsym.report.formats.typst import TypstWriter

SUFFIXES = (".pdf", ".tex", ".html")
ENGINES = ("typst", "latex")


def require_format(suffix: str, engine: str = "typst", fragment: bool = False) -> None:
    """Refuses what `render` would refuse, so that a caller can do so before the work of a report."""
    if suffix.lower() not in SUFFIXES:
        raise InputError(f"a report's file name ends in {', '.join(SUFFIXES[:-1])} or {SUFFIXES[-1]}, not {suffix!r}")
    if engine not in ENGINES:
        raise InputError(f"there is no engine {engine!r}\nUse {' or '.join(ENGINES)}.")
    if fragment and suffix.lower() == ".pdf":
        raise InputError("a fragment is a .tex or .html file, not a PDF")


def render(document: Document, suffix: str, engine: str = "typst", fragment: bool = False) -> bytes:
    require_format(suffix, engine, fragment)
    if suffix.lower() == ".pdf":
        return _typst_pdf(document) if engine == "typst" else _latex_pdf(document)
    writer = LatexWriter(document) if suffix.lower() == ".tex" else HtmlWriter(document)
    return (writer.fragment() if fragment else writer.whole()).encode()


def write(document: Document, path: str | os.PathLike[str], engine: str = "typst", fragment: bool = False) -> None:
    replace_file(path, render(document, Path(path).suffix, engine, fragment))


def html_fragment(document: Document) -> str:
    """For a notebook."""
    return HtmlWriter(document).fragment()


def _typst_pdf(document: Document) -> bytes:
    command = [sys.executable, "-P", str(Path(__file__).with_name("typst_compiler.py"))]
    run = subprocess.run(command, input=TypstWriter(document).whole().encode(), capture_output=True, check=False)
    if run.returncode:
        raise InternalError(f"Typst exited with code {run.returncode}: {run.stderr.decode(errors='replace')[-160:]}")
    return run.stdout


def _latex_pdf(document: Document) -> bytes:
    command = ["pdflatex", "-no-shell-escape", "-interaction=nonstopmode", "-halt-on-error", "report.tex"]
    with TemporaryDirectory() as folder:
        Path(folder, "report.tex").write_bytes(render(document, ".tex"))
        try:
            run = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, check=False)
        except FileNotFoundError:
            raise InputError("pdflatex is not installed\nLeave the engine out: the default needs no TeX.") from None
        if run.returncode:
            log = run.stdout.decode(errors="replace")
            raise InputError(f"pdflatex stopped: {log[log.find('!') :][:400]}")
        return Path(folder, "report.pdf").read_bytes()
