"""Manifests that ship with QSOViz: which spectra to study, and with which settings."""
