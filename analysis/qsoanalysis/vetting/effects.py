"""What the standing verdicts do to spectra and to sample selection."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from statistics import fmean

import pandas as pd

from qsoanalysis.arrays import Interval
from qsoanalysis.spectra.spectrum import Mask, Spectrum
from qsoanalysis.vetting.consensus import Consensus, far_apart
from qsoanalysis.vetting.tags import ACCEPT, REJECT

CONFLICT = "conflicting verdicts"


@dataclass(frozen=True)
class Edit:
    """How verdicts change one spectrum. The default changes nothing."""

    excluded: str = ""  # the reason that it leaves every sample and analysis
    z: float | None = None
    masks: tuple[Interval, ...] = ()
    bal: bool | None = None
    vouched: bool = False  # as an outlier, it may join the library

    @property
    def disputed(self) -> bool:
        return self.excluded == CONFLICT

    @property
    def changes_pixels(self) -> bool:
        return self.z is not None or bool(self.masks)

    def apply(self, spectrum: Spectrum) -> Spectrum:
        if self.z is not None:
            # A person gave a quasar's redshift, and the Mg II redshift went with the wrong one.
            spectrum = spectrum.with_facts(**_corrected(self.z))
        return spectrum.flagged(Mask.INSPECTOR, self.masks) if self.masks else spectrum


def _corrected(z: float) -> dict[str, object]:
    unknown = float("nan")
    return {
        "z": z,
        "z_source": "verdict",
        "zwarning": 0,
        "spectral_class": "QSO",
        "z_mg_ii": unknown,
        "absolute_mag_i": unknown,
    }


@dataclass(frozen=True)
class ClusterEdit:
    decision: str = ""  # ACCEPT, REJECT, CONFLICT or empty
    dropped: tuple[str, ...] = ()
    masks: tuple[Interval, ...] = ()
    mg_ii_centre: float | None = None
    judged_members: tuple[tuple[str, ...], ...] = ()  # one set for each verdict


@dataclass(frozen=True)
class Effects:
    """All of the verdicts that the analysis depends on: no names, times or comments."""

    spectra: dict[str, Edit] = field(default_factory=dict)
    clusters: dict[str, ClusterEdit] = field(default_factory=dict)

    def edit(self, name: str) -> Edit:
        return self.spectra.get(name, _UNCHANGED)


_UNCHANGED = Edit()


def effects_of(
    spectra: Mapping[str, Consensus], clusters: Mapping[str, Consensus], objects: pd.Series
) -> Effects:
    """`objects` gives the object of every id in the study."""
    judged = defaultdict(list)
    for name, object_name in objects[list(spectra)].items():
        judged[object_name].append(spectra[name])
    edits = {}
    for name, object_name in objects[objects.isin(list(judged))].items():
        edit = _object_edit(judged[object_name])
        edits[name] = _with_own(edit, spectra[name]) if name in spectra else edit
    return Effects(
        {name: edit for name, edit in edits.items() if edit != _UNCHANGED},
        {name: _cluster_edit(consensus) for name, consensus in clusters.items()},
    )


def _object_edit(epochs: Iterable[Consensus]) -> Edit:
    """What verdicts on any epoch do to every epoch."""
    epochs = list(epochs)
    tags = {tag for epoch in epochs for tag in epoch.tags}
    redshifts = [epoch.z for epoch in epochs if epoch.z is not None]
    if any(epoch.conflict for epoch in epochs) or far_apart(redshifts):
        return Edit(excluded=CONFLICT)
    if "misclassified" in tags:
        return Edit(excluded="tagged misclassified")
    if "wrong_redshift" in tags and not redshifts:
        return Edit(excluded="tagged with a wrong redshift")
    return Edit(z=fmean(redshifts) if redshifts else None)


def _with_own(edit: Edit, own: Consensus) -> Edit:
    faulty = "tagged with a calibration fault" if "calibration" in own.tags else ""
    bal = True if "bal" in own.tags else False if "ordinary" in own.tags else None
    return replace(
        edit, excluded=edit.excluded or faulty, masks=own.masks, bal=bal, vouched=own.vouches
    )


def _cluster_edit(consensus: Consensus) -> ClusterEdit:
    decision = next((tag for tag in (REJECT, ACCEPT) if tag in consensus.tags), "")
    return ClusterEdit(
        CONFLICT if consensus.conflict else decision,
        consensus.dropped,
        consensus.masks,
        consensus.mg_ii_centre,
        tuple(sorted({verdict.members for verdict in consensus.verdicts})),
    )


def edit_table(table: pd.DataFrame, effects: Effects) -> pd.DataFrame:
    """Apply exclusions, corrected redshifts and BAL verdicts to the table that selection reads."""
    table, edits = table.copy(), effects.spectra
    if left := {name: edit.excluded for name, edit in edits.items() if edit.excluded}:
        table.loc[list(left), "excluded"] = list(left.values())
    if moved := {name: _corrected(edit.z) for name, edit in edits.items() if edit.z is not None}:
        for column, values in pd.DataFrame.from_dict(moved, orient="index").items():
            table.loc[values.index, column] = values
    if judged := {name: edit.bal for name, edit in edits.items() if edit.bal is not None}:
        table.loc[list(judged), "bal"] = ["yes" if bal else "no" for bal in judged.values()]
        table.loc[list(judged), "bal_source"] = "verdict"
    return table
