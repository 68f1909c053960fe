"""Send the export that is chosen on the Export page to the browser."""

import shutil
import tempfile
from pathlib import Path

import panel as pn

from qsoanalysis.study.analysis import Analysis
from qsoanalysis.study.exports import EXPORTS, FOLDER, Filters, export
from qsoviz.dashboard.pages.export import chosen_export
from qsoviz.dashboard.region import Region
from qsoviz.dashboard.state import State


def download(state: State, region: Region) -> None:
    """Like `qsoviz export`, it holds every verdict so far, applied or not."""
    what, suffix, filters = chosen_export(state.view)
    state.workspace.read_log()
    live, document = state.workspace.live, pn.state.curdoc
    if not EXPORTS[what].stage:  # no analysis to wait for, so no running job can be in its way
        region.download(*_exported(live, what, suffix, filters))
        return

    def in_background(_: Analysis) -> None:
        name, content = _exported(live, what, suffix, filters)
        document.add_next_tick_callback(lambda: region.download(name, content))

    state.workspace.compute(in_background)


def _exported(analysis: Analysis, what: str, suffix: str, filters: Filters) -> tuple[str, bytes]:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, what + suffix)
        export(analysis, what, path, filters)
        if EXPORTS[what].suffixes == FOLDER:
            path = Path(shutil.make_archive(str(path), "zip", scratch, path.name))
        return path.name, path.read_bytes()
