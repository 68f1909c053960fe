"""The left of the screen: the current section's blocks, and the selection that links its charts."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import panel as pn

from qsoanalysis.vetting.verdict import Kind
from qsoviz.dashboard.pages import page_named
from qsoviz.dashboard.pages.common import blocks_of, spectra_table
from qsoviz.dashboard.region import Event, Region, stretching
from qsoviz.dashboard.state import State
from qsoviz.dashboard.view import Worklist
from qsoviz.markup import Listing, markup, runs_of_blocks
from qsoviz.plots.blocks import Block, Gallery, Table
from qsoviz.plots.chart import Chart
from qsoviz.plots.theme import THEMES

if TYPE_CHECKING:
    from qsoviz.plots.render import Drawn


@dataclass(frozen=True)
class Marks:
    """What the tables and galleries show of the state."""

    state: State

    def on_screen(self, kind: Kind, name: str) -> bool:
        return (kind, name) == (self.state.kind, self.state.subject)

    def tags(self, kind: Kind, name: str) -> list[str]:
        return sorted(
            {tag for each in self.state.visible_verdicts(kind, name) for tag in each.verdict.tags}
        )

    def picked(self, name: str) -> bool:
        return name in self.state.picked

    def dropped(self, cluster: str, name: str) -> bool:
        return name in self.state.draft_of("cluster", cluster).dropped


@dataclass
class _Shown:
    chart: Chart
    drawn: "Drawn"
    pane: Any


class PagePane:
    def __init__(self, state: State, dispatch: Callable[[Event], None]) -> None:
        self.state, self._dispatch = state, dispatch
        self.heading = Region(dispatch)
        self.body = stretching(pn.Column, overflow="hidden auto", padding="0 0 16px")
        self._regions: list[Region] = []  # kept from page to page, as they are slow to make
        self._inputs: tuple[object, ...] = ()
        self._blocks: list[Block] = []
        self._charts: dict[int, _Shown] = {}
        self._listings: dict[str, Listing] = {}  # by title
        self._followed = ""
        watched = [
            "page",
            "section",
            "options",
            "theme",
            "kind",
            "subject",
            "cluster",
            "worklist",
            "selection",
        ]
        state.param.watch(
            self.refresh,
            [*watched, "picked", "drafts", "inspector", "analysis", "ready", "live", "jobs_done"],
        )
        self.refresh()

    def refresh(self, *_: Any) -> None:
        state, section = self.state, self.state.current_section
        sources = {
            "spectrum": state.subject,
            "cluster": state.cluster,
            "live": state.live,
            "worklist": (state.worklist, state.inspector),
        }
        followed = [sources[name] for name in section.follows]
        inputs = (
            state.page,
            section,
            state.options,
            state.theme,
            state.analysis,
            state.ready,
            state.jobs_done,
            followed,
        )
        if inputs != self._inputs:
            if not self._inputs or inputs[:2] != self._inputs[:2] or inputs[3] != self._inputs[3]:
                self._charts, self._listings, self._followed = {}, {}, ""
            self._inputs, self._blocks = inputs, blocks_of(section, state.view)
            self._charts = {
                place: self._shown(place, block)
                for place, block in enumerate(self._blocks)
                if isinstance(block, Chart)
            }
            page = page_named(state.page)
            self.heading.html = markup(
                "heading",
                title=state.page.title(),
                page=page,
                sections=page.sections,
                section=section,
            )
        self._lay_out()

    def _all_blocks(self) -> list[Block]:
        """The selection is listed last, so that no chart moves under the pointer."""
        selection = self.state.selection
        if not selection or self.state.worklist.kind != "spectrum":
            return self._blocks
        return [*self._blocks, spectra_table(self.state.view, "Selected spectra", selection)]

    def _lay_out(self) -> None:
        blocks, objects = self._all_blocks(), []
        placed = [(place, block, self._listing(block)) for place, block in enumerate(blocks)]
        self._followed = self.state.subject
        for number, run in enumerate(runs_of_blocks(placed)):
            if number == len(self._regions):
                self._regions.append(Region(self._dispatch))
            self._regions[number].html = markup("blocks", blocks=run, marks=Marks(self.state))
            objects.append(self._regions[number])
            if run[-1][0] in self._charts:
                objects.append(self._charts[run[-1][0]].pane)
        if objects != list(self.body):
            self.body.objects = objects

    def _listing(self, block: Block) -> Listing | None:
        if not isinstance(block, Table | Gallery):
            return None
        listing = replace(self._listings.get(block.title, Listing(block)), block=block)
        subject = self.state.subject
        if (
            isinstance(block, Gallery)
            and block.pickable
            and subject != self._followed
            and subject in block.ids
        ):
            listing = replace(listing, wanted_page=block.ids.index(subject) // block.rows)
        self._listings[block.title] = listing
        return listing

    def _shown(self, place: int, chart: Chart) -> _Shown:
        """A figure for the chart: the one on screen if it can serve, since a new one is slow."""
        from qsoviz.plots.render import render

        old = self._charts.get(place)
        if old and old.chart.same_as(chart, but_for_lines=chart.live):
            old.drawn.move_lines(chart)
            return replace(old, chart=chart)
        new = render(chart, THEMES[self.state.theme])
        for layer, source in new.sources:
            if layer.ids:
                source.selected.on_change("indices", partial(self._selected, place))
        return _Shown(
            chart,
            new,
            pn.pane.Bokeh(
                new.figure, sizing_mode="stretch_width", height=chart.height, margin=(0, 6)
            ),
        )

    def _selected(self, place: int, attr: str, old: object, new: object) -> None:
        if not self._mirroring:
            self._dispatch(Event("select", place=str(place)))

    _mirroring = False

    @property
    def actions(self) -> tuple[Callable[[State, Event], None], ...]:
        return self.select, self.open, self.sort, self.turn, self.save_block, self.pick_page

    def select(self, state: State, event: Event) -> None:
        """List what is selected in one chart, and select the same in the others."""
        shown = self._charts[int(event.place)]
        chosen = (
            layer.ids[row]
            for layer, source in shown.drawn.sources
            if layer.ids
            for row in source.selected.indices
        )
        ids, kind = sorted({name for each in chosen for name in each}), shown.chart.kind
        self._mirroring = True
        try:
            for other in self._charts.values():
                if other is not shown and other.chart.kind == kind:
                    other.drawn.select(set(ids))
        finally:
            self._mirroring = False
        state.selection = tuple(ids) if len(ids) > 1 else ()
        if ids:
            state.worklist = Worklist("", "Selection", ids, kind)
            state.open(kind, ids[0])

    def open(self, state: State, event: Event) -> None:
        """Open a row or a thumbnail. "Next" then walks down its table."""
        listing = self._listing_at(event)
        if listing and not (isinstance(listing.block, Gallery) and listing.block.pickable):
            state.worklist = Worklist(
                "", listing.block.title, list(dict.fromkeys(listing.ids)), listing.block.kind
            )
        state.open(event.kind, event.subject)

    def sort(self, state: State, event: Event) -> None:
        self._relist(event, sort=event.value, wanted_page=0)

    def turn(self, state: State, event: Event) -> None:
        self._relist(event, wanted_page=int(event.value))

    def pick_page(self, state: State, event: Event) -> None:
        """Tick every thumbnail in view, or none if any are ticked."""
        galleries = [each for each in self._listings.values() if isinstance(each.block, Gallery)]
        state.picked = frozenset(
            () if state.picked else (name for each in galleries for name in each.ids[each.shown])
        )

    def save_block(self, state: State, event: Event) -> None:
        from qsoviz.plots.render import standalone

        block = self._all_blocks()[int(event.place)]
        assert isinstance(block, Chart | Table)
        name, simulated = (
            f"{re.sub(r'[^A-Za-z0-9]+', '-', block.title).strip('-').lower()}.{event.value}",
            state.analysis.contents.simulated,
        )
        if isinstance(block, Chart) and event.value != "csv":
            self.heading.save_figure(name, standalone(block, simulated=simulated))
        else:
            table = block.data() if isinstance(block, Chart) else block.frame
            table = table.assign(simulated=simulated, fingerprint=state.analysis.fingerprint)
            self.heading.download_table(name, table)

    def _listing_at(self, event: Event) -> Listing | None:
        blocks, place = self._all_blocks(), int(event.place or -1)
        return (
            self._listings.get(getattr(blocks[place], "title", ""))
            if 0 <= place < len(blocks)
            else None
        )

    def _relist(self, event: Event, **changes: Any) -> None:
        if listing := self._listing_at(event):
            self._listings[listing.block.title] = replace(listing, **changes)
            self._lay_out()
