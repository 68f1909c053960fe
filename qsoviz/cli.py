"""The `qsoviz` command. Each command imports what it needs, so that `--help` answers at once."""

import getpass
import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from qsoanalysis.errors import InputError, sentence
from qsoanalysis.study.dask_cluster import dask_cluster
from qsoanalysis.study.exports import EXPORTS, TABLE, Filters
from qsoanalysis.study.files import check_target, replacing, write_whole
from qsoanalysis.study.stages import STAGES, stages_until
from qsoanalysis.study.study import Study
from qsoviz import terminal
from qsoviz.terminal import progress_bars

app = typer.Typer(
    help="Vet quasar spectra and turn them into templates.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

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


@app.command("open")
def open_(
    paths: Paths = None,
    catalog: Catalogs = None,
    manifest: Manifest = "",
    changes: Changes = None,
    study: Annotated[
        Path | None, typer.Option(help="Where to keep the study; by default in this folder.")
    ] = None,
    port: Port = None,
    no_browser: NoBrowser = False,
) -> None:
    """Make a study of the spectra, run it and serve it. PATH may be a study."""
    from qsoanalysis.study.config import is_study
    from qsoanalysis.study.home import home_of

    if paths and len(paths) == 1 and is_study(paths[0]) and not (catalog or manifest or study):
        folder = paths[0]
    else:
        folder = home_of(paths or (), catalog or (), manifest, study)
    if is_study(folder):
        print(f"Opening the study {folder}.")
    else:
        init(folder, paths, catalog, manifest, changes)
    if changes or not Study.open(folder).has_run():
        run(folder, changes=changes)
    serve(folder, port, no_browser)


@app.command()
def init(
    study: Folder,
    paths: Paths = None,
    catalog: Catalogs = None,
    manifest: Manifest = "",
    changes: Changes = None,
    scheduler: Scheduler = "",
) -> None:
    """Read spectra into a new study."""
    from qsoanalysis.study.settings import parse_assignments
    from qsoanalysis.study.sources import Sources, create_study

    sources = Sources(paths or (), catalog or (), manifest, print)
    with progress_bars(), dask_cluster(scheduler, study):
        made = create_study(study, sources, parse_assignments(changes or ()))
    print(f"Made the study {study}.")
    terminal.print_contents(made.contents)


@app.command()
def add(
    study: Folder, paths: Paths = None, catalog: Catalogs = None, manifest: Manifest = ""
) -> None:
    """Read more spectra into a study. Its verdicts stay, and its clusters are made afresh."""
    from qsoanalysis.study.sources import Sources, add_to_study

    opened = Study.open(study)
    with progress_bars():
        added = add_to_study(opened, Sources(paths or (), catalog or (), manifest, print))
    print(f"Added {added:,} spectra.")
    terminal.print_contents(opened.contents)


@app.command()
def run(
    study: Folder,
    until: Annotated[
        str | None, typer.Option(metavar="STAGE", help=f"One of {', '.join(STAGES)}.")
    ] = None,
    changes: Changes = None,
    scheduler: Scheduler = "",
) -> None:
    """Bring the analysis up to date with the spectra, settings and verdicts."""
    opened, stages = Study.open(study), stages_until(until)
    if changes:
        from qsoanalysis.study.settings import parse_assignments

        opened.configure(parse_assignments(changes))
    if opened.has_run(until):
        print("The study is up to date.")
        return
    with progress_bars(), dask_cluster(scheduler, study):
        analysis = opened.run(until)
    terminal.print_results(analysis, stages)


@app.command()
def status(
    study: Folder, as_json: Annotated[bool, typer.Option("--json", help="For scripts.")] = False
) -> None:
    """Say what a study holds."""
    from qsoanalysis.study.status import status

    opened = Study.open(study)
    if as_json:
        print(json.dumps(status(opened), indent=2))
    else:
        terminal.print_contents(opened.contents, every_file=True)
        terminal.print_progress(status(opened))


@app.command()
def serve(
    study: Folder,
    port: Port = None,
    no_browser: NoBrowser = False,
    logins: Annotated[
        Path | None, typer.Option(metavar="FILE", help='A TOML file of name = "password" lines.')
    ] = None,
    host: Annotated[
        str, typer.Option(help="The name by which other machines reach this one. Needs --logins.")
    ] = "",
) -> None:
    """Serve the dashboard, to this machine only unless --host is given."""
    Study.open(study).log.entries()  # a damaged study is refused here, and not in the browser
    from qsoviz.server import serve

    serve(study, port, browser=not no_browser, logins=logins, host=host)


@app.command()
def tag(
    study: Folder,
    file: Annotated[
        Path, typer.Argument(help="A table with id and tags, a prospect CSV, or another study.")
    ],
    inspector: Annotated[
        str, typer.Option(help="For rows that name nobody; your user name by default.")
    ] = "",
) -> None:
    """Import verdicts."""
    from qsoanalysis.study.verdict_import import import_verdicts

    print(import_verdicts(Study.open(study), file, inspector or getpass.getuser()))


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


@app.command()
def queue(
    study: Folder,
    name: Annotated[str, typer.Argument(help="A name for the saved queue.")],
    source: Annotated[
        str, typer.Option("--from", help="A queue of the dashboard, such as held-out.")
    ] = "outliers",
    inspector: Annotated[
        list[str] | None, typer.Option(help="Someone to deal it to; may be repeated.")
    ] = None,
    overlap: Annotated[float, typer.Option(help="The share that two people see.")] = 0.0,
) -> None:
    """Save a queue as a fixed list, and deal it among inspectors."""
    from qsoanalysis.study.queues import QUEUES
    from qsoanalysis.study.saved_queues import save_queue

    if source not in QUEUES:
        raise InputError(f"There is no queue {source!r}; choose from {', '.join(QUEUES)}.")
    with progress_bars():
        ids = QUEUES[source].ids(Study.open(study).analysis())
    saved = save_queue(study, name, QUEUES[source].kind, ids, inspector or (), overlap)
    print(
        f"Saved {len(ids):,} as {saved.name}.",
        *(f"{who}: {len(hand):,}" for who, hand in saved.hands.items()),
        sep="\n",
    )


@app.command()
def pack(
    study: Folder,
    name: Annotated[str, typer.Argument(metavar="QUEUE", help="A saved queue.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR")],
    inspector: Annotated[str, typer.Option(help="Pack only this person's share.")] = "",
) -> None:
    """Write a small study for vetting a queue offline; `qsoviz tag STUDY DIR` merges it back."""
    from qsoanalysis.study.packet import pack

    with progress_bars():
        count = pack(Study.open(study), name, output, inspector)
    print(f"Wrote {count:,} spectra to {output}; open it with `qsoviz open {output}`.")


@app.command()
def fetch() -> None:
    """Download the published templates, for comparisons."""
    from qsoanalysis.study.reference import fetch

    with progress_bars():
        folder = fetch()
    print(f"The published templates are in {folder}.")


@app.command()
def simulate(
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    count: Annotated[int, typer.Option(min=1)],
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Write mock SDSS spectra, a catalogue and the planted truth."""
    from qsoanalysis.simulate.files import write_mocks

    with progress_bars():
        write_mocks(folder, count, seed)
    print(f"Wrote {count:,} spectra, catalog.csv and truth.csv to {folder}.")


def main(arguments: Sequence[str] | None = None) -> None:
    try:
        app(arguments, prog_name="qsoviz")
    except Exception as error:
        if os.environ.get("QSOVIZ_DEBUG"):
            raise
        print(sentence(error), file=sys.stderr)
        sys.exit(1)
