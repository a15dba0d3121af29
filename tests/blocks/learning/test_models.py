"""What holds for every block that is fitted: its file, its kernel size, and Stop."""

import numpy as np
import pytest

from corrflow import blocks
from corrflow.blocks.common.training import Model
from corrflow.runtime import BlockError, CorrflowError
from corrflow.runtime.block.context import Context
from corrflow.runtime.testing.fixtures import example_inputs

MODELS = [
    cls
    for cls in (getattr(blocks, name) for name in blocks.__all__)
    if isinstance(cls, type) and issubclass(cls, Model)
]


def example(cls):
    return cls(**cls.spec.traits.examples[0]), example_inputs(cls, 4000, "d")


def first(outputs):
    return outputs[0] if isinstance(outputs, tuple) else outputs


@pytest.mark.parametrize("cls", MODELS)
def test_a_damaged_model_is_named(cls, tmp_path):
    (block, inputs), path = example(cls), tmp_path / "model.npz"
    block.replace(save_to=path)(**inputs)
    loaded, saved = block.replace(load_from=path), dict(np.load(path))
    assert np.isfinite(first(loaded(inputs["x"]))).all()
    for name, array in saved.items():
        for damaged in [array[..., None], array[:0]] if array.ndim else []:
            np.savez(path, **saved | {name: damaged})
            with pytest.raises(CorrflowError, match="damaged model") as caught:
                loaded(inputs["x"])
            assert isinstance(caught.value.__cause__, BlockError)


@pytest.mark.parametrize("cls", [cls for cls in MODELS if "kernel_size" in cls.spec.parameters])
def test_kernel_size_is_in_the_signals_unit(cls):
    """For ICA and features that signal is the output, whose variance is 1."""
    block, inputs = example(cls)
    stream, scale = block.stream(), 2.0**10
    stream.finish(**inputs)
    size = np.mean(stream.report["kernel_size"])
    louder = {name: x if name == "labels" else x * scale for name, x in inputs.items()}
    is_white = {"sources", "features"} & cls.spec.outputs.keys()
    usual = first(block.replace(kernel_size=size)(**inputs))
    found = first(block.replace(kernel_size=size if is_white else size * scale)(**louder))
    assert np.allclose(found, usual) or np.allclose(found / scale, usual)


@pytest.mark.parametrize(
    ("block", "shape", "target"),
    [
        (blocks.CorrentropyWienerFilter(), (20_000,), True),
        (blocks.CorrentropyRegression(), (2000,), True),
        (blocks.CorrentropyTemporalPCA(), (2000,), False),
        (blocks.MEENetwork(), (200,), True),
        (blocks.QMINetwork(), (200,), True),
        (blocks.QMIFeatures(), (200, 3), True),
        (blocks.SVMClassifier(), (200, 3), True),
        (blocks.CSClustering(), (200, 3), False),
        (blocks.ICA(), (2000, 3), False),
    ],
)
def test_fits_tell_their_progress_and_stop(block, shape, target, rng, monkeypatch):
    def stop_midway(_, done):
        if 0 < done < 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(Context, "progress", stop_midway)
    x = rng.laplace(size=shape)
    with pytest.raises(KeyboardInterrupt):
        block(x, *[np.sign(rng.normal(size=len(x)))] * target)
