"""Settings of the clustering. "B&D" is Brodzeller & Dawson (2022)."""

from typing import Literal

from pydantic import Field

from qsoanalysis.section import Section

Solver = Literal["highs", "setcoverpy"]


class ClusterSettings(Section):
    short_share: float = Field(0.2, ge=0, lt=0.5)
    """The share of a bin's spectra that may fall short of each end of its range. B&D allow none."""
    diverse_share: float = Field(0.32, gt=0, le=1)
    """The share of pixels, the most diverse, that spectra are compared on (B&D 3.2.1)."""
    min_overlap: float = Field(0.4, gt=0, le=1)
    """Spectra with less than this share of the compared pixels in common are never neighbours."""
    threshold: float = Field(0.0, ge=0)
    """The reduced chi-square below which spectra are neighbours; 0 chooses it for each bin."""
    subsamples: int = Field(3, ge=1, le=100)
    """Subsamples of a bin on which the threshold is chosen (B&D 3.2.2)."""
    subsample_share: float = Field(0.8, gt=0, le=1)
    """The share of a bin in each subsample."""
    subsample_limit: int = Field(1000, ge=2, le=10_000)
    """The most spectra in a subsample."""
    recovery: tuple[float, ...] = (1.1, 1.2, 1.3, 1.4, 1.5)
    """Multiples of the threshold at which outliers may still join or form clusters (B&D 3.2.2)."""
    solver: Solver = "highs"
    """The set-cover solver. HiGHS proves its cover minimal; B&D used SetCoverPy."""
