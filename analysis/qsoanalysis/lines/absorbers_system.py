"""An absorption system, as it was measured."""

from collections.abc import Iterable
from dataclasses import dataclass

from qsoanalysis.arrays import Interval
from qsoanalysis.spectra.lattice import PIXEL_VELOCITY, STEP

INTRINSIC_VELOCITY = 5000.0  # km/s
WINGS = 3.0  # sigmas either side of a line that its mask covers


@dataclass(frozen=True)
class AbsorptionLine:
    ion: str
    rest: float  # Å
    equivalent_width: float  # Å in the absorber's frame
    error: float

    @property
    def significance(self) -> float:
        return self.equivalent_width / self.error


@dataclass(frozen=True)
class Absorber:
    ion: str  # of the leading doublet
    z: float
    velocity: float  # km/s from the quasar, positive towards the blue; NaN without its redshift
    sigma: float  # km/s, the spectrograph's resolution included
    significance: float  # of the leading doublet
    lines: tuple[AbsorptionLine, ...]  # the doublet first

    @property
    def intrinsic(self) -> bool:
        return self.velocity < INTRINSIC_VELOCITY

    @property
    def ions(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(line.ion for line in self.lines))

    @property
    def equivalent_width(self) -> float:
        """Of the doublet's stronger line."""
        return self.lines[0].equivalent_width

    @property
    def masks(self) -> tuple[Interval, ...]:
        """Observed Å around every line, wings included."""
        return self.covering(WINGS)

    def covering(self, sigmas: float) -> tuple[Interval, ...]:
        reach = 10 ** ((sigmas * self.sigma / PIXEL_VELOCITY + 1) * STEP)
        centres = [line.rest * (1 + self.z) for line in self.lines]
        return merged([(round(at / reach, 1), round(at * reach, 1)) for at in centres])


def merged(intervals: Iterable[Interval]) -> tuple[Interval, ...]:
    """The same wavelengths as rising intervals that don't touch."""
    result: list[Interval] = []
    for low, high in sorted(intervals):
        if result and low <= result[-1][1]:
            result[-1] = result[-1][0], max(high, result[-1][1])
        else:
            result.append((low, high))
    return tuple(result)
