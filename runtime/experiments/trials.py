"""One run of many, as a worker process does it."""

import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from ..block.base import Block
from ..errors import InputError, explain
from ..flowgraph import Flowgraph
from ..graph.locations import relative_name
from ..graph.model import Graph
from ..plan.planner import Plan
from ..plotting.panels import PlotSink
from ..plugins.discovery import use_plugins
from ..registry import Registry


class Trial(NamedTuple):
    """All that a worker process needs for one run."""

    graph: Graph
    settings: Mapping[str, Any]
    seed: int
    folder: Path
    figures: bool


class Outcome(NamedTuple):
    """What one run gave."""

    status: str
    """`ok`, `failed`, or `crashed` if it took its process down."""
    message: str
    """The error, or else any warnings."""
    results: dict[str, Any]
    """Each scalar that a block reported, as `block.name`."""
    files: list[str]
    random: bool = False
    """Whether another seed could have given something else."""


@dataclass(frozen=True)
class Surroundings:
    """What a worker needs to see the same blocks and files as the process that asked."""

    working_directory: Path
    plugin_folders: tuple[Path, ...]
    own_blocks: tuple[type[Block], ...]


def run_trials(surroundings: Surroundings, trials: Sequence[Trial]) -> tuple[list[Outcome], float]:
    """The outcomes, and the seconds that they took."""
    started = time.perf_counter()
    if Path.cwd() != surroundings.working_directory:
        os.chdir(surroundings.working_directory)
    use_plugins(*surroundings.plugin_folders)
    flowgraph = Flowgraph()
    for cls in surroundings.own_blocks:
        flowgraph.registry.register(cls)
    return [_run(flowgraph, trial) for trial in trials], time.perf_counter() - started


def _run(flowgraph: Flowgraph, trial: Trial) -> Outcome:
    """Run one trial. A failure becomes its outcome, so that the other trials go on."""
    flowgraph.graph = trial.graph
    try:
        run = flowgraph.prepare(trial.settings, out=trial.folder, seed=trial.seed, keep=())
        result = run.execute(figures=trial.figures)
    except Exception as error:
        return Outcome("failed", " ".join(explain(error).splitlines()), {}, [])
    results = {
        f"{block}.{name}": str(value) if isinstance(value, complex) else value
        for block, values in result.results.items()
        for name, value in values.items()
        if isinstance(value, int | float | complex | str)
    }
    files = [relative_name(path, trial.folder.resolve()) for path in result.files]
    return Outcome("ok", " ".join(result.warnings), results, files, run.plan.services.seed_used)


def require_repeatable(planned: Plan, folder: Path) -> None:
    """Each of many runs must end by itself, and keep to its own folder."""
    for name, binding in planned.bindings.items():
        for key, parameter in binding.block.spec.parameters.items():
            path = getattr(binding.block, key)
            if "output" in parameter.kinds and path and not path.is_relative_to(folder.resolve()):
                raise InputError(
                    planned.graph.problem(
                        "must lie in the run's own folder: give a plain name.", name, key
                    )
                )
        endless = not binding.inlets and any(signal.endless for signal in binding.signals.values())
        read = any(source.block == name for source in planned.resolved.feeds.values())
        if endless and read and name not in planned.cuts:
            raise InputError(
                planned.graph.problem("is endless, so no run would finish. Give it a length.", name)
            )


def without_plots(graph: Graph, planned: Plan) -> Graph:
    """Leave out the sinks that only draw."""
    drawing = {
        name: replace(graph.blocks[name], enabled=False)
        for name, block in planned.resolved.blocks.items()
        if name in graph.blocks and isinstance(block, PlotSink) and not hasattr(block, "report")
    }
    return replace(graph, blocks={**graph.blocks, **drawing}, text="")


def surroundings_of(registry: Registry) -> Surroundings:
    return Surroundings(Path.cwd(), *registry.additions())
