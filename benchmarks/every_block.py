"""Every registered block beside its fastest peer, worst first. A new block joins by itself.

python benchmarks/every_block.py [BLOCK or FAMILY]... [--cases array,short] [--cpu] [--times]
"""

import argparse
import functools
import math
import subprocess
import sys
import time
import tracemalloc
import warnings
from dataclasses import dataclass

import numpy as np
import peers
from harness import duration, restart_steadily, speed_up
from peers import RATE, GNURadio, Job, Same
from signals import Signals, speech, strided

from corrflow.blocks import EventSource, FileSource, NullSink
from corrflow.runtime import CorrflowError, Flowgraph
from corrflow.runtime.registry import default_registry
from corrflow.runtime.testing.fixtures import (
    example_block,
    example_files,
    example_input,
    example_inputs,
    player,
)

OURS, THEIRS = 0.015, 0.06
"""About the most seconds for one call on the long input."""
STREAM_CHUNK = 4099


@dataclass(frozen=True)
class Case:
    interface: str = "array"
    signal: str = "heavy"
    dtype: str = "f8"
    short: bool = False
    large: bool = False
    strided: bool = False


CASES = {
    "array": Case(),
    "stream": Case("stream"),
    "graph": Case("graph"),
    "short": Case(short=True),
    "float32": Case(dtype="f4"),
    "complex": Case(dtype="c8"),
    "large": Case(large=True),
    "Gaussian": Case(signal="gaussian"),
    "speech": Case(signal="speech"),
    "silent": Case(signal="silent"),
    "denormal": Case(signal="denormal"),
    "strided": Case(strided=True),
}
EXTRAS = "shell", "growth"


@dataclass
class Timing:
    items: int
    ours: float
    peer: str = ""
    theirs: float = math.inf

    @property
    def ratio(self):
        return self.theirs / self.ours if self.peer else None


class Bench:
    def __init__(self, cls, folder, clock):
        self.cls, self.spec, self.folder, self.clock = cls, cls.spec, folder, clock
        self.job = peers.JOBS.get(cls.spec.name, Job())
        required = [name for name, port in cls.spec.outputs.items() if not port.optional]
        self.outputs = list(self.job.outputs or required)

    def applies(self, case):
        spec, job = self.spec, self.job
        noise = bool(spec.inputs) and bool(job.inputs or not spec.traits.example_inputs)
        typed = bool(spec.inputs) or "dtype" in spec.parameters
        takes_complex = noise and next(iter(spec.inputs.values())).takes_kind("complex")
        return (
            (job.large or not case.large)
            and (noise or case.signal == "heavy")
            and (speech() is not None or case.signal != "speech")
            and (spec.inputs or not case.strided)
            and {"f8": True, "f4": typed, "c8": takes_complex}[case.dtype]
        )

    def prepare(self, case, length):
        """The block, and its inputs by port."""
        spec, job = self.spec, self.job
        settings = dict(spec.traits.examples[0] if job.small is None else job.small)
        settings |= job.large if case.large else {}
        if not spec.inputs and case.dtype == "f4":
            settings["dtype"] = "float32"
        block = example_block(self.cls, settings, self.folder, length)
        signal = Signals(case.signal, length, case.dtype)
        if job.inputs:
            inputs = job.inputs(signal, block)
        elif spec.traits.example_inputs:
            inputs = example_inputs(self.cls, length, signal.dtype.char)
        else:
            ports = [port for port in spec.inputs.values() if not port.optional]
            inputs = {port.name: _input_for(port, signal) for port in ports}
        return block, {n: strided(x) if case.strided else x for n, x in inputs.items()}

    def through(self, interface, block, inputs, length):
        """A function that runs the block."""
        if interface == "graph":
            sources = {name: player(x, f"play_{name}", RATE) for name, x in inputs.items()}
            graph = self.graph(block, sources)
            return lambda: graph.prepare(keep=(), out=self.folder).execute(figures=False)
        if interface == "array" and self.outputs:
            return functools.partial(block, rate=RATE, outputs=self.outputs, **inputs)
        count = math.ceil(length / STREAM_CHUNK) if interface == "stream" else 1
        pieces = {name: np.array_split(x, count) for name, x in inputs.items()}
        chunks = [{name: parts[n] for name, parts in pieces.items()} for n in range(count)]

        def streamed():
            stream = block.stream(rate=RATE, outputs=self.outputs)
            stream.draws = False  # drawing takes as long for any length
            for chunk in chunks[:-1]:
                stream(**chunk) if inputs else stream(STREAM_CHUNK)
            return stream.finish(**chunks[-1])

        return streamed

    def graph(self, block, sources):
        graph = Flowgraph()
        name = graph.add(block, "timed")
        for port, source in sources.items():
            graph.connect(graph.add(source), f"{name}.{port}")
        for port in self.outputs:
            graph.connect(f"{name}.{port}", graph.add(NullSink()))
        return graph

    def best(self, works):
        """The functions take turns, for two rounds, and then for as long as they are quick."""
        times, started, results = dict.fromkeys(works, math.inf), time.perf_counter(), {}
        for turn in range(200):
            for name, work in list(works.items()):
                try:
                    before = self.clock()
                    results[name] = work()  # kept, so that the next one lies elsewhere in memory
                    times[name] = min(times[name], self.clock() - before)
                except Exception as error:
                    if not name:
                        raise
                    print(f"{self.spec.name}: {name} fails: {error!r:.80}", file=sys.stderr)
                    del works[name], times[name]
            quickest = min([t for name, t in times.items() if name], default=0)
            works = {n: w for n, w in works.items() if not n or times[n] < 3 * quickest + 1e-3}
            if turn and time.perf_counter() - started > {1: 0.4, 2: 0.1, 3: 0.1}.get(turn, 0.03):
                break
        return times

    def rivals(self, block, inputs):
        found = self.job.peers(block, **inputs)
        apart = {name: peer for name, peer in found.items() if isinstance(peer, GNURadio)}
        return {name: peer for name, peer in found.items() if name not in apart}, apart

    @functools.cache  # noqa: B019
    def long(self, large):
        """An odd length that neither side takes too long over."""
        length = min(max(10 * self.job.shortest + 9, self.job.least_long), self.job.longest)
        allowed = 0.0
        while length < self.job.longest:
            block, inputs = self.prepare(Case(large=large), length)
            works = {"": self.through("array", block, inputs, length)}
            times = self.best(works | self.rivals(block, inputs)[0])
            # A set-up that is the same for any length must not be all that is timed.
            allowed = allowed or min(max(OURS, 5 * times[""]), THEIRS)
            room = min(allowed / times.pop(""), THEIRS / min(times.values(), default=1e-9))
            if room < 1.5:
                break
            length = min(int(length * min(room, 16)) | 1, self.job.longest)
        return length

    def time(self, case):
        length = self.job.shortest if case.short else self.long(case.large)
        block, inputs = self.prepare(case, length)
        ours = self.through(case.interface, block, inputs, length)
        result = ours()  # which compiles
        rivals, apart = self.rivals(block, inputs)
        if case == Case():
            self.check(result, rivals)
        times = self.best({"": ours} | rivals)
        times |= {name: seconds for name, peer in apart.items() if (seconds := peer.seconds())}
        made = result[0] if isinstance(result, tuple) else result
        counted = next(iter(inputs.values()), made if case == Case() else range(length))
        timing = Timing(len(counted), times.pop(""))
        if times:
            timing.peer, timing.theirs = min(times.items(), key=lambda item: item[1])
        return timing

    def check(self, result, rivals):
        outputs = result._asdict() if isinstance(result, tuple) else {"": result}
        for name, peer in rivals.items():
            if isinstance(peer, Same):
                ours = outputs.get(peer.output, next(iter(outputs.values()))) * 1.0
                theirs = np.reshape(peer(), np.shape(ours))
                gap = np.linalg.norm((ours - theirs)[peer.first :]) / np.linalg.norm(ours)
                assert not gap > peer.tolerance, f"{self.spec.name} and {name} differ by {gap:.2g}"

    def shell(self):
        """The seconds of `corrflow run` on the long input, read from files."""
        block, inputs = self.prepare(Case(), self.long(False))
        graph = self.graph(block, {n: self.stored(n, x) for n, x in inputs.items()})
        graph.save(self.folder / "timed.yaml")
        command = [sys.executable, "-m", "corrflow.cli", "run", "timed.yaml"]
        for _ in range(2):
            started = time.perf_counter()
            done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
            if done.returncode:
                raise CorrflowError(done.stderr)
            if "ompiling" not in done.stderr:
                break
        return time.perf_counter() - started

    def stored(self, name, array):
        if not array.dtype.names:
            np.save(path := self.folder / f"{name}.npy", array)
            return FileSource(path=path, rate=RATE, time_axis="rows")
        path = self.folder / f"{name}.csv"
        np.savetxt(path, array, "%s", ",", header=",".join(array.dtype.names), comments="")
        return EventSource(path=path, rate=RATE)

    def growth(self):
        """The factors on time and on allocated memory, from a tenth of the long input to it all."""
        costs = []
        for length in max(self.long(False) // 10, 1), self.long(False):
            work = self.through("array", *self.prepare(Case(), length), length)
            seconds = self.best({"": work})[""]
            tracemalloc.start()
            work()
            costs.append((seconds, tracemalloc.get_traced_memory()[1]))
            tracemalloc.stop()
        return np.divide(costs[1], costs[0])


def _input_for(port, signal):
    if port.kind in ("events", "integer", "boolean"):
        return example_input(port, signal.length, signal.dtype, 0)
    values = signal(*{1: (3,), 2: (4, 5)}.get(port.rank, ()))
    return values.real.copy() if port.kind == "real" else values


def measure(bench, names, verbose):
    """By case: its timing, or None where the block refuses it. Those that do not apply are out."""
    results = {}
    np.ones(2**26)  # the heap's first use is slow
    for name in names:
        if name in CASES and not bench.applies(CASES[name]):
            continue
        try:
            results[name] = found = (
                bench.time(CASES[name]) if name in CASES else getattr(bench, name)()
            )
        except CorrflowError as error:
            results[name], found = None, f"refused: {error}"
        except Exception as error:  # a fault of a peer's set-up must not cost the other results
            print(f"{bench.spec.name} {name} is left out: {error!r:.200}", file=sys.stderr)
            continue
        if isinstance(found, Timing):
            peer = f", {found.peer} {duration(found.theirs)}" if found.peer else ""
            found = f"{found.items:,} items {duration(found.ours)}{peer}"
        if verbose:
            print(f"{bench.spec.name} {name}: {found}", file=sys.stderr, flush=True)
    return results


def cell(name, results):
    if (found := results.get(name)) is None:
        return "refused" if name in results else ""
    if name in EXTRAS:
        return f"{found:.2f} s" if name == "shell" else "{:.0f}, {:.0f}".format(*found)
    if found.ratio is None:
        return duration(found.ours)
    return speed_up(found.ratio, 2) if found.ratio >= 1 else f"**{speed_up(found.ratio, 2)}**"


def report(measured, names):
    def margin(item):
        _, results = item
        first = results.get(names[0])
        return first.ratio if getattr(first, "ratio", None) else math.inf

    print(INTRODUCTION)
    print("| Case | Blocks with a peer | Median speed-up | Twice as fast | Behind the peer |")
    print("|---|--:|--:|--:|--:|")
    for name in filter(CASES.get, names):
        timed = [results.get(name) for _, results in measured]
        if len(ratios := np.array([t.ratio for t in timed if t and t.ratio])):
            counts = f"{sum(ratios >= 2)} | {sum(ratios < 1)}"
            print(f"| {name} | {len(ratios)} | {speed_up(np.median(ratios), 2)}× | {counts} |")
    print(f"\n| Block | Peer | Items | Time | {' | '.join(names)} |")
    print("|---|---|" + "--:|" * (2 + len(names)))
    for bench, results in sorted(measured, key=margin):
        first = next((t for t in results.values() if isinstance(t, Timing)), Timing(0, 0))
        about = f"`{bench.spec.name}`", first.peer, f"{first.items:,}", duration(first.ours)
        cells = (cell(name, results) for name in names)
        print(f"| {' | '.join([*about, *cells])} |")


INTRODUCTION = f"""
### Every block

Speed-ups over the fastest of each block's peers in `benchmarks/peers/`, worst first, and bold where
the peer is faster. Without a peer, a cell gives the time. Live blocks go at their device's pace,
and are left out. Each case changes one thing from the first:

- **array**: one call on float64 noise with heavy tails (Student's t, 2 degrees of freedom). The
  length is odd: two million items, or what takes us {OURS * 1e3:.0f} ms or the peer
  {THEIRS * 1e3:.0f} ms; we get up to as long if our set-up is slow, and `matched_filter` a million.
- **stream**: in chunks of about {STREAM_CHUNK:,}. **graph**: planning and running a flowgraph that
  copies the input from memory. The peer still gets whole arrays in both.
- **short**: 100 items, or the least that makes sense. **complex** is complex64.
  **large**: many taps, lags, atoms or channels.
- **speech**: recordings. **denormal**: noise that decays into denormal numbers. **strided**: every
  second item of an array. "refused" means that the block names a reason not to work on it.
- **shell**: the whole of `corrflow run`, reading files. **growth**: the factors on time and on
  memory from a tenth of the length to all of it.

Every call sets its block up afresh, which takes about 0.1 ms and decides the short case. Where
a block only copies or scales, memory sets the pace of both sides. The robust adaptive filters and
equalizers stand beside plain least squares, the matched filters beside thresholds that are not
calibrated, and `file_sink` beside a save that overwrites the old file in place.

Freed memory stays with the process, so neither side pays for mapping it. That favours the peers,
which make more temporary arrays. Idle BLAS threads stop spinning early, or they would hold our
second core.
"""

if __name__ == "__main__":
    restart_steadily()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="blocks or families; all by default")
    parser.add_argument("--cases", default=",".join([*CASES, *EXTRAS]))
    parser.add_argument("--cpu", action="store_true", help="processor time, for a busy machine")
    parser.add_argument("--times", action="store_true", help="print each time as it is taken")
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # an equalizer fed with noise says that it has no lock
    chosen = [
        cls
        for name, cls in default_registry().all().items()
        if cls.spec.family != "live"
        and (not options.names or {name, cls.spec.family} & {*options.names})
    ]
    peers.load({cls.spec.family for cls in chosen})
    names = options.cases.split(",")
    with example_files() as folder:
        clock = time.process_time if options.cpu else time.perf_counter
        benches = [Bench(cls, folder, clock) for cls in chosen]
        report([(bench, measure(bench, names, options.times)) for bench in benches], names)
