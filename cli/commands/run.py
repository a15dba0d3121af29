"""`corrflow run` and `corrflow check`."""

import contextlib
import sys
from pathlib import Path
from typing import Annotated

import typer

from ..arguments import AsJson, GraphName, Out, Seed, Settings, load_flowgraph, parse_settings
from ..summary import print_json, print_summary, summary_of

INTERRUPTED = 130


def run(
    graph: GraphName,
    settings: Settings = None,
    out: Out = Path(),
    seed: Seed = 0,
    chunk: Annotated[
        int | None, typer.Option(min=1, help="Most samples at a time. Results do not depend on it.")
    ] = None,
    overwrite: Annotated[
        bool,
        typer.Option("--overwrite", help="Let the graph replace files outside the output folder."),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Run a flowgraph and print its results."""
    from ..supervise import supervise

    flowgraph = load_flowgraph(graph)
    prepared = flowgraph.prepare(
        parse_settings(settings), out=out, seed=seed, chunk=chunk, keep=(), overwrite=overwrite
    )
    result = supervise(prepared, INTERRUPTED)
    for warning in result.warnings:
        print(f"warning: {warning}", file=sys.stderr)
    blocks = prepared.plan.resolved.blocks.values()
    piped = any(getattr(block, "writes_stdout", False) for block in blocks)
    with contextlib.redirect_stdout(sys.stderr if piped else sys.stdout):
        (print_json if as_json else print_summary)(summary_of(flowgraph.graph, result))
    if result.partial:
        raise typer.Exit(INTERRUPTED)


def check(graph: GraphName, settings: Settings = None, out: Out = Path()) -> None:
    """Find everything that would keep a flowgraph from running, and show its wires' types."""
    from corrflow.runtime.advice import advice

    plan = load_flowgraph(graph).prepare(parse_settings(settings), out=out, keep=()).plan
    for warning in (*dict.fromkeys(plan.warnings), *advice(plan)):
        print(f"warning: {warning}", file=sys.stderr)
    connected = set(plan.resolved.feeds.values())
    wires = {str(pin): signal for pin, signal in plan.signals.items() if pin in connected}
    for name, signal in wires.items():
        length = "" if signal.length is None or signal.is_events else f", {signal.length:,} long"
        print(f"{name:{max(map(len, wires))}}  {signal}{', endless' if signal.endless else length}")
    print(f"{graph} is ready to run: {len(plan.bindings)} blocks.")


COMMANDS = run, check
