"""The dashboard for Panel's own server: `panel serve qsoviz/app.py --args STUDY`."""

import sys
from pathlib import Path

from qsoviz.dashboard.entrance import dashboard

if __name__.startswith("bokeh_app"):
    if len(sys.argv) != 2:
        raise ValueError("Name the study: panel serve qsoviz/app.py --args STUDY")
    dashboard(Path(sys.argv[1]).resolve()).servable(title="QSOViz")
