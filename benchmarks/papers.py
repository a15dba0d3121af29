"""Run every flowgraph in flowgraphs/papers/, and write docs/papers.md from what they report.

    python benchmarks/papers.py [--out FOLDER] [--workers N]

A flowgraph's `description` holds the paper's claim and our verdict. The results that it names in
backticks, as `block.result`, are tabulated; if it names none, its `score` and the like are, or
else all that its final blocks report.
"""

import argparse
import re
import sys
import tempfile
import textwrap
from pathlib import Path

from corrflow.runtime import Flowgraph, sweep

ROOT = Path(__file__).parents[1]
PREFACE = """\
# The papers' experiments

Each experiment is a flowgraph in `flowgraphs/papers/`, from Loza and Principe's "Generalized
Correntropy Matching Pursuit" (the `gcmp-` ones) or from Principe's 2007 slides, "Data Modeling
using Kernels and Information Theoretic Learning". Where a source gives only a plot, we compare with
what its text claims. More findings are in
[wiener-pca-mace.md](wiener-pca-mace.md) and [learning.md](learning.md).

These claims do not reproduce, or only in part:

| Claim | Finding |
| --- | --- |
| The SIG finds the Gaussian axis from 50 samples | It is at chance. |
| The correntropy Wiener formula rivals an RBF network | As printed it is little better than the linear filter. |
| Correntropy MACE tolerates a change of aspect | No better than regularised MACE, on generated images. |
| Features of most information match an SVM | The SVM is ahead, on generated images. |
| The stochastic Rényi criterion separates sources | Poorly on 2,000 samples, and not at all if they are uniform. |
| GCMP's Table I | The shape partly agrees, and the values do not. |

A clipper or a blanker ahead of the linear method does as well as correntropy in temporal PCA, in
MACE with salt-and-pepper noise, and as the matched filter is printed.

`corrflow run NAME` draws an experiment's figure and prints its numbers. Where a table has trials,
`corrflow sweep NAME --out DIR` repeats it and draws its curves; ± is a 95% interval of the mean.
`python benchmarks/papers.py` runs them all and writes this page; `--out DIR` keeps the figures.
"""  # noqa: E501
PUBLISHED = {
    "target-recognition": {
        "parzen_score.accuracy": "0.949",
        "svm_score.accuracy": "0.946",
        "templates_score.accuracy": "0.904",
    },
    "temporal-pca-table": {
        "printed.found": "1, 1, 1",
        "n_by_n.found": "0.15, 0.27, 0.99",
        "l_by_l_4.found": "0.03, 0.06, 0.47",
        "l_by_l_100.found": "0.08, 0.17, 0.90",
    },
}
"""The slides' own numbers, for a last column."""


def table(header, rows):
    lines = [header, ["---"] + ["--:"] * (len(header) - 1), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def number(value):
    if isinstance(value, list | tuple):
        return ", ".join(map(number, value))
    if not isinstance(value, float):
        return str(value)
    return f"{value:.0f}" if 1e3 <= abs(value) < 1e6 else f"{value:.3g}"


def mean(tally):
    if tally is None:
        return ""
    varies = tally.count > 1 and tally.margin > 1e-6 * abs(tally.mean)
    return number(float(tally.mean)) + (f" ± {float(f'{tally.margin:.1g}'):g}" if varies else "")


def chosen(graph, available):
    """The names of the results to show."""
    mentioned = re.findall(r"`([\w/]+\.\w+)`", graph.description)
    named = [n for n in dict.fromkeys(mentioned) if n.split(".")[0] in graph.blocks]
    read = {connection.source.block for connection in graph.connections}
    final = [name for name in available if name.split(".")[0] not in read]
    measure = "." + str(graph.sections.get("score", "")).rpartition(".")[2]
    scores = [name for name in final if name.endswith(measure)]
    return [name for name in named if name in available] or scores or final or list(available)


def run_table(graph, results):
    values = {f"{b}.{key}": v for b, report in results.items() for key, v in report.items()}
    rows = [(f"`{name}`", number(values[name])) for name in chosen(graph, values)]
    return table(["Result", "Ours"], rows)


def sweep_tables(graph, swept, published):
    """A row for each result; or, over two variables, a table for each."""
    names = chosen(graph, dict.fromkeys(name for point in swept.summary for name in point))
    points = [tuple(map(number, point.values())) for point in swept.points]
    cells, varied = dict(zip(points, swept.summary, strict=True)), list(swept.points[0])
    trials = swept.runs // len(points)
    parts = [f"Means of {trials} trials:"] * (trials > 1)
    if len(varied) != 2:
        rows = [[f"`{name}`", *(mean(cells[p].get(name)) for p in points)] for name in names]
        header = [", ".join(varied) or "Result", *map(", ".join, points)]
        if published:
            header.append("Paper")
            rows = [[*row, published.get(name, "")] for row, name in zip(rows, names, strict=True)]
        return [*parts, table(header, rows)]
    downs, acrosses = (dict.fromkeys(values) for values in zip(*points, strict=True))
    for name in names:
        rows = [[down, *(mean(cells[down, a].get(name)) for a in acrosses)] for down in downs]
        if len({cell for row in rows for cell in row[1:]}) == 1:
            parts.append(f"`{name}` is {rows[0][1]} throughout.")
        else:
            parts += [f"`{name}`:", table([f"{varied[0]} ↓, {varied[1]} →", *acrosses], rows)]
    return parts


def section(path, out, workers):
    flowgraph = Flowgraph.load(path)
    graph, folder = flowgraph.graph, out / path.stem
    result = flowgraph.run(out=folder, keep=())
    if "sweep" in graph.sections:
        swept = sweep(flowgraph, out=folder / "sweep", workers=workers)
        if swept.failures:
            sys.exit(f"{path.stem}: {swept.failures} runs failed. {swept.first_failure}")
        tables = sweep_tables(graph, swept, PUBLISHED.get(path.stem))
    else:
        tables = [run_table(graph, result.results)]
    paragraphs = [
        textwrap.fill(re.sub(r"^(Paper|Verdict):", r"**\1:**", text), 100, break_on_hyphens=False)
        for text in graph.description.splitlines()
        if text
    ]
    return "\n\n".join([f"## {graph.title}", f"`corrflow run {path.stem}`", *paragraphs, *tables])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--out", type=Path, help="keep the figures here, and resume its sweeps")
    parser.add_argument("--workers", type=int, help="processes for the sweeps")
    options = parser.parse_args()
    sections = []
    with tempfile.TemporaryDirectory() as scratch:
        for path in sorted((ROOT / "flowgraphs" / "papers").glob("*.yaml")):
            print(path.stem, file=sys.stderr, flush=True)
            sections.append(section(path, options.out or Path(scratch), options.workers))
    page = "\n\n".join([PREFACE.rstrip(), *sections]) + "\n"
    (ROOT / "docs" / "papers.md").write_text(page, encoding="utf-8")


if __name__ == "__main__":
    main()
