"""E(B-V) from the SFD map, for users who have installed dustmaps and fetched the map."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from functools import cache
from typing import Any, TypeVar

import numpy as np

from qsoanalysis.spectra.spectrum import Spectrum

Other = TypeVar("Other")


@cache
def _sfd_query() -> Callable[[Any], Any] | None:
    try:
        # Without its map or a configuration file, dustmaps prints a page of advice.
        with redirect_stdout(None), warnings.catch_warnings(action="ignore"):
            from dustmaps.sfd import SFDQuery

            return SFDQuery()
    except (ImportError, OSError):
        return None


def with_map_dust(items: Sequence[Spectrum | Other]) -> list[Spectrum | Other]:
    """The same items, with the map's dust for spectra that have a position and need it."""
    lacking = {
        at: item
        for at, item in enumerate(items)
        if isinstance(item, Spectrum) and np.isnan(item.facts.ebv) and np.isfinite(item.facts.ra)
    }
    filled = list(items)
    if lacking and (query := _sfd_query()):
        from astropy.coordinates import SkyCoord

        positions = [(spectrum.facts.ra, spectrum.facts.dec) for spectrum in lacking.values()]
        values = query(SkyCoord(positions, unit="deg"))
        for (at, spectrum), ebv in zip(lacking.items(), values, strict=True):
            filled[at] = spectrum.with_facts(ebv=float(ebv), ebv_source="dustmaps")
    return filled
