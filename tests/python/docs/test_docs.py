"""Every example in the README and the manual runs, and prints what its page shows."""

import subprocess
import sys
from pathlib import Path

import pytest

RUNNER = Path(__file__).with_name("runner.py")
ROOT = Path(__file__).parents[3]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def run(page):
    command = [sys.executable, RUNNER, page]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page):
    done = run(page)
    assert done.returncode == 0, done.stderr


def test_blocks_share_files_and_variables(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "```yaml file=a.yaml\n41.3\n```\n"
        "```console\n$ cp a.yaml \\\n  b.yaml\n$ cat b.yaml; echo in 3 s\n41.2\nin ... s\n```\n"
        "```python\nx = float(open('b.yaml').read())\n```\n"
        "<!-- not run: needs a cluster -->\n```python\nx = 0\n```\n"
        f"1. A list:\n   ```python\n   print('x =', x, file=open(r'{tmp_path}/x', 'w'))\n   ```\n"
        "```console\n$ echo error: no; false\nerror: no\n```\n"
    )
    assert run(page).stderr == ""
    assert (tmp_path / "x").read_text() == "x = 41.3\n"


@pytest.mark.parametrize(
    ("block", "message"),
    [
        ("```python\n1 / 0\n```", 'page.md", line 3'),
        ("```console\n$ false | cat\n```", "page.md:2: $ false | cat\nexited with 1"),
        ("```console\n$ echo error: no\nerror: no\n```", "exited with 0"),
        ("```console\n$ echo loglik -10.0\nloglik -11.0\n```", "the page shows"),
        ("```console\n$ echo a; echo b\nb\na\n```", "the page shows"),
        ("```python\nprint(1)\n```\n```text output\n2\n```", "the page shows"),
        ("```sh\nls\n```", "say why it is not run"),
        ("```cpp from=CMakeLists.txt\nint x;\n```", "not an excerpt"),
        ("<!-- not run: slow -->\n```python\nif\n```", "SyntaxError"),
    ],
)
def test_a_broken_example_fails(tmp_path, block, message):
    (tmp_path / "page.md").write_text(f"# Title\n{block}\n")
    done = run(tmp_path / "page.md")
    assert done.returncode == 1
    assert message in done.stderr
