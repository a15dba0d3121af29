import numpy as np
import pytest
import soundfile
from reference import echoes
from reference.echoes import RATE, Call, echo_reduction, room, through
from scipy import signal

from corrflow.blocks import EchoCanceller, MatchLength
from corrflow.blocks.echo import transform
from corrflow.flowgraphs import examples
from corrflow.runtime import CorrflowError, Flowgraph


def cancelled(call, rate=RATE, **settings):
    return EchoCanceller(**settings)(call.far, call.microphone, rate=rate).error


def bursts(random, count):
    """Coloured noise that comes and goes like syllables."""
    envelope = np.repeat(random.random(count // 2000 + 1) ** 3, 2000)[:count]
    return envelope * signal.lfilter([1], [1, -0.8], random.standard_normal(count))


def generated(seed=0, near=0.003, count=6 * RATE, **path):
    random = np.random.default_rng(seed)
    far, near = bursts(random, count), near * bursts(random, count)
    return Call(far, through(room(random, **path), far) + near, near)


@pytest.mark.parametrize("bins", [128, 256])
def test_the_transform_is_the_dft_a_quarter_of_a_bin_off(bins, rng):
    frame, plan = rng.standard_normal(2 * bins), transform.plan_transform(bins)
    spectrum = frame.copy()
    transform.forward(plan, spectrum)
    powers = (spectrum[:bins] ** 2 + spectrum[bins:] ** 2)[transform.bin_order(bins)]
    np.testing.assert_allclose(powers, abs(np.fft.rfft(frame, 4 * bins)[1::2]) ** 2, atol=1e-9)
    transform.inverse(plan, spectrum)
    np.testing.assert_allclose(spectrum, frame, atol=1e-12)


@pytest.mark.parametrize(
    ("rate", "delay"), [(8000, 0), (16_000, 498), (16_000, 7000), (48_000, 9000)]
)
def test_finds_the_delay(rate, delay):
    call = generated(count=6 * rate, length=900, delay=delay)
    stream = EchoCanceller(length=1024).stream(rate=rate)
    assert echo_reduction(call, stream.finish(call.far, call.microphone).error) > 30
    assert 10 <= stream.state.report()["delay"] * rate - delay <= 120


def test_holds_through_double_talk_because_of_its_weights():
    class Unweighted(EchoCanceller):
        kernel_width = np.inf

    call = generated(near=1)
    plain = Unweighted()(call.far, call.microphone).error
    assert echo_reduction(call, cancelled(call)) > max(18, echo_reduction(call, plain) + 3)


@pytest.mark.parametrize("delays", [(0, 0), (4000, 300), (300, 6000)])
def test_recovers_after_the_path_changes(delays, rng):
    call = generated(near=0.1, count=8 * RATE, delay=delays[0])
    call.microphone[2 * RATE :] = (through(room(rng, delay=delays[1]), call.far) + call.near)[
        2 * RATE :
    ]
    assert echo_reduction(call, cancelled(call, length=2048)) > 20


def test_takes_a_response_of_a_second():
    call = generated(count=20 * RATE, length=RATE - 200)
    assert echo_reduction(call, cancelled(call, length=RATE)) > 20


def test_never_makes_the_signal_louder(rng):
    call = generated(near=0.3, count=375 * 256)
    call.microphone[3 * RATE :] = call.near[3 * RATE :]  # the loudspeaker is unplugged
    before, after = (
        (y.reshape(-1, 256) ** 2).sum(axis=1) for y in (call.microphone, cancelled(call))
    )
    assert (after <= 1.2501 * before).all()
    assert (after.cumsum() <= 1.000001 * before.cumsum()).all()


@pytest.mark.parametrize("far_level", [0, 1])
def test_leaves_a_microphone_without_echo_as_it_is(far_level):
    call = generated(near=1)
    with pytest.warns(UserWarning, match="found no echo"):
        error = cancelled(Call(far_level * call.far, call.near, call.near))
    np.testing.assert_array_equal(error, call.near)


@pytest.mark.parametrize("scales", [(1e-30, 1e-30), (1e30, 1e30), (32768, 1e-3)])
def test_levels_do_not_matter(scales):
    call = generated(near=0.3)
    far, microphone = ((y * scale).astype("f") for y, scale in zip(call, scales, strict=False))
    error = EchoCanceller()(far, microphone).error
    assert error.dtype == "f"
    expected = echo_reduction(call, cancelled(call))
    assert echo_reduction(call, error.astype(float) / scales[1]) == pytest.approx(expected, abs=0.1)


def test_offsets_do_no_harm_and_the_microphones_stays():
    far, microphone, near = generated()
    call = Call(far + 2, microphone + 3, near + 3)
    assert echo_reduction(call, cancelled(call)) > 30


@pytest.mark.parametrize("gain", [0, 0.01])
def test_starts_late_and_keeps_the_path_while_muted(gain):
    far, microphone, near = generated(count=8 * RATE)
    level = np.ones(len(far))
    level[:RATE] = gain
    level[5 * RATE : 7 * RATE] = 0
    error = cancelled(Call(far, level * microphone, near))
    assert not error[5 * RATE + 256 : 7 * RATE - 256].any()
    assert np.std((error - near)[-RATE // 2 :]) < 0.05 * microphone.std()


@pytest.mark.parametrize("rate", [8000, 16_000, 44_100, 48_000])
def test_a_stream_is_at_most_16_ms_late(rate):
    call, stream = generated(), EchoCanceller().stream(rate=rate)
    given = np.cumsum(
        [len(stream(call.far[n : n + 1], call.near[n : n + 1]).error) for n in range(1100)]
    )
    assert (np.arange(1, 1101) - given).max() < 0.016 * rate


def test_refuses_a_length_past_the_limit():
    with pytest.raises(CorrflowError, match="length: must be at most 262,144 samples"):
        EchoCanceller(length=10**9)([0.0], [0.0])


def test_beats_the_textbook_filter_on_recorded_calls(data):
    calls = [echoes.recorded(data, name) for name in echoes.TUNING + echoes.HELD_OUT]
    ours = [echo_reduction(call, cancelled(call, length=2048)) for call in calls]
    textbook = [echo_reduction(call, echoes.textbook_kalman(call, 2048)) for call in calls]
    assert np.mean(ours) > np.mean(textbook) + 3
    device = echoes.device(data, "single")
    assert echo_reduction(device, cancelled(device)) > 10


@pytest.mark.parametrize("surplus", [-300, 300])
def test_the_example_takes_files_of_unequal_length(surplus, tmp_path):
    far, microphone, near = (0.05 * y for y in generated())
    soundfile.write(tmp_path / "far.wav", np.r_[far, far][: len(far) + surplus], RATE)
    soundfile.write(tmp_path / "call.flac", microphone, RATE, "PCM_24")
    files = {"recording": str(tmp_path / "call.flac"), "far": str(tmp_path / "far.wav")}
    Flowgraph.load(examples()["echo"]).run(files | {"plot.enabled": False}, out=tmp_path)
    cleaned = soundfile.read(tmp_path / "cleaned.flac")[0]
    assert len(cleaned) == len(microphone)
    assert np.std((cleaned - near)[3 * RATE : -300]) < 0.03 * microphone.std()


def test_match_length_refuses_another_rate(load):
    graph = load("""
        blocks:
          a: {type: array_source, values: [1, 2], rate: 8000}
          b: {type: array_source, values: [1], rate: 16000}
          match: {type: match_length}
          sink: {type: null_sink}
        connections: [a -> match -> sink, b -> match.like]
    """)
    with pytest.raises(CorrflowError, match="Resample one"):
        graph.run()
    assert MatchLength()([1, 2, 3], [0, 0]).tolist() == [1, 2]


@pytest.mark.parametrize("port", [0, 1])
def test_recovers_from_one_huge_sample(port):
    call = generated(near=0.1, count=10 * RATE)
    spoilt = Call(*map(np.copy, call))
    spoilt[port][RATE] = 1e6
    assert echo_reduction(call, cancelled(spoilt)) > 20


@pytest.mark.parametrize("rise", [5, 50])
@pytest.mark.parametrize(("in_far", "in_microphone"), [(1, 0), (0, 1), (1, -1)])
def test_a_drifting_offset_does_no_harm(in_far, in_microphone, rise):
    far, microphone, near = generated(count=8 * RATE)
    drift = np.linspace(0, rise * far.std(), len(far))
    call = Call(far + in_far * drift, *(y + in_microphone * drift for y in (microphone, near)))
    assert echo_reduction(call, cancelled(call)) > 27
