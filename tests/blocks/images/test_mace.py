import numpy as np
import pytest
from reference import wiener_mace as reference

from corrflow.blocks import MACE, CorrentropyMACE, ROCScore, TargetSource
from corrflow.runtime import CorrflowError

both = pytest.mark.parametrize("kind", [MACE, CorrentropyMACE])


@pytest.fixture(scope="module")
def views():
    return TargetSource(length=8)()


@both
@pytest.mark.parametrize("regularization", [0, 10])
@pytest.mark.parametrize("columns", [64, 45])
def test_training_images_score_one(kind, regularization, columns, views):
    training = views[[0, 1, 2, 3, 3], :, :columns]
    score = kind(regularization=regularization)(training, training).score
    np.testing.assert_allclose(score, 1, rtol=0, atol=1e-9)


@pytest.mark.parametrize("regularization", [0, 10])
def test_mace_follows_its_formula(regularization, rng):
    images, training = rng.random((2, 4, 12, 10))
    np.testing.assert_allclose(
        MACE(regularization=regularization)(images, training).score,
        reference.mace_scores(images, training, regularization),
        atol=1e-9,
    )


@pytest.mark.parametrize("size", [0.4, 2])
def test_cmace_is_the_double_sum_over_pixels(size, rng):
    """Under heavy regularization the inverse matrix is the one that only removes the mean."""
    training = rng.random((1, 8, 8))
    images = training + 0.1 * rng.random((3, 8, 8))
    known, centring = reference.standardised(training)[0], np.eye(64) - 1 / 64
    sums = [reference.cmace_pair(a, known, centring, size) for a in reference.standardised(images)]
    np.testing.assert_allclose(
        CorrentropyMACE(kernel_size=size * training.std(), regularization=1e9)(
            images, training
        ).score,
        np.divide(sums, reference.cmace_pair(known, known, centring, size)),
        atol=1e-3,
    )


@both
def test_shifts_are_recovered(kind, views):
    shifts = [(0, 0), (5, -9), (-32, 31)]
    images = np.array([np.roll(views[0], shift, (0, 1)) for shift in shifts])
    found = kind()(images, views[:5], outputs=["shift", "peak", "sidelobe_ratio", "plane"])
    np.testing.assert_array_equal(found.shift, shifts)
    np.testing.assert_allclose(found.peak, 1)
    assert found.plane[1, 37, 23] == found.peak[1]
    around = found.plane[0, 22:43, 22:43].copy()
    around[8:13, 8:13] = np.nan
    np.testing.assert_allclose(found.sidelobe_ratio, (1 - np.nanmean(around)) / np.nanstd(around))


def test_cmace_is_ahead_in_salt_and_pepper():
    accepted, genuine = [], np.arange(200) % 2 == 0
    for subject in range(20, 26):
        source = TargetSource(subject=subject, length=5, dtype="float32")
        training = source(seed=subject)
        images = source.replace(length=200, impostors=True, salt_and_pepper=0.2)(seed=subject + 99)
        blocks = CorrentropyMACE(), MACE(), MACE(regularization=0)
        scores = (block(images, training).score for block in blocks)
        accepted.append([ROCScore()(score, genuine)["detection"] for score in scores])
    correntropy, regularised, plain = np.mean(accepted, axis=0)
    assert correntropy > regularised > plain


@both
def test_brightness_and_contrast_do_not_matter(kind, views):
    expected = kind()(views, views[:3]).score
    np.testing.assert_allclose(kind()(1e-6 * (views + 9), 1e4 * views[:3]).score, expected)
    assert kind()(0 * views + 0.3, views[:3]).sidelobe_ratio == pytest.approx(0)


@pytest.mark.parametrize("block", [MACE(), CorrentropyMACE(kernel_size=0.05)], ids=repr)
def test_saved_filter_gives_the_same_scores(block, views, tmp_path):
    path = tmp_path / "filter.npz"
    expected, loaded = block.replace(save_to=path)(views, views[:3]), type(block)(load_from=path)
    np.testing.assert_array_equal(loaded(views).score, expected.score)
    with pytest.raises(
        CorrflowError, match="saved for images of 64×64; here it is images of 32×64"
    ):
        loaded(views[:, :32])


def test_bad_images_are_named(views):
    for training, cause in [
        (views[:, :32], "unequal size"),
        (views[:0], "too few samples"),
        (views * (np.arange(8) != 2)[:, None, None], "image 2, which is blank"),
        (np.array([views[0], -views[0]]), "combinations of the others"),
    ]:
        with pytest.raises(CorrflowError, match=cause):
            MACE()(views, training)


def test_source_noise_is_as_asked(views):
    noise = TargetSource(length=8, snr=10)() - views
    assert views.var() / noise.var() == pytest.approx(10, rel=0.03)
    speckled = TargetSource(length=8, salt_and_pepper=0.2)()
    assert [(speckled == level).mean() for level in (0, 1)] == pytest.approx([0.1, 0.1], abs=0.01)
