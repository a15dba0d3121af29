"""The loop that every model runs: predict, measure the error, learn.

A model is a named tuple of settings and arrays, with two kernels. `evaluate(model, point)` gives
its output. `learn(model, lesson)` follows the evaluation of the same point, and may reuse what
that left behind. A filter and its predictor run the same compiled loop.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from numpy.typing import NDArray

from corrflow.runtime import kernel

from ..maths.kernels import gaussian
from ..maths.running_scale import running_scale

ERROR_KERNEL = 2.0
"""The size of the correntropy criterion's kernel, in running scales of the error."""
LEAST_TRUST = 1e-6


class Lesson(NamedTuple):
    point: NDArray[Any]
    target: float
    error: float
    trust: float
    """The correntropy weight of the error; 1 under the squared error."""


class Batch(NamedTuple):
    """Consecutive steps. The point of lesson n is `signal[n * stride :][:size]`."""

    signal: NDArray[Any]
    stride: int
    size: int
    ahead: int
    """How far past the lesson's point lies the one to predict from."""
    targets: NDArray[Any]
    """Empty to predict without learning."""
    estimates: NDArray[Any]
    variances: NDArray[Any]
    """Empty unless wanted."""


class Judge(NamedTuple):
    """What the loop keeps about errors."""

    robust: bool
    limit: float
    """An error of so many times the largest target means divergence."""
    recent_errors: NDArray[Any]
    largest_target: NDArray[Any]


@kernel
def _no_variance(model: Any) -> float:
    return 0.0


def learning_loop(
    evaluate: Callable[[Any, NDArray[Any]], float],
    learn: Callable[[Any, Lesson], None],
    variance: Callable[[Any], float] = _no_variance,
) -> Callable[[Any, Judge, Batch], int]:
    """Make the loop. It returns the number of steps done, which is short if the model diverged."""

    @kernel(inline=False)
    def run(model: Any, judge: Judge, batch: Batch) -> int:
        robust, limit, recent_errors, largest_target = judge
        signal, stride, size, ahead, targets, estimates, variances = batch
        for n in range(len(estimates)):
            # At a horizon of one step, the evaluation that predicts also serves to learn.
            for turn in range(2 if ahead and len(targets) else 1):
                first = n * stride + (0 if turn else ahead)
                point = signal[first : first + size]
                estimate = evaluate(model, point)
                if turn == 0:
                    estimates[n] = estimate
                    if len(variances):
                        variances[n] = variance(model)
            if len(targets):
                error, trust = targets[n] - estimate, 1.0
                largest_target[0] = max(largest_target[0], abs(targets[n]))
                if not abs(error) <= limit * largest_target[0]:
                    return n
                if robust:
                    scale = running_scale(recent_errors, abs(error))
                    trust = gaussian(error, ERROR_KERNEL * scale) if scale > 0 else 1.0
                if trust > LEAST_TRUST:
                    learn(model, Lesson(point, targets[n], error, trust))
        return len(estimates)

    return run
