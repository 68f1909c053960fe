"""Sentences on what is odd about a real quasar: its continuum, its lines, or where it differs."""

import math

import numpy as np

from qsoanalysis.fitting.builtin_identity import Identity
from qsoanalysis.lines.lists import EMISSION
from qsoanalysis.spectra.lattice import SPEED_OF_LIGHT
from qsoanalysis.vetting.explain.continuum import Continuum
from qsoanalysis.vetting.explain.evidence import Evidence

USUAL_SLOPE = -1.5  # of f_lambda (Vanden Berk et al. 2001)
RED, BLUE = -0.2, -2.9
HOSTED = 2500.0  # rest Å; a continuum centred beyond it may be red with starlight
MIN_BEND, MIN_BEND_SIGNIFICANCE = 1.8, 8.0
WEAK_C_IV, STRONG_C_IV = 10.0, 130.0  # Å
WEAK_LINES = 0.2  # of a typical quasar's
LINE_REACH = 6000.0  # km/s
MIN_SHARE = 0.25


def odd_continuum(continuum: Continuum) -> str:
    slope, bend = continuum.slope, continuum.bend
    index = f"f_λ ∝ λ^{slope.size:.1f}, against the usual {USUAL_SLOPE}"
    if slope.wavelength > 0 and slope.size > RED + 2 * slope.error:
        # The SMC's law is close to A = 2.9 E(B-V) (wavelength / 5500 Å)^-1.2 magnitudes.
        steepening = 0.4 * math.log(10) * 2.9 * 1.2 * (slope.wavelength / 5500) ** -1.2
        dust = f"dust with E(B−V) ≈ {(slope.size - USUAL_SLOPE) / steepening:.2f}"
        host = " or its host's starlight" if slope.wavelength > HOSTED else ""
        return f"Its continuum is red ({index}), as from {dust}{host}."
    if abs(bend.size) > MIN_BEND and bend.significance > MIN_BEND_SIGNIFICANCE:
        turn = "down" if bend.size < 0 else "up"
        return (
            f"Its continuum breaks near {round(bend.wavelength, -2):,.0f} Å in the rest frame: "
            f"to the blue it turns {turn}, by {abs(bend.size):.1f} in index."
        )
    return f"Its continuum is very blue ({index})." if slope.size < BLUE - 2 * slope.error else ""


def odd_lines(evidence: Evidence, identity: Identity) -> str:
    if (quasar := identity.stated) is None:
        return ""
    strength, error = identity.flat.broad_lines(quasar)
    width, usual = evidence.c_iv_width, "where 30 to 60 Å is usual"
    if strength + 2 * error < WEAK_LINES and quasar.strengths["host"] < 0.3:
        return f"Its broad lines are weak: {max(strength, 0):.0%} of a typical quasar's."
    if width < WEAK_C_IV and strength + 2 * error < 0.6:
        return f"C IV is weak: its equivalent width is {width:.0f} Å, {usual}."
    if width > STRONG_C_IV and strength - 2 * error > 1.3:
        return f"C IV is very strong: its equivalent width is {width:.0f} Å, {usual}."
    return ""


def where_it_differs(evidence: Evidence) -> str:
    """The emission line that holds most of the excess, if any does."""
    comparison, spectrum = evidence.comparison, evidence.spectrum
    rest = spectrum.wavelength / (1 + spectrum.z)
    windows = {
        line.name: np.abs(rest / line.wavelength - 1) < LINE_REACH / SPEED_OF_LIGHT
        for line in EMISSION
        if line.major
    }
    name = max(windows, key=lambda name: comparison.share(windows[name]))
    share = comparison.share(windows[name])
    if share < MIN_SHARE:
        return "The excess over the nearest archetype is spread along the spectrum."
    inside = windows[name] & np.isfinite(comparison.excess)
    difference = comparison.difference[inside]
    if abs(difference.sum()) < 0.5 * np.abs(difference).sum():
        return f"{share:.0%} of the excess lies in {name}, whose profile is not the nearest archetype's."
    ratio = difference.sum() / np.abs(comparison.nearest[0].flux[inside]).sum()
    than = f"{abs(ratio):.0%} {'above' if ratio > 0 else 'below'} the nearest archetype's"
    return f"{share:.0%} of the excess lies in {name}, where the flux is {than}."
