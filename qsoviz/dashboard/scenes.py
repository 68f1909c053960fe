"""The viewer's scene for whatever is on screen: a spectrum with its models, or a composite."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from qsoanalysis.prepare.calibrate import absorption_filter, calibrate
from qsoanalysis.prepare.measure import with_troughs
from qsoanalysis.screening.result import Solution
from qsoanalysis.spectra.lattice import SPEED_OF_LIGHT
from qsoanalysis.spectra.spectrum import Mask, Spectrum
from qsoanalysis.study.analysis import Analysis
from qsoanalysis.study.explanations import Explanation, explain
from qsoanalysis.study.explanations.similar import likeness_profile
from qsoanalysis.vetting.effects import Edit
from qsoanalysis.vetting.verdict import System
from qsoviz.dashboard.line_fits import fitted_lines
from qsoviz.dashboard.models import Models, Subject
from qsoviz.dashboard.state import State
from qsoviz.dashboard.worklists import LIKE, PROBABLY
from qsoviz.plots.scene import Likeness, Scene


@lru_cache(maxsize=32)
def explained(analysis: Analysis, name: str, archetypes: bool = True, /) -> Explanation:
    return explain(analysis, name, archetypes=archetypes)


def prepare(state: State) -> None:
    """Do the slow part of showing a spectrum now, so that it comes at once when it is asked for."""
    explanation_of(state)
    fitted_lines(state.analysis, state.subject, _edit(state))


def explanation_of(state: State) -> Explanation | None:
    """Return what the program makes of the spectrum on screen, but nothing to a blind inspector."""
    if state.kind != "spectrum" or state.blind:
        return None
    return explained(state.analysis, state.subject, "library" in state.ready)


def solutions_of(state: State) -> Sequence[Solution]:
    """Return the classes and redshifts that fit the spectrum on screen, the best first."""
    explanation = explanation_of(state)
    return explanation.classification.solutions if explanation else ()


def scene_of(state: State) -> Scene:
    return scene_and_models(state)[0]


def scene_and_models(state: State) -> tuple[Scene, Models | None]:
    """Return the scene, and for a spectrum the choice of models that it was drawn with."""
    return (_cluster_scene(state), None) if state.kind == "cluster" else _spectrum_scene(state)


def drafted(state: State) -> Spectrum:
    """Return the spectrum on screen, calibrated, with the draft's redshift and everyone's masks."""
    analysis, draft = state.analysis, state.draft
    settings = analysis.settings
    spectrum = _edit(state).apply(analysis.store[state.subject])
    is_bal = (
        "samples" in state.ready
        and not state.blind
        and analysis.sample["bal"].at[state.subject] == "yes"
    )
    if is_bal or "bal" in draft.tags:
        spectrum = with_troughs(spectrum, settings.calibration, settings.troughs, settings.emission)
    return calibrate(spectrum, settings.calibration)


def _edit(state: State) -> Edit:
    return Edit(z=state.draft.z, masks=all_masks(state))


def all_masks(state: State) -> tuple[tuple[float, float], ...]:
    others = [each.verdict for each in state.consensus.entries if not state.is_own(each)]
    return tuple(sorted({mask for each in (*others, state.draft) for mask in each.masks}))


def _spectrum_scene(state: State) -> tuple[Scene, Models]:
    analysis, spectrum, explanation = state.analysis, drafted(state), explanation_of(state)
    spectral_class = state.draft.true_class or spectrum.facts.spectral_class
    starlight = spectral_class in ("STAR", "GALAXY")
    subject = Subject(analysis, state.ready, spectrum, spectral_class, explanation)
    models = Models.of(subject, state.overlay)
    found = [System(each.ion, each.z) for each in explanation.absorbers] if explanation else []
    redshift = f"z = {state.z:.5f}" if math.isfinite(state.z) else "no redshift"
    compared = explanation and not subject.on_trial and np.isfinite(explanation.excess).any()
    likeness, by_archetype = _likeness(state, spectrum), models.chosen in ("nearest", "three")
    scene = Scene(
        spectrum,
        state.z,
        f"{spectrum.id}   {redshift}{'   (simulated)' if spectrum.facts.simulated else ''}",
        state.look,
        models=models.drawn.curves,
        band=models.drawn.band,
        excess=explanation.excess if explanation and compared else None,
        unabsorbed=absorption_filter(spectrum, analysis.settings.calibration).unabsorbed,
        absorbers=tuple(dict.fromkeys((*state.draft.absorbers, *found))),
        fitted_lines={} if starlight else fitted_lines(analysis, spectrum.id, _edit(state)),
        likeness=likeness,
        natural_strip="likeness" if likeness else "distance" if by_archetype else "residual",
        starlight=starlight,
    )
    return scene, models


def _likeness(state: State, spectrum: Spectrum) -> Likeness | None:
    """Return what puts the spectrum in the open queue, if that is a search for similar ones."""
    queue = state.worklist.name
    if not queue.startswith((LIKE, PROBABLY)) or state.place is None:
        return None
    example = queue.partition(":")[2]
    if queue.startswith(PROBABLY):
        found = likeness_profile(state.live, spectrum.id, tag=example)
    else:
        found = likeness_profile(state.analysis, spectrum.id, [example])
    share = np.interp(spectrum.wavelength, found.wavelength, found.share, np.nan, np.nan)
    return Likeness(share, found.words)


def _cluster_scene(state: State) -> Scene:
    """Show the stack before anchoring, which is the frame of a cluster's masks and Mg II centre."""
    analysis, draft = state.analysis, state.draft
    composite = analysis.library.entries[state.subject].composite
    stacked = composite.stack.spectrum
    stacked = replace(stacked, mask=stacked.mask & ~np.uint8(Mask.INSPECTOR)).flagged(
        Mask.INSPECTOR, all_masks(state)
    )
    centre, fit = analysis.settings.mg_ii.centre, composite.mg_ii
    models = {}
    if fit.line and fit.continuum:
        wavelength = stacked.wavelength
        near = (wavelength >= fit.windows[0][0]) & (wavelength <= fit.windows[-1][1])
        models["Mg II fit"] = np.where(
            near, fit.continuum(wavelength) + fit.line(wavelength), np.nan
        )
    found = fit.line.centre if fit.line and not fit.problem else centre
    if composite.by != "Mg II":
        found = centre * (1 + composite.velocity / SPEED_OF_LIGHT)
    peak = draft.mg_ii_centre or found
    simulated = "   (simulated)" if analysis.contents.simulated else ""
    title = (
        f"Composite of {state.subject}   z = "
        f"{analysis.sample['z'].at[state.subject]:.5f}{simulated}"
    )
    return Scene(stacked, peak / centre - 1, title, state.look, models=models, composite=True)
