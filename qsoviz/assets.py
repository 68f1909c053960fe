"""The stylesheets and scripts in static/."""

from functools import cache
from pathlib import Path


@cache
def static(name: str) -> str:
    return (Path(__file__).parent / "static" / name).read_text("utf-8")
