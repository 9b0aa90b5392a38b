"""Popmaps and other tables, as people save them."""

import re

import numpy as np
import pytest

from bench._genotypes import Genotypes
from driftfit import read_vcf
from driftfit.data import tables
from driftfit.data.popmap import read_popmap
from driftfit.errors import InputError, LimitError


@pytest.mark.parametrize(
    "text",
    [
        "001\tNA\nb:2\tP\n",
        "001 NA\r\n\r\n# note\r\nb:2   P",
        "\ufeff001 \tNA\nb:2\t\tP\n",
        '"001","NA"\n,\n"b:2","P"\n',
        "001;NA;x\nb:2;P;y\n",
        "My samples\n\nPOP,Site,Sample ID\nNA,here and there,001\nP,,b:2\n",
        '"#sample","pop"\n"001","NA"\n"b:2","P"\n',
        "INDIVIDUALS\tSTRATA\n001\tNA\nb:2\tP\n",
        "Specimen ID,Sex,Locality\n001,F,NA\nb:2,M,P\n",
        "FID IID CLUSTER\nx 001 NA\nx b:2 P\n",
        "sample Herkunft\n001 NA\nb:2 P\n",
        "Bird;Colony\n001;NA\nb:2;P\n",
        "Samples by site\nsample,site,pop\n001,x,NA\nb:2,x,P\n",
        "# samples and their sites\n001 NA\nb:2 P\n",
        "sample pop generation\n001 NA F1\nb:2 P F2\n",
        "#sample\tpop\n001\tNA\nb:2\tP\nb:2\tP\n",
    ],
)
def test_forms(text, save):
    members = read_popmap(save("popmap", text)).members
    assert {name: m.group.name for name, m in members.items()} == {"001": "NA", "b:2": "P"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a P\nb Q\na Q\n", "lines 1 and 3: the sample a is in both P and Q"),
        ("a P\nb\nc P\n", "line 2: needs both"),
        ("a Pop\nb pop\n", "line 2: the population 'pop' is spelt 'Pop'"),
        ("a \u00e9\nb e\u0301.\n", "line 2: the population"),
        ("P a\nP b\n", "add the header 'population sample'"),
        ("a P 8050.5\n", "line 1: the third column holds numbers"),
        ('sample,pop,note\na,P,"two\nlines"\n', "line 2: a quote is not closed"),
        ("sample pop ploidy\na P 2\nTotal P 2\n\n", "line 3: is a row of totals"),
        ("a P 1\nb P 2\n", "line 1: the third column holds numbers"),
        ("sample pop ploidy\na P 1.5\n", "line 2: ploidy is 1.5"),
        ("sample pop years_ago\na P nan\n", "line 2: years_ago cannot be nan"),
        ("sample;pop;years_ago\na;P;1,500\n", "line 2: years_ago is '1,500'"),
        ("sample pop years_ago generations_ago\na P 1 2\n", "line 1: has both"),
        ("sample pop\n", "no rows"),
        ("sample pop years_ago\na P 0\nb Q 8.050\n", "line 3: years_ago is 8.050, which is ambig"),
        ("sample pop years_ago\na P 0\nb Q 8.05\n", "line 3: years_ago is 8.05, which is ambig"),
        ("sample pop years_ago\na P 120.500\n", "if the point marks thousands, write 120500"),
        ("sample pop generations_ago\na P 1.500\n", "line 2: generations_ago is 1.500, which"),
        ("sample pop age\na P 45000\n", "line 2: age is 45000, with no unit"),
        ("sample pop time\na P 0\nb P 300\n", "line 3: time is 300, with no unit"),
        ("sample site region\na P Q\n", "line 1: any of site, region may be the population"),
        ("sample Ort Jahr\na P x\nb Q y\n", "line 1: looks like a header"),
        (b"\xd0\xcf\x11\xe0", "is a spreadsheet"),
        ("a P\n".encode("utf-16"), "is not UTF-8"),
    ],
)
def test_mistakes_are_placed(text, message, save):
    with pytest.raises(InputError, match=f"popmap.*{re.escape(message)}"):
        read_popmap(save("popmap", text))


def test_an_accent_may_be_one_character_or_two(save):
    groups = read_popmap(save("popmap", "a \u00e9\nb e\u0301\n")).groups()
    assert [group.name for group in groups] == ["\u00e9"]


@pytest.fixture
def vcf(tmp_path):
    return Genotypes.random(60, 70, 1).write_vcf(tmp_path / "x.vcf")


def test_names_that_do_not_match(vcf, save):
    with pytest.warns(UserWarning, match=r"line 2: .*no sample S10 \(did you mean s10\?\)"):
        assert read_vcf(vcf, save("popmap", "s0 P\nS10 P\ns1 Q\n")).sizes == (2, 2)
    with pytest.raises(InputError, match=r"line 2: .*no sample x, nor any other of .* Q"):
        read_vcf(vcf, save("popmap", "s0 P\nx Q\n"))
    with pytest.raises(InputError, match=r"no population Nort \(did you mean North\?\)"):
        read_vcf(vcf, {"North": ["s0", "s1"]}, populations=["Nort"])


def test_ages_make_axes(vcf, save):
    text = "sample,pop,years BP\ns0,Q,\ns1,P,2500\ns2,P,0\ns3,P,2500\n"
    spectrum = read_vcf(vcf, save("popmap", text))
    assert spectrum.populations == ("Q", "P", "P_sampled_2500_0")
    assert (spectrum.sizes, spectrum.time_units) == ((2, 2, 4), "years")


@pytest.mark.parametrize("name", ["age", "Age", "time", "age_days"])
def test_the_ages_of_animals_make_no_axes(name, vcf, save):
    text = f"sample pop {name}\ns0 A 2\ns1 A 730\ns2 B juvenile\ns3 B 3\n"
    with pytest.warns(UserWarning, match=f"the column {name} is not used"):
        assert read_vcf(vcf, save("popmap", text)).populations == ("A", "B")


def test_a_point_is_decimal_where_another_row_shows_it(save):
    popmap = read_popmap(save("popmap", "sample pop generations_ago\na P 277.586\nb P 0.5\n"))
    assert [group.age for group in popmap.groups()] == [0.5, 277.586]


def test_a_header_of_unknown_words_is_pointed_out(vcf, save):
    with pytest.raises(InputError, match=r"line 1: .*if this is a header"):
        read_vcf(vcf, save("popmap", "Tier Herkunft\ns0 P\ns1 P\n"))


def test_too_many_axes_are_refused(vcf):
    with pytest.raises(LimitError, match="has 70 populations"):
        read_vcf(vcf, {f"s{i}": f"P{i}" for i in range(70)})


@pytest.mark.filterwarnings("ignore:.*the last line has no end")
@pytest.mark.parametrize("separator", ["\t", ",", ";", " ", "|", ", "])
def test_random_tables_keep_their_values_and_lines(separator, save, monkeypatch):
    monkeypatch.setattr(tables, "_CHUNK_CHARACTERS", 200)
    monkeypatch.setattr(tables, "_LINES_SEARCHED", 5)
    rng = np.random.default_rng(0)
    values = rng.standard_normal(200) * 10.0 ** rng.integers(-300, 300, 200)
    names = rng.choice(["a", "x y", "1;2", "é,#"], 200).tolist()
    lines, numbers = ["A title", f"Name{separator}VALUE"], []
    for name, value in zip(names, values.tolist(), strict=True):
        lines += [rng.choice(["", "# 1 2", separator])] * (rng.random() < 0.05)
        lines.append(f'"{name}"{separator}{value}')
        numbers.append(len(lines))
    with tables.open_table(save("x", "\n".join(lines)), lambda keys: "value" in keys, "") as table:
        rows = table.read(numbers=[1])
    assert (rows.text(0), rows.lines.tolist()) == (names, numbers)
    np.testing.assert_array_equal(rows.numbers(1), values)
