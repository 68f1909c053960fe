"""The training, standard and BAL samples, and the redshift bins (B&D 2.2 to 2.4).

Selection works on a table with a row per spectrum, so that it is cheap to repeat after a verdict.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from qsoanalysis.arrays import Bools, Floats, Ints
from qsoanalysis.prepare.settings import SelectionSettings
from qsoanalysis.spectra.facts import MANY_OUTLIERS, is_quasar

REPEAT = "another spectrum of this object is used"
SUSPECT = "suspect redshift or class, not yet seen"
WIDEST_BIN = 1.5  # factor in 1 + z, beyond which spectra have too few wavelengths in common


def flag_bals(table: pd.DataFrame, settings: SelectionSettings) -> pd.DataFrame:
    """Add `bal` ("yes", "no", "possible" or "unknown") and `bal_source`."""
    probability, balnicity = table["bal_probability"], table["balnicity"]
    cases = [
        (probability > settings.bal_probability, "yes", "catalogue"),
        (probability > 0, "possible", "catalogue"),
        (probability == 0, "no", "catalogue"),
        (balnicity > 0, "yes", "measured"),
        (balnicity == 0, "no", "measured"),
    ]
    conditions, flags, sources = zip(*cases, strict=True)
    first = _first_case(conditions)
    return table.assign(
        bal=pd.array([*flags, "unknown"], "str").take(first),
        bal_source=pd.array([*sources, ""], "str").take(first),
    )


def _first_case(conditions: Sequence[pd.Series]) -> Ints:
    """For each row, the place of the first that holds, or else their number."""
    return np.select(conditions, range(len(conditions)), len(conditions))


def select_samples(table: pd.DataFrame, settings: SelectionSettings) -> pd.DataFrame:
    """Add `sample`, `reason`, `cut` and `trusted` to a table indexed by sorted id.

    It needs the `Facts`, `object`, `sn`, `bal`, `bal_source`, `suspect` and `confirmed` (screened),
    `seen` (by a person) and `excluded` (a reason, or empty), to which it adds the unseen suspects.
    `cut` numbers the deciding cut in the order of all cuts, and `trusted` says that the spectrum is
    a flux-calibrated quasar with a redshift that can be relied on. An object enters only once.
    """
    seen, warned = table["seen"] | (table["z_source"] == "verdict"), table["zwarning"] > 0
    excluded = table["excluded"].mask(table["excluded"] == SUSPECT, "")
    if settings.screen:
        excluded = excluded.mask((excluded == "") & table["suspect"] & ~seen, SUSPECT)
        warned &= (table["zwarning"] != MANY_OUTLIERS) & ~(
            table["confirmed"] | table["z_visual"] | seen
        )
    quasar = is_quasar(table["spectral_class"]) & ~table["uncalibrated"]
    table = table.assign(excluded=excluded, trusted=quasar & (table["z"] > 0) & ~warned)
    sample, reason, cut = _by_spectrum(table, warned, settings)
    table = table.assign(sample=sample, reason=reason, cut=cut)
    chosen = np.flatnonzero(table["sample"] != "")
    ranked = chosen[np.argsort(-table["sn"].to_numpy()[chosen], kind="stable")]
    repeats = table.index[ranked[table["object"].take(ranked).duplicated()]]
    if len(repeats):
        table.loc[repeats, ["sample", "reason", "cut"]] = "", REPEAT, cut.max(initial=0) + 1
    return table


def in_any_epoch(holds: pd.Series | Bools, objects: pd.Series) -> pd.Series:
    """For each spectrum, whether it holds for that one or another of the same object."""
    codes = objects.factorize()[0]
    return pd.Series(np.isin(codes, codes[np.asarray(holds)]), objects.index)


def _by_spectrum(
    table: pd.DataFrame, warned: pd.Series, settings: SelectionSettings
) -> tuple[ArrayLike, ArrayLike, Ints]:
    z, sn = table["z"], table["sn"]
    low, high = settings.bin_edges[0], settings.bin_edges[-1]
    test_low, test_high = settings.test_redshifts
    trainable, testable = z.between(low, high), z.between(test_low, test_high)
    bright, least_sn = sn >= settings.training_sn, min(settings.test_sn, settings.training_sn)
    # Troughs come and go, and noise hides or mimics them: any usable epoch makes the object a BAL.
    sure = (sn >= least_sn) | (table["bal_source"] == "verdict")
    seen = (table["bal"] == "yes") & sure & (table["excluded"] == "")
    bal = in_any_epoch(seen, table["object"])
    outside = f"redshift outside the test range, {test_low:g} to {test_high:g}"
    cases = [  # the first that holds decides
        (table["excluded"] != "", "", ""),
        (table["uncalibrated"], "", "not flux-calibrated"),
        ((table["bal"] == "yes") & (table["bal_source"] == "verdict"), "bal", "tagged BAL"),
        (~is_quasar(table["spectral_class"]), "", "not classed as a quasar"),
        (z.isna(), "", "no redshift"),
        (warned & ~(bal & testable), "", "redshift warning"),  # B&D make no such cut for BALs
        (~trainable & ~testable, "", f"redshift outside {low:g} to {high:g}"),
        (sn < least_sn, "", f"S/N below {least_sn:g}"),
        (bal & testable, "bal", "broad absorption"),
        (bal, "", f"broad absorption, and {outside}"),
        (table["bal"] == "possible", "", "possible broad absorption"),
        (
            (table["bal"] == "unknown") & (z >= settings.bal_search_from),
            "",
            "can't be searched for broad absorption",
        ),
        (bright & trainable, "training", f"S/N of {settings.training_sn:g} or more"),
        (testable, "standard", f"S/N of {settings.test_sn:g} or more, and not for training"),
    ]
    conditions, samples, reasons = zip(*cases, strict=True)
    otherwise = f"S/N below {settings.training_sn:g}, and {outside}"
    first = _first_case(conditions)
    reason = pd.array([*reasons, otherwise], "str").take(first)
    sample = pd.array([*samples, ""], "str").take(first)
    return sample, table["excluded"].where(first == 0, reason), first


def merge_small_bins(z: Floats, settings: SelectionSettings) -> tuple[float, ...]:
    """Bin edges, after each bin with too few of the redshifts has joined its smaller neighbour."""
    edges = list(settings.bin_edges)
    while True:
        counts = np.histogram(z, edges)[0]
        # For each inner edge that may go: the smaller of its two bins, then the larger.
        mergers = [
            (*sorted(counts[edge - 1 : edge + 1]), edge)
            for edge in range(1, len(edges) - 1)
            if 1 + edges[edge + 1] <= WIDEST_BIN * (1 + edges[edge - 1])
            and edges[edge] not in settings.fixed_edges
        ]
        if not mergers or min(mergers)[0] >= settings.min_bin_size:
            break
        del edges[min(mergers)[2]]
    return tuple(edges)


def bin_names(edges: Sequence[float]) -> list[str]:
    return [f"{low:g}<z<{high:g}" for low, high in pairwise(edges)]


def bin_of(z: Floats, edges: Sequence[float]) -> np.ndarray:
    """The name of the bin of each redshift within the edges."""
    return np.array(bin_names(edges))[np.digitize(z, edges[1:-1])]
