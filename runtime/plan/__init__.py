"""From a flowgraph to blocks that are set up and wires that have types, with all problems found."""
