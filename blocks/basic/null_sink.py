from corrflow.runtime import Anything, Block, In, Inlet, kernel


class NullSink(Block, elementwise=True, accepts_nan=True):
    """Discard a signal, or events.

    >>> _ = NullSink()([1, 2, 3])
    """

    def setup(self, x: Inlet) -> None:
        x.free = False

    @kernel
    def work(self, x: In[Anything]) -> None:
        pass
