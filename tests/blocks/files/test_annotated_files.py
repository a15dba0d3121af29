"""EDF, WFDB and SigMF files that are written with annotations, read by their own libraries."""

import datetime

import edfio
import numpy as np
import pytest
import sigmf
import wfdb

from corrflow.blocks import ConstantSource, EventSource, FileSink, FileSource
from corrflow.runtime import CorrflowError, Flowgraph

START = datetime.datetime(2024, 3, 5, 22, 30)
GRAPH = """
    variables: {recording: in.csv, out: out.edf, like: '', span: ''}
    blocks:
      x: {type: file_source, path: $recording, span: $span}
      marks: {type: event_source, path: marks.csv}
      save: {type: file_sink, path: $out, like: $like}
    connections: [x -> save, marks -> save.events]
"""


@pytest.fixture
def x(rng):
    return rng.standard_normal((1000, 2)) * [50, 1e-3] + [0, 3]


@pytest.fixture
def run(tmp_path, load, x):
    rows = "".join(f"{n / 250},{a!r},{b!r}\n" for n, (a, b) in enumerate(x.tolist()))
    (tmp_path / "in.csv").write_text("time,C3 (µV),C4 (µV)\n" + rows)
    (tmp_path / "marks.csv").write_text("time,label,duration\n1.5,V,0\n2.5,lead off,0.5\n")
    return lambda **settings: load(GRAPH).run(settings, out=tmp_path)


@pytest.mark.parametrize(("ending", "bits"), [("edf", 16), ("bdf", 24)])
def test_edf(tmp_path, run, x, ending, bits):
    assert not run(out=f"out.{ending}", span="1..3.6").warnings
    file = getattr(edfio, f"read_{ending}")(tmp_path / f"out.{ending}")
    for signal, name, expected in zip(file.signals, ("C3", "C4"), x[250:900].T, strict=True):
        assert (signal.label, signal.physical_dimension, signal.sampling_frequency) == (
            name,
            "uV",
            250,
        )
        np.testing.assert_allclose(
            signal.data, expected, rtol=0, atol=0.6 * np.ptp(expected) / 2**bits
        )
    assert list(map(tuple, file.annotations)) == [(0.5, None, "V"), (1.5, 0.5, "lead off")]


def test_a_last_record_that_cannot_be_shorter_is_padded_and_marked(tmp_path):
    with pytest.warns(UserWarning, match="repeated 359 times"):
        FileSink(path=tmp_path / "a.edf")(np.arange(361.0), rate=360)
    file = edfio.read_edf(tmp_path / "a.edf")
    np.testing.assert_allclose(file.signals[0].data, np.minimum(np.arange(720), 360), atol=0.01)
    assert file.annotations[0].onset == pytest.approx(361 / 360)


def test_a_run_reports_the_padding(tmp_path):
    graph = Flowgraph()
    graph.connect(
        graph.add(ConstantSource(rate=360, length=361)), graph.add(FileSink(path="a.edf"))
    )
    assert "repeated 359 times" in graph.run(out=tmp_path).warnings[0]


def test_wfdb(tmp_path, run, x):
    run(out="out.hea")
    record = wfdb.read_record(tmp_path / "out", layout="uniform")
    assert (np.abs(record.signals.values - x) < 0.6 * np.ptp(x, axis=0) / 2**16).all()
    header, notes = wfdb.read_header(tmp_path / "out"), wfdb.read_annotations(tmp_path / "out.atr")
    assert [(s.name, s.units) for s in header.signals] == [("C3", "uV"), ("C4", "uV")]
    assert not wfdb.check_record(tmp_path / "out")
    assert (notes.sample.tolist(), notes.symbol, notes.aux_note) == (
        [375, 625],
        ["V", '"'],
        ["", "lead off"],
    )


def test_sigmf(tmp_path, run):
    run(out="out.sigmf-meta")
    assert sigmf.fromfile(tmp_path / "out.sigmf-meta").get_annotations() == [
        {"core:sample_start": 375, "core:label": "V"},
        {"core:sample_start": 625, "core:sample_count": 125, "core:label": "lead off"},
    ]


@pytest.mark.parametrize("ending", ["edf", "hea"])
def test_untouched_samples_and_the_start_stay_as_they_were(tmp_path, run, x, ending):
    if ending == "edf":
        signals = [
            edfio.EdfSignal(x[:, n], 250, label=f"C{n}", physical_range=(-312.7, 400.3))
            for n in (0, 1)
        ]
        recording = edfio.Recording(startdate=START.date())
        edfio.Edf(signals, recording=recording, starttime=START.time()).write(tmp_path / "in.edf")
    else:
        lines = "".join(f"in.dat 16 200.5(1024)/mV 16 0 0 0 0 C{n}\n" for n in (0, 1))
        (tmp_path / "in.hea").write_text("in 2 250 1000 22:30:00 05/03/2024\n" + lines)
        x.astype("<i2").tofile(tmp_path / "in.dat")
    original, copy = tmp_path / f"in.{ending}", tmp_path / f"out.{ending}"
    assert not run(recording=str(original), like=str(original), out="out.*").warnings
    np.testing.assert_array_equal(FileSource(path=copy)(), FileSource(path=original)())
    graph = Flowgraph()
    graph.connect(
        graph.add(FileSource(path=copy, dates=True)), graph.add(FileSink(path="dated.csv"))
    )
    graph.run(out=tmp_path)
    assert (
        (tmp_path / "dated.csv").read_text().splitlines()[2].startswith("2024-03-05 22:30:00.004,")
    )


@pytest.mark.parametrize("ending", ["atr", "edf"])
@pytest.mark.parametrize("count", [0, 2])
def test_events_alone(tmp_path, ending, count):
    events = np.array([(50, 0.5), (120, 1.2)][:count], [("start", int), ("time", float)])
    FileSink(path=tmp_path / f"beats.{ending}")(events, rate=100)
    found = EventSource(path=tmp_path / f"beats.{ending}")()
    label = "N" if ending == "atr" else "event"
    assert found[["time", "label"]].tolist() == [(0.5, label), (1.2, label)][:count]


@pytest.mark.parametrize("level", [0, 1e-12, 7, -1e12])
def test_wfdb_holds_any_level_and_gaps(tmp_path, level):
    FileSink(path=tmp_path / "a.hea", sample_type="int24")([level, np.nan, level], rate=1 / 1800)
    np.testing.assert_allclose(FileSource(path=tmp_path / "a.hea")(), [level, np.nan, level], 1e-6)


@pytest.mark.parametrize(
    ("name", "values", "rate", "said"),
    [
        ("a.edf", [1.0, np.nan], 1, "does not fit"),
        ("a.edf", [0, 1e-9], 1, "cannot state the range"),
        ("a.edf", [1.0], 130.000333, "Resample"),
        ("a.b.hea", [1.0], 1, "record's name"),
        ("a.atr", [1.0], 1, "samples in a .hea record"),
    ],
)
def test_what_the_formats_cannot_hold(tmp_path, name, values, rate, said):
    with pytest.raises(CorrflowError, match=said):
        FileSink(path=tmp_path / name)(values, rate=rate)
    assert not list(tmp_path.iterdir())


def test_a_record_that_is_cut_short_is_valid_and_leaves_the_earlier_one(tmp_path):
    FileSink(path=tmp_path / "y.hea")([1.0, 2.0], rate=10)
    graph = Flowgraph()
    source = ConstantSource(value=0.25, rate=8000, length=10**8)
    graph.connect(graph.add(source), graph.add(FileSink(path=tmp_path / "y.hea")))
    graph.prepare(chunk=100).execute(
        lambda run: run.network.nodes["file_sink"].begun and run.stop()
    )
    np.testing.assert_allclose(FileSource(path=tmp_path / "y_partial.hea")(), 0.25, 1e-4)
    np.testing.assert_allclose(FileSource(path=tmp_path / "y.hea")(), [1, 2], 1e-4)
