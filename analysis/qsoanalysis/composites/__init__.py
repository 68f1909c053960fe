"""Composite spectra of clusters (Brodzeller & Dawson 2022, section 3.3)."""
