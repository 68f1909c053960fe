"""Eigenspectra of the library (Brodzeller & Dawson 2022, section 4.1)."""
