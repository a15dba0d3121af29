"""Lists of events as annotation tools save them."""

import pytest

from corrflow.blocks import EventSource
from corrflow.runtime import Flowgraph, InputError

BOTH = [(0.5, "a cough", 0.25), (2.5, "b", 1.5)]
RAVEN = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tAnnotation\n"
LISTS = {
    "Audacity": "0.500000\t0.750000\ta cough\n2.500000\t4.000000\tb\n",
    "Audacity with frequencies": "0.500000\t0.750000\ta cough\n\\\t1200.000000\t3400.000000\n"
    "2.500000\t4.000000\tb\n\\\t800.000000\t2100.000000\n",
    "Audacity with commas": "0,500000\t0,750000\ta cough\n2,500000\t4,000000\tb\n",
    "Raven": RAVEN
    + "".join(
        f"{number}\t{view} 1\t1\t{start}\t{start + length}\t100.0\t{label}\n"
        for number, (start, label, length) in enumerate(BOTH, 1)
        for view in ("Waveform", "Spectrogram")
    ),
    "MNE's text": "# MNE-Annotations\n# onset, duration, description\n"
    "0.5,0.25,a cough\n2.5,1.5,b\n",
    "MNE's CSV": "onset,duration,description\n1970-01-01 00:00:00.500,0.25,a cough\n"
    "1970-01-01 00:00:02.500,1.5,b\n",
    "spaces": "0.5 0.75 a cough\n2.5 4 b\n",
    "onsets and durations": "0.5,0.25,a cough\n2.5,1.5,b\n",
    "durations first": "duration_ms,onset_ms,name\n250,500,a cough\n1500,2500,b\n",
    "samples": "start_sample,end_sample,label\n50,75,a cough\n250,400,b\n",
    "clock times": "Start;End;Text\n0:00.5;0:00.75;a cough\n0:02.5;0:04;b\n",
}


@pytest.fixture
def events(tmp_path):
    def events(text, **options):
        (tmp_path / "list.txt").write_text(text)
        return EventSource(path=tmp_path / "list.txt", rate=100, **options)()

    return events


@pytest.mark.filterwarnings("ignore:.*is taken for durations")
@pytest.mark.parametrize("kind", LISTS)
def test_times_labels_and_durations(events, kind):
    assert events(LISTS[kind])[["time", "label", "duration"]].tolist() == BOTH


def test_labels_may_be_numbers_or_missing(events):
    assert events("0.5\t0.75\t7\n1\t2\t8\n\\\t100\t200\n")["label"].tolist() == ["7", "8"]
    assert events("0.500000\t0.750000\t7\n2.500000\t4.000000\t\n")["label"].tolist() == ["7", ""]
    assert events("0.5 3\n2.5 1\n", label_column=1)[["label", "duration"]].tolist() == [
        ("3", 0),
        ("1", 0),
    ]


@pytest.mark.parametrize("heading", ["", "      Time   Sample #  Type  Sub Chan  Num\tAux\n"])
@pytest.mark.parametrize("time", ["0:0{}.000", "[10:00:0{}.000]", "[10:00:0{}.000 01/02/1999]"])
def test_rdann(events, heading, time):
    listed = [("+", "\t(AFIB"), ("N", ""), ('"', "\tlead off"), ("V", "")]
    text = heading + "".join(
        f"    {time.format(n)} {100 * n:8}     {label}    0    0    0{note}\n"
        for n, (label, note) in enumerate(listed)
    )
    expected = [(n, label, note.strip()) for n, (label, note) in enumerate(listed)]
    assert events(text)[["time", "label", "note"]].tolist() == expected
    assert events(text, labels=["(AFIB"])["label"].tolist() == ["+"]


def test_durations_are_never_taken_for_onsets(events):
    with pytest.raises(InputError, match="time_column"):
        events("when,duration\nsoon,0.5\nlater,0.25\n")


def test_dated_events_line_up_with_a_dated_signal(tmp_path, load):
    (tmp_path / "x.csv").write_text(
        "date,y\n" + "".join(f"2024-03-0{d},1.5\n" for d in range(1, 9))
    )
    (tmp_path / "e.csv").write_text("start,end,label\n2024-03-04,2024-03-06,fault\n")
    run = load("""
        blocks:
          x: {type: file_source, path: x.csv}
          e: {type: event_source, path: e.csv}
          plot: {type: time_plot}
        connections: [x -> plot, e -> plot.events]
    """).prepare(out=tmp_path)
    panels = {}
    run.execute(lambda run: panels.update(run.panels()), figures=False)
    assert panels["plot"].layers[-1].x[0] == 3 * 86400
    with pytest.warns(UserWarning, match="count from the first event"):
        assert EventSource(path=tmp_path / "e.csv")()["duration"].tolist() == [2 * 86400]


def test_a_rhythm_s_sign_is_saved_as_it_is_by_a_graph_whose_version_is_quoted(tmp_path):
    (tmp_path / "e.csv").write_text("time,label\n0.5,+\n")
    (tmp_path / "g.yaml").write_text(
        'corrflow: "1"\nconnections: [e -> save]\n'
        "blocks: {e: {type: event_source, path: e.csv}, save: {type: file_sink, path: out.csv}}\n"
    )
    Flowgraph.load(tmp_path / "g.yaml").run(out=tmp_path)
    assert (tmp_path / "out.csv").read_text().split()[1] == "0,0.5,+,0.0"
