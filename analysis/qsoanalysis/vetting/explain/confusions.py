"""Emission lines that are taken for one another (Brodzeller & Dawson 2022, section 3.2.3)."""

from dataclasses import dataclass
from itertools import permutations

from qsoanalysis.arrays import Interval
from qsoanalysis.lines.lists import EMISSION
from qsoanalysis.spectra.lattice import velocity_offset

_WAVELENGTHS = {line.name: line.wavelength for line in EMISSION}


@dataclass(frozen=True)
class Confusion:
    line: str  # what it really is
    taken_for: str

    @property
    def label(self) -> str:
        return f"{self.line} taken for {self.taken_for}"

    def redshift(self, z: float) -> float:
        """The true redshift, if `z` came from this mistake."""
        return (1 + z) * _WAVELENGTHS[self.taken_for] / _WAVELENGTHS[self.line] - 1


_PAIRS = (("C IV", "Lyα"), ("C III]", "C IV"), ("Mg II", "C IV"))
LINE_CONFUSIONS = tuple(Confusion(*pair) for pair in (*_PAIRS, *(pair[::-1] for pair in _PAIRS)))
_BROAD = ("Lyα", "C IV", "C III]", "Mg II", "Hα")  # the likeliest to mislead first
TOLERANCE = 5000.0  # km/s; the edge of a trough is often what passed for the forest's


def confusion_between(stated: float, true: float, covered: Interval) -> Confusion | None:
    """The mistake, of a line within the observed Å `covered`, that gives the stated redshift."""
    for line, taken_for in permutations(_BROAD, 2):
        confusion = Confusion(line, taken_for)
        seen = covered[0] < _WAVELENGTHS[line] * (1 + true) < covered[1]
        if seen and abs(velocity_offset(confusion.redshift(stated), true)) < TOLERANCE:
            return confusion
    return None
