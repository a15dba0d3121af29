"""Does the robust method help? The graph as it is, beside its second-order rivals."""

import contextlib
import math
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ..errors import InputError, RunError, suggestion
from ..flowgraph import Flowgraph, Location
from ..limits import MAX_TRIALS
from ..plan.paths import unwritable
from ..plan.planner import plan
from ..plan.resolve import Options
from .methods import Comparison, Method
from .pool import outcomes
from .report import write_report
from .rivals import GUARDS, flattened, guarded, with_baselines
from .scores import downstream, robust_blocks, score_of
from .trials import Trial, require_repeatable, surroundings_of, without_plots

AS_IT_IS = "robust (as it is)"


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
    graphs = {AS_IT_IS: flat, "baseline": linear}
    graphs |= {f"{n} + baseline": guarded(linear, planned, robust, g) for n, g in GUARDS.items()}
    methods = [
        Method(n, g, out / "comparison" / "-".join(re.findall(r"[a-z0-9]+", n)))
        for n, g in graphs.items()
    ]

    def trial(method: Method, index: int) -> Trial:
        graph = without_plots(method.graph, planned) if index else method.graph
        return Trial(graph, {}, seed + index, method.folder / str(index), index == 0)

    jobs = [(method, index) for index in range(trials if score else 1) for method in methods]
    work = outcomes(
        surroundings_of(flowgraph.registry), (trial(*job) for job in jobs), len(jobs), workers
    )
    with contextlib.closing(work):
        for done, ((method, _), outcome) in enumerate(zip(jobs, work, strict=True), 1):
            method.outcomes.append(outcome)
            progress(done, len(jobs))
            if done == len(methods) and not methods[0].outcomes[0].random:
                # More trials would only repeat this one.
                break
    comparison = Comparison(
        flowgraph.graph.title, {n: c.spec.name for n, c in baselines.items()}, score, methods
    )
    _judge(comparison)
    comparison.report = write_report(comparison, out / "comparison.html")
    return comparison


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
            method.score.add(value)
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
