"""Suggestions for a spectrum that is not, or not plainly, a quasar at its stated redshift."""

import numpy as np

from qsoanalysis.fitting.builtin import Kind
from qsoanalysis.fitting.builtin_identity import RIPPLE, STATED_ERROR, Identity, shines
from qsoanalysis.fitting.builtin_search import SAME_REDSHIFT, WAVELENGTH, Candidate
from qsoanalysis.lines.lists import EMISSION
from qsoanalysis.spectra.lattice import velocity_offset
from qsoanalysis.vetting.explain.confusions import confusion_between
from qsoanalysis.vetting.explain.evidence import Evidence
from qsoanalysis.vetting.explain.suggestion import Suggestion, listed, sentences

REFUTED = 25.0  # the lead in chi-square at which a stated redshift is given up
PLAUSIBLE = 0.6  # of the best gain; a stated redshift with this much outlasts an ambiguous best
SEEN = 4.0  # standard deviations at which a kind of line is named
FAINTEST_LINE = 0.08  # of the continuum
DISTANT = 8.0  # standard deviations of the forest
UNEXPLAINED = 60.0  # chi-square that a model gains on a spectrum that is not featureless


def mistaken(evidence: Evidence, identity: Identity) -> Suggestion | None:
    """The wide search finds another class or redshift, and the stated one fits far worse."""
    best, z = identity.best, evidence.spectrum.z
    lead, offset = identity.lead_over(identity.stated), abs(velocity_offset(best.z, z))
    # Troughs eat the blue side of the lines, which moves any fit.
    agrees = offset < STATED_ERROR or (offset < SAME_REDSHIFT and evidence.has_troughs)
    if not identity.detected or (best.spectral_class == "QSO" if agrees else lead < REFUTED):
        return None
    plausible = lead < max(2 * REFUTED, (1 - PLAUSIBLE) * identity.lead_over(None))
    if identity.rival and plausible and not agrees:
        rivals = f"{_named(best)} and {_named(identity.rival)}"
        return Suggestion("unsure", f"Its lines fit {rivals} best, and about equally.")
    against = f", by Δχ² = {lead:,.0f} over a quasar at z = {z:.3f}" * bool(z > 0.01 and not agrees)
    if best.spectral_class == "QSO":
        claim = f"{lines_fit(identity, best)} z = {best.z:.3f}{against}{_cause(identity, z)}."
        return Suggestion("wrong_redshift", sentences(claim, _rival(identity)), round(best.z, 4))
    claim = f"It fits {_named(best)}{against}."
    words = sentences(claim, _rival(identity), _not_a_quasar(identity))
    return Suggestion("misclassified", words, true_class=best.spectral_class)


def undecided(evidence: Evidence, identity: Identity) -> Suggestion | None:
    """Nothing refutes the stated redshift, but no line bears it out."""
    stated, z = identity.stated, evidence.spectrum.z
    if stated is None:
        having = "It has no redshift" if not z > 0 else f"No quasar is fitted at z = {z:.3f}"
        return Suggestion("unsure", f"{having}, and no line stands out of the noise to give one.")
    if shines(identity.flat, stated):
        return None
    if identity.flat.broad_lines(stated)[1] > RIPPLE / 2:
        words = f"It is too noisy, or too little of it is left, to show lines at z = {z:.3f}."
        return Suggestion("unsure", words)
    forest = identity.flat.significance(stated, Kind.FOREST) > DISTANT
    if evidence.absorbers or evidence.troughs or forest:
        return None  # a quasar with weak lines
    if max(identity.best.gain, stated.gain) > UNEXPLAINED:
        words = f"It has no emission lines at z = {z:.3f}, and no model accounts for its features."
        return Suggestion("unsure", words)
    return Suggestion(
        "misclassified",
        "It has no emission lines at any redshift, and no absorber to show that it is distant: "
        "probably a featureless white dwarf, or else a BL Lac object.",
    )


def lines_fit(identity: Identity, quasar: Candidate) -> str:
    """Words such as "C IV and C III] fit", with the tallest lines that lie on good pixels."""
    lines = [line for line in EMISSION if line.major]
    observed = [line.wavelength * (1 + quasar.z) for line in lines]
    heights = quasar.contrast(np.array(observed), (Kind.BROAD, Kind.NARROW))
    good = WAVELENGTH[identity.flat.weight > 0]
    seen = [
        (height, line.wavelength, line.name)
        for line, at, height in zip(lines, observed, heights, strict=True)
        if height > FAINTEST_LINE and np.abs(good / at - 1).min() < 0.003
    ]
    names = [name for *_, name in sorted(sorted(seen)[-3:], key=lambda line: line[1])]
    return f"{names[0]} fits" if len(names) == 1 else f"{listed(names) or 'Its lines'} fit"


def _cause(identity: Identity, stated: float) -> str:
    good = WAVELENGTH[identity.flat.weight > 0]
    confusion = confusion_between(stated, identity.best.z, (good[0], good[-1]))
    return f": {confusion.line} was taken for {confusion.taken_for}" if confusion else ""


def _named(candidate: Candidate) -> str:
    if candidate.spectral_class == "STAR":
        return candidate.subtype
    noun = "quasar" if candidate.spectral_class == "QSO" else "galaxy"
    return f"a {noun} at z = {candidate.z:.3f}"


def _not_a_quasar(identity: Identity) -> str:
    best, kinds = identity.best, (Kind.STARLIGHT, Kind.NARROW)
    seen = [kind.value for kind in kinds if identity.flat.significance(best, kind) > SEEN]
    if best.spectral_class == "STAR":
        return f"It has {listed(seen) or 'lines'} at zero redshift."
    return f"It has {listed(seen) or 'lines'}, but no broad lines."


def _rival(identity: Identity) -> str:
    return f"But {_named(identity.rival)} fits nearly as well." if identity.rival else ""
