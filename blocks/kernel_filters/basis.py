"""What the least-squares models share: a dictionary with the inverse of its kernel matrix."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Param, kernel, state

from .dictionary import Dictionary, DictionaryModel, padded, place
from .matrices import add_outer, add_scaled, dot, multiply, set_row_and_column, square_matrix
from .online import Criterion


@kernel
def project(dictionary: Dictionary, inverse: NDArray[Any], projection: NDArray[Any]) -> float:
    """Set `projection` to K⁻¹k, which expresses the point last evaluated by the centres.

    Returns kᵀK⁻¹k, the share of the point that the centres can express.
    """
    multiply(inverse, dictionary.row, projection, dictionary.used[0])
    return dot(dictionary.row, projection, dictionary.used[0])


@kernel(inline=False)
def insert(
    dictionary: Dictionary,
    inverse: NDArray[Any],
    scratch: NDArray[Any],
    slot: int,
    point: NDArray[Any],
    diagonal: float,
    value: float,
) -> None:
    """Make the point last evaluated a centre, keeping K · weights as it was at the other centres.

    K is the kernel matrix. The new centre has `diagonal` in K, and `value` in K · weights. A centre
    that had the slot is removed first.
    """
    weights, used = dictionary.weights, dictionary.used[0]
    if slot < used:
        for j in range(used):
            scratch[j] = inverse[slot, j]
        add_scaled(weights, -weights[slot] / scratch[slot], scratch, used)
        add_outer(inverse, -1 / scratch[slot], scratch, used)
        set_row_and_column(inverse, slot, 0.0, scratch, used)
        weights[slot] = 0
    novelty = diagonal - project(dictionary, inverse, scratch)
    error = value - dot(weights, dictionary.row, used)
    place(dictionary, slot, point)
    scratch[slot] = -1
    add_outer(inverse, 1 / novelty, scratch, dictionary.used[0])
    add_scaled(weights, -error / novelty, scratch, dictionary.used[0])


class LeastSquaresModel(DictionaryModel):
    """A dictionary model that also keeps K⁻¹, the inverse of its centres' kernel matrix."""

    budget: Annotated[
        int,
        Param("Most centres that the model keeps; the time grows with their square", ge=1, le=4000),
    ] = 200
    criterion: Criterion = "mse"

    inverse: NDArray[Any] = state(learned=True)
    scratch: NDArray[Any] = state()

    distance_share = 1.0

    def reset(self) -> None:
        super().reset()
        self.inverse, self.scratch = square_matrix(self.budget), np.zeros((3, padded(self.budget)))

    def cost(self) -> int:
        return super().cost() + 6 * self.budget**2
