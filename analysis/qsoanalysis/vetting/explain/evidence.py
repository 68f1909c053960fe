"""Everything that is measured of a spectrum before a tag is suggested."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from qsoanalysis.fitting.builtin import Model
from qsoanalysis.fitting.builtin_identity import Identity, identify
from qsoanalysis.lines.absorbers import Absorber, find_absorbers
from qsoanalysis.lines.c_iv import c_iv_equivalent_width
from qsoanalysis.lines.settings import CIVSettings, TroughSettings
from qsoanalysis.lines.troughs import Troughs, find_troughs
from qsoanalysis.prepare.calibrate import NOT_THE_QUASAR, UNRELIABLE
from qsoanalysis.spectra.spectrum import Spectrum
from qsoanalysis.vetting.explain.continuum import Continuum, measure_continuum
from qsoanalysis.vetting.explain.nearest import Comparison


@dataclass(frozen=True, eq=False)
class Evidence:
    """Each measurement is made when it is first asked for."""

    spectrum: Spectrum  # calibrated, in the observed frame
    comparison: Comparison
    models: Sequence[Model]
    trough_settings: TroughSettings
    c_iv_settings: CIVSettings

    @cached_property
    def identity(self) -> Identity | None:
        return identify(self.spectrum.hiding(UNRELIABLE), self.models)

    @cached_property
    def absorbers(self) -> tuple[Absorber, ...]:
        return find_absorbers(self.spectrum)

    @cached_property
    def troughs(self) -> Troughs:
        return find_troughs(self.spectrum.hiding(UNRELIABLE).rest_frame(), self.trough_settings)

    @cached_property
    def continuum(self) -> Continuum | None:
        if self.identity is None or self.identity.stated is None:
            return None
        return measure_continuum(
            self.identity.flat, self.identity.stated, self.spectrum.facts.survey
        )

    @cached_property
    def c_iv_width(self) -> float:
        return c_iv_equivalent_width(
            self.spectrum.hiding(NOT_THE_QUASAR).rest_frame(), self.c_iv_settings
        )
