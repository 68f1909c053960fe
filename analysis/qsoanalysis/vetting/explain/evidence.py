"""Everything that is measured of a spectrum before a tag is suggested."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from qsoanalysis.fitting.builtin import Kind, Model
from qsoanalysis.fitting.builtin_identity import Identity, identify
from qsoanalysis.lines.absorbers import Absorber, find_absorbers
from qsoanalysis.lines.c_iv import c_iv_equivalent_width
from qsoanalysis.lines.power_law import within
from qsoanalysis.lines.settings import CIVSettings, TroughSettings
from qsoanalysis.lines.troughs import Troughs, find_troughs
from qsoanalysis.prepare.calibrate import NOT_THE_QUASAR, UNRELIABLE
from qsoanalysis.spectra.spectrum import Spectrum
from qsoanalysis.vetting.explain.continuum import Continuum, measure_continuum
from qsoanalysis.vetting.explain.nearest import Comparison
from qsoanalysis.vetting.explain.outflows import Trough, troughs_under

UNABSORBED = (Kind.BROAD, Kind.NARROW, Kind.STARLIGHT)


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
    def balnicity(self) -> Troughs:
        """As sample selection measures it."""
        if not self.spectrum.z > 0:
            return Troughs()
        return find_troughs(self.spectrum.hiding(UNRELIABLE).rest_frame(), self.trough_settings)

    @cached_property
    def troughs(self) -> tuple[Trough, ...]:
        if self.identity is None or self.identity.stated is None:
            return ()
        spectrum, stated = self.spectrum.hiding(UNRELIABLE), self.identity.stated
        unabsorbed = self.identity.flat.fitted(stated, spectrum.wavelength, UNABSORBED)
        narrow = [interval for each in self.absorbers for interval in each.covering(2)]
        return troughs_under(unabsorbed, spectrum, narrow, self.trough_settings.bal_width)

    @property
    def has_troughs(self) -> bool:
        return self.balnicity.balnicity > 0 or bool(self.troughs)

    @cached_property
    def continuum(self) -> Continuum:
        if self.identity is None or self.identity.stated is None:
            return Continuum()
        z, survey = self.spectrum.z, self.spectrum.facts.survey
        troughs = self.balnicity.observed(z) if self.balnicity.balnicity > 0 else ()
        return measure_continuum(self.identity.flat, self.identity.stated, survey, troughs)

    def share(self, absorbers: Iterable[Absorber]) -> float:
        """Of the excess over the nearest archetype, that lies in these absorbers' lines."""
        masks = [mask for each in absorbers for mask in each.masks]
        return self.comparison.share(within(self.spectrum.wavelength, masks)) if masks else 0.0

    @cached_property
    def c_iv_width(self) -> float:
        return c_iv_equivalent_width(
            self.spectrum.hiding(NOT_THE_QUASAR).rest_frame(), self.c_iv_settings
        )
