"""The throughput of every registered block, slowest first. A new block joins by itself."""

import warnings

from corrflow.runtime.conformance import throughput
from corrflow.runtime.registry import default_registry

HEADING = """
### Every block

Millions of items a second through a call on arrays, with the block's first example.
A vector input has three channels, and a matrix input is an image. Blocks whose time is not
linear are slower on longer records, and a source that plays a tiny example shows only set-up.
"""

if __name__ == "__main__":
    warnings.simplefilter("ignore")  # an equalizer fed with noise says that it has no lock
    blocks = default_registry().all()
    # Live blocks go at their device's pace, and a plot's time is in drawing it.
    timed = {n: c for n, c in blocks.items() if c.spec.family != "live" and c.spec.outputs}
    rates = {name: list(throughput(cls).values()) for name, cls in timed.items()}
    print(HEADING)
    print("| Block | float64 | float32 |\n|---|--:|--:|")
    for name, found in sorted(rates.items(), key=lambda item: item[1][0]):
        cells = [f"{rate / 1e6:.3g}" if rate < 1e9 else f"{rate / 1e6:.0f}" for rate in found]
        print(f"| `{name}` | {cells[0]} | {''.join(cells[1:])} |")
