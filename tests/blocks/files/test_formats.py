"""Each format, against files that its own library wrote or reads."""

import json
import os
import re
import sys
import tracemalloc

import edfio
import h5py
import numpy as np
import pytest
import scipy.io
import scipy.io.wavfile
import sigmf
import soundfile
import wfdb
from PIL import Image

from corrflow.blocks import EventSource, FileSource
from corrflow.blocks.files import formats
from corrflow.blocks.files.options import Options
from corrflow.runtime import BlockError, InputError


def describe(path, **options):
    return formats.describe(path, Options(**options))


def halve(path):
    os.truncate(path, path.stat().st_size // 2 | 1)


@pytest.fixture
def x(rng):
    return rng.integers(-8000, 8000, (150_000, 2)) / 2**15


@pytest.mark.parametrize(
    ("ending", "subtype"),
    [("wav", s) for s in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW")]
    + [("flac", None), ("ogg", None), ("mp3", None), ("aiff", None), ("rf64", None)],
)
def test_sound_files(tmp_path, x, ending, subtype):
    soundfile.write(path := tmp_path / f"a.{ending}", x, 16000, subtype)
    expected = soundfile.read(path)[0]
    np.testing.assert_allclose(FileSource(path=path)(), expected, atol=1e-6)
    part = FileSource(path=path, channel=1, span="5..6")()
    np.testing.assert_allclose(part, expected[80_000:96_000, 1], atol=1e-6)
    assert (describe(path).rate, list(describe(path).warnings)) == (16000, [])


@pytest.mark.parametrize("ending", ["wav", "rf64", "aiff", "flac", "mp3", "ogg", "npy"])
def test_a_truncated_file_gives_what_it_holds(tmp_path, x, ending):
    path = tmp_path / f"a.{ending}"
    np.save(path, x) if ending == "npy" else soundfile.write(path, x, 16000)
    whole = FileSource(path=path)()
    halve(path)
    with pytest.warns(UserWarning, match="truncated") as caught:
        held = FileSource(path=path)()
    assert 60_000 < len(held) < 80_000
    np.testing.assert_array_equal(held, whole[: len(held)])
    assert f"{len(held):,}" in str(caught[0].message)
    assert ending == "ogg" or "150,000" in str(caught[0].message)


def test_a_recorder_that_crashed_leaves_its_samples(tmp_path, x):
    soundfile.write(path := tmp_path / "a.wav", x[:0], 16000)
    path.write_bytes(path.read_bytes() + (x * 2**15).astype("<i2").tobytes())
    with pytest.warns(UserWarning, match="declares 0 samples, and holds 150,000"):
        np.testing.assert_array_equal(FileSource(path=path)(), x)


@pytest.mark.filterwarnings("ignore")
def test_real_wav_variants(data):
    for path in (data / "wav").glob("*.wav"):
        if re.search("no-data|incomplete|5S-[3-6].bit", path.name):
            with pytest.raises(InputError, match=r"No 'data' chunk|up to 32 bits"):
                FileSource(path=path)()
            continue
        found = FileSource(path=path)()
        assert bool(describe(path).warnings) == ("early-eof" in path.name)
        if "ulaw" not in path.name:
            codes = scipy.io.wavfile.read(str(path).replace("-inconsistent", ""))[1]
            full = 1 if codes.dtype.kind == "f" else 2.0 ** (8 * codes.itemsize - 1)
            np.testing.assert_array_equal(found, codes / full - (codes.dtype.kind == "u"))


@pytest.mark.parametrize(
    ("name", "stored", "options", "expected"),
    [
        ("a.cu8", np.array([0, 255], "u1"), {}, [-1 + 1j]),
        ("a.cs8", np.array([-128, 0, 64, -64], "i1"), {}, [-1, 0.5 - 0.5j]),
        ("a.cs16", np.array([-32768, 0, 16384, -16384], "<i2"), {}, [-1, 0.5 - 0.5j]),
        ("a.cfile", np.array([1 + 2j], "<c8"), {}, [1 + 2j]),
        (
            "a",
            np.arange(4, dtype="<f4"),
            {"sample_type": "float32", "interleaved": 2},
            [[0, 1], [2, 3]],
        ),
        ("a.f32", np.arange(4, dtype="<f4"), {"interleaved": 2, "iq": True}, [1j, 2 + 3j]),
    ],
)
def test_raw_samples(tmp_path, name, stored, options, expected):
    stored.tofile(tmp_path / name)
    found = FileSource(path=tmp_path / name, **options)()
    assert found.tolist() == expected and found.dtype.char in "fF"


def test_a_header_is_not_taken_for_raw_samples(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.zeros(9), 8000)
    with pytest.raises(InputError, match="states its own type"):
        FileSource(path=tmp_path / "a.wav", sample_type="int16")()


@pytest.mark.parametrize("name", ["a.bin", "a.dat", "a"])
def test_raw_samples_are_not_guessed_at(tmp_path, name):
    np.arange(9.0).tofile(tmp_path / name)
    with pytest.raises(InputError, match="sample_type"):
        FileSource(path=tmp_path / name)()


@pytest.mark.parametrize("ending", ["cf32", "npy", "rf64"])
def test_ten_gigabytes_are_read_in_little_memory(tmp_path, ending):
    path, length = tmp_path / f"a.{ending}", 10**10 // 8
    if ending == "npy":
        np.lib.format.open_memmap(path, "w+", float, (length,))
    elif ending == "rf64":
        with soundfile.SoundFile(path, "w", 1, 1, "DOUBLE") as file:
            os.truncate(path, 8 * length + path.stat().st_size)
        with path.open("r+b") as file:  # the sizes in the ds64 chunk
            file.seek(20)
            file.write(np.array([8 * length + 96, 8 * length, length], "<u8").data)
        os.truncate(path, 8 * length + 104)
    else:
        path.touch()
        os.truncate(path, 8 * length)
    assert describe(path).length == length
    stream = FileSource(path=path, span=f"{length - 10**7}..").stream()
    stream(1)
    tracemalloc.start()
    count = sum(len(stream(50_000)) for _ in range(200))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 10**7 - 1 and peak < 2**23


def test_the_time_axis_of_an_array(tmp_path, x):
    np.save(path := tmp_path / "a.npy", x.T)
    with pytest.raises(InputError, match="time_axis"):
        FileSource(path=path)()
    np.testing.assert_array_equal(FileSource(path=path, time_axis="columns")(), x)
    np.testing.assert_array_equal(formats.read_array(path)[0], x.T)
    np.save(path, x[:, :1].T.astype(">f8"))
    np.testing.assert_array_equal(FileSource(path=path)(), x[:, 0])


def test_pickles_are_not_loaded(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{}, {}]))
    np.savez(tmp_path / "a.npz", a=np.array([{}, {}]))
    for name in "a.npy", "a.npz":
        with pytest.raises(InputError, match="no array of numbers"):
            FileSource(path=tmp_path / name)()


def save_hdf5(path, variables):
    with h5py.File(path, "w") as file:
        file.update(variables)


def save_new_mat(path, variables):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            value = np.atleast_2d(value).T
            if value.dtype.kind == "c":
                value = np.rec.fromarrays([value.real, value.imag], names="real,imag")
            file.create_dataset(name, data=value).attrs["MATLAB_class"] = np.bytes_("double")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.npz", lambda path, variables: np.savez_compressed(path, **variables)),
        ("a.mat", scipy.io.savemat),
        ("a.mat", save_new_mat),
        ("a.h5", save_hdf5),
    ],
)
def test_named_arrays(tmp_path, x, name, save):
    path, x = tmp_path / name, x[:500]
    save(path, {"ecg": x, "Fs": 250})
    np.testing.assert_array_equal(FileSource(path=path, span="1..")(), x[250:])
    save(path, {"ecg": x, "iq": x @ [1, 1j], "t": 3 + np.arange(500) / 360})
    with pytest.raises(InputError, match=r"variable: .*ecg \(500×2\), iq"):
        FileSource(path=path)()
    np.testing.assert_array_equal(FileSource(path=path, variable="iq")(), x @ [1, 1j])
    assert (describe(path, variable="iq").rate, describe(path, variable="iq").start) == (360, 3)


def test_structs_groups_and_attributes(tmp_path):
    runs = {"a": {"x": [1.0, 2], "fs": 10}, "b": {"x": [3.0, 4], "fs": 20}}
    scipy.io.savemat(tmp_path / "a.mat", runs)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for name, run in runs.items():
            file.create_dataset(f"{name}/x", data=run["x"]).attrs.update(fs=run["fs"], units="mV")
    for path in tmp_path / "a.mat", tmp_path / "a.h5":
        assert FileSource(path=path, variable="b/x")().tolist() == [3, 4]
        assert describe(path, variable="b.x").rate == 20
    assert describe(tmp_path / "a.h5", variable="a.x").units == ["mV"]


def test_real_mat_file(data):
    found = FileSource(path=data / "other" / "testhdf5_7.4_GLNX86.mat")()
    np.testing.assert_allclose(found, np.arange(9) * np.pi / 4)


@pytest.mark.parametrize("ending", ["sigmf-meta", "sigmf-data", "sigmf"])
def test_sigmf(tmp_path, rng, ending):
    rng.integers(-9999, 9999, 2000).astype(">i2").tofile(data := tmp_path / "a.sigmf-data")
    record = sigmf.SigMFFile(
        data_file=data, global_info={"core:datatype": "ci16_be", "core:sample_rate": 1000}
    )
    record.add_capture(0)
    record.add_annotation(800, 100, {"core:label": "burst"})
    record.tofile(tmp_path / "a.sigmf-meta")
    record.tofile(tmp_path / "a.sigmf")
    path = tmp_path / f"a.{ending}"
    np.testing.assert_array_equal(FileSource(path=path)(), record.read_samples(), strict=True)
    assert EventSource(path=path)().tolist() == [(800, 0.8, "burst", 0.1)]
    if ending != "sigmf":
        halve(data)
        assert describe(path).length == 500
        assert "holds 500 samples, and its description covers 900" in describe(path).warnings[1]


def test_real_sigmf(data):
    path = next((data / "iq").glob("*.sigmf-meta"))
    np.testing.assert_array_equal(FileSource(path=path)(), sigmf.fromfile(path).read_samples())
    starts = [note["core:sample_start"] for note in json.loads(path.read_text())["annotations"]]
    assert EventSource(path=path)()["start"].tolist() == sorted(starts)


@pytest.mark.parametrize("kind", ["Edf", "Bdf"])
def test_edf(tmp_path, x, kind):
    path, signal = tmp_path / f"a.{kind.lower()}", getattr(edfio, f"{kind}Signal")
    signals = [
        signal(x[:2560, 0], 256, label="EEG", physical_dimension="uV"),
        signal(x[:100, 1], 10, label="Resp"),
    ]
    getattr(edfio, kind)(signals, annotations=[edfio.EdfAnnotation(1.5, 2, "arousal")]).write(path)
    with pytest.raises(InputError, match=r"channel: .*EEG \(256 Hz\), Resp \(10 Hz\)"):
        FileSource(path=path)()
    found = FileSource(path=path, channel="EEG", span="0.5..")()
    np.testing.assert_allclose(found, x[128:2560, 0], atol=1e-5)
    found = FileSource(path=path, channel="Resp", span="3.5..7.2")()
    np.testing.assert_allclose(found, x[35:72, 1], atol=1e-5)
    assert (describe(path, channel=1).rate, describe(path, channel=0).units) == (10, ["uV"])
    assert EventSource(path=path)()[["time", "label", "duration"]].tolist() == [(1.5, "arousal", 2)]
    os.truncate(path, path.stat().st_size - 9)
    assert "2,304 of the 2,560" in describe(path, channel=0).warnings[0]
    os.truncate(path, 300)
    with pytest.raises(BlockError, match="whole EDF header"):
        describe(path)


@pytest.mark.parametrize("packing", ["16", "212"])
def test_wfdb(tmp_path, x, packing):
    wfdb.wrsamp("r", 360, ["mV"] * 2, ["I", "V5"], x[:1000], fmt=[packing] * 2, write_dir=tmp_path)
    wfdb.wrann("r", "qrs", np.array([18, 36, 90]), ["+", "N", "V"], write_dir=tmp_path)
    expected = wfdb.rdrecord(tmp_path / "r").p_signal
    np.testing.assert_array_equal(FileSource(path=tmp_path / "r.dat")(), expected)
    beats = EventSource(path=tmp_path / "r.qrs", labels=["beats"])()
    assert beats.tolist() == [(36, 0.1, "N", 0), (90, 0.25, "V", 0)]
    halve(tmp_path / "r.dat")
    with pytest.warns(UserWarning, match="500 of the 1,000"):
        held = FileSource(path=tmp_path / "r.hea", channel="V5")()
    np.testing.assert_array_equal(held, expected[:500, 1])


def test_wfdb_channels_keep_their_own_rate(tmp_path):
    (tmp_path / "r.hea").write_text(
        "r 2 10 3\nr.dat 16x2 1 16 0 0 0 0 a\nr.dat 16 1 16 0 0 0 0 b\n"
    )
    np.arange(9, dtype="<i2").tofile(tmp_path / "r.dat")
    assert FileSource(path=tmp_path / "r.hea", channel="a", span="0.05..")().tolist() == [
        1,
        3,
        4,
        6,
        7,
    ]
    assert FileSource(path=tmp_path / "r.hea", channel="b")().tolist() == [2, 5, 8]


def test_images(tmp_path, rng):
    pixels = rng.integers(0, 256, (3, 4, 5, 3), np.uint8)
    for number, picture in zip((1, 2, 10), pixels, strict=True):
        Image.fromarray(picture).save(tmp_path / f"frame{number}.png")
    np.testing.assert_allclose(
        FileSource(path=tmp_path, channel="blue")(), pixels[..., 2] / 255, 1e-6
    )
    grey = np.asarray(Image.fromarray(pixels[0]).convert("F")) / 255
    np.testing.assert_allclose(formats.read_array(tmp_path / "frame1.png")[0], grey, 1e-5)
    Image.fromarray(np.full((8, 8), 51, np.uint8)).save(tmp_path / "other.jpg")
    Image.fromarray(np.full((8, 8), 13107, np.uint16)).save(tmp_path / "other.png")
    for name in "other.jpg", "other.png":
        np.testing.assert_allclose(FileSource(path=tmp_path / name)(), np.full((1, 8, 8), 0.2))
    with pytest.raises(ValueError, match=r"other\.jpg has \(8, 8\) pixels"):
        FileSource(path=tmp_path, channel=0)()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("time,label\n2.5,b\n0.5,a\n", [(0.5, "a", 0), (2.5, "b", 0)]),
        ("0.5\n2.5\n", [(0.5, "", 0), (2.5, "", 0)]),
        ("0.5\t1.5\ta cough\n2\t2\tb\n", [(0.5, "a cough", 1), (2, "b", 0)]),
        (
            "onset\tduration\ttrial_type\n1\tn/a\tgo\n2\t0.5\tstop\n",
            [(1, "go", 0), (2, "stop", 0.5)],
        ),
        ("Label;Start (ms);End\nx;500,0;750\n", [(0.5, "x", 0.25)]),
        ("sample,symbol\n50,N\n", [(0.5, "N", 0)]),
        ('time,label\n0.5,"two\nlines"\n1,b\n', [(0.5, "two\nlines", 0), (1, "b", 0)]),
        (
            'time,label,duration\n1,"a\nb",2\n3,c,1\n4,d,1\n',
            [(1, "a\nb", 2), (3, "c", 1), (4, "d", 1)],
        ),
        ("start,time,score\n", []),
    ],
)
def test_events_in_tables(tmp_path, text, expected):
    (tmp_path / "a.csv").write_text(text)
    events = EventSource(path=tmp_path / "a.csv", rate=100)()
    assert events[["time", "label", "duration"]].tolist() == expected
    assert events["start"].tolist() == [100 * time for time, _, _ in expected]


def test_an_event_without_a_time_is_not_dropped(tmp_path):
    (tmp_path / "a.csv").write_text("time,label\n0.5,a\n,b\n1,c\n")
    with pytest.raises(InputError, match="line 3"):
        EventSource(path=tmp_path / "a.csv")()


def test_a_missing_library_gives_the_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "edfio", None)
    (tmp_path / "a.edf").write_text("0")
    with pytest.raises(BlockError, match=r'pip install "\.\[edf\]"'):
        describe(tmp_path / "a.edf")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("ending", sorted({*formats.READABLE} - {*formats.raw.SAMPLE_TYPES}))
def test_rubbish_is_refused_by_name(tmp_path, ending):
    (path := tmp_path / f"junk{ending}").write_bytes(b"\x01\x00junk" * 99)
    with pytest.raises(InputError, match="junk"):
        FileSource(path=path)()
