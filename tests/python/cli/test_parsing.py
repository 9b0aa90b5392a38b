import pytest

from driftfit.cli.main import build_parser
from driftfit.cli.parsing import pairs
from driftfit.errors import InputError


def test_pairs_allow_spaces_and_bare_names():
    assert pairs(" A = 1,B@5=2, C,") == {"A": "1", "B@5": "2", "C": ""}
    with pytest.raises(InputError, match="A is given twice"):
        pairs("A=1,A=2")


@pytest.mark.parametrize(
    ("option", "text", "value"),
    [
        ("project", "4, 6", [4, 6]),
        ("project", "A:4,chr:B=6", {"A": 4, "chr:B": 6}),
        ("rename", "a b=A,x:y=B", {"a b": "A", "x:y": "B"}),
    ],
)
def test_options_of_pairs(option, text, value):
    assert getattr(build_parser().parse_args(["sfs", "x", f"--{option}", text]), option) == value


@pytest.mark.parametrize(
    ("option", "text", "message"),
    [
        ("project", "A=4,B", "expected sizes like"),
        ("project", "", "expected sizes like"),
        ("project", "A=4,A=6", "A is given twice"),
        ("rename", "A=", "expected pairs like"),
        ("sequence-length", "all", "expected a number or 'total'"),
    ],
)
def test_bad_values_are_named_with_their_option(capsys, option, text, message):
    with pytest.raises(SystemExit, match="2"):
        build_parser().parse_args(["sfs", "x", f"--{option}", text])
    assert f"--{option}: {message}" in capsys.readouterr().err
