"""A run never writes over a file that it reads, nor two results into one file."""

import json
import ntpath
from pathlib import Path, PureWindowsPath
from typing import Annotated

import numpy as np
import pytest

from corrflow.runtime import END, Block, In, InputError, InputPath, Out, OutputPath, Param, Real
from corrflow.runtime.graph import locations

COPY = """
    blocks:
      read: {type: %s, path: %s}
      save: {type: file_sink, path: %s}
    connections: [read -> save]
"""


def assert_protected(graph, file):
    before = file.read_bytes()
    with pytest.raises(InputError, match=f"would write over the input .*{file.name}"):
        graph.run(out=file.parent, overwrite=True)
    assert file.read_bytes() == before


def record(folder, name, data):
    (folder / f"{name}.hea").write_text(f"{name} 1 100 4\n{data} 16 1 16 0 0 0 0 ECG\n")
    np.arange(4, dtype="<i2").tofile(folder / data)


@pytest.mark.parametrize("data", ["A0001.mat", "other.csv"])
def test_the_samples_behind_a_wfdb_header(load, tmp_path, data):
    record(tmp_path, "A0001", data)
    assert_protected(load(COPY % ("file_source", "A0001.hea", data)), tmp_path / data)


def test_the_segments_of_a_wfdb_record(load, tmp_path):
    record(tmp_path, "one", "one.dat")
    record(tmp_path, "two", "two.mat")
    (tmp_path / "all.hea").write_text("all/2 1 100 8\none 4\ntwo 4\n")
    assert_protected(load(COPY % ("file_source", "all.hea", "two.mat")), tmp_path / "two.mat")


def test_the_dataset_of_a_sigmf_description(load, tmp_path):
    fields = {"core:datatype": "rf32_le", "core:version": "1.0.0", "core:dataset": "capture.wav"}
    description = {"global": fields, "captures": [], "annotations": []}
    (tmp_path / "x.sigmf-meta").write_text(json.dumps(description))
    np.ones(4, "<f4").tofile(tmp_path / "capture.wav")
    text = COPY % ("file_source, rate: 8000", "x.sigmf-meta", "capture.wav")
    assert_protected(load(text), tmp_path / "capture.wav")


def test_the_files_behind_an_array_parameter(load, tmp_path):
    record(tmp_path, "taps", "taps.mat")
    graph = load("""
        blocks:
          read: {type: array_source, values: taps.hea}
          save: {type: file_sink, path: taps.mat}
        connections: [read -> save]
    """)
    assert_protected(graph, tmp_path / "taps.mat")


def test_the_files_that_a_plugin_says_it_reads(load, tmp_path):
    class Playlist(Block):
        path: Annotated[InputPath, Param("A list of files")] = Path()

        def setup(self):
            self.context.reads(*(self.path.with_name(n) for n in self.path.read_text().split()))

        def work(self, y: Out[Real]):
            return END

    (tmp_path / "list.txt").write_text("first.npy")
    np.save(tmp_path / "first.npy", np.ones(3))
    graph = load(COPY % ("playlist", "list.txt", "first.npy"))
    graph.registry.register(Playlist)
    assert_protected(graph, tmp_path / "first.npy")


@pytest.mark.parametrize(
    "names", [("A.csv", "a.csv"), ("Out/x.csv", "out/x.csv"), ("\xe9.csv", "e\u0301.csv")]
)
def test_outputs_that_are_one_file_on_windows_or_macos(load, tmp_path, names):
    graph = load(f"""
        blocks:
          x: {{type: constant_source, length: 3}}
          first: {{type: file_sink, path: {names[0]}}}
          second: {{type: file_sink, path: {names[1]}}}
        connections: [x -> first, x -> second]
    """)
    with pytest.raises(InputError, match="the same file"):
        graph.run(out=tmp_path)


class PairSink(Block):
    """Writes two files for the one name that it is given."""

    path: Annotated[OutputPath, Param("The files' common name")]

    def setup(self) -> None:
        self.context.writes("path", self.path.with_suffix(".csv"), self.path.with_suffix(".npy"))

    def work(self, x: In[Real]) -> None:
        pass


@pytest.mark.parametrize(
    ("pair", "message"),
    [("in.x", "would write over the input .*in.npy"), ("out.x", "'save' writes out.csv too")],
)
def test_the_files_that_a_block_says_it_writes(load, tmp_path, pair, message):
    np.save(tmp_path / "in.npy", np.arange(4.0))
    graph = load(COPY % ("file_source", "in.npy", "out.csv"))
    graph.connect("read", graph.add(PairSink(path=pair)))
    with pytest.raises(InputError, match=message):
        graph.run(out=tmp_path)


def test_a_path_on_another_drive_is_named_in_full(monkeypatch):
    monkeypatch.setattr(locations.os.path, "relpath", ntpath.relpath)
    folder = PureWindowsPath("C:/graphs")
    assert locations.relative_name(PureWindowsPath("D:/parts/a.yaml"), folder) == "D:/parts/a.yaml"
