"""Which output feeds each input, once subgraphs are opened and blocks are switched off."""

from collections.abc import Callable, Collection, Iterable, Mapping

from ..block.base import Block
from ..errors import suggestion
from ..graph.model import Connection, Pin
from ..graph.subgraphs import SEPARATOR, Subgraph

Offers = dict[Pin, dict[Pin, Connection]]
"""For each input, the outputs that are connected to it. All but one must drop out."""
Note = Callable[[str, str | None, Connection | None], None]


class Wiring:
    """Works out the connections.

    Call `offer` for every connection, then `dissolve` and `bypass` for blocks, and last `settle`.
    """

    def __init__(self, classes: Mapping[str, type[Block]], dropped: set[str], note: Note):
        self.classes = classes
        self.dropped = dropped
        self.note = note
        self.offers: Offers = {}
        self.exits: Offers = {}
        self.miswired: set[str] = set()

    def offer(self, connection: Connection, prefix: str, names: Collection[str]) -> None:
        """Take in a connection of a graph whose blocks have `names`, known here by a `prefix`."""
        connection = Connection(*(Pin(prefix + block, port) for block, port in connection))

        def full(pin: Pin, side: str) -> Pin | None:
            """The pin with its port's name filled in; None if there is no such port."""
            if (local := pin.block.removeprefix(prefix)) not in names:
                message = f"there is no block '{local}'. {suggestion(local, names)}"
            elif pin.block not in self.classes:
                return pin
            else:
                ports = getattr(self.classes[pin.block].spec, f"{side}s")
                if (port := pin.port or next(iter(ports), "")) in ports:
                    return Pin(pin.block, port)
                named = f" '{pin.port}'" if pin.port else ""
                message = f"'{local}' has no {side}{named}. {suggestion(pin.port, ports)}"
            self.note(message, None, connection)
            return None

        source = full(connection.source, "output")
        if target := full(connection.target, "input"):
            self.offers.setdefault(target, {})[source or Pin("")] = connection
        else:
            self.miswired.add(connection.target.block)

    def dissolve(self, name: str, cls: type[Subgraph]) -> None:
        """Lead the wires at a subgraph's ports to the blocks inside it."""
        for port, pins in cls.pins.items():
            outer = Pin(name, port)
            inner = [Pin(f"{name}{SEPARATOR}{pin.block}", pin.port) for pin in pins]
            if port in cls.spec.outputs:
                self.exits[outer] = {outer: Connection(outer, outer)}
                self._reroute(outer, inner)
            elif sources := self.offers.pop(outer, None):
                for pin in inner:
                    self.offers.setdefault(pin, {}).update(sources)
            elif not cls.spec.inputs[port].optional:
                self._require(name, port)
                self.miswired |= {pin.block for pin in inner}

    def bypass(self, name: str) -> None:
        spec = self.classes[name].spec
        through = self.offers.get(Pin(name, next(iter(spec.inputs), "")), {})
        self._reroute(Pin(name, next(iter(spec.outputs), "")), [*through] or [Pin(name)])
        self.dropped.add(name)

    def settle(self) -> dict[Pin, tuple[Pin, Connection]]:
        """The output that feeds each input, and the connection that says so."""
        self._drop_dependents()
        feeds = {}
        for target, sources in self.offers.items():
            if target.block in self.dropped or not (live := self._live(sources)):
                continue
            feeds[target] = live[0], sources[live[0]]
            if len(live) > 1:
                message = f"input '{target.port}' is fed by both {live[0]} and {live[1]}. "
                message += "Use another input, or an add block."
                self.note(message, target.block, sources[live[1]])
        for name, cls in self.classes.items():
            for key, port in cls.spec.inputs.items():
                if not (port.optional or name in self.dropped or Pin(name, key) in feeds):
                    self._require(name, key)
        return feeds

    def behind_exits(self) -> dict[Pin, Pin]:
        """The output that stands behind each output of a subgraph, and behind its bare name."""
        exits = {}
        for outer, sources in self.exits.items():
            if live := self._live(sources):
                exits[outer] = live[0]
                exits.setdefault(Pin(outer.block), live[0])
        return exits

    def _live(self, sources: Iterable[Pin]) -> list[Pin]:
        return [source for source in sources if source.block not in self.dropped]

    def _reroute(self, output: Pin, instead: Iterable[Pin]) -> None:
        for sources in (*self.offers.values(), *self.exits.values()):
            if connection := sources.pop(output, None):
                sources |= dict.fromkeys(instead, connection)

    def _require(self, name: str, port: str) -> None:
        if name not in self.miswired:
            self.note(f"nothing is connected to its input '{port}'.", name, None)

    def _drop_dependents(self) -> None:
        """Drop each block that has lost an input that it needs, or all that it had."""
        inputs: dict[str, list[Pin]] = {}
        readers: dict[str, list[str]] = {}
        for pin, sources in self.offers.items():
            inputs.setdefault(pin.block, []).append(pin)
            for source in sources:
                readers.setdefault(source.block, []).append(pin.block)
        doubtful = list(inputs)
        while doubtful:
            if (block := doubtful.pop()) in self.dropped:
                continue
            lost = [pin for pin in inputs[block] if not self._live(self.offers[pin])]
            ports = self.classes[block].spec.inputs if block in self.classes else {}
            if lost == inputs[block] or (ports and any(not ports[p.port].optional for p in lost)):
                self.dropped.add(block)
                doubtful += readers.get(block, ())
