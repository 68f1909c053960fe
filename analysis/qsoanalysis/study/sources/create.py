"""Make a study from files and folders or from a manifest."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from qsoanalysis.errors import InputError
from qsoanalysis.spectra.read import Item, read_sources
from qsoanalysis.study.settings import LATER_SETTINGS, Settings, flattened
from qsoanalysis.study.sources.home import absolute
from qsoanalysis.study.sources.manifests.manifest import Manifest, load_manifest
from qsoanalysis.study.sources.manifests.reading import read_manifest
from qsoanalysis.study.sources.redshifts import with_fitted_redshifts
from qsoanalysis.study.sources.stamps import source_of
from qsoanalysis.study.storage.config import Config
from qsoanalysis.study.storage.frozen import copy_covers
from qsoanalysis.study.study import Study


@dataclass(frozen=True)
class Sources:
    paths: Sequence[Path] = ()
    catalogs: Sequence[Path] = ()
    manifest: str = ""
    announce: Callable[[str], None] = lambda message: None  # hears of a download before it starts

    def load(self) -> Manifest | None:
        if not (self.paths or self.manifest):
            raise InputError("Give files or folders of spectra, or --manifest.")
        return load_manifest(self.manifest) if self.manifest else None

    def items(self, manifest: Manifest | None, settings: Settings) -> Iterable[Item]:
        if manifest:
            found = read_manifest(
                manifest, settings.download, self.announce, paths=self.paths, catalogs=self.catalogs
            )
        else:
            found = read_sources(self.paths, self.catalogs)
        return found if manifest and manifest.inputs else with_fitted_redshifts(found)


def create_study(folder: Path, sources: Sources, changes: Mapping[str, Any]) -> Study:
    manifest = sources.load()
    source = source_of(sources.paths, sources.catalogs, sources.manifest)
    config = Config(paths=source.paths, catalogs=absolute(sources.catalogs), sources=(source,))
    if manifest:
        # A release from before a setting existed was made as if it had its former value.
        former = LATER_SETTINGS if manifest.inputs else {}
        changes = {**former, **dict(flattened(manifest.settings)), **changes}
        config = replace(
            config,
            manifest=source.manifest,
            reference=manifest.reference,
            published=manifest.published,
        )
    items = sources.items(manifest, Settings().changed(changes))
    study = Study.create(folder, items, settings=changes, config=config)
    if manifest and manifest.inputs:
        copy_covers(manifest.folder, study.folder)
    if manifest and manifest.verdicts:
        from qsoanalysis.study.sources.verdicts import merge_log  # slow to import

        merge_log(study, manifest.path(manifest.verdicts))
    return study
