"""The Karhunen-Loève transform with iterative gap repair (Yip et al. 2004, section 3)."""

from dataclasses import dataclass

import numpy as np

from qsoanalysis.arrays import Floats
from qsoanalysis.diversity.grids import Rows
from qsoanalysis.diversity.projection import Modes, Projector, amplitudes, row_batches
from qsoanalysis.diversity.settings import RepairSettings
from qsoanalysis.parallel import on_threads

FEWEST_MODES = 5
SPARE_MODES = 10  # carried along, so that the last wanted mode converges as fast as the rest
EARLY_MODES, FULL_ROUNDS = 15, 3  # the first rounds use this many modes, and the last ones all
TYPICAL_SLOPE = -1.5  # of f_lambda; only a starting point
CONTINUUM_SCATTER = (1.0, 0.5, 0.1)  # likewise: of the amplitude, the slope and the curvature


@dataclass(frozen=True, eq=False)
class Transform:
    modes: Modes
    repaired: Floats  # (spectra, pixels): the spectra with gaps filled, at unit length
    convergence: Floats  # (iterations, modes): Tr(EFE) / D between one round and the next


def mode_count(rows: Rows, most: int, settings: RepairSettings) -> int:
    """As many modes as the sample can support: more would only fit its noise."""
    depth = np.median(np.count_nonzero(rows.ivar, axis=0))
    return int(np.clip(depth // settings.spectra_per_mode, FEWEST_MODES, most))


def karhunen_loeve(rows: Rows, count: int, settings: RepairSettings) -> Transform:
    """Eigenspectra of unit spectra, with no mean subtracted."""
    repaired = np.empty(rows.flux.shape, np.float32)
    _repair(rows, first_guess(rows), repaired, settings)
    vectors, weights = singular_vectors(repaired, count)
    record = []
    for done in range(1, settings.iterations + 1):
        before = vectors[:count]
        used = _modes_in_round(done, count, settings)
        _repair(rows, Modes(rows.wavelength, vectors, weights).leading(used), repaired, settings)
        passes = 4 if done == settings.iterations else 1
        vectors, weights = _refined(repaired, vectors, passes)
        overlap = ((before @ vectors[:count].T) ** 2).cumsum(axis=0).cumsum(axis=1)
        record.append(np.diag(overlap) / np.arange(1, count + 1))
    signed = _with_conventional_signs(vectors[:count], rows.wavelength)
    return Transform(Modes(rows.wavelength, signed, weights[:count]), repaired, np.array(record))


def _modes_in_round(done: int, count: int, settings: RepairSettings) -> int:
    """The faint modes join late: they cost the most, and mean little until the rest settle."""
    share = min(done / max(settings.iterations - FULL_ROUNDS + 1, 1), 1)
    return min(max(round(count * share**2), EARLY_MODES), count)


def first_guess(rows: Rows) -> Modes:
    """The mean spectrum, free to tilt and bend, which continues each spectrum smoothly."""
    mean = mean_spectrum(rows)
    shapes = mean * np.log(rows.wavelength / rows.wavelength.mean()) ** np.arange(3)[:, None]
    vectors, lengths = np.linalg.qr(shapes.T)
    sizes = np.diag(lengths) * CONTINUUM_SCATTER
    return Modes(rows.wavelength, vectors.T * np.sign(sizes)[:, None], sizes**2)


def mean_spectrum(rows: Rows) -> Floats:
    """The unit spectrum that all the others are closest to, each scaled over its own pixels."""
    good = (rows.ivar > 0).astype(np.float32)
    # Weighting by noise alone would let the brightest few spectra decide.
    sn = np.einsum("ij,ij,ij->i", rows.flux, rows.flux, rows.ivar) / good.sum(axis=1) - 1
    say = np.clip(sn / 9, 0.01, 1)
    mean = ((rows.wavelength / rows.wavelength[0]) ** TYPICAL_SLOPE).astype(np.float32)
    for _ in range(20):
        scale = (rows.flux @ mean) / (good @ mean**2)
        depth = (say * (scale > 0)) @ good
        total = (say / np.where(scale > 0, scale, np.inf)) @ rows.flux
        seen = depth > 0
        mean = np.interp(rows.wavelength, rows.wavelength[seen], total[seen] / depth[seen])
        mean = (mean / np.linalg.norm(mean)).astype(np.float32)
    return mean


def repair(flux: Floats, ivar: Floats, model: Floats, mean: Floats, trusted_sn: float) -> Floats:
    """The flux where it is good and the model where it is missing, at unit length."""
    if trusted_sn:
        level = np.abs(amplitudes(flux, ivar, mean))[:, None] * np.abs(mean, dtype=np.float32)
        trust = np.minimum(np.sqrt(ivar) * level / np.float32(trusted_sn), 1)
    else:
        trust = ivar > 0
    repaired = model + trust * (flux - model)
    return repaired / np.maximum(np.linalg.norm(repaired, axis=1, keepdims=True), 1e-30)


def _repair(rows: Rows, modes: Modes, repaired: Floats, settings: RepairSettings) -> None:
    projector = Projector(modes)

    def fill(batch: slice) -> None:
        flux, ivar = rows.flux[batch], rows.ivar[batch]
        model = projector(flux, ivar) @ projector.vectors
        repaired[batch] = repair(flux, ivar, model, modes.vectors[0], settings.trusted_sn)

    list(on_threads(fill, row_batches(len(rows))))


def singular_vectors(unit: Floats, count: int) -> tuple[Floats, Floats]:
    """At least `count` leading right singular vectors of unit spectra, and their weights."""
    size = min(count + SPARE_MODES, *unit.shape)
    return _refined(unit, unit[np.linspace(0, len(unit) - 1, size).astype(int)], passes=4)


def _refined(unit: Floats, vectors: Floats, passes: int) -> tuple[Floats, Floats]:
    """Subspace iteration: a truncated SVD that can start from the last round's answer."""
    for _ in range(passes):
        basis = np.linalg.qr(vectors.T.astype(float))[0]
        applied = _correlation_times(unit, basis.astype(np.float32))
        values, rotation = np.linalg.eigh(basis.T @ applied)
        vectors = (applied @ rotation[:, ::-1]).T
    weights = np.maximum(values[::-1], 0) / len(unit)
    return np.linalg.qr(vectors.T)[0].T, weights


def _correlation_times(unit: Floats, basis: Floats) -> Floats:
    """Equation 1's matrix times `basis` (pixels, k), without forming the matrix."""
    parts = on_threads(lambda rows: unit[rows].T @ (unit[rows] @ basis), row_batches(len(unit)))
    return sum(parts, np.zeros(basis.shape))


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
