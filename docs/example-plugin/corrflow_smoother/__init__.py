from .smoother import ModeSmoother

__all__ = ["ModeSmoother"]
