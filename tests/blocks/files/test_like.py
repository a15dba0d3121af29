"""Writing a file like the one that was read."""

import shutil
import subprocess

import numpy as np
import pytest
import soundfile

from corrflow.blocks import FileSink, FileSource
from corrflow.runtime import CorrflowError, Flowgraph

TAGS = {"title": "Für Elise", "artist": "Nobody"}


def record(path, subtype, rng, channels=2):
    with soundfile.SoundFile(path, "w", 8000, channels, subtype) as file:
        if path.suffix not in (".w64", ".au"):
            file.title, file.artist = TAGS.values()
        file.write(np.r_[[[-1.0] * channels], rng.uniform(-1, 1, (2000, channels))])
    return path


def copy(path, name="out.*", **settings):
    graph = Flowgraph()
    sink = FileSink(path=path.with_name(name), like=path)
    graph.connect(graph.add(FileSource(path=path, **settings)), graph.add(sink))
    return graph.run()


@pytest.mark.parametrize(
    ("ending", "subtype"),
    [
        ("wav", s)
        for s in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW", "ALAW")
    ]
    + [(e, "PCM_24") for e in ("flac", "aiff", "w64", "caf", "rf64", "au")]
    + [("flac", "PCM_16"), ("aiff", "PCM_S8")],
)
def test_sound_comes_out_bit_for_bit_with_its_tags(tmp_path, rng, ending, subtype):
    path = record(tmp_path / f"in.{ending}", subtype, rng)
    copy(path)
    with soundfile.SoundFile(path) as old, soundfile.SoundFile(tmp_path / f"out.{ending}") as new:
        assert (new.format, new.subtype) == (old.format, subtype)
        assert new.copy_metadata() == old.copy_metadata()
        np.testing.assert_array_equal(new.read(), old.read())


def test_chunks_that_libsndfile_does_not_know_are_kept(tmp_path, rng):
    path = record(tmp_path / "in.wav", "PCM_16", rng)
    notes, cues = b"iXML\3\0\0\0<a>\0", b"cue \4\0\0\0\0\0\0\0"
    data = path.read_bytes() + notes + cues
    path.write_bytes(data[:4] + (len(data) - 8).to_bytes(4, "little") + data[8:])
    copy(path)
    written = (tmp_path / "out.wav").read_bytes()
    assert written.endswith(notes + cues)
    assert int.from_bytes(written[4:8], "little") == len(written) - 8
    copy(path, span="0.1..")  # which moves the samples from under the markers
    assert (tmp_path / "out.wav").read_bytes().endswith(notes)


def test_a_named_ending_wins_and_keeps_type_and_tags(tmp_path, rng):
    copy(record(tmp_path / "in.flac", "PCM_16", rng), "out.wav")
    with soundfile.SoundFile(tmp_path / "out.wav") as new:
        assert (new.subtype, new.copy_metadata()) == ("PCM_16", TAGS)


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
@pytest.mark.parametrize("ending", ["flac", "ogg", "opus"])
def test_a_comment_that_ffmpeg_wrote_is_kept(tmp_path, ending):
    path, comment = tmp_path / f"in.{ending}", "Side B, früh " * 30
    tags = ["-metadata", f"comment={comment}.", "-metadata", "title=Tone"]
    subprocess.run(["ffmpeg", "-f", "lavfi", "-i", "sine=d=0.1", *tags, path], check=True)
    copy(path, "out.wav")
    with soundfile.SoundFile(tmp_path / "out.wav") as new:
        assert (new.comment, new.title) == (f"{comment}.", "Tone")


def test_a_lossy_file_gets_a_lossless_stand_in(tmp_path, rng):
    path = record(tmp_path / "in.ogg", "VORBIS", rng)
    assert "out.wav stands in for a file like in.ogg" in copy(path).warnings[0]
    np.testing.assert_array_equal(FileSource(path=tmp_path / "out.wav")(), FileSource(path=path)())
    assert soundfile.SoundFile(tmp_path / "out.wav").title == TAGS["title"]


def test_other_kinds_and_no_original(tmp_path):
    (tmp_path / "in.txt").write_text("1\n2\n")
    copy(tmp_path / "in.txt")
    FileSink(path=tmp_path / "sound.*")([0.5], rate=8000)
    FileSink(path=tmp_path / "bare.*")([0.5])
    assert {p.name for p in tmp_path.iterdir()} == {"in.txt", "out.csv", "sound.wav", "bare.npy"}


def test_the_original_is_never_written_over(tmp_path, rng):
    path = record(tmp_path / "in.wav", "PCM_16", rng)
    with pytest.raises(CorrflowError, match="would write over the input"):
        copy(path, "in.*")


def test_a_rate_that_flac_lacks_is_named(tmp_path):
    with pytest.raises(CorrflowError, match="tens of hertz"):
        FileSink(path=tmp_path / "y.flac")([0.5], rate=88_201)
