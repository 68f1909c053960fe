"""A region's description, turned into the arrays that the compiled solver takes."""

import math
from dataclasses import astuple, dataclass
from functools import cache

import numpy as np

from qsoanalysis.arrays import Bools, Floats, Ints
from qsoanalysis.lines.fits.regions import Prior, Profile, Region
from qsoanalysis.lines.fits.solver import LN_PER_PIXEL, Gaussians, evaluate
from qsoanalysis.lines.iron import IRON
from qsoanalysis.lines.profiles import gaussians
from qsoanalysis.lines.stellar import METALS
from qsoanalysis.spectra.lattice import PIXEL_VELOCITY, Grid, position

BIN = 3  # pixels; it widens the narrowest broad line by 1%
UNBINNED = 3000 / PIXEL_VELOCITY  # pixels either side of a narrow line
USUAL_SLOPE = -1.5  # of f_lambda (Vanden Berk et al. 2001)
IRON_WIDTHS = 1200.0, 450.0, 2400.0  # km/s of dispersion; any quasar's iron is a mixture of these


@dataclass(frozen=True, eq=False)
class RegionModel:
    """Positions are rest-frame lattice pixels from the region's main line."""

    region: Region
    origin: float  # the main line's place on the lattice
    grid: Grid
    edges: Ints  # the first pixel of each bin, on `grid`
    start: Floats  # the free parameters, and then the constants
    priors: Floats  # (4, free parameters): mean, precision, lower and upper bound
    gaussians: Gaussians
    names: tuple[str, ...]  # the measured line that each Gaussian is part of, if any
    areas: dict[str, list[int]]  # the parameters that add up to each measured line's flux
    shapes: dict[Profile, list[int]]  # the parameters of each profile, in the order of its fields
    templates: Floats  # (templates, pixels of `grid`)

    @property
    def free(self) -> int:
        return self.priors.shape[1]

    @cache  # noqa: B019  (models last as long as the process)
    def gaussians_of(self, name: str) -> Gaussians:
        own: Bools = np.array(self.names) == name
        return self.gaussians[0][own], self.gaussians[1][own]

    @cache  # noqa: B019
    def strengths_of(self, name: str) -> tuple[tuple[Ints, ...], Floats]:
        """Return an index for the block of parameters that are no shape, and 1 on the line's."""
        shapes = {at for each in self.shapes.values() for at in each}
        linear = [at for at in range(self.free) if at not in shapes]
        return np.ix_(linear, linear), np.array([at in self.areas[name] for at in linear], float)

    def templates_at(self, x: Floats) -> Floats:
        """Return the templates as (templates, positions)."""
        pixels = np.rint(x + self.origin - self.grid.start).astype(int)
        return self.templates.take(pixels, axis=1, mode="clip")

    def rows(self, x: Floats, values: Floats, gaussians: Gaussians, templates: Floats) -> Floats:
        """Return the Jacobian at rising positions, with the model as a last row."""
        rows = np.empty((values.size + 1, x.size))
        evaluate(x, values, templates, gaussians, rows)
        return rows


@cache
def model_of(region: Region) -> RegionModel:
    origin, grid = position(region.lines[0].wavelength), Grid.between(*region.window)
    templates = _templates(region, grid)
    priors = [
        Prior(1, 100),
        Prior(USUAL_SLOPE, 2),
        Prior(0, region.bend),
        *(prior for _, prior in templates),
    ]

    def parameter(prior: Prior) -> int:
        priors.append(prior)
        return len(priors) - 1

    zero, shapes = parameter(Prior(0, 0)), {}
    ties, constants = [], []
    names: list[str] = []
    areas: dict[str, list[int]] = {name: [] for name in region.measured}
    for line in region.lines:
        if line.profile not in shapes:
            shapes[line.profile] = [parameter(each) for each in _in_pixels(line.profile)]
        centre, width, share, base_width, shift = shapes[line.profile]
        area = parameter(_scaled(line.strength, 1 / (line.wavelength * LN_PER_PIXEL)))
        areas.get(line.name, []).append(area)
        members = [(line.wavelength, 1.0, line.name)]
        members += [(*line.partner, "")] if line.partner else []
        for wavelength, ratio, name in members:
            place = position(wavelength) - origin
            ratio *= line.wavelength / wavelength  # since a redder pixel spans more Å
            ties += [(area, share, centre, zero, width)]
            constants += [(place, ratio, -ratio)]
            if line.profile.base_share != Prior(0, 0):
                ties += [(area, share, centre, shift, base_width)]
                constants += [(place, 0, ratio)]
            names += [name] * (len(ties) - len(names))

    order = np.argsort([each.sigma == 0 for each in priors], kind="stable")  # constants go last
    place_of, table = np.argsort(order), np.array([astuple(priors[at]) for at in order], float)
    mean, sigma, low, high = table[table[:, 1] > 0].T
    return RegionModel(
        region,
        origin,
        grid,
        _bin_edges(region, grid),
        start=table[:, 0].copy(),
        priors=np.array([mean, sigma**-2, low, high]),
        gaussians=(place_of[ties], np.array(constants, float)),
        names=tuple(names),
        areas={name: place_of[each].tolist() for name, each in areas.items()},
        shapes={profile: place_of[each].tolist() for profile, each in shapes.items()},
        templates=np.array([each for each, _ in templates]).reshape(-1, grid.size),
    )


def _in_pixels(profile: Profile) -> tuple[Prior, ...]:
    def width(prior: Prior) -> Prior:
        unit = math.log(PIXEL_VELOCITY)
        return Prior(prior.mean - unit, prior.sigma, prior.low - unit, prior.high - unit)

    return (
        _scaled(profile.velocity, 1 / PIXEL_VELOCITY),
        width(profile.width),
        profile.base_share,
        width(profile.base_width),
        _scaled(profile.base_shift, 1 / PIXEL_VELOCITY),
    )


def _scaled(prior: Prior, factor: float) -> Prior:
    return Prior(*(factor * each for each in astuple(prior)))


def _bin_edges(region: Region, grid: Grid) -> Ints:
    """Pixels are joined in bins, except where narrow lines may lie."""
    pixels = np.arange(grid.size)
    first = pixels % BIN == 0
    for line in (each for each in region.lines if each.profile.narrow):
        first |= np.abs(pixels + grid.start - position(line.wavelength)) < UNBINNED
    return np.flatnonzero(first)


def _templates(region: Region, grid: Grid) -> list[tuple[Floats, Prior]]:
    """Return each template on the grid, with the prior on its weight."""
    templates = []
    if region.iron:
        centre, width, sigma = IRON.T
        continuum = (grid.wavelength / region.lines[0].wavelength) ** USUAL_SLOPE
        typical, sharp, smooth = (
            gaussians(grid, centre, np.hypot(sigma, each), width) * continuum
            for each in IRON_WIDTHS
        )
        templates += [
            (typical, Prior(1, 2, -0.5)),
            (typical * np.linspace(-1, 1, grid.size), Prior(0, 0.5)),
        ]
        templates += [(each - typical, Prior(0, 0.6)) for each in (sharp, smooth)]
    if region.starlight:  # its weight is the host's share of the light
        centre, depth, sigma = METALS.T
        templates += [(-gaussians(grid, centre, sigma, depth), Prior(0.1, 0.3))]
    return templates
