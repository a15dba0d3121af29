"""What all generated signals have in common."""

from typing import Annotated, Literal

import numpy as np

from corrflow.runtime import Block, Outlet, Param

DType = Literal["float32", "float64", "complex64", "complex128"]


class Generated(Block):
    """The parameters that all generated signals share: their length, rate and number type."""

    length: Annotated[
        int | None,
        Param("Length of the signal; empty for an endless one", unit="samples", ge=0, le=2**53),
    ] = None
    rate: Annotated[
        float | None, Param("Sample rate; empty to follow other signals", unit="Hz", gt=0)
    ] = None
    dtype: Annotated[DType, Param("Number type of the samples")] = "float64"

    def setup(self, y: Outlet) -> None:
        y.length, y.endless, y.rate = self.length, self.length is None, self.rate
        # A complex parameter makes the signal complex, rather than losing its imaginary part.
        is_complex = any(np.iscomplexobj(value) for value in self.parameters.values())
        y.dtype = np.result_type(self.dtype, 1j if is_complex else 1)
