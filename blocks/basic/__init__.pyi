from .arithmetic import Add as Add
from .arithmetic import Gain as Gain
from .arithmetic import Offset as Offset
from .delay import Delay as Delay
from .null_sink import NullSink as NullSink
