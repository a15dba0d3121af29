"""Sound files whose headers understate what they hold, and those that PyAV reads."""

import os
import struct

import av
import numpy as np
import pytest
import soundfile

from corrflow.blocks import FileSource
from corrflow.blocks.files.formats import describe
from corrflow.runtime import BlockError

TAGS = b"LIST\x10\0\0\0INFOINAM\4\0\0\0abc\0"


@pytest.fixture
def x(rng):
    return rng.integers(-8000, 8000, (16_000, 2)) / 2**15


def read(path, **options):
    return FileSource(path=path, **options)()


def declare(path, size, chunk=b"data", order="<"):
    data = bytearray(path.read_bytes())
    struct.pack_into(f"{order}I", data, data.index(chunk) + 4, size)
    path.write_bytes(data)


@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "FLOAT"])
@pytest.mark.parametrize("tags", [b"", TAGS])
@pytest.mark.parametrize("size", [0, 2400, 2**31 - 1, 2**32 - 1])
def test_a_stale_or_placeholder_size(tmp_path, x, subtype, tags, size):
    soundfile.write(path := tmp_path / "a.wav", x, 8000, subtype)
    expected = read(path)
    path.write_bytes(path.read_bytes() + tags)
    assert describe(path).length == len(x)
    declare(path, size)
    recording = describe(path)
    np.testing.assert_array_equal(np.concatenate([*recording.read(0, recording.length)]), expected)
    assert bool(recording.warnings) == (size < 2**30)


def test_a_stale_aiff_file(tmp_path, x):
    soundfile.write(path := tmp_path / "a.aiff", x, 8000)
    declare(path, 4008, b"SSND", ">")
    with pytest.warns(UserWarning, match="declares 1,000 samples, and holds 16,000"):
        np.testing.assert_array_equal(read(path), x)


def test_a_size_that_has_wrapped_round(tmp_path):
    soundfile.write(path := tmp_path / "a.wav", np.zeros(1000), 8000)
    os.truncate(path, path.stat().st_size + 2**32 - 2)
    with path.open("ab") as file:
        file.write(struct.pack("<h", 16384) + TAGS)
    recording = describe(path)
    assert recording.length == 2**31 + 1000
    assert next(recording.read(2**31 + 998, 2**31 + 1000)).tolist() == [0, 0.5]


@pytest.mark.parametrize("ending", ["wav", "w64", "au", "caf"])
def test_a_truncated_file_says_so_even_after_long_tags(tmp_path, x, ending):
    with soundfile.SoundFile(path := tmp_path / f"a.{ending}", "w", 8000, 2, "PCM_16") as file:
        if ending == "wav":
            file.title = file.comment = file.artist = "long " * 300
        file.write(x)
    assert not describe(path).warnings
    os.truncate(path, path.stat().st_size - 4000)
    assert "truncated" in describe(path).warnings[0]


@pytest.mark.parametrize("ending", ["ogg", "mp3"])
def test_files_that_are_joined_end_to_end(tmp_path, x, ending):
    parts = [tmp_path / f"{name}.{ending}" for name in "abc"]
    for path, samples, rate in zip(parts, (x, x[:9000], x), (16000, 16000, 44100), strict=True):
        soundfile.write(path, samples, rate)
    between = b"TAG".ljust(128) if ending == "mp3" else b""
    (path := tmp_path / f"all.{ending}").write_bytes(
        between.join(p.read_bytes() for p in parts[:2])
    )
    expected = np.concatenate([read(part) for part in parts[:2]])
    np.testing.assert_array_equal(read(path), expected)
    np.testing.assert_array_equal(read(path, span="0.5..1.25"), expected[8000:20000])
    path.write_bytes(b"".join(part.read_bytes() for part in parts))
    with pytest.raises(BlockError, match="differ in rate"):
        describe(path)


def test_an_mp3_file_without_a_length_tag(tmp_path, x):
    # Its first frames are large, so a length that is estimated from them is far too short.
    soundfile.write(path := tmp_path / "a.mp3", np.r_[x[:4000], 0 * x, 0 * x], 16000)
    data = path.read_bytes()
    path.write_bytes(data[data.index(data[:2], 200) :])
    with av.open(path) as container:
        frames = [frame.to_ndarray().T for frame in container.decode(audio=0)]
    np.testing.assert_allclose(read(path), np.concatenate(frames), atol=1e-4)
    assert not describe(path).warnings
    os.truncate(path, path.stat().st_size - 100)
    assert 30_000 < describe(path).length < sum(map(len, frames))


def encode(path, codec, x):
    with av.open(path, "w") as container:
        container.metadata["title"] = "Memo"
        track = container.add_stream(codec, 16000, layout="stereo")
        frame = av.AudioFrame.from_ndarray((x * 2**15).astype("i2").reshape(1, -1), "s16", "stereo")
        frame.sample_rate, frame.pts = 16000, 0
        if codec == "alac":
            track.format = "s16p"
        container.mux([*track.encode(frame), *track.encode()])


def test_m4a(tmp_path, x):
    encode(path := tmp_path / "a.m4a", "alac", x)
    np.testing.assert_array_equal(read(path, span="0.3..0.9"), x[4800:14400])
    assert (describe(path).length, describe(path).tags) == (len(x), {"title": "Memo"})
    tone = np.sin(np.outer(np.arange(16000), [0.1, 0.2])) / 2
    encode(path, "aac", tone)
    np.testing.assert_allclose(read(path)[2000:14000], tone[2000:14000], atol=0.05)


def test_a_playlist_does_not_lead_to_other_files(tmp_path, x):
    encode(tmp_path / "other.m4a", "alac", x)
    (tmp_path / "a.m4a").write_text("ffconcat version 1.0\nfile other.m4a\n")
    with pytest.raises(BlockError, match=r"cannot read a\.m4a"):
        describe(tmp_path / "a.m4a")
