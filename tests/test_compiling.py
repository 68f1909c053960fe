import math
import subprocess
import sys

import numpy as np
import pytest
from numba import njit

from qsoanalysis.compiling import exp

CALLEE = "from qsoanalysis.compiling import compiled\n@compiled\ndef inner():\n    return {}\n"
CALLER = """
from callee import inner
from qsoanalysis.compiling import compiled
@compiled
def outer():
    return inner()
print(outer(), bool(outer.stats.cache_hits))
"""


def test_exp_agrees_with_the_c_library():
    compiled_exp = njit(lambda t: exp(t))
    for t in [0, *np.random.default_rng(0).uniform(-700, 700, 500), *np.linspace(-2, 2, 500)]:
        assert compiled_exp(float(t)) == pytest.approx(math.exp(t), rel=2e-11, abs=0)


def test_cached_code_follows_a_change_to_a_function_in_another_file(tmp_path):
    (tmp_path / "caller.py").write_text(CALLER)
    printed = []
    for value in (1, 1, 22):
        (tmp_path / "callee.py").write_text(CALLEE.format(value))
        command = [sys.executable, "-B", "caller.py"]
        printed.append(subprocess.check_output(command, cwd=tmp_path, text=True).split())
    assert printed == [["1", "False"], ["1", "True"], ["22", "False"]]
