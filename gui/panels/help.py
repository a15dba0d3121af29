"""A block's help: its docstring, parameters and ports."""

import html
import re
import textwrap

from PyQt6.QtWidgets import QDialog, QTextBrowser, QVBoxLayout, QWidget

from .. import theme
from ..engine.messages import BlockInfo, ParameterInfo
from ..widgets import packed


def _text(text: str) -> str:
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", html.escape(text))


def _paragraph(text: str) -> str:
    """An indented paragraph is an equation or an example, and keeps its lines."""
    if text.startswith((" ", ">>>")):
        return f"<pre>{html.escape(textwrap.dedent(text))}</pre>"
    return f"<p>{_text(text).replace(chr(10) + '- ', '<br>- ')}</p>"


def _parameter(info: ParameterInfo) -> tuple[str, str]:
    unit = f" ({info.param.unit})" if info.param.unit else ""
    default = "Required." if info.required else f"Default: {info.default or 'none'}."
    live = " It can change during a run." if info.param.live else ""
    meaning = f"{info.param.help}. " if info.param.help else ""
    return info.name + unit, f"{meaning}Takes {info.expectation}. {default}{live}"


def help_page(info: BlockInfo) -> str:
    sections = {"Parameters": list(map(_parameter, info.parameters.values()))}
    for title, ports in ("Inputs", info.inputs), ("Outputs", info.outputs):
        sections[title] = [
            (name, f"{each.port}{', optional' if each.port.optional else ''}")
            for name, each in ports.items()
        ]
    page = [f"<h2>{_text(info.title)}</h2><p><code>type: {html.escape(info.type)}</code></p>"]
    page += map(_paragraph, re.split(r"\n\s*\n", info.doc))
    for title, rows in sections.items():
        cells = "".join(f"<tr><td><b>{_text(a)}</b></td><td>{_text(b)}</td></tr>" for a, b in rows)
        page += [f'<h3>{title}</h3><table cellpadding="3">{cells}</table>'] if rows else []
    style = f"pre {{ background: {theme.current().window}; white-space: pre-wrap }}"
    return f"<style>{style}</style>{''.join(page)}"


class Help(QDialog):
    def __init__(self, parent: QWidget):
        super().__init__(parent)
        self.page = QTextBrowser()
        packed(QVBoxLayout(self), self.page, margin=8)
        self.resize(720, 600)

    def show_block(self, info: BlockInfo) -> None:
        self.setWindowTitle(info.title)
        self.page.setHtml(help_page(info))
        self.show()
        self.raise_()
