"""A spectrum against the archetypes of a bin: the nearest, and the pixels that differ."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from qsoanalysis.arrays import Bools, Floats
from qsoanalysis.clustering.distance import Levelled, warp
from qsoanalysis.clustering.metric import Metric, Source
from qsoanalysis.lines.power_law import PowerLaw
from qsoanalysis.spectra.spectrum import Spectrum

SHOWN = 3
FEWEST_PIXELS = 50  # in common, for a neighbour that is only shown


@dataclass(frozen=True, eq=False)
class Neighbour:
    id: str
    distance: float
    flux: Floats  # warped onto the spectrum, on its pixels; NaN where it has none


@dataclass(frozen=True, eq=False)
class Gallery:
    """Spectra of one bin, made ready for others to be compared with them."""

    ids: tuple[str, ...]
    metric: Metric
    spectra: dict[str, Spectrum]  # comparable
    levelled: Levelled

    @classmethod
    def of(cls, ids: Sequence[str], metric: Metric, source: Source) -> "Gallery":
        spectra = {name: source(name) for name in ids}
        return cls(tuple(ids), metric, spectra, metric.levelled(spectra.__getitem__, ids))

    def distances(self, rest: Spectrum, min_pixels: int | None = None) -> Floats:
        """To each of `ids`, as the clustering finds them; infinite to the spectrum itself."""
        one = self.metric.levelled(lambda _: rest, [rest.id])
        # The kernel's last digits depend on which of a pair comes first, which is by id.
        row = int(np.searchsorted(np.array(self.ids, object), rest.id))
        both = replace(
            one,
            pixels=np.insert(self.levelled.pixels, row, one.pixels, axis=0),
            good=np.insert(self.levelled.good, row, one.good, axis=0),
            min_pixels=min_pixels or one.min_pixels,
        )
        distances = both.between(np.array([row]), np.delete(np.arange(len(self.ids) + 1), row))[0]
        return np.where([name == rest.id for name in self.ids], np.inf, distances)


@dataclass(frozen=True, eq=False)
class Comparison:
    """Arrays have a value for each pixel of the spectrum."""

    nearest: tuple[Neighbour, ...]
    excess: Floats  # chi-square less 1 against the nearest; NaN on pixels that aren't compared
    own_noise: Floats  # the share of each pixel's variance that is this spectrum's
    limit: float  # the greatest distance at which it could join a cluster
    clustered: bool  # whether it shares enough pixels with the bin for that

    @property
    def distance(self) -> float:
        return self.nearest[0].distance if self.nearest else np.inf

    @property
    def outlying(self) -> bool:
        return self.clustered and self.distance >= self.limit

    def share(self, inside: Bools) -> float:
        """The part of the excess that lies in some pixels."""
        total = np.nansum(self.excess)
        return float(np.clip(np.nansum(self.excess[inside]) / total, 0, 1)) if total > 0 else 0.0

    def distance_if_noisier(self, factor: float) -> float:
        """The distance to expect if the spectrum's errors were `factor` times as large."""
        return 1 + float(np.nanmean(self.excess / (1 + self.own_noise * (factor**2 - 1))))


def no_comparison(size: int) -> Comparison:
    nothing = np.full(size, np.nan)
    return Comparison((), nothing, nothing, limit=np.nan, clustered=False)


def compare(rest: Spectrum, archetypes: Gallery, limit: float) -> Comparison:
    """`rest` is comparable: calibrated, masked and in its rest frame."""
    distances = archetypes.distances(rest)
    clustered = bool(np.isfinite(distances).any())
    if not clustered:
        distances = archetypes.distances(rest, FEWEST_PIXELS)
    rows = [row for row in np.argsort(distances, kind="stable")[:SHOWN] if distances[row] < np.inf]
    if not rows:
        return no_comparison(rest.flux.size)
    metric = archetypes.metric
    warped = [_warped(archetypes.spectra[archetypes.ids[row]], rest, metric) for row in rows]
    nearest = tuple(
        Neighbour(archetypes.ids[row], float(distances[row]), np.where(ivar > 0, flux, np.nan))
        for row, (flux, ivar) in zip(rows, warped, strict=True)
    )
    flux, ivar = warped[0]
    compared = np.zeros(rest.flux.size, bool)
    compared[rest.grid.slice_of(metric.grid)] = metric.compared[metric.grid.slice_of(rest.grid)]
    compared &= (ivar > 0) & (rest.ivar > 0)
    difference = np.where(compared, rest.flux - flux, np.nan)
    own_noise = ivar / np.where(compared, rest.ivar + ivar, np.nan)
    excess = difference**2 * rest.ivar * own_noise - 1
    return Comparison(nearest, excess, own_noise, limit, clustered)


def _warped(archetype: Spectrum, rest: Spectrum, metric: Metric) -> tuple[Floats, Floats]:
    """The archetype's flux and ivar on the spectrum's pixels, times the distance's power law."""
    target, source = metric.pixels(rest), metric.pixels(archetype)
    common = (target[1] > 0) & (source[1] > 0)
    sizes = [float(np.abs(flux[common]).mean()) or 1.0 for flux, _ in (target, source)]
    unit = [
        (flux / size, ivar * size**2)
        for (flux, ivar), size in zip((target, source), sizes, strict=True)
    ]
    wavelength = metric.wavelength
    gain = warp(wavelength, *unit).astype(float) * sizes[0] / sizes[1]
    index = np.log(gain[-1] / gain[0]) / np.log(wavelength[-1] / wavelength[0])
    gain = PowerLaw(gain[0], index, wavelength[0])(rest.wavelength)
    flux, ivar = archetype.on(rest.grid)
    return flux * gain, ivar / gain**2
