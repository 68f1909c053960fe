"""The `qsoviz` command."""

import os
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from qsoanalysis import __version__
from qsoanalysis.errors import sentence
from qsoanalysis.garbage import collect_seldom
from qsoviz.commands import data, figure, fit, results, selections, similar, studies, verdicts

app = typer.Typer(
    help="Vet quasar spectra and turn them into templates.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"QSOViz {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """The options that come before any command."""


for commands in (studies, verdicts, selections, similar, results, figure, fit, data):
    app.add_typer(commands.app)


def main(arguments: Sequence[str] | None = None) -> None:
    try:
        app(arguments, prog_name="qsoviz")
    except Exception as error:
        if os.environ.get("QSOVIZ_DEBUG"):
            raise
        print(sentence(error), file=sys.stderr)
        sys.exit(1)


def script() -> None:
    """The whole of a process, which is QSOViz's own."""
    # The dashboard computes on several threads at once, and none may give BLAS its threads back.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    collect_seldom()
    main()
