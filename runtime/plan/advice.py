"""What is allowed in a graph, but is probably not what its author wants."""

from ..errors import Problem
from ..graph.model import Pin
from .planner import Plan


def advice(plan: Plan) -> list[Problem]:
    """Linear filters that smear the impulses which a robust block behind them would reject."""
    found = []
    for name, binding in plan.bindings.items():
        earlier, seen = name, set()
        # Past a block with two inputs the filter may be a channel, with the noise added later.
        while binding.block.spec.traits.baseline and earlier not in seen:
            seen.add(earlier)
            inlets = plan.bindings[earlier].inlets
            if not inlets or (earlier != name and len(inlets) > 1):
                break
            earlier = plan.resolved.feeds[Pin(earlier, next(iter(inlets)))].block
            if plan.bindings[earlier].block.spec.traits.smears and len(binding.inlets) == 1:
                message = f"is a linear filter ahead of '{name}'. It smears impulses, and takes "
                found.append(
                    plan.graph.problem(f"{message}away the robust block's advantage.", earlier)
                )
                break
    return found
