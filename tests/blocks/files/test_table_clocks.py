"""The rate and the dates that a table's time columns stand for."""

import datetime

import numpy as np
import pytest

from corrflow.blocks import EventSource, FileSink, FileSource
from corrflow.blocks.files.formats import describe
from corrflow.blocks.files.options import Options
from corrflow.runtime import BlockError, Flowgraph

MONTH = 365.2425 * 86400 / 12
LEVELS = [0.5, -1.25, 3.5, 2.25, -0.75, 1.5]


def table(heading, times):
    return f"{heading},level\n" + "".join(f"{t},{y}\n" for t, y in zip(times, LEVELS, strict=False))


def dated(form, first="2024-03-30 22:00", hours=1):
    start = datetime.datetime.fromisoformat(first)
    return [(start + datetime.timedelta(hours=n * hours)).strftime(form) for n in range(6)]


def first_date(recording):
    return recording.calendar.dates(recording.start)


@pytest.mark.parametrize(
    ("heading", "form"),
    [
        ("when", "%Y-%m-%dT%H:%M:%S"),
        ("when", "%Y-%m-%d %H:%M:%S.%f000"),
        ("when", "%Y-%m-%dT%H:%M:%SZ"),
        ("when", "%Y/%m/%d %H:%M"),
        ("when", "%d/%m/%Y %H:%M"),
        ("when", "%m/%d/%y %I:%M:%S %p"),
        ("when", "%d.%m.%Y %H:%M:%S"),
        ("when", "%d-%b-%Y %H:%M:%S"),
        ("when", '"%B %d, %Y %H:%M"'),
        ("when", "%a %b %d %H:%M:%S %Y"),
        ("when", "[%H:%M:%S.000 %d/%m/%Y]"),
        ("Date,Time", "%Y-%m-%d,%H:%M"),
        ("Time,Date", "%I:%M %p,%m/%d/%Y"),
        ("Date,Time", "%Y%m%d,%H:%M"),
        ("when,year,month", "%Y-%m-%d %H:%M,%Y,%m"),
        ("date,hour", "%Y-%m-%d,%H"),
        ("year,month,day,hour", "%Y,%m,%d,%H"),
    ],
)
def test_dates_in_any_spelling(read, heading, form):
    recording, values = read(table(heading, dated(form)))
    assert (values.tolist(), recording.rate, recording.warnings) == (LEVELS, 1 / 3600, [])
    assert first_date(recording) == np.datetime64("2024-03-30T22:00")


@pytest.mark.parametrize(
    ("heading", "times", "months", "written"),
    [
        ("Month", "1949-11 1949-12 1950-01", 1, "1949-11 1949-12 1950-01"),
        ("Month", "Nov-49 Dec-49 Jan-50", 1, "1949-11 1949-12 1950-01"),
        ("Month", "9-11 9-12 10-01", 1, "0009-11 0009-12 0010-01"),
        ("date", "194911 194912 195001", 1, "1949-11 1949-12 1950-01"),
        ("date", "01/11/1949 01/12/1949 01/01/1950", 1, "1949-11 1949-12 1950-01"),
        ("year,month", "1949,November 1949,December 1950,January", 1, "1949-11 1949-12 1950-01"),
        ("year", "1949.83 1949.92 1950.00", 1, "1949-11 1949-12 1950-01"),
        ("date", "2024-01-31 2024-02-29 2024-03-31", 1, "2024-01-31 2024-02-29 2024-03-31"),
        ("date", "2024-03-15 2024-02-15 2024-01-15", 1, "2024-01-15 2024-02-15 2024-03-15"),
        ("period", "2023Q3 2023Q4 2024Q1", 3, "2023-07 2023-10 2024-01"),
        ("year,quarter", "2023,3 2023,4 2024,1", 3, "2023-07 2023-10 2024-01"),
        ("YEAR", "1700 1701 1702", 12, "1700 1701 1702"),
        ("date", "1700-01-01 1701-01-01 1702-01-01", 12, "1700 1701 1702"),
    ],
)
def test_months_go_in_and_out(tmp_path, read, heading, times, months, written):
    recording, values = read(table(heading, times.split()))
    assert recording.rate == pytest.approx(1 / (months * MONTH), rel=1e-14)
    graph = Flowgraph()
    source, sink = FileSource(path=tmp_path / "table.csv"), FileSink(path=tmp_path / "out.csv")
    graph.connect(graph.add(source), graph.add(sink))
    graph.run()
    rows = [f"{date},{y}" for date, y in zip(written.split(), values, strict=True)]
    assert (tmp_path / "out.csv").read_text().split() == ["date,y", *rows]
    again, _ = read((tmp_path / "out.csv").read_text())
    assert again.rate == recording.rate
    assert written[0] == "0" or first_date(again) == first_date(recording)


@pytest.mark.parametrize(("unit", "name"), [(1, "time"), (10**3, "ts"), (10**6, ""), (10**9, "t")])
def test_unix_times(read, unit, name):
    recording, _ = read(table(name, [(1709632800 + 2 * n) * unit for n in range(6)]))
    assert (recording.rate, recording.shape, recording.warnings) == (0.5, (), [])
    assert first_date(recording) == np.datetime64("2024-03-05T10:00")


def test_a_zone_that_changes_leaves_the_steps_even(read):
    times = ["2024-03-31T01:00+01:00", "2024-03-31T03:00+02:00", "2024-03-31T04:00+02:00"]
    recording, _ = read(table("time", times))
    assert (recording.rate, first_date(recording)) == (1 / 3600, np.datetime64("2024-03-31T00"))


SERIAL = [f"{45356.41666666667 + 2 * n / 86400:.10f}" for n in range(6)]


@pytest.mark.parametrize(
    ("heading", "times", "rate"),
    [
        ("Date", SERIAL, 0.5),
        ("date", range(45356, 45362), 1 / 86400),
        ("date", [20240228, 20240229, 20240301], 1 / 86400),
        ("time", [45356.004, 45356.008, 45356.012], 250),
        ("time", ["23:59:58", "23:59:59", "00:00:00", "00:00:01"], 1),
        ("time", ["23:30", "23:45", "00:00"], 1 / 900),
        ("time (hh:mm)", ["10:00", "10:15", "10:30"], 1 / 900),
        ("time", ["59:59.0", "59:59.5", "00:00.0"], 2),
        ("time", ["11:59 AM", "12:00 PM", "12:01 PM"], 1 / 60),
        ("Date&Time,ms", [f"2024/03/05 10:00:0{n // 2},{n % 2 * 500}" for n in range(6)], 2),
        ("elapsed_ms", [0, 4, 8, 12], 250),
        ("Sample rate: 250 Hz\ntime", [0, 4, 8, 12], 250),
    ],
)
def test_the_unit_of_the_times(read, heading, times, rate):
    assert read(table(heading, times))[0].rate == pytest.approx(rate, rel=1e-12)


@pytest.mark.parametrize(
    ("heading", "times", "setting", "choice", "rate"),
    [
        ("timestamp", SERIAL, "time_unit", "d", 0.5),
        ("time", ["10:00", "10:15", "10:30"], "time_unit", "h", 1 / 900),
        ("time", ["10:00", "10:15", "10:30"], "time_unit", "s", 1 / 15),
        ("time", [1709632800123 + n * 10**7 for n in range(4)], "time_unit", "ns", 100),
        ("date", ["01/02/2024", "01/03/2024"], "date_order", "month_first", 1 / 86400),
        ("date", ["01/02/2024", "01/03/2024"], "date_order", "day_first", 1 / MONTH),
        ("time (s),t (ms)", ["0,0", "1,10", "2,20"], "time_column", "t", 100),
    ],
)
def test_a_true_doubt_is_a_question(read, heading, times, setting, choice, rate):
    with pytest.raises(BlockError) as refusal:
        read(table(heading, times))
    assert refusal.value.parameter == setting
    recording, _ = read(table(heading, times), **{setting: choice})
    assert (recording.rate, recording.shape) == (pytest.approx(rate), ())


def test_only_one_order_of_day_and_month_may_give_even_steps(read):
    for heading, form in ("time", "%m/%d/%Y %H:%M"), ("date,time", "%d/%m/%Y,%H:%M"):
        recording, _ = read(table(heading, dated(form, "2024-03-05 22:00")))
        assert first_date(recording) == np.datetime64("2024-03-05T22:00")
    recording, _ = read(table("time", dated("%m/%d/%Y %H:%M", "2024-03-05 10:00")))
    assert (recording.rate, recording.calendar) == (1 / 3600, None)
    assert "`date_order`" in recording.warnings[0]


def test_stamps_to_the_millisecond_give_512_hertz(read):
    rows = [f"{1709632800000 + round(n * 1000 / 512)},1.5\n" for n in range(5000)]
    assert read("time,a\n" + "".join(rows))[0].rate == 512
    with pytest.raises(BlockError, match="uneven"):
        read("time,a\n" + "".join(rows[:2000] + rows[2001:]))


def test_stamps_that_come_in_bursts_leave_the_stated_rate(read):
    rows = [f"{n // 10 / 10},{n % 7}.5\n" for n in range(3000)]
    recording, values = read("# fs = 100\ntime,a\n" + "".join(rows))
    assert (recording.rate, len(values), recording.warnings) == (100, 3000, [])
    with pytest.raises(BlockError, match="uneven"):
        read("# fs = 100\ntime,a\n" + "".join(rows[:1000] + rows[1040:]))


REPEATED = table("time", [f"2024-01-01 0{hour}:00" for hour in (0, 1, 1, 2, 5, 4)])


@pytest.mark.parametrize(("gaps", "missing"), [("nan", np.nan), ("interpolate", 1.875)])
def test_repeated_late_and_missing_rows(read, gaps, missing):
    with pytest.raises(BlockError, match=r"line 4.*2024-01-01T01:00.*`gaps`"):
        read(REPEATED)
    np.testing.assert_array_equal(
        read(REPEATED, gaps=gaps)[1], [0.5, 1.125, 2.25, missing, 1.5, -0.75]
    )


def test_two_runs_in_one_file_are_not_averaged(read):
    with pytest.raises(BlockError, match="from 2 to 0"):
        read(table("time (s)", [0, 1, 2, 0, 1, 2]) + "0,1\n1,1\n", gaps="interpolate")


def test_a_missing_month_is_filled(read):
    text = table("Month", ["2020-01", "2020-02", "2020-04", "2020-05"])
    with pytest.raises(BlockError, match="usual step is 1 month"):
        read(text)
    assert read(text, gaps="interpolate")[1].tolist() == [0.5, -1.25, 1.125, 3.5, 2.25]


def test_events_show_their_dates_and_can_be_had_in_seconds(tmp_path, read, load):
    read(table("time", dated("%Y-%m-%d %H:%M")))
    graph = load("""
        variables: {dates: auto}
        blocks:
          x: {type: file_source, path: table.csv, dates: $dates}
          peaks: {type: peak_picker, level: 3}
          save: {type: file_sink, path: peaks.csv}
          copy: {type: file_sink, path: copy.csv}
        connections: [x -> peaks -> save, x -> copy]
    """)
    graph.run(out=tmp_path)
    assert (tmp_path / "peaks.csv").read_text().splitlines()[1].endswith(",2024-03-31 00:00")
    assert EventSource(path=tmp_path / "peaks.csv")()["time"].tolist() == [7200]
    graph.run({"dates": False}, out=tmp_path)
    assert (tmp_path / "copy.csv").read_text().split()[:3] == ["time,y", "0,0.5", "3600,-1.25"]


def test_real_series(data):
    for path in (data / "series").glob("*.csv"):
        recording = describe(path, Options(gaps="interpolate"))
        values = np.concatenate(list(recording.read(0, recording.length)))
        date, value = path.read_text().splitlines()[1].replace('"', "").split(",")
        assert np.isfinite(values).all() and values[0] == float(value)
        assert first_date(recording) == np.datetime64(date.zfill(7) if "-" in date else date)
