"""What the columns of DR7Q, DR12Q, DR14Q, DR16Q, DESI's and users' catalogues say of a spectrum."""

import unicodedata

import numpy as np
import pandas as pd

from qsoanalysis.arrays import Floats
from qsoanalysis.spectra.cells import numbers, row_error, texts
from qsoanalysis.spectra.facts import PLAUSIBLE, class_name, ebv_from_extinction, plausible
from qsoanalysis.spectra.lattice import SPEED_OF_LIGHT

# The first column with a known value wins.
SYNONYMS = {
    "z": ("redshift", "z", "z_vi", "z_pipe", "zspec", "z_spec"),
    "zwarning": ("zwarning", "zwarn", "z_warning"),
    "ra": ("ra", "target_ra", "plug_ra", "raj2000", "radeg"),
    "dec": ("dec", "target_dec", "plug_dec", "dej2000", "decj2000", "dedeg"),
    "ebv": ("ebv", "e_b_v", "sfd_ebv"),
    "bal_probability": ("bal_prob", "bal_probability"),
    "z_mg_ii": ("z_mgii", "z_mg_ii"),
    "mag_i": ("psfmag_i", "psfmag[3]", "imag", "mag_i"),
    "absolute_mag_i": ("m_i", "mi", "absolute_mag_i"),
}
CLASS_COLUMNS = ("class", "spectype", "spectral_class")
EXTINCTIONS = (
    ("extinction[0]", "extinction[1]"),
    ("gal_ext[0]", "gal_ext[1]"),
    ("extinction_u", "extinction_g"),
)
SFD_U = 5.155  # DR7Q gives only A_u, with Schlegel, Finkbeiner & Davis's coefficient
PERSONS_CLASSES = {1: "STAR", 3: "QSO", 4: "GALAXY", 30: "QSO"}
TROUGH_LINES = {"civ": 1549.0, "siiv": 1398.0, "siv": 1398.0}  # Å, as in Guo & Martini 2019
BAL_SEARCH_FROM = 1.57  # below this redshift C IV troughs are out of view, and BI_CIV is 0 anyway
PLACEHOLDERS = (99, 99.9, 99.99, 999, 9999, 99999)
_YES, _NO = ("1", "1.0", "true", "t", "yes", "y"), ("0", "0.0", "false", "f", "no", "n")

COLUMNS = frozenset(
    [
        *(name.partition("[")[0] for names in (*SYNONYMS.values(), *EXTINCTIONS) for name in names),
        *CLASS_COLUMNS,
        *(f"{end}_{line}_450" for end in ("vmin", "vmax") for line in TROUGH_LINES),
        *("z_pca", "zwarn_pca", "zwarn_mgii", "class_person", "is_qso_final", "bi_civ"),
        *("qso_maskbits", "au", "a_u", "dereddened"),
    ]
)


def catalogue_facts(table: pd.DataFrame) -> dict[str, np.ndarray]:
    """An array for each field of `Facts` that the table speaks of."""
    if "redshift" in table:
        table = table.drop(columns="z", errors="ignore")  # which is then a magnitude
    facts = {name: _first_known(table, name) for name in SYNONYMS}
    facts["troughs"] = _troughs(table, facts["z"])  # in the frame of `Z`, not of `Z_PCA`
    if "zwarn_pca" in table:
        # DR16Q: Brodzeller & Dawson (section 2.2) use the PCA redshift, with its own warning.
        z_pca = plausible("z", numbers(table, "z_pca"))
        warning = plausible("zwarning", numbers(table, "zwarn_pca"))
        facts["z"] = np.where(np.isnan(z_pca), facts["z"], z_pca)
        facts["zwarning"] = np.where(np.isnan(warning), facts["zwarning"], warning)
    if "zwarn_mgii" in table:
        facts["z_mg_ii"][numbers(table, "zwarn_mgii") != 0] = np.nan
    facts["ebv"] = _ebv(table, facts["ebv"])
    facts["bal_probability"] = _bal_probability(table, facts["bal_probability"], facts["z"])
    facts["spectral_class"] = _classes(table)
    if "dereddened" in table:
        facts["dereddened"] = _yes_or_no(table, "dereddened")
    return facts


def _first_known(table: pd.DataFrame, fact: str) -> Floats:
    known = np.full(len(table), np.nan)
    for column in SYNONYMS[fact]:
        if column in table:
            values = numbers(table, column)
            if column == "z_vi":
                values[values == 0] = np.nan  # not inspected, or a star
            _refuse_impossible(table, column, values, fact)
            known = np.where(np.isnan(known), plausible(fact, values), known)
    return known


def _refuse_impossible(table: pd.DataFrame, column: str, values: Floats, fact: str) -> None:
    """A value that is too high is a slip or another unit, which the user should hear of."""
    if fact in ("z", "ra", "dec", "ebv", "bal_probability"):
        for at in np.flatnonzero((values >= PLAUSIBLE[fact][1]) & ~np.isin(values, PLACEHOLDERS)):
            raise row_error(table, table.index[at], f"{column} is {values[at]:g}, which can't be")


def _ebv(table: pd.DataFrame, ebv: Floats) -> Floats:
    others = [ebv_from_extinction(numbers(table, u), numbers(table, g)) for u, g in EXTINCTIONS]
    others += [numbers(table, name) / SFD_U for name in ("au", "a_u")]
    for other in others:
        ebv = np.where(np.isnan(ebv) & (other > 0), other, ebv)
    return ebv


def _bal_probability(table: pd.DataFrame, probability: Floats, z: Floats) -> Floats:
    """A positive balnicity index makes a BAL where no probability was worked out."""
    balnicity = numbers(table, "bi_civ")
    searched = np.isnan(probability) & (balnicity == 0) & (z >= BAL_SEARCH_FROM)
    return np.select([(balnicity > 0) & ~(probability > 0), searched], [1.0, 0.0], probability)


def _classes(table: pd.DataFrame) -> np.ndarray:
    classes = np.full(len(table), "", object)
    if "bi_civ" in table and "class_person" not in table:
        classes[:] = "QSO"  # only quasar catalogues have this column
    for code, name in PERSONS_CLASSES.items():
        classes[numbers(table, "class_person") == code] = name
    for column in reversed([column for column in CLASS_COLUMNS if column in table]):
        cells = texts(table, column)
        names = {cell: class_name(unicodedata.normalize("NFKC", cell)) for cell in set(cells)}
        given = np.array([names[cell] for cell in cells], object)
        classes = np.where(given == "", classes, given)
    # DESI's quasar catalogues keep redrock's class for the quasars that redrock missed.
    classes[(numbers(table, "is_qso_final") > 0) | (numbers(table, "qso_maskbits") > 0)] = "QSO"
    return classes


def _troughs(table: pd.DataFrame, z: Floats) -> np.ndarray:
    """Each row's troughs in observed Å. Velocities are positive towards the blue."""
    troughs = np.empty(len(table), object)
    troughs.fill(())
    for line, rest in TROUGH_LINES.items():
        for column in [name for name in table if name.startswith(f"vmin_{line}_450")]:
            ends = numbers(table, column), numbers(table, column.replace("vmin", "vmax"))
            slow, fast = np.minimum(*ends), np.maximum(*ends)  # some mocks swap the two
            blue, red = (rest * (1 + z) * (1 - speed / SPEED_OF_LIGHT) for speed in (fast, slow))
            for at in np.flatnonzero((fast > 0) & (red > blue)):
                troughs[at] += ((float(blue[at]), float(red[at])),)
    return troughs


def _yes_or_no(table: pd.DataFrame, column: str) -> np.ndarray:
    answers = {"": None} | dict.fromkeys(_YES, True) | dict.fromkeys(_NO, False)
    cells = [cell.strip().lower() for cell in texts(table, column)]
    for row, cell in zip(table.index, cells, strict=True):
        if cell not in answers:
            raise row_error(table, row, f"{column} is {cell[:40]!r}, and must be true or false")
    return np.array([answers[cell] for cell in cells], object)
