import numpy as np
import pytest

from corrflow.blocks import ConstantSource, CorrentropyMatchedFilter, FIRFilter, Gain
from corrflow.runtime import BlockError, Flowgraph, InputError
from corrflow.runtime.graph.variables import Variables
from corrflow.runtime.plan.resolve import Options, resolve

COMMENTED = """\
corrflow: 1
# What it is for.
title: Scale
variables:
  level: 1e-3  # small
blocks:
  source: {type: constant_source, length: 2^2}
  # The main thing.
  gain:
    type: gain
    gain: level * 2000  # doubled
connections:
  - source -> gain  # the wire
layout: {source: [0, 0], gain: [240, 0]}
"""


def test_saving_keeps_comments_and_order(tmp_path):
    path = tmp_path / "graph.yaml"
    path.write_text(COMMENTED)
    graph = Flowgraph.load(path)
    assert graph.run()["gain"].tolist() == [2] * 4
    graph.save(path)
    assert path.read_text() == COMMENTED
    graph.set("level", 0.5)
    graph.connect("gain", graph.add("null_sink", note="a, b: c"))
    graph.save(path)
    assert Flowgraph.load(path).graph == graph.graph
    for kept in (
        "# What it is for.",
        "level: 0.5",
        "# small",
        "# The main thing.",
        "# doubled",
        "# the wire",
    ):
        assert kept in path.read_text()


def test_a_graph_built_in_python_survives_its_file(tmp_path):
    graph = Flowgraph("Built", variables={"k": 3})
    taps = np.array([1 + 2j, 1 / 3, -1e-20j])
    graph.connect(
        graph.add(ConstantSource(length=5, dtype=np.float32)),
        graph.add(FIRFilter(taps=taps)),
        graph.add(Gain(), gain="k / 2"),
    )
    graph.save(tmp_path / "built.yaml")
    loaded = Flowgraph.load(tmp_path / "built.yaml")
    np.testing.assert_array_equal(loaded.run()["gain"], graph.run()["gain"], strict=True)
    np.testing.assert_allclose(
        loaded.run({"k": 2})["gain"], np.convolve(np.ones(5), taps)[:5], rtol=1e-6
    )


def test_all_problems_come_at_once_with_line_and_suggestion(load):
    graph = load("""
        variables: {risk: 1e-6}
        blocks:
          a: {type: constant_source, length: 9, rate: 48000, dtype: complex64}
          b: {type: gian}
          c: {type: delay, sample: 3}
          d: {type: delay, samples: -1}
          e: {type: running_median}
          f: {type: file_source, path: missing.wav}
          g: {type: constant_source, length: 9, rate: 44100}
          h: {type: add}
          i: {type: gain, gain: rsk * 2}
          j: {type: null_sink}
        connections:
          - a -> b -> c -> d -> i
          - a -> e
          - a -> h.a
          - g -> h.b
          - e.residul -> nobody
    """)
    problems = [(problem.line, problem.message) for problem in graph.check()]
    expected = [
        (5, "Did you mean 'gain'"),
        (6, "Did you mean 'samples'"),
        (7, "at least 0"),
        (9, "no file"),
        (11, "complex samples at 48 kHz and 'b' gets real samples at 44.1 kHz"),
        (12, "Did you mean 'risk'"),
        (13, "nothing is connected"),
        (16, "takes real samples, but gets complex samples at 48 kHz"),
        (19, "Did you mean 'residual'"),
        (19, "no block 'nobody'"),
    ]
    assert [line for line, _ in problems] == [line for line, _ in expected]
    for (_, message), (_, part) in zip(problems, expected, strict=True):
        assert part in message


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("blocks:\n  a: {type: gain\n  b: 1", "graph.yaml:4: broken YAML"),
        ("blocks:\n  a: {type: gain}\n  a: {type: add}", "duplicate key"),
        ("blokcs: {}", "Did you mean 'blocks'"),
        ("blocks: [a, b]", "'blocks' must be"),
        ("connections: [a to b]", "write a connection as"),
        ("title: !!python/object/apply:os.getcwd x", "tags have no meaning"),
        ("title: " + "[" * 5000, "nested|broken"),
        (
            "variables:\n  a0: &a0 [1, 1]\n"
            + "".join(f"  a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12)),
            "at most",
        ),
        ("#" * 2**20, "at most 1 MiB"),
    ],
    ids=range(9),
)
def test_malformed_files(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("2*10^3", 2000),
        ("-2^2", -4),
        ("$half * 2", 3),
        ("sqrt(n + 1)", 2),
        ("not name", False),
        ("[n, 1e-3]", [3, 0.001]),
        ("1 if name == 'a.wav' else 0", 1),
    ],
)
def test_expressions(text, value):
    assert Variables({"n": 3, "half": "n / 2", "name": "a.wav"}).evaluate(text) == value


@pytest.mark.parametrize(
    "text",
    [
        "__import__('os')",
        "().__class__",
        "n.real",
        "9^9^9",
        "'a' * 10^9",
        "[1] * 10^9",
        "lambda: 1",
        "1 / 0",
        "loop",
        "1 << 10^9",
        "f'{n}'",
        "(" * 999,
    ],
)
def test_expressions_are_only_arithmetic(text):
    with pytest.raises(BlockError):
        Variables({"n": 3, "loop": "loop + 1"}).evaluate(text)


def test_disabled_blocks_drop_out_with_what_needs_them(load):
    graph = load("""
        variables: {loud: false}
        blocks:
          quiet: {type: constant_source, length: 1, enabled: not loud}
          noisy: {type: constant_source, length: 1, value: 9, enabled: loud}
          gain: {type: gain, gain: 2}
          extra: {type: offset, offset: 1}
        connections: [quiet -> gain, noisy -> gain, noisy -> extra]
    """)
    assert {k: v.tolist() for k, v in graph.run().arrays.items()} == {"gain.y": [2]}
    assert {k: v.tolist() for k, v in graph.run({"loud": "true"}).arrays.items()} == {
        "gain.y": [18],
        "extra.y": [10],
    }
    assert "fed by both" in graph.check({"noisy.enabled": True})[0].message


def test_bypass(load):
    graph = load("""
        blocks:
          one: {type: constant_source, length: 1}
          a: {type: gain, gain: 2, bypass: true}
          b: {type: gain, gain: 3, bypass: true}
          c: {type: gain, gain: 5}
        connections: [one -> a -> b -> c]
    """)
    assert graph.run()["c"] == [5]
    assert graph.run({"a.bypass": False})["c"] == [10]


COPY = """
    variables: {recording: in.npy, result: out.npy}
    blocks:
      source: {type: file_source, path: $recording}
      sink: {type: file_sink, path: $result}
    connections: [source -> sink]
"""


def test_where_paths_start(load, tmp_path, monkeypatch):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(elsewhere)
    np.save(tmp_path / "in.npy", [1.0])
    np.save(elsewhere / "in.npy", [2.0])
    np.save(elsewhere / "2024-01 $x.npy", [3.0])
    graph = load(COPY)
    for settings, value in (
        ({}, 1),
        ({"recording": "in.npy"}, 2),
        ({"source.path": "in.npy"}, 2),
        ({"recording": "2024-01 $x.npy"}, 3),
    ):
        graph.run(settings, out="results")
        assert np.load(elsewhere / "results/out.npy") == [value]
    graph.save(elsewhere / "moved.yaml")
    Flowgraph.load("moved.yaml").run()
    assert np.load("out.npy") == [1]


def test_sinks_cannot_do_harm(load, tmp_path):
    np.save(tmp_path / "in.npy", [1.0])
    (tmp_path / "precious.npy").write_text("precious")
    graph, out = load(COPY), tmp_path / "out"
    for result, message in (
        ("../in.npy", "over the input"),
        ("../precious.npy", "outside the output folder"),
        ("run.sh", "must end in"),
    ):
        graph.set("result", result)
        with pytest.raises(InputError, match=message):
            graph.run(out=out)
    assert (tmp_path / "precious.npy").read_text() == "precious" and not out.exists()
    graph.run({"result": tmp_path / "precious.npy"}, out=out)
    assert np.load(tmp_path / "precious.npy") == [1]


def test_an_array_can_be_a_list_a_file_or_a_span(tmp_path):
    np.save(tmp_path / "pulse.npy", [1, 2, 3])
    assert CorrentropyMatchedFilter(template=tmp_path / "pulse.npy").template.tolist() == [1, 2, 3]
    assert CorrentropyMatchedFilter(template="0.5..2").template == (0.5, 2)


@pytest.mark.parametrize(
    ("text", "channels"),
    [("[Fp1]", ("Fp1",)), ("[Fp1, 2, T3-A1]", ("Fp1", 2, "T3-A1")), ("[first + 1]", (1,))],
)
def test_a_list_of_names_can_be_set_as_it_is_written_in_a_file(load, text, channels):
    graph = load("""
        variables: {first: 0, eyes: [0]}
        blocks: {separate: {type: ica, reference: $eyes}}
    """)
    assert resolve(graph.graph, Options({"eyes": text})).blocks["separate"].reference == channels


def test_a_list_of_text_is_not_evaluated(load):
    graph = load("""
        variables: {n: 3}
        blocks:
          one: {type: constant_source, length: 1}
          plot: {type: time_plot, labels: ['true', e, 100, 2*n, order $n]}
        connections: [one -> plot]
    """)
    labels = graph.prepare().plan.bindings["plot"].block.labels
    assert labels == ("true", "e", "100", "2*n", "order 3")
