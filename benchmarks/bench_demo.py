"""`make demo` after the install: from the command to the first page in Chromium."""

import os
import time
from collections.abc import Iterator
from unittest.mock import patch

from benchmarks.studies import scratch
from benchmarks.timing import Row, within
from tests.browser import Server, Tab, chromium


def run() -> Iterator[Row]:
    # An empty cache of Numba's makes the first run compile everything.
    with chromium() as browser, patch.dict(os.environ, NUMBA_CACHE_DIR=str(scratch() / "numba")):
        for which, limit in (("the first time, compilation included", 60), ("the second time", 5)):
            start = time.perf_counter()
            with Server(
                "qsoviz", "open", "--manifest", "demo", "--no-browser", cwd=scratch()
            ) as server:
                tab = Tab(browser, server.url)
                yield within(f"`make demo`, {which}", time.perf_counter() - start, limit)
                tab.context.close()
