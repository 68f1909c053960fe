"""The narrow-absorption filter (Brodzeller & Dawson 2022, section 2.2 and figure 2)."""

from dataclasses import dataclass

import numpy as np

from qsoanalysis.arrays import Bools, Floats
from qsoanalysis.prepare.settings import AbsorptionSettings
from qsoanalysis.spectra.smoothing import smooth


@dataclass(frozen=True)
class AbsorptionFilter:
    unabsorbed: Floats  # the estimate of the quasar's own spectrum
    absorbed: Bools


def filter_absorption(flux: Floats, ivar: Floats, settings: AbsorptionSettings) -> AbsorptionFilter:
    """Find pixels whose ratio to the smoothed flux is low by more than their error allows."""
    unabsorbed = smooth(flux, ivar, settings.smoothing)
    return AbsorptionFilter(unabsorbed, (flux - unabsorbed) * np.sqrt(ivar) < -settings.threshold)
