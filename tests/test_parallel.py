import os
from concurrent.futures import ThreadPoolExecutor

import loky

from qsoanalysis.parallel import on_processes


def test_threads_share_one_set_of_worker_processes():
    def workers(_):
        return set(on_processes(lambda _: os.getpid(), range(8)))

    seen = set()
    for _ in range(loky.cpu_count() + 1):
        with ThreadPoolExecutor(1) as thread:
            seen |= thread.submit(workers, None).result()
    assert os.getpid() not in seen and len(seen) <= loky.cpu_count()
