"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Folder = Annotated[Path, typer.Argument(metavar="STUDY", help="The study's folder.")]
Paths = Annotated[
    list[Path] | None, typer.Argument(metavar="PATH...", help="Files or folders of spectra.")
]
Catalogs = Annotated[
    list[Path] | None,
    typer.Option("--catalog", metavar="FILE", help="A table whose values win over the files'."),
]
Manifest = Annotated[
    str,
    typer.Option(
        metavar="NAME_OR_FILE",
        help="demo, starter, brodzeller-dawson, yip, a TOML file or a list of ids.",
    ),
]
Changes = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a setting of the study."),
]
Output = Annotated[Path, typer.Option("--output", "-o", metavar="FILE")]
Force = Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")]
Port = Annotated[
    int | None, typer.Option(min=1, max=65535, help="5006, or any free one, by default.")
]
Scheduler = Annotated[
    str,
    typer.Option(metavar="ADDRESS", help="A Dask scheduler whose workers share this filesystem."),
]
NoBrowser = Annotated[bool, typer.Option("--no-browser", help="Only print the address.")]
