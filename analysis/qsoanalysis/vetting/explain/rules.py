"""From evidence to a suggestion. The rules run from the gravest fault to none, and the first that
applies decides."""

import math
from dataclasses import replace

from qsoanalysis.fitting.builtin_identity import Identity
from qsoanalysis.lines.absorbers import Absorber, merged
from qsoanalysis.prepare.measure import mean_sn
from qsoanalysis.vetting.explain.evidence import Evidence
from qsoanalysis.vetting.explain.rules_identity import lines_fit, mistaken, undecided
from qsoanalysis.vetting.explain.rules_shape import odd_continuum, odd_lines, where_it_differs
from qsoanalysis.vetting.explain.suggestion import Suggestion, listed
from qsoanalysis.vetting.verdict import System

MIN_STEP, MIN_STEP_SIGNIFICANCE = 0.2, 5.0
DRIVING = 0.3  # the share of an outlier's excess at which absorbers explain it
STRONG = 0.6  # rest Å; a weaker absorber is too common to be worth a tag
TYPICAL_SN = 15.0  # of a training spectrum
NAMED_IONS = 3


def suggest(evidence: Evidence) -> Suggestion:
    identity = evidence.identity
    if identity is None:
        return Suggestion("unsure", "Too few good pixels lie between 3,500 and 10,500 Å to tell.")
    return (
        mistaken(evidence, identity)
        or undecided(evidence, identity)
        or _miscalibrated(evidence)
        or _broadly_absorbed(evidence)
        or (_narrowly_absorbed(evidence) if _absorbers_drive(evidence) else None)
        or _peculiar(evidence, identity)
        or _narrowly_absorbed(evidence)
        or _unexplained(evidence, identity)
    )


def _miscalibrated(evidence: Evidence) -> Suggestion | None:
    step = evidence.continuum.step
    if abs(step.size) < MIN_STEP or step.significance < MIN_STEP_SIGNIFICANCE:
        return None
    change = f"{'rises' if step.size > 0 else 'falls'} by {abs(math.expm1(step.size)):.0%}"
    place = f"near {round(step.wavelength, -2):,.0f} Å, where the spectrograph's arms meet"
    return Suggestion("calibration", f"The flux {change} {place}.")


def _broadly_absorbed(evidence: Evidence) -> Suggestion | None:
    measured = evidence.balnicity
    index = f" Its balnicity index is {measured.balnicity:,.0f} km/s." * (measured.balnicity > 0)
    if evidence.troughs:
        trough = max(evidence.troughs, key=lambda each: each.depth * (each.fast - each.slow))
        where = _velocities(trough.slow, trough.fast)
        words = f"A trough of {trough.ion} takes {trough.depth:.0%} of the light {where}."
        return Suggestion("bal", words + index)
    if measured.balnicity > 0:
        widest = max(measured.velocities, key=lambda ends: ends[1] - ends[0])
        return Suggestion("bal", f"C IV has a trough {_velocities(*widest)}.{index}")
    return None


def _velocities(slow: float, fast: float) -> str:
    return f"from {max(round(slow, -2), 0):,.0f} to {round(fast, -2):,.0f} km/s"


def _absorbers_drive(evidence: Evidence) -> bool:
    return evidence.comparison.outlying and evidence.share(evidence.absorbers) > DRIVING


def _narrowly_absorbed(evidence: Evidence) -> Suggestion | None:
    absorbers, share = evidence.absorbers, evidence.share(evidence.absorbers)
    strong = [each for each in absorbers if each.equivalent_width > STRONG]
    if _absorbers_drive(evidence):
        leader = max(absorbers, key=lambda each: evidence.share([each]))
        words = f"{share:.0%} of the excess lies in narrow lines; {_described(leader, absorbers)}."
    elif strong:
        leader = max(strong, key=_light_taken)
        words = f"It has narrow lines of {_described(leader, absorbers)}."
        if evidence.comparison.outlying:
            words += f" They hold only {share:.0%} of the excess. {_otherwise(evidence)}"
    else:
        return None
    tag = "intrinsic_absorber" if leader.intrinsic else "nal"
    return _masking(Suggestion(tag, words), absorbers)


def _light_taken(absorber: Absorber) -> float:
    return (1 + absorber.z) * sum(line.equivalent_width for line in absorber.lines)


def _described(leader: Absorber, absorbers: tuple[Absorber, ...]) -> str:
    details = f"W = {leader.equivalent_width:.1f} Å"
    if leader.intrinsic:
        side = "blue" if leader.velocity > 0 else "red"
        details += f", {abs(round(leader.velocity, -1)):,.0f} km/s to the {side} of the quasar"
    others = len(absorbers) - 1
    more = f", and {others} more system{'s' * (others > 1)}" if others else ""
    return f"{listed(leader.ions[:NAMED_IONS])} at z = {leader.z:.3f} ({details}){more}"


def _masking(suggestion: Suggestion, absorbers: tuple[Absorber, ...]) -> Suggestion:
    masks = merged([mask for each in absorbers for mask in each.masks])
    systems = tuple(System(each.ion, round(each.z, 5)) for each in absorbers)
    return replace(suggestion, masks=masks, absorbers=systems)


def _peculiar(evidence: Evidence, identity: Identity) -> Suggestion | None:
    found = [odd_lines(evidence, identity), odd_continuum(evidence.continuum)]
    if not any(found):
        return None
    # It would enter the library on its own, so no one else's gas should come with it.
    return _masking(Suggestion("peculiar", " ".join(filter(None, found))), evidence.absorbers)


def _only_bright(evidence: Evidence) -> bool:
    comparison, factor = evidence.comparison, mean_sn(evidence.spectrum) / TYPICAL_SN
    return factor > 1 and comparison.distance_if_noisier(factor) < comparison.limit


def _otherwise(evidence: Evidence) -> str:
    """Why it is an outlier, where nothing is plainly wrong with it."""
    if not _only_bright(evidence):
        return where_it_differs(evidence)
    return (
        f"Small differences show at its S/N of {mean_sn(evidence.spectrum):.0f}; "
        f"at {TYPICAL_SN:.0f} it would join a cluster."
    )


def _unexplained(evidence: Evidence, identity: Identity) -> Suggestion:
    subject = lines_fit(identity, identity.stated or identity.best)
    fits = f"{subject} z = {evidence.spectrum.z:.3f}, with no trough or strong absorber."
    if not evidence.comparison.outlying:
        return Suggestion("ordinary", fits)
    tag = "ordinary" if _only_bright(evidence) else "peculiar"
    return Suggestion(tag, f"{_otherwise(evidence)} {fits}")
