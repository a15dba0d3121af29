"""Godard's constant modulus algorithm, which opens the eye with no known symbols and no carrier."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import abs2, from_parts, times

from ...maths.blas import one_blas_thread

_NEWTON_STEPS, _NEWTON_STEP = 20, 0.4  # the constant-modulus cost has a curvature of about 2
_RIDGE = 0.01  # of the signal's power, for the frequencies that it lacks


@kernel
def modulus_error(alphabet: Any, output: Any) -> tuple[Any, Any]:
    """Return the error of Godard's constant modulus algorithm, and the dispersion behind it.

    `output` is less the constellation's mean.
    """
    # Two delays of real symbols, as I and Q, have a constant modulus too: so Q is an error.
    wanted = from_parts(output, output.real, 0.0) if alphabet.on_a_line else output
    dispersion = (alphabet.modulus - abs2(wanted)) * (1 / alphabet.variance)
    return times(wanted, dispersion) + (wanted - output), dispersion


@one_blas_thread()
def blind_taps(clean: NDArray[Any], alphabet: Any, span: int, hop: int) -> NDArray[Any]:
    """Return the constant modulus equalizer for some samples, oldest first, by Newton's method.

    The samples have no offset and no impulses. It starts from a centre tap.
    """
    gain = np.sqrt(alphabet.variance / np.mean(abs(clean).astype(float) ** 2))
    rows = sliding_window_view(clean, span)[::hop] * gain
    gram = rows.conj().T @ rows + _RIDGE * alphabet.variance * len(rows) * np.eye(span)
    newton = _NEWTON_STEP * np.linalg.inv(gram) @ rows.conj().T
    taps = np.eye(span, dtype=rows.dtype)[span - 1 - span // 2]
    for _ in range(_NEWTON_STEPS):
        taps = taps + newton @ _limited_errors(alphabet, rows @ taps)
    return np.asarray(taps * gain)


@kernel(inline=False)
def _limited_errors(alphabet: Any, outputs: NDArray[Any]) -> NDArray[Any]:
    for n in range(len(outputs)):
        outputs[n] = limited_error(alphabet, outputs[n])
    return outputs


@kernel
def limited_error(alphabet: Any, output: Any) -> Any:
    """Return the `modulus_error`, but that far out it does not grow with the output's cube."""
    error, dispersion = modulus_error(alphabet, output)
    return error if dispersion > -1 else -output
