from .detection_score import DetectionScore as DetectionScore
