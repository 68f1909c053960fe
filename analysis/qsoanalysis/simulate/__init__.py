"""Mock SDSS spectra with known truth."""
