"""Sums that vectorise, and yet do not depend on the chunks: sample n goes into part n mod PARTS."""

from corrflow.runtime import kernel

PARTS = 512


@kernel
def stretch(position: int, left: int) -> tuple[int, int]:
    """The part that takes the next sample, and how many of those left follow it in a row."""
    first = position % PARTS
    return first, min(left, PARTS - first)
