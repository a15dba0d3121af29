"""Past each limit in docs/limits.md, the refusal is quick and takes little memory."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from corrflow.runtime import limits
from corrflow.runtime.limits import MAX_WIRE_BYTES

# A refusal that took long or expanded what it should not would run into one of these caps.
CHECKER = """
import json, resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
from corrflow.runtime import Flowgraph, InputError
refusals = {}
for name in sys.argv[1:]:
    try:
        Flowgraph.load(f"{name}.yaml").prepare()
    except InputError as error:
        refusals[name] = str(error)
print(json.dumps(refusals))
"""
SOURCE = "{type: constant_source, length: 9}"


def ninefold(first, later):
    """Twelve variables, each of which has the one before it nine times."""
    lines = (f"  a{n + 1}: {later(f'a{n}', f'a{n + 1}')}\n" for n in range(12))
    return f"variables:\n  a0: {first}\n" + "".join(lines)


def chain(block, count, source=SOURCE):
    blocks = "".join(f"  b{n}: {block if n else source}\n" for n in range(count + 1))
    return f"blocks:\n{blocks}connections: [{' -> '.join(f'b{n}' for n in range(count + 1))}]"


TAPS = chain("{type: fir_filter, taps: $a12}", 1)
WIDE = "{type: array_source, values: [[" + "1, " * 900 + "]]}"
CASES = {
    "bytes": ("#" * 2**20, "at most 1 MiB"),
    "values": ("title: [" + "1," * 50_001 + "]", "50,000 values"),
    "aliases": (ninefold("&a0 [1]", lambda a, b: f"&{b} [{f'*{a}, ' * 9}]"), "50,000 values"),
    "merges": (ninefold("&a0 {x: 1}", lambda a, b: f"&{b} {{<<: [{f'*{a}, ' * 9}]}}"), "values"),
    "aliased_text": (f"notes: &a {'x' * 10**4}\ntitle: [{'*a,' * 200}]", "at most 1 MiB"),
    "own_alias": ("title: &a [*a]", "inside what it names"),
    "nesting": ("title:\n" + "- " * 10**5, "nested at most 16"),
    "aliased_nesting": (ninefold("&a0 []", lambda a, b: f"&{b} [[*{a}]]"), "nested at most 16"),
    "blocks": ("blocks:\n" + "".join(f"  b{n}:\n" for n in range(40_000)), "2,000 blocks"),
    "connections": ("connections: [a" + "->a" * 10_001 + "]", "10,000 connections"),
    "problems": (f"connections: [{'->'.join(f'a{n}' for n in range(5000))}]", "at 200 problems"),
    "expression": (chain("{type: gain, gain: 1" + "+1" * 1000 + "}", 1), "2,000 characters"),
    "number": (chain("{type: gain, gain: ((9^64)^64)^64}", 1), "too large"),
    "lists": (ninefold("[1]", lambda a, _: f"[{f'{a}, ' * 9}]") + TAPS, "50,000 values"),
    "list_formulas": (ninefold("[1]", lambda a, _: f"'[{f'{a}, ' * 9}]'") + TAPS, "50,000 values"),
    "text": (ninefold("x y", lambda a, _: f"${a} " * 9) + TAPS, "2,000 characters"),
    "variables": (
        "variables:\n" + "".join(f"  a{n}: a{n + 1} + 1\n" for n in range(99)) + TAPS,
        "chain of over 32",
    ),
    "nested_subgraphs": (chain("{type: deep16.yaml}", 1), "nested at most 16"),
    "doubled_subgraphs": (chain("{type: deep14.yaml}", 1), "past 2,000 blocks"),
    "one_wire": (
        chain("{type: renyi_entropy}", 1, "{type: constant_source, length: 10^12}"),
        "the limit is 2 GiB",
    ),
    "all_wires": (chain("{type: delay, samples: 10^7}", 99), "the limit is 4 GiB"),
    "wires_past_the_cap": (chain("{type: delay, samples: 10^7}", 40), "not enough memory"),
    "state_past_the_cap": (chain("{type: krls_predictor, budget: 2000}", 500), "not enough memory"),
    "channels": (chain("{type: krls_predictor, budget: 2000}", 1, WIDE), "the limit is 4 GiB"),
}


@pytest.fixture(scope="module")
def refusals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    texts = {name: text for name, (text, _) in CASES.items()}
    for level in range(17):
        inner = f"{{type: deep{level - 1}.yaml}}" if level else "{type: gain}"
        ports = "ports: {inputs: {x: b0}, outputs: {y: b1}}\n"
        texts[f"deep{level}"] = ports + chain(inner, 1, inner)
    for name, text in texts.items():
        (folder / f"{name}.yaml").write_text(f"corrflow: 1\n{text}")
    return json.loads(subprocess.check_output([sys.executable, "-c", CHECKER, *CASES], cwd=folder))


@pytest.mark.skipif(sys.platform != "linux", reason="others do not enforce RLIMIT_AS")
@pytest.mark.parametrize("name", CASES)
def test_refusal(refusals, name):
    assert CASES[name][1] in refusals[name]


def test_the_state_of_all_blocks_counts(load, monkeypatch):
    monkeypatch.setattr("corrflow.runtime.plan.memory.MAX_GRAPH_BYTES", 2**23)
    block = "{type: krls_predictor, budget: 500}"  # with a matrix or two of 2 MB
    assert not load(chain(block, 1)).check()
    (problem,) = load(chain(block, 9)).check()
    assert "would bring the graph's memory" in problem.message


def test_the_manual_states_each_limit():
    page = (Path(__file__).parents[2] / "docs/limits.md").read_text(encoding="utf-8")
    stated = {name: v for name, v in vars(limits).items() if name.startswith("MAX_")}
    for name, value in (stated | {"WIRE_BYTES": MAX_WIRE_BYTES}).items():
        size = f"{value >> 30} GiB" if value >> 30 else f"{value >> 20} MiB"
        assert f" {size if name.endswith('BYTES') else format(value, ',')} " in page, name
