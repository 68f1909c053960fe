"""From evidence to a suggestion.

The rules run from the gravest fault to none, and the first that applies decides.
"""

import math
from dataclasses import replace

from qsoanalysis.fitting.builtin_identity import Identity
from qsoanalysis.prepare.measure import mean_sn
from qsoanalysis.vetting.explain.evidence import Evidence
from qsoanalysis.vetting.explain.rules_absorption import (
    absorbers_drive,
    broadly_absorbed,
    masking,
    narrowly_absorbed,
)
from qsoanalysis.vetting.explain.rules_excess import where_it_differs
from qsoanalysis.vetting.explain.rules_identity import lines_fit, mistaken, undecided
from qsoanalysis.vetting.explain.rules_shape import Oddity, oddities
from qsoanalysis.vetting.explain.suggestion import Suggestion, sentences

MIN_STEP = 0.21  # in the logarithm of the flux
LIKELY_STEP, PLAIN_STEP = 5.0, 9.0  # standard deviations
RARE_WIDTH = 1.0  # rest Å of an absorber that is set against an oddity of degree 1
TYPICAL_SN = 15.0  # of a training spectrum
BRIGHT, BARELY = 1.3, 1.1  # multiples of that S/N, and of the limit


def suggest(evidence: Evidence) -> Suggestion:
    identity = evidence.identity
    if identity is None:
        return Suggestion("unsure", "Too few good pixels lie between 3,500 and 10,500 Å to tell.")
    return (
        mistaken(evidence, identity)
        or undecided(evidence, identity)
        or _miscalibrated(evidence, PLAIN_STEP)  # a step can pass for a trough
        or broadly_absorbed(evidence)
        or _miscalibrated(evidence, LIKELY_STEP)  # and a trough for a slight step
        or _absorbed_or_peculiar(evidence, identity)
        or _ordinary(evidence, identity)
    )


def _miscalibrated(evidence: Evidence, significance: float) -> Suggestion | None:
    step = evidence.continuum.step
    if abs(step.size) < MIN_STEP or step.significance < significance:
        return None
    change = f"{'rises' if step.size > 0 else 'falls'} by {abs(math.expm1(step.size)):.0%}"
    place = f"near {round(step.wavelength, -2):,.0f} Å, where the spectrograph's arms meet"
    return Suggestion("calibration", f"The flux {change} {place}.")


def _absorbed_or_peculiar(evidence: Evidence, identity: Identity) -> Suggestion | None:
    """Both may hold. What drives the distance leads, or else what is further from the usual."""
    absorbed, driven = narrowly_absorbed(evidence), absorbers_drive(evidence)
    odd, outlying = oddities(evidence, identity), evidence.comparison.outlying
    if outlying and not driven and not _excuse(evidence):
        degree = evidence.comparison.distance / evidence.comparison.limit
        odd = sorted([*odd, Oddity(degree, where_it_differs(evidence))], reverse=True)
    if not odd:
        if absorbed and outlying and not driven:
            words = sentences(absorbed.evidence, f"That adds little: {_excuse(evidence)}.")
            return replace(absorbed, evidence=words)
        return absorbed
    widest = max((each.equivalent_width for each in evidence.absorbers), default=0.0)
    if absorbed and (driven or widest / RARE_WIDTH > odd[0].degree):
        words = sentences(absorbed.evidence, odd[0].words)
        return replace(absorbed, evidence=words, also=(*absorbed.also, "peculiar"))
    words = sentences(*(each.words for each in odd), absorbed.evidence if absorbed else "")
    also = (absorbed.tag, *absorbed.also) if absorbed else ()
    # It would enter the library on its own, so no other gas should come with it.
    return masking(Suggestion("peculiar", words, also=also), evidence.absorbers)


def _ordinary(evidence: Evidence, identity: Identity) -> Suggestion:
    subject = lines_fit(identity, identity.stated or identity.best)
    words = f"{subject} z = {evidence.spectrum.z:.3f}, with no trough or strong absorber."
    if (index := evidence.balnicity.balnicity) > 0:
        words += f" A balnicity index of {index:,.0f} km/s is not borne out by the fitted lines."
    if evidence.comparison.outlying:
        words = sentences(f"It is an outlier, but {_excuse(evidence)}.", words)
    return Suggestion("ordinary", words)


def _excuse(evidence: Evidence) -> str:
    """A clause on why an outlier need not be unusual, if there is such a reason."""
    comparison, sn = evidence.comparison, mean_sn(evidence.spectrum)
    distance, limit = comparison.distance, comparison.limit
    if sn > BRIGHT * TYPICAL_SN and comparison.distance_if_noisier(sn / TYPICAL_SN) < limit:
        cause = f"small differences show at its S/N of {sn:.0f}"
        return f"{cause}, and at {TYPICAL_SN:.0f} it would join a cluster"
    barely = f"at {distance:.2f} it is barely beyond the limit of {limit:.2f}"
    return barely if distance < BARELY * limit else ""
