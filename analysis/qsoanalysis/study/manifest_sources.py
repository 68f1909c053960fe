"""The spectra that a manifest names: simulated, on disk, or from the archive."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

from qsoanalysis.errors import InputError
from qsoanalysis.parallel import report
from qsoanalysis.simulate.mocks import simulate
from qsoanalysis.spectra.archive import Announce, Archive
from qsoanalysis.spectra.catalogue import Catalogue
from qsoanalysis.spectra.ids import SDSS_ID
from qsoanalysis.spectra.read import Item, Skipped, read_files, read_with
from qsoanalysis.spectra.settings import DownloadSettings
from qsoanalysis.spectra.spectrum import Spectrum
from qsoanalysis.study.manifest import Manifest, Simulation
from qsoanalysis.study.manifest_selection import select


def read_manifest(
    manifest: Manifest,
    download: DownloadSettings,
    announce: Announce,
    *,
    paths: Sequence[Path] = (),
    catalogs: Sequence[Path] = (),
) -> Iterator[Item]:
    """Each spectrum, and each that is missing or unreadable.

    `announce` hears the size and time of a download before it starts. The user's own `paths` are
    searched in place of the archive. Of their `catalogs`, one with the name of a catalogue in the
    manifest stands in for it, and any other comes before the manifest's.
    """
    if manifest.simulate:
        yield from _simulated(manifest.simulate)
    archive = Archive(download, announce)
    selection = select(manifest, archive, catalogs)
    paths = [*map(manifest.path, manifest.paths), *paths]
    if not manifest.selects:
        yield from read_with(paths, selection.catalogues, exclude=selection.files)
    elif paths:
        yield from _only(selection.ids, read_with(paths, selection.catalogues, selection.files))
    else:
        yield from from_archive(archive, selection.ids, selection.catalogues)


def _simulated(survey: Simulation) -> Iterator[Spectrum]:
    for done, mock in enumerate(simulate(survey.count, survey.seed, survey.population), 1):
        report("Simulating spectra", done, survey.count)
        yield mock.spectrum


def _only(ids: Sequence[str], items: Iterable[Item]) -> Iterator[Item]:
    wanted, seen = set(ids), set()
    for item in items:
        if isinstance(item, Skipped):
            yield item
        elif isinstance(item, Spectrum) and item.id in wanted:
            seen.add(item.id)
            yield item
    for id in sorted(wanted - seen):
        yield Skipped(id, "it is in none of the files given.")


def from_archive(
    archive: Archive, ids: Sequence[str], catalogues: Sequence[Catalogue] = ()
) -> Iterator[Item]:
    for id in ids:
        if not re.fullmatch(SDSS_ID, id):
            raise InputError(
                f"{id[:60]!r} is not an SDSS id such as 4216-55477-0310, so it can't be "
                "downloaded; give the folder that holds the spectra as well."
            )
    found, missing = archive.spectra(ids)
    yield from chain(missing, chain.from_iterable(read_files(found, catalogues)))
