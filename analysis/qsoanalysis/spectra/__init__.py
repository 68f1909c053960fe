"""Spectra on the SDSS lattice, and everything that reads them."""
