from .detection_score import DetectionScore as DetectionScore
from .error_score import ErrorScore as ErrorScore
from .roc import ROCScore as ROCScore
