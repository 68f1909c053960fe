"""Spectra from plain arrays, and to and from specutils."""

from typing import Any

import numpy as np
from astropy import units
from astropy.nddata import InverseVariance
from numpy.typing import ArrayLike

from qsoanalysis.arrays import Floats
from qsoanalysis.errors import InputError
from qsoanalysis.spectra import limits
from qsoanalysis.spectra.facts import plausible_redshift
from qsoanalysis.spectra.rebin import to_lattice
from qsoanalysis.spectra.spectrum import Spectrum

FLUX_UNIT = units.Unit("1e-17 erg / (s cm2 Angstrom)")
WAVELENGTHS = (100.0, 99_000.0)  # Å
REDDEST_END_OF_NM = 1150.0  # optical spectra in nm end below this, and no survey's in Å does
LARGEST_CGS_FLUX = 1e-8  # fluxes with no unit that are fainter than this are in erg/s/cm²/Å
LARGEST_ERROR = 1e18  # some files mark bad pixels with errors such as 1.6e38


def from_arrays(
    id: str,
    wavelength: ArrayLike,
    flux: ArrayLike,
    ivar: ArrayLike | None = None,
    *,
    error: ArrayLike | None = None,
    **facts: Any,
) -> Spectrum:
    """A spectrum from vacuum wavelengths in any order, flux, and either `ivar` or a 1σ `error`.

    `wavelength` and `flux` may be Astropy quantities, and the noise is then in the unit of the
    flux unless it has its own. Plain numbers are Å and 1e-17 erg/s/cm²/Å. `facts` are fields of
    `Facts`, such as `z`, `ra`, `dec`, `ebv` and `dereddened`.
    """
    try:
        start, flux, ivar = to_lattice(*_standard(wavelength, flux, _sigma(flux, ivar, error)))
    except (InputError, units.UnitsError) as problem:
        raise InputError(f"{facts.get('file') or id}: {problem}") from None
    for name in ("z", "ebv"):
        if np.isfinite(facts.get(name, np.nan)):
            facts = {f"{name}_source": "file", **facts, name: float(facts[name])}
    if "z_source" in facts and np.isnan(plausible_redshift(facts["z"])):
        raise InputError(f"{id}: {facts['z']} is not a possible redshift.")
    return Spectrum.of(str(id), start, flux, ivar, **facts)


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


def _standard(wavelength: Any, flux: Any, sigma: Floats) -> tuple[Floats, Floats, Floats]:
    """Rising wavelengths, flux and ivar, in our units."""
    flux_unit, flux = getattr(flux, "unit", None), _plain(flux)
    if flux.ndim != 1 or not np.shape(wavelength) == flux.shape == sigma.shape:
        raise InputError("wavelength, flux and noise must be arrays of one length.")
    if not 2 <= flux.size <= limits.PIXELS:
        raise InputError(f"it has {flux.size:,} pixels, and must have 2 to {limits.PIXELS:,}.")
    wavelength = _angstroms(wavelength)
    scale = _flux_scale(wavelength, flux, flux_unit)
    with np.errstate(all="ignore"):
        flux, sigma = flux * scale, sigma * scale
        ivar = np.where((sigma > 0) & (sigma < LARGEST_ERROR), sigma**-2.0, 0)
    order = np.argsort(wavelength, kind="stable")
    for twice in wavelength[order][1:][np.diff(wavelength[order]) == 0]:
        raise InputError(f"the wavelength {twice:g} occurs twice.")
    return wavelength[order], flux[order], ivar[order]


def _angstroms(wavelength: Any) -> Floats:
    unit, values = getattr(wavelength, "unit", None), _plain(wavelength)
    if unit:
        values = unit.to(units.AA, values, units.spectral())
    if not np.isfinite(values).all():
        raise InputError(
            f"the wavelength of pixel {np.argmin(np.isfinite(values)) + 1} is missing."
        )
    low, high = values.min(), values.max()
    if low < WAVELENGTHS[0] or high > WAVELENGTHS[1] or (not unit and high < REDDEST_END_OF_NM):
        raise InputError(
            f"its wavelengths run from {low:g} to {high:g}, which can't be Å; "
            "give their unit, as in the column name 'wavelength (nm)'."
        )
    return values


def _flux_scale(wavelength: Floats, flux: Floats, unit: Any) -> Floats | float:
    """Counts and normalised fluxes stay as they are: every analysis scales a spectrum anyway."""
    density = units.spectral_density(wavelength * units.AA)
    if unit and unit.is_equivalent(FLUX_UNIT, density):
        return unit.to(FLUX_UNIT, np.ones(flux.size), density)
    sizes = np.abs(flux[np.isfinite(flux) & (flux != 0)])
    return 1e17 if sizes.size and np.median(sizes) < LARGEST_CGS_FLUX else 1.0


def from_specutils(spectrum: Any, id: str | None = None, **facts: Any) -> Spectrum:
    """A spectrum from a `specutils.Spectrum` in the observed frame, which has an uncertainty."""
    id = id or spectrum.meta.get("id")
    if not id:
        raise InputError("A specutils spectrum needs an id: pass one, or set meta['id'].")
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
    """A `specutils.Spectrum` with ivar, mask and redshift. Say `normalised` for a composite."""
    try:
        import specutils
    except ImportError:
        raise InputError("This needs specutils: pip install 'qsoviz[specutils]'.") from None
    unit = units.one if normalised else FLUX_UNIT
    return specutils.Spectrum(
        spectral_axis=spectrum.wavelength * units.AA,
        flux=spectrum.flux * unit,
        uncertainty=InverseVariance(spectrum.ivar, unit=unit**-2),
        mask=spectrum.ivar == 0,
        redshift=spectrum.z if np.isfinite(spectrum.z) else None,
        meta={"id": spectrum.id} | {name: getattr(spectrum.facts, name) for name in _META},
    )
