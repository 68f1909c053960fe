import math
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from qsoanalysis.compiling import exp

CALLEE = "from qsoanalysis.compiling import compiled\n@compiled\ndef inner():\n    return {}\n"
CALLER = """
from callee import inner
from numba.core import event
from qsoanalysis.compiling import compiled
@compiled
def outer():
    return inner()
with event.install_recorder("numba:compile") as compilations:
    print(outer(), not compilations.buffer)
"""
FITS = """
from qsoanalysis.lines.mg_ii import fit_mg_ii
from qsoanalysis.lines.settings import MgIISettings
from tests.mocks import toy
for seed in range(300):
    print(fit_mg_ii(toy(z=2, sn=30, seed=seed).rest_frame(), MgIISettings()))
"""


def test_exp_agrees_with_the_c_library():
    for t in [0, *np.random.default_rng(0).uniform(-700, 700, 500), *np.linspace(-2, 2, 500)]:
        assert exp(float(t)) == pytest.approx(math.exp(t), rel=2e-11, abs=0)


def test_cached_code_follows_a_change_to_a_function_in_another_file(tmp_path):
    (tmp_path / "caller.py").write_text(CALLER)
    printed = []
    for value in (1, 1, 22):
        (tmp_path / "callee.py").write_text(CALLEE.format(value))
        command = [sys.executable, "-B", "caller.py"]
        printed.append(subprocess.check_output(command, cwd=tmp_path, text=True).split())
    assert printed == [["1", "False"], ["1", "True"], ["22", "False"]]


def test_code_gives_the_same_digits_when_just_compiled_as_from_the_cache(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    command, root = [sys.executable, "-c", FITS], Path(__file__).parents[1]
    fresh, cached = (subprocess.check_output(command, env=environment, cwd=root) for _ in range(2))
    assert b"Gaussian(" in fresh and fresh.splitlines() == cached.splitlines()
