"""Blocks under GNU Radio's own scheduler, and in programs that its `grcc` has written."""

import gc
import itertools
import os
import shutil
import subprocess
import sys
import threading
import time
import weakref
from pathlib import Path

import numpy as np
import pytest
from ruamel.yaml import YAML

from corrflow import blocks
from corrflow.interop.gnuradio import wrap

REASON = "needs a GNU Radio that this Python can import, such as conda-forge's"
gr = pytest.importorskip("gnuradio.gr", reason=REASON, exc_type=ImportError)
radio = pytest.importorskip("gnuradio.blocks")
pmt = pytest.importorskip("pmt")


def wait(top):
    """Wait for the end, and fail rather than hang."""
    (watchdog := threading.Timer(60, top.stop)).start()
    top.wait()
    assert not watchdog.finished.is_set(), "the flowgraph did not end"
    watchdog.cancel()


def run(block, *inputs, outputs="f", tags=(), messages=None, most=10**7):
    """Returns a sink for each letter of `outputs`, and the messages from one port."""
    top, store = gr.top_block(), radio.message_debug()
    for port, x in enumerate(inputs):
        source = radio.vector_source_c if np.iscomplexobj(x) else radio.vector_source_f
        top.connect(source(x.ravel().tolist(), False, x[0].size, tags), (block, port))
    sinks = []
    for port, letter in enumerate(outputs):
        size = block.output_signature().sizeof_stream_item(port) // {"f": 4, "c": 8, "b": 1}[letter]
        sinks.append(getattr(radio, f"vector_sink_{letter}")(size))
        top.connect((block, port), sinks[-1])
    if messages:
        top.msg_connect(block, messages, store, "store")
    top.start(most)
    wait(top)
    return sinks, [pmt.to_python(store.get_message(n)) for n in range(store.num_messages())]


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


@pytest.fixture
def x(rng):
    return rng.standard_t(3, 100_003).astype(np.float32)


@pytest.mark.parametrize(("length", "most"), [(1, 10**7), (1003, 7), (100_003, 10**7)])
@pytest.mark.parametrize(
    "block",
    [blocks.RunningMedian(), blocks.Decimate(factor=7), blocks.Frames(length=64, hop=48)],
    ids=repr,
)
def test_the_same_samples_to_the_last(block, length, most, x):
    [sink], _ = run(wrap(block, rate=8000), x[:length], most=most)
    expected = block(x[:length])
    expected = expected[0] if isinstance(expected, tuple) else expected
    np.testing.assert_array_equal(sink.data(), expected.ravel())


def test_channels_and_complex_samples(x):
    z = x[:100_000].view(np.complex64).reshape(-1, 2)
    [sink], _ = run(wrap(blocks.Gain(gain=2), np.complex64, inputs={"x": 2}), z, outputs="c")
    np.testing.assert_array_equal(sink.data(), 2 * z.ravel())


def test_two_inputs_end_with_the_shorter(x):
    [sink], _ = run(wrap(blocks.Add()), x, x[:777])
    np.testing.assert_array_equal(sink.data(), 2 * x[:777])


def test_events_messages_and_tags():
    x = np.zeros(50_003, np.float32)
    x[100:1500] = x[50_000:] = 1
    own = gr.python_to_tag({"offset": 7, "key": pmt.intern("own"), "value": pmt.from_long(5)})
    block = wrap(blocks.Threshold(level=0.5), rate=100, outputs=["above", "tagged"])
    (above, tagged), events = run(block, x, outputs="bf", tags=[own], messages="bursts")
    assert [event["time"] for event in events] == [1, 500]
    assert [(tag.offset, str(tag.key), pmt.to_python(tag.value)) for tag in tagged.tags()] == [
        (7, "own", 5),
        (100, "bursts", events[0]),
        (50_000, "bursts", events[1]),
    ]
    assert [tag.offset for tag in above.tags()] == [7]
    np.testing.assert_array_equal(tagged.data(), x)


def test_a_block_without_outputs_sees_all_its_input(x):
    block = wrap(blocks.ErrorScore())
    _, reports = run(block, x, -x, outputs="", messages="report")
    assert reports[-1] == block.report == blocks.ErrorScore()(x, -x)


def test_a_source_ends_with_a_head_after_it():
    top, sink = gr.top_block(), radio.vector_sink_f()
    top.connect(wrap(blocks.GaussianNoise(dtype="float32"), seed=3), radio.head(4, 9999), sink)
    top.start()
    wait(top)
    expected = blocks.GaussianNoise(dtype="float32", length=9999)(seed=3)
    np.testing.assert_array_equal(sink.data(), expected)


def test_a_failure_ends_the_flowgraph(x):
    x[5000] = np.nan
    run(block := wrap(blocks.RunningMedian()), x)
    assert "at sample 5000" in str(block.error)


def test_a_live_change_and_a_pause_keep_the_run():
    top, probe, block = gr.top_block(), radio.probe_signal_f(), wrap(blocks.Gain(), rate=8000)
    top.connect(radio.vector_source_f([1], True), block, probe)
    top.start()
    try:
        wait_until(lambda: probe.level() == 1)
        block.set_or_warn("gain", "loud")
        top.lock()
        top.unlock()
        block.set(gain=3)
        wait_until(lambda: probe.level() == 3)
    finally:
        top.stop()
        top.wait()
    assert block.error is None


def test_a_second_run_starts_afresh(x):
    top, source, sink = gr.top_block(), radio.vector_source_f(x.tolist()), radio.vector_sink_f()
    top.connect(source, _block := wrap(blocks.Decimate(factor=7)), sink)
    for _ in range(2):
        source.rewind()
        top.start()
        wait(top)
    np.testing.assert_array_equal(sink.data(), np.tile(blocks.Decimate(factor=7)(x), 2))


def test_a_finished_block_is_freed(x):
    block = wrap(blocks.Gain())
    worker = weakref.ref(block._worker)
    run(block, x)
    del block
    gc.collect()
    assert worker() is None


def test_an_output_can_be_joined_with_the_tagged_one(x):
    top, add, sink = gr.top_block(), radio.add_ff(), radio.vector_sink_f()
    block = wrap(blocks.Threshold(), rate=100, outputs=["above", "tagged"], tag_delay=90_000)
    top.connect(radio.vector_source_f(x.tolist()), block, radio.uchar_to_float(), add, sink)
    top.connect((block, 1), (add, 1))
    top.start()
    wait(top)
    np.testing.assert_array_equal(sink.data(), x + blocks.Threshold()(x).above)


def test_the_manuals_example_finds_a_preamble(rng, tmp_path, monkeypatch, capfd):
    page = (Path(__file__).parents[3] / "docs/gnuradio.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    np.save("preamble.npy", preamble := np.exp(2j * np.pi * rng.random(64)))
    capture = rng.normal(0, 0.2, (20_000, 2)) @ [1, 1j]
    capture[-64:] += preamble
    capture.astype(np.complex64).tofile("capture.cf32")
    exec(page.split("```py\n")[1].split("```")[0], {})
    assert "(start . 19936)" in capfd.readouterr().out


def grc_block(name, kind, **parameters):
    states = {"coordinate": [0, 0], "rotation": 0, "state": "enabled"}
    return {"name": name, "id": kind, "parameters": parameters, "states": states}


def test_grcc_writes_a_program_that_runs(corrflow, graph_file, tmp_path, x):
    echo = graph_file(
        """
        variables: {lag: 1}
        parameters: [lag]
        ports: {inputs: {x: [late, mix.a]}, outputs: {y: mix}}
        blocks: {late: {type: delay, samples: lag}, mix: {type: add}}
        connections: [late -> mix.b]
        """,
        "echo.yaml",
    )
    assert corrflow("gnuradio", echo, "--out", "palette").returncode == 0
    x.tofile(tmp_path / "in.f32")
    options = {"id": "program", "generate_options": "no_gui", "run_options": "run"}
    chain = [
        grc_block("source", "blocks_file_source", file="'in.f32'", type="float", repeat="False"),
        grc_block("smooth", "corrflow_running_median"),
        grc_block("louder", "corrflow_gain", p_gain="gain"),
        grc_block("echo", "corrflowgraph_echo", p_lag="5"),
        grc_block("sink", "blocks_file_sink", file="'out.f32'", type="float"),
    ]
    variables = [
        grc_block(n, "variable", value=v) for n, v in [("samp_rate", "8e3"), ("gain", "2")]
    ]
    wires = [[a["name"], "0", b["name"], "0"] for a, b in itertools.pairwise(chain)]
    content = {
        "options": {"parameters": options, "states": chain[0]["states"].copy()},
        "blocks": variables + chain,
        "connections": wires,
        "metadata": {"file_format": 1},
    }
    YAML().dump(content, tmp_path / "program.grc")
    grcc = shutil.which("grcc", path=Path(sys.executable).parent) or "grcc"
    scratch = {"GRC_BLOCKS_PATH": str(tmp_path / "palette"), "HOME": str(tmp_path)}
    subprocess.run([grcc, "program.grc"], cwd=tmp_path, env=os.environ | scratch, check=True)
    subprocess.run([sys.executable, "program.py"], cwd=tmp_path, check=True, timeout=120)
    y = 2 * blocks.RunningMedian()(x).median
    y[5:] += y[:-5].copy()
    np.testing.assert_array_equal(np.fromfile(tmp_path / "out.f32", np.float32), y)
    assert "self.louder.set_or_warn('gain', self.gain)" in (tmp_path / "program.py").read_text()
