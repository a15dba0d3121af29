"""Many runs of one flowgraph: sweeps, and the comparison of a robust method with its rivals."""
