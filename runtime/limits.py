"""The most that a flowgraph may ask for. docs/limits.md states these, and a test compares."""

MAX_FILE_BYTES = 2**20
MAX_VALUES = 50_000
MAX_DEPTH = 16
"""How deep lists and mappings may nest in a file, and subgraphs in subgraphs."""
MAX_BLOCKS = 2000
MAX_CONNECTIONS = 10_000
MAX_PROBLEMS = 200
MAX_LENGTH = 2000
"""The characters in an expression, a formula or a text."""
MAX_CHAIN = 32
"""Variables that are defined each by the next."""
MAX_NUMBER_BITS = 1024
MAX_ITEM_BYTES = 2**28
MAX_WIRE_BYTES = 2**31
MAX_GRAPH_BYTES = 2**32
MAX_MODEL_BYTES = 2**30
MAX_POINTS = 10_000
MAX_RUNS = 10_000_000
MAX_TRIALS = 10_000
"""The trials of each method in a comparison."""
