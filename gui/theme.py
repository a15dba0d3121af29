"""Colours, the style sheet and the icons, in light and dark."""

import functools
import zlib
from dataclasses import dataclass

from PyQt6.QtCore import QByteArray, Qt
from PyQt6.QtGui import QColor, QFont, QIcon, QPainter, QPalette, QPixmap
from PyQt6.QtSvg import QSvgRenderer
from PyQt6.QtWidgets import QApplication


@dataclass(frozen=True)
class Theme:
    window: str
    surface: str
    canvas: str
    raised: str
    border: str
    text: str
    muted: str
    accent: str
    error: str
    warning: str
    good: str
    note: str
    series: tuple[str, ...]

    def of_kind(self, kind: str) -> QColor:
        """The colour of a port or wire."""
        order = ("real", "complex", "events", "integer", "boolean")
        return QColor(self.series[order.index(kind)] if kind in order else self.muted)

    def of_family(self, family: str) -> QColor:
        hue = _HUES.get(family, zlib.crc32(family.encode()) % 360)
        return QColor.fromHsl(hue, 150, 160 if self is DARK else 115)


# fmt: off
LIGHT = Theme(
    window="#f2f4f7", surface="#ffffff", canvas="#f8f9fb", raised="#ffffff", border="#d5dae2",
    text="#1c2330", muted="#667085", accent="#2563eb", error="#d92d20", warning="#b45309",
    good="#15803d", note="#fef6cd",
    series=("#0072b2", "#d55e00", "#009e73", "#b8559a", "#c98a00", "#3aa0dc", "#555555"),
)
DARK = Theme(
    window="#1b1e25", surface="#20242c", canvas="#14161b", raised="#272c36", border="#373e4b",
    text="#e3e7ee", muted="#939db0", accent="#5b93ff", error="#ff7469", warning="#f5b74e",
    good="#4cc38a", note="#3d3820",
    series=("#5ab0f2", "#ff9a52", "#45d0a0", "#e592c8", "#f0cf5a", "#a79bff", "#b5bcc9"),
)
_HUES = {
    "sources": 145, "files": 170, "live": 190, "basic": 215, "filters": 200, "detection": 5,
    "plots": 262, "scores": 42, "adaptive": 25, "spectra": 235, "hearing": 320, "pursuit": 290,
    "declicking": 305, "tracking": 350,
}
# fmt: on
_ICONS = {
    "new": "M7 3h7l5 5v13H7zM14 3v5h5",
    "open": "M3 19V5h6l2 3h8v3M3 19l3-8h16l-3 8z",
    "save": "M4 4h13l3 3v13H4zM8 4v5h7V4M8 20v-7h8v7",
    "undo": "M9 5L4 10l5 5M4 10h11a4.5 4.5 0 0 1 0 9h-4",
    "redo": "M15 5l5 5-5 5M20 10H9a4.5 4.5 0 0 0 0 9h4",
    "run": "M7 4l13 8-13 8z",
    "pause": "M8 5v14M16 5v14",
    "stop": "M6 6h12v12H6z",
    "rerun": "M19 9a7.5 7.5 0 1 0 .5 5M20 4v5h-5",
    "fit": "M4 9V4h5M15 4h5v5M20 15v5h-5M9 20H4v-5",
    "arrange": "M3 9h6v6H3zM15 3h6v6h-6zM15 15h6v6h-6zM9 12h3M15 6h-3v12h3",
    "theme": "M20 14A8.5 8.5 0 1 1 10 4a7 7 0 0 0 10 10z",
    "span": "M5 4v16M19 4v16M8 12h8M10 9l-3 3 3 3M14 9l3 3-3 3",
    "export": "M12 4v11M8 11l4 4 4-4M5 17v3h14v-3",
    "enlarge": "M14 4h6v6M20 4l-6 6M10 20H4v-6M4 20l6-6",
    "close": "M7 7l10 10M17 7L7 17",
    "more": "M7 10l5 5 5-5",
    "listen": "M4 9v6h4l5 4V5L8 9zM16 9a4 4 0 0 1 0 6M18.5 6a8 8 0 0 1 0 12",
    "pin": "M9 4h6l-1 6 3 4H7l3-4zM12 14v7",
    "channels": "M4 6h16M4 12h16M4 18h16",
    "spectrogram": "M4 4h16v16H4zM8 16v-3M12 16V8M16 16v-5",
    "slider": "M3 12h8M17 12h4M14 9a3 3 0 1 0 .01 0",
    "promote": "M12 16V5M8 9l4-4 4 4M5 14v6h14v-6",
    "logo": "M2 14h4l2-4 2 6 3-13 3 17 2-6h4",
}
_STYLE = """
QMainWindow::separator {{ background: {window}; width: 4px; height: 4px; }}
QMainWindow::separator:hover {{ background: {accent}; }}
QToolBar {{ border: 0; border-bottom: 1px solid {border}; padding: 3px 6px; spacing: 2px; }}
QToolBar::separator {{ background: {border}; width: 1px; margin: 6px; }}
QToolButton {{ border: 0; border-radius: 5px; padding: 4px; }}
QToolButton:hover, QPushButton:hover {{ background: {border}; }}
QToolButton:checked {{ background: {tint}; }}
QToolButton#split {{ padding-right: 14px; }}
QToolButton#split::menu-button {{ border: 0; width: 12px; }}
QToolButton::menu-indicator {{ image: none; }}
QPushButton {{ background: {raised}; border: 1px solid {border}; border-radius: 5px;
    padding: 5px 12px; }}
QPushButton#small {{ padding: 3px 8px; }}
QTextBrowser {{ border: 0; }}
QSplitter::handle {{ background: {window}; }}
QPushButton:default {{ border-color: {accent}; }}
QDockWidget {{ color: {muted}; font-weight: 600; titlebar-close-icon: none;
    titlebar-normal-icon: none; }}
QDockWidget::title {{ background: {window}; padding: 6px 8px; }}
QDockWidget::close-button, QDockWidget::float-button {{ border: 0; }}
QTabWidget::pane {{ border: 0; }}
QTabBar {{ qproperty-drawBase: 0; }}
QTabBar::tab {{ color: {muted}; padding: 6px 10px; border-bottom: 2px solid transparent; }}
QTabBar::tab:selected {{ color: {text}; border-bottom-color: {accent}; }}
QLineEdit, QComboBox, QSpinBox, QPlainTextEdit {{ background: {canvas}; border: 1px solid {border};
    border-radius: 5px; padding: 3px 5px; placeholder-text-color: {muted}; }}
QLineEdit:focus, QComboBox:focus, QSpinBox:focus, QPlainTextEdit:focus {{ border-color: {accent}; }}
QLineEdit[wrong="true"] {{ border-color: {error}; }}
QAbstractItemView QLineEdit {{ border-radius: 0; padding: 0; }}
QComboBox::drop-down {{ border: 0; }}
QSpinBox::up-button, QSpinBox::down-button {{ width: 0; border: 0; }}
QTreeView, QListView, QTableView {{ background: {surface}; border: 0; outline: 0;
    gridline-color: {window}; selection-background-color: {tint}; selection-color: {text}; }}
QTreeView::item, QListView::item {{ padding: 3px 2px; }}
QHeaderView {{ background: {surface}; }}
QHeaderView::section {{ background: {surface}; color: {muted}; border: 0;
    border-bottom: 1px solid {border}; padding: 3px 6px; }}
QScrollArea, QGraphicsView {{ border: 0; }}
QScrollBar {{ background: transparent; }}
QScrollBar:vertical {{ width: 10px; }}
QScrollBar:horizontal {{ height: 10px; }}
QScrollBar::handle {{ background: {border}; border-radius: 3px; margin: 2px; min-height: 24px;
    min-width: 6px; }}
QScrollBar::add-line, QScrollBar::sub-line {{ width: 0; height: 0; }}
QScrollBar::add-page, QScrollBar::sub-page {{ background: transparent; }}
QSlider::groove:horizontal {{ background: {border}; height: 4px; border-radius: 2px; }}
QSlider::sub-page:horizontal {{ background: {accent}; border-radius: 2px; }}
QSlider::handle:horizontal {{ background: {accent}; width: 12px; margin: -4px 0;
    border-radius: 6px; }}
QCheckBox::indicator:unchecked {{ width: 12px; height: 12px; border: 1px solid {muted};
    border-radius: 2px; }}
QProgressBar {{ background: {border}; border: 0; border-radius: 3px; max-height: 6px; }}
QProgressBar::chunk {{ background: {accent}; border-radius: 3px; }}
QStatusBar {{ color: {muted}; }}
QStatusBar::item {{ border: 0; }}
QToolTip {{ background: {raised}; color: {text}; border: 1px solid {border}; padding: 4px; }}
#sheet {{ background: {surface}; }}
#card, #picker, #example {{ background: {surface}; border: 1px solid {border};
    border-radius: 8px; }}
#example:hover, #example:focus {{ border-color: {accent}; }}
#banner {{ font-size: 26px; font-weight: 600; }}
#heading {{ font-weight: 600; }}
#muted {{ color: {muted}; }}
#hint {{ color: {muted}; font-size: 11px; }}
#error {{ color: {error}; font-size: 11px; }}
#warning {{ color: {warning}; font-size: 11px; }}
#chosen {{ color: {good}; font-size: 11px; }}
#equation {{ background: {canvas}; border-radius: 5px; padding: 6px; }}
"""
_current = [LIGHT]


def current() -> Theme:
    return _current[0]


def apply(theme: Theme) -> None:
    _current[0] = theme
    role, palette = QPalette.ColorRole, QPalette(QColor(theme.raised), QColor(theme.window))
    for colour, roles in {
        theme.surface: [role.Base, role.AlternateBase],
        theme.text: [role.WindowText, role.Text, role.ButtonText],
        theme.muted: [role.PlaceholderText],
        theme.accent: [role.Highlight, role.Link],
    }.items():
        for each in roles:
            palette.setColor(each, QColor(colour))
    for each in role.WindowText, role.Text, role.ButtonText:
        palette.setColor(QPalette.ColorGroup.Disabled, each, faded(theme.muted, 0.6))
    application = QApplication.instance()
    assert isinstance(application, QApplication)
    application.setStyle("Fusion")
    application.setFont(font(12))
    application.setPalette(palette)
    tint = faded(theme.accent, 0.22).name(QColor.NameFormat.HexArgb)
    application.setStyleSheet(_STYLE.format(**vars(theme), tint=tint))


def faded(colour: str | QColor, opacity: float) -> QColor:
    result = QColor(colour)
    result.setAlphaF(opacity)
    return result


def font(pixels: int, *, bold: bool = False) -> QFont:
    result = QFont()
    result.setPixelSize(pixels)
    result.setWeight(QFont.Weight.DemiBold if bold else QFont.Weight.Normal)
    return result


@functools.cache
def icon(name: str, colour: str = "") -> QIcon:
    """Drawn large, so that it is sharp at any pixel ratio. The grey suits both themes."""
    colour = colour or "#7f899c"
    drawing = (
        f'<svg viewBox="0 0 24 24"><path d="{_ICONS[name]}" stroke="{colour}" stroke-width="1.8" '
        f'fill="{colour if name in ("run", "stop") else "none"}" stroke-linecap="round" '
        'stroke-linejoin="round"/></svg>'
    )
    result = QIcon()
    for mode, opacity in (QIcon.Mode.Normal, 1.0), (QIcon.Mode.Disabled, 0.3):
        pixmap = QPixmap(72, 72)
        pixmap.fill(Qt.GlobalColor.transparent)
        painter = QPainter(pixmap)
        painter.setOpacity(opacity)
        QSvgRenderer(QByteArray(drawing.encode())).render(painter)
        painter.end()
        result.addPixmap(pixmap, mode)
    return result
