"""The likelihood of imperfect genotypes, against an enumeration of every individual's calls."""

import functools
import itertools
import math
from dataclasses import dataclass, replace

import numpy as np
import pytest
from scipy.stats import hypergeom, poisson

import driftfit
from driftfit.data.genotyping import AxisCalls, Genotyping, as_chances
from driftfit.errors import InputError, ModelError

RATE, LENGTH = 1e-8, 1e7


def graph(scale=1.0, **epoch):
    def deme(name, size, **fields):
        return {"name": name, "epochs": [{"start_size": size * scale, **epoch, **fields}]}

    children = [deme(*own) | {"ancestors": ["root"]} for own in (("A", 15_000), ("B", 4000))]
    return {
        "time_units": "generations",
        "demes": [deme("root", 10_000, end_time=3000), *children],
        "migrations": [{"demes": ["A", "B"], "rate": 1e-4}],
    }


def dropout(lost, weak=0.0):
    """Heterozygotes lose an allele, and some of the carriers are in doubt."""
    calls = np.array([[1, 0, 0], [lost / 2, 1 - lost, lost / 2], [0, 0, 1]])
    return calls, calls * [1, weak, weak / 2]


def strays(share):
    """Homozygotes are called heterozygous, and no heterozygote is beyond doubt."""
    calls = np.array([[1 - share, share, 0], [0.1, 0.8, 0.1], [0, share, 1 - share]])
    return calls, calls * [1, 1, 0.3]


@dataclass(frozen=True)
class Study:
    individuals: tuple = (2, 2)
    inbreeding: tuple = (0.0, 0.0)
    chances: tuple = ((dropout(0), dropout(0)),)  # [class of depth][deme]: of calls, and weak ones
    shares: tuple = (1.0,)  # of the classes
    sure_copies: int = 0
    panel: str = ""
    wrong: float = 0.0  # misidentification

    @property
    def sizes(self):
        return tuple(2 * count for count in self.individuals)

    def genotypes(self):
        """Expected sites, with an axis for each individual's true copies."""
        size_a, size_b = self.sizes
        lengths = driftfit.expected_sfs(graph(), {"A": size_a, "B": size_b})
        sites = np.zeros((2,) * (size_a + size_b))
        for alleles in np.ndindex(sites.shape):
            a, b = sum(alleles[:size_a]), sum(alleles[size_a:])
            sites[alleles] = lengths[a, b] / math.comb(size_a, a) / math.comb(size_b, b)
        # From the pairs 00, 01, 10 and 11. With chance F, the second is a copy of the first.
        pairing = [[[1, 0, 0], [f, 1 - f, 0], [0, 1 - f, f], [0, 0, 1]] for f in self.inbreeding]
        return self._each(RATE * LENGTH * sites.reshape((4,) * sum(self.individuals)), pairing)

    def _each(self, sites, by_deme):
        for deme in np.repeat([0, 1], self.individuals):
            sites = np.tensordot(sites, by_deme[deme], (0, 0))
        return sites

    def expected(self):
        """The dense spectrum of the SNPs that are kept."""
        truth, means = self.genotypes(), np.zeros(np.add(self.sizes, 1))
        for share, demes in zip(self.shares, self.chances, strict=True):
            called = self._each(truth, [calls for calls, _ in demes])
            weak_derived = self._each(truth, [weak for _, weak in demes])
            weak_ancestral = self._each(truth, [weak[::-1, ::-1] for _, weak in demes])
            for calls in itertools.product(range(3), repeat=sum(self.individuals)):
                cell = sum(calls[: self.individuals[0]]), sum(calls[self.individuals[0] :])
                derived, ancestral = sum(cell), sum(self.sizes) - sum(cell)
                panel = ["AB".index(name) for name in self.panel or "AB"]
                if not 0 < sum(cell[i] for i in panel) < sum(self.sizes[i] for i in panel):
                    continue
                kept = called[calls]
                if min(derived, ancestral) < self.sure_copies:
                    kept -= (weak_derived if derived < ancestral else weak_ancestral)[calls]
                    kept *= derived != ancestral
                means[cell] += share * kept
        means[means < 1e-9] = 0
        return (1 - self.wrong) * means + self.wrong * means[::-1, ::-1]

    def spectrum(self, counts):
        axes = tuple(
            AxisCalls(f, *(as_chances([c[deme][part] for c in self.chances]) for part in (0, 1)))
            for deme, f in enumerate(self.inbreeding)
        )
        depths = (self.shares,) * (sum(self.sizes) + 1) if len(self.shares) > 1 else ()
        data = driftfit.Spectrum.from_numpy(counts, ["A", "B"], sequence_length=LENGTH)
        data = data.replace(genotyping=Genotyping(axes, self.sure_copies, depths=depths))
        return data.ascertained_in(list(self.panel)) if self.panel else data


SHALLOW, DEEP = (dropout(0.5, 0.7), dropout(0.3, 0.4)), (dropout(0.1, 0.2), dropout(0.05, 0.1))
EVERYTHING = Study((3, 2), (0.3, 0.6), (SHALLOW, DEEP), (0.3, 0.7), 3, "A", 0.04)
STUDIES = {
    "perfect": Study(),
    "inbred": Study(inbreeding=(0.3, 0.9)),
    "dropout": Study(chances=(SHALLOW,)),
    "weak calls": Study(chances=(SHALLOW,), sure_copies=3),
    "weak calls in one deme": Study(chances=((SHALLOW[0], dropout(0)),), sure_copies=3),
    # At most 4 copies come from errors alone, so no site without a mutation is kept.
    "strays": Study(inbreeding=(0.9, 0.8), chances=((strays(0.02), strays(0.05)),), sure_copies=5),
    "classes of depth": Study(chances=(SHALLOW, DEEP), shares=(0.3, 0.7), sure_copies=2),
    "ascertained": Study(panel="B"),
    "misidentified": Study(inbreeding=(0.5, 0.0), wrong=0.1),
    "everything": EVERYTHING,
}


def folded(array):
    """As in dadi, a cell on the fold shares the sum with its mirror image."""
    excess = 2 * np.indices(array.shape).sum(axis=0) - (sum(array.shape) - 2)
    return (array + array[::-1, ::-1]) * (1 - np.sign(excess)) / 2


def loglik(counts, means):
    counts, means = counts[means > 0], means[means > 0]
    return np.sum(counts * np.log(means) - means - np.vectorize(math.lgamma)(counts + 1))


def likelihood(data, rate=RATE, model=None, **options):
    return driftfit.Likelihood(driftfit.Model(model or graph()), data, rate, **options)


def drawn(means):
    return poisson.rvs(means, random_state=1).astype(float)


approx = functools.partial(pytest.approx, abs=1e-4)


@pytest.mark.parametrize("study", STUDIES.values(), ids=STUDIES)
def test_the_likelihood_is_that_of_the_enumeration(study):
    means = study.expected()
    counts = drawn(means)
    data, options = study.spectrum(counts), {"misidentification": study.wrong}
    assert likelihood(data, **options).value() == approx(loglik(counts, means))
    scaled = means * counts.sum() / means.sum()
    assert likelihood(data, None, **options).value() == approx(loglik(counts, scaled))
    assert likelihood(data.fold()).value() == approx(loglik(folded(counts), folded(means)))
    swapped = data.subset(["B", "A"])
    assert likelihood(swapped, **options).value() == approx(loglik(counts, means))


@pytest.mark.parametrize("name", ["inbred", "strays", "everything"])
def test_a_mask_takes_its_cells_from_data_and_model(name):
    study = STUDIES[name]
    means = study.expected()
    data = study.spectrum(counts := drawn(means)).mask("derived:2")
    means[np.indices(means.shape).sum(axis=0) <= 2] = 0
    assert likelihood(data, misidentification=study.wrong).value() == approx(loglik(counts, means))


@pytest.mark.parametrize("sizes", [(4, 4), (5, 3), (2, 1)])
@pytest.mark.parametrize("panel", ["", "A"])
def test_a_projection_splits_the_individuals(sizes, panel):
    study = Study((3, 2), (0.8, 0.4), (SHALLOW,), panel=panel)
    a, b = (
        hypergeom.pmf(np.arange(new + 1), old, np.arange(old + 1)[:, None], new)
        for old, new in zip(study.sizes, sizes, strict=True)
    )
    counts = drawn(study.expected())
    means = a.T @ study.expected() @ b
    means[0, 0] = means[-1, -1] = 0
    if panel:
        means[[0, -1]] = 0
    data = study.spectrum(counts).project(sizes)
    assert likelihood(data).value() == approx(loglik(a.T @ counts @ b, means))


def test_a_projection_masks_what_was_in_doubt():
    study = Study((3, 3), (0.3, 0.0), (SHALLOW,), sure_copies=3)
    data = study.spectrum(study.expected()).project([5, 4])
    assert data.observations().cells.derived.sum(axis=1).min() == 3
    assert_peaks_at_the_truth(likelihood(data))
    with pytest.raises(InputError, match=r"under 3 copies.*keep 6 or more"):
        study.spectrum(study.expected()).project([3, 2])


def assert_peaks_at_the_truth(like):
    _, gradient = like.value_and_grad()
    slopes = [gradient[name] * value for name, value in like.initial.items()]
    np.testing.assert_allclose(slopes, 0, atol=1e-2)


def test_sites_with_missing_calls_keep_their_own_individuals():
    studies = [replace(EVERYTHING, individuals=own, wrong=0) for own in ((3, 2), (2, 2), (3, 1))]
    parts = [study.spectrum(study.expected()) for study in studies]
    data = parts[0].replace(
        configs=np.vstack([part.configs for part in parts]),
        called=np.vstack([np.tile(part.sizes, (len(part.counts), 1)) for part in parts]),
        counts=np.concatenate([part.counts for part in parts]),
    )
    assert_peaks_at_the_truth(likelihood(data, None))


def test_given_inbreeding_replaces_what_was_measured():
    means = Study(inbreeding=(0.3, 0.9)).expected()
    data = Study(inbreeding=(0.7, 0.9)).spectrum(counts := drawn(means))
    assert likelihood(data, inbreeding={"A": 0.3}).value() == approx(loglik(counts, means))
    assert likelihood(data, inbreeding=0).value() == approx(loglik(counts, Study().expected()))


def test_the_likelihood_can_name_the_panel():
    data = Study().spectrum(counts := drawn(Study().expected()))
    right = loglik(counts, Study(panel="A").expected())
    assert likelihood(data, ascertained_in=["A"]).value() == approx(right)
    assert likelihood(data, ascertained_in=["A", "B"]).value() == likelihood(data).value()


@pytest.mark.parametrize("name", ["perfect", "strays", "everything"])
def test_the_gradient_in_a_fitted_coefficient(name):
    study = replace(STUDIES[name], inbreeding=(0.4, 0.7), wrong=0.05)
    data = study.spectrum(drawn(study.expected()))
    like = likelihood(data, inbreeding="fit", misidentification=0.02, fit_misidentification=True)
    assert like.names[-3:] == ("F_A", "F_B", "misidentification")
    _, gradient = like.value_and_grad()
    for parameter, value in like.initial.items():
        up, down = (like.value({parameter: value * (1 + step)}) for step in (1e-4, -1e-4))
        assert gradient[parameter] == pytest.approx((up - down) / (2e-4 * value), rel=1e-4)


def test_inbreeding_is_fitted_to_a_bare_spectrum():
    means = Study((3, 3), (0.3, 0.9)).expected()
    data = driftfit.Spectrum.from_numpy(means, ["A", "B"])
    fit = driftfit.fit(graph(), data, RATE, LENGTH, inbreeding="fit", starts=1)
    assert [fit.params["F_A"], fit.params["F_B"]] == pytest.approx([0.3, 0.9], abs=2e-3)


@pytest.mark.parametrize("value", [-0.1, 1.5, math.nan, "high", None, {"A": "auto"}])
def test_impossible_inbreeding_is_refused(value):
    with pytest.raises(InputError, match="inbreeding of A must be from 0 to 1"):
        likelihood(Study().spectrum(Study().expected()), inbreeding=value)


class TestSelfing:
    rate = 0.8
    coefficient = rate / (2 - rate)
    model = graph(1 + coefficient, selfing_rate=rate)  # drifts as graph() does
    means = property(lambda self: Study(inbreeding=(self.coefficient,) * 2).expected())

    def test_it_speeds_drift_and_pairs_alleles(self):
        lengths = driftfit.expected_sfs(self.model, {"A": 4, "B": 4})
        np.testing.assert_allclose(lengths * RATE * LENGTH, self.means, rtol=1e-5)

    def test_a_bare_spectrum_takes_the_models_coefficient(self):
        counts = drawn(self.means)
        data = driftfit.Spectrum.from_numpy(counts, ["A", "B"], sequence_length=LENGTH)
        assert likelihood(data, model=self.model).value() == approx(loglik(counts, self.means))
        fit = driftfit.fit(self.model, data, RATE, starts=1, ascertained_in=["A"])
        assert "F is 0.667 in A, 0.667 in B, from the model's selfing" in str(fit)

    def test_a_measured_coefficient_comes_first(self):
        study = Study(inbreeding=(0.2, 0.0))
        counts = drawn(means := study.expected())
        like = likelihood(study.spectrum(counts), model=self.model)
        assert like.value() == approx(loglik(counts, means))

    def test_it_is_not_simulated(self):
        with pytest.raises(ModelError, match="selfing_rate"):
            driftfit.simulate(self.model, {"A": 4}, mutation_rate=RATE, sequence_length=1e4)
