"""A comparison as a table, and as one HTML file that needs no other."""

import base64
import math
from html import escape
from pathlib import Path
from typing import Any

from ..block.context import drafts
from .methods import Comparison, Method
from .scores import Tally

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 72rem; margin: 2rem auto; padding: 0 1rem }
.verdict { font-size: 1.2rem; border-left: 4px solid #0072b2; padding: .5rem 1rem }
table { border-collapse: collapse } img { width: 100% } figure { margin: 0 }
td, th { padding: .25rem .9rem; text-align: right; border-bottom: 1px solid #ddd }
td:first-child, th:first-child { text-align: left } figcaption { font-weight: bold }
.figures { display: grid; grid-template-columns: repeat(auto-fit, minmax(30rem, 1fr)); gap: 1rem }
"""
_IMAGES = {".png": "image/png", ".svg": "image/svg+xml"}


def with_margin(tally: Tally) -> str:
    if not math.isnan(tally.ceiling):
        return f"< {tally.ceiling:.2g}"
    is_count = float(tally.mean).is_integer() and abs(tally.mean) < 1e15
    return format(tally.mean, ".0f" if is_count else ".4g") + (
        "" if math.isnan(tally.margin) else f" ± {tally.margin:.2g}"
    )


def score_table(comparison: Comparison) -> list[list[str]]:
    """A heading and a row for each method; without a score, the first trial's results."""
    if not comparison.score:
        return _results_table(comparison)
    rows = [["Method", str(comparison.score).capitalize() + " is best", "The robust method's lead"]]
    for index, method in enumerate(comparison.methods):
        cells = with_margin(method.score), with_margin(method.lead) if index else ""
        rows.append([method.name, *(("failed", "") if method.failure else cells)])
    return rows


def _results_table(comparison: Comparison) -> list[list[str]]:
    def cell(value: Any) -> str:
        return f"{value:.4g}" if isinstance(value, float) else str(value)

    firsts = [method.outcomes[0].results for method in comparison.methods]
    rows = [[name, *(cell(results.get(name, "")) for results in firsts)] for name in firsts[0]]
    return [["Result", *(method.name for method in comparison.methods)], *rows]


def _html_table(rows: list[list[str]]) -> str:
    lines = (
        "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) + "</tr>"
        for tag, row in zip(["th"] + ["td"] * len(rows), rows, strict=False)
    )
    return f"<table>{''.join(lines)}</table>"


def _figure(method: Method) -> str:
    parts = [f"<p>Failed: {escape(method.failure)}</p>"] if method.failure else []
    for path in (method.folder / "0" / name for name in method.outcomes[0].files):
        if kind := _IMAGES.get(path.suffix.lower()):
            content = base64.b64encode(path.read_bytes()).decode()
            parts.append(f'<img alt="{escape(path.name)}" src="data:{kind};base64,{content}">')
    return f"<figure><figcaption>{escape(method.name)}</figcaption>{''.join(parts)}</figure>"


def write_report(comparison: Comparison, path: Path) -> Path:
    """Write the verdict, the scores and each method's figures into one HTML file."""
    title = escape(comparison.title or "Comparison")
    replaced = ", ".join(f"{block} by {kind}" for block, kind in comparison.replaced.items())
    trials = len(comparison.methods[0].outcomes)
    method = f"The baseline replaces {replaced}. Every method sees the same input and noise."
    method += f" {comparison.tuning}"
    if trials > 1:
        method += f" Means of {trials} trials, with 95% confidence intervals."
    details = f"<h2>Results of the first trial</h2>{_html_table(_results_table(comparison))}"
    page = f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><title>{title}</title><style>{_STYLE}</style>
<h1>{title}</h1><p class="verdict">{escape(comparison.verdict)}</p><p>{escape(method)}</p>
{_html_table(score_table(comparison))}
<h2>Figures of the first trial</h2>
<div class="figures">{"".join(map(_figure, comparison.methods))}</div>
{details if comparison.score else ""}</html>
"""
    with drafts() as context:
        context.draft(path).write_text(page, encoding="utf-8")
    return path
