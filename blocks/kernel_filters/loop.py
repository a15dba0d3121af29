"""The loop that every model runs: predict, measure the error, learn.

A model is a named tuple of settings and arrays, with two kernels. `evaluate(model, point)` gives
its output. `learn(model, sample)` follows the evaluation of the same point, and may reuse what
that left behind. A filter and its predictor run the same compiled loop.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from numpy.typing import NDArray

from corrflow.runtime import kernel

from ..maths.kernels import gaussian
from ..maths.running_scale import running_scale

ERROR_KERNEL = 2.0
"""The size of the correntropy kernel, in running scales of the error.

Gaussian errors then keep a mean weight of 0.89, and one of eight scales gets 0.0003.
"""
AHEAD = 4
"""A model may prepare for this many points at once. KLMS then calls `measure_four`."""
LEAST_WEIGHT = 1e-6
"""A sample that counts for less is skipped. The least-squares models divide by the weight."""


class Sample(NamedTuple):
    """One training sample: an input point, its target, and the model's error before learning."""

    point: NDArray[Any]
    target: float
    error: float
    weight: float
    """The correntropy weight of the error. It is 1 under the squared error."""


class Batch(NamedTuple):
    """Consecutive steps for the loop. The point of step n is `signal[n * stride :][:size]`."""

    signal: NDArray[Any]
    stride: int
    size: int
    ahead: int
    """How far the point to predict from lies past the point to learn from."""
    targets: NDArray[Any]
    """If this is empty, the loop predicts without learning."""
    estimates: NDArray[Any]
    variances: NDArray[Any]
    """This is empty unless the variances are wanted."""


class ErrorState(NamedTuple):
    """What the loop keeps about the errors, to weigh them and to notice divergence."""

    robust: bool
    limit: float
    """An error of this many times the largest target means that the model has diverged."""
    recent_errors: NDArray[Any]
    largest_target: NDArray[Any]


@kernel
def _no_variance(model: Any) -> float:
    return 0.0


@kernel
def _no_preparation(model: Any, signal: NDArray[Any], stride: int, size: int) -> None:
    pass


def learning_loop(
    evaluate: Callable[[Any, NDArray[Any]], float],
    learn: Callable[[Any, Sample], None],
    variance: Callable[[Any], float] = _no_variance,
    prepare: Callable[[Any, NDArray[Any], int, int], None] = _no_preparation,
) -> Callable[[Any, ErrorState, Batch], int]:
    """Make the loop. It returns the number of steps done, which is short if the model diverged.

    `prepare(model, signal, stride, size)` announces the next `AHEAD` points that will be evaluated.
    """

    @kernel(inline=False)
    def run(model: Any, errors: ErrorState, batch: Batch) -> int:
        robust, limit, recent_errors, largest_target = errors
        signal, stride, size, ahead, targets, estimates, variances = batch
        for n in range(len(estimates)):
            if n % AHEAD == 0 and n + AHEAD <= len(estimates) and not ahead:
                prepare(model, signal[n * stride :], stride, size)
            # Turn 0 evaluates the point to predict from, and turn 1 the point to learn from. At a
            # horizon of one step they are the same point, so one turn does.
            for turn in range(2 if ahead and len(targets) else 1):
                first = n * stride + (0 if turn else ahead)
                point = signal[first : first + size]
                estimate = evaluate(model, point)
                if turn == 0:
                    estimates[n] = estimate
                    if len(variances):
                        variances[n] = variance(model)
            if len(targets):
                error, weight = targets[n] - estimate, 1.0
                largest_target[0] = max(largest_target[0], abs(targets[n]))
                if not abs(error) <= limit * largest_target[0]:
                    return n
                if robust:
                    scale = running_scale(recent_errors, abs(error))
                    weight = gaussian(error, ERROR_KERNEL * scale) if scale > 0 else 1.0
                if weight > LEAST_WEIGHT:
                    learn(model, Sample(point, targets[n], error, weight))
        return len(estimates)

    return run
