import numpy as np
import pytest
from scipy.stats import chi2

import driftfit
from driftfit import examples
from driftfit.errors import InputError


@pytest.fixture(scope="module")
def data(noiseless):
    """So few SNPs that p-values are moderate."""
    return noiseless(examples.TRUTH, {"North": 5, "South": 5}, 0.01)


@pytest.fixture(scope="module")
def fits(data):
    names = ["isolation", "migration+symmetric", "migration", "isolation+growth", "admixture"]
    names += ["secondary-contact+symmetric", "isolation+size-change"]
    return {name: driftfit.fit(name, data, starts=2, intervals="none") for name in names}


def test_nested_pairs_are_found_with_their_boundaries(fits):
    tests = driftfit.compare(fits).tests
    found = {(t.null, t.alternative): (t.degrees_of_freedom, t.on_boundary) for t in tests if t.p}
    assert found == {
        ("isolation", "migration+symmetric"): (1, 1),
        ("isolation", "migration"): (2, 2),
        ("isolation", "isolation+growth"): (2, 0),
        ("migration+symmetric", "migration"): (1, 0),
        ("migration+symmetric", "secondary-contact+symmetric"): (1, 1),
    }
    assert {(t.alternative, t.problem) for t in tests if t.p is None} == {
        ("admixture", "the null leaves T_North_to_South undefined"),
        ("secondary-contact+symmetric", "the null leaves T_m_North_South_start undefined"),
    }


def test_unlinked_sites_give_the_textbook_values(fits):
    comparison = driftfit.compare({name: fits[name] for name in list(fits)[:3]})
    for model in comparison.models:
        assert model.claic == pytest.approx(2 * model.parameters - 2 * model.loglik)
    one_sided, both, two_sided = comparison.tests
    assert one_sided.p == pytest.approx(chi2.sf(one_sided.ratio, 1) / 2)
    assert two_sided.p == pytest.approx(chi2.sf(two_sided.ratio, 1))
    assert chi2.sf(both.ratio, 1) / 2 < both.p < chi2.sf(both.ratio, [1, 2]).mean()
    assert "assumes unlinked sites" in str(comparison)


def test_the_choice_of_scale_and_of_how_to_fix_a_rate_does_not_matter(fits, data):
    model = driftfit.ready_made("migration+symmetric", data).with_initial({"N_ancestral": 5000})
    null = driftfit.fit(model, data, fixed={"m_North_South": 0}, starts=1)
    tests = [
        driftfit.compare({"null": fit, "full": fits["migration+symmetric"]}).tests[0]
        for fit in (null, fits["isolation"])
    ]
    assert tests[0].p == pytest.approx(tests[1].p, rel=1e-2)


def test_copying_every_site_does_not_change_the_adjusted_ratio(example_fit, split_fit):
    data = example_fit.likelihood.data
    copied = data.replace(counts=4 * data.counts, blocks=4 * data.blocks)
    again = {
        name: driftfit.fit(name, copied, 4 * examples.MUTATION_RATE, starts=1)
        for name in ("isolation", "migration")
    }
    first, second = driftfit.compare({"a": split_fit, "b": example_fit}), driftfit.compare(again)
    ratios = [[c.tests[0].ratio, c.tests[0].adjusted] for c in (first, second)]
    assert np.divide(ratios[1], ratios[0]) == pytest.approx([4, 1], rel=1e-2)
    assert [model.name for model in first.models] == ["b", "a"]


def test_fits_of_different_data_are_refused(fits, split_fit):
    with pytest.raises(InputError, match="differ in their data"):
        driftfit.compare({"a": fits["isolation"], "b": split_fit})
