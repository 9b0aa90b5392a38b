"""Run the examples of one Markdown page, in order, in a scratch folder.

    python tests/python/docs/runner.py docs/jax.md

What a fenced block does depends on its first line:

    python              runs; all of a page's blocks share their variables
    console             each `$ ` line runs in a shell of its own, with its `\\` continuations;
                        the lines below it are its output
    text output         the output of the Python block before it
    yaml file=NAME      is saved as NAME (any language)
    cpp from=PATH       must be an excerpt of that file of the repository (any language)

Each line of output that a page shows must be printed, in that order. Lines may be left out, `...`
stands for any text, and numbers may differ by 2% or in their last digit. A command must fail if,
and only if, its output shows `error:`.

Code that cannot run here has `<!-- not run: WHY -->` on the line above its fence.
"""

import contextlib
import io
import os
import re
import signal
import subprocess
import sys
import tempfile
import textwrap
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
CODE = {"python", "py", "pycon", "console", "sh", "bash", "shell", "cpp", "cmake"}
FENCE = re.compile(
    r"(?P<skip><!-- not run: [^\n]+ -->\s*?)?^(?P<fence> *```+)(?P<info>[^\n]*)\n"
    r"(?P<body>.*?)^(?P=fence)$",
    re.DOTALL | re.MULTILINE,
)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
NUMBER = r"-?\d+(?:,\d{3})*(?:\.\d+)?(?:e[-+]?\d+)?"


class ExampleError(Exception):
    pass


@dataclass(frozen=True)
class Block:
    line: int
    language: str
    options: dict[str, str]
    text: str
    skipped: bool


def read_blocks(text):
    for found in FENCE.finditer(text):
        language, *words = found["info"].split() or [""]
        yield Block(
            line=text.count("\n", 0, found.start("fence")) + 1,
            language=language,
            options=dict(word.partition("=")[::2] for word in words),
            text=textwrap.dedent(found["body"]),
            skipped=found["skip"] is not None,
        )


def close(shown, printed):
    shown, printed = (Decimal(number.replace(",", "")) for number in (shown, printed))
    last_digit = Decimal(1).scaleb(exponent) if (exponent := shown.as_tuple().exponent) else 0
    return abs(shown - printed) <= max(abs(shown) / 50, last_digit)


def line_matches(shown, printed):
    pattern, numbers = "", []
    for ellipsis, number, other in re.findall(rf"(\.\.\.)|({NUMBER})|(\S)", shown):
        pattern += r"\s*" + (".*?" if ellipsis else re.escape(other) or f"(?>({NUMBER}))")
        numbers += [number] if number else []
    found = re.fullmatch(pattern, printed.strip())
    return found is not None and all(map(close, numbers, found.groups()))


def check_output(shown, printed):
    remaining = iter(printed.splitlines())
    for line in shown.splitlines():
        if line.strip() in ("", "..."):
            continue
        if not any(line_matches(line, candidate) for candidate in remaining):
            raise ExampleError(f"the page shows\n{line}\nbut the output is\n{printed}")


def run_console(text):
    if not text.startswith("$ "):
        raise ExampleError("a console block starts with '$ '")
    for command, shown in COMMAND.findall(text):
        done = subprocess.run(
            ["bash", "-e", "-o", "pipefail", "-c", command],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        failed = done.returncode not in (0, 128 + signal.SIGPIPE)
        if failed != ("error:" in shown):
            raise ExampleError(f"$ {command}\nexited with {done.returncode}:\n{done.stdout}")
        check_output(shown, done.stdout)


class Page:
    def __init__(self, path):
        self.path = path
        self.variables = {"__name__": "__main__"}
        self.printed = ""

    def run(self):
        for block in read_blocks(self.path.read_text()):
            try:
                self.run_block(block)
            except ExampleError as error:
                raise ExampleError(f"{self.path}:{block.line}: {error}") from None

    def run_block(self, block):
        if block.language == "python":  # even one that is not run must parse
            code = compile("\n" * block.line + block.text, str(self.path), "exec")
        if block.skipped:
            return
        if "file" in block.options:
            Path(block.options["file"]).write_text(block.text)
        elif "from" in block.options:
            source = (ROOT / block.options["from"]).read_text()
            if "".join(block.text.split()) not in "".join(source.split()):
                raise ExampleError(f"this is not an excerpt of {block.options['from']}")
        elif "output" in block.options:
            check_output(block.text, self.printed)
        elif block.language == "python":
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                exec(code, self.variables)
            self.printed = printed.getvalue()
        elif block.language == "console":
            run_console(block.text)
        elif block.language in CODE:
            raise ExampleError("make this a python or console block, or say why it is not run")


if __name__ == "__main__":
    page = Page(Path(sys.argv[1]).resolve())
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    os.environ["MPLBACKEND"] = "Agg"
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        try:
            page.run()
        except ExampleError as error:
            sys.exit(str(error))
