import os
import time
from concurrent.futures import ThreadPoolExecutor

import loky
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from qsoanalysis.parallel import on_processes, on_threads


def test_threads_share_one_set_of_worker_processes():
    def workers(_):
        return set(on_processes(lambda _: os.getpid(), range(8)))

    seen = set()
    for _ in range(loky.cpu_count() + 1):
        with ThreadPoolExecutor(1) as thread:
            seen |= thread.submit(workers, None).result()
    assert os.getpid() not in seen and len(seen) <= loky.cpu_count()


def test_a_failure_stops_the_tasks_that_other_tasks_have_started():
    done = []

    def small(number):
        time.sleep(0.005)
        done.append(number)

    def large(number):
        if not number:
            time.sleep(0.1)
            raise KeyboardInterrupt
        return list(on_threads(small, range(5000)))

    with pytest.raises(KeyboardInterrupt):
        list(on_threads(large, range(4)))
    assert len(done) < 5000


def blas_threads(_=None):
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


def test_tasks_have_one_blas_thread_and_the_user_gets_theirs_back():
    with threadpool_limits(2, user_api="blas"):
        assert list(on_threads(blas_threads, range(6))) == [{1}] * 6
        assert blas_threads() == {2}


@pytest.mark.parametrize("run", [on_threads, on_processes])
def test_tasks_from_a_generator_are_made_only_a_little_ahead_and_come_back_in_order(run):
    made, count = [], 20 * loky.cpu_count()
    results = run(abs, (made.append(number) or -number for number in range(count)))
    assert next(results) == 0 and len(made) < count / 2
    assert list(results) == list(range(1, count))
