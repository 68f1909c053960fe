"""Fetch files over HTTP so that only whole, sound files ever get their final name."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path

import requests
import tenacity

from qsoanalysis import __version__
from qsoanalysis.errors import InputError
from qsoanalysis.spectra.limits import MEGABYTE
from qsoanalysis.spectra.settings import DownloadSettings

CHUNK = 1 << 16
LONGEST_PAUSE = 60.0  # seconds
WORTH_ANOTHER_TRY = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS, *range(500, 600))


class DownloadError(Exception):
    """Why a file didn't arrive, as a clause."""


class AbsentError(DownloadError):
    """The server has no such file."""


class PassingError(DownloadError):
    """A failure that another try may cure, after `pause` seconds if the server asks for that."""

    def __init__(self, cause: str, pause: float = 0) -> None:
        super().__init__(cause)
        self.pause = pause


@dataclass(frozen=True)
class Wanted:
    url: str
    target: Path
    limit: int  # bytes
    check: Callable[[Path], None]  # raises InputError for a damaged file
    progress: Callable[[int, int], None] = lambda done, total: None  # bytes; total 0 if unknown


class Downloader:
    """May be used from several threads, each of which keeps one connection open."""

    def __init__(self, settings: DownloadSettings) -> None:
        self.settings = settings
        self.answered = False  # whether any server has replied yet
        self._stopped = threading.Event()
        self._sessions: dict[int, requests.Session] = {}

    def close(self) -> None:
        """Give up waiting and trying, in every thread."""
        self._stopped.set()
        for session in list(self._sessions.values()):
            session.close()

    def fetch(self, wanted: Wanted) -> Path:
        """Download a file, carrying on from whatever an earlier try has left."""
        part = wanted.target.with_name(f".{wanted.target.name}.part")
        while True:
            before = _size(part)
            try:
                self._retrying()(self._try, wanted, part)
                return part.replace(wanted.target)
            except PassingError:
                # A large file on a poor line is worth more tries as long as it keeps growing.
                if _size(part) < before + MEGABYTE or self._stopped.is_set():
                    raise

    def _retrying(self) -> tenacity.Retrying:
        doubling = tenacity.wait_exponential(self.settings.pause, max=LONGEST_PAUSE)
        return tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(PassingError),
            stop=tenacity.stop_after_attempt(self.settings.retries + 1)
            | tenacity.stop_when_event_set(self._stopped),
            wait=lambda state: max(doubling(state), _asked_pause(state)),
            sleep=tenacity.sleep_using_event(self._stopped),
            reraise=True,
        )

    def _try(self, wanted: Wanted, part: Path) -> None:
        try:
            with self._get(wanted.url, _size(part)) as response:
                self.answered = True
                if response.status_code != HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                    _check_status(response)
                    _save(response, wanted, part)
        except requests.RequestException as error:
            raise PassingError(f"the connection failed ({type(error).__name__})") from error
        try:
            wanted.check(part)
        except InputError as error:
            part.unlink(missing_ok=True)
            cause = str(error).removeprefix(f"{part.name}: ").rstrip(".")
            raise PassingError(f"what the server sent is unusable, since {cause}") from error

    def _get(self, url: str, offset: int) -> requests.Response:
        if (thread := threading.get_ident()) not in self._sessions:
            self._sessions[thread] = requests.Session()
        headers = {"User-Agent": f"QSOViz/{__version__}", "Accept-Encoding": "identity"}
        if offset:
            headers["Range"] = f"bytes={offset}-"
        session = self._sessions[thread]
        return session.get(url, headers=headers, stream=True, timeout=self.settings.timeout)


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _asked_pause(state: tenacity.RetryCallState) -> float:
    return getattr(state.outcome and state.outcome.exception(), "pause", 0)


def _check_status(response: requests.Response) -> None:
    cause = f"the server answered {response.status_code}"
    if response.status_code in (HTTPStatus.NOT_FOUND, HTTPStatus.GONE):
        raise AbsentError(cause)
    if response.status_code in WORTH_ANOTHER_TRY:
        asked = response.headers.get("Retry-After", "")
        raise PassingError(cause, min(float(asked), LONGEST_PAUSE) if asked.isdecimal() else 0)
    if response.status_code not in (HTTPStatus.OK, HTTPStatus.PARTIAL_CONTENT):
        raise DownloadError(cause)


def _save(response: requests.Response, wanted: Wanted, part: Path) -> None:
    resumed = response.status_code == HTTPStatus.PARTIAL_CONTENT  # else the server starts afresh
    done = _size(part) if resumed else 0
    length = response.headers.get("Content-Length", "")
    total = done + int(length) if length.isdecimal() else 0
    part.parent.mkdir(parents=True, exist_ok=True)
    with part.open("ab" if resumed else "wb") as file:
        for chunk in response.iter_content(CHUNK):
            done += len(chunk)
            if max(done, total) > wanted.limit:
                file.truncate(0)
                raise DownloadError(f"it is over the limit of {wanted.limit // MEGABYTE:,} MB")
            wanted.progress(done, total)
            file.write(chunk)
