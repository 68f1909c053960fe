"""Templates of galaxies and stars, made from black bodies and line lists.

They need only be good enough to tell the classes apart and to give a galaxy's redshift: the
continuum that multiplies them makes up for the rest.
"""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from qsoanalysis.arrays import Floats
from qsoanalysis.lines.profiles import gaussians, step
from qsoanalysis.screening import line_lists as lists
from qsoanalysis.screening.binned import BIN
from qsoanalysis.screening.robust import RobustFit
from qsoanalysis.screening.scan import Scanner
from qsoanalysis.screening.template import LEAST_SCATTER, NODES, RARE_TROUGH, REST, Prior, Template
from qsoanalysis.spectra.lattice import SPEED_OF_LIGHT, STEP, position

GALAXY_REDSHIFTS, STAR_REDSHIFTS = (0.002, 1.6), (-0.002, 0.002)
GALAXY_SHARE, STAR_SHARE = 0.05, 0.04  # of all spectra, before any is seen
STAR_PIXELS = 6.0  # of redshift, over which stars' velocities are spread
LINE_SCATTER = 0.25  # of a bin in an emission line, as a share of the model
STAR_TROUGHS = 1e-3  # stars have many lines and bands that no list here has
FEATURELESS = "featureless"


class Part(NamedTuple):
    """A feature's shape on `REST`, with the prior of its strength."""

    shape: Floats
    typical: float
    spread: float


def old_stars() -> Floats:
    """Return the light of an old population on `REST`, about 1 at 5100 Å."""
    edges = {4430: (0.16, 70), 3975: (0.3, 25), 3250: (0.2, 100), 2900: (0.4, 30), 2640: (0.6, 30)}
    depth = sum(drop * _below(edge, width) for edge, (drop, width) in edges.items())
    depth += _absorption(lists.METALS | lists.ULTRAVIOLET) + 0.14 * _bands(lists.TITANIUM_OXIDE)
    return (0.85 * _black_body(4900) + 0.15 * _black_body(2800)) * np.exp(-depth) + 0.02


def narrow_lines() -> Floats:
    """Return a typical quasar's narrow lines on `REST`, for a continuum of 1."""
    return _lines(lists.NARROW, 190)


@cache
def galaxy_templates() -> tuple[Template, ...]:
    old, young = old_stars(), _young_stars()
    metals = Part(old * _absorption(lists.METALS), 0.0, 0.2)
    forming, excited, shocked = _gas()
    passive = [Part(young - old, 0.03, 0.06), metals, Part(forming, 0, 0.05)]
    passive += [Part(excited, 0, 0.08), Part(shocked, 0.05, 0.2)]
    active = [Part(young - old, 0.5, 0.25), metals, Part(forming, 0.8, 0.9)]
    active += [Part(excited, 0.3, 1.0), Part(shocked, 0.1, 0.5)]
    active += [Part(_lines(lists.STARBURST, 110), 0, 0.3)]
    lines = np.minimum(3 * (forming + excited + shocked + narrow_lines()), 1)
    z = 10 ** (NODES * STEP) - 1
    templates = []
    for subtype, parts, reach, scatter in (
        ("passive", passive, 0.75, LINE_SCATTER / 3),
        ("star-forming", active, 0.6, LINE_SCATTER),
    ):
        density = 1 / (1 + (z / reach) ** 6) + 0.05 * (subtype != "passive") * (z < 1.6) + 1e-4
        density *= GALAXY_SHARE / 2 / np.trapezoid(density, NODES)
        lowest = np.array([-0.03, -np.inf] + [0.0] * (len(parts) - 2))
        templates.append(
            Template(
                *("GALAXY", subtype, GALAXY_REDSHIFTS, old),
                *(np.array([part.shape for part in parts]), lowest, _prior(density, 0.4, parts)),
                scatter=LEAST_SCATTER + 0.03 * _below(4400, 100) + scatter * lines,
                troughs=np.full(REST.size, RARE_TROUGH),
                bend=1.5,
            )
        )
    return tuple(templates)


@cache
def galaxy_scanner() -> Scanner:
    """Return a scanner of lines and breaks alone, which multiply a spectrum's own continuum."""
    old, young, (forming, excited, _) = old_stars(), _young_stars(), _gas()
    stars = [light / _smoothed(light) for light in (old, young)]
    vectors = np.array(
        [
            0.7 * stars[0] + 0.3 * stars[1] + 0.2 * forming,
            stars[1] - stars[0],
            forming + excited / 3,
        ]
    )
    density = sum(template.prior.density for template in galaxy_templates())
    shifts = position(1 + GALAXY_REDSHIFTS[0]), position(1 + GALAXY_REDSHIFTS[1])
    spread = np.array([0.3, 1.0])
    return Scanner(
        vectors, spread, np.asarray(density), shifts, width=BIN, terms=(0, 1), forest=False
    )


@cache
def star_templates() -> tuple[Template, ...]:
    """Return a template for each family of stars, and last one for a continuum with no lines."""
    metals, jump = _absorption(lists.METALS), 0.5 * _below(3760, 50)
    edge, cores, wings = 0.3 * _below(3970, 40), _balmer(200, 4), _balmer(700, 10)
    oxide, dwarf = _bands(lists.TITANIUM_OXIDE), _absorption(lists.DWARF_METALS)
    flare = -_balmer(130, 4)
    families = {
        "type B or A": (0.15, 9500, [
            Part(metals, 0.03, 0.06), Part(cores, 0.5, 0.4), Part(wings, 0.9, 0.4),
            Part(jump, 1.3, 0.7), Part(-_balmer(160, 15, 1), 0, 0.05),
        ]),
        "type F or G": (0.25, 6500, [
            Part(metals, 0.3, 0.2), Part(edge, 0.3, 0.3), Part(cores, 0.4, 0.3),
            Part(wings, 0.15, 0.2), Part(jump, 0.4, 0.3),
        ]),
        "type K": (0.12, 4600, [
            Part(metals, 1.0, 0.3), Part(edge, 1.0, 0.5), Part(dwarf, 0.15, 0.25),
            Part(oxide, 0.03, 0.1), Part(_bands(lists.HYDRIDES), 0, 0.2),
        ]),
        "type M": (0.15, 3200, [
            Part(metals, 0.5, 0.4), Part(oxide, 1.0, 0.6), Part(dwarf, 0.8, 0.4),
            Part(_bands(lists.HYDRIDES), 0.2, 0.4), Part(flare, 0, 0.7),
            Part(_bands(lists.L_DWARF), 0, 0.15),
        ]),
        "white dwarf": (0.15, 14_000, [
            Part(_balmer(600, 8, 6), 0.6, 0.5), Part(_balmer(2200, 30, 5), 0.7, 0.6),
            Part(_lines(lists.HELIUM, 800), 0, 0.05), Part(jump, 0, 0.3),
        ]),
        "helium white dwarf": (0.04, 12_000, [
            Part(_lines(lists.HELIUM, 800), 0.5, 0.6), Part(_absorption(lists.CALCIUM), 0, 0.3),
            Part(_bands(lists.CARBON), 0, 0.1),
        ]),
        "carbon star": (0.02, 4200, [
            Part(metals, 0.5, 0.4), Part(_bands(lists.CARBON), 0.8, 0.7),
            Part(_absorption(lists.CH_BANDS), 1.0, 0.6), Part(cores, 0, 0.3),
        ]),
        "L dwarf": (0.01, 1900, [
            Part(_bands(lists.L_DWARF), 1, 0.5), Part(_absorption(lists.ALKALIS), 1, 0.5),
            Part(oxide, 0.3, 0.6),
        ]),
        "cataclysmic variable": (0.03, 10_000, [
            Part(-_balmer(450, 30) - _lines(lists.HELIUM, 450) / 2, 0.4, 0.5),
            Part(-_balmer(450, 30, 1), 0.3, 0.8), Part(-jump, 0, 0.5),
        ]),
        FEATURELESS: (0.03, 8000, []),
    }  # fmt: skip
    return tuple(_star(subtype, *values) for subtype, values in families.items())


def likeliest_stars(bare: RobustFit) -> list[Template]:
    """Rank the families of stars by how well their lines match what a bare continuum leaves."""
    binned, families = bare.binned, star_templates()[:-1]
    first = binned.start - REST.start + BIN // 2
    lines = _star_lines()[:, first : first + BIN * binned.size : BIN]
    continuum = bare.model
    weight = binned.ivar * continuum / (1 + binned.ivar * (0.1 * continuum) ** 2)
    match = lines @ (weight * (binned.flux - continuum))
    significance = match / np.sqrt(lines**2 @ (weight * continuum) + 1)
    return [families[number] for number in np.argsort(-significance, kind="stable")]


@cache
def _star_lines() -> Floats:
    """Return each family's contrast against its own smoothed light, (families, pixels)."""
    means = np.array([template.mean for template in star_templates()[:-1]])
    return (means / _smoothed(means) - 1).astype(np.float32)


def _smoothed(light: Floats) -> Floats:
    """Return what a bare continuum would take of some light on `REST`."""
    return uniform_filter1d(uniform_filter1d(light, 600), 600)


def _star(subtype: str, share: float, temperature: float, depths: list[Part]) -> Template:
    """Linearise a black body behind some optical depths about their typical strengths."""
    depth = sum((part.typical * part.shape for part in depths), np.zeros(REST.size))
    mean = _black_body(temperature) * np.exp(-depth)
    vectors = np.reshape([-mean * part.shape for part in depths], (-1, REST.size))
    blends = 0.06 * _below(4500 * (5500 / temperature) ** 0.5, 300) * bool(depths)  # of weak lines
    density = np.full(NODES.size, STAR_SHARE * share / STAR_PIXELS)
    return Template(
        *("STAR", subtype, STAR_REDSHIFTS, mean, vectors),
        lowest=np.array([-part.typical for part in depths]),
        prior=_prior(density, 0.7, [part._replace(typical=0.0) for part in depths]),
        scatter=LEAST_SCATTER + 0.15 * np.minimum(np.abs(depth), 1) + blends,
        troughs=np.full(REST.size, STAR_TROUGHS if depths else RARE_TROUGH),
        bend=2.5,
    )


def _prior(density: Floats, slope_spread: float, parts: list[Part]) -> Prior:
    typical = [0.0, *(part.typical for part in parts)]
    spread = [slope_spread, *(part.spread for part in parts)]
    return Prior(density, np.tile(typical, (NODES.size, 1)), np.tile(spread, (NODES.size, 1)))


def _young_stars() -> Floats:
    depth = _balmer(450, 6) + 0.55 * _below(3740, 70) + 0.15 * _absorption(lists.METALS)
    return np.clip(REST.wavelength / 5100, 0.25, None) ** -1.6 * np.exp(-depth)


def _gas() -> tuple[Floats, Floats, Floats]:
    forming, excited = _lines(lists.STAR_FORMING, 125), _lines(lists.EXCITED, 135)
    return forming, excited, _lines(lists.LOW_EXCITATION, 180)


def _black_body(temperature: float) -> Floats:
    """Return f_λ relative to 5100 Å, with a floor that keeps its logarithm tame."""
    scale = 1.4388e8 / temperature  # hc / kT in Å
    exponent = np.minimum(scale / REST.wavelength, 600)
    return (5100 / REST.wavelength) ** 5 * np.expm1(scale / 5100) / np.expm1(exponent) + 1e-3


def _absorption(lines: Mapping) -> Floats:
    """Return lines that are given by equivalent width and sigma in Å."""
    centres, (widths, sigmas) = np.array(list(lines)), np.transpose(list(lines.values()))
    return gaussians(REST, centres, sigmas / centres * SPEED_OF_LIGHT, widths)


def _lines(widths: Mapping, sigma: float) -> Floats:
    """Return lines that are given by equivalent width, and share a sigma in km/s."""
    return gaussians(REST, np.array(list(widths)), sigma, np.array(list(widths.values()), float))


def _balmer(sigma: float, width: float, count: int = 9) -> Floats:
    return _lines(dict.fromkeys(lists.BALMER[:count], width), sigma)


def _below(edge: float, width: float) -> Floats:
    return 1 - step(REST.wavelength, edge, width)


def _bands(bands: Mapping) -> Floats:
    """Return the optical depth of molecular bands."""
    heads, (depths, fades) = np.array(list(bands)), np.transpose(list(bands.values()))
    beyond = (REST.wavelength - heads[:, None]) / fades[:, None]
    near, shapes = np.abs(beyond) < 25, np.zeros(beyond.shape)  # exp is slow where it underflows
    shapes[near] = step(beyond[near], 0, 0.05) * np.exp(-np.abs(beyond[near]))
    return depths @ shapes
