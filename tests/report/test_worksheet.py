import pytest
import sympy as sp

from hsym.errors import Unable
from hsym.model.notation import applied, enclosed, variance
from hsym.report.formula import to_plain
from hsym.report.worksheet import FailedCheck, Worksheet
from tests.support import example

MODEL = example("exponential_future")
lam, n, u, v = (MODEL.symbols[name] for name in ("lambda", "n", "u", "v"))


@pytest.mark.parametrize(
    ("left", "relation", "right", "wrong", "variable"),
    [
        (sp.exp(v) / lam, "=", u / lam, -u / lam, None),
        (sp.log(n * u), "up to a constant", v, 2 * v, v),
        (n * u / lam, "∝", sp.exp(v), u + 1, v),
        (sp.log(1 + 1 / n), "≈", 1 / n, 2 / n, n),
        ((1 + u / n) ** n, "→", sp.exp(u), sp.exp(-u), n),
    ],
)
def test_each_link_is_checked_as_what_it_is(left, relation, right, wrong, variable):
    sheet = Worksheet(MODEL)
    sheet.equation("1", left, (relation, right), variable=variable)
    with pytest.raises(FailedCheck, match="not borne out"):
        sheet.equation("2", left, (relation, wrong), variable=variable)
    assert [block.tag for block in sheet.blocks] == ["1"]


def test_a_result_that_is_typed_in_is_refused():
    sheet = Worksheet(MODEL)
    with pytest.raises(FailedCheck, match="no meaning"):
        sheet.equation("1", variance(u), ("=", lam**2))
    with pytest.raises(FailedCheck, match="nothing bears out"):
        sheet.equation("1", sheet.name(applied("g", u), lam), ("=", lam))


def test_regrouping_finds_the_signs_and_refuses_groups_that_do_not_add_up():
    sheet, groups = Worksheet(MODEL), (enclosed(sp.log(u / lam)), enclosed(u - lam))
    assert (
        to_plain(sheet.regrouped(sp.log(u) - sp.log(lam) - u + lam, *groups), MODEL) == "(log(u/lambda)) - (u - lambda)"
    )
    with pytest.raises(Unable):
        sheet.regrouped(sp.log(u) - u + lam, *groups)
