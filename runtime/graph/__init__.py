"""A flowgraph as it is written: the model, its file format, variables and subgraphs."""
