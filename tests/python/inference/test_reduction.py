import pytest

import driftfit
from driftfit import examples
from driftfit.errors import LimitError
from driftfit.inference.reduction import within_budget

MEMORY = 60_000  # bytes


@pytest.fixture(scope="module")
def data():
    return driftfit.read_sfs(examples.DATA)


def fit(data, **options):
    return driftfit.fit(examples.MODEL, data, examples.MUTATION_RATE, starts=1, **options)


def test_a_model_past_the_budget_is_fitted_to_a_projection_and_says_so(data):
    found = fit(data, memory=MEMORY, intervals="none")
    sizes = found.likelihood.data.sizes
    assert sizes < data.sizes
    assert f"projected to North={sizes[0]},South={sizes[1]}" in str(found)
    assert found.params == pytest.approx(fit(data.project(sizes)).params, rel=0.01)


def test_bootstraps_are_projected_too(data):
    whole = data.replace(blocks=None)
    replicates = [whole.replace(counts=whole.counts**power) for power in (0.99, 1, 1.01)]
    found = fit(whole, memory=MEMORY, bootstraps=replicates, intervals="none")
    assert {each.sizes for each in found.bootstraps} == {found.likelihood.data.sizes}


def test_models_that_are_compared_share_one_projection(data):
    models = [driftfit.ready_made(name, data) for name in ("isolation", "migration")]
    first, second = within_budget(models, data, memory=MEMORY)
    assert first.data.sizes == second.data.sizes < data.sizes
    assert within_budget(models, data)[1].data is data


def test_it_is_refused_if_no_projection_will_do(data):
    with pytest.raises(LimitError, match=r"memory budget.*No "):
        fit(data, memory=100)
