"""What all browser tabs on a study share: the applied analysis, the log and the running job."""

import logging
import threading
from collections.abc import Callable, Collection
from contextlib import suppress

from qsoanalysis.errors import InputError, sentence
from qsoanalysis.parallel import reporting
from qsoanalysis.study.analysis import Analysis
from qsoanalysis.study.stages import STAGES, stages_until
from qsoanalysis.study.study import Study
from qsoanalysis.vetting.verdict import Entry, Kind, Standing, standing


class Workspace:
    def __init__(self, study: Study) -> None:
        self.study = study
        with suppress(OSError):
            study.log.back_up()
        self.applied, ready = study.last_run()
        """The results on show. Newer verdicts don't move anything until they are applied."""
        self.ready = frozenset(ready)
        self.previous: tuple[Analysis, frozenset[str]] | None = None  # before the last Apply
        self.live: Analysis = study.analysis()
        """The verdicts as they stand now."""
        self.standing: Standing = standing(self.live.entries)
        self.progress = self.failure = ""
        self.jobs_done = 0
        self._last_run = study.read_last_run()
        self._busy = threading.Lock()

    def verdicts_on(self, kind: Kind, subject: str) -> list[Entry]:
        return self.standing.get((kind, subject), [])

    @property
    def pending(self) -> int:
        """How many log entries are newer than the results."""
        return len(self.live.entries) - len(self.applied.entries)

    @property
    def outdated(self) -> bool:
        """Whether the spectra or settings have changed since the results were made."""
        return self.live.unvetted.key != self.applied.unvetted.key

    def read_log(self) -> None:
        entries = self.study.log.entries()
        if len(entries) != len(self.live.entries):
            self.live, self.standing = self.live.with_entries(entries), standing(entries)

    def refresh(self) -> None:
        """Catch up with the command line and with other servers."""
        now = self.study.analysis()
        if now.unvetted is not self.live.unvetted or len(now.entries) != len(self.live.entries):
            self.live, self.standing = now, standing(now.entries)
        last = self.study.read_last_run()
        if last != self._last_run and not self._busy.locked():
            analysis, ready = self.study.last_run()
            if "library" in ready or not self.ready:
                self._last_run = last
                self._show(analysis, ready)

    def apply(self) -> None:
        """Bring all that had been run up to date with the verdicts."""
        last = [stage for stage in STAGES if stage in self.ready or stage == "basis"][-1]
        self._start(lambda: self._run(self.study.analysis(), last))

    def run(self, stage: str) -> None:
        """Add stages to the results on show, without applying newer verdicts."""
        self._start(lambda: self._run(self.applied, stage))

    def compute(self, work: Callable[[Analysis], object]) -> None:
        self._start(lambda: work(self.applied))

    def _start(self, job: Callable[[], object]) -> None:
        if not self._busy.acquire(blocking=False):
            raise InputError("QSOViz is still working on the last request.")
        self.progress, self.failure = "Starting…", ""

        def work() -> None:
            try:
                with reporting(self._report):
                    job()
            except Exception as error:
                logging.getLogger(__name__).debug("A job failed", exc_info=True)
                self.failure = sentence(error)
            finally:
                self._last_run = self.study.read_last_run()
                self.progress = ""
                self.jobs_done += 1
                self._busy.release()

        threading.Thread(target=work, daemon=True).start()

    def _run(self, analysis: Analysis, last: str) -> None:
        done, stages = set(self.ready if analysis is self.applied else ()), stages_until(last)
        for stage in self.study.running(analysis, map(self._announced, stages)):
            done.add(stage)
            # The library and its basis change together, and needn't wait for the slower stages.
            if "basis" in done or stage == stages[-1]:
                self._show(analysis, done)

    def _announced(self, stage: str) -> str:
        self.progress = f"Running: {stage}"
        return stage

    def _show(self, analysis: Analysis, ready: Collection[str]) -> None:
        if analysis.key != self.applied.key and "library" in self.ready:
            self.previous = self.applied, self.ready
        self.applied, self.ready = analysis, frozenset(ready)

    def _report(self, label: str, done: int, total: int) -> None:
        self.progress = f"{label} {done / max(total, 1):.0%}"
