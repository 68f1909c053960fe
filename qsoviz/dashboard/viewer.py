"""The one spectrum viewer, which every page shares, and the actions of its header and gestures."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import panel as pn
from bokeh.events import DoubleTap, Pan, PanEnd, PanStart, RangesUpdate, SelectionGeometry, Tap
from bokeh.models import ColumnDataSource, CustomJS

from qsoanalysis.arrays import Interval
from qsoanalysis.lines.absorbers import DOUBLETS, absorber_at
from qsoanalysis.spectra.facts import warning_names
from qsoanalysis.vetting.verdict import System
from qsoviz.assets import static
from qsoviz.dashboard.canvases import Canvases
from qsoviz.dashboard.judging import check_on_screen, try_redshift
from qsoviz.dashboard.models import OVERLAYS
from qsoviz.dashboard.region import Event, Region
from qsoviz.dashboard.scenes import drafted
from qsoviz.dashboard.state import State
from qsoviz.markup import markup
from qsoviz.plots.scene import LAYERS, MASKS, REST_WAVELENGTHS, SMOOTHINGS, STRIPS, Scene
from qsoviz.plots.spectrum import SpectrumFigure
from qsoviz.plots.theme import LINE_FIT, model_colour

SLIDE = "slide"  # the marking with which a drag moves the redshift
MARKINGS = {
    "spectrum": {
        "": "Click: nothing",
        **{f"line:{name}": f"{name} is here" for name in REST_WAVELENGTHS},
        **{f"doublet:{ion}": f"{ion} absorber" for ion in DOUBLETS},
    },
    "cluster": {"": "Click: nothing", "centre:": "Mg II is here"},
}
_SMOOTHINGS = {sigma: f"σ {sigma} km/s" if sigma else "Unsmoothed" for sigma in SMOOTHINGS}
_GESTURES = Tap, DoubleTap, SelectionGeometry, RangesUpdate, PanStart, Pan, PanEnd


class Viewer:
    def __init__(self, state: State, dispatch: Callable[[Event], None]) -> None:
        self.state, self._dispatch, self.header = state, dispatch, Region(dispatch)
        self.plots = pn.pane.Bokeh(sizing_mode="stretch_both", margin=0)
        self._grabbed = math.nan  # the redshift when a drag of it began

    @cached_property
    def _canvases(self) -> Canvases:
        """Made on first use, so that a page without the viewer opens sooner."""
        return Canvases(self._relay_gestures, self.state.theme)

    def _relay_gestures(self, figure: SpectrumFigure) -> None:
        relay = ColumnDataSource()
        relay.on_change("tags", self._relayed)
        models = {"plot": figure.main, "relay": relay}
        send = CustomJS(args=models, code=static("gesture.js"), module=False)
        for plot in (figure.main, figure.strip):
            for gesture in _GESTURES:
                plot.js_on_event(gesture, send)

    @property
    def scene(self) -> Scene:
        return self._canvases.shown.scene

    def refresh(self) -> None:
        self._canvases.show(self.state)
        self._canvases.shown.figure.set_dragging(selects=self.state.marking != SLIDE)
        self.header.html = self._header()
        self._attach()

    def prepare(self, coming: State) -> None:
        """Paint, out of sight, what is likely to be shown next."""
        self._canvases.covered().draw(coming)

    def build(self) -> None:
        """Send the browser both sets of figures, still empty, before they are needed."""
        self._canvases.covered()
        self._attach()

    def _attach(self) -> None:
        if self.plots.object is None:
            self.plots.object = self._canvases.layout

    def _header(self) -> str:
        state, scene = self.state, self.scene
        colours = {name: model_colour(number) for number, name in enumerate(scene.curves)}
        return markup(
            "viewer",
            state=state,
            scene=scene,
            chips=_cluster_chips(state) if scene.composite else _spectrum_chips(state),
            related=_related(state),
            layers=[each for each in LAYERS if each != "sky" or scene.spectrum.sky is not None],
            models=self._canvases.shown.models,
            strips={kind: STRIPS[kind] for kind in scene.strip_kinds},
            smoothings=_SMOOTHINGS,
            markings=MARKINGS[state.kind],
            sliding=state.marking == SLIDE,
            colours=colours | ({"Line fits": LINE_FIT} if scene.fitted_lines else {}),
            masks=[MASKS[kind] for kind in scene.masked],
        )

    @property
    def _window(self) -> Interval | None:
        return self.scene.window_of(self.state.zoom)

    def _relayed(self, attr: str, old: object, new: list[Any]) -> None:
        action, value, kind, subject, _ = new
        if action != "mark" or self.state.marking not in ("", SLIDE):
            self._dispatch(Event(action, value, kind=kind, subject=subject))

    @property
    def actions(self) -> tuple[Callable[[State, Event], None], ...]:
        gestures = self.drag, self.scroll, self.mark, self.grab, self.slide
        return (*gestures, self.save_spectrum, *_LOOK_ACTIONS)

    def drag(self, state: State, event: Event) -> None:
        """Mask the wavelengths that were dragged across, or zoom to them."""
        check_on_screen(state, event)
        if (dragged := self._wavelengths(event)) and state.masking:
            state.edit(masks=(*state.draft.masks, dragged))
        elif dragged:
            state.zoom = dragged

    def scroll(self, state: State, event: Event) -> None:
        """Take up a zoom that the browser has made, and fit the height to it."""
        self._canvases.forget_ranges()
        drawn = tuple(self._canvases.shown.figure.main.tags)
        meant_for_this = (event.kind, event.subject) == (state.kind, state.subject) == drawn
        if meant_for_this and (zoom := self._wavelengths(event)):
            whole = self.scene.spectrum.wavelength
            state.zoom = None if zoom[0] < whole[0] and zoom[1] > whole[-1] else zoom

    def _wavelengths(self, event: Event) -> Interval | None:
        """Return a gesture's range in the spectrum's own Å, unless it is narrower than a pixel."""
        low, high = sorted(max(2.0, float(x) * self.scene.stretch) for x in event.value.split())
        return (round(low, 2), round(high, 2)) if high > low * 1.0002 else None

    def mark(self, state: State, event: Event) -> None:
        """Put an emission line, an absorption doublet or a composite's Mg II at a click."""
        check_on_screen(state, event)
        wavelength, draft = float(event.value) * self.scene.stretch, state.draft
        what, _, name = state.marking.partition(":")
        if what == "line":
            try_redshift(state, wavelength / REST_WAVELENGTHS[name] - 1)
        elif what == "doublet":
            found = absorber_at(drafted(state), name, wavelength)
            state.edit(
                masks=(*draft.masks, *found.masks),
                absorbers=(*draft.absorbers, System(found.ion, found.z)),
            )
        elif what == "centre":
            state.edit(mg_ii_centre=round(wavelength, 2))

    def grab(self, state: State, event: Event) -> None:
        check_on_screen(state, event)
        self._grabbed = state.z if math.isfinite(state.z) else 0.0

    def slide(self, state: State, event: Event) -> None:
        """Stretch 1 + z by the factor through which the pointer has moved since it was pressed."""
        check_on_screen(state, event)
        try_redshift(state, max(0.0, (1 + self._grabbed) * float(event.value) - 1))

    def save_spectrum(self, state: State, event: Event) -> None:
        from qsoviz.dashboard.downloads import save_scene

        if event.value:
            save_scene(self.header, self.scene, self._window, event.value, state.analysis)


def _cluster_chips(state: State) -> list[tuple[str, bool]]:
    """Return a few facts on the cluster, and whether each is a warning."""
    entry = state.analysis.library.entries[state.subject]
    composite = entry.composite
    shift = f"{composite.by} {composite.velocity:+.0f} km/s" if composite.anchored else "unanchored"
    return [
        (f"{len(entry.candidate.stacked)} members", False),
        (shift, not composite.anchored),
        (entry.status, entry.status != "in library"),
        *[("stale verdict", True)] * entry.candidate.stale,
    ]


def _spectrum_chips(state: State) -> list[tuple[str, bool]]:
    """Return a few facts on the spectrum, and whether each is a warning."""
    analysis, name = state.analysis, state.subject
    facts = analysis.store[name].facts
    fitted = " (fitted)" if facts.z_source == "fit" and state.draft.z is None else ""
    redshift = f"z = {state.z:.5f}{fitted}" if math.isfinite(state.z) else "no redshift"
    chips = [(redshift, state.draft.z is not None)]
    if facts.zwarning > 0:
        chips += [(each, True) for each in warning_names(facts.zwarning)]
    if "samples" in state.ready:
        row = analysis.sample.loc[name]
        chips.append((f"S/N {row['sn']:.1f}", False))
        if not state.blind:
            role = analysis.clustering.roles["role"].get(name) if "clusters" in state.ready else ""
            sample = row["sample"] and f"{row['sample'].replace('bal', 'BAL')} sample"
            chips.append((role or sample or row["reason"], False))
    return [*chips, *[("dust unknown", True)] * (math.isnan(facts.ebv) and not facts.dereddened)]


def _related(state: State) -> dict[str, str]:
    """Return other epochs of the object and the clusters that it is in, as a menu's options."""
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


def zoom_out(state: State, event: Event) -> None:
    state.zoom = None


def frame(state: State, event: Event) -> None:
    state.look = replace(state.look, rest_frame=not state.look.rest_frame)


def smoothing(state: State, event: Event) -> None:
    if int(event.value) in SMOOTHINGS:
        state.look = replace(state.look, smoothing=int(event.value))


def smooth_by(state: State, event: Event) -> None:
    place = SMOOTHINGS.index(state.look.smoothing) + int(event.value)
    state.look = replace(state.look, smoothing=SMOOTHINGS[min(max(place, 0), len(SMOOTHINGS) - 1)])


def layer(state: State, event: Event) -> None:
    state.look = replace(state.look, layers=state.look.layers ^ {event.value}.intersection(LAYERS))


def strip(state: State, event: Event) -> None:
    if event.value in STRIPS:
        state.look = replace(state.look, strip=event.value)


def overlay(state: State, event: Event) -> None:
    if event.value in OVERLAYS:
        state.overlay = event.value


def masking(state: State, event: Event) -> None:
    state.masking = not state.masking
    state.marking = "" if state.marking == SLIDE else state.marking


def marking(state: State, event: Event) -> None:
    state.marking = event.value if event.value in MARKINGS[state.kind] else ""


def sliding(state: State, event: Event) -> None:
    if state.kind == "spectrum":
        state.marking, state.masking = "" if state.marking == SLIDE else SLIDE, False


def cutout(state: State, event: Event) -> None:
    state.cutout = "" if state.cutout == state.subject else state.subject


_LOOK_ACTIONS = (
    *(zoom_out, frame, smoothing, smooth_by, layer, strip, overlay),
    *(masking, marking, sliding, cutout),
)
