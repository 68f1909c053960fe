"""Every command and its Python twin, on the real spectra and at the paper's size."""

import os
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from unittest.mock import patch

from benchmarks.bench_clustering import SPECTRA, quick_amplitude_rate, setcoverpy_seconds
from benchmarks.bench_reading import rates
from benchmarks.studies import command, paper_study, real_spectra, scratch
from benchmarks.timing import Row, seconds, within
from qsoanalysis import Study
from qsoanalysis.fitting.fit import Fitter
from qsoanalysis.fitting.settings import FitSettings
from qsoanalysis.study.exports import EXPORTS
from qsoanalysis.study.fits_contest import prepared
from qsoanalysis.study.stages import result_of
from qsoanalysis.vetting.verdict import Verdict

PEER_FITS = 60


def _step(work: str, limit: float | None, *arguments: object, gigabytes: float = 4) -> Row:
    cost = command(*arguments)
    met = limit is None or (cost.seconds <= limit and cost.gigabytes <= gigabytes)
    return Row(work, str(cost), "", "", f"{limit:g} s" if limit else "", met, cost.seconds)


def _exports(size: str, study: Path) -> Iterator[Row]:
    took = {
        what: command(
            "export",
            study,
            what,
            "-o",
            scratch() / f"{study.name}-{what}{next(iter(kind.suffixes), '')}",
        ).seconds
        for what, kind in EXPORTS.items()
    }
    slow = sorted((what for what in took if took[what] > 5), key=took.__getitem__) or [
        max(took, key=took.__getitem__)
    ]
    times = ", ".join(f"`{what}` {took[what]:.1f} s" for what in slow)
    rest = max(took[what] for what in took if what not in slow)
    yield within(
        f"{size}: each of {len(took)} exports",
        max(took.values()),
        5,
        f"{times}; the others {rest:.1f} s at most",
    )


def _verdicts(size: str, study: Study) -> Iterator[Row]:
    """From saving a verdict to the new library and eigenspectra, as Apply does it."""
    analysis = study.run("basis")
    entries = sorted(analysis.library.included, key=lambda entry: -len(entry.candidate.members))
    largest, counts = entries[0].candidate, analysis.clustering.memberships["member"].value_counts()
    say = partial(Verdict, inspector="Benchmark")
    verdicts = {
        "an outlier is peculiar": say(subject=analysis.clustering.outliers[0], tags=("peculiar",)),
        "the largest cluster is rejected": say(
            subject=largest.archetype, kind="cluster", tags=("reject",), members=largest.members
        ),
        f"a member of {counts.iloc[0]} clusters is masked": say(
            subject=counts.index[0], masks=((5000, 5100),)
        ),
        "a large cluster's archetype is misclassified": say(
            subject=entries[1].candidate.archetype, tags=("misclassified",)
        ),
    }
    for what, verdict in verdicts.items():
        start = time.perf_counter()
        saved = study.record([verdict])
        study.run("basis")
        yield within(
            f"{size}: verdict to basis in Python or by Apply: {what}",
            time.perf_counter() - start,
            5,
        )
        study.log.undo(saved)
    saved = study.record([say(subject=analysis.clustering.outliers[1], tags=("peculiar",))])
    yield _step(
        f"{size}: the first of those by `run --until basis`",
        5,
        "run",
        study.folder,
        "--until",
        "basis",
    )
    study.log.undo(saved)


def _real(folder: Path) -> Iterator[Row]:
    study, size = scratch() / "real", "958 real spectra"
    with patch.dict(os.environ, QSOVIZ_REFERENCE=str(folder.parent / "reference")):
        yield _step(
            f"{size}: `init`",
            None,
            "init",
            study,
            folder / "sdss",
            "--catalog",
            folder / "catalog.csv",
        )
        yield _step(f"{size}: `run --until basis`", None, "run", study, "--until", "basis")
        yield _step(f"{size}: the rest of `run`, with four bases", None, "run", study)
        yield from _exports(size, study)
        yield _step(
            f"{size}: `fit`",
            None,
            "fit",
            folder / "sdss",
            "--basis",
            study,
            "-o",
            scratch() / "fit.csv",
        )
        yield _step(f"{size}: `report`", None, "report", study, "-o", scratch() / "real.html")
        yield _step(f"{size}: `evaluate`", None, "evaluate", study)


def _against_the_peers(study: Study, ours: float) -> Row:
    """The peers' time is their rate on a subsample, in this run, times the size of the job."""
    analysis = study.analysis()
    (basis,), tested = (
        (each.basis for each in result_of("basis", analysis).sets),
        result_of("fits", analysis),
    )
    spectra = [prepared(analysis, name) for name in analysis.ids_in("standard")[:PEER_FITS]]
    redrock = Fitter(basis, FitSettings(engine="redrock"))
    redrock(spectra[:1])
    per_fit = seconds(lambda: redrock(spectra), 1) / PEER_FITS
    fitted = (
        len(tested.table)
        + (tested.variant_fits["variant"] != "No corrections").sum()
        + len(tested.size_fits)
    )
    sizes = [len(each.ids) for each in analysis.clustering.bins.values()]
    own_rates, astropy_rate = rates()
    # Reading, distances and fits are given both cores; composites and EMPCA are given for free.
    peer = (
        len(study.spectra) / astropy_rate
        + sum(n * (n - 1) / 2 for n in sizes) / quick_amplitude_rate()
        + fitted * per_fit
    ) / 2
    peer += setcoverpy_seconds()[0] * sum(sizes) / SPECTRA / 2
    ours += len(study.spectra) / own_rates["with a catalogue"]
    chain = f"Astropy, SetCoverPy and redrock on both cores: at least {peer / 60:.0f} min"
    return Row(
        "paper's size: from files to all of B&D's tables",
        f"{ours:.0f} s",
        chain,
        f"at least {peer / ours:.0f}x",
        "30x",
        peer >= 30 * ours,
    )


def run() -> Iterator[Row]:
    yield _step("`qsoviz --help`", 0.5, "--help")
    if folder := real_spectra():
        yield from _real(folder)
    study, size = paper_study(), "paper's size"
    folder = study.folder
    steps = [
        _step(f"{size}: `run --until basis`", 30, "run", folder, "--until", "basis"),
        _step(
            f"{size}: maps, line widths and suggestions",
            None,
            "run",
            folder,
            "--until",
            "suggestions",
        ),
        _step(
            f"{size}: the fits stage, with two bases and Table 3",
            60,
            "run",
            folder,
            "--until",
            "fits",
        ),
    ]
    yield from steps
    yield _step(f"{size}: archetypes' shares and diversity", None, "run", folder)
    yield _against_the_peers(study, sum(each.seconds for each in steps))
    yield _step(f"{size}: `run` with nothing to do", 2, "run", folder)
    yield _step(f"{size}: `status`", 0.5, "status", folder)
    yield from _exports(size, folder)
    yield from _verdicts(size, study)
