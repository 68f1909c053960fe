"""A simulated example of each tag, for the guide."""

from functools import cache

import numpy as np

from qsoanalysis.simulate.settings import Population
from qsoanalysis.spectra.spectrum import Spectrum

# What is planted in each example. A calibration fault is made from an ordinary quasar.
_PLANTED = {
    "nal": "nal",
    "intrinsic_absorber": "intrinsic_absorber",
    "peculiar": "reddened",
    "misclassified": "star",
    "bal": "bal",
    "wrong_redshift": "wrong_redshift",
}
ARMS_MEET = 6000.0  # Å


@cache
def examples() -> dict[str, Spectrum]:
    from qsoanalysis.simulate.mocks import mock

    def example(kind: str = "", sn: float = 30) -> Spectrum:
        planted = {kind: 1.0} if kind else {}
        population = Population(
            z_range=(2.0, 2.1), sn_range=(sn, sn + 1), planted=planted, repeats=0
        )
        return mock(0, 5, population).spectrum

    ordinary = example()
    stepped = ordinary.scaled(np.where(ordinary.wavelength > ARMS_MEET, 1.9, 1))
    others = {"calibration": stepped, "unsure": example(sn=0.5), "ordinary": ordinary}
    return {tag: example(kind) for tag, kind in _PLANTED.items()} | others
