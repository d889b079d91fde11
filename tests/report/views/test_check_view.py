import pytest

from hsym.language.assignments import read_assignments
from hsym.language.prose import say
from hsym.language.reader import parse
from hsym.report.document import Document
from hsym.report.terminal import to_terminal
from hsym.report.views import bartlize as bartlize_view
from hsym.report.views import check as check_view
from hsym.theory.bartlize import bartlize
from hsym.theory.check import check

GAMMA = "latent u ~ Gamma(shape=k, rate=1)"


def shown(view, answer):
    return to_terminal(Document(say(), tuple(view.blocks(answer)), answer.model), width=300)


@pytest.mark.parametrize(
    ("text", "at", "phrases"),
    [
        (GAMMA, None, ["holds when k > 1", "holds when k > 2", "v = log(u)", "u → 0+", "families need: k > 0"]),
        (GAMMA, "k=1", ["At k = 1", "E[S] = -1"]),
        ("latent u ~ Exponential(rate=theta)", None, ["E[S] = -theta", "A = 0", "B_theta = -1", "C = theta^2"]),
        # B is the change in ∂f/∂a = f·(log u + a constant) from 0 to 1.
        ("latent u ~ Beta(a=a, b=b)", None, ["B_a = oo when a == 1 and b == 1", "needs a, b fixed"]),
        ("latent u ~ Beta(a=a, b=b)", "a=1,b=1", ["second identity holds.", "B_b = -oo"]),
        ("latent u ~ Laplace(location=0, scale=1)", None, ["C = 1"]),
        # The flux of x through the line x = y is the integral of 2·phi(x)².
        ("latent (x, y) ~ density(exp(-(x^2 + y^2)/2)/pi) on x < y", None, ["E[S_x] = 1/sqrt(pi)"]),
        ("latent u ~ Logistic(location=0, scale=s); observed y ~ Poisson(mean=exp(u))", None, ["assumes s < 1"]),
        ("latent u ~ Poisson(mean=m)", None, ["outside Theorem 1", "u is discrete"]),
    ],
)
def test_the_terminal_gives_findings_and_evidence(text, at, phrases):
    model = parse(text)
    output = shown(check_view, check(model, 2, read_assignments(model, at)))
    assert [phrase for phrase in phrases if phrase not in output] == []


def test_what_the_bounds_say_is_not_called_assumed():
    assert check_view.record(check(parse(f"parameter k > 1; {GAMMA}")))["assumed"] == []


def test_the_record_has_the_documented_fields():
    record = check_view.record(check(parse("latent u ~ Beta(a=a, b=1); observed y ~ Poisson(mean=u)")))
    assert [(each["order"], each["verdict"], each["holds_when"]) for each in record["identities"]] == [
        (1, "conditional", "a == 1"),
        (2, "conditional", "a == 1"),
    ]
    assert record["identities"][1]["assumes"] == "a > 1"


def test_the_ranking_is_a_table_and_a_record():
    answer = bartlize(parse("latent u ~ Exponential(rate=r)"))
    rows = [" ".join(line.split()) for line in shown(bartlize_view, answer).splitlines()]
    assert rows.index("v = log(u) holds yes") < rows.index("v = u fails –")
    record = bartlize_view.record(answer)
    assert record["scales"][0].items() >= {"scale": "v = log(u)", "canonical": True, "pivotal": None}.items()
    assert record["families"] == [{"scale": "v = u^p", "holds_when": "p != 0 and p < 1/2"}]
