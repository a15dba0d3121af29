from .event_source import EventSource as EventSource
from .file_sink import FileSink as FileSink
from .file_source import FileSource as FileSource
