from .fir import FIRFilter as FIRFilter
from .limiters import Blanker as Blanker
from .limiters import Clipper as Clipper
from .running_median import RunningMedian as RunningMedian
