import pytest

from driftfit import Model
from driftfit.errors import InputError

MODEL = "time_units: generations\ndemes: [{name: A, epochs: [{start_size: 100}]}]\nmetadata:\n"


def chain(link, count):
    return "  a0: &a0 {x: 1}\n" + "".join(
        f"  a{k + 1}: &a{k + 1} {link.replace('*', f'*a{k}')}\n" for k in range(count)
    )


@pytest.mark.parametrize(
    ("metadata", "message"),
    [
        (chain("[*, *, *, *, *, *, *, *, *, *]", 9), "line 9: aliases repeat"),
        (chain("{<<: [*, *, *, *]}", 20), "aliases repeat"),
        (chain("[*]", 100), "nested more than"),
        ("  a: &m {a: *m}", "line 4: the alias .m is inside"),
        ("  a: " + "[" * 5000 + "]" * 5000, "line 4: is nested more than"),
        ("  a: 2020-13-45", "not valid YAML"),
    ],
    ids=range(6),
)
def test_endless_yaml_is_refused(tmp_path, metadata, message):
    (tmp_path / "a.yaml").write_text(MODEL + metadata)
    with pytest.raises(InputError, match=f"a.yaml.*{message}"):
        Model(tmp_path / "a.yaml")


def test_ordinary_aliases_are_read(tmp_path):
    (tmp_path / "a.yaml").write_text(MODEL + chain("{<<: *, y: [*]}", 3))
    assert Model(tmp_path / "a.yaml").document["metadata"]["a3"]["x"] == 1


def test_a_dictionary_that_holds_itself_is_refused():
    document = {}
    document["metadata"] = document
    with pytest.raises(InputError, match="holds itself"):
        Model(document)
