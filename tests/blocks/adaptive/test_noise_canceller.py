import numpy as np
import pytest
import soundfile
from reference import cancelling
from reference.cancelling import Noisy, coloured, noise_reduction, with_mains, with_noise

from corrflow.blocks import ECGSource, NLMSFilter, NoiseCanceller
from corrflow.flowgraphs import examples
from corrflow.runtime import CorrflowError, Flowgraph

COUNT = 10_000


@pytest.fixture
def wanted(rng):
    return 3 + ECGSource(length=COUNT)().y + 0.02 * rng.standard_normal(COUNT)


def cleaned(case, **settings):
    return NoiseCanceller(**settings)(case.references, case.primary).error


def test_several_coloured_references_in_their_own_units(wanted):
    case = with_noise(wanted, coloured(1, COUNT, 3), 0)
    moved = case._replace(
        references=(case.references + np.array([0, 500, -40])) * [1e-30, 1, 1e200]
    )
    assert noise_reduction(case, cleaned(moved)) > 25
    assert cleaned(moved).mean() == pytest.approx(wanted.mean(), abs=0.05)


def test_chooses_a_long_filter_and_a_long_memory_where_they_help(wanted):
    case, stream = with_noise(wanted, coloured(1, COUNT), 0, taps=50), NoiseCanceller().stream()
    assert noise_reduction(case, stream.finish(*case[:2]).error) > 30
    report = stream.state.report()
    assert report["length"] == 64 and "memory" not in report


def test_takes_a_reference_that_comes_late(wanted, rng):
    noise = rng.standard_normal(COUNT + 3)
    case = Noisy(noise[:-3], wanted + noise[3:], wanted)
    assert noise_reduction(case, cleaned(case)) > 25


def test_follows_mains_that_drift_and_a_coupling_that_changes(wanted):
    for case in with_mains(wanted, 0.05), with_noise(wanted, coloured(1, COUNT), 0, change=True):
        assert noise_reduction(case, cleaned(case)) > 25


def test_impulses_in_the_signal_stay_and_do_no_harm(wanted, rng):
    case, impulses = (
        with_noise(wanted, coloured(1, COUNT), 0),
        rng.standard_cauchy(COUNT) ** 3 / 1e4,
    )
    case = Noisy(case.references, case.primary + impulses, wanted + impulses)
    assert noise_reduction(case, cleaned(case)) > 25


def test_frames_join_without_a_seam(rng):
    count = 2**16 + 50
    case = with_noise(0.01 * rng.standard_normal(count), 100 * coloured(1, count), 0)
    left = (cleaned(case, length=16) - case.wanted)[2**16 - 50 : -4]
    assert abs(left).max() < 0.1 * case.wanted.std()


@pytest.mark.parametrize("level", [0, 0.01])
def test_a_reference_that_starts_late(level, wanted):
    sources = coloured(1, COUNT) * np.where(np.arange(COUNT) < 4000, level, 1)[:, None]
    case = with_noise(wanted, sources, 0)
    assert noise_reduction(case, cleaned(case)) > 30


def test_warns_if_the_result_is_louder(wanted):
    case = with_noise(wanted, coloured(1, COUNT), 0)
    case.references[5000] = 3000
    with pytest.warns(UserWarning, match=r"made the signal \d+\.\d dB louder"):
        error = cleaned(case)
    assert np.std((error - wanted)[6000:]) < 0.05 * np.std(case.primary - wanted)


def test_refusals_name_the_cause(rng):
    with pytest.raises(CorrflowError, match="too few samples: 50, of at least 80"):
        NoiseCanceller(length=16)(*rng.standard_normal((2, 50)))
    with pytest.raises(CorrflowError, match="1,280 weights; the limit is 640"):
        NoiseCanceller(length=512)(np.ones((9, 2)), np.ones(9))


def test_the_example_writes_the_recordings_kind_of_file(wanted, tmp_path):
    case = with_noise((wanted - 3) / 10, coloured(1, COUNT, 2) / 30, 0)
    soundfile.write(tmp_path / "in.flac", np.c_[case.primary, case.references], 8000, "PCM_24")
    settings = {"recording": str(tmp_path / "in.flac"), "reference": [1, 2], "shown": "0..1"}
    Flowgraph.load(examples()["noise-cancellation"]).run(settings, out=tmp_path)
    assert noise_reduction(case, soundfile.read(tmp_path / "cleaned.flac")[0]) > 25


def test_takes_the_mothers_beats_out_of_a_real_recording(data):
    channels = cancelling.pregnancy(data)
    error = NoiseCanceller()(channels[:, 5:], channels[:, 0]).error
    assert cancelling.child_over_mother(error, cancelling.daisy_beats(channels), 1250) > 13


def test_removes_mains_from_a_real_ecg_better_than_nlms(data):
    case = with_mains(cancelling.ecg(data, 101, 30))
    nlms = NLMSFilter(step_size=0.02)(case.references[:, 0], case.primary).error
    assert noise_reduction(case, cleaned(case)) > noise_reduction(case, nlms) > 20


@pytest.mark.parametrize("is_shared", [False, True])
def test_a_references_drift_is_subtracted_only_if_the_signal_has_it(is_shared, wanted, rng):
    noise, drift = rng.standard_normal(COUNT), 20 * np.sin(np.linspace(-2, 2, COUNT))
    case = Noisy(noise + drift, wanted + 0.8 * (noise + is_shared * drift), wanted)
    assert np.std(cleaned(case) - wanted) < 0.02 * drift.std()


def test_a_short_loud_stretch_is_not_taken_for_drift(wanted):
    sources = coloured(1, COUNT) * np.where(np.arange(COUNT) < 250, 100, 1)[:, None]
    case = with_noise(wanted, sources, 0)
    assert np.std((cleaned(case) - wanted)[500:]) < 0.1 * np.std((case.primary - wanted)[500:])
