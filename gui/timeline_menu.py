"""The commands for looking at a run: moving along the timeline, reviewing and listening."""

from functools import partial

from .menus import Menus
from .tab import Tab
from .timeline.listening import DIFFERENCE, INPUT, RESULT


def add_timeline_menu(menus: Menus) -> None:
    menu, add = menus.begin("&Timeline"), menus.timeline
    add("Go to…", "G", lambda tab: tab.timeline.go.setFocus(), _tracks)
    add("Show all", "Home", lambda tab: tab.timeline.view.show_all(), _tracks)
    menu.addSeparator()
    add("Next event", "N", lambda tab: tab.timeline.step(1), _events)
    add("Previous event", "P", lambda tab: tab.timeline.step(-1), _events)
    add("Accept the event", "A", lambda tab: tab.reviews.judge(accept=True), _events)
    add("Reject the event", "R; Del", lambda tab: tab.reviews.judge(accept=False), _events)
    add("Move it a sample earlier", "Shift+Left", lambda tab: tab.reviews.nudge(-1), _events)
    add("Move it a sample later", "Shift+Right", lambda tab: tab.reviews.nudge(1), _events)
    add("Add an event", "E", lambda tab: tab.timeline.add_event(), _events)
    add("Save the corrected events…", "", lambda tab: tab.findings.events.save(), _events)
    menu.addSeparator()
    add("Play or stop", "Space", lambda tab: tab.timeline.listening.toggle(), _sounds)
    add("Loop", "L", lambda tab: tab.timeline.listening.loop.toggle(), _sounds)
    for key, mode in enumerate((INPUT, RESULT, DIFFERENCE), 1):
        add(f"Listen to the {mode.lower()}", str(key), partial(_switch, mode), _sounds)


def _switch(mode: str, tab: Tab) -> None:
    tab.timeline.listening.switch(mode)


def _tracks(tab: Tab) -> bool:
    return bool(tab.timeline.tracks)


def _events(tab: Tab) -> bool:
    return bool(tab.reviews.lists)


def _sounds(tab: Tab) -> bool:
    return bool(tab.timeline.listening.tapes)
