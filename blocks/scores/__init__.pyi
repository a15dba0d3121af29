from .atom_score import AtomScore as AtomScore
from .detection_score import DetectionScore as DetectionScore
from .error_score import ErrorScore as ErrorScore
from .level_score import LevelScore as LevelScore
from .roc import ROCScore as ROCScore
