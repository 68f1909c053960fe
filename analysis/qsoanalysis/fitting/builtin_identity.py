"""What a spectrum is, and at what redshift, from its lines alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from qsoanalysis.fitting.builtin import Kind, Model
from qsoanalysis.fitting.builtin_search import SAME_REDSHIFT, Candidate, Flattened, Scan, scan
from qsoanalysis.fitting.result import Doubt
from qsoanalysis.spectra.lattice import velocity_offset
from qsoanalysis.spectra.spectrum import Spectrum

CANDIDATES = 5
STATED_ERROR = 3000.0  # km/s by which a right redshift may miss the fit
MIN_BROAD = 0.1  # of a typical quasar's broad lines; with less, an object is a galaxy
RIPPLE = 0.06  # of the same, that errors of calibration can mimic
MIN_HOST = 0.3  # the share of starlight below which it is a quasar all the same
MIN_GAIN = 35.0  # noise alone seldom gains this much at any redshift
MIN_EMISSION = 5.0  # standard deviations
MIN_LEAD_SHARE = 0.05  # of the best's gain, because no model is exact
MIN_LEAD = 15.0  # over another redshift, in chi-square scaled to the best fit's


@dataclass(frozen=True, eq=False)
class Identity:
    flat: Flattened
    candidates: tuple[Candidate, ...]  # best first, each at a different redshift
    stated: Candidate | None  # the best quasar near the spectrum's own redshift

    @property
    def best(self) -> Candidate:
        return self.candidates[0]

    def lead_over(self, other: Candidate | None) -> float:
        """How much better the best fits than another, or than no lines, allowing for its misfit."""
        misfit = (self.flat.chi2 - self.best.gain) / np.count_nonzero(self.flat.weight)
        return (self.best.gain - max(other.gain if other else 0, 0)) / max(misfit, 1)

    @property
    def detected(self) -> bool:
        """Whether the best has lines that noise can't mimic."""
        return self.lead_over(None) > MIN_GAIN

    @property
    def rival(self) -> Candidate | None:
        """Another redshift that fits nearly as well."""
        least = max(MIN_LEAD, MIN_LEAD_SHARE * self.lead_over(None))
        return next((each for each in self.candidates[1:] if self.lead_over(each) < least), None)

    @property
    def doubts(self) -> int:
        """The ZWARN bits of the best redshift."""
        return 0 if self.detected and not self.rival else Doubt.SMALL_DELTA_CHI2.value


def identify(spectrum: Spectrum, models: Sequence[Model]) -> Identity | None:
    """Fit every pixel with weight. None if there are too few between 3,500 and 10,500 Å."""
    flat = Flattened.of(spectrum)
    if flat is None:
        return None
    scans = [scan(flat, model) for model in models]
    quasars, galaxies = (
        next(each for each in scans if each.model.spectral_class == name)
        for name in ("QSO", "GALAXY")
    )
    kept: list[Candidate] = []
    peaks = [peak for each in scans for peak in each.peaks(CANDIDATES)]
    for peak in sorted(peaks, key=lambda peak: -peak.gain):
        wanted = len(kept) < CANDIDATES and all(_apart(peak, other) for other in kept)
        if wanted and (peak.spectral_class != "QSO" or shines(flat, peak)):
            kept.append(_classed(peak, flat, quasars, galaxies))
    stated = quasars.near(spectrum.z, STATED_ERROR) if spectrum.z > -1 else None
    return Identity(flat, tuple(kept), stated)


def shines(flat: Flattened, quasar: Candidate) -> bool:
    """Whether it has emission lines: dips alone don't make a quasar."""
    narrow, broad = (flat.significance(quasar, kind) for kind in (Kind.NARROW, Kind.BROAD))
    # In a bright spectrum even a ripple is significant.
    return math.hypot(narrow, broad * (flat.broad_lines(quasar)[0] > RIPPLE)) > MIN_EMISSION


def _apart(first: Candidate, second: Candidate) -> bool:
    return bool(abs(velocity_offset(first.z, second.z)) > SAME_REDSHIFT)


def _classed(candidate: Candidate, flat: Flattened, quasars: Scan, galaxies: Scan) -> Candidate:
    """Both models have narrow lines and old stars, so it is broad lines that make a quasar."""
    quasar, galaxy = (each.near(candidate.z, 600) for each in (quasars, galaxies))
    if candidate.spectral_class == "STAR" or quasar is None or galaxy is None:
        return candidate
    strength, error = flat.broad_lines(candidate)
    broad = strength > max(MIN_BROAD, 3 * error)
    # A quasar with feeble broad lines still outshines its host.
    outshines = quasar.gain > galaxy.gain and quasar.strengths["host"] < MIN_HOST
    return replace(candidate, spectral_class="QSO" if broad or outshines else "GALAXY")
