import pickle
import time

import pytest
import sympy as sp

import hsym
from hsym.api.workers import Unfinished, run_all

GAMMA = "latent u ~ Gamma(shape=k, rate=1)"


def test_every_public_name_exists():
    assert all(callable(getattr(hsym, name)) for name in hsym.__all__)


def test_results_hold_sympy_expressions():
    model = hsym.parse(GAMMA)
    (k,) = model.parameters
    assert hsym.check(model).identities[1].holds_when == (k > 2)
    assert hsym.check(model.rescale("v = sqrt(u)")).identities[0].holds_when == (k > sp.S.Half)


@pytest.mark.parametrize("at", ["k=3/2", {"k": 1.5}, {"k": sp.Rational(3, 2)}, ["k = 1.5"]])
def test_values_are_given_as_text_or_as_a_mapping(at):
    assert [identity.verdict for identity in hsym.check(GAMMA, at=at).identities] == ["holds", "fails"]


@pytest.mark.parametrize("verb", [hsym.check, hsym.bartlize, hsym.derive, hsym.predict])
def test_answers_print_typeset_and_cross_to_another_process(verb):
    answer = verb(hsym.example("exponential_future"))
    assert "Symbol" not in repr(answer)
    assert "<math" in answer._repr_html_()
    assert pickle.loads(pickle.dumps(answer)).to_dict() == answer.to_dict()


def test_many_models_come_back_in_order_with_their_errors():
    first, refused, last = hsym.each(hsym.check, [GAMMA, "latent u ~ Gamma(2, 3)", hsym.example("bayarri")], order=1)
    assert (first.identities[0].verdict, last.identities[0].verdict) == ("conditional", "holds")
    assert isinstance(refused, hsym.ModelError)


def test_work_goes_on_after_one_item_passes_its_time_limit():
    results = list(run_all(time.sleep, [0, 600, 0], time_limit=1, jobs=1))
    assert [isinstance(result, Unfinished) for result in results] == [False, True, False]
