from .pipes import StdinSource as StdinSource
from .pipes import StdoutSink as StdoutSink
from .sound_card import SoundCardSink as SoundCardSink
from .sound_card import SoundCardSource as SoundCardSource
from .throttle import Throttle as Throttle
from .zeromq import ZeroMQSink as ZeroMQSink
from .zeromq import ZeroMQSource as ZeroMQSource
