import numpy as np
import pytest

from corrflow.runtime import Flowgraph, InputError
from corrflow.runtime.editing.grouping import group, ungroup
from corrflow.runtime.graph.file import write_graph
from corrflow.runtime.plugins.discovery import source_of
from corrflow.runtime.registry import default_registry

AFFINE = """
    title: Scale, then shift.
    variables: {scale: 2, shift: scale / 2, hidden: 0}
    parameters: {scale: The factor, shift: ''}
    ports:
      inputs: {x: gain}
      outputs: {y: offset, scaled: gain.y}
    blocks:
      gain: {type: gain, gain: scale}
      offset: {type: offset, offset: shift + hidden}
    connections: [gain -> offset]
"""
SOURCE = "source: {type: constant_source, value: 3, length: 4}"


@pytest.fixture
def using(graph_file, load):
    """A graph that feeds threes to one block, which may be the subgraph above."""
    graph_file(AFFINE, "affine.yaml")
    return lambda block, more="": load(
        f"blocks:\n  {SOURCE}\n  part: {block}\nconnections: [source -> part]\n{more}"
    )


def problems(graph):
    return "\n".join(map(str, graph.check()))


@pytest.mark.parametrize(
    ("given", "settings", "expected"),
    [
        ("", {}, 3 * 2 + 1),
        ("scale: 10", {}, 3 * 10 + 5),
        ("scale: scale + 1, shift: $hidden", {}, 3 * 8 + 100),
        ("scale: scale", {"scale": "4"}, 3 * 4 + 2),
        ("scale: 10", {"part.scale": "2 * scale"}, 3 * 14 + 7),
        ("", {"part/offset.offset": "0.5"}, 3 * 2 + 0.5),
        ("", {"part/offset.bypass": "true"}, 3 * 2),
    ],
)
def test_values_are_read_in_the_graph_that_writes_them(using, given, settings, expected):
    graph = using(f"{{type: affine.yaml, {given}}}", "variables: {scale: 7, hidden: 100}")
    assert list(graph.run(settings, keep=["part"])["part.y"]) == [expected] * 4


def test_a_subgraph_has_a_spec_like_any_block(using, tmp_path):
    cls = default_registry().at(tmp_path).get("affine.yaml")
    described = cls.spec.describe()
    assert described["summary"] == "Scale, then shift."
    assert [port["name"] for port in described["outputs"]] == ["y", "scaled"]
    assert described["inputs"][0]["type"] == "real or complex samples"
    assert [(p["help"], p["default"]) for p in described["parameters"]] == [
        ("The factor", 2),
        ("", "scale / 2"),
    ]
    assert source_of(cls) == (tmp_path / "affine.yaml", 1)


def test_only_the_inner_blocks_run(using):
    nodes = using("{type: affine.yaml}").prepare().network.nodes
    assert list(nodes) == ["source", "part/gain", "part/offset"]


def test_nested_subgraphs_fan_out_and_close_loops(using, graph_file):
    graph_file(
        """
        variables: {leak: 0}
        parameters: [leak]
        ports: {inputs: {x: [sum.a, total.b]}, outputs: {y: total}}
        blocks:
          sum: {type: add}
          late: {type: delay}
          fade: {type: affine.yaml, scale: leak, shift: 0}
          total: {type: add}
        connections: [sum -> late -> fade -> sum.b, sum -> total.a]
        """,
        "leaky.yaml",
    )
    result = using("{type: leaky.yaml, leak: 0.5}").run()
    assert list(result["part"]) == [3 + 3, 4.5 + 3, 5.25 + 3, 5.625 + 3]


def test_switches(using):
    graph = using("{type: affine.yaml}")
    graph.connect("part", graph.add("gain", "after"))
    assert list(graph.run({"part.bypass": True})["after"]) == [3] * 4
    assert list(graph.run({"part.enabled": False}).arrays) == ["source.y"]
    assert "part" in graph.prepare({"source.enabled": False}).plan.resolved.dropped


def test_paths_start_where_they_are_written(graph_file, load, tmp_path, monkeypatch):
    for folder, value in ("parts", 1.0), (".", 2.0), ("here", 3.0):
        (tmp_path / folder).mkdir(exist_ok=True)
        np.save(tmp_path / folder / "a.npy", [value])
    graph_file(
        """
        variables: {file: a.npy}
        parameters: [file]
        ports: {outputs: {y: read}}
        blocks: {read: {type: file_source, path: $file}}
        """,
        "parts/reader.yaml",
    )
    graph = load("""
        variables: {recording: a.npy}
        blocks:
          own: {type: parts/reader.yaml}
          outer: {type: parts/reader.yaml, file: a.npy}
          users: {type: parts/reader.yaml, file: $recording}
    """)
    monkeypatch.chdir(tmp_path / "here")
    for _ in range(2):
        result = graph.run({"recording": "a.npy"})
        assert [result[name][0] for name in ("own", "outer", "users")] == [1, 2, 3]
        graph.save(tmp_path / "parts" / "moved.yaml")


def test_an_edit_to_the_file_counts(using, graph_file):
    graph = using("{type: affine.yaml}")
    assert graph.run()["part"][0] == 7
    graph_file(AFFINE.replace("scale: 2", "scale: 4"), "affine.yaml")
    assert graph.run()["part"][0] == 14


@pytest.mark.parametrize(
    ("block", "edit", "message"),
    [
        ("{type: afine.yaml}", (), "graph.yaml:4: part.type: there is no flowgraph file"),
        ("{type: affine.yaml, scal: 1}", (), "part.scal: the subgraph has no such parameter. Did"),
        ("{type: affine.yaml, scale: [1]}", (), "graph.yaml:4: part: in affine.yaml:9: gain.gain:"),
        (
            "{type: affine.yaml}",
            ("gain ->", "gai ->"),
            "part: in affine.yaml:11: there is no block",
        ),
        ("{type: affine.yaml}", ("x: gain", "x: gain.y"), "affine.yaml:6: 'gain.y' is no input"),
        ("{type: affine.yaml}", ("inputs", "input"), "a flowgraph needs 'ports:"),
        ("{type: affine.yaml}", ("shift: ''", "other: ''"), "give its default under 'variables'"),
        ("{type: affine.yaml}", ("type: gain", "type: gian"), "Did you mean 'gain'?"),
        ("{type: affine.yaml}", ("type: gain,", "type: affine.yaml,"), "cannot include itself"),
        ("{type: affine.yaml}", ("type: gain,", "type: graph.yaml,"), "-> graph.yaml -> affine"),
    ],
)
def test_faults_are_placed(using, graph_file, block, edit, message):
    graph_file(AFFINE.replace(*edit or ("", "")), "affine.yaml")
    assert message in problems(using(block))


def test_an_open_input_is_one_problem_of_the_outer_block(using, load):
    assert problems(load("blocks: {part: {type: affine.yaml}}")) == (
        "graph.yaml:2: part: nothing is connected to its input 'x'."
    )


def test_a_few_files_cannot_make_a_huge_graph(using, graph_file):
    for level in range(12):
        inner = f"{level - 1}.yaml" if level else "affine.yaml"
        blocks = ", ".join(f"b{n}: {{type: {inner}}}" for n in range(9))
        graph_file(f"ports: {{inputs: {{x: b0}}}}\nblocks: {{{blocks}}}", f"{level}.yaml")
    assert "past 2,000 blocks" in problems(using("{type: 11.yaml}"))


@pytest.mark.parametrize(
    "names", [["filter"], ["left", "right"], ["source", "left"], ["left", "right", "sum", "filter"]]
)
def test_grouping_keeps_the_result(load, tmp_path, names):
    np.save(tmp_path / "taps.npy", [1.0, -0.5])
    (tmp_path / "parts").mkdir()
    graph = load(f"""
        variables: {{base: 2, factor: base + 1, taps: taps.npy}}
        blocks:
          {SOURCE}
          left: {{type: gain, gain: factor}}
          right: {{type: delay, samples: $base}}
          sum: {{type: add}}
          filter: {{type: fir_filter, taps: $taps}}
          last: {{type: gain}}
        connections: [source -> left -> sum.a, source -> right -> sum.b, sum -> filter -> last]
    """)
    path = tmp_path / "parts" / "my part.yaml"
    outer, inner, name = group(graph.graph, names, path, graph.registry)
    write_graph(inner, path)
    write_graph(outer, tmp_path / "grouped.yaml")
    assert set(outer.blocks) == set(graph.graph.blocks) - set(names) | {name}
    assert len(inner.sections["ports"]["inputs"]) == ("source" not in names)
    result = Flowgraph.load(tmp_path / "grouped.yaml").run({"base": 1})
    np.testing.assert_allclose(result["last"], np.convolve([6, 9, 9, 9], [1, -0.5])[:4])


def test_a_group_cannot_replace_its_own_graph(using):
    graph = using("{type: gain}")
    with pytest.raises(InputError, match="file of its own"):
        group(graph.graph, ["part"], graph.graph.path, graph.registry)


def test_a_name_with_a_slash_is_refused_and_not_taken_for_a_subgraphs(graph_file):
    with pytest.raises(InputError, match="a/b"):
        Flowgraph.load(graph_file("blocks: {a/b: {type: gain}, c/d: 1}\nconnections: [a/b -> c/d]"))


def test_ungrouping_renames_variables_in_formulas_and_not_in_plain_text(graph_file, load, tmp_path):
    (tmp_path / "parts").mkdir()
    np.save(tmp_path / "parts/taps.npy", [1.0, 1.0])
    inner = """
        variables: {scale: 2, shift: scale / 2, taps: taps.npy}
        parameters: [scale]
        ports: {inputs: {x: [smooth, mix.a]}, outputs: {y: mix}}
        blocks:
          smooth: {type: fir_filter, taps: $taps}
          mix: {type: expression, formula: scale * x + shift * a}
          source: {type: time_plot, title: "scale is ${scale}", enabled: shift < 0}
        connections: [smooth -> mix, mix -> source]
    """
    graph_file(inner, "parts/inner.yaml")
    flowgraph = load(f"""
        variables: {{scale: 5, shift: 100, taps: 0, on: 1}}
        blocks:
          {SOURCE}
          part: {{type: parts/inner.yaml, scale: 2 * scale, enabled: 'on'}}
        connections: [source -> part]
    """)
    flowgraph.graph, names = ungroup(flowgraph.graph, "part", default_registry())
    assert names == ["smooth", "mix", "source_2"]
    assert flowgraph.graph.blocks["source_2"].parameters["title"] == "scale is ${scale_2}"
    assert flowgraph.run()["mix"].tolist() == [45, 75, 75, 75]
    assert list(flowgraph.run({"on": 0}).arrays) == ["source.y"]
    with pytest.raises(InputError, match="is no subgraph"):
        ungroup(flowgraph.graph, "mix", default_registry())
