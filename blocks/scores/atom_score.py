from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Block, Event, In, state

_ROWS = 2**26  # more than any dictionary has


class Placed(Event):
    atom: int


class AtomScore(Block, score="highest found", group="papers"):
    """The share of the true atoms that a pursuit found, with the right row at the exact start.

    >>> from corrflow.blocks import AtomSource
    >>> truth = AtomSource(length=4000)().atoms[:4]
    >>> AtomScore()(truth[:3], truth)
    {'found': 0.75, 'misses': 1}
    """

    picked: list[NDArray[np.int64]] = state([np.empty(0, np.int64)])
    true: list[NDArray[np.int64]] = state([np.empty(0, np.int64)])

    def work(self, atoms: In[Placed], truth: In[Placed]) -> None:
        for events, keys in (atoms, self.picked), (truth, self.true):
            if len(events):
                keys.append(events["start"] * _ROWS + events["atom"])

    def report(self) -> dict[str, Any]:
        picked, true = (np.sort(np.concatenate(keys)) for keys in (self.picked, self.true))
        true = true[np.diff(true, prepend=true[:1] - 1) > 0]
        hits = int(np.sum(np.append(picked, -1)[picked.searchsorted(true)] == true))
        return {"found": hits / len(true) if len(true) else 1.0, "misses": len(true) - hits}
