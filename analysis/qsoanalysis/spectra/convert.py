"""Spectra from plain arrays, and to and from specutils."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
from astropy import units
from numpy.typing import ArrayLike

from qsoanalysis.arrays import Floats
from qsoanalysis.errors import InputError
from qsoanalysis.spectra import limits
from qsoanalysis.spectra.facts import plausible_redshift
from qsoanalysis.spectra.rebin import to_lattice
from qsoanalysis.spectra.spectrum import Spectrum, spanning
from qsoanalysis.spectra.units import FLUX_UNIT, air_to_vacuum, is_flux_unit

WAVELENGTHS = (100.0, 99_000.0)  # Å
REDDEST_END_OF_NM = 1150.0  # optical spectra in nm end below this, and no survey's in Å does
LARGEST_CGS_FLUX = 1e-8  # fluxes with no unit that are fainter than this are in erg/s/cm²/Å
POSSIBLE_FLUXES = (1e-7, 1e10)  # in our unit: from far below any telescope's reach to Sirius
LARGEST_ERROR = 1e18  # some files mark bad pixels with errors such as 1.6e38
ARM_OVERLAP = 0.5  # stretches that share more of the shorter one are not arms of one spectrum
LEAST_ARM = 10  # pixels; with shorter stretches, the rows are merely out of order


def from_arrays(
    id: str,
    wavelength: ArrayLike,
    flux: ArrayLike,
    ivar: ArrayLike | None = None,
    *,
    error: ArrayLike | None = None,
    air: bool = False,
    **facts: Any,
) -> Spectrum:
    """A spectrum on the lattice, from arrays of shape (pixels,) in any order of wavelength.

    `wavelength` is in Å, and in vacuum unless `air` is true. `flux` is in 1e-17 erg/s/cm²/Å, or in
    erg/s/cm²/Å if its median is below 1e-8. The noise is either `ivar` or a 1σ `error`, in the unit
    of the flux. Each may be an Astropy quantity with a unit of its own, and a flux in counts is
    marked as uncalibrated. Pixels at a wavelength of 0 are dropped, and arms that overlap are
    averaged. `facts` are fields of `Facts`, such as `z`, `ra`, `dec`, `ebv` and `dereddened`.
    """
    try:
        pixels, calibrated = _standard(wavelength, flux, _sigma(flux, ivar, error), air=air)
        arms = [to_lattice(*arm) for arm in _arms(pixels)]
    except (InputError, units.UnitsError) as problem:
        raise InputError(f"{facts.get('file') or id}: {problem}") from None
    for name in ("z", "ebv"):
        if np.isfinite(facts.get(name, np.nan)):
            facts = {f"{name}_source": "file", **facts, name: float(facts[name])}
    if "z_source" in facts and np.isnan(plausible_redshift(facts["z"])):
        raise InputError(f"{id}: {facts['z']} is not a possible redshift.")
    facts = {"uncalibrated": not calibrated} | facts
    return joined([Spectrum.of(str(id), *arm, **facts) for arm in arms])


def are_arms(wavelengths: Sequence[Floats]) -> bool:
    """Whether stretches of rising wavelength overlap no more than a spectrograph's arms do."""
    ends = [(each[0], each[-1]) for each in wavelengths]
    return all(
        min(one[1], other[1]) - max(one[0], other[0])
        <= ARM_OVERLAP * min(one[1] - one[0], other[1] - other[0])
        for one, other in combinations(ends, 2)
    )


def joined(arms: Sequence[Spectrum]) -> Spectrum:
    """One spectrum with the first arm's id and facts, averaged by ivar where arms overlap."""
    if len(arms) == 1:
        return arms[0]
    grid = spanning(arms)
    total, weight = np.zeros((2, grid.size))
    for arm in arms:
        flux, ivar = arm.pixels
        total[grid.slice_of(arm.grid)] += flux * ivar
        weight[grid.slice_of(arm.grid)] += ivar
    whole = Spectrum.of(arms[0].id, grid.start, total / np.where(weight, weight, 1), weight)
    return whole.changed(facts=arms[0].facts, origin=arms[0].origin)


def _plain(values: Any) -> Floats:
    return np.ma.filled(np.ma.asarray(getattr(values, "value", values), np.float64), np.nan)


def _sigma(flux: Any, ivar: Any, error: Any) -> Floats:
    """The error in the unit of the flux; not finite, or not positive, on bad pixels."""
    if (ivar is None) == (error is None):
        raise InputError("give either an ivar or an error.")
    noise, power = (error, 1) if ivar is None else (ivar, -2)
    if getattr(noise, "unit", None) and getattr(flux, "unit", None):
        noise = units.Quantity(noise).to_value(flux.unit**power)
    with np.errstate(divide="ignore", invalid="ignore"):
        return _plain(noise) ** (1 / power)


def _standard(wavelength: Any, flux: Any, sigma: Floats, *, air: bool) -> tuple[Floats, bool]:
    """Rows of vacuum wavelength, flux and ivar in our units, and whether the flux is calibrated."""
    flux_unit, flux = getattr(flux, "unit", None), _plain(flux)
    if flux.ndim != 1 or not np.shape(wavelength) == flux.shape == sigma.shape:
        raise InputError("wavelength, flux and noise must be arrays of one length.")
    unit, wavelength = getattr(wavelength, "unit", None), _plain(wavelength)
    for at in np.flatnonzero(~np.isfinite(wavelength) & np.isfinite(flux + sigma) & (sigma > 0)):
        raise InputError(f"the wavelength of pixel {at + 1} is missing.")
    placed = np.isfinite(wavelength) & (wavelength != 0)
    wavelength, flux, sigma = wavelength[placed], flux[placed], sigma[placed]
    if not 2 <= flux.size <= limits.PIXELS:
        raise InputError(f"it has {flux.size:,} pixels, and must have 2 to {limits.PIXELS:,}.")
    wavelength = _angstroms(wavelength, unit)
    wavelength = air_to_vacuum(wavelength) if air else wavelength
    scale = _flux_scale(wavelength, flux, flux_unit)
    with np.errstate(all="ignore"):
        flux, sigma = (flux, sigma) if scale is None else (flux * scale, sigma * scale)
        ivar = np.where((sigma > 0) & (sigma < LARGEST_ERROR), sigma**-2.0, 0)
    finite = np.isfinite(flux)
    return np.array([wavelength, np.where(finite, flux, 0), ivar * finite]), scale is not None


def _angstroms(values: Floats, unit: Any) -> Floats:
    if unit:
        values = unit.to(units.AA, values, units.spectral())
    low, high = values.min(), values.max()
    if low < WAVELENGTHS[0] or high > WAVELENGTHS[1] or (not unit and high < REDDEST_END_OF_NM):
        raise InputError(
            f"its wavelengths run from {low:g} to {high:g}, which can't be Å; "
            "give their unit, as in the column name 'wavelength (nm)'."
        )
    return values


def _flux_scale(wavelength: Floats, flux: Floats, unit: Any) -> Floats | float | None:
    """What turns the flux into our unit; None for counts and for flux that was normalised."""
    sizes = np.where(np.isfinite(flux), np.abs(flux), 0)
    if not sizes.any():
        return 1.0
    if unit is None or unit == units.one:
        return 1e17 if np.median(sizes[sizes > 0]) < LARGEST_CGS_FLUX else 1.0
    if not is_flux_unit(unit):
        return None
    scale = unit.to(FLUX_UNIT, np.ones(flux.size), units.spectral_density(wavelength * units.AA))
    typical = np.median((sizes * scale)[sizes > 0])
    if typical < POSSIBLE_FLUXES[0]:
        raise InputError(f"its flux is too faint to be in its unit, {unit}; correct the unit.")
    # Dividing by a continuum often leaves the unit in the header.
    return scale if typical < POSSIBLE_FLUXES[1] else None


def _arms(pixels: Floats) -> list[Floats]:
    """The pixels as stretches in which the wavelength rises. A repeated row counts once."""
    if not (np.diff(pixels[0]) > 0).all():
        pixels = pixels[:, np.sort(np.unique(pixels, axis=1, return_index=True)[1])]
    if np.median(np.diff(pixels[0])) < 0:
        pixels = pixels[:, ::-1]
    runs = np.split(pixels, np.flatnonzero(np.diff(pixels[0]) < 0) + 1, axis=1)
    if len(runs) > 1 and min(run.shape[1] for run in runs) >= LEAST_ARM:
        if len(runs) > limits.ARMS or not are_arms([run[0] for run in runs]):
            raise InputError(_SEVERAL)
        return [_without_repeats(run) for run in runs]
    return [_without_repeats(pixels[:, np.argsort(pixels[0], kind="stable")])]


def _without_repeats(pixels: Floats) -> Floats:
    wavelength, first = np.unique(pixels[0], return_index=True)
    if wavelength.size == pixels.shape[1]:
        return pixels
    if pixels.shape[1] > (1 + ARM_OVERLAP) * wavelength.size:
        raise InputError(_SEVERAL)
    total, weight = (np.add.reduceat(each, first) for each in (pixels[1] * pixels[2], pixels[2]))
    return np.array([wavelength, total / np.where(weight, weight, 1), weight])


_SEVERAL = (
    "it covers the same wavelengths more than once, as several spectra would; "
    "tell them apart in a column named id."
)


def from_specutils(spectrum: Any, id: str | None = None, **facts: Any) -> Spectrum:
    """A spectrum from a one-dimensional `specutils.Spectrum` that has an uncertainty.

    Its spectral axis must be in the observed frame and in vacuum. Its units, mask and redshift are
    used. `id` is needed unless `spectrum.meta` has one, and `facts` are as in `from_arrays`.
    """
    id = id or spectrum.meta.get("id")
    if not id:
        raise InputError("A specutils spectrum needs an id: pass one, or set meta['id'].")
    from astropy.nddata import InverseVariance  # slow to import

    if spectrum.uncertainty is None:
        raise InputError(f"{id}: it has no uncertainty.")
    with np.errstate(divide="ignore"):
        ivar = spectrum.uncertainty.represent_as(InverseVariance).quantity
    if spectrum.mask is not None:
        ivar = np.where(spectrum.mask, 0, ivar)
    known = {name: spectrum.meta[name] for name in _META if name in spectrum.meta}
    if z := float(spectrum.redshift):  # specutils says 0 where it doesn't know
        known["z"] = z
    wavelength = units.Quantity(spectrum.spectral_axis)
    return from_arrays(id, wavelength, spectrum.flux, ivar, **known | facts)


_META = ("ra", "dec", "spectral_class", "ebv", "dereddened", "simulated")


def to_specutils(spectrum: Spectrum, *, normalised: bool = False) -> Any:
    """A `specutils.Spectrum` of shape (pixels,), in vacuum Å, with its ivar, mask and redshift.

    The flux is in 1e-17 erg/s/cm²/Å, in counts if it is uncalibrated, or has no unit if you say
    that it is `normalised`, as a composite is.
    """
    try:
        import specutils
    except ImportError:
        raise InputError("This needs specutils: pip install 'qsoviz[specutils]'.") from None
    from astropy.nddata import InverseVariance

    unit = units.one if normalised else units.count if spectrum.facts.uncalibrated else FLUX_UNIT
    return specutils.Spectrum(
        spectral_axis=spectrum.wavelength * units.AA,
        flux=spectrum.flux * unit,
        uncertainty=InverseVariance(spectrum.ivar, unit=unit**-2),
        mask=spectrum.ivar == 0,
        redshift=spectrum.z if np.isfinite(spectrum.z) else None,
        meta={"id": spectrum.id} | {name: getattr(spectrum.facts, name) for name in _META},
    )
