"""Durations and frequencies with units, and waveforms from files that have a rate of their own."""

import pickle
from typing import Annotated

import numpy as np
import pytest
import soundfile

from corrflow.blocks import ConstantSource, Delay, FIRFilter, SineSource
from corrflow.runtime import Array, Block, Flowgraph, In, InputError, Param, Real, Span

X = np.zeros(3)


class Echo(Block):
    """Reports the values that it is given."""

    count: Annotated[int, Param(unit="samples", ge=1, live=True)] = 1
    time: Annotated[float, Param(unit="s")] = "20 ms"
    tone: Annotated[float, Param(unit="Hz")] = 1.0
    span: Annotated[Span, Param(unit="s")] = Span()
    shape: Annotated[Array | None, Param(waveform=True)] = None

    def work(self, x: In[Real]):
        pass

    def report(self):
        return self.parameters


@pytest.mark.parametrize(
    ("name", "written", "value"),
    [
        ("count", 160, 160),
        ("count", "160 samples", 160),
        ("count", "10 ms", 160),
        ("count", "10ms", 160),
        ("count", "1e4 µs", 160),
        ("count", "0.5 min", 480_000),
        ("time", 0.01, 0.01),
        ("time", "10 ms", 0.01),
        ("time", "160 samples", 0.01),
        ("time", "2 h", 7200),
        ("tone", "2.4 MHz", 2.4e6),
        ("tone", "-1.1kHz", -1100),
        ("tone", "5 mHz", 0.005),
        ("span", "10..20 ms", Span(0.01, 0.02)),
        ("span", "500 ms..2", Span(0.5, 2)),
        ("span", "1 min..", Span(60)),
    ],
)
def test_units_in_python_files_and_settings(load, name, written, value):
    assert Echo(**{name: written})(X, rate=16000)[name] == value
    graph = load(f"""
        variables: {{given: {written}}}
        blocks:
          source: {{type: constant_source, length: 3, rate: 16 kHz}}
          plain: {{type: echo, {name}: {written}}}
          named: {{type: echo, {name}: $given}}
          set: {{type: echo}}
        connections: [source -> plain, source -> named, source -> set]
    """)
    graph.registry.register(Echo)
    results = graph.run({f"set.{name}": written}).results
    found = [results[block][name] for block in ("plain", "named", "set")]
    assert found == [list(value) if name == "span" else value] * 3


def test_a_default_and_a_live_change_may_have_units():
    stream = Echo().stream(rate=1000)
    stream(X)
    stream.set(count="0.25 s")
    assert (stream.report["time"], stream.report["count"]) == (0.02, 250)


def test_a_source_counts_by_its_own_rate():
    assert len(ConstantSource(length="1.5 s", rate="2 kHz")()) == 3000
    tone = SineSource(length="2 ms", rate="4 kHz", frequency="1 kHz")()
    np.testing.assert_allclose(tone, [0, 1, 0, -1] * 2, atol=1e-12)


def test_variables_with_units(load):
    graph = load("""
        variables: {rate: 2 kHz, lag: 3, wait: 2 ms}
        blocks:
          source: {type: constant_source, length: 9, rate: rate / 2}
          first: {type: delay, samples: $lag ms}
          second: {type: delay, samples: wait}
        connections: [source -> first -> second]
    """)
    assert graph.run()["second"].tolist() == [0] * 5 + [1] * 4
    assert "'2 ms' is not a number" in graph.check({"second.samples": "2 * wait"})[0].message


def test_a_saved_graph_keeps_the_unit(tmp_path):
    graph = Flowgraph(variables={"rate": 1000})
    graph.connect(
        graph.add(ConstantSource(length=5), rate="rate"), graph.add(Delay(samples="2 ms"))
    )
    graph.save(tmp_path / "graph.yaml")
    assert Flowgraph.load(tmp_path / "graph.yaml").run({"rate": 2000})["delay"].sum() == 1


@pytest.mark.parametrize(
    ("name", "written", "rate", "message"),
    [
        ("count", "10 ms", None, "needs a sample rate"),
        ("count", "1 us", 1000, "at least 1, not 0. That is 1e-06 s at 1 kHz"),
        ("count", "1.5 samples", 1000, "whole number"),
        ("count", "10 Hz", 1000, "It is a duration"),
        ("tone", "10 ms", 1000, "It is a frequency"),
        ("tone", "2.4 mhz", 1000, "cannot be in 'mhz'"),
        ("span", "1..9 samples", 1000, "span of time"),
    ],
)
def test_wrong_units_are_named(name, written, rate, message):
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        Echo(**{name: written})(X, rate=rate)


def pulse(rate):
    times = np.arange(round(0.4 * rate)) / rate
    return np.exp(-(((times - 0.2) / 0.04) ** 2)) / 2 + 0.1


@pytest.mark.parametrize("rate", [400, 60])
def test_a_waveform_file_is_resampled_to_the_signals_rate(tmp_path, rate):
    soundfile.write(tmp_path / "pulse.wav", np.c_[pulse(rate), -pulse(rate)], rate, "FLOAT")
    block = pickle.loads(pickle.dumps(Echo(shape=tmp_path / "pulse.wav"))).replace(count=2)
    with pytest.warns(UserWarning, match=f"is at {rate} Hz, and the signal at 100 Hz"):
        shape = block(X, rate=100)["shape"]
    np.testing.assert_allclose(shape, [pulse(100), -pulse(100)], atol=2e-3)

    graph = Flowgraph()
    graph.connect(graph.add(ConstantSource(length=3, rate=100)), graph.add(block))
    np.testing.assert_allclose(graph.run()["echo.shape"], shape)


@pytest.mark.filterwarnings("error")
def test_a_waveform_file_at_the_signals_rate_is_left_alone(tmp_path):
    soundfile.write(tmp_path / "pulse.wav", pulse(100), 100, "DOUBLE")
    for rate in 100, None:
        shape = Echo(shape=tmp_path / "pulse.wav")(X, rate=rate)["shape"]
        np.testing.assert_array_equal(shape, pulse(100))


def test_other_arrays_are_not_resampled_but_the_rates_are_named(tmp_path):
    soundfile.write(tmp_path / "taps.wav", [0.5, 0.25], 400, "DOUBLE")
    with pytest.warns(UserWarning, match="400 Hz, and the signal at 100 Hz. Its numbers are used"):
        y = FIRFilter(taps=tmp_path / "taps.wav")([1, 0, 0], rate=100)
    assert y.tolist() == [0.5, 0.25, 0]


def test_the_readers_warnings_and_advice_reach_the_user(tmp_path):
    (tmp_path / "lost.csv").write_text("a\n1\n2\n\n3\n4\n")
    with pytest.warns(UserWarning, match="shape: .*lost.csv"):
        Echo(shape=tmp_path / "lost.csv")(X)
    (tmp_path / "gap.csv").write_text("a\n1\n2\nNA\n3\n4\n")
    with pytest.raises(InputError, match=r"line 4.*Correct") as refusal:
        Echo(shape=tmp_path / "gap.csv")
    assert "gaps" not in str(refusal.value)
