"""Files that are valid or common, but that their formats' libraries misread or refuse."""

import io
import json
import struct
import tarfile

import edfio
import h5py
import nptdms
import numpy as np
import pytest
import scipy.io

from corrflow.blocks import EventSource, FileSource
from corrflow.blocks.files import formats
from corrflow.blocks.files.options import Options
from corrflow.runtime import BlockError, InputError

RAMP = np.arange(64.0)


def describe(path, **options):
    return formats.describe(path, Options(**options))


def read(path, **options):
    return FileSource(path=path, **options)()


def description(rate, **more):
    fields = {"core:datatype": "rf32_le", "core:sample_rate": rate, "core:version": "1.2.0"}
    return json.dumps({"global": fields, "captures": [], "annotations": []} | more).encode()


def test_an_archive_of_several_recordings(tmp_path):
    files = {"a/a.sigmf-meta": description(10), "b/b.sigmf-data": np.float32([3, 4, 5]).tobytes()}
    files |= {"b/b.sigmf-meta": description(20), "a/a.sigmf-data": np.float32([1, 2]).tobytes()}
    with tarfile.open(path := tmp_path / "both.sigmf", "w") as archive:
        for name, content in files.items():
            (member := tarfile.TarInfo(name)).size = len(content)
            archive.addfile(member, io.BytesIO(content))
    with pytest.raises(InputError, match=r"variable: .*a, b"):
        read(path)
    for name, rate, expected in ("a", 10, [1, 2]), ("b", 20, [3, 4, 5]):
        assert (describe(path, variable=name).rate, read(path, variable=name).tolist()) == (
            rate,
            expected,
        )


def test_headers_between_captures(tmp_path):
    captures = [{"core:sample_start": n, "core:header_bytes": 4} for n in (0, 2)]
    (path := tmp_path / "a.sigmf-meta").write_bytes(description(10, captures=captures))
    np.float32([99, 1, 2, 99, 3]).tofile(tmp_path / "a.sigmf-data")
    assert read(path).tolist() == [1, 2, 3]


def edf_bytes(kind="Edf", rates=(16,), notes=((1.5, None, "cafe!"),)):
    signal = getattr(edfio, f"{kind}Signal")
    signals = [
        signal(RAMP[: 4 * rate], rate, label=f"C{n}", physical_range=(-100, 155))
        for n, rate in enumerate(rates)
    ]
    return getattr(edfio, kind)(
        signals, annotations=[edfio.EdfAnnotation(*n) for n in notes]
    ).to_bytes()


@pytest.mark.filterwarnings("ignore:.*bytes after the records")
@pytest.mark.parametrize(
    "content", [edf_bytes("Bdf"), edf_bytes() + bytes(5000)], ids=["BDF", "long"]
)
def test_an_edf_file_is_what_its_header_says(tmp_path, content):
    (path := tmp_path / "a.edf").write_bytes(content)
    np.testing.assert_allclose(read(path), RAMP, atol=0.01)
    assert EventSource(path=path)()["time"].tolist() == [1.5]


@pytest.mark.parametrize("spoilt", [b"-100,0  ", b"155     ", b"        "])
def test_counts_are_never_given_for_a_unit(tmp_path, spoilt):
    (path := tmp_path / "a.edf").write_bytes(edf_bytes().replace(b"-100    ", spoilt))
    with pytest.raises(InputError, match="no valid range for 'C0'"):
        read(path)


@pytest.mark.parametrize("stored", [b"caf\xe9!", "café".encode()])
def test_annotations_in_either_encoding(tmp_path, stored):
    (path := tmp_path / "a.edf").write_bytes(edf_bytes().replace(b"cafe!", stored))
    assert EventSource(path=path)()["label"][0].startswith("café")


@pytest.mark.filterwarnings("ignore:.*has a gap")
def test_an_interrupted_recording(tmp_path):
    content = edf_bytes().replace(b"EDF+C", b"EDF+D").replace(b"+3\x14\x14", b"+7\x14\x14")
    (path := tmp_path / "a.edf").write_bytes(content)
    with pytest.raises(InputError, match=r"gap from 3 to 7 s.*`gaps`"):
        read(path)
    expected = np.r_[RAMP[:48], np.full(64, np.nan), RAMP[48:]]
    np.testing.assert_allclose(read(path, gaps="nan"), expected, atol=0.01)
    expected[47:113] = np.linspace(47, 48, 66)
    np.testing.assert_allclose(
        read(path, gaps="interpolate", span="2.5.."), expected[40:], atol=0.01
    )


def test_a_list_of_channels_among_mixed_rates(tmp_path):
    (path := tmp_path / "a.edf").write_bytes(edf_bytes(rates=(16, 4, 16)))
    assert describe(path, channel=["C2", "C0"]).channels == ["C2", "C0"]
    np.testing.assert_allclose(read(path, channel=[0, "C2"]), np.c_[RAMP, RAMP], atol=0.01)


def test_a_matlab_object_is_passed_over(tmp_path):
    def element(kind, content):
        return struct.pack("<II", kind, len(content)) + content + bytes(-len(content) % 8)

    def matrix(kind, *parts):
        return element(14, element(6, struct.pack("<II", kind, 0)) + b"".join(parts))

    six = np.uint32([0xDD000000, 2, 1, 1, 1, 1])
    numbers = matrix(
        13, element(5, struct.pack("<ii", 6, 1)), element(1, b""), element(6, six.tobytes())
    )
    opaque = matrix(17, *(element(1, word) for word in (b"when", b"MCOS", b"datetime")), numbers)
    for variables in {"x": RAMP}, {"fs": 10}:
        scipy.io.savemat(old := tmp_path / "old.mat", variables)
        old.write_bytes(old.read_bytes() + opaque)
        with h5py.File(new := tmp_path / "new.h5", "w") as file:
            file.update(variables)
            attributes = {"MATLAB_class": np.bytes_("datetime"), "MATLAB_object_decode": 3}
            file.create_dataset("when", data=six).attrs.update(attributes)
        for path in old, new:
            if "x" in variables:
                np.testing.assert_array_equal(read(path), RAMP)
            else:
                with pytest.raises(InputError, match="MATLAB object"):
                    read(path)


def test_packed_hdf5_values(tmp_path):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        packing = {"scale_factor": 0.5, "add_offset": 100, "_FillValue": np.int16(-999)}
        file.create_dataset("x", data=np.int16([2, -999, 5])).attrs.update(packing)
    np.testing.assert_array_equal(read(path), [101, np.nan, 102.5])


def test_variables_by_pattern(tmp_path):
    variables = {"X097_DE_time": RAMP, "X097_FE_time": -RAMP, "X097RPM": 1796}
    scipy.io.savemat(path := tmp_path / "a.mat", variables, oned_as="column")
    np.testing.assert_array_equal(read(path, variable="*_DE_time"), RAMP)
    np.testing.assert_array_equal(read(path, variable="*_time"), np.c_[RAMP, -RAMP])
    with pytest.raises(InputError, match="one length"):
        read(path, variable="X*")


def test_wfdb_segments_with_gaps_and_other_units(tmp_path):
    headers = {
        "r": "r/4 2 10 6\nlayout 0\n~ 2\none 2\ntwo 2\n",
        "layout": "layout 2 10 0\n~ 0 1/mV 16 0 0 0 0 II\n~ 0 1/mmHg 16 0 0 0 0 ABP\n",
        "one": "one 1 10 2\nr.dat 16 10/mV 16 0 0 0 0 II\n",
        "two": "two 2 10 2\nr.dat 16 1/mmHg 16 0 0 0 0 ABP\nr.dat 16 1/uV 16 0 0 0 0 II\n",
    }
    for name, text in headers.items():
        (tmp_path / f"{name}.hea").write_text(text)
    np.int16([10, 2000, 30, 4000]).tofile(tmp_path / "r.dat")
    gap = np.nan
    expected = [[gap, gap], [gap, gap], [1, gap], [200, gap], [2, 10], [4, 30]]
    np.testing.assert_allclose(read(tmp_path / "r.hea"), expected)
    assert describe(tmp_path / "r.hea").units == ["mV", "mmHg"]


@pytest.mark.parametrize("length", ["", " 0"])
def test_a_wfdb_header_without_a_length(tmp_path, length):
    (path := tmp_path / "r.hea").write_text(f"# a b c 0\nr 1 10{length}\nr.dat 16 1 16 0 0 0 0 a\n")
    RAMP.astype("<i2").tofile(tmp_path / "r.dat")
    np.testing.assert_array_equal(read(path), RAMP)


def test_wfdb_s_rhythm_notes_and_unnamed_codes(tmp_path):
    (tmp_path / "r.hea").write_text("r 0 10\n")
    words = (
        struct.pack("<HH", 28 << 10 | 5, 63 << 10 | 5)
        + b"(AFIB\0"
        + struct.pack("<HH", 42 << 10 | 5, 0)
    )
    (tmp_path / "r.atr").write_bytes(words)
    events = EventSource(path=tmp_path / "r.atr")()
    assert events[["time", "label", "note"]].tolist() == [(0.5, "+", "(AFIB"), (1, "[42]", "")]


def test_an_rtl_sdr_s_bytes_have_no_offset(tmp_path):
    np.uint8([127, 128, 128, 127, 0, 255, 255, 0]).tofile(path := tmp_path / "a.cu8")
    assert read(path).sum() == 0 and read(path)[2] == -1 + 1j


def gnuradio_header(size, time):
    values = {
        b"strt": struct.pack(">BQ", 11, 150),
        b"bytes": struct.pack(">BQ", 11, size),
        b"cplx": b"\0",
        b"type": struct.pack(">Bi", 3, 5),
        b"size": struct.pack(">Bi", 3, 8),
        b"rx_time": struct.pack(">BIBQBd", 12, 2, 11, 1000, 4, time),
        b"rx_rate": struct.pack(">Bd", 4, 100),
        b"version": struct.pack(">Bi", 3, 0),
    }
    return b"".join(b"\t\7\2\0" + bytes([len(k)]) + k + v for k, v in values.items()) + b"\6\6"


@pytest.mark.filterwarnings("ignore:.*has a gap")
@pytest.mark.parametrize("is_detached", [False, True])
def test_gnu_radio_s_file_meta_headers(tmp_path, is_detached):
    samples = [
        np.complex64([1j, 2]).tobytes(),
        np.complex64([3]).tobytes(),
        np.complex64([4]).tobytes(),
    ]
    headers = [gnuradio_header(16, 0), gnuradio_header(8, 0.02), gnuradio_header(0, 0.05)]
    path = tmp_path / "capture.dat"
    if is_detached:
        (tmp_path / "capture.dat.hdr").write_bytes(b"".join(headers))
    path.write_bytes(
        b"".join(h * (not is_detached) + s for h, s in zip(headers, samples, strict=True))
    )
    np.testing.assert_array_equal(read(path, gaps="nan"), [1j, 2, 3, np.nan, np.nan, 4])
    assert describe(path, gaps="nan").rate == 100


def test_tdms(tmp_path):
    waveform = {"wf_increment": 1 / 25600, "unit_string": "Volts"}
    with nptdms.TdmsWriter(path := tmp_path / "a.tdms") as writer:
        for half in np.split(RAMP, 2):
            writer.write_segment(
                [
                    nptdms.ChannelObject("fast", n, s * half, waveform)
                    for n, s in (("a", 1), ("b", -1))
                ]
            )
        writer.write_segment([nptdms.ChannelObject("slow", n, RAMP) for n in ("Time (ms)", "c")])
    with pytest.raises(InputError, match=r"variable: .*fast, slow"):
        read(path)
    np.testing.assert_array_equal(read(path, variable="fast"), np.c_[RAMP, -RAMP])
    fast, slow = (describe(path, variable=name) for name in ("fast", "slow"))
    assert (fast.rate, fast.units, slow.rate, slow.channels) == (25600, ["V", "V"], 1000, ["c"])


@pytest.mark.parametrize("name", ["a.xyz", "a.wav.gz"])
def test_an_unknown_format_is_named_as_that(tmp_path, name):
    (tmp_path / name).write_bytes(bytes(range(256)))
    with pytest.raises(BlockError, match="is unknown") as refusal:
        describe(tmp_path / name)
    assert "sample_type" not in str(refusal.value)
