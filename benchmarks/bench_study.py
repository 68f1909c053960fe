"""Every command and its Python twin, on the real spectra and at the paper's size."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.bench_clustering import SPECTRA, quick_amplitude_rate, setcoverpy_seconds
from benchmarks.bench_dashboard import at_a_glance
from benchmarks.bench_reading import rates
from benchmarks.commands import exports, step, verdicts_to_basis
from benchmarks.studies import paper_study, published_templates, real_spectra, scratch
from benchmarks.timing import Row, seconds
from qsoanalysis import Study
from qsoanalysis.fitting.fit import Fitter
from qsoanalysis.fitting.settings import FitSettings
from qsoanalysis.study.stages.basis import bases_of
from qsoanalysis.study.stages.fits.comparison import prepared
from qsoanalysis.study.stages.fits.testing import fits_of

PEER_FITS = 60


def _real(folder: Path) -> Iterator[Row]:
    study, size = scratch() / "real", "958 real spectra"
    with published_templates():
        yield step(
            f"{size}: `init`",
            None,
            "init",
            study,
            folder / "sdss",
            "--catalog",
            folder / "catalog.csv",
        )
        yield step(f"{size}: screening", None, "run", study, "--until", "screening")
        yield step(f"{size}: on to the basis", None, "run", study, "--until", "basis")
        yield step(f"{size}: the rest of `run`, with four bases", None, "run", study)
        yield from exports(size, study)
        yield step(
            f"{size}: `fit`",
            None,
            "fit",
            folder / "sdss",
            "--basis",
            study,
            "-o",
            scratch() / "fit.csv",
        )
        yield step(f"{size}: `report`", 8, "report", study, "-o", scratch() / "real.html")
        yield from at_a_glance(size, Study.open(study))
        yield from verdicts_to_basis(size, Study.open(study))


def _against_the_peers(study: Study, ours: float) -> Row:
    """The peers' time is their rate on a subsample, in this run, times the size of the job."""
    analysis = study.analysis()
    (basis,), tested = (
        (each.basis for each in bases_of(analysis).sets),
        fits_of(analysis),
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
    yield step("`qsoviz --help`", 0.5, "--help")
    if folder := real_spectra():
        yield from _real(folder)
    study, size = paper_study(), "paper's size"
    folder = study.folder
    steps = [
        step(f"{size}: screening", None, "run", folder, "--until", "screening"),
        step(f"{size}: on to the basis", 30, "run", folder, "--until", "basis"),
        step(
            f"{size}: maps, lines and magnitudes",
            None,
            "run",
            folder,
            "--until",
            "magnitudes",
        ),
        step(
            f"{size}: the fits stage, with two bases and Table 3",
            60,
            "run",
            folder,
            "--until",
            "fits",
        ),
    ]
    yield from steps
    yield step(f"{size}: archetypes' shares and diversity", None, "run", folder)
    yield _against_the_peers(study, sum(each.seconds for each in steps))
    yield step(f"{size}: `run` with nothing to do", 2, "run", folder)
    yield step(f"{size}: `status`", 0.5, "status", folder)
    yield from exports(size, folder)
    yield from verdicts_to_basis(size, study, 2, 3)
