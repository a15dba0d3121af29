"""Trying a block without knowing what it computes: the conformance check, and compiling ahead."""
