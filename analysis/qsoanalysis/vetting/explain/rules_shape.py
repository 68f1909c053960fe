"""Sentences on what is odd about a real quasar: its continuum or its lines."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from qsoanalysis.fitting.builtin_identity import MIN_HOST, Identity
from qsoanalysis.vetting.explain.continuum import Continuum
from qsoanalysis.vetting.explain.evidence import Evidence

USUAL_SLOPE = -1.5  # of f_lambda (Vanden Berk et al. 2001)
ODD_SLOPE = 1.3  # from the usual
HOSTED = 2500.0  # rest Å; a continuum centred beyond it may be red with starlight
ODD_BEND, MIN_BEND_SIGNIFICANCE = 1.8, 8.0
WEAK_C_IV, STRONG_C_IV = 10.0, 130.0  # Å
WEAK_LINES = 0.2  # of a typical quasar's


@dataclass(frozen=True, order=True)
class Oddity:
    degree: float  # 1 where it is just worth a mention
    words: str


def oddities(evidence: Evidence, identity: Identity) -> list[Oddity]:
    """The oddest thing about its lines and about its continuum, the odder first."""
    kinds = _of_lines(evidence, identity), _of_continuum(evidence.continuum)
    oddest = [max(each, default=None) for each in kinds]
    return sorted((each for each in oddest if each), reverse=True)


def _of_continuum(continuum: Continuum) -> Iterator[Oddity]:
    slope, bend = continuum.slope, continuum.bend
    index, redder = (
        f"index {slope.size:.1f} in f_λ, where {USUAL_SLOPE} is usual",
        slope.size - USUAL_SLOPE,
    )
    if redder - 2 * slope.error > ODD_SLOPE:
        # The SMC's law is close to A = 2.9 E(B-V) (wavelength / 5500 Å)^-1.2 magnitudes.
        steepening = 0.4 * math.log(10) * 2.9 * 1.2 * (slope.wavelength / 5500) ** -1.2
        dust = f"dust with E(B−V) ≈ {redder / steepening:.2f}"
        host = " or its host's starlight" if slope.wavelength > HOSTED else ""
        yield Oddity(redder / ODD_SLOPE, f"Its continuum is red ({index}), as from {dust}{host}.")
        return  # dust bends it too
    if -redder - 2 * slope.error > ODD_SLOPE:
        yield Oddity(-redder / ODD_SLOPE, f"Its continuum is very blue ({index}).")
    if abs(bend.size) > ODD_BEND and bend.significance > MIN_BEND_SIGNIFICANCE:
        place = f"near {round(bend.wavelength, -2):,.0f} Å in the rest frame"
        turn = f"to the blue it turns {'down' if bend.size < 0 else 'up'}"
        words = f"Its continuum breaks {place}: {turn}, by {abs(bend.size):.1f} in index."
        yield Oddity(abs(bend.size) / ODD_BEND, words)


def _of_lines(evidence: Evidence, identity: Identity) -> Iterator[Oddity]:
    if (quasar := identity.stated) is None:
        return
    strength, error = identity.flat.broad_lines(quasar)
    most, width = max(strength, 0) + 2 * error, evidence.c_iv_width
    measured = f"its equivalent width is {width:.0f} Å, where 20 to 60 Å is usual"
    if most < WEAK_LINES and quasar.strengths["host"] < MIN_HOST:
        words = f"Its broad lines are very weak or very wide: under {most:.0%} of the usual shows."
        yield Oddity(WEAK_LINES / most, words)
    if width < WEAK_C_IV and most < 3 * WEAK_LINES:
        yield Oddity(WEAK_C_IV / max(width, 3), f"C IV is weak: {measured}.")
    if width > STRONG_C_IV and strength - 2 * error > 1.3:
        yield Oddity(width / STRONG_C_IV, f"C IV is very strong: {measured}.")
