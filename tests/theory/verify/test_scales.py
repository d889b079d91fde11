from dataclasses import replace

import pytest
import sympy as sp

from hsym.language.reader import parse
from hsym.report.views import verify as view
from hsym.theory.bartlize import bartlize
from hsym.theory.verify import verify
from tests.support import example

TEXTS = ["latent u ~ Beta(a=a, b=b)", "latent u ~ kernel((1 + abs(u))^(-a)) on (-oo, oo)"]


@pytest.mark.parametrize("model", [example("bayarri"), example("pumps"), *map(parse, TEXTS)])
def test_every_scale_and_family_is_confirmed(model):
    answer = bartlize(model)
    claims = [each for each in (*answer.scales, *answer.families) if each.holds_when is not None]
    canonical_count = sum(each.canonical_for is not None for each in answer.scales) if answer.model.parameters else 0
    assert [check.agrees for check in verify(answer)] == [True] * (len(claims) + canonical_count)


def test_a_family_that_claims_too_much_is_caught_and_reported():
    answer = bartlize(parse("latent u ~ Exponential(rate=1)"))
    (family,) = answer.families
    (p,) = family.holds_when.free_symbols
    checks = verify(replace(answer, scales=answer.scales[:1], families=(replace(family, holds_when=sp.Lt(p, 1)),)))
    assert [check["agrees"] for check in view.record(checks)["checks"]] == [True, False]
    assert (view.record(checks)["verified"], view.record(checks[:1])["verified"]) == (False, True)
    assert view.blocks(checks)[0].tone == "bad"
