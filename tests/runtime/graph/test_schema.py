import json

import jsonschema
import pytest

from corrflow.flowgraphs import examples
from corrflow.runtime import InputError
from corrflow.runtime.graph.file import parse_value
from corrflow.runtime.graph.schema import flowgraph_schema
from corrflow.runtime.registry import default_registry


@pytest.fixture(scope="module")
def validator():
    schema = flowgraph_schema(default_registry().all())
    return jsonschema.Draft7Validator(json.loads(json.dumps(schema, allow_nan=False)))


def test_it_is_a_schema(validator):
    validator.check_schema(validator.schema)


@pytest.mark.parametrize("name", examples())
def test_every_example_fits(name):
    data = parse_value(examples()[name].read_text(encoding="utf-8"))
    used = {block["type"] for block in data["blocks"].values()}  # all would take ten times as long
    blocks = {kind: cls for kind, cls in default_registry().all().items() if kind in used}
    jsonschema.Draft7Validator(flowgraph_schema(blocks)).validate(data)


def test_subgraphs_expressions_and_other_alphabets_fit(validator):
    text = """
        corrflow: 1
        parameters: [σ]
        ports: {inputs: {x: [größe]}, outputs: {y: a-b.y}}
        blocks:
          größe: {type: delay, samples: 2 * σ, enabled: σ > 0}
          a-b: {type: parts/echo.yaml, anything: 1}
        connections: [größe.y->a-b]
    """
    validator.validate(parse_value(text))


@pytest.mark.parametrize(
    "text",
    [
        "blokcs: {}",
        "blocks: [a]",
        "blocks: {a: {gain: 2}}",
        "blocks: {a: {type: gian}}",
        "blocks: {a.b: {type: constant_source}}",
        "blocks: {a: {type: constant_source, lenght: 2}}",
        "blocks: {a: {type: constant_source, length: -1}}",
        "blocks: {a: {type: constant_source, length: 1.5}}",
        "blocks: {a: {type: constant_source, length: [1]}}",
        "blocks: {a: {type: constant_source, dtype: 3}}",
        "blocks: {a: {type: file_source}}",
        "connections: [a to b]",
        "layout: {a: [1]}",
    ],
)
def test_bad_files_fail_it_as_they_fail_a_check(validator, load, text):
    assert not validator.is_valid(parse_value(f"corrflow: 1\n{text}"))
    with pytest.raises(InputError):
        load(text).prepare()
