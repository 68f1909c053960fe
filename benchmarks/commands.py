"""Rows that are timed on studies of every size. Only some sizes have targets."""

import shutil
import time
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

from benchmarks.studies import command, published_templates, scratch
from benchmarks.timing import Row, within
from qsoanalysis import Study
from qsoanalysis.study.exports import EXPORTS
from qsoanalysis.study.storage.other_templates import other_templates
from qsoanalysis.vetting.verdict import Verdict


def step(work: str, limit: float | None, *arguments: object, gigabytes: float = 4) -> Row:
    cost = command(*arguments)
    met = limit is None or (cost.seconds <= limit and cost.gigabytes <= gigabytes)
    return Row(work, str(cost), "", "", f"{limit:g} s" if limit else "", met, cost.seconds)


def exports(size: str, study: Path, limit: float | None = 5) -> Iterator[Row]:
    took = {}
    for what, kind in EXPORTS.items():
        # Only `templates` gets them, since other exports would have to fit with them first.
        with published_templates() if what == "templates" else nullcontext():
            if what == "templates" and not other_templates():
                continue
            folder = Path(mkdtemp(dir=scratch()))
            path = folder / f"{what}{next(iter(kind.suffixes), '')}"
            took[what] = command("export", study, what, "-o", path).seconds
        shutil.rmtree(folder)
    yield within(f"{size}: `export continua`, which fits each quasar", took.pop("continua"), None)
    slowest = sorted(took, key=took.__getitem__, reverse=True)[:3]
    times = ", ".join(f"`{what}` {took[what]:.1f} s" for what in slowest)
    yield within(f"{size}: the slowest of the other exports", max(took.values()), limit, times)


def verdicts_to_basis(
    size: str, study: Study, limit: float | None = None, command_limit: float | None = None
) -> Iterator[Row]:
    """From saving a verdict to the new library and eigenspectra, as Apply does it."""
    analysis = study.run("basis")
    entries = sorted(analysis.library.included, key=lambda entry: -len(entry.candidate.members))
    largest, counts = entries[0].candidate, analysis.clustering.memberships["member"].value_counts()
    say = partial(Verdict, inspector="Benchmark")
    verdicts = {
        "an outlier is peculiar": say(subject=analysis.clustering.outliers[0], tags=("peculiar",)),
        "the largest cluster is rejected": say(
            subject=largest.archetype, kind="cluster", tags=("reject",), members=largest.members
        ),
        f"a member of {counts.iloc[0]} clusters is masked": say(
            subject=counts.index[0], masks=((5000, 5100),)
        ),
        "a large cluster's archetype is misclassified": say(
            subject=entries[1].candidate.archetype, tags=("misclassified",)
        ),
    }
    for what, verdict in verdicts.items():
        start = time.perf_counter()
        saved = study.record([verdict])
        study.run("basis")
        yield within(
            f"{size}: verdict to basis in Python or by Apply: {what}",
            time.perf_counter() - start,
            limit,
        )
        study.log.undo(saved)
    saved = study.record([say(subject=analysis.clustering.outliers[1], tags=("peculiar",))])
    yield step(
        f"{size}: the first of those by `run --until basis`",
        command_limit,
        "run",
        study.folder,
        "--until",
        "basis",
    )
    study.log.undo(saved)
