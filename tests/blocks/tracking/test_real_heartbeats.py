"""A quick part of `make accuracy`, on the MIT-BIH records."""

import numpy as np
import pytest
from reference import heartbeats as hb

from corrflow.blocks import FileSource, FillGaps
from corrflow.flowgraphs import examples
from corrflow.runtime import Flowgraph

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


@pytest.mark.parametrize("numbers", [hb.TUNING, hb.HELD_OUT])
def test_whole_records(data, numbers):
    assert hb.f1(hb.total(hb.record(data, number) for number in numbers)) >= 99.6


@pytest.mark.parametrize(
    ("number", "best_rival"), [(118, {12: 99, 6: 421, 0: 807}), (119, {12: 43, 6: 378, 0: 764})]
)
def test_fewer_errors_in_motion_than_the_rivals(data, number, best_rival):
    for decibels, errors in best_rival.items():
        ecg = hb.with_motion(hb.record(data, number), hb.motion_noise(data)[:, 0], decibels)
        assert hb.total([ecg])[1:].sum() < errors


def test_cauchy_impulses(data):
    ecgs = [hb.with_impulses(hb.record(data, n), 0.05, seed=n) for n in hb.HELD_OUT]
    assert hb.f1(hb.total(ecgs)) >= 99.8


def test_a_clean_lead_rescues_a_noisy_one(data):
    both = hb.record(data, 119, None)
    noisy = hb.with_motion(hb.record(data, 119), hb.motion_noise(data)[:, 0], 0)
    rescued = both._replace(x=np.c_[noisy.x, both.x[:, 1]])
    assert hb.total([rescued])[1:].sum() < hb.total([noisy])[1:].sum() / 10


@pytest.mark.parametrize("name", ["a01", "a03", "a07", "a13", "a23"])
def test_the_mothers_beats_agree_between_abdominal_leads(data, name):
    x = FillGaps()(FileSource(path=data / f"fetal/{name}.hea")())
    first, *others = (hb.tracked(hb.ECG(lead, [], 1000)) for lead in x.T)
    assert 70 < len(first) < 105  # in a minute; a fetus has about 140
    assert [hb.counts(other, first)[1:].sum() for other in others] == [0, 0, 0]


@pytest.mark.parametrize("channel", [0, 1, ""])
def test_the_example_on_a_record_with_dense_beats(data, channel, tmp_path):
    files = {"recording": str(data / "ecg/215.hea"), "annotations": str(data / "ecg/215.atr")}
    result = Flowgraph.load(examples()["ecg-beats"]).run(files | {"channel": channel}, out=tmp_path)
    times = np.genfromtxt(tmp_path / "beats.csv", delimiter=",", names=True)["time"]
    expected = hb.tracked(hb.record(data, 215, None if channel == "" else channel))
    np.testing.assert_array_equal(times, expected)
    assert result.results["score"]["f1"] > 0.996
