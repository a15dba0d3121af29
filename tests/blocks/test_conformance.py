import doctest
import importlib

import numpy as np
import pytest

from corrflow import blocks
from corrflow.runtime import check_block
from corrflow.runtime.registry import default_registry

BLOCKS = default_registry().all()


@pytest.mark.parametrize("name", BLOCKS)
def test_block_conforms(name):
    check_block(BLOCKS[name], bounds=False)  # on the kernels that other tests compile anyway


@pytest.mark.slow
@pytest.mark.parametrize("name", BLOCKS)
def test_block_stays_in_bounds(name):
    check_block(BLOCKS[name])


@pytest.mark.parametrize("name", BLOCKS)
def test_block_is_documented(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # for the examples that write files
    spec = BLOCKS[name].spec
    assert spec.summary.endswith(".")
    assert [p.name for p in spec.parameters.values() if not p.param.help] == []
    scope = {"np": np, **vars(importlib.import_module(spec.cls.__module__))}
    examples = doctest.DocTestParser().get_doctest(spec.doc, scope, name, None, 0)
    assert examples.examples and doctest.DocTestRunner().run(examples).failed == 0


def test_every_exported_block_is_registered():
    assert {getattr(blocks, name) for name in blocks.__all__} <= set(BLOCKS.values())
