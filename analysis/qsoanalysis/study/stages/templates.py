"""What is exported to redrock: the built-in quasar templates, refined by the study."""

from qsoanalysis.eigenspectra.archetypes import Archetypes
from qsoanalysis.eigenspectra.ranges import Span
from qsoanalysis.study.stages.basis import bases_of, spectra_of, training_spectra
from qsoanalysis.study.stages.inputs import Inputs
from qsoanalysis.study.stages.library import library_of
from qsoanalysis.study.stages.stage import stage
from qsoanalysis.templates.archetypes import spanning_archetypes
from qsoanalysis.templates.quasars import Z_RANGE, QuasarTemplates, builtin_templates
from qsoanalysis.templates.refinement import refined


@stage()
def templates_of(inputs: Inputs) -> QuasarTemplates:
    """The built-in templates, refined by the study."""
    return refined_by(inputs, builtin_templates())


def refined_by(inputs: Inputs, templates: QuasarTemplates) -> QuasarTemplates:
    """Templates learn from the same spectra as the eigenspectra, under the same verdicts."""
    return refined(templates, training_spectra(inputs, Span("", Z_RANGE)))


@stage()
def redrock_archetypes_of(inputs: Inputs) -> Archetypes:
    """The library's entries and the typical quasars, over all the templates' wavelengths."""
    entries = []
    for spectrum in spectra_of(inputs, library_of(inputs).included):
        found = bases_of(inputs).at(spectrum.z)
        entries.append((spectrum, found.basis if found else None))
    return spanning_archetypes(templates_of(inputs), entries)
