"""Quasars, galaxies and stars made from line lists, for telling which a spectrum is.

A model says nothing of the continuum. It is a sum of parts, each a contrast against the continuum
with a coefficient that can't be negative. Published templates, where present, are further parts.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from functools import cache

import numpy as np

from qsoanalysis.arrays import Floats, Interval
from qsoanalysis.fitting import builtin_lines as lists
from qsoanalysis.lines.lists import LYMAN_ALPHA
from qsoanalysis.lines.profiles import gaussians, step
from qsoanalysis.spectra.lattice import SPEED_OF_LIGHT, Grid
from qsoanalysis.spectra.smoothing import smooth

REST = Grid.between(400, 11_000)
QUASAR_REDSHIFTS, GALAXY_REDSHIFTS, STAR_REDSHIFTS = (0.02, 7.0), (0.003, 1.2), (-0.002, 0.002)
TEMPLATE_SMOOTHING = 250.0  # pixels: what is broader in a published template is continuum


class Kind(Enum):
    BROAD = "broad emission lines"
    NARROW = "narrow emission lines"
    STARLIGHT = "stellar absorption lines"
    TROUGH = "troughs"
    FOREST = "forest"


@dataclass(frozen=True, eq=False)
class Part:
    name: str
    kind: Kind
    contrast: Floats  # on REST
    typical: float = 0.0  # the Gaussian prior of its coefficient
    spread: float = 1.0


@dataclass(frozen=True, eq=False)
class Model:
    spectral_class: str
    subtype: str  # of a star; empty where each part is a type of its own
    z_range: Interval
    parts: tuple[Part, ...]


@dataclass(frozen=True)
class Template:
    """A published spectrum in its rest frame."""

    spectral_class: str
    name: str
    wavelength: Floats
    flux: Floats


@cache
def builtin_models() -> tuple[Model, ...]:
    return _quasar(), _galaxy(), *_stars()


def with_templates(models: Sequence[Model], templates: Sequence[Template]) -> tuple[Model, ...]:
    """The models with the templates of their class as further parts. Stars get their own model."""

    def parts(spectral_class: str) -> tuple[Part, ...]:
        chosen = [each for each in templates if each.spectral_class == spectral_class]
        kind = Kind.BROAD if spectral_class == "QSO" else Kind.STARLIGHT
        return tuple(Part(each.name, kind, _contrast(each), 0, 0.8) for each in chosen)

    widened = [
        model
        if model.spectral_class == "STAR"
        else replace(model, parts=model.parts + parts(model.spectral_class))
        for model in models
    ]
    stars = [Model("STAR", "", STAR_REDSHIFTS, parts("STAR"))] if parts("STAR") else []
    return (*widened, *stars)


@cache
def typical_quasar() -> Floats:
    """The contrast of its broad lines, on REST."""
    return _broad(lists.HIGH_IONISATION, 1600, 200) + _low_ionisation(1500)


def _quasar() -> Model:
    high, low = lists.HIGH_IONISATION, lists.LOW_IONISATION | lists.BROAD_BALMER
    forest = -0.3 * _below(LYMAN_ALPHA - 8, 6) - 0.1 * _below(1020, 10) - 0.3 * _below(912, 15)
    parts = (
        Part("typical", Kind.BROAD, typical_quasar(), 0.5, 0.4),
        Part("cores", Kind.BROAD, _broad(high, 650) + 0.6 * _broad(low, 600), 0.1, 0.35),
        Part("wide", Kind.BROAD, _broad(high, 2800, 1200) + _low_ionisation(2800), 0.1, 0.35),
        Part("high ionisation", Kind.BROAD, _broad(high, 1300), 0.1, 0.6),
        Part("low ionisation", Kind.BROAD, _low_ionisation(1300), 0.1, 0.35),
        Part("narrow", Kind.NARROW, _lines(lists.NARROW, 220), 0.7, 1.2),
        Part("forest", Kind.FOREST, forest, 0.9, 0.6),
        Part("slow trough", Kind.TROUGH, _troughs(lists.OUTFLOW, 4000, 2200), 0, 0.12),
        Part("fast trough", Kind.TROUGH, _troughs(lists.OUTFLOW, 12_000, 4000), 0, 0.1),
        Part(
            "Mg II trough", Kind.TROUGH, _troughs(lists.LOW_IONISATION_OUTFLOW, 4000, 2000), 0, 0.06
        ),
        Part("host", Kind.STARLIGHT, _old_stars(), 0, 0.15),
    )
    return Model("QSO", "", QUASAR_REDSHIFTS, parts)


def _galaxy() -> Model:
    parts = (
        Part("old stars", Kind.STARLIGHT, _old_stars(), 0.7, 0.4),
        Part("young stars", Kind.STARLIGHT, -_balmer(500, 7), 0.1, 0.4),
        Part("star formation", Kind.NARROW, _lines(lists.STAR_FORMING, 130), 0.2, 1.5),
        Part("excited gas", Kind.NARROW, _lines(lists.EXCITED, 150)),
        Part("shocked gas", Kind.NARROW, _lines(lists.LOW_EXCITATION, 180)),
        Part("nucleus", Kind.BROAD, _lines(lists.BROAD_BALMER, 1700), 0, 0.2),
    )
    return Model("GALAXY", "", GALAXY_REDSHIFTS, parts)


def _stars() -> list[Model]:
    def dark(name: str, depth: Floats, typical: float = 0.0) -> Part:
        return Part(name, Kind.STARLIGHT, -depth, typical)

    metals = dark("metals", _absorption(lists.METALS), 0.3)
    types = {
        "a star of type B to K": (
            metals,
            dark("break", 0.3 * _below(3970, 40)),
            dark("hydrogen", _balmer(200, 4)),
            dark("hydrogen wings", _balmer(700, 10)),
            dark("Balmer jump", 0.5 * _below(3760, 50)),
            Part("shell", Kind.NARROW, _balmer(160, 15, 1)),
        ),
        "a star of type K or M": (
            metals,
            dark("titanium oxide", _bands(lists.TITANIUM_OXIDE), 0.7),
            dark("dwarf", _absorption(lists.DWARF_METALS), 0.5),
            dark("hydrides", _bands(lists.HYDRIDES)),
            Part("flare", Kind.NARROW, _balmer(130, 4)),
        ),
        "a white dwarf": (
            dark("hydrogen", _balmer(600, 8, 6), 0.5),
            dark("hydrogen wings", _balmer(2200, 30, 5), 0.5),
            dark("helium", _lines(lists.HELIUM, 800)),
            dark("calcium", _absorption(lists.CALCIUM)),
        ),
        "a carbon star": (
            metals,
            dark("carbon", _bands(lists.CARBON)),
            dark("CH", _absorption(lists.CH_BANDS), 1.0),
            dark("hydrogen", _balmer(200, 4)),
        ),
        "an L dwarf": (
            dark("bands", _bands(lists.L_DWARF), 1),
            dark("alkalis", _absorption(lists.ALKALIS), 1),
        ),
        "a cataclysmic variable": (
            Part("disc", Kind.NARROW, _balmer(450, 30) + _lines(lists.HELIUM, 450) / 2, 1.0),
            Part("Hα", Kind.NARROW, _balmer(450, 30, 1)),
        ),
    }
    return [Model("STAR", name, STAR_REDSHIFTS, parts) for name, parts in types.items()]


def _broad(widths: Mapping, sigma: float, blueshift: float = 0) -> Floats:
    """A core of `sigma` km/s on wide wings."""
    return 0.55 * _lines(widths, sigma, blueshift) + 0.45 * _lines(widths, 2.6 * sigma, blueshift)


def _low_ionisation(sigma: float) -> Floats:
    balmer_continuum = _below(3780, 130) * np.exp(-0.5 * ((REST.wavelength - 3600) / 750) ** 2) / 5
    lines = _broad(lists.LOW_IONISATION | lists.BROAD_BALMER, sigma)
    return lines + _lines(lists.IRON, 2200) + balmer_continuum


def _absorption(lines: Mapping) -> Floats:
    """Lines given by equivalent width and sigma in Å."""
    centres, (widths, sigmas) = np.array(list(lines)), np.transpose(list(lines.values()))
    return gaussians(REST, centres, sigmas / centres * SPEED_OF_LIGHT, widths)


def _lines(widths: Mapping, sigma: float, blueshift: float = 0) -> Floats:
    """Lines given by equivalent width, that share a sigma and a blueshift in km/s."""
    centres = np.array(list(widths)) * (1 - blueshift / SPEED_OF_LIGHT)
    return gaussians(REST, centres, sigma, np.array(list(widths.values()), float))


def _balmer(sigma: float, width: float, count: int = 9) -> Floats:
    return _lines(dict.fromkeys(lists.BALMER[:count], width), sigma)


def _troughs(depths: Mapping, velocity: float, sigma: float) -> Floats:
    area = np.sqrt(2 * np.pi) * sigma / SPEED_OF_LIGHT  # of unit depth, over the wavelength
    return -_lines({at: depth * area * at for at, depth in depths.items()}, sigma, velocity)


def _below(edge: float, width: float) -> Floats:
    return 1 - step(REST.wavelength, edge, width)


def _bands(bands: Mapping) -> Floats:
    heads, (depths, fades) = np.array(list(bands)), np.transpose(list(bands.values()))
    beyond = (REST.wavelength[:, None] - heads) / fades
    return 1 - np.exp(-(step(beyond, 0, 0.05) * np.exp(-np.abs(beyond))) @ depths)


def _old_stars() -> Floats:
    return -_absorption(lists.METALS) - 0.3 * _below(3970, 40)


def _contrast(template: Template) -> Floats:
    known = template.flux > 0
    flux = np.interp(REST.wavelength, template.wavelength[known], template.flux[known], 0, 0)
    level = smooth(flux, 1.0 * (flux > 0), TEMPLATE_SMOOTHING)
    return np.where(flux > 0, flux / np.where(flux > 0, level, 1) - 1, 0)
