"""Fit spectra for their redshifts with either engine."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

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
        self.basis, self.rank = basis, Ranker(basis, settings)
        self.engine: Callable
        if settings.engine == "redrock":
            from qsoanalysis.fitting.redrock_engine import Redrock  # slow to import

            self.engine = Redrock(basis, settings)
        else:
            self.engine = Scanner(basis, settings)

    def __call__(self, spectra: Sequence[Spectrum]) -> list[Fit]:
        fits = list(map(self.rank, spectra, self.engine(spectra)))
        return list(map(self._summed, spectra, fits)) if isinstance(self.engine, Scanner) else fits

    def _summed(self, spectrum: Spectrum, fit: Fit) -> Fit:
        """The fit with its best model's own chi-square, in place of the parabola's."""
        best, *others = fit.minima
        if not best.n_pixels:
            return fit
        residual = spectrum.flux - self.basis.model(best.coefficients, best.z, spectrum.grid)
        used = (spectrum.ivar > 0) & np.isfinite(residual)
        chi2 = float(residual[used] ** 2 @ spectrum.ivar[used])
        return replace(fit, minima=(replace(best, chi2=chi2, n_pixels=int(used.sum())), *others))
