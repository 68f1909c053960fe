"""Quasars, galaxies and stars made from line lists, for telling which a spectrum is.

A model says nothing of the continuum. It is a sum of parts, each a contrast against the continuum
with a coefficient that can't be negative. Published templates, where present, are further parts.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from qsoanalysis.arrays import Floats, Interval
from qsoanalysis.fitting import builtin_lines as lists
from qsoanalysis.lines.lists import LYMAN_ALPHA, MG_II
from qsoanalysis.spectra.lattice import SPEED_OF_LIGHT, Grid
from qsoanalysis.spectra.smoothing import smooth

REST = Grid.between(400, 11_000)
QUASAR_REDSHIFTS, GALAXY_REDSHIFTS, STAR_REDSHIFTS = (0.02, 7.0), (0.003, 1.2), (-0.002, 0.002)
TEMPLATE_SMOOTHING = 250.0  # pixels: what is broader in a published template is continuum


@dataclass(frozen=True, eq=False)
class Part:
    name: str
    contrast: Floats  # on REST
    typical: float = 0.0  # the Gaussian prior of its coefficient
    spread: float = 1.0
    broad: float = 0.0  # the share of a typical quasar's broad lines that it holds


@dataclass(frozen=True, eq=False)
class Model:
    spectral_class: str
    subtype: str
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
        broad = float(spectral_class == "QSO")
        return tuple(Part(each.name, _contrast(each), 0, 0.8, broad) for each in chosen)

    widened = [
        model
        if model.spectral_class == "STAR"
        else replace(model, parts=model.parts + parts(model.spectral_class))
        for model in models
    ]
    stars = [Model("STAR", "", STAR_REDSHIFTS, parts("STAR"))] if parts("STAR") else []
    return (*widened, *stars)


def _quasar() -> Model:
    high, low = lists.HIGH_IONISATION, lists.LOW_IONISATION | lists.BROAD_BALMER

    def broad(lines: Mapping, sigma: float, blueshift: float = 0) -> Floats:
        return 0.55 * _lines(lines, sigma, blueshift) + 0.45 * _lines(lines, 2.6 * sigma, blueshift)

    iron = _lines(lists.IRON, 2200)
    forest = -_below(LYMAN_ALPHA - 8, 6) * 0.3 - _below(1020, 10) * 0.1 - _below(912, 15) * 0.3
    parts = (
        Part("broad lines", broad(high, 1600, 200) + broad(low, 1500) + iron, 0.5, 0.4, 1),
        Part("cores", broad(high, 650) + 0.6 * broad(low, 600), 0.1, 0.35, 0.6),
        Part("wide lines", broad(high, 2800, 1200) + broad(low, 2800) + iron, 0.1, 0.35, 1),
        Part("high ionisation", broad(high, 1300), 0.1, 0.6, 0.5),
        Part("low ionisation", broad(low, 1300) + iron, 0.1, 0.35, 0.7),
        Part("narrow lines", _lines(lists.NARROW, 220), 0.7, 1.2),
        Part("forest", forest, 0.9, 0.6),
        Part("slow trough", _troughs(4000, 2200), 0, 0.12),
        Part("fast trough", _troughs(12_000, 4000), 0, 0.1),
        Part("host", _old_stars(), 0, 0.15),
    )
    return Model("QSO", "", QUASAR_REDSHIFTS, parts)


def _galaxy() -> Model:
    parts = (
        Part("old stars", _old_stars(), 0.7, 0.4),
        Part("young stars", -_balmer(500, 7), 0.1, 0.4),
        Part("star formation", _lines(lists.STAR_FORMING, 130), 0.2, 1.5),
        Part("excited gas", _lines(lists.EXCITED, 150), 0, 1.0),
        Part("shocked gas", _lines(lists.LOW_EXCITATION, 180), 0, 1.0),
        Part("broad lines", _lines(lists.BROAD_BALMER | {MG_II: 36}, 1700), 0, 0.2, 1),
    )
    return Model("GALAXY", "", GALAXY_REDSHIFTS, parts)


def _stars() -> list[Model]:
    metals, jump = Part("metals", -_absorption(lists.METALS), 0.3), -0.5 * _below(3760, 50)
    kinds = {
        "A to K": (
            metals,
            Part("break", -0.3 * _below(3970, 40)),
            Part("hydrogen", -_balmer(200, 4)),
            Part("hydrogen wings", -_balmer(700, 10)),
            Part("Balmer jump", jump),
        ),
        "M": (
            metals,
            Part("titanium oxide", -_bands(lists.TITANIUM_OXIDE), 0.7),
            Part("dwarf", -_absorption(lists.DWARF_METALS), 0.5),
            Part("flare", _balmer(130, 4)),
        ),
        "white dwarf": (
            Part("hydrogen", -_balmer(600, 8, 6), 0.5),
            Part("hydrogen wings", -_balmer(2200, 30, 5), 0.5),
            Part("helium", -_lines(lists.HELIUM, 800)),
        ),
        "carbon": (metals, Part("carbon", -_bands(lists.CARBON), 0.7)),
        "cataclysmic variable": (
            Part("disc", _balmer(450, 30) + _lines(lists.HELIUM, 450) / 2, 1.0),
            Part("Hα", _lines({lists.BALMER[0]: 30}, 450)),
        ),
    }
    return [Model("STAR", kind, STAR_REDSHIFTS, parts) for kind, parts in kinds.items()]


def _gaussian(centre: float, sigma: float) -> Floats:
    return np.exp(-0.5 * ((REST.wavelength - centre) / sigma) ** 2)


def _absorption(lines: Mapping) -> Floats:
    """Lines given by equivalent width and sigma in Å."""
    profiles = [_gaussian(at, sigma) * area / sigma for at, (area, sigma) in lines.items()]
    return np.sum(profiles, axis=0) / np.sqrt(2 * np.pi)


def _lines(widths: Mapping, sigma: float, blueshift: float = 0) -> Floats:
    """Lines given by equivalent width, that share a sigma and a blueshift in km/s."""
    moved = 1 - blueshift / SPEED_OF_LIGHT
    return _absorption({at * moved: (ew, at * sigma / SPEED_OF_LIGHT) for at, ew in widths.items()})


def _balmer(sigma: float, width: float, count: int = 9) -> Floats:
    return _lines(dict.fromkeys(lists.BALMER[:count], width), sigma)


def _troughs(velocity: float, sigma: float) -> Floats:
    return -sum(
        depth * _gaussian(at * (1 - velocity / SPEED_OF_LIGHT), at * sigma / SPEED_OF_LIGHT)
        for at, depth in lists.OUTFLOW.items()
    )


def _below(edge: float, width: float) -> Floats:
    return 0.5 - 0.5 * np.tanh((REST.wavelength - edge) / width)


def _bands(bands: Mapping) -> Floats:
    depth = sum(
        strength
        * (1 - _below(head, np.sign(fade) * 8))
        * np.exp(-abs((REST.wavelength - head) / fade))
        for head, (strength, fade) in bands.items()
    )
    return 1 - np.exp(-depth)


def _old_stars() -> Floats:
    return -_absorption(lists.METALS) - 0.3 * _below(3970, 40)


def _contrast(template: Template) -> Floats:
    known = template.flux > 0
    flux = np.interp(REST.wavelength, template.wavelength[known], template.flux[known], 0, 0)
    level = smooth(flux, 1.0 * (flux > 0), TEMPLATE_SMOOTHING)
    return np.where(flux > 0, flux / np.where(flux > 0, level, 1) - 1, 0)
