"""Ten times the paper's training sample."""

import shutil
from collections.abc import Iterator

from benchmarks.bench_dashboard import at_a_glance
from benchmarks.commands import exports, step, verdicts_to_basis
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
    size, folder = "survey size", study.folder
    yield step(f"{size}: on to the basis", None, "run", folder, "--until", "basis")
    yield from verdicts_to_basis(size, study, 5, None)
    yield step(f"{size}: the rest of `run`", None, "run", folder)
    yield step(f"{size}: `run` with nothing to do", 2, "run", folder)
    yield step(f"{size}: `status`", 0.5, "status", folder)
    yield from at_a_glance(size, study)
    yield from exports(size, folder, None)
    shutil.rmtree(folder)
