"""QSOViz's command line, dashboard and report."""

from typing import Any


def __getattr__(name: str) -> Any:
    """`qsoviz.view` loads Panel, so it is imported only when it is asked for."""
    if name != "view":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from qsoviz.notebook import view

    return view
