"""What all browser tabs on a study share: the results on show, the log and the running jobs.

Jobs run one at a time on a thread of their own. What they finish is put on show by `refresh`,
between two actions, so that no action ever sees half of one set of results and half of another.
"""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from queue import SimpleQueue

from qsoanalysis.errors import InputError, sentence
from qsoanalysis.parallel import reporting
from qsoanalysis.study.analysis import Analysis
from qsoanalysis.study.stages import STAGES, stages_until
from qsoanalysis.study.storage.cache import digest
from qsoanalysis.study.storage.queues import SavedQueue, saved_queues
from qsoanalysis.study.storage.selections import Selection, saved_selections
from qsoanalysis.study.study import Study
from qsoanalysis.vetting.history import changed
from qsoanalysis.vetting.verdict import person
from qsoviz.dashboard.drafts import Drafts
from qsoviz.dashboard.view import Worklist

LISTS_IN_MEMORY = 64
FILL_EVERY = 3.0  # seconds, at least, between showing more of a screening that is under way


@dataclass(frozen=True, eq=False)
class Results:
    analysis: Analysis
    ready: frozenset[str]  # its stages that have been run
    previous: tuple[Analysis, frozenset[str]] | None  # the same before the last Apply
    filled: int = 0  # grows as the screening, while it runs, gives the table more rows


class Workspace:
    def __init__(self, study: Study) -> None:
        self.study = study
        study.back_up()
        self._last_run = study.read_last_run()
        self.results = self._newest = self._stored_results()
        """Newer verdicts don't move anything in these until they are applied."""
        self.live: Analysis = study.analysis()
        """The verdicts as they stand now."""
        self.queues: dict[str, SavedQueue] = {}
        self.selections: dict[str, Selection] = {}
        self.progress = self._activity = ""
        self.jobs_done = 0
        self.failure = ""  # of the run that nobody in particular asked for
        self.changes = 0
        """Grows whenever something changes that a tab may show."""
        self._queue_files: object = None
        self._next_fill = self._stage_began = math.inf
        self._apply_job: Future[None] | None = None
        self._drafts: dict[str, Drafts] = {}
        self._lists: dict[str, Worklist] = {}
        self._jobs: SimpleQueue[tuple[Callable[[], object], Future[None]]] = SimpleQueue()
        self._worker = threading.Thread(target=self._work, daemon=True)
        self._unfinished: set[Future[None]] = set()
        self.refresh()

    @property
    def pending(self) -> int:
        """On how many subjects the verdicts differ from those that the results hold."""
        applied, live = self.results.analysis, self.live

        def count() -> int:
            old, new = applied.standing, live.standing
            both = [each for each in old.keys() & new.keys() if old[each] != new[each]]
            entries = ([entry for each in both for entry in side[each]] for side in (old, new))
            return len(old.keys() ^ new.keys()) + len(changed(*entries))

        return live.remember(("pending", applied), count)

    @property
    def outdated(self) -> bool:
        """Whether the spectra or settings have changed since the results were made."""
        return self.live.unvetted.key != self.results.analysis.unvetted.key

    @property
    def busy(self) -> bool:
        return bool(self._unfinished)

    @property
    def screening(self) -> bool:
        """Whether the results on show still await it. Nothing is prepared ahead meanwhile."""
        return self.busy and "screening" not in self.results.ready

    def refresh(self) -> None:
        """Catch up with finished jobs, with the command line and with other servers."""
        before, now = (self.live, self.results, self._queue_files), self.study.analysis()
        if now.store is not self.live.store:
            self.live = now
        elif now.entries != self.live.entries:
            self.live = self.live.continued(now.entries)
        if not self.busy and (last := self.study.read_last_run()) != self._last_run:
            stored = self._stored_results()
            if "library" in stored.ready or "library" not in self._newest.ready:
                self._last_run, self._newest = last, stored
        self.results = self._newest
        folder = self.study.folder
        paths = (*folder.glob("queues/[!.]*.json"), *folder.glob("selections/[!.]*.json"))
        files = {(path, path.stat().st_mtime_ns) for path in paths}
        if files != self._queue_files:
            self._queue_files = files
            self.queues, self.selections = saved_queues(folder), saved_selections(folder)
        self.changes += before != (self.live, self.results, self._queue_files)

    def _stored_results(self) -> Results:
        (analysis, ready), before = self.study.last_run(), self.study.before_last_apply()
        # Later stages would be slow to make again, if the cache has lost them.
        had = frozenset(ready).intersection(stages_until("basis"))
        return Results(analysis, frozenset(ready), (before, had) if before else None)

    def drafts_of(self, inspector: str) -> Drafts:
        key = person(inspector)
        if key not in self._drafts:
            self._drafts[key] = Drafts.of(self.study.folder, key)
        return self._drafts[key]

    def keep_list(self, worklist: Worklist) -> str:
        """A short name under which `kept_list` gives the list back, so that a URL can hold it."""
        name = digest(worklist)[:12]
        if name not in self._lists:
            self._lists[name] = self.live.cache.keep("list", name, worklist)
            self._lists = dict(list(self._lists.items())[-LISTS_IN_MEMORY:])
        return name

    def kept_list(self, name: str) -> Worklist | None:
        if name and name not in self._lists:
            if (found := self.live.cache.find("list", name, Worklist)) is None:
                return None
            self._lists[name] = found
        return self._lists.get(name)

    # Jobs

    def apply(self) -> "Future[None]":
        """Bring all that had been run up to date with the verdicts that stand now."""
        self._apply_job = self.start(partial(self._apply, self.study.apply()))
        return self._apply_job

    @property
    def applying(self) -> bool:
        return self._apply_job in self._unfinished

    def run(self, stage: str) -> "Future[None]":
        """Add the stages up to this one to the results on show, without applying any verdict."""
        return self.start(partial(self._run, stages_until(stage)))

    def run_the_rest(self) -> None:
        """Run every missing stage, each as a job of its own so that an Apply can come between."""

        def go_on(job: "Future[None]") -> None:
            if isinstance(error := job.exception(), Exception):
                self.failure = sentence(error)
            else:
                self.run_the_rest()

        if missing := [stage for stage in STAGES if stage not in self._newest.ready]:
            self.run(missing[0]).add_done_callback(go_on)

    def start(self, work: Callable[[], object]) -> "Future[None]":
        """Do the work in the background, after the jobs that are already waiting."""
        job: Future[None] = Future()
        self._unfinished.add(job)
        self.progress = self.progress or "Starting…"
        self._jobs.put((work, job))
        if self._worker.ident is None:
            self._worker.start()
        return job

    def _work(self) -> None:
        while True:
            work, job = self._jobs.get()
            failure, self._activity = None, "Working…"
            try:
                with reporting(self._report):
                    work()
            except Exception as error:
                logging.getLogger(__name__).debug("A job failed", exc_info=True)
                failure = error
            except KeyboardInterrupt:  # Ctrl+C reaches the worker processes too
                failure = InputError("The work was interrupted.")
            if failure:
                job.set_exception(failure)
            else:
                job.set_result(None)  # which may start the next, so that there is no idle moment
            self._unfinished.discard(job)
            self.jobs_done += 1
            self.progress = self.progress if self.busy else ""

    def _apply(self, analysis: Analysis) -> None:
        old, done = self._newest, set[str]()
        last = [stage for stage in STAGES if stage in old.ready or stage == "basis"][-1]
        previous = (old.analysis, old.ready) if "library" in old.ready else None
        for stage in self._running(analysis, stages_until(last)):
            done.add(stage)
            # The library and its basis change together, and needn't wait for the slower stages.
            if "basis" in done:
                self._newest = Results(analysis, frozenset(done), previous)

    def _run(self, stages: list[str]) -> None:
        missing = [stage for stage in stages if stage not in self._newest.ready]
        for stage in self._running(self._newest.analysis, missing):
            self._newest = replace(self._newest, ready=self._newest.ready | {stage})

    def _running(self, analysis: Analysis, stages: list[str]) -> Iterator[str]:
        def announced(stage: str) -> str:
            self.progress = self._activity = f"Running: {stage}"
            self._stage_began = time.monotonic()
            self._next_fill = self._stage_began if stage == "screening" else math.inf
            return stage

        for stage in self.study.running(analysis, map(announced, stages)):
            self._last_run = self.study.read_last_run()
            yield stage

    def _report(self, label: str, done: int, total: int) -> None:
        self.progress = f"{label} {done / total:.0%}" if done < total else self._activity
        if done and (now := time.monotonic()) > self._next_fill:
            # Showing the rows takes longer as they grow, and takes its time from the screening.
            self._next_fill = now + max(FILL_EVERY, (now - self._stage_began) / 10)
            self._newest = replace(self._newest, filled=self._newest.filled + 1)


@cache
def shared_workspace(folder: Path) -> Workspace:
    """The one workspace that this process has for a study."""
    return Workspace(Study.open(folder))
