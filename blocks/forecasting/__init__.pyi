from .anomalies import AnomalyDetector as AnomalyDetector
from .differences import Difference as Difference
from .differences import Undifference as Undifference
from .forecaster import Forecaster as Forecaster
from .score import ForecastScore as ForecastScore
from .seasonal_predictor import SeasonalPredictor as SeasonalPredictor
