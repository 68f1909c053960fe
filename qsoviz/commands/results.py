"""Commands that write or print results."""

from pathlib import Path
from typing import Annotated

import typer

from qsoanalysis.study.exports import EXPORTS, TABLE, Filters
from qsoanalysis.study.files import check_target, replacing, write_whole
from qsoanalysis.study.study import Study
from qsoviz import terminal
from qsoviz.commands.options import Catalogs, Folder, Force, Output
from qsoviz.terminal import progress_bars

app = typer.Typer()


@app.command()
def export(
    study: Folder,
    what: Annotated[str, typer.Argument(metavar="WHAT", help=f"One of {', '.join(EXPORTS)}.")],
    output: Output,
    tags: Annotated[
        list[str] | None, typer.Option("--tag", help="Only rows with this tag.")
    ] = None,
    without: Annotated[
        list[str] | None, typer.Option("--without-tag", help="Only rows without it.")
    ] = None,
    vetted_only: Annotated[
        bool, typer.Option("--vetted-only", help="Only what a person accepted.")
    ] = False,
    force: Force = False,
) -> None:
    """Write a catalogue, library or template file, with every verdict so far."""
    filters = Filters(tuple(tags or ()), tuple(without or ()), vetted_only)
    with progress_bars():
        Study.open(study).export(what, output, filters, overwrite=force)
    print(f"Wrote {output}.")


@app.command()
def fit(
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH...", help="Files or folders of spectra.")
    ],
    basis: Annotated[
        list[Path], typer.Option(metavar="STUDY_OR_TEMPLATE", help="May be repeated.")
    ],
    output: Output,
    z_range: Annotated[tuple[float, float] | None, typer.Option(metavar="LO HI")] = None,
    engine: Annotated[str | None, typer.Option(metavar="native|redrock")] = None,
    catalog: Catalogs = None,
    force: Force = False,
) -> None:
    """Fit redshifts to spectra outside any study."""
    from qsoanalysis.spectra.read import read_sources
    from qsoanalysis.spectra.tables import write_table
    from qsoanalysis.study.fits_files import fit_files, load_models

    check_target(output, TABLE, overwrite=force)
    with progress_bars():
        fitted = fit_files(read_sources(paths, catalog or ()), load_models(basis, z_range, engine))
    with replacing(output) as temporary:
        write_table(fitted.table, temporary)
    print(f"Wrote {len(fitted.table):,} fits to {output}.", *fitted.skipped, sep="\n")


@app.command()
def report(study: Folder, output: Output, force: Force = False) -> None:
    """Write every figure and table as one self-contained HTML file."""
    opened = Study.open(study)
    check_target(output, (".html", ".htm"), overwrite=force)
    from qsoviz.report import report_html

    with progress_bars():
        write_whole(output, report_html(opened).encode())
    print(f"Wrote {output}.")


@app.command()
def evaluate(study: Folder) -> None:
    """Judge the study's basis by cross-validation."""
    from qsoanalysis.study.evaluation import evaluate

    with progress_bars():
        evaluation = evaluate(Study.open(study).analysis())
    terminal.print_table(evaluation.summary)
    print(*evaluation.notes, sep="\n")
