"""`corrflow run` and `corrflow check`."""

import contextlib
import os
import sys
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from ..arguments import AsJson, GraphName, Out, Seed, Settings, load_flowgraph, parse_settings
from ..summary import print_json, print_summary, summary_of
from ..terminal import INTERRUPTED, warn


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
    threads: Annotated[
        int | None,
        typer.Option(min=1, max=1024, help="For heavy blocks; by default one for each core."),
    ] = None,
    profile: Annotated[
        bool, typer.Option("--profile", help="Show each block's share of the time.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Run a flowgraph and print its results."""
    from corrflow.runtime.engine.threads import VARIABLE

    from ..supervise import supervise

    if threads:
        os.environ[VARIABLE] = str(threads)
    flowgraph = load_flowgraph(graph)
    prepared = flowgraph.prepare(
        parse_settings(settings), out=out, seed=seed, chunk=chunk, keep=(), overwrite=overwrite
    )
    samples: Counter[str] | None = Counter() if profile else None
    result = supervise(prepared, samples)
    warn(*result.warnings)
    blocks = prepared.plan.resolved.blocks.values()
    piped = any(getattr(block, "writes_stdout", False) for block in blocks)
    with contextlib.redirect_stdout(sys.stderr if piped else sys.stdout):
        (print_json if as_json else print_summary)(summary_of(flowgraph.graph, result, samples))
    if result.partial:
        raise typer.Exit(INTERRUPTED)


def check(graph: GraphName, settings: Settings = None, out: Out = Path()) -> None:
    """Find everything that would keep a flowgraph from running, and show its wires' types."""
    from corrflow.runtime.plan.advice import advice

    plan = load_flowgraph(graph).prepare(parse_settings(settings), out=out, keep=()).plan
    warn(*dict.fromkeys(plan.warnings), *advice(plan))
    connected = set(plan.resolved.feeds.values())
    wires = {str(pin): signal for pin, signal in plan.signals.items() if pin in connected}
    for name, signal in wires.items():
        length = "" if signal.length is None or signal.is_events else f", {signal.length:,} long"
        print(f"{name:{max(map(len, wires))}}  {signal}{', endless' if signal.endless else length}")
    print(f"{graph} is ready to run: {len(plan.bindings)} blocks.")


COMMANDS = run, check
