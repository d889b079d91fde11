"""Each derived equation against a transcription of the printed one, with the misprints mended."""

import re
import runpy
from pathlib import Path

import pytest
import sympy as sp

from hsym.language.reader import read_expression
from hsym.report.write import render
from tests.report.typesetting import overfull_boxes

ROOT = Path(__file__).parents[2]


def matrix(*rows):
    return r"\begin{array} " + r" \\ ".join(" & ".join(row) for row in rows) + r" \end{array}"


def column(*entries):
    return f"({matrix(*([entry] for entry in entries))})"


def symmetric(first, cross, last):
    return f"({matrix([first, cross], [cross, last])})"


HESSIAN = symmetric(r"\frac{n+1}{λ^2} - 2\frac{nȳ + e^v}{λ^3}", r"\frac{e^v}{λ^2}", r"-\frac{e^v}{λ}")
INFORMATION = symmetric(r"\frac{n+1}{λ^2}", r"-\frac{1}{λ}", "1")
PIVOTAL = r"(1 + \frac{r}{n})^{-(n+1)}, r \geq 0"
POSTERIOR = r"\frac{n-1}{n} (1 + \frac{r}{n})^{-n}, r \geq 0"
DH = r"\frac{\partial h}{\partial %s}"

# As printed: the symbols, and the order and grouping of the terms.
PRINTED = {
    "7.1": r"h(λ, u; y) = -(n+1) \log λ - \frac{nȳ + u}{λ}",
    "7.2": rf"S(\phi; y) \equiv {column(DH % 'λ', DH % 'u')} = "
    + column(r"-\frac{n+1}{λ} + \frac{nȳ + u}{λ^2}", r"-\frac{1}{λ}")
    + f" = {column('0', '0')}",
    "7.3": r"h(λ, v; y) = -(n+1) \log λ - \frac{nȳ + e^v}{λ} + v",
    "7.4": matrix(
        [DH % "λ" + r" = -\frac{n+1}{λ} + \frac{nȳ + e^v}{λ^2} = 0"], [DH % "v" + r" = -\frac{e^v}{λ} + 1 = 0"]
    ),
    "7.5": f"I_h(λ) = E_λ [-{HESSIAN}] = {INFORMATION}",
    "7.6": r"I_h^{obs} \equiv " + f"-{HESSIAN} = {INFORMATION}".replace("λ", r"\hat λ").replace("e^v", r"e^{\hat v}"),
    "7.7": "I_h^{-1}(λ) = "
    + symmetric(r"\frac{λ^2}{n}", r"\frac{λ}{n}", r"1 + \frac{1}{n}")
    + r" \equiv "
    + symmetric(r"\tau_λ^2", r"\tau_{λ,v}", r"\tau_v^2"),
    "7.8": r"\log ȳ - \log λ \approx \frac{ȳ - λ}{λ} \equiv z_n",
    "7.9": r"Cov_λ(\hat λ, \hat v - v) = Cov_λ(ȳ, \log ȳ) = Cov_λ(ȳ, z_n) = \frac{λ}{n}",
    "7.10": r"V_λ(\hat v - v) = V_λ(\log ȳ) + V_λ(\log y_{n+1}) \approx \frac{1}{n} + V_λ(\log y_{n+1})",
    "7.11": r"V_λ(\log y_{n+1}) = \frac{\pi^2}{6} = 1.6449\ldots",
    "7.12": column(r"\hat λ - λ", r"\hat v - v")
    + r" \equiv "
    + column("ȳ - λ", r"\log ȳ - \log y_{n+1}")
    + " = "
    + column("ȳ - λ", r"\frac{ȳ - y_{n+1}}{λ}")
    + f" + {column('0', 'R_{v,n}')}",
    "7.13": r"R_{v,n} = [\log(\frac{ȳ}{λ}) - \frac{ȳ - λ}{λ}] - [\log(\frac{y_{n+1}}{λ}) - \frac{y_{n+1} - λ}{λ}]",
    "7.14": f"f(r) = {PIVOTAL}",
    "7.15": rf"f^B(r \mid y) = {POSTERIOR}",
    "7.16": r"λ(v) = \frac{nȳ + e^v}{n+1}",
    "7.17": r"h_λ(v; y) = -(n+1) \log λ(v) + v",
    "7.18": r"\tilde h_λ(v; y) = -(n+1) \log λ(v) + v - \frac{1}{2} \log D(h, λ(v)) = -n \log λ(v) + v",
    "7.19": r"f^H(v \mid y) \propto e^{\tilde h_λ(v; y)} = e^v λ^{-n}(v) \propto e^v (U_n + e^v)^{-n}",
    "7.20": rf"f^H(r \mid y) = {POSTERIOR}",
    "7.21": rf"f^H(r \mid y) = {PIVOTAL}",
    "7.22": r"HDP = [0, c(\alpha, n) ȳ], where c(\alpha, n) = n(\alpha^{-1/n} - 1) \to -\log \alpha",
}

# As mathematics: the value of each member in turn, with a matrix by its rows. None stands for "up to a constant".
SCORE = "-(n+1)/lambda + (n*ybar + u)/lambda^2"
BEST, PARETO, LOMAX = "((n*ybar + u)/(n+1))", "(1 + r/n)^(-(n+1))", "(n-1)/n*(1 + r/n)^(-n)"
C, ERRORS = "n*(alpha^(-1/n) - 1)", ["ybar - lambda", "log(ybar) - log(u)"]
MEANINGS = {
    "7.1": ["-(n+1)*log(lambda) - (n*ybar + u)/lambda"] * 2,
    "7.2": [SCORE, "-1/lambda"] * 3,
    "7.3": ["-(n+1)*log(lambda) - (n*ybar + exp(v))/lambda + v"] * 2,
    "7.4": [SCORE, SCORE, "1 - u/lambda", "1 - u/lambda"],
    "7.5": ["(n+1)/lambda^2", "-1/lambda", "-1/lambda", "1"] * 3,
    "7.6": ["(n+1)/ybar^2", "-1/ybar", "-1/ybar", "1"] * 3,
    "7.7": ["lambda^2/n", "lambda/n", "lambda/n", "1 + 1/n"] * 3,
    "7.8": ["log(ybar) - log(lambda)", *["(ybar - lambda)/lambda"] * 2],
    "7.9": ["lambda/n"] * 4,
    "7.10": [*["polygamma(1, n) + pi^2/6"] * 2, "1/n + pi^2/6"],
    "7.11": ["pi^2/6"] * 3,
    "7.12": ERRORS * 3,
    "7.13": ["(log(ybar/lambda) - (ybar - lambda)/lambda) - (log(u/lambda) - (u - lambda)/lambda)"] * 2,
    "7.14": [PARETO] * 2,
    "7.15": [LOMAX] * 2,
    "7.16": [BEST] * 2,
    "7.17": [None, f"-(n+1)*log{BEST} + v"],
    "7.18": [None, f"-(n+1)*log{BEST} + v - log((n+1)/{BEST}^2)/2", f"-n*log{BEST} + v"],
    "7.19": [None, *[f"exp(v)*{BEST}^(-n)"] * 2, "exp(v)*(n*ybar + exp(v))^(-n)"],
    "7.20": [LOMAX] * 2,
    "7.21": [PARETO] * 2,
    "7.22": ["0", f"{C}*ybar", "0", f"{C}*ybar", C, C, "-log(alpha)"],
}
POINT = {"lambda": 1.7, "n": 4, "ybar": 2.3, "u": 0.9, "v": sp.log(0.9), "r": 0.6, "alpha": 0.15}


@pytest.fixture(scope="module")
def supplement():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT / "derivations")
        script = runpy.run_path(str(ROOT / "derivations" / "meng2009.py"))
        sheet = script["worked"]()
    return {entry.equation.tag: entry for entry in sheet.entries}, render(script["document"](sheet), ".tex").decode()


def bare(latex):
    """Without what is free: spacing, the sizes of brackets, upright type and closing punctuation."""
    latex = latex.replace("λ", r"\lambda").replace("ȳ", r"\bar y_n")
    latex = re.sub(r"(?<=\\begin\{array\})\{@\{\}\w+@\{\}\}|(?<=\\\\)\[\S+\]", "", latex)
    latex = re.sub(r"\\(left|right|displaystyle|quad|mathrm|operatorname|text)\b|\\,|[{}\s]", "", latex)
    return re.sub(r"[.,](?=(\\endarray)?$)", "", latex)


def value(expr):
    return float(expr.xreplace({x: POINT[x.name] for x in expr.free_symbols}))


@pytest.mark.parametrize("tag", [f"7.{k}" for k in range(1, 23)])
def test_equation(supplement, tag):
    entries, source = supplement
    (shown,) = re.findall(rf"\\tag\{{{re.escape(tag)}\}}.*\n\\hsymfit(.*)\n\\end\{{equation\}}", source)
    assert bare(shown) == bare(PRINTED[tag])
    members = [x for member in entries[tag].meanings for x in (member if member.is_Matrix else [member])]
    for derived, printed in zip(members, MEANINGS[tag], strict=True):
        assert printed is None or value(derived) == pytest.approx(value(read_expression(printed)), rel=1e-12)
    assert entries[tag].checks and all(check.agrees for check in entries[tag].checks)


@pytest.mark.parametrize(
    "printed",
    [
        r"f_\theta(v) = \theta e^{v - \theta e^v}",
        r"S_\theta(v) = 1 - \theta e^v",
        r"E_\theta[S_\theta(u)] = -\theta",
        r"\hat \theta = y",
        r"\hat u = 1/y",
        symmetric(r"\frac{n+1}{λ^2}", r"-\frac{1}{λ^2}", "0"),
        r"R_\infty = \xi - 1 - \log \xi",
        r"Z_\infty = 1 - \xi",
        r"\gamma = 0.5772",
        r"f(z) = e^{z-1}",
        r"\psi^\prime(n) + \pi^2/6",
        r"\sqrt{2 \pi e} = 4.1327",
        r"f(a_1) = f(b_1)",
        r"r = n(1/\tilde B - 1)",
        r"D(h, \eta) = n + 1",
    ],
)
def test_results_in_the_text(supplement, printed):
    assert bare(printed) in bare(supplement[1])


@pytest.mark.slow
def test_it_compiles(supplement, tmp_path):
    assert overfull_boxes(supplement[1].encode(), tmp_path) == []
