from .pulse_tracker import CorrentropyPulseTracker as CorrentropyPulseTracker
from .pulse_tracker import PulseTracker as PulseTracker
