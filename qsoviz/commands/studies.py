"""Commands that make, run and serve a study."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from qsoanalysis.study.dask_cluster import dask_cluster
from qsoanalysis.study.stages import STAGES, stages_until
from qsoanalysis.study.storage.damage import check_touched_shards
from qsoanalysis.study.study import Study
from qsoviz import terminal
from qsoviz.commands.options import (
    Catalogs,
    Changes,
    Folder,
    Manifest,
    NoBrowser,
    Paths,
    Port,
    Scheduler,
)
from qsoviz.terminal import progress_bars

app = typer.Typer()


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
    """Make a study of the spectra or bring it up to date, and serve it. PATH may be a study."""
    from qsoanalysis.study.sources.home import home_of
    from qsoanalysis.study.sources.stamps import has_changed, sources_of
    from qsoanalysis.study.storage.config import is_study

    is_given = bool(paths and len(paths) == 1 and is_study(paths[0]))
    is_given = is_given and not (catalog or manifest or study)
    folder = (
        paths[0] if paths and is_given else home_of(paths or (), catalog or (), manifest, study)
    )
    if not is_study(folder):
        init(folder, paths, catalog, manifest, changes)
    else:
        print(f"Opening the study {folder}.")
        sources = sources_of(Study.open(folder).config)
        if any(has_changed(source, folder) for source in sources):
            if is_given:
                print(f"Its sources have changed; `qsoviz add {folder}` brings it up to date.")
            else:
                add(folder)
        _configure(Study.open(folder), changes)
    _serve(folder, port, browser=not no_browser, run=True)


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
    if not scheduler and any(path.is_dir() for path in paths or ()):
        from qsoanalysis.parallel import start_workers

        start_workers("qsoanalysis.spectra.formats")
    from qsoanalysis.study.settings import parse_assignments
    from qsoanalysis.study.sources.create import Sources, create_study

    sources = Sources(paths or (), catalog or (), manifest, print)
    with progress_bars(), dask_cluster(scheduler, study):
        made = create_study(study, sources, parse_assignments(changes or ()))
    print(f"Made the study {study}.")
    terminal.print_contents(made.contents)


@app.command()
def add(
    study: Folder, paths: Paths = None, catalog: Catalogs = None, manifest: Manifest = ""
) -> None:
    """Read more spectra or catalogues into a study, or with none, follow its sources.

    Spectra that are there already take the catalogues' values, and damaged ones are repaired.
    Verdicts stay, and clusters are made afresh.
    """
    from qsoanalysis.study.sources.create import Sources
    from qsoanalysis.study.sources.follow import add_to_study

    opened = Study.open(study)
    with progress_bars():
        update = add_to_study(opened, Sources(paths or (), catalog or (), manifest, print))
    print(*update.lines(), sep="\n")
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
    check_touched_shards(opened.folder / "spectra")
    _configure(opened, changes)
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
    check_touched_shards(opened.folder / "spectra")


@app.command()
def serve(
    study: Folder,
    port: Port = None,
    no_browser: NoBrowser = False,
    logins: Annotated[
        Path | None, typer.Option(metavar="FILE", help='A TOML file of name = "password" lines.')
    ] = None,
    host: Annotated[
        str,
        typer.Option(
            help="The name by which other machines reach this one, or 0.0.0.0 for any of its own. "
            "Needs --logins."
        ),
    ] = "",
    certificate: Annotated[
        Path | None,
        typer.Option(
            "--ssl-certfile", metavar="FILE", help="A PEM certificate, to serve over TLS."
        ),
    ] = None,
    key: Annotated[
        Path | None,
        typer.Option(
            "--ssl-keyfile",
            metavar="FILE",
            help="Its private key, if that is in a file of its own.",
        ),
    ] = None,
) -> None:
    """Serve the dashboard, to this machine only unless --host is given."""
    access = {"logins": logins, "host": host, "certificate": certificate, "key": key}
    _serve(study, port, browser=not no_browser, run=False, **access)


def _serve(folder: Path, port: int | None, *, run: bool, **options: Any) -> None:
    study = Study.open(folder)
    study.log.entries()  # a damaged study is refused here, and not in the browser
    check_touched_shards(study.folder / "spectra")
    if run and not study.has_run("screening", apply=False):
        from qsoanalysis.parallel import start_workers

        # Screening is the longest wait, so it begins while the server is still loading.
        start_workers("qsoanalysis.study.stages.screening")
        from qsoviz.dashboard.workspace import shared_workspace

        shared_workspace(folder.resolve()).run("screening")
    from qsoviz.server import serve

    serve(folder, port, run=run, **options)


def _configure(study: Study, changes: list[str] | None) -> None:
    if changes:
        from qsoanalysis.study.settings import parse_assignments

        study.configure(parse_assignments(changes))
