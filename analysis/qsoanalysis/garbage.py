"""Less garbage collection, for processes that are QSOViz's own."""

import gc


def collect_rarely() -> None:
    """By default Python spends a fifth of the time of large imports in looking for cycles."""
    gc.set_threshold(100_000, 10, 10)
