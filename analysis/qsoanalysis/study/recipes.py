"""Named groups of settings. `recipe=NAME` sets them all; settings given beside it win."""

from typing import Any

RECIPES: dict[str, dict[str, Any]] = {
    "default": {
        "calibration.absorption.method": "robust",
        "mg_ii.follow_line": True,
        "eigenspectra.method": "smooth",
        "fitting.prior": True,
    },
    # Brodzeller & Dawson (2022), as published.
    "paper": {
        "calibration.absorption.method": "paper",
        "mg_ii.follow_line": False,
        "eigenspectra.method": "empca",
        "fitting.prior": False,
    },
    # Clusters a whole survey, and gives overlapping bases for low and high redshift.
    "any-redshift": {
        "selection.bin_edges": (
            *(0.1, 0.25, 0.4, 0.6, 0.8, 1.0, 1.2, 1.4, 1.57, 1.8),
            *(2.0, 2.2, 2.4, 2.7, 3.0, 3.4, 4.0, 5.0),
        ),
        "selection.test_redshifts": (0.1, 5.0),
        "selection.min_bin_size": 10,  # merged bins would share too few wavelengths
        "composites.other_anchors": True,
        "eigenspectra.split": 1.5,
    },
}
