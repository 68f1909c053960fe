"""Emission lines that are taken for one another (Brodzeller & Dawson 2022, section 3.2.3)."""

from dataclasses import dataclass

from qsoanalysis.lines.lists import EMISSION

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
