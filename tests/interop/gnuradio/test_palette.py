"""Companion's files, read and evaluated as Companion does it, but without GNU Radio."""

import ast
import re
import sys

import pytest
from ruamel.yaml import YAML

from corrflow.cli import app
from corrflow.interop.gnuradio import form
from corrflow.interop.gnuradio.palette import flowgraph_entry, write_palette
from corrflow.runtime import InputError

ECHO = """
variables: {lag: 1, level: 1 / lag}
parameters: {lag: The echo's delay, level: Its strength}
ports: {inputs: {x: late}, outputs: {y: weak}}
blocks: {late: {type: delay, samples: lag}, weak: {type: gain, gain: level}}
connections: [late -> weak]
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("palette")
    (folder / "corrflow_gone.block.yml").write_text(
        "# Written by `corrflow gnuradio`, which replaces it.\n"
    )
    (folder / "corrflow_by_hand.block.yml").write_text("id: mine")
    app(["gnuradio", "--out", str(folder)], standalone_mode=False)
    return folder


def read(folder, name):
    return YAML(typ="safe").load(folder / f"corrflow_{name}.block.yml")


def filled(entry, **texts):
    """The values of a form's fields."""
    values = {}
    for field in entry["parameters"][:-1]:
        text = texts.get(field["id"], field["default"])
        scope = {"samp_rate": 32000, "corrflow_form": form}
        values[field["id"]] = text if field.get("dtype") == "enum" else eval(text or "None", scope)
    return values


def evaluated(template, values):
    return eval(template[2:-1], values) if str(template).startswith("${") else template


def ports(entry, side, values):
    shown = [port for port in entry[side] if not evaluated(port.get("hide"), values)]
    keys = "id", "label", "dtype", "vlen"
    return [tuple(evaluated(port[key], values) for key in keys if key in port) for port in shown]


def test_it_has_the_blocks_that_stream(folder):
    names = {path.name[9:-10] for path in folder.iterdir()}
    assert {"blanker", "mee_equalizer", "alpha_stable_noise", "bit_error_counter"} <= names
    assert {"expression", "shannon_entropy", "wiener_filter"} <= names  # in some settings
    assert not names & {"normalize", "time_plot", "file_sink", "merge_events", "mace"}
    assert "by_hand" in names and "gone" not in names


def test_a_form_gives_help_and_live_callbacks(folder):
    entry = read(folder, "gain")
    assert (entry["label"], entry["category"]) == ("Gain", "[corrflow]/Basic")
    assert entry["templates"]["callbacks"] == ["set_or_warn('gain', ${p_gain or 'None'})"]
    assert "It can change during a run." in entry["documentation"]
    assert read(folder, "decimate")["templates"]["callbacks"] == []


def test_ports_follow_the_settings(folder):
    entry = read(folder, "nlms_filter")
    values = filled(entry)
    assert ports(entry, "outputs", values) == [("output", "float", 1), ("error", "float", 1)]
    values = filled(entry, type="complex", outputs="weights", p_length="9")
    assert ports(entry, "inputs", values) == [("x", "complex", 1), ("desired", "complex", 1)]
    assert ports(entry, "outputs", values)[1:] == [
        ("error", "complex", 1),
        ("weights", "complex", 9),
    ]
    entry = read(folder, "threshold")
    assert ports(entry, "outputs", filled(entry, outputs="tagged")) == [
        ("above", "byte", 1),
        ("tagged", "float", 1),
        ("bursts",),
    ]


def test_a_bad_value_is_explained_and_leaves_the_ports(folder):
    entry = read(folder, "decimate")
    values = filled(entry, p_factor="0")
    with pytest.raises(InputError, match="factor: must be a whole number, at least 1"):
        evaluated(entry["parameters"][-1]["dtype"], values)
    assert ports(entry, "outputs", values) == [("y", "float", 1)]


def test_untouched_forms_give_the_blocks_own_defaults(folder):
    for path in sorted({*folder.iterdir()} - {folder / "corrflow_by_hand.block.yml"}):
        entry, kind = YAML(typ="safe").load(path), path.name[9:-10]
        assert form.parameters(form.spec_of(kind), filled(entry)) == {}, kind
        ast.parse(re.sub(r"\$\{.*?\}", "0", entry["templates"]["make"]))


def test_a_flowgraph_has_its_parameters(graph_file):
    entry = flowgraph_entry(path := graph_file(ECHO, "my echo.yaml"))
    assert (entry["id"], entry["label"]) == ("corrflowgraph_my_echo", "my echo")
    stream = form.layout_of(str(path), filled(entry, p_lag="2")).stream()
    assert stream.finish([8.0, 0, 0, 0]).tolist() == [0, 0, 4, 0]


def test_a_flowgraphs_name_and_text_stay_text(graph_file):
    entry = flowgraph_entry(graph_file(ECHO.replace("1 / lag", "exit()"), "${exit()}'%.yaml"))
    assert "${exit" not in str([entry["templates"], entry["parameters"], entry["outputs"]])
    assert filled(entry)["p_level"] == "exit()"


def test_a_flowgraph_without_ports_writes_nothing(graph_file, tmp_path):
    with pytest.raises(InputError, match="needs 'ports"):
        write_palette(tmp_path / "out", [graph_file("blocks: {a: {type: gain}}")])
    assert not (tmp_path / "out").exists()


def test_a_missing_gnu_radio_is_explained(monkeypatch):
    monkeypatch.setitem(sys.modules, "gnuradio.gr", None)
    with pytest.raises(InputError, match="conda install -c conda-forge gnuradio"):
        app(["gnuradio"], standalone_mode=False)
