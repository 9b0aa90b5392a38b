from itertools import combinations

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
        ("isolation+size-change", "the null leaves T_North_1 undefined"),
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


def quick(model, data, *rate, **options):
    return driftfit.fit(model, data, *rate, starts=1, intervals="none", **options)


def test_other_counts_masks_and_folding_are_refused(fits, data):
    for other in (data.replace(counts=data.counts[::-1]), data.mask("singletons"), data.fold()):
        with pytest.raises(InputError, match="differ in their data: "):
            driftfit.compare({"a": fits["isolation"], "b": quick("isolation", other)})


@pytest.mark.parametrize("prepare", [lambda d: d, lambda d: d.fold().mask("singletons")])
def test_the_order_of_the_axes_does_not_matter(prepare):
    data = driftfit.read_sfs(examples.DATA)
    orders = {"North": 5, "South": 4}, {"South": 4, "North": 5}
    straight, turned = (prepare(data.project(sizes)) for sizes in orders)
    null = quick("isolation", straight, inbreeding={"North": 0.1})
    first, second = (
        driftfit.compare({"a": null, "b": quick("migration", d, inbreeding={"North": 0.1})}).tests
        for d in (straight, turned)
    )
    assert second[0].adjusted == pytest.approx(first[0].adjusted, rel=1e-2)


def test_renamed_samples_and_a_mutation_rate_change_no_score(split_fit):
    data = split_fit.likelihood.data.subset(["South", "North"]).rename({"South": "A", "North": "B"})
    comparison = driftfit.compare({"rate": split_fit, "theta": quick("isolation", data)})
    first, second = comparison.models
    assert first.parameters == second.parameters == 4
    assert first.effective_parameters == pytest.approx(second.effective_parameters, rel=1e-2)
    assert first.loglik == pytest.approx(second.loglik, abs=0.01)


def test_ancestors_need_not_have_the_same_names():
    cells = np.argwhere(np.ones((3, 3, 3)))
    data = driftfit.Spectrum(list("ABC"), [2, 2, 2], cells, 100 / (1 + cells.sum(axis=1)))
    fits = {
        "tree": quick("isolation", data, max_iterations=0),
        "growth": quick("isolation+growth", data.subset(list("ACB")), max_iterations=0),
        "other": quick("isolation+growth", data.subset(list("BAC")), max_iterations=0),
    }
    assert [(t.null, t.alternative) for t in driftfit.compare(fits).tests] == [("tree", "growth")]


def one_deme(data, ends, fixed=(), last=None, rate=1e-8):
    """Epochs that end at these times, and then one more."""
    epochs = [{"start_size": 1e4, "end_time": end} for end in [*ends, 0]]
    epochs[-1] |= last or {}
    model = {"time_units": "generations", "demes": [{"name": "North", "epochs": epochs}]}
    return quick(model, data.subset(["North"]), rate, fixed=fixed)


def test_size_changes_and_epochs_that_vanish(data):
    def nested(small, large):
        tests = driftfit.compare({"small": small, "large": large}).tests
        return [(t.degrees_of_freedom, t.on_boundary, t.problem) for t in tests]

    constant, two = one_deme(data, []), one_deme(data, [900])
    assert nested(constant, two) == [(2, 0, "the null leaves T_North_1 undefined")]
    assert nested(two, one_deme(data, [5000, 900]))
    dated = one_deme(data, [900], ["T_North_1"])
    assert nested(constant, dated) == [(1, 0, "")]
    unscaled = one_deme(data, [], rate=None), one_deme(data, [900], ["T_North_1"], rate=None)
    assert nested(*unscaled) == [(2, 0, "the null leaves N_North_0 undefined")]
    both = ["T_North_1", "T_North_2"]
    assert nested(dated, one_deme(data, [5000, 900], both)) == [(1, 0, "")]
    assert nested(dated, one_deme(data, [900, 100], both)) == [(1, 0, "")]
    assert not nested(dated, one_deme(data, [5000, 100], both))
    assert nested(constant, one_deme(data, [900], {"N_North_1": 3e4})) == [(1, 1, "")]
    growth = {"end_size": 2e4}
    assert nested(one_deme(data, [900], last=growth), one_deme(data, [5000, 900], last=growth))
    assert not nested(one_deme(data, [900], last=growth), one_deme(data, [5000, 900, 100]))


def test_a_flat_parameter_is_paid_for():
    data = driftfit.read_sfs(examples.DATA).project({"North": 3})  # two cells, and so two numbers
    for own in (data, data.replace(blocks=None)):
        fits = {"two": one_deme(own, [900]), "three": one_deme(own, [5000, 900])}
        two, three = driftfit.compare(fits).models
        assert (two.parameters, three.parameters) == (3, 5)
        assert three.effective_parameters == pytest.approx(two.effective_parameters * 5 / 3, 0.01)


def test_size_histories_of_the_stairway_example(test_data):
    data = driftfit.read_sfs(test_data / "search/size_history/stairway_example.fs")
    names = ["isolation", "isolation+size-change", "isolation+size-change+ancestral-change"]
    fits = {name: driftfit.fit(name, data, intervals="none") for name in names}
    comparison = driftfit.compare(fits)
    assert {(t.null, t.alternative) for t in comparison.tests} == {*combinations(names, 2)}
    claic = {model.name: model.claic for model in comparison.models}
    assert claic[names[2]] == pytest.approx(138.3, abs=0.05)


def test_trees_of_the_scrub_jays(test_data):
    data = driftfit.read_sfs(test_data / "search/scrub_jays/data.npz")
    fits = {order: quick("isolation", data.subset(order.split())) for order in ("c iw s", "s c iw")}
    best, other = driftfit.compare(fits).models
    assert best.name == "s c iw"
    assert best.loglik - other.loglik == pytest.approx(38, abs=1)
    assert best.loglik < 0
