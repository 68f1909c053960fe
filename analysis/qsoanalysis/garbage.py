"""Python's garbage collector, set for the processes that are QSOViz's own."""

import atexit
import gc


def collect_seldom() -> None:
    """By default it walks the imported libraries again and again, and once more at the end."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
