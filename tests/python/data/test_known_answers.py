"""Other projects' files, whose answers are known."""

import numpy as np
import pytest

from bench._genotypes import recode
from driftfit import read_data, read_sfs, read_vcf
from driftfit.data import read_replicates, stream_counts
from driftfit.errors import InputError


@pytest.fixture
def formats(test_data):
    return test_data / "formats"


def test_1000_genomes(formats, tmp_path, assert_same):
    folder = formats / "vcf_1kg"
    path, popmap = folder / "1KG.YRI.CEU.syn.subset.vcf.gz", folder / "popfile.txt"
    spectrum = read_vcf(path, popmap, project={"YRI": 20, "CEU": 20})
    assert spectrum.segregating_sites == pytest.approx(531.6360856, abs=1e-7)
    published = read_sfs(folder / "published_YRI_CEU.fs").to_numpy().data
    np.testing.assert_allclose(spectrum.to_numpy().data, published, rtol=1e-11, atol=1e-14)
    published = read_sfs(folder / "published_YRI.fs").to_numpy().data
    np.testing.assert_allclose(spectrum.subset(["YRI"]).to_numpy().data, published, rtol=1e-11)
    assert_same(read_vcf(recode(path, tmp_path / "x.bcf"), popmap), read_vcf(path, popmap))


@pytest.mark.filterwarnings("ignore:.*(has no sample|also lacks)")
def test_sparrows(formats):
    folder = formats / "vcf_sparrow_rad"
    spectrum = read_vcf(folder / "wcs_1200.vcf", folder / "wcs_pops.txt", project=[20, 20])
    assert spectrum.folded
    assert spectrum.segregating_sites == pytest.approx(902.5559179, abs=1e-7)


@pytest.mark.filterwarnings("ignore")
def test_every_valid_vcf_is_read_or_has_nothing_to_count(formats):
    paths, read = sorted((formats / "vcf_hts_specs").glob("*.vcf")), 0
    for path in paths:
        lines = path.read_text().splitlines()
        samples = next(line for line in lines if line.startswith("#CHROM")).split("\t")[9:]
        try:
            ledger = read_vcf(path, {"P": samples or ["none"]}, keep_filtered=True).ledger
        except InputError as error:
            causes = ("has no samples", "has no records", "no site is kept", "depth is too low")
            assert any(cause in str(error) for cause in causes), error  # noqa: PT017
        else:
            assert ledger.read == sum(bool(line) and line[0] != "#" for line in lines)
            read += 1
    assert read >= 10


def test_snp_data(test_data, formats):
    frogs = read_data(test_data / "spectra/frog_2pop/snps.txt", project=[16, 32], fold=True)
    assert frogs.segregating_sites == pytest.approx(1552.44, abs=0.005)
    humans = read_data(formats / "snpdata_egp/data.txt")
    assert humans.populations == ("ASW", "YRI", "CEU", "MXL", "CHB", "JPT")
    assert (humans.sizes, humans.folded) == ((30, 24, 44, 44, 24, 24), False)


def test_angsd(formats):
    with pytest.warns(UserWarning, match="read as folded"):
        spectrum = read_sfs(formats / "angsd/two_pop_angsd.82.82.sfs", sizes=[82, 82])
    assert (spectrum.to_numpy().shape, spectrum.folded) == ((83, 83), True)
    assert spectrum.sequence_length == pytest.approx(8683718.9077, abs=1e-4)


@pytest.mark.parametrize(
    ("derived", "minor"),
    [("DSFS", "MSFS"), ("jointDAFpop1_0", "jointMAFpop1_0"), ("YRI_DAFpop0", "YRI_MAFpop0")],
)
def test_fastsimcoal_folds_as_we_do(derived, minor, formats, assert_same):
    derived, minor = (read_sfs(formats / f"fsc_gadma/{name}.obs") for name in (derived, minor))
    assert_same(derived.fold(), minor)


def test_stacked_observations(formats, assert_same):
    single = read_sfs(formats / "fsc_gadma/jointDAFpop1_0.obs")
    stacked = read_replicates(formats / "fsc_gadma/MO_jointDAFpop1_0.obs")
    assert (single.sizes, len(stacked)) == ((4, 8), 3)
    assert_same(stacked[2], single)


def test_fs_variants(formats, assert_same):
    pair = (formats / f"fs_variants/momi2_test_dadi_{k}_2pop.sfs" for k in ("unfolded", "folded"))
    assert_same(read_sfs(next(pair)).fold(), read_sfs(next(pair)))
    ancient = read_sfs(formats / "fs_variants/moments_ancient_pop_id.fs")
    assert (ancient.demes, ancient.sample_times) == (("CEU", "CEU"), (None, 20000))
    assert read_sfs(formats / "moments_options/data.uL_0.36.fs").segregating_sites > 0


@pytest.mark.parametrize(
    "suffix", ["eigenstratgeno", "packedancestrymapgeno", "ancestrymapgeno", "bed", "ped"]
)
def test_one_table_in_five_encodings(suffix, formats, save):
    folder = formats / "eigenstrat_plink"
    dates = save("dates", "sample generation\n" + "".join(f"SAMPLE{i} {i}\n" for i in range(5)))
    copies = np.vstack([c.derived for c in stream_counts(folder / f"example.{suffix}", dates)])
    digits = np.array([*map(list, (folder / "example.eigenstratgeno").read_text().split())], int)
    assert np.all(np.all(copies == digits, axis=1) | np.all(copies == 2 - digits, axis=1))


def test_treemix(test_data):
    with pytest.warns(UserWarning, match="pseudo-haploid: Malta$"):
        spectrum = read_data(test_data / "search/arctic_12pop/ArcticData.txt.gz")
    assert spectrum.sizes == (2, 4, 2, 4, 2, 4, 4, 1, 2, 2, 2, 2)
    assert (spectrum.ledger.kept, spectrum.folded, spectrum.blocks.shape[0]) == (251_541, True, 62)


@pytest.mark.filterwarnings("ignore:.*chosen for an array")
def test_convertf_keeps_its_reference_in_a_bed(formats, assert_same):
    popmap = {f"SAMPLE{i}": "AABBB"[i] for i in range(5)}
    packed, bed = (
        read_data(formats / f"eigenstrat_plink/example.{suffix}", popmap=popmap, polarize="ref")
        for suffix in ("packedancestrymapgeno", "bed")
    )
    assert_same(packed, bed)
