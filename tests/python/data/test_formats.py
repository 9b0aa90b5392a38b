"""The formats that hold a spectrum: round trips, layouts, and damage."""

import gzip
import json
import re
from pathlib import Path

import numpy as np
import pytest

from driftfit import Spectrum, read_data, read_sfs, write_sfs
from driftfit.data import read_replicates
from driftfit.data.ledger import Ledger
from driftfit.errors import InputError

NAMES = ["North", "a b", "001", "CEU_sampled_20000_0", "Ünï", "x,y", "NA", "p:3"]
EXTREMES = [5e-324, 1e-300, 1 / 3, 1e16, 1e22, 100.0, 10.05, 2.0**53 + 2, 1e90]


def random_spectrum(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(3, 7, rng.integers(1, 5))
    array = np.where(
        rng.random(shape) < 0.5, rng.choice(EXTREMES[1:], shape), rng.poisson(2, shape)
    )
    array.flat[-2] = 1
    names = rng.permutation(NAMES)[: len(shape)]
    units = rng.choice(["years", "generations", None])
    return Spectrum.from_numpy(array, names, folded=seed % 2 == 1).replace(time_units=units)


@pytest.mark.filterwarnings("ignore:with no sequence length")
@pytest.mark.parametrize("suffix", [".fs", ".tsv", ".csv", ".npz", "SFS.obs", "pair.obs"])
@pytest.mark.parametrize("seed", range(12))
def test_round_trip(suffix, seed, tmp_path, assert_same):
    spectrum = random_spectrum(seed)
    letter = "M" if spectrum.folded else "D"
    if suffix == "pair.obs":
        spectrum = spectrum.subset(spectrum.populations[:2])
        suffix = "AFpop0.obs" if len(spectrum.sizes) == 1 else "AFpop1_0.obs"
        letter = letter if len(spectrum.sizes) == 1 else "joint" + letter
    if not suffix.endswith(".obs"):
        spectrum = spectrum.replace(sequence_length=1e9 / 7)
    if suffix in (".fs", ".npz"):
        spectrum = spectrum.mask("derived:1")
    write_sfs(spectrum, path := tmp_path / f"x_{letter}{suffix}")
    assert_same(read_sfs(path), spectrum)


@pytest.mark.parametrize("suffix", [".fs", ".tsv", ".npz"])
def test_every_digit_is_kept(suffix, tmp_path):
    write_sfs(Spectrum.from_numpy([0, *EXTREMES, 0]), path := tmp_path / f"x{suffix}")
    assert read_sfs(path).counts.tolist() == EXTREMES


def test_a_stored_version_1_file_opens_whole(tmp_path, assert_same):
    spectrum = read_sfs(Path(__file__).with_name("version_1.npz"))
    assert spectrum.populations == ("North", "South_sampled_1500_0")
    assert (spectrum.sizes, spectrum.sample_times) == ((4, 300), (None, 1500))
    assert (spectrum.folded, spectrum.named, spectrum.time_units) == (True, True, "years")
    assert spectrum.configs.tolist() == [[1, 1], [0, 1], [2, 100]]
    assert spectrum.called.tolist() == [[2, 298], [4, 300], [4, 300]]
    assert spectrum.counts.tolist() == [2.5, 7, 1]
    assert spectrum.blocks.toarray().tolist() == [[2, 3, 0], [0.5, 4, 1]]
    assert (spectrum.masked.derived.tolist(), spectrum.masked.called.tolist()) == (
        [[1, 0], [0, 1]],
        [[2, 298], [4, 300]],
    )
    assert spectrum.sequence_length == 12345.5
    assert spectrum.ledger == Ledger(14, 11, {"not a SNP": 3}, ("A note.",))
    write_sfs(spectrum, tmp_path / "again.npz")
    assert_same(read_sfs(tmp_path / "again.npz"), spectrum)


def test_a_later_version_is_refused(tmp_path):
    np.savez(tmp_path / "x.npz", driftfit=json.dumps({"version": 3}))
    with pytest.raises(InputError, match="has format version 3"):
        read_sfs(tmp_path / "x.npz")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["x.fs", "x.tsv", "x.npz", "x_MSFS.obs", "x_jointMAFpop1_0.obs"])
def test_damage_gives_a_spectrum_or_a_message(name, tmp_path):
    rng = np.random.default_rng(0)
    spectrum = Spectrum.from_numpy(rng.poisson(30, (4, 5)), ["A", "B"], sequence_length=1e6)
    write_sfs(spectrum, path := tmp_path / name)
    whole, refusals = path.read_bytes(), []
    for trial in range(200):
        at = rng.integers(len(whole))
        junk = rng.choice([b"nan", b"inf", b"-", b"1e999", b"9" * 30, b"\n", b'"', b"\xff", b" "])
        path.write_bytes(whole[:at] + (junk + whole[at + 1 :]) * (trial % 2))
        try:
            assert np.isfinite(read_sfs(path).segregating_sites)
        except InputError as error:
            refusals.append(str(error))
    assert len(refusals) > 40
    assert all(name in message for message in refusals)


@pytest.mark.parametrize(
    "text",
    [
        '# a comment\n2 3 unfolded "A" "B"\n0 1 2 3 4 0\n1 0 0 0 0 1\n',
        "2 3 unfolded A B\r\n0\t1\t2\t3\t4\t0\r\n",
        '2 3 "A" "B"\nnan 1 2\n3 4 nan\n\n',
        "2 3\n0 1 2 3 4 0\n0 0 0 0 0 0",
    ],
)
def test_forms_of_fs(text, save):
    for content in (text.encode(), gzip.compress(text.encode("utf-8-sig"))):
        spectrum = read_sfs(save("x", content), ["A", "B"])
        assert spectrum.to_numpy().tolist() == [[None, 1, 2], [3, 4, None]]


def test_what_is_masked_above_the_fold_is_no_count(save):
    spectrum = read_sfs(save("x.fs", "5 folded\n0 5 3 7 0\n1 0 0 1 1\n"))
    assert spectrum.counts.tolist() == [5, 3]


def test_folded_numbers_under_an_old_header(save):
    with pytest.warns(UserWarning, match="so it is read as folded"):
        assert read_sfs(save("x.fs", "5\n0 500 300 0 0\n")).folded


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("x.fs", "2 3\n0 1 2 3 4\n", "line 2: has 5 values, but the header calls for 2 x 3 = 6"),
        ("x.fs", "2 3\n0 1 2 3 4 5 6\n", "line 2: has 7 values"),
        ("x.fs", "2 2\n0 1 2 3 4 5 6 7 8\n", "cells (n + 1), not chromosomes"),
        ("x.fs", "99999 99999 99999\n0 1 2\n", "line 2: has 3 values"),
        ("x.fs", "3\n0 nan 0\n", "line 2: value 2 is nan"),
        ("x.fs", "3\n0 1,5 0\n", "line 2: '1,5' is not a number"),
        ("x.fs", "3\n0 1 0\n1 0\n", "line 3: the mask must be 3 flags"),
        ("x.fs", "4 folded\n0 1 1 0\n", "line 1: says folded"),
        ("x.fs", '3 3 "A" "A"\n0 1 1 1 1 1 1 1 0\n', "a name of its own"),
        ("x.fs", "", "is empty"),
        ("x.tsv", "A:4 count\n5 1\n", "line 2: A:4 is 5, but must be at most 4"),
        ("x.tsv", "A:4 count\n1 2\n2 inf\n", "line 3: count is inf"),
        ("x.tsv", "A:4\tcount\n1\t2\n2", "line 3: count is empty"),
        ("x.tsv", "A:4;count\n1;2,5\n", "line 2: count is '2,5'"),
        (
            "x.obs",
            "2 observations\nd0_0 d0_1\n" + "d1_0 1 1\nd1_1 1 1\nd1_2 1 1\nd1_0 1 1\n",
            "line 6",
        ),
        ("x.obs", "1 observations\n2 1 1\n0 1 1\n", "line 3: has 3 values, not 4"),
        ("x.sfs", "10.5 2.5 1.0\n", "--sizes"),
        ("x.json", '{"sampled_pops": ["A"], "folded"', "line 1: is not JSON"),
        ("x.xlsx", "PK", "is a spreadsheet"),
    ],
)
def test_a_bad_file_is_explained(name, text, message, save):
    with pytest.raises(InputError, match=f"{name}.*{re.escape(message)}"):
        read_sfs(save(name, text))


def test_obs_has_the_second_population_in_rows(tmp_path):
    spectrum = Spectrum.from_numpy([[0, 1, 2], [3, 4, 0]], ["A", "B"], sequence_length=100)
    write_sfs(spectrum, path := tmp_path / "x_jointDAFpop1_0.obs")
    assert path.read_text().splitlines()[1:] == [
        "\td0_0\td0_1",
        "d1_0\t90\t3",
        "d1_1\t1\t4",
        "d1_2\t2\t0",
    ]
    assert read_sfs(path).sequence_length is None
    assert read_sfs(path, sequence_length="total").sequence_length == 100


def test_realsfs(save):
    path = save("x.sfs", "900.5 4 2 3 1.5 1\n1000 2 2 2 2 2\n")
    total = read_sfs(path, sizes={"A": 1, "B": 2}, rows="sum")
    assert total.to_numpy().data.tolist() == [[1900.5, 6, 4], [5, 3.5, 3]]
    assert (total.sequence_length, total.blocks.shape[0]) == (1922, 2)
    assert read_sfs(path, sizes=[1, 2], rows=2).segregating_sites == 8
    assert [one.segregating_sites for one in read_replicates(path, sizes=[1, 2])] == [10.5, 8]
    with pytest.raises(InputError, match="holds 2 spectra"):
        read_sfs(path, sizes=[1, 2])
    with pytest.raises(InputError, match="has 6 values, not 9"):
        read_sfs(path, sizes=[2, 2], rows=1)
    with pytest.raises(InputError, match="logarithms"):
        read_sfs(save("x.sfs", "-0.1 -4.5 -6.0\n"), sizes=[2])


def test_momi(save, table_of):
    configs = [[[3, 1], [2, 0]], [[0, 2], [1, 1]]]
    sfs = {"sampled_pops": ["A", "B"], "folded": False, "length": 1e4, "configs": configs}
    sfs["(locus,config_id,count)"] = [[0, 0, 5.0], [0, 1, 2.0], [1, 0, 1.0]]
    spectrum = read_sfs(save("x.gz", gzip.compress(json.dumps(sfs).encode())))
    assert table_of(spectrum) == {(1, 0, 4, 2): 6, (2, 1, 2, 2): 2}
    assert (spectrum.sequence_length, spectrum.blocks.sum(axis=1).tolist()) == (1e4, [7, 1])
    with pytest.warns(UserWarning, match="its length is ignored"):
        assert read_sfs(save("x.json", json.dumps(sfs | {"length": 8}))).sequence_length is None

    snps = {"populations": ["A", "B"], "use_folded_sfs": True, "length": None, "configs": configs}
    snps["(chrom_id,position,config_id)"] = [["1", 10.0, 0], ["1", 20.0, 1], ["2", 5.0, 1]]
    assert table_of(read_sfs(save("x.json", json.dumps(snps)))) == {
        (1, 0, 4, 2): 1,
        (0, 1, 2, 2): 2,
    }


def test_parts_add_up_by_name(save):
    first = save("1.tsv", "A:2 B:3 count\n1 0 5\n")
    second = save("2.tsv", "B:3 A:2 count\n0 1 2\n3 0 1\n")
    assert read_data([first, second]).blocks.toarray().tolist() == [[0, 5], [1, 2]]


def test_a_failed_write_leaves_the_old_file(save):
    path = save("x.fs", "old")
    with pytest.raises(InputError, match="no dense form"):
        write_sfs(Spectrum(["A"], [4], [[1]], [1], called=[[2]]), path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]
