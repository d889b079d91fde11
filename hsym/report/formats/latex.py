"""A document as one LaTeX file for pdflatex, or as a fragment for a paper."""

from __future__ import annotations

import re
from pathlib import PurePath

from hsym.report.formats.latex_math import latex_math, latex_text
from hsym.report.formats.writer import Writer
from hsym.report.typeset.boxes import Box
from hsym.report.typeset.page import TEXT_WIDTH, Display
from hsym.report.typeset.plots import Drawing, Stroke
from hsym.report.typeset.tables import COLUMN_GAP, Columns

_PACKAGES = r"\usepackage{amsmath,amssymb,array,booktabs,graphicx,longtable}"
_SECTIONS = {1: "section", 2: "subsection", 3: "subsubsection"}
_ANCHORS = {"left": "[l]", "center": "", "right": "[r]"}


class LatexWriter(Writer):
    def whole(self) -> str:
        title, subtitle = map(self.text, (self.document.title, self.document.subtitle))
        opening = f"\\begin{{document}}\n\\hsymtitle{{{title}}}{{{subtitle}}}\n"
        preamble = f"{self.template('preamble.tex')}{_PACKAGES}\n{self.template('macros.tex')}"
        return f"{preamble}\n{opening}{self.body()}\n\\end{{document}}\n"

    def fragment(self) -> str:
        needs = f"% For \\input in a paper whose preamble has:\n% \\usepackage[T1]{{fontenc}}\n% {_PACKAGES}\n"
        return f"{needs}{self.template('macros.tex')}\\begingroup\\sloppy\n{self.body()}\\par\\endgroup\n"

    def _label(self, kind: str, name: object) -> str:
        """Named after the model's file, so that fragments on several models can share a paper."""
        source = self.document.model and self.document.model.source
        label = f"{kind}:{PurePath(source).stem if source else 'hsym'}:{name}"
        return rf"\label{{{re.sub(r'[^A-Za-z0-9.:]', '-', label)}}}"

    def escaped(self, text: str) -> str:
        return latex_text(text)

    def formula(self, box: Box) -> str:
        return rf"\({latex_math(box)}\)"

    def heading(self, text: str, level: int, number: int) -> str:
        if not self.document.numbered or level == 3:
            return f"\n\\{_SECTIONS[level]}*{{{text}}}\n"
        return f"\n\\{_SECTIONS[level]}{{{text}}}{self._label('sec', number)}\n"

    def paragraph(self, text: str, tone: str, leads: bool) -> str:
        return {"continued": f"{text}\n", "note": f"\n\\hsymnote{{{text}}}\n"}.get(tone, f"\n{text}\n")

    def items(self, items: list[str]) -> str:
        return "\\begin{itemize}\n" + "".join(f"\\item {item}\n" for item in items) + "\\end{itemize}\n"

    def display(self, display: Display, tag: str | None, number: int | None) -> str:
        lines = [f"{latex_math(left)} &{{}} {latex_math(right)}" for left, right in display.lines]
        body = "\\begin{aligned}\n" + " \\\\\n".join(lines) + "\n\\end{aligned}"
        body = latex_math(display.lines[0].right) if len(lines) == 1 and not display.lines[0].left else body
        body = f"\\hsymfit{{{body}}}"
        body = f"\\makebox[0.93\\linewidth][l]{{{body}}}" if display.flush else body
        environment = "equation" if tag or number else "equation*"
        marks = (rf"\tag{{{latex_text(tag)}}}" if tag else "") + (
            self._label("eq", tag or number) if tag or number else ""
        )
        return f"\\begin{{{environment}}}{marks}\n{body}\n\\end{{{environment}}}\n"

    def table(self, columns: Columns, caption: tuple[int, str] | None) -> str:
        def line(cells: tuple) -> str:
            return " & ".join(map(self.text, cells)) + " \\\\\n"

        kinds = "".join(rf">{{\hsymcell}}p{{{width / TEXT_WIDTH:.3f}\linewidth}}" for width in columns.widths)
        head = f"\\toprule\n{line(columns.header)}\\midrule\n"
        title = f"\\caption{{{caption[1]}}}{self._label('tab', caption[0])} \\\\\n" if caption else ""
        # longtable counts a table even when it has no caption.
        uncount = "" if caption else "\\addtocounter{table}{-1}"
        return (
            f"\n{{\\small\\setlength{{\\tabcolsep}}{{{COLUMN_GAP / TEXT_WIDTH / 2:.4f}\\linewidth}}"
            f"\\setlength{{\\LTcapwidth}}{{\\linewidth}}\\renewcommand{{\\arraystretch}}{{1.2}}\n"
            f"\\begin{{longtable}}{{@{{}}{kinds}@{{}}}}\n{title}{head}\\endfirsthead\n{head}\\endhead\n"
            f"\\bottomrule\n\\endfoot\n{''.join(map(line, columns.rows))}\\end{{longtable}}{uncount}}}\n"
        )

    def listing(self, lines: list[str]) -> str:
        typed = "".join(f"\\hsymline{{{latex_text(line).replace(' ', '~')}}}\n" for line in lines)
        return f"\n\\smallskip\n{typed}\\smallskip\n"

    def drawing(self, drawing: Drawing) -> str:
        labels = "".join(
            f"\\put({x:g},{y:g}){{\\makebox(0,0){_ANCHORS[anchor]}{{{self.text(text)}}}}}\n"
            for (x, y), text, anchor in drawing.labels
        )
        strokes = "\n".join(map(_stroke, drawing.strokes))
        size = f"({drawing.width:g},{drawing.height:g})"
        return f"\\begin{{picture}}{size}\n\\put(0,0){{\\pdfliteral{{q 1 j\n{strokes} Q}}}}\n{labels}\\end{{picture}}"

    def figure(self, rows: list[list[str]], number: int, caption: str) -> str:
        panels = "\\par\n".join("\\hsymshrink{\\linewidth}{" + "%\n".join(row) + "}" for row in rows)
        return (
            f"\n\\begin{{figure}}\n\\centering\\footnotesize\\setlength{{\\unitlength}}{{1bp}}\n{panels}\n"
            f"\\caption{{{caption}}}{self._label('fig', number)}\n\\end{{figure}}\n"
        )


def _stroke(stroke: Stroke) -> str:
    """In PDF's own operators, since the packages that draw curves are not in every TeX installation."""
    (colour, width, dashes), (start, *rest) = stroke.pen, (f"{x:g} {y:g}" for x, y in stroke.points)
    pen = f"{' '.join(f'{part / 255:.2g}' for part in colour)} RG {width:g} w [{' '.join(map(str, dashes))}] 0 d"
    return f"{pen} {start} m {' '.join(f'{point} l' for point in rest)} S"
