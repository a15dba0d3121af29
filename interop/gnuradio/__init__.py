"""corrflow's blocks and flowgraphs as blocks of GNU Radio, in Python and in Companion.

`layout.py` works out the ports, `pump.py` does the buffering, and only `block.py` needs GNU Radio.
`palette.py` writes Companion's files, whose forms `form.py` describes and reads.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
