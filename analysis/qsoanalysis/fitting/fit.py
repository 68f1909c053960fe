"""Fit spectra for their redshifts with either engine."""

from collections.abc import Callable, Iterator, Sequence

from qsoanalysis.eigenspectra.basis import Basis
from qsoanalysis.fitting.ranking import Ranker
from qsoanalysis.fitting.result import Fit
from qsoanalysis.fitting.scan import Curve, Scanner
from qsoanalysis.fitting.settings import FitSettings
from qsoanalysis.parallel import batches, on_processes, on_threads
from qsoanalysis.spectra.spectrum import Spectrum

BATCH = 64  # spectra in a task; only a few tasks are held at once
DEFAULTS = FitSettings()


def fit_spectra(
    spectra: Sequence[Spectrum], basis: Basis, settings: FitSettings = DEFAULTS, label: str = ""
) -> Iterator[Fit]:
    """Each spectrum's fit, in order, over the basis's redshifts and every pixel with ivar > 0."""
    spread: Callable = on_processes if settings.engine == "redrock" else on_threads
    for fits in spread(Fitter(basis, settings), batches(spectra, BATCH), label):
        yield from fits


def chi2_curve(spectrum: Spectrum, basis: Basis, settings: FitSettings = DEFAULTS) -> Curve:
    """The curve whose minima the native engine returns."""
    return Scanner(basis, settings).curve(spectrum)


class Fitter:
    """Fits a batch of spectra in the calling thread. Keep one to fit single spectra quickly."""

    def __init__(self, basis: Basis, settings: FitSettings = DEFAULTS) -> None:
        self.rank = Ranker(basis, settings)
        self.engine: Callable
        if settings.engine == "redrock":
            from qsoanalysis.fitting.redrock_engine import Redrock  # slow to import

            self.engine = Redrock(basis, settings)
        else:
            self.engine = Scanner(basis, settings)

    def __call__(self, spectra: Sequence[Spectrum]) -> list[Fit]:
        return list(map(self.rank, spectra, self.engine(spectra)))
