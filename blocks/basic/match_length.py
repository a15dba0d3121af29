"""Making one recording as long as another."""

from corrflow.runtime import AnyShape, Block, BlockError, In, Inlet, Number, Out, Outlet


class MatchLength(Block, accepts_nan=True):
    """Cut `x` at its end, or add zeros there, so that it is as long as `like`.

    Two files of one event, such as a call's far end and its microphone, seldom stop together.

    >>> MatchLength()([1, 2], [7, 7, 7])
    array([1., 2., 0.])
    """

    def setup(self, x: Inlet, like: Inlet, y: Outlet) -> None:
        if x.signal.rate and like.signal.rate and x.rate != like.rate:
            raise BlockError(
                f"'x' is at {x.rate:g} Hz and 'like' at {like.rate:g} Hz. Resample one of them."
            )
        x.whole = True

    def work(
        self, x: In[AnyShape[Number]], like: In[AnyShape[Number]], y: Out[AnyShape[Number]]
    ) -> None:
        present = x[self.position : self.position + len(y)]
        y[: len(present)], y[len(present) :] = present, 0
