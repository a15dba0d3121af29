"""The flowgraph as blocks and wires."""
