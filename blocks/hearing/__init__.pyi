from .cochlea import GammatoneCochlea as GammatoneCochlea
from .correlogram import AutocorrelationCorrelogram as AutocorrelationCorrelogram
from .correlogram import CorrentropyCorrelogram as CorrentropyCorrelogram
from .pitch_score import PitchScore as PitchScore
from .pitch_tracker import AutocorrelationPitchTracker as AutocorrelationPitchTracker
from .pitch_tracker import PitchTracker as PitchTracker
from .vowel_source import VowelSource as VowelSource
