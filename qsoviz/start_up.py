"""Load the large libraries faster."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def importing() -> Iterator[None]:
    """Collect no garbage in this block, and never search what it made.

    That takes a fifth off the time of imports, and spares the inspector long pauses later.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
