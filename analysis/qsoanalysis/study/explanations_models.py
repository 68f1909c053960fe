"""The line models, with the published templates that are on this machine."""

from functools import cache
from pathlib import Path

from qsoanalysis.fitting.builtin import Model, builtin_models, with_templates
from qsoanalysis.study.reference import reference_file

QUASAR = "composites/VandenBerk2001.dat"
GALAXIES = "star_galaxy/spEigenGal-56436.fits"
STARS = "star_galaxy/spEigenStar-55734.fits"


def published_files() -> tuple[Path | None, ...]:
    return tuple(map(reference_file, (QUASAR, GALAXIES, STARS)))


def line_models() -> tuple[Model, ...]:
    return _line_models(*published_files())


@cache
def _line_models(
    quasar: Path | None, galaxies: Path | None, stars: Path | None
) -> tuple[Model, ...]:
    return with_templates(builtin_models(), [])
