"""Running pdflatex and reading what it made."""

import re
import subprocess


def pdflatex(source, folder):
    """The log of a run that must succeed."""
    (folder / "paper.tex").write_bytes(source)
    command = ["pdflatex", "-no-shell-escape", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    run = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace", timeout=120)
    assert run.returncode == 0, run.stdout[-1500:]
    return run.stdout


def overfull_boxes(source, folder):
    found = re.findall(r"Overfull \\.box \(([\d.]+)pt(.*)", pdflatex(source, folder))
    return [box for box in found if float(box[0]) > 5]


def pdf_text(pdf):
    return subprocess.run(["pdftotext", "-raw", "-", "-"], input=pdf, capture_output=True, check=True).stdout.decode()
