"""One browser tab's dashboard: the top bar, the page, the viewer, and the actions between them."""

import logging
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from urllib.parse import urlencode

import panel as pn

from qsoanalysis.errors import InputError, sentence
from qsoviz.dashboard import address, judging, navigation, queue_saving, saving
from qsoviz.dashboard.bar import Bar
from qsoviz.dashboard.logins import Login
from qsoviz.dashboard.page_pane import PagePane
from qsoviz.dashboard.pages import page_named
from qsoviz.dashboard.region import Event, remembered, stretching
from qsoviz.dashboard.scenes import prepare, scene_of
from qsoviz.dashboard.state import State
from qsoviz.dashboard.verdict_form import VerdictForm
from qsoviz.dashboard.viewer import Viewer
from qsoviz.dashboard.workspace import Workspace

POLL = 500  # ms between looks at what others have done
BUILD_AFTER = 700  # ms after the first page, which is by then being read
_BEHIND_A_DIALOG = frozenset({"dialog", "dismiss", "visit", "comment"})
_SAVING = frozenset(each.__name__ for each in saving.ACTIONS)
_WRITING = frozenset(each.__name__ for each in judging.ACTIONS)


def warmed(workspace: Workspace) -> Workspace:
    """The workspace, with its results and compiled code loaded by a first look at a spectrum."""
    state = State(workspace)
    address.visit(state, "")
    scene_of(state).y_range()
    return workspace


def new_shell(workspace: Workspace) -> "Shell":
    """The page for the session that is being served, as its address and cookies ask."""
    workspace.refresh()
    cookies, user = pn.state.cookies or {}, pn.state.user
    state = State(
        workspace,
        inspector=user or remembered(cookies, "inspector"),
        login=Login.of(user) if user else None,
        theme="dark" if remembered(cookies, "theme") == "dark" else "light",
    )
    address.visit(state, urlencode(pn.state.session_args, doseq=True))
    shell = Shell(state)
    pn.state.add_periodic_callback(partial(shell.dispatch, Event("poll")), POLL)
    if state.wide:
        pn.state.curdoc.add_timeout_callback(shell.build_viewer, BUILD_AFTER)
    return shell


class Shell:
    """After each action every part draws itself from the state, and redoes only what differs."""

    def __init__(self, state: State) -> None:
        self.state, self.bar = state, Bar(state, self.dispatch)
        self._page, self._viewer = PagePane(state, self.dispatch), Viewer(state, self.dispatch)
        self._form = VerdictForm(state, self.dispatch)
        actions = (
            *(*navigation.ACTIONS, *judging.ACTIONS, *saving.ACTIONS, *queue_saving.ACTIONS),
            *(*self._page.actions, *self._viewer.actions, self.download),
        )
        self._actions: dict[str, Callable[[State, Event], None]] = {
            each.__name__: each for each in actions
        }
        self._left = stretching(pn.Column, self._page.heading, self._page.body)
        parts = self._viewer.header, self._viewer.plots, self._form.region
        self._right = stretching(pn.Column, *parts, background="var(--paper)", overflow="hidden")
        self.parts = [self.bar.region, stretching(pn.Row, self._left, self._right)]
        self._drawn: object = None  # how far the workspace had come
        self._first_subject = state.subject
        self._draw(Event("open"))

    def dispatch(self, event: Event) -> None:
        """Carry out an action. The browser gets all its effects at once, or else a sentence."""
        if event.action == "painted":
            self._prepare(event)
            return
        with pn.io.hold():
            if event.action != "poll":
                self._reporting_failure(partial(self._act, event))
            else:
                self._reporting_failure(self.state.workspace.refresh)
            if event.action != "poll" or self._drawn != self._outside():
                self._draw(event)

    def build_viewer(self) -> None:
        if self.state.workspace.screening:
            pn.state.curdoc.add_timeout_callback(self.build_viewer, BUILD_AFTER)
            return
        with pn.io.hold():
            self._viewer.build()

    def _act(self, event: Event) -> None:
        state = self.state
        state.heard = event.number or state.heard
        if state.login and state.login.ended:
            return
        if state.dialog and event.action not in _BEHIND_A_DIALOG:
            return
        if event.action not in ("comment", "theme"):
            state.notice = ""
        try:
            self._actions[event.action](state, event)
        except judging.TooLate:
            state.ignored += 1
            # Tags that came before an ignored save went with it. Others may be half of a verdict.
            if event.action in _SAVING:
                state.missed = []
            elif event.action in _WRITING:
                state.missed.append(event)

    def _outside(self) -> object:
        """All that can change the screen without an action."""
        state, workspace = self.state, self.state.workspace
        ended = state.login and state.login.ended
        return workspace.changes, workspace.jobs_done, workspace.progress, state.notice, ended

    def _draw(self, event: Event) -> None:
        self._drawn = self._outside()
        for step in (self.state.catch_up, self._draw_right, self._page.refresh):
            self._reporting_failure(step)
        self.bar.refresh(event)

    def _draw_right(self) -> None:
        state = self.state
        narrow = page_named(state.page).narrow
        width = "100%" if state.wide else "max(348px, 26%)" if narrow else "42%"
        edge = {"background": "var(--paper)", "border-right": "1px solid var(--rule)"}
        self._left.styles = {"flex": f"0 0 {width}", **edge}
        self._right.visible = not state.wide
        self._form.refresh()
        if not state.wide:
            self._viewer.refresh()

    def _reporting_failure(self, work: Callable[[], object]) -> None:
        try:
            work()
        except Exception as error:
            if not isinstance(error, InputError) and os.environ.get("QSOVIZ_DEBUG"):
                logging.getLogger(__name__).exception("The dashboard failed")
            self.state.notice = sentence(error)

    def download(self, state: State, event: Event) -> None:
        from qsoviz.dashboard.downloads import download

        download(state, self.bar.region)

    def _prepare(self, event: Event) -> None:
        """Get the next spectra ready while the inspector looks at this one."""
        state, document = self.state, pn.state.curdoc
        if state.wide or event.number != state.heard or not (names := state.upcoming):
            return
        # A second set of figures would slow the first page, so it waits for a move or a pause.
        if state.subject != self._first_subject:
            self._first_subject = ""
            with pn.io.hold(), suppress(Exception):  # it fails again, in view, when it is needed
                self._viewer.prepare(state.moved_to(names[0]))
        elif document:
            document.add_timeout_callback(self._after_a_pause, BUILD_AFTER)
        if document and state.worklist.kind == "spectrum":
            document.add_next_tick_callback(partial(self._work_ahead, names))

    def _after_a_pause(self) -> None:
        if self._first_subject:
            self._first_subject = ""
            self._prepare(Event("painted", number=self.state.heard))

    def _work_ahead(self, names: Sequence[str]) -> None:
        with suppress(Exception):
            self._page.prepare()
            for name in names:
                prepare(self.state.moved_to(name))
