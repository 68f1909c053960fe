"""Settings of the eigenspectra. "B&D" is Brodzeller & Dawson (2022)."""

from typing import Self

from pydantic import Field, model_validator

from qsoanalysis.section import Section


class EigenSettings(Section):
    n_eigenspectra: int = Field(9, ge=1, le=20)
    """How many eigenspectra are found (B&D 4.1)."""
    n_model: int = Field(5, ge=1, le=20)
    """How many of them join the mean in the basis (B&D 4.2)."""
    column_rule: int = Field(5, ge=1)
    """A wavelength needs data in this many spectra for each eigenspectrum (B&D 4.1)."""
    max_iterations: int = Field(50, ge=1, le=2000)
    """Rounds of EMPCA, unless the vectors settle sooner."""
    z_margin: float = Field(0.0333, gt=0, le=1)
    """How far the basis's redshifts reach beyond those of the test samples (B&D 4.2)."""

    @model_validator(mode="after")
    def _model_is_among_the_eigenspectra(self) -> Self:
        if self.n_model > self.n_eigenspectra:
            raise ValueError("n_model can't be more than n_eigenspectra")
        return self
