"""From files of shallow or inbred genotypes to estimates, held against the true genotypes'."""

import gzip
import itertools

import numpy as np
import pytest

import driftfit
from bench._genotypes import recode
from bench._imperfect import MUTATION_RATE, Design, unlinked_genome, write
from driftfit.errors import InputError


@pytest.fixture(scope="module")
def genome():
    return unlinked_genome(1, 8000)


@pytest.fixture(scope="module")
def files(genome, tmp_path_factory):
    """The VCF and the popmap of a design."""
    written = {}

    def files(**design):
        if (design := Design(**design)) not in written:
            written[design] = write(genome, design, tmp_path_factory.mktemp("design"))[:2]
        return written[design]

    return files


@pytest.fixture(scope="module")
def errors_of(genome, files):
    """How far each estimate is from that of the perfect genotypes, in its standard errors."""

    def fit(data):
        options = {"starts": 1, "intervals": "fisher"}
        return driftfit.fit("migration+symmetric", data, MUTATION_RATE, genome.length, **options)

    perfect = fit(driftfit.read_vcf(*files()))

    def errors_of(data):
        found = fit(data)
        errors = found.standard_errors
        return np.abs([(found.params[n] - x) / errors[n] for n, x in perfect.params.items()])

    return errors_of


def said(data):
    return "\n".join(finding.text for finding in data.findings)


def coefficients(data):
    return [axis.inbreeding for axis in data.genotyping.axes]


@pytest.mark.parametrize(
    "design",
    [
        {"depth": 4},
        {"depth": 4, "fields": "GT:PL"},
        {"depth": 4, "fields": "GL"},
        {"depth": 2, "rule": "quality"},
        {"depth": 8, "rule": "quality", "site_spread": 0.5},
        {"depth": 4, "inbreeding": 0.3},
        {"depth": 4, "least_frequency": 0.05},
    ],
    ids=str,
)
def test_low_depth_needs_no_option(files, errors_of, design):
    data = driftfit.read_vcf(*files(**design))
    assert ("from their likelihoods" if "fields" in design else "from AD") in said(data)
    assert coefficients(data) == pytest.approx([design.get("inbreeding", 0)] * 2, abs=0.05)
    assert bool(data.genotyping.depths) == ("site_spread" in design)
    assert errors_of(data).max() < 2.5


def test_the_measured_dropout_is_that_of_the_reads(files):
    """Of the heterozygotes with any read, those whose reads are all of one allele."""
    means = 4 * np.linspace(0.5, 1.5, 24)
    lost = 2 * np.sum(np.exp(-means / 2) - np.exp(-means)) / np.sum(1 - np.exp(-means))
    axes = driftfit.read_vcf(*files(depth=4)).genotyping.axes
    assert np.mean([1 - axis.calls[0][1][1] for axis in axes]) == pytest.approx(lost, abs=0.01)


def test_calls_are_believed_on_request(files):
    data = driftfit.read_vcf(*files(depth=4), genotypes="calls")
    assert data.genotyping.certain
    assert "Depth" not in said(data)
    records = [line for line in files(depth=4)[0].read_text().splitlines() if line[0] != "#"]
    assert data.segregating_sites == len(records)
    alt = sum(line.count("0/1") + 2 * line.count("1/1") for line in records)
    assert data.configs.sum(axis=1) @ data.counts == alt


def test_a_bcf_gives_what_its_vcf_does(files, assert_same, tmp_path):
    vcf, popmap = files(depth=4)
    binary = driftfit.read_vcf(recode(vcf, tmp_path / "calls.bcf"), popmap)
    assert_same(binary, driftfit.read_vcf(vcf, popmap))


def test_a_chosen_population_is_called_alone(files):
    data = driftfit.read_vcf(*files(depth=4), populations=["B"])
    perfect = driftfit.read_vcf(*files(), populations=["B"])
    model = {"time_units": "generations", "demes": [{"name": "B", "epochs": [{"start_size": 1e4}]}]}
    found, right = (driftfit.fit(model, d, 1e-8, 1e6, starts=1).params for d in (data, perfect))
    assert data.genotyping.sure_copies
    assert found == pytest.approx(right, rel=0.1)


@pytest.mark.parametrize("design", [{}, {"missing": 0.1}, {"depth": 60, "error": 1e-4}], ids=str)
def test_clean_data_is_left_alone(files, assert_same, design):
    data = driftfit.read_vcf(*files(**design))
    assert not data.genotyping.matters
    assert not data.findings
    assert_same(data, driftfit.read_vcf(*files(**design), genotypes="calls"))


def test_reads_that_a_file_lacks_are_refused(files):
    with pytest.raises(InputError, match="has no AD, PL or GL"):
        driftfit.read_vcf(*files(), genotypes="reads")


def test_calls_that_a_file_lacks_are_refused(files):
    with pytest.raises(InputError, match="--genotypes"):
        driftfit.read_vcf(*files(depth=4, fields="GL"), genotypes="calls")


@pytest.mark.parametrize("design", [{"inbreeding": 0.3}, {"inbreeding": 0.6, "missing": 0.2}])
def test_inbreeding_is_measured(files, errors_of, design):
    data = driftfit.read_vcf(*files(**design))
    assert coefficients(data) == pytest.approx([design["inbreeding"]] * 2, abs=0.02)
    assert data.genotyping.certain
    assert errors_of(data).max() < 2.5


@pytest.mark.parametrize(("inbreeding", "strays"), [(0.95, 0.003), (1.0, 0.01), (0.95, 0.0)])
def test_strays_in_inbred_lines_do_not_pass_for_migration(files, errors_of, inbreeding, strays):
    data = driftfit.read_vcf(*files(inbreeding=inbreeding, strays=strays))
    found = [axis.calls[0][0][1] for axis in data.genotyping.axes]
    assert found == pytest.approx([strays] * 2, abs=0.0015)
    assert coefficients(data) == pytest.approx([inbreeding] * 2, abs=0.012)
    assert "Rare alleles" not in said(data)
    assert errors_of(data).max() < 2.5


def test_calls_filled_in_by_a_merge_count_for_inbreeding(files, save):
    """Each half of each deme has calls only where it has ALT."""
    vcf, popmap = files(inbreeding=0.3)

    def merged(line):
        words = line.split("\t")
        for start in range(9, len(words), 6):
            if set(words[start : start + 6]) == {"0/0"}:
                words[start : start + 6] = ["./."] * 6
        return "\t".join(words) + "\n"

    data = driftfit.read_vcf(
        save("x.vcf", "".join(map(merged, vcf.read_text().splitlines()))), popmap
    )
    assert data.genotyping == driftfit.read_vcf(vcf, popmap).genotyping


def with_ploidy(save, ploidy):
    rows = [f"{deme}{i} {deme} {ploidy(i)}\n" for deme in "AB" for i in range(12)]
    return save("ploidies.txt", "sample population ploidy\n" + "".join(rows))


def test_inbred_lines_counted_once_show_no_filter(files, errors_of, save):
    vcf, _ = files(inbreeding=1.0, strays=0.002)
    data = driftfit.read_vcf(vcf, with_ploidy(save, lambda _: 1))
    assert (data.sizes, data.findings) == ((12, 12), ())
    assert errors_of(data).max() < 3


def test_haploids_among_inbred_diploids(files, errors_of, save):
    data = driftfit.read_vcf(files(inbreeding=0.3)[0], with_ploidy(save, lambda i: 1 + i % 2))
    assert data.sizes == (18, 18)
    assert max(errors_of(data).max(), errors_of(data.project([10, 11])).max()) < 2.5


def test_a_ploidy_that_the_reads_override_is_told(files, save):
    data = driftfit.read_vcf(files(depth=4)[0], with_ploidy(save, lambda _: 1))
    assert data.sizes == (24, 24)
    assert "called as diploids, whatever the popmap says" in said(data)


def test_ascertainment_is_conditioned_on(files, errors_of):
    whole = driftfit.read_vcf(*files())
    varies = whole.configs[:, 1] % whole.sizes[1] > 0
    array = driftfit.Spectrum(["A", "B"], whole.sizes, whole.configs[varies], whole.counts[varies])
    named = driftfit.read_vcf(*files(), ascertained_in=["B"])
    assert named.segregating_sites == array.segregating_sites
    assert errors_of(array.ascertained_in("B")).max() < 2.5 < errors_of(array).max()


class TestBeagle:
    @pytest.fixture(scope="class")
    @classmethod
    def rows(cls, files):
        """The header and the rows that ANGSD would write."""
        records = files(depth=4, fields="GL")[0].read_text().splitlines()
        records = [line.split("\t", 9) for line in records if line[0] != "#"][:20_000]
        table = 10 ** np.loadtxt([r[9].replace(",", "\t") for r in records]).reshape(-1, 24, 3)
        table = (table / table.sum(axis=2, keepdims=True)).reshape(-1, 72).tolist()
        header = "marker\tallele1\tallele2" + "".join(f"\tInd{i // 3}" for i in range(72))
        row = "1_%s\t0\t1" + "\t%.6f" * 72
        return [header] + [row % (r[1], *own) for r, own in zip(records, table, strict=True)]

    @pytest.fixture
    def read(self, save):
        def read(rows, popmap=None, **options):
            path = save("x.beagle.gz", gzip.compress("\n".join([*rows, ""]).encode(), 1))
            popmap = popmap or {f"Ind{i}": "AB"[i // 12] for i in range(24)}
            return driftfit.read_data(path, popmap=popmap, **options)

        return read

    def test_it_gives_what_a_vcf_of_likelihoods_does(self, files, rows, read, save):
        vcf, popmap = files(depth=4, fields="GL")
        lines = vcf.read_text().splitlines(keepends=True)
        start = save("start.vcf", "".join(lines[: sum(s[0] == "#" for s in lines) + 20_000]))
        right, data = driftfit.read_vcf(start, popmap, fold=True), read(rows)
        assert data.folded
        right, data = right.mask("minor:7"), data.mask("minor:7")  # their limits of doubt differ
        assert data.segregating_sites == pytest.approx(right.segregating_sites, rel=0.01)
        assert data.fst("A", "B") == pytest.approx(right.fst("A", "B"), rel=0.01)
        for own, other in zip(data.genotyping.axes, right.genotyping.axes, strict=True):
            np.testing.assert_allclose(own.calls, other.calls, atol=0.005)

    def test_singletons_are_masked_if_rounding_hides_the_callers_limit(self, files, rows, read):
        """ANGSD's usual -SNP_pval 1e-6 needs odds of about 2^24, and six decimals show 2^21."""
        records = [
            s for s in files(depth=4, fields="GL")[0].read_text().split("\n") if s[:1] == "1"
        ]
        table = np.loadtxt([s.split("\t", 9)[9].replace(",", "\t") for s in records[: len(rows)]])
        odds = np.maximum(table[:, 1::3] - table[:, ::3], 0).sum(axis=1) * np.log2(10)
        data = read([rows[0], *itertools.compress(rows[1:], odds > 24)])
        assert "Singletons are masked" in said(data)
        assert data.observations().cells.derived.sum(axis=1).min() == 2
        assert "Singletons" not in said(read(rows))

    @pytest.mark.parametrize("name", ["bird{}", "site"])
    def test_a_popmap_of_other_names_is_taken_in_order(self, rows, read, save, table_of, name):
        lines = [f"{name.format(i)}{'AB'[i // 12]} {'AB'[i // 12]}\n" for i in range(24)]
        with pytest.warns(UserWarning, match=r"the 24 rows of .*pops.txt, in order"):
            data = read(rows[:2000], save("pops.txt", "".join(lines)))
        assert table_of(data) == table_of(read(rows[:2000]))
        with pytest.raises(InputError, match=r"23 rows for the 24 unnamed.*Ind0 to Ind23"):
            read(rows[:2000], save("pops.txt", "".join(lines[1:])))

    def test_real_names_are_never_matched_by_order(self, rows, read):
        with pytest.raises(InputError, match="has no sample Ind0"):
            read([rows[0].replace("Ind", "bird"), *rows[1:2000]])

    def test_a_popmap_numbered_from_one_is_refused(self, rows, read):
        with pytest.raises(InputError, match="Ind0 to Ind23"):
            read(rows[:2000], {f"Ind{i + 1}": "AB"[i // 12] for i in range(24)})

    @pytest.mark.parametrize("first_column", [0, 3])
    def test_the_header_and_the_markers_may_be_cut_off(self, rows, read, table_of, first_column):
        bare = [row.split("\t", first_column)[-1] for row in rows[1:2000]]
        assert table_of(read(bare)) == table_of(read(rows[:2000]))

    def test_files_may_be_joined_end_to_end(self, rows, read, table_of):
        joined = [*rows[:1000], rows[0], *rows[1000:2000]]
        assert table_of(read(joined)) == table_of(read(rows[:2000]))

    def test_a_short_row_is_named(self, rows, read):
        with pytest.raises(InputError, match=r"line 100: .*72 likelihoods"):
            read([*rows[:99], rows[99][:-20]])

    def test_it_has_no_calls_to_believe(self, rows, read):
        with pytest.raises(InputError, match="--genotypes"):
            read(rows[:2000], genotypes="calls")


class TestOtherPeoplesData:
    def test_the_cabbage(self, test_data):
        folder = test_data / "imperfect" / "cabbage"
        data = driftfit.read_sfs(folder / "data.fs", ["cabbage"], fold=True)
        fit = driftfit.fit(folder / "model.yaml", data, 1.5e-8, 411_560_319, inbreeding="fit")
        assert fit.params["F_cabbage"] == pytest.approx(0.578, abs=1e-3)
        assert fit.loglik > -4270.8

    def test_gatk_at_depth_one(self, test_data):
        epochs = [{"start_size": 10_000, "end_time": 2000}, {"end_size": 50_000}]
        model = {"time_units": "generations", "demes": [{"name": "P", "epochs": epochs}]}

        def fit(name, first):
            path = test_data / "imperfect" / "low_depth" / f"growth_{name}.vcf.gz"
            popmap = {f"tsk_{first + i}": "P" for i in range(20)}
            return driftfit.fit(model, driftfit.read_vcf(path, popmap, polarize="ref"), starts=2)

        shallow = fit("1x_gatk", 1)
        assert not shallow.on_bound
        right = fit("true_genotypes", 0).params
        for name in "N_P_1_end", "T_P_1":
            assert shallow.intervals[name][0] < right[name] < shallow.intervals[name][1]

    def test_the_redstarts_popmap_names_sites(self, test_data):
        folder = test_data / "imperfect" / "genotype_likelihoods"
        with pytest.warns(UserWarning, match="in order"):
            data = driftfit.read_data(
                folder / "redstart_2x.beagle.gz", popmap=folder / "redstart_pops.txt"
            )
        assert data.sizes == (30, 46, 40, 26, 28)

    def test_the_silversides_have_no_header(self, test_data):
        folder = test_data / "imperfect" / "genotype_likelihoods"
        popmap = {f"Ind{i}": "all" for i in range(60)}
        data = driftfit.read_data(folder / "silverside_gl.txt.gz", popmap=popmap)
        assert data.ledger.read == 1134
        called = np.average(data.cells.called[:, 0], weights=data.counts)
        assert called / 120 == pytest.approx(1 - 0.36, abs=0.01)
