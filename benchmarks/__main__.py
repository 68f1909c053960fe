"""`python -m benchmarks [NAME...]` runs `bench_NAME` modules, and puts their rows in the manual."""

import compileall
import re
import sys
from importlib import import_module
from pathlib import Path

from benchmarks.timing import Row

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
# The dashboard's come after the study's, which times the first run of the study that they share.
NAMES = (
    "reading",
    "clustering",
    "empca",
    "fit",
    "screening",
    "explain",
    "lines",
    "sample",
    "diversity",
    "study",
    "dashboard",
    "demo",
    "survey",
)
HEADER = "| Work | QSOViz | Peer | Result | Target |\n|---|---|---|---|---|\n"


def _line(row: Row) -> str:
    target = row.target if row.met else f"{row.target}: **missed**"
    line = f"| {row.work} | {row.ours} | {row.peer} | {row.result} | {target} |\n"
    print(line, end="", flush=True)
    return line


def main() -> None:
    for package in ("analysis", "qsoviz"):  # as pip does when it installs them
        compileall.compile_dir(PAGE.parents[1] / package, quiet=1)
    for name in sys.argv[1:] or NAMES:
        table = HEADER + "".join(map(_line, import_module(f"benchmarks.bench_{name}").run()))
        before, mark, after = PAGE.read_text("utf-8").partition(f"<!-- {name} -->\n")
        PAGE.write_text(before + mark + table + re.sub(r"\A(\|.*\n)*", "", after), "utf-8")


if __name__ == "__main__":
    main()
