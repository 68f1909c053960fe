"""Redshifts for spectra that come without one."""

import math
from collections.abc import Iterable, Iterator

from qsoanalysis.fitting.builtin import builtin_models
from qsoanalysis.fitting.builtin_identity import identify
from qsoanalysis.prepare.calibrate import UNRELIABLE
from qsoanalysis.spectra.read import Item
from qsoanalysis.spectra.spectrum import Spectrum


def with_fitted_redshifts(items: Iterable[Item]) -> Iterator[Item]:
    """The same items, with a redshift fitted to each spectrum that has none."""
    for item in items:
        yield _fitted(item) if isinstance(item, Spectrum) and math.isnan(item.z) else item


def _fitted(spectrum: Spectrum) -> Spectrum:
    # Never the published templates: a study must not depend on what its machine had fetched.
    identity = identify(spectrum.hiding(UNRELIABLE), builtin_models())
    if identity is None:
        return spectrum
    best = identity.best
    return spectrum.with_facts(
        z=best.z,
        z_source="fit",
        zwarning=max(spectrum.facts.zwarning, 0) | identity.doubts,
        spectral_class=spectrum.facts.spectral_class or best.spectral_class,
    )
