"""The examples in the README and the docs."""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import hsym

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
LENIENT = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


def pages_with(language):
    return pytest.mark.parametrize("page", [page for page in PAGES if examples(page, language)], ids=lambda p: p.name)


@pages_with("hsym")
def test_models_are_accepted(page):
    assert all(hsym.parse(text).laws for text in examples(page, "hsym"))


@pytest.mark.slow
@pages_with("python")
def test_python_examples(page, folder):
    test = doctest.DocTestParser().get_doctest("\n".join(examples(page, "python")), {}, page.name, str(page), 0)
    failed, attempted = doctest.DocTestRunner(optionflags=LENIENT).run(test)
    assert attempted
    assert not failed


@pytest.mark.slow
@pages_with("console")
def test_commands_print_what_is_shown(page, folder):
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "COLUMNS": "100",
    }
    if models := examples(page, "hsym"):
        (folder / "model.hsym").write_text(models[0], encoding="utf-8")
    for block in examples(page, "console"):
        for command, shown in re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE):
            done = subprocess.run(f"({command}) 2>&1", shell=True, env=environment, capture_output=True, text=True)
            assert done.returncode == 0 or shown, done.stdout
            assert doctest.OutputChecker().check_output(shown or "...", done.stdout, LENIENT), done.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([\w./-]+)(?:#[\w-]*)?\)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.slow
def test_the_notebook_runs_and_typesets(folder):
    import nbclient
    import nbformat

    notebook = nbformat.read(ROOT / "docs" / "tour.ipynb", as_version=4)
    nbclient.NotebookClient(notebook, timeout=120).execute()
    shown = [output["data"] for cell in notebook.cells for output in cell.get("outputs", []) if "data" in output]
    assert len(shown) >= 5
    assert all("<math" in data.get("text/html", "") or "text/latex" in data for data in shown)
