"""TreeMix's counts."""

import dataclasses
import re

import numpy as np
import pytest

from bench._genotypes import Genotypes
from driftfit import read_data
from driftfit.data.genotypes import treemix
from driftfit.errors import InputError


@pytest.mark.parametrize("name", ["counts", "counts.gz"])
def test_counts_give_the_spectrum_of_their_genotypes(name, tmp_path, monkeypatch, assert_same):
    monkeypatch.setattr(treemix, "_CHUNK_CHARACTERS", 1000)
    genotypes = Genotypes.random(1000, 9, 3, missing=0.2)
    spectrum = read_data(genotypes.write_treemix(tmp_path / name))
    expected = read_data(
        genotypes.write_vcf(tmp_path / "x.vcf"), popmap=genotypes.popmap, fold=True
    )
    assert_same(spectrum, expected, but=["blocks", "genotyping", "ledger", "survey"])
    assert dataclasses.replace(spectrum.survey, blocks=None) == dataclasses.replace(
        expected.survey, blocks=None
    )
    assert spectrum.blocks.sum(axis=1).tolist() == [32] * 31 + [8]


@pytest.mark.parametrize(
    "text",
    [
        "A B\n5,1 3,1\n2,4 0,4\n",
        "\ufeff# Stacks v2\r\nA\tB\t\r\n\r\n5,1\t3,1\t\r\n# note\r\n2,4\t0,4\t\r\n\r\n",
        'My counts\n\n"A","B"\n"5,1","3,1"\n,\n"2,4","0,4"\n',
        "A;B\n5,1;3,1\n2,4;0,4\n",
        "  A   B\n5,1  3,1\n2,4  0,4 \n",
    ],
)
def test_forms(text, save, table_of):
    spectrum = read_data(save("x", text))
    assert (spectrum.populations, spectrum.folded) == (("A", "B"), True)
    assert table_of(spectrum) == {(1, 1, 6, 4): 1, (2, 0, 6, 4): 1}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("A B\n5,1 3,1\n\n2,4\n", "line 4: expected two counts like 5,1 for each of 2"),
        ("A B\n5,1 3,1\n2,4,0 4\n", "line 3: expected two counts"),
        ("A B\n5,1 3,1\n2,-4 0,4\n", "line 3: expected two counts"),
        ("A B\n5,1 3,1\n2,4 NA,NA\n", "line 3: expected two counts"),
        ("A B\n5,1 3,1\n2,4 0,99999999999\n", "line 3: expected two counts"),
        ("A B\n5,1 3,1\n2,4 0,", "line 3: expected two counts"),
        ("A B\n5,1 3,17\n2,4 10,10\n2,4 0,2", "line 4: looks truncated"),
        ("A B C\n5,1 3,1\n", "line 2: has counts for 2 populations"),
        ("5,1 3,1\n", "line 1: has counts for 2 populations"),
        ("A A\n5,1 3,1\n", "A 2 times"),
        ("A B\n", "has no row of TreeMix's counts"),
    ],
)
def test_mistakes_are_placed(text, message, save):
    with pytest.raises(InputError, match=f"x.treemix.*{re.escape(message)}"):
        read_data(save("x.treemix", text))


def test_an_outgroup_polarises_and_a_popmap_pools_and_dates(save, table_of):
    path = save("x", "A B C Out\n1,1 2,0 0,2 2,0\n1,1 0,2 0,2 0,2\n1,1 1,1 1,1 1,1\n")
    popmap = save("popmap", "sample pop years_ago\nA P 0\nB P 0\nC Q 4000\nOut Out 0\n")
    spectrum = read_data(path, popmap=popmap, outgroup="Out")
    assert (spectrum.populations, spectrum.folded) == (("P", "Q_sampled_4000_0"), False)
    assert table_of(spectrum) == {(1, 2, 4, 2): 1, (1, 0, 4, 2): 1}


def test_doubled_haploids_count_once(tmp_path):
    genotypes = Genotypes.random(2000, 6, 2)
    doubled = np.where(np.arange(6) < 3, genotypes.dosages, genotypes.dosages & 2)
    path = dataclasses.replace(genotypes, dosages=doubled).write_treemix(tmp_path / "x")
    with pytest.warns(UserWarning, match="pseudo-haploid: P1$"):
        assert read_data(path).sizes == (6, 3)


@pytest.mark.parametrize("name", ["x.txt", "x.treemix"])
@pytest.mark.parametrize(
    "text", ["A B id\n5,1 3,1 rs1\n", "id A B\nrs1 5,1 3,1\n", "A B\nrs1 5,1 3,1\n"]
)
def test_another_column_is_pointed_out(text, name, save):
    with pytest.raises(InputError, match="line 2: has TreeMix's counts, but also rs1"):
        read_data(save(name, text))
