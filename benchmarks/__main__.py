"""`python -m benchmarks [NAME...]` runs the `bench_NAME` modules and prints a Markdown table."""

import sys
from importlib import import_module
from pathlib import Path


def main() -> None:
    every = sorted(path.stem[6:] for path in Path(__file__).parent.glob("bench_*.py"))
    print("| Work | QSOViz | Peer | Result | Target |\n|---|---|---|---|---|")
    for name in sys.argv[1:] or every:
        for row in import_module(f"benchmarks.bench_{name}").run():
            target = row.target if row.met else f"{row.target}: **missed**"
            print(f"| {row.work} | {row.ours} | {row.peer} | {row.result} | {target} |", flush=True)


if __name__ == "__main__":
    main()
