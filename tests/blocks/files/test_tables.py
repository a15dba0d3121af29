"""Tables as scopes, loggers and spreadsheets save them."""

import csv
import os

import numpy as np
import pytest

from corrflow.blocks import FileSink, FileSource
from corrflow.blocks.files import formats
from corrflow.blocks.files.tables import body
from corrflow.runtime import BlockError, InputError

VALUES = [[1.5, -2.25], [1234.5, 3], [0.125, 4.5], [-7.75, 1e6], [2.5, 0.001]]
BODY = "".join(f"{n / 1000},{a},{b}\n" for n, (a, b) in enumerate(VALUES))
CLEAN = "time,left,right\n" + BODY
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


SAME = {
    "clean": CLEAN,
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old line ends": CLEAN.replace("\n", "\r"),
    "doubled line ends": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.strip(),
    "byte-order mark": "\ufeff" + CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": EUROPEAN,
    "tabs and decimal commas": EUROPEAN.replace(";", "\t"),
    "spaces and decimal commas": EUROPEAN.replace(";", " "),
    "quoted decimal commas": '"' + EUROPEAN.strip().replace(";", '","').replace("\n", '"\n"') + '"',
    "aligned": "  " + CLEAN.replace(",", "    ").replace("\n", " \n  "),
    "padded": CLEAN.replace(",", " , "),
    "bars": CLEAN.replace(",", "|"),
    "title": "Bench test 3, 2 March\n\n" + CLEAN,
    "preamble": "Model,MSO44\nPoints,5,\nGain,1,10\n\n" + CLEAN,
    "separator line": "sep=;\n" + EUROPEAN,
    "comments": "# made by a script\n# " + CLEAN.replace("0.002", "# a remark\n0.002"),
    "units row": "time,left,right\ns,V,V\n" + BODY,
    "wrapped names": '"time\n(s)","left\n(V)",right\n' + BODY,
    "underlined": "time,left,right\n----,----,----\n" + BODY,
    "group names": ",probe,probe\n" + CLEAN,
    "trailing commas": CLEAN.replace("\n", ",,\n"),
    "trailing commas in the data only": "time,left,right\n" + BODY.replace("\n", ",\n"),
    "empty rows": CLEAN.replace("0.002", ",,\n\n   \n0.002") + ",,\n\n",
    "thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "european thousands": EUROPEAN.replace("1234", "1.234").replace(
        "1000000", "1\u00a0000\u00a0000"
    ),
    "typographic minus": CLEAN.replace("-", "−"),
    "time last": "left,right,Time\n"
    + "".join(f"{a},{b},{n}e-3\n" for n, (a, b) in enumerate(VALUES)),
    "milliseconds": "t (ms),left,right\n" + BODY.replace("0.0,", "0,", 1).replace("\n0.00", "\n"),
    "row numbers": ",time,left,right\n"
    + "".join(f"{n},{line}\n" for n, line in enumerate(BODY.split())),
    "date and time": "Date,Time,left,right\n"
    + "".join(f"2024-03-01,00:00:0{line}\n" for line in BODY.split()),
    "clock times": CLEAN.replace("\n0.0", "\n0:00.0"),
    "dates": CLEAN.replace("\n0.0", "\n2024-03-01 10:00:00.0"),
    "dates with a zone": "time,left,right\n"
    + "".join(f"2024-03-01T10:00:00.00{n}+01:00,{a},{b}\n" for n, (a, b) in enumerate(VALUES)),
}


@pytest.mark.parametrize("form", SAME)
def test_saved_forms_give_the_clean_result(read, form):
    recording, values = read(SAME[form])
    assert values.tolist() == VALUES
    assert (recording.rate, recording.start) == (1000, 0)
    assert (list(recording.channels), list(recording.warnings)) == (["left", "right"], [])


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (BODY, "time_column"),
        ("Capture 7\n" + BODY, "time_column"),
        (CLEAN + "End of data\n", "from line 7 on is left out"),
        (CLEAN + "Total,9,9\n", "summary in line 7"),
        (CLEAN + "0.005,1.", "5 of 6 rows"),
        (CLEAN.replace("\n", ",note\n"), "'note' holds no numbers"),
    ],
)
def test_what_is_assumed_or_left_out_is_said(read, text, warning):
    recording, values = read(text)
    assert (values.tolist(), recording.rate) == (VALUES, 1000)
    assert warning in " ".join(recording.warnings)


@pytest.mark.parametrize(
    ("text", "names", "units", "rate", "start"),
    [
        (
            "x-axis,1,2\nsecond,Volt,Volt\n-1E-3,1,5\n+0E0,2,6\n+1E-3,3,7\n",
            "1 2",
            "V V",
            1e3,
            -1e-3,
        ),
        ("Time;A;B\n(us);(mV);(V)\n\n0,5;1;5\n1,0;2;6\n1,5;3;7\n", "A B", "mV V", 2e6, 5e-7),
        (
            "X,A,B,Start,Increment,\nSequence,Volt,Volt,-2e-3,1e-3\n0,1,5,\n1,2,6,\n2,3,7,\n",
            "A B",
            "V V",
            1e3,
            -2e-3,
        ),
        ("Sample rate: 2.5 kHz\nA [g],B [g]\n1,5\n2,6\n3,7\n", "A B", "g g", 2500, 0),
        ("Sample Interval,4e-9\nindex,A / V,B / V\n0,1,5\n1,2,6\n2,3,7\n", "A B", "V V", 2.5e8, 0),
        ("time_ms,A (V),A (V)\n10,1,5\n20,2,6\n30,3,7\n", "A A 2", "V V", 100, 0.01),
    ],
)
def test_headings_give_names_units_and_the_clock(read, text, names, units, rate, start):
    recording, values = read(text)
    assert values.tolist() == [[1, 5], [2, 6], [3, 7]]
    assert (" ".join(recording.channels), " ".join(recording.units)) == (names, units)
    assert (recording.rate, recording.start) == (rate, pytest.approx(start))


def test_settings_beside_the_first_rows_are_not_a_channel(read):
    aside = ["Record Length,50,", "Sample Interval,1e-3,", "Source,CH1,"] + [",,"] * 47
    recording, values = read("".join(f"{a},{n / 1000},{n % 5},\n" for n, a in enumerate(aside)))
    assert (values.tolist(), recording.rate) == ([n % 5 for n in range(50)], 1000)


@pytest.mark.parametrize("rate", [360, 256, 44100, 48000, 1 / 0.003, 2.5e9])
@pytest.mark.parametrize("style", ["{:.6g}", "{:.9e}", "{!r}"])
def test_rounded_times_give_the_exact_rate(read, rate, style):
    text = "time,a\n" + "".join(f"{style.format(n / rate)},1\n" for n in range(20000))
    assert read(text)[0].rate == pytest.approx(rate, rel=1e-14)


def test_times_that_were_single_precision_give_the_exact_rate(read):
    times = (np.arange(400_000) / 44100).astype(np.float32)[-20_000:].tolist()
    assert read("time,a\n" + "".join(f"{time!r},1\n" for time in times))[0].rate == 44100


def test_times_to_the_millisecond_give_360_hertz_but_show_a_lost_row(read):
    rows = [f"{n / 360:.3f},1\n" for n in range(3600)]
    assert read("time,a\n" + "".join(rows))[0].rate == 360
    with pytest.raises(BlockError, match=r"uneven: at line 1802.*`gaps`"):
        read("time,a\n" + "".join(rows[:1800] + rows[1801:]))


GAP = "time,a\n0,0\n0.1,1\n0.2,2\n0.5,5\n0.6,6\n"
JITTER = "time,a\n0,0\n0.1,10\n0.23,23\n0.3,30\n0.4,40\n0.5,50\n"
HOLE = "time,a,b\n0,0,7\n0.1,,8\n0.2,2,9\n"


@pytest.mark.parametrize(
    ("text", "said", "options", "expected"),
    [
        (GAP, "line 5.*`gaps`", {"gaps": "interpolate"}, range(7)),
        (GAP, "line 5.*`gaps`", {"gaps": "nan"}, [0, 1, 2, np.nan, np.nan, 5, 6]),
        (GAP, "`rate`", {"rate": 10}, [0, 1, 2, 5, 6]),
        (JITTER, "uneven", {"gaps": "interpolate"}, range(0, 60, 10)),
        (
            HOLE,
            "line 3 .* empty cell in column 'a'",
            {"gaps": "interpolate", "channel": 0},
            range(3),
        ),
        (HOLE, "`gaps`", {"channel": "b"}, [7, 8, 9]),
        ("a\nn/a\n1.5\n2\n", "line 2 .*'n/a'", {"gaps": "nan"}, [np.nan, 1.5, 2]),
        ("time,a\nabout 0,4\n1,5\n2,6\n", "line 2 .*'about 0'", {"rate": 1}, [4, 5, 6]),
        ("time,a\n0,4\n1,5\n1,6\n2,7\n", "from 1 to 1.*`rate`", {"rate": 2}, [4, 5, 6, 7]),
        ("index,a\n1,4\n2,5\n4,7\n5,8\n", "line 4", {"gaps": "interpolate"}, range(4, 9)),
        ("1,5\n7,25\n2,5\n", "decimal: .*two columns", {"decimal": "comma"}, [1.5, 7.25, 2.5]),
        ("1,5\n7,25\n2,5\n", "decimal", {"decimal": "point"}, [[1, 5], [7, 25], [2, 5]]),
        ("a\tb\n1,234\t5\n998\t6\n", "decimal", {"decimal": "point"}, [[1234, 5], [998, 6]]),
        ("a;b\n1.234;5\n998;6\n", "decimal", {"decimal": "comma"}, [[1234, 5], [998, 6]]),
        ("time (ticks),a\n0,1\n5,2\n", "time_unit", {"time_unit": "ms"}, [1, 2]),
        ("time,zeit\n0,1\n1,3\n", "time_column", {"time_column": "time"}, [1, 3]),
        ("5,1\nname,b\n1.5,2\n0,1\n", "header_lines", {"header_lines": 2}, [[1.5, 2], [0, 1]]),
        (CLEAN.encode("utf-16-le"), "encoding", {"encoding": "utf-16-le"}, VALUES),
    ],
)
def test_a_doubt_names_the_setting_that_decides(tmp_path, read, text, said, options, expected):
    np.testing.assert_allclose(read(text, **options)[1], list(expected))
    with pytest.raises(InputError, match=said):
        FileSource(path=tmp_path / "table.csv")()


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "is empty"),
        ("time,a\n", "no rows of numbers"),
        ("X,CH 1 (V),CH 2 (V)\n", "no rows of numbers"),
        ("time,a\n#DIV/0!,1.5\n1,2\n2,3\n", "line 2 "),
        ("time,a\n,0\n1,2.5\n2,3\n", "line 2 "),
        ("(0.5)\n1.5\n2\n3\n", "line 1 "),
        ("about 0.5\n1.5\n2\n3\n", "line 1 "),
        ("a\n" + "1\n" * 2000 + "1,5\n", "line 2002 .*`decimal`"),
        ("time,a,b\n" + "".join(f"{n},1,{'3' * (n > 1500)}\n" for n in range(2000)), "'b'"),
        ("".join(f"{n % 3}.5,{'' if n % 10 else 3}\n" for n in range(100)), "empty cell"),
        ("time,a\n0,1.5 V\n0.5,2 V\n", "no column of numbers"),
        ("time,a\n5700000000000,1\n5700000000010,2\n", "too large for seconds"),
        ("a,b\n" + "1.5,2\n" * 2000 + "1,234.5,2\n", "line 2002 .* 3 cells"),
        ("a,b\n" + "1.5,2\n" * 2000 + "a,b\n1,2\n", "line 2002 .*'a'"),
        ('a,note\n1.5,"open\n2,x\n3,x\n', "swallows rows"),
    ],
)
def test_no_row_is_dropped(read, text, said):
    with pytest.raises(BlockError, match=said):
        read(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("level\n1,5\n2,25\n", [1.5, 2.25]),
        ("0,05\n1,5\n", [0.05, 1.5]),
        ("a,b\n1,5\n2,25\n", [[1, 5], [2, 25]]),
        ("x,y\n3,1\n1,2\n2,3\n", [[3, 1], [1, 2], [2, 3]]),
        (",0,1\n0,1.5,2\n1,3,4\n2,0,0\n", [[1.5, 2], [3, 4], [0, 0]]),
        ("time\n0.5\n1\n1.5\n", [0.5, 1, 1.5]),
        ("7", [7]),
        ("0.5,3,-1", [0.5, 3, -1]),
        ("a\nnan\n-inf\n1\n", [np.nan, -np.inf, 1]),
    ],
)
def test_tables_without_a_clock(read, text, expected):
    recording, values = read(text)
    np.testing.assert_array_equal(values, expected)
    assert recording.rate is None


def test_an_empty_row_without_times_may_be_a_lost_sample(read):
    recording, values = read("a\n1\n\n3\n\n")
    assert values.tolist() == [1, 3] and "line 3" in recording.warnings[0]
    assert read("a\n1\n\n3\n\n", gaps="interpolate")[1].tolist() == [1, 2, 3]


def test_a_flaw_deep_in_a_large_file_is_placed_and_the_rest_is_exact(read, rng, monkeypatch):
    monkeypatch.setattr(body, "_BLOCK", 100_000)
    x = rng.standard_normal(30_000)
    rows = [f"{n / 8},{value!r}\n" for n, value in enumerate(x.tolist())]
    rows[20_000], x[20_000] = "2500,OVER\n", np.nan
    text = "time,a\n" + "".join(rows[:9000]) + "\n" + "".join(rows[9000:])
    np.testing.assert_array_equal(read(text, gaps="nan")[1], x)
    with pytest.raises(BlockError, match=r"line 20003 .*'OVER'"):
        read(text)


def test_a_file_is_read_again_only_when_it_changes(tmp_path, read):
    path = tmp_path / "table.csv"
    for value in range(3):
        assert read(f"a\n{value}\n")[1].tolist() == [value]
    os.utime(path, (1e9, 1e9))
    assert formats.describe(path) is formats.describe(path)


@pytest.mark.parametrize(
    ("name", "skip", "columns", "rate"),
    [
        ("DS1052E.csv", 16, (1, 2), 5e8),
        ("DS1054Z-A.csv", 2, (1, 2, 3, 4), 2e9),
        ("DS1102D-A.csv", 1, (1, 2), 1023 / 0.01024),
        ("rs_rtp_01.Wfm.csv", 0, 0, None),
    ],
)
def test_real_scope_files(data, name, skip, columns, rate):
    path = data / "scope" / name
    lines = [line for line in path.read_text().splitlines()[skip:] if line.strip(",")]
    expected = np.loadtxt(lines, delimiter=",", usecols=columns)
    np.testing.assert_array_equal(FileSource(path=path)(), expected)
    assert formats.describe(path).rate == (rate and pytest.approx(rate, rel=1e-6))


@pytest.mark.parametrize("text", ["=1+1", "+x", "-2+3", "@SUM(A1)", " =x", "\t=x", "a;=x"])
def test_text_stays_text_in_a_spreadsheet(tmp_path, read, text):
    events = np.array([(0, -1.0, text)], [("start", int), ("time", float), ("label", "U9")])
    FileSink(path=tmp_path / "events.csv")(events)
    written = (tmp_path / "events.csv").read_text().splitlines()[1]
    safe = {"\t=x": "\t'=x", "a;=x": "a;'=x"}.get(text, f"'{text}")
    assert next(csv.reader([written]))[1:] == ["-1.0", safe]


def test_channel_names_stay_text_in_a_spreadsheet(tmp_path, load):
    (tmp_path / "in.csv").write_text("=cmd,b\n1.5,2\n")
    load("""
        blocks: {a: {type: file_source, path: in.csv}, b: {type: file_sink, path: out.csv}}
        connections: [a -> b]
    """).run(out=tmp_path)
    assert (tmp_path / "out.csv").read_text() == "'=cmd,b\n1.5,2\n"
