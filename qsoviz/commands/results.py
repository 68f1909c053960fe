"""Commands that write or print results."""

from pathlib import Path
from typing import Annotated

import typer

from qsoanalysis.study.exports import EXPORTS, TABLE, Filters, write_marked
from qsoanalysis.study.exports import export as write_export
from qsoanalysis.study.storage.files import check_target, write_whole
from qsoanalysis.study.study import Study
from qsoviz import terminal
from qsoviz.commands.options import Folder, Force, Output
from qsoviz.commands.selections import Where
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
    where: Where = "",
    selection: Annotated[
        str, typer.Option(metavar="NAME", help="Only this saved selection, or this queue.")
    ] = "",
    method: Annotated[
        str, typer.Option(metavar="median|mean|geometric", help="Of a composite.")
    ] = "",
    redshift: Annotated[
        str, typer.Option(metavar="COLUMN", help="A composite's rest frames, such as z_sys.")
    ] = "",
    force: Force = False,
) -> None:
    """Write a catalogue, composite, library or template file. It holds every verdict so far."""
    from qsoanalysis.spectra.reports import counted

    opened = Study.open(study)
    filters = Filters(
        tuple(tags or ()),
        tuple(without or ()),
        vetted_only,
        where=where,
        selection=selection,
        method=method,
        redshift=redshift,
    )
    rows = None
    with progress_bars():
        if what == "composite":
            print(_write_composite(opened, output, filters, overwrite=force))
        else:
            rows = write_export(
                opened.analysis(), what, output.expanduser(), filters, overwrite=force
            )
    size = "" if rows is None else f"{counted(rows, 'row', 'rows')} to "
    print(f"Wrote {size}{output}.")


def _write_composite(study: Study, path: Path, filters: Filters, *, overwrite: bool) -> str:
    """Write its table or its figure, and say which spectra are in it."""
    from qsoanalysis.study.exports.composite import selected_composite
    from qsoviz.figures import FIGURE_SUFFIXES, save_figure

    check_target(path, (*TABLE, *FIGURE_SUFFIXES), overwrite=overwrite)
    analysis = study.analysis()
    composite = selected_composite(analysis, filters)
    if path.suffix.lower() in FIGURE_SUFFIXES:
        save_figure(composite.spectrum, path, composite=True, overwrite=overwrite)
    else:
        write_marked(analysis, composite.table, path)
    return str(composite)


@app.command()
def report(study: Folder, output: Output, force: Force = False) -> None:
    """Write every figure and table as one self-contained HTML file."""
    opened = Study.open(study)
    check_target(output, (".html", ".htm"), overwrite=force)
    from qsoanalysis.parallel import start_workers

    start_workers("qsoviz.plots.render")
    from qsoviz.report import report_html

    with progress_bars():
        write_whole(output, report_html(opened).encode())
    print(f"Wrote {output}.")


@app.command()
def evaluate(study: Folder) -> None:
    """Cross-validate the study's templates and eigenspectra."""
    from qsoanalysis.study.evaluation.evaluate import evaluate

    with progress_bars():
        evaluation = evaluate(Study.open(study).analysis())
    for title, table in evaluation.tables.items():
        print(title)
        terminal.print_table(table)
    print(*evaluation.notes, sep="\n")
