from .atoms import AtomSource as AtomSource
from .decomposition import GCMP as GCMP
from .decomposition import MatchingPursuit as MatchingPursuit
from .shuffled_atoms import ShuffledAtomSource as ShuffledAtomSource
