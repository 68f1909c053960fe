"""Suggestions for a quasar seen through gas: broad troughs, or narrow lines."""

from dataclasses import replace

from qsoanalysis.lines.absorbers_system import Absorber, merged
from qsoanalysis.prepare.measure import mean_sn
from qsoanalysis.vetting.explain.evidence import Evidence
from qsoanalysis.vetting.explain.suggestion import ROOM, Suggestion, listed
from qsoanalysis.vetting.verdict import System

MARGINAL, FAINT = 100.0, 4.0  # below this balnicity in km/s, or this S/N, the index alone won't do
DRIVING, TIPPING = 0.25, 0.1  # shares of an outlier's excess
STRONG = 0.6  # rest Å; a weaker absorber is too common to be worth a tag
NAMED_IONS = 3


def broadly_absorbed(evidence: Evidence) -> Suggestion | None:
    measured = evidence.balnicity
    index = f" Its balnicity index is {measured.balnicity:,.0f} km/s." * (measured.balnicity > 0)
    if evidence.troughs:
        trough = max(evidence.troughs, key=lambda each: each.depth * (each.fast - each.slow))
        where = _velocities(trough.slow, trough.fast)
        words = f"A trough of {trough.ion} takes {trough.depth:.0%} of the light {where}."
        return Suggestion("bal", words + index)
    if measured.balnicity > MARGINAL and mean_sn(evidence.spectrum) > FAINT:
        widest = max(measured.velocities, key=lambda ends: ends[1] - ends[0])
        return Suggestion("bal", f"C IV has a trough {_velocities(*widest)}.{index}")
    return None


def _velocities(slow: float, fast: float) -> str:
    return f"from {max(0, round(slow, -2)):,.0f} to {round(fast, -2):,.0f} km/s"


def absorbers_drive(evidence: Evidence) -> bool:
    """Whether they hold much of an outlier's excess, or enough of it to make it one."""
    comparison, share = evidence.comparison, evidence.share(evidence.absorbers)
    without = 1 + (1 - share) * (comparison.distance - 1)
    return comparison.outlying and share > (DRIVING if without > comparison.limit else TIPPING)


def narrowly_absorbed(evidence: Evidence) -> Suggestion | None:
    """Led by the system with most of the excess, or where that is little, the strongest."""
    absorbers = evidence.absorbers
    ranked = sorted((each for each in absorbers if each.equivalent_width > STRONG), key=_strength)
    if absorbers_drive(evidence):
        leader = max(absorbers, key=lambda each: evidence.share([each]))
        opening = f"{evidence.share(absorbers):.0%} of the excess lies in narrow lines;"
    elif ranked:
        leader, opening = ranked[-1], "It has narrow absorption:"
    else:
        return None
    named = [leader, *[each for each in ranked if each.intrinsic != leader.intrinsic][-1:]]
    others = len(absorbers) - len(named)
    words = f"{opening} {'; '.join(map(_described, named))}"
    more = f"; {others} more system{'s' * (others > 1)}"
    words += f"{more}." if others and len(words + more) < ROOM else "."
    tag, *also = ("intrinsic_absorber" if each.intrinsic else "nal" for each in named)
    return masking(Suggestion(tag, words, also=tuple(also)), absorbers)


def _strength(absorber: Absorber) -> float:
    """Observed Å of light that its doublet takes."""
    return (1 + absorber.z) * sum(line.equivalent_width for line in absorber.lines[:2])


def _described(absorber: Absorber) -> str:
    details = f"W = {absorber.equivalent_width:.1f} Å"
    if absorber.intrinsic:
        side = "blue" if absorber.velocity > 0 else "red"
        details += f", {abs(round(absorber.velocity, -1)):,.0f} km/s {side}ward"
    return f"{listed(absorber.ions[:NAMED_IONS])} at z = {absorber.z:.3f} ({details})"


def masking(suggestion: Suggestion, absorbers: tuple[Absorber, ...]) -> Suggestion:
    masks = merged(mask for each in absorbers for mask in each.masks)
    systems = tuple(System(each.ion, round(each.z, 5)) for each in absorbers)
    return replace(suggestion, masks=masks, absorbers=systems)
