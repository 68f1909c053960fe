"""Settings of the composites. "B&D" is Brodzeller & Dawson (2022)."""

from pydantic import Field

from qsoanalysis.section import Range, Section


class CompositeSettings(Section):
    normalisation: Range = (1500, 2950)
    """Rest-frame Å over which each member's median flux is set to one (B&D 3.3)."""
    min_equivalent_width: float = Field(3.0, ge=0)
    """Rest-frame Å that an emission line must reach to count as present."""
    min_line_significance: float = Field(4.0, ge=0)
    """An emission line's equivalent width over its error, for it to count as present."""
    other_anchors: bool = False
    """Where Mg II gives no rest frame, take it from [O II], or by overlap with other composites."""
