import itertools
import tracemalloc

import numpy as np
import pytest
import scipy.signal
import soundfile
from reference import pursuit as in_numpy
from reference.pursuit import add_noise, dct_atoms, experiment_a, snr, synthesis

from corrflow.blocks import (
    GCMP,
    MatchingPursuit,
)
from corrflow.blocks.pursuit.dictionaries import make_dictionary
from corrflow.flowgraphs import examples
from corrflow.runtime import CorrflowError, Flowgraph

DCT = dct_atoms(50)
FRAME = 2**16
BOTH = pytest.mark.parametrize("kind", [GCMP, MatchingPursuit])


def picks_of(result):
    return result.atoms[["atom", "start", "amplitude"]].tolist()


def assert_same_picks(found, expected, tolerance=1e-9):
    found, expected = (sorted(p, key=lambda pick: (pick[1], pick[0])) for p in (found, expected))
    assert [pick[:2] for pick in found] == [pick[:2] for pick in expected]
    np.testing.assert_allclose([p[2] for p in found], [p[2] for p in expected], rtol=tolerance)


def share_found(found, truth):
    return len({pick[:2] for pick in found} & {pick[:2] for pick in truth}) / len(truth)


def noise(rng, shape, dtype):
    real, imag = rng.standard_normal((2, *np.atleast_1d(shape)))
    return (real + 1j * imag if np.dtype(dtype).kind == "c" else real).astype(dtype)


def scores_in_a(method, snr_db, share=0.1, trials=40):
    """The mean share of atoms found exactly, and the mean SNR of the reconstruction."""
    scores = []
    for random in map(np.random.default_rng, range(trials)):
        clean, truth = experiment_a(random, DCT)
        picks = method(add_noise(random, clean, snr_db, share))
        scores.append([share_found(picks, truth), snr(clean, synthesis(picks, DCT, len(clean)))])
    return np.mean(scores, axis=0)


def fifty(kind, **parameters):
    return lambda x: picks_of(kind(atom_length=50, max_atoms=50, **parameters)(x))


@pytest.mark.parametrize(
    ("snr_db", "found", "quality"), [(-20, 0.93, 33), (-10, 0.93, 42), (2, 0.98, 50)]
)
def test_experiment_a(snr_db, found, quality):
    ours = scores_in_a(fifty(GCMP), snr_db)
    assert ours[0] >= found and ours[1] >= quality
    blanked = scores_in_a(lambda x: fifty(MatchingPursuit)(in_numpy.blank(x)), snr_db, trials=5)
    assert ours[1] > max(blanked[1], scores_in_a(fifty(MatchingPursuit), snr_db, trials=5)[1]) + 15


def test_gaussian_noise_costs_under_half_a_decibel():
    ours, linear = (scores_in_a(fifty(kind), 2, share=0) for kind in (GCMP, MatchingPursuit))
    assert ours[1] >= linear[1] - 0.5


def test_it_does_as_well_as_a_kernel_width_for_each_window():
    theirs = scores_in_a(lambda x: in_numpy.gcmp(x, DCT, 50), -10, trials=10)
    ours = scores_in_a(fifty(GCMP), -10, trials=10)
    assert ours[0] >= theirs[0] - 0.02 and ours[1] >= theirs[1] - 4


def test_a_wider_median_helps_with_a_fifth_of_impulses():
    usual, wide = (scores_in_a(fifty(GCMP, median_width=w), -10, share=0.2) for w in (21, 31))
    assert wide[0] > usual[0] and wide[1] > usual[1]


def test_experiment_b(data, rng):
    """The opening words of recorded sentences, at 1 kHz."""
    scores = []
    for path in sorted(data.glob("speech/*.wav")):
        word = scipy.signal.resample_poly(soundfile.read(path, 12_000, 2000)[0], 1, 16)
        for x in (add_noise(rng, word, 2, share=0.01, impulse=1e6) for _ in range(3)):
            blocks = (kind(atom_length=100, max_atoms=75) for kind in (GCMP, MatchingPursuit))
            reference = synthesis(in_numpy.gcmp(x, dct_atoms(100), 75), dct_atoms(100), len(x))
            scores.append([snr(word, y) for y in (*(b(x)[0] for b in blocks), reference)])
    ours, linear, reference = np.mean(scores, axis=0)
    assert ours >= linear + 6 and ours >= reference - 1


@pytest.mark.parametrize("dtype", "dD")
@pytest.mark.parametrize("family", ["dct", "damped", "gabor"])
def test_matching_pursuit_picks_what_numpy_does(family, dtype, rng):
    x, atoms = noise(rng, 3001, dtype), make_dictionary(family, 40, np.dtype(dtype)).atoms
    result = MatchingPursuit(dictionary=family, atom_length=40, max_atoms=200)(x)
    # Damped atoms at a quarter of the rate tie with their neighbours, so compare the sums.
    expected = synthesis(in_numpy.matching_pursuit(x, atoms, 200), atoms, len(x))
    np.testing.assert_allclose(result.reconstruction, expected, atol=1e-3)
    np.testing.assert_allclose(synthesis(picks_of(result), atoms, len(x)), expected, atol=1e-3)


def test_tiles_pick_what_one_greedy_loop_does(rng):
    x = rng.standard_normal(30_000) * (1.2 + np.sin(np.arange(30_000) / 900))
    ours = picks_of(MatchingPursuit(atom_length=50, max_atoms=3000)(x))
    assert len(ours) == 3000 and share_found(ours, in_numpy.matching_pursuit(x, DCT, 3000)) > 0.99


@pytest.mark.parametrize("rule", [{}, {"max_atoms": 2000}])
def test_threads_do_not_change_the_atoms(rule, rng, monkeypatch):
    x, found = add_noise(rng, experiment_a(rng, DCT, repeats=9)[0], 2), []
    for threads in "13":
        monkeypatch.setenv("CORRFLOW_THREADS", threads)
        found.append(picks_of(GCMP(atom_length=50, **rule)(x)))
    assert found[0] == found[1]


@pytest.mark.parametrize("snr_db", [-10, 10])
def test_a_narrow_kernel_finds_what_trying_every_atom_does(snr_db, rng):
    atoms, beta = dct_atoms(24), 0.04
    sizes = rng.uniform(0.1, 1, 24)
    truth = list(zip(rng.permutation(24), range(5, 960, 40), sizes, strict=True))
    x = add_noise(rng, synthesis(truth, atoms, 1000), snr_db)
    ours = share_found(picks_of(GCMP(atom_length=24, max_atoms=24, beta=beta)(x)), truth)
    assert ours >= share_found(in_numpy.by_trial(x, atoms, 24, beta), truth) - 0.05
    assert ours > share_found(in_numpy.by_trial(x, atoms, 24, beta, printed=True), truth) + 0.2


def test_a_given_beta_rejects_a_burst_that_is_longer_than_the_medians(rng):
    truth = [(7, 100, 0.8), (30, 300, -0.5)]
    x = synthesis(truth, DCT, 700)
    x[500:600] += rng.normal(0, 20, 100)
    assert_same_picks(picks_of(GCMP(atom_length=50, max_atoms=2, beta=0.1)(x)), truth, 1e-3)


def test_the_dct_dictionary_is_scipys():
    np.testing.assert_allclose(make_dictionary("dct", 50, np.dtype(float)).atoms, DCT, atol=1e-13)


@pytest.mark.parametrize("beta", [1e5, 1e200, np.inf])
def test_a_very_wide_kernel_gives_matching_pursuit(beta, rng):
    x = rng.standard_t(2, 2000)
    result = GCMP(dictionary=DCT, beta=beta, max_atoms=60)(x)
    assert_same_picks(picks_of(result), in_numpy.matching_pursuit(x, DCT, 60), 1e-4)


@pytest.mark.parametrize("alpha", [0.5, 1, 1.5, 2, 4, 8])
@pytest.mark.parametrize("beta", ["auto", 1.0])
def test_any_alpha_and_beta(alpha, beta, rng):
    truth = [(7, 100, 2.0), (30, 300, -1.5)]
    x = synthesis(truth, DCT, 500) + rng.normal(0, 0.01, 500)
    x[::13] += 20
    result = GCMP(atom_length=50, max_atoms=2, alpha=alpha, beta=beta)(x)
    assert_same_picks(picks_of(result), truth, 0.05)


@pytest.mark.parametrize("alpha", [1.5, 2, 3])
def test_the_amplitude_maximises_the_correntropy(alpha, rng):
    x = 3 * DCT[5] + 0.15 * rng.standard_t(2, 50)
    grid = np.linspace(2, 4, 4001)
    correntropy = np.exp(-(abs((x - grid[:, None] * DCT[5]) / 0.8) ** alpha)).sum(axis=1)
    found = GCMP(dictionary=DCT[5], max_atoms=1, alpha=alpha, beta=0.8)(x).atoms["amplitude"]
    assert found == pytest.approx([grid[correntropy.argmax()]], abs=0.01)


@pytest.mark.parametrize("dtype", "fdFD")
@pytest.mark.parametrize("family", ["dct", "damped", "gabor"])
def test_every_family_is_recovered_among_impulses(family, dtype, rng):
    atoms = make_dictionary(family, 128, np.dtype(dtype)).atoms
    sizes = np.sign(noise(rng, 30, dtype)) * rng.uniform(1, 2, 30)
    clean = synthesis(
        list(zip(rng.choice(len(atoms), 30), range(50, 6000, 200), sizes, strict=True)), atoms, 6200
    )
    x = clean + 1e-3 * noise(rng, 6200, dtype) + 30 * (rng.random(6200) < 0.03)
    result = GCMP(dictionary=family, max_atoms=30)(x.astype(dtype))
    each = map(snr, *(y[:6000].reshape(30, 200)[:, 50:] for y in (clean, result.reconstruction)))
    assert sum(score > 30 for score in each) >= (30 if family == "dct" else 27)
    np.testing.assert_allclose(result.reconstruction + result.residual, x, atol=1e-5)


@pytest.mark.parametrize("family", ["dct", "damped", "gabor"])
def test_atoms_tell_their_time_and_frequency(family):
    x, n = np.zeros(2000), np.arange(128)
    shape = {"dct": 1, "damped": np.exp(-n / 32), "gabor": np.exp(-((n - 64) ** 2) / 910)}[family]
    x[800:928] = shape * np.cos(2 * np.pi * 1000 / 8000 * n)
    (atom,) = GCMP(dictionary=family, max_atoms=1)(x, rate=8000).atoms
    assert atom["time"] == pytest.approx(0.1, abs=6e-4)
    assert atom["frequency"] == pytest.approx(1000, abs=40)


@BOTH
def test_own_atoms_keep_their_scale_and_may_be_complex(kind, tmp_path):
    atoms = np.exp(2j * np.pi * np.outer([-0.125, 0.25], np.arange(32))) * [[3], [0.01]]
    np.save(tmp_path / "atoms.npy", atoms)
    truth = [(0, 10, 1 - 2j), (1, 100, 50j)]
    result = kind(dictionary=tmp_path / "atoms.npy")(synthesis(truth, atoms, 200), rate=8)
    assert_same_picks(picks_of(result), truth)
    assert result.atoms["frequency"].tolist() == [-1, 2]


def test_short_atoms_are_not_taken_for_impulses():
    atoms = np.array([[1, 2, 3, 3, 2, 1, 1, 0], [1, -1, 1, -1, 1, -1, 1, -1.0]])
    truth = [(0, 20, 2.0), (1, 70, -1.0)]
    x = synthesis(truth, atoms, 200)
    x[[45, 73, 150]] += 100
    assert_same_picks(picks_of(GCMP(dictionary=atoms, max_atoms=2)(x)), truth, 1e-4)


@pytest.mark.parametrize("dtype", "fd")
@pytest.mark.parametrize(("scale", "offset"), [(1e-30, 0), (1e-6, 0), (1e4, 0), (1e30, 0), (1, 10)])
def test_scale_and_offset_do_not_matter(scale, offset, dtype, rng):
    clean, truth = experiment_a(rng, DCT)
    x = (add_noise(rng, clean, 2) * scale + offset).astype(dtype)
    result = GCMP(atom_length=50, max_atoms=50)(x)
    assert share_found(picks_of(result), truth) >= 0.96
    assert snr(clean * scale, result.reconstruction - offset) > 40


@BOTH
@pytest.mark.parametrize(
    "rule", [{}, {"max_atoms": 9}, {"atoms_per_second": 9}, {"residual_level": 1}]
)
def test_silence_gives_silence(kind, rule):
    result = kind(**rule)(np.zeros(1000), rate=100)
    assert not (len(result.atoms) or result.reconstruction.any() or result.residual.any())


def test_impulses_alone_stay_in_the_residual(rng):
    x = rng.normal(0, 5, 3000) * (rng.random(3000) < 0.05)
    np.testing.assert_array_equal(GCMP(max_atoms=20)(x).residual, x)


@BOTH
@pytest.mark.parametrize("dtype", "dD")
def test_with_no_rule_it_stops_at_the_noise(kind, dtype, rng):
    hiss = 0.01 * noise(rng, 20_000, dtype)
    assert len(kind(atom_length=50)(hiss).atoms) <= 2
    clean, truth = experiment_a(rng, DCT, repeats=4)
    result = kind(atom_length=50)(clean + hiss)
    assert len(result.atoms) == pytest.approx(len(truth), rel=0.15)
    assert snr(clean, result.reconstruction) > snr(clean, clean + hiss) + 10


def test_with_no_rule_many_steady_tones_are_not_noise(rng):
    tones = np.sin(np.outer(np.arange(4000), rng.uniform(0.1, 3, 8)) + np.arange(8)).sum(axis=1)
    x = tones + rng.normal(0, 0.1, 4000) + 30 * (rng.random(4000) < 0.02)
    assert snr(tones, GCMP()(x).reconstruction) > 8


@BOTH
@pytest.mark.parametrize("length", [5000, FRAME, FRAME + 1, FRAME + 170, 2 * FRAME + 99])
def test_atoms_per_second(kind, length, rng):
    x = rng.standard_normal(length)
    result = kind(atom_length=50, atoms_per_second=20)(x, rate=1000)
    assert len(result.atoms) == round(length / 50)
    assert (np.diff(result.atoms["start"]) >= 0).all()
    # No atom hangs over an end, and none is lost between frames.
    np.testing.assert_allclose(
        synthesis(picks_of(result), DCT, length), result.reconstruction, atol=1e-12
    )


def test_the_first_rule_to_be_met_stops_it(rng):
    x, block = rng.standard_normal(2000), MatchingPursuit(max_atoms=30)
    assert len(block.replace(atoms_per_second=5)(x, rate=1000).atoms) == 10
    assert len(block.replace(atoms_per_second=50)(x, rate=1000).atoms) == 30
    assert len(block.replace(residual_level=2)(x).atoms) == 0
    assert len(block.replace(max_atoms=10**7)(x[:300]).atoms) == 300


@pytest.mark.parametrize(("kind", "impulse"), [(GCMP, 50), (MatchingPursuit, 0)])
def test_residual_level(kind, impulse, rng):
    n, struck = np.arange(20_000), rng.random(20_000) < 0.02
    x = np.sin(n / 7) + np.sin(n**2 / 1e5) + impulse * struck
    residual = kind(dictionary="gabor", atom_length=64, residual_level=0.1)(x).residual[~struck]
    assert 0.05 < residual[50:-50].std() <= 0.1


def test_a_level_out_of_reach_is_reported(rng):
    with pytest.warns(UserWarning, match="did not reach residual_level"):
        MatchingPursuit(atom_length=8, residual_level=1e-9)(rng.standard_normal(300))


@BOTH
@pytest.mark.parametrize("start", [FRAME + shift for shift in (-50, -49, -20, 0, 99, 100, 210)])
def test_an_atom_on_a_frame_boundary_is_found_once(kind, start):
    truth = [(9, start, -2.0)]
    result = kind(atom_length=50)(synthesis(truth, DCT, FRAME + 1000))
    assert_same_picks(picks_of(result), truth, 1e-6)


@BOTH
def test_no_seams(kind, rng):
    """Beside frame boundaries, the error is that of the whole record taken at once."""
    n = np.arange(3 * FRAME + 500)
    x = np.sin(n / 5 + 3 * np.sin(n / 300)) + 0.5 * np.sin(n / 1.3)
    streamed = kind(atom_length=32, atoms_per_second=100)(x, rate=1000)
    whole = kind(atom_length=32, max_atoms=len(streamed.atoms))(x)
    seams = FRAME * np.arange(1, 4)[:, None] + np.arange(-32, 160)
    assert streamed.residual[seams].std() < 1.15 * whole.residual[seams].std()
    assert abs(streamed.residual[seams]).max() <= abs(whole.residual[200:-200]).max()


def test_streaming_is_exact_over_several_frames(rng):
    x, block = rng.standard_t(2, 3 * FRAME + 40), GCMP(atom_length=16, atoms_per_second=30)
    stream, cuts = block.stream(rate=1000), [0, 5, FRAME, FRAME + 81, 2 * FRAME + 7000, len(x)]
    parts = [stream(x[a:b]) for a, b in itertools.pairwise(cuts)] + [stream.finish()]
    for joined, whole in zip(zip(*parts, strict=True), block(x, rate=1000), strict=True):
        np.testing.assert_array_equal(np.concatenate(joined), whole)


def test_memory_does_not_grow(rng):
    chunk, stream = (
        rng.standard_normal(FRAME),
        GCMP(atom_length=16, atoms_per_second=5).stream(rate=1e3),
    )
    stream(chunk), stream(chunk)
    tracemalloc.start()
    held = [(len(stream(chunk)), tracemalloc.get_traced_memory()[0])[1] for _ in range(12)]
    tracemalloc.stop()
    assert held[-1] < held[5] + chunk.nbytes / 2


@pytest.mark.parametrize("rule", [{"max_atoms": 50}, {"atoms_per_second": 10}])
def test_channels_are_decomposed_apart(rule, rng):
    x, block = rng.standard_normal((5000, 2)), GCMP(atom_length=50, **rule)
    both, second = block(x, rate=1000), block(x[:, 1], rate=1000)
    np.testing.assert_array_equal(both.residual[:, 1], second.residual)
    assert (
        both.atoms["start"][both.atoms["channel"] == 1].tolist() == second.atoms["start"].tolist()
    )


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"atom_length": 512}, "longer than the signal"),
        ({"dictionary": np.ones((2, 301)), "max_atoms": 1}, "longer than the signal"),
        ({"dictionary": np.zeros((3, 20))}, "is all zeros"),
        ({"dictionary": [[1, 2], [0, 0]]}, "row 1, that is all zeros"),
        ({"dictionary": np.ones((2, 2, 2))}, "in each row"),
        ({"dictionary": "gabor", "atom_length": 2048}, "the limit is"),
        ({"atoms_per_second": 5}, "sample rate"),
    ],
)
def test_bad_input_names_its_cause(parameters, message):
    with pytest.raises(CorrflowError, match=message):
        GCMP(**parameters)(np.ones(300))


def test_a_stream_that_ends_too_soon_says_so():
    stream = GCMP().stream()
    stream(np.ones(100))
    with pytest.raises(CorrflowError, match="longer than the signal"):
        stream.finish()


def test_the_example_beats_matching_pursuit(tmp_path):
    keep = ["generated/mix.y", "generated/bursts.y"]
    result = Flowgraph.load(examples()["sparse-decomposition"]).run(out=tmp_path, keep=keep)
    x, clean = (result[name] for name in keep)
    plain = MatchingPursuit(dictionary="gabor")(x).reconstruction
    assert result["report/score.snr_db"] > max(15, snr(clean, plain) + 6)


@BOTH
@pytest.mark.parametrize("steps", [0.2, 0.4, 0.5, 0.6])
def test_coarsely_quantised_noise_has_no_atoms_and_hides_none(kind, steps, rng):
    n = np.arange(10_000) - 5000
    burst = 4 * np.exp(-((n / 20) ** 2) / 2) * np.cos(n)
    x = np.round(burst + rng.normal(0, steps, len(n))) / 128
    centres = kind(dictionary="gabor")(x).atoms["centre"]
    assert 1 <= len(centres) <= 4 and abs(centres - 5000).max() < 50
