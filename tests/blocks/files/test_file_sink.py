import time

import numpy as np
import pytest
import scipy.io
import scipy.io.wavfile
import sigmf
import soundfile

from corrflow.blocks import ConstantSource, EventSource, FileSink, FileSource
from corrflow.blocks.files import formats
from corrflow.runtime import Flowgraph, InputError, RunError

READERS = {
    "wav": lambda path: scipy.io.wavfile.read(path)[1],
    "flac": lambda path: soundfile.read(path)[0],
    "npy": np.load,
    "csv": lambda path: np.loadtxt(path, delimiter=",", skiprows=1)[:, 1:].squeeze(),
    "mat": lambda path: scipy.io.loadmat(path)["y"].squeeze(),
    "sigmf-meta": lambda path: sigmf.fromfile(path).read_samples(),
}


def chain(*blocks):
    graph = Flowgraph()
    graph.connect(*map(graph.add, blocks))
    return graph


@pytest.fixture
def x(rng):
    return rng.integers(-(2**15), 2**15, (3001, 2)) / 2**15


def test_files_are_the_same_bytes_for_any_chunk_size_and_at_any_time(tmp_path, x):
    np.save(tmp_path / "x.npy", x)
    for chunk in None, 7:
        for ending, reader in READERS.items():
            path = tmp_path / str(chunk) / f"y.{ending}"
            chain(FileSource(path=tmp_path / "x.npy", rate=8000), FileSink(path=path)).run(
                chunk=chunk
            )
            np.testing.assert_array_equal(reader(path), x)
            np.testing.assert_array_equal(FileSource(path=path)(), x)
            assert formats.describe(path).rate == (None if ending == "npy" else 8000)
        time.sleep(1.0 if chunk is None else 0)
    for path in (tmp_path / "None").iterdir():
        assert path.read_bytes() == (tmp_path / "7" / path.name).read_bytes(), path.name


@pytest.mark.parametrize("ending", ["csv", "mat", "sigmf-meta"])
def test_names_unit_rate_and_start_survive(tmp_path, ending):
    (tmp_path / "in.csv").write_text("t,I (mV),V5 (mV)\n2,1,2\n2.25,3,4\n2.5,5,6\n")
    chain(FileSource(path=tmp_path / "in.csv"), FileSink(path=tmp_path / f"y.{ending}")).run()
    found = formats.describe(tmp_path / f"y.{ending}")
    assert (found.channels, found.units, found.rate, found.start) == (["I", "V5"], ["mV"] * 2, 4, 2)


@pytest.mark.parametrize("ending", READERS)
def test_an_imaginary_part_is_kept_or_refused(tmp_path, rng, ending):
    z, path = rng.standard_normal((50, 2)) @ [1, 1j], tmp_path / f"y.{ending}"
    if ending in ("wav", "flac"):
        with pytest.raises(InputError, match="cannot hold complex"):
            FileSink(path=path)(z, rate=8000)
    else:
        FileSink(path=path)(z, rate=8000)
        np.testing.assert_array_equal(FileSource(path=path)(), z)


@pytest.mark.parametrize(
    ("name", "sample_type"), [("y.flac", "auto"), ("y.wav", "int16"), ("y.sigmf-meta", "int16")]
)
def test_nothing_clips_silently(tmp_path, name, sample_type):
    sink = FileSink(path=tmp_path / name, sample_type=sample_type)
    sink([1.0, -1.0], rate=8000)
    with pytest.raises(RunError, match=r"1\.5 does not fit.*`clip`"):
        sink([0.5, 1.5], rate=8000)
    np.testing.assert_allclose(FileSource(path=sink.path)(), [1, -1], atol=2**-15)
    with pytest.warns(UserWarning, match="2 values were clipped"):
        sink.replace(clip=True)([0.5, 1.5, -9], rate=8000)
    np.testing.assert_allclose(FileSource(path=sink.path)(), [0.5, 1, -1], atol=2**-15)


@pytest.mark.parametrize("ending", sorted({*READERS} - {"csv"}))
def test_an_empty_signal_gives_a_valid_file(tmp_path, ending):
    FileSink(path=tmp_path / f"y.{ending}")(np.empty(0), rate=8000)
    assert FileSource(path=tmp_path / f"y.{ending}")().shape == (0,)


def test_wav_keeps_large_values(tmp_path):
    FileSink(path=tmp_path / "y.wav")([1e6, -3.0], rate=8000)
    assert READERS["wav"](tmp_path / "y.wav").tolist() == [1e6, -3]
    with pytest.raises(RunError, match="does not fit"):
        FileSink(path=tmp_path / "y.wav")([1e300], rate=8000)


@pytest.mark.parametrize(
    ("ending", "length"), [(e, n) for e in READERS for n in (None, 10**8) if n or e != "mat"]
)
def test_files_are_valid_after_stop(tmp_path, ending, length):
    source = ConstantSource(value=0.25, rate=8000, length=length)
    run = chain(source, FileSink(path=tmp_path / f"y.{ending}")).prepare(chunk=100)
    run.execute(lambda run: run.network.nodes["file_sink"].begun and run.stop())
    values = READERS[ending](tmp_path / f"y{'.partial' * bool(length)}.{ending}")
    assert len(values) >= 100 and (values == 0.25).all()
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize("ending", ["csv", "npy"])
@pytest.mark.parametrize("count", [0, 2])
def test_events_read_back(tmp_path, ending, count):
    fields = [("start", int), ("time", float), ("label", "U9")]
    events = np.array([(5, 0.5, "a, b"), (12, 1.2, "µ")][:count], fields)
    FileSink(path=tmp_path / f"e.{ending}")(events)
    found = EventSource(path=tmp_path / f"e.{ending}", rate=10)()
    assert found[["start", "time", "label"]].tolist() == events.tolist()


def test_events_in_a_mat_file(tmp_path):
    events = np.array([(0.5, "a"), (1.5, "bc")], [("time", float), ("label", "U9")])
    FileSink(path=tmp_path / "e.mat")(events)
    found = scipy.io.loadmat(tmp_path / "e.mat", squeeze_me=True)
    assert (found["time"].tolist(), found["label"].tolist()) == ([0.5, 1.5], ["a", "bc"])


def test_neither_half_of_a_sigmf_input_is_written_over(tmp_path):
    FileSink(path=tmp_path / "a.sigmf-meta")([1j])
    graph = chain(
        FileSource(path=tmp_path / "a.sigmf-data"), FileSink(path=tmp_path / "a.sigmf-meta")
    )
    with pytest.raises(InputError, match="would write over the input"):
        graph.run()


def test_yearly_values_keep_their_years(load, tmp_path):
    (tmp_path / "in.csv").write_text("year,count\n1997,6\n1998,7\n1999,8\n")
    load("""
        blocks:
          x: {type: file_source, path: in.csv}
          late: {type: skip, samples: 1}
          save: {type: file_sink, path: out.csv}
        connections: [x -> late -> save]
    """).run(out=tmp_path)
    assert (tmp_path / "out.csv").read_text().split()[1:] == ["1998,7", "1999,8"]
