from .mace import MACE as MACE
from .mace import CorrentropyMACE as CorrentropyMACE
from .target_source import TargetSource as TargetSource
