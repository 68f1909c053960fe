"""The model that spectra are classified with, and its file.

Only the quasar is learnt, so only it is stored. Galaxies and stars are made in `starlight.py`.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from qsoanalysis.arrays import Floats
from qsoanalysis.lines.lists import C_IV, LYMAN_ALPHA, MG_II, SI_IV
from qsoanalysis.screening.binned import BIN, DEGREE
from qsoanalysis.screening.forest import LYMAN_LIMIT
from qsoanalysis.screening.scan import Scanner
from qsoanalysis.screening.starlight import GALAXY_SHARE, STAR_SHARE, narrow_lines, old_stars
from qsoanalysis.screening.template import (
    FIRST_BROAD,
    LEAST_SCATTER,
    NODES,
    RARE_TROUGH,
    REST,
    Prior,
    Template,
    power_law,
)
from qsoanalysis.spectra.binning import between_bins
from qsoanalysis.spectra.lattice import SPEED_OF_LIGHT, STEP, Grid

BUILTIN = Path(__file__).with_name("builtin.npz")
QUASAR_REDSHIFTS = (0.01, 7.1)
WEAK = "weak lines"
WEAK_STRENGTH, WEAK_SHARE = 0.1, 0.003  # of a typical quasar's lines, and of all spectra
LEARNT = Grid(29_200, 39_600)  # rest 832 to 9120 Å, in cells of BIN pixels
CELLS = LEARNT.start + BIN * np.arange(LEARNT.size // BIN) + (BIN - 1) / 2
UNKNOWN_SCATTER = 0.15  # beyond the learnt wavelengths
PRIOR_SMOOTHING = 600.0  # pixels of redshift over which training quasars inform the prior
PRIOR_QUASARS = 5.0  # the weight of the whole sample in the prior at any one redshift
FLAT_SHARE = 0.15  # of the redshift prior that is flat in ln(1 + z)
SCANNED = 4  # learnt vectors that the scan uses
SCANNED_TERMS = (0, 1, 2, 3, DEGREE + 1)
# Rest Å of the lines that outflows absorb, and the chance that a trough begins in each bin.
OUTFLOWS = {1033.8: 2e-3, 1240.8: 2e-3, SI_IV: 1e-3, C_IV: 3e-3, 1860.0: 2e-4, MG_II: 2e-4}
# The same chance in the forest. With no lines to go by, its deep dips must count for more.
FOREST_TROUGHS, CLEAR_FOREST_TROUGHS = 5e-4, 0.03
FASTEST_OUTFLOW = 25_000.0  # km/s


@dataclass(frozen=True, eq=False)
class Quasars:
    """What is learnt from the training quasars. Spectral arrays lie on `CELLS`."""

    mean: Floats  # over `power_law`, like the vectors
    vectors: Floats  # (vectors, cells), the most important first
    scatter: Floats
    redshifts: Floats  # (quasars,)
    coefficients: Floats  # (quasars, 3 + vectors): the slope, the host, narrow lines, and the rest
    variances: Floats  # of the coefficients, in the same shape

    @property
    def arrays(self) -> dict[str, Floats]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @cached_property
    def template(self) -> Template:
        """The usual quasar, which covers every redshift."""
        pixels, law = np.arange(REST.start, REST.stop), power_law(REST.wavelength)
        learnt = between_bins(np.vstack([self.mean, self.vectors]), (pixels - CELLS[0]) / BIN) * law
        vectors = np.vstack([old_stars(), narrow_lines() * law, learnt[1:]])
        return Template(
            *("QSO", "", QUASAR_REDSHIFTS, np.maximum(learnt[0], 0.05 * law), vectors),
            lowest=np.where(np.arange(len(vectors)) < FIRST_BROAD, 0, -np.inf),
            prior=self._prior(),
            scatter=np.interp(pixels, CELLS, self.scatter, 2 * UNKNOWN_SCATTER, UNKNOWN_SCATTER),
            troughs=_trough_chances(OUTFLOWS, forest=FOREST_TROUGHS),
        )

    @cached_property
    def scanner(self) -> Scanner:
        """The mean, a typical trough and the leading vectors."""
        template, wavelength = self.template, REST.wavelength
        typical = self.coefficients.mean(axis=0)[1:]
        mean = template.mean + typical @ template.vectors
        trough = mean * sum(
            depth * np.exp(-0.5 * ((1 - wavelength / line - 0.025) / 0.018) ** 2)
            for line, depth in ((1240.8, 0.8), (SI_IV, 0.5), (C_IV, 1.0))
        )
        leading = template.vectors[FIRST_BROAD : FIRST_BROAD + SCANNED]
        vectors, spread = np.vstack([mean, trough, leading]), np.r_[0.1, np.full(len(leading), 0.8)]
        return Scanner(
            vectors,
            spread,
            template.prior.density,
            template.shifts,
            width=2 * BIN,
            terms=SCANNED_TERMS,
            forest=True,
        )

    @cached_property
    def weak(self) -> Template:
        """A quasar whose lines are weak, or have been divided out with its continuum."""
        usual, law = self.template, power_law(REST.wavelength)
        lines = (usual.mean / usual.continua[0] - 1) * law
        spread = np.tile([1.0, 1e-3, 0.05, WEAK_STRENGTH], (NODES.size, 1))
        return replace(
            usual,
            subtype=WEAK,
            mean=law + WEAK_STRENGTH * lines,
            vectors=np.vstack([usual.vectors[:FIRST_BROAD], lines]),
            lowest=np.array([0, 0, -WEAK_STRENGTH]),
            prior=Prior(WEAK_SHARE * usual.prior.density, 0 * spread, spread),
            scatter=np.full(REST.size, LEAST_SCATTER),
            troughs=_trough_chances({}, forest=CLEAR_FOREST_TROUGHS),
            bend=2.0,
            line_strength=WEAK_STRENGTH,
        )

    def _prior(self) -> Prior:
        """Average the training quasars near each redshift, leaning on all where few are near."""
        shifts = np.log10(1 + self.redshifts) / STEP
        nearness = np.exp(-0.5 * ((NODES[:, None] - shifts) / PRIOR_SMOOTHING) ** 2)
        density = nearness.sum(axis=1) / np.trapezoid(nearness.sum(axis=1), NODES)
        density = (1 - FLAT_SHARE) * density + FLAT_SHARE / NODES[-1]
        weights = nearness + PRIOR_QUASARS / shifts.size
        weights /= weights.sum(axis=1, keepdims=True)
        typical = weights @ self.coefficients
        # The mean absolute deviation of Student's t with four degrees of freedom is its scale.
        deviations = np.sqrt((self.coefficients - typical[:, None]) ** 2 + 0.64 * self.variances)
        spread = np.einsum("nq,nqk->nk", weights, deviations)
        return Prior(density * (1 - GALAXY_SHARE - STAR_SHARE), typical, spread)


@dataclass(frozen=True, eq=False)
class Model:
    """The quasars that a spectrum is compared with: the learnt ones, and any from a study."""

    quasars: Quasars
    refinements: tuple[Template, ...] = ()

    @cached_property
    def digest(self) -> str:
        """A hash that changes whenever the model's numbers do."""
        arrays = list(self.quasars.arrays.values())
        for each in self.refinements:
            arrays += [each.mean, each.vectors, each.prior.spread, np.array(each.z_range)]
        return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()

    def write(self, path: Path) -> None:
        """Write the learnt quasars as a NumPy archive."""
        arrays = {name: array.astype(np.float32) for name, array in self.quasars.arrays.items()}
        with path.open("wb") as file:
            np.savez_compressed(file, allow_pickle=False, **arrays)


def read_model(path: Path | str) -> Model:
    """Read a model that `Model.write` wrote."""
    with np.load(path, allow_pickle=False) as arrays:
        return Model(Quasars(*(arrays[each.name].astype(float) for each in fields(Quasars))))


@cache
def builtin_model() -> Model:
    """Return the model that ships with QSOViz, which is trained on quasars from SDSS."""
    return read_model(BUILTIN)


def _trough_chances(outflows: Mapping[float, float], *, forest: float) -> Floats:
    wavelength = REST.wavelength
    chances = RARE_TROUGH + forest * (wavelength < LYMAN_ALPHA) + 0.02 * (wavelength < LYMAN_LIMIT)
    for line, chance in outflows.items():
        velocity = (1 - wavelength / line) * SPEED_OF_LIGHT
        chances += chance * ((velocity > 0) & (velocity < FASTEST_OUTFLOW))
    return chances
