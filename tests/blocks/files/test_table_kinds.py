"""The role of each column, the headings of known exporters, and tables that are not plain text."""

import bz2
import datetime
import gzip
import lzma
import zipfile

import numpy as np
import pyarrow
import pyarrow.parquet
import pytest

from corrflow.blocks import FileSource
from corrflow.blocks.files import formats
from corrflow.blocks.files.options import Options
from corrflow.runtime import BlockError

A, B = [1.5, -2.25, 0.125, 4.5], [7.5, 3.25, -1.5, 0.75]
BOTH = [list(pair) for pair in zip(A, B, strict=True)]


def rows(form, step=0.001):
    return "".join(form.format(n=n, t=n * step, a=a, b=b) + "\n" for n, (a, b) in enumerate(BOTH))


@pytest.mark.parametrize(
    "names",
    [
        ("V(in)", "V(out)"),
        ("Accel (X)", "Accel (Z)"),
        ("ECG [I]", "ECG [II]"),
        ("T (°C)", "T (°F)"),
    ],
)
def test_names_that_differ_only_in_brackets(read, names):
    text = "time,{},{}\n".format(*names) + rows("{t},{a},{b}")
    assert tuple(read(text)[0].channels) == names
    assert read(text, channel=names[1])[1].tolist() == B
    with pytest.raises(BlockError, match="could be any of"):
        read(text, channel=names[0].split()[0].split("(")[0])


def test_text_names_a_column_and_a_number_counts_them(tmp_path, read, load):
    read("time,1,2\n" + rows("{t},{a},{b}"))
    for choice, expected in (
        ('"1"', A),
        ("1", B),
        ("0", A),
        ('["2", 0]', np.fliplr(BOTH).tolist()),
    ):
        graph = load(f"blocks: {{x: {{type: file_source, path: table.csv, channel: {choice}}}}}")
        assert graph.run()["x"].tolist() == expected
    assert "is named 2" in read("time,1,2\n" + rows("{t},{a},{b}"), channel=1)[0].warnings[0]
    assert graph.run({"x.channel": "[2, 1]"})["x"].tolist() == np.fliplr(BOTH).tolist()


def test_channels_by_list_and_by_pattern(read):
    text = "time,I,Q,temp\n" + rows("{t},{a},{b},20")
    assert read(text, channel=["I", "Q"], iq=True)[1].tolist() == [complex(*pair) for pair in BOTH]
    assert read(text, channel="?")[1].tolist() == BOTH


@pytest.mark.parametrize(
    ("heading", "form"),
    [
        ("RECORD,time,a,b", "48{n},{t},{a},{b}"),
        ("time,Sample No.,a,b", "{t},{n},{a},{b}"),
        ("time,a,b,seq", "{t},{a},{b},{n}"),
        ("time,seconds_elapsed,a,b", "170963280000{n}000000,{t},{a},{b}"),
        ("Phone timestamp,sensor time [ns],a,b", "2024-03-05T10:00:00.000,5996{n}000000,{a},{b}"),
        ("Time_a (s),a,Time_b (s),b", "{t},{a},{t},{b}"),
        ("time,a,b,unix", "{t},{a},{b},1709632800.00{n}"),
    ],
)
def test_counters_and_second_clocks_are_not_channels(read, heading, form):
    recording, values = read(f"{heading}\n{rows(form)}")
    assert (values.tolist(), recording.rate, recording.channels) == (BOTH, 1000, ["a", "b"])


def test_a_counter_can_be_named_and_a_time_that_is_data_stays(read):
    text = "index,reaction time,b\n" + rows("{n},{a},{b}")
    assert read(text)[1].tolist() == BOTH
    assert read(text, channel="index")[1].tolist() == [0, 1, 2, 3]


def test_a_counter_that_wraps_shows_lost_samples(read):
    lines = [f"{(n + 200) % 256}, {n}.5\n" for n in range(600)]
    heading = "%OpenBCI Raw EEG Data\n%Sample Rate = 250.0 Hz\n"
    recording, values = read(heading + "".join(lines))
    assert (recording.rate, recording.start, values.shape) == (250, 0, (600,))
    lost = read(heading + "".join(lines[:54] + lines[58:]), gaps="interpolate")[1]
    np.testing.assert_array_equal(lost, values)


def test_each_channel_may_have_its_own_times(read):
    text = "X[s],emg,X[s],force\n0,1,0,5\n0.1,2,0.2,6\n0.2,3,0.4,7\n0.3,4,,\n"
    with pytest.raises(BlockError, match=r"different times\. Choose from: emg, force"):
        read(text)
    for name, rate, expected in ("emg", 10, [1, 2, 3, 4]), ("force", 5, [5, 6, 7]):
        recording, values = read(text, channel=name)
        assert (recording.rate, values.tolist()) == (rate, expected)


def test_each_channel_may_state_its_own_rate(read):
    text = "a,b\n500 Hz,125 Hz\nmV,V\n" + rows("{a},{b}")
    with pytest.raises(BlockError, match=r"a \(500 Hz\), b \(125 Hz\)"):
        read(text)
    recording, values = read(text, channel="b")
    assert (recording.rate, recording.units, values.tolist()) == (125, ["V"], B)


def test_comments_are_not_rows(read):
    assert read("name,a\nx,1.5\n# y,7\n  # z,8\nw,2.5\n")[1].tolist() == [1.5, 2.5]
    assert read("a\n1.5\n# gain,2\n2.5\n", gaps="nan")[1].tolist() == [1.5, 2.5]


@pytest.mark.parametrize("text", ["time,a\n0,00,1,5\n0,01,2,25\n", "Voltage, mV\n1,5\n2,25\n"])
def test_a_decimal_comma_is_not_taken_for_a_separator(read, text):
    with pytest.raises(BlockError) as refusal:
        read(text)
    assert refusal.value.parameter == "decimal"


def lvm(segment_rows, step="0.001000"):
    segment = "Channels\t2\t\t\nSamples\t4\t4\t\nY_Unit_Label\tVolts\tg\t\nX0\t0.0E+0\t0.0E+0\t\n"
    segment += f"Delta_X\t{step}\t{step}\t\n***End_of_Header***\t\t\t\n"
    return f"\t\n{segment}X_Value\ta\tb\tComment\n{segment_rows}"


LVM = "LabVIEW Measurement\t\nSeparator\tTab\nTime\t10:00:00.5\n***End_of_Header***\t\n"
TABS, COMMAS = rows("\t{a}\t{b}"), rows("{a},{b}")
HALF = TABS.index("\t0.125")
EXPORTS = {
    "LabVIEW": (LVM + lvm(TABS), "a b", "V g"),
    "LabVIEW, commas": ((LVM + lvm(TABS)).replace("\t", ","), "a b", "V g"),
    "LabVIEW, decimal commas": ((LVM + lvm(TABS)).replace(".", ","), "a b", "V g"),
    "LabVIEW, segments": (LVM + lvm(TABS[:HALF]) + lvm(TABS[HALF:]), "a b", "V g"),
    "Campbell": (
        '"TOA5","Station","CR1000","1"\n"TIMESTAMP","RECORD","a","b"\n"TS","RN","mV","degC"\n'
        '"","","Smp","Avg"\n' + rows('"2024-03-05 10:00:00.00{n}",7{n},{a},{b}'),
        "a b",
        "mV degC",
    ),
    "HOBO": (
        '"Plot Title: 1"\n"#","Date Time, GMT-05:00","a, °F (LGR S/N: 1)","b, % (LGR S/N: 1)"\n'
        + rows("1{n},03/25/24 10:00:00.00{n} AM,{a},{b}"),
        "a b",
        "°F %",
    ),
    "LabChart": (
        "Interval=\t1 ms\nChannelTitle=\ta\tb\nRange=\t10.000 V\t2.000 V\nUnitName=\tV\tmmHg\n"
        + rows("{t}\t{a}\t{b}"),
        "a b",
        "V mmHg",
    ),
    "BIOPAC": (
        "x.acq\n1 msec/sample\n2 channels\nECG\nmV\nRSP\nVolts\nmin\tCH1\tCH2\n\t4\t4\n"
        + rows("{t:.5f}\t{a}\t{b}", 1 / 60_000),
        "CH1 CH2",
        " ",
    ),
    "OpenSignals": (
        '# OpenSignals Text File Format\n# {"20:16": {"column": ["nSeq", "I1", "A1", "A2"], '
        '"sampling rate": 1000, "label": ["A1", "A2"]}}\n# EndOfHeader\n'
        + rows("{n}\t0\t{a}\t{b}\t"),
        "A1 A2",
        " ",
    ),
    "ActiGraph": (
        "------------ Data File Created By ActiGraph GT3X+ date format M/d/yyyy at 1000 Hz -----\n"
        "Start Time 09:06:00\nStart Date 8/18/2023\nEpoch Period (hh:mm:ss) 00:00:00\n"
        "Current Battery Voltage: 3.75     Mode = 12\n------------\na,b\n" + COMMAS,
        "a b",
        " ",
    ),
    "Rigol": ("CH1V,CH2A,t0 =0.0e+00, tInc = 1.0e-03,\n" + rows("{a},{b},,"), "CH1 CH2", "V A"),
    "Tektronix": (
        "Model,MSO\nSample Interval,1e-03,\nVertical Units,V,A\nLabel,,\nTIME,a,b\n"
        + rows("{t},{a},{b}"),
        "a b",
        "V A",
    ),
    "Yokogawa": (
        '"Model","DLM"\n"TraceName","a","b"\n"VUnit","V","A"\n"HResolution",1E-3,1E-3\n'
        '"HOffset",0,0\n' + rows(",{a},{b}"),
        "a b",
        "V A",
    ),
    "rate and unit above": (
        "Sampling frequency;1;kHz\nUnit: mV\na;b\n" + rows("{a};{b}"),
        "a b",
        "mV mV",
    ),
    "grouped rate": ("Sample rate: 1,000 Hz\na,b\n" + COMMAS, "a b", " "),
    "rows under the names": (
        "index,a,b\nUnit,mV,g\nSample rate (Hz),1000,1000\n" + rows("{n},{a},{b}"),
        "a b",
        "mV g",
    ),
    "comments after semicolons": (
        "; Sample Rate 1000\n; Channels 2\na b\n" + rows("{a} {b}"),
        "a b",
        " ",
    ),
    "a comment": ("# sample_rate_hz=1000\n# a,b\n" + COMMAS, "a b", " "),
}


@pytest.mark.parametrize("exporter", EXPORTS)
def test_headings_of_exporters(read, exporter):
    text, names, units = EXPORTS[exporter]
    recording, values = read(text)
    assert (values.tolist(), recording.rate, recording.warnings) == (BOTH, 1000, [])
    assert (" ".join(recording.channels), " ".join(recording.units)) == (names, units)


def test_segments_of_another_rate_are_not_joined(read):
    with pytest.raises(BlockError, match="another rate"):
        read(LVM + lvm(TABS) + lvm(TABS, "0.002000"))


@pytest.mark.parametrize("mark", ".,")
def test_a_watch_s_ecg(read, mark):
    heading = 'Name,A\nDevice,"Watch6,2"\nSample Rate,512 hertz\n\n\nLead,Lead I\nUnit,µV\n\n'
    recording, values = read(heading + "12.623\n-44.823\n".replace(".", mark))
    assert (recording.rate, recording.units, values.tolist()) == (512, ["µV"], [12.623, -44.823])


def test_a_wristband_s_start_and_rate_are_not_samples(read):
    recording, values = read(
        "1495437325.000000, 1495437325.000000\n32.000000, 32.000000\n" + COMMAS
    )
    assert (recording.rate, values.tolist()) == (32, BOTH)


@pytest.mark.parametrize(
    ("name", "rate", "first"),
    [
        ("multi_time_column", 51200, [-0.035229, 0.532608]),
        ("no_decimal_separator", 4000, [-0.008807, -0.028189, 0.021503]),
        ("short", 25600, [0.914018, 1.204792]),
    ],
)
def test_real_labview_files(data, name, rate, first):
    path = data / "lvm" / f"{name}.lvm"
    assert (formats.describe(path).rate, FileSource(path=path)()[0].tolist()) == (rate, first)


PLAIN = "time (s),a (µV),b\n" + rows("{t},{a},{b}")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encodings(read, encoding):
    recording, values = read(PLAIN.encode(encoding))
    assert (values.tolist(), recording.units) == (BOTH, ["µV", ""])


def save_zip(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("a.csv", PLAIN)


def save_parquet(path):
    start = datetime.datetime(2024, 3, 5)
    times = [start + datetime.timedelta(milliseconds=n) for n in range(4)]
    columns = {"a (µV)": np.float32(A), "b": B, "when": times}
    pyarrow.parquet.write_table(pyarrow.table(columns), path, row_group_size=3)


def save_workbook(path, sheets=None):
    """The least that makes an XLSX file."""
    sheets = sheets or {
        "notes": [["Run", 7]],
        "data": [["time (s)", "a (µV)", "b"]] + [[n / 1000, *p] for n, p in enumerate(BOTH)],
    }

    def cell(value):
        if isinstance(value, str):
            return f'<c t="inlineStr"><is><t>{value}</t></is></c>'
        return f"<c><v>{value}</v></c>"

    kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    with zipfile.ZipFile(path, "w") as book:
        link = '<Relationship Id="{}" Type="' + kind + '/{}" Target="{}"/>'
        links = "<Relationships>{}</Relationships>"
        book.writestr(
            "_rels/.rels", links.format(link.format("w", "officeDocument", "xl/workbook.xml"))
        )
        listed = "".join(f'<sheet name="{name}" r:id="{name}"/>' for name in sheets)
        book.writestr(
            "xl/workbook.xml", f'<workbook xmlns:r="{kind}"><sheets>{listed}</sheets></workbook>'
        )
        parts = (link.format(name, "worksheet", f"worksheets/{name}.xml") for name in sheets)
        book.writestr("xl/_rels/workbook.xml.rels", links.format("".join(parts)))
        for name, content in sheets.items():
            data = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in content)
            book.writestr(
                f"xl/worksheets/{name}.xml", f"<worksheet><sheetData>{data}</sheetData></worksheet>"
            )


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.csv.gz", lambda path: path.write_bytes(gzip.compress(PLAIN.encode()))),
        ("a.csv.bz2", lambda path: path.write_bytes(bz2.compress(PLAIN.encode()))),
        ("a.txt.xz", lambda path: path.write_bytes(lzma.compress(PLAIN.encode()))),
        ("a.zip", save_zip),
        ("a.parquet", save_parquet),
        ("a.xlsx", save_workbook),
    ],
)
def test_tables_that_are_not_plain_text(tmp_path, name, save):
    save(path := tmp_path / name)
    assert FileSource(path=path)().tolist() == BOTH
    assert (formats.describe(path).rate, formats.describe(path).units) == (1000, ["µV", ""])


def test_a_workbook_with_two_tables_asks_which(tmp_path):
    save_workbook(
        path := tmp_path / "a.xlsx", {"left": [[a] for a in A], "right": [[b] for b in B]}
    )
    with pytest.raises(BlockError, match="left, right"):
        formats.describe(path, Options())
    assert FileSource(path=path, sheet="right")().tolist() == B
