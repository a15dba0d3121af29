"""ZeroMQ on loopback, against GNU Radio's own blocks where it is installed."""

import contextlib
import os
import shutil
import subprocess
import threading
import time

import numpy as np
import pytest
import stand_ins
import zmq
from stand_ins import SAMPLES, free_address

from corrflow.blocks import ConstantSource, ZeroMQSink, ZeroMQSource
from corrflow.blocks.live import streams
from corrflow.runtime import Flowgraph, InputError, RunError
from corrflow.runtime.testing.fixtures import player

IQ = SAMPLES.view("<c8")


@pytest.fixture(scope="module")
def radio():
    """Runs a chain of GNU Radio blocks, given as source code, in a process of its own."""
    python = os.environ.get("GNURADIO_PYTHON", "/usr/bin/python3")
    probe = [python, "-c", "import gnuradio.zeromq"]
    if not shutil.which(python) or subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("GNU Radio is not installed; GNURADIO_PYTHON names a Python that has it")

    @contextlib.contextmanager
    def start(chain, then="top.run()"):
        script = "import time; from gnuradio import blocks, gr, zeromq; top = gr.top_block(); "
        script += f"chain = [{chain}]; top.connect(*chain)\n{then}"
        with subprocess.Popen([python, "-c", script]) as process:
            try:
                yield process
            finally:
                process.kill()

    return start


def execute(*blocks):
    graph = Flowgraph()
    names = [graph.add(block) for block in blocks]
    if len(names) > 1:
        graph.connect(*names)
    return within_a_minute(graph.prepare())


def within_a_minute(run):
    """A peer that has failed would leave the run waiting."""
    (limit := threading.Timer(60, run.stop)).start()
    try:
        return run.execute()
    finally:
        limit.cancel()


@pytest.mark.parametrize(("theirs", "ours"), [("pub", "sub"), ("push", "pull")])
def test_from_gnu_radio(radio, tmp_path, theirs, ours):
    IQ.tofile(path := tmp_path / "iq")
    address = free_address()
    chain = f"blocks.file_source(8, '{path}', True), blocks.throttle(8, 1e6), "
    with radio(chain + f"zeromq.{theirs}_sink(8, 1, '{address}')"):
        source = ZeroMQSource(address=address, pattern=ours, sample_type="complex64", length=10**5)
        found = execute(source)["zeromq_source"]
    first = int(np.flatnonzero(found[0] == IQ)[0])  # a subscriber joins in the middle
    np.testing.assert_array_equal(found, np.resize(np.roll(IQ, -first), 10**5))
    assert ours == "sub" or first == 0


@pytest.mark.parametrize(("ours", "theirs"), [("pub", "sub"), ("push", "pull")])
def test_to_gnu_radio(radio, tmp_path, ours, theirs):
    address, path = free_address(), tmp_path / "iq"
    chain = f"zeromq.{theirs}_source(8, 1, '{address}'), blocks.file_sink(8, '{path}')"
    then = f"top.start()\nwhile chain[1].nitems_read(0) < {len(IQ)}: time.sleep(0.01)\n"
    with radio(chain, then + "top.stop(); top.wait(); chain[1].close()") as process:
        result = execute(player(IQ, "iq"), ZeroMQSink(address=address, pattern=ours))
        assert process.wait(20) == 0
    np.testing.assert_array_equal(np.fromfile(path, "<c8"), IQ)
    assert result.results["zeromq_sink"] == {"samples": len(IQ), "dropped": 0}


def test_gnu_radio_s_tags_are_not_taken_for_samples(radio):
    address = free_address()
    chain = f"blocks.vector_source_f([1, 2], True), zeromq.push_sink(4, 1, '{address}', 100, True)"
    with radio(chain):
        result = execute(ZeroMQSource(address=address, pattern="pull", length=50_000))
    np.testing.assert_array_equal(result["zeromq_source"], np.resize([1, 2], 50_000))


def test_gnu_radio_s_tags_come_as_events_and_go_back(radio, tmp_path):
    there, back, path = free_address(), free_address(), tmp_path / "tags"
    values = {0: (17, 0.25), 7: 1024, 30_000: "idle", 49_999: {"gain": [1j, None, True]}}
    tags = ", ".join(
        f"gr.python_to_tag(dict(offset={n}, key=gr.pmt.intern('k{n}'), value=gr.pmt.to_pmt({v!r})))"
        for n, v in values.items()
    )
    chain = f"blocks.vector_source_f(range(50_000), True, 1, [{tags}]), "
    chain += f"zeromq.push_sink(4, 1, '{there}', 100, True)"
    then = f"""
top.connect(zeromq.pull_source(4, 1, '{back}', 100, True), sink := blocks.vector_sink_f())
top.start()
while len(sink.data()) < 50_000: time.sleep(0.01)
assert sink.data() == list(range(50_000))
found = [(t.offset, str(t.key), gr.pmt.to_python(t.value)) for t in sink.tags()]
print(found, file=open('{path}', 'w'), flush=True)
import os; os._exit(0)"""
    graph = Flowgraph()
    graph.add(ZeroMQSource(address=there, pattern="pull", length=50_000, rate=1e3), "source")
    graph.add(ZeroMQSink(address=back, pattern="push"), "sink")
    graph.connect("source", "sink")
    graph.connect("source.tags", "sink.tags")
    with radio(chain, then) as process:
        events = within_a_minute(graph.prepare(keep=["source.tags"]))["source.tags"]
        assert process.wait(20) == 0
    assert events[["start", "value"]].tolist() == [(n, repr(v)) for n, v in values.items()]
    assert events[1].tolist() == (7, 0.007, "k7", "1024", 1024)
    assert path.read_text().strip() == str([(n, f"k{n}", v) for n, v in values.items()])


def test_gnu_radio_s_key(radio, tmp_path):
    address, path = free_address(), tmp_path / "iq"
    chain = f"zeromq.sub_source(8, 1, '{address}', key='iq'), blocks.file_sink(8, '{path}')"
    then = f"top.start()\nwhile chain[1].nitems_read(0) < {len(IQ)}: time.sleep(0.01)\n"
    with radio(chain, then + "top.stop(); top.wait(); chain[1].close()") as process:
        with pytest.raises(RunError, match="key: a receiver takes only the key 'iq'"):
            execute(player(IQ, "iq"), ZeroMQSink(address=address))
        execute(player(IQ, "iq"), ZeroMQSink(address=address, key="iq"))
        assert process.wait(20) == 0
    np.testing.assert_array_equal(np.fromfile(path, "<c8"), IQ)


def test_a_peer_of_the_wrong_pattern_is_named():
    with stand_ins.publisher([]) as address:
        with pytest.raises(RunError, match=r"pattern: .* not a PUSH socket"):
            execute(ZeroMQSource(address=address, pattern="pull", length=9))
        with pytest.raises(RunError, match=r"pattern: .* not a PULL socket"):
            execute(player(IQ, "iq"), ZeroMQSink(address=address, pattern="push", bind=False))


def test_a_blocked_subscriber_keeps_to_its_limit(monkeypatch):
    monkeypatch.setattr(streams, "BACKLOG_BYTES", 2**20)
    with zmq.Context() as context, context.socket(zmq.XPUB) as sender:
        sender.linger, sender.xpub_nodrop, sender.sndhwm = 0, 1, 4
        sender.sndtimeo = sender.rcvtimeo = 20_000
        port = sender.bind_to_random_port("tcp://127.0.0.1")

        def flood():
            sender.recv()
            for _ in range(300):
                sender.send(bytes(2**20))

        (thread := threading.Thread(target=flood)).start()
        stream = ZeroMQSource(address=f"tcp://127.0.0.1:{port}").stream()
        stream(1)
        thread.join()
        time.sleep(0.2)
        # All but what the backlog and the queues of both sockets can hold is counted as lost.
        with pytest.warns(UserWarning, match=r"fell behind: 2[5-9]\d overruns"):
            stream.finish()


def test_a_sender_that_is_far_ahead_does_not_stall_the_source():
    with zmq.Context() as context, context.socket(zmq.PUSH) as sender:
        sender.linger = 0
        address = f"tcp://127.0.0.1:{sender.bind_to_random_port('tcp://127.0.0.1')}"
        source = ZeroMQSource(address=address, pattern="pull", length=900)
        messages = np.arange(900, dtype=np.float32).reshape(-1, 1)
        (sending := threading.Thread(target=lambda: [*map(sender.send, messages)])).start()
        found = execute(source)["zeromq_source"]
        sending.join()
    np.testing.assert_array_equal(found, np.arange(900))


def test_the_defaults_stay_on_this_computer():
    for block in ZeroMQSource(), ZeroMQSink():
        assert block.address.startswith("tcp://127.0.0.1:")


def test_an_address_cannot_name_a_file(tmp_path):
    with pytest.raises(InputError, match="address: must be like"):
        ZeroMQSink(address=f"ipc://{tmp_path}/notes")([1.0])


def test_a_port_in_use_is_named():
    with stand_ins.publisher([]) as address, pytest.raises(RunError, match="already in use"):
        ZeroMQSink(address=address)([1.0])


def test_a_message_of_another_type_is_refused():
    with stand_ins.publisher([bytes(12)]) as address, pytest.raises(RunError, match="sample_type"):
        execute(ZeroMQSource(address=address, sample_type="complex64", length=9))


@pytest.mark.parametrize("pattern", ["pub", "push"])
@pytest.mark.parametrize("length", [None, 10**6])
def test_without_a_receiver_stop_acts_and_the_loss_is_counted(pattern, length):
    graph = Flowgraph()
    sink = ZeroMQSink(address=free_address(), pattern=pattern)
    graph.connect(graph.add(ConstantSource(length=length)), graph.add(sink))
    run = graph.prepare()

    def stop_once_begun():
        while not run.network.nodes["zeromq_sink"].begun:
            time.sleep(0.01)
        run.stop()

    threading.Thread(target=stop_once_begun, daemon=True).start()
    result = run.execute()
    assert result["zeromq_sink.samples"] == 0 < result["zeromq_sink.dropped"]
    assert "no receiver" in result.warnings[0]
