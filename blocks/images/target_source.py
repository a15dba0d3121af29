import functools
import math
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Block, Boolean, Matrix, Out, Outlet, Param, Real

_SHARED, _OWN = 48, 16  # spots
_CONTRAST = 0.1


class TargetSource(
    Block,
    examples=[
        {"length": 9, "size": 16},
        {"length": 9, "size": 16, "impostors": True, "snr": 10, "salt_and_pepper": 0.1},
    ],
    group="papers",
):
    """Generated views of an object, as stand-ins for faces or radar images.

    An object is 64 bright and dark spots, of which all objects share 48. In each view the spots
    move and fade a little, and the light comes from another side. `genuine` marks the views of
    `subject`. Brightness is 0.5 ± 0.1.

    >>> TargetSource(length=5, size=32)().shape
    (5, 32, 32)
    """

    length: Annotated[int, Param("Number of images", ge=0, le=10**9)] = 100
    size: Annotated[int, Param("Width and height of each image", unit="pixels", ge=8, le=1024)] = 64
    subject: Annotated[
        int | None,
        Param("Number that picks the object; empty to use the run's seed", ge=0, le=10**9),
    ] = 0
    impostors: Annotated[bool, Param("Make every second image one of some other object")] = False
    variation: Annotated[
        float, Param("How much the views of one object differ; 0 is not at all", ge=0, le=10)
    ] = 1.0
    aspect: Annotated[float, Param("Mean rotation of the object", unit="°", ge=-360, le=360)] = 0.0
    aspect_spread: Annotated[
        float, Param("Largest rotation to either side of the mean", unit="°", ge=0, le=180)
    ] = 0.0
    snr: Annotated[
        float | None,
        Param(
            "Signal-to-noise ratio of added Gaussian noise; empty for no noise",
            unit="dB",
            ge=-100,
            le=300,
        ),
    ] = None
    salt_and_pepper: Annotated[float, Param("Share of pixels set to 0 or 1", ge=0, le=1)] = 0.0
    dtype: Annotated[Literal["float32", "float64"], Param("Number type of the pixels")] = "float64"

    def setup(self, y: Outlet, genuine: Outlet | None) -> None:
        y.shape, y.dtype, y.length = (self.size, self.size), np.dtype(self.dtype), self.length
        if genuine:
            genuine.length = self.length

    def work(self, y: Out[Matrix[Real]], genuine: Out[Boolean] | None) -> None:
        own = self.context.services.seed if self.subject is None else self.subject
        for n in range(len(y)):
            random = self.context.random(self.position + n)
            other = self.impostors and (self.position + n) % 2 == 1
            subject = own + (int(random.integers(1, 2**31)) if other else 0)
            y[n] = self._spoil(self._view(subject, random), random)
            if genuine is not None:
                genuine[n] = not other
            self.context.progress((n + 1) / len(y))

    def _view(self, subject: int, random: np.random.Generator) -> NDArray[Any]:
        row, column, width, height = _object(subject)
        wobble = self.variation * random.standard_normal((3, len(row)))
        angle = np.radians(self.aspect + self.aspect_spread * random.uniform(-1, 1))
        places = (row + 1j * column + 0.012 * (wobble[0] + 1j * wobble[1])) * np.exp(1j * angle)
        axis = np.arange(self.size) / (self.size - 1) - 0.5
        centres = np.array([places.real, places.imag], np.float32)[:, None]
        distances = (axis.astype(np.float32)[:, None] - centres) / width.astype(np.float32)
        down, across = np.exp(-0.5 * np.minimum(np.square(distances), 60))
        light = 0.5 * self.variation * random.standard_normal((2, 1)) * axis
        down *= (height * (1 + 0.25 * wobble[2])).astype(np.float32)
        image = down @ across.T + (light[0, :, None] + light[1])
        image -= image.sum() / image.size
        image += 0.02 * _rms(image) * random.standard_normal(image.shape)  # the sensor's grain
        return np.asarray(0.5 + _CONTRAST / _rms(image) * image)

    def _spoil(self, image: NDArray[Any], random: np.random.Generator) -> NDArray[Any]:
        if self.snr is not None:
            image += _CONTRAST * 10 ** (-self.snr / 20) * random.standard_normal(image.shape)
        if self.salt_and_pepper:
            draw = random.random(image.shape)
            image = np.where(draw < self.salt_and_pepper, draw < self.salt_and_pepper / 2, image)
        return image


def _object(subject: int) -> NDArray[Any]:
    return np.hstack([_spots((0,), _SHARED, 0.09), _spots((1, subject), _OWN, 0.04)])


def _rms(image: NDArray[Any]) -> float:
    return math.sqrt(np.vdot(image, image) / image.size)


@functools.lru_cache(8)
def _spots(seed: tuple[int, ...], count: int, widest: float) -> NDArray[Any]:
    """Rows of row, column, width and height, in an image that is 1 across."""
    random = np.random.default_rng(seed)
    row, column = random.uniform(-0.35, 0.35, (2, count))
    height = random.choice([-1, 1], count) * random.uniform(0.5, 1, count)
    return np.array([row, column, random.uniform(0.015, widest, count), height])
