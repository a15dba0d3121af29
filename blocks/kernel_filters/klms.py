"""Kernel least mean squares, with quantization and three criteria."""

import math
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Param, kernel, state
from corrflow.runtime.simd import LANES

from ..maths.information_gradient import BIAS_STEP, STORED_ERRORS, information_force
from ..maths.robust import median
from ..maths.running_scale import running_scale
from .dictionary import Dictionary, DictionaryModel, admit, finish_expansion, measure_four, nearest
from .linear import LinearPredictor
from .loop import AHEAD, Sample, learning_loop
from .roles import Filter, Predictor


class Entropy(NamedTuple):
    """The state of the `mee` criterion: the last errors, without the bias, and their slots."""

    errors: NDArray[Any]
    slots: NDArray[Any]
    bias: NDArray[Any]
    recent_errors: NDArray[Any]


class Prepared(NamedTuple):
    """The squared distances from the next few points to the centres that were there before them."""

    rows: NDArray[Any]
    counts: NDArray[Any]
    """How many points are still to come, and how many centres the rows cover."""


class KLMS(NamedTuple):
    """The settings and arrays of a kernel LMS model, for `learning_loop`."""

    dictionary: Dictionary
    step_size: float
    merge_above: float
    """The kernel at the quantization distance. A point that is nearer to a centre merges."""
    minimises_entropy: bool
    entropy: Entropy
    prepared: Prepared


@kernel
def _prepare(model: KLMS, signal: NDArray[Any], stride: int, size: int) -> None:
    """Measure the next points' distances, unless one of them could displace a centre."""
    dictionary, (rows, counts) = model.dictionary, model.prepared
    used = dictionary.used[0]
    if used + AHEAD <= dictionary.budget:
        counts[0], counts[1] = AHEAD, used - used % LANES
        measure_four(dictionary.centres, counts[1], signal, stride, size, rows)


@kernel
def _evaluate(model: KLMS, point: NDArray[Any]) -> float:
    (centres, weights, row, _, used, _), (rows, counts) = model.dictionary, model.prepared
    distances, known = (rows[AHEAD - counts[0]], counts[1]) if counts[0] else (row, 0)
    counts[0] = max(counts[0] - 1, 0)
    output = finish_expansion(centres, weights, row, used[0], point, distances, known)
    return output + float(model.entropy.bias[0])


@kernel(inline=False)
def _descend_entropy(
    entropy: Entropy, weights: NDArray[Any], step_size: float, slot: int, error: float
) -> None:
    """Take a step of the stochastic information gradient, and update the bias."""
    errors, slots, bias, recent_errors = entropy
    scale = running_scale(recent_errors, abs(error))
    error += bias[0]
    for j in range(STORED_ERRORS):
        if scale > 0 and 0 <= slots[j] < len(weights):
            force = information_force(error - errors[j], scale)[0]
            weights[slot] += step_size / STORED_ERRORS * force
            weights[slots[j]] -= step_size / STORED_ERRORS * force
    for j in range(STORED_ERRORS - 1, 0, -1):
        errors[j], slots[j] = errors[j - 1], slots[j - 1]
    errors[0], slots[0] = error, slot
    bias[0] += BIAS_STEP * (median(errors) - bias[0])  # entropy is blind to the mean


@kernel
def _learn(model: KLMS, sample: Sample) -> None:
    """Add the weighted error to a new centre, or to the nearest one."""
    dictionary = model.dictionary
    used, change = dictionary.used[0], model.step_size * sample.weight * sample.error
    slot, similarity = 0, 0.0
    if model.merge_above < 1 or used == dictionary.budget:
        slot = nearest(dictionary.row, used)
        similarity = dictionary.row[slot]
    if similarity < model.merge_above:
        # Merging would misplace this much of the change.
        own = admit(dictionary, sample.point, abs(change) * (1 - similarity))
        slot = own if own >= 0 else slot
    if model.minimises_entropy:
        _descend_entropy(model.entropy, dictionary.weights, model.step_size, slot, sample.error)
    else:
        dictionary.weights[slot] += change


class _KLMS(DictionaryModel):
    """The parameters and state that the KLMS filter and predictor share."""

    step_size: Annotated[
        float, Param("Step size η; larger learns faster and is noisier", gt=0, lt=2, live=True)
    ] = 0.2
    quantization: Annotated[
        float,
        Param(
            "Distance, in kernel sizes, within which an input merges with a centre",
            ge=0,
            le=10,
            live=True,
        ),
    ] = 0.25
    criterion: Annotated[
        Literal["mse", "mcc", "mee"],
        Param(
            "What to optimise: the squared error; or correntropy or error entropy, which ignore "
            "impulses in the target"
        ),
    ] = "mse"

    stored_errors: NDArray[Any] = state(learned=True)
    stored_slots: NDArray[Any] = state(learned=True)
    bias: NDArray[Any] = state(learned=True)
    distances: NDArray[Any] = state()

    loop = learning_loop(_evaluate, _learn, prepare=_prepare)
    single_precision = True

    def reset(self) -> None:
        super().reset()
        self.stored_errors, self.bias = np.zeros(STORED_ERRORS), np.zeros(1)
        self.stored_slots = np.full(STORED_ERRORS, -1)
        self.distances = np.zeros((AHEAD, len(self.row)), self.precision)

    def model(self) -> KLMS:
        entropy = Entropy(self.stored_errors, self.stored_slots, self.bias, self.recent_errors)
        merge_above = math.exp(-(self.quantization**2) / 2)
        prepared, is_mee = Prepared(self.distances, np.zeros(2, np.int64)), self.criterion == "mee"
        return KLMS(self.dictionary(), self.step_size, merge_above, is_mee, entropy, prepared)


_REMEDY = "Lower step_size."


class KLMSFilter(
    Filter,
    _KLMS,
    remedy=_REMEDY,
    examples=[{"budget": 40, "length": 2, "warm_up": 50, "criterion": "mee"}],
):
    """Learn a nonlinear system by kernel LMS (also QKLMS, KMCC and kernel MEE).

    With u the last `length` samples of x, k the Gaussian kernel and e = desired − output:

        output = offset + f(u),    f ← f + step_size · g(e) · e · k(u, ·)

    g is 1 for `mse`, and a Gaussian of twice the error's running scale for `mcc`. `mee` descends
    the entropy of the last ten errors. An input within `quantization` of a centre adds to that
    centre's weight. At the `budget` a new input displaces the least useful centre, or merges.

    Liu, Pokharel and Principe (2008); Chen, Zhao, Zhu and Principe (2012). It loses to a linear
    filter on a linear system, more so with long inputs, and learns more slowly than `KRLSFilter`.

    >>> x = np.random.default_rng(0).uniform(-1, 1, 3000)
    >>> error = KLMSFilter(length=2)(x, x * np.roll(x, 1)).error  # no linear filter can
    >>> print(error[-500:].std() < 0.05)
    True
    """


class KLMSPredictor(
    Predictor,
    _KLMS,
    remedy=_REMEDY,
    baseline=LinearPredictor,
    examples=[{}, {"budget": 40, "criterion": "mcc", "horizon": 3, "train_for": 3000}],
):
    """Predict a nonlinear series by kernel LMS (also QKLMS, KMCC and kernel MEE).

    With u the `order` samples up to x[n − horizon] and k the Gaussian kernel:

        prediction[n] = offset + f(u),    f ← f + step_size · error · k(u, ·)

    `KLMSFilter` describes the criteria and the dictionary. While it warms up, the prediction is the
    running mean. `forecast` continues the signal past its end, from the model's own predictions.

    Liu, Pokharel and Principe (2008). It loses to `LinearPredictor` on linear processes, and on
    trends: far from all that it has seen, it predicts the offset.

    >>> x = np.sin(np.arange(2000.0)) ** 3
    >>> bool(KLMSPredictor(order=4)(x).error[-100:].std() < 0.02)
    True
    """
