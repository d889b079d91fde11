"""A slice of the generated models: no disagreement, no internal error, and at least 90% of the claims checked."""

import pytest

from tests.generated.runner import run_case
from tests.generated.summary import list_failures


@pytest.mark.parametrize(
    "seeds", [pytest.param(range(15), id="0-14"), pytest.param(range(15, 115), id="15-114", marks=pytest.mark.slow)]
)
def test_generated_models_agree_with_reference(seeds):
    assert list_failures([run_case(seed) for seed in seeds]) == []


@pytest.mark.slow
@pytest.mark.parametrize("seed", [155, 174, 291, 306, 550, 608, 658, 880, 1372])
def test_seeds_that_exposed_faults_agree_with_reference(seed):
    assert list_failures([run_case(seed)]) == []
