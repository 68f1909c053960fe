"""Settings of the redshift fit and of the tests of a basis."""

from typing import Literal

from pydantic import Field

from qsoanalysis.section import Range, Section


class FitSettings(Section):
    engine: Literal["native", "redrock"] = "native"
    """What finds the redshifts. redrock is far slower and takes no prior."""
    prior: bool = True
    """Hold the study's coefficients to the scatter of its training spectra. B&D don't."""
    prior_width: float = Field(0.5, ge=0.01, le=100)
    """The prior's width as a share of that scatter."""
    minima: int = Field(3, ge=2, le=20)
    """How many minima of chi-square are kept."""
    min_separation: float = Field(1000.0, gt=0)
    """km/s between two minima that count as different redshifts; a tenth of it for stars."""
    min_delta_chi2: float = Field(9.0, ge=0)
    """A fit whose next minimum is closer than this in chi-square gets a warning, as in redrock."""
    min_pixels_per_vector: int = Field(10, ge=1)
    """A fit with fewer good pixels gets a warning, as in redrock."""
    poor_reduced_delta_chi2: float = Field(0.01, ge=0)
    """Below this reduced delta chi-square a redshift counts as poorly determined (B&D 4.2)."""
    bal_split_sn: float = Field(10.0, gt=0)
    """S/N at which the BAL sample is split (B&D 4.3)."""
    disagreement: float = Field(10_000.0, gt=0)
    """km/s above which two redshifts of a spectrum are listed for inspection (B&D 4.2)."""
    offset_bin_width: float = Field(0.2, ge=0.01)
    """Width in redshift of the bins of velocity offset (B&D 4.2)."""
    mg_ii_region: Range = (2750.0, 2850.0)
    """Rest-frame Å over which chi-square near Mg II is taken (B&D 4.2)."""
    c_iv_region: Range = (1500.0, 1600.0)
    """Rest-frame Å over which chi-square near C IV is taken (B&D 4.2)."""
    min_region_pixels: int = Field(50, ge=1)
    """Good pixels that such a region needs (B&D 4.2)."""
    variant_spectra: int = Field(2000, ge=1)
    """At most this many standard spectra are fitted again for Table 3 and the choice of size."""
    folds: int = Field(5, ge=2, le=20)
    """Folds of objects, where a basis is tested on spectra that it would otherwise learn from."""
    comparisons: tuple[str, ...] = ()
    """More redrock template files to compare with: full paths, or from the study's folder."""
