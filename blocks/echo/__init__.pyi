from .canceller import EchoCanceller as EchoCanceller
