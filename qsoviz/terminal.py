"""What the command line prints."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from qsoanalysis.spectra.reports import counted
from qsoanalysis.study.stages import result_of
from qsoanalysis.study.storage.contents import Contents

if TYPE_CHECKING:
    import pandas as pd

    from qsoanalysis.study.analysis import Analysis

FEW = 10  # skipped files that are listed after reading


@contextmanager
def progress_bars() -> Iterator[None]:
    """A bar on standard error for each step of the work in this block."""
    from rich import progress
    from rich.console import Console

    from qsoanalysis.parallel import reporting

    label = progress.TextColumn("{task.description}", markup=False)
    columns = progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeElapsedColumn()
    console, tasks = Console(stderr=True), {}
    if not console.is_terminal:
        yield
        return
    with progress.Progress(label, *columns, console=console) as bars:

        def show(step: str, done: int, total: int) -> None:
            if step not in tasks:
                tasks[step] = bars.add_task(step)
            bars.update(tasks[step], completed=done, total=total)

        with reporting(show):
            yield


def print_contents(contents: Contents, *, every_file: bool = False) -> None:
    kind = "simulated " * contents.simulated
    count = counted(contents.count, f"{kind}spectrum", f"{kind}spectra")
    copies = f", {contents.copies:,} of them as duplicates" * bool(contents.copies)
    print(f"{count}; {len(contents.skipped):,} skipped{copies}.")
    for note in contents.notes:
        print(note)
    listed = contents.skipped if every_file else contents.skipped[:FEW]
    for each in listed:
        print(f"  {each.file}: {each.reason}")
    if len(listed) < len(contents.skipped):
        print("  `qsoviz status` lists the rest.")


def print_progress(status: Mapping[str, Any]) -> None:
    by = f" by {', '.join(status['inspectors'])}" if status["inspectors"] else ""
    print(f"{status['verdicts']:,} verdicts{by}.")
    if not status["stages_run"]:
        print("It has not been run.")
    else:
        newer = status["log_entries_since_run"]
        print(
            f"The last run did: {', '.join(status['stages_run'])}."
            + f" Verdicts on {newer:,} spectra or clusters are not applied yet." * bool(newer)
        )


def tally(words: "pd.Series") -> str:
    """How often each word occurs, the commonest first, as in "12 QSO, 3 STAR"."""
    counts = words[words != ""].value_counts()
    return ", ".join(f"{count:,} {word}" for word, count in counts.items()) or "none"


def print_results(analysis: "Analysis", stages: Collection[str]) -> None:
    from qsoanalysis.study.stages.fits.testing import fits_of

    screened = result_of("screening", analysis)
    print(
        f"Screening: {screened['confirmed'].sum():,} of {len(screened):,} confirmed, and "
        f"{screened['suspect'].sum():,} suspect in redshift or class."
    )
    print(f"Suggested tags: {tally(screened['suggested_tag'])}.")
    if "samples" in stages:
        counts = analysis.sample["sample"].value_counts()
        sizes = (f"{counts.get(name, 0):,} {name}" for name in ("training", "standard", "bal"))
        print(f"Samples: {', '.join(sizes)}.")
    notes: list[str] = []
    if "library" in stages:
        held = int((analysis.library.table["status"] == "held out").sum())
        outliers = len(analysis.clustering.outliers)
        print(
            f"Library: {len(analysis.library.included):,} entries; {held:,} clusters held out; "
            f"{outliers:,} outliers."
        )
        notes += analysis.clustering.notes
    if "fits" in stages:
        for row in fits_of(analysis).ratios.query("sample == 'Standard'").itertuples():
            print(
                f"Median chi-square ratio to {row.against}: {row.median_ratio:.3f} on "
                f"{row.spectra:,} spectra."
            )
    notes += [
        note
        for stage in ("basis", "fits")
        if stage in stages
        for note in result_of(stage, analysis).notes
    ]
    for note in notes:
        print(f"Note: {note}")


def print_table(table: "pd.DataFrame") -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    drawn = Table(*(Column(Text(str(name)), overflow="fold") for name in table.columns), box=None)
    for row in table.itertuples(index=False):
        drawn.add_row(*(Text(str(cell)) for cell in row))
    console = Console()
    console.width = console.width if console.is_terminal else 250
    console.print(drawn)
