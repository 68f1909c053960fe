"""Serve a study's dashboard, to this machine only unless there are logins."""

import errno
import webbrowser
from pathlib import Path

import panel as pn

from qsoanalysis.errors import InputError
from qsoviz.dashboard.shell import dashboard
from qsoviz.dashboard.workspace import workspace_of

DEFAULT_PORT = 5006
LOOPBACK = "127.0.0.1"


def serve(study: Path, port: int | None, *, browser: bool) -> None:
    """Run until interrupted. With no `port`, the usual one is used, or any if that is taken."""
    workspace = workspace_of(study.resolve())
    options = {
        "address": LOOPBACK,
        "title": "QSOViz",
        "show": False,
        "start": False,
        "verbose": False,
    }
    try:
        server = pn.serve(lambda: dashboard(workspace), port=port or DEFAULT_PORT, **options)
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            raise
        if port:
            raise InputError(f"Port {port} is in use; give another with --port.") from None
        server = pn.serve(lambda: dashboard(workspace), port=0, **options)
    url = f"http://{LOOPBACK}:{server.port}/"
    print(f"The dashboard is at {url} (Ctrl+C stops it).", flush=True)
    if browser:
        webbrowser.open(url)
    server.run_until_shutdown()
