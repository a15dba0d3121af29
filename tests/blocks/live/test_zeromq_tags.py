"""GNU Radio's tags over ZeroMQ on loopback, without GNU Radio."""

import struct
import time

import numpy as np
import pytest
import stand_ins
import zmq

from corrflow.blocks import Threshold, ZeroMQSink, ZeroMQSource
from corrflow.blocks.live import pmt, streams
from corrflow.blocks.live.zeromq_tags import Tag, header, split_message
from corrflow.runtime import Flowgraph, RunError
from corrflow.runtime.testing.fixtures import player

# What GNU Radio's pmt.serialize_str gives, in 3.10.5 and 3.10.11 alike.
BOTH_WAYS = [
    (True, "00"),
    (None, "06"),
    ("ab", "02 0002 6162"),
    (5, "03 00000005"),
    (-(2**40), "0d ffffff0000000000"),
    (1.5, "04 3ff8000000000000"),
    (1 + 2j, "05 3ff0000000000000 4000000000000000"),
    ((1, "a"), "0c 00000002 03 00000001 02 0001 61"),
    ([1], "08 00000001 03 00000001"),
    ({"b": 2, "a": 1}, "09 07 02 0001 62 03 00000002 09 07 02 0001 61 03 00000001 06"),
]
ONLY_READ = [
    (7, "0b 0000000000000007"),
    ((1, 2), "07 03 00000001 03 00000002"),
    ([1, 2], "07 03 00000001 07 03 00000002 06"),
    ([1 + 2j], "0a 0a 00000001 01 00 3f800000 40000000"),
    ([-1], "0a 03 00000001 01 00 ffff"),
]


@pytest.mark.parametrize(("value", "digits"), BOTH_WAYS + ONLY_READ, ids=repr)
def test_gnu_radios_values_are_read(value, digits):
    data = bytes.fromhex(digits)
    reader = pmt.Reader(data + b"rest")
    assert (reader.value(), reader.position) == (value, len(data))


@pytest.mark.parametrize(("value", "digits"), BOTH_WAYS, ids=repr)
def test_values_are_written_as_gnu_radio_writes_them(value, digits):
    assert pmt.serialize(value) == bytes.fromhex(digits)


def message(first, samples, tags):
    return header(first, tags) + np.float32(samples).tobytes()


@pytest.mark.parametrize(
    "value",
    ["", "63", "08 ffffffff", "0800000001" * 5000, "09 06", "0a 63"],
    ids=lambda text: text[:12],
)
def test_a_malformed_tag_is_refused(value):
    bad = b"\xf0\x5f\x01" + struct.pack("<QQQ", 0, 1, 0) + b"\6" + bytes.fromhex(value)
    with stand_ins.publisher([bad]) as address, pytest.raises(RunError, match="cannot be read"):
        ZeroMQSource(address=address, length=1)()


def test_a_late_subscribers_tags_count_from_its_first_sample():
    messages = [
        message(900, [1, 2, 3], [(2, Tag("a", 1.5)), (3, Tag("outside", 0))]),
        message(2000, [4, 5], [(0, Tag("b", "x" * 300))]),
    ]
    with stand_ins.publisher(messages) as address, pytest.warns(UserWarning, match="were cut"):
        y, tags = ZeroMQSource(address=address, length=5)(outputs=["y", "tags"])
    assert y.tolist() == [1, 2, 3, 4, 5]
    assert tags[["start", "key"]].tolist() == [(2, "a"), (3, "b")]
    np.testing.assert_array_equal(tags["number"], [1.5, np.nan])


@pytest.mark.filterwarnings("ignore:.*fell behind")
def test_tags_stay_on_their_samples_after_an_overrun(monkeypatch):
    monkeypatch.setattr(streams, "BACKLOG_BYTES", 4000)

    def serve(server, request):
        for n in range(400 if request == b"\1" else 0):
            server.send(message(n * 500, [n] * 500, [(0, Tag("n", n))]))
            time.sleep(0.001)

    with stand_ins.peer(zmq.XPUB, serve) as address:
        stream = ZeroMQSource(address=address).stream(outputs=["y", "tags"])
        parts = [stream(1)]
        while not stream.report["overruns"]:
            time.sleep(0.001)
        parts += [stream(5000), stream.finish()]
    y, tags = map(np.concatenate, zip(*parts, strict=True))
    assert np.diff(tags["number"]).max() > 1
    np.testing.assert_array_equal(tags["number"], y[::500])
    np.testing.assert_array_equal(tags["start"], np.arange(0, len(y), 500))


@pytest.mark.parametrize("delay", ["default", 0])
def test_events_are_sent_on_their_samples_or_reported_late(delay):
    x, taken = np.zeros(400_000, np.float32), []
    x[100:70_000] = x[200_000:200_003] = x[-1] = 1
    with stand_ins.peer(zmq.PULL, lambda _, data: taken.append(split_message(data))) as address:
        graph, settings = Flowgraph(), {} if delay == "default" else {"tag_delay": delay}
        graph.add(ZeroMQSink(address=address, pattern="push", bind=False, **settings), "sink")
        graph.connect(graph.add(player(x, "x")), graph.add(Threshold(level=0.5)), "sink.tags")
        graph.connect("x", "sink")
        result, deadline = graph.run(), time.monotonic() + 20
        while sum(len(data) for _, data in taken) < x.nbytes and time.monotonic() < deadline:
            time.sleep(0.01)
    assert b"".join(data for _, data in taken) == x.tobytes()
    firsts = np.cumsum([0, *(len(data) // 4 for _, data in taken)])
    tags = [(firsts[k] + n, tag) for k, (own, _) in enumerate(taken) for n, tag in own]
    if delay == "default":
        assert [(n, tag.key, tag.value["start"]) for n, tag in tags] == [
            (n, "event", n) for n in (100, 200_000, 399_999)
        ]
        assert not result.warnings
    else:
        assert tags[0][0] > 100 == tags[0][1].value["start"]
        assert "Raise `tag_delay`" in result.warnings[0]
