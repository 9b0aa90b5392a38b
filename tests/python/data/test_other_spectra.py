"""The spectra of winsfs, NumPy and Stairway Plot, and what a bare spectrum cannot say of itself."""

import gzip
import io
import re

import numpy as np
import pytest

from driftfit import read_data, read_sfs
from driftfit.errors import InputError

CELLS = np.array([[90000, 210, 90, 50, 20], [150, 30, 22, 10, 6], [40, 9, 7, 12, 300]])
BLUEPRINT = "popid: toy\nnseq: 6\nL: 100000\nwhether_folded: true\nSFS: 300 170 70\n"
SMALLEST, LARGEST = (f"{e}_size_of_SFS_bin_used_for_estimation" for e in ("smallest", "largest"))


def npy(array):
    np.save(stream := io.BytesIO(), array)
    return stream.getvalue()


def winsfs(array):
    return f"#SHAPE=<{'/'.join(map(str, array.shape))}>\n{' '.join(map(str, array.ravel()))}\n"


def obs(rows, columns):
    header = f"1 observation\n\td{columns}_0\td{columns}_1\td{columns}_2\n"
    return header + f"d{rows}_0\t31\t40\t20\nd{rows}_1\t40\t6\t4\nd{rows}_2\t20\t4\t0\n"


@pytest.mark.parametrize(
    "content",
    [winsfs(CELLS), npy(CELLS), npy(np.asfortranarray(CELLS, ">f4")), gzip.compress(npy(CELLS))],
    ids=["text", "npy", "fortran", "gzip"],
)
def test_a_stated_shape_is_used(content, save):
    path = save("x", content)
    spectrum = read_sfs(path)
    assert spectrum.to_numpy().data.tolist() == CELLS.tolist()
    assert (spectrum.sequence_length, spectrum.named) == (90956, False)
    assert read_sfs(path, sizes={"A": 2, "B": 4}).populations == ("A", "B")
    for sizes in ({"A": 4, "B": 2}, [14]):
        with pytest.raises(InputError, match="says that it has 3 x 5 cells"):
            read_sfs(path, sizes=sizes)


@pytest.mark.parametrize("write", [winsfs, npy])
def test_nan_is_a_mask_or_the_folded_half(write, save):
    folded = read_sfs(save("x", write(np.array([9000, 30, 10, np.nan, np.nan]))))
    assert (folded.folded, folded.segregating_sites, folded.sequence_length) == (True, 40, 9040)
    masked = read_sfs(save("x", write(np.array([np.nan, np.nan, 10, 5, np.nan]))))
    assert masked.to_numpy().tolist() == [None, None, 10, 5, None]


def test_what_a_projection_left_in_an_array_is_no_length(save):
    assert read_sfs(save("x", npy([5000, 300, 150, 100, 0]))).sequence_length is None


@pytest.mark.parametrize("size", [10, 11])
@pytest.mark.parametrize("write", [lambda a: " ".join(map(str, a)) + "\n", winsfs, npy])
def test_the_minor_half_alone(write, size, save):
    path = save("x.sfs", write(np.array([500000, 900, 480, 320, 230, 100])))
    spectrum = read_sfs(path, sizes={"P": size}, fold=True)
    assert spectrum.observations().counts.tolist() == [900, 480, 320, 230, 100]
    assert (spectrum.sizes, spectrum.sequence_length) == ((size,), 502030)
    with pytest.raises(InputError, match="pass --fold if they are the minor counts"):
        read_sfs(path, sizes=[size])


def test_populations_folded_one_by_one_are_refused(save):
    with pytest.raises(InputError, match="folded on its own"):
        read_sfs(save("x.sfs", "900.5 4 2 3 1.5 1\n"), sizes=[2, 4], fold=True)


def test_realsfs_saved_as_a_column(save):
    assert read_sfs(save("x.sfs", "900.5\n4\n2\n3\n1\n"), sizes=[4]).segregating_sites == 9


@pytest.mark.parametrize(
    ("name", "text"),
    [("x_jointDAFpop1_0.obs", obs(1, 0)), ("x.fs", "4\n200 90 40 0\n"), ("x", BLUEPRINT)],
)
def test_a_total_without_invariant_sites_is_no_length(name, text, save):
    with pytest.raises(InputError, match=f"{name}: .* sites are SNPs"):
        read_sfs(save(name, text), sequence_length="total")


def test_only_parts_of_a_genome_are_added_up(save):
    first = save("1_jointDAFpop1_0.obs", obs(1, 0))
    assert read_data([first, save("2_jointDAFpop1_0.obs", obs(1, 0))]).segregating_sites == 268
    for name in ("2_jointDAFpop2_0.obs", "renamed.obs"):
        with pytest.raises(InputError, match=r"holds pop0 and pop2: .* pairs cannot be added up"):
            read_data([first, save(name, obs(2, 0))])
    one = "1 observation\nd0_0 d0_1 d0_2\n90 5 1\n"
    with pytest.raises(InputError, match="different populations"):
        read_data([save(f"{number}_DAFpop{number}.obs", one) for number in (0, 1)])
    with pytest.raises(InputError, match="two spectra of the same sites"):
        read_data([save(f"x_{letter}AFpop0.obs", one) for letter in "DM"])


@pytest.mark.parametrize(
    "text",
    [
        BLUEPRINT,
        BLUEPRINT.upper().replace("TOY", "toy").replace("\n", " # a note\r\n\r\n"),
        f"My run\n{BLUEPRINT}#{SMALLEST}: 2\n{LARGEST}: # default\nnrand: 1 2\nmu: 1e-8",
        BLUEPRINT.replace("100000", "1e5").replace(" 300 170 70", "300\t170.0\t70\t0\t0"),
        BLUEPRINT.replace("100000", "100,000").replace("300 170 70", "300, 170, 70"),
        BLUEPRINT.replace("300 170 70", "\n300 170\n70").replace(":", " ="),
    ],
)
def test_forms_of_blueprint(text, save):
    spectrum = read_sfs(save("x", text))
    assert spectrum.to_numpy().tolist() == [None, 300, 170, 70, None, None, None]
    assert (spectrum.populations, spectrum.folded, spectrum.sequence_length) == (
        ("toy",),
        True,
        1e5,
    )


def test_a_blueprint_masks_its_ends(save):
    text = f"nseq: 6\nwhether_folded: false\nSFS: 5 4 3 2 1\n{SMALLEST}: 2\n{LARGEST}: 4\n"
    assert read_sfs(save("x", text)).to_numpy().tolist() == [None, None, 4, 3, 2, None, None]
    folded = read_sfs(save("x", f"{BLUEPRINT}{SMALLEST}: 2\n{LARGEST}: 5\n"))
    assert folded.observations().counts.tolist() == [170, 70]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (BLUEPRINT.replace(" 70\n", "\n"), "line 5: the SFS has 2 values, but 6 sequences"),
        (BLUEPRINT.replace("300", "99460 300"), "line 5: the SFS has 4 values"),
        (BLUEPRINT.replace("300", "1,300"), "line 5: '1,300' is not a number"),
        (BLUEPRINT.replace("300", "-300"), "line 5: a value is negative"),
        (BLUEPRINT.replace("true", "maybe"), "line 4: whether_folded is 'maybe'"),
        (BLUEPRINT.replace("100000", "100.000"), "line 3: L is '100.000', but must be at least"),
        (BLUEPRINT.replace("L:", "L"), "line 3: expected L: and its value"),
        (BLUEPRINT.replace("6", "6.5"), "line 2: nseq is '6.5'"),
        (BLUEPRINT + "nseq: 7\n", "lines 2 and 6: give nseq once"),
        (BLUEPRINT + f"{SMALLEST}: 4\n", "line 6: smallest_size"),
        (BLUEPRINT[:30], "with no whether_folded"),
        ("#SHAPE=<3/5>\n1 2 3\n", "line 2: has 3 values, not 15 (the header says 3 x 5)"),
        ("#SHAPE=<3x5>\n1 2 3\n", "line 1: expected a header like"),
        ("#SHAPE=<1/3>\n1 2 3\n", "each axis needs two cells"),
        (winsfs(CELLS) + winsfs(CELLS.T), "line 3: the shape differs"),
        (winsfs(CELLS / CELLS.sum()), "holds proportions"),
        (npy(CELLS)[:-3], "is truncated"),
        (npy(-CELLS), "the cell [0, 0] is -90000.0"),
        (npy(["a", "b"]), "which are no counts"),
        (npy([{}]), "no plain array"),
        (npy(3.0), "each axis needs two cells"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "npy",
)
def test_a_bad_file_is_explained(content, message, save):
    with pytest.raises(InputError, match=f"data.*{re.escape(message)}"):
        read_sfs(save("data", content))
