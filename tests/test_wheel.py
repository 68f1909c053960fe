"""The built wheel works on its own, outside the checkout."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[1]
JOB = """
import sys
import data_manifests, qsoanalysis, qsoviz
from qsoanalysis.study.manifest import load_manifest
from qsoviz.cli import main
from qsoviz.assets import static
from qsoviz.markup import markup
assert all(each.__file__.startswith(sys.argv[1]) for each in (data_manifests, qsoanalysis, qsoviz))
assert load_manifest("demo").simulated and static("region.js") and markup("keys")
main(["--help"])
"""


def test_the_wheel_holds_every_file_of_the_packages_and_runs(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(site := tmp_path / "site")
    for package in (ROOT / "qsoviz", ROOT / "analysis/qsoanalysis", ROOT / "data_manifests"):
        files = [
            path
            for path in package.rglob("*")
            if path.is_file() and "__pycache__" not in path.parts
        ]
        assert files and all((site / path.relative_to(package.parent)).is_file() for path in files)
    environment = os.environ | {"PYTHONPATH": str(site)}
    done = subprocess.run(
        [sys.executable, "-c", JOB, site],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 and "Vet quasar spectra" in done.stdout, done.stderr
