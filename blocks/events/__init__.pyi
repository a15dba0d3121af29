from .average import EventAverage as EventAverage
from .intervals import EventIntervals as EventIntervals
from .merge import MergeEvents as MergeEvents
from .repetition import RepetitionRate as RepetitionRate
from .select import SelectEvents as SelectEvents
from .subtract_average import SubtractAverage as SubtractAverage
