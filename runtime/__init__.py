"""What a block's author needs, and `Flowgraph`. The runtime knows no block of its own."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
