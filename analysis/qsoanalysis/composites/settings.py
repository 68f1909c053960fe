"""Settings of the composites. "B&D" is Brodzeller & Dawson (2022)."""

from qsoanalysis.section import Range, Section


class CompositeSettings(Section):
    normalisation: Range = (1500, 2950)
    """Rest-frame Å over which each member's median flux is set to one (B&D 3.3)."""
    other_anchors: bool = True
    """Where Mg II gives no rest frame, take it from [O II], or by overlap with other composites.
    [O II] also overrules a Mg II that lies far from it."""
