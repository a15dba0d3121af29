"""Checking that a loaded model fits the block that loads it."""

from typing import Any

import numpy as np

from corrflow.runtime import BlockError, Learner, state


def damaged_model(field: str) -> BlockError:
    """Return the error for a model file in which a field has an impossible shape or value."""
    return BlockError(f"holds a damaged model: see its '{field}'.", parameter="load_from")


class CheckedModel(Learner):
    """A learner that refuses a model which was saved with other settings, or is damaged.

    Its `setup` calls `expect_layout`, the runtime loads the file, and its `begin` calls
    `require_model`.
    """

    layout: Any = state(learned=True)
    """The settings and the kind of input that shape the model, as text or as whole numbers."""
    expected_layout: Any = state()
    """The layout that this block's settings ask for, which loading does not replace."""

    def expect_layout(self, layout: str | list[int]) -> None:
        self.expected_layout = layout
        self.layout = layout if isinstance(layout, str) else np.array(layout)

    def describe_layout(self, layout: Any) -> str:
        """Put a layout in words, for an error message."""
        return f"{layout:.200}"

    def require_model(self, **shapes: tuple[int | str, ...]) -> None:
        """Check the loaded layout, and the shapes of learned arrays that `setup` did not make.

        A name in a shape stands for any size, but for the same one wherever it occurs.
        """
        loaded = np.asarray(self.layout).tolist()
        if loaded != self.expected_layout:
            saved, here = map(self.describe_layout, (loaded, self.expected_layout))
            raise BlockError(f"was saved for {saved}; here it is {here}.", parameter="load_from")
        sizes: dict[str, int] = {}
        for name, shape in shapes.items():
            array = np.asarray(getattr(self, name))
            wanted = [
                sizes.setdefault(size, found) if isinstance(size, str) else size
                for size, found in zip(shape, array.shape, strict=False)
            ]
            fits = array.ndim == len(shape) and array.size and list(array.shape) == wanted
            if not (fits and array.dtype.kind in "if"):
                raise damaged_model(name)
            setattr(self, name, np.array(array, f"{array.dtype.kind}8", order="C"))
