"""Calibration, masks and sample selection (Brodzeller & Dawson 2022, section 2)."""
