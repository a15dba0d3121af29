"""Does the robust method help? The graph as it is, beside its second-order rivals."""

import itertools
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..errors import InputError, RunError, suggestion
from ..flowgraph import Flowgraph, Location
from ..graph.model import Graph
from ..limits import MAX_TRIALS
from ..plan.paths import unwritable
from ..plan.planner import Plan, plan
from ..plan.resolve import Options
from .methods import Comparison, Method
from .pool import open_pool, outcomes
from .report import write_report
from .rivals import (
    GUARDS,
    Guard,
    first_part,
    flattened,
    guarded,
    noisy_inputs,
    with_aids,
    with_baselines,
)
from .scores import Score, downstream, robust_blocks, score_of
from .trials import Outcome, Trial, require_repeatable, surroundings_of, without_plots
from .tuning import Runner, best_levels

AS_IT_IS = "robust (as it is)"
_TUNING_TRIALS = 3


def compare(
    flowgraph: Flowgraph,
    *,
    out: Location = ".",
    trials: int = 10,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    workers: int | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Comparison:
    """Run every method on the same noise, and write `comparison.html` into `out`."""
    if not 1 <= trials <= MAX_TRIALS:
        raise InputError(f"a comparison may have 1 to {MAX_TRIALS:,} trials, not {trials:,}.")
    out, given = Path(out).absolute(), dict(settings or {})
    if refusal := unwritable(out):
        raise InputError(refusal)
    planned = plan(flowgraph.graph, Options(given, out / "comparison", registry=flowgraph.registry))
    planned.require_valid()
    require_repeatable(planned, out / "comparison")
    score = score_of(planned)
    robust = robust_blocks(planned)
    if score:  # the others cannot change it
        robust = [
            name for name in robust if score.name.rpartition(".")[0] in downstream(planned, [name])
        ]
    if not robust:
        raise InputError("there is nothing to compare: no block ahead of the score has a baseline.")
    baselines: dict[str, Any] = {n: planned.resolved.blocks[n].spec.traits.baseline for n in robust}
    for cls in baselines.values():
        flowgraph.registry.include(cls)
    flat = flattened(planned, out / "comparison")
    linear = with_baselines(flat, planned, baselines)
    surroundings, done = surroundings_of(flowgraph.registry), itertools.count(1)
    total = (trials if score else 1) * (2 + len(GUARDS))
    total += _TUNING_TRIALS * sum(len(guard.levels) for guard in GUARDS) if score else 0

    def method(name: str, graph: Graph) -> Method:
        return Method(name, graph, out / "comparison" / "-".join(re.findall(r"[a-z0-9]+", name)))

    def trial(method: Method, index: int) -> Trial:
        graph = without_plots(method.graph, planned) if index else method.graph
        return Trial(graph, {}, seed + index, method.folder / str(index), index == 0)

    with open_pool(total, workers) as pool:

        def run(jobs: Iterable[Trial]) -> list[Outcome]:
            finished = []
            for outcome in outcomes(pool, surroundings, jobs):
                finished.append(outcome)
                progress(min(next(done), total), total)
            return finished

        methods = [method(AS_IT_IS, flat), method("baseline", linear)]
        (first,) = methods[0].outcomes = run([trial(methods[0], 0)])
        if first.status != "ok":
            raise RunError(first.message)
        # With nothing random, more trials would only repeat the first.
        count = trials if score and first.random else 1
        seeds = range(seed + count, seed + count + _TUNING_TRIALS) if first.random else None
        rivals, tuning = _guarded_rivals(linear, planned, robust, score, seeds, run)
        rivals = with_aids(linear, planned, baselines) | rivals
        methods += itertools.starmap(method, rivals.items())
        jobs = [(m, index) for index in range(count) for m in methods if index >= len(m.outcomes)]
        for (owner, _), outcome in zip(jobs, run(itertools.starmap(trial, jobs)), strict=True):
            owner.outcomes.append(outcome)
    replaced = {name: cls.spec.name for name, cls in baselines.items()}
    comparison = Comparison(flowgraph.graph.title, replaced, score, methods, tuning=tuning)
    _judge(comparison)
    comparison.report = write_report(comparison, out / "comparison.html")
    return comparison


def _guarded_rivals(
    linear: Graph,
    planned: Plan,
    robust: list[str],
    score: Score | None,
    seeds: Sequence[int] | None,
    run: Runner,
) -> tuple[dict[str, Graph], str]:
    """The baseline behind each guard at its best level, and a sentence on how that was chosen.

    `seeds` are those of the trials to choose on; None if nothing is random.
    """
    inputs = noisy_inputs(planned, robust)
    is_complex = any(planned.bindings[block].inlets[port].is_complex for block, port in inputs)
    guards = [guard for guard in GUARDS if guard.takes_complex or not is_complex]

    def graph_with(guard: Guard, level: float) -> Graph:
        return without_plots(guarded(linear, inputs, guard.at(level)), planned)

    attempts: dict[str, Mapping[str, str]] = {f"{_TUNING_TRIALS} other trials": {}}
    if not seeds:
        attempts = {"the first third of the input": first_part(planned, 1 / 3)}
        attempts = {data: cut for data, cut in attempts.items() if cut} | {"the whole input": {}}
    levels, tuning = [guard.usual for guard in guards], "Each guard is at its usual level."
    for data, cut in attempts.items():
        if score and (best := best_levels(guards, graph_with, score, seeds or [0], cut, run)):
            levels, tuning = best, f"Each guard's level is the one that did best on {data}."
            break
    chosen = zip(guards, levels, strict=True)
    return {g.name(level): guarded(linear, inputs, g.at(level)) for g, level in chosen}, tuning


def _judge(comparison: Comparison) -> None:
    """Fill in each method's score and lead, and then the winner and the verdict."""
    robust, *rivals = comparison.methods
    for method in comparison.methods:
        method.failure = next((o.message for o in method.outcomes if o.status != "ok"), "")
    if robust.failure:
        raise RunError(robust.failure)
    if (score := comparison.score) is None:
        comparison.verdict = (
            "The graph has no score, so there is no winner: see the outputs side by side."
        )
        return
    if score.name not in robust.outcomes[0].results:
        hint = suggestion(score.name, robust.outcomes[0].results)
        raise InputError(f"the score '{score.name}' is not among the results. {hint}")
    sign = 1 if score.highest else -1
    for method in comparison.methods:
        if method.failure:
            continue
        for own, other in zip(method.outcomes, robust.outcomes, strict=True):
            value, theirs = (o.results.get(score.name, math.nan) for o in (own, other))
            method.score.add_result(score.name, own.results)
            method.lead.add(0 if value == theirs else sign * (theirs - value))
    if not (finished := [m for m in rivals if not (m.failure or math.isnan(m.lead.mean))]):
        comparison.verdict = "No rival gave a score, so there is no winner."
        return
    best = min(finished, key=lambda method: method.lead.mean)
    lead, margin = best.lead.mean, best.lead.margin
    by = f"{abs(lead):.3g}" + ("" if math.isnan(margin) else f" ± {margin:.2g}")
    if lead == 0 or abs(lead) <= margin:
        how = "scores the same" if lead == 0 else f"is within the noise of it ({by})"
        comparison.verdict = f"The robust method does not clearly help: {best.name} {how}."
    else:
        comparison.winner = AS_IT_IS if lead > 0 else best.name
        comparison.verdict = (
            f"The robust method wins: it beats the best rival, {best.name}, by {by}."
            if lead > 0
            else f"The robust method loses: {best.name} beats it by {by}."
        )
    if best.lead.count == 1:
        comparison.verdict += " That is one run, with no measure of chance."
