"""Each basis's fit to one spectrum, worked out on demand for the viewer."""

from collections.abc import Collection
from dataclasses import dataclass

from qsoanalysis.arrays import Floats
from qsoanalysis.eigenspectra.basis import Basis
from qsoanalysis.fitting.comparison import only_on
from qsoanalysis.fitting.fit import Fitter, chi2_curve
from qsoanalysis.fitting.result import Fit
from qsoanalysis.fitting.scan import Curve
from qsoanalysis.spectra.lattice import Grid
from qsoanalysis.spectra.spectrum import Spectrum
from qsoanalysis.study.analysis import Analysis
from qsoanalysis.study.basis import bases
from qsoanalysis.study.fits import fits
from qsoanalysis.study.fits_contest import Contest, prepared


@dataclass(frozen=True)
class OneFit:
    spectrum: Spectrum  # with the weights that were fitted
    basis: Basis
    fit: Fit

    def model(self, grid: Grid) -> Floats:
        return self.basis.model(self.fit.best.coefficients, self.fit.z, grid)

    def curve(self) -> Curve:
        return chi2_curve(self.spectrum, self.basis)


def fits_of(analysis: Analysis, name: str, stages_run: Collection[str]) -> list[OneFit]:
    """A test spectrum gets the very bases that the fits stage gave it, so its table rows match.

    A spectrum outside the study's range of redshifts gets none.
    """
    z = analysis.spectra[name].z
    own = analysis.stage(bases).at(z)
    if own is None or not own.basis.z_range[0] <= z <= own.basis.z_range[1]:
        return []
    contest = analysis.stage(_contests)[own.basis.subtype]
    used = [own.basis, *contest.rivals]
    if "fits" in stages_run:
        tested = analysis.stage(fits)
        used = [
            tested.bases[key] for key in tested.table["model"][tested.table["id"] == name]
        ] or used
    spectrum = only_on(prepared(analysis, name), contest.pixels)
    settings = analysis.settings.fitting.model_copy(update={"engine": "native"})
    found = [OneFit(spectrum, basis, Fitter(basis, settings)([spectrum])[0]) for basis in used]
    return [each for each in found if each.fit.best.n_pixels]


def _contests(analysis: Analysis) -> dict[str, Contest]:
    return {
        each.basis.subtype: Contest.of(analysis, each.basis) for each in analysis.stage(bases).sets
    }
