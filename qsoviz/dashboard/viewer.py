"""The one spectrum viewer, which stays on screen on every page."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import panel as pn
from bokeh.events import DoubleTap, SelectionGeometry, Tap
from bokeh.models import ColumnDataSource, CustomJS

from qsoanalysis.lines.absorbers import DOUBLETS, absorber_at
from qsoanalysis.lines.lists import EMISSION
from qsoanalysis.vetting.verdict import System
from qsoviz.assets import static
from qsoviz.dashboard.judging import check_on_screen, try_redshift
from qsoviz.dashboard.region import Event, Region
from qsoviz.dashboard.scenes import OVERLAYS, drafted, scene_of
from qsoviz.dashboard.state import State
from qsoviz.markup import markup
from qsoviz.plots.scene import MASKS, SMOOTHINGS
from qsoviz.plots.spectrum import MODEL_COLOURS, SpectrumFigure, scene_data, standalone
from qsoviz.plots.theme import THEMES

_EMISSION = {line.name: line.wavelength for line in EMISSION if line.major}
_MARKINGS = {
    "spectrum": {
        "": "Click: nothing",
        **{f"line:{name}": f"{name} is here" for name in _EMISSION},
        **{f"doublet:{ion}": f"{ion} absorber" for ion in DOUBLETS},
    },
    "cluster": {"": "Click: nothing", "centre:": "Mg II is here"},
}
_SMOOTHINGS = {sigma: f"σ {sigma} km/s" if sigma else "Unsmoothed" for sigma in SMOOTHINGS}


class Viewer:
    def __init__(self, state: State, dispatch: Callable[[Event], None]) -> None:
        self.state, self._dispatch, self.figure = state, dispatch, SpectrumFigure()
        self.header = Region(dispatch, height=80)
        self.plots = pn.pane.Bokeh(self.figure.layout, sizing_mode="stretch_both", margin=0)
        self._drawn: object = None
        self._framed: tuple[object, int] = None, 0  # what the x range suits, and the smoothing

        relay = ColumnDataSource()
        relay.on_change("tags", self._relayed)
        send = CustomJS(args={"plot": self.figure.main, "relay": relay}, code=static("gesture.js"))
        for plot in (self.figure.main, self.figure.strip):
            plot.js_on_event(SelectionGeometry, send)
            plot.js_on_event(Tap, send)
            plot.on_event(DoubleTap, lambda _: dispatch(Event("zoom_out")))
        watched = ["kind", "subject", "drafts", "look", "overlay", "masking", "marking", "cutout"]
        state.param.watch(
            self.refresh, [*watched, "analysis", "ready", "live", "options", "inspector"]
        )
        state.param.watch(lambda _: self.figure.set_theme(THEMES[state.theme]), "theme")
        self.figure.set_theme(THEMES[state.theme])
        self.refresh()

    def refresh(self, *_: Any) -> None:
        state, draft = self.state, self.state.draft
        subject = state.kind, state.subject
        marks = draft.z, draft.masks, draft.absorbers, draft.mg_ii_centre, "bal" in draft.tags
        inputs = (
            subject,
            marks,
            state.consensus.masks,
            state.look,
            state.overlay,
            state.blind,
            state.analysis,
            state.ready,
        )
        if inputs != self._drawn:
            self._drawn, self.scene = inputs, scene_of(state)
            self.figure.show(self.scene)
            self.figure.main.tags = list(subject)
            framed = (subject, self.scene.stretch), state.look.smoothing
            if framed != self._framed:
                self.figure.frame(
                    self.scene, self._visible() if framed[0] == self._framed[0] else None
                )
            self._framed = framed
        self.header.html = markup(
            "viewer",
            state=state,
            scene=self.scene,
            chips=_chips(state),
            related=_related(state),
            overlays=OVERLAYS,
            smoothings=_SMOOTHINGS,
            markings=_MARKINGS[state.kind],
            curves=zip(self.scene.curves, MODEL_COLOURS, strict=False),
            masks=[MASKS[kind] for kind in self.scene.masks],
        )

    def _relayed(self, attr: str, old: object, new: list[Any]) -> None:
        action, value, kind, subject, _ = new
        if action == "drag" or self.state.marking:
            self._dispatch(Event(action, value, kind=kind, subject=subject))

    def _visible(self) -> tuple[float, float]:
        return self.figure.main.x_range.start, self.figure.main.x_range.end

    @property
    def actions(self) -> tuple[Callable[[State, Event], None], ...]:
        return (self.drag, self.mark, self.zoom_out, self.save_spectrum, *_LOOK_ACTIONS)

    def drag(self, state: State, event: Event) -> None:
        check_on_screen(state, event)
        low, high = sorted(map(float, event.value.split()))
        if not high > low * 1.0002:
            return
        if state.masking:
            mask = round(max(low, 2) * self.scene.stretch, 2), round(high * self.scene.stretch, 2)
            state.edit(masks=(*state.draft.masks, mask))
        else:
            self.figure.frame(self.scene, (low, high))

    def mark(self, state: State, event: Event) -> None:
        check_on_screen(state, event)
        wavelength, draft = float(event.value) * self.scene.stretch, state.draft
        what, _, name = state.marking.partition(":")
        if what == "line":
            try_redshift(state, wavelength / _EMISSION[name] - 1)
        elif what == "doublet":
            found = absorber_at(drafted(state), name, wavelength)
            state.edit(
                masks=(*draft.masks, *found.masks),
                absorbers=(*draft.absorbers, System(found.ion, found.z)),
            )
        else:
            state.edit(mg_ii_centre=round(wavelength, 2))

    def zoom_out(self, state: State, event: Event) -> None:
        self.figure.frame(self.scene)

    def save_spectrum(self, state: State, event: Event) -> None:
        name = f"{state.subject}{'-composite' if self.scene.composite else ''}.{event.value}"
        if event.value == "csv":
            self.header.download_table(name, scene_data(self.scene))
        elif event.value:
            self.header.save_figure(name, standalone(self.scene, self._visible()))


def _chips(state: State) -> list[tuple[str, bool]]:
    """A few facts on the subject, and whether each is a warning."""
    analysis, name = state.analysis, state.subject
    if state.kind == "cluster":
        entry = analysis.library.entries[name]
        composite, stale = entry.composite, entry.candidate.stale
        shift = f"Mg II {composite.velocity:+.0f} km/s" if composite.anchored else "unanchored"
        chips = [
            (f"{len(entry.candidate.stacked)} members", False),
            (shift, not composite.anchored),
        ]
        return [
            *chips,
            (entry.status, entry.status != "in library"),
            *[("stale verdict", True)] * stale,
        ]
    facts = analysis.store[name].facts
    fitted = " (fitted)" if facts.z_source == "fit" and state.draft.z is None else ""
    chips = [
        (
            f"z = {state.z:.5f}{fitted}" if math.isfinite(state.z) else "no redshift",
            state.draft.z is not None,
        )
    ]
    if facts.zwarning > 0:
        chips.append((f"ZWARNING {facts.zwarning}", True))
    if "samples" in state.ready:
        row = analysis.sample.loc[name]
        chips.append((f"S/N {row['sn']:.1f}", False))
        if not state.blind:
            role = (
                analysis.clustering.roles["role"].get(name) if "clusters" in state.ready else None
            )
            chips.append(
                (
                    role
                    or (
                        f"{row['sample'].replace('bal', 'BAL')} sample"
                        if row["sample"]
                        else row["reason"]
                    ),
                    False,
                )
            )
    return [*chips, *[("dust unknown", True)] * (math.isnan(facts.ebv) and not facts.dereddened)]


def _related(state: State) -> dict[str, str]:
    """Other epochs of the object and the clusters that it is in, as the options of a menu."""
    analysis, name = state.analysis, state.subject
    if state.kind == "cluster":
        return {"": "Go to…", f"spectrum:{name}": "Its archetype"}
    epochs = [each for each in analysis.store.epochs_of(name) if each != name]
    clusters = analysis.clustering.clusters_of(name) if "library" in state.ready else []
    counts = [
        f"{len(each)} {word}{'s' * (len(each) > 1)}"
        for each, word in ((epochs, "repeat"), (clusters, "cluster"))
        if each
    ]
    options = {f"spectrum:{each}": f"Repeat {each}" for each in epochs}
    options |= {f"cluster:{each}": f"Cluster {each}" for each in clusters}
    return {"": ", ".join(counts), **options} if options else {}


def frame(state: State, event: Event) -> None:
    state.look = replace(state.look, rest_frame=not state.look.rest_frame)


def smoothing(state: State, event: Event) -> None:
    if int(event.value) in SMOOTHINGS:
        state.look = replace(state.look, smoothing=int(event.value))


def smooth_by(state: State, event: Event) -> None:
    place = SMOOTHINGS.index(state.look.smoothing) + int(event.value)
    state.look = replace(state.look, smoothing=SMOOTHINGS[min(max(place, 0), len(SMOOTHINGS) - 1)])


def layer(state: State, event: Event) -> None:
    state.look = replace(state.look, layers=state.look.layers ^ {event.value})


def strip(state: State, event: Event) -> None:
    state.look = replace(state.look, strip=event.value)


def overlay(state: State, event: Event) -> None:
    state.overlay = event.value


def masking(state: State, event: Event) -> None:
    state.masking = not state.masking


def marking(state: State, event: Event) -> None:
    state.marking = event.value if event.value in _MARKINGS[state.kind] else ""


def cutout(state: State, event: Event) -> None:
    state.cutout = "" if state.cutout == state.subject else state.subject


_LOOK_ACTIONS = frame, smoothing, smooth_by, layer, strip, overlay, masking, marking, cutout
