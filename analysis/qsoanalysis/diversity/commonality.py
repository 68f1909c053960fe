"""How alike two sets of eigenspectra are (Yip et al. 2004, equations 5 and 6)."""

import numpy as np

from qsoanalysis.arrays import Floats


def commonality(first: Floats, second: Floats) -> Floats:
    """Tr(EFE) of the subspaces of the first 1, 2, ... vectors, which share one grid.

    It equals the number of vectors for identical subspaces and 0 for disjoint ones. The vectors
    need not be orthonormal, so they may be parts of longer ones.
    """
    count = min(len(first), len(second))
    e, f = (np.linalg.qr(vectors[:count].T.astype(float))[0] for vectors in (first, second))
    return shared_dimensions(e.T, f.T)


def shared_dimensions(first: Floats, second: Floats) -> Floats:
    """The same for vectors that are orthonormal already."""
    return np.diag(((first @ second.T) ** 2).cumsum(axis=0).cumsum(axis=1)).copy()


def resampled(vectors: Floats, wavelength: Floats, onto: Floats) -> Floats:
    return np.array([np.interp(onto, wavelength, vector) for vector in vectors])
