"""The studies that several benchmarks time, each simulated once, and timing a command."""

import atexit
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain
from pathlib import Path
from unittest.mock import patch

from qsoanalysis import Spectrum, Study
from qsoanalysis.parallel import batches, on_processes
from qsoanalysis.simulate.mocks import mock
from qsoanalysis.simulate.settings import Population

SEED = 9002  # used nowhere else
_ODD = {
    "nal": 0.03,
    "intrinsic_absorber": 0.01,
    "peculiar": 0.005,
    "star": 0.001,
    "wrong_redshift": 0.001,
}
TRAINING = Population(z_range=(1.57, 2.4), sn_range=(10.8, 60), planted=_ODD, repeats=0)
STANDARD = Population(z_range=(1.65, 2.29), sn_range=(5.2, 9.3), planted=_ODD, repeats=0)
BALS = Population(z_range=(1.65, 2.29), sn_range=(5.5, 40), planted={"bal": 1.0}, repeats=0)
PAPER = (TRAINING, 12_968), (STANDARD, 26_498), (BALS, 12_431)


@cache
def scratch() -> Path:
    folder = Path(tempfile.mkdtemp(prefix="qsoviz-bench-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def mocks(population: Population, count: int, seed: int = SEED) -> Iterator[Spectrum]:
    return chain.from_iterable(
        on_processes(partial(_batch, population, seed), batches(range(count), 500))
    )


def _batch(population: Population, seed: int, numbers: range) -> list[Spectrum]:
    return [mock(number, seed, population).spectrum for number in numbers]


@cache
def paper_study() -> Study:
    """Of Brodzeller & Dawson's size, simulated straight into the store."""
    parts = (mocks(*part, seed=SEED + number) for number, part in enumerate(PAPER))
    return Study.create(scratch() / "paper", chain.from_iterable(parts))


def real_spectra() -> Path | None:
    """The folder that the tests take real spectra from, if it is there."""
    folder = Path(os.environ.get("QSOVIZ_TEST_DATA", Path(__file__).parents[2] / "shared"))
    return folder / "spectra" if (folder / "spectra").is_dir() else None


def published_templates() -> AbstractContextManager[object]:
    """In this block, commands find the published templates that lie beside the real spectra."""
    folder = real_spectra()
    found = {"QSOVIZ_REFERENCE": str(folder.parent / "reference")} if folder else {}
    return patch.dict(os.environ, found)


@dataclass(frozen=True)
class Cost:
    seconds: float
    gigabytes: float  # peak, of the command and its workers, without the store's mapped pages

    def __str__(self) -> str:
        return f"{self.seconds:.{1 if self.seconds > 1 else 2}f} s, {self.gigabytes:.1f} GB"


def command(*arguments: object) -> Cost:
    """Run `qsoviz`, and measure it as a user would wait for it."""
    import psutil

    start, peak = time.perf_counter(), 0
    process = psutil.Popen(
        [sys.executable, "-m", "qsoviz", *map(str, arguments)], stdout=subprocess.DEVNULL
    )
    while True:
        try:
            memory = [each.memory_info() for each in (process, *process.children(recursive=True))]
            peak = max(peak, sum(each.rss - getattr(each, "shared", 0) for each in memory))
            status = process.wait(0.1)
            break
        except (psutil.TimeoutExpired, psutil.NoSuchProcess):
            continue
    if status:
        raise RuntimeError(f"qsoviz {arguments[0]} failed")
    return Cost(time.perf_counter() - start, peak / 1e9)
