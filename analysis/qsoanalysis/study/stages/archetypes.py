"""The library's entries as archetypes for redshift fitting."""

from qsoanalysis.eigenspectra.archetypes import Archetypes, extrapolate
from qsoanalysis.eigenspectra.training import Eigenspectra
from qsoanalysis.study.stages.basis import bases_of, spectra_of
from qsoanalysis.study.stages.inputs import Inputs
from qsoanalysis.study.stages.library import library_of


def archetypes_of(inputs: Inputs, found: Eigenspectra) -> Archetypes:
    """The model of each library entry at this set's redshifts, over all its wavelengths."""
    spectra = spectra_of(inputs, library_of(inputs).included)
    served = [each for each in spectra if bases_of(inputs).at(each.z) is found]
    return extrapolate(served, found.basis)
