"""Ten times the paper's training sample."""

import shutil
from collections.abc import Iterator

from benchmarks.studies import TRAINING, command, mocks, scratch
from benchmarks.timing import Row
from qsoanalysis import Study

SPECTRA = 130_000


def run() -> Iterator[Row]:
    study = Study.create(scratch() / "survey", mocks(TRAINING, SPECTRA))
    cost = command("run", study.folder, "--until", "clusters")
    bins = study.analysis().clustering.bins.values()
    spectra, archetypes = (
        sum(len(getattr(each, name)) for each in bins) for name in ("ids", "archetypes")
    )
    gap = f"{archetypes:,} archetypes, at most {sum(each.excess for each in bins):,} above minimal"
    met = cost.seconds < 1200 and cost.gigabytes < 8
    yield Row(
        f"{spectra:,} training spectra: `run --until clusters`",
        str(cost),
        "",
        gap,
        "20 min, 8 GB",
        met,
    )
    cost = command("run", study.folder, "--until", "basis")
    yield Row(f"{spectra:,} training spectra: on to the basis", str(cost), "", "", "", True)
    shutil.rmtree(study.folder)
