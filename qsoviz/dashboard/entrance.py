"""A session's first page. It goes out at once, and fills when the browser is ready for more.

The analysis takes as long to import as a browser takes to start Bokeh, so the two overlap.
"""

import asyncio
import logging
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

import panel as pn

from qsoanalysis.errors import sentence
from qsoanalysis.study.stages import STAGES, result_of
from qsoviz.assets import static
from qsoviz.dashboard.region import Region, stretching

if TYPE_CHECKING:
    from qsoviz.dashboard.workspace import Workspace


def dashboard(folder: Path) -> pn.Column:
    pn.config.global_css = [static("page.css")]
    opening = workspace_of(folder)
    waiting = Region(lambda event: None, html='<p class="block muted">Opening the study…</p>')
    page = stretching(pn.Column, waiting, height="100vh")

    async def fill() -> None:
        try:
            workspace = await asyncio.wrap_future(opening)
            from qsoviz.dashboard.shell import new_shell

            page.objects = new_shell(workspace).parts
        except Exception as error:
            logging.getLogger(__name__).debug("The page could not be made", exc_info=True)
            page.objects = [pn.pane.Str(sentence(error))]
        pn.state.curdoc.add_timeout_callback(partial(_warm_up, folder), 500)

    pn.state.onload(fill)
    return page


@cache
def workspace_of(folder: Path) -> "Future[Workspace]":
    """The study's one workspace, which starts opening when it is first asked for."""
    future: Future[Workspace] = Future()

    def open_it() -> None:
        try:
            import_module("qsoviz.dashboard.shell")
            from qsoviz.dashboard.workspace import shared_workspace

            future.set_result(shared_workspace(folder))
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=open_it, daemon=True).start()
    return future


@cache
def _warm_up(folder: Path) -> None:
    """Load the viewer's code, the other pages and their results, while the first is being read."""

    def load() -> None:
        from qsoanalysis.study.stages.basis import spans, training_spectra
        from qsoanalysis.study.table import table_of
        from qsoviz.dashboard.pages import PAGES, page_named
        from qsoviz.dashboard.pages.common import blocks_of
        from qsoviz.dashboard.shell import warmed
        from qsoviz.dashboard.state import State

        # Whatever fails here fails again, in view, when it is needed.
        with suppress(Exception):
            workspace = workspace_of(folder).result()
            while workspace.screening:
                time.sleep(1)
            view = State(warmed(workspace)).view
            pages = [page_named(name) for name in PAGES]
            if view.running:  # the results are still changing, and the run needs the cores
                return
            for page in pages:
                blocks_of(page.sections[0], view)
            table_of(view.analysis, ready=view.ready)
            for stage in (each for each in STAGES if each in view.ready):
                result_of(stage, view.analysis)
            if "basis" in view.ready:  # so that the first Apply is as quick as later ones
                for span in spans(view.analysis):
                    training_spectra(view.analysis, span)

    threading.Thread(target=load, daemon=True).start()
