"""Everything that touches numba's internals. The rest of corrflow sees only `@kernel`."""
