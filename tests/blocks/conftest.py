"""Gives each live block something to talk to while the conformance check runs it."""

import contextlib
import dataclasses
import sys

import numpy as np
import pytest

from corrflow import blocks


@pytest.fixture(autouse=True)
def _outside_world(request, monkeypatch, tmp_path_factory):
    is_check = request.node.originalname in ("test_block_conforms", "test_block_stays_in_bounds")
    name = request.node.callspec.params["name"] if is_check else ""
    if not name.startswith(("sound_card", "zeromq", "stdin", "stdout")):
        yield
        return
    import stand_ins
    import zmq

    def use(cls, **example):
        traits = dataclasses.replace(cls.spec.traits, examples=[example])
        monkeypatch.setattr(cls.spec, "traits", traits)

    def before_each_run(cls, action):
        begin = cls.begin
        monkeypatch.setattr(cls, "begin", lambda self: (action(), begin(self))[1])

    taken = bytearray()
    with contextlib.ExitStack() as stack:
        if name.startswith("sound_card"):
            monkeypatch.setitem(sys.modules, "sounddevice", stand_ins.SoundCard())
            use(blocks.SoundCardSink, buffer=5)  # all of the signal, so that no run has underruns
        elif name == "zeromq_source":
            messages = np.array_split(stand_ins.SAMPLES[:6000], 7)
            use(blocks.ZeroMQSource, address=stack.enter_context(stand_ins.publisher(messages)))
        elif name == "zeromq_sink":
            peer = stand_ins.peer(zmq.PULL, lambda _, message: taken.extend(message))
            use(blocks.ZeroMQSink, address=stack.enter_context(peer), pattern="push", bind=False)
        else:
            path = tmp_path_factory.mktemp("pipe") / "samples"
            stand_ins.SAMPLES.tofile(path)
            file = stack.enter_context(path.open("r+b", buffering=0))
            monkeypatch.setattr(sys, "stdin", file)
            before_each_run(blocks.StdinSource, lambda: file.seek(0))
            before_each_run(blocks.StdoutSink, lambda: monkeypatch.setattr(sys, "stdout", file))
        yield
    assert name != "zeromq_sink" or taken
