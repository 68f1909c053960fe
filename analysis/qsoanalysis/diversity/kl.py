"""The Karhunen-Loève transform with iterative gap repair (Yip et al. 2004, section 3)."""

from dataclasses import dataclass, replace

import numpy as np

from qsoanalysis.arrays import Floats
from qsoanalysis.diversity.commonality import shared_dimensions
from qsoanalysis.diversity.first_guess import first_guess
from qsoanalysis.diversity.grids import Rows
from qsoanalysis.diversity.projection import Modes
from qsoanalysis.diversity.repair import repair
from qsoanalysis.diversity.settings import RepairSettings
from qsoanalysis.diversity.svd import PASSES, refined, singular_modes

FEWEST_MODES = 5
EARLY_MODES, FULL_ROUNDS = 15, 3  # the first rounds use this many modes, and the last ones all


@dataclass(frozen=True, eq=False)
class Transform:
    modes: Modes
    repaired: Floats  # (spectra, pixels): the normalised spectra with gaps filled
    convergence: Floats  # (iterations, modes): Tr(EFE) / D between one round and the next


def mode_count(rows: Rows, most: int, settings: RepairSettings) -> int:
    """As many modes as the sample can support: more would only fit its noise."""
    depth = np.median(np.count_nonzero(rows.ivar, axis=0))
    return int(np.clip(depth // settings.spectra_per_mode, FEWEST_MODES, most))


def karhunen_loeve(rows: Rows, count: int, settings: RepairSettings) -> Transform:
    """Eigenspectra of normalised spectra, with no mean subtracted."""
    repaired = repair(rows, *first_guess(rows, count, settings.trusted_sn), settings.trusted_sn)
    modes, record = singular_modes(rows.wavelength, repaired, count), []
    for done in range(1, settings.iterations + 1):
        before, used = modes, _modes_in_round(done, count, settings)
        repaired = repair(rows, *modes.split(used), settings.trusted_sn)
        modes = refined(modes, repaired, PASSES if done == settings.iterations else 1)
        record.append(shared_dimensions(before.vectors[:count], modes.vectors[:count]))
    signed = _with_conventional_signs(modes.vectors[:count], rows.wavelength)
    convergence = np.array(record) / np.arange(1, count + 1)
    return Transform(replace(modes.leading(count), vectors=signed), repaired, convergence)


def _modes_in_round(done: int, count: int, settings: RepairSettings) -> int:
    """The faint modes join late: they cost the most, and mean little until the rest settle."""
    share = min(done / max(settings.iterations - FULL_ROUNDS + 1, 1), 1)
    return min(max(round(count * share**2), EARLY_MODES), count)


def tilt(mean: Floats, wavelength: Floats) -> Floats:
    """The unit change that makes a mean spectrum redder and no brighter."""
    log = np.log(wavelength)
    change = mean * (log - np.average(log, weights=mean**2))
    return change / np.linalg.norm(change)


def _with_conventional_signs(vectors: Floats, wavelength: Floats) -> Floats:
    """The mean is positive, a slope mode reddens, and any other mode's highest peak points up."""
    peaks = vectors[np.arange(len(vectors)), np.abs(vectors).argmax(axis=1)]
    peaks[0] = vectors[0].sum()
    reddening = vectors @ tilt(vectors[0] * np.sign(peaks[0]), wavelength)
    signs = np.where(np.where(np.abs(reddening) > 0.5, reddening, peaks) < 0, -1, 1)
    return (vectors * signs[:, None]).astype(np.float32)
