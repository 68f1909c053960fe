"""The stage that measures the lines, systemic redshift, absorbers and troughs of every spectrum."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from math import inf, nan

import pandas as pd

from qsoanalysis.arrays import among
from qsoanalysis.lines.absorbers import Absorber
from qsoanalysis.lines.continuum import LUMINOSITIES
from qsoanalysis.lines.fits import LINES, Estimate
from qsoanalysis.parallel import batches
from qsoanalysis.prepare.calibrate import calibrate
from qsoanalysis.screening.measurement import REACH, Measurement
from qsoanalysis.screening.model import builtin_model
from qsoanalysis.spectra.lattice import velocity_offset
from qsoanalysis.spectra.spectrum import Spectrum
from qsoanalysis.study.settings import Settings
from qsoanalysis.study.stages.by_spectrum import Tables, by_spectrum, in_step
from qsoanalysis.study.stages.inputs import Inputs
from qsoanalysis.study.stages.screening import screening_of
from qsoanalysis.study.stages.stage import stage

Row = dict[str, object]
SECTIONS = ("calibration", "lines", "troughs")
TOGETHER = 32  # spectra whose measurements are held at once


def _with_errors(*names: str) -> dict[str, type]:
    return {name + ending: float for name in names for ending in ("", "_err")}


TABLES: dict[str, dict[str, type]] = {
    "spectra": {
        **_with_errors("z_sys"),
        "z_sys_source": str,
        **_with_errors("slope", *(f"log_l{each}" for each in LUMINOSITIES)),
        **dict.fromkeys(("n_absorbers", "absorber_ew", "bi", "ai"), float),
    },
    "lines": {
        "line": str,
        "detected": bool,
        **_with_errors("flux", "ew", "fwhm", "offset"),
        **dict.fromkeys(("flux_limit", "ew_limit", "significance", "reduced_chi2"), float),
    },
    "absorbers": {
        "ion": str,
        **dict.fromkeys(("z", "velocity"), float),
        **dict.fromkeys(("kind", "ions"), str),
        **_with_errors("ew", "ew_second"),
        **dict.fromkeys(("sigma", "significance"), float),
        "lines": str,
    },
    "troughs": {
        "ion": str,
        **dict.fromkeys(("v_min", "v_max", "depth", "bi", "ai"), float),
        "broad": bool,
        **dict.fromkeys(("wavelength_min", "wavelength_max"), float),
    },
}
IN_THE_TABLE = ("ew", "ew_err", "fwhm", "offset")  # of each line, as `civ_ew` and the like
COLUMNS = TABLES["spectra"] | {
    f"{line.lower()}_{name}": float for line in LINES for name in IN_THE_TABLE
}


@dataclass(frozen=True, eq=False)
class Measurements:
    """Each table has `id` and its columns in `TABLES`, in order of id."""

    spectra: pd.DataFrame  # a row per spectrum
    lines: pd.DataFrame  # a row per covered line
    absorbers: pd.DataFrame
    troughs: pd.DataFrame


@stage(*SECTIONS)
def lines_of(inputs: Inputs) -> Measurements:
    """The measurements of every spectrum, with the verdicts' redshifts and masks."""
    task = partial(measured_tables, inputs.settings)
    tables = by_spectrum(inputs, task, label="Measuring lines", on=builtin_model().digest)
    found = Measurements(**(tables or {name: frame_of(name, []) for name in TABLES}))
    return _with_refuted_redshifts(found, inputs)


def line_columns_of(inputs: Inputs) -> pd.DataFrame:
    """`COLUMNS` for every spectrum, by id."""
    found = lines_of(inputs)
    wide = found.lines.pivot(index="id", columns="line", values=list(IN_THE_TABLE))
    wide.columns = [f"{line.lower()}_{name}" for name, line in wide.columns]
    return found.spectra.set_index("id").join(wide).reindex(columns=list(COLUMNS))


def measurement_of(spectrum: Spectrum, settings: Settings) -> Measurement:
    """Measure one spectrum as the stage does. It may be as it was read, or calibrated already."""
    calibrated = calibrate(spectrum, settings.calibration, absorption=False)
    return Measurement(calibrated, settings.lines, settings.troughs)


def frame_of(name: str, rows: list[Row]) -> pd.DataFrame:
    """One of `TABLES`, with its types even when it is empty."""
    types = {"id": str, **TABLES[name]}
    return pd.DataFrame(rows, columns=list(types)).astype(types)


def absorber_row(absorber: Absorber) -> Row:
    first, second = absorber.lines[:2]
    return {
        "ion": absorber.ion,
        "z": absorber.z,
        "velocity": absorber.velocity,
        "kind": absorber.kind,
        "ions": ";".join(absorber.ions),
        **_cells("ew", Estimate(first.equivalent_width, first.error)),
        **_cells("ew_second", Estimate(second.equivalent_width, second.error)),
        "sigma": absorber.sigma,
        "significance": absorber.significance,
        "lines": ";".join(str(each) for each in absorber.lines if each.error < inf),
    }


def _with_refuted_redshifts(found: Measurements, inputs: Inputs) -> Measurements:
    """An unseen suspect that the screen puts far away takes the screen's redshift."""
    screened = screening_of(inputs)
    spectra, given = found.spectra.set_index("id"), inputs.store.table["z"]
    suspects = screened[screened["suspect"] & screened["fit_z"].notna()]
    refuted = [
        name
        for name, z in suspects["fit_z"].items()
        if not inputs.effects.edit(name).seen and not abs(velocity_offset(z, given[name])) < REACH
    ]
    spectra.loc[refuted, ["z_sys", "z_sys_err"]] = screened.loc[
        refuted, ["fit_z", "fit_z_err"]
    ].to_numpy()
    spectra.loc[refuted, "z_sys_source"] = "model"
    lines = found.lines.copy()
    lines.loc[among(lines["id"], refuted), ["offset", "offset_err"]] = nan
    return Measurements(spectra.reset_index(), lines, found.absorbers, found.troughs)


def measured_tables(settings: Settings, spectra: Mapping[str, Spectrum]) -> Tables:
    """`TABLES` for one batch of spectra."""
    rows: dict[str, list[Row]] = {name: [] for name in TABLES}
    for ids in batches(list(spectra), TOGETHER):
        measurements = (measurement_of(spectra[name], settings) for name in ids)
        for measured in in_step(measurements, "absorbers", "troughs", "lines", "slope"):
            for table, row in _rows(measured):
                rows[table].append({"id": measured.spectrum.id, **row})
    return {name: frame_of(name, each) for name, each in rows.items()}


def _rows(measured: Measurement) -> Iterator[tuple[str, Row]]:
    spectrum, systemic = measured.spectrum, measured.systemic
    row = _cells("z_sys", systemic.z) | {"z_sys_source": systemic.source}
    for wavelength, luminosity in measured.log_luminosities.items():
        row |= _cells(f"log_l{wavelength}", luminosity)
    row["n_absorbers"] = len(measured.absorbers)
    row["absorber_ew"] = max((each.equivalent_width for each in measured.absorbers), default=0)
    row["bi"], row["ai"] = measured.trough_indices
    yield "spectra", row | _cells("slope", measured.slope)

    for line in measured.lines.values():
        flux = Estimate() if spectrum.facts.uncalibrated else line.flux
        row = {"line": line.name, "detected": line.detected, "significance": line.significance}
        row |= _cells("flux", flux) | _cells("ew", line.ew) | _cells("fwhm", line.fwhm)
        row |= _cells("offset", systemic.offset_of(line)) | {
            "reduced_chi2": line.region.reduced_chi2
        }
        yield (
            "lines",
            row if line.detected else row | {"flux_limit": flux.limit, "ew_limit": line.ew.limit},
        )
    for absorber in measured.absorbers:
        yield "absorbers", absorber_row(absorber)
    for trough in measured.troughs:
        row = {"ion": trough.ion, "v_min": trough.slow, "v_max": trough.fast, "depth": trough.depth}
        row |= {"bi": trough.balnicity, "ai": trough.absorption_index, "broad": trough.broad}
        row["wavelength_min"], row["wavelength_max"] = trough.observed(spectrum.z)
        yield "troughs", row


def _cells(name: str, estimate: Estimate) -> Row:
    return {name: estimate.value, f"{name}_err": estimate.error}
