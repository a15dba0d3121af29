from .atoms import AtomSource as AtomSource
from .declicker import Declicker as Declicker
from .declicker import LinearDeclicker as LinearDeclicker
from .decomposition import GCMP as GCMP
from .decomposition import MatchingPursuit as MatchingPursuit
from .shuffled_atoms import ShuffledAtomSource as ShuffledAtomSource
