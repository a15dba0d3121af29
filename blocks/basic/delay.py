from typing import Annotated

from corrflow.runtime import Block, In, Number, Out, Outlet, Param, kernel


class Delay(Block, elementwise=True, accepts_nan=True, examples=[{}, {"samples": 5000}]):
    """Delay a signal: y[n] = x[n − samples], with zeros first. Every loop needs one.

    >>> Delay(samples=2)([1, 2, 3])
    array([0., 0., 1.])
    """

    samples: Annotated[int, Param("Length of the delay", unit="samples", ge=0, le=2**27)] = 1

    def setup(self, y: Outlet) -> None:
        y.leading = self.samples

    @kernel
    def work(self, x: In[Number], y: Out[Number]) -> None:
        for n in range(len(x)):
            y[n] = x[n]
