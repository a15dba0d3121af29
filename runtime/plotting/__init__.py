"""What plot sinks show, and how it is drawn into files."""
