"""A flowgraph with ports, fed chunk by chunk."""

import numpy as np
import pytest

from corrflow.runtime import Flowgraph, InputError, RunError

ECHO = """
variables: {lag: 3, level: 0.5}
parameters: [lag, level]
ports:
  inputs: {x: [late, mix.a]}
  outputs: {y: mix, rest: cut}
blocks:
  late: {type: delay, samples: lag}
  weak: {type: gain, gain: level}
  mix: {type: add}
  cut: {type: skip, samples: 2}
connections: [late -> weak -> mix.b, mix -> cut]
"""
SUM = """
ports: {inputs: {a: mix.a, b: mix.b}, outputs: {y: mix}}
blocks: {mix: {type: add}}
"""


def echo(x, lag=3, level=0.5):
    return x + level * np.r_[np.zeros(lag), x[:-lag]]


@pytest.mark.parametrize(("length", "size"), [(20, 1), (5003, 700), (200_001, 150_000)])
def test_each_chunk_gives_its_samples_at_once(load, rng, length, size):
    x, stream = rng.normal(size=length), load(ECHO).stream()
    chunks = np.split(x, range(size, length, size))
    parts = [stream(chunk) for chunk in chunks]
    assert [len(part.y) for part in parts] == [len(chunk) for chunk in chunks]
    y, rest = map(np.concatenate, zip(*parts, stream.finish(), strict=True))
    np.testing.assert_array_equal(y, echo(x))
    np.testing.assert_array_equal(rest, echo(x)[2:])


def test_settings_and_edits_reach_the_blocks(load, rng):
    x, graph = rng.normal(size=50), load(ECHO)
    graph.set("level", 2)
    stream = graph.stream({"lag": 7}, rate="8 kHz", outputs=["y"])
    np.testing.assert_array_equal(stream.finish(x), echo(x, 7, 2))
    assert {port: signal.rate for port, signal in stream.signals.items()} == {"y": 8000}


def test_finish_gives_the_tail_and_closes_files(load, rng, tmp_path):
    graph = load("""
        ports: {inputs: {x: smooth}, outputs: {y: smooth}}
        blocks:
          smooth: {type: running_median}
          save: {type: file_sink, path: y.npy}
        connections: [smooth -> save]
    """)
    x, stream = rng.normal(size=999), graph.stream(out=tmp_path)
    first, tail = stream(x), stream.finish()
    assert len(tail) and len(first) + len(tail) == len(x)
    assert stream.result.files == [tmp_path / "y.npy"]
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), np.r_[first, tail])
    with pytest.raises(InputError, match="has finished"):
        stream(x)


def test_one_input_may_run_ahead_and_its_array_be_reused(load):
    stream, a = load(SUM).stream(), np.arange(200_000.0)
    assert len(stream(a, np.empty(0))) == 0
    a[:] = 0
    np.testing.assert_array_equal(stream(b=np.ones(200_000)), np.arange(200_000) + 1)


def test_without_inputs_it_makes_what_is_asked_for(load):
    stream = load("""
        ports: {outputs: {y: ones}}
        blocks: {ones: {type: constant_source, value: 1, length: 7}}
    """).stream()
    assert [stream(5).tolist(), stream(5).tolist(), len(stream.finish())] == [[1] * 5, [1] * 2, 0]


def test_a_source_inside_ends_with_the_input(load):
    stream = load("""
        ports: {inputs: {x: mix.a}, outputs: {y: mix}}
        blocks: {ones: {type: constant_source, value: 1}, mix: {type: add}}
        connections: [ones -> mix.b]
    """).stream()
    assert [stream([1.0, 2]).tolist(), stream.finish([5.0]).tolist()] == [[2, 3], [6]]


@pytest.mark.parametrize(
    ("blocks", "message"),
    [
        ("{first: {type: normalize}}", "needs the whole record"),
        ("{first: {type: gain, enabled: false}}", "output 'y' is switched off"),
        (
            "{first: {type: gain}, a: {type: constant_source}, b: {type: null_sink}}\n"
            "connections: [a -> b]",
            "would never end",
        ),
    ],
)
def test_graphs_that_cannot_stream_are_refused(load, blocks, message):
    graph = load(f"ports: {{inputs: {{x: first}}, outputs: {{y: first}}}}\nblocks: {blocks}")
    with pytest.raises(InputError, match=message):
        graph.stream()(np.ones(3))


def test_bad_calls_are_refused(load):
    with pytest.raises(InputError, match="ports"):
        Flowgraph().stream()
    with pytest.raises(InputError, match="ports"):
        load("blocks: {a: {type: gain}}").stream()
    with pytest.raises(InputError, match="nothing is connected to its input 'b'"):
        load(SUM).stream()(np.ones(3))
    stream = load(ECHO.replace("type: skip, samples: 2", "type: running_median")).stream()
    stream(np.ones(3))
    with pytest.raises(InputError, match="began as real samples, and is now complex"):
        stream(np.ones(3, complex))
    with pytest.raises(RunError, match=r"at sample 4: .*NaN"):
        stream([1, np.nan])
