"""What the blocks reported, in the tables and the order of the command line's summary."""

import html
from collections.abc import Iterator, Mapping
from typing import Any

from PyQt6.QtCore import QUrl, pyqtSignal
from PyQt6.QtGui import QFont, QFontMetrics
from PyQt6.QtWidgets import QTextBrowser

from .. import theme
from ..results import Results
from ..widgets import sure
from ..wording import brief

_PADDING = 5
_MARGINS = 20  # of the page, with its scroll bar
_MOST_DIFFERENCES = 4
_ERROR_FILTERS = {"misses": "Misses", "false_alarms": "False alarms"}

Row = tuple[str, bool, Mapping[str, Any]]
"""A block, whether this is the earlier run, and what it reported."""


class Scores(QTextBrowser):
    block_chosen = pyqtSignal(str)
    errors_chosen = pyqtSignal(str, str)
    """A list of events, and the filter that shows one kind of its errors."""

    def __init__(self, results: Results):
        super().__init__()
        self.results = results
        self._page = ""
        self._links: list[tuple[str, str]] = []
        self.setOpenLinks(False)
        self.anchorClicked.connect(self._follow)
        results.document.reported.connect(self.refresh)
        results.outdated.connect(self.refresh_staleness)
        self._stale = False
        self.refresh()

    def resizeEvent(self, event: Any) -> None:
        super().resizeEvent(event)
        self.refresh()

    def refresh_staleness(self) -> None:
        if self._stale != self.results.stale:
            self.refresh()

    def tables(self) -> list[list[Row]]:
        """Blocks that report the same things are rivals, and share a table."""
        now, other = self.results.frame.reports, self.results.other
        before = other.frame.reports if other else {}
        tables: dict[tuple[str, ...], list[Row]] = {}
        for block in {**now, **before}:
            for is_before, reports in (False, now), (True, before):
                if block in reports and not (is_before and reports[block] == now.get(block)):
                    tables.setdefault(tuple(reports[block]), []).append(
                        (block, is_before, reports[block])
                    )
        return list(tables.values())

    def refresh(self) -> None:
        results, colours = self.results, theme.current()
        self._stale, self._links = results.stale, []
        parts = [part for rows in self.tables() for part in self._fitted(rows)]
        if parts and (changes := results.differences()):
            more = len(changes) - _MOST_DIFFERENCES
            text = "; ".join(changes[:_MOST_DIFFERENCES]) + (
                f"; and {more} more" if more > 0 else ""
            )
            parts.insert(0, f'<p class="muted">Since the run before: {html.escape(text)}</p>')
        for path in results.document.ended.files:
            parts.append(f'<div class="muted">Wrote {html.escape(str(path))}</div>')
        text, link = (colours.muted,) * 2 if self._stale else (colours.text, colours.accent)
        style = (
            f"body, .name {{ color: {text} }} .muted, th {{ color: {colours.muted} }} "
            f"a {{ color: {link} }} .name {{ text-decoration: none; font-weight: 600 }} "
            f"th {{ font-weight: normal; font-size: 11px }} td, th {{ white-space: pre }} "
            f"td, th {{ padding: 1px {_PADDING}px }} table {{ margin: 0 4px 8px 0 }} "
            "p { margin: 0 5px 6px } div { margin-left: 5px; font-size: 11px }"
        )
        nothing = (
            "No block reports a result."
            if results.origin
            else "Run the flowgraph to see its results."
        )
        body = "".join(parts) or f'<p class="muted">{nothing}</p>'
        page = f"<style>{style}</style><body>{body}</body>"
        if page != self._page:
            self._page, scrolled = page, sure(self.verticalScrollBar()).value()
            self.setHtml(page)
            sure(self.verticalScrollBar()).setValue(scrolled)

    def _fitted(self, rows: list[Row]) -> list[str]:
        """Return a table that fits the width: with its headings broken, or in parts, if need be."""
        space = " " if len(list(self._groups(rows, " "))) == 1 else "\n"
        return [self._table(rows, keys, space) for keys in self._groups(rows, space)]

    def _groups(self, rows: list[Row], space: str) -> Iterator[list[str]]:
        """Split the columns into groups that fit. `space` stands between a heading's words."""

        def width(font: QFont, *texts: str) -> int:
            return max(map(QFontMetrics(font).horizontalAdvance, texts)) + 2 * _PADDING + 2

        names = width(theme.font(12, bold=True), "  before", *(block for block, _, _ in rows))
        room, keys, used = self.width() - names - _MARGINS, list[str](), 0
        for key in rows[0][2]:
            cells = (brief(values[key]) for _, _, values in rows)
            lines = key.replace("_", space).splitlines()
            needed = max(width(theme.font(11), *lines), width(self.font(), *cells))
            if keys and used + needed > room:
                yield keys
                keys, used = [], 0
            keys, used = [*keys, key], used + needed
        yield keys

    def _table(self, rows: list[Row], keys: list[str], space: str) -> str:
        headings = (html.escape(key.replace("_", space)).replace("\n", "<br>") for key in keys)
        lines = [
            "<th></th>" + "".join(f'<th align="right" valign="bottom">{h}</th>' for h in headings)
        ]
        for index, (block, is_before, values) in enumerate(rows):
            if is_before:
                is_paired = index and rows[index - 1][0] == block
                name = "  before" if is_paired else html.escape(f"{block} before")
                cells = [html.escape(brief(values[key])) for key in keys]
            else:
                name = self._link(block, block, "")
                cells = [self._cell(block, key, values[key]) for key in keys]
            look = ' class="muted"' if is_before else ""
            numbers = "".join(f'<td align="right"{look}>{cell}</td>' for cell in cells)
            lines.append(f"<td{look}>{name}</td>{numbers}")
        return f'<table cellspacing="0"><tr>{"</tr><tr>".join(lines)}</tr></table>'

    def _cell(self, block: str, key: str, value: Any) -> str:
        scored = [name for name, each in self.results.frame.events.items() if each.score == block]
        if key in _ERROR_FILTERS and scored and value:
            return self._link(f" {brief(value)}", scored[0], _ERROR_FILTERS[key])
        return html.escape(brief(value))

    def _link(self, text: str, target: str, only: str) -> str:
        self._links.append((target, only))
        look = "" if only else ' class="name"'
        return f'<a href="{len(self._links) - 1}"{look}>{html.escape(text)}</a>'

    def _follow(self, url: QUrl) -> None:
        target, only = self._links[int(url.toString())]
        if only:
            self.errors_chosen.emit(target, only)
        else:
            self.block_chosen.emit(target)
