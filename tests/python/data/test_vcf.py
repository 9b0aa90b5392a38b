"""VCF and BCF: each kind of record, and random files against a plain count."""

import gzip
import re
from collections import Counter

import numpy as np
import pytest

from bench._genotypes import Genotypes, recode
from driftfit import read_vcf
from driftfit.data import stream_counts
from driftfit.data.genotypes import sites, vcf
from driftfit.errors import InputError, LimitError

HEADER = """\
##fileformat=VCFv4.3
##FILTER=<ID=q10,Description="Low, ID=x">
##INFO=<ID=XAA,Number=1,Type=String,Description="">
##INFO=<ID=AA,Number=1,Type=String,Description="">
##INFO=<ID=AA_chimp,Number=1,Type=String,Description="">
##INFO=<ID=END,Number=1,Type=Integer,Description="">
##INFO=<ID=DP,Number=1,Type=Integer,Description="">
##FORMAT=<ID=GT,Number=1,Type=String,Description="">
##FORMAT=<ID=AD,Number=R,Type=Integer,Description="">
##FORMAT=<ID=DP,Number=1,Type=Integer,Description="">
##FORMAT=<ID=GQ,Number=1,Type=Integer,Description="">
##FORMAT=<ID=FT,Number=1,Type=String,Description="">
##FORMAT=<ID=GL,Number=G,Type=Float,Description="">
##FORMAT=<ID=GP,Number=G,Type=Float,Description="">
##FORMAT=<ID=RD,Number=.,Type=Integer,Description="">
##FORMAT=<ID=RO,Number=.,Type=Integer,Description="">
##FORMAT=<ID=AO,Number=.,Type=Integer,Description="">
##FORMAT=<ID=NR,Number=.,Type=Integer,Description="">
##FORMAT=<ID=DPR,Number=R,Type=Integer,Description="">
##FORMAT=<ID=SDP,Number=1,Type=Integer,Description="">
##FORMAT=<ID=ADF,Number=.,Type=Integer,Description="">
##FORMAT=<ID=ADR,Number=.,Type=Integer,Description="">
##FORMAT=<ID=PL,Number=.,Type=Integer,Description="">
##FORMAT=<ID=MIN_DP,Number=.,Type=Integer,Description="">
##FORMAT=<ID=LEN,Number=.,Type=Integer,Description="">
##contig=<ID=1>
##contig=<ID=2>
##contig=<ID=X>
"""
FIRST_LINE = HEADER.count("\n") + 2
POPMAP = {"a": "P", "b": "P", "c": "P"}
PLAIN = "1 1 . A C . PASS AA=A GT 0/0 0/0 0/1"


def text_of(records, samples="abc"):
    columns = "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT " + " ".join(samples)
    return HEADER + "".join(line.replace(" ", "\t") + "\n" for line in [columns, *records])


@pytest.fixture(params=[".vcf", ".bcf"])
def write(request, save):
    def write(records, samples="abc"):
        path = save("x.vcf", text_of(records, samples))
        return path if request.param == ".vcf" else recode(path, path.with_suffix(".bcf"))

    return write


MANY_ALTS = ",".join("A" + "T" * length for length in range(1, 70)) + ",G"
# The record from REF on; options; and its (derived, called), or why it is dropped.
RECORDS = {
    "plain": ("A G . PASS AA=A GT 0/1 1|1 0/0", {}, (3, 6)),
    "ALT is ancestral": ("A G . . AA=G GT 0/1 0/0 0/0", {}, (5, 6)),
    "low confidence": ("A G . . AA=a GT 0/1 0/1 0/0", {}, (2, 6)),
    "low confidence, dropped": (
        "A G . . AA=a GT 0/1 0/1 0/0",
        {"low_confidence": "drop"},
        "ancestral allele of low confidence",
    ),
    "bars": ("A G . . AA=G||| GT 0/1 0/1 0/0", {}, (4, 6)),
    "bars, lower case": ("A G . . AA=g||| GT 0/1 0/1 0/0", {}, (4, 6)),
    "third base": ("A G . . AA=T GT 0/1 0/1 0/0", {}, "ancestral allele is a third base"),
    "third base, folded": ("A G . . AA=T GT 0/1 0/1 0/0", {"fold": True}, (2, 6)),
    "AA is a dot": ("A G . . AA=. GT 0/1 0/1 0/0", {}, "no ancestral allele"),
    "AA is N": ("A G . . AA=N GT 0/1 0/1 0/0", {}, "no ancestral allele"),
    "AA is a dash": ("A G . . AA=- GT 0/1 0/1 0/0", {}, "no ancestral allele"),
    "AA among others": ("A G . . XAA=A;AA_chimp=A;AA=G GT 0/1 0/1 0/0", {}, (4, 6)),
    "AA_chimp": ("A G . . AA_chimp=G GT 0/1 0/1 0/0", {}, (4, 6)),
    "filtered": ("A G . q10 AA=A GT 0/1 0/1 0/0", {}, "failed FILTER"),
    "filtered, kept": ("A G . q10 AA=A GT 0/1 0/1 0/0", {"keep_filtered": True}, (2, 6)),
    "half call": ("A G . . AA=A GT ./1 0/1 0/0", {}, (2, 5)),
    "half call, dropped": ("A G . . AA=A GT ./1 0/1 0/0", {"half_calls": "drop"}, (1, 4)),
    "missing": ("A G . . AA=A GT ./. 0/1 .", {}, (1, 2)),
    "haploid beside diploid": ("A G . . AA=A GT 1 0/1 0", {}, (2, 4)),
    "two ALTs, one seen": ("A G,T . . AA=A GT 0/2 0/2 0/0", {}, (2, 6)),
    "two ALTs, no REF": ("A G,T . . AA=T GT 1/2 1/2 2/2", {}, (2, 6)),
    "three alleles": ("A G,T . . AA=A GT 0/2 0/1 0/0", {}, "more than two alleles"),
    "allele 70": (f"A {MANY_ALTS} . . AA=A GT 0/70 70/70 0/0", {}, (3, 6)),
    "indel": ("AT A . . AA=A GT 0/1 0/1 0/0", {}, "not a SNP"),
    "star": ("A * . . AA=A GT 0/1 0/1 0/0", {}, "not a SNP"),
    "star beside a SNP": ("A G,* . . AA=A GT 0/1 0/2 0/0", {}, (1, 5)),
    "padded": ("ATG ATC . . AA=ATG GT 0/1 0/1 0/0", {}, (2, 6)),
    "padded, ALT is ancestral": ("ATG ACG . . AA=acg GT 0/1 0/1 0/0", {}, (4, 6)),
    "padded, AA is the SNP's": ("ATG ATC . . AA=C GT 0/1 0/1 0/0", {}, (4, 6)),
    "padded, AA is the pad's": ("ATG ATA . . AA=A GT 0/1 0/1 0/0", {}, "no ancestral allele"),
    "beside an insertion": ("A G,AT,GT . . AA=A GT 0/1 2/3 2/2", {}, (2, 6)),
    "beside a deletion": ("AT GT,A . . AA=AT GT 0/1 1/2 2/2", {}, (2, 6)),
    "under a deletion": ("ATC AGC,AC . . AA=ATC GT 0/1 1/2 0/0", {}, (2, 5)),
    "after a deletion": ("CAAGT CAGC . . AA=CAAGT GT 0/1 1/1 0/0", {}, (3, 6)),
    "before an insertion": ("CGT TGAAT . . AA=CGT GT 0/1 1/1 0/0", {}, (3, 6)),
    "padded indel": ("CAAAG CAAG,CAAAAG . . . GT 0/1 0/2 0/0", {}, "not a SNP"),
    "indel padded after": ("GA A . . . GT 0/1 0/1 0/0", {}, "not a SNP"),
    "inversion": ("AAAAACCCCC GGGGGTTTTT . . . GT 0/1 0/1 0/0", {}, "not a SNP"),
    "breakend": ("A G]2:9] . . . GT 0/1 0/1 0/0", {}, "not a SNP"),
    "VarScan's AD": ("A G . . AA=A GT:RD:AD 0/0:9:0 1/1:0:9 0/0:0:0", {}, (2, 4)),
    "AD of ALT alone": ("A G . . AA=A GT:DP:AD 0/0:9:0 0/1:9:4 0/0:0:0", {}, (1, 4)),
    "dots in AD": ("A G . . AA=A GT:AD 0/0:0,. 0/1:5,5 0/0:.,0", {}, (1, 2)),
    "a short AD": ("A G . . AA=A GT:AD 0/0:0 1/1:0,5 0/0:.,.", {}, (2, 6)),
    "RO and AO": ("A G . . AA=A GT:RO:AO 0/0:9:0 1/1:0:9 0/0:0:0", {}, (2, 4)),
    "AO alone": ("A G . . AA=A GT:AO 0/0:0 1/1:9 0/0:0", {}, (2, 6)),
    "NR": ("A G . . AA=A GT:NR 0/0:0 0/1:9 0/0:10", {}, (1, 4)),
    "DPR": ("A G . . AA=A GT:DPR 0/0:0,0 0/1:4,5 0/0:9,0", {}, (1, 4)),
    "SDP": ("A G . . AA=A GT:SDP 0/0:0 0/1:9 0/0:9", {}, (1, 4)),
    "samtools' <X>": ("A <X> . . AA=A GT 0/0 0/0 0/0", {}, "invariant"),
    "strands": ("A G . . AA=A GT:ADF:ADR 0/0:0,0:3,0 0/1:1,1:0,0 0/0:0,0:0,0", {}, (1, 4)),
    "flat PL": ("A G . . AA=A GT:PL 0/0:0,0,0 0/1:9,0,9 0/0:0,3,30", {}, (1, 4)),
    "flat GL": ("A G . . AA=A GT:GL 0/0:0,-0.0,0 0/1:-1,0,-1 0/0:0,-0.3,-3", {}, (1, 4)),
    "level GL": ("A G . . AA=A GT:GL 0/0:-0.48,-0.48,-0.48 0/1:-1,-0.1,-1 0/0:.", {}, (1, 4)),
    "flat GP": ("A G . . AA=A GT:GP 0/0:0.33,0.33,0.33 0/1:0,1,0 0/0:0.5,0.5,0", {}, (1, 4)),
    "GQ alone": ("A G . . AA=A GT:GQ 0/0:0 0/1:10 0/0:.", {}, (1, 4)),
    "FT": ("A G . . AA=A GT:FT 0/1:PASS 1/1:lowGQ 0/0:.", {}, (1, 4)),
    "FT, kept": ("A G . . AA=A GT:FT 0/1:PASS 1/1:q10 0/0", {"keep_filtered": True}, (3, 6)),
    "no ALT": ("A . . . AA=A GT 0/0 0/0 0/0", {}, "invariant"),
    "lower case": ("a g . . AA=G GT 0/1 0/1 0/0", {}, (4, 6)),
    "no reads in AD and DP": (
        "A G . . AA=A GT:AD:DP:GQ 0/0:0,0:0:0 0/1:1,2:3:9 1/1:0,4",
        {},
        (3, 4),
    ),
    "no reads in DP": ("A G . . AA=A GT:DP 0/0:0 0/1:300 0/0:.", {}, (1, 4)),
    "fields left off": ("A G . . AA=A GT:AD:DP 0/1 0/1:.:. 0/0:10,0", {}, (2, 6)),
    "no GT": ("A G . . AA=A DP 1 2 3", {}, "no GT field"),
    "transition": ("A G . . AA=A GT 0/1 0/1 0/0", {"transversions": True}, "not a transversion"),
    "few calls": ("A G . . AA=A GT 0/1 ./. 0/0", {"min_called": 5}, "too few calls"),
    "excluded": (
        "A G . . AA=A GT 0/1 0/1 0/0",
        {"exclude_chromosomes": ["chr2"]},
        "outside the chosen regions",
    ),
}


@pytest.mark.parametrize("name", RECORDS)
def test_record(name, write, table_of):
    record, options, expected = RECORDS[name]
    spectrum = read_vcf(write([PLAIN, f"2 1 . {record}"]), POPMAP, polarize="aa", **options)
    dropped = isinstance(expected, str)
    assert table_of(spectrum) == {(1, 6): 1} | ({} if dropped else {expected: 1})
    assert spectrum.ledger.dropped == ({expected: 1} if dropped else {})
    assert (spectrum.ledger.read, spectrum.ledger.kept) == (2, 2 - dropped)


def test_each_snp_in_a_longer_record_counts(write, save):
    records = [
        "1 50 rs1 CC TA . . . GT 1/0 0/0 1/1",
        "1 90 . GACCA TACCA,GACCT,TACCT . . . GT 0/1 0/2 3/2",
    ]
    stream = stream_counts(write(records), save("dates", "sample generation\na 0\nb 0\nc 0\n"))
    chunks = list(stream)
    assert [label for c in chunks for label in c.labels()] == ["rs1", "1:51", "1:90", "1:94"]
    assert np.vstack([chunk.derived for chunk in chunks]).ravel().tolist() == [3, 3, 2, 3]
    assert (stream.ledger().read, stream.ledger().unpacked, stream.ledger().kept) == (2, 2, 4)


def test_a_block_has_its_length_and_needs_reads(write):
    records = [
        "1 1 . A <*> . . END=900 GT:MIN_DP 0/0:0",
        "1 901 . A <*> . . END=999 GT:MIN_DP 0/0:30",
        "1 1000 . A G,<*> . . . GT 0/1",
        "1 1001 . A <*> . . . GT:LEN 0/0:400",
    ]
    assert read_vcf(write(records, "a"), {"a": "P"}).sequence_length == 500


def test_a_sample_inside_its_own_block_has_the_reference(write, table_of):
    records = [
        "1 1 . A <*> . . . GT:LEN 0/0:20 0/0:9 0/0:5",
        "1 10 . A G . . AA=A GT . 0/1 .",
        "2 10 . A G . . AA=A GT . 0/1 .",
    ]
    assert table_of(read_vcf(write(records), POPMAP)) == {(1, 4): 1, (1, 2): 1}


@pytest.mark.parametrize("end", ["GT 0/0 0/1 0", "GT:DP 0/0:9 0/1:9 0/0", "GT:AD 0/1:1,1 . 0/0:9,"])
def test_a_last_call_that_is_cut_short_is_refused(end, save):
    with pytest.raises(InputError, match="is truncated"):
        read_vcf(save("x.vcf", text_of([PLAIN, f"1 2 . A C . . . {end}"])[:-1]), POPMAP)


def test_leading_phase_marks(save, table_of):
    path = save("x.vcf", text_of(["1 1 . A G . . AA=A GT |0|1 /1/1 /0"]))
    assert table_of(read_vcf(path, POPMAP)) == {(3, 5): 1}


def test_the_ledger_counts_doubtful_calls(write):
    notes = str(read_vcf(write(["1 1 . A G . . AA=a GT ./1 0/. 0/0"]), POPMAP).ledger)
    assert "1 are of low confidence" in notes
    assert "like ./1: 2" in notes


@pytest.mark.parametrize("chunk_bytes", [1, 1 << 22])
def test_a_position_counts_once(write, table_of, monkeypatch, chunk_bytes):
    monkeypatch.setattr(sites, "_CHUNK_BYTES", chunk_bytes)
    split = ["1 5 . A G . . AA=A GT 0/1 0/0 0/0", "1 5 . A T . . AA=A GT 0/0 0/1 0/0"]
    one_unseen = ["1 7 . A G . . AA=A GT 0/0 0/0 0/0", "1 7 . A T . . AA=A GT 1/1 0/1 0/0"]
    spectrum = read_vcf(write([PLAIN, PLAIN, *split, *one_unseen]), POPMAP)
    assert table_of(spectrum) == {(1, 6): 1, (3, 6): 1}
    assert spectrum.ledger.dropped == {"repeats a position": 3, "more than two alleles": 1}


def test_all_sites_give_the_length(write):
    records = [
        PLAIN,
        "1 2 . A . . . . GT 0/0 0/0 0/0",
        "1 3 . A <NON_REF> . . END=102 GT 0/0 0/0 0/0",
        "1 103 . A <*> . . END=150 GT 0/0 0/0 ./.",
        "1 151 . A G . . AA=A GT 0/1 0/0 ./.",
        "1 152 . A C . . AA=N GT 0/1 0/0 0/0",
    ]
    assert read_vcf(write(records), POPMAP).sequence_length == pytest.approx(152 * 2 / 3)
    # Invariant sites meet the same rule as SNPs, so only the unpolarised SNP shrinks it further.
    projected = read_vcf(write(records), POPMAP, project=[6], polarize="aa")
    assert projected.sequence_length == pytest.approx(103 / 2)


@pytest.mark.parametrize("annotated", [slice(0, 2), slice(2, 10)])
def test_polarization_follows_the_whole_file(annotated, save, monkeypatch):
    monkeypatch.setattr(sites, "_CHUNK_BYTES", 1)
    info = np.full(10, ".", dtype=object)
    info[annotated] = "AA=A"
    path = save(
        "x.vcf", text_of(f"1 {i + 1} . A C . . {info[i]} GT 0/1 1/1 1/1" for i in range(10))
    )
    spectrum = read_vcf(path, POPMAP)
    expected = (True, 10) if annotated.start == 0 else (False, 8)
    assert (spectrum.folded, spectrum.segregating_sites) == expected


def random_records(rng, samples):
    """Records of every shape, and each one's calls as lists of allele numbers."""
    for position in range(1, 151):
        alts = rng.permutation(["C", "G", "T"])[: rng.choice([1, 1, 2])]
        fields = rng.choice(["GT", "GT", "GT:DP", "GT:GQ:AD:DP"])
        tidy = rng.random() < 0.6
        highest = rng.integers(1, len(alts) + 1)
        words, calls = [], []
        for _ in samples:
            call = list(rng.choice([0, highest], 2 if tidy else rng.integers(1, 4)))
            lost = rng.random(1 if tidy else len(call)) < 0.15
            depth = rng.choice([0, 5, 10, 200, 70000]) if fields != "GT" else 1
            word = rng.choice(["/", "|"]).join(np.where(lost, ".", np.array(call).astype(str)))
            reads = ",".join(["0"] * len(alts) + [str(depth)])
            words.append(word + {"GT": "", "GT:DP": f":{depth}"}.get(fields, f":0:{reads}:."))
            calls.append(np.array(call)[~np.broadcast_to(lost | (depth == 0), len(call))])
        yield f"1 {position} . A {','.join(alts)} . . AA=A {fields} {' '.join(words)}", calls


@pytest.mark.parametrize("seed", range(4))
def test_random_records_match_a_plain_count(seed, write, table_of, monkeypatch):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(sites, "_CHUNK_BYTES", int(rng.choice([2000, 1 << 22])))
    samples = [f"s{i}" for i in range([4, 9, 17, 35][seed])]
    homes = ["P", "Q", *rng.choice(["P", "Q", ""], len(samples) - 2)]
    records, calls = zip(*random_records(rng, samples), strict=True)
    expected = Counter()
    for site in calls:
        alleles = [
            np.concatenate([call for call, home in zip(site, homes, strict=True) if home == name])
            for name in "PQ"
        ]
        if sum(map(len, alleles)) >= 2:
            expected[(*map(np.count_nonzero, alleles), *map(len, alleles))] += 1
    popmap = {name: home for name, home in zip(samples, homes, strict=True) if home}
    assert table_of(read_vcf(write(records, samples), popmap)) == expected


def test_more_samples_than_a_tally_holds(tmp_path):
    count = 40_000
    dosages = np.full((2, count), 2, dtype=np.uint8)
    dosages[0], dosages[1, 0] = 1, 1
    genotypes = Genotypes(dosages, ["P"] * count, np.array(["1", "1"]), np.array([1, 2]))
    spectrum = read_vcf(genotypes.write_vcf(tmp_path / "x.vcf"), genotypes.popmap)
    assert spectrum.configs.ravel().tolist() == [count, 2 * count - 1]


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: (text + "\n\n").replace("\tb\t", "\tb \t").encode(),
        lambda text: gzip.compress(text[:700].encode()) + gzip.compress(text[700:].encode()),
    ],
)
def test_other_ways_to_save_it(change, save, table_of):
    assert table_of(read_vcf(save("x.txt", change(text_of([PLAIN]))), POPMAP)) == {(1, 6): 1}


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ("1 2 . A C . . . GT 0/0 0/1", "has 2 samples, but the header names 3"),
        ("1 2 . A C . . . GT 0/0 0/1 0/0 0/0", "has 4 samples"),
        ("1 2 . A C . .", "has no genotypes"),
        ("1 2.5 . A C . . . GT 0/0 0/1 0/0", "POS is '2.5'"),
        ("1 2 .  C . . . GT 0/0 0/1 0/0", "REF or ALT is empty"),
        ("1 2 . A C . . . GT 0/0 0/2 0/0", "the genotype of b has the allele 2"),
        ("1 2 . A C . . . GT 0/0 0/-1 0/0", "the genotype of b has the allele -1"),
        ("1 2 . A C . . . GT 0/0 0/1 A/C", "the genotype of c is 'A/C'"),
        ("1 2 . A C . . . GT 0/0 0/1 0/99999999999", "the genotype of c is"),
        ("1 9 . A . . . END=3 GT 0/0 0/0 0/0", "END is not a position"),
        ("#CHROM POS", "a second header"),
    ],
)
def test_a_bad_record_is_placed(record, message, save):
    with pytest.raises(InputError, match=re.escape(f"x.vcf, line {FIRST_LINE + 1}: {message}")):
        read_vcf(save("x.vcf", text_of([PLAIN, record])), POPMAP)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("suffix", [".vcf", ".vcf.gz", ".bcf"])
def test_truncation_is_noticed(suffix, save, tmp_path):
    genotypes = Genotypes.random(3000, 12, 2)
    path = genotypes.write_vcf(tmp_path / "whole.vcf")
    whole = (path if suffix == ".vcf" else recode(path, path.with_suffix(suffix))).read_bytes()
    between_blocks = [found.start() for found in re.finditer(b"\x1f\x8b\x08\x04", whole)]
    cuts = [*np.random.default_rng(0).integers(len(whole), size=20), len(whole) - 3]
    for cut in cuts + between_blocks:
        if suffix != ".vcf" or not whole[:cut].endswith(b"\n"):
            with pytest.raises((InputError, UserWarning), match=r"cut\."):
                read_vcf(save("cut" + suffix, whole[:cut]), genotypes.popmap)


@pytest.mark.filterwarnings("ignore")
def test_damaged_records_never_crash(write, save):
    rng = np.random.default_rng(0)
    records = [record for record, _ in random_records(rng, "abc")][:10]
    whole = write(records).read_bytes()
    whole = bytearray(gzip.decompress(whole) if whole.startswith(b"\x1f") else whole)
    refusals = []
    for _ in range(150):
        damaged = whole.copy()
        damaged[rng.integers(whole.index(b"#CHROM"), len(whole))] = rng.integers(256)
        try:
            assert read_vcf(save("damaged", bytes(damaged)), POPMAP).ledger.read <= len(records)
        except InputError as error:
            refusals.append(str(error))
    assert len(refusals) > 20
    assert all("damaged" in message for message in refusals)


def test_an_endless_record_is_refused(save, monkeypatch):
    monkeypatch.setattr(vcf, "MAX_RECORD_BYTES", 1 << 20)
    with pytest.raises(LimitError, match="a record is over"):
        read_vcf(save("x.vcf", text_of([PLAIN, "1 2 " + "x" * (1 << 22)])), POPMAP)


def test_counts_stream_by_date(write, save):
    dates = save("dates.csv", "sample,years_ago\na,500\nb,0\nc,500\n")
    stream = stream_counts(write(["1 7 rs1 A G . . . GT 0/1 1/1 ./.", PLAIN]), dates)
    chunks = list(stream)
    assert [group.age for group in stream.groups] == [0, 500]
    assert [label for chunk in chunks for label in chunk.labels()] == ["rs1", "1:1"]
    assert np.vstack([chunk.derived for chunk in chunks]).tolist() == [[2, 1], [0, 1]]
    assert np.vstack([chunk.called for chunk in chunks]).tolist() == [[2, 2], [2, 4]]
