from typing import Any

from corrflow.runtime import Block, Event, In, state


class Placed(Event):
    atom: int


class AtomScore(Block, score="highest found"):
    """The share of the true atoms that a pursuit found, with the right row at the exact start."""

    picked: set[tuple[int, int]] = state(set())
    missing: set[tuple[int, int]] = state(set())
    hits: int = state(0)

    def work(self, atoms: In[Placed], truth: In[Placed]) -> None:
        self.picked.update(atoms[["start", "atom"]].tolist())
        self.missing.update(truth[["start", "atom"]].tolist())
        matched = self.picked & self.missing
        self.hits += len(matched)
        self.picked -= matched
        self.missing -= matched

    def report(self) -> dict[str, Any]:
        true = self.hits + len(self.missing)
        return {"found": self.hits / true if true else 1.0, "misses": len(self.missing)}
