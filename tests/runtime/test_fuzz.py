"""Mutated input gives a result or a clear error, and edited files read back as they were saved."""

import contextlib
import dataclasses
import random
import re

import numpy as np
import pytest
from fuzzing import ODD_NUMBERS, ODD_TEXT, ODD_VALUES, expression, mutated_data, mutated_text

from corrflow.blocks import Expression
from corrflow.flowgraphs import examples
from corrflow.runtime import BlockError, Flowgraph, InputError, Signal
from corrflow.runtime.block.context import Context, Services
from corrflow.runtime.experiments.grid import stored_sweep, values_of
from corrflow.runtime.graph import yaml_text
from corrflow.runtime.graph.file import graph_text, parse_graph, renamed
from corrflow.runtime.graph.model import Entry, parse_connections
from corrflow.runtime.graph.variables import Variables
from corrflow.runtime.graph.yaml_edits import same
from corrflow.runtime.plan.bind import bind
from corrflow.runtime.plan.planner import plan
from corrflow.runtime.plan.resolve import Options

INNER = """\
corrflow: 1
variables: {amount: 2, taps: [1, 2]}
parameters: {amount: How much, taps: The taps}
ports: {inputs: {x: [first]}, outputs: {y: last.y}}
blocks:
  first: {type: gain, gain: $amount}
  last: {type: fir_filter, taps: $taps}
connections: [first -> last]
"""
OUTER = """\
# head
corrflow: 1
title: "Quoted"  # on the title
description: |
  Two
  lines
variables:
  # above level
  level: &level 0.30000000000000004  # on level
  again: *level
  day: 2024-01-01
  name: y
blocks:
  source: &source {type: constant_source, length: 2^2, value: 1.10e+3}
  twin: *source
  # above merged
  merged:
    <<: *source
    value: level  # on value

  sum: {type: add}  # on sum
  inner: {type: inner.yaml, amount: again, enabled: level > 0}
  wait:
    type: delay
    samples: 1
  # above save
  save: {type: file_sink, path: $name.npy}
connections:
  - source -> sum -> inner -> save  # on the chain
  # above the loop
  - inner.y -> wait -> sum.b
sweep: {vary: {level: [1, 2]}, trials: 2}
layout: {source: [0, 0], sum: [240.5, -8]}
# foot
"""
NAMES = ["type", "enabled", "bypass", "path", "level", "inner.yaml", "sum -> sum", "wait.y -> twin"]
UNCLEAR = re.compile(r"\b[A-Z]\w+Error\b")


def quick_and_long(quick, long):
    slow = pytest.param(range(quick, long), marks=pytest.mark.slow)
    return pytest.mark.parametrize("seeds", [range(quick), slow], ids=["quick", "long"])


@contextlib.contextmanager
def blamed_on(*case):
    try:
        yield
    except Exception as error:
        error.add_note("\n".join(map(str, case)))
        raise


def mutated(text, chance):
    if chance.random() < 0.3:
        return mutated_text(text, chance)
    return mutated_data(yaml_text.plain(yaml_text.load(text)), chance, NAMES)


def check_file(path):
    try:
        flowgraph = Flowgraph.load(path)
        problems = plan(flowgraph.graph, Options(out=path.parent / "out")).problems
        for name, given in stored_sweep(flowgraph.graph)[0].items():
            values_of(name, given)
        assert same(state(flowgraph.graph), state(saved_and_read(flowgraph.graph)))
    except InputError as error:
        problems = error.problems
    assert not any(UNCLEAR.search(problem.message) for problem in problems), problems
    assert not (path.parent / "out").exists()


@quick_and_long(25, 5000)
def test_mutated_flowgraphs_and_subgraphs(seeds, tmp_path):
    for seed in seeds:
        chance, texts = random.Random(seed), {"outer.yaml": OUTER, "inner.yaml": INNER}
        name = chance.choice(list(texts))
        texts[name] = mutated(texts[name], chance)
        for file, text in texts.items():
            (tmp_path / file).write_text(text, encoding="utf-8")
        with blamed_on(seed, texts[name]):
            check_file(tmp_path / "outer.yaml")


@pytest.mark.slow
@pytest.mark.parametrize("name", examples())
def test_mutated_examples(name, tmp_path):
    for seed in range(20):
        text = mutated(examples()[name].read_text(encoding="utf-8"), random.Random(f"{name}{seed}"))
        (path := tmp_path / "graph.yaml").write_text(text, encoding="utf-8")
        with blamed_on(seed, text):
            check_file(path)


@quick_and_long(150, 30_000)
def test_random_expressions_and_formulas(seeds, recwarn):
    signals = {"x": Signal(np.dtype("f8"), rate=1.0), "a": Signal(np.dtype("c16"), rate=1.0)}
    for seed in seeds:
        text = expression(random.Random(seed), seed % 5)
        variables = Variables({"x": 3, "a": "x / 2", "n": "n", "list": [1, "x"], "text": "a.wav"})
        with blamed_on(seed, text):
            with contextlib.suppress(BlockError):
                variables.evaluate(text)
            with contextlib.suppress(BlockError):
                variables.fill_in(text, ["t"])
            with contextlib.suppress(BlockError):
                bind(Expression(formula=text), signals, (), Context("", Services()))
    assert not recwarn.list


def state(graph):
    blocks = {name: dataclasses.asdict(entry) for name, entry in graph.blocks.items()}
    texts = graph.title, graph.description, sorted(map(str, graph.connections))
    sections = {key: value for key, value in graph.sections.items() if value}
    return [*texts, [*graph.variables.items()], [*blocks.items()], graph.layout, sections]


def saved_and_read(graph):
    read, problems = parse_graph(graph_text(graph))
    assert not problems
    return read


def edited(graph, chance):
    """One of the edits that the editor makes, and the block or variable that it removed."""
    block = chance.choice(list(graph.blocks))
    value = chance.choice([*ODD_VALUES, chance.random() * chance.choice(ODD_NUMBERS)])
    text = "".join(chance.choices(ODD_TEXT, k=chance.randint(1, 3)))
    new = graph.free_name(chance.choice(["new", "true", "null", "σ", "no", "a-b"]))
    match chance.randrange(10):
        case 0:
            return graph.with_variable(chance.choice(["level", "again", "day", "é", "null"]), value)
        case 1 | 2:
            return graph.with_parameter(block, chance.choice(["value", "length", "path"]), value)
        case 3:
            return graph.without_parameter(block, chance.choice(["value", "length", "samples"]))
        case 4:
            return graph.with_block(new, Entry("gain", {"gain": value}, note=text))
        case 5:
            return dataclasses.replace(graph, **{chance.choice(["title", "description"]): text})
        case 6:
            return graph.without_blocks([block]) if len(graph.blocks) > 1 else graph
        case 7:
            return graph.with_connections(parse_connections(f"{block}.y -> {new}"))
        case 8:
            return renamed(graph, block, new)
    return graph.with_places({block: (chance.random() * 1000, chance.randrange(-99, 99))})


@quick_and_long(4, 500)
def test_edits_survive_saving(seeds):
    original = parse_graph(OUTER)[0]
    assert graph_text(original) == OUTER
    for seed in seeds:
        chance, graph = random.Random(seed), original
        for _ in range(4):
            graph = edited(edited(graph, chance), chance)
            with blamed_on(seed, graph_text(graph)):
                wanted, graph = state(graph), saved_and_read(graph)
                assert same(wanted, state(graph))
                assert graph_text(graph) == graph.text
                for comment in re.findall("(?m)^ *(#.*)", OUTER):
                    assert comment in graph.text, comment


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_comments_stay_above_what_they_are_about(line_end):
    graph = parse_graph(OUTER.replace("\n", line_end))[0].with_block("new", Entry("gain"))
    graph = graph.without_connections(parse_connections("source -> sum"))
    text = graph_text(renamed(graph.with_places({"new": (0, 0)}), "save", "keep"))
    assert text.count(line_end) == text.count("\n")
    text = text.replace(line_end, "\n")
    assert "  # above save\n  keep:" in text and "  # above the loop\n  - inner.y" in text
    assert text.endswith("new: [0, 0]\n# foot\n") and "\r" not in text


def test_an_edit_does_not_reach_aliases():
    graph = parse_graph(OUTER)[0].with_parameter("source", "length", 9).with_variable("level", 1)
    read = saved_and_read(graph.without_parameter("merged", "length"))
    assert [read.blocks[n].parameters.get("length") for n in ("source", "twin", "merged")] == [
        9,
        "2^2",
        None,
    ]
    assert read.variables["again"] == 0.1 + 0.2
