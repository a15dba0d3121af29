from .framing import DelayEmbedding as DelayEmbedding
from .framing import Frames as Frames
from .main_peak import MainPeak as MainPeak
from .short_time import STFT as STFT
from .short_time import WelchSpectrum as WelchSpectrum
