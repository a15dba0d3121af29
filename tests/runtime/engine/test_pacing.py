"""An input of events that holds the samples back until it has caught up with them."""

import numpy as np
from numpy.testing import assert_array_equal

from corrflow.runtime import Block, Event, In, Out, Real, check_block, state


class CountAhead(Block):
    """Gives the number of events up to ten samples after each sample."""

    starts: list = state([])

    def setup(self, x, events):
        x.lookahead, events.paces = 10, True

    def work(self, x: In[Real], events: In[Event], y: Out[Real]) -> None:
        self.starts += events["start"].tolist()
        y[:] = np.searchsorted(self.starts, self.position + np.arange(len(y)) + 10, "right")


def events(*starts):
    return np.rec.fromarrays([np.array(starts, int), np.array(starts, float)], names="start,time")


def test_samples_wait_for_late_events():
    stream = CountAhead().stream()
    parts = [stream(np.zeros(100), events()), stream([], events(30)), stream([], events(50, 70))]
    assert [len(part) for part in parts] == [0, 20, 40]
    y = np.concatenate([*parts, stream.finish()])
    assert_array_equal(y, np.repeat([0, 1, 2, 3], [20, 20, 20, 40]))


def test_the_result_does_not_depend_on_when_events_arrive():
    check_block(CountAhead, bounds=False)
