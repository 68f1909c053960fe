"""One module per page, each with a `PAGE`. A section is a function from a `View` to blocks."""

from importlib import import_module

from qsoviz.dashboard.view import Page

PAGES = (
    "overview",
    "clusters",
    "outliers",
    "composites",
    "eigenspectra",
    "fits",
    "diversity",
    "export",
)


def page_named(name: str) -> Page:
    return import_module(f"{__name__}.{name}").PAGE
