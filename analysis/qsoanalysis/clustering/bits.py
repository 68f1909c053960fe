"""Boolean matrices packed 64 to a word, so that 30,000 x 30,000 neighbours take 110 MB."""

import numpy as np

from qsoanalysis.arrays import Bools, Ints


def pack(matrix: Bools) -> Ints:
    """Pack the last axis."""
    packed = np.zeros((*matrix.shape[:-1], 8 * -(-matrix.shape[-1] // 64)), np.uint8)
    packed[..., : -(-matrix.shape[-1] // 8)] = np.packbits(matrix, axis=-1)
    return packed.view(np.uint64)


def unpack(words: Ints, size: int) -> Bools:
    return np.unpackbits(words.view(np.uint8), axis=-1, count=size).view(bool)


def count(words: Ints) -> Ints:
    """Set bits along the last axis."""
    return np.bitwise_count(words).sum(axis=-1, dtype=np.int64)
