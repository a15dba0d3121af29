"""Maths that blocks share, for use in kernels. Plugins may import it too."""
