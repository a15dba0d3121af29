"""A file that changes in mid-run gives its first samples or a named cause, never a mixture."""

import os

import edfio
import h5py
import numpy as np
import pytest
import soundfile
import wfdb

from corrflow.blocks import FileSource
from corrflow.runtime import RunError


def write_hdf5(path, x):
    with h5py.File(path, "w") as file:
        file["x"] = x


def write_wfdb(path, x):
    scale = {"fmt": ["16"] * 2, "adc_gain": [100] * 2, "baseline": [0] * 2}
    wfdb.wrsamp(path.stem, 100, ["V"] * 2, ["a", "b"], x, write_dir=path.parent, **scale)


def write_edf(path, x):
    edfio.Edf([edfio.EdfSignal(column, 1000, physical_range=(0, 1)) for column in x.T]).write(path)


WRITERS = {
    "rows.npy": np.save,
    "columns.npy": lambda path, x: np.save(path, np.asfortranarray(x)),
    "x.f32": lambda path, x: x.astype("f").tofile(path),
    "x.wav": lambda path, x: soundfile.write(path, x, 8000),
    "x.h5": write_hdf5,
    "x.dat": write_wfdb,
    "x.edf": write_edf,
}


def begun(path):
    """A stream that has read only the start of a new file."""
    WRITERS[path.name](path, np.full((600_000, 2), 0.5))
    os.utime(path, (0, 0))
    stream = FileSource(path=path).stream()
    stream(10)
    return stream


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("accident", ["cut", "rewritten"])
def test_a_change_is_named(tmp_path, name, accident):
    stream = begun(path := tmp_path / name)
    os.truncate(path, 5000) if accident == "cut" else WRITERS[name](path, np.zeros((600_000, 2)))
    with pytest.raises(RunError, match="changed while it was being read"):
        stream.finish()


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_that_disappears(tmp_path, name):
    stream = begun(path := tmp_path / name)
    path.unlink()
    if name in ("x.f32", "x.wav"):  # they stay open
        assert (stream.finish() == 0.5).all()
    else:
        with pytest.raises(RunError, match=f"{name} disappeared"):
            stream.finish()


def test_a_recording_that_is_still_being_made(tmp_path):
    stream = begun(path := tmp_path / "x.f32")
    with path.open("ab") as file:
        file.write(bytes(400))
    with pytest.warns(UserWarning, match="grew"):
        assert stream.finish().tolist() == [0.5] * (1_200_000 - 10)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("time_axis", ["rows", "columns"])
def test_any_layout_of_npy_streams(tmp_path, rng, order, time_axis):
    x = rng.random((50_000, 2, 3))
    stored = x if time_axis == "rows" else np.moveaxis(x, 0, -1)
    np.save(tmp_path / "x.npy", np.array(stored, order=order))
    found = FileSource(path=tmp_path / "x.npy", time_axis=time_axis, span="7..")()
    np.testing.assert_array_equal(found, x[7:])
