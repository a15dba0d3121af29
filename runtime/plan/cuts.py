"""Where endless sources end, if the signals that they serve are finite."""

from collections.abc import Mapping

from ..block.geometry import NEVER, Inlet
from ..graph.model import Pin
from .binding import Binding

# A need that stems from an unknown length stays above this after any change of rate.
_UNKNOWN = NEVER // 2**20


def cuts(bindings: Mapping[str, Binding], feeds: Mapping[Pin, Pin]) -> dict[str, int]:
    """The steps after which each endless source has given all that finite signals need of it.

    A source that is combined with a finite signal, as noise is with a recording, ends with that for
    all its readers. A block that takes only a source's start, such as a head, ends the source only
    if no sink goes on reading it. `bindings` are in the order in which they run.
    """
    needed: dict[str, int] = {}
    combined: set[str] = set()
    for name, binding in reversed(list(bindings.items())):
        if (steps := _steps_needed(binding, needed.get(name))) is None:
            continue
        for inlet in binding.stepping:
            if inlet.signal.endless:
                source = feeds[Pin(name, inlet.name)]
                outlet = bindings[source.block].outlets[source.port]
                items = max(inlet.first + steps * inlet.hop + inlet.overlap, inlet.preview)
                its_steps = NEVER if outlet.varying else -(-items // outlet.per_step)
                needed[source.block] = max(needed.get(source.block, 0), its_steps)
                if name in combined or _meets_a_finite_signal(inlet, binding):
                    combined.add(source.block)
    endless = _read_for_ever(bindings, feeds) - combined
    return {
        name: steps
        for name, steps in needed.items()
        if not bindings[name].inlets and steps < _UNKNOWN and name not in endless
    }


def _steps_needed(binding: Binding, by_readers: int | None) -> int | None:
    """The steps that a block will do, by its own limits or else by what its readers need."""
    finite = [inlet for inlet in binding.stepping if not inlet.signal.endless]
    limits = [NEVER if inlet.length is None else inlet.steps_in(inlet.length) for inlet in finite]
    if binding.step_limit is not None:
        limits.append(binding.step_limit)
    if limits or by_readers is None:
        return min(limits, default=None)
    return by_readers + -by_readers % (binding.frame or 1)


def _meets_a_finite_signal(inlet: Inlet, binding: Binding) -> bool:
    """Whether an endless input is combined with a finite one that is not just a piece of itself."""
    return any(
        not other.signal.endless and other.signal.sources - inlet.signal.sources
        for other in binding.stepping
    )


def _read_for_ever(bindings: Mapping[str, Binding], feeds: Mapping[Pin, Pin]) -> set[str]:
    """The blocks from which endless signals lead to a sink that nothing else ends."""
    waiting = [
        name
        for name, binding in bindings.items()
        if not binding.outlets and all(inlet.signal.endless for inlet in binding.stepping)
    ]
    found: set[str] = set()
    while waiting:
        name = waiting.pop()
        for port, inlet in bindings[name].inlets.items():
            if inlet.signal.endless and (source := feeds[Pin(name, port)].block) not in found:
                found.add(source)
                waiting.append(source)
    return found
