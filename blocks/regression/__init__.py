"""Models fitted to a whole record: Wiener filters, regression and temporal PCA."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
