import numpy as np
import pytest

from corrflow.blocks import Add, Gain
from corrflow.runtime import InputError


def test_elementwise_blocks_take_matrices(rng):
    images = rng.normal(size=(5, 3, 4))
    np.testing.assert_array_equal(Gain(gain=2)(images), 2 * images)
    with pytest.raises(InputError, match="cannot pair"):
        Add()(images, images[:, :2])
